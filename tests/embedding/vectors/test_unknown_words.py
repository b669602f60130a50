"""Queries for words outside the vocabulary: through subwords, and through the tokeniser."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import spearmanr
from sklearn.base import clone
from sklearn.preprocessing import normalize

from sklearn_sglove import CooccurrenceVectorizer, SimplerGloVe, WordVectors, metrics
from tests.stored.cases import unpickle
from tests.stored.write import read

NAMES = ["paris", "new", "york", "手", "机", "oil", "Gas"]
V = np.random.default_rng(0).normal(size=(7, 3)).astype(np.float32)


def fitted(texts, vectorizer=None, **options):
    X = (vectorizer or CooccurrenceVectorizer()).fit_transform(texts)
    return (
        SimplerGloVe(3, pooling="mean", max_iter=2, random_state=0, **options).fit(X).word_vectors_
    )


def trained(subwords=None, **options):
    """NAMES and V, with the tokeniser and the subwords of a fit on other words."""
    texts = ["cabs x scab x cabal", "baas x baal x cabs"] * 20
    words = fitted(texts, CooccurrenceVectorizer(**options), subwords=subwords)
    words.words, words.vectors, words.word_counts = NAMES, V, None
    return words


SPELLED = trained((3, 3))
LISTED = WordVectors([*NAMES, "cab", "baa"], [*V, SPELLED["cab"], SPELLED["baa"]])


@pytest.mark.parametrize(
    "ask",
    [
        lambda words: words["cab"],
        lambda words: words[["baa", "oil", "cab"]],
        lambda words: words.pmi("cab", ["oil", "baa"]),
        lambda words: words.similarity("cab", "baa"),
        lambda words: dict(words.most_similar("cab", among=NAMES)),
        lambda words: dict(words.most_similar(positive="cab", negative="baa")),
        lambda words: dict(words.analogy("cab", "oil", "baa")),
        lambda words: words.neighbors(["cab", "oil"], 3, NAMES)[1],
        lambda words: words.doesnt_match(["cab", "baa", "oil"]),
        lambda words: words.as_transformer(norm=None).transform(["Cab oil zzz cab", "zzz", "baa"]),
        lambda words: words.as_transformer().transform(["oil"]),
        lambda words: words.as_transformer().transform([""]),
        lambda words: words.as_transformer(pooling="sum", norm=None).transform([["cab", 7]]),
    ],
)
def test_a_spelled_word_acts_like_a_listed_one(ask):
    assert ask(SPELLED) == pytest.approx(ask(LISTED), abs=1e-6)


def test_the_vocabulary_stays_as_it_is():
    assert ("cab" in SPELLED, len(SPELLED), list(SPELLED)) == (False, 7, NAMES)
    assert SPELLED.most_similar("oil", among=["cab"]) == []


@pytest.mark.parametrize("word", ["zzz", 7, "", "!", "oil zzz"])
def test_a_word_with_no_known_piece(word):
    for ask in SPELLED.__getitem__, SPELLED.most_similar:
        with pytest.raises(KeyError, match="no known subword"):
            ask(word)


def test_subwords_of_another_width_are_refused():
    words = trained((3, 3))
    words.vectors = V[:, :2]
    with pytest.raises(ValueError, match="2 components, but their subwords have 3"):
        words["cab"]


@pytest.mark.parametrize("words", [trained(), SPELLED])
def test_a_string_of_several_tokens_stands_for_them(words):
    for text, tokens in ("手机", ["手", "机"]), ("New York", ["new", "york"]):
        assert words.most_similar(text) == words.most_similar(tokens)
        assert words.neighbors([text])[0][0].tolist() == list(dict(words.most_similar(tokens)))
    with pytest.raises(KeyError, match="nor is its token 'zzz'"):
        words.most_similar("new zzz")


def test_phrases_and_ngrams_in_a_query():
    joined = trained(tokenizer=lambda text: text.replace("new york", "paris").split())
    assert joined.most_similar("New York") == joined.most_similar("paris")
    with_bigram = trained(tokenizer=lambda text: [*text.split(), text])
    assert with_bigram.most_similar("new oil") == with_bigram.most_similar(["new", "oil"])


def test_case_is_folded_only_where_subwords_would_hide_it():
    with pytest.raises(KeyError, match="but 'paris' is"):
        trained().most_similar("Paris")
    assert SPELLED.most_similar("Paris") == SPELLED.most_similar("paris")
    assert_array_equal(SPELLED[["CAB", "Gas"]], [LISTED["cab"], V[6]])
    cased = trained((3, 3), lowercase=False)
    assert_array_equal(cased["cab"], LISTED["cab"])
    with pytest.raises(KeyError, match="no known subword"):
        cased["CAB"]


def test_nothing_is_split_by_a_guessed_rule():
    old = unpickle(read("0.1.0")["short_vectors.pickle"])
    for ask in LISTED.most_similar, trained().__getitem__:
        with pytest.raises(KeyError, match=r"Pass the list \['手', '机'\]"):
            ask("手机")
    with pytest.raises(KeyError):
        old.most_similar("cats chase")


def test_texts_are_split_as_in_training(tmp_path):
    words = trained(lowercase=False)
    words.keywords(["oil"])
    words.save(tmp_path / "saved")
    for copy in words, pickle.loads(pickle.dumps(words)), WordVectors.load(tmp_path / "saved"):
        assert_allclose(clone(copy.as_transformer(norm=None)).transform(["Gas Oil"]), V[6:])
        assert list(dict(copy.keywords("Gas Oil"))) == ["Gas"]


def test_a_function_that_was_not_stored_is_asked_for():
    words = trained(tokenizer=lambda text: text.split("x"))
    assert len(words.keywords("oilxnew")) == 2
    words = pickle.loads(pickle.dumps(words))
    for ask in words.keywords, words.as_transformer().fit, words.as_transformer().transform:
        with pytest.raises(ValueError, match="function of yours"):
            ask("oilxnew")
    with pytest.raises(KeyError):
        words.most_similar("oilxnew")
    assert len(words.keywords(["oil", "new"])) == 2
    assert words.as_transformer(vectorizer=CooccurrenceVectorizer()).transform(["oil"]).any()


def test_similarity_scores_can_include_unknown_words():
    known = [("oil", "new", 3), ("paris", "york", 1), ("new", "york", 7)]
    pairs = [*known, ("CAB", "oil", 5), ("baa", "cab", 9), ("oil zzz", "oil", 2)]
    ratings, score = [pair[2] for pair in pairs], metrics.word_similarity_score
    assert score(SPELLED, pairs) == (score(SPELLED, known).score, 0.5)
    for words, n in (SPELLED, 5), (trained(), 3):
        cosines = [LISTED.similarity(a.lower(), b) for a, b, _ in pairs[:n]] + [0] * (6 - n)
        expected = spearmanr(cosines, ratings).statistic, n / 6
        assert score(words, pairs, include_unknown=True) == pytest.approx(expected)


@pytest.mark.parametrize("subwords", [None, (2, 3)])
def test_pretrained_words_keep_their_vectors_however_they_are_spelled(subwords):
    others = ["Paris", "paris", "e-mail", "U.S.", "oils"]
    units = V / np.linalg.norm(V, axis=1, keepdims=True)
    words = WordVectors([*others, "oil", "gas"], 2 * units)
    for _ in range(2):
        words = fitted(["oil gas soil", "gas soil"], init=words, subwords=subwords)
        assert_allclose(normalize(words[others]), units[:5], atol=1e-6)


CITY = [f"the {a}ab new york {b}ab" for a in "abcdefgh" for b in "stuvwxyz"]


def test_a_given_vectorizer_takes_what_training_learned():
    options = {"tokenizer": lambda text: text.split(), "phrases": True, "max_df": 64}
    texts = [*CITY, "the then they"]
    words = fitted(texts, CooccurrenceVectorizer(**options), subwords=(2, 3))
    given = CooccurrenceVectorizer(**options)
    transformer = pickle.loads(pickle.dumps(words)).as_transformer(vectorizer=given, norm=None)
    assert_allclose(transformer.transform(["the new york"]), words[["new_york"]])
    assert vars(given) == vars(CooccurrenceVectorizer(**options))


def test_a_clone_keeps_the_phrases_of_a_fitted_vectorizer():
    given = CooccurrenceVectorizer(phrases=True).fit(CITY)
    transformer = WordVectors(["new_york"], V[:1]).as_transformer(vectorizer=given, norm=None)
    cloned = clone(transformer).set_params(vectorizer__lowercase=False)
    assert_allclose(cloned.fit(CITY).transform(["new york"]), V[:1])
    assert given.lowercase


def test_queries_leave_out_what_a_transformer_does():
    texts = ["the cab", "the baa", "the then they cab baa"]
    vectorizer = CooccurrenceVectorizer(ngram_range=(1, 2), max_df=2)
    words = fitted(texts, vectorizer, subwords=(2, 3))
    text = "cabs baa baa the"
    assert dict(words.keywords(text)).keys() == {"cabs", "baa"}
    assert_array_equal(words["baa the"], words["baa"])


def test_keywords_take_any_iterable_of_tokens():
    assert LISTED.keywords({"oil": 2, "new": 1}) == LISTED.keywords(["oil", "new"])
