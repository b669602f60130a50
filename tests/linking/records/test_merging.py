from functools import partial
from itertools import combinations, product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from sklearn_sglove.linking._records import _merging
from sklearn_sglove.linking._records._merging import compete
from sklearn_sglove.linking._stream._answers import Answers, must_differ
from tests.records import partition


def merge(chances, threshold=0.5, listed=None, forbidden=None, apart=((), ()), ids=()):
    n = len(chances)
    pairs = np.nonzero(np.tril(np.ones((n, n)) if listed is None else listed, -1))
    answers = Answers.from_triples((a, b, False) for a, b in zip(*apart, strict=True))
    labels = _merging.merge_clusters(
        np.arange(n),
        pairs,
        chances[pairs],
        threshold,
        lambda a, b: chances[a, b],
        forbids=None if forbidden is None else lambda a, b: forbidden[a, b],
        must_differ=partial(must_differ, answers, np.isin(np.arange(n), ids)),
    )
    return partition(labels)


def average_linkage(chances, threshold):
    labels = np.arange(len(chances))
    while len(set(labels)) > 1:
        mean, a, b = max(
            (chances[labels == a][:, labels == b].mean(), a, b)
            for a, b in combinations(set(labels), 2)
        )
        if mean <= threshold:
            break
        labels[labels == a] = b
    return partition(labels)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("threshold", [0.3, 0.6])
def test_merging_is_average_linkage(monkeypatch, seed, threshold):
    # The compiled kernel has its constant built in.
    plain = getattr(_merging._pair_off, "py_func", _merging._pair_off)
    monkeypatch.setattr(_merging, "_pair_off", plain)
    monkeypatch.setattr(_merging, "_SLACK", 0)
    rng = np.random.default_rng(seed)
    chances = np.tril(rng.random((18, 18)) ** 2, -1)
    chances += chances.T
    expected = average_linkage(chances, threshold)
    assert merge(chances, threshold) == expected
    forbidden = np.tril(rng.random((18, 18)) < 0.1, -1)
    forbidden |= forbidden.T
    expected = average_linkage(np.where(forbidden, -np.inf, chances), threshold)
    assert merge(chances, threshold, forbidden=forbidden) == expected
    assert merge(chances, threshold, apart=np.nonzero(np.tril(forbidden))) == expected


def test_rows_with_ids_stay_apart():
    assert merge(np.array([[0, 0, 0], [0.9, 0, 0], [0.6, 0.8, 0]]), ids=[0, 1]) == [0, 1, 1]


@pytest.mark.parametrize(("unlisted", "n_clusters"), [(0.9, 1), (0.01, 2)])
def test_pairs_that_were_no_candidates_are_scored_when_it_matters(unlisted, n_clusters):
    listed = np.kron(np.eye(2), np.ones((5, 5)))
    chances = np.where(listed, 0.99, unlisted)
    listed[5, 0], chances[5, 0] = 1, 0.9
    assert len(set(merge(chances, listed=listed))) == n_clusters


@pytest.mark.parametrize(("n_certain", "n_clusters"), [(2, 2), (3, 1)])
def test_a_few_certain_links_join_large_clusters(n_certain, n_clusters):
    chances = np.kron(np.eye(2), np.ones((30, 30)))
    chances[30 + np.arange(n_certain), np.arange(n_certain)] = 0.975
    assert len(set(merge(chances))) == n_clusters


def over_matchings(links, scores):
    totals, total = np.zeros(len(links)), 0
    for chosen in map(np.array, product([False, True], repeat=len(links))):
        if len(set(links[chosen].flat)) == 2 * chosen.sum():
            weight = np.exp(scores[chosen].sum())
            totals, total = totals + weight * chosen, total + weight
    return totals / total


@pytest.mark.parametrize("seed", range(4))
def test_competition_on_a_tree_equals_a_sum_over_matchings(seed):
    links = np.array([[3, 0], [3, 1], [4, 1], [5, 1], [5, 2], [6, 2]])
    scores, sources = np.random.default_rng(seed).normal(1, 2, 6), np.array([0, 0, 0, 1, 1, 1, 1])
    found = compete(tuple(links.T), scores, sources, np.ones(7, bool), 0.0)
    assert_allclose(found, over_matchings(links, scores), atol=0.02)


def test_links_to_other_sources_or_to_none_are_no_rivals():
    pairs, scores = (np.array([1, 2, 3, 4]), np.zeros(4, np.int64)), np.array([1.0, 2, 3, 4])
    found = compete(pairs, scores, np.array([0, 1, 2, -1, -1]), np.ones(5, bool), 0.0)
    assert_allclose(found, expit(scores))


def test_a_doubtful_link_gains_where_most_rows_have_a_match():
    pairs, scores = (np.arange(50, 100), np.arange(50)), np.append(np.full(49, 8.0), -1)
    assert compete(pairs, scores, np.arange(100) // 50, np.ones(100, bool), 0.97)[-1] > 0.9
