import pytest

from sklearn_sglove.datasets import load_analogies, load_word_pairs


@pytest.fixture
def write(tmp_path):
    def write(text):
        (tmp_path / "set.txt").write_bytes(text.encode())
        return tmp_path / "set.txt"

    return write


@pytest.mark.parametrize(
    "text",
    [
        "# a comment\ncat\tdog\t7.5\n\ncar\tbus\t6",
        "\ufeffWord 1,Word 2,Human (mean)\r\ncat,dog,7.5\r\n,,\r\ncar,bus,6\r\n",
        '"cat";"dog";7,5\ncar;bus;6\n',
        "cat, dog, 7.5\ncar, bus, 6\n",
        "word1\tword2\tPOS\tSimLex999\tconc\ncat\tdog\tN\t7.5\t1\ncar\tbus\tN\t6\t2\n",
        "cat;dog;7.5;;\ncar;bus;6;;\n",
        "cat dog 7.5 \ncar  bus 6\n",
        "cat dog 7,500\ncar bus 6e0\n",
    ],
)
def test_word_pairs(write, text):
    assert load_word_pairs(write(text)) == [("cat", "dog", 7.5), ("car", "bus", 6)]


def test_a_quoted_word_may_hold_the_delimiter(write):
    assert load_word_pairs(write('"Paris, Texas",town,.5\n')) == [("Paris, Texas", "town", 0.5)]


def test_analogies(write):
    assert load_analogies(write(": family\nboy girl king queen\n")) == [
        ("boy", "girl", "king", "queen")
    ]


@pytest.mark.parametrize(
    ("load", "text", "message"),
    [
        (load_word_pairs, "a b 1\na b high\n", "line 2"),
        (load_word_pairs, "a;b;1\nTotal;;1\n", "line 2"),
        (load_word_pairs, "a b 1x\n", "line 1"),
        (load_word_pairs, "a b nan\n", "line 1"),
        (load_word_pairs, "# nothing\n", "no word pairs"),
        (load_analogies, ": section\na b c\n", "line 2"),
        (load_analogies, "", "no questions"),
    ],
)
def test_errors_name_the_place(write, load, text, message):
    with pytest.raises(ValueError, match=message):
        load(write(text))
