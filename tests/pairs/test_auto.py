import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

from sklearn_sglove.pairs import Auto
from tests.pairs.common import column, fit, output_names, values


def chosen(X):
    return [type(feature).__name__ for feature in fit("auto", X).features[0].features_]


@pytest.mark.parametrize(
    ("X", "expected"),
    [
        (column([0.5, 1.5, None]), ["Difference"]),
        (column([1, 2, None]), ["Difference", "Same"]),
        (column([5550123, 5550199.0]), ["Difference", "Same", "Spelling"]),
        (column(["m", "f"]), ["Same"]),
        (column(["smith", "smyth"]), ["Same", "Spelling"]),
        (column(pd.to_datetime(["2020", "2021"])), ["Gap"]),
        (column([["a"], ("a", "b")]), ["Overlap"]),
        (column([[0.5, 1.0], [1.0, 2.0]]), ["Similarity"]),
        (column([None, None]), ["Same"]),
        (column([1, {"foo": "bar"}]), ["Same", "Spelling"]),
        ([[0.5, "a"], [1.5, "b"], [2.5, "a"]], ["Difference", "Gap", "Same"]),
        (np.eye(100), ["Difference", "Similarity"]),
        (pd.DataFrame(np.eye(20)).assign(c="x"), ["Difference", "Similarity", "Same"]),
        (sp.eye(3, 1_000_000), ["Similarity"]),
    ],
)
def test_comparison_follows_the_type(X, expected):
    assert chosen(X) == expected
    assert np.isfinite(values(Auto(), X)).all()


def test_embedding_has_few_outputs():
    assert len(output_names("auto", np.eye(100))) == 4


@pytest.mark.parametrize("width", [3, 30])
def test_narrow_sparse_equals_dense(width):
    X = np.random.default_rng(0).poisson(1.0, (12, width))
    assert np.allclose(values(Auto(), sp.csr_array(X)), values(Auto(), X), atol=1e-6)


def test_nothing_is_about_position():
    X = pd.DataFrame({"name": ["ann lee", "bob"] * 4, "age": [30, 41] * 4})
    items, antecedents = np.tril_indices(8, -1)
    found = values(Auto(), X)[(items - antecedents) % 2 == 1]
    assert found.any()
    assert (found == found[0]).all()


@pytest.mark.parametrize("n_rows", [1, 5])
def test_constant_and_empty_columns(n_rows):
    train = pd.DataFrame({"x": 7.5, "s": "same", "gone": np.nan, "none": None}, index=range(n_rows))
    X = pd.DataFrame({"x": [7.5, 1e300], "s": ["a", "new"], "gone": [1, 2], "none": ["a", "a"]})
    assert np.abs(values(Auto(), X, train)).max() <= 10


def test_columns_may_come_in_any_order():
    X = pd.DataFrame({"a": ["ann", "bob", "anne"], "b": ["x st", "y st", "x"], "n": [1, 5, 2]})
    names = output_names("auto", X)
    assert len(set(names)) == len(names)
    assert_array_equal(values(Auto(), X[["n", "b", "a"]], train=X), values(Auto(), X))
    with pytest.raises(ValueError, match="no column 'b'"):
        values(Auto(), X[["n", "a"]], train=X)


def test_swapped_fields_are_found():
    X = [{"a": "maria", "b": "lopez"}, {"a": "john", "b": "smith"}, {"a": "lopez", "b": "maria"}]
    output = output_names("auto", X).index("auto__spelling__cosine(a,b)")
    unrelated, swapped, _ = values(Auto(), X)[:, output]
    assert unrelated == 0
    assert swapped > 0.7


@pytest.mark.parametrize("placeholder", ["000-000-0000", "N/A", "NULL", "nan", " - "])
def test_a_placeholder_is_a_missing_value_in_the_fit_and_after(placeholder):
    def rows(phone):
        phones = [phone, "617-555-0100", phone, "617-555-0100", "212-555-0199"]
        return [{"name": f"name {k}", "phone": each} for k, each in enumerate(phones)]

    assert_array_equal(values(Auto(), rows(placeholder)), values(Auto(), rows(None)))


@pytest.mark.parametrize("dtype", [np.int64, np.float64, object])
def test_nines_are_missing_among_long_numbers_only(dtype):
    def same(train):
        X = np.array([[99999], [99999]], dtype)
        return values(Auto(), X, train)[
            0, output_names("auto", train).index("auto__same__same(x0)")
        ]

    assert (same([[10001], [94110]]), same([[1], [2]])) == (0, 1)


def test_only_its_column_tells_whether_a_word_is_a_placeholder():
    def same(cells):
        X = column(cells)
        return values(Auto(), X)[0, output_names("auto", X).index("auto__same__same(a)")]

    assert same(["NA", "NA", "FR", "DE", "US"]) == same(["Nan", "Nan", "Li", "Maria"]) == 1
    assert same(["NA", "NA", "Leeds", "Bristol"]) == same(["nan", "nan", "Li", "Maria"]) == 0
