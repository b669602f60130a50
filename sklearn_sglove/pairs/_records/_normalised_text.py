"""What `Fields` and `Nearest` share: cells as normalised text, their terms, and how rare those are.

A row is stored as 16-bit *codes*: its cells one after another, each followed by `END`. Letters are
in lower case and without accents. Between two of them, white space is one `SPACE`, and punctuation
alone is one `JOINER`, so that "SLV-D380P" can be read both as one word and as two. A number keeps
its sign and its point.

A *term* is a cell's whole value, a word or a character trigram, and is known by a 32-bit hash. Its
*rarity* is minus the logarithm of the share of the rows that have it.
"""

import unicodedata
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from sklearn_sglove._runtime import Growing, concatenated, empty, expand_ranges, inlined, kernel
from sklearn_sglove._storage import require
from sklearn_sglove._tables import Key, Table, spellings
from sklearn_sglove.pairs._base import FEATURE_FIELDS, PairFeature
from sklearn_sglove.pairs._key_index import HASH_MASK, as_int, mix
from sklearn_sglove.pairs._stores import NO_WEIGHTS, NewRows, Ragged, RaggedStore, blanked

END, SPACE, JOINER = 0, 1, 2
_MAX_CELL = 1000
"""How many characters of a cell are compared."""
_CHUNK_CELLS = 2**15
IS_CODE = 1
"""The bit of a word's hash that marks a code: four or more characters with a digit among them."""
RARITY_STEPS = 16
"""A *rarity table* is a hash table that holds each term's rarity in one byte, in 16ths."""
_PRIOR_ROWS = 100
"""Added to the number of rows, or every value of a tiny table would be common."""
_CHUNK_ROWS = 2**17


class CellFeature(PairFeature):
    """A feature that reads `columns_` as text, whatever their types."""

    _fields: ClassVar[dict[str, Any]] = {**FEATURE_FIELDS, "columns_": list}

    def _complete(self) -> None:
        require(self.columns_, "there are no columns")

    def _text(self, table: Table) -> Ragged:
        """Return the codes of each row, computed once however many features ask for them."""
        return table.derive(_RowEncoder(tuple(self.columns_)), self.columns_[0])

    def _digests(self, table: Table) -> np.ndarray:
        """Return a 64-bit hash of each row, which tells identical rows in a table of any size."""
        text, digests = self._text(table), np.empty(len(table), np.int64)
        _digest_rows(text.offsets, text.values, digests)
        return digests


@dataclass(frozen=True)
class _HashedRows(Ragged):
    """Codes with the `ends` and `hashes` of a `CellStore`, which all their stores can share."""

    ends: np.ndarray
    hashes: np.ndarray

    @classmethod
    def of(cls, offsets: np.ndarray, codes: np.ndarray, n_columns: int) -> Self:
        ends = np.empty((len(offsets) - 1, n_columns), np.int32)
        hashes = np.empty((len(ends), n_columns + 1), np.uint32)
        _hash_cells(offsets, codes, ends, hashes)
        return cls(offsets, codes, NO_WEIGHTS, ends, hashes)


