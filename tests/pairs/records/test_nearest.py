import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_sglove import pairs
from sklearn_sglove._runtime import first_copies
from sklearn_sglove._tables import Table
from sklearn_sglove.pairs import Rows, Visibility, _key_index
from sklearn_sglove.pairs._neighbour_lists import _by_later_row
from sklearn_sglove.pairs._records._nearest import (
    _keep_largest,
    _list_entries,
    _shortlist,
    _sort_distinct,
)
from sklearn_sglove.pairs._records._normalised_text import CellStore, term_counts
from tests.pairs.common import column, fit, load, reference, values
from tests.records import people


def neighbours(rows):
    counts, found = rows.stores[0].matches(np.arange(rows.end), 0)
    return set(zip(np.repeat(np.arange(rows.end), counts).tolist(), found.tolist(), strict=True))


def whole(features, X):
    encoded = features.encode(Table.read(X))
    return Rows(features).extended(encoded, slice(0, len(X)), Visibility.WHOLE_TABLE)


@pytest.mark.parametrize("k", [1, 2, 17, 39])
def test_the_largest_move_to_the_front(k):
    found = np.random.default_rng(k).permutation(50)
    expected = np.sort(found[:40])[-k:]
    _keep_largest(found, 40, k)
    assert_array_equal(np.sort(found[:k]), expected)


@pytest.mark.parametrize("n", [0, 1, 40, 256, 257, 900])
def test_keys_are_sorted_without_repeats(n):
    found = np.random.default_rng(n).integers(n + 1, size=2 * n)
    expected = np.unique(found[:n])
    assert_array_equal(found[: _sort_distinct(found, n)], expected)


@pytest.mark.parametrize("n", [0, 1, 300])
def test_first_copies_equal_a_scan(n):
    keys = np.random.default_rng(0).integers(-50, 50, n)
    assert first_copies(keys).tolist() == [keys.tolist().index(key) for key in keys]


def test_each_pair_is_listed_once_with_its_later_row():
    found = [(4, 0), (4, 0), (4, 3), (6, 3), (6, 5), (6, 5)]
    offsets, earlier = np.empty(6, np.int64), np.empty(len(found), np.int32)
    _by_later_row(np.array([a << 32 | b for a, b in found], np.int64), 3, offsets, earlier)
    lists = [own.tolist() for own in np.split(earlier, offsets)[1:-1]]
    assert lists == [sorted({b for a, b in found if a == row}) for row in range(3, 8)]


def test_the_counts_of_terms_grow_with_a_very_large_table():
    sizes = [len(term_counts(CellStore(1), np.arange(0), 2**bits - 1)) for bits in (9, 22, 27, 29)]
    assert sizes == [2**15, 2**23, 2**23, 2**25]


def test_the_shortlist_equals_a_plain_count_of_shared_keys(monkeypatch):
    monkeypatch.setattr(_key_index, "_SMALL_RUN", 1)
    X = people(24)[0]
    store = load(fit([pairs.Nearest()], X), X[:50], X[50:59], X[59:]).stores[0]
    assert store._index.n_runs > 1
    arrays, rows = (store.cells.offsets, store.cells.values, store.cells.hashes), np.arange(len(X))
    keys = [set((_list_entries(*arrays, rows[[row]]) >> np.uint64(32)).tolist()) for row in rows]
    sources, found = rows % 3, np.empty((len(X), 4), np.int64)
    _shortlist(
        *arrays,
        rows,
        sources,
        store._index,
        store._removed_index,
        store.removed,
        rows,
        rows,
        rows[:0],
        10_000,
        found,
    )
    for row in rows:
        counts = {key: max(sum(key in each for each in keys[:row]), 1) for key in keys[row]}
        votes = [
            (sum(int(256 * np.log((row + 100) / counts[key])) for key in shared), other)
            for other in range(row)
            if (shared := keys[row] & keys[other])
            and (sources[row] == 0 or sources[row] != sources[other])
        ]
        assert set(found[row]) - {-1} == {other for _, other in sorted(votes)[-4:]}


