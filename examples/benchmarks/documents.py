"""Document vectors as features for a classifier, beside skip-gram and TF-IDF with SVD.

    python examples/benchmarks/documents.py NLTK_DATA [--development]

Every system learns 100 components from the training texts alone, each document is scaled to
length 1, and a scaler and a logistic regression follow. Needs gensim.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import _embedders as embedders
from _harness import Report, isolated, stopwatch
from corpora import words_of
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

from sklearn_sglove import CooccurrenceVectorizer


def read(path):
    return " ".join(words_of(path.read_text(encoding="latin-1")))


def reuters(corpora):
    """Articles with one topic, of the 8 largest such, in the corpus's own split."""
    rows = [line.split() for line in (corpora / "reuters/cats.txt").read_text().splitlines()]
    rows = [row for row in rows if len(row) == 2]
    largest = dict(Counter(topic for _, topic in rows).most_common(8))
    return [
        (read(corpora / "reuters" / name), topic, name.startswith("test"))
        for name, topic in rows
        if topic in largest
    ]


def movie_reviews(corpora):
    """Positive and negative reviews, with every fourth file as test."""
    paths = sorted(corpora.glob("movie_reviews/*/*.txt"))
    return [(read(path), path.parent.name, k % 4 == 0) for k, path in enumerate(paths)]


def split(rows, development):
    """Return training and held-out texts and labels; development data is part of the training."""
    if development:
        training = [row for row in rows if not row[2]]
        rows = [(text, label, k % 4 == 0) for k, (text, label, _) in enumerate(training)]
    return [
        [[row[column] for row in rows if row[2] == held_out] for column in (0, 1)]
        for held_out in (False, True)
    ]


def timed_fit(texts, *steps):
    with stopwatch() as watch:
        features = make_pipeline(*steps).fit(texts)
    return watch.seconds, features


def ours(texts):
    return timed_fit(texts, CooccurrenceVectorizer(min_count=5), embedders.glove())


def skip_gram(texts):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "texts.txt")
        path.write_text("\n".join(texts))
        seconds, words = embedders.word2vec(path, skip_gram=1)
    return seconds, words.as_transformer()


def tfidf_svd(texts):
    return timed_fit(texts, TfidfVectorizer(), TruncatedSVD(100, random_state=0), Normalizer())


def accuracy(features, train, test):
    classifier = make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000))
    classifier.fit(features.transform(train[0]), train[1])
    return classifier.score(features.transform(test[0]), test[1])


def run(learn, train, test):
    seconds, features = learn(train[0])
    return seconds, accuracy(features, train, test)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("nltk_data", type=Path, help="NLTK's data, unzipped")
    parser.add_argument("--development", action="store_true", help="leave the test texts alone")
    arguments = parser.parse_args()
    isolated(embedders.compile_kernels)
    systems = {"SimplerGloVe": ours, "skip-gram, mean": skip_gram, "TF-IDF and SVD": tfidf_svd}
    for task in reuters, movie_reviews:
        train, test = split(task(arguments.nltk_data / "corpora"), arguments.development)
        report = Report(task.__name__, "seconds", "GB", "accuracy")
        for name, learn in systems.items():
            (seconds, score), memory = isolated(run, learn, train, test)
            report.row(name, seconds, memory, score)


if __name__ == "__main__":
    main()
