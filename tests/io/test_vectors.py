import gzip
import pickle
import re
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sklearn_sglove import WordVectors
from sklearn_sglove.io import read_vectors, write_vectors

WORDS = ["the", "3", "café", "猫", "a\xa0b", "-1.5", "#"]
V = np.random.default_rng(0).normal(size=(7, 5)).astype(np.float32) * np.float32(
    [1e-30, 1, 1, 1, 1e30]
)
VECTORS = WordVectors(WORDS, V)
GENSIM_OPTIONS = {"word2vec": {}, "word2vec-binary": {"binary": True}, "glove": {"no_header": True}}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "vectors"


@pytest.fixture
def read(path):
    def read(content, **options):
        file = path.with_suffix(".gz") if content[:2] == b"\x1f\x8b" else path
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        words = read_vectors(file, **options)
        return dict(zip(words.words, words.vectors.tolist(), strict=True))

    return read


@pytest.fixture
def keyed_vectors():
    return pytest.importorskip("gensim.models").KeyedVectors


def assert_same(ours, words, vectors):
    assert list(ours.words) == list(words)
    assert_array_equal(ours.vectors, vectors)


def binary(rows, end=b""):
    body = (word + b" " + np.array(vector, "<f4").tobytes() + end for word, vector in rows)
    return b"%d 2\n" % len(rows) + b"".join(body)


@pytest.mark.parametrize("suffix", ["", ".gz", ".bz2", ".xz"])
@pytest.mark.parametrize("format", GENSIM_OPTIONS)
@pytest.mark.parametrize("width", [1, 5])
def test_round_trip_loses_no_bit(path, format, suffix, width):
    write_vectors(WordVectors(WORDS, V[:, -width:]), f"{path}{suffix}", format=format)
    assert_same(read_vectors(f"{path}{suffix}"), WORDS, V[:, -width:])
    assert_same(read_vectors(f"{path}{suffix}", max_words=2), WORDS[:2], V[:2, -width:])


# gensim leaves a file without a header open.
@pytest.mark.filterwarnings(
    "ignore::pytest.PytestUnraisableExceptionWarning", "ignore::ResourceWarning"
)
@pytest.mark.parametrize(("format", "options"), GENSIM_OPTIONS.items())
def test_gensim_reads_ours_and_we_read_gensims(path, keyed_vectors, format, options):
    write_vectors(VECTORS, path, format=format)
    theirs = keyed_vectors.load_word2vec_format(str(path), **options)
    assert_same(VECTORS, theirs.index_to_key, theirs.vectors)
    theirs.save_word2vec_format(
        str(path), binary="binary" in options, write_header=format != "glove"
    )
    assert_same(read_vectors(path), WORDS, V)


@pytest.mark.filterwarnings(
    "ignore::pytest.PytestUnraisableExceptionWarning", "ignore::ResourceWarning"
)
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("test_glove.txt", {"no_header": True}),
        ("word2vec_pre_kv_c", {}),
        ("lee_fasttext.vec", {}),
        ("crime-and-punishment.vec", {}),
        ("toy-model.vec", {}),
        ("EN.1-10.cbow1_wind5_hs0_neg10_size300_smpl1e-05.txt", {}),
        ("pang_lee_polarity_fasttext.vec", {"encoding": "latin-1"}),
        ("euclidean_vectors.bin", {"binary": True}),
        ("poincare_vectors.bin", {"binary": True}),
    ],
)
def test_the_files_that_gensim_ships(keyed_vectors, name, options):
    from gensim.test.utils import datapath

    theirs = keyed_vectors.load_word2vec_format(datapath(name), **options)
    ours = read_vectors(datapath(name), encoding=options.get("encoding", "utf-8"))
    assert_same(ours, theirs.index_to_key, theirs.vectors)


def test_to_gensim(keyed_vectors):
    items = WordVectors([7, 3, 5], V[:3, 1:4], word_counts=[9, 8, 2])
    theirs = items.to_gensim()
    assert theirs.most_similar("7", topn=1)[0][0] == str(items.most_similar(7)[0][0])
    assert theirs.get_vecattr("3", "count") == 8


@pytest.mark.parametrize(
    "content",
    [
        "a 1 2\nb 3 4",
        "2 2\na 1 2 \nb 3 4 \n\n",
        "\ufeff2 2\r\na 1 2\r\nb 3 4\r\n",
        "a\t1\t2\nb\t3  4\n",
        "a 1 2\nb 3e0 +4.\n".encode("utf-16"),
        binary([(b"a", [1, 2]), (b"b", [3, 4])]),
        binary([(b"a", [1, 2]), (b"b", [3, 4])], end=b"\n"),
    ],
)
def test_spellings_of_one_file(read, content):
    assert read(content) == {"a": [1, 2], "b": [3, 4]}


@pytest.mark.parametrize(
    "token", [". . .", "at name@example.org", "a\xa0b", "1.5", "route 66", "\x85"]
)
@pytest.mark.parametrize("header", ["", "3 2\n"])
def test_odd_tokens(read, token, header):
    assert list(read(f"{header}{token} 1.0 2.0\nb 3 4\nc 5 6\n")) == [token, "b", "c"]


def test_the_row_for_unknown_words_is_not_in_gloves_header(read):
    assert read("1 2\na 1 2\n<unk> 3 4\n") == {"a": [1, 2], "<unk>": [3, 4]}


def test_a_repeated_word_keeps_its_first_vector(read):
    with pytest.warns(UserWarning, match="'a' at line 3"):
        assert read("a 1 2\nb 3 4\na 5 6\n") == {"a": [1, 2], "b": [3, 4]}


