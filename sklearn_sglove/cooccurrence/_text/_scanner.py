"""Split many texts by the default token rule, on threads and with no string for each token.

A batch of texts is cut into pieces. A kernel numbers the distinct words of each piece, and a table
for the whole pass joins those numberings.
"""

import re
import threading
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from sklearn_sglove._runtime import (
    Threads,
    empty,
    inlined,
    kernel,
    mapped_zeros,
    offsets_of,
    prefetch,
    zeros,
)
from sklearn_sglove.cooccurrence._text._token_rule import (
    ALONE,
    CONSONANT,
    GAP,
    LEADER,
    LETTER,
    MARK,
    STACKER,
    SYLLABLE,
    TRAILER,
    character_kinds,
    mark_breaks,
    normalise,
)
from sklearn_sglove.cooccurrence._text._tokens import Tokens

# Characters per kernel call: long enough that few of its tokens are new to it.
_PIECE = 1 << 21
# Slots for the distinct tokens of a piece. This fits in cache; a piece with more gets another try.
_TABLE_SIZE = 1 << 18
# A pass starts a new table after this many words, which bounds the memory on any corpus.
_MAX_WORDS = 1 << 19
# An ASCII word of up to this many characters is its own key, at seven bits each after a leading 1.
_SHORT = 8
_SPACE, _NEWLINE = 32, 10
_TEXT_SPACE, _BYTE_SPACE = re.compile(r"\s|\Z"), re.compile(rb"\s|\Z")
_UNSET = np.iinfo(np.int32).min
# By the id of an owner: that owner, which keeps the id in use, and its result for each word number.
_Cache = dict[int, tuple[object, np.ndarray]]


class _PackedWords(NamedTuple):
    """Distinct words. Word ``w`` is ``codes[starts[w]:starts[w + 1]]``, which ends in a space."""

    keys: np.ndarray  # int64: positive for a short word, and otherwise a negative digest
    starts: np.ndarray  # int64
    codes: np.ndarray  # uint32


class ScannedWords(list[Any]):
    """The distinct words of a batch, with their numbers in the scanner's table. Do not edit it."""

    numbers: np.ndarray
    cache: _Cache
    origin: object  # the same object for all batches that share the table


def cached_lookup(
    words: list[Any], owner: object, find: Callable[[list[Any]], np.ndarray]
) -> np.ndarray:
    """Return ``find(words)``, an int32 for each word, skipping the words of earlier batches.

    The results are cached for each `owner`, and must not change during a pass.
    """
    if not isinstance(words, ScannedWords):
        return find(words)
    _, cached = words.cache.get(id(owner), (owner, np.empty(0, np.int32)))
    if (needed := words.numbers.max(initial=-1) + 1) > len(cached):
        cached = np.append(cached, np.full(2 * needed - len(cached), _UNSET, np.int32))
        words.cache[id(owner)] = owner, cached
    results = cached[words.numbers]
    new = np.flatnonzero(results == _UNSET)
    results[new] = cached[words.numbers[new]] = find(list(map(words.__getitem__, new.tolist())))
    return results


