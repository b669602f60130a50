import datetime as dt

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_sglove.pairs import Antecedent, Difference, Gap, Item, Recency
from tests.pairs.common import column, fitted_model, output_names, reference, values


def test_gap():
    x = [0, 0, 2, 10, None, 11, -50]

    def gap(i, j):
        if None in (x[i], x[j]):
            return 0, 0, 0, 0, 0, 1
        d = abs(x[i] - x[j])
        return np.log1p(d / 2) / np.log1p(5), d == 0, 0 < d <= 2, 2 < d <= 10, d > 10, 0

    assert_allclose(values(Gap("a", bins=[0, 2, 10]), column(x)), reference(gap, 7), rtol=1e-6)


@pytest.mark.parametrize(
    "make",
    [
        lambda s: pd.Timestamp("2024-03-01", tz="UTC") + pd.Timedelta(seconds=s),
        lambda s: np.datetime64("2024-03-01") + np.timedelta64(s, "s"),
        lambda s: dt.timedelta(seconds=s),
        lambda s: dt.time(0, *divmod(s, 60)),
    ],
)
def test_times_are_in_seconds(make):
    seconds = [0, 1, 60, 61, 900]
    X = column(map(make, seconds))
    assert_array_equal(values(Gap("a"), X), values(Gap("a"), column(seconds)))
    assert_array_equal(values(Gap("a"), pd.DataFrame(X)), values(Gap("a"), X))


def test_recency():
    def recency(i, j):
        return np.log1p(i - j) / np.log1p(3), i - j == 1, 1 < i - j <= 3, i - j > 3

    assert_allclose(values(Recency(bins=[1, 3]), [[0]] * 8), reference(recency, 8), rtol=1e-6)


@pytest.mark.parametrize("bins", [[], [2, 1], [-1, 1], [1, np.inf], [[1, 2]], 2])
def test_bad_bins(bins):
    with pytest.raises(ValueError, match="bins"):
        fitted_model([Gap(0, bins=bins)], [[1]])


@pytest.mark.parametrize("per_column", [True, False])
def test_difference(per_column):
    X = np.random.default_rng(0).normal(size=(20, 3))
    X[4, 1] = np.nan

    def difference(i, j):
        d = np.abs(X[i] - X[j]) / np.nanstd(X, axis=0)
        filled = np.where(np.isnan(d), 1, d)
        return [*(filled if per_column else []), np.sqrt(np.mean(filled**2)), np.isnan(d).mean()]

    assert_allclose(
        values(Difference(per_column=per_column), X), reference(difference, 20), atol=1e-5
    )


@pytest.mark.parametrize("feature", [Difference(), Item(), Gap(0), Gap(1)])
@pytest.mark.parametrize("scales", [[1e6, 1e-3], [1e90, 1e-200]])
def test_units_do_not_matter(feature, scales):
    X = np.random.default_rng(0).normal(size=(20, 2))
    found, expected = values(feature, X * scales), values(feature, X)
    assert_allclose(found[:, 0], expected[:, 0], atol=1e-5)
    # A gap that is exactly an edge may round to either side of it.
    assert np.isclose(found, expected, atol=1e-5).all(axis=1).mean() > 0.98


def test_an_outlier_does_not_flatten_the_rest():
    X = np.random.default_rng(0).normal(size=(200, 1))
    X[-1] = 1e12
    found = values(Difference(), X)[:, 0]
    assert 0.8 < np.median(found) < 1.2
    assert found.max() == 10


@pytest.mark.parametrize("feature", [Gap("a"), Difference("a")])
@pytest.mark.parametrize(
    ("cell", "message"), [("x", "must hold numbers"), (np.inf, "contains inf")]
)
def test_unusable_number(feature, cell, message):
    with pytest.raises(ValueError, match=f"'a' {message}"):
        values(feature, column([1, cell]), train=column([1, 2]))


def test_infinity_in_a_matrix():
    with pytest.raises(ValueError, match="Column 1 contains infinity"):
        fitted_model([Difference()], np.array([[0, np.inf]]))


def test_item_and_antecedent():
    train = pd.DataFrame({"n": [1, 3, None], "flag": [True, False, True], "c": ["y", None, "x"]})
    X = pd.DataFrame({"n": [4, None, 99], "flag": [False, True, True], "c": ["x", "new", None]})
    rows = np.array([[2, 0, 0, 1, 0, 0], [0, 1, 0, 0, 0, 1], [5, 1, 0, 0, 1, 0]])
    assert_array_equal(values(Item(), X, train), rows[[1, 2, 2]])
    assert_array_equal(values(Antecedent(), X, train), rows[[0, 0, 1]])
    names = ["n", "flag", "c=y", "c=x", "missing(c)", "missing(n)"]
    assert output_names([Item()], train) == [f"item__item({name})" for name in names]


def test_only_frequent_categories_have_outputs():
    assert output_names([Item(max_categories=1)], column("abbc")) == ["item__item(a=b)"]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["1.234,5", "2,5", "N/A", "1.200"], [1234.5, 2.5, None, 1200]),
        (["03/04/2020", "25/04/2020", "", "1 May 2020"], [0, 22 * 86_400, None, 28 * 86_400]),
    ],
)
def test_numbers_and_dates_may_be_written_as_text(texts, expected):
    for feature in Gap("a"), Difference("a"):
        assert_allclose(
            values(feature, column(texts)), values(feature, column(expected)), atol=1e-6
        )


def test_dates_whose_order_the_column_does_not_tell_are_refused():
    with pytest.raises(ValueError, match="may be 2020-04-03 or 2020-03-04"):
        values(Gap("a"), column(["03/04/2020", "05/06/2020"]))
