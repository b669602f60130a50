"""De-duplicate a table on a local Dask cluster: time, bytes moved, memory and F1.

    python examples/benchmarks/cluster_table.py FOLDER [1000000]

The tables are historical_50k from FOLDER (see linkage.py), and generated records as in
large_table.py. Each goes from Parquet to Parquet. The bytes are all that cross the loopback
interface, so run nothing else meanwhile. The caller's memory includes Dask's scheduler. For Linux.
"""

import argparse
import tempfile
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from _harness import Report, isolated, moved, peak_memory, stopwatch
from _tables import load
from distributed import Client
from large_table import run, score, with_linker, write_records

from sklearn_sglove import RecordLinker, precompile


def write_partitions(folder, n_partitions):
    table = dd.from_pandas(pd.read_parquet(folder / "records.parquet"), n_partitions)
    table.to_parquet(folder / "partitions", write_index=False, overwrite=True)


def on_cluster(folder, n_workers):
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with Client(n_workers=n_workers, silence_logs=40, **local) as client:
        start = moved()
        with stopwatch() as watch:
            table = dd.read_parquet(folder / "partitions")
            table["cluster"] = RecordLinker().fit_predict(table)
            table.to_parquet(folder / "output", write_index=False, overwrite=True)
        figures = watch.seconds, moved() - start, peak_memory()
        workers = client.run(peak_memory).values()
    found = dd.read_parquet(folder / "output", columns=["cluster"]).compute()
    found.to_parquet(folder / "linked.parquet")
    return found["cluster"].to_numpy(), (*figures, max(workers))


def compare(report, name, folder):
    seconds, memory = isolated(run, with_linker, folder)
    report.row(f"{name}, no cluster", seconds, "", memory, "", score(folder).fscore, "")
    first = None
    for n_workers in 2, 4:
        isolated(write_partitions, folder, 2 * n_workers + 1)
        (labels, figures), _ = isolated(on_cluster, folder, n_workers)
        first = labels if first is None else first
        is_same = np.array_equal(labels, first)
        report.row(f"{name}, {n_workers} workers", *figures, score(folder).fscore, is_same)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("sizes", nargs="*", type=int, default=[1_000_000])
    args = parser.parse_args()
    precompile()
    header = "seconds", "MB moved", "caller, GB", "a worker, GB", "pairwise F1", "same labels"
    report = Report("table", *header, width=28)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        X, y = load(args.folder, "historical_50k")
        X.to_parquet(folder / "records.parquet")
        np.save(folder / "customers.npy", pd.factorize(y)[0])
        compare(report, "historical_50k", folder)
        for n_rows in args.sizes:
            isolated(write_records, n_rows, folder)
            compare(report, f"{n_rows:,}", folder)


if __name__ == "__main__":
    main()
