import re
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_sglove.pairs import Similarity
from tests.pairs.common import column, fit, load, reference, values


def test_long_cells_take_less_memory_than_their_text():
    X = column([f"row{k} " + "some more words " * 6000 for k in range(400)])
    values(Similarity("a"), X[:2])
    tracemalloc.start()
    try:
        load(fit([Similarity("a")], X), X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < sum(len(row["a"]) for row in X)


def test_values_do_not_depend_on_the_chunks(monkeypatch):
    rng = np.random.default_rng(0)
    X = column(["".join(rng.choice(list("abcé "), n)) for n in rng.integers(60, size=40)])
    expected = values(Similarity("a"), X)
    monkeypatch.setattr("sklearn_sglove.pairs._spelling._CHUNK_ROWS", 7)
    monkeypatch.setattr("sklearn_sglove.pairs._spelling._CHUNK_CHARACTERS", 40)
    assert_array_equal(values(Similarity("a"), X), expected)


@pytest.mark.parametrize(
    ("texts", "size"),
    [
        (["Smith", "Smyth", "O'Neil", "oneil", "Li", None], 2),
        (["12 High St.", "12 high street", "7 Station Road", "high road 12", None], 3),
        (["a fox " * 30, "a hen " * 30, "the fox, the hen " * 20, None], 0),
    ],
)
def test_spelling(texts, size):
    def grams(text):
        words = re.findall("[a-z0-9]+", (text or "").lower())
        line = f" {' '.join(words)} " if words else ""
        return {line[k : k + size] for k in range(len(line) - size + 1)} if size else set(words)

    sets = [grams(text) for text in texts]
    counts = Counter(gram for one in sets for gram in one)

    def weight(some):
        return sum((1 + np.log(len(texts) / (1 + counts[gram]))) ** 2 for gram in some)

    def compare(i, j):
        if not sets[i] or not sets[j]:
            return 0, 0, 0, 1
        shared, a, b = weight(sets[i] & sets[j]), weight(sets[i]), weight(sets[j])
        return shared / np.sqrt(a * b), shared**2 / (a * b), shared / min(a, b), 0

    # Weights are rounded to a byte.
    assert_allclose(
        values(Similarity("a"), column(texts)), reference(compare, len(texts)), atol=0.01
    )


@pytest.mark.parametrize(
    "texts", [("Café Noël", "cafe\u0301  noel!"), ("STRASSE", "Straße"), ("北京市", "北京市.")]
)
def test_spelling_ignores_case_accents_and_punctuation(texts):
    assert values(Similarity("a"), column(texts)).tolist() == [[1, 1, 1, 0]]
