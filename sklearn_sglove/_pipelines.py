"""Reach the model inside a fitted pipeline or search, and prepare its input."""

from typing import Any

from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object


def unwrap(estimator: Any) -> tuple[list[Any], Any]:
    """Return the transformers inside any pipelines and searches, and the last step or None."""
    *transformers, model = _steps(estimator) or [None]
    return transformers, model


def _steps(estimator: Any) -> list[Any]:
    if hasattr(estimator, "best_estimator_"):
        return _steps(estimator.best_estimator_)
    if isinstance(estimator, Pipeline):
        steps = (step for _, step in estimator.steps if step not in (None, "passthrough"))
        return [inner for step in steps for inner in _steps(step)]
    return [estimator]


def transform(transformers: list[Any], X: Any, groups: Any = None) -> Any:
    """Pass X through fitted transformers, with `groups` for those that request them."""
    routed = groups is not None and get_config()["enable_metadata_routing"]
    for step in transformers:
        wanted = routed and get_routing_for_object(step).consumes("transform", ["groups"])
        X = step.transform(X, groups=groups) if wanted else step.transform(X)
    return X
