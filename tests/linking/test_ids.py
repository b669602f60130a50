"""Given ids keep their meaning, and the labels that are issued never meet them unnoticed."""

import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sklearn_sglove import LeftLinkClusterer, pairs
from sklearn_sglove.linking._stream._state import Clusters, Ids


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
    assert_array_equal(stream.add(keys("ea"), labels=[issued, None]), [issued, id])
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


def test_looking_up_a_name_copies_no_other(model):
    stream = model.stream()
    stream.add(keys("a"), labels=["x"])
    address = id(stream.cluster_names)
    stream.add(keys("b"), labels=["y"])
    assert (id(stream.cluster_names), stream.cluster_names[1]) == (address, "y")


def test_a_merge_gives_new_clusters_and_frees_no_label():
    before = Clusters().extended(4, Ids(np.array([0, 1, 2, 1]), [3, 5, 4]))
    after = before.merged(3, 5)
    assert (before.labels.tolist(), after.labels.tolist()) == ([3, 5, 4, 5], [3, 3, 4, 3])
    assert after.next_label == 6


@pytest.mark.parametrize("mark", [-1, -1.0, "-1", ""])
def test_an_id_that_may_mean_unlabelled_warns_wherever_it_is_given(mark):
    X, y = [[0.0], [0.1], [5.0], [9.0]], [3, 3, mark, mark]
    model = LeftLinkClusterer().fit(X)
    for call in model.stream().add, model.partial_fit, model.fit, model.fit_predict:
        with pytest.warns(UserWarning, match=f"holds {mark!r}, .* pass None") as caught:
            call(X, y)
        assert [each.filename for each in caught] == [__file__]
