"""Pair counts in memory with their words: checking, adding, scaling and pruning them."""

from collections.abc import Iterable
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from sklearn_sglove._files import PathLike
from sklearn_sglove._runtime import offsets_of
from sklearn_sglove._storage import Maybe, Saveable, require, stored
from sklearn_sglove._tables import check_sparse, in_sparse_interface
from sklearn_sglove.cooccurrence._text._tokeniser import Tokeniser, shared_tokeniser
from sklearn_sglove.cooccurrence._text._vocabulary import (
    check_saveable,
    find_ids,
    index_of,
    word_array,
)

# Scaling down drops the counts below the highest of these floors that loses at most this share.
_DECAY_FLOORS = 1e-3, 1e-4, 1e-5, 1e-6, 1e-9, 1e-12
_MAX_DROPPED_SHARE = 1e-5


@stored("Cooccurrence", 2)
class Cooccurrence(Saveable):
    """For every two words, how often they occur near each other in a corpus.

    `CooccurrenceVectorizer.count` and `DocumentMatrix.cooccurrence` make one, and `SimplerGloVe`
    learns from one.

    ``a + b`` adds the counts of two corpora, matched by word: the words of ``a`` keep their places,
    and the new words of ``b`` follow. ``0.9 * a`` scales the counts down, so that old text weighs
    less than new. It also drops pairs whose count has fallen below 0.001, as long as together they
    are a negligible share (0.001%) of the total.

    Parameters
    ----------
    words : iterable of hashable
        The distinct words.
    word_counts : array-like of shape (n_words,) or None
        How often each word occurred, where that is known.
    matrix : {array-like, sparse matrix} of shape (n_words, n_words)
        Symmetric, non-negative counts. The diagonal is dropped, as a word with itself is not
        counted as a pair.

    Attributes
    ----------
    words : ndarray of shape (n_words,)
        The words, as Python objects.
    word_counts : ndarray of shape (n_words,) or None
        How often each word occurred.
    matrix : scipy.sparse.csr_matrix of shape (n_words, n_words)
        The counts in float64. It stores only the pairs that co-occur, in both triangles. It is a
        ``csr_array`` if scikit-learn's ``sparse_interface`` is "sparray".

    Examples
    --------
    >>> from sklearn_sglove import CooccurrenceVectorizer
    >>> vectorizer = CooccurrenceVectorizer(window=2, weighting="flat")
    >>> counts = vectorizer.fit_transform(["a b a c"]).cooccurrence
    >>> counts.matrix.toarray()
    array([[0., 2., 1.],
           [2., 0., 1.],
           [1., 1., 0.]])
    >>> 0.5 * counts + vectorizer.fit_transform(["c d"]).cooccurrence
    <Cooccurrence of 4 words and 4 pairs>
    """

    # Makes `np.float64(0.9) * counts` call __rmul__.
    __array_ufunc__ = None
    _fields: ClassVar[dict[str, Any]] = {
        "words": list,
        "word_counts": Maybe(),
        "matrix": dict,
        "_tokeniser": Maybe(Tokeniser),
    }
    _maps_arrays = True
    _tokeniser: Tokeniser | None

    def __init__(self, words: Iterable[Any], word_counts: Any, matrix: Any) -> None:
        self.words = word_array(words)
        self.matrix = in_sparse_interface(check_pair_counts(matrix))
        if self.matrix.shape[0] != len(self.words):
            raise ValueError(
                f"There are {len(self.words)} words, but the matrix has shape {self.matrix.shape}."
            )
        self.word_counts = None if word_counts is None else self._check_word_counts(word_counts)
        self._tokeniser = None

    def _check_word_counts(self, word_counts: Any) -> np.ndarray:
        counts = _read_word_counts(word_counts, len(self.words))
        impossible = (counts == 0) & (np.diff(self.matrix.indptr) > 0)
        if impossible.any():
            raise ValueError(
                f"{self.words[impossible.argmax()]!r} is in some pairs, but its word count is 0."
            )
        return counts

    @classmethod
    def _unchecked(
        cls,
        words: np.ndarray,
        word_counts: np.ndarray | None,
        matrix: sparse.csr_matrix,
        tokeniser: Tokeniser | None = None,
    ) -> Self:
        """Wrap parts that are right by construction; checking would cost as much as counting."""
        counts = cls.__new__(cls)
        counts.words, counts.word_counts = words, word_counts
        counts.matrix, counts._tokeniser = in_sparse_interface(matrix), tokeniser
        return counts

    def _checked(self, *, symmetry: bool = True) -> Self:
        """Return these counts in the form that kernels rely on, whatever was assigned or edited.

        The arrays of a matrix that is still in that form are shared, and not copied.
        """
        words = word_array(self.words)
        matrix = _canonical_view(check_sparse(self.matrix, "counts"))
        if matrix is None or (symmetry and not _seems_symmetric(matrix)):
            matrix = check_pair_counts(self.matrix)
        if matrix.shape[0] != len(words):
            raise ValueError(
                f"There are {len(words)} words, but the matrix has shape {matrix.shape}."
            )
        if self.word_counts is None:
            return self._unchecked(words, None, matrix, self._tokeniser)
        word_counts = _read_word_counts(self.word_counts, len(words))
        return self._unchecked(words, word_counts, matrix, self._tokeniser)

    def __repr__(self) -> str:
        return f"<Cooccurrence of {len(self.words):,} words and {self.matrix.nnz // 2:,} pairs>"

    def _frequencies(self) -> np.ndarray:
        """Return the word counts, or failing those each word's summed pair counts."""
        if self.word_counts is not None:
            return self.word_counts
        return self.matrix @ np.ones(len(self.words))

    def pmi(self, marginals: str = "pairs") -> sparse.csr_matrix:
        """Return the pointwise mutual information (PMI) of the pairs that co-occur.

        PMI is the logarithm of how much more often two words co-occur than they would by chance.

        Parameters
        ----------
        marginals : {"pairs", "words"}, default="pairs"
            Whether a word's probability is its share of all co-occurrences, or of all tokens.

        Returns
        -------
        scipy.sparse.csr_matrix of shape (n_words, n_words)
            Natural logarithms, stored where `matrix` has an entry, even if the value is zero.
        """
        counts = self._checked(symmetry=False)
        row_sums = counts.matrix @ np.ones(len(counts.words))
        log_p = log_probabilities(marginals, row_sums, counts.word_counts)
        pmi = counts.matrix.copy()
        pmi.data = np.log(pmi.data / row_sums.sum())
        pmi.data -= np.repeat(log_p, np.diff(pmi.indptr)) + log_p[pmi.indices]
        return pmi

    def prune(self, min_count: float) -> Self:
        """Return the counts without the words that occurred fewer than `min_count` times.

        The other counts stay as they are. The vectorizer's `min_count` gives slightly different
        ones, because it removes rare words before it takes the windows.

        Parameters
        ----------
        min_count : float
            The smallest word count to keep.

        Returns
        -------
        Cooccurrence
            The counts of the other words, in their present order.
        """
        counts = self._checked(symmetry=False)
        if counts.word_counts is None:
            raise ValueError("prune needs word counts, and these counts were made without them.")
        kept = np.flatnonzero(counts.word_counts >= min_count)
        if len(kept) == 0:
            raise ValueError(
                f"min_count={min_count} removes every word: the highest word count is "
                f"{counts.word_counts.max():g}."
            )
        matrix = counts.matrix[kept][:, kept]
        words = word_array(counts.words[kept])
        return self._unchecked(words, counts.word_counts[kept], matrix, self._tokeniser)

    def save(self, path: PathLike) -> None:
        """Save to a file that `load` reads, in this or any later release.

        The file holds no pickle. An existing file is replaced only once the new one is complete.

        Parameters
        ----------
        path : str or path-like
            The file.
        """
        check_saveable(self.words)
        super().save(path)

    @classmethod
    def load(cls, path: PathLike, *, mmap: bool = False) -> Self:
        """Read a file that `save` wrote, in this or any earlier release.

        Parameters
        ----------
        path : str or path-like
            The file.
        mmap : bool, default=False
            Leave the counts on disk, and map them into memory read-only.

        Returns
        -------
        Cooccurrence
            What was saved.
        """
        return cls._load(path, mmap)

    def _to_state(self, attributes: dict[str, Any]) -> dict[str, Any]:
        counts = self._checked()
        parts = {"words": counts.words.tolist(), "matrix": arrays_of(counts.matrix)}
        attributes.update(vars(counts), **parts)
        return super()._to_state(attributes)

    def _from_state(self, state: dict[str, Any]) -> None:
        n_words = len(state["words"])
        matrix = stored_matrix(state["matrix"], (n_words, n_words))
        tokeniser = state["tokeniser"]
        require(isinstance(tokeniser, Tokeniser | None), "the tokeniser is of another type")
        counts = self._unchecked(state["words"], state["word_counts"], matrix, tokeniser)
        vars(self).update(vars(counts._checked()))

    def __add__(self, other: "Cooccurrence") -> Self:
        if not isinstance(other, Cooccurrence):
            return NotImplemented
        a, b = self._checked(symmetry=False), other._checked(symmetry=False)
        index = index_of(a.words)
        # An id is the same as its digits, unless that would join two words of `b`.
        places = find_ids(b.words, index)
        is_shared = np.bincount(places + 1)[places + 1] > 1
        for k in np.flatnonzero((places < 0) | is_shared).tolist():
            places[k] = index.setdefault(b.words[k], len(index))
        matrix = _relocate(a.matrix, np.arange(len(a.words)), len(index))
        matrix = matrix + _relocate(b.matrix, places, len(index))
        word_counts = None
        if a.word_counts is not None and b.word_counts is not None:
            word_counts = np.zeros(len(index), np.result_type(a.word_counts, b.word_counts))
            word_counts[: len(a.words)] = a.word_counts
            word_counts[places] += b.word_counts
        tokeniser = shared_tokeniser(a._tokeniser, b._tokeniser)
        return self._unchecked(word_array(index), word_counts, matrix, tokeniser)

    def __radd__(self, other: int) -> Self:
        # The built-in sum starts from 0.
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __mul__(self, factor: float) -> Self:
        if not isinstance(factor, Real):
            return NotImplemented
        if not 0 < factor < np.inf:
            raise ValueError(f"Counts can be scaled by a positive, finite factor, not by {factor}.")
        counts = self._checked(symmetry=False)
        matrix = counts.matrix * float(factor)
        if factor < 1:
            matrix.data[counts.matrix.data < _decay_floor(counts.matrix.data)] = 0
        matrix.eliminate_zeros()
        word_counts = None if counts.word_counts is None else counts.word_counts * float(factor)
        return self._unchecked(counts.words, word_counts, matrix, self._tokeniser)

    __rmul__ = __mul__


