"""Several fitted features, run as one."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state

from sklearn_sglove._storage import Stored, require, stored
from sklearn_sglove._tables import Table
from sklearn_sglove.pairs._core._feature import Agreement, Output, PairFeature
from sklearn_sglove.pairs._core._stores import Encoding, Store


class Part(NamedTuple):
    """One feature of a set, and where its stores and its outputs lie among the others."""

    feature: PairFeature
    stores: slice
    outputs: slice
    n_computed: int
    kept: list[int] | None
    """Which computed outputs the feature had when it was fitted. None means all."""


@stored("FeatureSet")
class FeatureSet(Stored):
    """Lays the encodings, stores and outputs of fitted features side by side.

    A feature gives just the outputs that it had when it was fitted, so an old model goes on
    working after the feature has gained one.
    """

    _fields: ClassVar = {"features": list}
    _derived = ("parts", "outputs", "places")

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
        self.parts: list[Part] = []
        self.outputs: list[Output] = []
        n_stores = 0
        for feature in self.features:
            computed = feature._outputs()
            kept = _places([output.name for output in computed], feature.output_names_)
            stores = slice(n_stores, n_stores + len(feature._new_stores()))
            outputs = slice(len(self.outputs), len(self.outputs) + len(kept))
            self.outputs += [computed[place] for place in kept]
            is_all = kept == list(range(len(computed)))
            self.parts.append(
                Part(feature, stores, outputs, len(computed), None if is_all else kept)
            )
            n_stores = stores.stop
        self.places = {part.feature: part.stores for part in self.parts}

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
        for feature, own_stores, outputs, n_computed, kept in self.parts:
            if kept is None:
                feature._compute(stores[own_stores], items, antecedents, out[outputs])
            else:
                computed = np.empty((n_computed, len(items)), np.float32)
                feature._compute(stores[own_stores], items, antecedents, computed)
                out[outputs] = computed[kept]

    def agreements(self, values: np.ndarray, signs: np.ndarray) -> list[Agreement]:
        """Sum up the outputs of some pairs by column. `signs` says which way each points."""
        return [
            agreement
            for part in self.parts
            for agreement in part.feature._agreements(values[part.outputs], signs[part.outputs])
        ]

    def clear_matches(self, values: np.ndarray) -> np.ndarray:
        """Tell for each pair whether some feature finds its rows each other's best match by far."""
        found = np.zeros(values.shape[1], bool)
        for part in self.parts:
            found |= part.feature._clear_matches(values[part.outputs])
        return found


def _places(names: list[str], wanted: list[str]) -> list[int]:
    """Return where each wanted name is among `names`. Equal names are taken in turn."""
    places = defaultdict(list)
    for place in reversed(range(len(names))):
        places[names[place]].append(place)
    found = []
    for name in wanted:
        require(places[name], f"this release does not compute the output {name!r}")
        found.append(places[name].pop())
    return found
