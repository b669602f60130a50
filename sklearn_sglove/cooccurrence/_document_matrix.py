"""A matrix of word counts that remembers the order of its words."""

import zlib
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import sparse

from sklearn_sglove._runtime import Threads
from sklearn_sglove._storage import Array, Stored, check_offsets, require, stored
from sklearn_sglove.cooccurrence._cooccurrence import Cooccurrence, arrays_of, stored_matrix
from sklearn_sglove.cooccurrence._cooccurrence_blocks import CooccurrenceBlocks
from sklearn_sglove.cooccurrence._counting import Windowing, count_pairs
from sklearn_sglove.cooccurrence._text._tokeniser import Tokeniser
from sklearn_sglove.cooccurrence._text._tokens import Tokens, occurrences
from sklearn_sglove.cooccurrence._text._vocabulary import Unknown, word_array

_ARRAYS = "data", "indices", "indptr"


class Source(NamedTuple):
    """All that is needed to count the pairs later."""

    words: np.ndarray
    tokens: Tokens
    window: int | str
    weighting: str
    n_jobs: int | None
    row_labels: np.ndarray | None  # the index of pandas input
    tokeniser: Tokeniser | None  # None for ready tokens
    unknown: Unknown | None  # None if every token has a column

    def take(self, documents: np.ndarray) -> "Source":
        """Return the source of some documents."""
        return self._replace(
            tokens=self.tokens.take(documents),
            row_labels=None if self.row_labels is None else self.row_labels[documents],
            unknown=None if self.unknown is None else self.unknown.take(documents),
        )

    def count_pairs(self, threads: Threads) -> CooccurrenceBlocks:
        """Return counts that can be used only once, which lets their user free them as it goes."""
        word_counts = self.tokens.word_counts(len(self.words))
        blocks = count_pairs(
            self.tokens, word_counts, Windowing(self.window, self.weighting), threads
        )
        return CooccurrenceBlocks._of(self.words, word_counts, self.tokeniser, blocks)


class Documents(Stored):
    """What `DocumentMatrix` and `DocumentArray` add to their SciPy class, which is `_plain`."""

    _maps_arrays = True
    _plain: ClassVar[Any]
    shape: tuple[int, int]
    _source: Source
    _checksum: int | None  # None until the arrays of a `_deferred` matrix are made
    _counts: Cooccurrence | None

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        # SciPy builds each result with `self.__class__(...)`, and no such result has tokens.
        return cls._plain(*args, **kwargs)

    @classmethod
    def _of(cls, matrix: Any, source: Source) -> Self:
        """Return one that shares the arrays of a CSR matrix."""
        result = object.__new__(cls)
        result.__dict__.update(
            vars(matrix), _source=source, _checksum=_checksum(matrix), _counts=None
        )
        return result

    @classmethod
    def _deferred(cls, source: Source) -> Self:
        """Return one whose arrays are made on first use.

        They take twice the memory of the tokens, and a fit of word vectors never looks at them.
        """
        result = object.__new__(cls)
        empty = cls._plain((source.tokens.n_documents, len(source.words)))
        result.__dict__.update(
            {key: value for key, value in vars(empty).items() if key not in _ARRAYS}
        )
        result.__dict__.update(_source=source, _checksum=None, _counts=None)
        return result

    @property
    def words(self) -> np.ndarray:
        """The word of each column."""
        return self._source.words

    @property
    def cooccurrence(self) -> Cooccurrence:
        """The `Cooccurrence` counts of these documents, computed on first use."""
        if not self._is_intact():
            raise ValueError(
                "This DocumentMatrix was edited in place, so its tokens no longer describe it. "
                "Transform the documents again."
            )
        if self._counts is None:
            with Threads(self._source.n_jobs) as threads:
                self._counts = self._source.count_pairs(threads)._gather(threads)
        return self._counts

    def __getattr__(self, name: str) -> Any:
        # Python comes here only for an attribute that is not there.
        if name not in _ARRAYS or vars(self).get("_checksum", 0) is not None:
            # Another thread may have just made it.
            return object.__getattribute__(self, name)
        with Threads(self._source.n_jobs) as threads:
            matrix = self._source.tokens.to_matrix(len(self.words), threads)
        checksum = _checksum(matrix)
        for key in _ARRAYS:
            self.__dict__.setdefault(key, getattr(matrix, key))
        self._checksum = checksum
        return vars(self)[name]

    def _is_deferred(self) -> bool:
        return vars(self).keys().isdisjoint(_ARRAYS) and self._checksum is None

    def _is_intact(self) -> bool:
        return self._is_deferred() or _checksum(self) == self._checksum

    def _document_frequencies(self) -> np.ndarray:
        """Return in how many documents each word is."""
        if self._is_deferred():
            return self._source.tokens.document_counts(len(self.words))
        return occurrences(self.indices, self.shape[1])

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice) and self._is_deferred():
            source = self._source.take(_row_numbers(key, self.shape[0]))
            if source.tokens.n_documents:
                with Threads(source.n_jobs) as threads:
                    return self._of(source.tokens.to_matrix(len(self.words), threads), source)
        selected = self._plain.__getitem__(self, key)
        rows, *columns = key if isinstance(key, tuple) else (key,)
        every_column = all(
            part is Ellipsis or (isinstance(part, slice) and part == slice(None))
            for part in columns
        )
        if not (
            every_column and sparse.issparse(selected) and selected.ndim == 2 and np.ndim(rows) < 2
        ):
            return selected
        tokens = self._source.tokens
        if self.shape != (tokens.n_documents, len(self.words)):
            return selected
        source = self._source.take(_row_numbers(rows, self.shape[0]))
        # Only an edit of the selected rows matters, and only those are worth the time to check.
        return self._of(selected, source) if _matches_tokens(selected, source) else selected

    def copy(self) -> Any:
        """Return a copy, which keeps the tokens."""
        copied = self._plain.copy(self)
        return self._of(copied, self._source) if self._is_intact() else copied

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        if self._is_intact():
            return super().__reduce_ex__(protocol)
        return self._plain, ((self.data, self.indices, self.indptr), self.shape)

    def _to_state(self, attributes: dict[str, Any]) -> dict[str, Any]:
        # Only the content goes in. Neither the counts nor SciPy's cached flags may change the
        # pickle, since `Pipeline(memory=...)` hashes it.
        attributes.clear()
        source = self._source._asdict()
        if (unknown := source["unknown"]) is not None:
            source["unknown"] = {"words": unknown.words, **unknown.tokens._asdict()}
        return {"matrix": arrays_of(self), **source.pop("tokens")._asdict(), **source}

    def _from_state(self, state: dict[str, Any]) -> None:
        words, tokens = _stored_tokens(state, None)
        if state["unknown"] is not None:
            state["unknown"] = Unknown(*_stored_tokens(state["unknown"], tokens.n_documents))
        require(
            isinstance(state["tokeniser"], Tokeniser | None), "the tokeniser is of another type"
        )
        matrix = stored_matrix(state.pop("matrix"), (tokens.n_documents, len(words)))
        source = Source(words, tokens, **state)
        require(source.window == "document" or int(source.window) > 0, "the window is impossible")
        self.__dict__.update(vars(self._of(matrix, source)))


