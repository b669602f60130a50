"""How often recommendations find an item that was hidden from a basket."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state, check_scalar

from sklearn_sglove._storage import Stored, stored
from sklearn_sglove._tables import column_labels, column_values, grouped_items, is_missing


def hit_rate_score(
    word_vectors: Any, baskets: Iterable[Iterable[Any]], *, topn: int = 10, random_state: Any = 0
) -> float:
    """Hide one item of each basket, and return how often it is recommended for the rest.

    Baskets with fewer than two distinct items are left out. A hidden item that the vectors do not
    know is a miss, so you can compare scores between vocabularies.

    Parameters
    ----------
    word_vectors : WordVectors
        The item vectors to score.
    baskets : iterable of collections of hashable
        Baskets that the vectors were not fitted on.
    topn : int, default=10
        The number of recommendations.
    random_state : int, RandomState instance or None, default=0
        Chooses the hidden items.

    Returns
    -------
    float
        The share of hits, from 0 to 1.

    Examples
    --------
    >>> from sklearn_sglove import WordVectors, metrics
    >>> items = WordVectors(["tea", "jam", "saw"], [[1, 0], [1, 0], [0, 1]], [5, 5, 5])
    >>> metrics.hit_rate_score(items, [["tea", "jam"], ["jam", "tea"]], topn=1)
    1.0
    """
    rng, hidden, shown = check_random_state(random_state), [], []
    if (groups := grouped_items(baskets)) is not None:
        baskets = groups
    if column_labels(baskets):
        raise TypeError("baskets is a table. Pass sklearn_sglove.baskets(frame, by=..., item=...).")
    for basket in column_values(baskets) or baskets:
        if isinstance(basket, str | bytes) or not isinstance(basket, Iterable):
            raise TypeError(
                f"A basket is a collection of items, such as a list; got {basket!r:.60}."
            )
        # The choice must not follow the order of a set.
        items = sorted({i for i in column_values(basket) or basket if not is_missing(i)}, key=str)
        if len(items) > 1:
            hidden.append(items.pop(rng.randint(len(items))))
            shown.append(items)
    if not hidden:
        raise ValueError("No basket has two different items, so none can be hidden.")
    lists = word_vectors.recommend_many(shown, topn)
    return float(np.mean([item in dict(found) for item, found in zip(hidden, lists, strict=True)]))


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
        for step in steps[:-2]:
            X = step.transform(X)
        baskets = map(vectorizer.build_analyzer(), vectorizer._documents(X))
        return hit_rate_score(model.word_vectors_, baskets, topn=self.topn)


def _steps(estimator: Any) -> list[Any]:
    """Return the estimators inside any pipelines and searches, in order."""
    if hasattr(estimator, "best_estimator_"):
        return _steps(estimator.best_estimator_)
    if isinstance(estimator, Pipeline):
        return [inner for _, step in estimator.steps for inner in _steps(step)]
    return [] if estimator is None or estimator == "passthrough" else [estimator]
