"""Make the labels that were found from left to right agree with a user's known pairs."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sklearn_sglove._tables import factorize
from sklearn_sglove.linking._answers import Answers
from sklearn_sglove.linking._candidates import pairs_per_batch
from sklearn_sglove.linking._engine import Engine
from sklearn_sglove.linking._placement import LinkRecorder
from sklearn_sglove.linking._state._document import Document

# The share of the density inside clusters below which true pairs do not join two clusters.
_RARE = 0.75


def place_bound(
    engine: Engine, draft: Document, start: int, answers: Answers, n_jobs: int | None
) -> Document:
    """Label the waiting rows from position `start` on, so that `answers` about them hold.

    The model's links form a forest. The clusters that break an answer are put together anew: from
    the true pairs, and then from those links, the best first, that break no rule. So a false pair
    cuts the weakest link between its rows. A true pair joins two clusters, or takes the place of
    one row's link: in a chat that of the reply, and elsewhere that of one of the `_strays`.
    """
    if not len(answers.same):
        return engine.place(draft, start, n_jobs)
    recorder = LinkRecorder(draft.first, len(draft) - draft.first, engine.model)
    placed = engine.place(draft, start, n_jobs, recorder)
    first, labels = placed.first, placed.clusters.labels
    if not broken(placed, answers).any():
        return placed
    is_fixed = placed.clusters.given | (np.arange(first, len(placed)) < start)
    # Mending one answer can break another, so every cluster with an answer takes part.
    asked = labels[np.append(answers.later, answers.earlier) - first]
    rows = first + np.flatnonzero(np.isin(labels, asked))
    forest = _Forest(engine, placed, rows, is_fixed, answers)
    for later, earlier in zip(*answers.where(True), strict=True):
        forest.join(later, earlier)
    items = rows[recorder.antecedents[rows - first] >= 0]
    later, earlier = answers.where(True)
    if engine.features.links_replies:
        items = np.setdiff1d(items, later)
    else:
        parents = recorder.antecedents - first
        items = np.setdiff1d(
            items, first + _strays(labels, parents, later - first, earlier - first)
        )
    antecedents = recorder.antecedents[items - first]
    scores = engine.score(placed, items, antecedents) if len(items) else np.empty(0)
    for link in np.argsort(-scores, kind="stable"):
        if forest.allows(items[link], antecedents[link]):
            forest.join(items[link], antecedents[link])

    # A negative number stands for a cluster that needs a label.
    found, issued = labels.copy(), draft.clusters.next_label
    for row in rows.tolist():
        tree = forest.trees[row]
        found[row - first] = tree.labels[0] if tree.labels else -1 - tree.rows[0]
    is_new = ~is_fixed & ((found < 0) | (found >= issued) & (found < placed.clusters.next_label))
    codes, distinct = factorize(found[is_new])
    found[is_new] = issued + codes
    labels[start - first :] = found[start - first :]
    clusters = replace(placed.clusters, next_label=issued + len(distinct))
    return Document(placed.rows, clusters, placed.n_kept)


def _strays(labels: np.ndarray, parents: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the rows that the true pairs of `a` and `b` take out of their clusters.

    If two clusters were one, true pairs would be as dense between them as inside clusters. Where
    they are far rarer, one row has strayed: the one that fewer rows follow through `parents`.
    """
    _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    across = codes[a] != codes[b]
    inside = (~across).sum() / max((sizes * (sizes - 1)).sum() / 2, 1)
    a, b = a[across], b[across]
    keys = np.minimum(codes[a], codes[b]) * len(sizes) + np.maximum(codes[a], codes[b])
    _, which, counts = np.unique(keys, return_inverse=True, return_counts=True)
    is_rare = counts[which] < _RARE * inside * sizes[codes[a]] * sizes[codes[b]]
    followers = np.ones(len(labels), np.int64)
    for row in np.flatnonzero((parents >= 0) & np.isin(codes, codes[np.append(a, b)]))[::-1]:
        followers[parents[row]] += followers[row]
    return np.where(followers[a] <= followers[b], a, b)[is_rare]


def broken(document: Document, answers: Answers) -> np.ndarray:
    """Tell which answers the labels of a document go against."""
    labels, first = document.clusters.labels, document.first
    return (labels[answers.later - first] == labels[answers.earlier - first]) != answers.same


class _Tree(NamedTuple):
    rows: list[int]
    labels: list[int]
    """Empty, or the label that some of its rows must keep."""
    apart: list[int]
    """The rows that are known to differ from one of its own."""


class _Forest:
    """Sets of rows, which start as single rows and as the rows that must keep one label."""

    def __init__(
        self,
        engine: Engine,
        document: Document,
        rows: np.ndarray,
        is_fixed: np.ndarray,
        answers: Answers,
    ) -> None:
        self._vetoes, self._document = engine.vetoes, document
        self.trees: dict[int, _Tree] = {}
        fixed: dict[int, _Tree] = {}
        for row in rows.tolist():
            tree, label = _Tree([], [], []), document.clusters.labels.item(row - document.first)
            if is_fixed[row - document.first]:
                tree = fixed.setdefault(label, _Tree([], [label], []))
            tree.rows.append(row)
            self.trees[row] = tree
        for later, earlier in zip(*answers.where(False), strict=True):
            self.trees[later].apart.append(earlier)
            self.trees[earlier].apart.append(later)

    def _smaller_first(self, a: int, b: int) -> list[_Tree]:
        return sorted([self.trees[a], self.trees[b]], key=lambda tree: len(tree.rows))

    def allows(self, a: int, b: int) -> bool:
        """Tell whether no label, false pair or `cannot_link` keeps the sets of two rows apart."""
        small, large = self._smaller_first(a, b)
        if small is large:
            return True
        if (small.labels and large.labels) or any(self.trees[row] is large for row in small.apart):
            return False
        return not (self._vetoes and self._is_vetoed(small.rows, large.rows))

    def _is_vetoed(self, some: list[int], others: list[int]) -> bool:
        step = max(pairs_per_batch(len(self._vetoes.outputs)) // len(others), 1)
        for at in range(0, len(some), step):
            a, b = (each.ravel() for each in np.meshgrid(some[at : at + step], others))
            values = self._document.rows.compare(np.maximum(a, b), np.minimum(a, b), self._vetoes)
            if self._vetoes.fires(values).any():
                return True
        return False

    def join(self, a: int, b: int) -> None:
        """Make one set of the sets of two rows."""
        small, large = self._smaller_first(a, b)
        if small is not large:
            for own, other in zip(large, small, strict=True):
                own.extend(other)
            self.trees.update(dict.fromkeys(small.rows, large))
