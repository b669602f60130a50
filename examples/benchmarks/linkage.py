"""Find the duplicates in public tables with `RecordLinker` at its defaults, and with its peers.

    python examples/benchmarks/linkage.py FOLDER [PART ...] [--left-out NETWORKS]

With no PART, all are run.

accuracy     Pairwise F1 on each whole table with no labels, beside TF-IDF at its best threshold.
answers      The same after true answers to the model's own questions, in rounds of ten.
labelled     F1 on half of the entities, with no labels and after learning from the other half.
calibration  The calibration errors of the pairs' probabilities and of `confidence_`.
cliffs       Recall as five tables are changed step by step. It is drawn to --figure.
lookup       `predict` on the clean list of firms_lookup, and a stream of historical_50k.
joins        How often `matches` has the right row of a clean list first, beside its peers.
speed        historical_50k from a pandas table to clusters, beside splink.

NETWORKS is the folder that ``examples/scorer/make_scorer.py --left-out`` has written. With it,
each table is scored by a network that was trained without that table.

FOLDER holds NAME.csv.gz for each table, shuffled, with the truth in the column `entity`.
`make_scorer.py` says where most come from. Two more are never trained on:

rldata10000  Sariyar and Borg's R package RecordLinkage, as in github.com/NickCrews/mismo
census       Winkler's generated households, as in github.com/Gaglia88/sparker

Where a table has a column `source`, `source_column` is the one setting. splink has the settings in
its documentation, and the better of the thresholds 0.5 and 0.95. Needs pandas and matplotlib, and
splink 5, skrub and rapidfuzz unless --without-peers is given.
"""

import argparse
from contextlib import nullcontext
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

import _cliffs
import _fuzzy_joins
import _tfidf
import numpy as np
from _harness import Report, isolated, stopwatch
from _tables import (
    TABLES,
    THIRDS,
    answered,
    calibration_error,
    is_rightly_placed,
    linker_for,
    load,
    members,
    pairwise_f1,
    split,
)
from scipy.special import expit

from sklearn_sglove import RecordLinker, pairs

LARGEST = "historical_50k"
BATCH_SIZE = 1000
# The calibration of pairs is of those that the model does not rule out. All others are easy.
LEAST_PROBABILITY = 0.01


def network_for(args, name):
    """Return a context in which `RecordLinker` has the network to score a table with."""
    if not args.left_out:
        return nullcontext()
    third = next(k for k, names in enumerate(THIRDS) if name in names)
    network = type(pairs.shipped_network()).load(args.left_out / f"without_{third}.sglove")
    return patch("sklearn_sglove.linking._records._linker.shipped_network", lambda: network)


def on_each_table(args, header, measure):
    """Print the figures of ``measure(X, y)`` for each table, and their means."""
    report, rows = Report(*header, width=24), []
    for name in args.tables:
        with network_for(args, name):
            figures = [measure(*load(args.folder, each)) for each in members(args.folder, name)]
        rows.append(np.mean(figures, axis=0))
        report.row(name, *rows[-1])
    report.row("mean", *np.mean(rows, axis=0))


def accuracy(args):
    def measure(X, y):
        ours = pairwise_f1(y, linker_for(X).fit_predict(X))
        return [ours, _tfidf.best_f1(X, y)] if args.peers else [ours]

    on_each_table(args, ["pairwise F1", "RecordLinker", *["TF-IDF"] * args.peers], measure)


def answers(args):
    totals = [0, 10, 20, 30, 40]

    def measure(X, y):
        model, known = linker_for(X), []
        scores = [pairwise_f1(y, model.fit_predict(X))]
        for before, total in pairwise(totals):
            known = answered(y, model, total - before, known)
            scores.append(pairwise_f1(y, model.fit_predict(X, known_pairs=known)))
        return [*scores, (np.maximum.accumulate(scores) - scores).max()]

    on_each_table(args, ["F1 after answers", *map(str, totals), "largest loss"], measure)


def labelled(args):
    def measure(X, y):
        scores = []
        for train, (X_test, y_test) in (split(X, y, seed) for seed in args.seeds):
            found = linker_for(X).fit_predict(X_test), linker_for(X).fit(*train).cluster(X_test)
            scores.append([pairwise_f1(y_test, labels) for labels in found])
        return np.mean(scores, axis=0)

    on_each_table(args, ["F1 on a half", "no labels", "labelled"], measure)


