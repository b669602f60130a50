"""Subwords: vectors for character n-grams, regressed on the fitted word vectors, and typos.

Fitted models store the hashes of n-grams, so the hash function must never change.
"""

from collections.abc import Sequence
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import sparse

from sklearn_sglove._runtime import (
    LANES,
    Threads,
    inlined,
    kernel,
    load,
    multiply_add,
    offsets_of,
    splat,
    store,
    zeros,
)
from sklearn_sglove._storage import Array, require, stored
from sklearn_sglove.cooccurrence import word_array
from sklearn_sglove.embedding._linalg import (
    all_moments,
    matmul,
    padded,
    padded_zeros,
    ridged_inverse,
    unit_rows,
)
from sklearn_sglove.embedding._vectors._queries import OOVModel, Words

# The ridge regression of the words' directions on their n-grams.
_PENALTY = 2.0
_STEPS = 5
# Targets that are solved together: one line of cache for each column of the matrix.
_BLOCK = 2 * LANES
# What many words have in common, such as a genre, is easy to predict from spelling and would drown
# the rest. So the targets are whitened by the inverse of their second moment, with this ridge.
_WHITENING_RIDGE = 1.0
# Spelling decides this share of a frequent word's direction, and more of a rare word's.
_MIN_SPELLING_SHARE = 0.8
# At this count, a word is treated as half way between rare and frequent.
_HALF_RARE = 50
# A rare word turns this far towards the mean direction of the rare words.
_RARE_WEIGHT = 0.4
# Nearly every shorter string is one typo away from some word.
_MIN_TYPO_LENGTH = 3
# Words that get vectors at a time, which bounds the memory.
_BATCH = 1 << 14
# Longer strings are addresses or noise, and only this much of them is read.
_MAX_WORD_LENGTH = 64
# Beyond Unicode, so that no character can be taken for one of these.
_EDGE, _ANY = 0x110000, 0x110001
_SEED = np.uint64(0xCBF29CE484222325)
_FACTOR = np.uint64(0x9E3779B97F4A7C15)


class Hashes(NamedTuple):
    """The hashes of several words, each with the position of its word."""

    values: np.ndarray  # uint64
    owners: np.ndarray  # int32, ascending


