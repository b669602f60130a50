"""`Fields`, which compares two records cell by cell."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from sklearn_sglove._runtime import Growing, empty, inlined, kernel, map_in_batches, prefetch, zeros
from sklearn_sglove._storage import Array, require, stored
from sklearn_sglove._tables import Table, magnitude, map_cells, spellings
from sklearn_sglove.pairs._base import (
    ALIKE,
    COLUMNS,
    NEITHER,
    UNLIKE,
    Output,
    display_name,
    resolve_columns,
)
from sklearn_sglove.pairs._key_index import KeyIndex, as_int, entries_of
from sklearn_sglove.pairs._records._normalised_text import (
    IS_CODE,
    JOINER,
    RARITY_STEPS,
    CellFeature,
    CellStore,
    count_rarities,
    hash_trigrams,
    hash_words,
    longest_row,
    min_rarities,
    rarities,
    rarity_slot,
    value_rarities,
)
from sklearn_sglove.pairs._stores import ArrayStore, Encoding, NewRows, Store, Visibility, blanked

CELL_OUTPUTS = (
    *("missing", "same", "same*rarity", "edit", "typo", "typo*rarity", "prefix"),
    *("cosine", "overlap", "containment", "words", "rarest_word", "other_code"),
)
_ROW_OUTPUTS = "words", "rarest_word", "rarest_code", "other_code", "identical"
_MISSING, _SAME, _SAME_RARITY, _EDIT, _TYPO, _TYPO_RARITY, _PREFIX = range(7)
_COSINE, _OVERLAP, _CONTAINMENT, _WORDS, _RAREST_WORD, _OTHER_CODE = range(7, 13)
_N_CELL_OUTPUTS = len(CELL_OUTPUTS)
RARITY_SCALE = 5.0
"""Rarities are divided by this in the outputs, so that they are about 1."""
_STEPS_PER_UNIT = RARITY_STEPS * RARITY_SCALE
_MARKS = 2**15
_PREFETCH_AHEAD = 16
_DIRECTIONS = {"missing": NEITHER, "other_code": UNLIKE}
# These say as much of a common value as of a rare one, so answers should teach them less.
_BLIND_TO_RARITY = {"same", "edit", "typo", "prefix", "cosine", "overlap", "containment", "words"}
_BLIND_SPREAD, _USUAL_OF_SAME = 0.6, 0.5
_TASK_ROWS = 2**13
_N_QUANTILES = 257


@stored("Fields", version=2)
class Fields(CellFeature):
    """Compare two records field by field, and count agreement on a rare value for more.

    Every cell is read as text, without regard to case, accents and punctuation. In a column of
    numbers or dates, each value gets one spelling, so ``"02139"`` equals 2139, and ``"3 Apr 2020"``
    equals that date in any type. Placeholders such as ``"N/A"`` and ``"000-000-0000"`` are missing.
    :doc:`/cells` says how a column is read. The first 1,000 characters of a cell count.

    A value's *rarity* is minus the logarithm of the share of the rows that have it, divided by 5. A
    value that becomes common after the fit loses its rarity too. To track that, a stream with this
    feature keeps all its rows.

    ================== ==========================================================================
    output, per column what it says of the two cells
    ================== ==========================================================================
    ``missing``        One is empty.
    ``same``           They are equal. ``same*rarity`` weighs that by the value's rarity.
    ``edit``           1 minus the edit distance over the length, on the first 63 characters.
    ``typo``           They are one edit apart, or nearly as alike. Also times the rarity.
    ``prefix``         How much of the shorter one starts the other, as an initial does.
    ``cosine``         The cosine of their character trigrams, weighted by rarity. Also
                       the shorter's ``containment`` in the longer; ``overlap`` is unweighted.
    ``words``          The weighted share of the shorter one's words that the other has.
    ``rarest_word``    The rarity of their rarest shared word.
    ``other_code``     Each has a code, such as a model number, and they share none.
    ``near``           For quantities and dates, how rare it is to lie as close as they do.
    ================== ==========================================================================

    The whole rows are compared by ``words``, ``rarest_word``, ``rarest_code``, ``other_code`` and
    ``identical``, which finds a value that was entered in another column.

    Parameters
    ----------
    columns : str, int or list of these, default=None
        None means all.

    Examples
    --------
    >>> from sklearn_sglove import pairs
    >>> features = [pairs.Fields(["name", "street", "born"])]
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {"columns": COLUMNS}
    _fields: ClassVar[dict[str, Any]] = {
        **CellFeature._fields,
        "_rarities": Array(np.uint8, None),
        "_n_rows": int,
        "_least_rows": int,
        "_digest": int,
        "_quantiles": dict,
    }

    def __init__(self, columns: Any = None) -> None:
        self.columns = columns

    def _fit(self, table: Table) -> None:
        self.columns_ = list(resolve_columns(table, self.columns))
        cells = CellStore.of(self._text(table), len(self.columns_))
        self._rarities, self._n_rows = count_rarities(cells)
        self._digest, self._least_rows = cells.digest(), 0
        found = (_fit_quantiles(spellings(table, key)) for key in self.columns_)
        self._quantiles = {k: quantiles for k, quantiles in enumerate(found) if len(quantiles)}

    def _complete(self) -> None:
        super()._complete()
        require(len(self._rarities).bit_count() == 1, "the table of rarities has a wrong size")

    def _outputs(self) -> list[Output]:
        def output(name: str, column: str) -> Output:
            found = Output(f"{name}({column})", _DIRECTIONS.get(name, ALIKE))
            if name in _BLIND_TO_RARITY:
                return found._replace(usual=_USUAL_OF_SAME * (name == "same"), spread=_BLIND_SPREAD)
            return found

        columns = list(map(display_name, self.columns_))
        return [
            *(output(name, column) for column in columns for name in CELL_OUTPUTS),
            *(output(name, "whole row") for name in _ROW_OUTPUTS),
            *(output("near", columns[k]) for k in self._quantiles),
        ]

    def _encode(self, table: Table) -> list[Encoding]:
        ranks = np.empty((len(table), len(self._quantiles)), np.float32)
        for place, (k, quantiles) in enumerate(self._quantiles.items()):
            ranks[:, place] = _quantile_ranks(spellings(table, self.columns_[k]), quantiles)
        return [self._text(table), ranks]

    def _new_stores(self) -> list[Store]:
        sizes = self._n_rows, self._least_rows
        fields = FieldStore(len(self.columns_), self._rarities, *sizes, self._digest)
        return [fields, ArrayStore(np.float32, len(self._quantiles))]

    def _compute(
        self, stores: Sequence[Any], items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
    ) -> None:
        out[:] = 0
        stores[0].compare(items, antecedents, out)
        if self._quantiles:
            near = _nearness(stores[1].values[items], stores[1].values[antecedents])
            out[-len(self._quantiles) :] = near.T / RARITY_SCALE


