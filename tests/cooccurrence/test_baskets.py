from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from sklearn_sglove import CooccurrenceVectorizer, baskets
from sklearn_sglove.cooccurrence import _counting

from ..reference import random_documents

LINES = {
    "shop": ["n", "n", "s", "n", "n", "s"],
    "order": [2, 1, 2, 2, 2, 3],
    "item": [2**60 + 1, 2, 3, 2**60, 1, None],
    "time": [3.0, 1.0, 1.0, None, 2.0, 0.0],
}
TABLES = {
    "pandas": lambda columns: pa.table(columns).to_pandas(
        types_mapper={pa.int64(): pd.Int64Dtype()}.get
    ),
    "polars": pl.DataFrame,
    "pyarrow": pa.table,
    "dicts": lambda columns: pa.table(columns).to_pylist(),
}


def words_of(X):
    vectorizer = CooccurrenceVectorizer(window="document")
    matrix = vectorizer.fit_transform(X)
    assert (vectorizer.transform(X) != matrix).nnz == 0
    return [set(matrix.words[row.indices]) for row in matrix]


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_baskets_of_any_table(table):
    lines, big = table(LINES), 2**60
    assert baskets(lines, "order", "item") == [[big + 1, 3, big, 1], [2], []]
    assert baskets(lines, ["shop", "order"], "item", "time") == [[1, big + 1, big], [2], [3], []]
    with pytest.warns(UserWarning, match="1 of 6 rows have no 'time'"):
        assert baskets(lines, "time", "order") == [[2], [1, 2], [2], [3]]
    with pytest.raises(ValueError, match=r"no column named 'sku'.*'item'"):
        baskets(lines, "order", "sku")


def test_unusable_arguments_of_baskets():
    assert baskets(pd.DataFrame(LINES)[:0], "order", "item") == []
    with pytest.raises(ValueError, match="other than item"):
        baskets(pd.DataFrame(LINES), "item", "item")
    with pytest.raises(TypeError, match="got str"):
        baskets("orders.csv", "order", "item")
    with pytest.raises(TypeError, match="'at' cannot be sorted"):
        baskets([{"a": 1, "b": 1, "at": 1}, {"a": 1, "b": 2, "at": "x"}], "a", "b", "at")


def test_size_weighting_against_a_double_loop():
    documents = random_documents(0)
    vectorizer = CooccurrenceVectorizer(window="document", weighting="size")
    counts, index = vectorizer.fit_transform(documents).cooccurrence, vectorizer.vocabulary_
    expected = np.zeros(counts.matrix.shape)
    for items in map(set, documents):
        for a, b in combinations(items, 2):
            expected[index[a], index[b]] += 5 / (len(items) - 1)
    assert_allclose(counts.matrix.toarray(), expected + expected.T, rtol=1e-7)
    halves = vectorizer.count(documents[:9]) + vectorizer.count(documents[9:])
    assert_allclose(halves.matrix.toarray(), counts.matrix.toarray())
    with pytest.raises(ValueError, match="window='document'"):
        CooccurrenceVectorizer(weighting="size").fit(documents)


def test_a_huge_basket_is_refused_with_its_row(monkeypatch):
    monkeypatch.setattr(_counting, "_LARGEST_BASKET", 5)
    monkeypatch.setattr(_counting, "_CHUNK_TOKENS", 2)
    X = CooccurrenceVectorizer(window="document").fit_transform(
        [[1, 2], [1] * 9, range(5), range(6)]
    )
    with pytest.raises(ValueError, match="Row 3 has 6 different items"):
        _ = X.cooccurrence


