"""Update vectors after 10% more text: a warm start beside a cold fit on the same counts.

python examples/benchmarks/warm_start.py FOLDER/dictionary.txt
"""

import argparse
from pathlib import Path

import _embedders as embedders
import numpy as np
from _harness import Report, isolated
from sklearn.preprocessing import normalize

from sklearn_sglove import CooccurrenceVectorizer


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", type=Path, help="a file with one document a line")
    lines = parser.parse_args().corpus.read_text().splitlines()
    old_lines = [line for k, line in enumerate(lines) if k % 11]
    old, new = (
        CooccurrenceVectorizer(min_count=min_count).fit_transform(part).cooccurrence
        for part, min_count in [(old_lines, 5), (lines[::11], 1)]
    )
    counts = (0.9 * old + new).prune(4.5)
    model = embedders.glove(warm_start=True).fit(old)
    before = model.word_vectors_
    print(f"{len(counts.words) - len(old.words):,} new words beside {len(old.words):,} known ones")

    header = "seconds", "GB", "sweeps", *embedders.QUALITY, "cosine with the old vector"
    report = Report("fit", *header)
    report.row("before the update", "", "", model.n_iter_, *embedders.scores(before))
    for name, estimator in ("cold", embedders.glove(random_state=1)), ("warm", model):
        (seconds, fitted), memory = isolated(embedders.fit, estimator, counts)
        words = fitted.word_vectors_
        cosines = (normalize(words[before.words]) * normalize(before.vectors)).sum(axis=1)
        scores = embedders.scores(words)
        report.row(name, seconds, memory, fitted.n_iter_, *scores, float(np.mean(cosines)))


if __name__ == "__main__":
    main()
