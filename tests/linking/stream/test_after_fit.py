"""What is set or assigned after a fit applies, or is refused."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

from sklearn_sglove import LeftLinkClusterer, pairs
from sklearn_sglove.linking._stream import _candidates, _estimator
from tests.linking.stream.common import KEYS, VETO, far_apart, fitted, records


@pytest.mark.parametrize(
    ("before", "change"),
    [
        ({}, {"cannot_link": VETO}),
        ({"cannot_link": VETO}, {"cannot_link": None}),
        ({"cannot_link": VETO}, {"cannot_link": [pairs.Same("refers")]}),
        ({}, {"candidates": KEYS[:1]}),
        ({"candidates": KEYS}, {"candidates": KEYS[1:]}),
        ({"candidates": KEYS}, {"candidates": None}),
        ({"candidates": KEYS}, {"max_candidates": 1}),
        ({}, {"window": 2}),
    ],
    ids=str,
)
def test_a_parameter_of_inference_applies(before, change):
    X, model = records(1)[0], fitted(**before)
    unchanged = model.cluster(X)
    expected = clone(model.set_params(**change)).fit(*records(0))
    expected.coef_, expected.intercept_ = model.coef_, model.intercept_
    for each in model, pickle.loads(pickle.dumps(model)):
        assert_array_equal(each.cluster(X), expected.cluster(X))
    assert not np.array_equal(model.cluster(X), unchanged)


def test_a_rule_that_is_edited_in_place_applies():
    X, model = records(1)[0], fitted(cannot_link=[pairs.Same("source")])
    model.cannot_link[0].set_params(a="refers")
    assert_array_equal(model.cluster(X), fitted(cannot_link=[pairs.Same("refers")]).cluster(X))


def test_the_running_stream_can_lose_a_rule_but_not_gain_one():
    X, y = records(0)
    model = fitted(cannot_link=VETO).set_params(cannot_link=None)
    assert_array_equal(model.predict(X), fitted().predict(X))
    model.partial_fit(X, y).set_params(cannot_link=VETO)
    for call in model.predict, model.partial_fit:
        with pytest.raises(ValueError, match="Fit again"):
            call(X)


def test_a_rule_that_needs_rows_asks_for_a_fit():
    model = fitted().set_params(cannot_link=[pairs.Function(far_apart)])
    with pytest.raises(ValueError, match=r"cannot_link has gained Function.*fit again"):
        model.stream()


def test_a_wider_window_reaches_the_rows_that_are_kept():
    X, _ = records(1)
    model = fitted(window=3, cannot_link=VETO).set_params(window=50)
    labels = model.partial_fit(X).labels_
    assert not X.assign(label=labels).duplicated(["label", "source"]).any()


def test_the_threshold_and_the_group_column_apply():
    X = [{"x": x, "log": x > 5} for x in [0.0, 1.0, 10.0, 11.0]]
    model = LeftLinkClusterer(pair_features=[pairs.Difference("x")], distance_threshold=1).fit(X)
    assert_array_equal(model.cluster(X), [0, 0, 1, 1])
    assert_array_equal(model.set_params(distance_threshold=9).cluster(X), 0)
    assert_array_equal(model.set_params(group_column="log").predict(X), [0, 0, 1, 1])


@pytest.mark.parametrize(
    "change",
    [
        {"coef_": np.ones(2)},
        {"coef_": np.ones(999)},
        {"intercept_": [1, 2]},
        {"intercept_": np.nan},
    ],
)
def test_weights_that_do_not_fit_are_refused(change):
    model = fitted()
    vars(model).update(change)
    for call in model.cluster, model.partial_fit, model.links:
        with pytest.raises(ValueError, match="coef_ must hold 5 finite"):
            call(records(1)[0])


def test_the_limit_on_rows_counts_those_of_earlier_calls(monkeypatch):
    X, y = records(1)
    stream = fitted().stream()
    monkeypatch.setattr(_candidates, "MAX_ROWS_COMPARED", 60)
    stream.add(X, labels=y)
    for call in stream.add, stream.peek:
        with pytest.raises(ValueError, match=r"`window`.*`candidates`"):
            call(X[:1])


def test_too_many_links_are_refused(monkeypatch):
    model, X = fitted(), records(1)[0]
    monkeypatch.setattr(_estimator, "MAX_LINKS", 1000)
    monkeypatch.setattr(_estimator, "MAX_VALUES", 9000)
    for call in model.links, model.pair_values:
        with pytest.raises(ValueError, match="2,415 pairs to compare, and at most 1,000"):
            call(X)


def test_a_dict_without_a_key_has_a_missing_value_alone_or_in_a_batch():
    model, rows = fitted(), [{"value": 1.0, "code": 1.0}, {"value": 1.1}, {"value": 7.0}]
    stream = model.stream()
    assert [stream.add(row)[0] for row in rows] == model.cluster(rows).tolist() == [0, 0, 1]
    with pytest.warns(UserWarning, match=r"new keys.*'cod'"):
        stream.add({"value": 1.0, "cod": 1.0})
    with pytest.raises(ValueError, match=r"new keys.*'Value'"):
        stream.add({"Value": 1.0})
