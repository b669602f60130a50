"""`Same`, `Latest` and `Overlap`, which ask whether values are equal."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from sklearn_sglove._runtime import Growing, empty, inlined, kernel
from sklearn_sglove._storage import Array, stored
from sklearn_sglove._tables import (
    COLLECTIONS,
    MISSING,
    Key,
    KeyCache,
    Table,
    cells,
    is_blank,
    joint_keys,
    keys,
    without_placeholders,
)
from sklearn_sglove.pairs._base import (
    ALIKE,
    COLUMN,
    FEATURE_FIELDS,
    UNLIKE,
    Output,
    PairFeature,
    display_name,
    is_one_column,
    resolve_column,
)
from sklearn_sglove.pairs._key_index import (
    KeyIndex,
    entry,
    find_entries,
    is_among,
    mix,
    prefetch_entries,
    row_of,
)
from sklearn_sglove.pairs._stores import (
    NO_WEIGHTS,
    ArrayStore,
    Encoding,
    NewRows,
    Ragged,
    RaggedStore,
    Store,
    blanked,
)

_PREFETCHED = 32


class _Matching(PairFeature):
    """Compares the item's column `a` with the antecedent's column `b`."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {"a": COLUMN, "b": [*COLUMN, None]}
    _fields: ClassVar = {**FEATURE_FIELDS, "columns_": list}
    _needs_rows = False
    _match_values: ClassVar[dict[str, float]]
    """The outputs before ``missing``, and their values for a single match."""

    def __init__(self, a: Any, b: Any = None) -> None:
        self.a = a
        self.b = b

    def _fit(self, table: Table) -> None:
        both = self.a, self.a if self.b is None else self.b
        # A column that serves both sides is listed, encoded and stored once.
        self.columns_ = list(dict.fromkeys(_resolve_side(table, side) for side in both))

    def _outputs(self) -> list[Output]:
        name = display_name(
            *("+".join(map(display_name, _key_columns(side))) for side in self.columns_)
        )
        outputs = [
            *(Output(f"{key}({name})", ALIKE, value) for key, value in self._match_values.items()),
            Output(f"missing({name})", UNLIKE, 0.0),
        ]
        # Across two columns, a row does not match its own copy.
        return outputs if len(self.columns_) > 1 else [Output(*each[:2]) for each in outputs]


def _key_columns(side: Any) -> list[Key]:
    return [side] if is_one_column(side) else list(side)


def _resolve_side(table: Table, side: Any) -> Any:
    """Return one column, or the tuple of those in a compound key."""
    found = tuple(resolve_column(table, key) for key in _key_columns(side))
    return found if len(found) > 1 else found[0]


