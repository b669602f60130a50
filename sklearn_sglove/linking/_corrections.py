"""Change the clusters of rows that a stream already has: merge, move and remove them."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from sklearn_sglove.linking._state._clusters import REMOVED, Clusters
from sklearn_sglove.linking._state._document import Document
from sklearn_sglove.pairs import Rows


def read_positions(positions: Any, n_rows: int) -> np.ndarray:
    """Return one position or several, sorted and each once."""
    listed = (
        positions if hasattr(positions, "__array__") or np.isscalar(positions) else list(positions)
    )
    array = np.atleast_1d(np.asarray(listed))
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise TypeError(
            "Rows are named by their positions in the stream, which are integers; got "
            f"{positions!r:.60}. For a mask, pass np.flatnonzero(mask)."
        )
    if (outside := array[(array < 0) | (array >= n_rows)]).size:
        raise ValueError(
            f"There is no row {outside[0]}: the stream has {n_rows} rows, counted from 0."
        )
    return np.unique(array.astype(np.int64))


def check_held(document: Document, positions: np.ndarray) -> None:
    """Refuse rows that have been freed or removed."""
    if len(positions) and positions[0] < document.first:
        raise ValueError(
            f"Row {positions[0]} has left the window, and the stream no longer holds it. The "
            f"oldest row that it holds is {document.first}."
        )
    if (gone := positions[document.clusters.labels[positions - document.first] == REMOVED]).size:
        raise ValueError(f"Row {gone[0]} has been removed. Add it again if it should be back.")


def merge(document: Document, keep: Hashable, other: Hashable) -> Document:
    """Return the document with two clusters joined."""
    clusters = document.clusters
    labels = [_existing(document, label) for label in (keep, other)]
    if labels[0] == labels[1]:
        return document
    return _changed(document, document.rows, clusters.merged(*labels), labels)


def relabel(document: Document, positions: np.ndarray, label: Hashable) -> tuple[Document, int]:
    """Return the document with rows moved to a cluster, or for None a new one, and its label."""
    check_held(document, positions)
    if not len(positions):
        raise ValueError("relabel needs at least one row.")
    indices = positions - document.first
    before = document.clusters.labels[indices].tolist()
    clusters, after = document.clusters.moved(indices, label)
    return _changed(document, document.rows, clusters, [*before, after]), after


def remove(document: Document, positions: np.ndarray) -> Document:
    """Return the document without some rows. Those that are gone already are passed over."""
    indices = positions[positions >= document.first] - document.first
    before = document.clusters.labels[indices]
    is_there = np.append(np.ones(len(positions) - len(indices), bool), before != REMOVED)
    # A cluster with no row here may still have had some that the window has freed.
    clusters = document.clusters.without(indices, holds_all=document.first == 0)
    return _changed(document, document.rows.without(positions[is_there]), clusters, before.tolist())


def _existing(document: Document, given: Hashable) -> int:
    clusters = document.clusters
    label = clusters.label_of(given)
    if label is not None:
        may_be_freed = document.first > 0 and label < clusters.next_label
        if may_be_freed or (clusters.labels == label).any():
            return label
    raise ValueError(f"The stream has no cluster {given!r}.")


def _changed(document: Document, rows: Rows, clusters: Clusters, labels: list[int]) -> Document:
    changed = Document(rows, clusters, document.n_kept)
    if document.members:
        constraints = document.members.pop()
        constraints.renew(changed, set(labels) - {REMOVED})
        changed.members.append(constraints)
    return changed
