"""What a user builds, assigns or edits is checked before compiled code reads it."""

import copy
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from sklearn_sglove import Cooccurrence, CooccurrenceVectorizer, SimplerGloVe, WordVectors, io
from sklearn_sglove._tables import Table
from tests.reference import topic_texts

TEXTS, _ = topic_texts(0, n_documents=30)
SQUARE = 1.0 - np.eye(4)


def fit(X, **options):
    return SimplerGloVe(4, max_iter=3, random_state=0, **options).fit(X)


@pytest.fixture
def X():
    return CooccurrenceVectorizer().fit_transform(TEXTS)


@pytest.fixture(scope="module")
def readers():
    model = fit(SQUARE, context="document")
    return [
        Table.read,
        model.transform,
        model.score,
        fit(SQUARE, context="precomputed").transform,
        SimplerGloVe(context="document").fit,
        SimplerGloVe(context="precomputed").fit,
        lambda matrix: Cooccurrence(range(4), None, matrix),
    ]


def put(array, place, value):
    array[place] = value


BREAKS = [
    *(
        (form, edit)
        for form in ("csr", "csc", "bsr")
        for edit in (
            lambda m: put(m.indices, -1, 4),
            lambda m: put(m.indices, 0, -1),
            lambda m: put(m.indptr, 1, 10**8),
            lambda m: put(m.indptr, -1, 10**8),
            lambda m: put(m.indptr, 0, -5),
            lambda m: setattr(m, "indptr", m.indptr[:-1]),
            lambda m: setattr(m, "data", m.data[:-1]),
            lambda m: setattr(m, "indices", m.indices + 0.5),
        )
    ),
    ("coo", lambda m: put(m.row, 0, 10**8)),
    ("coo", lambda m: put(m.col, 0, -1)),
    ("coo", lambda m: setattr(m, "data", m.data[:-1])),
    ("lil", lambda m: put(m.rows[0], -1, 4)),
    ("lil", lambda m: m.data[0].append(1.0)),
    ("dia", lambda m: setattr(m, "offsets", m.offsets[:-1])),
]


@pytest.mark.parametrize(("form", "edit"), BREAKS)
def test_a_broken_sparse_matrix_is_refused(readers, form, edit):
    matrix = sparse.csr_matrix(SQUARE).asformat(form)
    assert_array_equal(Table.read(matrix).column(0), SQUARE[:, 0])
    edit(matrix)
    counts = Cooccurrence(range(4), [1] * 4, SQUARE)
    good = copy.copy(counts)
    counts.matrix = matrix
    for read in [
        *readers,
        lambda _: fit(counts),
        lambda _: counts.pmi(),
        lambda _: counts.prune(1),
        lambda _: good + counts,
        lambda _: 2 * counts,
    ]:
        with pytest.raises(ValueError, match="not a valid sparse matrix"):
            read(matrix)


def test_more_columns_than_a_kernel_can_number():
    with pytest.raises(ValueError, match="Drop the empty columns"):
        fit(sparse.csr_matrix(([1, 1], [0, 2**31], [0, 2]), (1, 2**32)), context="document")


def permuted(matrix):
    order = np.random.default_rng(0).permutation(matrix.shape[0])
    return matrix[order][:, order]


def unsorted_in_place(matrix):
    assert matrix.has_canonical_format
    for array in matrix.indices, matrix.data:
        array[: matrix.indptr[1]] = array[: matrix.indptr[1]][::-1].copy()
    return matrix


def with_zeros(matrix):
    matrix.data[matrix.data < 1] = 0
    return matrix


@pytest.mark.parametrize("solver", ["als", "adagrad"])
@pytest.mark.parametrize(
    "edit",
    [
        permuted,
        unsorted_in_place,
        with_zeros,
        lambda matrix: matrix + sparse.eye(matrix.shape[0]),
        lambda matrix: matrix.astype(np.float32),
        lambda matrix: matrix.astype(np.int16),
        sparse.coo_array,
        sparse.csr_matrix.toarray,
    ],
)
def test_an_edited_matrix_counts_as_if_it_had_been_passed(X, edit, solver):
    counts = X.cooccurrence
    counts.matrix = edit(counts.matrix)
    passed = Cooccurrence(counts.words, counts.word_counts, counts.matrix)
    expected = fit(passed, solver=solver)
    for edited in counts, X:
        assert fit(edited, solver=solver).loss_curve_ == expected.loss_curve_
        assert expected.score(edited) == expected.score(passed)
    assert_array_equal((counts + counts).pmi().toarray(), (2 * passed).pmi().toarray())


