"""The probability that each row is in the right cluster."""

import numpy as np
from scipy.special import logit

from sklearn_sglove.linking._constraints import is_vetoed
from sklearn_sglove.linking._engine import Engine
from sklearn_sglove.linking._link_model import LinkModel
from sklearn_sglove.linking._matching import NEW, Choices
from sklearn_sglove.linking._merging import UNSEEN_WEIGHT
from sklearn_sglove.linking._state._document import Document
from sklearn_sglove.linking._whole_table import WholeTable

# A link this improbable changes no row's confidence, and most candidates have such links.
_NEGLIGIBLE = 1e-4


def confidence_in_table(
    table: WholeTable, labels: np.ndarray, probabilities: np.ndarray
) -> np.ndarray:
    """Return for each row the probability that it is in the right cluster, or rightly alone.

    A row that is alone has the probability of a new cluster, if it were the last to arrive. Another
    row must also resemble its whole cluster: one close partner may be as misplaced as itself.
    """
    pairs, model = table.pairs, table.engine.model
    n_rows, sizes = len(labels), np.bincount(labels)[labels]
    kept = probabilities > _NEGLIGIBLE
    rows, others = (np.append(a[kept], b[kept]).astype(np.int64) for a, b in (pairs, pairs[::-1]))
    scores = np.tile(logit(np.minimum(probabilities[kept], 1 - 1e-15)), 2)
    # A cluster that a row is known not to belong to is no rival.
    a, b = table.answers.where(False)
    refused = np.isin(
        rows << 32 | labels[others], np.append(a << 32 | labels[b], b << 32 | labels[a])
    )
    free = ~refused & _is_allowed(
        table.engine, table.document, labels, rows, labels[others], scores
    )
    choices = Choices.of_links(rows[free], labels[others[free]], scores[free], n_rows, model)
    chosen = _of_choice(choices, np.where(sizes > 1, labels, NEW), model)
    inside = labels[pairs[0]] == labels[pairs[1]]
    ends = np.append(pairs[0][inside], pairs[1][inside])
    total = np.bincount(ends, np.tile(probabilities[inside], 2), n_rows)
    known = np.bincount(ends, minlength=n_rows)
    mean = total / np.maximum(known + UNSEEN_WEIGHT * (sizes - 1 - known), 1)
    # Rows of one thing need not all resemble each other, so the doubt is less than this product's.
    return np.where(sizes > 1, 1 - (1 - mean * chosen) ** 2, chosen)


def confidence_in_stream(
    engine: Engine, document: Document, start: int, n_jobs: int | None
) -> np.ndarray:
    """Return for each row from `start` on the probability that its cluster had when it came."""
    labels, found = document.clusters.labels, []
    items = np.arange(start, len(document), dtype=np.int64)
    for batch, scores in engine.scored(document, items, n_jobs):
        owners, theirs = batch.pair_items() - batch.items[0], labels[batch.antecedents]
        free = _is_allowed(engine, document, labels, batch.pair_items(), theirs, scores)
        choices = Choices.of_links(
            owners[free], theirs[free], scores[free], len(batch.items), engine.model
        )
        own = labels[batch.items]
        joined = np.bincount(owners, theirs == own[owners], len(own)) > 0
        found.append(_of_choice(choices, np.where(joined, own, NEW), engine.model))
    return np.where(document.clusters.given[start:], 1.0, np.concatenate(found))


def _is_allowed(
    engine: Engine,
    document: Document,
    labels: np.ndarray,
    rows: np.ndarray,
    clusters: np.ndarray,
    scores: np.ndarray,
) -> np.ndarray:
    """Tell for each link that matters whether `cannot_link` lets the row join that cluster."""
    allowed = np.ones(len(rows), bool)
    rivals = np.flatnonzero((clusters != labels[rows]) & (scores > logit(_NEGLIGIBLE)))
    if engine.vetoes and len(rivals):
        distinct, inverse = np.unique([rows[rivals], clusters[rivals]], axis=1, return_inverse=True)
        allowed[rivals] = ~is_vetoed(document, engine.vetoes, labels, *distinct)[inverse.ravel()]
    return allowed


def _of_choice(choices: Choices, chosen: np.ndarray, model: LinkModel) -> np.ndarray:
    probabilities = choices.probabilities(model.sharpness) * (
        choices.labels == chosen[choices.owners]
    )
    return np.minimum(np.bincount(choices.owners, probabilities, len(chosen)), 1)
