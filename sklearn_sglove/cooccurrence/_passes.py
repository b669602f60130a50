"""The two passes over a corpus, one for its words and one for its pairs: a map, then a merge."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial, reduce
from typing import Any

import numpy as np

from sklearn_sglove._runtime import Threads
from sklearn_sglove.cooccurrence._analysis import Analysis
from sklearn_sglove.cooccurrence._cooccurrence import Cooccurrence
from sklearn_sglove.cooccurrence._counting import PairCounter
from sklearn_sglove.cooccurrence._shards import Shard, map_shards
from sklearn_sglove.cooccurrence._tokens import Tokens
from sklearn_sglove.cooccurrence._vocabulary import WordCounter, index_of

# A vectorizer's parameters, by name.
_Options = Mapping[str, Any]


def count_words(
    options: _Options, documents: Iterable[Any], keep: list[Tokens] | None
) -> WordCounter:
    """Count the words. With a list to `keep` the tokens in, the pass stays in this process."""
    if keep is not None:
        return _words_of(options, keep, Shard(documents), options["n_jobs"])
    parts = map_shards(partial(_words_of, options, None), documents, options["n_jobs"])
    return reduce(WordCounter.merge, parts)


def _words_of(
    options: _Options, keep: list[Tokens] | None, shard: Shard, n_jobs: int | None
) -> WordCounter:
    analysis = Analysis(options)
    counter = WordCounter(analysis.stop_words)
    with Threads(n_jobs) as threads:
        for batch in analysis.batches(shard, threads):
            tokens = counter.add(*batch)
            if keep is not None:
                keep.append(tokens)
    counter.saw_text = analysis.saw_text
    return counter


def known_tokens(
    options: _Options, vocabulary: Mapping[Any, int], n_words: int, shard: Shard, threads: Threads
) -> Iterator[Tokens]:
    """Yield the documents as columns of `vocabulary`, each below `n_words`, a batch at a time."""
    analysis = Analysis(options)
    for words, tokens in analysis.batches(shard, threads):
        columns = analysis.columns(words, vocabulary)
        if columns.max(initial=-1) >= n_words:
            raise ValueError(
                f"The vocabulary gives {words[columns.argmax()]!r} the column {columns.max()}, but "
                f"there are {n_words} columns. To change the words, fit with vocabulary=..."
            )
        yield tokens.renumber(columns)


def count_known_pairs(
    options: _Options, words: np.ndarray, documents: Iterable[Any]
) -> Cooccurrence:
    """Count the meetings of `words`."""
    parts = map_shards(partial(_pairs_of, options, words), documents, options["n_jobs"])
    counter = reduce(PairCounter.merge, parts)
    with Threads(options["n_jobs"]) as threads:
        return Cooccurrence._unchecked(words, counter.word_counts, counter.finish(threads))


def _pairs_of(
    options: _Options, words: np.ndarray, shard: Shard, n_jobs: int | None
) -> PairCounter:
    counter = PairCounter(len(words), options["window"], options["weighting"])
    with Threads(n_jobs) as threads:
        for tokens in known_tokens(options, index_of(words), len(words), shard, threads):
            counter.add(tokens, threads)
        counter.flush(threads)
    return counter
