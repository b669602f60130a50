"""Summarise a table for the network: what its columns hold, and how its likely matches agree.

The matches are not known, so the summary is made several times over, as in expectation
maximisation. Each round weighs the pairs by the probabilities of the last.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from sklearn_sglove._runtime import fast_kernel, kernel
from sklearn_sglove.pairs._records._scorer._alignment import CELL_INPUTS
from sklearn_sglove.pairs._records._scorer._graph import IMPLAUSIBLE
from sklearn_sglove.pairs._records._scorer._network import (
    MOST_ROWS,
    ROW_INPUTS,
    AdaptedNetwork,
    FirstLook,
    Network,
    Summary,
)

N_ROUNDS = 4
_MISSING = CELL_INPUTS.index("missing")
_SPREAD = [CELL_INPUTS.index(name) for name in ("most_length", "most_count", "n_words", "digits")]
_LAG, _LEAD = ROW_INPUTS.index("least_lag"), ROW_INPUTS.index("lead")
# The rows' best log-odds are counted above these.
_LEVELS = np.array([-5, -3, -1.5, 0, 1.5, 3, 5])
# A mean over few pairs is drawn towards 0, and beyond so many their number makes no difference.
_PRIOR_PAIRS, _MANY_PAIRS = 1.0, 500


class Sample(NamedTuple):
    """Some rows of a table, numbered from 0, and the inputs of all their candidate pairs.

    Attributes
    ----------
    own : array of shape (n_columns, n_rows, n_cell_inputs)
        Each of some rows compared with itself.
    cells, rows : arrays
        The `CELL_INPUTS` and `ROW_INPUTS` of the pairs.
    ends : int64 array of shape (2, n_pairs)
        The pairs' rows, with ``len(sources)`` for a row outside the sample.
    sources : int64 array
        A code for each row's source, counted from 0.
    n_distinct, n_rows : int
        The size of the whole table, without and with the first few copies of each row.
    """

    own: np.ndarray
    cells: np.ndarray
    rows: np.ndarray
    ends: np.ndarray
    sources: np.ndarray
    n_distinct: int
    n_rows: int

    def take(self, pairs: np.ndarray) -> "Sample":
        """Return the sample with only some of its pairs."""
        cells, ends = self.cells.take(pairs, axis=1), self.ends.take(pairs, axis=1)
        return self._replace(cells=cells, rows=self.rows[pairs], ends=ends)


def adapt(network: Network, sample: Sample) -> Iterator[AdaptedNetwork]:
    """Yield the network as each round adapts it to a table."""
    nearest = (sample.rows[:, _LAG] == 0) * (0.1 + sample.rows[:, _LEAD])
    is_there = 1 - sample.own[:, :, _MISSING : _MISSING + 1]
    own = _cell_means(sample.own, np.ones(sample.own.shape[:2]))
    squares = (is_there * (sample.own[:, :, _SPREAD] - own[:, None, _SPREAD]) ** 2).sum(axis=1)
    spread = 2 * np.sqrt(squares / (is_there.sum(axis=1) + _PRIOR_PAIRS))
    columns = [own, spread, _cell_means(sample.cells, nearest)]
    n, n_columns = sample.n_distinct, len(sample.cells)
    table = [
        [np.log(min(n, MOST_ROWS)) / 4 - 1.5, np.log(n_columns) / 2],
        [np.sqrt(1 - n / sample.n_rows)],
        [np.log1p(sample.sources.max(initial=0))],
        _row_means(sample.rows, nearest),
    ]

    look, prior = FirstLook(np.empty(0), np.empty((n_columns, 0)), np.empty(0)), 0.0
    scored = sample.take(np.empty(0, np.int64))
    for done in range(N_ROUNDS):
        of_columns, of_table = _of_matches(scored, look, prior)
        summary = Summary(
            np.hstack([*columns, *of_columns]).astype(np.float32),
            np.concatenate([*table, *of_table, np.arange(N_ROUNDS) == done]).astype(np.float32),
        )
        adapted = AdaptedNetwork(network, summary)
        yield adapted
        if done == N_ROUNDS - 1:
            return
        scored = scored if done else sample
        look, prior = adapted.first_look(scored.cells, scored.rows), adapted.prior
        if not done:
            by_others = _without_each(look, prior).max(axis=0, initial=-np.inf)
            kept = np.flatnonzero((look.scores > IMPLAUSIBLE) | (by_others > IMPLAUSIBLE / 2))
            scored = scored.take(kept)
            look = FirstLook(look.scores[kept], look.evidence[:, kept], look.messages[kept])


def _without_each(look: FirstLook, prior: float) -> np.ndarray:
    """Return for each column the pairs' rough log-odds by the other columns alone."""
    return np.asarray(prior + look.evidence.sum(axis=0) - look.evidence)


