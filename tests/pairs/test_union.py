import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

from sklearn_sglove import pairs
from sklearn_sglove._frames import Table
from sklearn_sglove.pairs._union import FeatureSet, named_features

from .common import all_pairs, column, fit, load

N = 40


def is_longer(items, antecedents):
    return items["n"] > antecedents["n"]


def messages(seed, n_rows=N):
    rng = np.random.default_rng(seed)
    people, words = ["ann", "bob", "cy", "dee"], ["red", "fox", "hen", "blue", "café", "sky"]
    rows = [
        {
            "by": str(rng.choice(people)),
            "to": str(rng.choice(people)),
            "time": pd.Timestamp("2024-01-01").to_pydatetime() + pd.Timedelta(seconds=7 * row),
            "n": int(rng.integers(1000, 1010)),
            "x": rng.normal(),
            "tags": rng.choice(words, rng.integers(3)).tolist(),
            "text": " ".join(rng.choice(words, 4)),
        }
        for row in range(n_rows)
    ]
    return [{k: None if rng.random() < 0.15 else v for k, v in row.items()} for row in rows]


@pytest.fixture(scope="module")
def features():
    every = [
        pairs.Same("to", "by"),
        pairs.Latest("to", "by"),
        pairs.Overlap("tags"),
        pairs.Gap("time"),
        pairs.Recency(),
        pairs.Difference(["n", "x"]),
        pairs.Similarity("text", TfidfVectorizer()),
        pairs.Similarity("text", make_pipeline(TfidfVectorizer(), TruncatedSVD(3))),
        pairs.Item(["by", "n"]),
        pairs.Antecedent("x"),
        pairs.Cross(pairs.Latest("n"), pairs.Recency(bins=[2])),
        pairs.Function(is_longer),
        pairs.Auto(),
    ]
    return fit(every, pd.DataFrame(messages(99)))


@pytest.mark.parametrize("seed", range(3))
def test_chunks_containers_and_pickling_change_no_bit(features, seed):
    X, rng = messages(seed), np.random.default_rng(seed)
    whole = all_pairs(features, load(features, pd.DataFrame(X)))
    assert np.abs(whole).max() <= 10
    rows = features.new_rows()
    while len(rows) < N:
        chunk = X[len(rows) : len(rows) + rng.choice([1, 1, 2, 7])]
        table = Table.read([list, pd.DataFrame, pl.DataFrame][rng.integers(3)](chunk))
        features.append(rows, features.encode(table), 0, len(table))
        if rng.random() < 0.3:
            features, rows = pickle.loads(pickle.dumps((features, rows)))
    assert all_pairs(features, rows).tobytes() == whole.tobytes()


@pytest.mark.parametrize("seed", range(3))
def test_no_later_row_changes_an_earlier_pair(features, seed):
    past = messages(seed)[: 5 + 9 * seed]
    alone = all_pairs(features, load(features, past))
    followed = all_pairs(features, load(features, past + messages(seed + 10)))
    assert followed[: len(alone)].tobytes() == alone.tobytes()


def test_a_pair_does_not_depend_on_its_batch_or_thread(features):
    rows = load(features, messages(0))
    items, antecedents = np.tril_indices(N, -1)
    whole = features.compute(rows, items, antecedents)
    assert whole.dtype == np.float32
    assert whole.flags.c_contiguous
    parts = np.split(np.random.default_rng(0).permutation(len(items)), [0, 1, 4, 21, 300])
    with ThreadPoolExecutor(3) as pool:
        found = pool.map(lambda p: features.compute(rows, items[p], antecedents[p]), parts)
    assert np.hstack(list(found)).tobytes() == whole[:, np.concatenate(parts)].tobytes()


def test_detached_rows_are_each_the_next_row(features):
    past, new = messages(0, 10), messages(1, 6)
    rows, earlier = load(features, past), np.arange(10)
    features.append(rows, features.encode(Table.read(new)), 0, 6, detached=True)
    for k, row in enumerate(new):
        expected = features.compute(load(features, past, row), np.full(10, 10), earlier)
        assert_array_equal(features.compute(rows, np.full(10, 10 + k), earlier), expected)


@pytest.mark.parametrize("detached", [False, True])
@pytest.mark.parametrize("kept", [0, 12])
def test_truncate_leaves_no_trace(features, detached, kept):
    X = messages(0)
    encoded, rows = features.encode(Table.read(X)), features.new_rows()
    features.append(rows, encoded, 0, kept)
    features.append(rows, features.encode(Table.read(messages(1))), 3, N, detached=detached)
    rows.truncate(kept)
    features.append(rows, encoded, kept, N)
    assert_array_equal(all_pairs(features, rows), all_pairs(features, load(features, X)))


