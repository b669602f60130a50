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


def town(n_rows):
    return [{"zip": "02139", "id": k, "same": 1} for k in range(n_rows)]


@pytest.fixture
def blocked():
    return linking_all(candidates=[Same("id"), Same("zip")], n_jobs=2).fit(town(51))


@pytest.mark.parametrize(
    "call",
    [
        lambda model: model.fit(town(52)),
        lambda model: model.fit(town(52), range(52)),
        lambda model: model.fit(town(104), groups=[0, 1] * 52),
        lambda model: model.partial_fit(town(1)),
        lambda model: model.cluster(town(52)),
        lambda model: model.predict(town(3)),
        lambda model: model.predict(town(104), groups=[0, 1] * 52),
    ],
)
def test_a_cut_block_warns_once_and_names_its_key(blocked, call):
    with pytest.warns(UserWarning, match=r"max_candidates=50 .* of Same\('zip'\):") as caught:
        call(blocked)
    assert [each.filename for each in caught] == [__file__]


def test_a_stream_warns_of_a_cut_before_it_adds_rows_that_it_compares(blocked):
    stream = blocked.stream()
    stream.add(town(60), labels=range(60))
    with pytest.raises(UserWarning, match="max_candidates"):
        stream.add(town(1))
    assert stream.n_rows == 60


@pytest.mark.parametrize("options", [{"max_candidates": 70}, {"window": 70}])
def test_only_matches_that_are_not_compared_warn(blocked, options):
    blocked.set_params(**options).cluster(town(71))
    with pytest.warns(UserWarning, match="max_candidates"):
        blocked.cluster(town(72))


def test_a_lowered_cap_does_not_warn(blocked):
    assert_array_equal(blocked.set_params(max_candidates=49).cluster(town(99)), 0)
