"""Greedy inference from left to right: from the scores of links to cluster labels."""

import numpy as np

from sklearn_sglove._runtime import kernel
from sklearn_sglove.linking._candidates import Batch
from sklearn_sglove.linking._constraints import Constraints
from sklearn_sglove.linking._link_model import NEGLIGIBLE, LinkModel, to_masses
from sklearn_sglove.linking._state._document import Document


class LeftToRight:
    """Writes the labels of a document's waiting rows, batch after batch.

    Rows at or past position `end` do not see each other. With ``next_label=-1``, every new cluster
    is -1.
    """

    def __init__(
        self,
        document: Document,
        end: int,
        model: LinkModel,
        next_label: int,
        constraints: Constraints | None,
    ) -> None:
        self._document, self._end, self._model = document, end, model
        self.next_label, self.constraints = next_label, constraints

    def decide(self, batch: Batch, scores: np.ndarray) -> None:
        """Label the items of a batch, whose antecedents have their labels or are among them."""
        if self.constraints is None:
            self.next_label = self._decode(batch, scores)
            return
        for k, item in enumerate(batch.items.tolist()):
            own = slice(batch.offsets[k], batch.offsets[k + 1])
            self.constraints.advance(self._document, min(item, self._end))
            self._decide_allowed(self.constraints, item, batch.antecedents[own], scores[own])

    def _decide_allowed(
        self, constraints: Constraints, item: int, antecedents: np.ndarray, scores: np.ndarray
    ) -> None:
        document = self._document
        labels = document.clusters.labels
        batch = Batch(np.array([item], np.int64), np.array([0, len(scores)], np.int64), antecedents)
        after = self._decode(batch, scores)
        label = labels.item(item - document.first)
        # The first choice is usually allowed, so the other clusters are checked only if not.
        if label != self.next_label and constraints.forbidden(document, item, [label]):
            clusters = labels[antecedents - document.first].tolist()
            forbidden = set(constraints.forbidden(document, item, set(clusters)))
            is_forbidden = np.array([cluster in forbidden for cluster in clusters])
            after = self._decode(batch, np.where(is_forbidden, -np.inf, scores))
        self.next_label = after

    def _decode(self, batch: Batch, scores: np.ndarray) -> int:
        model, document = self._model, self._document
        labels = document.clusters.labels
        return int(
            decode(
                *batch, scores, model.gamma, model.dummy, labels, document.first, self.next_label
            )
        )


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
    gamma, dummy : float
        As in `LinkModel`.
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
    links = np.empty(size + 1)

    for k in range(len(items)):
        start, stop = offsets[k], offsets[k + 1]
        for pair in range(start, stop):
            links[pair - start] = scores[pair]
        links[stop - start] = dummy
        to_masses(links, stop - start + 1, gamma, NEGLIGIBLE)

        n_used = 0
        best = 0.0
        for pair in range(start, stop):
            if links[pair - start] == 0:
                continue
            label = labels[antecedents[pair] - first]
            slot = _find_slot(keys, label)
            if keys[slot] < 0:
                keys[slot] = label
                used[n_used] = slot
                n_used += 1
            mass[slot] = mass[slot] + links[pair - start] if gamma > 0 else 1.0
            best = max(best, mass[slot])

        if best > links[stop - start]:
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
