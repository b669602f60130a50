"""Rank the questions of a `LeftLinkClusterer` by how many pairs the other answer would change."""

from collections import Counter

import numpy as np

from sklearn_sglove._runtime import pair_keys


def rank_by_gain(
    i: np.ndarray, j: np.ndarray, chance: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """Return one pair for each merge and each split that may be right, the most promising first.

    The pairs are of the rows `i` and `j`, which are indices into `labels`, and match by `chance`.
    """
    labels = np.unique(labels, return_inverse=True)[1]
    sizes, inside = np.bincount(labels).astype(np.float64), labels[i] == labels[j]
    # Two clusters are asked about by their best link, which is the easiest to judge.
    across = np.flatnonzero(~inside)
    across = across[np.argsort(-chance[across], kind="stable")]
    _, best, edges = np.unique(
        pair_keys(labels[i[across]], labels[j[across]]), return_index=True, return_inverse=True
    )
    means = np.bincount(edges, chance[across]) / np.bincount(edges)
    merges = across[best]
    merge_gains = means * np.sqrt(sizes[labels[i[merges]]] * sizes[labels[j[merges]]])
    # A row is asked about by its best link in its cluster, if even that is weak.
    links = np.tile(np.flatnonzero(inside), 2)
    rows = np.concatenate([i[inside], j[inside]])
    order = np.argsort(-chance[links], kind="stable")
    splits = links[order[np.unique(rows[order], return_index=True)[1]]]
    split_gains = (1 - chance[splits]) * np.sqrt(sizes[labels[i[splits]]] - 1)

    ranked = np.append(merges, splits)[
        np.argsort(-np.append(merge_gains, split_gains), kind="stable")
    ]
    # Questions about one cluster mostly have one answer, so each comes up once before any twice.
    seen, turns = Counter[int](), []
    for pair in ranked[:10_000].tolist():
        own = {labels.item(i[pair]), labels.item(j[pair])}
        turns.append(max(seen[label] for label in own))
        seen.update(own)
    return ranked[:10_000][np.argsort(np.arange(len(turns)) * (1 + np.array(turns)), kind="stable")]
