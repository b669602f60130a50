"""The contract of a pair feature, and the classes that run several features as one.

A `FeatureSet` encodes a table, and `Rows` keeps the encoded rows and compares pairs of them.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from math import nan
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import check_random_state

from sklearn_sglove._storage import Stored, require, stored
from sklearn_sglove._tables import Key, Table
from sklearn_sglove.pairs._stores import Encoding, NewRows, Store, Visibility

COLUMN = [str, int, np.integer]
COLUMNS = [*COLUMN, "array-like", None]
"""The parameter constraints for one column, and for any number of them."""
ALIKE, UNLIKE, NEITHER = 1.0, -1.0, 0.0
FEATURE_FIELDS: dict[str, Any] = {"output_names_": list}
"""The stored fields of every feature."""


class Output(NamedTuple):
    """One number that a feature gives for a pair."""

    name: str
    direction: float = nan
    """What a higher value means: `ALIKE`, `UNLIKE` or `NEITHER`. NaN if only data can tell."""
    closest: float = nan
    """The value for the closest possible pair. NaN if that is a row and its own copy."""
    usual: float = 0.0
    """The prior mean of its weight in the log-odds of a match."""
    spread: float = 2.0
    """The prior standard deviation of that weight."""


class Agreement(NamedTuple):
    """How far some pairs agree by one feature, which `RecordLinker` reads as one more column."""

    name: str
    likeness: np.ndarray
    """From 0 to 1, which means equal."""
    missing: np.ndarray
    is_measure: bool = False
    """Whether the column is a measurement, in which matches are close but seldom equal."""


class PairFeature(Stored, BaseEstimator, ABC):
    """A function of an item and an earlier item.

    `_encode` does the work for each row once, and stores keep the result. `_compute` then only
    compares stored rows. A pair's outputs must depend on no other pair of the batch.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {}
    _needs_rows: ClassVar[bool] = True
    """Whether fitting reads rows, and not just the names of the columns."""
    _links_replies: ClassVar[bool] = False
    """Whether a link joins a reply to the row that it answers, not two rows of one entity."""

    output_names_: list[str]

    @property
    def _reads_sentences(self) -> bool:
        """Whether it compares texts by their words, of which even related texts share few."""
        return False

    def _fitted(self, table: Table) -> Self:
        """Fit in place."""
        self._validate_params()
        self._fit(table)
        self.output_names_ = [output.name for output in self._outputs()]
        return self

    @abstractmethod
    def _fit(self, table: Table) -> None:
        """Learn what encoding needs."""

    @abstractmethod
    def _outputs(self) -> list[Output]:
        """Describe each row of what `_compute` writes."""

    @abstractmethod
    def _encode(self, table: Table) -> list[Encoding]:
        """Return encodings in which each row depends on that row of the table alone."""

    @abstractmethod
    def _new_stores(self) -> list[Store]:
        """Return an empty store for each encoding."""

    @abstractmethod
    def _compute(
        self, stores: Sequence[Any], items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
    ) -> None:
        """Fill `out`, of shape (n_outputs, n_pairs), for pairs of indices into the stores."""

    def _as_candidate_rule(self) -> "PairFeature":
        """Return a feature whose first store can list the matches of a row."""
        raise TypeError(
            f"candidates holds {self!r}, but only Same and Nearest can be indexed. Add a column "
            "with the key to match on, such as a name's first letters, and pass Same(that column)."
        )

    def _match_keys(self, stores: Sequence[Any], index: int) -> tuple[list[int], list[int]] | None:
        """Return a row's keys as an item and as an antecedent, or None if there are no keys.

        The first output of a pair must be non-zero exactly where its two rows share a key.
        """
        return None

    def _arrival_times(self, table: Table) -> np.ndarray | None:
        """Return the times by which a table's rows are to be sorted, if any. It needs no fit."""
        return None

    def _channels(self, table: Table) -> np.ndarray | None:
        """Return a code for each row, if the table holds several channels that never mix."""
        return None

    def _stated_links(self, stores: Sequence[Any], items: np.ndarray) -> np.ndarray | None:
        """Return the index of the antecedent that each item's own cells name, or -1."""
        return None

    def _agreements(self, values: np.ndarray, signs: np.ndarray) -> list[Agreement]:
        """Summarise the outputs of some pairs by column. `signs` holds each one's direction.

        By default the feature counts as one column, whose agreement is the first output.
        """
        name, missing = (
            self.output_names_[0],
            (values[-1] > 0) & ("missing(" in self.output_names_[-1]),
        )
        if signs[0] == NEITHER:
            return []
        if signs[0] == ALIKE:
            return [Agreement(name, (values[0] * np.float32(1.0001)).clip(0, 1), missing)]
        return [Agreement(name, np.exp(-3 * np.abs(values[0])), missing, is_measure=True)]


