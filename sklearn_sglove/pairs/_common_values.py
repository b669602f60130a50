"""Find the values that many different rows of a stream share, and undo `Auto`'s agreement on them.

A count of rows would not do, since one entity may have many. So the fit finds each column's
*witnesses*: the other columns in which the rows that share a value tend to agree too. A value is
*common* where the rows that have it vary in a witness.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from sklearn_sglove._runtime import empty, kernel
from sklearn_sglove._storage import Array, Stored, require, stored
from sklearn_sglove._tables import MISSING, Key, Table, keys
from sklearn_sglove.pairs._base import NEITHER, FeatureSet, Output, display_name
from sklearn_sglove.pairs._matching import Same
from sklearn_sglove.pairs._numeric import Difference, Gap
from sklearn_sglove.pairs._spelling import Spelling
from sklearn_sglove.pairs._stores import ArrayStore, Encoding, NewRows, Store

_HISTORY = 5000
"""How many rows back a value is looked for. A fixed number lets a stream free older rows."""
_MAX_SHARING = 32
"""Of the rows that share a value, the latest so many are examined."""
_LEAST_DISTINCT = 5
"""They vary in a witness if they have so many values there, none in over a third of them."""
_LEAST_AGREEMENT = 0.2
"""How much more often than by chance the rows that share a value agree in a witness."""
_ALIKE = 0.5
"""The cosine from which two spellings are alike."""
# A set of columns is the bits of one integer.
_MAX_COLUMNS = 63
_TASK_ROWS = 2**12


@stored("CommonValues")
@dataclass(frozen=True, eq=False)
class CommonValues(Stored):
    """The columns to watch. ``witnesses[c, k]`` tells whether column `k` is a witness of `c`."""

    columns: list[Key]
    witnesses: np.ndarray

    _fields: ClassVar[dict[str, Any]] = {"columns": list, "witnesses": Array(bool, None, None)}

    def _complete(self) -> None:
        n = len(self.columns)
        require(n <= _MAX_COLUMNS and self.witnesses.shape == (n, n), "the witnesses do not fit")

    @classmethod
    def fit(cls, table: Table, columns: Sequence[Key]) -> Self | None:
        """Return None if no column has a witness."""
        if len(columns) < 2:
            return None
        hashes = _hashes(table, columns)
        chance = np.array([_chance_agreement(column) for column in hashes.T])
        found = np.array([_agreement(hashes, c) for c in range(len(columns))])
        # Where no two rows shared a value, nothing speaks against a witness.
        witnesses = (np.isnan(found) | (found - chance >= _LEAST_AGREEMENT)) & ~np.isnan(chance)
        np.fill_diagonal(witnesses, False)
        used = np.flatnonzero(witnesses.any(axis=0) | witnesses.any(axis=1))[:_MAX_COLUMNS]
        return cls([columns[c] for c in used], witnesses[np.ix_(used, used)]) if len(used) else None

    def outputs(self) -> list[Output]:
        """Describe an output for each column, by which a fit can learn what a common value says."""
        return [Output(f"common({display_name(key)})", NEITHER) for key in self.columns]

    def encode(self, table: Table) -> list[Encoding]:
        """Return an encoding for each of `new_stores`."""
        return [_hashes(table, self.columns)] * 2

    def new_stores(self) -> list[Store]:
        """Return empty stores of the cells' hashes, and of which cells are common."""
        return [ArrayStore(np.uint32, len(self.columns)), CommonStore(self.witnesses)]


def _hashes(table: Table, columns: Sequence[Key]) -> np.ndarray:
    """Return 32 bits for each cell, which are 0 where it is missing."""
    found = np.column_stack([keys(table, key) for key in columns])
    mixed = found.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)
    return np.where(found == MISSING, 0, np.maximum(mixed, 1)).astype(np.uint32)


def _chance_agreement(hashes: np.ndarray) -> float:
    """Return how often two rows agree in a column, or NaN if it is empty."""
    counts = np.unique(hashes[hashes != 0], return_counts=True)[1]
    n = counts.sum()
    return float((counts * (counts - 1)).sum() / max(n * (n - 1), 1)) if n else np.nan


def _agreement(hashes: np.ndarray, column: int) -> np.ndarray:
    """Return how often the rows that share a value of `column` agree in each column, or NaN."""
    rows = hashes[hashes[:, column] != 0]
    rows = rows[np.argsort(rows[:, column], kind="stable")]
    shares = rows[1:, column] == rows[:-1, column]
    later, earlier = rows[1:][shares], rows[:-1][shares]
    # Each value counts once, so that a default in the training rows hides no witness.
    counts = np.unique(later[:, column], return_counts=True)[1]
    weights = ((later != 0) & (earlier != 0)) / np.repeat(counts, counts)[:, None]
    totals = weights.sum(axis=0)
    return np.asarray((weights * (later == earlier)).sum(axis=0) / np.where(totals, totals, np.nan))


