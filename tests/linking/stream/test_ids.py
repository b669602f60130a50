"""Given ids keep their meaning, and the labels that are issued never meet them unnoticed."""

import json
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold

from sklearn_sglove import LeftLinkClusterer, RecordLinker, pairs
from tests.records import people


def keys(letters):
    return [{"key": letter} for letter in letters]


@pytest.fixture
def model():
    model = LeftLinkClusterer(pair_features=[pairs.Same("key")], distance_threshold=0.5)
    return model.fit(keys("aba"))


@pytest.mark.parametrize("id", [2**62 - 1, 2**62 + 5, 2**63 - 2**41, 2**63 - 1])
def test_any_int64_id_keeps_its_value_and_so_does_an_issued_label(model, id):
    stream = model.stream()
    assert_array_equal(stream.add(keys("abc"), labels=[id, 0, 1]), [id, 0, 1])
    (issued,) = stream.add(keys("d"))
    assert issued not in (id, 0, 1)
    stream = pickle.loads(pickle.dumps(stream))
    assert_array_equal(stream.add(keys("da"), labels=[issued, None]), [issued, id])
    assert stream.cluster_names == {}


def test_labels_that_run_out_are_an_error(model):
    stream, ceiling = model.stream(), 2**63 - 1 - 2**40
    stream.add(keys("ab"), labels=[ceiling - 1, ceiling + 1])
    assert_array_equal(stream.add(keys("c")), [ceiling])
    with pytest.raises(ValueError, match="No label is left"):
        stream.add(keys("d"))


def test_an_integer_id_does_not_land_unnoticed_on_the_label_of_a_name(model):
    stream = model.stream()
    assert_array_equal(stream.add(keys("a"), labels=["x"]), [0])
    with pytest.raises(ValueError, match=r"Row 1 has the id 0.*give 'x'"):
        stream.add(keys("cb"), labels=[7, 0])
    assert stream.n_rows == 1
    with pytest.warns(UserWarning, match="issued for the id 'x'"):
        assert_array_equal(stream.add(keys("a"), labels=stream.peek(keys("a"))), [0])
    with pytest.raises(ValueError, match="issued for the id 'x'"):
        model.fit(keys("ab" * 9), list("xy" * 9)).partial_fit(keys("b"), [0])


def test_the_integer_ids_of_a_call_are_set_aside_first(model):
    assert_array_equal(model.stream().add(keys("ab"), labels=[None, 0]), [1, 0])


def test_the_names_are_a_dict_that_later_changes_leave_alone(model):
    stream = model.stream()
    stream.add(keys("a"), labels=["x"])
    before = stream.cluster_names
    stream.add(keys("b"), labels=["y"])
    assert (before, stream.cluster_names) == ({0: "x"}, {0: "x", 1: "y"})
    held = stream.cluster_names
    stream.cluster_names[0] = "edited"
    assert held[0] == "x"
    assert json.dumps(stream.cluster_names) == '{"0": "x", "1": "y"}'
    assert type(pickle.loads(pickle.dumps(stream.cluster_names))) is dict


def test_adding_a_named_row_does_not_copy_the_other_names(model):
    stream, names = model.set_params(window=2).stream(), [f"name {k}" for k in range(20_000)]
    stream.add(keys(names), labels=names)
    stream.add(keys("a"), labels=["first"])
    tracemalloc.start()
    try:
        stream.add(keys("b"), labels=["second"])
        assert tracemalloc.get_traced_memory()[1] < 100_000
    finally:
        tracemalloc.stop()
    assert list(stream.cluster_names.values()) == [*names, "first", "second"]


def test_a_merge_frees_no_label(model):
    stream = model.stream()
    before = stream.add(keys("abcd"), labels=[3, 5, 4, 5])
    stream.merge(3, 5)
    assert (before.tolist(), stream.labels.tolist()) == ([3, 5, 4, 5], [3, 3, 4, 3])
    assert stream.add(keys("e")) == [6]


ROWS, TRUTH = people(12)
IS_KNOWN = np.arange(len(TRUTH)) % 3 > 0
NUMBERS, TEXTS = np.where(IS_KNOWN, TRUTH, None), np.where(IS_KNOWN, TRUTH.astype(str), None)
MARKED = np.where(IS_KNOWN, TRUTH, -1)


def results_with(estimator, y):
    model = estimator(random_state=0)
    labels = model.fit_predict(ROWS, y).tolist()
    found = labels, model.coef_.tolist(), model.score(ROWS, y), model.stream().add(ROWS, y).tolist()
    return *found, model.partial_fit(ROWS, y).labels_.tolist(), model.cluster_names_


@pytest.mark.parametrize("estimator", [LeftLinkClusterer, RecordLinker])
@pytest.mark.parametrize(
    ("plain", "forms"),
    [
        (NUMBERS, [MARKED, 1.0 * MARKED, MARKED.astype(object), pl.Series(MARKED)]),
        (NUMBERS, [pd.Series(MARKED, dtype=dtype) for dtype in ("Int8", "category")]),
        (TEXTS, [np.where(IS_KNOWN, TEXTS, mark) for mark in (-1, "-1", "-1.0", "", " ")]),
    ],
)
def test_minus_one_and_a_blank_text_mean_no_label(estimator, plain, forms):
    expected = results_with(estimator, plain)
    assert len(set(np.array(expected[0])[~IS_KNOWN])) > 3
    for y in forms:
        assert results_with(estimator, y) == expected


@pytest.mark.parametrize("estimator", [LeftLinkClusterer, RecordLinker])
def test_a_search_leaves_out_the_rows_marked_minus_one(estimator):
    search = GridSearchCV(estimator(random_state=0), {}, cv=KFold(2), error_score="raise")
    assert search.fit(ROWS, MARKED).best_score_ == search.fit(ROWS, NUMBERS).best_score_


def test_what_peek_returns_can_be_given_as_ids(model):
    stream = model.stream()
    stream.add(keys("a"))
    assert_array_equal(stream.add(keys("abcb"), stream.peek(keys("abcb"))), [0, 1, 2, 1])
    assert stream.cluster_names == {}


def test_minus_one_alone_labels_nothing_but_is_a_group_like_any_other(model):
    with pytest.raises(ValueError, match="Every id in y is None, NaN or -1"):
        clone(model).fit(keys("ab"), [-1, -1])
    with pytest.raises(ValueError, match="labelled row"):
        model.score(keys("ab"), [-1, -1])
    assert_array_equal(model.predict(keys("aaa"), groups=[-1, 0, -1]), [0, 1, 0])
