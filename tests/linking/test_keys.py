"""Compound keys, placeholders as keys, and the warnings about `candidates`."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sklearn_sglove import LeftLinkClusterer
from sklearn_sglove.pairs import Same

NAMES = [{"first": f"f{k % 5}", "last": f"l{k % 6}", "same": 1} for k in range(60)]
PEOPLE = np.arange(60) % 30


def linking_all(**options):
    """Return a model that links whatever it compares."""
    return LeftLinkClusterer(pair_features=[Same("same")], distance_threshold=0.5, **options)


def test_a_compound_key_finds_candidates(tmp_path):
    model = linking_all(candidates=[Same(["first", "last"])]).fit(NAMES)
    assert_array_equal(model.labels_, PEOPLE)
    model.save(tmp_path / "model")
    for loaded in pickle.loads(pickle.dumps(model)), LeftLinkClusterer.load(tmp_path / "model"):
        assert_array_equal(loaded.predict([NAMES[7], NAMES[7] | {"last": None}]), [7, -1])


def test_a_compound_key_forbids():
    model = linking_all(cannot_link=[Same(["first", "last"])])
    assert_array_equal(model.fit_predict(NAMES), np.arange(60) // 30)


@pytest.mark.parametrize("sides", [[1.5], [[]], [["first", None]], [["first", "last"], "last"]])
@pytest.mark.parametrize("parameter", ["candidates", "cannot_link", "pair_features"])
def test_an_invalid_argument_names_same(parameter, sides):
    with pytest.raises(ValueError, match=r"\bSame\b"):
        LeftLinkClusterer(**{parameter: [Same(*sides)]}).fit(NAMES)


@pytest.mark.parametrize("key", ["phone", ["same", "phone"]])
def test_a_placeholder_finds_no_candidates(key):
    X = [{"phone": phone, "same": 1} for phone in ["000-000-0000", "N/A", "555-0100"] * 2]
    assert_array_equal(linking_all(candidates=[Same(key)]).fit_predict(X), [0, 1, 2, 3, 4, 2])


@pytest.mark.parametrize("rare_surnames", [0, 2])
def test_two_columns_that_were_meant_as_one_key_warn(rare_surnames):
    X = NAMES + [{"first": "x", "last": f"f{k}", "same": 1} for k in range(rare_surnames)]
    with pytest.warns(UserWarning, match=r'use Same\(\["first", "last"\]\)') as caught:
        linking_all(candidates=[Same("first", "last")]).fit(X)
    assert [each.filename for each in caught] == [__file__]
    linking_all(candidates=[Same("first", "last"), Same(["first", "last"])]).fit(X)


def test_replies_to_a_few_parents_do_not_warn():
    X = [{"id": k, "parent": k // 30 * 30 if k % 30 else -1, "same": 1} for k in range(90)]
    X += [{"id": k, "parent": -1, "same": 1} for k in range(90, 150)]
    labels = linking_all(candidates=[Same("parent", "id")]).fit_predict(X)
    assert len(set(labels)) == 63