def test_failed_append_leaves_no_trace():
    X = column("xyxy")
    features = fit([pairs.Latest("a"), pairs.Same("a")], X)
    rows = load(features, X[:2])
    with pytest.raises(TypeError):
        features.append(rows, [features.encode(Table.read(column("yx")))[0], None], 0, 2)
    features.append(rows, features.encode(Table.read(X)), 2, 4)
    assert_array_equal(all_pairs(features, rows), all_pairs(features, load(features, X)))


def test_forgetting_changes_nothing_in_the_window(features):
    X = messages(0, 160)
    everything, rows = load(features, X), features.new_rows()
    encoded = features.encode(Table.read(X))
    for item in range(len(X)):
        features.append(rows, encoded, item, item + 1)
        window = np.arange(max(item - 5, 0), item)
        pair = np.full(len(window), item), window
        assert_array_equal(features.compute(rows, *pair), features.compute(everything, *pair))
        rows.forget(item - 4)
    assert len(rows) == 160
    assert rows.base > 100


def test_memory_is_bounded_under_a_window():
    X = column(range(5000))
    features = fit([pairs.Latest("a"), pairs.Overlap("a")], X)
    encoded, rows = features.encode(Table.read(X)), features.new_rows()
    for start in range(0, 5000, 10):
        features.append(rows, encoded, start, start + 10)
        rows.forget(len(rows) - 10)
    # The stores themselves, since pickling `rows` would trim them.
    assert len(pickle.dumps(rows.stores)) < 15_000
    assert len(pickle.dumps(rows)) < 2_000


def test_copy_is_independent(features):
    rows = load(features, messages(0))
    before = all_pairs(features, rows)
    copy = rows.copy()
    assert_array_equal(all_pairs(features, copy), before)
    copy.truncate(3)
    features.append(copy, features.encode(Table.read(messages(1))), 0, 20)
    assert_array_equal(all_pairs(features, rows), before)


def test_rows_that_are_not_held_are_refused(features):
    rows = load(features, messages(0))
    rows.forget(5)
    for item, antecedent in (N, 6), (6, 4):
        with pytest.raises(IndexError, match="rows 5 to 39"):
            features.compute(rows, np.array([item]), np.array([antecedent]))
    with pytest.raises(ValueError, match="2 items but 1"):
        features.compute(rows, np.array([7, 8]), np.array([6]))
    with pytest.raises(IndexError, match="Cannot go back"):
        rows.truncate(4)
    with pytest.raises(IndexError, match="not among 1 rows"):
        features.append(rows, features.encode(Table.read(messages(0, 1))), 0, 2)


def test_names_follow_make_union():
    given = [pairs.Same("a"), pairs.Recency(), ("own", pairs.Gap("t")), pairs.Same("b")]
    named = named_features(given)
    assert [name for name, _ in named] == ["same-1", "recency", "own", "same-2"]
    assert named[0][1] is given[0]


def test_transformers_are_seeded_unless_they_have_a_seed():
    given = [pairs.Similarity(transformer=TruncatedSVD(random_state=s)) for s in (None, 5)]

    def seeds(seed):
        fitted = FeatureSet(given).fit(Table.read(np.eye(4)), seed)
        return [feature.transformer_.random_state for _, feature in fitted.features]

    assert seeds(0) == seeds(0) != seeds(1)
    assert seeds(0)[1] == 5
    assert given[0].transformer.random_state is None


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("all", '"auto" or a list'),
        ([], "empty"),
        ([TfidfVectorizer()], "goes in Similarity"),
        ([("n", pairs.Recency()), ("n", pairs.Recency())], "distinct"),
        ([("a__b", pairs.Recency())], "without '__'"),
        ([pairs.Same(["a"])], "'a' parameter of Same"),
        ([pairs.Cross(pairs.Same("a"), "a")], "'g' parameter of Cross"),
        ([pairs.Item([])], "no columns"),
        ([pairs.Same("a", "typo")], "no column 'typo'"),
    ],
)
def test_unusable_features(given, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fit(given, column("xy"))


def test_a_borrowed_encoding_is_never_written_to():
    X = np.arange(70_000)[:, None]
    features = fit([pairs.Same(0)], X)
    encoded, rows = features.encode(Table.read(X)), features.new_rows()
    features.append(rows, encoded, 0, len(X))
    assert np.shares_memory(rows.stores[0].values, encoded[0])
    rows.truncate(5)
    features.append(rows, encoded, 2, 3)
    assert_array_equal(encoded[0], X[:, 0])
    assert features.compute(rows, np.array([5, 5]), np.array([1, 2]))[0].tolist() == [0, 1]
