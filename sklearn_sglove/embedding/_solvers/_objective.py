"""The loss of `SimplerGloVe`: its weights and targets, made from the counts, and its value."""

import os
import tempfile
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sklearn_sglove._runtime import (
    LANES,
    Threads,
    kernel,
    load,
    multiply_add,
    prefetch,
    splat,
    split_evenly,
    total,
)
from sklearn_sglove._storage import Array, is_mapped
from sklearn_sglove.cooccurrence import log_probabilities
from sklearn_sglove.embedding._linalg import all_moments, padded

# Pairs per task while targets are made: few enough that the temporary arrays stay in cache.
_TARGETS_TASK_SIZE = 1 << 16
# Multiplications per task while the loss is computed.
_LOSS_TASK_SIZE = 1 << 26
# How many neighbours ahead their vectors are fetched from memory.
_AHEAD = 8
# l2="auto" as a share of the median row norm; see `_automatic_l2`.
_L2_SHARE = 0.8
# A pretrained vector is a better guess than zero, so its l2 penalty is this many times higher.
_ANCHOR_FACTOR = 2

_Pairs = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


class LossSettings(NamedTuple):
    """The parameters of `SimplerGloVe` that define its loss."""

    x_max: float
    alpha: float
    truncate: bool
    marginals: str
    unseen_weight: float
    unseen_pmi: float
    l2: float | str


class Objective(NamedTuple):
    """The loss as arrays. The pairs that co-occur are in CSR form, one row per word."""

    indptr: np.ndarray  # int64
    neighbours: np.ndarray  # int32, ascending in each row
    pair_weight: np.ndarray  # float32
    pmi: np.ndarray  # float32
    unseen: np.ndarray  # float32; an unseen pair weighs unseen[i] * unseen[j]
    unseen_pmi: float
    l2: np.ndarray  # float32, for each row: the penalty on its squared distance from its anchor
    anchors: np.ndarray  # float32, flat and padded; empty where every anchor is zero