class FeatureSlices(NamedTuple):
    """One feature of a set, with the slices of the set's stores and outputs that are its own."""

    feature: PairFeature
    stores: slice
    outputs: slice


@stored("FeatureSet")
class FeatureSet(Stored):
    """Several fitted features, with their encodings, stores and outputs concatenated."""

    _fields: ClassVar = {"features": list}
    _derived = ("parts", "outputs", "store_slices")

    def __init__(self, features: Iterable[PairFeature]) -> None:
        self.features = list(features)
        self._complete()

    @classmethod
    def fit(
        cls, features: Iterable[PairFeature], table: Table, random_state: Any = None
    ) -> "FeatureSet":
        """Fit clones. With a `random_state`, seed the transformers in them that have no seed."""
        clones = [clone(feature) for feature in features]
        if random_state is not None:
            rng = check_random_state(random_state)
            for feature in clones:
                for key, value in feature.get_params().items():
                    if key.endswith("__random_state") and value is None:
                        feature.set_params(**{key: int(rng.randint(2**31 - 1))})
        return cls(feature._fitted(table) for feature in clones)

    def _complete(self) -> None:
        self.parts: list[FeatureSlices] = []
        self.outputs: list[Output] = []
        n_stores = 0
        for feature in self.features:
            own = feature._outputs()
            # A model's weights are matched to the outputs by position.
            fits = [output.name for output in own] == feature.output_names_
            require(fits, f"{type(feature).__name__} was stored with other outputs")
            stores = slice(n_stores, n_stores + len(feature._new_stores()))
            outputs = slice(len(self.outputs), len(self.outputs) + len(own))
            self.outputs += own
            self.parts.append(FeatureSlices(feature, stores, outputs))
            n_stores = stores.stop
        self.store_slices = {part.feature: part.stores for part in self.parts}

    def joined(self, *others: "FeatureSet") -> "FeatureSet":
        """Return the features of this set and the others, each once."""
        features = dict.fromkeys(each for own in (self, *others) for each in own.features)
        return self if len(features) == len(self) else FeatureSet(features)

    def __len__(self) -> int:
        return len(self.features)

    @property
    def links_replies(self) -> bool:
        """Whether a link joins a reply to the row that it answers, as in a chat."""
        return any(feature._links_replies for feature in self.features)

    def fires(self, values: np.ndarray) -> np.ndarray:
        """Tell for each pair whether the first output of some feature is not 0."""
        return np.asarray(values[[part.outputs.start for part in self.parts]].any(axis=0))

    def encode(self, table: Table) -> list[Encoding]:
        """Return encodings in which each row depends on that row of the table alone."""
        return [encoding for feature in self.features for encoding in feature._encode(table)]

    def new_stores(self) -> list[Store]:
        """Return an empty store for each encoding."""
        return [store for feature in self.features for store in feature._new_stores()]

    def compute(
        self, stores: Sequence[Any], items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
    ) -> None:
        """Fill `out`, of shape (n_outputs, n_pairs), for pairs of indices into the stores."""
        for feature, own_stores, outputs in self.parts:
            feature._compute(stores[own_stores], items, antecedents, out[outputs])

    def agreements(self, values: np.ndarray, signs: np.ndarray) -> list[Agreement]:
        """Summarise some pairs by column. `signs` holds each output's direction."""
        return [
            agreement
            for part in self.parts
            for agreement in part.feature._agreements(values[part.outputs], signs[part.outputs])
        ]


