"""Count and fit on a local Dask cluster: time, the bytes that move, and the caller's memory.

    python examples/benchmarks/cluster.py FOLDER/dictionary.txt

Each corpus is one file. All have the same words, and ever more pairs; see scale.py. The bytes are
all that cross the loopback interface, so run nothing else meanwhile. For Linux.
"""

import argparse
import tempfile
import time
from pathlib import Path

import _embedders as embedders
import numpy as np
from _harness import Report, isolated, moved, peak_memory, stopwatch
from distributed import Client
from scale import FILE_TOKENS, write_files

from sklearn_sglove import CooccurrenceVectorizer
from sklearn_sglove.io import TextCorpus

SWEEPS = 6


def on_cluster(vectorizer, path, n_workers):
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    marks = []
    with Client(n_workers=n_workers, **local) as client:
        start = moved()
        with stopwatch() as counting:
            counts = vectorizer.count(TextCorpus(path), client=client)
        shuffled = moved() - start
        model = embedders.glove(max_iter=SWEEPS, tol=0)
        model.fit(counts, callback=lambda *_: marks.append((time.perf_counter(), moved())))
    sweep = np.median(np.diff(marks, axis=0), axis=0)
    return model.components_, (
        counts.n_pairs / 1e6,
        counting.seconds,
        shuffled,
        *sweep,
        peak_memory(),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", type=Path, help="a file with one document a line")
    source = parser.parse_args().corpus
    isolated(embedders.compile_kernels)
    vectorizer = CooccurrenceVectorizer(min_count=5).fit(TextCorpus(source))
    header = (
        "pairs, M",
        "counting, s",
        "MB moved",
        "a sweep, s",
        "MB moved",
        "caller, GB",
        "identical",
    )
    report = Report(f"{len(vectorizer.vocabulary_):,} words", *header, width=24)
    with tempfile.TemporaryDirectory() as folder:
        parts, _ = isolated(write_files, source, Path(folder), 4 * 10**7)
        path = Path(folder, "corpus.txt")
        for n_tokens, n_workers in (10**7, 2), (10**7, 4), (4 * 10**7, 2):
            path.write_text(
                "\n".join(part.read_text() for part in parts[: n_tokens // FILE_TOKENS])
            )
            (vectors, figures), _ = isolated(on_cluster, vectorizer, path, n_workers)
            here = embedders.glove(max_iter=SWEEPS, tol=0).fit(vectorizer.count(TextCorpus(path)))
            is_same = np.array_equal(vectors, here.components_)
            report.row(f"{n_tokens:,}, {n_workers} workers", *figures, is_same)


if __name__ == "__main__":
    main()
