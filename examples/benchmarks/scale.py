"""Train on up to 100 million tokens from disk, and count one corpus once and ten times over.

    python examples/benchmarks/scale.py FOLDER/dictionary.txt

The large corpus is the given one, repeated. In each repeat the tokens are shuffled across the whole
corpus, so that new pairs keep coming. It takes 600 MB in a temporary folder.
"""

import argparse
import tempfile
from pathlib import Path

import _embedders as embedders
import numpy as np
from _harness import Report, isolated, stopwatch

from sklearn_sglove import CooccurrenceVectorizer
from sklearn_sglove.io import TextCorpus

FILE_TOKENS = 5_000_000
LINE_TOKENS = 50


def write_files(source, folder, n_tokens):
    tokens, rng = np.array(source.read_text().split(), object), np.random.default_rng(0)
    stream, paths = tokens, []
    while len(paths) * FILE_TOKENS < n_tokens:
        while len(stream) < FILE_TOKENS:
            stream = np.concatenate([stream, rng.permutation(tokens)])
        lines, stream = stream[:FILE_TOKENS].reshape(-1, LINE_TOKENS), stream[FILE_TOKENS:]
        paths.append(folder / f"{len(paths):03}.txt")
        paths[-1].write_text("\n".join(map(" ".join, lines.tolist())))
    return paths


def train(paths):
    corpus = TextCorpus(paths)
    with stopwatch() as counting:
        counts = CooccurrenceVectorizer(min_count=5).fit(corpus).count(corpus)
    with stopwatch() as fitting:
        model = embedders.glove().fit(counts)
    sizes = len(counts.words), counts.matrix.nnz / 2e6
    return *sizes, counting.seconds, fitting.seconds, model.n_iter_


def count_repeated(path, times):
    vectorizer = CooccurrenceVectorizer(min_count=5).fit(TextCorpus(path))
    with stopwatch() as watch:
        vectorizer.count(TextCorpus([path] * times))
    return watch.seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", type=Path, help="a file with one document a line")
    source = parser.parse_args().corpus
    isolated(embedders.compile_kernels)
    report = Report("counted", "seconds", "GB", width=12)
    for times in 1, 10:
        report.row(f"{times} times", *isolated(count_repeated, source, times))
    header = "words", "pairs, M", "counting, s", "fitting, s", "sweeps", "GB"
    report = Report("tokens", *header, width=12)
    with tempfile.TemporaryDirectory() as folder:
        paths, _ = isolated(write_files, source, Path(folder), 10**8)
        for n_tokens in 10**7, 10**8:
            figures, memory = isolated(train, paths[: n_tokens // FILE_TOKENS])
            report.row(f"{n_tokens:,}", *figures, memory)


if __name__ == "__main__":
    main()
