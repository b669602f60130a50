"""The probability that each row is in the right cluster."""

import numpy as np
from scipy.special import logit

from sklearn_sglove.linking._engine import Engine
from sklearn_sglove.linking._link_model import LinkModel
from sklearn_sglove.linking._matching import NEW, Choices
from sklearn_sglove.linking._merging import Pairs
from sklearn_sglove.linking._state._document import Document

# A link this improbable changes no row's confidence, and most candidates have such links.
_NEGLIGIBLE = 1e-4


def confidence_in_table(
    labels: np.ndarray, pairs: Pairs, probabilities: np.ndarray, model: LinkModel
) -> np.ndarray:
    """Return for each row the probability of its cluster, if it were the last row to arrive.

    For a row that is alone, that is the probability of a new cluster.
    """
    kept = probabilities > _NEGLIGIBLE
    rows, others = (np.append(a[kept], b[kept]).astype(np.int64) for a, b in (pairs, pairs[::-1]))
    scores = np.tile(logit(np.minimum(probabilities[kept], 1 - 1e-15)), 2)
    choices = Choices.of_links(rows, labels[others], scores, len(labels), model)
    return _of_choice(choices, np.where(np.bincount(labels)[labels] > 1, labels, NEW), model)


def confidence_in_stream(
    engine: Engine, document: Document, start: int, n_jobs: int | None
) -> np.ndarray:
    """Return for each row from `start` on the probability that its cluster had when it came."""
    labels, found = document.clusters.labels, []
    items = np.arange(start, len(document), dtype=np.int64)
    for batch, scores in engine.scored(document, items, n_jobs):
        owners, theirs = batch.pair_items() - batch.items[0], labels[batch.antecedents]
        choices = Choices.of_links(owners, theirs, scores, len(batch.items), engine.model)
        own = labels[batch.items]
        joined = np.bincount(owners, theirs == own[owners], len(own)) > 0
        found.append(_of_choice(choices, np.where(joined, own, NEW), engine.model))
    return np.where(document.clusters.given[start:], 1.0, np.concatenate(found))


def _of_choice(choices: Choices, chosen: np.ndarray, model: LinkModel) -> np.ndarray:
    probabilities = choices.probabilities(model.sharpness) * (
        choices.labels == chosen[choices.owners]
    )
    return np.minimum(np.bincount(choices.owners, probabilities, len(chosen)), 1)
