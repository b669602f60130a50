"""The `scoring` of searches and cross-validation, for clusterers and for recommendations."""

from collections.abc import Callable
from inspect import signature
from numbers import Integral
from typing import Any, ClassVar

from sklearn.utils import check_scalar
from sklearn.utils.metadata_routing import MetadataRequest

from sklearn_sglove._pipelines import transform, unwrap
from sklearn_sglove._storage import Maybe, Stored, stored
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
        transformers, model = unwrap(estimator)
        if not hasattr(model, "_labels_to_score"):
            raise TypeError(
                f"{self!r} scores a LeftLinkClusterer or a pipeline that ends in one, and likewise "
                f"a RecordLinker, but not a {type(model).__name__}. For others, call the metric on "
                "their labels."
            )
        true, labels, codes = model._labels_to_score(transform(transformers, X, groups), y, groups)
        if codes is not None:
            # An id is local to its group, which a metric without `groups` cannot know.
            true = true + (true.max() + 1) * codes
        metric = _METRICS[self.metric] if isinstance(self.metric, str) else self.metric
        extra = {"groups": codes} if "groups" in signature(metric).parameters else {}
        result = metric(true, labels, **extra)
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
        transformers, model = unwrap(estimator)
        vectorizer: Any = transformers.pop() if transformers else None
        if not (hasattr(vectorizer, "_documents") and hasattr(model, "word_vectors_")):
            raise TypeError(
                f"{self!r} scores a fitted pipeline that ends in a CooccurrenceVectorizer and a "
                "SimplerGloVe. For vectors alone, call hit_rate_score."
            )
        X = transform(transformers, X)
        baskets = map(vectorizer.build_analyzer(), vectorizer._documents(X))
        return hit_rate_score(model.word_vectors_, baskets, topn=self.topn)
