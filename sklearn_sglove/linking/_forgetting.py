"""Free the rows of a stream that no later row can reach."""

import numpy as np

from sklearn_sglove.linking._engine import Engine
from sklearn_sglove.linking._state._document import Document


def forget(engine: Engine, document: Document) -> Document:
    """Return the document without the rows that no later one can reach."""
    horizon, n_held = engine.candidates.horizon, len(document) - document.first
    # Waiting until half of them may be stale keeps the cost of a row constant.
    if (
        horizon is None
        or not document.rows.can_forget
        or n_held < 2 * max(horizon, document.n_kept)
    ):
        return document
    if engine.vetoes:
        return document.since(document.first + _oldest_member(document.clusters.labels, horizon))
    return document.since(len(document) - horizon)


def _oldest_member(labels: np.ndarray, horizon: int) -> int:
    """Return the index of the oldest row that a later one may still be checked against."""
    rows = np.argsort(labels, kind="stable")
    begins = np.append(True, (np.diff(labels[rows]) != 0) | (np.diff(rows) > horizon))
    in_reach = rows[np.append(begins[1:], True)] >= len(labels) - horizon
    return int(rows[begins][in_reach].min())
