import tracemalloc

import numpy as np
from numpy.testing import assert_array_equal

from sklearn_sglove.pairs import Similarity

from .common import column, fit, load, values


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
    monkeypatch.setattr("sklearn_sglove.pairs._generic._spelling._CHUNK_ROWS", 7)
    monkeypatch.setattr("sklearn_sglove.pairs._generic._spelling._CHUNK_CHARACTERS", 40)
    assert_array_equal(values(Similarity("a"), X), expected)
