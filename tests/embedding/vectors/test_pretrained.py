import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize

from sklearn_sglove import CooccurrenceVectorizer, SimplerGloVe, WordVectors
from tests.reference import dense_loss, random_documents, topic_texts

COUNTS = CooccurrenceVectorizer(window=2).fit_transform(random_documents(0)).cooccurrence


def pretrained(words, length=2):
    return WordVectors(
        words, length * normalize(np.random.default_rng(0).normal(size=(len(words), 6)))
    )


@pytest.mark.parametrize("solver", ["als", "adagrad"])
def test_the_penalty_is_on_the_distance_from_the_pretrained_vector(solver):
    init = pretrained(["other", *COUNTS.words[:2:-1]])
    model = SimplerGloVe(6, init=init, solver=solver, random_state=0).fit(COUNTS)
    held = model.components_.T[3:].astype(float)
    gaps = held - init[list(COUNTS.words[3:])]
    expected = dense_loss(COUNTS.matrix.toarray(), model)
    expected += model.l2_ * (2 * (gaps**2).sum() - (held**2).sum()) / 2
    assert model.loss_curve_[-1] == pytest.approx(expected, rel=1e-4)


@pytest.mark.compiled
def test_both_solvers_reach_the_same_vectors():
    options = {"init": pretrained(COUNTS.words[::-1]), "tol": 0, "l2": 10, "random_state": 0}
    als = SimplerGloVe(6, max_iter=50, **options).fit(COUNTS)
    adagrad = SimplerGloVe(6, solver="adagrad", max_iter=500, **options).fit(COUNTS)
    assert_allclose(adagrad.components_, als.components_, atol=0.1)


def test_l2_sets_how_near_the_vectors_stay():
    init = pretrained(COUNTS.words)
    gaps = [
        np.abs(
            SimplerGloVe(6, init=init, l2=l2, random_state=0).fit(COUNTS).components_.T
            - init.vectors
        ).mean()
        for l2 in (1, 100, 1e5)
    ]
    assert gaps[0] > 2 * gaps[1] > 100 * gaps[2]


@pytest.mark.parametrize(("length", "scaled"), [(2, 2), (0.01, 1.5), (50, 3)])
def test_words_outside_the_corpus_keep_their_vectors_on_the_scale_of_pmi(length, scaled, tmp_path):
    init = pretrained(["cat", "dog", "alone", "zebra"], length)
    model = make_pipeline(
        CooccurrenceVectorizer(), SimplerGloVe(6, init=init, pooling="mean", norm=None)
    )
    model = clone(model).fit([*topic_texts(0)[0], "alone"])
    model[-1].save(tmp_path / "model")
    expected = init[["zebra", "alone"]] * scaled / length
    assert_allclose(model.transform(["zebra gnu", "alone"]), expected, rtol=1e-5)
    for loaded in SimplerGloVe.load(tmp_path / "model"), pickle.loads(pickle.dumps(model[-1])):
        assert "zebra" not in loaded.word_vectors_
        assert_allclose(loaded.word_vectors_[["zebra", "alone"]], expected, rtol=1e-5)


def test_subwords_of_either_fit_serve_the_remaining_words():
    X = CooccurrenceVectorizer().fit_transform(topic_texts(0)[0])
    init = SimplerGloVe(6, subwords=(2, 4), random_state=0).fit(X).word_vectors_
    theirs = SimplerGloVe(6, init=init, random_state=0).fit(X).word_vectors_
    assert_allclose(normalize(theirs[["hrose"]]), normalize(init[["hrose"]]), atol=1e-6)
    init = pretrained(["cat", "house"])
    ours = SimplerGloVe(6, init=init, subwords=(2, 4), random_state=0).fit(X).word_vectors_
    assert ours.similarity("hrose", "horse") > 0.9
    assert_array_equal(ours["house"], init["house"])


def test_unsuitable_vectors_are_refused():
    with pytest.raises(ValueError, match="Set n_components=6"):
        SimplerGloVe(init=pretrained(["w0"])).fit(COUNTS)
    with pytest.raises(ValueError, match="none of the words, such as 'w0'; its own are like 'W0'"):
        SimplerGloVe(6, init=pretrained(["W0"])).fit(COUNTS)
