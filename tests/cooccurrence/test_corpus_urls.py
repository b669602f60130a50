import gzip
import io
import pickle
import uuid

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from fsspec.spec import AbstractBufferedFile
from numpy.testing import assert_array_equal

from sklearn_sglove import CooccurrenceVectorizer
from sklearn_sglove._files import read_lines
from sklearn_sglove.cooccurrence import _corpus
from sklearn_sglove.io import TextCorpus

LINES = [f"red fox {k} café" for k in range(2000)]
TEXT = "".join(f"{line}\r\n" for line in LINES).encode()


class RangeFile(AbstractBufferedFile):
    def _fetch_range(self, start, end):
        return self.fs.cat_file(self.path, start, end)


class ServerFileSystem(MemoryFileSystem):
    """Like a real server's: a URL has a host that the names lack, and files are read in ranges."""

    protocol = "server"

    @classmethod
    def _strip_protocol(cls, path):
        assert "://" not in path or path.startswith("server://user@host/")
        return super()._strip_protocol(path.removeprefix("server://user@host"))

    def _open(self, path, mode="rb", **options):
        return RangeFile(self, path) if mode == "rb" else super()._open(path, mode, **options)


@pytest.fixture(params=["memory://", "server://user@host/", "file://", ""])
def root(request, tmp_path):
    if request.param in ("file://", ""):
        yield request.param + tmp_path.as_posix()
        return
    fsspec.register_implementation("server", ServerFileSystem, clobber=True)
    name = uuid.uuid4().hex
    yield request.param + name
    fsspec.filesystem("memory").rm(name, recursive=True)


def write(url, content):
    with fsspec.open(url, "wb") as file:
        file.write(content)
    return url


def test_folders_and_patterns_give_their_visible_files_in_order(root):
    for name in "b.txt", "a/z.txt", "a.txt", "c.md", ".d.txt", "a/.e/f.txt":
        write(f"{root}/{name}", name.encode())
    for path, expected in {
        "": "a/z.txt a.txt b.txt c.md",
        "/": "a/z.txt a.txt b.txt c.md",
        "/*": "a/z.txt a.txt b.txt c.md",
        "/**": "a/z.txt a.txt b.txt c.md",
        "/*.txt": "a.txt b.txt",
        "/**/*.txt": "a/z.txt a.txt b.txt",
        "/.*.txt": ".d.txt",
        "/a": "a/z.txt",
        "/b.txt": "b.txt",
    }.items():
        assert list(pickle.loads(pickle.dumps(TextCorpus(root + path)))) == expected.split(), path
    for path in "/nothing", "/*.csv":
        with pytest.raises(FileNotFoundError, match="no file or folder"):
            TextCorpus(root + path)


def test_a_name_with_brackets_is_no_pattern(root):
    write(f"{root}/a1.txt", b"pattern")
    assert list(TextCorpus(write(f"{root}/a[1].txt", b"name"))) == ["name"]


def test_a_plain_file_is_cut_into_ranges_that_can_be_read_side_by_side(root):
    corpus = TextCorpus(write(f"{root}/a.txt", TEXT))
    parts = pickle.loads(pickle.dumps(corpus._split(2, max_bytes=len(TEXT) // 4 + 1)))
    assert len(parts) == 4
    assert [line for part in parts for line in part] == LINES
    assert list(zip(corpus, corpus, strict=True)) == list(zip(LINES, LINES, strict=True))


def test_large_and_compressed_files_give_the_same_counts(root, monkeypatch):
    monkeypatch.setattr(_corpus, "_LARGE_FILE", 1)
    write(f"{root}/a.txt", TEXT)
    write(f"{root}/b.txt.gz", gzip.compress(TEXT))
    vectorizer = CooccurrenceVectorizer(min_count=3).fit(LINES * 2)
    found, expected = vectorizer.count(TextCorpus(root)), vectorizer.count(LINES * 2)
    assert_array_equal(found.matrix.toarray(), expected.matrix.toarray())


def test_an_error_names_the_file_and_the_line(root):
    *_, last = TextCorpus(write(f"{root}/a.txt", TEXT + b"\xff"))._split(3)
    with pytest.raises(UnicodeError, match=r"a\.txt, line 2001"):
        list(last)


def test_tables_of_each_format(root):
    pd = pytest.importorskip("pandas")
    pytest.importorskip("pyarrow")
    pytest.importorskip("openpyxl")
    frame, book = pd.DataFrame({"text": LINES[:50]}), io.BytesIO()
    frame.to_excel(book, index=False)
    write(f"{root}/a.csv", frame.to_csv(index=False).encode())
    write(f"{root}/b.jsonl", frame.to_json(orient="records", lines=True).encode())
    write(f"{root}/c.xlsx", book.getvalue())
    write(f"{root}/_SUCCESS", b"")
    part = write(f"{root}/part-0", frame.to_parquet())
    parts = TextCorpus(root, column="text")._split(20)
    assert [text for part in parts for text in part] == LINES[:50] * 4
    with pytest.raises(ValueError, match="is a Parquet file") as caught:
        list(corpus := TextCorpus(part))
    assert str(corpus.files[0]) in str(caught.value)


def test_only_a_corpus_takes_a_name_for_a_url():
    with pytest.raises(OSError, match="memory:"):
        list(read_lines("memory://a.txt"))
