"""The scorer's kernels, each against a plain reference."""

from importlib.resources import files

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from sklearn_sglove import RecordLinker, pairs
from sklearn_sglove._tables import Table
from sklearn_sglove.pairs import IMPLAUSIBLE, Rows, Visibility, shipped_network
from sklearn_sglove.pairs._records._scorer import _feature, _network, _summary
from sklearn_sglove.pairs._records._scorer._alignment import CELL_INPUTS, align_cells
from sklearn_sglove.pairs._records._scorer._graph import LinkGraph, View
from tests.pairs.common import column, fit
from tests.records import people


def aligned(X, items, antecedents):
    features = fit([pairs.Fields()], X)
    encoded = features.encode(Table.read(X))
    rows = Rows(features).extended(encoded, slice(0, len(X)), Visibility.WHOLE_TABLE)
    ends = np.array([items, antecedents], np.int64)
    out = np.zeros((len(X[0]), len(items), len(CELL_INPUTS)), np.float32)
    out[:, :, CELL_INPUTS.index("missing")] = 1
    align_cells(rows.stores[0], *ends, rows.compare(*ends), out)
    return dict(zip(CELL_INPUTS, out[0].T, strict=True))


def test_leftovers_equal_a_plain_reference():
    # No two of these words have a letter in common, so each matches only itself.
    rng, vocabulary = np.random.default_rng(0), ["abc", "def", "ghij", "kl", "mnop", "qrs", "123"]
    cells = sorted({tuple(rng.permutation(vocabulary)[: rng.integers(1, 5)]) for _ in range(30)})
    items, antecedents = np.tril_indices(len(cells), -1)
    found = aligned(column(map(" ".join, cells)), items, antecedents)
    counts = {word: sum(word in cell for cell in cells) for word in vocabulary}

    def side(own, other):
        left = [word for word in own if word not in other]
        return {
            "words": np.log1p(len(left)),
            "least_count": np.log(min([counts[word] for word in left], default=1)) / 3,
            "most_count": np.log(max([counts[word] for word in left], default=1)) / 3,
            "number": "123" in left,
            "first": own[0] in left,
            "last": own[-1] in left,
            "short": "kl" in left,
        }

    for k, (i, j) in enumerate(zip(items, antecedents, strict=True)):
        a, b = side(cells[i], cells[j]), side(cells[j], cells[i])
        for name in a:
            both = sorted([found[f"more_{name}"][k], found[f"less_{name}"][k]])
            assert_allclose(both, sorted([a[name], b[name]]), atol=0.04)
        places = [cells[j].index(word) for word in cells[i] if word in cells[j]]
        assert found["reordered"][k] == (places != sorted(places))
    assert (found["more_rarity"] >= found["less_rarity"]).all()


def test_the_common_subsequence_equals_a_plain_reference():
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list("abcd"), n)) for n in (1, 2, 5, 9, 30, 62, 63, 64, 90)]

    def longest(a, b):
        table = np.zeros((len(a) + 1, len(b) + 1))
        for i, j in np.ndindex(len(a), len(b)):
            table[i + 1, j + 1] = max(
                table[i, j] + (a[i] == b[j]), table[i, j + 1], table[i + 1, j]
            )
        return table[-1, -1] / min(len(a), len(b))

    items, antecedents = np.tril_indices(len(texts), -1)
    expected = [
        longest(texts[i][:63], texts[j][:63]) for i, j in zip(items, antecedents, strict=True)
    ]
    assert_allclose(aligned(column(texts), items, antecedents)["subsequence"], expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("a", "b", "way"),
    [
        ("mill street", "mill st", "shortened"),
        ("alder ltd", "alder limited", "shortened"),
        ("j smith", "john smith", "initials"),
        ("oak hill farm", "oakhill farm", "joined"),
        ("tv lc-52d", "tv lc52d", "joined"),
        ("nhs trust", "national health service trust", "acronym"),
        ("ann graner", "ann garner", "respelled"),
        ("анна иванова", "анна ивонова", "respelled"),
    ],
)
def test_a_word_that_is_written_otherwise_is_not_left_over(a, b, way):
    found = aligned(column([a + " x", "y " + b]), [1, 0], [0, 1])
    ways = "shortened", "initials", "joined", "acronym", "respelled"
    assert [name for name in ways if found[name].all()] == [way]
    assert_allclose([found["more_words"], found["less_words"]], np.log(2), rtol=1e-6)