class CommonStore(ArrayStore):
    """Keeps for each cell the witnesses in which the rows with its value varied, up to its own.

    It also keeps the hashes of the latest `_HISTORY` rows, even of those that were freed.
    """

    def __init__(self, witnesses: np.ndarray) -> None:
        super().__init__(np.int64, len(witnesses))
        self._witnesses = witnesses
        self._history = np.empty((len(witnesses), 0), np.uint32)

    def extended(self, encoded: Any, new: NewRows) -> Self:
        hashes, history = encoded[new.part], self._history
        varied = np.zeros(hashes.shape, np.int64)
        for start in range(0, len(hashes), _TASK_ROWS):
            part = slice(start, start + _TASK_ROWS)
            joined = np.ascontiguousarray(np.concatenate([history, hashes[part].T], axis=1))
            _find_varied(joined, self._witnesses, new.detached, varied[part])
            history = history if new.detached else joined[:, -_HISTORY:]
        return self._with(_values=self._values.extended(varied), _history=history)

    def without(self, indices: np.ndarray) -> Self:
        history = self._history.copy()
        places = indices + history.shape[1] - len(self.values)
        history[:, places[places >= 0]] = 0
        return super().without(indices)._with(_history=history)

    def to_state(self) -> dict[str, Any]:
        return super().to_state() | {"history": np.ascontiguousarray(self._history)}

    def from_state(self, state: dict[str, Any], n_rows: int) -> Self:
        history = Array(np.uint32, len(self._witnesses), None).check(state["history"], "history")
        return super().from_state(state, n_rows)._with(_history=history)


class Discount:
    """Rewrites the outputs of `Auto`'s parts, so that rows differ where they share a common value.

    A pair is left as it is if it is alike in most of the witnesses that vary, as a row and its own
    copy are.
    """

    def __init__(self, common: CommonValues, parts: FeatureSet) -> None:
        self._n_outputs = len(parts.outputs)
        # For each column: its outputs with their values for rows that differ, and its cosine.
        unlike: dict[Key, dict[int, float]] = {key: {} for key in common.columns}
        cosines: dict[Key, int] = {}
        self._differences = slice(0)
        # The cosine of all columns as one text, and for each of them the store of its grams.
        self._whole: int | None = None
        self._grams: dict[Key, int] = {}
        for feature, stores, outputs in parts.parts:
            first, stop = outputs.start, outputs.stop
            if isinstance(feature, Same):
                unlike.get(feature.a, {})[first] = 0
            elif isinstance(feature, Gap):
                far = dict.fromkeys(range(first, stop - 2), 0.0) | {first: 1.0, stop - 2: 1.0}
                unlike.get(feature.column, {}).update(far)
            elif isinstance(feature, Difference) and feature.per_column:
                self._differences = slice(first, stop - 2)
                for k, key in enumerate(feature.columns_):
                    unlike.get(key, {})[first + k] = 1
            elif isinstance(feature, Spelling) and len(feature.columns) == 1:
                (key,) = feature.columns
                cosines[key], self._grams[key] = first, stores.start
                unlike.get(key, {}).update(dict.fromkeys(range(first, stop - 1), 0))
            elif isinstance(feature, Spelling):
                self._whole = first
                self._grams = {key: self._grams[key] for key in feature.columns}
        self._unlike = unlike
        self._cosines = np.array([cosines.get(key, -1) for key in common.columns], np.int64)
        require(len(unlike) == len(self._cosines), "a column is watched twice")

    def apply(
        self, stores: Sequence[Any], items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
    ) -> None:
        """Change the parts' outputs, and fill in those of `CommonValues`, which come last."""
        flags = out[self._n_outputs :]
        hashes, varied = stores[-2].values, stores[-1].values
        if not _flag_pairs(hashes, varied, self._cosines, items, antecedents, out, flags):
            return
        pairs = np.flatnonzero(flags.any(axis=0))
        values, flags = out[:, pairs], flags[:, pairs] > 0
        if self._whole is not None:
            self._discount_whole(stores, items[pairs], flags, values)
        before = values[self._differences].copy()
        for is_common, outputs in zip(flags, self._unlike.values(), strict=True):
            for output, value in outputs.items():
                values[output, is_common] = value
        after = values[self._differences]
        if (changed := (before != after).any(axis=0)).any():
            # Unlike NumPy's sum, Python's adds in the same order for any number of pairs.
            values[self._differences.stop, changed] = np.sqrt(sum(after**2) / len(after))[changed]
        out[:, pairs] = values

    def _discount_whole(
        self, stores: Sequence[Any], items: np.ndarray, flags: np.ndarray, values: np.ndarray
    ) -> None:
        """Take out of the cosine of all columns about what the common values add to it."""
        sizes = {
            key: stores[k].offsets[items + 1] - stores[k].offsets[items]
            for key, k in self._grams.items()
        }
        lost = sum(
            sizes[key] * is_common * values[cosine]
            for key, is_common, cosine in zip(self._unlike, flags, self._cosines, strict=True)
            if key in sizes
        )
        cosine, square, containment = values[self._whole :][:3]
        kept = np.maximum(1 - lost / np.maximum(sum(sizes.values()) * cosine, 1e-9), 0)
        cosine *= kept
        square *= kept * kept
        containment *= kept