class FieldStore(Store):
    """Keeps cells, the rarity of each one's value, and the squared norms of its terms.

    A term has its rarity in training or among these rows, whichever is lower. A whole table is
    counted anew for all terms, as if it had `least_rows` at least, and needs no help if it is
    larger than the training table. A stream counts only whole values, among the rows so far.
    """

    can_forget = False

    def __init__(
        self, n_columns: int, rarity_table: np.ndarray, n_fitted: int, least_rows: int, digest: int
    ) -> None:
        self.cells, self.rarity_table = CellStore(n_columns), rarity_table
        self._n_fitted, self._least_rows, self._digest = n_fitted, least_rows, digest
        # The entries that the removed rows had added to `_index`.
        self._removed_index = KeyIndex()
        self._rarities = Growing(np.empty((0, n_columns), np.float32))
        self._norms = Growing(np.empty((0, n_columns + 1, 2), np.float32))

    @property
    def value_rarities(self) -> np.ndarray:
        return self._rarities.values

    @property
    def highest_rarity(self) -> float:
        """The rarity of a term that one row has."""
        return float(rarities(np.ones(1), self._n_fitted)[0])

    def most_counts(self) -> np.ndarray:
        """Return for each column how many distinct rows have its commonest value."""
        own = np.where(self.cells.hashes[:, :-1] == 0, np.inf, self.value_rarities)
        return np.asarray(np.exp(self.highest_rarity - own.min(axis=0)).clip(1))

    def compare(self, items: np.ndarray, antecedents: np.ndarray, out: np.ndarray) -> None:
        """Write `CELL_OUTPUTS` for each column, and then `_ROW_OUTPUTS`. `out` starts as zeros."""
        text = self.cells.offsets, self.cells.values, self.cells.ends, self.cells.hashes
        weights = self._rarities.values, self._norms.values, self.rarity_table
        _compare_cells(*text, *weights, items, antecedents, out)

    @cached_property
    def _index(self) -> KeyIndex:
        """The hashes of the rows, and of the values of those rows that repeat no earlier one."""
        rows = np.arange(len(self.cells), dtype=np.int64)
        return KeyIndex().extended(_entries(self.cells.hashes, rows, _are_first(self.cells.hashes)))

    def prepare(self) -> None:
        _ = self._index

    def extended(self, encoded: Any, new: NewRows) -> Self:
        start, rarity_table, n_fitted = len(self.cells), self.rarity_table, self._n_fitted
        cells = self.cells.extended(encoded, new)
        is_whole = new.visibility is Visibility.WHOLE_TABLE
        if is_whole and cells.digest() != self._digest:
            own, n_rows = count_rarities(cells, self._least_rows)
            rarity_table = own if n_rows > n_fitted else min_rarities(rarity_table, own)
            n_fitted = max(n_rows, self._least_rows)
        hashes = cells.hashes[start:]
        values, index = value_rarities(rarity_table, hashes), None
        if not is_whole:
            counts, index = self._count(hashes, new.detached)
            here = np.arange(start, len(cells))[:, None] if not new.detached else start
            values = np.minimum(values, rarities(counts, np.maximum(here + 1, self._n_fitted)))
        store = self._with(
            cells=cells,
            rarity_table=rarity_table,
            _n_fitted=n_fitted,
            _rarities=self._rarities.extended(values.astype(np.float32, copy=False)),
            _norms=self._norms.extended(_row_norms(cells, start, rarity_table, new.n_jobs)),
            _index=index,
        )
        if index is None:
            del store._index
        return store

    def holding(self, cells: CellStore) -> Self:
        """Return this empty store with some rows of the table that its rarities are of."""
        values = value_rarities(self.rarity_table, cells.hashes)
        norms = _row_norms(cells, 0, self.rarity_table, 1)
        return self._with(cells=cells, _rarities=Growing(values), _norms=Growing(norms))

    def _count(self, hashes: np.ndarray, detached: bool) -> tuple[np.ndarray, KeyIndex]:
        """Return how many rows have had each value, up to and with its own, and the new index."""
        index, rows = self._index, np.arange(len(hashes), dtype=np.int64) + len(self.cells)
        values, wholes = hashes[:, :-1], hashes[:, -1:]
        is_new = (index.counts(wholes, rows) == self._removed_index.counts(wholes, rows))[:, 0]
        if not detached:
            is_new &= _are_first(hashes)
            index = index.extended(_entries(hashes, rows, is_new))
        counts = index.counts(values, rows) - self._removed_index.counts(values, rows)
        return counts + is_new[:, None], index

    def without(self, indices: np.ndarray) -> Self:
        hashes, end = self.cells.hashes[indices], np.full(len(indices), len(self.cells))
        values, wholes = hashes[:, :-1], hashes[:, -1:]
        removed_index = self._removed_index.extended(entries_of(wholes, indices))
        # A row's values stop counting when its last copy is removed.
        is_last = (self._index.counts(wholes, end) == removed_index.counts(wholes, end))[:, 0]
        is_last &= _are_first(hashes)
        removed_index = removed_index.extended(entries_of(values[is_last], indices[is_last]))
        cells = self.cells.without(indices)
        return super().without(indices)._with(cells=cells, _removed_index=removed_index)

    def since(self, start: int) -> Self:
        cut = {name: vars(self)[name].since(start) for name in ("cells", "_rarities", "_norms")}
        return self._with(**cut)

    def to_state(self) -> dict[str, Any]:
        return {
            **self.cells.to_state(),
            "rarities": blanked(self._rarities.values, self.removed, 0),
        }

    def from_state(self, state: dict[str, Any], n_rows: int) -> Self:
        cells = self.cells.from_state(state, n_rows)
        values = Array(np.float32, *cells.ends.shape).check(state["rarities"], "rarities")
        require(np.isfinite(values).all(), "a rarity is not finite")
        norms = Growing(_row_norms(cells, 0, self.rarity_table, None))
        return self._with(cells=cells, _rarities=Growing(values), _norms=norms)