class _Equality(_Matching):
    """Compares keys, each made of one column or of several."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "a": [*COLUMN, "array-like"],
        "b": [*COLUMN, "array-like", None],
    }

    def _validate_params(self) -> None:
        super()._validate_params()
        a, b = _key_columns(self.a), _key_columns(self.a if self.b is None else self.b)
        if not a or len(a) != len(b) or not all(map(is_one_column, a + b)):
            raise ValueError(
                f"{type(self).__name__} needs the name or position of a column, or a list of "
                f"these, with as many on both sides. It has a={self.a!r} and b={self.b!r}."
            )

    def _keys(self, table: Table) -> list[np.ndarray]:
        """Return the keys of each side."""
        return [
            joint_keys([keys(table, key) for key in _key_columns(side)]) for side in self.columns_
        ]


@stored("Same")
class Same(_Equality):
    """Whether two rows have the same value: the later row in `a`, and the earlier row in `b`.

    Values of any type are compared as Python compares them, so 3 equals 3.0 but not ``"3"``. The
    outputs are ``same`` and ``missing``. In `candidates`, a placeholder such as "N/A" or
    "000-000-0000" matches nothing.

    Parameters
    ----------
    a : str, int or list of these
        The later row's column. A list is a compound key: all its columns must be equal, and it is
        missing if any of them is.
    b : str, int or list of these, default=None
        The earlier row's column, or as many as `a` has. None means `a`.

    Examples
    --------
    >>> from sklearn_sglove import pairs
    >>> speaks_to_its_author = pairs.Same("addressee", "speaker")
    >>> same_full_name = pairs.Same(["first", "last"])
    """

    _match_values: ClassVar = {"same": 1.0}

    def _encode(self, table: Table) -> list[Encoding]:
        return [*self._keys(table)]

    def _new_stores(self) -> list[Store]:
        return [ArrayStore(np.int64) for _ in self.columns_]

    def _compute(
        self, stores: Sequence[Any], items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
    ) -> None:
        _compare_keys(stores[0].values, stores[-1].values, items, antecedents, out)

    def _as_candidate_rule(self) -> PairFeature:
        self._validate_params()
        return CandidateKey(self.a, self.b)

    def _match_keys(self, stores: Sequence[Any], index: int) -> tuple[list[int], list[int]]:
        item_key, antecedent_key = stores[0].values.item(index), stores[-1].values.item(index)
        return [item_key] * (item_key != MISSING), [antecedent_key]


@stored("Latest")
class Latest(_Equality):
    """Whether the earlier row is the most recent one whose `b` equals the later row's `a`.

    The outputs are ``latest`` and ``missing``.

    Parameters
    ----------
    a : str, int or list of these
        The later row's column. A list is a compound key: all its columns must be equal, and it is
        missing if any of them is.
    b : str, int or list of these, default=None
        The earlier row's column, or as many as `a` has. None means `a`.

    Examples
    --------
    >>> from sklearn_sglove import pairs
    >>> own_last_message = pairs.Latest("speaker")
    """

    _match_values: ClassVar = {"latest": 1.0}

    def _encode(self, table: Table) -> list[Encoding]:
        sides = self._keys(table)
        return [np.column_stack([sides[0], sides[-1]])]

    def _new_stores(self) -> list[Store]:
        return [KeyStore()]

    def _compute(
        self, stores: Sequence[Any], items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
    ) -> None:
        item_keys, antecedent_keys = stores[0].keys.T
        out[0] = stores[0].found[items] == antecedents
        out[1] = (item_keys[items] == MISSING) | (antecedent_keys[antecedents] == MISSING)

    def _match_keys(self, stores: Sequence[Any], index: int) -> tuple[list[int], list[int]]:
        return [stores[0].found.item(index)], [index]


@stored("CandidateKey")
class CandidateKey(Latest):
    """`Same` as one of `candidates`: indexed, and with placeholders left out."""

    def _keys(self, table: Table) -> list[np.ndarray]:
        columns = [key for side in self.columns_ for key in _key_columns(side)]
        return super()._keys(without_placeholders(table, columns))


@stored("Overlap")
class Overlap(_Matching):
    """The members that the later row's list `a` shares with the earlier row's list `b`.

    A cell is a list, tuple, set or array. Any other value, also a string, is a list of one. The
    outputs are ``any``, ``count`` (the logarithm of one plus the number of distinct shared
    members), ``jaccard`` and ``missing``. An empty list is not missing.

    Parameters
    ----------
    a : str or int
        The later row's column.
    b : str or int, default=None
        The earlier row's column. None means `a`.

    Examples
    --------
    >>> from sklearn_sglove import pairs
    >>> features = [pairs.Overlap("tags"), pairs.Overlap("mentioned", "speaker")]
    """

    _match_values: ClassVar = {"any": 1.0, "count": float(np.log(2)), "jaccard": 1.0}

    def _encode(self, table: Table) -> list[Encoding]:
        return [part for key in self.columns_ for part in table.derive(_member_sets, key)]

    def _new_stores(self) -> list[Store]:
        return [
            store
            for _ in self.columns_
            for store in (RaggedStore(np.int64), ArrayStore(np.float32))
        ]

    def _compute(
        self, stores: Sequence[Any], items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
    ) -> None:
        stores[0].dot(stores[-2], items, antecedents, out)
        shared = out[0]
        sizes = stores[1].values[items] + stores[-1].values[antecedents]
        np.log1p(shared, out=out[1])
        np.divide(shared, np.fmax(sizes - shared, 1), out=out[2])
        out[3] = np.isnan(sizes)
        np.minimum(shared, 1, out=shared)

    def _match_keys(self, stores: Sequence[Any], index: int) -> tuple[list[int], list[int]]:
        return stores[0].row(index).tolist(), stores[-2].row(index).tolist()


def _member_sets(table: Table, key: Key) -> tuple[Ragged, np.ndarray]:
    """Return each cell's sorted, distinct keys, and their number, which is NaN for no cell."""
    members: list[int] = []
    cache = KeyCache()
    offsets, sizes = [0], []
    for cell in cells(table.column(key)):
        distinct = set(cache.keys_of(cell if isinstance(cell, COLLECTIONS) else [cell]))
        distinct.discard(MISSING)
        members += sorted(distinct)
        offsets.append(len(members))
        sizes.append(np.nan if not distinct and is_blank(cell) else len(distinct))
    ragged = Ragged(np.array(offsets, np.int64), np.array(members, np.int64), NO_WEIGHTS)
    return ragged, np.array(sizes, dtype=np.float32)


