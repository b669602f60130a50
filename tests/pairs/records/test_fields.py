import datetime as dt
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_sglove import pairs
from sklearn_sglove.pairs import Rows
from tests.pairs.common import (
    all_pairs,
    column,
    extend,
    fit,
    fitted_model,
    load,
    pair_values,
    reference,
    short_names,
)
from tests.records import people


def outputs(X, train=None):
    model = fitted_model([pairs.Fields()], X if train is None else train)
    names = [name.removeprefix("fields__") for name in model.pair_feature_names_]
    return dict(zip(names, pair_values(model, X).T, strict=True))


def of_two(a, b):
    found = outputs(column([a, b]))
    return {name.removesuffix("(a)"): values[0] for name, values in found.items()}


def edits(a, b):
    table = {}
    for i in range(len(a) + 1):
        for j in range(len(b) + 1):
            if not (i and j):
                table[i, j] = i + j
                continue
            change = table[i - 1, j - 1] + (a[i - 1] != b[j - 1])
            table[i, j] = min(table[i - 1, j] + 1, table[i, j - 1] + 1, change)
            if i > 1 and j > 1 and (a[i - 2], a[i - 1]) == (b[j - 1], b[j - 2]):
                table[i, j] = min(table[i, j], table[i - 2, j - 2] + 1)
    return table[len(a), len(b)]


def test_edit_and_prefix_equal_a_plain_reference():
    rng = np.random.default_rng(0)
    lengths = [*rng.integers(1, 9, 40), 62, 63, 64, 90]
    texts = ["".join(rng.choice(list("abc"), n)) for n in lengths]
    found, texts = outputs(column(texts)), [text[:63] for text in texts]

    def expected(i, j):
        a, b = texts[i], texts[j]
        shorter = min(len(a), len(b))
        common = next((k for k in range(shorter) if a[k] != b[k]), shorter)
        return 1 - edits(a, b) / max(len(a), len(b)), common / shorter

    assert_allclose(
        np.c_[found["edit(a)"], found["prefix(a)"]], reference(expected, len(texts)), atol=1e-6
    )


def test_grams_and_words_equal_a_plain_reference():
    texts = ["red fox", "red hen", "old red fox", "blue sky", "sky", "foxy hen"]
    grams = [{f" {text} "[k : k + 3] for k in range(len(text))} for text in texts]
    words = [set(text.split()) for text in texts]

    def rarity(piece, sets):
        return round(16 * np.log(106 / sum(piece in each for each in sets))) / 16

    def sizes(sets, i, j):
        chosen = sets[i] & sets[j], sets[i], sets[j]
        return [sum(rarity(piece, sets) ** 2 for piece in each) for each in chosen]

    def expected(i, j):
        (shared, a, b), (shared_words, *own_words) = sizes(grams, i, j), sizes(words, i, j)
        return (
            shared / np.sqrt(a * b),
            shared / min(a, b),
            len(grams[i] & grams[j]) / min(len(grams[i]), len(grams[j])),
            shared_words / min(own_words),
            max((rarity(each, words) / 5 for each in words[i] & words[j]), default=0),
        )

    found = outputs(column(texts))
    names = "cosine", "containment", "overlap", "words", "rarest_word"
    found = np.transpose([found[f"{name}(a)"] for name in names])
    assert_allclose(found, reference(expected, len(texts)), atol=1e-6)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("Café  Søren", "cafe soren"),
        ("0113 496-0182", "0113.496.0182"),
        ("02139", 2139.0),
        ("1.50", 1.5),
        ("3 Apr 2020", dt.date(2020, 4, 3)),
        ("王伟", "王 伟"),
    ],
)
def test_spellings_of_one_value_are_the_same(a, b):
    assert of_two(a, b)["same"] == 1


@pytest.mark.parametrize(("a", "b"), [(1.5, 15), (12.5, 1.25), (-4, 4), ("王伟", "王芳")])
def test_different_values_are_not_the_same(a, b):
    found = of_two(a, b)
    assert found["same"] == found["missing"] == 0


@pytest.mark.parametrize("cell", [None, "", "N/A", "000-000-0000", "!!"])
def test_placeholders_are_only_missing(cell):
    assert {name for name, value in of_two(cell, cell).items() if value} == {"missing"}


def test_model_numbers_are_found_inside_titles():
    same, other = (of_two("Sony SLV-D380P player", b) for b in ("slvd380p dvd", "Sony SLV-D281P"))
    assert same["rarest_code(whole row)"] > 0 == other["rarest_code(whole row)"]
    assert (same["other_code"], other["other_code"]) == (0, 1)


def test_close_amounts_are_near():
    near = outputs(column([50.5, 51.5, 90.5]), column(np.arange(100) + 0.5))["near(a)"]
    assert near[0] > 0.5 > 0.1 > near[1]


def test_a_value_that_becomes_common_later_loses_its_weight():
    train, _ = people(100, [1])
    features = fit([pairs.Fields()], train)
    rows = load(features, [row | {"phone": "0113 496 0182"} for row in people(60, [1], 1)[0]])
    early, late = rows.compare([1, 59], [0, 58])[short_names(features).index("same*rarity(phone)")]
    assert_allclose([early, late], np.log([200 / 2, 200 / 60]) / 5, atol=0.01)


def test_copies_of_a_row_do_not_make_its_values_common():
    rarity = outputs(column(["ada"] * 30), column(["bob", "cy"]))["same*rarity(a)"]
    assert_allclose(rarity, np.log(102) / 5, atol=0.01)


@pytest.fixture(scope="module")
def features():
    return fit([pairs.Fields(), pairs.Nearest(k=3)], people(30, seed=9)[0])


def test_chunks_and_pickling_change_no_bit(features):
    X, rng = people(30)[0], np.random.default_rng(0)
    X, rows = X + X[:5] + X[:5], Rows(features)
    while rows.end < len(X):
        rows = extend(rows, X[rows.end : rows.end + rng.choice([1, 1, 2, 9])])
        if rng.random() < 0.3:
            rows = pickle.loads(pickle.dumps(rows))
    assert all_pairs(rows).tobytes() == all_pairs(load(features, X)).tobytes()


def test_detached_rows_are_each_the_next_row_and_leave_no_trace(features):
    X, earlier = people(20)[0], np.arange(40)
    past, new = X[:40], [*X[40:], X[0], X[45]]
    rows = load(features, past)
    draft = extend(rows, new, detached=True)
    for k, row in enumerate(new):
        expected = load(features, past, row).compare(np.full(40, 40), earlier)
        assert_array_equal(draft.compare(np.full(40, 40 + k), earlier), expected)
    assert_array_equal(all_pairs(extend(rows, X[::-1])), all_pairs(load(features, past + X[::-1])))
