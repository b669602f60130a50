from functools import partial
from itertools import combinations

import numpy as np
import pytest

from sklearn_sglove.linking._records import _merging
from sklearn_sglove.linking._stream._answers import Answers, must_differ
from tests.records import partition


def merge(
    chances, threshold=0.5, listed=None, forbidden=None, apart=((), ()), ids=(), scores_others=True
):
    n = len(chances)
    pairs = np.nonzero(np.tril(np.ones((n, n)) if listed is None else listed, -1))
    answers = Answers.from_triples((a, b, False) for a, b in zip(*apart, strict=True))
    forbids = _merging.Forbids(lambda a, b: forbidden[a, b], lambda a, b: forbidden[a][:, b].any())
    labels = _merging.merge_clusters(
        np.arange(n),
        pairs,
        chances[pairs],
        threshold,
        (lambda a, b: chances[a, b]) if scores_others else None,
        forbids=None if forbidden is None else forbids,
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


def test_without_a_way_to_score_other_pairs_one_link_joins_two_clusters():
    listed = np.kron(np.eye(2), np.ones((5, 5)))
    listed[5, 0] = 1
    assert len(set(merge(0.9 * listed, listed=listed))) == 2
    assert len(set(merge(0.9 * listed, listed=listed, scores_others=False))) == 1


@pytest.mark.parametrize("n_clusters", [1, 2])
def test_large_clusters_are_checked_as_sets(n_clusters):
    chances, forbidden = (
        0.5 + 0.4 * np.kron(np.eye(2), np.ones((80, 80))),
        np.zeros((160, 160), bool),
    )
    forbidden[150, 3] = forbidden[3, 150] = n_clusters == 2
    assert len(set(merge(chances, 0.4, forbidden=forbidden))) == n_clusters
