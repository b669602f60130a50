"""Every frame library gives the same rows, ids and words."""

import datetime as dt
from decimal import Decimal
from zoneinfo import ZoneInfo

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest
from numpy.testing import assert_array_equal

from sklearn_sglove import CooccurrenceVectorizer, SimplerGloVe, WordVectors
from sklearn_sglove._tables import LIBRARIES, Table, factorize, key_of, keys, make_frame

BIG = 2**60
NOON = dt.datetime(2020, 1, 1, 12, tzinfo=ZoneInfo("Asia/Tokyo"))
COLUMNS = [
    (pa.int64(), BIG + 1, BIG),
    (pa.uint64(), 2**64 - 1, 2**64 - 2),
    (pa.float32(), 0.5, 1.5),
    (pa.bool_(), True, False),
    (pa.string(), "b", "a"),
    (pa.string_view(), "b", "a"),
    (pa.binary(), b"b", b"a"),
    (pa.decimal128(30, 2), Decimal(BIG + 1), Decimal(BIG)),
    (pa.timestamp("ns", "Asia/Tokyo"), NOON, NOON + dt.timedelta(microseconds=1)),
    (pa.timestamp("ms"), dt.datetime(2020, 1, 2), dt.datetime(2020, 1, 1)),
    (pa.date32(), dt.date(2020, 1, 2), dt.date(2020, 1, 1)),
    (pa.time64("ns"), dt.time(2), dt.time(1)),
    (pa.duration("ns"), dt.timedelta(2), dt.timedelta(1)),
    (pa.list_(pa.int64()), (BIG + 1, None), (BIG, None)),
]
FRAMES = {
    "table": lambda table: table,
    "batch": lambda table: table.combine_chunks().to_batches()[0],
    "polars": pl.from_arrow,
    "pandas": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "narwhals": nw.from_native,
}
frames = pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)


@frames
@pytest.mark.parametrize("gap", [[], [None]])
@pytest.mark.parametrize(("kind", "a", "b"), COLUMNS, ids=[str(c[0]) for c in COLUMNS])
def test_rows_and_ids_are_exact(frame, kind, a, b, gap):
    X = frame(pa.table({"c": pa.chunked_array([[a, b], [a, *gap]], kind)}))
    table = Table.read(X)
    assert table.names == ["c"]
    assert keys(table, "c").tolist() == [key_of(value) for value in [a, b, a, *gap]]
    for ids in X, X["c"]:
        codes, distinct = factorize(ids)
        assert (codes.tolist(), distinct) == ([0, 1, 0] + [-1] * len(gap), [a, b])


@pytest.mark.parametrize(
    ("kind", "a", "b"), [COLUMNS[k] for k in (0, 4, 5, 8, 13)], ids=lambda value: str(value)[:12]
)
def test_chunks_with_dictionaries_of_their_own(kind, a, b):
    chunks = [([0, None], [a]), ([0, 2, 1], [b, None, a])]
    column = pa.chunked_array(
        [pa.DictionaryArray.from_arrays(codes, pa.array(values, kind)) for codes, values in chunks]
    )
    assert factorize(column)[0].tolist() == [0, -1, 1, 0, -1]
    expected = [key_of(value) for value in (a, None, b, a, None)]
    assert keys(Table.read(pa.table({"c": column})), "c").tolist() == expected


@frames
@pytest.mark.parametrize("kind", [pa.timestamp("ns", "UTC"), pa.duration("ns")], ids=str)
def test_ids_a_nanosecond_apart(frame, kind):
    X = frame(pa.table({"t": pa.array([1000, 1001, None, 1001], kind)}))
    assert factorize(X)[0].tolist() == [0, 1, -1, 1]


def test_repeated_and_unusual_labels():
    with pytest.raises(ValueError, match="several columns named 'a'"):
        Table.read(pa.table([[1], [2]], names=["a", "a"]))
    table = Table.read(pd.DataFrame([[1, {"k": 2}]], columns=[7, 7]))
    assert (table.names, table.column(1).tolist()) == (None, [{"k": 2}])
    assert Table.read(pd.DataFrame([[1, 2]], columns=["a", 7])).names == ["a", "7"]


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_frame_that_was_made_reads_back(library):
    table = Table.read(make_frame(library, {"a": np.array([BIG + 1]), "b": ["x"]}))
    assert (table.library, table.column("a")[0], table.column("b")[0]) == (library, BIG + 1, "x")


@pytest.mark.parametrize(
    "read", [Table.read, factorize, CooccurrenceVectorizer().fit, SimplerGloVe().fit]
)
@pytest.mark.parametrize(
    "make",
    [
        lambda table: pl.from_arrow(table).lazy(),
        lambda table: nw.from_native(pl.from_arrow(table)).lazy(),
        pyarrow.dataset.dataset,
        pa.Table.to_reader,
    ],
)
def test_lazy_frames_are_refused(read, make):
    with pytest.raises(TypeError, match=r"is a lazy .* collect\(\)"):
        read(make(pa.table({"a": [1, 2]})))


@frames
def test_a_corpus(frame):
    texts = frame(pa.table({"text": ["b a b", "a b"]}))
    baskets = frame(pa.table({"items": [[BIG + 1, BIG, BIG + 1], [BIG, None, BIG + 1]]}))
    cells = frame(pa.table({"x": [BIG + 1, BIG], "y": [BIG, None], "z": [BIG + 1] * 2}))
    ids = [BIG + 1, BIG]
    for X in texts, texts["text"], baskets, baskets["items"], cells:
        vectorizer = CooccurrenceVectorizer()
        assert vectorizer.fit_transform(X).toarray().tolist() == [[2, 1], [1, 1]]
        assert list(vectorizer.vocabulary_) in (["b", "a"], ids)
    # scikit-learn 1.8 finds no names in a frame of polars 2.
    if frame is not FRAMES["polars"]:
        assert vectorizer.feature_names_in_.tolist() == ["x", "y", "z"]
    with pytest.raises(ValueError, match="counts, not text"):
        SimplerGloVe().fit(texts)


def test_arrow_arrays_as_documents_and_as_words():
    fitted = CooccurrenceVectorizer().fit([pa.array([BIG + 1, None, BIG])])
    assert fitted.vocabulary_ == {BIG: 0, BIG + 1: 1}
    assert WordVectors(pa.array(["a", "b"]), [[1], [2]])["b"] == 2


@frames
def test_counts_are_matched_by_column_name(frame):
    counts = pa.table({"a": [1, 0, 2], "b": [1, 1, 0], "c": [0, 3, 1]})
    model = SimplerGloVe(2, context="document", random_state=0).fit(frame(counts))
    assert list(model.word_vectors_) == ["a", "b", "c"]
    expected = model.transform(counts.to_pandas().to_numpy())
    assert_array_equal(model.transform(frame(counts.select(["c", "a", "b"]))), expected)