@stored("Rows", version=2)
class Rows(Stored):
    """The rows from position `first` to `end`, as a feature set encoded them.

    `extended` returns a new object, which shares its arrays with this one. If the same object is
    extended twice, the second call overwrites the rows that the first added; see `Growing`.
    """

    def __init__(
        self, features: FeatureSet, stores: list[Any] | None = None, first: int = 0, end: int = 0
    ) -> None:
        self.features, self.first, self.end = features, first, end
        self.stores: list[Any] = features.new_stores() if stores is None else stores

    def extended(
        self,
        encoded: Sequence[Encoding],
        part: slice,
        visibility: Visibility = Visibility.EARLIER,
        n_jobs: int | None = 1,
    ) -> "Rows":
        """Return these rows followed by a part of those that `features.encode` gave."""
        if any(not 0 <= part.start <= part.stop <= len(rows) for rows in encoded):
            raise IndexError(f"Rows {part.start} to {part.stop} are not among those encoded.")
        new = NewRows(part, self.end, visibility, n_jobs)
        # A search comes last and needs much memory for a while, so it runs before the others grow.
        pairs = list(zip(self.stores, encoded, strict=True))
        stores = [store.extended(rows, new) for store, rows in pairs[::-1]][::-1]
        return Rows(self.features, stores, self.first, self.end + part.stop - part.start)

    def since(self, first: int) -> "Rows":
        """Return a copy without the rows before position `first`."""
        # Going through its state erases a store's removed rows for good.
        pairs = zip(self.features.new_stores(), self.stores, strict=True)
        stores = [
            empty.from_state(store.to_state(), self.end - self.first)
            if len(store.removed)
            else store
            for empty, store in pairs
        ]
        stores = [store.since(first - self.first) for store in stores]
        return Rows(self.features, stores, first, self.end)

    def prepare(self) -> None:
        """Build the indexes that were not stored, so that the next call is quick."""
        for store in self.stores:
            store.prepare()

    def without(self, positions: np.ndarray) -> "Rows":
        """Return the rows with some removed, which must be sorted and not removed already."""
        stores = [store.without(positions - self.first) for store in self.stores]
        return Rows(self.features, stores, self.first, self.end)

    @property
    def can_forget(self) -> bool:
        """Whether old rows can be freed without changing the features of later ones."""
        return all(store.can_forget for store in self.stores)

    def stores_of(self, feature: PairFeature) -> list[Any]:
        """Return the stores of one of the features."""
        return self.stores[self.features.store_slices[feature]]

    def stated_links(self, items: np.ndarray, features: FeatureSet) -> np.ndarray | None:
        """Return the position of the row that each item must link to, or -1. None if none must."""
        for feature in features.features if features.links_replies else ():
            found = feature._stated_links(self.stores_of(feature), items - self.first)
            if found is not None and (found >= 0).any():
                return np.where(found < 0, -1, found + self.first)
        return None

    def _stores_for(self, features: FeatureSet) -> list[Any]:
        if features is self.features:
            return self.stores
        return [store for feature in features.features for store in self.stores_of(feature)]

    def for_features(self, features: FeatureSet) -> "Rows | None":
        """Return the rows for a subset of the features, or None if one is not among them."""
        if features.store_slices.keys() - self.features.store_slices.keys():
            return None
        return Rows(features, self._stores_for(features), self.first, self.end)

    def compare(
        self, items: np.ndarray, antecedents: np.ndarray, features: FeatureSet | None = None
    ) -> np.ndarray:
        """Return float32 values of shape (n_outputs, n_pairs), for aligned positions.

        `features` is a subset of the features to compute. None means all.
        """
        features = self.features if features is None else features
        if len(items) != len(antecedents):
            raise ValueError(f"There are {len(items)} items but {len(antecedents)} antecedents.")
        out = np.empty((len(features.outputs), len(items)), dtype=np.float32)
        if len(items):
            pairs = np.array([items, antecedents], dtype=np.int64)
            # Kernels check no bounds.
            if pairs.min() < self.first or pairs.max() >= self.end:
                raise IndexError(f"Only rows {self.first} to {self.end - 1} are held.")
            pairs -= self.first
            features.compute(self._stores_for(features), pairs[0], pairs[1], out)
        return out

    def _to_state(self, attributes: dict[str, Any]) -> dict[str, Any]:
        state = {name: attributes.pop(name) for name in ("features", "first", "end")}
        return state | {"stores": [store.to_state() for store in attributes.pop("stores")]}

    def _from_state(self, state: dict[str, Any]) -> None:
        self.features, self.first, self.end = state["features"], state["first"], state["end"]
        are_ints = type(self.first) is type(self.end) is int
        require(are_ints and 0 <= self.first <= self.end < 2**62, "rows have impossible positions")
        self.stores = [
            store.from_state(arrays, self.end - self.first)
            for store, arrays in zip(self.features.new_stores(), state["stores"], strict=True)
        ]


def resolve_column(table: Table, key: Key) -> Key:
    """Return a column's name where it has one, so that later tables may have another order."""
    return table.keys()[table.position(key)]


def is_one_column(columns: Any) -> bool:
    """Return whether `columns` is a name or position, and not a list of them."""
    return isinstance(columns, str | int | np.integer)


def resolve_columns(table: Table, columns: Any) -> Sequence[Key]:
    """Resolve one column or a list of them. None means all but the group column."""
    if columns is None:
        found = table.keys()
        if table.reserved is not None:
            found = [*found[: table.reserved], *found[table.reserved + 1 :]]
    else:
        found = [
            resolve_column(table, key) for key in ([columns] if is_one_column(columns) else columns)
        ]
    if not found:
        raise ValueError("A pair feature was given no columns. It needs at least one.")
    return found


def display_name(*columns: Key) -> str:
    """Return how output names refer to columns."""
    if len(columns) > 4:
        return f"{display_name(columns[0])}..{display_name(columns[-1])}"
    return ",".join(key if isinstance(key, str) else f"x{key}" for key in dict.fromkeys(columns))
