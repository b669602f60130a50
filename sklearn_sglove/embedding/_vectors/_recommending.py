"""Rank items by how likely they are to join a basket, and keep the counts that this needs.

A basket is a vector of zeros and ones over the items. Its ridge regression on the item vectors is
its broad *taste*, in which many items of one kind count once. Whatever that leaves unexplained of
an item is passed on to the item's *companions*, with which it was seen most.
"""

from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from sklearn_sglove._runtime import Threads, expand_ranges, kernel, offsets_of
from sklearn_sglove._storage import Array, Stored, require, stored
from sklearn_sglove.cooccurrence import CooccurrenceBlocks, RowBlock, by_word

_COMPANIONS = 30
# Texts may be baskets, but most are prose. So only this many of their first words get companions.
_MAX_TEXT_ITEMS = 20_000
# A companion's share follows the cube of count / its row sum ** _POPULARITY_POWER.
_POPULARITY_POWER = 0.25
# The penalty, as a share of the sum of the features' squares, so that it follows their scale.
_RIDGE = 0.01
# The share of an item's residual that its companions get. Those of a rare item are partly chance,
# so the share is halved for an item that was seen this often.
_PASSED_ON = 0.5
_HALF_TRUSTED = 10
# About this many pairs are sampled to measure how far the dot products understate the PMI.
_SAMPLE_SIZE = 50_000
# Beyond these scales, the vectors say too little for their spread to mean anything.
_PMI_SCALE_RANGE = 0.5, 4.0


@stored("Pairings", version=2)
class PairStatistics(Stored):
    """What vectors keep of the counts that they were fitted on.

    ``pmi_offset + pmi_scale * dot`` has the mean and the spread of the PMI in those counts.
    """

    _fields: ClassVar[dict[str, Any]] = {
        "pmi_scale": float,
        "pmi_offset": float,
        "companions": Array(np.int32, None, None),  # for each of the first words, padded with -1
        "shares": Array(np.float32, None, None),  # of the companions; a row sums to 1 or 0
        "row_sums": Array(np.float64, None),  # of the pair counts; may be empty without companions
    }
    _maps_arrays = True

    def __init__(self, counts: CooccurrenceBlocks, of_text: bool, threads: Threads) -> None:
        """Read the counts before the fit, which may use them up. Call `fit_pmi_scale` after it."""
        width, self.row_sums = min(_COMPANIONS, len(counts.words) - 1), counts._row_sums(threads)
        rarities = np.maximum(self.row_sums, np.finfo(np.float64).tiny) ** -_POPULARITY_POWER
        step = 1 + 2 * counts.n_pairs // _SAMPLE_SIZE
        shape = _MAX_TEXT_ITEMS if of_text else len(counts.words), width
        results = counts._blocks.map(partial(_read_block, step, shape, rarities), threads)
        self._sample, self.companions, self.shares = (
            by_word((first, arrays[k]) for first, arrays in results) for k in range(3)
        )
        self.pmi_scale, self.pmi_offset = 1.0, 0.0

    def fit_pmi_scale(self, vectors: np.ndarray, total: float, log_p: np.ndarray) -> None:
        """Compare the dot products with the PMI on the sample of pairs, and drop the sample."""
        sample = vars(self).pop("_sample")
        if not len(sample):
            return
        (i, j), counts = sample[:, :2].astype(np.intp).T, sample[:, 2]
        pmi = np.log(counts) - np.log(total) - log_p[i] - log_p[j]
        parts = np.array_split(np.arange(len(i)), 1 + len(i) * vectors.shape[1] // 2**19)
        dots = np.concatenate([np.einsum("ij,ij->i", vectors[i[k]], vectors[j[k]]) for k in parts])
        # Weighted by the counts, which are capped so that no single pair decides.
        mean = partial(np.average, weights=np.minimum(counts / np.quantile(counts, 0.999), 1))
        pmi_variance, dot_variance = (mean((v - mean(v)) ** 2) for v in (pmi, dots))
        if dot_variance > 1e-6:
            self.pmi_scale = float(np.clip(np.sqrt(pmi_variance / dot_variance), *_PMI_SCALE_RANGE))
        self.pmi_offset = float(mean(pmi) - self.pmi_scale * mean(dots))

    def _complete(self) -> None:
        companions = self.companions
        require(companions.shape == self.shares.shape, "the companions and their shares disagree")
        n_words = max(len(self.row_sums), len(companions))
        is_whole = len(self.row_sums) == n_words or not (companions.size or len(self.row_sums))
        require(is_whole, "the row sums are of other words")
        in_range = companions.min(initial=0) >= -1 and companions.max(initial=0) < n_words
        numbers = self.pmi_scale, self.pmi_offset, self.shares.sum(), self.row_sums.sum()
        require(in_range and np.isfinite(numbers).all(), "the companions are impossible")


def _read_block(
    step: int, shape: tuple[int, int], rarities: np.ndarray, block: RowBlock
) -> tuple[int, Any]:
    """Return a sample of (word, word, count), and each word's companions and their shares."""
    words, lengths = np.arange(block.rows.start, block.rows.stop, dtype=np.int64), block.lengths()
    # Every step-th entry of each row, from a start that varies with the word.
    starts = words * 2_654_435_761 % step
    sizes = np.maximum(lengths - starts + step - 1, 0) // step
    entries = np.repeat(block.indptr[:-1] + starts, sizes) + expand_ranges(0, sizes) * step
    pairs = np.repeat(words, sizes), block.neighbours[entries], block.sums[entries] / block.unit

    shape = int(np.sum(words < shape[0])), shape[1]
    companions, weights = np.full(shape, -1, np.int32), np.zeros(shape)
    if companions.size and np.all(rarities):
        neighbours, counts = np.array(block.neighbours), block.sums.astype(np.float64)
        _keep_highest(block.indptr, neighbours, counts, rarities, companions, weights)
        weights /= np.maximum(weights.max(axis=1, keepdims=True), np.finfo(np.float64).tiny)
    shares = weights.astype(np.float32)
    shares *= np.square(shares)
    shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1)
    return block.first, (np.column_stack(pairs), companions, shares)