@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        ("matrix", lambda matrix: matrix[:5, :5], "the matrix has shape"),
        ("matrix", lambda matrix: matrix[:, :5], "square"),
        ("matrix", lambda matrix: sparse.triu(matrix, format="csr"), "symmetric"),
        ("matrix", lambda matrix: -matrix, "Negative"),
        ("matrix", lambda matrix: matrix * np.nan, "NaN"),
        ("matrix", lambda matrix: matrix * 1j, "Complex"),
        ("words", lambda words: words[:5], "There are 5 words"),
        ("words", lambda words: ["a"] * len(words), "Duplicate"),
        ("word_counts", lambda counts: counts[:5], "word_counts has shape"),
        ("word_counts", lambda counts: -counts, "Negative"),
    ],
)
def test_parts_that_disagree_are_refused(X, name, edit, message, tmp_path):
    counts = X.cooccurrence
    model, placer = fit(counts), fit(counts, context="precomputed")
    setattr(counts, name, edit(getattr(counts, name)))
    for use in (
        fit,
        lambda _: fit(X),
        model.score,
        placer.transform,
        lambda counts: io.write_glove_counts(counts, tmp_path / "words", tmp_path / "pairs"),
    ):
        with pytest.raises(ValueError, match=message):
            use(counts)


def test_checking_mapped_counts_copies_nothing(tmp_path):
    Cooccurrence(range(700), None, np.ones((700, 700))).save(tmp_path / "counts")
    counts = Cooccurrence.load(tmp_path / "counts", mmap=True)
    tracemalloc.start()
    checked = counts._checked()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert checked.matrix.data is counts.matrix.data
    assert peak < counts.matrix.nnz


def test_a_resized_document_matrix(X):
    X.resize(X.shape[0], X.shape[1] + 50)
    with pytest.raises(ValueError, match="resized"):
        fit(X, context="document")


def test_an_edited_vocabulary():
    vectorizer = CooccurrenceVectorizer().fit(["a a b"])
    vectorizer.vocabulary_["alias"] = 1
    assert vectorizer.transform(["alias b a"]).toarray().tolist() == [[1, 2]]
    vectorizer.vocabulary_["new"] = 2
    with pytest.raises(ValueError, match="gives 'new' the column 2"):
        vectorizer.transform(["a new"])


def test_assigned_vectors_of_other_words(X):
    def shortened(model):
        model.word_vectors_ = WordVectors(X.words[:3], np.eye(3, 4))
        return model

    model, counts = shortened(fit(X, pooling="sum", norm=None)), X.cooccurrence
    assert_array_equal(model.transform(X)[:, :3], X[:, :3].toarray())
    unnamed = shortened(fit(X.toarray(), context="document", warm_start=True))
    placer = shortened(fit(counts, context="precomputed"))
    for use, given in (
        (model.set_params(pooling="idf").transform, X),
        (placer.transform, counts),
        *((use, X.toarray()) for use in (unnamed.transform, unnamed.score, unnamed.fit)),
    ):
        with pytest.raises(ValueError, match="word_vectors_ has 3 words"):
            use(given)
    model.word_vectors_ = np.eye(3)
    with pytest.raises(TypeError, match="must be WordVectors"):
        model.score(X)


def test_assigned_parts_of_word_vectors(X):
    model = fit(X)
    words = model.word_vectors_
    weights, first = words.importance(), words[X.words[0]]
    words.vectors = np.asfortranarray(2 * words.vectors, np.float64)
    words.words = list(words.words[::-1])
    assert_allclose(words.importance(), weights)
    assert_array_equal(words[X.words[-1]], 2 * first)
    with pytest.raises(ValueError, match="NaN"):
        words.vectors = words.vectors * np.nan
    words.vectors = words.vectors[:3]
    for use in (
        lambda: model.score(X),
        lambda: model.transform(X),
        lambda: words.as_transformer().transform(TEXTS),
        lambda: words.most_similar(first),
        lambda: words[X.words[-1]],
        words.importance,
    ):
        with pytest.raises(ValueError, match="words but 3 vectors"):
            use()
