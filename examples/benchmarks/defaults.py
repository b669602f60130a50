"""Vary each default in turn, and score the vectors on development sets.

    python examples/benchmarks/defaults.py FOLDER/*.txt --pairs men.txt --analogies msr.txt

The even-numbered pairs of WordSim-353 and SimLex-999 are always scored. Needs gensim.
"""

import argparse
from pathlib import Path

import _embedders as embedders
from _harness import Report
from gensim.test.utils import datapath

from sklearn_sglove import datasets, metrics

CHANGES = {
    "weighting": ["harmonic", "flat"],
    "x_max": [1, 10],
    "unseen_weight": [2, 10],
    "unseen_pmi": [-1.5, 0],
    "marginals": ["words"],
}


def models(path):
    counts = embedders.count(path).cooccurrence
    default = embedders.glove().fit(counts)
    yield "the defaults", default
    for name, values in {**CHANGES, "l2": [default.l2_ / 2, default.l2_ * 2]}.items():
        for value in values:
            if name == "weighting":
                model = embedders.glove().fit(embedders.count(path, weighting=value))
            else:
                model = embedders.glove(**{name: value}).fit(counts)
            yield f"{name}={value}"[:24], model


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpora", nargs="+", help="files with one document a line")
    parser.add_argument("--pairs", nargs="*", type=Path, default=[], help="rated word pairs")
    parser.add_argument("--analogies", nargs="*", type=Path, default=[], help="analogy questions")
    arguments = parser.parse_args()
    similarity, analogy = metrics.word_similarity_score, metrics.analogy_score
    tasks = {
        f"{name[:-4]}/2": (similarity, datasets.load_word_pairs(datapath(name))[::2])
        for name in ("wordsim353.tsv", "simlex999.txt")
    }
    tasks |= {path.stem: (similarity, datasets.load_word_pairs(path)) for path in arguments.pairs}
    tasks |= {path.stem: (analogy, datasets.load_analogies(path)) for path in arguments.analogies}
    for path in arguments.corpora:
        report = Report(path[-38:], *tasks)
        for name, model in models(path):
            words = model.word_vectors_
            report.row(name, *(score(words, items).score for score, items in tasks.values()))


if __name__ == "__main__":
    main()
