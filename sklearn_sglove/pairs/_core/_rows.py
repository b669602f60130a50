"""The encoded rows of one document or stream."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sklearn_sglove._storage import Stored, require, stored
from sklearn_sglove.pairs._core._feature import PairFeature
from sklearn_sglove.pairs._core._feature_set import FeatureSet
from sklearn_sglove.pairs._core._stores import Encoding, Sight, Visibility


@stored("Rows")
class Rows(Stored):
    """The rows from position `first` to `end`, as some features encoded them. Never changed.

    Of two that were extended from the same one, only the later may be used; see `Growing`.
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
        sight = Sight(visibility is Visibility.STORED, visibility is Visibility.WHOLE_TABLE, n_jobs)
        stores = [
            store.extended(rows, part, self.end, sight)
            for store, rows in zip(self.stores, encoded, strict=True)
        ]
        return Rows(self.features, stores, self.first, self.end + part.stop - part.start)

    def since(self, first: int) -> "Rows":
        """Return a copy without the rows before position `first`."""
        blanks = zip(self.features.new_stores(), self.stores, strict=True)
        stores = [
            blank.from_state(store.to_state(), self.end - self.first)
            if len(store.removed)
            else store
            for blank, store in blanks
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
        return self.stores[self.features.places[feature]]

    def _stores_for(self, features: FeatureSet) -> list[Any]:
        if features is self.features:
            return self.stores
        return [store for feature in features.features for store in self.stores_of(feature)]

    def for_features(self, features: FeatureSet) -> "Rows | None":
        """Return the rows for some of their features, or None if one of those is new."""
        if features.places.keys() - self.features.places.keys():
            return None
        return Rows(features, self._stores_for(features), self.first, self.end)

    def compare(
        self, items: np.ndarray, antecedents: np.ndarray, features: FeatureSet | None = None
    ) -> np.ndarray:
        """Return float32 values of shape (n_outputs, n_pairs), for aligned positions.

        They are those of all features, or of the given ones among them.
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
        is_whole = type(self.first) is type(self.end) is int
        require(is_whole and 0 <= self.first <= self.end < 2**62, "rows have impossible positions")
        self.stores = [
            store.from_state(arrays, self.end - self.first)
            for store, arrays in zip(self.features.new_stores(), state["stores"], strict=True)
        ]