@stored("Subwords", 2)
class Subwords(OOVModel):
    """A vector for each n-gram that several words share, and those words' own vectors."""

    _fields: ClassVar[dict[str, Any]] = {
        "_lengths": tuple,
        "_grams": Array(np.uint64, None),
        # N-grams that are in the same words share a row.
        "_gram_rows": Array(np.int32, None),
        "_gram_vectors": np.ndarray,  # 2-D, in float16 or float32
        "_rare": Array(np.float32, None),
        "_typical_length": float,
        "_words": np.ndarray,
        "_word_vectors": Array(np.float32, None, None),
        "_frequencies": Array(np.float64, None),
    }
    _derived = ("n_components", "_typo_index")
    _maps_arrays = True

    def __init__(
        self,
        words: np.ndarray,
        vectors: np.ndarray,
        frequencies: np.ndarray,
        lengths: Sequence[int],
        threads: Threads,
    ) -> None:
        self._lengths = int(lengths[0]), int(lengths[1])
        self._words, self._frequencies = words, frequencies.astype(np.float64)
        norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
        is_learned = norms > 0
        features, self._grams = _shared_grams(n_grams(words, *self._lengths), is_learned)
        # A word that co-occurs with no other has no vector to learn from.
        examples = features.multiply(is_learned[:, None]).tocsr()
        units = unit_rows(vectors)
        coefficients = ridge(examples, _whitened(units, threads), _PENALTY, _STEPS, threads)
        firsts, self._gram_rows = _distinct_columns(examples)
        self._gram_vectors = coefficients[firsts].astype(np.float16)
        del coefficients
        is_rare = is_learned & (frequencies <= np.median(frequencies))
        self._rare = np.float32(_RARE_WEIGHT) * unit_rows(np.einsum("i,ij", is_rare, units))
        self._typical_length = float(np.median(norms[is_learned])) if is_learned.any() else 0.0

        rarity = (_HALF_RARE / (frequencies + _HALF_RARE)).astype(np.float32)[:, None]
        for first in range(0, len(words), _BATCH):
            rows = slice(first, first + _BATCH)
            own = np.float32(1 - _MIN_SPELLING_SHARE) * (1 - rarity[rows])
            from_grams = self._sum_grams(features[rows])
            # With no known n-gram, a word keeps its own direction however rare it is.
            own[~from_grams.any(axis=1)] = 1
            turned = (
                unit_rows(own * units[rows] + (1 - own) * from_grams) + rarity[rows] * self._rare
            )
            units[rows] = np.where(
                is_learned[rows, None],
                unit_rows(turned) * norms[rows, None],
                self._rescaled(from_grams),
            )
        self._word_vectors = units
        self._complete()

    def _complete(self) -> None:
        self._words = word_array(self._words)
        # Read-only, these are stored once for all their owners.
        self._word_vectors = self._word_vectors.view()
        self._word_vectors.flags.writeable = False
        self.n_components = self._word_vectors.shape[1]
        shortest, longest = self._lengths
        require(type(shortest) is type(longest) is int and 0 < shortest <= longest, "bad lengths")
        require(
            self._gram_vectors.shape[1:] == (self.n_components,)
            and self._gram_vectors.dtype in (np.float16, np.float32)
            and len(self._gram_rows) == len(self._grams)
            and np.isin(self._gram_rows, np.arange(len(self._gram_vectors))).all()
            and len(self._rare) == self.n_components
            and len(self._words) == len(self._word_vectors) == len(self._frequencies),
            "the sizes of the subwords disagree",
        )

    @property
    def blended(self) -> np.ndarray:
        """The fitted word vectors, turned towards their n-grams, with their lengths unchanged."""
        return self._word_vectors

    def vectors(self, words: Words) -> np.ndarray:
        """Return each word's n-grams' vector, mixed with those of the words one typo away."""
        result = np.zeros((len(words), self.n_components), np.float32)
        for first in range(0, len(words), _BATCH):
            batch = words[first : first + _BATCH]
            grams = n_grams(batch, *self._lengths)
            found = _look_up(grams, self._grams, len(batch))
            typos = self.typo_probabilities(batch).astype(np.float32)
            # A typo tends to make n-grams that no word has, and a new word does not.
            n_grams_of_word = np.maximum(np.bincount(grams.owners, minlength=len(batch)), 1)
            novelty = 1 - np.diff(found.indptr) / n_grams_of_word
            share = np.where(np.diff(typos.indptr) > 0, novelty, 0)[:, None]
            from_grams = self._rescaled(self._sum_grams(_unit_ones(found)))
            corrected = typos @ self._word_vectors
            result[first : first + _BATCH] = (1 - share) * from_grams + share * corrected
        return result

    def _sum_grams(self, grams: sparse.csr_matrix) -> np.ndarray:
        """Return the weighted sum of the n-grams' vectors for each row of words by n-grams."""
        rows, columns = np.unique(self._gram_rows[grams.indices], return_inverse=True)
        used = sparse.csr_matrix((grams.data, columns, grams.indptr), (grams.shape[0], len(rows)))
        return np.asarray(used @ self._gram_vectors[rows].astype(np.float32))

    def _rescaled(self, from_grams: np.ndarray) -> np.ndarray:
        """Return the vectors of unknown words, which are short where their n-grams say little."""
        certainty = np.sqrt(np.einsum("ij,ij->i", from_grams, from_grams))[:, None]
        return (
            self._typical_length
            * np.minimum(certainty, 1)
            * unit_rows(unit_rows(from_grams) + self._rare)
        )

    def typo_probabilities(self, words: Words) -> sparse.csr_matrix:
        """Return for each word the probability that it is a typo for each word of the fit."""
        keys, owners = self._typo_index
        typed = [w if isinstance(w, str) and len(w) >= _MIN_TYPO_LENGTH else None for w in words]
        typos = _look_up(typo_variants(typed, typed=True), keys, len(words)) @ owners
        typos.data = self._frequencies[typos.indices]
        typos.eliminate_zeros()
        typos.sort_indices()
        typos.data /= np.repeat(typos @ np.ones(typos.shape[1]), np.diff(typos.indptr))
        return typos

    @cached_property
    def _typo_index(self) -> tuple[np.ndarray, sparse.csr_matrix]:
        """The sorted hashes of the words' typo variants, and the words that have each."""
        hashes = typo_variants(self._words, typed=False)
        keys, rows = np.unique(hashes.values, return_inverse=True)
        return keys, _ones(rows, hashes.owners, (len(keys), len(self._words)))


