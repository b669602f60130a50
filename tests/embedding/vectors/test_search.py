import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import cosine_similarity

from sklearn_sglove import WordVectors
from sklearn_sglove.embedding._vectors import _search

V = np.random.default_rng(0).normal(size=(200, 7)).astype(np.float32)
NAMES = [f"w{row}" for row in range(200)]
WORDS = WordVectors(NAMES, V)


def rows_of(found):
    return [
        [(word, score) for word, score in zip(*row, strict=True) if word is not None]
        for row in zip(found[0], found[1].tolist(), strict=True)
    ]


@pytest.fixture(params=["one tile", "small tiles", "heaps"])
def blocks(request, monkeypatch):
    if request.param != "one tile":
        monkeypatch.setattr(_search, "_TILE_SIZE", 45)
        monkeypatch.setattr(_search, "_MAX_TILE_WIDTH", 67)
    if request.param == "heaps":
        monkeypatch.setattr(_search, "_MIN_HEAP_COSINES", 0)
        monkeypatch.setattr(_search, "_MAX_HEAP_SHARE", 1)


@pytest.mark.parametrize("topn", [1, 3, 100, 500])
def test_neighbors_have_the_highest_cosines(blocks, topn):
    cosines = cosine_similarity(V.astype(float)) - 3 * np.eye(200)
    best = np.argsort(-cosines, axis=1)[:, : min(topn, 199)]
    neighbors, similarities = WORDS.neighbors(topn=topn)
    assert_allclose(similarities, np.take_along_axis(cosines, best, 1), atol=1e-6)
    assert_array_equal(neighbors[:, :3], WORDS.words[best[:, :3]])


@pytest.mark.parametrize("among", [None, range(0, 300, 3), [4, 5], []])
def test_neighbors_agree_with_most_similar_in_ties_too(blocks, among):
    vectors = V[np.r_[np.arange(140) % 23, 100:140, 100:120]]
    vectors[[5, 90]] = 0
    items = WordVectors(range(200), vectors)
    expected = [items.most_similar(item, 4, among=among) for item in items]
    assert rows_of(items.neighbors(topn=4, among=among)) == expected
    assert rows_of(items.neighbors([9, 5, 9], 4, among)) == [expected[k] for k in (9, 5, 9)]
    assert [item for item, _ in items.most_similar(23, 4)] == [0, 46, 69, 92]


def test_short_rows_are_filled():
    neighbors, similarities = WORDS.neighbors(["w0", "w2"], among=["w0", "w1"])
    assert neighbors[0].tolist() == ["w1", None]
    assert np.isnan(similarities).tolist() == [[False, True], [False, False]]
    assert len(WORDS.neighbors([])[0]) == 0


def test_a_tie_that_is_longer_than_any_shortlist_goes_to_the_first_rows(blocks):
    neighbors, _ = WordVectors(range(200), np.ones((200, 7))).neighbors(topn=2)
    assert neighbors.tolist() == [[1, 2], [0, 2], *[[0, 1]] * 198]


@pytest.mark.compiled
@pytest.mark.parametrize("topn", [2, 20])
def test_neighbors_never_hold_all_cosines(topn, monkeypatch):
    monkeypatch.setattr(_search, "_TILE_SIZE", 200)
    items = WordVectors(range(3000), np.random.default_rng(0).normal(size=(3000, 4)))
    items.neighbors(range(100), 2)  # compiling takes memory too
    tracemalloc.start()
    items.neighbors(topn=topn)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 3000**2 / 10


@pytest.mark.parametrize("form", [list, tuple, set, iter, np.array, pd.Series, pd.Index])
def test_among(form):
    expected = [pair for pair in WORDS.most_similar("w1", 200) if pair[0] in ("w3", "w8")]
    assert WORDS.most_similar("w1", among=form(["w8", "new", "w1", "w3", "w8"])) == expected


def test_several_vectors_stand_for_their_mean():
    expected = WORDS.most_similar(V[:2].mean(axis=0))
    assert WORDS.most_similar(WORDS[["w0", "w1"]]) == WORDS.most_similar([V[0], V[1]]) == expected