def test_options_settle_what_is_ambiguous(read):
    assert read("5 7\n6 8\n", header=False) == {"5": [7], "6": [8]}
    assert read(binary([(b"\xc3", [1, 2])]), decode_error="replace") == {"\ufffd": [1, 2]}
    with pytest.raises(ValueError, match="not a header"):
        read("a 1 2\n", binary=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no vectors"),
        (b"caf\xe9 1 2\n", "line 1.*cp1252"),
        (b"\xa02 2\xa0\na 1 2\n", "line 1.*encoding"),
        ("3 2\na 1 2\nb 3 4\n", "cut off.*row 2"),
        ("1 2\na 1 2\nb 3 4\n", "line 3.*only 1 rows"),
        ("a 0.1234 0.2345\nb 0.3456 0.45", "line 2.*cut off"),
        ("a 1 2\nb 3\nc 5 6\n", "line 2"),
        ("a 1 2\nb 3 4 5\nc 5 6\n", "line 2"),
        ("a 1 2\nb 3 x\n", "line 2"),
        ("a 1.5 2.5\nb 3.5 4.5 c 5.5 6.5\n", "line 2"),
        ("a 1.5 2.5\nb 3.5 4.5c 5.5 6.5\n", "line 2"),
        ("a 1 2\nb 3 1_0\n", "line 2"),
        ("a 1 2\nb 3 1e99\n", "line 2.*float32"),
        (f"{10**12} 300\na 1 2\n", "line 1.*limits"),
        (f"2 {10**12}\na 1 2\n", "line 1.*limits"),
        (f"{10**9} 2\na 1 2\n", "cut off"),
        (b"a 1 2\n\xe9 3 4\n", "line 2.*encoding"),
        (binary([(b"a", [1, 2]), (b"b", [3, 4])])[:-1], "cut off.*row 1"),
        (binary([(b"a", [1, 2])]) + b"b 12345678", "goes on"),
        (binary([(b"\xc3", [1, 2])]), "row 1.*encoding"),
        (b"1 2\n" + bytes(200_000), "row 1.*over 100,000 bytes"),
        (gzip.compress(b"a 1 2\n" * 9, mtime=0)[:-9], "cut off"),
        (pickle.dumps(1), "pickle"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_errors_name_the_place(read, content, message):
    with pytest.raises(ValueError, match=f"vectors.*{message}"):
        read(content)


@pytest.mark.parametrize("words", [["new york"], ["a\n"], [""], ["\ud800"], [1, "1"]])
@pytest.mark.parametrize("format", GENSIM_OPTIONS)
def test_a_word_that_the_format_cannot_hold_writes_nothing(path, format, words):
    with pytest.raises(ValueError, match=r"cannot hold|Duplicate"):
        write_vectors(WordVectors(words, V[: len(words)]), path, format=format)
    assert not list(path.parent.iterdir())


def test_wrong_arguments(path):
    with pytest.raises(TypeError, match="word_vectors_"):
        write_vectors(V, path)
    with pytest.raises(ValueError, match="format must be"):
        write_vectors(VECTORS, path, format="csv")


@pytest.mark.parametrize("last", [4.25e-7, -1.5e-30, 3e20, 0.25, 1.5, 0])
@pytest.mark.parametrize("format", ["word2vec", "glove"])
@pytest.mark.parametrize("other", [0.125, 1.125])
def test_our_file_cut_in_its_last_number_is_refused_or_right(read, path, format, other, last):
    rows = np.array([[1.25, -2.5, other], [3.25, -1.5, last]], np.float32)
    write_vectors(WordVectors(["a", "b"], rows), path, format=format)
    whole = path.read_bytes()
    assert read(whole[:-1])["b"] == rows[1].tolist()
    for end in range(whole.rindex(b" ") + 1, len(whole) - 1):
        # Cut after 8 decimals, a number may look whole. It is then right to that many.
        if not re.search(rb" -?0\.[0-9]{8}$", whole[:end]):
            with pytest.raises(ValueError, match="line"):
                read(whole[:end])


@pytest.mark.parametrize("end", ["4.250000e-0", "4.250000e-1", "4.250000", "4.25"])
def test_another_tools_file_cut_in_an_exponent_is_refused(read, end):
    with pytest.raises(ValueError, match=r"line 2.*cut off"):
        read(f"a 1.250000e+00 -2.500000e+00\nb 3.250000e+00 {end}")


def test_a_last_number_that_may_have_lost_its_exponent_is_named(read):
    with pytest.warns(UserWarning, match=r"line 2.*4.25 may have lost an exponent"):
        assert read("a 1.25 2e-05\nb 3.25 4.25")["b"] == [3.25, 4.25]


@pytest.mark.parametrize("start", [b"2 2\n", b"", b"a 1 2\n"])
def test_a_huge_word_is_refused_before_it_is_held(read, start):
    content = gzip.compress(start + b"a" * 60_000_000, 1)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"line \d: the line has 5,000,000 characters"):
            read(content)
        assert tracemalloc.get_traced_memory()[1] < 30_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("word", ["猫猫".encode()[:-1], "café".encode()[:-1]])
def test_a_word_cut_inside_a_character_gets_its_own_remedy(read, word):
    for content in binary([(word, [1, 2])]), word + b" 1 2\n":
        with pytest.raises(ValueError, match=r"inside a character.*decode_error='ignore'"):
            read(content)
        assert list(read(content, decode_error="ignore")) == [word.decode(errors="ignore")]


def test_gloves_binary_file_is_named(read):
    with pytest.raises(ValueError, match=r"GloVe's vectors\.bin.*vectors\.txt"):
        read(np.random.default_rng(0).normal(0, 0.3, (40, 51)).tobytes())