def check_ngram_lengths(lengths: Any) -> None:
    """Refuse a value of `subwords` that is no range of lengths."""
    if lengths is None:
        return
    are_integers = len(lengths) == 2 and all(isinstance(n, Integral) for n in lengths)
    if not (are_integers and 1 <= lengths[0] <= lengths[1]):
        raise ValueError(
            "subwords must be the shortest and the longest length of a character n-gram, such as "
            f"(3, 6). Got {lengths!r}."
        )


def check_has_strings(words: np.ndarray) -> None:
    """Refuse a vocabulary in which no word is a string."""
    if not any(isinstance(word, str) for word in words):
        raise ValueError(
            f"subwords needs words that are strings, and these are like {words[0]!r}. Pass the "
            "output of CooccurrenceVectorizer on text, or set subwords=None."
        )


def _whitened(units: np.ndarray, threads: Threads) -> np.ndarray:
    """Return the vectors with their strongest common directions weakened."""
    n_components, rows = units.shape[1], padded(units)
    sums = all_moments(rows, np.ones(len(rows), np.float32), threads)
    moment = sums[:n_components, :n_components]
    whitened = matmul(rows, ridged_inverse(moment, _WHITENING_RIDGE), threads)[:, :n_components]
    whitened *= np.float32(1 + _WHITENING_RIDGE)
    return whitened


def _shared_grams(grams: Hashes, is_learned: np.ndarray) -> tuple[sparse.csr_matrix, np.ndarray]:
    """Return words by the n-grams that two learned words have, and those n-grams' hashes."""
    keys, columns = np.unique(grams.values, return_inverse=True)
    found = _ones(grams.owners, columns, (len(is_learned), len(keys)))
    shared = np.flatnonzero(found.T @ is_learned.astype(np.float32) > 1)
    return _unit_ones(found[:, shared]), keys[shared]


def _distinct_columns(matrix: sparse.csr_matrix) -> tuple[np.ndarray, np.ndarray]:
    """Return one of each set of columns that are filled in the same rows, and each column's set."""
    filled = matrix.tocoo()
    of_row = np.random.default_rng(0).integers(2**64, size=matrix.shape[0], dtype=np.uint64)
    sums = np.zeros(matrix.shape[1], np.uint64)
    np.add.at(sums, filled.col, of_row[filled.row] * (filled.data != 0))
    _, firsts, sets = np.unique(sums, return_index=True, return_inverse=True)
    return firsts, sets.astype(np.int32)


def _look_up(hashes: Hashes, keys: np.ndarray, n_words: int) -> sparse.csr_matrix:
    """Return which of the sorted `keys` each word has."""
    columns = np.searchsorted(keys, hashes.values)
    known = np.flatnonzero(columns < len(keys))
    known = known[keys[columns[known]] == hashes.values[known]]
    return _ones(hashes.owners[known], columns[known], (n_words, len(keys)))


