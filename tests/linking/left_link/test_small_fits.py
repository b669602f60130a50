"""Fits on a few labelled records, and on labels that miss some matches."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sklearn_sglove import LeftLinkClusterer, metrics, pairs

SYLLABLES = [consonant + vowel for consonant in "bdklmnrst" for vowel in "aeiou"]


def people(n_people, seed):
    """Return about three records of each person, with typos and gaps, and who each is."""
    rng, words = np.random.default_rng(seed), np.random.default_rng(0).choice(SYLLABLES, (400, 3))
    sizes = {"first": 60, "last": 200, "street": 400, "town": 30, "job": 20}
    truth = [
        {k: "".join(words[rng.integers(n)]) for k, n in sizes.items()} for _ in range(n_people)
    ]

    def typed(word):
        draw, at = rng.random(), rng.integers(len(word))
        return None if draw < 0.05 else word[:at] + word[at + 1 :] if draw < 0.15 else word

    y = rng.integers(n_people, size=3 * n_people)
    return [{key: typed(word) for key, word in truth[person].items()} for person in y], y


def f1(model, X, y):
    return metrics.pairwise_precision_recall_fscore(y, model.cluster(X)).fscore


@pytest.mark.compiled
@pytest.mark.parametrize("among_others", [False, True])
def test_twenty_labelled_entities_serve_a_larger_table(among_others):
    test, scores = people(300, 99), []
    for seed in range(4):
        X, y = people(60 if among_others else 20, seed)
        model = LeftLinkClusterer(random_state=seed, n_jobs=1).fit(X, np.where(y < 20, y, None))
        scores.append(f1(model, *test))
    assert min(scores) > 0.93


@pytest.mark.compiled
@pytest.mark.parametrize("features", ["auto", [pairs.Similarity(["first", "last", "street"])]])
def test_labels_that_miss_matches_collapse_under_no_seed(features):
    (X, y), test = people(57, 1), people(57, 2)
    y = np.where(np.random.default_rng(0).random(len(y)) < 0.4, 100 + np.arange(len(y)), y)
    for seed in range(20):
        model = LeftLinkClusterer(pair_features=features, random_state=seed, n_jobs=1).fit(X, y)
        assert f1(model, *test) > 0.6


def test_labels_that_the_features_cannot_explain_link_nothing():
    X, y = people(57, 1)
    model = LeftLinkClusterer(random_state=0).fit(X, np.random.default_rng(0).permutation(y))
    assert len(set(model.cluster(people(57, 2)[0]))) > 150


@pytest.mark.compiled
def test_a_good_fit_on_many_rows_is_left_as_the_steps_made_it(monkeypatch):
    X, y = people(170, 1)
    model = LeftLinkClusterer(random_state=0)
    weights = [*model.fit(X, y).coef_, model.intercept_]
    monkeypatch.setattr("sklearn_sglove.linking._left_link._from_labels.MAX_ROWS", 0)
    assert_array_equal([*model.fit(X, y).coef_, model.intercept_], weights)
