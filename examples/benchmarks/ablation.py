"""From the published model to the default, one change at a time, and what the vectors look like.

    python examples/benchmarks/ablation.py FOLDER/dictionary.txt

"stop words" is the share of scikit-learn's English stop words among the 100 shortest vectors of the
10,000 most frequent words; "of all" is the same among all words. "PMI r" and "slope" relate dot
products to PMI, over the pairs with a count of at least 10.
"""

import argparse

import _embedders as embedders
import numpy as np
from _harness import Report, isolated
from scipy.stats import linregress
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from sklearn_sglove import CooccurrenceVectorizer, SimplerGloVe


def variants():
    """Yield a name, the weighting and the model's options."""
    default, weighting = SimplerGloVe().get_params(), CooccurrenceVectorizer().weighting
    options = {**embedders.PUBLISHED, "tol": 0, "max_iter": 30}
    yield "published, 30 epochs", "flat", options
    yield "published, truncate=False", "flat", {**options, "truncate": False}
    for name, changed in [
        ("+ ALS", ["solver", "tol", "max_iter"]),
        ("+ unseen pairs", ["unseen_weight"]),
        ("+ l2", ["l2"]),
        ("+ x_max", ["x_max"]),
        ("+ pair marginals", ["marginals"]),
    ]:
        options = options | {key: default[key] for key in changed}
        yield name, "flat", options
    yield "+ weighting: the default", weighting, {}
    yield "default, unseen_weight=0", weighting, {"unseen_weight": 0}
    yield "default, l2=0", weighting, {"l2": 0}
    yield "default, truncate=False", weighting, {"truncate": False}


def stop_word_share(words, n_frequent):
    lengths = np.linalg.norm(words.vectors[:n_frequent], axis=1)
    shortest = np.argsort(np.where(lengths > 0, lengths, np.inf))[:100]
    return float(np.mean([word in ENGLISH_STOP_WORDS for word in words.words[shortest]]))


def pmi_fit(model, counts):
    pmi = counts.pmi(model.marginals).tocoo()
    often = np.flatnonzero((counts.matrix.data >= 10) & (pmi.row < pmi.col))
    vectors = model.word_vectors_.vectors
    dots = np.einsum("ij,ij->i", vectors[pmi.row[often]], vectors[pmi.col[often]])
    line = linregress(pmi.data[often], dots)
    return float(line.rvalue), float(line.slope)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", help="a file with one document a line")
    path = parser.parse_args().corpus
    embedders.compile_kernels()
    header = "seconds", "GB", *embedders.QUALITY, "stop words", "of all", "PMI r", "slope"
    report, counts = Report("model", *header, width=26), {}
    for name, weighting, options in variants():
        if weighting not in counts:
            counts[weighting] = embedders.count(path, weighting=weighting).cooccurrence
        model = embedders.glove(**options)
        (seconds, model), memory = isolated(embedders.fit, model, counts[weighting])
        words = model.word_vectors_
        shares = stop_word_share(words, 10_000), stop_word_share(words, None)
        fit = pmi_fit(model, counts[weighting])
        report.row(name, seconds, memory, *embedders.scores(words), *shares, *fit)


if __name__ == "__main__":
    main()
