import numpy as np
from numpy.testing import assert_array_equal

from sklearn_sglove.pairs import _key_index
from sklearn_sglove.pairs._key_index import MAX_RUNS, KeyIndex, entries_of, is_among


def test_entries_in_several_runs_count_as_a_plain_search_does(monkeypatch):
    monkeypatch.setattr(_key_index, "_SMALL_RUN", 1)
    rng = np.random.default_rng(0)
    kinds = np.array([1, 2**32 - 1, *rng.integers(1, 2**32, 30)])
    hashes, index = rng.choice([0, *kinds], (400, 3)), KeyIndex()
    for rows in np.split(np.arange(400), [340, 390, 398]):
        index = index.extended(entries_of(hashes[rows], rows))
    assert index.n_runs >= 3
    before = np.array([0, 1, 200, 340, 391, 400])
    expected = [[(hashes[:stop] == kind).sum() for kind in kinds] for stop in before]
    assert_array_equal(index.counts(np.tile(kinds, (6, 1)), before), expected)


def test_runs_are_merged_before_there_are_too_many(monkeypatch):
    monkeypatch.setattr(_key_index, "_SMALL_RUN", 0)
    monkeypatch.setattr(_key_index, "_RUN_RATIO", 0)
    index, hashes = KeyIndex(), np.array([[5, 2**32 - 1]])
    for row in range(3 * MAX_RUNS):
        index = index.extended(entries_of(hashes, np.array([row])))
    assert index.n_runs == len(index.entries) == MAX_RUNS
    assert index.counts(hashes, np.array([20])).tolist() == [[20, 20]]


def test_is_among_equals_a_scan():
    for values in [], [3], [0, 2, 3, 7]:
        found = [is_among(value, np.array(values, np.int64)) for value in range(-1, 9)]
        assert found == [value in values for value in range(-1, 9)]