def test_another_number_is_left_over_and_a_word_in_another_column_is_not():
    found = aligned(column(["flat 101", "flat 102"]), [1], [0])
    assert found["less_number"] == 1
    assert found["near_numbers"] == pytest.approx(2 / 3)
    found = aligned([{"a": "ann", "b": "lee"}, {"a": "lee", "b": "ann"}], [1], [0])
    assert (found["more_words"], found["less_elsewhere"]) == (0, 1)


def around(links, view, i, j, score):
    """Return the inputs of one pair, with the item's side first."""

    def squash(x):
        return x / np.sqrt(9 + x * x)

    def neighbours(row):
        last = (
            max(i, view.n_whole - 1)
            if row == i
            else min(max(i, view.n_whole - 1), view.detached - 1)
        )
        found = {a + b - row: z for (a, b), z in links.items() if row in (a, b) and a <= last}
        return {
            other: z
            for other, z in found.items()
            if view.kinds[other] not in view.kinds[[i, j]] and other not in view.removed
        }

    def side(own, theirs, source):
        rival = max(own.values(), default=IMPLAUSIBLE)
        unshared = max(
            [IMPLAUSIBLE, *(min(z, -theirs.get(k, IMPLAUSIBLE)) for k, z in own.items())]
        )
        odds = sum(np.exp(z) for k, z in own.items() if view.sources[k] == source != 0)
        return [
            *(rival / 6, squash(score - rival), unshared / 6, squash(score - unshared)),
            *(squash(2 * rival), np.log1p(expit(list(own.values())).sum())),
            (score - np.log(1 + np.exp(score) + odds)) / 6,
        ]

    a, b = neighbours(i), neighbours(j)
    shared = sum(expit(a[k]) * expit(b[k]) for k in a.keys() & b.keys())
    bridge = max([IMPLAUSIBLE, *(min(a[k], b[k]) for k in a.keys() & b.keys())])
    totals = sorted(expit(list(each.values())).sum() for each in (a, b))
    rest = [score / 6, squash(2 * score), bridge / 6, np.log1p(shared)]
    rest += [shared / (total + 0.5) for total in totals]
    return side(a, b, view.sources[j]), side(b, a, view.sources[i]), rest


@pytest.mark.parametrize(("n_whole", "detached"), [(20, 20), (0, 20), (8, 20), (8, 14)])
def test_the_links_around_a_pair_equal_a_plain_reference(n_whole, detached):
    rng = np.random.default_rng(n_whole + detached)
    later, earlier = np.nonzero(np.tril(rng.random((20, 20)) < 0.4, -1)[:, :detached])
    scores, graph = rng.uniform(-6, 6, (len(later), 2)).astype(np.float32), LinkGraph()
    for part in later < 10, later >= 10:
        graph = graph.extended(later[part], earlier[part], scores[part])
    view = View(
        rng.integers(15, size=20), rng.integers(3, size=20), n_whole, detached, np.array([3])
    )
    links = dict(zip(zip(later, earlier, strict=True), scores[:, 1], strict=True))
    items, antecedents = np.array(np.nonzero(np.tri(20, detached, -1))).copy()
    own = rng.normal(0, 3, len(items)).astype(np.float32)
    found = graph.inputs(view, items, antecedents, own, 1)
    for row, i, j, score in zip(found, items, antecedents, own, strict=True):
        a, b, rest = around(links, view, i, j, score)
        is_swapped = i < n_whole and a[0] > b[0]
        if (view.sources[i] == 0) != (view.sources[j] == 0):
            is_swapped = view.sources[j] == 0
        assert_allclose(row, (b + a if is_swapped else a + b) + rest, atol=1e-5)


@pytest.mark.parametrize("n_rows", [0, 1, 7, 8, 19])
@pytest.mark.parametrize("floor", [0, -np.inf])
def test_a_layer_equals_numpy_and_depends_on_no_other_row(n_rows, floor):
    rng = np.random.default_rng(0)
    inputs, layer = rng.normal(size=(n_rows, 5)), rng.normal(size=(6, 32)).astype(np.float32)
    found = _network.dense(inputs, layer, floor)
    assert_allclose(found, np.maximum(inputs @ layer[:-1] + layer[-1], floor), atol=1e-5)
    assert_array_equal(_network.dense(inputs[1:], layer, floor), found[1:])


