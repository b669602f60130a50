"""Measure what a few answers bring, how honest the probabilities are, and what corrections cost.

    python examples/benchmarks/review.py FOLDER [answers] [dedupe] [calibration] [corrections]

answers      Pairwise F1 with answers to the model's own questions, in rounds of 10 (of 50 for 200)
             and all at once; with two of 40 wrong; and with 20 labelled entities.
dedupe       The same tables' F1 from dedupe 3, after it has asked for 100 pairs.
calibration  On historical_50k: the calibration error of `match`, and the AUC of `confidence_`.
corrections  Milliseconds for each call on a stream of a million generated records.

FOLDER and the halves are as in linkage.py, and answers come from the tables' own truth. Needs
pandas. dedupe 3.0.3 needs BTrees 6.1.
"""

import argparse
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from _harness import Report
from _tables import answered, calibration_error, linker_for, load, pairwise_f1, split
from linkage import LARGEST
from records import generate
from sklearn.metrics import roc_auc_score

from sklearn_sglove import RecordLinker

TABLES = ["fake_1000", "febrl3", "historical_50k", "patstat", "abt-buy", "dblp-acm"]


def f1_with_answers(X, y, seed):
    def f1(*args, **kwargs):
        return pairwise_f1(y, model.fit_predict(X, *args, **kwargs))

    model, known, rng = linker_for(X), [], np.random.default_rng(seed)
    scores = {"no labels": f1()}
    at_once = answered(y, model, 40)
    for asked, total in pairwise([0, 10, 20, 30, 40, 100, 150, 200]):
        known = answered(y, model, total - asked, known)
        scores[f"{total} answers"] = f1(known_pairs=known)
    flipped = rng.choice(40, 2, replace=False)
    wrong = [(i, j, same != (k in flipped)) for k, (i, j, same) in enumerate(known[:40])]
    labelled = np.isin(y, rng.choice(np.unique(y), 20, replace=False))
    shown = "no labels", "10 answers", "40 answers", "200 answers"
    return {name: scores[name] for name in shown} | {
        "40 at once": f1(known_pairs=at_once),
        "40, two wrong": f1(known_pairs=wrong),
        "20 entities": f1(np.where(labelled, y, None)),
    }


def answers(args):
    columns = {}
    for name in args.tables:
        table = load(args.folder, name)
        runs = [f1_with_answers(*split(*table, seed)[1], seed) for seed in args.seeds]
        columns[name] = pd.DataFrame(runs).mean()
    report = Report("pairwise F1", *columns, width=16)
    for setting, scores in pd.DataFrame(columns).iterrows():
        report.row(setting, *(f"{score:.4f}" for score in scores))


def dedupe(args):
    import _dedupe

    report = Report("pairwise F1", "dedupe, 100 answers", "RecordLinker, 40 answers", width=16)
    for name in "fake_1000", "febrl3":
        halves = [split(*load(args.folder, name), seed)[1] for seed in args.seeds]
        theirs = [pairwise_f1(y, _dedupe.cluster(X, y, 100)) for X, y in halves]
        ours = [f1_with_answers(X, y, 0)["40 answers"] for X, y in halves]
        report.row(name, f"{np.mean(theirs):.4f}", f"{np.mean(ours):.4f}")


def majority(labels, y):
    """Return the most frequent entity of each cluster."""
    counts = pd.DataFrame({"label": labels, "entity": y}).value_counts().reset_index()
    return counts.drop_duplicates("label").set_index("label")["entity"]


def match_error(X, y, share):
    """Fit on a share of the rows with no labels, and match the others against their clusters."""
    n = int(share * len(X))
    model = RecordLinker().fit(X[:n])
    stream = model.stream()
    stream.add(X[:n], labels=model.labels_)
    labels, probabilities = np.array([best for (best,) in stream.match(X[n:], topn=1)]).T
    entities = majority(model.labels_, y[:n]).reindex(labels.astype(int)).to_numpy()
    is_new = ~np.isin(y[n:], y[:n])
    is_right = np.where(labels < 0, is_new, entities == y[n:])
    return is_new.mean(), is_right.mean(), calibration_error(probabilities, is_right)


def calibration(args):
    halves = [split(*load(args.folder, LARGEST), seed)[1] for seed in args.seeds]
    report = Report("match, rows in the stream", "new", "right", "calibration error")
    for share in 0.2, 0.5, 0.8:
        report.row(f"{share:.0%}", *np.mean([match_error(*half, share) for half in halves], axis=0))
    results = []
    for X, y in halves:
        model = RecordLinker().fit(X)
        labels = model.labels_
        # A row is right if it is with the most of its entity, and that entity is the most there.
        is_right = majority(labels, y)[labels].to_numpy() == y
        in_main = is_right & (majority(y, labels)[y].to_numpy() == labels)
        results.append([roc_auc_score(truth, model.confidence_) for truth in (is_right, in_main)])
    report = Report("confidence_", "AUC, wrong joins", "AUC, wrong splits too")
    report.row(LARGEST, *np.mean(results, axis=0))


def corrections(args):
    X, y = generate(1_000_000, 1)
    stream = RecordLinker().fit(generate(20_000, 0)[0]).stream()
    for start in range(0, len(X), 100_000):
        stream.add(X[start : start + 100_000])
    rng, labels = np.random.default_rng(0), stream.labels
    rows = X[:200].to_dict("records")
    calls = {
        "match": lambda k, at: stream.match(rows[k]),
        "explain": lambda k, at: stream.explain(rows[k], int(at[0])),
        "add": lambda k, at: stream.add(rows[k]),
        "merge": lambda k, at: stream.merge(*labels[at].tolist()),
        "relabel": lambda k, at: stream.relabel(at),
        "remove": lambda k, at: stream.remove(at),
        "suggest_merges": lambda k, at: stream.suggest_merges(),
        "labels": lambda k, at: stream.labels,
    }
    times, positions = {name: [] for name in calls}, rng.permutation(len(y))
    for k in range(len(rows)):
        for name, call in calls.items():
            started = time.perf_counter()
            call(k, positions[2 * k : 2 * k + 2])
            times[name].append(1000 * (time.perf_counter() - started))
    report = Report("a million rows, ms", "median", "99th pct.", width=20)
    for name, each in times.items():
        # The first call compiles.
        report.row(name, *np.percentile(each[1:], [50, 99]))


def main():
    parts = {part.__name__: part for part in (answers, dedupe, calibration, corrections)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES, help="for answers")
    parser.add_argument("--seeds", nargs="+", type=int, default=[100, 101, 102], help="of splits")
    args = parser.parse_intermixed_args()
    for part in args.parts:
        parts[part](args)


if __name__ == "__main__":
    main()