def test_cosines_equal_a_plain_reference():
    texts = ["red fox", "red hen", "old red fox", "blue sky", "sky", "foxy hen", "red red"]
    grams = [{f" {text} "[k : k + 3] for k in range(len(text))} for text in texts]

    def size(some):
        counts = np.array([sum(gram in each for each in grams) for gram in some])
        return (np.log(107 / counts) ** 2).sum()

    def cosine(i, j):
        return size(grams[i] & grams[j]) / np.sqrt(size(grams[i]) * size(grams[j]))

    found = values(pairs.Nearest(), column(texts))[:, 0]
    assert_allclose(found, reference(cosine, len(texts)), atol=0.005)


def test_only_rows_that_are_each_others_best_have_a_lead():
    X = column(["old red fox", "old red foxes", "old hen"])
    cosine, least, most, lead = whole(fit([pairs.Nearest()], X), X).compare([1, 2], [0, 0])
    assert_allclose([least, most], [[0, 0], [0, cosine[0] - cosine[1]]])
    assert_allclose(lead, [cosine[0] - cosine[1], 0])


@pytest.mark.parametrize("read", [load, whole])
def test_every_duplicate_is_among_a_few_neighbours(read):
    X, y = people(150)
    found = neighbours(read(fit([pairs.Nearest(k=5)], X), X))
    assert found >= {(i, j) for i in range(len(X)) for j in range(i) if y[i] == y[j]}
    assert len(found) <= 5 * len(X)


def test_neighbours_do_not_depend_on_chunks():
    X = people(120)[0]
    features = fit([pairs.Nearest(k=1)], X)
    rows = load(features, X[:250], *X[250:])
    assert rows.stores[0]._index.n_runs > 1
    assert neighbours(rows) == neighbours(load(features, X))


def test_rows_of_one_source_are_never_neighbours():
    X = [{"a": "red fox", "shop": shop} for shop in ("x", "x", "y", None, None)]
    found = neighbours(load(fit([pairs.Nearest(source_column="shop")], X), X))
    assert found == {(i, j) for i in range(5) for j in range(i)} - {(1, 0)}


def test_long_empty_and_odd_cells_find_their_copies():
    long = " ".join(f"w{k}-{k}" for k in range(400))
    X = column([long, None, "a-b-c-d", "\ud800𠀀ﷺ" * 400, long, None, "a-b-c-d"])
    found = neighbours(load(fit([pairs.Nearest(k=1)], X), X))
    assert {(4, 0), (6, 2)} <= found


def test_copies_do_not_crowd_out_other_rows_in_a_whole_table():
    X = column(["old red fox"] * 30 + ["OLD RED FOXES"] * 30)
    found = neighbours(whole(fit([pairs.Nearest(k=3)], X), X))
    assert found >= {(30, 0), *((k + 1, k) for k in range(59) if k != 29)}


def test_only_the_start_of_a_long_cell_is_searched():
    X = [{key: key * 64 + ending for key in "abcd"} for ending in ("", " red fox", " blue sky")]
    assert_allclose(values(pairs.Nearest(), X)[:, 0], 1, rtol=1e-6)
    assert (values(pairs.Nearest(["a", "b"]), X)[:, 0] < 0.9).all()


def test_digests_are_equal_exactly_where_the_rows_read_alike():
    cells = [
        ("Ann Lee", "x"),
        ("ANNLEE", "x."),
        ("ann", "lee x"),
        ("ann lee x", None),
        ("x", "ann lee"),
    ]
    X = Table.read([dict(zip("ab", row, strict=True)) for row in cells])
    digests = pairs.Nearest()._fitted(X)._digests(X)
    assert digests[0] == digests[1]
    assert len(set(digests)) == 4


def test_a_gap_between_digits_counts_in_a_digest():
    X = Table.read(column(["1/12 High St", "1 12 High-St", "11/2 High St"]))
    a, b, c = pairs.Nearest()._fitted(X)._digests(X)
    assert a == b != c
