import json
import pickle
import random

import pytest

from sklearn_sglove.cooccurrence import _byte_ranges
from sklearn_sglove.io import TextCorpus

from .test_corpus import FORMS, LINES


def parts_of(corpus, n):
    parts = pickle.loads(pickle.dumps(corpus._split(n)))
    assert len(parts) <= n
    return parts


def joined(parts):
    return [document for part in parts for document in part]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_cut_or_left_whole(tmp_path, form):
    (tmp_path / f"a.{form}").write_bytes(FORMS[form])
    for n in 1, 2, 3, 100:
        parts = parts_of(TextCorpus(tmp_path), n)
        assert joined(parts) == LINES
    assert (len(parts) > 1) == (form in ("clean", "no last newline", "crlf", "cr", "mark"))
    assert len(parts_of(TextCorpus(tmp_path, document="file"), 9)) == 1


@pytest.mark.parametrize("errors", ["ignore", "replace"])
@pytest.mark.parametrize("seed", range(10))
def test_parts_hold_each_line_once_and_in_order(tmp_path, monkeypatch, seed, errors):
    monkeypatch.setattr(_byte_ranges, "_BLOCK", 7)
    rng = random.Random(seed)
    bits = [b"\n", b"\r", b"\r\n", b"a", b"b" * 300, b"\xff", "\ufeff".encode(), "é".encode()]
    for name in "abc":
        (tmp_path / name).write_bytes(b"".join(rng.choices(bits, k=rng.choice([0, 5, 60]))))
    corpus = TextCorpus(tmp_path, column="", decode_error=errors)
    for n in 2, 7, 500:
        assert joined(parts_of(corpus, n)) == list(corpus)
    assert joined(p for part in parts_of(corpus, 2) for p in parts_of(part, 3)) == list(corpus)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("indent", [None, 0])
def test_json_is_cut_between_records(tmp_path, indent, end):
    records = [{"x": [{}, {}]}] * 20 + [{"text": f"}}\n{{ {k}"} for k in range(20)]
    path = tmp_path / "a.jsonl"
    path.write_text("\n".join(json.dumps(r, indent=indent) for r in records), newline=end)
    corpus = TextCorpus(path, column="text")
    assert len(parts := parts_of(corpus, 8)) == 8
    assert joined(parts) == list(corpus)
    with pytest.raises(ValueError, match="other"):
        list(parts_of(TextCorpus(path, column="other"), 8)[3])
    with pytest.raises(ValueError, match="is JSON"):
        list(parts_of(TextCorpus(path), 8)[3])
    path.write_text(json.dumps(records, indent=indent))
    assert len(parts_of(corpus, 8)) == 1


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize(
    ("column", "bad"),
    [("", b"\xff"), ("t", b'{"t": "\xff"}'), ("t", b'{"t": ?}'), ("t", b'{"t": [[]]}')],
)
def test_an_error_in_a_part_names_the_line_in_the_file(tmp_path, column, bad, end):
    (tmp_path / "a.txt").write_bytes(end.join([b'{"t": "a b"}'] * 4999 + [bad, b""]))
    with pytest.raises(ValueError, match=r"a\.txt, line 5000:"):
        list(parts_of(TextCorpus(tmp_path, column=column), 5)[-1])


def test_a_file_that_has_shrunk_is_refused(tmp_path):
    (tmp_path / "a").write_text("a b\n" * 10)
    parts = parts_of(TextCorpus(tmp_path), 2)
    (tmp_path / "a").write_text("a b\n")
    with pytest.raises(ValueError, match="shorter"):
        joined(parts)
