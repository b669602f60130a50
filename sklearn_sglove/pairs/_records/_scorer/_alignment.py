"""Align the words of two cells, to tell what the cells do not share.

`Fields` says how alike two cells are. Whether they name one thing often turns on the rest: a word
that is left over may be a rare misspelling, a number, or another word that the table knows.
"""

import numpy as np

from sklearn_sglove._runtime import empty, full, inlined, kernel, n_bits, prefetch, zeros
from sklearn_sglove.pairs._key_index import as_int, mix
from sklearn_sglove.pairs._records._fields import CELL_OUTPUTS, RARITY_SCALE, FieldStore, cell_span
from sklearn_sglove.pairs._records._normalised_text import (
    JOINER,
    RARITY_STEPS,
    hash_step,
    rarity_slot,
)

_OF_A_SIDE = (
    *("rarity", "words", "least_count", "most_count", "number", "first", "last", "short"),
    "elsewhere",
)
CELL_INPUTS = (
    *CELL_OUTPUTS,
    # The words that are left over: in the cell that has more of them, and in the other.
    *(f"more_{name}" for name in _OF_A_SIDE),
    *(f"less_{name}" for name in _OF_A_SIDE),
    *("shared_rarity", "shared_share", "shared_numbers", "reordered", "respelled", "unlikeness"),
    *("respelled_count", "shortened", "initials", "joined", "near_numbers", "acronym"),
    *("subsequence", "suffix", "closeness", "same_length", "one_sided"),
    *("least_length", "most_length", "least_count", "most_count", "n_words", "digits"),
    *("near", "is_custom"),
)
"""What the network reads of two cells. The last two are filled in by the caller."""

_N_OWN = len(CELL_OUTPUTS)
_EDIT = CELL_OUTPUTS.index("edit")
_N_SIDE = len(_OF_A_SIDE)
_RARITY, _WORDS, _LEAST_COUNT, _MOST_COUNT, _NUMBER, _FIRST, _LAST, _SHORT, _ELSEWHERE = range(9)
_SHARED_RARITY, _SHARED_SHARE, _SHARED_NUMBERS, _REORDERED, _RESPELLED, _UNLIKENESS = range(31, 37)
_RESPELLED_COUNT, _SHORTENED, _INITIALS, _JOINED, _NEAR_NUMBERS, _ACRONYM = range(37, 43)
_SUBSEQUENCE, _SUFFIX, _CLOSENESS, _SAME_LENGTH, _ONE_SIDED = range(43, 48)
_LENGTHS, _COUNTS, _N_WORDS, _DIGITS = 48, 50, 52, 53

# The fields of a word. `_LETTERS` has a bit for each of its letters, and `_STEPS` is its rarity.
_HASH, _START, _STOP, _LETTERS, _N_DIGITS, _STEPS, _MATCHED = range(7)
_MAX_WORDS = 40
_MARKS = 2**12
# Two words are spellings of one if this share of their letters is a common subsequence.
_RESPELLING = 0.66
# The logarithms of small counts.
_LOG = np.log1p(np.arange(1024)).astype(np.float32)


