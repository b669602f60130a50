"""Read the forms of input that `SimplerGloVe` takes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from sklearn_sglove._runtime import Threads, warn
from sklearn_sglove._tables import check_sparse, column_labels, first_cell
from sklearn_sglove.cooccurrence import (
    Cooccurrence,
    CooccurrenceBlocks,
    Documents,
    Tokeniser,
    Tokens,
    Windowing,
    canonical,
    check_pair_counts,
    count_pairs,
    find_ids,
    find_words,
    occurrences,
    word_array,
)

# Kernels hold a word in 32 bits.
_MAX_WORDS = 2**31 - 1
# From this many pairs on, loading a folder's or a cluster's counts into memory gives a warning.
_MANY_PAIRS = 10**7

Counts = Cooccurrence | CooccurrenceBlocks


def _refuse_text(X: Any) -> None:
    if isinstance(first_cell(X), str):
        raise ValueError(
            "SimplerGloVe takes counts, not text. Put a CooccurrenceVectorizer before it."
        )


def checked(X: Any) -> Any:
    """Return `X`, with the parts of a `Cooccurrence` checked, since a user can change them."""
    return X._checked() if isinstance(X, Cooccurrence) else X


def choose_context(X: Any, context: str) -> str:
    """Return where the counts of `X` come from: "window", "document" or "precomputed"."""
    _refuse_text(X)
    if isinstance(X, Counts):
        if context == "document":
            raise ValueError(
                "A Cooccurrence holds no documents, so context='document' cannot apply. Use "
                "context='auto', and count with CooccurrenceVectorizer(window='document')."
            )
        return "window" if context == "auto" else context
    if context in ("document", "precomputed"):
        return context
    if isinstance(X, Documents) and X._is_intact():
        return "window"
    cause = (
        "X has no window counts. Only the unchanged output of CooccurrenceVectorizer carries them, "
        "and a step in between, such as TfidfTransformer, drops them."
    )
    if context == "window":
        raise ValueError(f"{cause} Remove that step, or use context='document'.")
    warn(f"{cause} Falling back to context='document'; set that to silence this warning.")
    return "document"


def column_words(X: Any) -> np.ndarray | None:
    """Return the word of each column, if `X` names them."""
    if isinstance(X, Counts | Documents):
        if isinstance(X, Documents) and X.shape[1] != len(X.words):
            raise ValueError(
                f"This DocumentMatrix was resized to {X.shape[1]} columns, but has {len(X.words)} "
                "words. Pass scipy.sparse.csr_matrix(X), which has no words."
            )
        return X.words
    names = column_labels(X)
    return word_array(names) if names and all(isinstance(name, str) for name in names) else None


def check_counts(X: Any) -> sparse.csr_matrix:
    """Validate a matrix of counts, and return a canonical copy."""
    if isinstance(X, Cooccurrence):
        return X.matrix
    if isinstance(X, CooccurrenceBlocks):
        return X.gather().matrix
    _refuse_text(X)
    X = check_sparse(X)
    X = check_array(
        X, accept_sparse="csr", ensure_non_negative=True, estimator="SimplerGloVe", input_name="X"
    )
    return canonical(X)


def read_pairs(X: Any, context: str, threads: Threads) -> Counts:
    """Return the pair counts in `X`. Blocks that are counted here are freed as they are read.

    Columns that have no names are called by their positions.
    """
    if isinstance(X, Counts):
        return X
    if context == "window":
        if X._counts is not None:
            return X._counts._checked()
        return X._source.count_pairs(threads)
    matrix, word_counts = check_counts(X), None
    if matrix.shape[1] > _MAX_WORDS:
        raise ValueError(
            f"X has {matrix.shape[1]:,} columns, and at most {_MAX_WORDS:,} words can have "
            "vectors. Drop the empty columns."
        )
    words = column_words(X)
    words = word_array(range(matrix.shape[1])) if words is None else words
    if context == "precomputed":
        return Cooccurrence._unchecked(words, None, check_pair_counts(matrix))
    if isinstance(X, Documents):
        word_counts = matrix.T @ np.ones(matrix.shape[0])
    rows = Tokens(matrix.indices.astype(np.int32), matrix.indptr.astype(np.int64))
    blocks = count_pairs(rows, rows.word_counts(len(words)), Windowing("document", "flat"), threads)
    return CooccurrenceBlocks._of(words, word_counts, None, blocks)


def in_blocks(counts: Counts) -> CooccurrenceBlocks:
    """Return counts as blocks, without a copy."""
    return CooccurrenceBlocks._view(counts) if isinstance(counts, Cooccurrence) else counts


def in_memory(counts: Counts, threads: Threads, purpose: str) -> Cooccurrence:
    """Return counts as one matrix, with a warning if many were meant to stay elsewhere."""
    if isinstance(counts, Cooccurrence):
        return counts
    if not counts._blocks.scratch and counts.n_pairs >= _MANY_PAIRS:
        warn(
            f"All {counts.n_pairs:,} pairs are brought into this process's memory, as {purpose} "
            "cannot work on blocks. Pass counts.gather() to silence this warning."
        )
    return counts._gather(threads)


def check_has_pairs(counts: Counts, X: Any, *, allow_categories: bool = False) -> None:
    """Refuse counts from which nothing can be learned or scored.

    With `allow_categories`, documents of one word each only give a warning.
    """
    if counts.matrix.nnz if isinstance(counts, Cooccurrence) else counts.n_pairs:
        return
    if (
        allow_categories
        and isinstance(X, Documents)
        and np.count_nonzero(counts._frequencies()) > 1
    ):
        warn(
            "No document has two different words, so the words are taken as categories: transform "
            "tells them apart, but their own vectors are zero. If X is the tokens of one text, "
            "put it in a list."
        )
        return
    size = "" if counts is X else f"n_samples={np.shape(X)[0]}, "
    raise ValueError(
        f"No two words co-occur in this input ({size}n_features={len(counts.words)}). It takes "
        "a document with two different known words: add text, or lower min_count."
    )


def same_words(a: np.ndarray, b: np.ndarray) -> bool:
    """Tell whether two arrays hold the same words in the same order."""
    return a is b or np.array_equal(a, b)


def match_columns(X: Any, index: Mapping[Any, int]) -> np.ndarray:
    """Return the place in `index` (or -1) of the word that each column of `X` names."""
    if isinstance(X, Counts | Documents):
        return find_ids(X.words, index)
    # A frame's names are strings, also where the words are numbers.
    names = column_labels(X)
    places = find_words(names, {str(word): place for word, place in index.items()})
    if (places < 0).all():
        raise ValueError(
            f"No column of X, such as {names[0]!r}, is named after a word seen in fit. Name "
            "them by get_feature_names_out(), or pass an array."
        )
    return places


def tokeniser_of(X: Any) -> Tokeniser | None:
    """Return how the text behind `X` was split, if that is known."""
    if isinstance(X, Documents):
        return X._source.tokeniser
    return X._tokeniser if isinstance(X, Counts) else None


def unknown_counts(
    X: Any, known: np.ndarray, index: Mapping[Any, int]
) -> tuple[np.ndarray, sparse.csr_matrix]:
    """Return the words of `X` that are not `known`, and their counts in each document.

    They are columns of `X`, or tokens for which its vectorizer had no column. `index` has the
    place of each known word.
    """
    words, parts = [word_array([])], [sparse.csr_matrix((np.shape(X)[0], 0))]
    names = column_words(X)
    if names is not None and not same_words(names, known):
        counts = check_counts(X)
        columns = np.unique(counts.indices)
        columns = columns[match_columns(X, index)[columns] < 0]
        words.append(names[columns])
        parts.append(counts[:, columns])
    if isinstance(X, Documents) and X._source.unknown is not None:
        names, tokens = X._source.unknown
        columns, ids = np.unique(tokens.ids, return_inverse=True)
        shape = tokens.n_documents, len(columns)
        words.append(names[columns])
        parts.append(sparse.csr_matrix((np.ones(len(ids)), ids, tokens.offsets), shape))
    return np.concatenate(words), sparse.hstack(parts, format="csr")


def move_columns(counts: sparse.csr_matrix, places: np.ndarray, n_words: int) -> sparse.csr_matrix:
    """Move each column to its place, and drop those whose place is -1."""
    columns = places[counts.indices]
    known = columns >= 0
    indptr = np.append(0, np.cumsum(known, dtype=np.int64))[counts.indptr]
    moved = sparse.csr_matrix(
        (counts.data[known], columns[known], indptr), shape=(counts.shape[0], n_words)
    )
    moved.sum_duplicates()
    return moved


def row_checksums(counts: sparse.csr_matrix) -> np.ndarray:
    """Return a weighted sum of each row, which another row is very unlikely to share."""
    return counts @ _column_weights(counts.shape[1])


def without_diagonal(counts: sparse.csr_matrix, checksums: np.ndarray) -> sparse.csr_matrix:
    """Drop a training word's count with itself from its row, as `fit` does.

    A row does not say which word it belongs to, and it may come alone. It is taken for the row of
    word j if, without column j, it has the checksum of training row j.
    """
    whole = np.repeat(row_checksums(counts), np.diff(counts.indptr))
    rest = whole - counts.data * _column_weights(counts.shape[1])[counts.indices]
    is_own = np.abs(rest - checksums[counts.indices]) <= 1e-13 * whole
    if is_own.any():
        counts = counts.copy()
        counts.data[is_own] = 0
        counts.eliminate_zeros()
    return counts


def _column_weights(n_columns: int) -> np.ndarray:
    # NumPy promises that this generator's numbers never change.
    return np.random.RandomState(0).uniform(0.5, 1, n_columns)


def inverse_frequencies(X: Any, context: str, word_counts: np.ndarray) -> np.ndarray:
    """Return the idf of `TfidfTransformer`, or the same of word counts if `X` has no documents."""
    if isinstance(X, Counts):
        frequencies, total = word_counts, word_counts.sum()
    elif context == "window":
        frequencies, total = X._document_frequencies(), X.shape[0]
    else:
        matrix = check_counts(X)
        frequencies, total = occurrences(matrix.indices, matrix.shape[1]), matrix.shape[0]
    return np.log((1 + total) / (1 + frequencies.astype(np.float64))) + 1
