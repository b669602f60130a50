import gzip
import pickle
import shutil
import struct
import subprocess
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_sglove import WordVectors, _storage
from sklearn_sglove.io import _fasttext, read_vectors, write_vectors

WORDS = ["the", "café", "猫"]
UNKNOWN = ["Unseen", "naïveté", "příliš", "хозяйка", "手机", "a😀b", "new york", "q"]
MATRIX = np.random.default_rng(0).normal(size=(10, 2)).astype("<f4")


def model(words=WORDS, *, has_magic=True, version=12, lengths=(1, 3), matrix=MATRIX, **claims):
    """Return the bytes of a model of three words and seven buckets."""
    width, n_buckets = claims.get("width", 2), claims.get("n_buckets", 7)
    n_words, flag = claims.get("n_words", 3), claims.get("flag", b"\0") * has_magic
    entries = (word if isinstance(word, bytes) else word.encode() for word in words)
    return b"".join([
        struct.pack("<2i", 793712314, version) * has_magic,
        struct.pack("<12id", width, 5, 5, 1, 5, 1, 2, 2, n_buckets, *lengths, 100, 1e-4),
        struct.pack("<3iq", n_words, n_words, 0, 24) + struct.pack("<q", -1) * has_magic,
        *(word + struct.pack("<xqb", 9 - row, 0) for row, word in enumerate(entries)),
        flag + struct.pack("<2q", claims.get("n_rows", n_words + n_buckets), width),
        matrix.tobytes(),
        flag + struct.pack("<2q", 3, 2) + bytes(24),
    ])  # fmt: skip


def pieces(word):
    marked, rows = f"<{word}>", []
    ngrams = [marked[at : at + n] for n in (2, 3) for at in range(len(marked) - n + 1)]
    for ngram in [*word, *ngrams]:
        code = 2166136261
        for byte in np.frombuffer(ngram.encode(), np.int8).tolist():
            code = (code ^ byte) * 16777619 % 2**32
        rows.append(3 + code % 7)
    return rows


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / ("model.gz" if content[:2] == b"\x1f\x8b" else "model")
        path.write_bytes(content)
        return read_vectors(path, **options)

    return read


@pytest.mark.parametrize("has_magic", [True, False])
@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_a_word_is_the_mean_of_its_row_and_its_ngrams(read, has_magic, compress, monkeypatch):
    monkeypatch.setattr(_fasttext, "_TASK_SIZE", 100)
    words = read(compress(model(has_magic=has_magic)))
    assert (list(words), list(words.word_counts)) == (WORDS, [9, 8, 7])
    known = [MATRIX[[row, *pieces(word)]].mean(axis=0) for row, word in enumerate(WORDS)]
    assert_allclose(words.vectors, known, atol=1e-6)
    assert_allclose(words[UNKNOWN], [MATRIX[pieces(w)].mean(axis=0) for w in UNKNOWN], atol=1e-6)
    assert not words.as_transformer().transform([[], [7]]).any()


def test_the_arguments_keep_their_meaning(read):
    whole, first = read(model()), read(model(), max_words=2, binary=True)
    assert list(first) == WORDS[:2]
    assert_array_equal(first[["café", "unseen"]], whole[["café", "unseen"]])
    with pytest.raises(ValueError, match="binary=False"):
        read(model(), binary=False)
    with pytest.warns(UserWarning, match="'the' at word 2"):
        repeated = read(model(["the", b"the\xff", "猫"]), decode_error="ignore")
    assert_array_equal(repeated.vectors, whole[["the", "猫"]])


def test_a_model_without_subwords(read):
    words = read(model(lengths=(0, 0)))
    assert_array_equal(words.vectors, MATRIX[:3])
    with pytest.raises(KeyError, match="not in the vocabulary"):
        words["unseen"]


def test_subwords_are_kept_by_our_format_and_by_no_other(read, tmp_path):
    words = read(model())
    words.save(tmp_path / "saved")
    mapped = WordVectors.load(tmp_path / "saved", mmap=True)
    assert _storage.is_mapped(mapped._oov_model.table)
    for copy in mapped, pickle.loads(pickle.dumps(words)):
        assert_array_equal(copy[UNKNOWN], words[UNKNOWN])
    write_vectors(words, tmp_path / "text")
    with pytest.raises(KeyError):
        read_vectors(tmp_path / "text")[UNKNOWN]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (model(flag=b"\1"), "quantised"),
        (model(version=13), "version 13"),
        (model(width=2**30), "components"),
        (model(width=100_000, n_buckets=2**31 - 1), "cut off.*input matrix"),
        (gzip.compress(model(n_buckets=2**31 - 1), mtime=0), "cut off.*input matrix"),
        (model(n_words=2**31 - 1), "entry 4"),
        (model(n_words=0), "0 words"),
        (model(n_rows=2**60), "shape"),
        (model(lengths=(3, 2**30)), "n-grams"),
        (model(matrix=MATRIX * np.float32("nan")), "NaN"),
        (model(["a", b"\xe9", "b"]), "word 2.*encoding"),
        (model(["a", "b" * 200_000, "c"]), "over 100,000 bytes"),
        (model() + b"\0", "goes on"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_take_no_memory_for_what_is_claimed(read, content, message):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=f"model.*{message}"):
            read(content)
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()


def test_every_cut_is_found(read):
    whole = model()
    for size in range(4, len(whole)):
        with pytest.raises(ValueError, match="cut off"):
            read(whole[:size])


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("lee_fasttext", "utf-8"),
        ("lee_fasttext_new", "utf-8"),
        ("non_ascii_fasttext", "utf-8"),
        ("crime-and-punishment", "utf-8"),
        ("toy-model", "utf-8"),
        ("toy-model-pretrained", "utf-8"),
        ("cp852_fasttext", "cp852"),
    ],
)
def test_the_models_that_gensim_ships(name, encoding):
    fasttext = pytest.importorskip("gensim.models.fasttext")
    from gensim.test.utils import datapath

    theirs = fasttext.load_facebook_vectors(datapath(f"{name}.bin"), encoding=encoding)
    ours = read_vectors(datapath(f"{name}.bin"), encoding=encoding)
    assert list(ours) == theirs.index_to_key
    assert_allclose(ours.vectors, theirs.vectors, atol=1e-5)
    assert_allclose(ours[UNKNOWN], theirs[UNKNOWN], atol=1e-5)


@pytest.mark.skipif(not shutil.which("fasttext"), reason="needs the fasttext program")
@pytest.mark.parametrize("task", ["skipgram", "supervised"])
def test_the_vectors_that_fasttext_prints(task, tmp_path):
    def run(command, text=""):
        return subprocess.check_output(
            ["fasttext", *command.split()], input=text, cwd=tmp_path, encoding="utf-8"
        )

    (tmp_path / "text").write_text("__label__a the café\n__label__b the 猫\n" * 20, "utf-8")
    files = "-input text -output model -verbose 0 -thread 1"
    run(f"{task} {files} -dim 4 -bucket 300 -minn 1 -maxn 4")
    asked = [*WORDS, *UNKNOWN[:6]]
    printed = run("print-word-vectors model.bin", "\n".join(asked)).splitlines()
    expected = np.array([line.split()[1:] for line in printed], float)
    assert_allclose(read_vectors(tmp_path / "model.bin")[asked], expected, rtol=1e-4, atol=1e-6)
    if task == "supervised":
        run(f"quantize {files} -cutoff 280")
        with pytest.raises(ValueError, match="quantised"):
            read_vectors(tmp_path / "model.ftz")
