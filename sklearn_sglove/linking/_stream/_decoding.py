"""From the scores of links to each row's label, its best link, and its clusters' probabilities."""

from typing import NamedTuple

import numpy as np

from sklearn_sglove._runtime import empty, full, kernel, zeros
from sklearn_sglove.linking._stream._candidates import PairBatch
from sklearn_sglove.linking._stream._cannot_link import CannotLinkIndex
from sklearn_sglove.linking._stream._link_model import NEGLIGIBLE, LinkModel, to_masses
from sklearn_sglove.linking._stream._state import StreamState

NEW = -1
"""The label that stands for a new cluster."""


class LeftToRight:
    """Writes the labels of a stream's waiting rows, batch after batch.

    Rows at or past position `end` do not see each other. With ``next_label=-1``, every new cluster
    is -1.
    """

    def __init__(
        self,
        state: StreamState,
        end: int,
        model: LinkModel,
        next_label: int,
        index: CannotLinkIndex | None,
    ) -> None:
        self._state, self._end, self._model = state, end, model
        self.next_label, self.index = next_label, index

    def decide(self, batch: PairBatch, scores: np.ndarray) -> None:
        """Label the items of a batch, whose antecedents have their labels or are among them."""
        if self.index is None:
            self.next_label = self._decode(batch, scores)
            return
        for k, item in enumerate(batch.items.tolist()):
            own = slice(batch.offsets[k], batch.offsets[k + 1])
            self.index.advance(self._state, min(item, self._end))
            self._decide_allowed(self.index, item, batch.antecedents[own], scores[own])

    def _decide_allowed(
        self, index: CannotLinkIndex, item: int, antecedents: np.ndarray, scores: np.ndarray
    ) -> None:
        state = self._state
        labels = state.clusters.labels
        batch = PairBatch(
            np.array([item], np.int64), np.array([0, len(scores)], np.int64), antecedents
        )
        after = self._decode(batch, scores)
        label = labels.item(item - state.first)
        # The first choice is usually allowed, so the other clusters are checked only if not.
        if label != self.next_label and index.forbidden(state, item, [label]):
            clusters = labels[antecedents - state.first].tolist()
            forbidden = set(index.forbidden(state, item, set(clusters)))
            is_forbidden = np.array([cluster in forbidden for cluster in clusters])
            after = self._decode(batch, np.where(is_forbidden, -np.inf, scores))
        self.next_label = after

    def _decode(self, batch: PairBatch, scores: np.ndarray) -> int:
        model, state = self._model, self._state
        labels = state.clusters.labels
        if model.chance is not None:
            excess, least = scores - model.chance, model.dummy - model.chance
            return int(
                decode_by_excess(*batch, excess, least, labels, state.first, self.next_label)
            )
        return int(
            decode(*batch, scores, model.gamma, model.dummy, labels, state.first, self.next_label)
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
        A `PairBatch` with rising items.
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
    keys = full(size, -1, np.int64)
    mass = zeros(size)
    used = empty(size, np.int64)
    links = empty(size + 1)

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


@kernel
def decode_by_excess(
    items: np.ndarray,
    offsets: np.ndarray,
    antecedents: np.ndarray,
    excess: np.ndarray,
    least: float,
    labels: np.ndarray,
    first: int,
    next_label: int,
) -> int:
    """Do as `decode`, where a cluster has the sum of its links' `excess` over their number's root.

    It must be above `least`. Chance alone gives that figure the same spread for any size.
    """
    size = 2
    for k in range(len(items)):
        while size < 2 * (offsets[k + 1] - offsets[k]):
            size *= 2
    keys, sums, counts = full(size, -1, np.int64), zeros(size), zeros(size)
    used = empty(size, np.int64)
    for k in range(len(items)):
        n_used = 0
        for pair in range(offsets[k + 1] - 1, offsets[k] - 1, -1):
            label = labels[antecedents[pair] - first]
            slot = _find_slot(keys, label)
            used[n_used] = slot
            n_used += keys[slot] < 0
            keys[slot] = label
            sums[slot] += excess[pair]
            counts[slot] += 1
        best, chosen = least, next_label
        for slot in used[:n_used]:
            if sums[slot] / np.sqrt(counts[slot]) > best:
                best, chosen = sums[slot] / np.sqrt(counts[slot]), keys[slot]
            keys[slot], sums[slot], counts[slot] = -1, 0, 0
        labels[items[k] - first] = chosen
        next_label += chosen == next_label >= 0
    return next_label


class Placement(NamedTuple):
    """The clusters and links that a `ClusterStream` chose, as ``return_links=True`` gives them.

    Attributes
    ----------
    labels : ndarray of int64, of shape (n_rows,)
        The cluster of each row.
    antecedents : ndarray of int64, of shape (n_rows,)
        The position in the stream, counted from 0, of the earlier row in that cluster with the most
        probable link. It is -1 for a row that started a cluster, or whose label was given.
    probabilities : ndarray of shape (n_rows,)
        The probability of that link, or of starting a cluster. NaN where the label was given.
    """

    labels: np.ndarray
    antecedents: np.ndarray
    probabilities: np.ndarray


class LinkRecorder:
    """Notes the chosen links of `n_rows` rows from position `start` on, as they are labelled."""

    def __init__(self, start: int, n_rows: int, model: LinkModel) -> None:
        self._start, self._model = start, model
        self.antecedents = np.full(n_rows, -1, np.int64)
        self.probabilities = np.full(n_rows, np.nan)

    def record(self, batch: PairBatch, scores: np.ndarray, labels: np.ndarray, first: int) -> None:
        """Take in a batch that has its labels. `labels` starts at position `first`."""
        links, starts = self._model.probabilities(batch.offsets, scores)
        self.probabilities[batch.items - self._start] = starts
        items = batch.pair_items()
        inside = np.flatnonzero(labels[items - first] == labels[batch.antecedents - first])
        # The sort is stable, so of equal links the most recent one comes last.
        inside = inside[np.lexsort((scores[inside], items[inside]))]
        best = inside[np.diff(items[inside], append=-1) != 0]
        self.antecedents[items[best] - self._start] = batch.antecedents[best]
        self.probabilities[items[best] - self._start] = links[best]


class Choices(NamedTuple):
    """The clusters that some rows may join, with one entry for each row and cluster.

    An entry has the index of the row, the label of the cluster or `NEW`, and a score.
    """

    owners: np.ndarray
    labels: np.ndarray
    scores: np.ndarray

    @classmethod
    def of_links(
        cls,
        owners: np.ndarray,
        labels: np.ndarray,
        scores: np.ndarray,
        n_rows: int,
        model: LinkModel,
    ) -> "Choices":
        """Sum each row's links by cluster, as decoding does, and add a new cluster for each row."""
        owners = np.append(owners, np.arange(n_rows, dtype=np.int64))
        labels = np.append(labels, np.full(n_rows, NEW))
        scores = np.append(scores - model.dummy, np.zeros(n_rows)) / model.scale
        order = np.lexsort((labels, owners))
        owners, labels, scores = owners[order], labels[order], scores[order]
        starts = np.flatnonzero(np.diff(owners, prepend=-1) | np.diff(labels, prepend=NEW))
        pooled = (np.logaddexp if model.gamma else np.maximum).reduceat(scores, starts)
        if model.chance is not None:
            chance, counts = model.chance - model.dummy, np.diff(starts, append=len(scores))
            pooled = chance + np.add.reduceat(scores - chance, starts) / np.sqrt(counts)
        return cls(owners[starts], labels[starts], pooled)

    def probabilities(self, sharpness: float) -> np.ndarray:
        """Return the probability of each choice. Those of one row sum to 1."""
        starts = np.flatnonzero(np.diff(self.owners, prepend=-1))
        scores = sharpness * self.scores
        return np.exp(scores - np.logaddexp.reduceat(scores, starts)[self.owners])

    def likeliest(self, sharpness: float, topn: int) -> list[list[tuple[int, float]]]:
        """Return each row's `topn` likeliest clusters, with their probabilities."""
        probabilities = self.probabilities(sharpness)
        # A tie goes to a new cluster, and otherwise to the highest label.
        order = np.lexsort((-self.labels, self.labels != NEW, -self.scores, self.owners))
        ranks = np.arange(len(order)) - self.owners.searchsorted(self.owners)
        kept = order[ranks < topn]
        found: list[list[tuple[int, float]]] = [[] for _ in range(self.owners[-1] + 1)]
        entries = (array[kept].tolist() for array in (self.owners, self.labels, probabilities))
        for owner, label, probability in zip(*entries, strict=True):
            found[owner].append((label, probability))
        return found

    def probability_of(self, chosen: np.ndarray, sharpness: float) -> np.ndarray:
        """Return the probability of each row's `chosen` cluster."""
        probabilities = self.probabilities(sharpness) * (self.labels == chosen[self.owners])
        return np.minimum(np.bincount(self.owners, probabilities, len(chosen)), 1)
