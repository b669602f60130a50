"""Join neighbouring tokens: find the phrases of a corpus and apply them, and make n-grams."""

from collections.abc import Collection, Container, Iterable
from itertools import chain
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from sklearn_sglove._runtime import kernel, offsets_of, zeros
from sklearn_sglove._storage import Stored, require, stored
from sklearn_sglove.cooccurrence._text._token_rule import is_unspaced
from sklearn_sglove.cooccurrence._text._tokens import Tokens
from sklearn_sglove.cooccurrence._text._vocabulary import WordCounter, find_words, index_of

# Each round can double the length of a phrase, and reads the corpus once more.
MAX_ROUNDS = 3
# The pairs that one round joins, strongest first: their left tokens, and their right tokens.
Round = tuple[list[str], list[str]]


class BigramCounter:
    """Counts of words and of adjacent words. No pair holds a stop word, or reaches over one."""

    def __init__(self, stop_words: Collection[Any]) -> None:
        self._counter = WordCounter(stop_words)
        self._pairs = sparse.csr_matrix((0, 0), dtype=np.int64)

    def add(self, words: list[Any], tokens: Tokens) -> None:
        """Count `tokens`, which are ids into `words`."""
        new_ids = self._counter.number(words)
        self._counter.counts += tokens.renumber(new_ids).word_counts(len(self._counter.words))
        ids = new_ids[tokens.ids]
        at = np.flatnonzero((ids[:-1] >= 0) & (ids[1:] >= 0) & tokens.has_next()[:-1])
        self._add_pairs(np.ones(len(at), np.int64), ids[at], ids[at + 1])

    def merge(self, other: "BigramCounter") -> "BigramCounter":
        """Add the counts of `other`, and return this counter."""
        ids = self._counter.merge(other._counter).number(other._counter.words)
        pairs = other._pairs.tocoo()
        self._add_pairs(pairs.data, ids[pairs.row], ids[pairs.col])
        return self

    def _add_pairs(self, counts: np.ndarray, lefts: np.ndarray, rights: np.ndarray) -> None:
        shape = (len(self._counter.words),) * 2
        self._pairs.resize(shape)
        self._pairs += sparse.csr_matrix((counts, (lefts, rights)), shape=shape)

    def strong_pairs(self) -> Round:
        """Return the pairs that go together far more than by chance, strongest first.

        A pair must be strong: its normalised PMI, which is 0 for independent words and 1 for words
        that occur only together, is nearer to 1. And it must be no accident: among all pairs of
        words, were they independent, fewer than one is expected to be as far above its expected
        count.
        """
        words, counts, pairs = self._counter.words, self._counter.counts, self._pairs.tocoo()
        if not pairs.nnz:
            return [], []
        n_tokens, seen = float(counts.sum()), pairs.data
        expected = counts[pairs.row].astype(np.float64) * counts[pairs.col] / n_tokens
        pmi = np.log(seen / expected)
        strength = pmi / np.log(n_tokens / seen)
        # Chernoff's bound on the tail of a Poisson distribution is exp(-surprise).
        surprise = seen * pmi - (seen - expected)
        chosen = (strength > 0.5) & (surprise > 2 * np.log(np.count_nonzero(counts)))
        found = zip(strength[chosen].tolist(), pairs.row[chosen], pairs.col[chosen], strict=True)
        ranked = sorted(
            (-score, words[a], words[b]) for score, a, b in found if _may_join(words[a], words[b])
        )
        return [left for _, left, _ in ranked], [right for _, _, right in ranked]


def _may_join(left: Any, right: Any) -> bool:
    are_words = all(isinstance(word, str) and any(map(str.isalnum, word)) for word in (left, right))
    return are_words and is_unspaced(left) == is_unspaced(right)


@stored("Phrases")
class Phrases(Stored):
    """The learned phrases, as rounds of pairs to join. It is immutable.

    A phrase that is not `kept` is only a step to longer ones, and is otherwise split again.
    """

    _is_immutable = True
    _fields: ClassVar[dict[str, Any]] = {"rounds": list, "kept": frozenset}
    _derived = ("_indexes",)

    def __init__(self, rounds: Iterable[Round] = (), kept: Iterable[str] | None = None) -> None:
        self.rounds = list(rounds)
        self._complete()
        names = chain.from_iterable(index.names for index in self._indexes)
        self.kept = frozenset(names if kept is None else kept)

    def _complete(self) -> None:
        require(all(len(lefts) for lefts, _ in self.rounds), "a round has no phrases")
        self._indexes = [_PairIndex(*pairs) for pairs in self.rounds]

    def join(
        self, words: list[Any], tokens: Tokens, vocabulary: Container[Any] | None = None
    ) -> tuple[list[Any], Tokens]:
        """Return `words` followed by phrases, and the documents as ids into that list.

        A phrase that is not kept, or not in `vocabulary`, falls back on its two parts.
        """
        words, steps = words.copy(), []
        for index in self._indexes:
            at, ranks = index.find(words, tokens)
            # A list of words may repeat, so each pair of ids gets a word of its own.
            keys = tokens.ids[at].astype(np.int64) * len(words) + tokens.ids[at + 1]
            keys, firsts, new_ids = np.unique(keys, return_index=True, return_inverse=True)
            steps.append((len(words), *np.divmod(keys, max(len(words), 1))))
            ids = tokens.ids.copy()
            ids[at] = new_ids + len(words)
            offsets = tokens.offsets - np.searchsorted(at, tokens.offsets)
            tokens = Tokens(np.delete(ids, at + 1), offsets)
            words += map(index.names.__getitem__, ranks[firsts].tolist())
        for first, lefts, rights in reversed(steps):
            is_split = np.zeros(len(words), bool)
            is_split[first : first + len(lefts)] = [
                name not in self.kept or (vocabulary is not None and name not in vocabulary)
                for name in words[first : first + len(lefts)]
            ]
            at = np.flatnonzero(is_split[tokens.ids])
            pairs = tokens.ids[at] - first
            tokens.ids[at] = lefts[pairs]
            offsets = tokens.offsets + np.searchsorted(at, tokens.offsets)
            tokens = Tokens(np.insert(tokens.ids, at + 1, rights[pairs]), offsets)
        return words, tokens

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Phrases):
            return NotImplemented
        return (self.rounds, self.kept) == (other.rounds, other.kept)

    def __hash__(self) -> int:
        return hash(self.kept)


