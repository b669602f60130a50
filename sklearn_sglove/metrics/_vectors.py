"""The scores of vectors: for words against human judgements, and for items by their hit rate."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import spearmanr
from sklearn.preprocessing import normalize
from sklearn.utils import check_random_state, check_scalar

from sklearn_sglove._tables import column_labels, column_values, grouped_items, is_null
from sklearn_sglove.cooccurrence import as_documents, find_ids, index_of
from sklearn_sglove.embedding import WordVectors, lengths, nearest


class WordScore(NamedTuple):
    """A score, and the share of the pairs or questions that could be scored.

    Attributes
    ----------
    score : float
        The score on those whose words are all known. NaN if they are too few for one.
    coverage : float
        Their share of all. Compare two scores only if their coverage is about the same.
    """

    score: float
    coverage: float


def word_similarity_score(
    word_vectors: WordVectors,
    pairs: Iterable[Sequence[Any]],
    *,
    ignore_case: bool = True,
    include_unknown: bool = False,
) -> WordScore:
    """Return Spearman's correlation of the cosines of word pairs with their ratings.

    Parameters
    ----------
    word_vectors : WordVectors
        The vectors to score.
    pairs : iterable of (word, word, float)
        The rated pairs, as `~sklearn_sglove.datasets.load_word_pairs` reads them.
    ignore_case : bool, default=True
        Match words whatever their case. The most frequent spelling stands for the others.
    include_unknown : bool, default=False
        Score every pair. An unknown word gets its vector from subwords, if the vectors have them,
        and a pair in which a word has no vector counts as similarity 0. You can then compare scores
        between vocabularies.

    Returns
    -------
    WordScore
        The correlation over the pairs with no unknown word, and their share. With
        `include_unknown`, the correlation over all pairs, and the share with two vectors.

    Examples
    --------
    >>> from sklearn_sglove import WordVectors, metrics
    >>> words = WordVectors(["cat", "dog", "tax"], [[1, 0], [1, 1], [-1, 1]])
    >>> rated = [("cat", "dog", 9), ("dog", "tax", 2), ("cat", "tax", 1), ("cat", "yak", 6)]
    >>> metrics.word_similarity_score(words, rated)
    WordScore(score=1.0, coverage=0.75)
    """
    items = _check_items(pairs, 3, "pairs", "two words and a rating")
    ratings = np.array([item[2] for item in items], np.float64)
    if not np.isfinite(ratings).all():
        raise ValueError(f"Pair {np.isfinite(ratings).argmin()} has a rating that is not finite.")
    order = word_vectors._most_frequent(None)
    _, rows = _look_up(word_vectors.words[order], [item[:2] for item in items], ignore_case)
    vectors, has_vector = word_vectors.vectors[order[rows]], rows >= 0
    vectors[~has_vector] = 0
    if include_unknown and word_vectors._oov_model is not None:
        unknown = [items[pair][side] for pair, side in np.argwhere(rows < 0)]
        if ignore_case:
            unknown = [word.lower() if isinstance(word, str) else word for word in unknown]
        vectors[rows < 0], _, missing = word_vectors._lookup().try_find(unknown)
        has_vector[rows < 0] = [position not in missing for position in range(len(unknown))]
    covered = has_vector.all(axis=1)
    cosines = (normalize(vectors[:, 0]) * normalize(vectors[:, 1])).sum(axis=1) * covered
    if not include_unknown:
        cosines, ratings = cosines[covered], ratings[covered]
    score = np.nan
    if covered.any() and np.ptp(cosines) > 0 and np.ptp(ratings) > 0:
        score = spearmanr(cosines, ratings).statistic
    return WordScore(float(score), float(covered.mean()))


def analogy_score(
    word_vectors: WordVectors,
    questions: Iterable[Sequence[Any]],
    *,
    max_words: int | None = 30_000,
    ignore_case: bool = True,
) -> WordScore:
    """Return the accuracy on questions of the form "a is to b as c is to d".

    The answer is the word nearest to ``b - a + c``, other than those three, with all vectors
    scaled to length 1.

    Parameters
    ----------
    word_vectors : WordVectors
        The vectors to score.
    questions : iterable of (a, b, c, d)
        The questions, as `~sklearn_sglove.datasets.load_analogies` reads them.
    max_words : int or None, default=30000
        Use only this many of the most frequent words, in questions and as answers. gensim's default
        is 300,000, which gives other scores.
    ignore_case : bool, default=True
        Match words whatever their case. The most frequent spelling stands for the others.

    Returns
    -------
    WordScore
        The accuracy over the questions with no unknown word, and their share.
    """
    if max_words is not None:
        check_scalar(max_words, "max_words", Integral, min_val=1)
    items = _check_items(questions, 4, "questions", "four words")
    order = word_vectors._most_frequent(max_words)
    spellings, rows = _look_up(word_vectors.words[order], items, ignore_case)
    rows = rows[(rows >= 0).all(axis=1)]
    if len(rows) == 0:
        return WordScore(np.nan, 0.0)
    # No spelling of a, b or c is an answer.
    variants = defaultdict(list)
    for row in np.flatnonzero(spellings != np.arange(len(spellings))):
        variants[spellings[row]].append(row)
    excluded = [
        given + [variant for row in given for variant in variants.get(row, ())]
        for given in rows[:, :3].tolist()
    ]
    units, (a, b, c, d) = normalize(word_vectors.vectors[order]), rows.T
    answers = nearest(units, lengths(units), units[b] - units[a] + units[c], excluded, 1)[0][:, 0]
    is_right = (answers >= 0) & (spellings[answers] == d)
    return WordScore(float(is_right.mean()), len(rows) / len(items))


def hit_rate_score(
    word_vectors: WordVectors,
    baskets: Iterable[Iterable[Any]],
    *,
    topn: int = 10,
    random_state: Any = 0,
) -> float:
    """Hide one item of each basket, and return how often it is recommended for the rest.

    Baskets with fewer than two distinct items are left out. A hidden item that the vectors do not
    know is a miss, so you can compare scores between vocabularies.

    Parameters
    ----------
    word_vectors : WordVectors
        The item vectors to score.
    baskets : iterable of collections of hashable
        Baskets that the vectors were not fitted on.
    topn : int, default=10
        The number of recommendations.
    random_state : int, RandomState instance or None, default=0
        Chooses the hidden items.

    Returns
    -------
    float
        The share of hits, from 0 to 1.

    Examples
    --------
    >>> from sklearn_sglove import WordVectors, metrics
    >>> items = WordVectors(["tea", "jam", "saw"], [[1, 0], [1, 0], [0, 1]], [5, 5, 5])
    >>> metrics.hit_rate_score(items, [["tea", "jam"], ["jam", "tea"]], topn=1)
    1.0
    """
    rng, hidden, shown = check_random_state(random_state), [], []
    if (groups := grouped_items(baskets)) is not None:
        baskets = groups
    if column_labels(baskets):
        raise TypeError("baskets is a table. Pass sklearn_sglove.baskets(frame, by=..., item=...).")
    if isinstance(baskets, np.ndarray) and baskets.ndim == 2:  # of ids, or of quantities
        baskets = as_documents(baskets, {}, "tokens")[0]
    for basket in column_values(baskets) or baskets:
        if isinstance(basket, str | bytes) or not isinstance(basket, Iterable):
            raise TypeError(
                f"A basket is a collection of items, such as a list; got {basket!r:.60}."
            )
        # The choice must not follow the order of a set.
        items = sorted(
            {i for i in column_values(basket) or basket if not is_null(i)} - {""}, key=str
        )
        if len(items) > 1:
            hidden.append(items.pop(rng.randint(len(items))))
            shown.append(items)
    if not hidden:
        raise ValueError("No basket has two different items, so none can be hidden.")
    lists = word_vectors.recommend_many(shown, topn)
    hits = (
        find_ids([item], index_of(dict(found))) >= 0
        for item, found in zip(hidden, lists, strict=True)
    )
    return float(np.mean(list(hits)))


def _check_items(items: Iterable[Any], length: int, name: str, form: str) -> list[Any]:
    if isinstance(items, str) or not isinstance(items, Iterable):
        raise TypeError(f"{name} must be a list. sklearn_sglove.datasets reads one from a file.")
    items = list(items)
    if not items:
        raise ValueError(f"There are no {name}.")
    for position, item in enumerate(items):
        if isinstance(item, str) or len(item) != length:
            raise ValueError(f"Item {position} of {name} is {item!r}, not {form}.")
    return items


def _look_up(
    words: Sequence[Any], items: list[Any], ignore_case: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the row that stands for each of `words`, and the rows (or -1) of each item."""

    def key(word: Any) -> Any:
        return word.casefold() if ignore_case and isinstance(word, str) else word

    index: dict[Any, int] = {}
    spellings = [index.setdefault(key(word), row) for row, word in enumerate(words)]
    rows = [[index.get(key(word), -1) for word in item] for item in items]
    return np.array(spellings), np.array(rows)
