import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from sklearn_sglove import CooccurrenceVectorizer, SimplerGloVe, WordVectors, metrics
from sklearn_sglove.cooccurrence import _counting
from sklearn_sglove.embedding._vectors import _recommending


def orders(seed, n=600, tag=0):
    """Baskets of 60 items on 6 shelves, mostly from one shelf."""
    rng = np.random.default_rng(seed)
    shelves = rng.integers(6, size=(n, 1))
    near = shelves + 6 * np.minimum(rng.geometric(0.2, (n, 3)) - 1, 9)
    return (tag + np.column_stack([near, rng.integers(60, size=n)])).tolist()


def recipe(**options):
    vectorizer = CooccurrenceVectorizer(window="document", weighting="size")
    return make_pipeline(
        vectorizer, SimplerGloVe(**{"n_components": 8, "random_state": 0, **options})
    )


@pytest.fixture(scope="module")
def counts():
    return recipe()[0].fit_transform(orders(0)).cooccurrence


@pytest.fixture(scope="module")
def items(counts):
    return recipe()[1].fit(counts).word_vectors_


@pytest.mark.parametrize("basket", [[0], [7, 13, 13, "unknown"], list(range(50))])
def test_scores_against_plain_matrices(items, counts, basket):
    f = counts.matrix @ np.ones(60)
    weights = (counts.matrix.toarray() / f**0.25) ** 3
    highest = np.sort(weights, axis=1)[:, -30:]
    # Of two that tie for the last place, rounding may keep either.
    weights *= [np.isin(np.arange(60), kept) for kept in items._statistics.companions]
    assert np.sort(weights, axis=1)[:, -30:] == pytest.approx(highest)
    x = np.array([item in basket for item in items], float)
    A = np.sqrt(f / f.sum())[:, None] * np.column_stack([items.vectors, np.ones(60)])
    taste = Ridge(np.square(A).sum() / 100, fit_intercept=False).fit(A, x).predict(A)
    passed_on = (x - taste) * items.word_counts / (items.word_counts + 10) / 2
    scores = np.clip(taste + passed_on @ (weights / weights.sum(axis=1, keepdims=True)), 0, 1)
    expected = {w: s for w, s in zip(items, scores, strict=True) if w not in basket}
    found = items.recommend(basket, 100)
    assert dict(found) == pytest.approx(expected, abs=1e-5)
    assert [score for _, score in found] == sorted(dict(found).values(), reverse=True)


def test_popularity_answers_for_unknown_items(items, counts):
    row_sums = counts.matrix @ np.ones(60)
    assert [item for item, _ in items.recommend(["?"], 3)] == list(
        items.words[np.argsort(-row_sums)[:3]]
    )
    assert items.recommend([]) == items.recommend(["?"])
    assert WordVectors(list("abc"), np.eye(3)).recommend([], among=["c", "b"])[0][0] == "b"


def test_among_filters_and_the_batch_form_agrees(items):
    assert items.recommend([0, 1], 3) == items.recommend([0, 1], 50)[:3]
    stock = pd.Series([0, 6, 12, 59, 58, 1000])
    found = items.recommend({0}, 5, among=stock)
    assert [item for item, _ in found][:2] == [6, 12]
    assert dict(found).keys() == {6, 12, 58, 59}
    assert found[0][1] == pytest.approx(dict(items.recommend([0], 5))[6])
    assert items.recommend([0], among=[]) == []
    some = [[0], [], np.array([1, 7])]
    assert items.recommend_many(iter(some), 4, stock) == [
        items.recommend(b, 4, stock) for b in some
    ]


def test_repeats_in_a_basket_make_no_item_popular(items):
    hoarded = recipe().fit([*orders(0), [59] * 5000])[-1].word_vectors_
    assert hoarded.recommend([])[0][0] == items.recommend([])[0][0] != 59


