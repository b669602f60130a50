"""The sparse table of overlaps between true and predicted clusters, which every metric reads."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sklearn_sglove._tables import factorize


class PrecisionRecallFScore(NamedTuple):
    """A precision, a recall and an F1 score, each from 0 to 1.

    A ratio with nothing to count is 0, as in the CoNLL reference scorer.

    Attributes
    ----------
    precision : float
        The share of the prediction that is true.
    recall : float
        The share of the truth that was predicted.
    fscore : float
        Their harmonic mean, except for BLANC.
    """

    precision: float
    recall: float
    fscore: float


def from_counts(
    correct: float, n_predicted: float, found: float, n_true: float
) -> PrecisionRecallFScore:
    """Return the precision ``correct / n_predicted``, the recall ``found / n_true`` and F1."""
    precision = float(correct / n_predicted) if n_predicted else 0.0
    recall = float(found / n_true) if n_true else 0.0
    fscore = 2 * precision * recall / (precision + recall) if precision + recall else 0.0
    return PrecisionRecallFScore(precision, recall, fscore)


class Contingency(NamedTuple):
    """Cell ``k`` says that clusters ``true[k]`` and ``pred[k]`` share ``overlap[k] > 0`` items.

    Clusters are numbered from 0 across all groups, and cells are sorted by true cluster.
    """

    true: NDArray[np.int64]
    pred: NDArray[np.int64]
    overlap: NDArray[np.int64]
    true_sizes: NDArray[np.int64]
    pred_sizes: NDArray[np.int64]
    group_sizes: NDArray[np.int64]

    @property
    def n_items(self) -> int:
        return int(self.true_sizes.sum())

    @classmethod
    def from_labels(
        cls, labels_true: ArrayLike, labels_pred: ArrayLike, groups: ArrayLike | None
    ) -> Self:
        true, _ = factorize(labels_true, "labels_true")
        pred, pred_ids = factorize(labels_pred, "labels_pred")
        group = np.zeros_like(true) if groups is None else factorize(groups, "groups")[0]
        labelled = true >= 0
        for name, codes in (("labels_pred", pred), ("groups", group)):
            if len(codes) != len(true):
                raise ValueError(
                    f"labels_true has {len(true)} rows but {name} has {len(codes)}. "
                    "Give one value for each row."
                )
            missing = np.flatnonzero(labelled & (codes < 0))
            if len(missing):
                raise ValueError(
                    f"{name} is missing at row {missing[0]}. Give it a value, or leave the row "
                    "out by setting its true label to None."
                )
        if not labelled.any():
            raise ValueError("labels_true has no labelled row, so there is nothing to score.")

        if -1 in pred_ids:
            alone = pred == pred_ids.index(-1)
            pred[alone] = len(pred_ids) + np.arange(alone.sum())
        true = _number_across_groups(true[labelled], group[labelled])
        pred = _number_across_groups(pred[labelled], group[labelled])
        true_sizes, pred_sizes = np.bincount(true), np.bincount(pred)
        cells, overlap = np.unique(true * len(pred_sizes) + pred, return_counts=True)
        rows, columns = np.divmod(cells, len(pred_sizes))
        return cls(rows, columns, overlap, true_sizes, pred_sizes, np.bincount(group[labelled]))


def _number_across_groups(codes: NDArray[np.int64], group: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.unique(group * (codes.max() + 1) + codes, return_inverse=True)[1].astype(np.int64)
