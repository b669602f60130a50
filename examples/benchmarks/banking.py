"""Classify Banking77's questions: clean, with typos, and from 5 labels a class.

    python examples/benchmarks/banking.py BANKING77 FOLDER/dictionary.txt [--development]

BANKING77 is the folder with train.csv and test.csv. The corpus is for the pretrained vectors.
"""

import argparse
import re
from pathlib import Path

import _embedders as embedders
import numpy as np
import pandas as pd
from _harness import Report, stopwatch
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from sklearn_sglove import CooccurrenceVectorizer

DRAWS = 5


def with_typos(texts):
    """Swap two adjacent letters in 30% of the words that have more than 3."""
    rng = np.random.default_rng(0)

    def slip(match):
        word = match[0]
        if len(word) <= 3 or rng.random() >= 0.3:
            return word
        k = rng.integers(len(word) - 1)
        return word[:k] + word[k + 1] + word[k] + word[k + 2 :]

    return [re.sub(r"\w+", slip, text) for text in texts]


def vectors(**options):
    options = {"n_components": 500, "subwords": (3, 6), "pooling": "idf", "l2": 2, **options}
    return make_pipeline(CooccurrenceVectorizer(), embedders.glove(**options))


def characters():
    return TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5))


def svm():
    return LinearSVC(C=2, random_state=0)


def all_labels(train, test):
    systems = {
        "the recipe": (vectors(), svm()),
        "the recipe, 100 components": (vectors(n_components=100), svm()),
        "the recipe, no subwords": (vectors(subwords=None), svm()),
        "all defaults, logistic regression": (
            vectors(n_components=100, subwords=None, pooling="information", l2="auto"),
            LogisticRegression(max_iter=1000),
        ),
        "TF-IDF of words": (TfidfVectorizer(), LinearSVC()),
        "TF-IDF of characters": (characters(), LinearSVC()),
    }
    report = Report("all labels", "seconds", "clean", "typos")
    for name, steps in systems.items():
        with stopwatch() as watch:
            model = make_pipeline(*steps).fit(train.text, train.category)
        scores = (model.score(texts, test.category) for texts in (test.text, with_typos(test.text)))
        report.row(name, watch.seconds, *scores)


def few_labels(train, test, pretrained):
    systems = {
        "init": vectors(n_components=100, l2="auto", init=pretrained),
        "cold": vectors(n_components=100, l2="auto"),
        "the recipe": vectors(),
        "frozen": pretrained.as_transformer(),
        "TF-IDF of words": TfidfVectorizer(),
        "TF-IDF of characters": characters(),
    }
    draws = [train.groupby("category").sample(5, random_state=seed) for seed in range(DRAWS)]

    def accuracy(features):
        models = (make_pipeline(features, svm()).fit(few.text, few.category) for few in draws)
        return np.mean([model.score(test.text, test.category) for model in models])

    report = Report("5 labels a class; features learned from", "those texts", "all texts")
    for name, features in systems.items():
        report.row(name, accuracy(features), accuracy(FrozenEstimator(features.fit(train.text))))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("banking77", type=Path)
    parser.add_argument("corpus")
    parser.add_argument("--development", action="store_true", help="leave the test texts alone")
    arguments = parser.parse_args()
    train = pd.read_csv(arguments.banking77 / "train.csv")
    if arguments.development:
        train, test = train[train.index % 4 > 0], train[::4]
    else:
        test = pd.read_csv(arguments.banking77 / "test.csv")
    embedders.compile_kernels()
    all_labels(train, test)
    few_labels(train, test, embedders.ours(arguments.corpus, subwords=(3, 6))[1])


if __name__ == "__main__":
    main()
