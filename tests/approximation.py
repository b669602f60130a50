"""Score large fits beside the exact solver, over seeds: ``python -m tests.approximation CORPUS``.

No parameter chooses the exact solver for a large fit, so this is no example. Needs gensim.
"""

import sys
import time

import numpy as np

from sklearn_sglove import CooccurrenceVectorizer, SimplerGloVe, datasets, io, metrics
from sklearn_sglove.embedding import _simpler_glove


def measure(counts, seed):
    from gensim.test.utils import datapath

    started = time.perf_counter()
    model = SimplerGloVe(n_jobs=2, random_state=seed).fit(counts)
    seconds, words = time.perf_counter() - started, model.word_vectors_
    results = [
        metrics.word_similarity_score(words, datasets.load_word_pairs(datapath(name)))
        for name in ("wordsim353.tsv", "simlex999.txt")
    ]
    questions = datasets.load_analogies(datapath("questions-words.txt"))
    results.append(metrics.analogy_score(words, questions))
    return seconds, model.n_iter_, *(result.score for result in results)


if __name__ == "__main__":
    counts = (
        CooccurrenceVectorizer(min_count=5).fit_transform(io.TextCorpus(sys.argv[1])).cooccurrence
    )
    print("seconds, sweeps, WordSim, SimLex, analogy")
    for name, large in ("default", _simpler_glove._LARGE_FIT_PAIRS), ("exact", np.inf):
        _simpler_glove._LARGE_FIT_PAIRS = large
        # The first fit compiles.
        runs = [measure(counts, seed) for seed in (0, *range(8))][1:]
        print(name, np.mean(runs, axis=0).round(3), "+-", np.std(runs, axis=0, ddof=1).round(3))