def _ones(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_matrix:
    matrix = sparse.csr_matrix((np.ones(len(rows), np.float32), (rows, columns)), shape=shape)
    matrix.data[:] = 1
    return matrix


def _unit_ones(matrix: sparse.csr_matrix) -> sparse.csr_matrix:
    """Scale the rows of a matrix of ones to length 1, in place."""
    lengths = np.diff(matrix.indptr)
    matrix.data /= np.repeat(np.sqrt(lengths, dtype=np.float32), lengths)
    return matrix


def n_grams(words: Words, shortest: int, longest: int) -> Hashes:
    """Hash the n-grams of each word, whose two edges count as characters too."""
    codes, offsets = _code_points(words)
    lengths = np.diff(offsets)
    capacity = sum(
        int(np.maximum(lengths + 3 - n, 0).sum())
        for n in range(shortest, min(longest, _MAX_WORD_LENGTH + 2) + 1)
    )
    found = Hashes(np.empty(capacity, np.uint64), np.empty(capacity, np.int32))
    n = _hash_n_grams(codes, offsets, shortest, min(longest, _MAX_WORD_LENGTH + 2), found)
    return Hashes(found.values[:n], found.owners[:n])


def typo_variants(words: Words, *, typed: bool) -> Hashes:
    """Hash variants of each word, so that a `typed` word shares a hash with those one typo away.

    A typo adds, drops or changes a character, or swaps two adjacent ones.
    """
    codes, offsets = _code_points(words)
    capacity = (4 if typed else 1) * len(codes) + len(words)
    found = Hashes(np.empty(capacity, np.uint64), np.empty(capacity, np.int32))
    n = _hash_typo_variants(codes, offsets, typed, found)
    return Hashes(found.values[:n], found.owners[:n])


def _code_points(words: Words) -> tuple[np.ndarray, np.ndarray]:
    texts = [word[:_MAX_WORD_LENGTH] if isinstance(word, str) else "" for word in words]
    offsets = offsets_of(list(map(len, texts)))
    codes = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), "<u4")
    return codes.astype(np.int32), offsets


@inlined
def _extend(state: np.uint64, code: int) -> np.uint64:
    mixed = np.multiply(state ^ np.uint64(code), _FACTOR)
    return mixed ^ (mixed >> np.uint64(29))


@kernel
def _hash_n_grams(
    codes: np.ndarray, offsets: np.ndarray, shortest: int, longest: int, out: Hashes
) -> int:
    n = 0
    for word in range(len(offsets) - 1):
        start, stop = offsets[word], offsets[word + 1]
        if start == stop:
            continue
        for first in range(start - 1, stop):
            state = _SEED
            for at in range(first, min(first + longest, stop + 1)):
                state = _extend(state, codes[at] if start <= at < stop else _EDGE)
                # An edge alone is in every word.
                if at - first + 1 >= shortest and at >= start:
                    out.values[n], out.owners[n] = state, word
                    n += 1
    return n


@inlined
def _hash_edited(word: np.ndarray, at: int, n_dropped: int, first: int, second: int) -> np.uint64:
    """Hash `word` with up to two codes (-1 for none) in place of `n_dropped` from `at` on."""
    state = _SEED
    for k in range(at):
        state = _extend(state, word[k])
    if first >= 0:
        state = _extend(state, first)
    if second >= 0:
        state = _extend(state, second)
    for k in range(at + n_dropped, len(word)):
        state = _extend(state, word[k])
    return state


@kernel
def _hash_typo_variants(codes: np.ndarray, offsets: np.ndarray, typed: bool, out: Hashes) -> int:
    n = 0
    for owner in range(len(offsets) - 1):
        word, start = codes[offsets[owner] : offsets[owner + 1]], n
        if len(word) == 0:
            continue
        out.values[n] = _hash_edited(word, len(word), 0, _ANY if typed else -1, -1)
        n += 1
        for at in range(len(word)):
            out.values[n] = _hash_edited(word, at, 1, _ANY, -1)
            n += 1
            if typed:
                out.values[n] = _hash_edited(word, at, 0, _ANY, -1)
                out.values[n + 1] = _hash_edited(word, at, 1, -1, -1)
                n += 2
                if at + 1 < len(word):
                    out.values[n] = _hash_edited(word, at, 2, word[at + 1], word[at])
                    n += 1
        out.owners[start:n] = owner
    return n