def test_an_id_is_found_as_a_number_or_as_its_digits(items):
    assert items.recommend(["7", "013"], among=["1", 19]) == items.recommend([7, 13], among=[1, 19])
    assert ("7" in items, "7.5" in items, "٧" in items) == (True, False, False)
    assert items.most_similar("7") == items.most_similar(7)
    as_text = [list(map(str, order)) for order in orders(1)]
    assert metrics.hit_rate_score(items, as_text) == metrics.hit_rate_score(items, orders(1))
    model = recipe().fit(as_text)
    assert_allclose(model.transform([[7, np.int64(13)]]), model.transform([["7", "13"]]))
    both = WordVectors([7, "7"], np.eye(2))
    assert (both[7].tolist(), both["7"].tolist()) == ([1, 0], [0, 1])


def test_counts_add_up_whether_ids_are_numbers_or_text():
    a, b, both = (
        recipe()[0].fit_transform([basket]).cooccurrence
        for basket in ([1, 2], ["2", "1", "3"], [1, "1"])
    )
    assert dict(zip((a + b).words, (a + b).word_counts, strict=True)) == {1: 2, 2: 2, "3": 1}
    assert (a + both).words.tolist() == [1, 2, "1"]


@pytest.mark.parametrize("window", ["document", 10])
def test_baskets_as_texts_or_padded_give_what_lists_do(window):
    lists = [[f"item{item}" for item in order] for order in orders(0)]
    padded = [[*order, "", ""] for order in lists]
    found = []
    for form in lists, list(map(" ".join, lists)), padded, pd.DataFrame(padded):
        counts = CooccurrenceVectorizer(window=window).fit_transform(form).cooccurrence
        found.append(recipe()[1].fit(counts).word_vectors_.recommend(["item0", "item1"], 100))
    assert found == [found[0]] * 4


def test_only_the_first_words_of_texts_have_companions(monkeypatch):
    texts = [" ".join(map(str, order)) for order in orders(0)]
    whole = recipe().fit(texts)[-1].word_vectors_._statistics.companions
    monkeypatch.setattr(_recommending, "_MAX_TEXT_ITEMS", 25)
    items = pickle.loads(pickle.dumps(recipe().fit(texts)[-1].word_vectors_))
    assert items._statistics.companions.tolist() == whole[:25].tolist()
    assert metrics.hit_rate_score(items, orders(1)) > 0.4


def test_a_long_history_counts_one_taste_once():
    """Who has nearly all of one shelf, and a little of another, is shown that other shelf too."""
    items = recipe().fit(orders(0, n=3000))[-1].word_vectors_
    found = items.recommend([*range(0, 48, 6), 1, 7], 3)
    assert 1 in [item % 6 for item, _ in found]


def test_an_item_that_was_always_bought_alone_gets_the_most_popular():
    items = recipe().fit([*orders(0), [99], [99]])[-1].word_vectors_
    assert items.recommend([99]) == items.recommend([])


def test_a_single_item_is_no_basket(items):
    for call in lambda: items.recommend("bread"), lambda: items.recommend_many([1, 2]):
        with pytest.raises(TypeError, match="A basket must be a collection"):
            call()


def test_recommendations_beat_popularity_and_survive_storing(items, tmp_path):
    flat = WordVectors(items.words, 0 * items.vectors, items.word_counts)
    score = metrics.hit_rate_score(items, orders(1))
    assert score > metrics.hit_rate_score(flat, orders(1)) + 0.2
    items.save(tmp_path / "items")
    for loaded in (
        WordVectors.load(tmp_path / "items", mmap=True),
        pickle.loads(pickle.dumps(items)),
    ):
        assert loaded.recommend([3, 9]) == items.recommend([3, 9])
    loaded.vectors = flat.vectors
    assert loaded.recommend([3, 9]) == flat.recommend([3, 9])


