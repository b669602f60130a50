import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sklearn_sglove.pairs import Cross, Function, Latest, Recency
from tests.pairs.common import column, output_names, reference, values


def test_cross():
    X = column(["x", "y", None, "x", "x"])
    f, g = values(Latest("a"), X), values(Recency(), X)
    expected = [np.outer(left, right).ravel() for left, right in zip(f, g, strict=True)]
    cross = Cross(Latest("a"), Recency())
    assert_array_equal(values(cross, X), expected)
    assert output_names([cross], X)[1] == "cross__latest(a)*distance<=1"


def test_function_of_named_columns():
    X = [{"n": n, "id": 2**60 + k} for n, k in [(1, 0), (4, 1), (None, 0)]]

    def f(items, antecedents):
        return np.column_stack([items["n"] - antecedents["n"], items["id"] == antecedents["id"]])

    assert values(Function(f), X).tolist() == [[3, 0], [0, 1], [0, 0]]
    assert output_names([Function(f)], X) == ["function__f[0]", "function__f[1]"]
    assert output_names([Function(f, names=["d", "s"])], X) == ["function__d", "function__s"]


@pytest.mark.parametrize("X", [np.array([[0, 1], [2, 3], [1, 5]]), [[0, "b"], [1, "a"], [2, "c"]]])
def test_function_of_an_array(X):
    found = values(Function(lambda a, b: a[:, 1] > b[:, 1]), X)
    assert_array_equal(found, reference(lambda i, j: [X[i][1] > X[j][1]], 3))


@pytest.mark.parametrize(
    ("feature", "message"),
    [
        (Function(lambda a, b: 1.0), r"returned shape \(\)"),
        (Function(lambda a, b: a + np.inf), "infinity"),
        (Function(lambda a, b: a, names=["x", "y"]), "2 names"),
        (Function(lambda a, b: a @ b.T), "3 outputs, but 1 before"),
    ],
)
def test_unusable_function(feature, message):
    with pytest.raises(ValueError, match=message):
        values(feature, [[1], [2], [3]])
