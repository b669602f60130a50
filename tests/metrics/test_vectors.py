import numpy as np
import pytest
from scipy.stats import spearmanr

from sklearn_sglove import WordVectors, metrics

RNG = np.random.default_rng(0)
NAMES = list("abcdefghij")
WORDS = WordVectors(NAMES, RNG.normal(size=(10, 3)))


def test_similarity_is_spearman_over_the_known_pairs():
    pairs = [(*RNG.choice(NAMES, 2, replace=False), RNG.random()) for _ in range(6)]
    expected = spearmanr([WORDS.similarity(a, b) for a, b, _ in pairs], [p[2] for p in pairs])
    asked = [(a.upper(), b, rating) for a, b, rating in pairs] + [("a", "unknown", 1)] * 2
    assert metrics.word_similarity_score(WORDS, asked) == pytest.approx((expected.statistic, 0.75))
    score, coverage = metrics.word_similarity_score(WORDS, asked, ignore_case=False)
    assert np.isnan(score)
    assert coverage == 0


@pytest.mark.parametrize("max_words", [None, 7])
def test_analogy_is_the_accuracy_of_the_nearest_word(max_words):
    questions = [tuple(RNG.choice(NAMES, 4, replace=False)) for _ in range(200)]
    kept = WordVectors(NAMES[:max_words], WORDS.vectors[:max_words])
    right = [kept.analogy(*q[:3])[0][0] == q[3] for q in questions if set(q) <= set(kept)]
    found = metrics.analogy_score(WORDS, questions, max_words=max_words)
    assert found == pytest.approx((np.mean(right), len(right) / 200))
    assert found.score > 0


def test_another_spelling_of_a_given_word_is_no_answer():
    words = WordVectors(
        ["a", "b", "c", "C", "d", "D"], [*np.eye(3), [-1, 1, 1], [1, 0, 0], [0, 1, 1]]
    )
    assert metrics.analogy_score(words, [["a", "b", "c", "d"]]) == (1, 1)
    assert metrics.analogy_score(words, [["a", "b", "c", "d"]], ignore_case=False) == (0, 1)
    assert metrics.analogy_score(words, [["a", "b", "c", "x"]]).coverage == 0


@pytest.mark.parametrize(
    ("pairs", "error", "message"),
    [
        ("pairs.tsv", TypeError, "reads one from a file"),
        ([], ValueError, "no pairs"),
        ([("a", "b")], ValueError, "two words and a rating"),
        ([("a", "b", np.nan)], ValueError, "not finite"),
    ],
)
def test_errors(pairs, error, message):
    with pytest.raises(error, match=message):
        metrics.word_similarity_score(WORDS, pairs)
