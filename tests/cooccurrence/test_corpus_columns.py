import csv
import gzip
import io
import json
import os
import pickle
import random
import sys
import threading
import tracemalloc

import pytest

from sklearn_sglove import CooccurrenceVectorizer
from sklearn_sglove._tables import _json, _read_write
from sklearn_sglove.io import TextCorpus

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

TEXTS = ["café au lait, please", "", 'she said "no; never"\nand left', "我 喜欢 猫 | 😀", "a b c"]
RECORDS = [{"id": k, "text": text} for k, text in enumerate(TEXTS)]


def as_csv(rows, **options):
    file = io.StringIO()
    csv.writer(file, **options).writerows(rows)
    return file.getvalue()


def as_lines(records, **options):
    return "".join(json.dumps(record, **options) + "\n" for record in records)


ROWS = [("id", "text"), *enumerate(TEXTS)]
FORMS = {
    "a.csv": as_csv(ROWS),
    "semicolon.CSV": as_csv(ROWS, delimiter=";", quoting=csv.QUOTE_ALL),
    "a.tsv": as_csv(ROWS, delimiter="\t"),
    "bar.txt": as_csv(ROWS, delimiter="|"),
    "declared.csv": "sep=:\n" + as_csv(ROWS, delimiter=":"),
    "title.csv": "Text\n\n" + as_csv(ROWS) + "\n\n",
    "mark.csv": as_csv(ROWS).encode("utf-16"),
    "a.csv.gz": gzip.compress(as_csv(ROWS).encode("utf-8-sig")),
    "a.jsonl": as_lines(RECORDS),
    "lines.txt": "\n" + as_lines(RECORDS, ensure_ascii=False).rstrip(),
    "lines.json.gz": gzip.compress(as_lines(RECORDS).encode("utf-8-sig")),
    "array.json": json.dumps(RECORDS),
    "indented": json.dumps(RECORDS, indent=2),
}


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.fixture(params=["pyarrow", "polars"])
def parquet(request, tmp_path, monkeypatch):
    library = pytest.importorskip(request.param)
    if request.param == "polars":
        monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)

    def parquet(name, **columns):
        if request.param == "polars":
            library.DataFrame(columns).write_parquet(tmp_path / name)
        else:
            writer = pytest.importorskip("pyarrow.parquet")
            writer.write_table(library.table(columns), tmp_path / name, row_group_size=30_000)
        return tmp_path / name

    return parquet


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_column_and_is_refused_without_one(write, name):
    path = write(name, FORMS[name])
    corpus = TextCorpus(path, column="text")
    assert list(corpus) == list(corpus) == list(TextCorpus(path, column="Text")) == TEXTS
    for document in "line", "file":
        with pytest.raises(ValueError, match=rf"{name} is .*--column.*\['id', 'text'\].*plain"):
            list(TextCorpus(path, document=document))
    with pytest.raises(ValueError, match=rf"{name} has no column 'body'.*\['id', 'text'\]"):
        next(iter(TextCorpus(path, column="body")))
    assert "text" in "".join(TextCorpus(path, column=""))


