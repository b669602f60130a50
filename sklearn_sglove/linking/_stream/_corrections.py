"""Merge, move and remove the rows of a stream, and suggest which clusters to merge.

The suggestions come from *bridges*, the rows that matched two clusters when they were placed.
"""

from collections.abc import Hashable
from typing import Any

import numpy as np

from sklearn_sglove._runtime import kernel
from sklearn_sglove.linking._stream._candidates import PairBatch
from sklearn_sglove.linking._stream._cannot_link import forbidden_joins, members_of
from sklearn_sglove.linking._stream._link_model import LinkModel
from sklearn_sglove.linking._stream._state import REMOVED, Clusters, StreamState
from sklearn_sglove.pairs import FeatureSet, Rows

# A bridge is noted if both of its links hold with at least this probability.
_MIN_BRIDGE_PROBABILITY = 0.2
# That probability is kept as an integer, in millionths.
_UNIT = 1_000_000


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


def check_held(state: StreamState, positions: np.ndarray) -> None:
    """Refuse rows that have been freed or removed."""
    if len(positions) and positions[0] < state.first:
        raise ValueError(
            f"Row {positions[0]} has left the window, and the stream no longer holds it. The "
            f"oldest row that it holds is {state.first}."
        )
    if (gone := positions[state.clusters.labels[positions - state.first] == REMOVED]).size:
        raise ValueError(f"Row {gone[0]} has been removed. Add it again if it should be back.")


def merge(state: StreamState, keep: Hashable, other: Hashable) -> StreamState:
    """Return the state with two clusters joined."""
    clusters = state.clusters
    labels = [_existing(state, label) for label in (keep, other)]
    if labels[0] == labels[1]:
        return state
    return _changed(state, state.rows, clusters.merged(*labels), labels)


def relabel(state: StreamState, positions: np.ndarray, label: Hashable) -> tuple[StreamState, int]:
    """Return the state with rows moved to a cluster, or for None a new one, and its label."""
    check_held(state, positions)
    if not len(positions):
        raise ValueError("relabel needs at least one row.")
    indices = positions - state.first
    before = state.clusters.labels[indices].tolist()
    clusters, after = state.clusters.moved(indices, label)
    return _changed(state, state.rows, clusters, [*before, after]), after


def remove(state: StreamState, positions: np.ndarray) -> StreamState:
    """Return the state without some rows. Those that are gone already are passed over."""
    indices = positions[positions >= state.first] - state.first
    before = state.clusters.labels[indices]
    is_there = np.append(np.ones(len(positions) - len(indices), bool), before != REMOVED)
    # A cluster with no row here may still have had some that the window has freed.
    clusters = state.clusters.without(indices, holds_all=state.first == 0)
    return _changed(state, state.rows.without(positions[is_there]), clusters, before.tolist())


def _existing(state: StreamState, given: Hashable) -> int:
    clusters = state.clusters
    label = clusters.label_of(given)
    if label is not None:
        may_be_freed = state.first > 0 and label < clusters.next_label
        if may_be_freed or (clusters.labels == label).any():
            return label
    raise ValueError(f"The stream has no cluster {given!r}.")


def _changed(state: StreamState, rows: Rows, clusters: Clusters, labels: list[int]) -> StreamState:
    changed = StreamState(rows, clusters, state.n_kept)
    if state.index_cache:
        index = state.index_cache.pop()
        index.renew(changed, set(labels) - {REMOVED})
        changed.index_cache.append(index)
    return changed


def note_bridges(
    state: StreamState, batch: PairBatch, scores: np.ndarray, model: LinkModel
) -> None:
    """Write the `bridges` of the items of a batch, which have just got their labels."""
    clusters, scale = state.clusters, model.scale
    _note_bridges(
        *batch, scores, scale, model.dummy, clusters.labels, state.first, clusters.bridges
    )


@kernel
def _note_bridges(
    items: np.ndarray,
    offsets: np.ndarray,
    antecedents: np.ndarray,
    scores: np.ndarray,
    scale: float,
    dummy: float,
    labels: np.ndarray,
    first: int,
    bridges: np.ndarray,
) -> None:
    for k in range(len(items)):
        item, inside, outside = items[k], -1, -1
        for pair in range(offsets[k], offsets[k + 1]):
            if scores[pair] < dummy - 2 * scale:
                continue
            if labels[antecedents[pair] - first] == labels[item - first]:
                inside = pair if inside < 0 or scores[pair] >= scores[inside] else inside
            else:
                outside = pair if outside < 0 or scores[pair] >= scores[outside] else outside
        if inside >= 0 and outside >= 0:
            doubt = 1 + np.exp((dummy - scores[inside]) / scale)
            doubt *= 1 + np.exp((dummy - scores[outside]) / scale)
            if doubt * _MIN_BRIDGE_PROBABILITY <= 1:
                row = bridges[item - first]
                row[0], row[1] = item - antecedents[inside], item - antecedents[outside]
                row[2] = round(_UNIT / doubt)


def suggest_merges(state: StreamState, cannot_link: FeatureSet) -> list[tuple[int, int, float]]:
    """Return the pairs of clusters that a bridge still ties together, likeliest first."""
    labels, bridges = state.clusters.labels, state.clusters.bridges
    rows = np.flatnonzero(bridges[:, 2] != 0)
    ends = rows - bridges.take(rows, axis=0)[:, :2].T
    rows, ends = rows[ends.min(axis=0) >= 0], ends[:, ends.min(axis=0) >= 0]
    # If the user has moved the row out of both clusters, it no longer ties them together.
    a, b, own = labels[ends[0]], labels[ends[1]], labels[rows]
    holds = (a != b) & (np.minimum(a, b) >= 0) & ((own == a) | (own == b))
    rows, a, b = rows[holds], a[holds], b[holds]
    low, high, chance = np.minimum(a, b), np.maximum(a, b), bridges[rows, 2]
    order = np.lexsort((-chance, high, low))
    best = order[(np.diff(low[order], prepend=-1) != 0) | (np.diff(high[order], prepend=-1) != 0)]
    best = best[np.argsort(-chance[best], kind="stable")]
    if cannot_link:
        owners, members = members_of(labels, low[best])
        best = np.delete(
            best, owners[forbidden_joins(state, cannot_link, labels, members, high[best][owners])]
        )
    return list(
        zip(low[best].tolist(), high[best].tolist(), (chance[best] / _UNIT).tolist(), strict=True)
    )
