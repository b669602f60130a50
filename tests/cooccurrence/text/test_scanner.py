import gzip
import random

import numpy as np
import pytest

from sklearn_sglove import CooccurrenceVectorizer
from sklearn_sglove._runtime import Threads, _memory
from sklearn_sglove.cooccurrence import _corpus
from sklearn_sglove.cooccurrence._text import _documents, _scanner
from sklearn_sglove.cooccurrence._text._token_rule import tokenize
from sklearn_sglove.io import TextCorpus

from ..test_corpus import FORMS, LINES
from .common import as_lists, spelled

ASCII = [*"aAzZ@[`{_1  .\0\x7f\x1c", "abcdefg", "ABCDEFGH", "\n", "\r", "\r\n"]
OTHER = [*"éÉΣİ猫\u0301\ufeff\x85\u2028\u212a", "\U00020000"]


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    monkeypatch.setattr(_corpus, "_LARGE_FILE", 1)
    monkeypatch.setattr(_documents, "_BATCH_SIZE", 40)
    monkeypatch.setattr(_scanner, "_PIECE", 15)
    monkeypatch.setattr(_scanner, "_MAX_WORDS", 30)
    monkeypatch.setattr(_memory, "_MIN_MAPPED_BYTES", 64)


def outcome(vectorizer, documents, transform=False):
    X = vectorizer.transform(documents) if transform else vectorizer.fit_transform(documents)
    unknown = X._source.unknown
    return (
        (list(X.words), vectorizer.word_counts_.tolist(), X.toarray().tolist()),
        (as_lists(X._source.tokens), unknown and (list(unknown.words), as_lists(unknown.tokens))),
    )


@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("breaks", [False, True])
def test_batches_of_one_pass_equal_the_regular_expression(lower, breaks):
    rng = random.Random(0)
    with Threads(2) as threads:
        scanner = _scanner.Scanner(threads, breaks=breaks, lower=lower)
        for alphabet in [ASCII, ASCII + OTHER, ASCII[:-3]] * 5:
            texts = ["".join(rng.choices(alphabet, k=rng.randrange(20))) for _ in range(8)]
            expected = [tokenize(t.lower() if lower else t, breaks=breaks) for t in texts]
            batch = texts if "\n" in alphabet else "".join(f"{t}\n" for t in texts).encode()
            assert spelled(*scanner.start(batch)()) == expected


def test_words_with_one_digest_stay_apart():
    first, second = "\u0102\uac00", "\u0101" + chr(0xAC00 + 8191)
    with Threads(1) as threads:
        scanner = _scanner.Scanner(threads)
        for words in [first], [second], [first, second, first]:
            assert spelled(*scanner.start([" ".join(words)])()) == [words]


@pytest.mark.parametrize("options", [{}, {"lowercase": False, "stop_words": ["a"]}, {"min_df": 2}])
@pytest.mark.parametrize("seed", range(4))
def test_every_way_of_reading_equals_ready_tokens(tmp_path, seed, options):
    rng = random.Random(seed)
    path = tmp_path / "a.txt"
    path.write_bytes("".join(rng.choices(ASCII * 9 + OTHER * (seed % 2), k=900)).encode())
    (tmp_path / "a.gz").write_bytes(gzip.compress(path.read_bytes()))
    lines = list(TextCorpus(path, column=""))
    vectorizer = CooccurrenceVectorizer(min_count=2, n_jobs=2, **options)
    ready = [tokenize(line.lower() if vectorizer.lowercase else line) for line in lines]
    expected = outcome(vectorizer, ready)
    with path.open(encoding="utf-8") as file:
        assert outcome(vectorizer, file) == expected
    assert outcome(vectorizer, iter(lines)) == expected
    for X in (
        lines,
        np.array(lines, object),
        *(TextCorpus(p, column="") for p in tmp_path.iterdir()),
    ):
        assert outcome(vectorizer, X) == outcome(vectorizer, X, transform=True) == expected
    parts = TextCorpus(path, column="")._split(5)
    rows = [row for part in parts for row in vectorizer.transform(part).toarray().tolist()]
    assert rows == expected[0][2]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_large_file(tmp_path, form):
    (tmp_path / f"a.{form}").write_bytes(FORMS[form])
    vectorizer = CooccurrenceVectorizer()
    assert outcome(vectorizer, TextCorpus(tmp_path)) == outcome(vectorizer, LINES)


@pytest.mark.parametrize("errors", ["ignore", "replace"])
@pytest.mark.parametrize("seed", range(5))
def test_blocks_equal_lines_despite_bad_bytes(tmp_path, seed, errors):
    bits = [b"\r", b"\r", b"\n", b"a", b"\xff", b"\xe7\x8c", "é".encode()]
    (tmp_path / "a").write_bytes(b"".join(random.Random(seed).choices(bits, k=200)))
    corpus = TextCorpus(tmp_path, column="", decode_error=errors)
    for size in 1, 2, 3, 10, 1000:
        blocks = [
            block.decode().split("\n")[:-1] if isinstance(block, bytes) else block
            for block in corpus._blocks(size)
        ]
        assert [line for block in blocks for line in block] == list(corpus)


def test_a_large_file_is_refused_as_a_small_one_is(tmp_path):
    for content, message in [
        (b"a b\r\n" * 4999 + b"caf\xe9\n", "a.txt, line 5000: the bytes"),
        (b'{"text": "a b"}\n', "is JSON"),
        (b"\xef\xbb\xbf", "no documents"),
        (gzip.compress(b"a b\n" * 9999, mtime=0)[:-9], "cut off"),
    ]:
        path = tmp_path / ("a.gz" if message == "cut off" else "a.txt")
        path.write_bytes(content)
        with pytest.raises(ValueError, match=message):
            CooccurrenceVectorizer().fit(TextCorpus(path))


def test_texts_and_ready_tokens_may_alternate():
    texts = ["a b c " * 9, "c d e " * 9, "e f a " * 9, "g a h " * 9]
    expected = outcome(CooccurrenceVectorizer(), [text.split() for text in texts])
    for ready in range(4):
        mixed = [text.split() if k == ready else text for k, text in enumerate(texts)]
        assert outcome(CooccurrenceVectorizer(), mixed) == expected
