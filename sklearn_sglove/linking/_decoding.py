"""Greedy inference: from the scores of links to cluster labels."""

import numpy as np

from sklearn_sglove._runtime import kernel

# exp(-40) is lost in a float64 sum that is compared with 1, the mass of the best link.
_NEGLIGIBLE = -40.0


@kernel
def _find_slot(keys: np.ndarray, label: int) -> int:
    """Return the slot that holds `label`, or else a free one. `len(keys)` is a power of 2."""
    mask = len(keys) - 1
    # Ids that a user gives may differ in their high bits only.
    slot = ((label ^ (label >> 20) ^ (label >> 40)) & 0x7FFFFFFF) * 1_640_531_527 >> 16 & mask
    while keys[slot] != label and keys[slot] >= 0:
        slot = (slot + 1) & mask
    return slot


@kernel
def decode(
    items: np.ndarray,
    offsets: np.ndarray,
    antecedents: np.ndarray,
    scores: np.ndarray,
    gamma: float,
    dummy: float,
    labels: np.ndarray,
    first: int,
    next_label: int,
) -> int:
    """Give each item in turn the cluster whose links have the largest summed probability.

    Ties go to a new cluster, then to the cluster with the most recent member.

    Parameters
    ----------
    items, offsets, antecedents : int64 arrays
        A `Batch` with rising items.
    scores : float64 array of shape (n_pairs,)
    gamma : float
        The temperature. At 0 the single best link decides.
    dummy : float
        The score of starting a cluster.
    labels : int64 array
        The label of the row at position ``first + k``. Those of the items are written.
    first : int
    next_label : int
        The label of the next new cluster, or -1 to give -1 to all of them.

    Returns
    -------
    next_label : int
    """
    size = 2
    for k in range(len(items)):
        while size < 2 * (offsets[k + 1] - offsets[k]):
            size *= 2
    keys = np.full(size, -1, dtype=np.int64)
    mass = np.zeros(size)
    used = np.empty(size, dtype=np.int64)

    for k in range(len(items)):
        start, stop = offsets[k], offsets[k + 1]
        top = dummy
        for pair in range(start, stop):
            top = max(top, scores[pair])

        n_used = 0
        best = 0.0
        for pair in range(start, stop):
            if scores[pair] - top < _NEGLIGIBLE * gamma:
                continue
            label = labels[antecedents[pair] - first]
            slot = _find_slot(keys, label)
            if keys[slot] < 0:
                keys[slot] = label
                used[n_used] = slot
                n_used += 1
            if gamma > 0:
                mass[slot] += np.exp((scores[pair] - top) / gamma)
            else:
                mass[slot] = 1.0
            best = max(best, mass[slot])

        dummy_mass = np.exp((dummy - top) / gamma) if gamma > 0 else 1.0 * (dummy == top)
        if best > dummy_mass:
            pair = stop - 1
            while mass[_find_slot(keys, labels[antecedents[pair] - first])] < best:
                pair -= 1
            labels[items[k] - first] = labels[antecedents[pair] - first]
        else:
            labels[items[k] - first] = next_label
            if next_label >= 0:
                next_label += 1

        for index in range(n_used):
            keys[used[index]] = -1
            mass[used[index]] = 0.0
    return next_label
