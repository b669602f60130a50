import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

from sklearn_sglove._tables import Table

BIG = 2**60
DATA = {"id": [BIG, BIG + 1, BIG + 2], "x": [0.5, 1.5, 2.5], "tags": [["a"], ["b"], ["c"]]}
ROWS = [list(row) for row in zip(*DATA.values(), strict=True)]
DICTS = [dict(zip(DATA, row, strict=True)) for row in ROWS]
MATRIX = np.arange(12).reshape(4, 3)


class ArrayLike:
    def __array__(self, dtype=None, copy=None):
        return MATRIX


@pytest.mark.parametrize("X", [pd.DataFrame(DATA), pl.DataFrame(DATA), DICTS, ROWS])
def test_mixed_columns_stay_exact(X):
    table = Table.read(X)
    assert (len(table), table.n_columns) == (3, 3)
    assert table.names == (None if X is ROWS else list(DATA))
    assert [table.column(k).tolist() for k in range(3)] == list(DATA.values())
    assert Table.read(table) is table


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame({"a": pd.array([BIG + 1, None], dtype="Int64")}),
        pd.DataFrame({"a": pd.Categorical.from_codes([0, -1], [BIG + 1])}),
        pl.DataFrame({"a": [BIG + 1, None]}),
        [{"a": BIG + 1}, {}],
    ],
)
def test_large_integers_with_gaps_stay_exact(X):
    assert Table.read(X).column("a").tolist() == [BIG + 1, None]


def test_integers_beyond_64_bits_stay_exact():
    assert Table.read([[2**70 + 1], [1]]).column(0).tolist() == [2**70 + 1, 1]


def test_zoned_times_become_utc():
    frame = pd.DataFrame({"t": pd.to_datetime(["2020-01-01 02:00+02:00"])})
    assert Table.read(frame).column("t")[0] == np.datetime64("2020-01-01T00:00")


def test_dict_is_one_row():
    table = Table.read(DICTS[0])
    assert len(table) == 1
    assert table.column("tags").tolist() == [["a"]]


@pytest.mark.parametrize(
    "make",
    [np.array, np.ndarray.tolist, list, pd.DataFrame, sp.coo_array, sp.dok_matrix, sp.csc_matrix],
)
def test_take_and_reserve(make):
    table = Table.read(make(MATRIX))
    assert table.names is None
    for rows in [3, 0], slice(1, 3), np.array([True, False, False, True]), []:
        part = table.reserve(1).take(rows)
        assert (len(part), part.n_columns, part.reserved) == (len(MATRIX[rows]), 3, 1)
        assert_array_equal(part.column(-1), MATRIX[rows, 2])


def test_object_with_array_method():
    assert_array_equal(Table.read(ArrayLike()).column(1), MATRIX[:, 1])


def test_a_mask_is_not_read_as_positions():
    with pytest.raises(TypeError, match="name or position, not by True"):
        Table.read(MATRIX).matrix([True, False, True])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.arange(3), "Reshape your data"),
        ([1, 2, 3], "Reshape your data"),
        (["text", 1], "Reshape your data"),
        (np.array([1, 2], object), "Reshape your data"),
        (np.full(2, np.nan), "Reshape your data"),
        (pd.Series([], dtype=object), r"0 sample\(s\)"),
        (np.empty((0, 3)), r"0 sample\(s\)"),
        ([], r"0 sample\(s\)"),
        (pd.DataFrame({"a": []}), r"0 sample\(s\)"),
        (np.empty((3, 0)), r"0 feature\(s\) \(shape=\(3, 0\)\)"),
        ([[], []], r"0 feature\(s\)"),
        (np.ones((2, 2), complex), "Complex data not supported"),
        (pd.DataFrame({"a": [1j]}), "Complex data not supported"),
        (np.ones((2, 2, 2)), "dim 3"),
        ([[1, 2], [3]], "between 1 and 2 cells"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "several columns named 'a'"),
    ],
)
def test_unusable_input(X, message):
    with pytest.raises(ValueError, match=message):
        Table.read(X)


@pytest.mark.parametrize(
    ("X", "key", "message"),
    [(DICTS, "y", "no column 'y'"), (ROWS, "x", "no column names"), ([[1]], 1, "n_features=1")],
)
def test_missing_column_is_named(X, key, message):
    with pytest.raises(ValueError, match=message):
        Table.read(X).column(key)


def test_column_key_of_wrong_type():
    with pytest.raises(TypeError, match="name or position"):
        Table.read(ROWS).column(0.5)


def test_a_table_remembers_that_it_came_from_dicts():
    table = Table.read({"a": 1, "b": "x"})
    assert table.take([0]).reserve("a").with_blank_columns(["c"]).from_dicts
    assert not Table.read([[1, "x"]]).from_dicts


def test_blank_columns_come_after_the_others():
    table = Table.read([{"a": 1}, {"a": 2}])
    wider = table.with_blank_columns(["b"])
    assert (table.names, wider.names) == (["a"], ["a", "b"])
    assert [wider.column(key).tolist() for key in "ab"] == [[1, 2], [None, None]]
    blank = Table.blank(2, np.array(["a", "b"]))
    assert (len(blank), blank.n_columns, blank.column("b").shape) == (0, 2, (0,))


def test_only_what_was_derived_from_a_replaced_column_is_derived_again():
    table, calls = Table.read([{"a": 1, "b": 2}]), []

    def first(table, key):
        calls.append(key)
        return table.column(key)[0]

    changed = table.with_columns({"b": np.array([3])})
    assert [each.derive(first, key) for each in (changed, table) for key in "ab"] == [1, 3, 1, 2]
    assert calls == ["a", "b", "b"]