def _are_first(hashes: np.ndarray) -> np.ndarray:
    """Tell which of some rows repeat no earlier one of them."""
    is_first = np.zeros(len(hashes), bool)
    is_first[np.unique(hashes[:, -1], return_index=True)[1]] = True
    return is_first


def _entries(hashes: np.ndarray, rows: np.ndarray, is_new: np.ndarray) -> np.ndarray:
    return np.append(
        entries_of(hashes[:, -1:], rows), entries_of(hashes[is_new, :-1], rows[is_new])
    )


def _row_norms(
    cells: CellStore, start: int, rarity_table: np.ndarray, n_jobs: int | None
) -> np.ndarray:
    norms = np.empty((len(cells) - start, cells.hashes.shape[1], 2), np.float32)

    def fill(first: int) -> None:
        ends, at = cells.ends[first : first + _TASK_ROWS], first - start
        _fill_norms(cells.offsets[first:], cells.values, ends, rarity_table, norms[at:])

    list(map_in_batches(fill, range(start, len(cells), _TASK_ROWS), n_jobs))
    return norms


def _fit_quantiles(texts: np.ndarray) -> np.ndarray:
    """Return a column's quantiles, or nothing unless it holds quantities or dates.

    Long whole numbers are identifiers, for which nearness in value means nothing.
    """
    present = [text for text in texts[:5000] if text]
    if not present:
        return np.empty(0)
    values = np.array(map_cells(magnitude, present), np.float64)
    is_quantity = ~np.isnan(values) & [not text.isdigit() or len(text) <= 4 for text in present]
    if is_quantity.mean() < 0.7:
        return np.empty(0)
    # They lie between the values, so that none is the number or date of a row that may be erased.
    values = np.sort(values[~np.isnan(values)])
    between = values[1:] / 2 + values[:-1] / 2 if len(values) > 1 else np.zeros(1)
    return np.quantile(between, np.linspace(0, 1, _N_QUANTILES), method="lower")


