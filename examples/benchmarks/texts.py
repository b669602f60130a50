"""Text vectors beside TF-IDF: classification on six sets, and sentence similarity.

    python examples/benchmarks/texts.py NLTK_DATA/corpora BANKING77 STSB

NLTK's data has TREC (qc), sentence_polarity, subjectivity, movie_reviews and reuters. BANKING77
holds train.csv and test.csv, and STSB train.csv.gz and dev.csv.gz with the columns a, b and score.
"""

import argparse
import pickle
from pathlib import Path

import _embedders as embedders
import numpy as np
import pandas as pd
from _harness import Report
from scipy import sparse
from scipy.stats import spearmanr
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from sklearn_sglove import CooccurrenceVectorizer

RECIPE = {"n_components": 500, "subwords": (3, 6), "pooling": "idf", "l2": 2}
SYSTEMS = {
    "mean": lambda: make_pipeline(CooccurrenceVectorizer(), embedders.glove(pooling="mean")),
    "defaults": lambda: make_pipeline(CooccurrenceVectorizer(), embedders.glove()),
    "recipe": lambda: make_pipeline(CooccurrenceVectorizer(), embedders.glove(**RECIPE)),
    "TF-IDF": TfidfVectorizer,
}


def labelled_sets(nltk, banking):
    """Yield each set's name, and its training and test rows with the columns text and label."""

    def read(path):
        return (nltk / path).read_text(encoding="latin-1")

    def lines(path):
        return read(path).rstrip("\n").split("\n")

    def table(rows):
        return pd.DataFrame(rows, columns=["text", "label"])

    def split(*classes):
        rows = table([(text, label) for label, texts in enumerate(classes) for text in texts])
        return train_test_split(rows, random_state=0)

    def questions(part):
        return table([(q.split(" ", 1)[1], q.split(":")[0]) for q in lines(f"qc/{part}.txt")])

    def stories(part):
        topics = [line.split() for line in lines("reuters/cats.txt") if line.startswith(part)]
        return table([(read(f"reuters/{row[0]}"), row[1]) for row in topics if len(row) == 2])

    yield "TREC", questions("train"), questions("test")
    yield "polarity", *split(*(lines(f"sentence_polarity/rt-polarity.{k}") for k in ("pos", "neg")))
    kinds = "plot", "quote"
    yield "subjectivity", *split(*(lines(f"subjectivity/{k}.tok.gt9.5000") for k in kinds))
    reviews = (sorted(nltk.resolve().glob(f"movie_reviews/{k}/*")) for k in ("pos", "neg"))
    yield "film reviews", *split(*(map(read, paths) for paths in reviews))
    yield "Reuters", stories("training"), stories("test")
    parts = (pd.read_csv(banking / f"{part}.csv") for part in ("train", "test"))
    yield "Banking77", *(part.rename(columns={"category": "label"}) for part in parts)


def classify(sets):
    every, later = Report("all labels", *SYSTEMS), []
    for name, train, test in sets:
        scores = []
        draws = [
            train.reset_index().sample(frac=1, random_state=seed).groupby("label").head(10).index
            for seed in range(5)
        ]
        for system, make in SYSTEMS.items():
            features = make().fit(train.text)
            if (name, system) == ("TREC", "recipe"):
                megabytes = len(pickle.dumps(features)) / 1e6
            X, y, held_out = (
                features.transform(train.text),
                train.label,
                features.transform(test.text),
            )
            svm = LinearSVC(C=2 if system == "recipe" else 1, random_state=0)
            parts = [np.arange(len(y)), *draws]
            scores.append([svm.fit(X[k], y.iloc[k]).score(held_out, test.label) for k in parts])
        every.row(name, *(each[0] for each in scores))
        later.append((name, *(np.mean(each[1:]) for each in scores)))
    few = Report("10 labels a class", *SYSTEMS)
    for row in later:
        few.row(*row)
    print(f"The recipe on TREC takes {megabytes:.0f} MB as a pickle.")


def similarity(folder):
    train, dev = (pd.read_csv(folder / f"{part}.csv.gz") for part in ("train", "dev"))

    def correlation(make):
        features = make().fit([*train.a, *train.b])
        a, b = (sparse.csr_array(features.transform(side)) for side in (dev.a, dev.b))
        return spearmanr((a * b).sum(axis=1), dev.score).statistic

    Report("Spearman", *SYSTEMS).row("STS-B", *map(correlation, SYSTEMS.values()))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in "nltk", "banking77", "stsb":
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    similarity(arguments.stsb)
    classify(labelled_sets(arguments.nltk, arguments.banking77))


if __name__ == "__main__":
    main()
