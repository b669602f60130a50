"""Rank items by how likely they are to join a basket, and keep the counts that this needs.

Each item of the basket casts one vote, spread over all others by popularity and PMI, and two more
over its *companions*, the items with which it was seen most. The scores of a basket sum to about 1.
"""

from functools import partial
from typing import Any, ClassVar

import numpy as np

from sklearn_sglove._runtime import Threads, expand_ranges, kernel
from sklearn_sglove._storage import Array, Stored, require, stored
from sklearn_sglove.cooccurrence import CooccurrenceBlocks, RowBlock, by_word
from sklearn_sglove.embedding._vectors._search import replace_lowest

_COMPANIONS = 30
# About this many pairs are sampled to measure how far the dot products understate the PMI.
_SAMPLE_SIZE = 50_000
# Beyond these scales, the vectors say too little for their spread to mean anything.
_PMI_SCALE_RANGE = 0.5, 4.0
# For vectors whose counts are not known.
_DEFAULT_PMI_SCALE = 1.5
# Rankings are better with odds that are sharper than the true ones and favour bestsellers less.
_SHARPNESS = 2.0
_POPULARITY_POWER = 0.7
_COMPANION_VOTES = 2.0
# Votes are spread over this many items that suit the whole basket, and over the companions.
_SHORTLIST = 500
# Basket items whose votes are computed at a time.
_BATCH = 64


@stored("Pairings", version=2)
class PairStatistics(Stored):
    """What vectors keep of the counts that they were fitted on.

    ``pmi_offset + pmi_scale * dot`` has the mean and the spread of the PMI in those counts.
    """

    _fields: ClassVar[dict[str, Any]] = {
        "pmi_scale": float,
        "pmi_offset": float,
        "companions": Array(np.int32, None, None),  # for each word, padded with -1
        "shares": Array(np.float32, None, None),  # of the companions; a row sums to 1 or 0
        "row_sums": Array(np.float64, None),  # of the pair counts; empty without companions
    }
    _maps_arrays = True

    def __init__(self, counts: CooccurrenceBlocks, with_companions: bool, threads: Threads) -> None:
        """Read the counts before the fit, which may use them up. Call `fit_pmi_scale` after it."""
        width = min(_COMPANIONS, len(counts.words) - 1) if with_companions else 0
        self.row_sums = counts._row_sums(threads) if width else np.empty(0)
        rarities = np.maximum(self.row_sums, np.finfo(np.float64).tiny) ** -0.5
        step = 1 + 2 * counts.n_pairs // _SAMPLE_SIZE
        results = counts._blocks.map(partial(_read_block, step, width, rarities), threads)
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
        require(len(self.row_sums) in (0, len(companions)), "the row sums are of other words")
        in_range = companions.min(initial=0) >= -1 and companions.max(initial=0) < len(companions)
        numbers = self.pmi_scale, self.pmi_offset, self.shares.sum(), self.row_sums.sum()
        require(in_range and np.isfinite(numbers).all(), "the companions are impossible")


def _read_block(step: int, width: int, rarities: np.ndarray, block: RowBlock) -> tuple[int, Any]:
    """Return a sample of (word, word, count), and each word's companions and their shares."""
    words, lengths = np.arange(block.rows.start, block.rows.stop, dtype=np.int64), block.lengths()
    # Every step-th entry of each row, from a start that varies with the word.
    starts = words * 2_654_435_761 % step
    sizes = np.maximum(lengths - starts + step - 1, 0) // step
    entries = np.repeat(block.indptr[:-1] + starts, sizes) + expand_ranges(0, sizes) * step
    pairs = np.repeat(words, sizes), block.neighbours[entries], block.sums[entries] / block.unit

    companions, weights = np.full((len(words), width), -1, np.int32), np.zeros((len(words), width))
    if width and np.all(rarities):
        scores = block.counts() * rarities[block.neighbours]
        _keep_highest(block.indptr, np.array(block.neighbours), scores, companions, weights)
        weights = np.square(weights / np.maximum(weights[:, :1], np.finfo(np.float64).tiny))
        weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1)
    return block.first, (np.column_stack(pairs), companions, weights.astype(np.float32))


