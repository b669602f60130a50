"""A user's list of pair features, fitted and run as one."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state

from sklearn_sglove._table import Table
from sklearn_sglove.pairs._auto import Auto
from sklearn_sglove.pairs._base import PairFeature, Stack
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

    def __init__(self, features: Any) -> None:
        self.features = named_features(features)
        if not self.features:
            raise ValueError('The list of pair features is empty. Give at least one, or "auto".')

    def fit(self, table: Table, random_state: Any) -> Self:
        """Fit clones of the features, and seed the transformers in them that have no seed."""
        rng = check_random_state(random_state)
        features = [(name, clone(feature)) for name, feature in self.features]
        for _, feature in features:
            for key, value in feature.get_params().items():
                if key.endswith("__random_state") and value is None:
                    feature.set_params(**{key: int(rng.randint(2**31 - 1))})
        self._stack = Stack((feature for _, feature in features), table)
        self.features = features
        self.names = [
            f"{name}__{out}" for name, feature in features for out in feature.output_names_
        ]
        self.n_outputs = self._stack.n_outputs
        self.slices = [outputs for _, _, outputs in self._stack.parts]
        return self

    def encode(self, table: Table) -> list[Encoding]:
        """Return encodings in which each row depends on that row of the table alone."""
        return self._stack.encode(table)

    def new_rows(self) -> Rows:
        """Return an empty store for one document or stream."""
        return Rows(self._stack.new_stores())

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
