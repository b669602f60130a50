"""Disentangle Ubuntu IRC logs with `pairs.chat_features`, from speaker, text and time alone.

    git clone https://github.com/jkkummerfeld/irc-disentanglement
    python examples/benchmarks/irc.py irc-disentanglement [dev|test|baselines|seeds]

It learns from the threads of the training logs, and with --links from their reply links too. Every
feature looks only at the past. The scores are those of Kummerfeld et al. (ACL 2019).
Needs pandas.
"""

import argparse
from functools import partial

import numpy as np
from _baselines import print_baselines
from _harness import Report, isolated, stopwatch

from sklearn_sglove import LeftLinkClusterer, metrics, pairs
from sklearn_sglove.datasets import load_irc

# As many unlabelled lines as the features remember.
CONTEXT = 300
MODELS = {"linear": {"max_iter": 3}, "64 hidden units": {"hidden_units": 64}}


def make_model(name):
    return LeftLinkClusterer(
        pair_features=pairs.chat_features(time="time"),
        window=100,
        group_column="log",
        random_state=0,
        **MODELS[name],
    )


def scores(irc, labels):
    both, logs = (irc.target, labels), irc.data["log"]
    return {
        "VI": 100 * metrics.variation_of_information_score(*both, groups=logs),
        "1-1": 100 * metrics.one_to_one_score(*both, groups=logs),
        "F": 100 * metrics.exact_match_precision_recall_fscore(*both, groups=logs).fscore,
    }


def train_and_score(name, path, split, links):
    with stopwatch() as training:
        train = load_irc(path, split="train", n_context=CONTEXT)
        model = make_model(name).fit(
            train.data, train.target, known_pairs=train.links if links else None
        )
    held_out = load_irc(path, split=split, n_context=CONTEXT)
    return *scores(held_out, model.predict(held_out.data)).values(), round(training.seconds)


def every_tenth_log(path):
    """Return the rows and threads of every tenth training log, and the development logs."""
    train, dev = (load_irc(path, split=split, n_context=CONTEXT) for split in ("train", "dev"))
    kept = train.data["log"].isin(train.data["log"].unique()[::10])
    X, y = train.data[kept], train.target[kept]
    print(f"{y.count():,} training messages in {X['log'].nunique()} logs")
    return X, y, dev


def compare_with_baselines(path):
    X, y, dev = every_tenth_log(path)
    print_baselines(make_model("linear"), X, y, dev.data, partial(scores, dev))


def compare_seeds(path):
    X, y, dev = every_tenth_log(path)
    report, rows = Report("seed", "VI", "1-1", "F", width=16), []
    for seed in range(20):
        model = make_model("64 hidden units").set_params(random_state=seed).fit(X, y)
        rows.append(list(scores(dev, model.predict(dev.data)).values()))
        report.row(str(seed), *rows[-1])
    for summary in (np.mean, np.std, np.min, np.max):
        report.row(summary.__name__, *summary(rows, axis=0))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", help="a clone of the corpus's repository")
    comparisons = {"baselines": compare_with_baselines, "seeds": compare_seeds}
    parser.add_argument("task", nargs="?", default="dev", choices=["dev", "test", *comparisons])
    parser.add_argument("--links", action="store_true", help="in dev and test, learn from replies")
    arguments = parser.parse_args()
    try:
        load_irc(arguments.path, split="dev")
    except (OSError, ValueError) as error:
        parser.error(str(error))
    if arguments.task in comparisons:
        comparisons[arguments.task](arguments.path)
        return
    report = Report(arguments.task, "VI", "1-1", "F", "seconds to load and fit", "GB", width=16)
    for name in MODELS:
        result, memory = isolated(
            train_and_score, name, arguments.path, arguments.task, arguments.links
        )
        report.row(name, *result, memory)


if __name__ == "__main__":
    main()