def calibration(args):
    def measure(X, y):
        model = linker_for(X).fit(X)
        found, values = model.pair_values(X)
        chances, same = expit(values @ model.coef_ + model.intercept_), np.equal(*y[found.T])
        likely = chances > LEAST_PROBABILITY
        return (
            calibration_error(chances, same),
            calibration_error(chances[likely], same[likely]),
            calibration_error(model.confidence_, is_rightly_placed(y, model.labels_)),
        )

    header = "calibration error", "all pairs", f"pairs over {LEAST_PROBABILITY}", "confidence_"
    on_each_table(args, header, measure)


def cliffs(args):
    results, changes = {}, [title.split(",")[0].split()[-1] for title in _cliffs.CHANGES]
    report = Report("largest fall in recall", *changes, "alone, if no duplicates", width=24)
    for name in _cliffs.TABLES:
        with network_for(args, name):
            curves, alone = results[name] = _cliffs.measure(args.folder, name)
        report.row(name, *(np.abs(np.diff(recall)).max() for _, recall in curves.values()), alone)
    _cliffs.plot(results, args.figure)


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


def lookup(args):
    X, y = load(args.folder, "firms_lookup")
    is_clean, X = X["source"].notna().to_numpy(), X.drop(columns="source")
    with network_for(args, "firms_lookup"):
        model = RecordLinker().fit(X[is_clean])
    found, labels = model.predict(X[~is_clean]), dict(zip(y[is_clean], model.labels_, strict=True))
    is_right = found == [labels.get(entity, -1) for entity in y[~is_clean]]
    report = Report("predict", "right", "wrong firm", width=24)
    report.row("firms_lookup", is_right.mean(), (~is_right & (found >= 0)).mean())

    X, y = load(args.folder, LARGEST)
    with network_for(args, LARGEST):
        model = RecordLinker().fit(X)
    labels, rate = feed(model, X)
    report = Report("pairwise F1", "fit", "stream", "rows a second", width=24)
    report.row(LARGEST, pairwise_f1(y, model.labels_), pairwise_f1(y, labels), f"{rate:,.0f}")


def joins(args):
    systems = {"matches": _fuzzy_joins.by_matches} | (_fuzzy_joins.PEERS if args.peers else {})

    def measure(X, y):
        is_clean, names = X["source"].notna().to_numpy(), X.drop(columns="source").squeeze(axis=1)
        clean, messy = (names[rows].reset_index(drop=True) for rows in (is_clean, ~is_clean))
        # The position -1 picks the last entry.
        entities = np.append(y[is_clean], -1)
        return [(entities[join(clean, messy)] == y[~is_clean]).mean() for join in systems.values()]

    lists = argparse.Namespace(**vars(args) | {"tables": ["lists", "firms_lookup"]})
    on_each_table(lists, ["best match is right", *systems], measure)


def time_ours(folder):
    X, y = load(folder, LARGEST)
    with stopwatch() as watch:
        labels = linker_for(X).fit_predict(X)
    return watch.seconds, pairwise_f1(y, labels)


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
        results.append((scoring.seconds + clustering.seconds, pairwise_f1(y, labels)))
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


def main():
    every = accuracy, answers, labelled, calibration, cliffs, lookup, joins, speed
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--left-out", type=Path, metavar="NETWORKS")
    parser.add_argument(
        "--tables", nargs="+", choices=TABLES, default=TABLES, help="for the first four parts"
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=[100, 101, 102], help="of halves")
    parser.add_argument("--repeats", type=int, default=3, help="for speed, which keeps the best")
    parser.add_argument("--figure", type=Path, default="cliffs.png")
    parser.add_argument("--without-peers", dest="peers", action="store_false")
    args = parser.parse_intermixed_args()
    if unknown := [part for part in args.parts if part not in parts]:
        parser.error(f"unknown part {unknown[0]!r}; choose from {', '.join(parts)}")
    for part in args.parts:
        parts[part](args)


if __name__ == "__main__":
    main()
