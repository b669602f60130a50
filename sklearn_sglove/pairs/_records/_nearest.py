"""`Nearest`, which finds the records that are most like a record.

An index of rare keys gives each row a shortlist, and the cosine of the rows' trigrams ranks it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

from sklearn_sglove._runtime import (
    Growing,
    concatenated,
    empty,
    first_copies,
    full,
    inlined,
    kernel,
    map_in_batches,
    prefetch,
    zeros,
)
from sklearn_sglove._sklearn import Interval, StrOptions
from sklearn_sglove._storage import Array, Maybe, require, stored
from sklearn_sglove._tables import (
    COLLECTIONS,
    MISSING,
    Key,
    Table,
    cells,
    center_and_scale,
    is_blank,
    keys,
    number_matrix,
    standardize,
    type_of,
)
from sklearn_sglove.pairs._base import (
    ALIKE,
    COLUMN,
    COLUMNS,
    UNLIKE,
    Agreement,
    Output,
    PairFeature,
    resolve_column,
    resolve_columns,
)
from sklearn_sglove.pairs._key_index import (
    MAX_RUNS,
    KeyIndex,
    as_int,
    entry,
    is_among,
    locate_keys,
    lower_bound,
    row_of,
)
from sklearn_sglove.pairs._neighbour_lists import NeighbourLists, batches, pairs_of
from sklearn_sglove.pairs._records._normalised_text import (
    JOINER,
    CellFeature,
    CellStore,
    hash_trigrams,
    hash_words,
    longest_row,
    mix,
    rarities,
    shortened,
)
from sklearn_sglove.pairs._sketches import SketchStore, sketch
from sklearn_sglove.pairs._stores import (
    NO_WEIGHTS,
    NewRows,
    Ragged,
    RaggedStore,
    Store,
    Visibility,
)

_MAX_NEIGHBOURS = 1000
# For each neighbour that is wanted: the rows on the shortlist, and the index entries that are read.
_SHORTLISTED, _ENTRIES_READ = 2, 30
_N_GRAMS = 2**16
"""How many distinct hashes a gram can have."""
_N_COUNTED = 200_000
_CHUNK_ROWS = 2**16
_MAX_KEYS = 256
# More columns of whole numbers than this are a vector, such as the pixels of an image.
_MOST_CODES = 16
# In a whole table of up to so many rows, all are on the shortlist, since some share no key.
_SMALL_TABLE = 150
# The characters that are read of a row are shared among its cells, so that a long note does not
# drown a name.
_ROW_LENGTH, _LEAST_CELL_LENGTH = 256, 64


@dataclass(frozen=True)
class _Records:
    text: Ragged
    sources: np.ndarray
    digests: np.ndarray

    def __len__(self) -> int:
        return len(self.text)


@dataclass(frozen=True)
class _Vectors:
    sketches: np.ndarray
    sources: np.ndarray

    def __len__(self) -> int:
        return len(self.sources)


@stored("Nearest", version=2)
class Nearest(CellFeature):
    """The rows that are most like a row, found through an index of their text or their vectors.

    In `candidates`, it has each row compared with its `k` nearest rows. The search is approximate,
    and its time for a row does not grow with the number of rows. A stream keeps all its rows.

    Texts are found by the values, words and runs of characters that they share, rarest first, and
    ranked by the cosine of the whole rows' character trigrams. Cells are read as in `Fields`, but
    only their start: 256 characters divided by the number of columns, and 64 at least.

    Vectors are found and ranked by the side on which they lie of 512 random planes. That estimates
    their distance after each column is standardised, or for a sparse matrix their cosine.

    In `pair_features`, it tells how a link compares with the two rows' other links. The outputs are
    that ``cosine``; ``least_lag`` and ``most_lag``, the smaller and the larger of the amounts by
    which it falls short of each row's best cosine; and ``lead``, by how much two rows that are each
    other's best are ahead of their second best.

    Parameters
    ----------
    columns : str, int or list of these, default=None
        None means all.
    k : int, default=20
        The number of neighbours, up to 1,000.
    source_column : str or int, default=None
        Two rows with the same value in this column are never neighbours.
    by : {"auto", "text", "vectors"}, default="auto"
        How to read the columns. "auto" takes for vectors a matrix of numbers, one column of
        vectors, or columns of numbers of which some have fractions. Others may be codes.

    Examples
    --------
    >>> from sklearn_sglove import LeftLinkClusterer, pairs
    >>> model = LeftLinkClusterer(pair_features=[pairs.Fields()], candidates=[pairs.Nearest()])
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "columns": COLUMNS,
        "k": [Interval(Integral, 1, _MAX_NEIGHBOURS, closed="both")],
        "source_column": [*COLUMN, None],
        "by": [StrOptions({"auto", "text", "vectors"})],
    }
    _scales: np.ndarray | None = None
    _fields: ClassVar[dict[str, Any]] = {
        **CellFeature._fields,
        "_source": Maybe(Key),
        # For texts, the weight of each gram. For vectors, each column's centre and scale, if dense.
        "_weights": Array(np.uint8, None),
        "_scales": Maybe(Array(np.float64, 2, None)),
        "_cell_length": int,
    }

    def __init__(
        self,
        columns: Any = None,
        k: int = 20,
        *,
        source_column: Key | None = None,
        by: str = "auto",
    ) -> None:
        self.columns = columns
        self.k = k
        self.source_column = source_column
        self.by = by

    def _fit(self, table: Table) -> None:
        self._source = (
            None if self.source_column is None else resolve_column(table, self.source_column)
        )
        columns = [key for key in resolve_columns(table, self.columns) if key != self._source]
        self.columns_ = list(resolve_columns(table, columns))
        self._cell_length = max(_ROW_LENGTH // len(columns), _LEAST_CELL_LENGTH)
        self._weights, self._scales, some = np.empty(0, np.uint8), None, table.sample(10_000)
        if self.by == "text" or (self.by == "auto" and not _are_vectors(some, columns)):
            self._weights = _gram_weights(CellStore.of(self._beginnings(table), len(columns)))
        else:
            values = np.empty((0, 0)) if some.is_sparse else _dense(some, self.columns_)
            self._scales = np.array(center_and_scale(values))

    def _sketches(self, table: Table, scales: np.ndarray) -> np.ndarray:
        parts = []
        for start in range(0, max(len(table), 1), _CHUNK_ROWS // 16):
            some = table.take(slice(start, start + _CHUNK_ROWS // 16))
            if not scales.size:
                read = Table.matrix if some.is_sparse else number_matrix
                parts.append(sketch(read(some, self.columns_), has_offsets=False))
                continue
            values = _dense(some, self.columns_, scales.shape[1])
            scores = np.nan_to_num(standardize(values, scales[0], scales[1], 1e6))
            parts.append(sketch(scores, has_offsets=True))
            parts[-1][np.isnan(values).all(axis=1)] = 0
        return np.concatenate(parts)

    def _beginnings(self, table: Table) -> Ragged:
        return shortened(self._text(table), self._cell_length)

    def _complete(self) -> None:
        super()._complete()
        require(0 < self.k <= _MAX_NEIGHBOURS, "the number of neighbours is impossible")
        require(self._scales is not None or len(self._weights) == _N_GRAMS, "a gram has no weight")
        require(self._cell_length > 0, "no character of a cell is read")

    def _outputs(self) -> list[Output]:
        return [
            Output("cosine", ALIKE),
            Output("least_lag", UNLIKE),
            Output("most_lag", UNLIKE),
            Output("lead", ALIKE),
        ]

    def _encode(self, table: Table) -> list[Any]:
        sources = np.zeros(len(table), np.int64)
        if self._source is not None:
            found = keys(table, self._source)
            sources = np.where(found == MISSING, 0, found ^ MISSING)
        if self._scales is not None:
            return [_Vectors(self._sketches(table, self._scales), sources)]
        return [_Records(self._beginnings(table), sources, self._digests(table))]

    def _new_stores(self) -> list[Store]:
        if self._scales is not None:
            return [SketchStore(int(self.k))]
        return [NeighbourStore(len(self.columns_), self._weights, int(self.k))]

    def _compute(
        self, stores: Sequence[Any], items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
    ) -> None:
        out[0] = cosine = stores[0].cosines(items, antecedents)
        lags, rivals = [], []
        for rows in items, antecedents:
            best, second = stores[0].best.take(rows, axis=0).T
            lags.append(np.maximum(best - cosine, 0))
            # In a stream, an earlier row's best was found before the item came.
            rivals.append(np.where(cosine == best, second, best))
        out[1], out[2] = np.minimum(*lags), np.maximum(*lags)
        out[3] = np.maximum(cosine - np.maximum(*rivals), 0)

    def _as_candidate_rule(self) -> PairFeature:
        return self

    def _agreements(self, values: np.ndarray, signs: np.ndarray) -> list[Agreement]:
        # The whole row repeats what its columns say, so it would count them twice.
        return []


def _are_vectors(table: Table, columns: list[Key]) -> bool:
    if table.is_numeric_matrix:
        return True
    kinds = [type_of(table.column(key)) for key in columns]
    if set(kinds) != {"number"}:
        return kinds == ["vector"]
    return len(columns) > _MOST_CODES or bool((number_matrix(table, columns) % 1 > 0).any())


def _dense(table: Table, columns: list[Key], width: int | None = None) -> np.ndarray:
    """Return columns of numbers, or one column of vectors, as a matrix with NaN for no value."""
    rows = cells(table.column(columns[0])) if len(columns) == 1 else []
    lengths = {len(row) for row in rows if isinstance(row, COLLECTIONS)}
    if not lengths and width in (None, len(columns)):
        return number_matrix(table, columns)
    blank = np.full(width or max(lengths), np.nan)
    if lengths - {len(blank)} or not all(isinstance(r, COLLECTIONS) or is_blank(r) for r in rows):
        raise ValueError(
            f"Column {columns[0]!r} must hold vectors of {len(blank)} numbers, or None."
        )
    return np.array([blank if is_blank(row) else row for row in rows], float).reshape(
        -1, len(blank)
    )


class NeighbourStore(NeighbourLists):
    """Keeps the cells of each row, and its nearest earlier rows.

    In a whole table, only the first of identical rows can be found, or copies would crowd out all
    else. Each other one is the neighbour of the `k` copies before it.
    """

    def __init__(self, n_columns: int, weights: np.ndarray, k: int) -> None:
        super().__init__(k)
        self.cells, self._weights = CellStore(n_columns), weights
        self._grams, self._norms = RaggedStore(np.uint16), Growing(np.empty(0, np.float32))

    def _entries(self, tasks: list[np.ndarray], n_jobs: int | None) -> np.ndarray:
        parts = map_in_batches(lambda rows: key_entries(self.cells, rows), tasks, n_jobs)
        return concatenated(parts, np.uint64)

    def weighted_for(self, encoded: Any, new: NewRows) -> Self:
        """Return this empty store with the weights that a fit on some rows would give to grams."""
        return self._with(_weights=_gram_weights(self.cells.extended(encoded.text, new)))

    def _tasks(self, start: int) -> list[np.ndarray]:
        return batches(np.arange(start, len(self.cells), dtype=np.int64))

    def _with_cells(self, cells: CellStore) -> Self:
        rows = np.arange(len(self.cells), len(cells), dtype=np.int64)
        grams, norms = _row_grams(cells, rows, self._weights)
        store = self._with(
            cells=cells,
            _grams=self._grams.extended(grams, NewRows(slice(0, len(rows)))),
            _norms=self._norms.extended(norms),
        )
        vars(store).pop("_index", None)
        return store

    def extended(self, encoded: Any, new: NewRows) -> Self:
        start, cells = len(self.cells), self.cells.extended(encoded.text, new)
        store = self._with(_sources=self._sources.extended(encoded.sources[new.part]))
        if new.visibility is Visibility.WHOLE_TABLE:
            firsts = first_copies(encoded.digests[new.part] ^ store.sources)
            # The index is freed before the grams are listed, as these are the two largest arrays.
            found = store._with(cells=cells)._whole_shortlists(firsts, new.n_jobs)
            store = store._with_cells(cells)
            searches = store._search_whole(firsts, found, new.n_jobs)
            del found
            return store._with_neighbours(searches)

        store, index = store._with_cells(cells), self._index
        tasks = store._tasks(start)
        store._index = index if new.detached else index.extended(store._entries(tasks, new.n_jobs))

        def search(items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return store._search(items, np.minimum(items, start) if new.detached else items)

        return store._with_neighbours(map_in_batches(search, tasks, new.n_jobs))

    def holding(self, cells: CellStore, sources: np.ndarray, best: np.ndarray) -> Self:
        """Return this empty store with some rows of a larger table, and no neighbours."""
        return self._with_cells(cells)._with(_sources=Growing(sources), _best=Growing(best))

    def _whole_shortlists(self, firsts: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """Return the shortlist of each row of a whole table, given its first copy."""
        distinct = np.flatnonzero(firsts == np.arange(len(firsts)))
        index = KeyIndex().extended(self._entries(batches(distinct), n_jobs))
        found = map_in_batches(
            lambda items: self._among(index, items, distinct).astype(np.int32).ravel(),
            batches(firsts),
            n_jobs,
        )
        return concatenated(found, np.int32).reshape(len(firsts), -1)

    def _search_whole(
        self, firsts: np.ndarray, found: np.ndarray, n_jobs: int | None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield batches of pairs and of best cosines, given the `_whole_shortlists`."""
        n, sources, rows = len(firsts), self.sources, np.argsort(firsts, kind="stable")
        sizes = np.bincount(firsts, minlength=n)
        starts = np.cumsum(sizes) - sizes
        ranks = np.argsort(rows) - starts[firsts]

        def search(items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            nearest, best = self.nearest(firsts[items], found[items].astype(np.int64))
            rank = ranks[items, None]
            # A row of a source has one partner, so the second copy here meets the second there.
            has_own = (nearest >= 0) & (sources[items, None] != 0) & (rank < sizes[nearest])
            nearest[has_own] = rows[(starts[nearest] + rank)[has_own]]
            before = rank - np.arange(1, min(self._k, rank.max()) + 1)
            may_join = (sources[items] == 0) & self.cells.hashes[items, :-1].any(axis=1)
            copies = rows.take(starts[firsts[items], None] + before, mode="clip")
            copies[(before < 0) | ~may_join[:, None]] = -1
            return pairs_of(items, np.hstack([nearest, copies])), best

        return map_in_batches(search, self._tasks(0), n_jobs)

    def among(self, rows: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """Return the pairs of neighbours as `_search` does, if the table had only some rows."""
        tasks = batches(rows)
        index = KeyIndex().extended(self._entries(tasks, n_jobs))

        def search(items: np.ndarray) -> np.ndarray:
            return pairs_of(items, self.nearest(items, self._among(index, items, rows))[0])

        return np.unique(np.concatenate(list(map_in_batches(search, tasks, n_jobs))))

    def _among(self, index: KeyIndex, items: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return the items' shortlists among some rows, which are those of the index."""
        if len(rows) > _SMALL_TABLE:
            return self._shortlists(index, items, np.full_like(items, len(self.cells)))
        own, cells = self.sources[items, None], self.cells.hashes[:, :-1]
        fits = (items[:, None] != rows) & ((own == 0) | (own != self.sources[rows]))
        found = np.where(
            fits & np.outer(cells[items].any(axis=1), cells[rows].any(axis=1)), rows, -1
        )
        return np.pad(found, [(0, 0), (0, 2)], constant_values=-1)

    def _shortlists(self, index: KeyIndex, items: np.ndarray, limits: np.ndarray) -> np.ndarray:
        indexes = index, self._removed_index, self.removed
        return shortlists(self.cells, 0, self.sources, indexes, items, limits, self._k)

    def _search(self, items: np.ndarray, limits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        nearest, best = self.nearest(items, self._shortlists(self._index, items, limits))
        return pairs_of(items, nearest), best

    def nearest(self, items: np.ndarray, found: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the nearest rows on the items' shortlists, or -1, and the two best cosines."""
        owners = np.broadcast_to(items[:, None], found.shape)
        cosines = np.zeros(found.shape, np.float32)
        cosines[found >= 0] = self.cosines(owners[found >= 0], found[found >= 0])
        # Floats that are not negative sort as their bits do. In a tie, the later row is first.
        ranked = np.sort(cosines.view(np.int32).astype(np.int64) << 32 | found + 1)[:, ::-1]
        nearest = (ranked[:, : self._k] & 2**32 - 1) - 1
        return nearest, (ranked[:, :2] >> 32).astype(np.int32).view(np.float32)

    def cosines(self, items: np.ndarray, antecedents: np.ndarray) -> np.ndarray:
        grams, norms, out = self._grams, self._norms.values, np.empty(len(items), np.float32)
        _cosines(grams.offsets, grams.values, self._weights, norms, items, antecedents, out)
        return out

    def without(self, indices: np.ndarray) -> Self:
        return super().without(indices)._with(cells=self.cells.without(indices))

    def since(self, start: int) -> Self:
        cut = {name: vars(self)[name].since(start) for name in ("cells", "_grams", "_norms")}
        return super().since(start)._with(**cut)

    def to_state(self) -> dict[str, Any]:
        return {"cells": self.cells.to_state(), **super().to_state()}

    def from_state(self, state: dict[str, Any], n_rows: int) -> Self:
        cells = self.cells.from_state(state["cells"], n_rows)
        return super().from_state(state, n_rows)._with_cells(cells)


def key_entries(cells: CellStore, rows: np.ndarray) -> np.ndarray:
    """Return the entries of some rows' keys, row after row."""
    return _list_entries(cells.offsets, cells.values, cells.hashes, rows)


def entries_read(k: int) -> int:
    """Return how many entries of the index a search for `k` neighbours reads."""
    return _ENTRIES_READ * k


def shortlists(
    cells: CellStore,
    first: int,
    sources: np.ndarray,
    indexes: tuple[KeyIndex, KeyIndex, np.ndarray],
    rows: np.ndarray,
    limits: np.ndarray,
    k: int,
    key_counts: np.ndarray | None = None,
) -> np.ndarray:
    """Return the rows from which each row's `k` nearest are chosen; see `_shortlist`."""
    found = np.empty((len(rows), max(_SHORTLISTED * k, 2)), np.int64)
    own = cells.offsets, cells.values, cells.hashes, rows - first, sources
    key_counts = np.empty(0, np.int64) if key_counts is None else key_counts
    _shortlist(*own, *indexes, rows, limits, key_counts, entries_read(k), found)
    return found


def _gram_weights(cells: CellStore) -> np.ndarray:
    """Return the squared rarity of each gram among some rows, from 1 to 255."""
    rows = cells.distinct_rows()
    rows = rows[:: len(rows) // _N_COUNTED + 1].copy()
    return weights_of_grams(gram_counts(cells, rows), len(rows))


def gram_counts(cells: CellStore, rows: np.ndarray) -> np.ndarray:
    """Return in how many of some rows each gram is."""
    grams, _ = _row_grams(cells, rows, np.ones(_N_GRAMS, np.uint8))
    return np.bincount(grams.values, minlength=_N_GRAMS)


def weights_of_grams(counts: np.ndarray, n_rows: int) -> np.ndarray:
    """Return the weights for the `gram_counts` of so many rows."""
    squares = rarities(counts, n_rows) ** 2
    return np.ceil(255 * squares / squares.max()).clip(1, 255).astype(np.uint8)


def _row_grams(
    cells: CellStore, rows: np.ndarray, weights: np.ndarray
) -> tuple[Ragged, np.ndarray]:
    """Return the distinct grams of some rows, and the norm of each row's weighted vector."""
    ends, norms = np.zeros(len(rows) + 1, np.int64), np.empty(len(rows), np.float32)
    grams = np.empty((cells.offsets[rows + 1] - cells.offsets[rows]).sum() + 1, np.uint16)
    for at in range(0, len(rows), _CHUNK_ROWS):
        some = rows[at : at + _CHUNK_ROWS]
        _list_grams(cells.offsets, cells.values, some, weights, grams, ends[at:], norms[at:])
    return Ragged(ends, grams[: ends[-1]], NO_WEIGHTS), norms


@kernel
def _list_grams(
    offsets: np.ndarray,
    text: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    grams: np.ndarray,
    ends: np.ndarray,
    norms: np.ndarray,
) -> None:
    terms, seen = empty(longest_row(offsets, rows) + 1, np.int64), zeros(_N_GRAMS, np.bool_)
    for q in range(len(rows)):
        n, total = ends[q], 0
        for k in range(hash_trigrams(text, offsets[rows[q]], offsets[rows[q] + 1], terms)):
            gram = terms[k] >> 1 & _N_GRAMS - 1
            grams[n] = gram
            n += not seen[gram]
            seen[gram] = True
        for at in range(ends[q], n):
            seen[grams[at]] = False
            total += as_int(weights[grams[at]])
        ends[q + 1], norms[q] = n, np.sqrt(max(total, 1))


@kernel
def _cosines(
    offsets: np.ndarray,
    grams: np.ndarray,
    weights: np.ndarray,
    norms: np.ndarray,
    items: np.ndarray,
    antecedents: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the cosine of each pair of rows. It is exactly the same either way round."""
    # The weights of the item's grams, and 0 for all others.
    own, marked, last = zeros(_N_GRAMS, np.uint8), grams[:0], len(items) - 1
    for pair in range(len(items)):
        i, j = items[pair], antecedents[pair]
        prefetch(offsets, antecedents[min(pair + 24, last)])
        prefetch(norms, antecedents[min(pair + 24, last)])
        for line in range(3):
            prefetch(grams, offsets[antecedents[min(pair + 12, last)]] + 32 * line)
        if pair == 0 or i != items[pair - 1]:
            for gram in marked:
                own[gram] = 0
            marked = grams[offsets[i] : offsets[i + 1]]
            for gram in marked:
                own[gram] = weights[gram]
        shared = 0
        for at in range(offsets[j], offsets[j + 1]):
            shared += as_int(own[grams[np.uint64(at)]])
        out[pair] = shared / (np.float64(norms[i]) * np.float64(norms[j]))


@inlined
def _sort(values: np.ndarray, n: int) -> None:
    """Sort ``values[:n]`` by Shell's method, which compiles far faster than numba's own."""
    gap = n
    while gap > 1:
        gap = gap * 5 // 16 if gap > 6 else 1
        for k in range(gap, n):
            value, at = values[np.uint64(k)], k
            while at >= gap and values[np.uint64(at - gap)] > value:
                values[np.uint64(at)] = values[np.uint64(at - gap)]
                at -= gap
            values[np.uint64(at)] = value


@inlined
def _sort_distinct(values: np.ndarray, n: int) -> int:
    """Sort ``values[:n]``, none of which is negative, without repeats. Return how many are left.

    The next `n` places are overwritten.
    """
    if n > _MAX_KEYS:
        _sort(values, n)
        for k in range(n):
            values[n + k] = values[k] if k == 0 or values[k] != values[k - 1] else -1
    else:
        # For so few values, it is quicker to count the smaller ones, which takes no branch.
        for k in range(n):
            values[np.uint64(n + k)] = -1
        for k in range(n):
            value, place = values[np.uint64(k)], n
            for other in range(n):
                place += values[np.uint64(other)] < value
            values[np.uint64(place)] = value
    n_distinct = 0
    for k in range(n):
        values[np.uint64(n_distinct)] = value = values[np.uint64(n + k)]
        n_distinct += value >= 0
    return n_distinct


@kernel
def _hash_keys(text: np.ndarray, start: int, stop: int, hashes: np.ndarray, out: np.ndarray) -> int:
    """Write the distinct keys under which a row is found, and return their number.

    They are its values, each two neighbouring ones together, its words, and half of its runs of
    four characters. A long row keeps those with the least hashes, so that two similar rows keep
    the same ones.
    """
    n, last, four = hash_words(text, start, stop, out), 0, 0
    for column in range(len(hashes)):
        value = as_int(hashes[column])
        if value:
            out[n], out[n + 1] = value, mix(value + 3 * last)
            n, last = n + 1 + (last != 0), value
    length = 0
    for at in range(start, stop):
        code = as_int(text[np.uint64(at)])
        if code > JOINER:
            four, length = (four & 0xFFFFFF) << 8 ^ code * 157 & 0xFF, length + 1
            key = mix(four + 0x51ED27)
            out[np.uint64(n)] = key
            n += length >= 4 and key & 2 == 0
        elif code == 0:
            length = 0
    return min(_sort_distinct(out, n), _MAX_KEYS)


@kernel
def _key_buffer(offsets: np.ndarray, hashes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return empty(4 * (longest_row(offsets, rows) + hashes.shape[1]) + 4, np.int64)


@kernel
def _list_entries(
    offsets: np.ndarray, text: np.ndarray, hashes: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """Return the entries of some rows' keys."""
    keys, n = _key_buffer(offsets, hashes, rows), 0
    entries = empty(len(rows) * min(len(keys) // 2, _MAX_KEYS), np.uint64)
    for row in rows:
        for k in range(_hash_keys(text, offsets[row], offsets[row + 1], hashes[row], keys)):
            entries[n] = entry(keys[k], row)
            n += 1
    return entries[:n].copy()


@kernel
def _shortlist(
    offsets: np.ndarray,
    text: np.ndarray,
    hashes: np.ndarray,
    places: np.ndarray,
    sources: np.ndarray,
    index: KeyIndex,
    removed_index: KeyIndex,
    removed: np.ndarray,
    rows: np.ndarray,
    limits: np.ndarray,
    key_counts: np.ndarray,
    budget: int,
    found: np.ndarray,
) -> None:
    """Write for each row the others that share the rarest keys with it, padded with -1.

    Each shared key gives the other row as many votes as the key is rare. Only rows before the limit
    and of another source count, where source 0 means none. The `removed` rows, whose entries are
    also in `removed_index`, do not count.

    Keys are read rarest first, until `budget` entries have been read, so the time for a row does
    not depend on the number of rows. Of the key that exceeds the budget, the closest rows are read.

    The rows' cells are at `places`. For a part of a table, `sources` may be empty, and the index
    need only have what is read. `key_counts` then says how many rows of the whole table have each
    of the rows' `key_entries`.
    """
    keys, size = _key_buffer(offsets, hashes, places), 1
    while size < 2 * budget:
        size *= 2
    ranges = empty((_MAX_KEYS, MAX_RUNS, 2), np.int64)
    counts = empty(2 * _MAX_KEYS, np.int64)
    # A hash table from a row to its votes, and a list of the slots in use.
    voted, votes = full(size, -1, np.int64), zeros(size, np.int64)
    used = empty(size, np.int64)
    n_keys = 0
    for q in range(len(rows)):
        row, limit, place = rows[q], limits[q], places[q]
        n = _hash_keys(text, offsets[place], offsets[place + 1], hashes[place], keys)
        locate_keys(index, removed_index, keys[:n], limit, ranges, counts[:n])
        for k in range(n):
            counts[k] = (key_counts[n_keys + k] if len(key_counts) else counts[k]) * _MAX_KEYS + k
        n_keys += n
        _sort_distinct(counts, n)
        _prefetch_ranges(index, ranges, counts, n, budget)

        n_voted, left = 0, budget
        for rank in range(n):
            count, k = divmod(counts[rank], _MAX_KEYS)
            weight = as_int(256 * np.log((limit + 100) / max(count, 1)))
            for run in range(index.n_runs - 1, -1, -1):
                entries, low, high = index.entries[run], ranges[k, run, 0], ranges[k, run, 1]
                if high - low > left and limit > row:
                    here = lower_bound(entries, low, high, entry(keys[k], row))
                    high = min(max(here + left // 2, low + left), high)
                    low = high - left
                for at in range(high - 1, low - 1, -1):
                    other = row_of(entries[np.uint64(at)])
                    if left == 0:
                        break
                    if removed_index.n_runs and is_among(other, removed):
                        continue
                    left -= 1
                    slot = np.uint64(other * 0x9E3779B1 >> 15 & size - 1)
                    while voted[slot] != other and voted[slot] >= 0:
                        slot = np.uint64(as_int(slot) + 1 & size - 1)
                    used[n_voted] = slot
                    n_voted += voted[slot] < 0
                    voted[slot] = other
                    votes[slot] += weight
            if left == 0:
                break

        n_kept = 0
        for k in range(n_voted):
            slot = np.uint64(used[k])
            other, own = voted[slot], sources[row] if len(sources) else 0
            if other != row and (own == 0 or sources[other] != own):
                used[n_kept] = votes[slot] << 32 | other
                n_kept += 1
            voted[slot], votes[slot] = -1, 0
        found[q] = -1
        if n_kept > found.shape[1]:
            _keep_largest(used, n_kept, found.shape[1])
        for k in range(min(n_kept, found.shape[1])):
            found[q, k] = used[k] & 2**32 - 1


@inlined
def _prefetch_ranges(
    index: KeyIndex, ranges: np.ndarray, counts: np.ndarray, n: int, budget: int
) -> None:
    """Prefetch those entries of the oldest run, the largest, that a shortlist reads in full."""
    for rank in range(n if index.n_runs else 0):
        low, high = ranges[counts[rank] % _MAX_KEYS, 0]
        budget -= high - low
        if budget < 0:
            break
        for at in range(low + 8, high, 8):
            prefetch(index.entries[0], at)


@kernel
def _keep_largest(values: np.ndarray, n: int, k: int) -> None:
    """Move the `k` largest of the first `n` values, which are distinct, to the front."""
    low, high = 0, n
    while high - low > 1:
        middle = (low + high) >> 1
        pivot, values[middle] = values[middle], values[high - 1]
        split = low
        for at in range(low, high - 1):
            value = values[np.uint64(at)]
            values[np.uint64(at)], values[np.uint64(split)] = values[np.uint64(split)], value
            split += value > pivot
        values[high - 1], values[split] = values[split], pivot
        if split == k:
            break
        low, high = (split + 1, high) if split < k else (low, split)