@kernel
def _compare_keys(
    left: np.ndarray, right: np.ndarray, items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
) -> None:
    """Write whether two keys are equal, and whether one of them is missing."""
    for pair in range(len(items)):
        a, b = left[items[pair]], right[antecedents[pair]]
        missing = (a == MISSING) | (b == MISSING)
        out[0, pair] = (a == b) & (not missing)
        out[1, pair] = missing


class KeyStore(Store):
    """Keeps each row's item key and antecedent key, and links the rows that match.

    A row matches the earlier rows whose antecedent key is its item key. `found` points to the
    latest of them, and `_previous` from each row to the one before it with the same antecedent key.
    So listing a row's matches follows one linked list, however many rows there are.
    """

    def __init__(self) -> None:
        self._keys = Growing(np.empty((0, 2), np.int64))
        self._found, self._previous = (Growing(np.empty(0, np.int64)) for _ in range(2))
        self._index = KeyIndex()

    @property
    def keys(self) -> np.ndarray:
        """The item key and the antecedent key of each row."""
        return self._keys.values

    @property
    def found(self) -> np.ndarray:
        """The index of each row's latest match, or -1."""
        return self._found.values

    def extended(self, encoded: Any, new: NewRows) -> Self:
        start, keys = len(self.keys), self._keys.extended(encoded[new.part])
        index = self._index
        if not new.detached:
            index = index.extended(_list_entries(keys.values, start))
        found = previous = _find_latest(index, keys.values, 0, self._previous.values, self.removed)
        if (keys.values[start:, 0] != keys.values[start:, 1]).any():
            previous = _find_latest(index, keys.values, 1, self._previous.values, self.removed)
        return self._with(
            _keys=keys,
            _found=self._found.extended(found),
            _previous=self._previous.extended(previous),
            _index=index,
        )

    def since(self, start: int) -> Self:
        return type(self)().extended(self.keys[start:].copy(), NewRows(slice(None)))

    def to_state(self) -> dict[str, Any]:
        return {"keys": blanked(self.keys, self.removed, MISSING)}

    def from_state(self, state: dict[str, Any], n_rows: int) -> Self:
        keys = Array(np.int64, n_rows, 2).check(state["keys"], "keys")
        return self.extended(keys, NewRows(slice(None)))

    def n_matches(self, items: np.ndarray, cap: int) -> np.ndarray:
        """Return how many earlier rows match each item, up to `cap`."""
        return self._walk(items, cap, np.empty(0, np.int64))

    def matches(self, items: np.ndarray, cap: int) -> tuple[np.ndarray, np.ndarray]:
        """Return `n_matches`, and the indices of those matches, item after item."""
        found = np.empty(self.n_matches(items, cap).sum(), np.int64)
        return self._walk(items, cap, found), found

    def is_cut(self, items: np.ndarray, cap: int, floors: np.ndarray) -> bool:
        """Tell whether an item has a match beyond its latest `cap`, at an index below its floor."""
        return bool(_is_cut(self.found[items], self._previous.values, self.removed, cap, floors))

    def _walk(self, items: np.ndarray, cap: int, found: np.ndarray) -> np.ndarray:
        counts = np.empty(len(items), np.int64)
        _walk(self.found[items], self._previous.values, self.removed, cap, counts, found)
        return counts