@stored("DocumentMatrix", 2)
class DocumentMatrix(Documents, sparse.csr_matrix):
    """A sparse matrix of word counts per document, which also keeps the order of the words.

    `CooccurrenceVectorizer` returns one, and it is usable wherever the output of
    `~sklearn.feature_extraction.text.CountVectorizer` is. From the tokens that it keeps,
    `SimplerGloVe` can count which words occur near each other, although every step of a pipeline
    has one row per document.

    Pickling, copying and selecting rows keep the tokens. Any other operation returns a plain
    `scipy.sparse.csr_matrix`, and an edit in place makes `cooccurrence` unavailable.

    Examples
    --------
    >>> from sklearn_sglove import CooccurrenceVectorizer
    >>> X = CooccurrenceVectorizer().fit_transform(["a b a", "b c"])
    >>> X.toarray()
    array([[2, 1, 0],
           [0, 1, 1]])
    >>> X[:1].cooccurrence
    <Cooccurrence of 3 words and 1 pairs>
    """

    _plain = sparse.csr_matrix


@stored("DocumentArray")
class DocumentArray(Documents, sparse.csr_array):
    """A `DocumentMatrix` that is a `scipy.sparse.csr_array`.

    `CooccurrenceVectorizer` returns one if scikit-learn's ``sparse_interface`` is "sparray".
    """

    _plain = sparse.csr_array


def _row_numbers(rows: Any, n_rows: int) -> np.ndarray:
    """Return the rows that a valid index selects, in time that follows the size of the index."""
    if rows is Ellipsis or isinstance(rows, slice):
        return np.arange(*(slice(None) if rows is Ellipsis else rows).indices(n_rows))
    index = np.atleast_1d(rows)
    return np.flatnonzero(index) if index.dtype == bool else index.astype(np.intp) % max(n_rows, 1)


def _matches_tokens(matrix: sparse.csr_matrix, source: Source) -> bool:
    """Tell whether a matrix holds the counts of the tokens, and nothing else."""
    with Threads(source.n_jobs) as threads:
        expected = source.tokens.to_matrix(len(source.words), threads)
    return matrix.shape == expected.shape and all(
        np.array_equal(getattr(matrix, name), getattr(expected, name)) for name in _ARRAYS
    )


def _stored_tokens(state: dict[str, Any], n_documents: int | None) -> tuple[np.ndarray, Tokens]:
    """Take words, and the documents as ids into them, out of `state`."""
    words = word_array(state.pop("words"))
    ids = Array(np.int32, None).check(state.pop("ids"), "ids")
    require(not len(ids) or 0 <= ids.min() <= ids.max() < len(words), "a token is no word")
    return words, Tokens(ids, check_offsets(state.pop("offsets"), n_documents, len(ids)))


def _checksum(matrix: sparse.csr_matrix) -> int:
    checksum = int(matrix.shape[1])
    for array in (matrix.data, matrix.indices, matrix.indptr):
        checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
    return checksum
