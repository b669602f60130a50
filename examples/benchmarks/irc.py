"""Disentangle Ubuntu IRC logs with `pairs.chat_features`, from speaker, text and time alone.

    git clone https://github.com/jkkummerfeld/irc-disentanglement
    python examples/benchmarks/irc.py irc-disentanglement [dev|test|baselines]

It learns from the threads of the training logs, never from their reply links, and every feature
looks only at the past. The scores are those of Kummerfeld et al. (ACL 2019). Needs pandas.
"""

import argparse
from functools import partial

from _baselines import print_baselines
from _harness import Report, isolated, stopwatch

from sklearn_sglove import LeftLinkClusterer, metrics, pairs
from sklearn_sglove.datasets import load_irc

# As many unlabelled lines as the features remember.
CONTEXT = 300
MODELS = {
    "linear": {"max_iter": 3},
    "64 hidden units": {
        "hidden_units": 64,
        "gamma": 1.0,
        "margin": 0.0,
        "l2": 3e-4,
        "max_iter": 6,
        "new_cluster_bias": 0.3,
    },
}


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


def train_and_score(name, path, split):
    with stopwatch() as training:
        train = load_irc(path, split="train", n_context=CONTEXT)
        model = make_model(name).fit(train.data, train.target)
    held_out = load_irc(path, split=split, n_context=CONTEXT)
    return *scores(held_out, model.predict(held_out.data)).values(), round(training.seconds)


def compare_with_baselines(path):
    """Train on every tenth training log, and score the development logs."""
    train, dev = (load_irc(path, split=split, n_context=CONTEXT) for split in ("train", "dev"))
    kept = train.data["log"].isin(train.data["log"].unique()[::10])
    X, y = train.data[kept], train.target[kept]
    print(f"{y.count():,} training messages in {X['log'].nunique()} logs")
    print_baselines(make_model("linear"), X, y, dev.data, partial(scores, dev))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", help="a clone of the corpus's repository")
    parser.add_argument("task", nargs="?", default="dev", choices=["dev", "test", "baselines"])
    arguments = parser.parse_args()
    try:
        load_irc(arguments.path, split="dev")
    except (OSError, ValueError) as error:
        parser.error(str(error))
    if arguments.task == "baselines":
        compare_with_baselines(arguments.path)
        return
    report = Report(arguments.task, "VI", "1-1", "F", "seconds to load and fit", "GB", width=16)
    for name in MODELS:
        result, memory = isolated(train_and_score, name, arguments.path, arguments.task)
        report.row(name, *result, memory)


if __name__ == "__main__":
    main()
