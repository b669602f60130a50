"""A user's list of pair features, fitted and run as one."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state

from sklearn_sglove._frames import Table
from sklearn_sglove.pairs._auto import Auto
from sklearn_sglove.pairs._base import PairFeature, Stack
from sklearn_sglove.pairs._matching import Latest, Same
from sklearn_sglove.pairs._rows import Encoding, Rows


def named_features(features: Any) -> list[tuple[str, PairFeature]]:
    """Return the features themselves, with the user's names or those that `make_union` gives."""
    if isinstance(features, str) and features == "auto":
        return [("auto", Auto())]
    if not isinstance(features, list | tuple):
        raise TypeError(f'Pair features must be "auto" or a list of features, not {features!r}.')
    entries = [
        entry if isinstance(entry, tuple | list) and len(entry) == 2 else (None, entry)
        for entry in features
    ]
    totals = Counter(type(feature).__name__.lower() for name, feature in entries if name is None)
    seen: Counter[str] = Counter()
    named: dict[str, PairFeature] = {}
    for name, feature in entries:
        if not isinstance(feature, PairFeature):
            raise TypeError(
                f"{feature!r} is not a pair feature. Use instances of the classes in "
                "sklearn_sglove.pairs; a transformer goes in Similarity, a function in Function."
            )
        if name is None:
            stem = type(feature).__name__.lower()
            seen[stem] += 1
            name = stem if totals[stem] == 1 else f"{stem}-{seen[stem]}"
        if not isinstance(name, str) or "__" in name or name in named:
            raise ValueError(
                f"Names of pair features must be distinct strings without '__'; got {name!r}."
            )
        named[name] = feature
    return list(named.items())


class FeatureSet:
    """Encodes rows once, keeps them in `Rows`, and computes features for any pairs of them.

    Beside the `features` that score a link, it keeps those of `cannot_link` and `candidates`, so
    that one `Rows` serves all three.

    Attributes
    ----------
    features : list of (str, pair feature)
        Fitted clones.
    names : list of str
        The names of the outputs.
    n_outputs : int
        Their number.
    slices : list of slice
        Each feature's outputs.
    """

    def __init__(
        self, features: Any, cannot_link: Any = None, candidates: Any = None, cap: int = 1
    ) -> None:
        self.features = named_features(features)
        if not self.features:
            raise ValueError('The list of pair features is empty. Give at least one, or "auto".')
        self._vetoes = [feature for _, feature in named_features(cannot_link or [])]
        self._keys = [_index_for(feature) for _, feature in named_features(candidates or [])]
        self.has_vetoes, self.is_indexed, self.cap = bool(self._vetoes), bool(self._keys), int(cap)

    def fit(self, table: Table, random_state: Any) -> Self:
        """Fit clones of the features, and seed the transformers in them that have no seed."""
        rng = check_random_state(random_state)
        self.features = [(name, _seeded(feature, rng)) for name, feature in self.features]
        self._stack = Stack((feature for _, feature in self.features), table)
        self._veto_stack = Stack([_seeded(feature, rng) for feature in self._vetoes], table)
        self._key_stack = Stack(self._keys, table)
        self._n_stores = len(self._stack.new_stores())
        self.names = [
            f"{name}__{out}" for name, feature in self.features for out in feature.output_names_
        ]
        self.n_outputs = self._stack.n_outputs
        self.slices = [outputs for _, _, outputs in self._stack.parts]
        return self

    def encode(self, table: Table) -> list[Encoding]:
        """Return encodings in which each row depends on that row of the table alone."""
        return [encoding for stack in self._stacks() for encoding in stack.encode(table)]

    def new_rows(self) -> Rows:
        """Return an empty store for one document or stream."""
        return Rows([store for stack in self._stacks() for store in stack.new_stores()])

    def append(
        self, rows: Rows, encoded: Sequence[Encoding], start: int, stop: int, detached: bool = False
    ) -> None:
        """Append the encoded rows from `start` to `stop`.

        If `detached`, each is seen as the very next row, and none sees another. The caller must
        truncate them before it appends again.
        """
        rows.append(encoded, int(start), int(stop), detached)

    def compute(self, rows: Rows, items: np.ndarray, antecedents: np.ndarray) -> np.ndarray:
        """Return float32 features of shape (n_outputs, n_pairs), for aligned absolute positions."""
        if len(items) != len(antecedents):
            raise ValueError(f"There are {len(items)} items but {len(antecedents)} antecedents.")
        out = np.empty((self.n_outputs, len(items)), dtype=np.float32)
        if len(items):
            pairs = np.array([items, antecedents], dtype=np.int64)
            # Kernels check no bounds.
            if pairs.min() < rows.first or pairs.max() >= len(rows):
                raise IndexError(f"Only rows {rows.first} to {len(rows) - 1} are held.")
            pairs -= rows.base
            self._stack.compute(rows.stores, pairs[0], pairs[1], out)
        return out

    def forbids(self, rows: Rows, item: int, members: np.ndarray) -> bool:
        """Return whether a feature of `cannot_link` fires between `item` and one of `members`."""
        stack = self._veto_stack
        out = np.empty((stack.n_outputs, len(members)), dtype=np.float32)
        items = np.full(len(members), item - rows.base)
        stack.compute(rows.stores[self._n_stores :], items, members - rows.base, out)
        return any(out[outputs.start].any() for _, _, outputs in stack.parts)

    def chains(self, rows: Rows) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return, for each of `candidates`, every row's latest match and previous like row."""
        stores: list[Any] = rows.stores[-len(self._keys) :]
        return [(store.found, store.previous) for store in stores]

    def _stacks(self) -> tuple[Stack, Stack, Stack]:
        return self._stack, self._veto_stack, self._key_stack


def _seeded(feature: PairFeature, rng: np.random.RandomState) -> PairFeature:
    """Return a clone, in which the transformers that had no seed have one."""
    feature = clone(feature)
    for key, value in feature.get_params().items():
        if key.endswith("__random_state") and value is None:
            feature.set_params(**{key: int(rng.randint(2**31 - 1))})
    return feature


def _index_for(feature: PairFeature) -> Latest:
    """Return the feature whose store chains together the rows that match on `feature`."""
    if not isinstance(feature, Same):
        raise TypeError(
            f"candidates holds {feature!r}, but only Same can be indexed. Add a column with the "
            "key to match on, such as a name's first letters, and pass Same(that column)."
        )
    return Latest(feature.a, feature.b)
