"""`Similarity`: the cosine of two rows, after any transformer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn import config_context
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

from sklearn_sglove._runtime import fast_kernel
from sklearn_sglove._sklearn import HasMethods, StrOptions
from sklearn_sglove._storage import Maybe, Stored, require, stored
from sklearn_sglove._tables import (
    COLLECTIONS,
    LIBRARIES,
    Table,
    cells,
    is_blank,
    key_of,
    make_frame,
    number_matrix,
    objects_of,
    text_of,
    type_of,
)
from sklearn_sglove.pairs._base import (
    ALIKE,
    COLUMNS,
    FEATURE_FIELDS,
    UNLIKE,
    Output,
    PairFeature,
    display_name,
    is_one_column,
    resolve_columns,
)
from sklearn_sglove.pairs._spelling import Spelling
from sklearn_sglove.pairs._stores import ArrayStore, Encoding, Ragged, RaggedStore, Store

_N_HASHES = 2**30


@stored("NewWords")
@dataclass(frozen=True, eq=False)
class NewWords(Stored):
    """Gives hashed columns to the words that a vectorizer of scikit-learn's never saw.

    `dropped` are those that it saw and left out, as too rare or too common. `idf` is what a word
    of no training text would weigh.
    """

    dropped: frozenset[Any]
    idf: float

    _fields: ClassVar = {"dropped": frozenset, "idf": float}

    @classmethod
    def fit(cls, vectorizer: Any, texts: Any) -> Self | None:
        """Return None for any other transformer, and for one whose vocabulary was given."""
        is_plain = type(vectorizer) in (CountVectorizer, TfidfVectorizer)
        if not is_plain or vectorizer.vocabulary is not None:
            return None
        words = frozenset(chain.from_iterable(map(vectorizer.build_analyzer(), texts)))
        idf = 1 + np.log(1 + len(texts)) if getattr(vectorizer, "use_idf", False) else 1
        return cls(words.difference(vectorizer.vocabulary_), float(idf))

    def transform(self, vectorizer: Any, texts: Any) -> Any:
        """Return the vectorizer's own columns, not normalised, and then those of new words."""
        known, n_known = vectorizer.vocabulary_, len(vectorizer.vocabulary_)
        columns: list[int] = []
        ends = [0]
        for words in map(vectorizer.build_analyzer(), texts):
            columns += (
                known[word] if word in known else n_known + key_of(word) % _N_HASHES
                for word in words
                if word not in self.dropped
            )
            ends.append(len(columns))
        shape = len(ends) - 1, n_known + _N_HASHES
        counts = sp.csr_matrix((np.ones(len(columns)), np.array(columns, np.int64), ends), shape)
        counts.sum_duplicates()
        if vectorizer.binary:
            counts.data[:] = 1
        if getattr(vectorizer, "sublinear_tf", False):
            counts.data = 1 + np.log(counts.data)
        if getattr(vectorizer, "use_idf", False):
            weights = vectorizer.idf_.take(counts.indices, mode="clip")
            counts.data *= np.where(counts.indices < n_known, weights, self.idf)
        return counts