def test_what_is_kept_of_the_counts_does_not_depend_on_blocks(monkeypatch):
    monkeypatch.setattr(_recommending, "_SAMPLE_SIZE", 200)
    whole = recipe().fit(orders(0))[1].word_vectors_
    monkeypatch.setattr(_counting, "_BLOCK_PAIRS", 500)
    cut = recipe().fit(orders(0))[1].word_vectors_
    assert cut.pmi(0, 6, unshrink=True) == whole.pmi(0, 6, unshrink=True)
    baskets = [[item] for item in whole]
    assert cut.recommend_many(baskets, 60) == whole.recommend_many(baskets, 60)


def test_unshrunk_pmi_has_the_mean_and_spread_of_the_counts(items, counts):
    pmi, weights = counts.pmi().tocoo(), counts.matrix.data
    pairs = list(zip(items.words[pmi.row], items.words[pmi.col], strict=True))
    found = [items.pmi(a, b) for a, b in pairs]
    for moment in (lambda x: np.average(x, weights=weights), lambda x: np.cov(x, aweights=weights)):
        assert_allclose(moment(found), moment(pmi.data), rtol=0.02)
    assert np.std(found) > 1.1 * np.std([items.pmi(a, b, unshrink=False) for a, b in pairs])
    assert items.pmi(0, [6, 7]) == pytest.approx(items.pmi(0, 6) + items.pmi(0, 7), abs=1e-5)


def test_hit_rate_by_hand():
    items = WordVectors(list("abcd"), [[2, 0], [2, 0], [0, 2], [0, 2]], [1, 1, 1, 1])
    held_out = [["a", "b"], {"c", "d"}, ["a", "c"], ["x", "y"], ["a", "a"], []]
    assert metrics.hit_rate_score(items, held_out, topn=1) == 0.5
    for wrong, error in (
        (["ab"], TypeError),
        ([["a"]], ValueError),
        (pd.DataFrame({"a": [1]}), TypeError),
    ):
        with pytest.raises(error, match="basket"):
            metrics.hit_rate_score(items, wrong)


def test_a_search_tunes_the_pipeline_on_baskets():
    scorer = pickle.loads(pickle.dumps(metrics.make_hit_rate_scorer(5)))
    grid = {"cooccurrencevectorizer__max_features": [8, None]}
    search = GridSearchCV(recipe(), grid, scoring=scorer, cv=2).fit(orders(0))
    assert search.best_index_ == 1
    items = search.best_estimator_[-1].word_vectors_
    assert search.score(orders(1)) == metrics.hit_rate_score(items, orders(1), topn=5)
    with pytest.raises(TypeError, match="ends in a CooccurrenceVectorizer"):
        scorer(search.best_estimator_[-1], orders(1))


def test_retired_items_do_not_lower_the_penalty(counts):
    retired = sum(recipe()[0].fit_transform(orders(1, tag=tag)).cooccurrence for tag in (100, 200))
    alone = recipe()[1].fit(counts).l2_
    assert recipe()[1].fit(0.9**90 * retired + counts).l2_ == pytest.approx(alone, rel=0.01)
    assert recipe(x_max=2e-9)[1].fit(1e-9 * counts).l2_ == pytest.approx(alone, rel=0.05)


def test_hit_rate_takes_a_groupby_as_the_vectorizer_does():
    lines = pytest.importorskip("pandas").DataFrame({"order": [1, 1, 2, 2], "item": list("abac")})
    items = WordVectors(list("abc"), [[1, 0], [1, 0], [0, 1]], [5, 5, 5])
    scores = [
        metrics.hit_rate_score(items, each, topn=1)
        for each in (lines.groupby("order")["item"], [["a", "b"], ["a", "c"]])
    ]
    assert scores[0] == scores[1]


@pytest.mark.parametrize("dtype", [bool, int])
def test_hit_rate_reads_an_array_of_quantities_as_the_vectorizer_does(items, dtype):
    table = np.array([np.bincount(order, minlength=60) for order in orders(1)], dtype)
    assert metrics.hit_rate_score(items, table) == metrics.hit_rate_score(items, orders(1))