def _decay_floor(counts: np.ndarray) -> float:
    """Return the count below which pairs can be dropped. It is 0 if all counts are small."""
    if counts.max(initial=0) < 0.1:
        return 0.0
    small, allowed = counts[counts < _DECAY_FLOORS[0]], _MAX_DROPPED_SHARE * counts.sum()
    return next((floor for floor in _DECAY_FLOORS if small[small < floor].sum() <= allowed), 0.0)


def _read_word_counts(word_counts: Any, n_words: int) -> np.ndarray:
    """Return one finite, non-negative count for each word, in a type that can hold their sum."""
    counts = check_array(
        word_counts, ensure_2d=False, ensure_non_negative=True, input_name="word_counts"
    )
    if counts.shape != (n_words,):
        raise ValueError(f"There are {n_words} words, but word_counts has shape {counts.shape}.")
    return counts.astype(np.int64) if counts.dtype.kind in "biu" and counts.itemsize < 8 else counts


def _canonical_view(matrix: Any) -> sparse.csr_matrix | None:
    """Return a view of a well-built CSR matrix, or None if `check_pair_counts` would change it."""
    if not sparse.issparse(matrix) or matrix.shape[0] != matrix.shape[1]:
        return None
    data, indices, indptr = arrays = matrix.data, matrix.indices, matrix.indptr
    if not (
        data.dtype == np.float64
        and indices.dtype in (np.int32, np.int64)
        and indptr.dtype in (np.int32, np.int64)
        and all(array.flags.c_contiguous for array in arrays)
        and len(data) == indptr[-1]
        and data.min(initial=1) > 0
        and data.max(initial=1) < np.inf
    ):
        return None
    # SciPy remembers that a matrix was sorted, even after an edit; its constructor may copy.
    view = sparse.csr_matrix(matrix.shape)
    view.data, view.indices, view.indptr = arrays
    return view if view.has_canonical_format and not view.diagonal().any() else None