def _of_matches(sample: Sample, look: FirstLook, prior: float) -> tuple[list, list]:
    """Return the statistics of the columns and of the table that depend on the last round."""
    n, scores = len(sample.sources), look.scores.astype(np.float64)
    p, top = expit(scores), np.full((n + 1, 2), -np.inf)
    _two_best(sample.ends, scores, top)
    totals = np.bincount(sample.ends.ravel(), np.tile(p, 2), n + 1)[:n]
    # Each row counts once, or the largest cluster would speak for all.
    shares = np.append(1 / np.maximum(totals, 1), 0)[sample.ends].sum(axis=0) / 2
    weights = p, 4 * p * (1 - p), expit(_without_each(look, prior))
    columns = [_cell_means(sample.cells, shares * each) for each in weights]

    best, second = expit(top[:n].T)
    by_source = np.bincount(sample.sources, best) / (np.bincount(sample.sources) + 5)
    size = n + _PRIOR_PAIRS
    table = [
        np.sqrt((top[:n, :1] > _LEVELS).sum(axis=0) / size),
        [best.sum() / size, second.sum() / size, np.log1p(totals).sum() / size],
        [np.log(best.sum() / size + 1e-3) / 4, by_source.max(initial=0)],
        [second.sum() / (best.sum() + _PRIOR_PAIRS), np.log1p(totals.max(initial=0)) / 3],
        _row_means(sample.rows, shares * p),
    ]
    return columns, table


def _row_means(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    total = weights.sum()
    means = (rows * weights[:, None]).sum(axis=0) / (total + _PRIOR_PAIRS)
    return np.append(means, np.log1p(min(total, _MANY_PAIRS)) / 4)


def _cell_means(cells: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return each column's mean inputs where both cells are there, and then how many those are.

    The place of ``missing`` gets the share of the pairs that lack a cell.
    """
    weights = np.array(np.broadcast_to(weights, cells.shape[:2]), np.float64, order="C")
    sums = np.zeros((len(cells), cells.shape[2] + 1))
    _add_cells(cells, weights, sums)
    present = sums[:, -1:].copy()
    sums /= present + _PRIOR_PAIRS
    sums[:, _MISSING] = 1 - (present[:, 0] + 1e-3) / (weights.sum(axis=1) + 1e-3)
    sums[:, -1:] = np.log1p(np.minimum(present, _MANY_PAIRS)) / 4
    return sums


@fast_kernel
def _add_cells(cells: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    for column in range(len(cells)):
        own = sums[column]
        for pair in range(cells.shape[1]):
            weight = weights[column, pair]
            if weight > 1e-4 and cells[column, pair, _MISSING] == 0:
                for k in range(cells.shape[2]):
                    own[k] += weight * cells[column, pair, k]
                own[-1] += weight


@kernel
def _two_best(ends: np.ndarray, scores: np.ndarray, top: np.ndarray) -> None:
    for pair in range(len(scores)):
        for side in range(2):
            own = top[ends[side, pair]]
            own[0], own[1] = max(own[0], scores[pair]), max(own[1], min(own[0], scores[pair]))