class CellStore(RaggedStore):
    """Keeps the codes of each row, where its cells end, and the hash of each cell's value."""

    def __init__(self, n_columns: int) -> None:
        super().__init__(np.uint16)
        self._ends = Growing(np.empty((0, n_columns), np.int32))
        self._hashes = Growing(np.empty((0, n_columns + 1), np.uint32))

    @classmethod
    def of(cls, rows: Ragged, n_columns: int) -> "CellStore":
        """Return a store with some rows."""
        return cls(n_columns).extended(rows, NewRows(slice(0, len(rows))))

    def __len__(self) -> int:
        return len(self.ends)

    @property
    def ends(self) -> np.ndarray:
        return self._ends.values

    @property
    def hashes(self) -> np.ndarray:
        """0 for an empty cell. The last column is for the whole row."""
        return self._hashes.values

    def extended(self, encoded: Any, new: NewRows) -> Self:
        if isinstance(encoded, _HashedRows):
            ends, hashes = encoded.ends[new.part], encoded.hashes[new.part]
        else:
            offsets = encoded.offsets[new.part.start : new.part.stop + 1]
            rows = _HashedRows.of(offsets, encoded.values, self.ends.shape[1])
            ends, hashes = rows.ends, rows.hashes
        grown = {"_ends": self._ends.extended(ends), "_hashes": self._hashes.extended(hashes)}
        return super().extended(encoded, new)._with(**grown)

    def since(self, start: int) -> Self:
        cut = {"_ends": self._ends.since(start), "_hashes": self._hashes.since(start)}
        return super().since(start)._with(**cut)

    def to_state(self) -> dict[str, Any]:
        state = {"offsets": self.offsets, "values": self.values, "weights": NO_WEIGHTS}
        if len(self.removed):
            # A removed row keeps the ends of its cells.
            lengths = np.diff(self.offsets)
            kept = np.repeat(blanked(np.ones(len(self), bool), self.removed, False), lengths)
            lengths[self.removed] = self.ends.shape[1]
            state["values"] = self.values[kept | (self.values == END)]
            state["offsets"] = np.append(0, np.cumsum(lengths))
        return state

    def from_state(self, state: dict[str, Any], n_rows: int) -> Self:
        text = RaggedStore(np.uint16).from_state(state, n_rows)
        n_columns = self.ends.shape[1]
        last_codes = np.flatnonzero(text.values == END)[n_columns - 1 :: n_columns]
        require(np.array_equal(last_codes + 1, text.offsets[1:]), "a row has too few or many cells")
        rows = Ragged(text.offsets, text.values, NO_WEIGHTS)
        return self.extended(rows, NewRows(slice(0, n_rows)))

    def distinct_rows(self) -> np.ndarray:
        """Return the indices of the rows that repeat no earlier one, in order."""
        entries = self.hashes[:, -1].astype(np.int64) << 31
        entries |= np.arange(len(self))
        entries.sort()
        is_first = np.ones(len(self), bool)
        is_first[entries[1:][entries[1:] ^ entries[:-1] < 2**31] & 2**31 - 1] = False
        return np.flatnonzero(is_first).astype(np.int64, copy=False)

    def digest(self) -> int:
        """Return a checksum of the rows that does not depend on their order."""
        return int(self.hashes[:, -1].sum(dtype=np.uint64))


class _Folding(dict[int, str]):
    """What each character of a text that is not ASCII is replaced by."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        kind = unicodedata.category(character)
        if code < 128:
            folded = character
        elif 0x300 <= code < 0x370 or kind == "Cf":
            folded = ""
        elif kind == "Nd":
            folded = str(unicodedata.digit(character))
        else:
            folded = {"Z": " ", "C": " ", "P": "-"}.get(kind[0]) or _PLAIN.get(character, character)
        self[code] = folded
        return folded


# Letters with a stroke, which Unicode does not take apart.
_PLAIN = {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"}
_FOLDING = _Folding()


@dataclass(frozen=True)
class _RowEncoder:
    """Encodes some columns. Two with the same columns are equal, so a table caches one result."""

    keys: tuple[Key, ...]

    def __call__(self, table: Table, _: Key, /) -> Ragged:
        columns = [spellings(table, key) for key in self.keys]
        n, step = len(columns), max(_CHUNK_CELLS // len(columns), 1)
        offsets = np.zeros(len(table) + 1, np.int64)

        def encode(start: int) -> np.ndarray:
            texts = np.column_stack([column[start : start + step] for column in columns])
            characters, stops = _characters(texts.ravel().tolist())
            codes = np.empty(len(characters) + len(stops), np.uint16)
            _to_codes(characters, stops, codes)
            offsets[start + 1 : start + step + 1] = offsets[start] + stops[n - 1 :: n]
            return codes[: stops[-1]]

        codes = concatenated(map(encode, range(0, len(table), step)), np.uint16)
        return _HashedRows.of(offsets, codes, n)


def _characters(texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the characters that are compared of some texts, and where those of each one stop."""
    if not all(map(str.isascii, texts)) or max(map(len, texts)) > _MAX_CELL:
        texts = [text[:_MAX_CELL] if text.isascii() else _fold(text) for text in texts]
    joined = "".join(texts).encode("utf-32-le", "surrogatepass")
    return np.frombuffer(joined, "<u4"), np.fromiter(map(len, texts), np.int64, len(texts)).cumsum()


def _fold(text: str) -> str:
    decomposed = unicodedata.normalize("NFKD", text[:_MAX_CELL])
    return decomposed.casefold().translate(_FOLDING)[:_MAX_CELL]


@kernel
def _decimal_point(characters: np.ndarray, start: int, stop: int) -> int:
    """Return where a cell that is one number has its point, or -1."""
    point = -1
    for at in range(start, stop):
        if characters[at] == 46 and point < 0 and start < at < stop - 1:
            point = at
        elif not (48 <= characters[at] <= 57 or (characters[at] == 45 and at == start)):
            return -1
    return point


