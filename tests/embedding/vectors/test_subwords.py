import pickle
from copy import deepcopy
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize

from sklearn_sglove import CooccurrenceVectorizer, SimplerGloVe, WordVectors
from sklearn_sglove._runtime import Threads
from sklearn_sglove.embedding import _linalg
from sklearn_sglove.embedding._vectors import _subwords

STEMS = ["gallop", "graze", "whinny", "canter"], ["invest", "borrow", "deposit", "refund"]


def texts(seed=0, endings=("", "s", "ed")):
    rng = np.random.default_rng(seed)
    topics = [["the", *map("".join, product(stems, endings))] for stems in STEMS]
    return [" ".join(rng.choice(topics[k % 2], 8)) for k in range(200)]


def pipeline(min_count=1, **options):
    model = SimplerGloVe(**{"n_components": 10, "subwords": (3, 6), "random_state": 0, **options})
    return make_pipeline(CooccurrenceVectorizer(min_count=min_count), model)


@pytest.fixture(scope="module")
def fitted():
    return pipeline().fit(texts())


def random_words(seed, n=60):
    rng = np.random.default_rng(seed)
    return sorted({"".join(rng.choice(list("ab𝔠"), rng.integers(1, 6))) for _ in range(n)})


def shared(left, right, n):
    """Whether each of `n` words on the left shares a hash with each on the right."""
    result = np.zeros((n, n), bool)
    i, j = np.nonzero(left.values[:, None] == right.values)
    result[left.owners[i], right.owners[j]] = True
    return result


@pytest.mark.parametrize(("shortest", "longest"), [(1, 1), (2, 3), (3, 6), (5, 10**9)])
def test_n_grams_hash_alike_exactly_where_they_are_spelled_alike(shortest, longest):
    words = random_words(0)
    grams = [
        (k, f"|{word}|"[first:stop])
        for k, word in enumerate(words)
        for first in range(len(word) + 1)
        for stop in range(max(first + 1, 2), len(word) + 3)
        if shortest <= stop - first <= longest
    ]
    found = _subwords.n_grams([*words, "", 7], shortest, longest)
    spellings = np.array([gram for _, gram in grams])
    assert found.owners.tolist() == [k for k, _ in grams]
    assert_array_equal(found.values[:, None] == found.values, spellings[:, None] == spellings)


def test_typo_variants_find_exactly_the_words_one_edit_away():
    def edits(word):
        splits = [(word[:k], word[k:]) for k in range(len(word) + 1)]
        changed = {a + c + b[n:] for a, b in splits for c in ["", *"ab𝔠"] for n in (0, 1)}
        return changed | {a + b[1::-1] + b[2:] for a, b in splits}

    words = random_words(1)
    found = shared(
        _subwords.typo_variants(words, typed=True),
        _subwords.typo_variants(words, typed=False),
        len(words),
    )
    assert found.tolist() == [[other in edits(word) for other in words] for word in words]


def test_ridge_regression_against_the_normal_equations():
    rng = np.random.default_rng(0)
    A = (rng.random((40, 12)) < 0.2) * rng.random((40, 1))
    targets = rng.normal(size=(40, 19)) * (np.arange(19) > 0)
    with Threads(2) as threads:
        found = _subwords.ridge(sparse.csr_matrix(A, dtype=np.float32), targets, 0.5, 20, threads)
    assert_allclose(found, np.linalg.solve(A.T @ A + 0.5 * np.eye(12), A.T @ targets), atol=1e-4)


@pytest.mark.parametrize("size", [1, 7, 18])
def test_dense_product_and_inverse(size, monkeypatch):
    monkeypatch.setattr(_linalg, "_TASK_SIZE", 100)
    rows = np.random.default_rng(0).normal(size=(30, size))
    moment = rows.T @ rows
    inverse = _linalg.ridged_inverse(moment, 0.3)
    with Threads(2) as threads:
        found = _linalg.matmul(_linalg.padded(rows), inverse, threads)[:, :size]
    expected = np.linalg.inv(moment / moment.diagonal().mean() + 0.3 * np.eye(size))
    assert_allclose(found, rows @ expected, atol=1e-4)


@pytest.mark.parametrize("word", ["galloping", "whinnies", "canetr", "grze", "gaallop"])
def test_inflections_and_typos_land_in_their_topic(fitted, word):
    words = fitted[-1].word_vectors_
    assert word not in words
    assert words.most_similar(word)[0][0].startswith(tuple(STEMS[0]))
    assert words.similarity(word, "canter") > words.similarity(word, "borrow") + 0.5


def test_lengths_and_loss_are_those_of_a_fit_without_subwords(fitted):
    plain = pipeline(subwords=None).fit(texts())[-1]
    lengths = np.linalg.norm(fitted[-1].components_, axis=0)
    assert_allclose(lengths, np.linalg.norm(plain.components_, axis=0), rtol=1e-5)
    assert fitted[-1].loss_curve_ == plain.loss_curve_
    assert np.linalg.norm(fitted[-1].word_vectors_["galloping"]) <= np.median(lengths)
    with pytest.raises(KeyError):
        plain.word_vectors_["galloping"]