class _PairIndex:
    """Finds the pairs of one round among tokens."""

    def __init__(self, lefts: list[str], rights: list[str]) -> None:
        self.names = [_phrase_name(left, right) for left, right in zip(lefts, rights, strict=True)]
        self._lefts, self._rights = index_of(lefts), index_of(rights)
        keys = self._keys(find_words(lefts, self._lefts), find_words(rights, self._rights))
        self._ranks = np.argsort(keys, kind="stable")
        self._sorted = keys[self._ranks]

    def _keys(self, lefts: np.ndarray, rights: np.ndarray) -> np.ndarray:
        return lefts.astype(np.int64) * len(self.names) + rights

    def find(self, words: list[Any], tokens: Tokens) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions at which pairs are joined, and the rank of each."""
        lefts = find_words(words, self._lefts)[tokens.ids]
        rights = find_words(words, self._rights)[tokens.ids]
        at = np.flatnonzero((lefts[:-1] >= 0) & (rights[1:] >= 0) & tokens.has_next()[:-1])
        keys = self._keys(lefts[at], rights[at + 1])
        found = np.searchsorted(self._sorted, keys).clip(max=len(self.names) - 1)
        is_pair = self._sorted[found] == keys
        at, ranks = at[is_pair], self._ranks[found[is_pair]]
        wins = _without_overlaps(at, np.argsort(ranks, kind="stable"), len(lefts))
        return at[wins], ranks[wins]


def _phrase_name(left: str, right: str) -> str:
    """Return the token that two tokens make."""
    return left + right if is_unspaced(left) else f"{left}_{right}"


@kernel
def _without_overlaps(positions: np.ndarray, order: np.ndarray, n_tokens: int) -> np.ndarray:
    """Go through the pairs in `order`, and mark each that overlaps no pair marked before it."""
    is_taken = zeros(n_tokens, np.bool_)
    wins = zeros(len(positions), np.bool_)
    for pair in order:
        at = positions[pair]
        if not (is_taken[at] or is_taken[at + 1]):
            is_taken[at] = is_taken[at + 1] = wins[pair] = True
    return wins


def with_ngrams(
    words: list[Any], tokens: Tokens, lengths: tuple[int, int], separator: str
) -> tuple[list[Any], Tokens]:
    """Return `words` followed by the n-grams, and the documents as ids into that list.

    Each n-gram stands where it starts, after the shorter ones that start there.
    """
    ids, sizes = tokens.ids, np.diff(tokens.offsets)
    shortest, longest = lengths[0], min(lengths[1], int(sizes.max()))
    grid = np.full((len(ids), max(longest + 1 - shortest, 1)), -1, np.int32)
    if shortest == 1:
        grid[:, 0] = ids
    starts, ends = np.arange(len(ids)), np.repeat(tokens.offsets[1:], sizes)
    names, grams, gram_ids = words.copy(), [(word,) for word in words], ids.astype(np.int64)
    for n in range(2, longest + 1):
        fits = starts + n <= ends[starts]
        starts = starts[fits]
        keys = gram_ids[fits] * len(words) + ids[starts + n - 1]
        keys, gram_ids = np.unique(keys, return_inverse=True)
        heads, lasts = np.divmod(keys, len(words))
        grams = [(*grams[a], words[b]) for a, b in zip(heads.tolist(), lasts.tolist(), strict=True)]
        if n >= shortest:
            grid[starts, n - shortest] = gram_ids + len(names)
            names += (_ngram_name(gram, separator) for gram in grams)
    is_used = grid >= 0
    return names, Tokens(grid[is_used], offsets_of(is_used.sum(axis=1))[tokens.offsets])


def _ngram_name(gram: tuple[Any, ...], separator: str) -> Any:
    try:
        return separator.join(gram)
    except TypeError:  # item ids that are not strings
        return gram