def ridge(
    features: sparse.csr_matrix, targets: np.ndarray, penalty: float, steps: int, threads: Threads
) -> np.ndarray:
    """Return the float32 coefficients of a ridge regression after `steps` of conjugate gradients.

    The stored values of a row of `features` are all the same.
    """
    indptr, indices = features.indptr.astype(np.int64), features.indices.astype(np.int32)
    squares = np.zeros(features.shape[0], np.float32)
    filled = np.flatnonzero(np.diff(indptr))
    squares[filled] = np.square(features.data[indptr[filled]])
    diagonal = np.bincount(indices, np.square(features.data), features.shape[1]) + penalty
    inverse = (1 / diagonal).astype(np.float32)
    coefficients = np.empty((features.shape[1], targets.shape[1]), np.float32)

    def solve(first: int) -> None:
        part = targets[:, first : first + _BLOCK].astype(np.float32)
        x, residual, direction, product = (padded_zeros(len(inverse), _BLOCK) for _ in range(4))
        residual[:, : part.shape[1]] = features.T @ part
        np.multiply(residual, inverse[:, None], out=direction)
        for _ in range(steps):
            np.multiply(direction, np.float32(penalty), out=product)
            _add_gram(indptr, indices, squares, direction.reshape(-1), product.reshape(-1))
            _ridge_step(x, residual, direction, product, inverse)
        coefficients[:, first : first + _BLOCK] = x[:, : part.shape[1]]

    threads.map(solve, range(0, targets.shape[1], _BLOCK))
    return coefficients


@kernel
def _add_gram(
    indptr: np.ndarray, indices: np.ndarray, squares: np.ndarray, x: np.ndarray, out: np.ndarray
) -> None:
    """Add ``A.T @ A @ x`` to `out`, where ``squares[i]`` is the square of the values in row i."""
    for row in range(len(squares)):
        left = right = splat(0)
        square, one = splat(squares[row]), splat(1)
        for entry in range(indptr[row], indptr[row + 1]):
            at = np.int64(indices[entry]) * _BLOCK
            left = multiply_add(square, load(x, at), left)
            right = multiply_add(square, load(x, at + LANES), right)
        for entry in range(indptr[row], indptr[row + 1]):
            at = np.int64(indices[entry]) * _BLOCK
            store(out, at, multiply_add(one, left, load(out, at)))
            store(out, at + LANES, multiply_add(one, right, load(out, at + LANES)))


@kernel
def _ridge_step(
    x: np.ndarray,
    residual: np.ndarray,
    direction: np.ndarray,
    product: np.ndarray,
    inverse: np.ndarray,
) -> None:
    """Take one step for each target, with the `inverse` of the diagonal as the preconditioner."""
    before, curvature, after = zeros(_BLOCK), zeros(_BLOCK), zeros(_BLOCK)
    for row in range(len(x)):
        for c in range(_BLOCK):
            before[c] += residual[row, c] * residual[row, c] * inverse[row]
            curvature[c] += direction[row, c] * product[row, c]
    # A target that is solved, or is all zeros, stands still.
    length = (before / np.maximum(curvature, 1e-30)).astype(np.float32)
    for row in range(len(x)):
        for c in range(_BLOCK):
            x[row, c] += length[c] * direction[row, c]
            residual[row, c] -= length[c] * product[row, c]
            after[c] += residual[row, c] * residual[row, c] * inverse[row]
    keep = (after / np.maximum(before, 1e-30)).astype(np.float32)
    for row in range(len(x)):
        for c in range(_BLOCK):
            direction[row, c] = residual[row, c] * inverse[row] + keep[c] * direction[row, c]