@pytest.mark.parametrize("pooling", ["mean", "sum"])
def test_a_pipeline_pools_unknown_tokens_and_skips_those_with_no_vector(pooling):
    model = pipeline(pooling=pooling, norm=None).fit(texts())
    words = model[-1].word_vectors_
    documents = ["the galloping galloping zzzzzz", "", "zzzzzz", "refudn"]
    first = getattr(words[["the", "galloping", "galloping"]], pooling)(axis=0)
    expected = [first, 0 * first, 0 * first, words["refudn"]]
    assert_allclose(model.transform(documents), expected, atol=1e-6)
    own_columns = CooccurrenceVectorizer().fit_transform(documents)
    few_columns = CooccurrenceVectorizer(vocabulary=["zzzzzz"]).fit_transform(documents)
    for X in own_columns, few_columns, pickle.loads(pickle.dumps(model[0].transform(documents))):
        assert_allclose(model[-1].transform(X), expected, atol=1e-6)
        assert_allclose(model[-1].transform(X[[3, 0]]), [expected[3], first], atol=1e-6)
    transformer = words.as_transformer(pooling=pooling, norm=None)
    assert_allclose(transformer.transform(documents), expected, atol=1e-6)


def test_idf_weighs_a_typo_as_its_word_and_a_new_word_as_the_rarest():
    model = pipeline(pooling="idf", norm=None).fit(texts())
    words, idf = model[-1].word_vectors_, TfidfTransformer().fit(model[0].transform(texts())).idf_
    weights = [idf[words.key_to_index["the"]], idf.max()]
    expected = np.average(words[["teh", "galloping"]], axis=0, weights=weights)
    assert_allclose(model.transform(["teh galloping"])[0], expected, atol=1e-6)


def test_words_below_min_count_count_in_fit_transform_too():
    documents = [*texts(), "galloping"]
    model = pipeline(min_count=2).set_params(simplerglove__pooling="mean")
    rows = model.fit_transform(documents)
    assert_allclose(rows[-1], normalize(model[-1].word_vectors_[["galloping"]])[0], atol=1e-6)
    assert_allclose(rows, model.transform(documents), atol=1e-6)


def test_a_word_that_met_no_other_gets_the_vector_of_its_spelling():
    words = pipeline().fit([*texts(), "galloping"])[-1].word_vectors_
    assert words.similarity("galloping", "canter") > 0.5


def test_words_that_share_no_n_gram_keep_their_neighbours():
    model = pipeline().fit(["a b c", "b c a", "x y z", "z y x"] * 50)[-1]
    assert {word for word, _ in model.word_vectors_.most_similar("a", 2)} == {"b", "c"}


def test_saved_vectors_and_models_still_spell(fitted, tmp_path):
    words, unknown = fitted[-1].word_vectors_, ["galloping", "refudn"]
    words.save(tmp_path / "words")
    fitted[-1].save(tmp_path / "model")
    for loaded in (
        WordVectors.load(tmp_path / "words", mmap=True),
        SimplerGloVe.load(tmp_path / "model").word_vectors_,
        pickle.loads(pickle.dumps(words)),
    ):
        assert_array_equal(loaded[unknown], words[unknown])


def test_same_bits_for_any_threads_and_batches(fitted, monkeypatch):
    monkeypatch.setattr(_subwords, "_BATCH", 3)
    words, unknown = fitted[-1].word_vectors_, [stem + "ing" for stem in STEMS[0]]
    again = pipeline(n_jobs=1).fit(texts())[-1].word_vectors_
    assert_array_equal(again[[*words, *unknown]], words[[*words, *unknown]])


def test_warm_start_begins_new_words_at_their_spelling_and_does_not_drift():
    def counts(**options):
        return CooccurrenceVectorizer().fit_transform(texts(**options)).cooccurrence

    model = pipeline(warm_start=True)[-1].fit(counts())
    before, more = model.word_vectors_, counts() + counts(seed=1, endings=["ing", "s"])
    still = deepcopy(model).set_params(solver="adagrad", learning_rate=1e-9, subwords=None)
    assert_allclose(still.fit(more).components_.T, before[list(more.words)], atol=1e-5)
    scores = [model.fit(more).score(more) for _ in range(10)]
    assert scores[-1] == pytest.approx(scores[1], abs=0.02)
    assert model.word_vectors_.similarity("gallop", before["gallop"]) > 0.8


def test_vectors_split_text_as_their_vectorizer_did():
    documents = [f"we saw New York {word}" for word in ["today", "again", "once"]] * 20
    documents += texts()
    vectorizer = CooccurrenceVectorizer(lowercase=False, phrases=True)
    model = make_pipeline(vectorizer, SimplerGloVe(8, random_state=0)).fit(documents)
    words = pickle.loads(pickle.dumps(model[-1].word_vectors_))
    assert any("New_York" in word for word in words)
    assert_allclose(words.as_transformer().transform(documents), model.transform(documents), 1e-5)


@pytest.mark.parametrize("lengths", [(0, 3), (4, 3), (3,), (3, 4, 5), (3.0, 6), ("3", "6"), True])
def test_impossible_lengths_are_refused(lengths):
    with pytest.raises(ValueError, match="subwords"):
        pipeline(subwords=lengths).fit(texts())


def test_ids_have_no_spelling():
    with pytest.raises(ValueError, match="subwords needs words that are strings"):
        pipeline().fit([[1, 2, 3], [2, 3, 4]])
