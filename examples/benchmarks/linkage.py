"""Find the duplicates in six public tables with `RecordLinker`, and with splink beside it.

    python examples/benchmarks/linkage.py FOLDER [accuracy] [speed] [singletons] [stream] [defaults]

accuracy    Pairwise F1, as the mean over splits of the entities in half. With no labels, a system
            learns from the test half itself; with labels, from the other half. The default.
speed       All of historical_50k with no labels, from a pandas table to clusters.
singletons  Each table cut to one row an entity: the share of the rows left alone.
stream      historical_50k in batches of 1,000, looking only back, with no labels.
defaults    With no labels, each table's F1 under the threshold and number of candidates that are
            best on the other tables. They are chosen on the split of seed 0.

FOLDER holds NAME.csv.gz for each table, shuffled, with the truth in the column `entity`:

fake_1000, febrl3, historical_50k  github.com/moj-analytical-services/splink_datasets
patstat                            github.com/dedupeio/dedupe-examples
abt-buy, dblp-acm                  github.com/AI-team-UoA/pyJedAI, with a `source` column

With a `source` column, only pairs across sources count, and `source_column` is the one setting.
splink runs on the three tables that its documentation has settings for, and gets the better of
the thresholds 0.5 and 0.95. Needs pandas, and splink 5 unless --without-peers is given.
"""

import argparse
from pathlib import Path

import numpy as np
from _harness import Report, isolated, stopwatch
from _tables import TABLES, load, one_row_each, pairwise_f1, share_alone, split

from sklearn_sglove import RecordLinker

LARGEST = "historical_50k"
BATCH_SIZE = 1000


def linker_for(X):
    return RecordLinker(source_column="source" if "source" in X else None)


def f1_of_ours(name, halves, labelled):
    scores = []
    for train, (X, y) in halves:
        model = linker_for(X)
        labels = model.fit(*train).cluster(X) if labelled else model.fit_predict(X)
        scores.append(pairwise_f1(X, y, labels))
    return np.mean(scores)


def f1_of_splink(name, halves, labelled):
    import _splink

    if name not in _splink.RECIPES:
        return "-"
    scores = []
    for train, (X, y) in halves:
        peer = _splink.transfer(_splink.fit(name, *train), X) if labelled else _splink.fit(name, X)
        scores.append([pairwise_f1(X, y, labels) for labels in _splink.clusterings(peer)])
    return np.mean(scores, axis=0).max()


def accuracy(args):
    systems = {"RecordLinker": f1_of_ours} | ({"splink": f1_of_splink} if args.peers else {})
    tables = {name: load(args.folder, name) for name in args.tables}
    halves = {name: [split(*table, seed) for seed in args.seeds] for name, table in tables.items()}
    report = Report("pairwise F1", *tables, width=24)
    for setting, labelled in ("no labels", False), ("labelled", True):
        for system, f1 in systems.items():
            scores = [f1(name, halves[name], labelled) for name in tables]
            # Four places, since the systems differ by less than 0.001 on some tables.
            cells = [score if isinstance(score, str) else f"{score:.4f}" for score in scores]
            report.row(f"{setting}: {system}", *cells)


def time_ours(folder):
    X, y = load(folder, LARGEST)
    with stopwatch() as watch:
        labels = linker_for(X).fit_predict(X)
    return watch.seconds, pairwise_f1(X, y, labels)


def time_splink(folder):
    """Return the seconds and F1 at the better threshold; trying the other is not counted."""
    import _splink

    X, y = load(folder, LARGEST)
    with stopwatch() as scoring:
        peer = _splink.fit(LARGEST, X)
        links = _splink.predict(peer)
    results = []
    for threshold in _splink.THRESHOLDS:
        with stopwatch() as clustering:
            labels = _splink.cluster(peer, links, threshold)
        results.append((scoring.seconds + clustering.seconds, pairwise_f1(X, y, labels)))
    return max(results, key=lambda result: result[1])


