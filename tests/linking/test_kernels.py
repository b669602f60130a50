import itertools
from collections import defaultdict

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from sklearn_sglove.linking._left_link._from_labels import adagrad_steps, item_gradient
from sklearn_sglove.linking._stream._candidates import PairLister
from sklearn_sglove.linking._stream._decoding import decode
from sklearn_sglove.linking._stream._link_model import LinkModel, score_pairs
from tests.linking.reference import greedy_labels, item_loss


def no_layer(weights):
    return np.empty((len(weights), 0), np.float32)


def loss_and_gradient(values, gold, weights, gamma, margin):
    gradient = np.empty(len(weights))
    values = np.ascontiguousarray(values, dtype=np.float32)
    layer = no_layer(weights)
    loss = item_gradient(values, gold, 0, len(gold), weights, layer, gamma, margin, gradient, layer)
    return loss, gradient


def join(labels, scores, gamma):
    """Return the label of an item with these links to rows with these labels."""
    n = len(labels)
    labels = np.array([*labels, -1])
    batch = PairLister(None, 0, n, [], 1, 10).batch(np.array([n]))
    decode(*batch, np.array(scores, dtype=float), gamma, 0.0, labels, 0, -1)
    return labels[-1]


@pytest.mark.parametrize("gamma", [0.0, 0.2, 1.0])
@pytest.mark.parametrize("margin", [0.0, 1.0])
@pytest.mark.parametrize("gold", [[], [0, 0, 0], [0, 1, 0, 1, 1, 0], [1, 1]])
def test_gradient_equals_finite_differences(gamma, margin, gold):
    rng = np.random.default_rng(0)
    gold = np.array(gold, dtype=bool)
    values = rng.normal(size=(4, len(gold))).astype(np.float32)
    weights = rng.normal(size=5)

    def reference(weights):
        return item_loss(weights[:-1] @ values + weights[-1], gold, gamma, margin)

    loss, gradient = loss_and_gradient(values, gold, weights, gamma, margin)
    slopes = [(reference(weights + h) - reference(weights - h)) / 2e-6 for h in 1e-6 * np.eye(5)]
    assert loss == pytest.approx(reference(weights), abs=1e-12)
    assert_allclose(gradient, slopes, atol=1e-7)


def test_zero_temperature_is_the_limit_even_among_ties():
    values = np.random.default_rng(0).normal(size=(3, 5))
    gold = np.array([1, 0, 1, 0, 0], dtype=bool)
    cold, cool = (loss_and_gradient(values, gold, np.zeros(4), g, 1.0) for g in (0.0, 1e-9))
    assert cold[0] == pytest.approx(cool[0])
    assert_allclose(cold[1], cool[1])


def test_huge_scores_give_a_finite_loss():
    gold = np.array([True, False])
    loss, gradient = loss_and_gradient([[-1, 1]], gold, np.array([1e6, 0.0]), 1e-3, 1.0)
    assert loss == pytest.approx(2e6 + 1)
    assert_allclose(gradient, [2, 0])


@pytest.mark.parametrize(("n_items", "n_clusterings"), [(2, 2), (4, 15), (7, 877)])
def test_probability_of_a_clustering_is_the_sum_over_its_link_trees(n_items, n_clusterings):
    scores = np.random.default_rng(0).normal(size=(n_items, n_items)).astype(np.float32)
    # An item's link to itself stands for the dummy.
    link = [softmax(np.append(scores[item, :item], 0.0)) for item in range(n_items)]
    by_trees = defaultdict(float)
    for tree in itertools.product(*(range(item + 1) for item in range(n_items))):
        labels = []
        for item, antecedent in enumerate(tree):
            labels.append(item if antecedent == item else labels[antecedent])
        by_trees[tuple(labels)] += np.prod([link[item][to] for item, to in enumerate(tree)])

    total = 0.0
    for labels, expected in by_trees.items():
        loss = 0.0
        for item, label in enumerate(labels):
            gold = np.array(labels[:item]) == label
            loss += loss_and_gradient([scores[item, :item]], gold, np.eye(2)[0], 1.0, 0.0)[0]
        assert np.exp(-loss) == pytest.approx(expected)
        total += np.exp(-loss)
    assert len(by_trees) == n_clusterings
    assert total == pytest.approx(1)


