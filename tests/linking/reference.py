"""The model's mathematics, slow and plain, and small tables to try it on."""

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from sklearn_sglove import pairs


def soft_maximum(scores, gamma):
    return gamma * logsumexp(np.array(scores) / gamma) if gamma else max(scores)


def item_loss(scores, gold, gamma, margin):
    """The loss of an item with these links, and a dummy link that scores 0."""
    links = [*zip(scores, gold, strict=True), (0.0, not any(gold))]
    everything = [score + (0 if right else margin) for score, right in links]
    right_only = [score for score, right in links if right]
    return soft_maximum(everything, gamma) - soft_maximum(right_only, gamma)


def greedy_labels(scores, gamma, dummy=0.0, window=None):
    """Cluster by `scores[item, antecedent]`."""
    labels = []
    for item in range(len(scores)):
        clusters = {"new": [dummy]}
        for antecedent in reversed(range(max(item - (window or item), 0), item)):
            clusters.setdefault(labels[antecedent], []).append(scores[item, antecedent])
        # max keeps the first of equals: the dummy, then the most recent member.
        best = max(clusters, key=lambda label: soft_maximum(clusters[label], gamma))
        labels.append(max(labels, default=-1) + 1 if best == "new" else best)
    return labels


def chat(n_logs=4, n_rows=60, seed=0):
    """Return logs in which a thread keeps its topic, and mostly its speaker, and the threads."""
    rng = np.random.default_rng(seed)
    size = n_logs * n_rows
    thread = np.tile(np.arange(n_rows) // 8, n_logs) + rng.integers(3, size=size)
    speaker = np.where(rng.random(size) < 0.8, thread, rng.integers(10, size=size))
    X = pd.DataFrame(
        {
            "log": np.repeat([f"log{index}" for index in range(n_logs)], n_rows),
            "speaker": [f"user{index}" for index in speaker],
            "topic": thread * 3 % 11 + rng.normal(scale=0.1, size=size),
            "time": rng.exponential(size=size).cumsum(),
        }
    )
    return X, thread


def chat_features():
    return [
        pairs.Same("speaker"),
        pairs.Latest("speaker"),
        pairs.Difference(["topic"]),
        pairs.Gap("time"),
        pairs.Recency(),
    ]
