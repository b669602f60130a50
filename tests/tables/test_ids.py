import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from sklearn_sglove._tables import factorize, is_null

BIG = 2**60
GAPS = [BIG + 1, None, BIG, BIG + 1]


@pytest.mark.parametrize(
    "value",
    [
        None,
        np.nan,
        np.float32("nan"),
        np.datetime64("NaT", "s"),
        pd.NaT,
        pd.NA,
        decimal.Decimal("nan"),
    ],
)
def test_missing(value):
    assert is_null(value) is True


@pytest.mark.parametrize(
    "value", [0, -1, 0.0, np.inf, "", "nan", (), (None,), [], np.array([np.nan]), np.int8(0)]
)
def test_not_missing(value):
    assert is_null(value) is False


@pytest.mark.parametrize(
    "values",
    [
        GAPS,
        [BIG + 1, float("nan"), np.int64(BIG), BIG + 1],
        np.array(GAPS, dtype=object),
        np.ma.array([BIG + 1, 0, BIG, BIG + 1], mask=[0, 1, 0, 0]),
        pd.Series(GAPS, dtype="Int64", index=[3, 2, 1, 0]),
        pd.Series(GAPS, dtype="Int64").astype("category"),
        pd.array(GAPS, dtype="Int64"),
        pd.DataFrame({"id": pd.array(GAPS, dtype="Int64")}),
        pl.Series(GAPS),
        pl.DataFrame({"id": GAPS}),
    ],
)
def test_large_integers_with_gaps_stay_apart(values):
    codes, distinct = factorize(values)
    assert codes.dtype == np.int64
    assert codes.tolist() == [0, -1, 1, 0]
    assert distinct == [BIG + 1, BIG]
    assert {type(value) for value in distinct} == {int}


@pytest.mark.parametrize("container", [list, iter, np.array, pd.Series, pl.Series])
@pytest.mark.parametrize("pair", [("b", "a"), (BIG + 1, BIG), (2.5, -1.0), (True, False)])
def test_codes_follow_first_appearance(container, pair):
    codes, distinct = factorize(container([pair[0], pair[1], pair[1], pair[0]]))
    assert codes.tolist() == [0, 1, 1, 0]
    assert distinct == list(pair)
    assert type(distinct[0]) is type(pair[0])


@pytest.mark.parametrize("container", [list, pd.Series, pl.Series])
def test_tuples(container):
    codes, distinct = factorize(container([(1, 2), (0, 2), None, (1, 2)]))
    assert codes.tolist() == [0, 1, -1, 0]
    assert distinct == [(1, 2), (0, 2)]


def test_polars_structs_are_tuples():
    assert factorize(pl.Series([{"a": 1, "b": "x"}] * 2))[1] == [(1, "x")]


def test_mixed_types_are_not_cast_to_text():
    codes, distinct = factorize([1, "1", pd.NA, 1.0, (1,), float("nan"), float("nan")])
    assert codes.tolist() == [0, 1, -1, 0, 2, -1, -1]
    assert distinct == [1, "1", (1,)]


def test_gaps_in_floats_and_times():
    assert factorize(np.array([[np.nan], [2.0], [np.nan]]))[0].tolist() == [-1, 0, -1]
    times = np.array(["2020-01-02", "NaT", "2020-01-01"], dtype="datetime64[ns]")
    for values in (times, pd.Series(times), pl.Series(times)):
        codes, distinct = factorize(values)
        assert codes.tolist() == [0, -1, 1]
        assert pd.Timestamp(distinct[0]) == datetime.datetime(2020, 1, 2)


@pytest.mark.parametrize("values", [[], np.array([]), pl.Series([], dtype=pl.String)])
def test_empty(values):
    codes, distinct = factorize(values)
    assert (codes.shape, codes.dtype, distinct) == ((0,), np.int64, [])


@pytest.mark.parametrize(
    ("values", "error", "message"),
    [
        ("abc", TypeError, "y must be a sequence"),
        (None, TypeError, "y must be a sequence"),
        ([[1], [2]], TypeError, "y must hold one hashable"),
        (np.zeros((3, 2)), ValueError, r"shape \(3, 2\)"),
        (pd.DataFrame({"a": [1], "b": [2]}), ValueError, r"shape \(1, 2\)"),
    ],
)
def test_unusable_input(values, error, message):
    with pytest.raises(error, match=message):
        factorize(values, "y")
