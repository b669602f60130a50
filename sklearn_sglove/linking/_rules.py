"""Keep the fitted features of `candidates` and `cannot_link` in step with those parameters."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from sklearn_sglove._storage import Stored, require, stored
from sklearn_sglove._tables import Table
from sklearn_sglove.pairs import FeatureSet, PairFeature, named_features

_PREPARE: dict[str, Callable[[PairFeature], PairFeature]] = {
    "candidates": lambda feature: feature._as_candidate_rule(),
    "cannot_link": lambda feature: feature,
}


@stored("Rules")
@dataclass(frozen=True, eq=False)
class Rules(Stored):
    """The features in the parameter `name`: as they were given, and fitted."""

    name: str
    given: list[PairFeature]
    fitted: FeatureSet

    _fields: ClassVar[dict[str, Any]] = {"name": str, "given": list, "fitted": FeatureSet}

    def _complete(self) -> None:
        require(self.name in _PREPARE and len(self.given) == len(self.fitted), "rules do not fit")

    @classmethod
    def fit(
        cls,
        name: str,
        parameter: Any,
        table: Table,
        random_state: Any,
        known: FeatureSet | None = None,
    ) -> "Rules":
        """Fit the features in a parameter's value, except those that `known` has fitted already."""
        given, fitted = _snapshots(parameter), []
        for rule in map(_PREPARE[name], given):
            twins = [each for each in (known.features if known else ()) if _alike(rule, each)]
            fitted += twins[:1] or FeatureSet.fit([rule], table, random_state).features
        return cls(name, given, FeatureSet(fitted))

    def following(self, parameter: Any, blank: Callable[[], Table]) -> "Rules":
        """Return the rules for the parameter's present value. `blank` gives the columns."""
        given = _snapshots(parameter)
        if _alike(given, self.given):
            return self
        return Rules(self.name, given, FeatureSet(self._fitted(each, blank()) for each in given))

    def _fitted(self, feature: PairFeature, blank: Table) -> PairFeature:
        for given, fitted in zip(self.given, self.fitted.features, strict=True):
            if _alike(feature, given):
                return fitted
        rule = _PREPARE[self.name](feature)
        if rule._needs_rows:
            raise ValueError(
                f"{self.name} has gained {feature!r} since the fit, and that feature has to be "
                "fitted on rows. Call fit again."
            )
        return FeatureSet.fit([rule], blank).features[0]


def _snapshots(parameter: Any) -> list[PairFeature]:
    return [_snapshot(feature) for _, feature in named_features(parameter or [])]


def _snapshot(value: Any) -> Any:
    """Copy features and lists, so that a later edit shows. Unlike `clone`, keep all else."""
    if isinstance(value, PairFeature):
        return type(value)(**{k: _snapshot(v) for k, v in value.get_params(deep=False).items()})
    return list(value) if type(value) is list else value


def _alike(a: Any, b: Any) -> bool:
    if a is b:
        return True
    if isinstance(a, PairFeature):
        return type(a) is type(b) and _alike(*(list(f.get_params(False).values()) for f in (a, b)))
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(_alike, a, b))
    is_array = hasattr(a, "__array__") or hasattr(b, "__array__")
    return bool(np.array_equal(a, b) if is_array else a == b)