class Calibration(NamedTuple):
    """The totals of the training counts, which turn a new word's counts into targets too."""

    settings: LossSettings  # with a number for l2, never "auto"
    total: float
    log_p: np.ndarray
    unseen_scale: float
    unseen: np.ndarray

    @classmethod
    def empty(cls, settings: LossSettings, n_words: int) -> "Calibration":
        """Return that of counts which have no pair."""
        return cls(settings._replace(l2=0.0), 0.0, np.zeros(n_words), 0.0, np.zeros(n_words, "f4"))

    def shared_terms(self, n_rows: int) -> tuple[np.ndarray, float, np.ndarray, np.ndarray]:
        """Return the last four fields of an objective with no anchors."""
        with np.errstate(over="ignore"):
            l2 = np.full(n_rows, self.settings.l2, np.float32)
        return self.unseen, float(self.settings.unseen_pmi), l2, np.empty(0, np.float32)

    def to_state(self) -> dict[str, Any]:
        return self._asdict() | {"settings": self.settings._asdict()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Calibration":
        log_p = Array(np.float64, None).check(state["log_p"], "log_p")
        unseen = Array(np.float32, len(log_p)).check(state["unseen"], "unseen")
        return cls(
            LossSettings(**state["settings"]), state["total"], log_p, state["unseen_scale"], unseen
        )


def make_objective(
    counts: sparse.csr_matrix,
    word_counts: np.ndarray | None,
    settings: LossSettings,
    threads: Threads,
    *,
    overwrite: bool = False,
) -> tuple[Objective, Calibration]:
    """Return the loss on symmetric counts. With `overwrite` it reuses their memory."""
    row_sums = counts @ np.ones(counts.shape[1])
    count_sum, log_p = marginals_of(row_sums, word_counts, settings)
    out = counts.data if overwrite else _empty_like(counts.data)
    log_rows = np.log(count_sum) + log_p
    pairs, weight_sum, row_norms = _weights_and_targets(
        counts, log_rows, log_p, settings, threads, out
    )
    calibration = calibrate(settings, row_sums, word_counts, weight_sum, row_norms)
    return Objective(*pairs, *calibration.shared_terms(len(row_sums))), calibration


def marginals_of(
    row_sums: np.ndarray, word_counts: np.ndarray | None, settings: LossSettings
) -> tuple[float, np.ndarray]:
    """Return the sum of the counts, and the logarithm of each word's probability."""
    with np.errstate(over="ignore"):
        count_sum = float(row_sums.sum())
    if not np.isfinite(count_sum):
        raise ValueError("The counts are too large: their sum is infinite. Scale them down.")
    return count_sum, log_probabilities(settings.marginals, row_sums, word_counts)


def weights_of(log_counts: np.ndarray, settings: LossSettings) -> np.ndarray:
    """Return the weights of pairs, in float32 like the logarithms of their counts."""
    weights = log_counts - np.float32(np.log(settings.x_max))
    if settings.truncate:
        np.minimum(weights, 0, out=weights)
    weights *= np.float32(settings.alpha)
    with np.errstate(over="ignore"):
        return np.exp(weights, out=weights)


def unseen_weights(
    row_sums: np.ndarray, weight_sum: float, settings: LossSettings
) -> tuple[float, np.ndarray]:
    """Return the scale of the weights of the unseen pairs, and each word's factor."""
    scale = float(np.sqrt(settings.unseen_weight * weight_sum) / np.sqrt(row_sums).sum())
    with np.errstate(invalid="ignore"):
        return scale, _unseen(row_sums, scale)


def calibrate(
    settings: LossSettings,
    row_sums: np.ndarray,
    word_counts: np.ndarray | None,
    weight_sum: float,
    row_norms: np.ndarray,
) -> Calibration:
    """Return the parts of the loss that follow from sums over the rows."""
    is_current = _is_current(row_sums if word_counts is None else word_counts)
    row_norms = row_norms[is_current] if row_norms[is_current].any() else row_norms
    l2 = _automatic_l2(row_norms) if isinstance(settings.l2, str) else float(settings.l2)
    marginals = marginals_of(row_sums, word_counts, settings)
    return Calibration(
        settings._replace(l2=l2), *marginals, *unseen_weights(row_sums, weight_sum, settings)
    )


def check_row_norms(row_norms: np.ndarray) -> None:
    """Refuse weights that have overflowed, which shows in the norms of their rows."""
    if not np.isfinite(row_norms).all():
        raise ValueError(
            "The weights of the pairs exceed the range of float32. Raise x_max, lower alpha, or "
            "set truncate=True."
        )


def anchored(objective: Any, anchors: np.ndarray) -> Any:
    """Return the loss that penalises a word's distance from its anchor, a pretrained vector."""
    l2 = np.where(anchors.any(axis=1), _ANCHOR_FACTOR * objective.l2, objective.l2)
    return objective._replace(l2=l2, anchors=padded(anchors).reshape(-1))


def objective_of_new_words(
    counts: sparse.csr_matrix, calibration: Calibration, threads: Threads
) -> tuple[Objective, np.ndarray]:
    """Return the loss on rows of counts against the training words, and each row's `unseen`."""
    settings = calibration.settings
    row_sums = counts @ np.ones(counts.shape[1])
    # A new word's probability is its share of the pair counts, so ln(total * p) is ln(row sum).
    log_rows = np.log(np.where(row_sums > 0, row_sums, 1))
    pairs, _, _ = _weights_and_targets(
        counts, log_rows, calibration.log_p, settings, threads, np.empty(counts.nnz)
    )
    objective = Objective(*pairs, *calibration.shared_terms(len(row_sums)))
    return objective, _unseen(row_sums, calibration.unseen_scale)


def _empty_like(data: np.ndarray) -> np.ndarray:
    """Return an empty array, in a temporary file if the counts are in a file too."""
    if not is_mapped(data):
        return np.empty(len(data))
    with tempfile.TemporaryFile() as file:
        if hasattr(os, "posix_fallocate"):
            # A full disk must fail here: a write to a map would kill the process.
            os.posix_fallocate(file.fileno(), 0, data.nbytes)
        return np.asarray(np.memmap(file, np.float64, "w+", shape=len(data)))


def _unseen(row_sums: np.ndarray, scale: float) -> np.ndarray:
    return np.minimum(scale * np.sqrt(row_sums), 1).astype(np.float32)


def _is_current(counts: np.ndarray) -> np.ndarray:
    """Tell which words have not decayed to less than half an occurrence.

    The words that hold 99% of the counts always qualify, in case all counts were scaled down.
    """
    ascending = np.sort(counts.astype(np.float64))
    least = ascending[np.searchsorted(np.cumsum(ascending), 0.01 * ascending.sum())]
    return counts >= (min(0.5, least) if ascending[-1] >= 0.5 else 0)


def _automatic_l2(row_norms: np.ndarray) -> float:
    """Choose l2 from the norms of the rows of the matrix ``pair_weight * pmi``.

    A direction survives the penalty only where that matrix has an eigenvalue above l2, and the
    norm of a row is the size of the eigenvalues that noise alone gives it.
    """
    return _L2_SHARE * float(np.median(row_norms[row_norms > 0])) if row_norms.any() else 0.0


def _weights_and_targets(
    counts: sparse.csr_matrix,
    log_rows: np.ndarray,
    log_columns: np.ndarray,
    settings: LossSettings,
    threads: Threads,
    out: np.ndarray,
) -> tuple[_Pairs, float, np.ndarray]:
    """Return the CSR arrays of an `Objective`, the sum of its weights, and its row norms.

    The target of a pair is ``ln(count) - log_rows[i] - log_columns[j]``. Its weight and target
    share one float64 cell of `out`.
    """
    indptr = counts.indptr.astype(np.int64)
    neighbours = counts.indices.astype(np.int32, copy=False)
    lengths = np.diff(indptr)
    pair_weight, pmi = out.view(np.float32).reshape(-1, 2).T
    row_norms = np.zeros(len(lengths))
    log_rows, log_columns = log_rows.astype(np.float32), log_columns.astype(np.float32)

    def fill(span: tuple[int, int]) -> float:
        rows, entries = slice(*span), slice(indptr[span[0]], indptr[span[1]])
        with np.errstate(all="ignore"):
            # In float64, as counts that decay for years fall below the range of float32.
            target = np.log(counts.data[entries]).astype(np.float32)
            weight = weights_of(target, settings)
            target -= np.repeat(log_rows[rows], lengths[rows])
            target -= log_columns.take(neighbours[entries])
            pair_weight[entries], pmi[entries] = weight, target
            filled = span[0] + np.flatnonzero(lengths[rows])
            squares = np.square(weight * target, dtype=np.float64)
            row_norms[filled] = np.sqrt(np.add.reduceat(squares, indptr[filled] - entries.start))
            return float(weight.sum(dtype=np.float64))

    weight_sum = sum(threads.map(fill, pairwise(split_evenly(lengths, _TARGETS_TASK_SIZE))))
    check_row_norms(row_norms)
    return (indptr, neighbours, pair_weight, pmi), weight_sum, row_norms


class Loss(NamedTuple):
    """The loss of some vectors, and that of all-zero vectors to compare it with."""

    value: float
    at_zero: float


def loss(
    objective: Objective, vectors: np.ndarray, threads: Threads, sums: np.ndarray | None = None
) -> Loss:
    """Return the loss of padded `vectors`. `sums` is their `all_moments`, if that is at hand."""
    if sums is None:
        sums = all_moments(vectors, objective.unseen, threads)
    error, as_unseen, error_at_zero, as_unseen_at_zero = seen_errors(
        objective, vectors, vectors, threads
    )
    unseen, target = objective.unseen.astype(np.float64), objective.unseen_pmi
    with np.errstate(all="ignore"):
        squares = np.einsum("ij,ij->i", vectors, vectors).astype(np.float64)
        every_pair = (
            np.square(sums[:-1]).sum()
            - 2 * target * np.square(sums[-1]).sum()
            + np.square(target * unseen.sum())
        )
        diagonal = np.square(unseen * (squares - target)).sum()
        unseen_error = (every_pair - diagonal) / 2 - as_unseen
        every_pair_at_zero = target**2 * (unseen.sum() ** 2 - np.square(unseen).sum()) / 2
        penalty, penalty_at_zero = (objective.l2 * squares).sum(), 0.0
        if len(objective.anchors):
            anchors = objective.anchors.reshape(vectors.shape)
            penalty, penalty_at_zero = (
                np.einsum("i,ij,ij", objective.l2, gaps, gaps, dtype=np.float64)
                for gaps in (vectors - anchors, anchors)
            )
        return Loss(
            float(error + unseen_error + penalty) / 2,
            float(error_at_zero + every_pair_at_zero - as_unseen_at_zero + penalty_at_zero) / 2,
        )


def seen_errors(
    objective: Objective,
    rows: np.ndarray,
    columns: np.ndarray,
    threads: Threads,
    *,
    symmetric: bool = True,
) -> np.ndarray:
    """Return four weighted sums of squares over the pairs that co-occur.

    They are the error, and the error that these pairs would have if they were unseen; then the same
    two for all-zero vectors. In a `symmetric` matrix each pair counts once.
    """
    width = rows.shape[1]
    bounds = split_evenly(np.diff(objective.indptr) * width, _LOSS_TASK_SIZE)
    flat = rows.reshape(-1), columns.reshape(-1)
    parts = threads.map(
        lambda span: _seen_errors(objective, *flat, width, *span, symmetric), pairwise(bounds)
    )
    return np.sum(parts, axis=0)


@kernel
def _seen_errors(
    objective: Objective,
    rows: np.ndarray,
    columns: np.ndarray,
    width: int,
    first: int,
    stop: int,
    symmetric: bool,
) -> tuple[float, float, float, float]:
    """Return `seen_errors` for the rows from `first` to `stop`. The vectors are flat."""
    indptr, neighbours, pair_weight, pmi, unseen, unseen_pmi = objective[:6]
    error = as_unseen = error_at_zero = unseen_sum = 0.0
    for i in range(first, stop):
        for position in range(indptr[i], indptr[i + 1]):
            entry = np.uint64(position)
            j = np.int64(neighbours[entry])
            if symmetric and j > i:
                break
            ahead = np.int64(neighbours[min(position + _AHEAD, len(neighbours) - 1)]) * width
            for c in range(0, width, 2 * LANES):
                prefetch(columns, ahead + c)
            products = splat(0)
            for c in range(0, width, LANES):
                x, y = load(rows, i * width + c), load(columns, j * width + c)
                products = multiply_add(x, y, products)
            dot, target = np.float64(total(products)), np.float64(pmi[entry])
            error += pair_weight[entry] * (dot - target) * (dot - target)
            error_at_zero += pair_weight[entry] * target * target
            if symmetric:
                weight = np.float64(unseen[i]) * unseen[j]
                as_unseen += weight * (dot - unseen_pmi) * (dot - unseen_pmi)
                unseen_sum += weight
    return error, as_unseen, error_at_zero, unseen_sum * unseen_pmi * unseen_pmi