@pytest.mark.parametrize("names", [("order", "item"), ("InvoiceNo", "sku"), ("a", "b")])
def test_order_lines_are_not_silently_taken_for_baskets(names):
    lines = pd.DataFrame(np.column_stack([np.arange(8) // 2, np.arange(8) % 3]), columns=names)
    with pytest.warns(UserWarning, match=rf"baskets\(X, by='{names[0]}'"):
        CooccurrenceVectorizer(window="document").fit(lines)


def test_the_columns_of_a_table_of_booleans_are_its_items():
    ticks = {"tea": [True, False], "jam": [True, None], "saw": [False, True]}
    for table in pd.DataFrame, pl.DataFrame, pa.table:
        assert words_of(table(ticks)) == [{"tea", "jam"}, {"saw"}]
    assert words_of(np.array([[True, False, True]])) == [{0, 2}]
    vectorizer = CooccurrenceVectorizer().fit(np.eye(3) == 0)
    with pytest.raises(ValueError, match="fitted on a table of booleans"):
        vectorizer.transform(np.full((2, 3), "tea"))


@pytest.mark.parametrize("blank", [0, None])
@pytest.mark.parametrize("amounts", [(1, 1, 1, 1), (2, 1, 2, 12), (0.5, 1.25, 3.0, 7.5)])
def test_the_columns_of_a_table_of_quantities_are_its_items(blank, amounts):
    a, b, c, d = amounts
    sold = {"tea": [a, blank, blank], "jam": [b, blank, c], "saw": [blank, d, blank]}
    for table in pd.DataFrame, pl.DataFrame, pa.table:
        if table is not pl.DataFrame or blank is None or isinstance(a, int):
            assert words_of(table(sold)) == [{"tea", "jam"}, {"saw"}, {"jam"}]
    vectorizer = CooccurrenceVectorizer().fit(pd.DataFrame(sold))
    # One later row need not look like quantities, and a return is no purchase.
    row = vectorizer.transform(pd.DataFrame({"tea": [3], "jam": [-1], "saw": [5]}))
    assert set(row.words[row.indices]) == {"tea", "saw"}


@pytest.mark.parametrize(
    "rows",
    [
        [[5, 6, 7, 0], [5, 0, 0, 0], [7, 6, 0, 0]],
        [[0, 5, 6, 7], [0, 0, 0, 5], [0, 0, 7, 6]],
        [[0, 3, 4, None], [2, 0, None, None], [1, 0, 2, 3], [3, None, None, None]],
        [[11, None, 31], [None, 21, None], [12, None, None]],
        [["whole milk", "rye bread"], ["olive oil", "whole milk"], ["rye bread", "green tea"]],
    ],
)
def test_rows_of_ids_are_taken_neither_for_quantities_nor_for_texts(rows):
    assert words_of(pd.DataFrame(rows)) == [set(row) - {None} for row in rows]


def test_a_grouped_column_gives_one_basket_a_group():
    lines = pd.DataFrame({"order": [1, 2, 1, 2], "item": ["Tea pot", "saw", "jam", None]})
    assert words_of(lines.groupby("order")["item"]) == [{"Tea pot", "jam"}, {"saw"}]
    for grouped in lines.groupby("order"), pl.DataFrame(LINES).group_by("order"):
        with pytest.raises(TypeError, match="baskets"):
            words_of(grouped)


def test_min_df_counts_baskets():
    orders = [["a", "a", "a", "b"], ["b", "c"], ["b", "c"], ["c"]]
    assert set(CooccurrenceVectorizer(min_df=3).fit(orders).vocabulary_) == {"b", "c"}


def test_decay_forgets_faded_pairs_but_scaling_alone_forgets_none():
    new, counts = (
        CooccurrenceVectorizer(weighting="flat").fit_transform([t]).cooccurrence
        for t in ("a b", "a c")
    )
    assert (1e-30 * (0.5 * (1e-9 * counts))).matrix.nnz == 2
    many = CooccurrenceVectorizer().fit_transform([[0, 1] * 999, range(2, 99)]).cooccurrence
    assert (0.5 * (many * (1 / many.matrix.max()))).matrix.nnz == many.matrix.nnz
    sizes = []
    # In the end, the count of a word that is gone underflows to 0.
    for factor in [0.5] * 25 + [1e-100] * 5:
        counts = factor * counts + new
        sizes.append(counts.matrix.nnz // 2)
    assert (set(sizes[:10]), set(sizes[20:])) == ({2}, {1})
    assert list(counts.words) == ["a", "c", "b"]
    assert list(counts.prune(0.01).words) == ["a", "b"]


def test_an_id_may_be_too_long_for_a_float():
    assert words_of(np.array([[10**400, 1], [2, 3]], object)) == [{10**400, 1}, {2, 3}]


def test_a_rare_item_in_the_longest_basket_does_not_make_the_table_texts():
    rows = [["milk", "bread", None], ["bread", "jam", None], ["jam", "milk", "virgin olive oil"]]
    assert words_of(pd.DataFrame(rows)) == [set(row) - {None} for row in rows]
    notes = {"kind": ["bug", "help", "bug"], "note": [None, None, "it is slow"]}
    assert words_of(pd.DataFrame(notes))[2] == {"bug", "it", "is", "slow"}


def test_after_a_fit_on_lists_one_row_of_a_table_finds_its_items():
    vectorizer = CooccurrenceVectorizer().fit([["green tea cup", "red paper bag"], [5, 6]])
    for table, items in [
        (pd.DataFrame([["green tea cup", "red paper bag"]]), {"green tea cup", "red paper bag"}),
        (pd.DataFrame({"green tea cup": [5], "red paper bag": [0]}), {"green tea cup"}),
        (pd.DataFrame({"a": [5, None], "b": [None, 5], "c": [6, None]}), {5, 6}),
    ]:
        X = vectorizer.transform(table)
        assert set(X.words[X.indices]) == items


def test_a_given_vocabulary_finds_ids_as_text_in_the_fit_too():
    vectorizer, orders = CooccurrenceVectorizer(vocabulary=[1, 2]), [["1", "2"], [1, "3"]]
    for X in vectorizer.fit_transform(orders), vectorizer.transform(orders):
        assert X.toarray().tolist() == [[1, 1], [1, 0]]
    assert vectorizer.word_counts_.tolist() == [2, 1]
