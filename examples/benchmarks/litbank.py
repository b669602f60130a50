"""Resolve coreference between LitBank's gold mentions.

    python examples/benchmarks/litbank.py LITBANK test
    python examples/benchmarks/litbank.py LITBANK development [--corpus prose.txt]
    python examples/benchmarks/litbank.py LITBANK baselines

`test` predicts the test part of each of the ten folds, and scores all 100 documents together. The
others use the training and development parts of fold 0. See `load_litbank` for the folder.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from _baselines import print_baselines
from _harness import Report, stopwatch

from sklearn_sglove import CooccurrenceVectorizer, LeftLinkClusterer, SimplerGloVe, metrics, pairs
from sklearn_sglove.datasets import load_litbank

FROM_THE_TEXT = {name: name for name in ("sentence", "start", "end", "quote", "before", "after")}
ALL_COLUMNS = FROM_THE_TEXT | {"entity_type": "entity_type", "kind": "kind"}
METRICS = "CoNLL", "MUC", "B-cubed", "CEAF-e"
N_BASELINE_DOCUMENTS = 40


def clusterer(columns, hidden_units=128):
    return LeftLinkClusterer(
        pair_features=pairs.mention_features(**columns),
        hidden_units=hidden_units,
        gamma=0.6,
        margin=1.0,
        l2=1e-5,
        max_iter=5,
        average=False,
        new_cluster_bias=0.0,
        window=100,
        candidates=[pairs.Same("text")],
        max_candidates=5,
        group_column="document",
        random_state=0,
    )


def scores(corpus, rows, labels):
    truth, groups = corpus.target.iloc[rows], corpus.data["document"].iloc[rows]
    f1 = [
        100 * metric(truth, labels, groups=groups)[2]
        for metric in (
            metrics.muc_precision_recall_fscore,
            metrics.b_cubed_precision_recall_fscore,
            metrics.ceaf_e_precision_recall_fscore,
        )
    ]
    return dict(zip(METRICS, [float(np.mean(f1)), *f1], strict=True))


def compare(corpus, systems, splits):
    """Print each system's pooled scores over the (training, held-out) rows of `splits`."""
    X, y = corpus.data, corpus.target
    report = Report("system", *METRICS, "seconds")
    for name, model in systems.items():
        with stopwatch() as watch:
            labels = [
                model.fit(X.iloc[train], y.iloc[train]).predict(X.iloc[held_out])
                for train, held_out in splits
            ]
        rows = np.concatenate([held_out for _, held_out in splits])
        report.row(name, *scores(corpus, rows, np.concatenate(labels)).values(), watch.seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("litbank", type=Path)
    parser.add_argument("run", choices=["test", "development", "baselines"])
    parser.add_argument("--corpus", type=Path, help="text to learn word vectors from")
    args = parser.parse_args()
    corpus = load_litbank(args.litbank)
    if corpus.folds is None:
        parser.error(f"{args.litbank} has no litbank_tenfold_splits; see load_litbank.")
    X, y, fold = corpus.data, corpus.target, corpus.folds[0]
    documents = X["document"].iloc[fold.train]

    if args.run == "test":
        systems = {
            "128 hidden units": clusterer(ALL_COLUMNS),
            "without gold type and kind": clusterer(FROM_THE_TEXT),
            "linear": clusterer(ALL_COLUMNS, hidden_units=0),
        }
        compare(corpus, systems, [(fold.train, fold.test) for fold in corpus.folds])
    elif args.run == "development":
        systems = {"128 hidden units": clusterer(ALL_COLUMNS), "text column alone": clusterer({})}
        if args.corpus:
            lines = args.corpus.read_text(encoding="utf-8").splitlines()
            glove = SimplerGloVe(random_state=0).fit(CooccurrenceVectorizer().fit_transform(lines))
            vectors = {"transformer": glove.word_vectors_.as_transformer()}
            systems["with word vectors"] = clusterer(ALL_COLUMNS | vectors)
        # Ten documents are too few to tell systems apart, so every fourth training one joins them.
        moved = documents.isin(documents.unique()[::4]).to_numpy()
        compare(corpus, systems, [(fold.train[~moved], np.union1d(fold.dev, fold.train[moved]))])
    else:
        train = fold.train[documents.isin(documents.unique()[:N_BASELINE_DOCUMENTS])]
        model, score = clusterer(ALL_COLUMNS, hidden_units=0), partial(scores, corpus, fold.dev)
        print_baselines(model, X.iloc[train], y.iloc[train], X.iloc[fold.dev], score)


if __name__ == "__main__":
    main()
