"""Find the *temperature* that turns the scores of a row's clusters into calibrated log-odds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar

from sklearn_sglove._runtime import Growing
from sklearn_sglove.linking._stream._candidates import PairBatch
from sklearn_sglove.linking._stream._decoding import NEW, Choices, LeftToRight
from sklearn_sglove.linking._stream._engine import Engine
from sklearn_sglove.linking._stream._state import Clusters, StreamState

# The first rows of some groups are looked at, until they have so many pairs.
_MOST_PAIRS, _FEWEST_ROWS = 500_000, 30
# Of the standard deviation of the links within clusters, this share was best on nine data sets.
_SHARE_OF_SPREAD = 1 / 3


def _first_rows(
    engine: Engine, states: Sequence[StreamState], n_jobs: int | None
) -> Iterator[tuple[StreamState, np.ndarray, list[tuple[PairBatch, np.ndarray]]]]:
    """Yield some groups, each with the model's own labels for its first rows, and their links."""
    room = _MOST_PAIRS
    for state in states:
        items = np.arange(len(state), dtype=np.int64)
        totals = np.cumsum(engine.lister(state).n_pairs(items) + 1)
        items = items[: totals.searchsorted(room) + 1]
        draft = replace(state, clusters=Clusters(Growing(np.full(len(items), -1, np.int64))))
        decoder = LeftToRight(draft, len(items), engine.model, 0, None)
        links = list(engine.scored(state, items, n_jobs))
        for batch, scores in links:
            decoder.decide(batch, scores)
        yield state, draft.clusters.labels, links
        if (room := room - int(totals[len(items) - 1])) <= 0:
            return


def temperature_from_spread(
    engine: Engine, states: Sequence[StreamState], n_jobs: int | None
) -> float | None:
    """Without labels: two clusters are hard to tell apart if they differ by less than links do."""
    inside = [
        scores[labels[batch.pair_items()] == labels[batch.antecedents]]
        for _, labels, links in _first_rows(engine, states, n_jobs)
        for batch, scores in links
    ]
    if len(scores := np.concatenate(inside)) < 2:
        return None
    # Where all of a cluster's rows are copies, their distance from the threshold gives the scale.
    return float(max(_SHARE_OF_SPREAD * scores.std(), abs(scores.mean()) / 20)) or None


def temperature_from_labels(
    engine: Engine, states: Sequence[StreamState], n_jobs: int | None
) -> float | None:
    """Return the temperature under which the rows' right choices are likeliest.

    The model clusters the rows itself, mistakes and all. A cluster is right for a row if most of
    its rows have that row's id, and a new one is right if no other is.
    """
    parts, n_rows = [], 0
    for state, labels, links in _first_rows(engine, states, n_jobs):
        given, truth = state.clusters.given[: len(labels)], state.clusters.labels[: len(labels)]
        pairs, counts = np.unique([labels[given], truth[given]], axis=1, return_counts=True)
        # Of several assignments the last holds, and the label NEW picks the spare last entry.
        ids, by_count = np.full(len(labels) + 1, -1), np.argsort(counts, kind="stable")
        ids[pairs[0, by_count]] = pairs[1, by_count]
        for batch, scores in links:
            owners, theirs = batch.pair_items() - batch.items[0], labels[batch.antecedents]
            found = Choices.of_links(owners, theirs, scores, len(batch.items), engine.model)
            items = batch.items[found.owners]
            is_right = ids[found.labels] == truth[items]
            is_right |= (found.labels == NEW) & (np.bincount(found.owners, is_right) == 0)[
                found.owners
            ]
            rows = n_rows + found.owners
            parts.append(
                [each[given[items]] for each in (rows, found.labels, found.scores, is_right)]
            )
            n_rows += len(batch.items)
    rows, clusters, scores, is_right = map(np.concatenate, zip(*parts, strict=True))
    distinct, owners = np.unique(rows, return_inverse=True)
    if len(distinct) < _FEWEST_ROWS:
        return None
    choices = Choices(owners, clusters, scores)

    def loss(log_sharpness: float) -> float:
        right = np.bincount(owners, choices.probabilities(np.exp(log_sharpness)) * is_right)
        # A few rows are wrong beyond any doubt, and must not flatten all the others.
        return float(-np.log(right + 1e-3).sum())

    # The rows were learned from, so where none of them is wrong, that proves no more certainty.
    best = minimize_scalar(loss, bounds=(-5, 0), method="bounded", options={"xatol": 0.02})
    return float(engine.model.scale / np.exp(best.x))