@kernel
def _to_codes(characters: np.ndarray, stops: np.ndarray, codes: np.ndarray) -> None:
    """Write the codes of the cells that end at `stops`, and set `stops` to where the codes end."""
    n = start = 0
    for cell in range(len(stops)):
        first, gap, point = n, END, _decimal_point(characters, start, stops[cell])
        for at in range(start, stops[cell]):
            code = np.int64(characters[at])
            if 65 <= code <= 90:
                code += 32
            is_minus = (
                code == 45 and at == start < stops[cell] - 1 and 48 <= characters[at + 1] <= 57
            )
            if is_minus or at == point or code > 127 or 97 <= code <= 122 or 48 <= code <= 57:
                if gap != END and n > first:
                    codes[n] = gap
                    n += 1
                # Rare characters beyond 16 bits share the codes of the surrogates.
                codes[n], gap = code if code < 2**16 else 0xD800 + code % 2047, END
                n += 1
            else:
                # One hyphen, stop, slash or apostrophe joins. Anything more separates.
                joins = gap == END and (45 <= code <= 47 or code == 39 or code == 95)
                gap = JOINER if joins else SPACE
        codes[n] = END
        n += 1
        start, stops[cell] = stops[cell], n


@inlined
def hash_step(state: int, code: int) -> int:
    """Return the state of a hash after one more code."""
    return (state + code) * 0x01000193 + (state >> 19) & HASH_MASK


@kernel
def _hash_value(text: np.ndarray, start: int, stop: int, salt: int) -> int:
    """Return the hash of ``text[start:stop]`` without its spaces and punctuation."""
    state = salt + 1
    for at in range(start, stop):
        code = as_int(text[np.uint64(at)])
        if code != SPACE and code != JOINER:
            state = hash_step(state, code)
    return mix(state)


@kernel
def _digest_rows(offsets: np.ndarray, text: np.ndarray, digests: np.ndarray) -> None:
    for row in range(len(digests)):
        state = np.uint64(1)
        for at in range(offsets[row], offsets[row + 1]):
            code = max(text[at], np.uint16(JOINER)) if text[at] else text[at]
            # A gap counts only between digits, where 1/12 is not 11/2.
            if code != JOINER or (text[at - 1] <= 57 and JOINER < text[at + 1] <= 57):
                state = (state ^ state >> np.uint64(29)) * np.uint64(0x9E3779B97F4A7C15) + code
        digests[row] = state >> np.uint64(1) ^ state & np.uint64(1)


def shortened(rows: Ragged, length: int) -> Ragged:
    """Return rows in which no cell has more than so many codes."""
    if isinstance(rows, _HashedRows):
        parts = (rows.ends[at : at + _CHUNK_ROWS] for at in range(0, len(rows), _CHUNK_ROWS))
        if all(np.diff(part, prepend=0).max() <= length + 1 for part in parts):
            return rows
    ends = np.flatnonzero(rows.values == END)
    sizes = np.diff(ends, prepend=-1) - 1
    long = np.flatnonzero(sizes > length)
    if not len(long):
        return rows
    cut = expand_ranges(ends[long] - sizes[long] + length, sizes[long] - length)
    return Ragged(
        rows.offsets - cut.searchsorted(rows.offsets), np.delete(rows.values, cut), NO_WEIGHTS
    )


@kernel
def hash_trigrams(text: np.ndarray, start: int, stop: int, out: np.ndarray) -> int:
    """Write the hash of each character trigram, and return their number.

    The range ends with `END`. That counts as a space, as does the start, and joiners are skipped.
    """
    n, before, last = 0, END, SPACE
    for at in range(start, stop):
        code = max(as_int(text[np.uint64(at)]), SPACE)
        if code == JOINER or code == last == SPACE:
            continue
        trigram = ((before * 1021 + last) * 1021 + code) & HASH_MASK
        out[np.uint64(n)] = trigram * 0x2C1B3C6D >> 12 & HASH_MASK
        n += before != END
        before, last = last, code
    return n


@kernel
def hash_words(text: np.ndarray, start: int, stop: int, out: np.ndarray) -> int:
    """Write the hash of each word, and of each part of one with joiners; return their number."""
    n = word = part = length = part_length = 0
    has_digit = part_has_digit = False
    for at in range(start, stop):
        code = as_int(text[np.uint64(at)])
        if code > JOINER:
            word, part = hash_step(word, code), hash_step(part, code)
            length, part_length = length + 1, part_length + 1
            part_has_digit |= code <= 57
            continue
        has_digit |= part_has_digit
        if part_length and (code == JOINER or part_length < length):
            out[np.uint64(n)] = mix(part) & ~IS_CODE | (part_has_digit and part_length >= 4)
            n += 1
        part, part_length, part_has_digit = 0, 0, False
        if code != JOINER and length:
            out[np.uint64(n)] = mix(word) & ~IS_CODE | (has_digit and length >= 4)
            n += 1
            word, length, has_digit = 0, 0, False
    return n


@kernel
def longest_row(offsets: np.ndarray, rows: np.ndarray | range) -> int:
    """Return the most codes that one of some rows has."""
    longest = 0
    for row in rows:
        longest = max(longest, offsets[row + 1] - offsets[row])
    return longest