@kernel
def _keep_highest(
    indptr: np.ndarray, words: np.ndarray, scores: np.ndarray, kept: np.ndarray, highest: np.ndarray
) -> None:
    """Write each row's highest positive scores in descending order, and their words."""
    size = kept.shape[1]
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            if scores[entry] > highest[row, 0]:
                replace_lowest(kept, highest, row, size, words[entry], scores[entry])
        for last in range(size - 1, 0, -1):  # heapsort
            word, score = kept[row, last], highest[row, last]
            kept[row, last], highest[row, last] = kept[row, 0], highest[row, 0]
            replace_lowest(kept, highest, row, last, word, score)


class Recommender:
    """Scores items for a basket. It caches what does not depend on the basket."""

    def __init__(self, vectors: np.ndarray, counts: Any, statistics: PairStatistics | None) -> None:
        # With no counts, words are in order of frequency, which Zipf's law turns into shares.
        counts = 1 / np.arange(1, len(vectors) + 1) if counts is None else counts.astype(np.float64)
        if statistics is not None and len(statistics.row_sums):
            # The word counts only rank the items that were always bought alone.
            shares = counts / max(counts.sum(), 1)
            counts = statistics.row_sums / statistics.row_sums.sum() + 1e-6 * shares
        counts = np.maximum(counts, np.finfo(np.float64).tiny)
        self._popularity = counts / counts.sum()
        self._log_prior = (_POPULARITY_POWER * np.log(counts)).astype(np.float32)
        self._vectors, self._statistics = vectors, statistics
        pmi_scale = statistics.pmi_scale if statistics else _DEFAULT_PMI_SCALE
        self._scale = np.float32(_SHARPNESS * pmi_scale)

    def best(
        self, basket: np.ndarray, topn: int, among: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the best rows for a basket of distinct rows, and their scores."""
        if len(basket):
            rows, scores = self._votes(basket, max(_SHORTLIST, topn) + len(basket), among)
        else:
            rows, scores = np.arange(len(self._vectors)), self._popularity
        kept = np.flatnonzero(~np.isin(rows, basket) & (among is None or np.isin(rows, among)))
        kept = kept[_highest(scores[kept], topn)]
        order = np.lexsort((rows[kept], -self._popularity[rows[kept]], -scores[kept]))[:topn]
        return rows[kept[order]], scores[kept[order]]

    def _votes(
        self, basket: np.ndarray, size: int, among: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows that can be among the best, in ascending order, and their scores."""
        own = self._scale * self._vectors[basket]
        rough = self._vectors @ own.mean(axis=0) + self._log_prior
        likely = (
            np.argpartition(rough, -size)[-size:] if size < len(rough) else np.arange(len(rough))
        )
        companions, shares = np.empty(0, np.int32), np.empty(0, np.float32)
        if self._statistics is not None:
            companions, shares = (
                self._statistics.companions[basket],
                self._statistics.shares[basket],
            )
            companions, shares = companions[companions >= 0], shares[companions >= 0]
        # Votes are normalised over the shortlist alone, so that `among` changes no score.
        shortlist = np.union1d(likely, companions)
        rows = (
            shortlist
            if among is None
            else np.union1d(shortlist, among[_highest(rough[among], size)])
        )
        counted = slice(None) if among is None else np.searchsorted(rows, shortlist)

        candidates, prior = self._vectors[rows], self._log_prior[rows]
        scores = np.zeros(len(rows))
        for first in range(0, len(basket), _BATCH):
            voters = basket[first : first + _BATCH]
            odds = own[first : first + _BATCH] @ candidates.T + prior
            # An item does not vote for itself.
            places = np.minimum(np.searchsorted(rows, voters), len(rows) - 1)
            is_listed = np.flatnonzero(rows[places] == voters)
            odds[is_listed, places[is_listed]] = -1e30
            odds -= odds[:, counted].max(axis=1, keepdims=True)
            # The floor keeps clear of subnormal numbers, which are slow.
            np.exp(np.clip(odds, -80, 0, out=odds), out=odds)
            scores += (1 / odds[:, counted].sum(axis=1)) @ odds
        scores += _COMPANION_VOTES * np.bincount(
            np.searchsorted(rows, companions), shares, len(rows)
        )
        return rows, scores / (len(basket) + _COMPANION_VOTES * shares.sum())


def _highest(scores: np.ndarray, n: int) -> np.ndarray:
    """Return the places of the `n` highest scores, and of all that tie with the last."""
    if n >= len(scores):
        return np.arange(len(scores))
    return np.flatnonzero(scores >= np.partition(scores, -n)[-n])
