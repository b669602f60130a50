"""The `scoring` of searches and cross-validation, for clusterers and for recommendations."""

from collections.abc import Callable
from inspect import signature
from numbers import Integral
from typing import Any, ClassVar

from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils import check_scalar
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object
from sklearn.utils.validation import check_is_fitted

from sklearn_sglove._storage import Maybe, Stored, stored
from sklearn_sglove._tables import factorize_labels
from sklearn_sglove.metrics import _clustering
from sklearn_sglove.metrics._clustering import PrecisionRecallFScore
from sklearn_sglove.metrics._vectors import hit_rate_score

_METRICS: dict[str, Callable[..., Any]] = {
    "b_cubed": _clustering.b_cubed_precision_recall_fscore,
    "blanc": _clustering.blanc_precision_recall_fscore,
    "ceaf_e": _clustering.ceaf_e_precision_recall_fscore,
    "ceaf_m": _clustering.ceaf_m_precision_recall_fscore,
    "conll_f1": _clustering.conll_f1_score,
    "exact_match": _clustering.exact_match_precision_recall_fscore,
    "lea": _clustering.lea_precision_recall_fscore,
    "muc": _clustering.muc_precision_recall_fscore,
    "one_to_one": _clustering.one_to_one_score,
    "pairwise": _clustering.pairwise_precision_recall_fscore,
    "variation_of_information": _clustering.variation_of_information_score,
}


def make_scorer(metric: str | Callable[..., Any]) -> Callable[..., float]:
    """Make a `scoring` for a `LeftLinkClusterer` or `RecordLinker`, or a pipeline ending in one.

    The scorer clusters as the clusterer's `score` does: each group on its own, or without groups
    all of X as one new group. Groups come from the `group_column`, or from `groups`, which the
    scorer requests under metadata routing. scikit-learn's own scorers mislead here: they take ids
    to be shared between groups, and every -1 of `predict` to be the same cluster.

    Parameters
    ----------
    metric : str or callable
        "muc", "b_cubed", "ceaf_m", "ceaf_e", "blanc", "lea", "pairwise" or "exact_match" for that
        F1 score; "conll_f1", "one_to_one" or "variation_of_information". Or a function
        ``metric(labels_true, labels_pred)`` that returns a number, where higher is better, or a
        `PrecisionRecallFScore`. It is given the labelled rows only, and integer labels that no
        two groups share, so `sklearn.metrics.adjusted_rand_score` will do. A function that has a
        `groups` parameter is given the groups too.

    Returns
    -------
    scorer : callable
        ``scorer(estimator, X, y, groups=None)`` returns a float.

    Examples
    --------
    >>> from sklearn.model_selection import cross_val_score
    >>> from sklearn_sglove import LeftLinkClusterer
    >>> X = [[row % 3, row % 7] for row in range(120)]
    >>> y = [row % 3 for row in range(120)]
    >>> model = LeftLinkClusterer(random_state=0)
    >>> cross_val_score(model, X, y, cv=2, scoring=make_scorer("b_cubed"))
    array([1., 1.])
    """
    if isinstance(metric, str):
        if metric not in _METRICS:
            raise ValueError(f"There is no metric {metric!r}. Choose from {list(_METRICS)}.")
    elif not callable(metric):
        raise TypeError(f"metric must be a name or a function, not {type(metric).__name__}.")
    return _Scorer(metric)


