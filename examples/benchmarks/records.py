"""De-duplicate 100,000 and 1,000,000 generated customer records.

    python examples/benchmarks/records.py [--no-labels]

The records are generated: names and streets are random syllables, and duplicates have typos and
gaps. A run of `LeftLinkClusterer` with four `candidates` learns from 20,000 labelled records, then
clusters new ones as one document. With --no-labels, `RecordLinker().fit_predict` gets the same new
records, and no labels or rules. It then looks 10,000 more up with `matches`, and makes a `report`.
Memory includes the table. Needs pandas.
"""

import argparse

import numpy as np
import pandas as pd
from _harness import Report, isolated, stopwatch

from sklearn_sglove import LeftLinkClusterer, RecordLinker, metrics, pairs

N_LABELLED, N_LOOKED_UP = 20_000, 10_000
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


def with_typo(text, rng):
    at = rng.integers(len(text))
    typos = ["", text[at] * 2, text[rng.integers(len(text))]]
    return text[:at] + typos[rng.integers(3)] + text[at + 1 :]


def generate(n_rows, seed, duplicates=None):
    """Return shuffled records, and the customer of each.

    `duplicates` is the share of the rows whose customer has an earlier row. Without it, there are
    about two rows for each customer.
    """
    rng = np.random.default_rng(seed)
    n = n_rows // 2 if duplicates is None else n_rows - round(duplicates * n_rows)

    def words(n_distinct, n_syllables):
        parts = np.random.default_rng(n_distinct).choice(SYLLABLES, (n_distinct, n_syllables))
        # A few names are common, and most are rare.
        return np.array(["".join(row) for row in parts], object)[
            (n_distinct * rng.random(n) ** 2).astype(int)
        ]

    def digits(low, high):
        return rng.integers(low, high, n).astype(str).astype(object)

    given, family = words(2_000, 3), words(50_000, 4)
    customers = {
        "name": given + " " + family,
        "street": digits(1, 200) + " " + words(20_000, 3) + " road",
        "postcode": digits(10_000, 100_000),
        "phone": digits(10**9, 10**10),
        "email": given + digits(1, 10_000) + "@example.org",
    }
    if duplicates is None:
        y = rng.integers(n, size=n_rows)
    else:
        y = rng.permutation(np.concatenate([np.arange(n), rng.integers(n, size=n_rows - n)]))
    columns = {}
    for name, values in customers.items():
        column = columns[name] = values[y]
        for row in np.flatnonzero(rng.random(n_rows) < 0.1):
            column[row] = with_typo(column[row], rng)
        column[rng.random(n_rows) < 0.1] = None
    return pd.DataFrame(columns), y


def run_labelled(n_rows):
    labelled, (X, y) = generate(N_LABELLED, 0), generate(n_rows, 1)
    keys = [pairs.Same(column) for column in ("name", "postcode", "phone", "email")]
    with stopwatch() as learning:
        model = LeftLinkClusterer(candidates=keys, random_state=0).fit(*labelled)
    with stopwatch() as clustering:
        labels = model.cluster(X)
    score = metrics.b_cubed_precision_recall_fscore(y, labels).fscore
    return learning.seconds, clustering.seconds, score


def run_unlabelled(n_rows):
    X, y = generate(n_rows + N_LOOKED_UP, 1)
    with stopwatch() as fitting:
        model = RecordLinker().fit(X[:n_rows])
    with stopwatch() as looking:
        model.matches(X[n_rows:], topn=1)
    with stopwatch() as reporting:
        model.report()
    score = metrics.b_cubed_precision_recall_fscore(y[:n_rows], model.labels_).fscore
    return fitting.seconds, looking.seconds, reporting.seconds, score


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sizes", nargs="*", type=int, default=[100_000, 1_000_000])
    parser.add_argument("--no-labels", action="store_true", help="run RecordLinker, with no rules")
    args = parser.parse_args()
    if args.no_labels:
        run, times = run_unlabelled, ["fit, s", "matches, s", "report, s"]
    else:
        run, times = run_labelled, ["learning, s", "clustering, s"]
    isolated(run, 1000)  # compiles the kernels
    report = Report("records", *times, "B-cubed F1", "GB", "times the first", width=10)
    totals = []
    for n_rows in args.sizes:
        (*seconds, score), memory = isolated(run, n_rows)
        totals.append(sum(seconds))
        report.row(f"{n_rows:,}", *seconds, score, memory, totals[-1] / totals[0])


if __name__ == "__main__":
    main()