@kernel
def _hash_cells(
    offsets: np.ndarray, text: np.ndarray, ends: np.ndarray, values: np.ndarray
) -> None:
    """Write where each cell ends within its row, and the hash of its value, or 0 if it is empty.

    Both have a column for each cell, and `values` one more for the whole row.
    """
    for row in range(len(ends)):
        start, whole = offsets[row], 0
        for column in range(ends.shape[1]):
            stop = start
            while text[stop] != END:
                stop += 1
            value = _hash_value(text, start, stop, column) | 1 if stop > start else 0
            start = stop + 1
            ends[row, column], values[row, column] = start - offsets[row], value
            whole = mix(whole * 31 + value + 1)
        values[row, -1] = whole


def rarities(counts: np.ndarray, n_rows: int | np.ndarray) -> np.ndarray:
    """Return the rarity for each count. A term that was not counted is in one row at least."""
    return np.log((n_rows + _PRIOR_ROWS) / np.maximum(counts, 1)).clip(0, 255 / RARITY_STEPS)


def count_rarities(store: CellStore, at_least: int = 0) -> tuple[np.ndarray, int]:
    """Return the rarity table of some rows, and the number of distinct rows.

    Shares are computed as if there were `at_least` that many rows.
    """
    rows = store.distinct_rows()
    counts = term_counts(store, rows, len(store.values))
    return rarity_table_of(counts, max(len(rows), at_least)), len(rows)


def term_counts(store: CellStore, rows: np.ndarray, n_codes: int) -> np.ndarray:
    """Count the terms of some rows, in as many slots as suit a table of `n_codes` codes."""
    # In a large table, fewer slots than one for 16 codes would make rare values seem common.
    # Beyond 2**30, a term's hash would have too few bits for more.
    bits = n_codes.bit_length()
    counts = np.zeros(2 ** max(min(bits + 1, 23), min(bits - 4, 30), 15), np.uint32)
    for start in range(0, len(rows), _CHUNK_ROWS):
        some = rows[start : start + _CHUNK_ROWS]
        _count_terms(store.offsets, store.values, store.ends, store.hashes, some, counts)
    return counts


def rarity_table_of(counts: np.ndarray, n_rows: int) -> np.ndarray:
    """Return the rarity table for the `term_counts` of so many rows."""
    rarity_table = np.empty(len(counts), np.uint8)
    for start in range(0, len(counts), _CHUNK_ROWS):
        part = slice(start, start + _CHUNK_ROWS)
        rarity_table[part] = (rarities(counts[part], n_rows) * RARITY_STEPS).round()
    return rarity_table


def min_rarities(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the table that has the lower of two tables' rarities for each term."""
    size = max(len(a), len(b))
    return np.minimum(np.tile(a, size // len(a)), np.tile(b, size // len(b)))


@inlined
def rarity_slot(term: int, column: int, size: int) -> np.uint64:
    """Return where a table of `size`, a power of 2, has a term of one column."""
    return np.uint64((term >> 1) + column * 0x3779B1 & size - 1)


@kernel
def _count_terms(
    offsets: np.ndarray,
    text: np.ndarray,
    ends: np.ndarray,
    hashes: np.ndarray,
    rows: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Count each cell's terms for its column, and its words for the row as one more column."""
    n_columns, size = ends.shape[1], len(counts)
    terms = empty(longest_row(offsets, rows) + 1, np.int64)
    for row in rows:
        start = offsets[row]
        for column in range(n_columns):
            stop = offsets[row] + ends[row, column]
            value = as_int(hashes[row, column])
            counts[rarity_slot(value, column, size)] += 1
            counts[rarity_slot(mix(value), column, size)] += 1
            for k in range(hash_trigrams(text, start, stop, terms)):
                counts[rarity_slot(terms[k], column, size)] += 1
            for k in range(hash_words(text, start, stop, terms)):
                counts[rarity_slot(terms[k], column, size)] += 1
                counts[rarity_slot(terms[k], n_columns, size)] += 1
            start = stop


@kernel
def value_rarities(rarity_table: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """Return the rarity of each cell's value, given the `hashes` of some rows.

    A value is counted in two slots, so that it takes two collisions to make it seem common.
    """
    found = empty((len(hashes), hashes.shape[1] - 1), np.float32)
    for row in range(len(found)):
        for column in range(found.shape[1]):
            value, size = as_int(hashes[row, column]), len(rarity_table)
            a, b = rarity_slot(value, column, size), rarity_slot(mix(value), column, size)
            found[row, column] = max(rarity_table[a], rarity_table[b]) / RARITY_STEPS
    return found