def _quantile_ranks(texts: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """Return the share of the fitted column that lies below each text's number or date."""
    distinct, first, counts = np.unique(quantiles, return_index=True, return_counts=True)
    shares = (first + (counts - 1) / 2) / (_N_QUANTILES - 1)
    values = np.array(map_cells(magnitude, texts.tolist()), np.float64)
    return np.where(np.isnan(values), np.nan, np.interp(values, distinct, shares))


def _nearness(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the rarity of lying as close as two ranks do, and 0 where one is missing."""
    return np.nan_to_num(-np.log(np.minimum(2 * np.abs(a - b) + np.float32(0.01), 1)))


@inlined
def _mark(term: int) -> np.uint64:
    """Return a term's slot in an array of marks, which serves as a set of terms."""
    return np.uint64(term >> 1 & _MARKS - 1)


@kernel
def _squared_norm(
    terms: np.ndarray, n: int, column: int, rarity_table: np.ndarray, marks: np.ndarray, stamp: int
) -> int:
    """Return the sum of the squared rarities of some terms, each counted once."""
    total = 0
    for k in range(n):
        rarity = as_int(rarity_table[rarity_slot(terms[k], column, len(rarity_table))])
        total += rarity * rarity * (marks[_mark(terms[k])] != stamp)
        marks[_mark(terms[k])] = stamp
    return total


@kernel
def _fill_norms(
    offsets: np.ndarray,
    text: np.ndarray,
    ends: np.ndarray,
    rarity_table: np.ndarray,
    norms: np.ndarray,
) -> None:
    """Write the squared norms of each cell's vector of trigrams, and of its vector of words.

    `norms` has shape (n_rows, n_columns + 1, 2). The last column is for the whole row.
    """
    terms = empty(longest_row(offsets, range(len(ends))) + 1, np.int64)
    marks, stamp, n_columns = zeros(_MARKS, np.int32), 0, ends.shape[1]
    for row in range(len(ends)):
        for column in range(n_columns + 1):
            start, stop = cell_span(offsets, ends, row, column)
            n = hash_trigrams(text, start, stop, terms) if column < n_columns else 0
            norms[row, column, 0] = _squared_norm(terms, n, column, rarity_table, marks, stamp + 1)
            n = hash_words(text, start, stop, terms)
            norms[row, column, 1] = _squared_norm(terms, n, column, rarity_table, marks, stamp + 2)
            stamp += 2


@inlined
def cell_span(offsets: np.ndarray, ends: np.ndarray, row: int, column: int) -> tuple[int, int]:
    """Return where a cell's codes are; for the column after the last, the whole row's."""
    if column == ends.shape[1]:
        return offsets[row], offsets[row + 1]
    start = ends[row, column - 1] if column else 0
    return offsets[row] + start, offsets[row] + ends[row, column]


@kernel
def _set_pattern(text: np.ndarray, start: int, stop: int, pattern: np.ndarray) -> int:
    """Note where each character occurs among a cell's first 63, and return how many those are."""
    pattern[:] = 0
    n = 0
    for at in range(start, stop):
        if text[at] > JOINER and n < 63:
            pattern[text[at] & 255] |= np.uint64(1) << np.uint64(n)
            n += 1
    return n


@kernel
def _edit_distance(
    pattern: np.ndarray, length: int, text: np.ndarray, start: int, stop: int
) -> tuple[int, int, int]:
    """Return the edit distance to a pattern, the cell's length, and the common prefix's length.

    An edit adds, drops or changes a character, or swaps two neighbours. All of the pattern's
    places are worked on at once, as bits (Myers, 1999; Hyyrö, 2003).
    """
    one, last = np.uint64(1), np.uint64(length - 1)
    # One more bit than the pattern has would be carried out of the sum, and is never read.
    low = (one << np.uint64(length)) - one
    up, down, same, before = low, np.uint64(0), np.uint64(0), np.uint64(0)
    distance, n, common = length, 0, 0
    for at in range(start, min(stop, start + 200)):
        code = text[np.uint64(at)]
        if code <= JOINER or n == 63:
            continue
        equal = pattern[np.uint64(code & 255)]
        common += as_int(equal >> np.uint64(n) & one) * (common == n)
        swapped = (~same & equal) << one & before
        same = ((equal & up) + up ^ up | equal | down | swapped) & low
        right, left = down | ~(same | up), same & up
        distance += as_int(right >> last & one) - as_int(left >> last & one)
        right = right << one | one
        up, down, before = (left << one | ~(same | right)) & low, same & right, equal
        n += 1
    return distance, n, common


@kernel
def _compare_cells(
    offsets: np.ndarray,
    text: np.ndarray,
    ends: np.ndarray,
    hashes: np.ndarray,
    cell_rarities: np.ndarray,
    norms: np.ndarray,
    rarity_table: np.ndarray,
    items: np.ndarray,
    antecedents: np.ndarray,
    out: np.ndarray,
) -> None:
    """Do the work of `FieldStore.compare`. The rarities of the item, the later row, count."""
    n_columns, size = ends.shape[1], len(rarity_table)
    longest = max(longest_row(offsets, items), longest_row(offsets, antecedents))
    terms, pattern = empty(longest + 1, np.int64), empty(256, np.uint64)
    # A mark is at least `own` if the item's cell has the term, and `stamp` once it is counted.
    grams, words, stamp = zeros(_MARKS, np.int32), zeros(_MARKS, np.int32), 0
    flat_ends, flat_rarities = ends.reshape(-1), cell_rarities.reshape(-1)
    flat_hashes, flat_norms = hashes.reshape(-1), norms.reshape(-1)
    first = 0
    while first < len(items):
        i, last = items[first], first
        while last < len(items) and items[last] == i:
            # A large table's rows are far from the cache, so those of later pairs are prefetched.
            prefetch(offsets, antecedents[min(last + 2 * _PREFETCH_AHEAD, len(items) - 1)])
            j = antecedents[min(last + _PREFETCH_AHEAD, len(items) - 1)]
            for line in range(3):
                prefetch(text, offsets[j] + 32 * line)
            for edge in range(2):
                prefetch(flat_ends, (j + edge) * n_columns - edge)
                prefetch(flat_rarities, (j + edge) * n_columns - edge)
                prefetch(flat_hashes, (j + edge) * (n_columns + 1) - edge)
                prefetch(flat_norms, 2 * (j + edge) * (n_columns + 1) - edge)
            last += 1
        for column in range(n_columns + 1):
            is_cell, at = column < n_columns, column * _N_CELL_OUTPUTS
            start, stop = cell_span(offsets, ends, i, column)
            own = stamp = stamp + 1
            length, n_own, has_code, rarest_own = 0, 0, False, 0
            if is_cell:
                length = _set_pattern(text, start, stop, pattern)
                n_own = hash_trigrams(text, start, stop, terms)
                for k in range(n_own):
                    grams[_mark(terms[k])] = own
            for k in range(hash_words(text, start, stop, terms)):
                words[_mark(terms[k])] = own
                has_code |= terms[k] & IS_CODE != 0
                rarest_own = max(rarest_own, rarity_table[rarity_slot(terms[k], column, size)])

            for pair in range(first, last):
                j, stamp = antecedents[pair], stamp + 1
                start, stop = cell_span(offsets, ends, j, column)
                if is_cell:
                    if hashes[i, column] == 0 or hashes[j, column] == 0 or length == 0:
                        out[at + _MISSING, pair] = 1
                        continue
                    rarity = cell_rarities[i, column] / RARITY_SCALE
                    if hashes[i, column] == hashes[j, column]:
                        for output in range(_SAME, _OTHER_CODE):
                            out[at + output, pair] = 1
                        out[at + _SAME_RARITY, pair] = out[at + _TYPO_RARITY, pair] = rarity
                        out[at + _RAREST_WORD, pair] = min(rarity, rarest_own / _STEPS_PER_UNIT)
                        continue
                    distance, n, common = _edit_distance(pattern, length, text, start, stop)
                    likeness = 1 - distance / max(length, n)
                    typo = 1.0 if distance <= 1 < min(length, n) else max(likeness - 0.6, 0) * 2.5
                    out[at + _EDIT, pair], out[at + _TYPO, pair] = likeness, typo
                    rarity = min(rarity, cell_rarities[j, column] / RARITY_SCALE)
                    out[at + _TYPO_RARITY, pair] = typo * rarity
                    out[at + _PREFIX, pair] = common / max(min(length, n), 1)

                    shared = n_shared = 0
                    n_grams = hash_trigrams(text, start, stop, terms)
                    for k in range(n_grams):
                        if own <= grams[_mark(terms[k])] < stamp:
                            grams[_mark(terms[k])] = stamp
                            shared += as_int(rarity_table[rarity_slot(terms[k], column, size)]) ** 2
                            n_shared += 1
                    a, b = max(norms[i, column, 0], 1), max(norms[j, column, 0], 1)
                    out[at + _COSINE, pair] = min(shared / np.sqrt(a * b), 1)
                    out[at + _OVERLAP, pair] = n_shared / max(min(n_own, n_grams), 1)
                    out[at + _CONTAINMENT, pair] = min(shared / min(a, b), 1)

                shared = rarest = rarest_code = 0
                has_other = False
                for k in range(hash_words(text, start, stop, terms)):
                    is_code = terms[k] & IS_CODE != 0
                    has_other |= is_code
                    if own <= words[_mark(terms[k])] < stamp:
                        words[_mark(terms[k])] = stamp
                        steps = as_int(rarity_table[rarity_slot(terms[k], column, size)])
                        shared, rarest = shared + steps * steps, max(rarest, steps)
                        rarest_code = max(rarest_code, steps * is_code)
                share = min(shared / max(min(norms[i, column, 1], norms[j, column, 1]), 1), 1)
                differs = has_code and has_other and rarest_code == 0
                if is_cell:
                    out[at + _WORDS, pair], out[at + _OTHER_CODE, pair] = share, differs
                    out[at + _RAREST_WORD, pair] = rarest / _STEPS_PER_UNIT
                else:
                    out[at, pair], out[at + 1, pair] = share, rarest / _STEPS_PER_UNIT
                    out[at + 2, pair], out[at + 3, pair] = rarest_code / _STEPS_PER_UNIT, differs
                    out[at + 4, pair] = hashes[i, column] == hashes[j, column] and shared > 0
        first = last