@pytest.mark.parametrize(
    "text",
    [
        "Well, then\nYes, I think so too\nNo, you do not say\nOh, but I do say\n",
        "milk,bread\neggs,tea\nrice,beans\nsalt,oil\n",
        "Go.\tVa !\nI am very tired.\tJe suis très fatigué.\nSo am I now.\tMoi aussi je le suis.\n",
        "one,two\nthree four five six\nseven,eight,nine and ten or more\nend\n",
        "[1] A footnote.\n{curly} text\n",
        '"Hello": that was all she said.\n',
    ],
)
def test_prose_is_not_taken_for_a_table(write, text):
    assert list(TextCorpus(write("a.txt", text))) == text.splitlines()


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", 'text\na, b\n\n"c\nd"\n', ["a, b", "", "c\nd"]),
        ("a.csv", ",text\n0,a\n,\n\n1,NA\n,text\n2,007,,\n", ["a", "", "NA", "007"]),
        ("a.csv", 'id, text\n1, "a, b"\n', ["a, b"]),
        ("a.csv", "Text,text,x,x\na,b,c,d\n", ["b"]),
        ("a.csv", "id,text\n", []),
        ("a.csv", "", []),
        ("a.tsv", 'id\ttext\n1\t"Hi" he said\n2\t"a"\n', ['"Hi" he said', '"a"']),
        ("a.tsv", 'id\ttext\n1\t"open\n2\tb\n', ['"open', "b"]),
        ("a.tsv", 'text\tb\n"a\tb"\n', ['"a']),
        ("a.jsonl", '{}\n{"text": null}\n\n{"text": NaN}\n{"id": 1}\n', [""] * 4),
        (
            "a.jsonl",
            as_lines({"text": v} for v in [3, 3.0, 2.5, 2**70]),
            ["3", "3", "2.5", str(2**70)],
        ),
        ("a.jsonl", '{"text": ["New York", 7, null]}\n{"text": []}', [["New York", 7], []]),
        ("a.json", "[]", []),
    ],
)
def test_cells(write, name, content, expected):
    assert list(TextCorpus(write(name, content), column="text")) == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "text,text\na,b\n", "line 1: 2 columns are named 'text'"),
        ("a.csv", 'id,text\n1,"a\nb"\n2,c,d\n', "line 4: there are 3 cells"),
        ("a.csv", 'id,text\n1,a\n2,"b\n3,c\n', "line 3: .*quotes"),
        ("a.tsv", 'id\ttext\n1\t"a\nb', "line 2: .*quotes"),
        ("a.csv", "id,kind\n1,text\n2,image\n", "has no column 'text'"),
        ("a.csv", b"id,text\n1,caf\xe9\n", "line 2: .*encoding"),
        ("a.csv", "body\nyes, it is so\nno, it is not\n", r"It has \['body'\]"),
        ("a.txt", "some prose\nand more\n", "has no column 'text'"),
        ("a.jsonl", '{"text": "a"}\n\n{"text": "b\n{"text": "c"}\n', "line 3: .*not valid JSON"),
        ("a.jsonl", '{"text": "a"}\n{"text": "b"', "line 2: .*not valid JSON"),
        ("a.jsonl", '{"text": "a"}\n"b"\n', "line 2: expected a JSON record"),
        ("a.jsonl", '{"text": "a", "text": "b"}', "line 1: 2 columns"),
        ("a.jsonl", '{"text": {"a": 1}}', "line 1: .*nested"),
        ("a.jsonl", '{"text": [["a"]]}', "line 1: .*nested"),
        pytest.param("a.jsonl", '{"text": ' + "[" * 10**5, "line 1: .*deeply", id="deep"),
        ("a.json", '[{"text": "a"},\n{"text": "b"}', "line 2: .*cut off"),
        ("a.parquet", "id,text\n1,a\n", "Parquet"),
    ],
)
def test_errors_name_the_place(write, name, content, message):
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        list(TextCorpus(write(name, content), column="text"))


def test_doubtful_rows_are_warned_of(write):
    with pytest.warns(UserWarning, match="line 3: the row has 1 of 2"):
        assert list(TextCorpus(write("a.csv", "id,text\n1,a\n2\n"), column="text")) == ["a", ""]
    with pytest.warns(UserWarning, match="line 2: 2 lines"):
        list(TextCorpus(write("a.tsv", 'id\ttext\n1\t"a\n2\tb"\n'), column="text"))


def test_bad_options():
    with pytest.raises(TypeError, match="name of one column"):
        TextCorpus(os.devnull, column=0)
    with pytest.raises(ValueError, match="each row"):
        TextCorpus(os.devnull, column="text", document="file")


