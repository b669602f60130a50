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
from sklearn_sglove._tables import Table
from sklearn_sglove.pairs import Rows, named_features
from tests.pairs.common import all_pairs, column, extend, fit, fitted_model, load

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
        pairs.Same(["to", "by"], ["by", "to"]),
        pairs.Latest(["by", "n"]),
        pairs.Overlap("tags"),
        pairs.Gap("time"),
        pairs.chat_features(time="time")[-1],
        pairs.Recency(),
        pairs.Difference(["n", "x"]),
        pairs.Different("n"),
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
    whole = all_pairs(load(features, pd.DataFrame(X)))
    assert np.abs(whole).max() <= 10
    rows = Rows(features)
    while rows.end < N:
        chunk = X[rows.end : rows.end + rng.choice([1, 1, 2, 7])]
        rows = extend(rows, [list, pd.DataFrame, pl.DataFrame][rng.integers(3)](chunk))
        if rng.random() < 0.3:
            rows = pickle.loads(pickle.dumps(rows))
    assert all_pairs(rows).tobytes() == whole.tobytes()


@pytest.mark.parametrize("seed", range(3))
def test_no_later_row_changes_an_earlier_pair(features, seed):
    past = messages(seed)[: 5 + 9 * seed]
    alone = all_pairs(load(features, past))
    followed = all_pairs(load(features, past + messages(seed + 10)))
    assert followed[: len(alone)].tobytes() == alone.tobytes()


def test_a_pair_does_not_depend_on_its_batch_or_thread(features):
    rows = load(features, messages(0))
    items, antecedents = np.tril_indices(N, -1)
    whole = rows.compare(items, antecedents)
    assert whole.dtype == np.float32
    assert whole.flags.c_contiguous
    parts = np.split(np.random.default_rng(0).permutation(len(items)), [0, 1, 4, 21, 300])
    with ThreadPoolExecutor(3) as pool:
        found = pool.map(lambda p: rows.compare(items[p], antecedents[p]), parts)
    assert np.hstack(list(found)).tobytes() == whole[:, np.concatenate(parts)].tobytes()


def test_detached_rows_are_each_the_next_row(features):
    past, new = messages(0, 10), messages(1, 6)
    rows, earlier = load(features, past), np.arange(10)
    rows = extend(rows, new, detached=True)
    for k, row in enumerate(new):
        expected = load(features, past, row).compare(np.full(10, 10), earlier)
        assert_array_equal(rows.compare(np.full(10, 10 + k), earlier), expected)


@pytest.mark.parametrize("detached", [False, True])
@pytest.mark.parametrize("kept", [0, 12])
def test_a_dropped_extension_leaves_no_trace(features, detached, kept):
    X = messages(0)
    rows = load(features, X[:kept]) if kept else Rows(features)
    extend(rows, messages(1), detached)
    assert_array_equal(all_pairs(extend(rows, X[kept:])), all_pairs(load(features, X)))


def test_an_earlier_version_stays_as_it_was(features):
    rows = load(features, messages(0, 10))
    before = pickle.dumps(rows)
    extend(extend(rows, messages(1, 2)), messages(2))
    assert pickle.dumps(rows) == before


def test_forgetting_changes_nothing_in_the_window(features):
    X = messages(0, 60)
    everything, rows = load(features, X), Rows(features)
    for item in range(len(X)):
        rows = extend(rows, X[item])
        window = np.arange(max(item - 5, 0), item)
        pair = np.full(len(window), item), window
        assert_array_equal(rows.compare(*pair), everything.compare(*pair))
        rows = rows.since(max(item - 4, 0))
    assert (rows.first, rows.end) == (55, 60)


def test_a_copy_can_be_extended_beside_the_original(features):
    X = messages(0)
    rows = load(features, X[:5], X[5:10])
    whole = extend(rows, X[10:14])
    extend(rows.since(0), messages(1, 4))
    assert_array_equal(all_pairs(whole), all_pairs(load(features, X[:14])))


def test_rows_that_are_not_held_are_refused(features):
    rows = load(features, messages(0)).since(5)
    for item, antecedent in (N, 6), (6, 4):
        with pytest.raises(IndexError, match="rows 5 to 39"):
            rows.compare(np.array([item]), np.array([antecedent]))
    with pytest.raises(ValueError, match="2 items but 1"):
        rows.compare(np.array([7, 8]), np.array([6]))
    with pytest.raises(IndexError, match="not among those encoded"):
        rows.extended(features.encode(Table.read(messages(0, 1))), slice(0, 2))


def test_directions_agree_with_what_a_copy_of_a_row_gives(features):
    X = [row for row in messages(0, 200) if None not in row.values()]
    rows = load(features, [row for row in X for _ in range(2)])
    copies = np.arange(1, 2 * len(X), 2)
    change = rows.compare(copies[1:], copies[:-1]) - rows.compare(copies[1:], copies[1:] - 1)
    stated = [
        (output, values)
        for output, values in zip(features.outputs, change, strict=True)
        if abs(output.direction) == 1 and np.isnan(output.closest)
    ]
    assert sum(values.any() for _, values in stated) > 40
    for output, values in stated:
        assert (output.direction * values).max() < 1e-5, output.name


def test_names_follow_make_union():
    given = [pairs.Same("a"), pairs.Recency(), ("own", pairs.Gap("t")), pairs.Same("b")]
    named = named_features(given)
    assert [name for name, _ in named] == ["same-1", "recency", "own", "same-2"]
    assert named[0][1] is given[0]


def test_transformers_are_seeded_unless_they_have_a_seed():
    given = [pairs.Similarity(transformer=TruncatedSVD(random_state=s)) for s in (None, 5)]

    def seeds(seed):
        fitted = fit(given, np.eye(4), seed)
        return [feature.transformer_.random_state for feature in fitted.features]

    assert seeds(0) == seeds(0) != seeds(1)
    assert seeds(0)[1] == 5
    assert given[0].transformer.random_state is None


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("all", "'auto'.*'list'"),
        ([], "empty"),
        ([TfidfVectorizer()], "goes in Similarity"),
        ([("n", pairs.Recency()), ("n", pairs.Recency())], "distinct"),
        ([("a__b", pairs.Recency())], "without '__'"),
        ([pairs.Same(1.5)], "'a' parameter of Same"),
        ([pairs.Cross(pairs.Same("a"), "a")], "'g' parameter of Cross"),
        ([pairs.Item([])], "no columns"),
        ([pairs.Same("a", "typo")], "no column 'typo'"),
    ],
)
def test_unusable_features(given, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fitted_model(given, column("xy"))


def test_a_borrowed_encoding_is_never_written_to():
    X = np.arange(70_000)[:, None]
    features = fit([pairs.Same(0)], X)
    encoded = features.encode(Table.read(X))
    rows = Rows(features).extended(encoded, slice(0, 69_000))
    assert np.shares_memory(rows.stores[0].values, encoded[0])
    rows = rows.extended(encoded, slice(2, 3))
    assert_array_equal(encoded[0], X[:, 0])
    assert rows.compare(np.array([69_000] * 2), np.array([1, 2]))[0].tolist() == [0, 1]
