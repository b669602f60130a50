"""Check a user's rows and ids against a stream, and add them to it."""

import warnings
from typing import Any

import numpy as np

from sklearn_sglove.linking._engine import Engine
from sklearn_sglove.linking._state._clusters import Ids
from sklearn_sglove.linking._state._document import Document


def append(
    engine: Engine,
    document: Document,
    encoded: list[Any],
    n_rows: int,
    ids: Ids | None,
    n_jobs: int | None,
    learning: bool = False,
) -> Document:
    """Return the document with a user's rows added. Those without an id wait for a label.

    Those with an id are compared with other rows only where the caller is `learning`.
    """
    if ids is None or (ids.codes < 0).any():
        engine.check_size(len(document) - document.first + n_rows)
    if ids is not None and document.clusters.names.count:
        _check_named_labels(engine, document, encoded, ids, n_jobs)
    draft = document.extended(encoded, slice(0, n_rows), ids, n_jobs=n_jobs)
    if engine.candidates.rules:
        compared = np.arange(n_rows) if ids is None or learning else np.flatnonzero(ids.codes < 0)
        cut = engine.candidates.cut_rules(draft, len(document) + compared)
        engine.candidates.warn_of_cuts([cut])
    return draft


def _check_named_labels(
    engine: Engine, document: Document, encoded: list[Any], ids: Ids, n_jobs: int | None
) -> None:
    """Keep a user's integer id from landing unnoticed on the label of a name."""
    labels = document.clusters.named_labels(ids)
    if (labels < 0).all():
        return
    # A label that came from `peek` or `predict` is meant as that cluster.
    peeked = engine.peek(document, encoded, len(labels), n_jobs, quiet=True)
    is_meant = (labels < 0) | (labels == peeked)
    row = int((labels >= 0).argmax() if is_meant.all() else is_meant.argmin())
    name = document.clusters.names.name_of(int(labels[row]))
    message = (
        f"Row {row} has the id {labels[row]}, which is the label that was issued for the id "
        f"{name!r}. To join that cluster, give {name!r}; for another one, give an unused id."
    )
    if not is_meant.all():
        raise ValueError(message)
    warnings.warn(f"{message} The row fits there, and has joined it.", stacklevel=2)