def align_cells(
    store: FieldStore,
    items: np.ndarray,
    antecedents: np.ndarray,
    values: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out`, of shape (n_columns, n_pairs, n_inputs), which starts as for empty cells.

    `values` holds the outputs of `Fields` for the same pairs.
    """
    cells = store.cells
    text = cells.offsets, cells.values, cells.ends, cells.hashes
    rarities = store.value_rarities, store.rarity_table, store.highest_rarity
    _align_cells(*text, *rarities, items, antecedents, values, out)


@kernel
def _align_cells(
    offsets: np.ndarray,
    text: np.ndarray,
    ends: np.ndarray,
    hashes: np.ndarray,
    value_rarities: np.ndarray,
    rarity_table: np.ndarray,
    highest: float,
    items: np.ndarray,
    antecedents: np.ndarray,
    values: np.ndarray,
    out: np.ndarray,
) -> None:
    n_columns = ends.shape[1]
    # The words of the item, and by turns those of the antecedent and of the next one. That is split
    # a pair ahead, while the rarities of its words are prefetched.
    words, sizes = empty((3, n_columns, _MAX_WORDS, 7), np.int64), empty((3, n_columns, 3))
    # Side 0 is the item. A side's marks hold its row's number for each word that the row has.
    marks, pattern = full((2, _MARKS), -1, np.int64), zeros(256, np.uint64)
    row, sides = empty(out.shape[2], np.float32), empty((2, _N_SIDE), np.float32)
    for pair in range(-1, len(items)):
        for side in range(2):
            at, place = pair + side, side + side * (~pair & 1)
            if 0 <= at < len(items) and (side or at == 0 or items[at] != items[at - 1]):
                own = antecedents[at] if side else items[at]
                for column in range(n_columns):
                    start, stop = cell_span(offsets, ends, own, column)
                    found, size = words[place, column], sizes[place, column]
                    _split(text, start, stop, column, rarity_table, found, size)
        if pair < 0:
            continue
        i, j, theirs = items[pair], antecedents[pair], 1 + (pair & 1)
        for side in range(1 if pair and i == items[pair - 1] else 0, 2):
            own = j if side else i
            for column in range(n_columns):
                found = words[side * theirs, column]
                for k in range(as_int(sizes[side * theirs, column, 0])):
                    found[k, _STEPS] = rarity_table[np.uint64(found[k, _STEPS])]
                    marks[side, found[k, _HASH] >> 1 & _MARKS - 1] = found[k, _HASH] << 31 | own
        for column in range(n_columns):
            a, b = words[0, column], words[theirs, column]
            n_a, n_b = as_int(sizes[0, column, 0]), as_int(sizes[theirs, column, 0])
            if n_a + n_b == 0:
                continue
            row[:] = 0
            for k in range(_N_OWN):
                row[k] = values[column * _N_OWN + k, pair]
            is_same = hashes[i, column] == hashes[j, column]
            _match_words(text, a, n_a, b, n_b, is_same, highest, pattern, row)
            left_a, all_a = _leftovers(a, n_a, marks[1], j, highest, sides[0])
            left_b, all_b = _leftovers(b, n_b, marks[0], i, highest, sides[1])
            for k in range(_N_SIDE):
                more, less = sides[as_int(left_a < left_b), k], sides[as_int(left_a >= left_b), k]
                if left_a == left_b:
                    more, less = max(more, less), min(more, less)
                row[_N_OWN + k], row[_N_OWN + _N_SIDE + k] = more, less
            row[_SHARED_SHARE] = 1 - (left_a + left_b) / max(all_a + all_b, 1)

            length_a, length_b = sizes[0, column, 1], sizes[theirs, column, 1]
            shorter, longer = min(length_a, length_b), max(length_a, length_b)
            row[_LENGTHS], row[_LENGTHS + 1] = _LOG[as_int(shorter)] / 3, _LOG[as_int(longer)] / 3
            count_a = max(highest - value_rarities[i, column], 0) / 3 * (n_a > 0)
            count_b = max(highest - value_rarities[j, column], 0) / 3 * (n_b > 0)
            row[_COUNTS], row[_COUNTS + 1] = min(count_a, count_b), max(count_a, count_b)
            row[_N_WORDS] = _LOG[max(n_a, n_b)] / 2
            row[_DIGITS] = (sizes[0, column, 2] + sizes[theirs, column, 2]) / (length_a + length_b)
            if is_same:
                row[_SUBSEQUENCE : _SAME_LENGTH + 1] = 1
            elif n_a == 0 or n_b == 0:
                row[_ONE_SIDED] = 1
            else:
                start_a, stop_a = a[0, _START], a[n_a - 1, _STOP]
                start_b, stop_b = b[0, _START], b[n_b - 1, _STOP]
                common = _subsequence(text, start_a, stop_a, start_b, stop_b, pattern)
                row[_SUBSEQUENCE] = common / min(shorter, 63)
                k = 1
                while k <= min(shorter, 12) and text[stop_a - k] == text[stop_b - k]:
                    k += 1
                row[_SUFFIX] = (k - 1) / min(shorter, 12)
                row[_CLOSENESS] = 1 / (1 + (1 - row[_EDIT]) * min(longer, 63))
                row[_SAME_LENGTH] = shorter == longer
            for k in range(len(row)):
                out[column, pair, k] = row[k]


@inlined
def _split(
    text: np.ndarray,
    start: int,
    stop: int,
    column: int,
    rarity_table: np.ndarray,
    words: np.ndarray,
    sizes: np.ndarray,
) -> None:
    """List a cell's first words. `sizes` gets their number, their length and their digits.

    In place of its rarity, a word gets its slot in the table.
    """
    n = state = letters = digits = length = all_digits = 0
    first = start
    for at in range(start, stop):
        code = as_int(text[np.uint64(at)])
        if code > JOINER:
            state, letters = hash_step(state, code), letters | 1 << code % 61
            digits += code <= 57
            continue
        if at > first:
            word = mix(state)
            words[n, _HASH], words[n, _START], words[n, _STOP] = word, first, at
            words[n, _LETTERS], words[n, _N_DIGITS] = letters, digits
            words[n, _STEPS] = rarity_slot(word, column, len(rarity_table))
            prefetch(rarity_table, words[n, _STEPS])
            n, length, all_digits = n + 1, length + at - first, all_digits + digits
            if n == _MAX_WORDS:
                break
        first, state, letters, digits = at + 1, 0, 0, 0
    sizes[0], sizes[1], sizes[2] = n, min(length, len(_LOG) - 1), all_digits


@inlined
def _match_words(
    text: np.ndarray,
    a: np.ndarray,
    n_a: int,
    b: np.ndarray,
    n_b: int,
    is_same: bool,
    highest: float,
    pattern: np.ndarray,
    row: np.ndarray,
) -> None:
    """Mark the words that have a counterpart, and write in which ways they have."""
    shared, n_left, last = 0, 0, -1
    for q in range(n_b):
        b[q, _MATCHED] = is_same
    for p in range(n_a):
        a[p, _MATCHED] = is_same
        for q in range(n_b):
            if a[p, _HASH] == b[q, _HASH]:
                if not b[q, _MATCHED] and not a[p, _MATCHED]:
                    row[_REORDERED], last = 1 if q < last else row[_REORDERED], q
                a[p, _MATCHED] = b[q, _MATCHED] = True
        shared += a[p, _STEPS] * a[p, _MATCHED]
        row[_SHARED_NUMBERS] += a[p, _MATCHED] and a[p, _N_DIGITS] > 0
        n_left += not a[p, _MATCHED]
    row[_SHARED_RARITY] = np.sqrt(shared / (RARITY_STEPS * RARITY_SCALE)) / 2
    row[_SHARED_NUMBERS] = min(row[_SHARED_NUMBERS], 4) / 2
    if n_left and n_b:
        _match_variants(text, a[:n_a], b[:n_b], highest, pattern, row)


@inlined
def _match_variants(
    text: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    highest: float,
    pattern: np.ndarray,
    row: np.ndarray,
) -> None:
    """Match the remaining words that are joined, shortened or spelled otherwise."""
    for p in range(len(a)):
        for q in range(len(b)):
            if a[p, _MATCHED] or b[q, _MATCHED] or not a[p, _LETTERS] & b[q, _LETTERS]:
                continue
            start_a, stop_a, start_b, stop_b = a[p, _START], a[p, _STOP], b[q, _START], b[q, _STOP]
            shorter = min(stop_a - start_a, stop_b - start_b)
            longer = max(stop_a - start_a, stop_b - start_b)
            starts_alike = text[start_a] == text[start_b]
            if starts_alike and _match_runs(text, a, p, b, q):
                row[_JOINED] = 1
                continue
            if starts_alike and (_is_acronym(text, a, p, b, q) or _is_acronym(text, b, q, a, p)):
                row[_ACRONYM] = 1
                continue
            if not starts_alike and 2 * n_bits(a[p, _LETTERS] ^ b[q, _LETTERS]) > longer + 2:
                continue
            common = _subsequence(text, start_a, stop_a, start_b, stop_b, pattern)
            likeness = 2 * common / (shorter + longer)
            if a[p, _N_DIGITS] + b[q, _N_DIGITS]:
                # Another number is another thing, more often than a typo.
                row[_NEAR_NUMBERS] = max(row[_NEAR_NUMBERS], likeness * (common >= longer - 2))
                continue
            if starts_alike and common == shorter < longer - 1 + (shorter == 1):
                row[_INITIALS if shorter == 1 else _SHORTENED] = 1
            elif likeness >= _RESPELLING:
                row[_RESPELLED] = min(row[_RESPELLED] + 0.5, 2)
                row[_UNLIKENESS] = max(row[_UNLIKENESS], 3 * (1 - likeness))
            else:
                continue
            count = highest - max(a[p, _STEPS], b[q, _STEPS]) / RARITY_STEPS
            row[_RESPELLED_COUNT] = max(row[_RESPELLED_COUNT], count / 3)
            a[p, _MATCHED] = b[q, _MATCHED] = True


@inlined
def _match_runs(text: np.ndarray, a: np.ndarray, p: int, b: np.ndarray, q: int) -> bool:
    """Match the words from `p` and `q` on, if they differ only in where they are split."""
    last_p, last_q, x, y = p, q, a[p, _START], b[q, _START]
    while text[x] == text[y]:
        x, y = x + 1, y + 1
        ends_a, ends_b = x == a[last_p, _STOP], y == b[last_q, _STOP]
        if ends_a and ends_b:
            a[p : last_p + 1, _MATCHED] = True
            b[q : last_q + 1, _MATCHED] = True
            return True
        last_p, last_q = last_p + ends_a, last_q + ends_b
        if last_p == len(a) or last_q == len(b):
            break
        x, y = a[last_p, _START] if ends_a else x, b[last_q, _START] if ends_b else y
    return False


@inlined
def _is_acronym(text: np.ndarray, a: np.ndarray, p: int, b: np.ndarray, q: int) -> bool:
    """Match word `p` if its letters start the words from `q` on."""
    n = a[p, _STOP] - a[p, _START]
    if n < 2 or q + n > len(b) or a[p, _N_DIGITS]:
        return False
    for k in range(n):
        if text[a[p, _START] + k] != text[b[q + k, _START]] or b[q + k, _MATCHED]:
            return False
    a[p, _MATCHED] = True
    b[q : q + n, _MATCHED] = True
    return True


@inlined
def _subsequence(
    text: np.ndarray, start_a: int, stop_a: int, start_b: int, stop_b: int, pattern: np.ndarray
) -> int:
    """Return the length of the longest common subsequence of two texts' first 63 characters.

    All places of the first text are worked on at once, as bits (Hyyrö, 2004). `pattern` is zeros
    before and after.
    """
    n, at = 0, start_a
    while at < stop_a and n < 63:
        if text[np.uint64(at)] > JOINER:
            pattern[text[np.uint64(at)] & 255] |= np.uint64(1) << np.uint64(n)
            n += 1
        at += 1
    unused, n = ~np.uint64(0), 0
    for other in range(start_b, stop_b):
        if text[np.uint64(other)] > JOINER and n < 63:
            usable = unused & pattern[text[np.uint64(other)] & 255]
            unused, n = (unused + usable) | (unused - usable), n + 1
    for other in range(start_a, at):
        pattern[text[np.uint64(other)] & 255] = 0
    return n_bits(as_int(~unused))


@inlined
def _leftovers(
    words: np.ndarray, n: int, marks: np.ndarray, other: int, highest: float, out: np.ndarray
) -> tuple[int, int]:
    """Describe the words that the `other` row has in no cell. Return their rarity, and all's."""
    out[:] = 0
    left = total = elsewhere = n_left = rarest = 0
    commonest = 255
    for k in range(n):
        word, steps = words[k, _HASH], words[k, _STEPS] + 1
        total += steps
        if words[k, _MATCHED]:
            continue
        length = words[k, _STOP] - words[k, _START]
        # Short words, such as a day's number, are in other cells by chance.
        if length > 2 and marks[word >> 1 & _MARKS - 1] == word << 31 | other:
            elsewhere += steps
            continue
        left, n_left = left + steps, n_left + 1
        rarest, commonest = max(rarest, steps), min(commonest, steps)
        out[_NUMBER] = 1 if words[k, _N_DIGITS] > 0 else out[_NUMBER]
        out[_FIRST], out[_LAST] = 1 if k == 0 else out[_FIRST], k == n - 1
        out[_SHORT] = 1 if length <= 2 else out[_SHORT]
    if n_left:
        out[_RARITY] = np.sqrt(left / (RARITY_STEPS * RARITY_SCALE)) / 2
        out[_WORDS] = _LOG[n_left]
        out[_LEAST_COUNT] = max(highest - rarest / RARITY_STEPS, 0) / 3
        out[_MOST_COUNT] = max(highest - commonest / RARITY_STEPS, 0) / 3
    out[_ELSEWHERE] = elsewhere / max(total, 1)
    return left, total