def test_adagrad_steps_by_hand():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(3, 7)).astype(np.float32)
    gold = np.array([1, 0, 0, 0, 0, 1, 1], dtype=bool)
    offsets, order = np.array([0, 2, 4, 7]), np.array([2, 0, 1])
    weights, squares = rng.normal(size=4), np.zeros(4)

    expected, sums, total = weights.copy(), squares.copy(), 0.0
    for item in order:
        own = slice(offsets[item], offsets[item + 1])
        loss, gradient = loss_and_gradient(values[:, own], gold[own], expected, 0.5, 1.0)
        total += 2 * loss + 0.3 / 2 * expected[:-1] @ expected[:-1]
        gradient = 2 * gradient + 0.3 * np.append(expected[:-1], 0)
        sums += gradient**2
        expected -= 0.1 * gradient / np.sqrt(sums + 1e-8)

    state = weights, squares, no_layer(weights), no_layer(weights)
    loss = adagrad_steps(values, gold, offsets, order, 2.0, *state, 0.5, 1.0, 0.3, 0.1)
    assert_allclose(weights, expected)
    assert_allclose(squares, sums)
    assert loss == pytest.approx(total)


def test_a_score_has_the_same_bits_in_any_batch():
    rng = np.random.default_rng(0)
    values, weights = rng.normal(size=(37, 101)).astype(np.float32), rng.normal(size=38)
    whole, alone = np.empty(101), np.empty(101)
    score_pairs(values, weights, no_layer(weights), whole)
    for pair in range(101):
        score_pairs(
            values[:, pair : pair + 1].copy(), weights, no_layer(weights), alone[pair : pair + 1]
        )
    assert_array_equal(whole, alone)
    assert_allclose(whole, weights[:-1] @ values + weights[-1])


def test_three_weak_links_beat_one_strong_link_unless_gamma_is_zero():
    scores = np.log(np.array([0.2, 0.2, 0.2, 0.3]) / 0.1)
    assert join([5, 5, 5, 8], scores, 1.0) == 5
    assert join([5, 5, 5, 8], scores, 0.0) == 8


@pytest.mark.parametrize("gamma", [0.0, 1.0])
def test_ties_go_to_the_dummy_and_then_to_the_most_recent_member(gamma):
    assert join([5, 8], [0, 0], gamma) == -1
    assert join([5, 8], [1, 1], gamma) == 8
    assert join([5, 8, 5], [1, 1, -1000], gamma) == 5


def test_clusters_with_large_ids_keep_their_own_sums():
    labels = [index << 52 for index in range(200)] + [7 << 52]
    assert join(labels, np.ones(201), 1.0) == 7 << 52


@pytest.mark.parametrize("gamma", [0.0, 0.3, 1.0])
@pytest.mark.parametrize("window", [None, 1, 6])
@pytest.mark.parametrize("dummy", [0.0, 1.0])
def test_decoding_equals_the_reference(gamma, window, dummy):
    scores = np.random.default_rng(0).normal(-1, 1.5, size=(50, 50))
    # Whole numbers make ties, which only gamma=0 computes exactly.
    scores = scores if gamma else scores.round()
    batch = PairLister(window, 0, 50, [], 1, 10).batch(np.arange(50))
    labels = np.full(50, -1)
    link_scores = scores[batch.pair_items(), batch.antecedents]
    n_clusters = decode(*batch, link_scores, gamma, dummy, labels, 0, 0)
    assert_array_equal(labels, greedy_labels(scores, gamma, dummy, window))
    assert n_clusters == len(set(labels))


@pytest.mark.parametrize("window", [None, 4])
def test_batches_are_bounded_and_hold_every_pair_once(window):
    reach, found = PairLister(window, 3, 20, [], 1, 10), []
    for run in reach.split(np.arange(3, 23)):
        batch = reach.batch(run)
        assert len(batch.antecedents) <= 10 or len(run) == 1
        found += zip(batch.pair_items(), batch.antecedents, strict=True)
    assert found == [
        (item, antecedent)
        for item in range(3, 23)
        for antecedent in range(3, min(item, 20))
        if window is None or min(item, 20) - antecedent <= window
    ]


@pytest.mark.parametrize("gamma", [0.01, 1.0])
def test_probabilities_equal_a_softmax_with_the_dummy(gamma):
    scores, offsets = np.random.default_rng(0).normal(size=9), np.array([0, 0, 4, 9])
    model = LinkModel(np.zeros(1), no_layer([0]), gamma, 0.5)
    links, starts = model.probabilities(offsets, scores)
    for k, own in enumerate(map(slice, offsets[:-1], offsets[1:])):
        assert_allclose([*links[own], starts[k]], softmax(np.append(scores[own], 0.5) / gamma))