def speed(args):
    systems = {"RecordLinker": time_ours} | ({"splink": time_splink} if args.peers else {})
    isolated(time_ours, args.folder)  # compiles the kernels
    runs = {system: [] for system in systems}
    for _ in range(args.repeats):
        for system, run in systems.items():
            runs[system].append(isolated(run, args.folder))
    (our_seconds, _), _ = min(runs["RecordLinker"])
    report = Report(LARGEST, "seconds", "times ours", "pairwise F1", "GB", width=24)
    for system, results in runs.items():
        (seconds, f1), memory = min(results)
        report.row(system, seconds, seconds / our_seconds, f1, memory)


def singletons(args):
    report = Report("no duplicates", "rows", "left alone", width=24)
    for name in args.tables:
        X = one_row_each(*load(args.folder, name))
        report.row(name, len(X), share_alone(linker_for(X).fit_predict(X)))


def feed(model, X):
    """Return the labels that a new stream gives the rows, and the rows it takes a second."""
    batches = [X.iloc[start : start + BATCH_SIZE] for start in range(0, len(X), BATCH_SIZE)]
    warm_up = model.stream()
    for batch in batches[:3]:  # compiles the kernels
        warm_up.add(batch)
    with stopwatch() as watch:
        online = model.stream()
        labels = [online.add(batch) for batch in batches]
    return np.concatenate(labels), len(X) / watch.seconds


def stream(args):
    whole = load(args.folder, LARGEST)
    settings = {
        "all, fitted on the same rows": [(whole, whole)],
        "half, fitted on the other half": [split(*whole, seed) for seed in args.seeds],
    }
    report = Report(f"stream of {LARGEST}", "pairwise F1", "rows a second")
    for setting, cases in settings.items():
        results = []
        for (X_train, _), (X, y) in cases:
            labels, rate = feed(linker_for(X).fit(X_train), X)
            results.append((pairwise_f1(X, y, labels), rate))
        f1, rate = np.mean(results, axis=0)
        report.row(setting, f1, f"{rate:,.0f}")


def grid_of_scores(X, y):
    """Return the F1 with no labels for each number of candidates and each threshold."""
    scores = {}
    for n_candidates in 10, 20, 40:
        model = linker_for(X).set_params(n_candidates=n_candidates).fit(X)
        for threshold in 0.2, 0.3, 0.4, 0.5:
            labels = model.set_params(threshold=threshold).cluster(X)
            scores[n_candidates, threshold] = pairwise_f1(X, y, labels)
    return scores


def defaults(args):
    tables = {name: load(args.folder, name) for name in args.tables}
    grids = {name: grid_of_scores(*split(*table, 0)[1]) for name, table in tables.items()}
    report = Report("table left out", "n_candidates", "threshold", "pairwise F1", width=24)
    for name, table in tables.items():
        others = [grid for other, grid in grids.items() if other != name]
        totals = {setting: sum(grid[setting] for grid in others) for setting in grids[name]}
        best = max(totals, key=totals.get)
        scores = []
        for X, y in (split(*table, seed)[1] for seed in args.seeds):
            model = linker_for(X).set_params(n_candidates=best[0], threshold=best[1])
            scores.append(pairwise_f1(X, y, model.fit_predict(X)))
        report.row(name, *best, f"{np.mean(scores):.4f}")


def main():
    parts = {part.__name__: part for part in (accuracy, speed, singletons, stream, defaults)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=["accuracy"], help=", ".join(parts))
    parser.add_argument(
        "--tables", nargs="+", choices=TABLES, default=TABLES, help="not for speed and stream"
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=[100, 101, 102], help="of splits")
    parser.add_argument("--repeats", type=int, default=3, help="for speed, which keeps the best")
    parser.add_argument("--without-peers", dest="peers", action="store_false")
    args = parser.parse_intermixed_args()
    if unknown := [part for part in args.parts if part not in parts]:
        parser.error(f"unknown part {unknown[0]!r}; choose from {', '.join(parts)}")
    for part in args.parts:
        parts[part](args)


if __name__ == "__main__":
    main()