@kernel
def _find_varied(
    hashes: np.ndarray, witnesses: np.ndarray, detached: bool, varied: np.ndarray
) -> None:
    """Set the bits of the witnesses in which the latest rows with each new cell's value vary.

    `hashes` has shape (n_columns, n_rows), and ends with the new rows. `varied` has shape
    (n_new_rows, n_columns). New rows that are `detached` do not see each other.
    """
    start = hashes.shape[1] - len(varied)
    sharing, counts = empty(_MAX_SHARING, np.int64), empty(_MAX_SHARING, np.int64)
    distinct = empty(_MAX_SHARING, np.uint32)
    for column in range(len(hashes)):
        if not witnesses[column].any():
            continue
        for row in range(start, hashes.shape[1]):
            value, end = hashes[column, row], start if detached else row
            if value == 0:
                continue
            # Most values are rare, which a loop without branches finds quickly.
            recent, n_equal = hashes[column, max(end - _HISTORY, 0) : end], 1
            for at in range(len(recent)):
                n_equal += recent[at] == value
            if n_equal < _LEAST_DISTINCT:
                continue
            sharing[0], n = row, 1
            while n < min(n_equal, _MAX_SHARING):
                end -= 1
                sharing[n] = end
                n += hashes[column, end] == value
            for witness in range(len(hashes)):
                if witnesses[column, witness] and _vary(
                    hashes[witness], sharing[:n], distinct, counts
                ):
                    varied[row - start, column] |= 1 << witness


@kernel
def _vary(hashes: np.ndarray, rows: np.ndarray, distinct: np.ndarray, counts: np.ndarray) -> bool:
    """Tell whether some rows have many values, and none that over a third of them have."""
    n_distinct = n_present = most = 0
    for row in rows:
        if hashes[row] != 0:
            distinct[n_distinct], counts[n_distinct], at = hashes[row], 0, 0
            while distinct[at] != hashes[row]:
                at += 1
            counts[at] += 1
            n_distinct, n_present = max(n_distinct, at + 1), n_present + 1
            most = max(most, counts[at])
    return n_distinct >= _LEAST_DISTINCT and 3 * most <= n_present


@kernel
def _flag_pairs(
    hashes: np.ndarray,
    varied: np.ndarray,
    cosines: np.ndarray,
    items: np.ndarray,
    antecedents: np.ndarray,
    values: np.ndarray,
    flags: np.ndarray,
) -> bool:
    """Write for each column and pair whether its agreement is undone, and return whether any is.

    `cosines` has for each column the row of `values` that compares its spelling, or -1.
    """
    flags[:] = 0
    found, n_columns = False, len(cosines)
    for pair in range(len(items)):
        i, j = items[pair], antecedents[pair]
        common = alike = present = 0
        for c in range(n_columns):
            common |= varied[i, c] | varied[j, c]
        if common == 0:
            continue
        for c in range(n_columns):
            if hashes[i, c] != 0 and hashes[j, c] != 0:
                is_near = cosines[c] >= 0 and values[cosines[c], pair] >= _ALIKE
                present |= 1 << c
                if is_near or hashes[i, c] == hashes[j, c]:
                    alike |= 1 << c
        for c in range(n_columns):
            witnesses = varied[i, c] | varied[j, c]
            if witnesses != 0 and alike >> c & 1:
                votes = 0
                for k in range(n_columns):
                    votes += ((witnesses & present) >> k & 1) * (2 * (alike >> k & 1) - 1)
                if votes <= 0:
                    flags[c, pair], found = 1, True
    return found
