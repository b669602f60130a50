import io
import pickle
import string
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline

from sklearn_sglove import CooccurrenceVectorizer, DocumentMatrix
from sklearn_sglove.cooccurrence._text import _documents

from ..reference import random_documents

TEXTS = ["the cat sat on the mat", "the dog sat", "", "a cat and a dog"]

FORMS = {
    "tuple": tuple,
    "generator": lambda texts: (text for text in texts),
    "open file": lambda texts: io.StringIO("\ufeff" + "\r\n".join(texts), newline=""),
    "binary file": lambda texts: io.BytesIO("\n".join(texts).encode()),
    "array": np.array,
    "array column": lambda texts: np.array(texts)[:, None],
    "pandas column": lambda texts: pd.Series(texts, index=[3, 1, 7, 0]),
    "pandas frame": lambda texts: pd.DataFrame({"text": texts}),
    "polars column": pl.Series,
    "polars frame": lambda texts: pl.DataFrame({"text": texts}),
    "token lists": lambda texts: [text.split() for text in texts],
    "token arrays": lambda texts: [np.array(text.split()) for text in texts],
    "token iterators": lambda texts: (iter(text.split()) for text in texts),
    "frame of token lists": lambda texts: pl.DataFrame({"t": [text.split() for text in texts]}),
    "mixed": lambda texts: [texts[0].split(), *texts[1:]],
    "frame of tuples": lambda texts: pd.DataFrame({"t": [tuple(text.split()) for text in texts]}),
    "padded": lambda texts: np.array([(text.split() + [None] * 6)[:6] for text in texts]),
    "masked": lambda texts: np.ma.masked_equal([(t.split() + ["-"] * 6)[:6] for t in texts], "-"),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_of_input_equals_a_list(form):
    expected = CooccurrenceVectorizer().fit_transform(TEXTS)
    vectorizer = CooccurrenceVectorizer()
    for X in vectorizer.fit_transform(form(TEXTS)), vectorizer.transform(form(TEXTS)):
        assert list(X.words) == list(expected.words)
        assert_array_equal(X.toarray(), expected.toarray())
        assert_array_equal(X.cooccurrence.matrix.toarray(), expected.cooccurrence.matrix.toarray())


@pytest.mark.parametrize(
    "options",
    [
        {"token_pattern": r"(?u)\b\w\w+\b"},
        {"token_pattern": r"\S+", "lowercase": False},
        {"strip_accents": "unicode"},
        {"stop_words": "english"},
        {"tokenizer": str.split, "token_pattern": None, "stop_words": ["the"]},
        {"preprocessor": str.upper},
        {"analyzer": "char"},
        {"analyzer": "char_wb"},
        {"analyzer": str.split},
        {"vocabulary": ["dog", "the", "absent"], "stop_words": ["the"]},
        {"vocabulary": {"dog": 1, "the": 0}},
        {"vocabulary": {"dog", "the"}},
    ],
)
def test_text_options_mean_what_they_mean_in_count_vectorizer(options):
    texts = ["The café, the CAFE and a dog", "a naïve dog's day"]
    pattern = {} if "analyzer" in options else {"token_pattern": r"\w+"}
    peer = CountVectorizer(**{**pattern, **options})
    expected = peer.fit_transform(texts).toarray()
    vectorizer = CooccurrenceVectorizer(**options)
    assert vectorizer.fit(texts).vocabulary_.keys() == peer.vocabulary_.keys()
    columns = [peer.vocabulary_[word] for word in vectorizer.get_feature_names_out()]
    for X in vectorizer.fit_transform(texts), vectorizer.transform(texts):
        assert_array_equal(X.toarray(), expected[:, columns])
    assert vectorizer.build_analyzer()(texts[0]) == peer.build_analyzer()(texts[0])
    if "vocabulary" in options:
        assert vectorizer.vocabulary_ == peer.vocabulary_


def test_documents_may_be_files(tmp_path):
    path = tmp_path / "text.txt"
    path.write_text("café au lait", encoding="latin-1")
    by_name = CooccurrenceVectorizer(input="filename", encoding="latin-1").fit([path])
    with path.open("rb") as file:
        by_file = CooccurrenceVectorizer(input="file", encoding="latin-1").fit([file])
    assert list(by_name.vocabulary_) == list(by_file.vocabulary_) == ["au", "café", "lait"]


def test_vocabulary_is_by_frequency_then_by_token():
    vectorizer = CooccurrenceVectorizer(max_features=4).fit(["z z z c b b a a y"])
    assert list(vectorizer.vocabulary_.items()) == [("z", 0), ("a", 1), ("b", 2), ("c", 3)]
    assert vectorizer.word_counts_.tolist() == [3, 2, 2, 1]


@pytest.mark.parametrize("seed", range(3))
def test_word_counts_equal_a_counter_across_batches(seed, monkeypatch):
    monkeypatch.setattr(_documents, "_BATCH_SIZE", 100)
    documents = random_documents(seed, n_words=80)
    expected = Counter(token for document in documents for token in document if token != "w1")
    vectorizer = CooccurrenceVectorizer(stop_words=["w1"]).fit(map(" ".join, documents))
    assert dict(zip(vectorizer.vocabulary_, vectorizer.word_counts_, strict=True)) == expected


def test_tokens_are_taken_as_they_are():
    vectorizer = CooccurrenceVectorizer().fit([["New York", ("a", 1), 10, 9, None]])
    assert list(vectorizer.vocabulary_) == [9, 10, "New York", ("a", 1)]


def test_a_set_is_read_in_sorted_order_whatever_the_hash_seed():
    letters = string.ascii_lowercase
    counts = CooccurrenceVectorizer(window=1).fit_transform([set(letters)]).cooccurrence
    assert "".join(counts.words) == letters
    assert_array_equal(counts.matrix.toarray(), np.eye(26, k=1) + np.eye(26, k=-1))


def test_rows_of_item_ids():
    vectorizer = CooccurrenceVectorizer().fit(np.array([[1, 2, np.nan], [2, 3, 1]]))
    assert vectorizer.get_feature_names_out().tolist() == ["1", "2", "3"]
    assert vectorizer.transform([[3], [1, 1, 1, 9]]).toarray().tolist() == [[0, 0, 1], [3, 0, 0]]
    with pytest.raises(ValueError, match="expecting 3 features"):
        vectorizer.transform(np.ones((2, 2)))
    assert not hasattr(vectorizer.fit(TEXTS), "n_features_in_")


def test_a_table_is_not_mistaken_for_texts():
    frame = pd.DataFrame({"text": TEXTS, "id": range(4)})
    vectorizer = CooccurrenceVectorizer().fit(frame[["text"]])
    for X, message in [
        (frame, "column of texts alone"),
        (frame[["id"]], "not a text"),
        (pd.DataFrame({"text": [None]}), "row 0 is missing"),
    ]:
        with pytest.raises(ValueError, match=message):
            vectorizer.transform(X)
    with pytest.raises(ValueError, match="feature names should match"):
        vectorizer.fit(frame).transform(frame[["text"]])


@pytest.mark.parametrize("name", ["vocabulary", "stop_words"])
def test_entries_that_no_text_can_match_are_reported(name):
    with pytest.warns(UserWarning, match=f"{name} has 2 entries.*'Cat'"):
        CooccurrenceVectorizer(**{name: ["Cat", "don't", "dog"]}).fit(TEXTS)


def test_transform_checks_parameters_set_after_fit():
    with pytest.raises(ValueError, match="'window' parameter"):
        CooccurrenceVectorizer().fit(TEXTS).set_params(window=0).transform(TEXTS)


def test_large_ids_beside_gaps_stay_distinct():
    frame = pd.DataFrame({"a": [2**60, 2**60 + 1], "b": pd.array([2**60 + 2, None], "Int64")})
    assert list(CooccurrenceVectorizer().fit(frame).vocabulary_) == [2**60 + k for k in range(3)]


@pytest.mark.parametrize(
    ("X", "options", "error", "message"),
    [
        ("a bare string", {}, ValueError, "got one str"),
        ([], {}, ValueError, "no documents"),
        (iter([]), {}, ValueError, "used up"),
        (["a b", None], {}, ValueError, "row 1 is missing"),
        (pd.DataFrame({"text": ["a b", "c", np.nan]}), {}, ValueError, "row 2 is missing"),
        (["a b", 3], {}, ValueError, "row 1 is a int"),
        ([[["a", "b"], ["c"]]], {}, TypeError, "flat sequence"),
        ({"a b": 1}, {}, TypeError, "got dict"),
        (np.ones((2, 2, 2)), {}, ValueError, "3-D"),
        (sparse.eye(3), {}, TypeError, "no word order"),
        (["", "?"], {}, ValueError, "Empty vocabulary"),
        (["a b"], {"min_count": 2}, ValueError, "min_count=2 removes every word"),
        (["a b"], {"vocabulary": ["a", "b", "a"]}, ValueError, "Duplicate word 'a'"),
        (["a b"], {"vocabulary": {"a": 0, "b": 0}}, ValueError, "each used once"),
        (["a b"], {"vocabulary": []}, ValueError, "vocabulary is empty"),
        (["a b"], {"vocabulary": "ab"}, TypeError, "one string"),
        (["a b"], {"window": 0}, ValueError, "'window' parameter"),
        (["a b"], {"n_jobs": 0}, ValueError, "n_jobs=0"),
    ],
)
def test_unusable_input_is_named_and_changes_nothing(X, options, error, message):
    vectorizer = CooccurrenceVectorizer().fit(TEXTS).set_params(**options)
    before = pickle.dumps(vectorizer)
    with pytest.raises(error, match=message):
        vectorizer.fit(X)
    assert pickle.dumps(vectorizer) == before


def test_a_fitted_vectorizer_does_not_grow_with_the_corpus():
    documents = random_documents(0)
    once, often = CooccurrenceVectorizer(), CooccurrenceVectorizer()
    once.fit_transform(documents)
    often.fit_transform(documents * 20)
    assert len(pickle.dumps(often)) == len(pickle.dumps(once))


def test_output_stays_sparse_under_pandas_output():
    with config_context(transform_output="pandas"):
        X = CooccurrenceVectorizer().set_output(transform="pandas").fit_transform(TEXTS)
    assert isinstance(X, DocumentMatrix)


def test_verbose_shows_progress(capsys):
    CooccurrenceVectorizer(verbose=1).fit(TEXTS)
    assert "14.0 tokens" in capsys.readouterr().err


def test_a_dict_as_a_token_is_warned_of():
    with pytest.warns(UserWarning, match="A token is a dict"):
        CooccurrenceVectorizer().fit([[{"sku": 1}, {"sku": 2}]])


@pytest.mark.parametrize(
    ("X", "options"),
    [
        ([[{"sku": 1}, "a"]], {}),
        (TEXTS, {"stop_words": ["Cat"]}),
        (pd.DataFrame({"order": [1, 1], "item": [2, 3]}), {}),
    ],
)
def test_a_warning_points_to_the_line_of_the_caller(X, options):
    vectorizer = CooccurrenceVectorizer(**options)
    for model in vectorizer, make_pipeline(vectorizer, "passthrough"):
        with pytest.warns(UserWarning, match="dict|no text can match|Each row") as caught:
            model.fit(X)
        assert {warning.filename for warning in caught} == {__file__}