@pytest.mark.parametrize("seed", range(10))
def test_what_csv_and_json_write_is_read_back(write, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(_read_write, "PIECE", rng.randrange(20, 40))
    monkeypatch.setattr(_json, "_CHUNK", 1)
    pieces = [*',;|"\n\\{}[]é😀\u2028', "a b", "word"]
    names = rng.sample(["text", "id", "label"], 3)
    rows = [["".join(rng.choices(pieces, k=rng.randrange(12))) for _ in names] for _ in range(150)]
    records = [dict(zip(names, row, strict=True)) | {"n": -1e-7, "b": False} for row in rows]
    for content in (
        as_csv([names, *rows], delimiter=rng.choice(",;|\t")),
        as_lines(records, ensure_ascii=seed % 2),
        json.dumps(records, indent=rng.choice([None, 1]), ensure_ascii=seed % 2),
    ):
        found = list(TextCorpus(write("table", content), column="text"))
        assert found == [record["text"] for record in records]


def test_long_cells_leave_the_limit_of_csv_alone(write):
    text, limit = "a long, long text " * 200_000, csv.field_size_limit()
    for content in as_csv([("id", "text"), (1, text)]), as_lines([{"text": text}]):
        assert list(TextCorpus(write("table", content), column="text")) == [text]
    assert csv.field_size_limit() == limit < len(text)


@pytest.mark.parametrize("form", ["csv", "lines", "array"])
def test_memory_does_not_follow_the_file(write, form):
    records = [{"id": 1, "text": "word " * 1000}] * 2500
    text = as_csv([records[0], *map(dict.values, records)]) if form == "csv" else as_lines(records)
    path = write("table", json.dumps(records) if form == "array" else text)
    tracemalloc.start()
    try:
        assert sum(1 for _ in TextCorpus(path, column="text")) == len(records)
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 2
    finally:
        tracemalloc.stop()


def test_parquet(parquet):
    columns = {"text": ["a b", None], "tokens": [["a", None], None], "n": [1.0, 2.5]}
    path = parquet("part[0]", **columns, raw=[b"a", b"\xff"], nested=[{"a": 1}] * 2)
    for name, cells in {"Text": ["a b", ""], "tokens": [["a"], ""], "n": ["1", "2.5"]}.items():
        assert list(TextCorpus(path, column=name)) == cells
    for name, message in {
        None: r"Parquet.*--column.*\['text', 'tokens'",
        "body": r"no column 'body'.*\['text', 'tokens'",
        "raw": "row 2: .*encoding",
        "nested": "row 1: .*nested",
    }.items():
        with pytest.raises(ValueError, match=message):
            list(TextCorpus(path, column=name))
    many = list(map(str, range(70_000)))
    assert list(TextCorpus(parquet("many.parquet", text=many), column="text")) == many


def test_parquet_without_a_library(write, monkeypatch):
    for name in "pyarrow.parquet", "polars":
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(ValueError, match="pip install pyarrow"):
        list(TextCorpus(write("a", b"PAR1\x15"), column="text"))


def test_a_folder_is_split_stored_and_counted_with_its_column(write, tmp_path):
    for name in "a.csv.gz", "a.jsonl", "a.tsv":
        write(name, FORMS[name])
    write("_metadata", b"PAR1")
    corpus = pickle.loads(pickle.dumps(TextCorpus(tmp_path, column="text")))
    assert [text for part in corpus._split(3) for text in part] == TEXTS * 3
    found, expected = (CooccurrenceVectorizer().fit_transform(X) for X in (corpus, TEXTS * 3))
    assert (found != expected).nnz == 0


def test_half_an_emoji_in_json_does_not_stop_the_count(write):
    corpus = TextCorpus(write("a.jsonl", r'{"text": "cut off \ud83d"}'), column="text")
    assert set(CooccurrenceVectorizer().fit(corpus).vocabulary_) == {"cut", "off"}


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_a_pipe_is_opened_once(write, tmp_path, name):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=write, args=("pipe", FORMS[name]), daemon=True).start()
    assert list(TextCorpus(tmp_path / "pipe", column="text")) == TEXTS


def test_a_stray_quote_in_a_single_column_is_explained(tmp_path):
    (tmp_path / "one.csv").write_text('text\n"Hi" he said\n')
    with pytest.raises(ValueError, match="line 2: the end of the line is expected after"):
        list(TextCorpus(tmp_path / "one.csv", column="text"))