@kernel
def _keep_highest(
    indptr: np.ndarray,
    words: np.ndarray,
    counts: np.ndarray,
    rarities: np.ndarray,
    kept: np.ndarray,
    highest: np.ndarray,
) -> None:
    """Write each row's highest ``count * rarity`` in no order, and their words."""
    size = kept.shape[1]
    for row in range(len(kept)):
        scores, n, lowest, bar = highest[row], 0, 0, 0.0
        for at in range(indptr[row], indptr[row + 1]):
            word = words[np.uint64(at)]
            score = counts[np.uint64(at)] * rarities[np.uint32(word)]
            if score > bar:
                place = n if n < size else lowest
                kept[row, place], scores[place] = word, score
                n += 1
                if n >= size:
                    bar = np.inf
                    for k in range(size):
                        lowest, bar = k if scores[k] < bar else lowest, min(scores[k], bar)


class Recommender:
    """Scores items for a basket. It caches what does not depend on the basket.

    `shares` are the items' shares of all occurrences, which stand in where `statistics` has none.
    """

    def __init__(
        self,
        vectors: np.ndarray,
        shares: np.ndarray,
        counts: np.ndarray | None,
        statistics: PairStatistics | None,
    ) -> None:
        n_items = len(vectors)
        self._votes = sparse.csr_array((n_items, n_items), dtype=np.float32)
        self._popularity = paired = shares
        if statistics is not None and statistics.row_sums.any():
            paired = statistics.row_sums / statistics.row_sums.sum()
            # The occurrences only rank the items that were always bought alone.
            self._popularity = (paired + 1e-6 * shares) / (1 + 1e-6)
            is_listed, n_listed = statistics.companions >= 0, len(statistics.companions)
            seen = (statistics.row_sums if counts is None else counts.clip(0))[:n_listed]
            passed_on = (_PASSED_ON * seen / (seen + _HALF_TRUSTED)).astype(np.float32)
            votes = (passed_on[:, None] * statistics.shares)[is_listed]
            parts = votes, statistics.companions[is_listed], offsets_of(is_listed.sum(axis=1))
            self._votes = sparse.csr_array(parts, shape=(n_listed, n_items))
            self._votes.resize(n_items, n_items)
        self._vectors, self._roots = vectors, np.sqrt(paired, dtype=np.float32)
        features = self._features(slice(None))
        gram = (features.T @ features).astype(np.float64)
        self._inverse = np.linalg.inv(gram + _RIDGE * gram.trace() * np.eye(len(gram)))
        self._table = features - self._votes.T @ features

    def _features(self, rows: np.ndarray | slice) -> np.ndarray:
        """Return the items' vectors and a constant, times the root of their popularity."""
        features = np.pad(self._vectors[rows], ((0, 0), (0, 1)), constant_values=1)
        features *= self._roots[rows, None]
        return features

    def best(
        self, basket: np.ndarray, topn: int, among: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the best rows for a basket of distinct rows, and their scores."""
        scores = self._popularity
        if self._roots[basket].any():
            taste = self._inverse @ self._features(basket).sum(axis=0, dtype=np.float64)
            scores = self._table @ taste.astype(np.float32) + self._votes[basket].sum(axis=0)
        is_allowed = np.full(len(scores), among is None)
        if among is not None:
            is_allowed[among] = True
        is_allowed[basket] = False
        rows = np.flatnonzero(is_allowed)
        if topn < len(rows):
            rows = rows[scores[rows] >= np.partition(scores[rows], -topn)[-topn]]
        rows = rows[np.lexsort((-self._popularity[rows], -scores[rows]))[:topn]]
        return rows, np.clip(scores[rows], 0, 1)
