"""The probability that a row belongs to each cluster, or to a new one."""

from typing import Any, NamedTuple

import numpy as np

from sklearn_sglove.linking._candidates import Batch
from sklearn_sglove.linking._constraints import Constraints
from sklearn_sglove.linking._engine import Engine
from sklearn_sglove.linking._link_model import LinkModel
from sklearn_sglove.linking._state._document import Document

NEW = -1


class Choices(NamedTuple):
    """Rows, by their index among some; a cluster that each may join, or `NEW`; and a score."""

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
        scores = np.append(scores - model.dummy, np.zeros(n_rows)) / (model.gamma or 1.0)
        order = np.lexsort((labels, owners))
        owners, labels, scores = owners[order], labels[order], scores[order]
        starts = np.flatnonzero(np.diff(owners, prepend=-1) | np.diff(labels, prepend=NEW))
        pooled = (np.logaddexp if model.gamma else np.maximum).reduceat(scores, starts)
        return cls(owners[starts], labels[starts], pooled)

    def probabilities(self, sharpness: float) -> np.ndarray:
        """Return the probability of each choice. Those of one row sum to 1."""
        starts = np.flatnonzero(np.diff(self.owners, prepend=-1))
        scores = sharpness * self.scores
        return np.exp(scores - np.logaddexp.reduceat(scores, starts)[self.owners])


def match(
    engine: Engine,
    document: Document,
    encoded: list[Any],
    n_rows: int,
    topn: int,
    n_jobs: int | None,
) -> list[list[tuple[int, float]]]:
    """Return each row's likeliest clusters, if it alone came next, with their probabilities."""
    draft, items = engine.detached(document, encoded, n_rows, n_jobs)
    constraints = None
    if engine.vetoes:
        constraints = Constraints.take(document, engine.vetoes, engine.candidates.horizon)
        constraints.advance(draft, len(document))
    found: list[list[tuple[int, float]]] = []
    for batch, scores in engine.scored(draft, items, n_jobs, len(document)):
        labels = draft.clusters.labels[batch.antecedents - draft.first]
        allowed = np.ones(len(labels), bool)
        if constraints is not None:
            _forbid(constraints, draft, batch, labels, allowed)
        owners, n_items = (batch.pair_items() - batch.items[0])[allowed], len(batch.items)
        choices = Choices.of_links(owners, labels[allowed], scores[allowed], n_items, engine.model)
        found += _likeliest(choices, choices.probabilities(engine.model.sharpness), topn)
    if constraints is not None:
        document.members.append(constraints)
    return found


def _forbid(
    constraints: Constraints,
    document: Document,
    batch: Batch,
    labels: np.ndarray,
    allowed: np.ndarray,
) -> None:
    for k, item in enumerate(batch.items.tolist()):
        own = slice(batch.offsets[k], batch.offsets[k + 1])
        clusters = labels[own].tolist()
        forbidden = set(constraints.forbidden(document, item, set(clusters)))
        allowed[own] = [label not in forbidden for label in clusters]


def _likeliest(
    choices: Choices, probabilities: np.ndarray, topn: int
) -> list[list[tuple[int, float]]]:
    # A tie goes to a new cluster, and otherwise to the highest label.
    order = np.lexsort((-choices.labels, choices.labels != NEW, -choices.scores, choices.owners))
    ranks = np.arange(len(order)) - choices.owners.searchsorted(choices.owners)
    kept = order[ranks < topn]
    found: list[list[tuple[int, float]]] = [[] for _ in range(choices.owners[-1] + 1)]
    entries = (array[kept].tolist() for array in (choices.owners, choices.labels, probabilities))
    for owner, label, probability in zip(*entries, strict=True):
        found[owner].append((label, probability))
    return found