@inlined
def _skip_removed(position: int, previous: np.ndarray, removed: np.ndarray) -> int:
    """Return the first row of a linked list that has not been removed, or -1."""
    while position >= 0 and is_among(position, removed):
        position = previous[position]
    return position


@inlined
def _hash(key: int) -> int:
    """Return the 32-bit hash of a 64-bit key."""
    return mix(key ^ mix(key >> 32))


@kernel
def _list_entries(keys: np.ndarray, start: int) -> np.ndarray:
    """Return the index entries of the antecedent keys, from row `start` on."""
    entries, n = empty(len(keys) - start, np.uint64), 0
    for row in range(start, len(keys)):
        if keys[row, 1] != MISSING:
            entries[n] = entry(_hash(keys[row, 1]), row)
            n += 1
    return entries[:n]


@kernel
def _find_latest(
    index: KeyIndex, keys: np.ndarray, side: int, previous: np.ndarray, removed: np.ndarray
) -> np.ndarray:
    """Return for each new row the latest earlier one whose antecedent key is ``keys[row, side]``.

    The new rows are those that `previous` does not cover yet. -1 means none.
    """
    start = len(previous)
    found, hashes = empty(len(keys) - start, np.int64), empty(len(keys) - start, np.int64)
    for k in range(len(found)):
        found[k], hashes[k] = -1, _hash(keys[start + k, side])
    for run in range(index.n_runs - 1, -1, -1):
        entries, starts = index.entries[run], index.starts[run]
        for k in range(len(found)):
            if k % _PREFETCHED == 0:
                prefetch_entries(entries, starts, hashes[k : k + _PREFETCHED])
            key = keys[start + k, side]
            if found[k] < 0 and key != MISSING:
                low, high = find_entries(entries, starts, hashes[k], start + k)
                # Two keys may share a hash.
                while high > low and keys[row_of(entries[high - 1]), 1] != key:
                    high -= 1
                found[k] = row_of(entries[high - 1]) if high > low else -1
    for k in range(len(found)):
        found[k] = _skip_removed(found[k], previous, removed)
    return found


@kernel
def _walk(
    heads: np.ndarray,
    previous: np.ndarray,
    removed: np.ndarray,
    cap: int,
    counts: np.ndarray,
    found: np.ndarray,
) -> None:
    """Count at most `cap` rows down from each head, and list them if there is room in `found`."""
    n = 0
    for k in range(len(heads)):
        position, counts[k] = heads[k], 0
        while position >= 0 and counts[k] < cap:
            if n < len(found):
                found[n] = position
            n += 1
            counts[k] += 1
            position = _skip_removed(previous[position], previous, removed)


@kernel
def _is_cut(
    heads: np.ndarray, previous: np.ndarray, removed: np.ndarray, cap: int, floors: np.ndarray
) -> bool:
    for k in range(len(heads)):
        position, count = heads[k], 0
        while position >= 0 and (count < cap or position >= floors[k]):
            position, count = _skip_removed(previous[position], previous, removed), count + 1
        if position >= 0:
            return True
    return False
