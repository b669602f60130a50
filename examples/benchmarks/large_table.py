"""De-duplicate a large table on one machine, from one Parquet file to another.

    python examples/benchmarks/large_table.py [1000000 10000000] [--splink]

The records are those of records.py, and a tenth of them are duplicates. The time and the memory
are those of a new process that reads the file with pandas, runs `RecordLinker().fit_predict`, and
writes the table with its labels. With --splink, splink does the same on up to a million rows, with
comparisons and blocking rules that were written for these columns. Needs pandas and pyarrow.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from _harness import Report, isolated, stopwatch
from records import generate

from sklearn_sglove import RecordLinker, metrics

DUPLICATES, MOST_ROWS_FOR_SPLINK = 0.1, 1_000_000


def write_records(n_rows, folder):
    X, y = generate(n_rows, 1, DUPLICATES)
    X.to_parquet(folder / "records.parquet")
    np.save(folder / "customers.npy", y)


def with_linker(X):
    return RecordLinker().fit_predict(X)


def with_splink(X):
    import _splink
    import splink.comparison_library as cl

    # As in its example for febrl3: a block on each column, and EM on two of those.
    _splink.RECIPES["customers"] = _splink.Recipe(
        comparisons=[
            cl.NameComparison("name"),
            cl.DamerauLevenshteinAtThresholds("street", [1, 2]).configure(
                term_frequency_adjustments=True
            ),
            cl.DamerauLevenshteinAtThresholds("postcode", [1]),
            cl.DamerauLevenshteinAtThresholds("phone", [1, 2]),
            cl.EmailComparison("email"),
        ],
        blocking=[("name",), ("street",), ("postcode",), ("phone",), ("email",)],
        certain=[("phone",), ("name", "postcode"), ("email", "street")],
        recall=0.9,
        random_pairs=1e7,
        em_blocking=[("phone",), ("email",)],
        em_without_frequencies=True,
    )
    linker = _splink.fit("customers", X)
    return _splink.cluster(linker, _splink.predict(linker), 0.5)


def run(link, folder):
    with stopwatch() as watch:
        X = pd.read_parquet(folder / "records.parquet")
        X["cluster"] = link(X)
        X.to_parquet(folder / "linked.parquet")
    return watch.seconds


def score(folder):
    labels = pd.read_parquet(folder / "linked.parquet", columns=["cluster"])["cluster"]
    return metrics.pairwise_precision_recall_fscore(np.load(folder / "customers.npy"), labels)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sizes", nargs="*", type=int, default=[1_000_000])
    parser.add_argument("--splink", action="store_true", help="also run splink")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_records(1000, folder)
        isolated(run, with_linker, folder)  # compiles the kernels
        report = Report("records", "seconds", "GB", "precision", "recall", "pairwise F1", width=24)
        for n_rows in args.sizes:
            isolated(write_records, n_rows, folder)
            tools = {"RecordLinker": with_linker}
            if args.splink and n_rows <= MOST_ROWS_FOR_SPLINK:
                tools["splink"] = with_splink
            for tool, link in tools.items():
                seconds, memory = isolated(run, link, folder)
                report.row(f"{n_rows:,}, {tool}", seconds, memory, *isolated(score, folder)[0])


if __name__ == "__main__":
    main()
