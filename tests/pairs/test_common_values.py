import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_sglove import LeftLinkClusterer, pairs
from sklearn_sglove.linking import ClusterStream
from tests.records import partition, typo, word

DEFAULTS = {"phone": 1134960100, "born": "1970-01-01"}
TYPES = {
    "numbers": {},
    "texts": {"phone": str},
    "times": {"born": "datetime64[ns]"},
}


def persons(n, seed, **shared):
    rng = np.random.default_rng(seed)
    return [
        {
            "first": word(rng),
            "last": word(rng),
            "phone": int(rng.integers(2 * 10**9, 9 * 10**9)),
            "born": str(np.datetime64("1940-01-01") + rng.integers(20_000)),
        }
        | shared
        for _ in range(n)
    ]


def fitted(types="numbers", features="auto", **params):
    """Return a model that has learned to trust the phone and the birthday over the name."""
    rng, rows = np.random.default_rng(0), persons(100, 0)
    renamed = [row | {["first", "last"][k % 2]: word(rng)} for k, row in enumerate(rows)]
    X = pd.DataFrame(rows + renamed + [row | {"first": None, "last": word(rng)} for row in rows])
    model = LeftLinkClusterer(pair_features=features, random_state=0)
    return model.fit(X.astype(TYPES[types]), np.tile(np.arange(100), 3)).set_params(**params)


@pytest.fixture(scope="module")
def model():
    return fitted()


def last_pair(model, rows):
    """Return the outputs for the last two rows."""
    positions, values = model.pair_values(rows)
    (found,) = values[(positions == [len(rows) - 1, len(rows) - 2]).all(axis=1)]
    names = [name.removeprefix("auto__") for name in model.pair_feature_names_]
    return dict(zip(names, found, strict=True))


def is_common(stream, row, position):
    """Tell whether the agreement of a new row's phone with that of an earlier row is undone."""
    return stream.explain(row, position)["auto__same__same(phone)"] == 0


@pytest.mark.parametrize("types", TYPES)
def test_strangers_with_a_default_stay_apart_and_their_copies_join_them(types):
    strangers = persons(40, 1, **DEFAULTS)
    labels = fitted(types).cluster(pd.DataFrame(strangers + strangers[10:15]).astype(TYPES[types]))
    assert len(set(labels[3:40])) == 37
    assert_array_equal(labels[40:], labels[10:15])


def test_the_discount_can_be_turned_off():
    model = fitted(features=[pairs.Auto(discount_common=False)])
    assert not model.cluster(persons(40, 1, **DEFAULTS)).any()


def test_a_common_value_is_compared_as_if_it_differed(model):
    strangers = persons(5, 1, **DEFAULTS)
    rare, common = last_pair(model, strangers[1:]), last_pair(model, strangers)
    for name in "same__same(phone)", "spelling__cosine(phone)", "spelling__containment(born)":
        assert (rare[name], common[name]) == (1, 0)
    for name in "common(phone)", "common(born)", "gap__log(gap(phone))":
        assert (rare[name], common[name]) == (0, 1)
    assert (rare["gap__gap(phone)<=0"], common["gap__gap(phone)<=0"]) == (1, 0)
    assert (rare["difference__distance(phone)"], common["difference__distance(phone)"]) == (0, 1)
    whole = "spelling__cosine(first,last,born)"
    assert common[whole] < rare[whole] / 3
    assert_allclose(common[whole.replace("cosine", "cosine_squared")], common[whole] ** 2, 1e-5)
    assert common["common(first)"] == common["same__missing(phone)"] == 0


def test_a_misspelled_default_counts_for_little_too(model):
    rows = persons(8, 1, **DEFAULTS) + persons(1, 2, phone=DEFAULTS["phone"] + 1)
    assert last_pair(model, rows)["spelling__cosine(phone)"] == 0


def test_one_entity_may_have_far_more_rows_than_any_in_the_fit(model):
    rng, (row,) = np.random.default_rng(0), persons(1, 1)
    rows = [row | {"last": typo(rng, row["last"])} if k % 2 else row for k in range(60)]
    assert not model.cluster([*rows, row | {"first": None, "last": "other"}]).any()


def test_copies_do_not_make_a_value_common(model):
    assert last_pair(model, persons(4, 1, **DEFAULTS) * 10)["same__same(phone)"] == 1


def test_a_column_that_decides_beside_noise_keeps_counting():
    def rows(hosts):
        return [{"host": f"host {host}", "request": f"r{k}"} for k, host in enumerate(hosts)]

    few, many = np.arange(90) % 30, 100 + np.arange(90) % 2
    labels = LeftLinkClusterer(random_state=0).fit(rows(few), few).cluster(rows(many))
    assert partition(labels) == partition(many)


def test_rows_that_are_looked_up_see_the_kept_rows_and_not_each_other():
    model, strangers = fitted(), persons(20, 1, **DEFAULTS)
    label = model.partial_fit(strangers[:1]).labels_[0]
    assert (model.predict(strangers[10:]) == label).all()
    assert (model.partial_fit(strangers[1:10]).predict(strangers[10:]) == -1).all()


def test_each_group_is_counted_on_its_own(model):
    groups = np.arange(20) // 2
    assert_array_equal(model.predict(persons(20, 1, **DEFAULTS), groups), groups)


@pytest.mark.parametrize("window", [None, 3])
def test_batches_saving_and_freeing_change_no_label(window, tmp_path):
    model, rng = fitted(window=window), np.random.default_rng(0)
    rows = [row | DEFAULTS if k % 3 else row for k, row in enumerate(persons(60, 1))]
    stream, labels = model.stream(), []
    while len(labels) < len(rows):
        labels += stream.add(rows[len(labels) :][: rng.integers(1, 6)]).tolist()
        stream.save(tmp_path / "stream")
        stream = ClusterStream.load(tmp_path / "stream")
    assert_array_equal(labels, model.cluster(rows))
    assert len(set(labels)) >= 56
    assert (stream.labels[0] == -1) == bool(window)


@pytest.mark.parametrize("window", [None, 2])
def test_removed_rows_stop_counting(window):
    strangers, stream = persons(11, 1, **DEFAULTS), fitted(window=window).stream()
    stream.add(strangers[:3] + persons(8, 2) + strangers[3:4])
    assert is_common(stream, strangers[4], 11)
    stream.remove(0)
    for each in stream, pickle.loads(pickle.dumps(stream)):
        assert not is_common(each, strangers[4], 11)


def test_a_windowed_stream_looks_back_over_5000_rows_and_stays_bounded():
    strangers, stream = persons(5, 1, **DEFAULTS), fitted(window=2).stream()
    stream.add(strangers[:3] + persons(4996, 2) + strangers[3:4])
    assert is_common(stream, strangers[4], 4999)
    stream.add(persons(1, 3))
    assert not is_common(stream, strangers[4], 4999)
    size = len(pickle.dumps(stream))
    stream.add(persons(2000, 4))
    assert len(pickle.dumps(stream)) < 1.02 * size