def _seems_symmetric(matrix: sparse.csr_matrix) -> bool:
    """Compare a product with that of the transpose, which takes no memory for each pair."""
    probe = np.random.default_rng(0).uniform(0.5, 1, matrix.shape[0])
    return np.allclose(matrix @ probe, probe @ matrix, rtol=1e-5, atol=0)


def arrays_of(matrix: sparse.csr_matrix) -> dict[str, np.ndarray]:
    """Return the stored form of a sparse matrix."""
    return {name: getattr(matrix, name) for name in ("data", "indices", "indptr")}


def stored_matrix(arrays: dict[str, np.ndarray], shape: tuple[int, int]) -> sparse.csr_matrix:
    """Return the matrix that `arrays_of` took apart, if its indices are in bounds."""
    matrix = sparse.csr_matrix(shape)
    # SciPy's constructor may copy the arrays, which may be mapped from a file.
    matrix.data, matrix.indices, matrix.indptr = arrays["data"], arrays["indices"], arrays["indptr"]
    return check_sparse(matrix, "the matrix")


def _relocate(matrix: sparse.csr_matrix, places: np.ndarray, n_words: int) -> sparse.csr_matrix:
    """Move word ``i`` of a symmetric matrix to ``places[i]`` in a larger one."""
    if not np.array_equal(places, np.arange(len(places))):
        # Reordering the rows, before and after a transpose, sorts the indices in linear time.
        order = np.argsort(places)
        matrix = matrix[order].T.tocsr()[order]
        matrix.indices = places[order].astype(matrix.indices.dtype)[matrix.indices]
        places = places[order]
    lengths = np.zeros(n_words, np.int64)
    lengths[places] = np.diff(matrix.indptr)
    parts = matrix.data, matrix.indices, offsets_of(lengths)
    return sparse.csr_matrix(parts, shape=(n_words, n_words))