def test_pooling_equals_numpy():
    rng = np.random.default_rng(0)
    cells, units = (
        np.zeros((3, 9, len(CELL_INPUTS)), np.float32),
        rng.random((3, 9, 32), np.float32),
    )
    cells[:, :, 0] = is_missing = rng.random((3, 9)) < 0.5
    cells[:, :, CELL_INPUTS.index("one_sided")] = has_one = is_missing & (rng.random((3, 9)) < 0.5)
    readouts, evidence = rng.random((3, 32), np.float32), np.empty((3, 9), np.float32)
    pooled = np.zeros((9, 70), np.float32)
    for k in range(3):
        _network._pool(cells[k], units[k], readouts[k], pooled, evidence[k])
    seen, expected = (
        units * (~is_missing | has_one)[..., None],
        np.einsum("cpu,cu->cp", units, readouts),
    )
    assert_allclose(evidence, 4 * expected * ~is_missing, rtol=1e-5)
    both = [seen.sum(axis=0) / 2, seen.max(axis=0), evidence.sum(axis=0)[:, None] / 4]
    assert_allclose(pooled[:, :65], np.hstack(both), rtol=1e-5)


def test_the_means_of_a_summary_equal_numpy():
    rng = np.random.default_rng(0)
    cells, weights = rng.random((2, 30, 5), np.float32), rng.uniform(0.1, 1, 30)
    cells[:, :, 0] = rng.random((2, 30)) < 0.3
    counted = weights * (1 - cells[:, :, 0])
    found = _summary._cell_means(cells, weights)
    means = np.einsum("cp,cpk->ck", counted, cells) / (counted.sum(axis=1)[:, None] + 1)
    assert_allclose(found[:, 1:-1], means[:, 1:], rtol=1e-5)
    assert_allclose(found[:, 0], 1 - counted.sum(axis=1) / weights.sum(), atol=1e-3)


def test_each_rows_two_best_scores_equal_a_sort():
    rng = np.random.default_rng(0)
    ends, scores = np.array(np.tril_indices(6, -1)), rng.normal(size=15)
    top = np.full((6, 2), -np.inf)
    _summary._two_best(ends, scores, top)
    assert_array_equal(top, [np.sort(scores[(ends == k).any(axis=0)])[:-3:-1] for k in range(6)])


def test_the_shipped_network_is_small_and_holds_only_its_layers():
    path = files(_network.__package__) / "network.sglove"
    weights = shipped_network().layers
    assert weights.keys() == _network.LAYERS.keys()
    assert len(path.read_bytes()) < sum(each.nbytes for each in weights.values()) + 4000 < 10**6


def test_a_table_beyond_the_size_of_training_is_shown_on_that_scale(monkeypatch):
    rows, look = people(300)[0], _network.AdaptedNetwork.first_look

    def highest_inputs():
        seen = []

        def recorded(self, cells, whole):
            seen.append([*cells.max(axis=(0, 1), initial=0), *whole.max(axis=0, initial=0)])
            return look(self, cells, whole)

        monkeypatch.setattr(_network.AdaptedNetwork, "first_look", recorded)
        RecordLinker().fit(rows)
        return np.max(seen, axis=0)

    usual = highest_inputs()
    monkeypatch.setattr(_feature, "MOST_ROWS", 30)
    names = [*CELL_INPUTS, *_network.ROW_INPUTS]
    is_rarity = np.isin(names, ["same*rarity", "typo*rarity", "rarest_word", "rarest_code"])
    assert usual[is_rarity].min() > 0
    factors = np.where(is_rarity, np.log(30) / np.log(len(rows)), 1)
    assert_allclose(highest_inputs(), usual * factors, rtol=0.02)


def test_identical_rows_stay_certain_in_a_table_beyond_the_size_of_training(monkeypatch):
    monkeypatch.setattr(_feature, "MOST_ROWS", 10)
    codes = [f"part {k * 7919}" for k in range(300)]
    scores = RecordLinker().fit([*codes, codes[0]]).matches()["probability"]
    assert max(scores) == pytest.approx(expit(16), abs=1e-7)
