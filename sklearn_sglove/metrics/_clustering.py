"""The scores of a clustering against the true one: for coreference, chat threads and duplicates."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sklearn_sglove.metrics._contingency import Contingency, best_alignment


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


def muc_precision_recall_fscore(
    labels_true: ArrayLike, labels_pred: ArrayLike, *, groups: ArrayLike | None = None
) -> PrecisionRecallFScore:
    """Score the links that hold clusters together (MUC).

    A cluster of ``n`` rows needs ``n - 1`` links. Recall is the share of the true clusters' links
    that survive when the predicted clusters cut them; precision is the same the other way round. A
    singleton, or cluster of one row, has no links, so a clustering of only singletons scores 0,
    even against itself.

    Parameters
    ----------
    labels_true : array-like of shape (n_samples,)
        True cluster ids. A row with None, NaN or -1 is left out.
    labels_pred : array-like of shape (n_samples,)
        Predicted cluster ids. Each -1 is a cluster of its own.
    groups : array-like of shape (n_samples,), default=None
        The group of each row. The same id in two groups means two different clusters. The score is
        computed over all groups together, so a large group weighs more.

    Returns
    -------
    PrecisionRecallFScore
        The named tuple ``(precision, recall, fscore)``.

    References
    ----------
    Pradhan et al., "Scoring Coreference Partitions of Predicted Mentions: A Reference
    Implementation", ACL 2014.

    Examples
    --------
    >>> scores = muc_precision_recall_fscore([0, 0, 0, 1, 1], [0, 0, 1, 2, 2])
    >>> [round(score, 3) for score in scores]
    [1.0, 0.667, 0.8]
    """
    table = Contingency.from_labels(labels_true, labels_pred, groups)
    return _muc(table)


def b_cubed_precision_recall_fscore(
    labels_true: ArrayLike, labels_pred: ArrayLike, *, groups: ArrayLike | None = None
) -> PrecisionRecallFScore:
    """Score each row by the overlap of its true and its predicted cluster (B³).

    A row's precision is that overlap as a share of its predicted cluster, and its recall as a
    share of its true cluster. Both are averaged over the rows.

    Parameters
    ----------
    labels_true : array-like of shape (n_samples,)
        True cluster ids. A row with None, NaN or -1 is left out.
    labels_pred : array-like of shape (n_samples,)
        Predicted cluster ids. Each -1 is a cluster of its own.
    groups : array-like of shape (n_samples,), default=None
        The group of each row. The same id in two groups means two different clusters. The score is
        computed over all groups together, so a large group weighs more.

    Returns
    -------
    PrecisionRecallFScore
        The named tuple ``(precision, recall, fscore)``.

    References
    ----------
    Pradhan et al., "Scoring Coreference Partitions of Predicted Mentions: A Reference
    Implementation", ACL 2014.

    Examples
    --------
    >>> scores = b_cubed_precision_recall_fscore([0, 0, 0, 1, 1], [0, 0, 1, 2, 2])
    >>> [round(score, 3) for score in scores]
    [1.0, 0.733, 0.846]
    """
    table = Contingency.from_labels(labels_true, labels_pred, groups)
    return _b_cubed(table)


def ceaf_e_precision_recall_fscore(
    labels_true: ArrayLike, labels_pred: ArrayLike, *, groups: ArrayLike | None = None
) -> PrecisionRecallFScore:
    """Score the best one-to-one alignment of clusters, each weighing the same (CEAF-e).

    Two aligned clusters earn their Dice coefficient. Precision divides the total by the number of
    predicted clusters, and recall by the number of true ones.

    Parameters
    ----------
    labels_true : array-like of shape (n_samples,)
        True cluster ids. A row with None, NaN or -1 is left out.
    labels_pred : array-like of shape (n_samples,)
        Predicted cluster ids. Each -1 is a cluster of its own.
    groups : array-like of shape (n_samples,), default=None
        The group of each row. The same id in two groups means two different clusters. The score is
        computed over all groups together, so a large group weighs more.

    Returns
    -------
    PrecisionRecallFScore
        The named tuple ``(precision, recall, fscore)``.

    References
    ----------
    Pradhan et al., "Scoring Coreference Partitions of Predicted Mentions: A Reference
    Implementation", ACL 2014.

    Examples
    --------
    >>> scores = ceaf_e_precision_recall_fscore([0, 0, 0, 1, 1], [0, 0, 1, 2, 2])
    >>> [round(score, 3) for score in scores]
    [0.6, 0.9, 0.72]
    """
    table = Contingency.from_labels(labels_true, labels_pred, groups)
    return _ceaf_e(table)


def ceaf_m_precision_recall_fscore(
    labels_true: ArrayLike, labels_pred: ArrayLike, *, groups: ArrayLike | None = None
) -> PrecisionRecallFScore:
    """Score the best one-to-one alignment of clusters, each row weighing the same (CEAF-m).

    Both clusterings hold the same rows, so precision, recall and F1 all equal `one_to_one_score`.

    Parameters
    ----------
    labels_true : array-like of shape (n_samples,)
        True cluster ids. A row with None, NaN or -1 is left out.
    labels_pred : array-like of shape (n_samples,)
        Predicted cluster ids. Each -1 is a cluster of its own.
    groups : array-like of shape (n_samples,), default=None
        The group of each row. The same id in two groups means two different clusters. The score is
        computed over all groups together, so a large group weighs more.

    Returns
    -------
    PrecisionRecallFScore
        The named tuple ``(precision, recall, fscore)``.

    References
    ----------
    Pradhan et al., "Scoring Coreference Partitions of Predicted Mentions: A Reference
    Implementation", ACL 2014.

    Examples
    --------
    >>> scores = ceaf_m_precision_recall_fscore([0, 0, 0, 1, 1], [0, 0, 1, 2, 2])
    >>> [round(score, 3) for score in scores]
    [0.8, 0.8, 0.8]
    """
    return _ceaf_m(Contingency.from_labels(labels_true, labels_pred, groups))


def conll_f1_score(
    labels_true: ArrayLike, labels_pred: ArrayLike, *, groups: ArrayLike | None = None
) -> float:
    """Return the mean of the MUC, B³ and CEAF-e F1 scores.

    This is the usual score for coreference. Singletons, or clusters of one row, count. Where every
    true cluster is a singleton MUC is 0, so the best score is 2/3.

    Parameters
    ----------
    labels_true : array-like of shape (n_samples,)
        True cluster ids. A row with None, NaN or -1 is left out.
    labels_pred : array-like of shape (n_samples,)
        Predicted cluster ids. Each -1 is a cluster of its own.
    groups : array-like of shape (n_samples,), default=None
        The group of each row. The same id in two groups means two different clusters. The score is
        computed over all groups together, so a large group weighs more.

    Returns
    -------
    float
        From 0 to 1, where higher is better.

    References
    ----------
    Pradhan et al., "Scoring Coreference Partitions of Predicted Mentions: A Reference
    Implementation", ACL 2014.

    Examples
    --------
    >>> round(conll_f1_score([0, 0, 0, 1, 1], [0, 0, 1, 2, 2]), 3)
    0.789
    """
    table = Contingency.from_labels(labels_true, labels_pred, groups)
    return (_muc(table).fscore + _b_cubed(table).fscore + _ceaf_e(table).fscore) / 3


def pairwise_precision_recall_fscore(
    labels_true: ArrayLike, labels_pred: ArrayLike, *, groups: ArrayLike | None = None
) -> PrecisionRecallFScore:
    """Score the pairs of rows that share a cluster, as is usual in de-duplication.

    Precision is the share of the predicted pairs that are true, and recall the share of the true
    pairs that were predicted. A cluster weighs by the square of its size, so a clustering of only
    singletons scores 0, even against itself.

    Parameters
    ----------
    labels_true : array-like of shape (n_samples,)
        True cluster ids. A row with None, NaN or -1 is left out.
    labels_pred : array-like of shape (n_samples,)
        Predicted cluster ids. Each -1 is a cluster of its own.
    groups : array-like of shape (n_samples,), default=None
        The group of each row. The same id in two groups means two different clusters. The score is
        computed over all groups together, so a large group weighs more.

    Returns
    -------
    PrecisionRecallFScore
        The named tuple ``(precision, recall, fscore)``.

    Examples
    --------
    >>> scores = pairwise_precision_recall_fscore([0, 0, 0, 1, 1], [0, 0, 1, 2, 2])
    >>> [round(score, 3) for score in scores]
    [1.0, 0.5, 0.667]
    """
    table = Contingency.from_labels(labels_true, labels_pred, groups)
    both = _n_pairs(table.overlap).sum()
    return _from_counts(
        both, _n_pairs(table.pred_sizes).sum(), both, _n_pairs(table.true_sizes).sum()
    )


def blanc_precision_recall_fscore(
    labels_true: ArrayLike, labels_pred: ArrayLike, *, groups: ArrayLike | None = None
) -> PrecisionRecallFScore:
    """Score the pairs that share a cluster and the pairs that do not, equally (BLANC).

    Each result is the mean over the two kinds of pair, so `fscore` is not the harmonic mean of
    `precision` and `recall`. A kind that the true clustering lacks is left out of the means. Rows
    of different groups form no pair.

    Parameters
    ----------
    labels_true : array-like of shape (n_samples,)
        True cluster ids. A row with None, NaN or -1 is left out.
    labels_pred : array-like of shape (n_samples,)
        Predicted cluster ids. Each -1 is a cluster of its own.
    groups : array-like of shape (n_samples,), default=None
        The group of each row. The same id in two groups means two different clusters. The score is
        computed over all groups together, so a large group weighs more.

    Returns
    -------
    PrecisionRecallFScore
        The named tuple ``(precision, recall, fscore)``.

    References
    ----------
    Pradhan et al., "Scoring Coreference Partitions of Predicted Mentions: A Reference
    Implementation", ACL 2014.

    Examples
    --------
    >>> scores = blanc_precision_recall_fscore([0, 0, 0, 1, 1], [0, 0, 1, 2, 2])
    >>> [round(score, 3) for score in scores]
    [0.875, 0.75, 0.762]
    """
    return _blanc(Contingency.from_labels(labels_true, labels_pred, groups))


def lea_precision_recall_fscore(
    labels_true: ArrayLike, labels_pred: ArrayLike, *, groups: ArrayLike | None = None
) -> PrecisionRecallFScore:
    """Score each cluster by the share of its pairs that are kept, weighted by its size (LEA).

    Recall is over the true clusters and precision over the predicted ones. A singleton counts as
    kept only if it is a singleton on both sides.

    Parameters
    ----------
    labels_true : array-like of shape (n_samples,)
        True cluster ids. A row with None, NaN or -1 is left out.
    labels_pred : array-like of shape (n_samples,)
        Predicted cluster ids. Each -1 is a cluster of its own.
    groups : array-like of shape (n_samples,), default=None
        The group of each row. The same id in two groups means two different clusters. The score is
        computed over all groups together, so a large group weighs more.

    Returns
    -------
    PrecisionRecallFScore
        The named tuple ``(precision, recall, fscore)``.

    References
    ----------
    Moosavi and Strube, "Which Coreference Evaluation Metric Do You Trust? A Proposal for a
    Link-based Entity Aware Metric", ACL 2016.

    Examples
    --------
    >>> scores = lea_precision_recall_fscore([0, 0, 0, 1, 1], [0, 0, 1, 2, 2])
    >>> [round(score, 3) for score in scores]
    [0.8, 0.6, 0.686]
    """
    return _lea(Contingency.from_labels(labels_true, labels_pred, groups))


def variation_of_information_score(
    labels_true: ArrayLike, labels_pred: ArrayLike, *, groups: ArrayLike | None = None
) -> float:
    """Return 1 minus the variation of information as a share of its bound, ``log(n)``.

    The variation of information is ``H(true | pred) + H(pred | true)``, and ``n`` is the number of
    labelled rows in all groups together. The bound grows with ``n``, so compare scores only on the
    same rows.

    Parameters
    ----------
    labels_true : array-like of shape (n_samples,)
        True cluster ids. A row with None, NaN or -1 is left out.
    labels_pred : array-like of shape (n_samples,)
        Predicted cluster ids. Each -1 is a cluster of its own.
    groups : array-like of shape (n_samples,), default=None
        The group of each row. The same id in two groups means two different clusters. The score is
        computed over all groups together, so a large group weighs more.

    Returns
    -------
    float
        From 0 to 1, where higher is better.

    References
    ----------
    Kummerfeld et al., "A Large-Scale Corpus for Conversation Disentanglement", ACL 2019.

    Examples
    --------
    >>> round(variation_of_information_score([0, 0, 0, 1, 1], [0, 0, 1, 2, 2]), 3)
    0.763
    """
    table = Contingency.from_labels(labels_true, labels_pred, groups)
    if table.n_true == 1:
        return 1.0
    information = np.log(table.true_sizes[table.true] / table.overlap)
    information += np.log(table.pred_sizes[table.pred] / table.overlap)
    variation = (table.overlap * information).sum() / table.n_true
    return max(float(1 - variation / np.log(table.n_true)), 0.0)


def one_to_one_score(
    labels_true: ArrayLike, labels_pred: ArrayLike, *, groups: ArrayLike | None = None
) -> float:
    """Return the share of rows kept by the best one-to-one alignment of clusters.

    Parameters
    ----------
    labels_true : array-like of shape (n_samples,)
        True cluster ids. A row with None, NaN or -1 is left out.
    labels_pred : array-like of shape (n_samples,)
        Predicted cluster ids. Each -1 is a cluster of its own.
    groups : array-like of shape (n_samples,), default=None
        The group of each row. The same id in two groups means two different clusters. The score is
        computed over all groups together, so a large group weighs more.

    Returns
    -------
    float
        From 0 to 1, where higher is better.

    References
    ----------
    Kummerfeld et al., "A Large-Scale Corpus for Conversation Disentanglement", ACL 2019.

    Examples
    --------
    >>> round(one_to_one_score([0, 0, 0, 1, 1], [0, 0, 1, 2, 2]), 3)
    0.8
    """
    table = Contingency.from_labels(labels_true, labels_pred, groups)
    return best_alignment(table, table.overlap.astype(np.float64)) / table.n_true


def exact_match_precision_recall_fscore(
    labels_true: ArrayLike, labels_pred: ArrayLike, *, groups: ArrayLike | None = None
) -> PrecisionRecallFScore:
    """Score the clusters that are recovered exactly, leaving out those of a single row.

    Precision is the share of the predicted clusters of two or more rows that equal a true
    cluster, and recall the share of such true clusters that were predicted.

    Parameters
    ----------
    labels_true : array-like of shape (n_samples,)
        True cluster ids. A row with None, NaN or -1 is left out.
    labels_pred : array-like of shape (n_samples,)
        Predicted cluster ids. Each -1 is a cluster of its own.
    groups : array-like of shape (n_samples,), default=None
        The group of each row. The same id in two groups means two different clusters. The score is
        computed over all groups together, so a large group weighs more.

    Returns
    -------
    PrecisionRecallFScore
        The named tuple ``(precision, recall, fscore)``.

    References
    ----------
    Kummerfeld et al., "A Large-Scale Corpus for Conversation Disentanglement", ACL 2019.

    Examples
    --------
    >>> scores = exact_match_precision_recall_fscore([0, 0, 0, 1, 1], [0, 0, 1, 2, 2])
    >>> [round(score, 3) for score in scores]
    [0.5, 0.5, 0.5]
    """
    table = Contingency.from_labels(labels_true, labels_pred, groups)
    whole = table.overlap == np.maximum(table.true_sizes[table.true], table.pred_sizes[table.pred])
    matches = (whole & (table.overlap > 1)).sum()
    return _from_counts(
        matches, (table.pred_sizes > 1).sum(), matches, (table.true_sizes > 1).sum()
    )


def _from_counts(
    correct: float, n_predicted: float, found: float, n_true: float
) -> PrecisionRecallFScore:
    """Return the precision ``correct / n_predicted``, the recall ``found / n_true`` and F1."""
    precision = float(correct / n_predicted) if n_predicted else 0.0
    recall = float(found / n_true) if n_true else 0.0
    fscore = 2 * precision * recall / (precision + recall) if precision + recall else 0.0
    return PrecisionRecallFScore(precision, recall, fscore)


def _muc(table: Contingency) -> PrecisionRecallFScore:
    links = (table.overlap - 1).sum()
    return _from_counts(links, (table.pred_sizes - 1).sum(), links, (table.true_sizes - 1).sum())


def _b_cubed(table: Contingency) -> PrecisionRecallFScore:
    squares = table.overlap.astype(np.float64) ** 2
    correct = (squares / table.pred_sizes[table.pred]).sum()
    found = (squares / table.true_sizes[table.true]).sum()
    return _from_counts(correct, table.n_pred, found, table.n_true)


def _ceaf_e(table: Contingency) -> PrecisionRecallFScore:
    dice = 2 * table.overlap / (table.true_sizes[table.true] + table.pred_sizes[table.pred])
    total = best_alignment(table, dice)
    return _from_counts(total, len(table.pred_sizes), total, len(table.true_sizes))


def _ceaf_m(table: Contingency) -> PrecisionRecallFScore:
    total = best_alignment(table, table.overlap.astype(np.float64))
    return _from_counts(total, table.n_pred, total, table.n_true)


def _blanc(table: Contingency) -> PrecisionRecallFScore:
    both, true, pred = (
        _n_pairs(sizes).sum() for sizes in (table.overlap, table.true_sizes, table.pred_sizes)
    )
    all_true, all_pred, shared = _n_pairs(table.group_sizes).sum(axis=1)
    # Of the pairs that both sides have, those that either puts together.
    either = sum(_n_pairs(np.bincount(side, table.overlap)).sum() for side in table[:2]) - both
    together = _from_counts(both, pred, both, true)
    apart = _from_counts(shared - either, all_pred - pred, shared - either, all_true - true)
    if true == 0:
        return apart
    if true == all_true:
        return together
    return PrecisionRecallFScore(*((a + b) / 2 for a, b in zip(together, apart, strict=True)))


def _lea(table: Contingency) -> PrecisionRecallFScore:
    true, pred = table.true_sizes[table.true], table.pred_sizes[table.pred]
    kept = _n_pairs(table.overlap) + ((true == 1) & (pred == 1))
    correct, found = ((kept / np.maximum(_n_pairs(size), 1) * size).sum() for size in (pred, true))
    return _from_counts(correct, table.n_pred, found, table.n_true)


def _found(table: Contingency) -> PrecisionRecallFScore:
    return _from_counts(table.overlap.sum(), table.n_pred, table.overlap.sum(), table.n_true)


def _n_pairs(sizes: np.ndarray) -> np.ndarray:
    return sizes * (sizes - 1) // 2


COREFERENCE_METRICS = {
    "mentions": _found,
    "muc": _muc,
    "b_cubed": _b_cubed,
    "ceaf_e": _ceaf_e,
    "ceaf_m": _ceaf_m,
    "blanc": _blanc,
    "lea": _lea,
}