@pytest.mark.parametrize(
    "query",
    [
        {"positive": "w1"},
        {"negative": ["w1"]},
        {"positive": ["w1", "w2"], "negative": "w3"},
        {"positive": [("w1", 0.3), "w2", V[9]], "negative": [("w3", -2)]},
        {"positive": [(V[4], 2.0)], "negative": V[5]},
    ],
)
def test_arithmetic_is_gensims(query):
    pytest.importorskip("gensim")
    expected = WORDS.to_gensim().most_similar(**query)
    assert WORDS.most_similar(**query) == [(w, pytest.approx(s, abs=1e-6)) for w, s in expected]


def test_a_query_beside_negative_is_positive():
    found = WORDS.most_similar(["w1", "w2"], negative=["w0"])
    assert dict(found) == pytest.approx(dict(WORDS.analogy("w0", "w1", "w2")), abs=1e-6)


def test_doesnt_match_is_gensims():
    pytest.importorskip("gensim")
    theirs = WORDS.to_gensim()
    for words in np.reshape(NAMES, (-1, 5)).tolist():
        assert WORDS.doesnt_match(words) == theirs.doesnt_match(words)
    with pytest.warns(UserWarning, match="'new'"):
        assert WORDS.doesnt_match(["new", *words]) == theirs.doesnt_match(words)


def test_gensims_attributes():
    assert (WORDS.vector_size, WORDS.key_to_index["w3"], list(WORDS.key_to_index)) == (7, 3, NAMES)
    with pytest.raises(TypeError):
        WORDS.key_to_index["new"] = 0


def test_gensim_never_takes_an_id_for_a_row(tmp_path):
    gensim = pytest.importorskip("gensim.models")
    theirs = WordVectors([3, 70, 0, 9], V[:4], [4, 3, 2, 1]).to_gensim()
    theirs.save(str(tmp_path / "kv"))
    loaded = gensim.KeyedVectors.load(str(tmp_path / "kv"))
    for keyed in theirs, loaded, pickle.loads(pickle.dumps(theirs)):
        assert_array_equal(keyed[[3, "3", np.int64(0), 70]], V[[0, 0, 2, 1]])
        assert keyed.most_similar(3) == keyed.most_similar("3")
        assert 1 not in keyed
        with pytest.raises(KeyError):
            keyed[1]
    theirs.save_word2vec_format(str(tmp_path / "text"))
    assert (tmp_path / "text").read_text().startswith("4 7\n3 ")
    assert type(WORDS.to_gensim()) is gensim.KeyedVectors
    with pytest.raises(ValueError, match=r"\[1, '1'\]"):
        WordVectors([1, "1"], V[:2]).to_gensim()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: WORDS.most_similar(), TypeError, "needs a query"),
        (lambda: WORDS.most_similar("w1", positive="w2"), TypeError, "not both"),
        (lambda: WORDS.most_similar(positive=[]), ValueError, "empty"),
        (lambda: WORDS.most_similar(positive=[("w1", np.nan)]), ValueError, "weight"),
        (lambda: WORDS.most_similar(positive=["new"]), KeyError, "'new'"),
        (lambda: WORDS.most_similar(V[:2, :3]), ValueError, "7 finite numbers"),
        (lambda: WORDS.most_similar("w1", among="w2"), TypeError, "among must be"),
        (lambda: WORDS.neighbors(among=pd.DataFrame({"w1": [1]})), TypeError, "among must be"),
        (lambda: WORDS.neighbors("w1"), TypeError, "words must be"),
        (lambda: WORDS.neighbors(["new"]), KeyError, "'new'"),
        (lambda: WORDS.neighbors(topn=0), ValueError, "topn"),
        (lambda: WORDS.doesnt_match("w1 w2"), TypeError, "words must be"),
        (lambda: WORDS.doesnt_match(["new"]), ValueError, "None of the words"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()
