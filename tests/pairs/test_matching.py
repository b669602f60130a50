import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_sglove._tables import MISSING, Table, joint_keys, key_of, keys
from sklearn_sglove.pairs import Latest, Overlap, Same
from sklearn_sglove.pairs._key_index import mix
from sklearn_sglove.pairs._matching import KeyStore, _hash
from sklearn_sglove.pairs._stores import NewRows
from tests.pairs.common import column, output_names, reference, values


def random_sides(n_rows=30):
    rng = np.random.default_rng(0)
    a, b = rng.choice(np.array(["ann", "bob", "cy", None]), (2, n_rows)).tolist()
    return a, b, [{"a": x, "b": y} for x, y in zip(a, b, strict=True)]


def test_same():
    a, b, X = random_sides()
    expected = reference(lambda i, j: (a[i] == b[j] is not None, None in (a[i], b[j])), len(X))
    assert_array_equal(values(Same("a", "b"), X), expected)


def test_latest():
    a, b, X = random_sides()

    def latest(i, j):
        return a[i] == b[j] is not None and a[i] not in b[j + 1 : i], None in (a[i], b[j])

    assert_array_equal(values(Latest("a", "b"), X), reference(latest, len(X)))


def test_overlap():
    rng = np.random.default_rng(0)
    # Multiples of 4096 all get the same mark in the kernel.
    members = [0, 4096, 8192, -4096, 5, "x", "y", (1, 2)]
    a, b = (
        [[members[k] for k in rng.integers(8, size=rng.integers(6))] for _ in range(30)]
        for _ in range(2)
    )
    a[7] = b[3] = None

    def overlap(i, j):
        if a[i] is None or b[j] is None:
            return 0, 0, 0, 1
        shared = len(set(a[i]) & set(b[j]))
        return shared > 0, np.log1p(shared), shared / max(len({*a[i], *b[j]}), 1), 0

    X = [{"a": x, "b": y} for x, y in zip(a, b, strict=True)]
    assert_allclose(values(Overlap("a", "b"), X), reference(overlap, 30), rtol=1e-6)


def test_overlap_reads_a_string_as_one_member():
    X = [{"to": [], "by": "ann"}, {"to": ["a", "n"], "by": "bob"}, {"to": {"ann"}, "by": "cy"}]
    assert values(Overlap("to", "by"), X)[:, 0].tolist() == [0, 1, 0]


def test_values_match_as_in_python():
    cells = [3, 3.0, np.int8(3), Decimal(3), "3", b"3", True, 1, 0.5, np.float32(0.5), 0, -0.0]
    cells += [2**60, 2**60 + 1, float(2**60), 2**70, 2**70 + 1, float(2**70), -(2**63), np.inf]
    cells += [(1, "a"), (1.0, "a"), ("a", 1), (), {"k": 1, "l": 2}, {"l": 2, "k": 1}, {1, 2}]
    plain = [cell.item() if isinstance(cell, np.generic) else cell for cell in cells]
    expected = reference(lambda i, j: (plain[i] == plain[j], False), len(cells))
    assert_array_equal(values(Same("a"), column(cells)), expected)


@pytest.mark.parametrize("blank", [None, np.nan, pd.NA, pd.NaT, np.datetime64("NaT", "s"), ""])
def test_missing_value_matches_nothing(blank):
    assert values(Same("a"), column([blank, blank])).tolist() == [[0, 1]]


@pytest.mark.parametrize(
    "array",
    [
        np.array([0, -1, 2**60 + 1, -(2**63)]),
        np.array([1, 2**64 - 1], dtype=np.uint64),
        np.array([True, False]),
        np.array([3, -0.0, 0.1, np.nan, np.inf, 2.0**63, -(2.0**63), 1e300]),
        np.array([3, 0.1], dtype=np.float32),
        np.array(["2020-01-01T00:00:00.25", "NaT"], dtype="M8[ns]"),
        np.array([90], dtype="m8[m]"),
    ],
)
def test_typed_columns_have_the_keys_of_their_values(array):
    array = np.tile(array, 20)
    assert keys(Table.read(array[:, None]), 0).tolist() == [key_of(value) for value in array]


def test_one_moment_has_one_key():
    moments = [
        dt.date(2020, 1, 2),
        dt.datetime(2020, 1, 2),
        dt.datetime(2020, 1, 2, 1, tzinfo=dt.timezone(dt.timedelta(hours=1))),
        np.datetime64("2020-01-02"),
        pd.Timestamp("2020-01-02"),
    ]
    assert len({key_of(moment) for moment in moments}) == 1


@pytest.mark.parametrize("b", [None, ["b", "a"], ("c", "a")])
def test_compound_keys(b):
    rng = np.random.default_rng(0)
    rows = rng.choice(np.array([0, 1, 2, "x", "xx", None], object), (80, 3)).tolist()
    X = [dict(zip("abc", row, strict=True)) for row in rows]
    left, right = ([[row[key] for key in side] for row in X] for side in ("ab", b or "ab"))

    def same(i, j):
        missing = None in left[i] + right[j]
        return left[i] == right[j] and not missing, missing

    def latest(i, j):
        return same(i, j)[0] and left[i] not in right[j + 1 : i], same(i, j)[1]

    assert_array_equal(values(Same(["a", "b"], b), X), reference(same, len(X)))
    assert_array_equal(values(Latest(["a", "b"], b), X), reference(latest, len(X)))


def test_compound_keys_of_small_integers_are_distinct():
    assert len(set(joint_keys(np.indices((60, 60, 60)).reshape(3, -1) - 30))) == 60**3


def test_names_of_compound_keys():
    features = [Same(["a", "b"]), Same(["a", "b"], [1, 0]), Same(["a"])]
    names = [name.partition("__")[2] for name in output_names(features, [{"a": 1, "b": 2}])]
    assert names[::2] == ["same(a+b)", "same(a+b,b+a)", "same(a)"]


def test_keys_are_the_same_in_every_process_and_release():
    assert key_of(("a", {"b", "c", "d"})) == -2526475599980456875


@pytest.mark.parametrize("seed", range(3))
def test_the_latest_match_equals_a_scan_even_where_keys_share_a_hash(seed):
    colliding = [high << 32 | 7 ^ mix(high) for high in range(3)]
    assert len(set(map(_hash, colliding))) == 1
    rng, store = np.random.default_rng(seed), KeyStore()
    both = rng.choice([MISSING, *colliding * 5, *range(-200, 200)], (3000, 2))
    for part in np.split(both, [2500, *np.sort(rng.integers(2500, 3000, size=12))]):
        store = store.extended(part, NewRows(slice(None)))
    assert store._index.n_runs > 1
    latest, expected = {}, []
    for row, (item_key, antecedent_key) in enumerate(both.tolist()):
        expected.append(-1 if item_key == MISSING else latest.get(item_key, -1))
        latest[antecedent_key] = row
    assert_array_equal(store.found, expected)