class Scanner:
    """Splits the batches of one pass as `tokenize` does, with `lower` after `str.lower`."""

    def __init__(
        self, threads: Threads, breaks: bool = False, lower: bool = False, emoji: bool = True
    ) -> None:
        self._threads, self._breaks, self._lower = threads, breaks, bool(lower)
        self._emoji = emoji
        # Buffers for code points. A thread's heap would keep their memory after the pass.
        self._idle: list[np.ndarray] = []
        self._table = _WordTable(self._breaks)

    def start(self, texts: list[str] | bytes) -> Callable[[], tuple[list[Any], Tokens]]:
        """Start on some texts, or on lines of ASCII that each end in a newline.

        Returns a function that waits for a list of words, and for the texts as ids into that list.
        """
        joined, ends = (texts, None) if isinstance(texts, bytes) else self._join(texts)
        space: Any = _BYTE_SPACE if isinstance(joined, bytes) else _TEXT_SPACE
        cuts = [0]
        while cuts[-1] < len(joined):
            cuts.append(space.search(joined, cuts[-1] + _PIECE).start())
        if self._table.is_full:
            self._table = _WordTable(self._breaks)
        table = self._table

        def scan(span: tuple[int, int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            words, ids, tokens_before = self._scan_piece(joined, ends, *span)
            return table.add(words), ids, tokens_before

        scans = self._threads.start(scan, pairwise(cuts))

        def collect() -> tuple[list[Any], Tokens]:
            pieces = list(scans)
            words = table.merge([piece[0] for piece in pieces])
            firsts = offsets_of([len(piece[1]) for piece in pieces])
            ids, offsets = np.empty(firsts[-1], np.int32), [firsts[:1]]
            for k, (positions, own_ids, own_ends) in enumerate(pieces):
                _take(own_ids, positions, ids[firsts[k] : firsts[k + 1]])
                offsets.append(own_ends + firsts[k])
            return words, Tokens(ids, np.concatenate(offsets))

        return collect

    def _join(self, texts: list[str]) -> tuple[str, np.ndarray]:
        """Return the normalised texts, each followed by a space, and the places of those spaces."""
        texts = [*texts, ""]
        if not (joined := " ".join(texts)).isascii():
            del joined
            for k in np.flatnonzero(~np.fromiter(map(str.isascii, texts), bool)).tolist():
                text = texts[k].lower() if self._lower else texts[k]
                texts[k] = normalise(text, self._breaks, self._emoji)
            joined = " ".join(texts)
        lengths = np.fromiter(map(len, texts), np.int64, len(texts) - 1)
        return joined, np.cumsum(lengths + 1) - 1

    def _scan_piece(
        self, joined: str | bytes, ends: np.ndarray | None, start: int, stop: int
    ) -> tuple[_PackedWords, np.ndarray, np.ndarray]:
        """Return a piece's distinct words, its tokens, and the tokens before each document end."""
        try:
            buffer = self._idle.pop()
        except IndexError:
            buffer = np.empty(0, np.uint32)
        buffer = _with_capacity(buffer, stop - start + 1)
        codes = buffer[: stop - start + 1]
        bits = _write_code_points(joined[start:stop], codes)
        kinds = character_kinds(bits, self._breaks)
        if ends is None:
            places, separator = np.array([-1], np.int64), _NEWLINE
        else:
            first, last = np.searchsorted(ends, [start, stop])
            places, separator = np.append(ends[first:last] - start, -1), -1
        n, size = len(codes) - 1, min(_TABLE_SIZE, 4 << len(codes).bit_length())
        ids, tokens_before = mapped_zeros(n, np.int32), mapped_zeros(n, np.int32)
        while True:
            keys, starts = mapped_zeros(size // 2, np.int64), mapped_zeros(size // 2 + 1, np.int64)
            words = _PackedWords(keys, starts, mapped_zeros(2 * n, np.uint32))
            n_words, n_tokens, n_documents, is_done = _scan(
                codes, kinds, self._lower, places, separator, words, ids, tokens_before
            )
            if is_done:
                self._idle.append(buffer)
                words = _PackedWords(keys[:n_words], starts, words.codes[: starts[n_words]])
                return words, ids[:n_tokens], tokens_before[:n_documents]
            size *= 4


def _write_code_points(text: str | bytes, codes: np.ndarray) -> int:
    """Write a text and a space to `codes`, and return the bits of the highest character."""
    codes[-1] = _SPACE
    if isinstance(text, bytes) or text.isascii():
        codes[:-1] = np.frombuffer(text if isinstance(text, bytes) else text.encode(), np.uint8)
        return 7
    codes[:-1] = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
    return int(codes.max()).bit_length()


class _WordTable:
    """A hash table of the words that a pass has seen, so that each is made a string only once.

    Its numbers depend on which thread came first, so they only ever serve as keys.
    """

    def __init__(self, breaks: bool) -> None:
        self._breaks, self._lock, self._origin = breaks, threading.Lock(), object()
        self._slots = np.zeros(0, np.int32)
        self._known = _PackedWords(
            np.zeros(0, np.int64), np.zeros(1, np.int64), np.zeros(0, np.uint32)
        )
        self._words = np.empty(0, object)
        self._size = self._n_decoded = 0
        self._cache: _Cache = {}

    @property
    def is_full(self) -> bool:
        return self._size > _MAX_WORDS

    def add(self, piece: _PackedWords) -> np.ndarray:
        """Return the number of each word of a piece. Any thread may call this."""
        with self._lock:
            return self._add(piece)

    def merge(self, numbers: list[np.ndarray]) -> ScannedWords:
        """Return the distinct words of some pieces in order, and turn `numbers` into positions."""
        # Other threads only append, and `add` counts words once they are written.
        first, size = self._n_decoded, self._size
        _, starts, codes = self._known
        new = codes[starts[first] : starts[size]].tobytes()
        strings = new.decode("utf-32-le", "surrogatepass").split(" ")[:-1]
        if self._breaks:
            strings = mark_breaks(strings)
        self._words = _with_capacity(self._words, size)
        self._words[first:size] = np.fromiter(strings, object, len(strings))
        self._n_decoded = size

        positions, used = np.zeros(size, np.int32), np.empty(size, np.int32)
        n_used = 0
        for of_piece in numbers:
            n_used = _to_positions(of_piece, positions, used, n_used)
        words = ScannedWords(self._words[used[:n_used]].tolist())
        words.numbers, words.cache = used[:n_used].copy(), self._cache
        words.origin = self._origin
        return words

    def _add(self, piece: _PackedWords) -> np.ndarray:
        keys, starts, codes = self._known
        most = self._size + len(piece.keys)
        if 2 * most > len(self._slots):
            self._slots = mapped_zeros(2 << most.bit_length(), np.int32)
            _fill_slots(self._slots, keys[: self._size])
        self._known = _PackedWords(
            _with_capacity(keys, most),
            _with_capacity(starts, most + 1),
            _with_capacity(codes, starts[self._size] + len(piece.codes)),
        )
        numbers, size = _add_words(self._slots, self._known, self._size, piece)
        self._size = int(size)
        return numbers


def _with_capacity(array: np.ndarray, size: int) -> np.ndarray:
    if size <= len(array):
        return array
    larger = (np.empty if array.dtype == object else mapped_zeros)(2 * size, array.dtype)
    larger[: len(array)] = array
    return larger


@kernel
def _continues(first: int, last: int, following: int) -> bool:
    """Tell whether a token of a script without spaces takes one more character, by their kinds."""
    if following in (STACKER, MARK):
        return True
    if first == SYLLABLE:
        return False
    return following == TRAILER or (following == CONSONANT and last in (LEADER, STACKER))


@kernel
def _scan(
    codes: np.ndarray,
    kinds: np.ndarray,
    lower: bool,
    ends: np.ndarray,
    separator: int,
    words: _PackedWords,
    ids: np.ndarray,
    tokens_before: np.ndarray,
) -> tuple[int, int, int, bool]:
    """Find the tokens in code points that end in a space, and number the distinct ones.

    A document ends at each `separator`, and at each place in `ends`, whose last entry is -1.
    Writes the distinct `words`, every token's number, and how many tokens come before each end.
    Returns how many there are of each, and whether the room for words, a power of two, sufficed.
    """
    keys, starts, spelling = words
    size = 2 * len(keys)
    # Unsigned positions spare each access the test for an index from the end.
    one, n = np.uint64(1), np.uint64(len(codes) - 1)
    shift = 32 if lower else 0
    for i in range(len(codes)):
        codes[i] += shift if (codes[i] >= 65) & (codes[i] <= 90) else 0
    slots = zeros(size, np.int32)
    n_words = n_tokens = n_documents = n_ends = 0
    stop = np.uint64(0)
    while stop < n and n_words < size // 2:
        start = stop
        stop += one
        seen = np.int64(codes[start])
        kind = kinds[codes[start]]
        key = 128 | seen
        if kind == LETTER:
            while kinds[codes[stop]] >= STACKER:
                code = np.int64(codes[stop])
                key = ((key & 0xFFFFFFFFFFFFFF) << 7) ^ code
                seen |= code
                stop += one
        elif kind in (GAP, STACKER, MARK):
            is_listed = np.int64(start) == ends[n_ends]
            if is_listed or seen == separator:
                tokens_before[n_documents] = n_tokens
                n_documents += 1
                n_ends += is_listed
            continue
        elif kind != ALONE:
            while _continues(kind, kinds[codes[stop - one]], kinds[codes[stop]]):
                stop += one
        length = stop - start
        if length > _SHORT or seen > 127:
            key, place = np.int64(0), start
            while place < stop:
                key = (key * 8191 + np.int64(codes[place])) & 0xFFFFFFFFFFFF
                place += one
            key = -1 - key
        slot = np.uint64(_first_slot(int(key)) & (size - 1))
        while True:
            word = int(slots[slot]) - 1
            if word < 0:
                break
            if keys[np.uint64(word)] == key:
                if key > 0:
                    break
                at, k = np.uint64(starts[word]), np.uint64(0)
                while k < length and spelling[at + k] == codes[start + k]:
                    k += one
                if k == length and spelling[at + k] == _SPACE:
                    break
            slot = (slot + one) & np.uint64(size - 1)
        if word < 0:
            at, k = np.uint64(starts[n_words]), np.uint64(0)
            while k < length:
                spelling[at + k] = codes[start + k]
                k += one
            spelling[at + length] = _SPACE
            word = n_words
            n_words += 1
            keys[word], starts[n_words], slots[slot] = key, at + length + one, n_words
        ids[np.uint64(n_tokens)] = word
        n_tokens += 1
    return n_words, n_tokens, n_documents, bool(stop == n)


@inlined
def _first_slot(key: int) -> int:
    """Return where the search for a key starts, before it is cut to the size of the table."""
    return (((key ^ (key >> 29)) & 0x7FFFFFFF) * 2_654_435_761) >> 24


@kernel
def _fill_slots(slots: np.ndarray, keys: np.ndarray) -> None:
    """Put each word's number plus one into an empty table, whose size is a power of two."""
    size = len(slots)
    for word in range(len(keys)):
        slot = _first_slot(keys[word]) & (size - 1)
        while slots[slot]:
            slot = (slot + 1) & (size - 1)
        slots[slot] = word + 1


@kernel
def _add_words(
    slots: np.ndarray, known: _PackedWords, n_known: int, words: _PackedWords
) -> tuple[np.ndarray, int]:
    """Return each word's number in `known`, which has room for the new ones, and their total."""
    keys, starts, codes = known
    their_keys, their_starts, their_codes = words
    numbers = empty(len(their_keys), np.int32)
    mask = len(slots) - 1
    for k in range(len(their_keys)):
        key, start = their_keys[k], their_starts[k]
        length = their_starts[k + 1] - start
        slot = _first_slot(key) & mask
        # The slot of a later word, and the key in that of a nearer one.
        prefetch(slots, _first_slot(their_keys[min(k + 16, len(their_keys) - 1)]) & mask)
        prefetch(keys, slots[_first_slot(their_keys[min(k + 8, len(their_keys) - 1)]) & mask] - 1)
        while True:
            word = slots[slot] - 1
            if word < 0:
                break
            if keys[word] == key:
                if key > 0:
                    break
                at, same = starts[word], 0
                while same < length and codes[at + same] == their_codes[start + same]:
                    same += 1
                if same == length:
                    break
            slot = (slot + 1) & mask
        if word < 0:
            at = starts[n_known]
            for i in range(length):
                codes[at + i] = their_codes[start + i]
            keys[n_known], starts[n_known + 1] = key, at + length
            word = n_known
            n_known += 1
            slots[slot] = n_known
        numbers[k] = word
    return numbers, n_known


@kernel
def _to_positions(numbers: np.ndarray, positions: np.ndarray, used: np.ndarray, n_used: int) -> int:
    """Replace each number by its position in `used`, which takes those that are new to it.

    `positions` holds each number's position plus one. Returns how many are now used.
    """
    for k in range(len(numbers)):
        number = numbers[k]
        if not positions[number]:
            used[n_used] = number
            n_used += 1
            positions[number] = n_used
        numbers[k] = positions[number] - 1
    return n_used


@kernel
def _take(ids: np.ndarray, new_ids: np.ndarray, out: np.ndarray) -> None:
    """Write ``new_ids[ids]`` into `out`."""
    for k in range(len(ids)):
        out[k] = new_ids[np.uint32(ids[k])]
