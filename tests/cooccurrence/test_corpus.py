import bz2
import gzip
import lzma

import numpy as np
import pytest

from sklearn_sglove import CooccurrenceVectorizer
from sklearn_sglove.io import TextCorpus

LINES = ["café au lait", "", "我喜欢猫 and\x0bmore", "the end"]
TEXT = "\n".join(LINES) + "\n"
FORMS = {
    "clean": TEXT.encode(),
    "no last newline": TEXT[:-1].encode(),
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "cr": TEXT.replace("\n", "\r").encode(),
    "mark": TEXT.encode("utf-8-sig"),
    "utf-16": TEXT.encode("utf-16"),
    "utf-16-be": ("\ufeff" + TEXT).encode("utf-16-be"),
    "utf-32": TEXT.encode("utf-32"),
    "gz": gzip.compress(TEXT.encode("utf-16"), mtime=0),
    "bz2": bz2.compress(TEXT.encode()),
    "xz": lzma.compress(TEXT.encode()),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "corpus.txt"


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_file_again_and_again(tmp_path, form):
    (path := tmp_path / f"a.{form}").write_bytes(FORMS[form])
    corpus = TextCorpus(path)
    assert list(corpus) == list(corpus) == LINES
    expected = CooccurrenceVectorizer().fit([TEXT]).vocabulary_
    assert CooccurrenceVectorizer(input="filename").fit([path]).vocabulary_ == expected


def test_an_open_binary_file_is_decoded_and_left_open(path):
    path.write_bytes(FORMS["utf-16"])
    with path.open("rb", buffering=0) as file:
        assert CooccurrenceVectorizer().fit_transform(file).shape[0] == len(LINES)
        assert not file.closed


def test_folders_are_read_in_order_without_hidden_files(tmp_path):
    for name in "b/2", "b/1", "a", ".hidden", ".git/config":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"{name}\nx")
    assert list(TextCorpus(tmp_path, document="file")) == ["a\nx", "b/1\nx", "b/2\nx"]
    assert repr(TextCorpus([tmp_path / "b", tmp_path / ".hidden"])) == "<TextCorpus of 3 files>"


@pytest.mark.parametrize("line", [1, 3, 5000])
def test_bad_bytes_are_named_by_file_line_and_encoding(path, line):
    path.write_bytes(b"good text\r\n" * (line - 1) + "café au lait\n".encode("cp1252"))
    message = rf"corpus.txt, line {line}: .*encoding='utf-8'"
    with path.open(encoding="utf-8") as text, path.open("rb") as binary:
        for X, form in (
            (TextCorpus(path), "content"),
            ([path], "filename"),
            (text, "content"),
            ([binary], "file"),
        ):
            with pytest.raises(ValueError, match=message):
                CooccurrenceVectorizer(input=form).fit(X)
    assert list(TextCorpus(path, encoding="cp1252"))[-1] == "café au lait"
    assert list(TextCorpus(path, decode_error="replace"))[-1] == "caf\ufffd au lait"


@pytest.mark.parametrize(
    ("X", "options", "error", "message"),
    [
        ([b"a b", b"\xff"], {}, ValueError, "row 1.*encoding='utf-8'"),
        ([b"a b"], {"encoding": "klingon"}, ValueError, "unknown"),
        ([3], {"input": "filename"}, TypeError, "not a path"),
        (["a b"], {"input": "file"}, TypeError, "not a file"),
    ],
)
def test_unreadable_documents(X, options, error, message):
    with pytest.raises(error, match=message):
        CooccurrenceVectorizer(**options).fit(X)


def test_errors(path):
    with pytest.raises(FileNotFoundError, match=r"corpus\.txt"):
        TextCorpus(path)
    with pytest.raises(ValueError, match="no files"):
        TextCorpus(path.parent)
    for option in "document", "encoding", "decode_error":
        with pytest.raises(ValueError, match=option):
            TextCorpus(path, **{option: "other"})
    for name, message in ("a.xz", "cut off"), ("a.gz", "as its name says"), ("a.tar.xz", "archive"):
        (path := path.with_name(name)).write_bytes(FORMS["xz"][:-9])
        with pytest.raises(ValueError, match=message):
            list(TextCorpus(path))


@pytest.mark.parametrize("seed", range(3))
def test_damaged_files_give_lines_or_an_error_that_names_them(path, seed):
    rng, outcomes = np.random.default_rng(seed), set()
    for form, content in [*FORMS.items()] * 10:
        path = path.with_suffix(f".{form}")
        damaged = bytearray(content[: rng.integers(1, 2 * len(content))])
        damaged[rng.integers(len(damaged))] = rng.integers(256)
        path.write_bytes(damaged)
        try:
            outcomes.add("read" if all("\n" not in line for line in TextCorpus(path)) else "wrong")
        except ValueError as error:
            outcomes.add("named" if path.name in str(error) else "unnamed")
    assert outcomes == {"read", "named"}