def log_probabilities(
    marginals: str, row_sums: np.ndarray, word_counts: np.ndarray | None
) -> np.ndarray:
    """Return ``ln p`` of each word, and 0 for a word that never occurred."""
    if marginals not in ("pairs", "words"):
        raise ValueError(f"marginals must be 'pairs' or 'words', got {marginals!r}.")
    totals = row_sums if marginals == "pairs" else word_counts
    if totals is None:
        raise ValueError(
            "marginals='words' needs word counts, which this input does not have. Use "
            "marginals='pairs', or counts from CooccurrenceVectorizer."
        )
    return np.log(np.divide(totals, totals.sum(), out=np.ones(len(totals)), where=totals > 0))


def canonical(matrix: Any) -> sparse.csr_matrix:
    """Return a float64 CSR copy with sorted indices, no duplicates and no stored zeros."""
    matrix = sparse.csr_matrix(matrix, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def is_symmetric(matrix: sparse.csr_matrix) -> bool:
    """Tell whether a canonical matrix equals its transpose, up to float32 rounding."""
    mirrored = matrix.T.tocsr()
    return (
        np.array_equal(matrix.indptr, mirrored.indptr)
        and np.array_equal(matrix.indices, mirrored.indices)
        and np.allclose(matrix.data, mirrored.data, rtol=1e-5, atol=0)
    )


def check_pair_counts(matrix: Any) -> sparse.csr_matrix:
    """Validate a user's words-by-words counts, and return a copy without the diagonal."""
    matrix = check_sparse(matrix, "counts")
    matrix = canonical(
        check_array(matrix, accept_sparse="csr", ensure_non_negative=True, input_name="counts")
    )
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(
            f"Pair counts must be a square matrix, words by words; got shape {matrix.shape}."
        )
    if not is_symmetric(matrix):
        raise ValueError(
            "Pair counts must be symmetric. If they hold one triangle, or left and right contexts "
            "apart, pass X + X.T."
        )
    rows = np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))
    matrix.data[matrix.indices == rows] = 0
    matrix.eliminate_zeros()
    return matrix