@stored("Scorer")
class _Scorer(Stored):
    _fields: ClassVar[dict[str, Any]] = {"metric": object, "_as_function": Maybe(bool)}

    def __init__(self, metric: str | Callable[..., Any]) -> None:
        self.metric = metric

    def _to_state(self, attributes: dict[str, Any]) -> dict[str, Any]:
        # One of our own functions is stored by its name, not by the module that it is in.
        for name, function in _METRICS.items():
            if function is self.metric:
                attributes.update(metric=name, _as_function=True)
        return super()._to_state(attributes)

    def _complete(self) -> None:
        if vars(self).pop("_as_function", False):
            self.metric = _METRICS[str(self.metric)]

    def __repr__(self) -> str:
        return f"make_scorer({getattr(self.metric, '__name__', None) or repr(self.metric)})"

    def __call__(self, estimator: Any, X: Any, y: Any = None, *, groups: Any = None) -> float:
        if y is None:
            raise ValueError("A scorer needs the true cluster ids, but y is None.")
        *transformers, model = _steps(estimator) or [None]
        X = _transform(transformers, X, groups)
        if not (hasattr(model, "cluster") and hasattr(model, "_read")):
            raise TypeError(
                f"{self!r} scores a LeftLinkClusterer or a pipeline that ends in one, and likewise "
                f"a RecordLinker, but not a {type(model).__name__}. For others, call the metric on "
                "their labels."
            )
        check_is_fitted(model)
        table, codes = model._read(X, groups)
        true, ids = factorize_labels(y, "y")
        if len(true) != len(table):
            raise ValueError(
                f"X and y have inconsistent numbers of samples: {len(table)} and {len(true)}."
            )
        known = true >= 0
        if not known.any():
            raise ValueError("A scorer needs a labelled row, but every id in y is None or -1.")

        if codes is None:
            labels = model.cluster(X)
        else:
            labels = model.predict(X, groups=codes)
            true, codes = true + len(ids) * codes, codes[known]
        metric = _METRICS[self.metric] if isinstance(self.metric, str) else self.metric
        extra = {"groups": codes} if "groups" in signature(metric).parameters else {}
        result = metric(true[known], labels[known], **extra)
        return float(result.fscore if isinstance(result, PrecisionRecallFScore) else result)

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=self)
        request.score.add_request(param="groups", alias=True)
        return request


def make_hit_rate_scorer(topn: int = 10) -> Any:
    """Make a `scoring` that tunes a pipeline of `CooccurrenceVectorizer` and `SimplerGloVe`.

    It gives the `hit_rate_score` of the held-out baskets, with the same hidden items for every
    setting that a search tries.

    Parameters
    ----------
    topn : int, default=10
        The number of recommendations.

    Returns
    -------
    scorer : callable
        ``scorer(pipeline, baskets)`` returns a float.
    """
    return _HitRateScorer(int(check_scalar(topn, "topn", Integral, min_val=1)))


@stored("HitRateScorer")
class _HitRateScorer(Stored):
    _fields: ClassVar[dict[str, Any]] = {"topn": int}

    def __init__(self, topn: int) -> None:
        self.topn = topn

    def __repr__(self) -> str:
        return f"make_hit_rate_scorer({self.topn})"

    def __call__(self, estimator: Any, X: Any, y: Any = None) -> float:
        steps = _steps(estimator)
        vectorizer: Any = steps[-2] if len(steps) > 1 else None
        model = steps[-1]
        if not (hasattr(vectorizer, "_documents") and hasattr(model, "word_vectors_")):
            raise TypeError(
                f"{self!r} scores a fitted pipeline that ends in a CooccurrenceVectorizer and a "
                "SimplerGloVe. For vectors alone, call hit_rate_score."
            )
        X = _transform(steps[:-2], X, None)
        baskets = map(vectorizer.build_analyzer(), vectorizer._documents(X))
        return hit_rate_score(model.word_vectors_, baskets, topn=self.topn)


def _steps(estimator: Any) -> list[Any]:
    """Return the estimators inside any pipelines and searches, in order."""
    if hasattr(estimator, "best_estimator_"):
        return _steps(estimator.best_estimator_)
    if isinstance(estimator, Pipeline):
        return [inner for _, step in estimator.steps for inner in _steps(step)]
    return [] if estimator is None or estimator == "passthrough" else [estimator]


def _transform(steps: list[Any], X: Any, groups: Any) -> Any:
    """Pass X through fitted transformers, with `groups` for those that request them."""
    routed = groups is not None and get_config()["enable_metadata_routing"]
    for step in steps:
        wanted = routed and get_routing_for_object(step).consumes("transform", ["groups"])
        X = step.transform(X, groups=groups) if wanted else step.transform(X)
    return X
