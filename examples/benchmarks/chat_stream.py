"""Time a live chat stream from raw rows, features included, at window 100.

    python examples/benchmarks/chat_stream.py irc-disentanglement [--rows 1000000]

The stream repeats the Ubuntu IRC training logs as dicts of speaker, text and time. The model is
fitted on the development logs, so most names and many words are new to it. Needs pandas, and Linux.
"""

import argparse
import itertools
import os
import pickle
import time
from pathlib import Path

import numpy as np
from _harness import Report, stopwatch

from sklearn_sglove import LeftLinkClusterer, pairs
from sklearn_sglove.datasets import load_irc

BATCH = 1000


def memory():
    """Return the memory that this process holds now, in MB."""
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return round(pages * os.sysconf("SC_PAGE_SIZE") / 1e6)


def rows_per_second(stream, rows, n_rows):
    with stopwatch() as watch:
        for _ in range(n_rows // BATCH):
            stream.add(list(itertools.islice(rows, BATCH)))
    return round(n_rows // BATCH * BATCH / watch.seconds)


def milliseconds(stream, rows):
    """Return the median and the 99th percentile of the time to add one dict."""
    times = []
    for row in itertools.islice(rows, 500):
        started = time.perf_counter()
        stream.add(row)
        times.append(1000 * (time.perf_counter() - started))
    return np.percentile(times, [50, 99]).tolist()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", help="a clone of the corpus's repository")
    parser.add_argument("--rows", type=int, default=1_000_000, help="the stream's length")
    arguments = parser.parse_args()
    if arguments.rows < 5 * BATCH:
        parser.error(f"--rows must be at least {5 * BATCH}.")
    try:
        labelled = load_irc(arguments.path, split="dev")
        messages = load_irc(arguments.path, split="train", n_context=None).data
    except (OSError, ValueError) as error:
        parser.error(str(error))
    rows = itertools.cycle(messages[["speaker", "text", "time"]].to_dict("records"))

    header = "rows so far", "rows a second", "one row, ms", "99th pct.", "process MB", "pickle kB"
    report = Report("model", *header, width=16)
    for name, units, n_parts in [("linear", 0, 5), ("64 hidden units", 64, 1)]:
        model = LeftLinkClusterer(
            pair_features=pairs.chat_features(time="time"),
            window=100,
            hidden_units=units,
            group_column="log",
            random_state=0,
        )
        stream = model.fit(labelled.data, labelled.target).stream()
        rows_per_second(stream, rows, BATCH)  # Loads the kernels.
        for _ in range(n_parts):
            speed = rows_per_second(stream, rows, arguments.rows // 5)
            single, size = milliseconds(stream, rows), len(pickle.dumps(stream)) // 1000
            report.row(name, stream.n_rows, speed, *single, memory(), size)


if __name__ == "__main__":
    main()
