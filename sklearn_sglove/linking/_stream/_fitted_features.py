"""Fit the pair features, and keep those of `candidates` and `cannot_link` up to date."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from sklearn_sglove._runtime import warn
from sklearn_sglove._storage import Maybe, Stored, require, stored
from sklearn_sglove._tables import MISSING, Key, Schema, Table, joint_keys, keys
from sklearn_sglove.linking._stream._state import StreamState
from sklearn_sglove.pairs import FeatureSet, PairFeature, named_features

_Training = TypeVar("_Training")

_PREPARE: dict[str, Callable[[PairFeature], PairFeature]] = {
    "candidates": lambda feature: feature._as_candidate_rule(),
    "cannot_link": lambda feature: feature,
}
# Fewer values than this do not show that two columns are unlike.
_LEAST_ROWS = 20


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
            twins = [each for each in (known.features if known else ()) if are_alike(rule, each)]
            fitted += twins[:1] or FeatureSet.fit([rule], table, random_state).features
        return cls(name, given, FeatureSet(fitted))

    def following(self, parameter: Any, blank: Callable[[], Table]) -> "Rules":
        """Return the rules for the parameter's present value. `blank` gives the columns."""
        given = _snapshots(parameter)
        if are_alike(given, self.given):
            return self
        return Rules(self.name, given, FeatureSet(self._fitted(each, blank()) for each in given))

    def _fitted(self, feature: PairFeature, blank: Table) -> PairFeature:
        for given, fitted in zip(self.given, self.fitted.features, strict=True):
            if are_alike(feature, given):
                return fitted
        rule = _PREPARE[self.name](feature)
        if rule._needs_rows:
            raise ValueError(
                f"{self.name} has gained {feature!r} since the fit, and that feature has to be "
                "fitted on rows. Call fit again."
            )
        return FeatureSet.fit([rule], blank).features[0]


@stored("Fitted", version=2)
@dataclass(frozen=True, eq=False)
class Fitted(Stored, Generic[_Training]):
    """What a fitted estimator holds, beside its public attributes.

    `features` score the links, and `names` are the names of their outputs. `training` is whatever
    the estimator needs in order to go on learning. `stream` is None if it keeps no rows.

    The linear weights are not here: they are `coef_` and `intercept_`, which a user may assign.
    """

    schema: Schema
    features: FeatureSet
    names: list[str]
    candidates: Rules
    cannot_link: Rules
    training: _Training
    stream: StreamState | None

    _fields: ClassVar[dict[str, Any]] = {
        "schema": Schema,
        "features": FeatureSet,
        "names": list,
        "candidates": Rules,
        "cannot_link": Rules,
        "training": object,
        "stream": Maybe(StreamState),
    }

    def _complete(self) -> None:
        require(len(self.names) == len(self.features.outputs), "the names do not fit the features")

    def following(self, candidates: Any, cannot_link: Any) -> Self:
        """Return the same, with the rules that these parameters now ask for."""
        return replace(
            self,
            candidates=self.candidates.following(candidates, self.schema.blank),
            cannot_link=self.cannot_link.following(cannot_link, self.schema.blank),
        )

    def weights(self, coef: Any, intercept: Any) -> np.ndarray:
        """Return a copy of `coef_` with `intercept_` last, if they fit the features."""
        coef, intercept = np.asarray(coef, np.float64), np.asarray(intercept, np.float64)
        weights = np.append(coef, intercept)
        if coef.size != len(self.names) or intercept.size != 1 or not np.isfinite(weights).all():
            raise ValueError(
                f"coef_ must hold {len(self.names)} finite numbers, one for each pair feature, and "
                f"intercept_ one. They have the shapes {coef.shape} and {intercept.shape}."
            )
        return weights


def fit_features(
    pair_features: Any, table: Table, random_state: np.random.RandomState
) -> tuple[FeatureSet, list[str]]:
    """Return a user's pair features, fitted, and the full names of their outputs."""
    named = dict(named_features(pair_features))
    if not named:
        raise ValueError('The list of pair features is empty. Give at least one, or "auto".')
    features = FeatureSet.fit(named.values(), table, random_state)
    fitted = zip(named, features.features, strict=True)
    return features, [f"{name}__{out}" for name, feature in fitted for out in feature.output_names_]


def _snapshots(parameter: Any) -> list[PairFeature]:
    return [_snapshot(feature) for _, feature in named_features(parameter or [])]


def _snapshot(value: Any) -> Any:
    """Copy features and lists, so that a later edit shows. Unlike `clone`, keep all else."""
    if isinstance(value, PairFeature):
        return type(value)(**{k: _snapshot(v) for k, v in value.get_params(deep=False).items()})
    return list(value) if type(value) is list else value


def are_alike(a: Any, b: Any) -> bool:
    """Tell whether two values of a parameter, such as lists of features, mean the same."""
    if a is b:
        return True
    if isinstance(a, PairFeature):
        return type(a) is type(b) and are_alike(
            *(list(f.get_params(False).values()) for f in (a, b))
        )
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(are_alike, a, b))
    is_array = hasattr(a, "__array__") or hasattr(b, "__array__")
    return bool(np.array_equal(a, b) if is_array else a == b)


def warn_of_crossed_keys(rules: FeatureSet, table: Table) -> None:
    """Warn of ``Same(a, b)`` among the fitted `rules`, if `a` almost never equals `b`."""
    sides = [getattr(rule, "columns_", []) for rule in rules.features]
    compound = {frozenset(side) for each in sides for side in each if isinstance(side, tuple)}
    for rule, columns in zip(rules.features, sides, strict=True):
        is_crossed = hasattr(rule, "b") and len(columns) == 2 and isinstance(columns[0], Key)
        if is_crossed and frozenset(columns) not in compound and _are_unlike(table, *columns):
            a, b = (f'"{key}"' if isinstance(key, str) else key for key in columns)
            warn(
                f"candidates holds Same({a}, {b}), which almost never matches: it compares a "
                f"row's {a} with an earlier row's {b}. For rows that agree on both columns, use "
                f"Same([{a}, {b}])."
            )


def _are_unlike(table: Table, a: Key, b: Key) -> bool:
    """Tell whether two columns hold different things, unlike a reply's parent and an id."""
    wanted, offered = keys(table, a), keys(table, b)
    wanted, offered = wanted[wanted != MISSING], offered[offered != MISSING]
    if min(len(wanted), len(offered)) < _LEAST_ROWS:
        return False
    share = np.isin(wanted, offered).mean()
    if not 0.05 <= share < 0.9:
        return bool(share < 0.05)
    # In a large table most first names are also somebody's surname, but a rare one.
    (left, m), (right, n) = (np.unique(each, return_counts=True) for each in (wanted, offered))
    _, i, j = np.intersect1d(left, right, assume_unique=True, return_indices=True)
    cosine = (m[i] * n[j]).sum() / np.sqrt((m * m).sum()) / np.sqrt((n * n).sum())
    both = joint_keys([keys(table, a), keys(table, b)])
    both = both[both != MISSING]
    return bool(cosine < 1 / 3 and len(np.unique(both)) < 0.95 * len(both))
