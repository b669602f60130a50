"""`candidates`, `cannot_link`, and the agreement of every way to feed a stream under them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from sklearn_sglove import LeftLinkClusterer, pairs
from sklearn_sglove.linking._stream import _candidates
from sklearn_sglove.linking._stream._cannot_link import CannotLinkIndex
from sklearn_sglove.pairs import Rows
from tests.linking.reference import soft_maximum
from tests.linking.stream.common import KEYS, VETO, far_apart, fitted, records

SETTINGS = [
    {"candidates": KEYS, "max_candidates": 3},
    {"candidates": KEYS, "window": 4, "hidden_units": 3, "gamma": 0.4, "new_cluster_bias": 0},
    {"cannot_link": VETO, "gamma": 0},
    {"cannot_link": VETO, "window": 5},
    {"cannot_link": VETO, "candidates": KEYS, "max_candidates": 2},
    {"window": 6, "hidden_units": 40, "gamma": 0.4, "new_cluster_bias": 0},
]


@pytest.mark.parametrize(("window", "cap"), [(None, 50), (None, 2), (3, 2)])
def test_just_the_latest_matches_and_the_window_are_compared(window, cap, small_batches):
    X, _ = records(1)
    links = fitted(candidates=KEYS, window=window, max_candidates=cap, gamma=1).links(X)
    for i in range(len(X)):
        expected = {i, *range(max(i - (window or 0), 0), i)}
        for wanted in X["code"][i], X["refers"][i]:
            expected |= set([j for j in range(i) if X["code"][j] == wanted][-cap:])
        assert set(links[i].indices) == expected


@pytest.mark.parametrize("options", SETTINGS)
def test_labels_equal_a_plain_greedy_pass(options):
    X, _ = records(1)
    model = fitted(**options)
    labels = model.cluster(X)
    compared = model.set_params(gamma=1).links(X)
    scores = np.log(compared.toarray() + 1e-300) - np.log(compared.diagonal())[:, None]
    expected = []
    for i in range(len(X)):
        clusters = {"new": [0.0]}
        for j in sorted(set(compared[i].indices) - {i}, reverse=True):
            clusters.setdefault(expected[j], []).append(scores[i, j])
        if "cannot_link" in options:
            for j in np.flatnonzero(X["source"][:i] == X["source"][i]):
                clusters.pop(expected[j], None)
        best = max(clusters, key=lambda c: soft_maximum(clusters[c], options.get("gamma", 0.4)))
        expected.append(max(expected, default=-1) + 1 if best == "new" else best)
    assert_array_equal(labels, expected)
    assert len(set(expected)) < 60


@pytest.mark.filterwarnings("ignore:Row . has the id")
@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("options", SETTINGS)
def test_a_stream_agrees_whole_in_chunks_row_by_row_and_pickled(options, seed):
    X, y = records(seed)
    model, rng = fitted(**options), np.random.default_rng(seed)
    assert_array_equal(model.stream().add(X), model.cluster(X))
    given = np.where(rng.random(len(X)) < 0.2, y + 1000, None)
    given[0] = 1008
    expected = model.stream().add(X, given, return_links=True)

    stream, parts = model.stream(), []
    for rows in np.split(np.arange(len(X)), np.sort(rng.choice(range(1, 70), 6, replace=False))):
        parts.append(stream.add(X.iloc[rows], given[rows], return_links=True))
        stream = pickle.loads(pickle.dumps(stream))
    assert_array_equal(np.hstack(parts), expected)

    stream = model.stream()
    for k, row in enumerate(X.to_dict("records")):
        peeked = stream.peek([row, row], return_links=True)
        placed = stream.add(row, given[k : k + 1], return_links=True)
        assert_array_equal(np.ravel(placed), np.array(expected)[:, k])
        if given[k] is None:
            assert peeked.labels[1] == (placed.labels[0] if placed.antecedents[0] >= 0 else -1)
            assert (peeked.antecedents[1], peeked.probabilities[1]) == tuple(np.ravel(placed)[1:])


@pytest.mark.parametrize("options", SETTINGS[2:5])
def test_a_failed_add_changes_nothing(options, monkeypatch, small_batches):
    X, _ = records(1)
    model = fitted(**options)
    stream = model.stream()
    first = stream.add(X[:20])
    calls = iter(range(15, -1, -1))
    with monkeypatch.context() as patch:
        patch.setattr(CannotLinkIndex, "forbidden", lambda *_: [] * (1 // next(calls)))
        with pytest.raises(ZeroDivisionError):
            stream.add(X[::-1])
    assert_array_equal(np.append(first, stream.add(X[20:])), model.cluster(X))


def test_cannot_link_under_a_window_frees_dead_clusters():
    stream, sizes = fitted(cannot_link=VETO, window=5).stream(), []
    for seed in range(12):
        stream.add(records(seed)[0])
        sizes.append(len(pickle.dumps(stream)))
    assert max(sizes) < 1.3 * min(sizes)


def test_candidates_lift_the_limit_on_rows(monkeypatch):
    monkeypatch.setattr(_candidates, "MAX_ROWS_COMPARED", 10)
    assert len(fitted(candidates=KEYS).cluster(records(1)[0])) == 70
    with pytest.raises(ValueError, match=r"`window`.*`candidates`"):
        fitted()


def test_only_same_can_be_indexed():
    with pytest.raises(TypeError, match="only Same and Nearest can be indexed"):
        fitted(candidates=[pairs.Gap("value")])


@pytest.mark.parametrize("window", [None, 5])
@pytest.mark.parametrize(
    "vetoes",
    [
        [pairs.Same("refers", "code")],
        [pairs.Overlap("source"), pairs.Latest("refers")],
        [pairs.Function(far_apart, columns="refers"), *VETO],
        [pairs.Cross(pairs.Same("source"), pairs.Recency())],
    ],
)
def test_every_kind_of_veto_equals_a_check_of_each_member(vetoes, window):
    X, _ = records(1)
    model = fitted(cannot_link=vetoes, window=window, gamma=0)
    fires = np.zeros((len(X), len(X)), bool)
    for veto in vetoes:
        couples, values = LeftLinkClusterer(pair_features=[veto]).fit(records(0)[0]).pair_values(X)
        fires[tuple(couples.T)] |= values[:, 0] != 0
    couples, values = model.pair_values(X)
    scores, expected = values @ model.coef_ + model.intercept_, []
    for i in range(len(X)):
        forbidden = {expected[j] for j in np.flatnonzero(fires[i])}
        own = couples[:, 0] == i
        links = [(s, j) for s, j in zip(scores[own], couples[own, 1], strict=True) if s > 0]
        links = [link for link in links if expected[link[1]] not in forbidden]
        expected.append(expected[max(links)[1]] if links else max(expected, default=-1) + 1)
    assert_array_equal(model.cluster(X), expected)
    assert expected != model.set_params(cannot_link=None).cluster(X).tolist()


@pytest.mark.parametrize(
    "veto", [pairs.Same("source"), pairs.Function(far_apart, columns="refers")]
)
def test_the_work_for_a_row_does_not_grow_with_its_cluster(veto, monkeypatch):
    model, n_compared, compare = fitted(cannot_link=[veto], window=3), [], Rows.compare

    def counting(rows, items, *rest):
        n_compared.append(len(items))
        return compare(rows, items, *rest)

    monkeypatch.setattr(Rows, "compare", counting)
    X = pd.DataFrame({"value": 1.0, "code": 1.0, "refers": 1, "source": range(300)})
    assert_array_equal(model.cluster(X), 0)
    assert sum(n_compared) <= 4 * len(X)


class Masked:
    def __init__(self, value):
        self.value = value

    def __repr__(self):
        return "***"


def test_members_that_print_alike_are_each_checked():
    def far(items, antecedents):
        return [
            abs(a.value - b.value) > 1 for a, b in zip(items["v"], antecedents["v"], strict=True)
        ]

    X = [{"key": 1, "v": Masked(k)} for k in range(3)]
    rules = {"pair_features": [pairs.Same("key")], "cannot_link": [pairs.Function(far)]}
    assert_array_equal(LeftLinkClusterer(**rules).fit_predict(X), [0, 0, 1])
