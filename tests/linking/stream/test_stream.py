import pickle
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from sklearn_sglove import pairs
from sklearn_sglove.linking import LeftLinkClusterer
from tests.linking.reference import chat


def keys(*values):
    return pd.DataFrame({"key": values})


@pytest.fixture
def by_key():
    model = LeftLinkClusterer(pair_features=[pairs.Same("key")], distance_threshold=0.5)
    return model.fit(keys("a", "b", "a"))


@pytest.mark.parametrize("window", [None, 1, 7])
@pytest.mark.parametrize("gamma", [0, 1])
def test_labels_do_not_depend_on_how_the_stream_is_fed(fitted, window, gamma, small_batches):
    fitted.set_params(window=window, gamma=gamma)
    X = chat(n_logs=1, seed=1)[0]
    expected = fitted.predict(X)
    assert 1 < len(set(expected)) < len(X)
    assert_array_equal(fitted.cluster(X), expected)

    stream = fitted.stream()
    assert_array_equal([stream.add(row)[0] for row in X.to_dict("records")], expected)

    stream, labels = fitted.stream(), []
    for rows in np.split(np.arange(len(X)), [1, 2, 19, 22, 50]):
        stream.peek(X)
        labels.extend(stream.add(X.iloc[rows]))
        stream = pickle.loads(pickle.dumps(stream))
    assert_array_equal(labels, expected)
    assert repr(stream) == "<ClusterStream of 60 rows>"


def test_peek_places_each_row_as_if_it_alone_came_next(fitted):
    X = chat(n_logs=1, seed=1)[0]
    stream = fitted.stream()
    assert_array_equal(stream.peek(X), -1)
    known = stream.add(X[:45])
    expected = [
        pickle.loads(pickle.dumps(stream)).add(X[row : row + 1])[0] for row in range(30, 60)
    ]
    expected = np.where(np.isin(expected, known), expected, -1)
    assert expected.min() == -1 < expected.max()
    assert_array_equal(stream.peek(X[30:]), expected)


def test_predict_changes_nothing_and_is_safe_from_threads(model):
    X, y = chat(n_logs=1)
    model.set_params(group_column=None).fit(X[:45], y[:45])
    before = joblib.hash(model)
    expected = model.predict(X)
    with ThreadPoolExecutor(4) as pool:
        for start, labels in enumerate(pool.map(lambda at: model.predict(X[at:]), range(24))):
            assert_array_equal(labels, expected[start:])
    assert joblib.hash(model) == before


def test_a_model_in_a_read_only_file_can_predict_and_learn(by_key, tmp_path):
    joblib.dump(by_key, tmp_path / "model")
    model = joblib.load(tmp_path / "model", mmap_mode="r")
    assert_array_equal(model.predict(keys(*"bc")), [1, -1])
    assert_array_equal(model.partial_fit(keys(*"bc"), [1, 5]).labels_, [1, 5])


def test_threads_can_share_a_stream(by_key):
    stream = by_key.stream()
    with ThreadPoolExecutor(4) as pool:
        labels = list(pool.map(lambda row: stream.add({"key": "abc"[row % 3]})[0], range(60)))
    assert stream.n_rows == 60
    assert sorted(labels[:3]) == [0, 1, 2]
    assert labels == labels[:3] * 20


def test_given_ids_are_kept_and_never_reused(by_key):
    stream = by_key.stream()
    labels = stream.add(keys(*"abcdbe"), labels=["x", 0, -2, None, None, 2**60])
    big = 2**60
    assert_array_equal(labels, [big + 1, 0, big + 2, big + 3, 0, big])
    assert stream.cluster_names == {big + 1: "x", big + 2: -2}
    assert_array_equal(stream.add(keys(*"fg"), labels=["x", 2**70]), [big + 1, big + 4])
    assert_array_equal(stream.add(keys(*"fh")), [big + 1, big + 5])


def test_integer_ids_with_gaps_keep_their_values(by_key):
    assert_array_equal(by_key.stream().add(keys(*"aba"), [7.0, 3.0, np.nan]), [7, 3, 7])


def test_a_cluster_that_left_the_window_keeps_its_label_to_itself(by_key):
    stream = by_key.set_params(window=2).stream()
    assert [stream.add({"key": key})[0] for key in "abcabca"] == list(range(7))


def test_memory_is_bounded_under_a_window(fitted):
    X = chat(n_logs=1)[0]
    stream, sizes = fitted.stream(), []
    for _ in range(12):
        stream.add(X)
        sizes.append(len(pickle.dumps(stream)))
    assert sizes[-1] < sizes[1] + 200


def test_a_stream_keeps_its_weights_when_the_model_learns_on(fitted):
    X, y = chat(n_logs=1, seed=1)
    stream, expected = fitted.stream(), fitted.cluster(X)
    fitted.set_params(learning_rate=50).partial_fit(X, np.arange(len(y)))
    assert not np.array_equal(fitted.cluster(X), expected)
    assert_array_equal(stream.add(X), expected)


def fussy(items, antecedents):
    items, antecedents = np.asarray(items)[:, 0], np.asarray(antecedents)[:, 0]
    if (items == 13).any():
        raise ValueError("unlucky")
    return np.abs(items - antecedents)


def test_a_failed_call_changes_nothing():
    model = LeftLinkClusterer(pair_features=[pairs.Function(fussy), pairs.Latest(0)])
    model.fit([[0.0], [0.1], [5.0], [5.1]], ["a", "a", "b", "b"])
    stream = model.stream()
    stream.add([[0.0], [5.0]])
    before = joblib.hash((model, stream))
    for call in (stream.add, model.partial_fit, model.fit):
        with pytest.raises(ValueError, match="unlucky"):
            call([[5.0], [9.0], [13.0], [13.0]], [99, "c", None, "d"])
    with pytest.raises(ValueError, match="unlucky"):
        stream.peek([[13.0]])
    assert joblib.hash((model, stream)) == before


def test_the_estimator_has_one_running_stream(by_key):
    assert_array_equal(by_key.labels_, [0, 1, 0])
    assert_array_equal(by_key.predict(keys(*"bcc")), [1, -1, -1])
    assert_array_equal(by_key.partial_fit(keys(*"bcc")).labels_, [1, 2, 2])
    assert_array_equal(by_key.partial_fit(keys(*"dcd"), groups=[0, 0, 0]).labels_, [0, 1, 0])
    assert_array_equal(by_key.partial_fit(keys(*"ce"), [None, None]).labels_, [2, 3])
    assert_array_equal(by_key.predict(keys(*"acd")), [0, 2, -1])
    assert_array_equal(by_key.fit(keys(*"cac")).predict(keys(*"abc")), [1, -1, 0])


def test_the_stream_is_clustered_as_y_says(by_key):
    by_key.fit(keys(*"ab" * 30, "a"), [40, "bee"] * 30 + [None])
    assert_array_equal(by_key.labels_, [40, 41] * 30 + [40])
    assert by_key.cluster_names_ == {41: "bee"}
    assert_array_equal(by_key.partial_fit(keys(*"cd"), ["bee", 7]).labels_, [41, 7])
    assert_array_equal(by_key.predict(keys(*"ab")), [40, 41])