@stored("Similarity")
class Similarity(PairFeature):
    """The cosine similarity of two rows, after any scikit-learn transformer.

    The outputs are ``cosine`` and ``missing``, which is set where a side has no value or a vector
    of zeros. NaN in a vector counts as 0.

    Text without a transformer is compared by character n-grams, or by words where it is long,
    weighted by their rarity. That adds the outputs ``cosine_squared`` and ``containment``, the
    share of the shorter text that is in the longer.

    Parameters
    ----------
    columns : str, int or list of these, default=None
        One column of texts, token lists or dicts reaches the transformer as a list of documents,
        and one column of vectors as a matrix. A list of columns is two-dimensional: a frame, if
        the training data was one. None means all columns.
    transformer : estimator, default=None
        A clone of it is fitted on the training rows, without labels. Its output may be dense or
        sparse. With scikit-learn's ``CountVectorizer`` or ``TfidfVectorizer``, words that training
        never saw count too, as the rarest. Wrap a fitted transformer in
        `sklearn.frozen.FrozenEstimator`.
    row_by_row : bool or "auto", default="auto"
        Whether to transform each row in a call of its own. Matrix products, as in PCA, round
        differently for other batch sizes, so a stream's labels could otherwise depend on how its
        rows are batched. "auto" tries some training rows both ways, and uses batches if the results
        are identical. False is faster for such a transformer, and gives up that guarantee.

    Attributes
    ----------
    transformer_ : estimator or None
        The fitted transformer.

    Examples
    --------
    >>> from sklearn.feature_extraction.text import TfidfVectorizer
    >>> from sklearn_sglove import pairs
    >>> features = [pairs.Similarity("text", TfidfVectorizer()), pairs.Similarity("surname")]
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "columns": COLUMNS,
        "transformer": [HasMethods(["fit", "transform"]), None],
        "row_by_row": ["boolean", StrOptions({"auto"})],
    }
    _fields: ClassVar = {
        **FEATURE_FIELDS,
        "columns_": Sequence,
        "transformer_": Maybe(),
        "row_by_row_": Maybe(),
        "_library": Maybe(str),
        "_form": str,
        "_kinds": Maybe(list),
        "_spelling": Maybe(Spelling),
        "_length": Maybe(int),
        "_sparse": Maybe(bool),
        "_width": Maybe(int),
        "_new_words": Maybe(NewWords),
    }
    _new_words: NewWords | None = None

    def __init__(
        self, columns: Any = None, transformer: Any = None, *, row_by_row: bool | str = "auto"
    ) -> None:
        self.columns = columns
        self.transformer = transformer
        self.row_by_row = row_by_row

    def _fit(self, table: Table) -> None:
        self.columns_ = resolve_columns(table, self.columns)
        self.transformer_ = None if self.transformer is None else clone(self.transformer)
        self._library = table.library if table.names is not None else None
        self._form = self._find_form(table.sample(10_000))
        self._spelling = Spelling(self.columns_) if self._form == "spelling" else None
        if self._spelling is not None:
            self._spelling._fitted(table)
            return

        name = display_name(*self.columns_)
        present = np.flatnonzero(self._present(table))
        if not present.size:
            raise ValueError(f"Similarity cannot be fitted: every value of {name} is missing.")
        table = table if len(present) == len(table) else table.take(present)
        if self._form == "vector":
            self._length = len(table.column(self.columns_[0])[0])
        if self.transformer_ is not None:
            with config_context(transform_output="default"):
                # FrozenEstimator has no default for y.
                self.transformer_.fit(self._input(table), None)
            self._new_words = NewWords.fit(self.transformer_, self._input(table))
        # Repeating rows gives a batch even where the first chunk of a stream is a single row.
        probe = table.take(np.arange(67) * max(len(table) // 67, 1) % len(table))
        vectors = self._transform(probe)
        self._sparse, self._width = sp.issparse(vectors), vectors.shape[1]
        self.row_by_row_ = self.transformer_ is not None and (
            self._depends_on_batch(probe, vectors) if self.row_by_row == "auto" else self.row_by_row
        )

    def _complete(self) -> None:
        require(self._library in (None, *LIBRARIES), "the frame library is unknown")

    def _outputs(self) -> list[Output]:
        if self._spelling is not None:
            return self._spelling._outputs()
        name = display_name(*self.columns_)
        return [Output(f"cosine({name})", ALIKE), Output(f"missing({name})", UNLIKE)]

    def _find_form(self, table: Table) -> str:
        """Return how the columns are to be read."""
        if table.is_numeric_matrix:
            return "sparse" if table.is_sparse else "numbers"
        self._kinds = [type_of(table.column(key)) for key in self.columns_]
        kinds = set(self._kinds)
        if kinds == {"vector"} and len(self.columns_) == 1:
            return "vector"
        if kinds <= {"number", "time", "empty"} and kinds != {"empty"}:
            return "numbers"
        if self.transformer is None:
            return "spelling"
        if is_one_column(self.columns):
            return "tokens" if kinds == {"list"} else "text"
        return "mixed"

    def _present(self, table: Table) -> np.ndarray:
        if self._form not in ("text", "tokens", "vector"):
            return np.ones(len(table), dtype=bool)
        return np.array(
            [not is_blank(cell) for cell in cells(table.column(self.columns_[0]))], bool
        )

    def _input(self, table: Table) -> Any:
        """Return the columns in the form that they had in training, whatever form they have now."""
        if self._form == "text":
            return [
                cell if isinstance(cell, Mapping | bytes) else text_of(cell)
                for cell in cells(table.column(self.columns_[0]))
            ]
        if self._form in ("tokens", "vector"):
            return self._lists(table)
        if self._form == "sparse":
            if table.is_sparse:
                return _canonical(sp.csr_matrix(table.matrix(self.columns_), copy=True))
            return _canonical(sp.csr_matrix(number_matrix(table, self.columns_)))
        if self._form == "numbers":
            values = number_matrix(table, self.columns_)
            if self._library is None or self.transformer is None:
                return values
            columns = list(values.T)
        else:
            columns = [
                number_matrix(table, [key])[:, 0]
                if kind in ("number", "time")
                else objects_of(table, key)
                for key, kind in zip(self.columns_, self._kinds, strict=True)
            ]
        if self._library is None:
            return np.column_stack(columns)
        data = [column.tolist() if column.dtype == object else column for column in columns]
        return make_frame(self._library, dict(zip(map(str, self.columns_), data, strict=True)))

    def _lists(self, table: Table) -> Any:
        rows = cells(table.column(self.columns_[0]))
        is_vector = self._form == "vector"
        for row in rows:
            if not isinstance(row, COLLECTIONS) or (is_vector and len(row) != self._length):
                expected = f"vectors of {self._length} numbers" if is_vector else "lists"
                raise ValueError(
                    f"Column {self.columns_[0]!r} held {expected} in training, but now holds "
                    f"{row!r:.60}. Use None for a missing value."
                )
        if is_vector:
            return np.array(rows, dtype=np.float64)
        return [sorted(row) if isinstance(row, set | frozenset) else list(row) for row in rows]

    def _transform(self, table: Table) -> Any:
        vectors = self._input(table)
        if self.transformer_ is not None:
            # The parameters were checked in fit, and checks are much of a single row's time.
            with config_context(transform_output="default", skip_parameter_validation=True):
                if self._new_words is None:
                    vectors = self.transformer_.transform(vectors)
                else:
                    vectors = self._new_words.transform(self.transformer_, vectors)
        if not sp.issparse(vectors):
            vectors = np.array(vectors, dtype=np.float64, order="C")
        if vectors.ndim != 2 or vectors.shape[0] != len(table):
            raise ValueError(
                f"The transformer of Similarity returned shape {vectors.shape} for {len(table)} "
                "rows. It must return one vector for each row. A text vectorizer needs its column "
                "as a name, not as a list of names."
            )
        return vectors

    def _transform_each(self, table: Table) -> Any:
        rows = [self._transform(table.take(slice(row, row + 1))) for row in range(len(table))]
        return sp.vstack(rows, format="csr") if self._sparse else np.concatenate(rows)

    def _depends_on_batch(self, table: Table, together: Any) -> bool:
        alone = self._transform_each(table)
        if self._sparse:
            return bool((_canonical(alone) != _canonical(together)).nnz)
        return not np.array_equal(alone, together, equal_nan=True)

    def _encode(self, table: Table) -> list[Encoding]:
        if self._spelling is not None:
            return self._spelling._encode(table)
        present = self._present(table)
        if not present.any():
            vectors: Any = (sp.csr_matrix if self._sparse else np.zeros)((0, self._width))
        else:
            table = table if present.all() else table.take(present)
            vectors = self._transform_each(table) if self.row_by_row_ else self._transform(table)
        if vectors.shape[1] != self._width:
            raise ValueError(
                f"The transformer of Similarity returned {vectors.shape[1]} columns, but "
                f"{self._width} in training. Its columns must be fixed by `fit`."
            )
        if np.isinf(vectors.tocsr().data if sp.issparse(vectors) else vectors).any():
            raise ValueError(
                f"The vectors of {display_name(*self.columns_)} contain infinity. "
                "Use NaN for a missing value."
            )
        if self._sparse:
            return _unit_sparse(_canonical(vectors), present)
        return _unit_dense(vectors.toarray() if sp.issparse(vectors) else vectors, present)

    def _new_stores(self) -> list[Store]:
        if self._spelling is not None:
            return self._spelling._new_stores()
        if self._sparse:
            return [RaggedStore(np.int64, weighted=True), ArrayStore(bool)]
        return [ArrayStore(np.float32, self._width), ArrayStore(bool)]

    def _compute(
        self, stores: Sequence[Any], items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
    ) -> None:
        if self._spelling is not None:
            self._spelling._compute(stores, items, antecedents, out)
            return
        rows, empty = stores[0], stores[1].values
        if self._sparse:
            rows.dot(rows, items, antecedents, out)
        else:
            _dense_dot(rows.values, items, antecedents, out)
        out[1] = empty[items] | empty[antecedents]


def _canonical(matrix: Any) -> Any:
    """Return a float64 CSR matrix with sorted indices, and no stored zero or NaN."""
    matrix = matrix.tocsr()
    # Building a sparse matrix takes longer than all else that is done for a single row.
    is_clean = matrix.dtype == np.float64 and (np.abs(matrix.data) > 0).all()
    if is_clean and matrix.has_canonical_format:
        return matrix
    matrix = sp.csr_matrix(matrix, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.data[np.isnan(matrix.data)] = 0.0
    matrix.eliminate_zeros()
    return matrix


def _unit_dense(vectors: np.ndarray, present: np.ndarray) -> list[Encoding]:
    """Return the vectors at unit length, in the rows that are `present`, and which are zero."""
    vectors[np.isnan(vectors)] = 0.0
    # Dividing by the largest entry first keeps the squares from overflowing.
    largest = np.abs(vectors).max(axis=1, keepdims=True, initial=0.0)
    vectors /= np.where(largest > 0, largest, 1.0)
    vectors /= np.sqrt(np.maximum((vectors * vectors).sum(axis=1, keepdims=True), 1.0))
    units = np.zeros((len(present), vectors.shape[1]), dtype=np.float32)
    units[present] = vectors
    return [units, np.logical_not(units.any(axis=1))]


def _unit_sparse(vectors: Any, present: np.ndarray) -> list[Encoding]:
    """Like `_unit_dense`, for a matrix from `_canonical`."""
    sizes = np.zeros(len(present), dtype=np.int64)
    sizes[present] = np.diff(vectors.indptr)
    rows = np.repeat(np.arange(len(present)), sizes)
    largest = np.zeros(len(present))
    np.maximum.at(largest, rows, np.abs(vectors.data))
    weights = vectors.data / largest[rows]
    weights /= np.sqrt(np.bincount(rows, weights * weights)[rows])
    offsets = np.concatenate([[0], sizes.cumsum()])
    return [
        Ragged(offsets, vectors.indices.astype(np.int64), weights.astype(np.float32)),
        sizes == 0,
    ]


@fast_kernel
def _dense_dot(
    vectors: np.ndarray, items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
) -> None:
    """Write the dot product of two rows to the first output."""
    for pair in range(len(items)):
        a, b = vectors[items[pair]], vectors[antecedents[pair]]
        total = np.float32(0.0)
        for column in range(len(a)):
            total += a[column] * b[column]
        out[0, pair] = total
