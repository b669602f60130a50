"""A first guess at which pairs match, with no labels: Fellegi and Sunter's model, fitted by EM."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from sklearn_sglove.pairs import FeatureSet

# A column's level of agreement is 0 where it is missing, and otherwise 1 and more by these edges.
_EDGES = [0.3, 0.5, 0.7, 0.85, 1.0]
_N_LEVELS = len(_EDGES) + 2
# How two rows of one thing usually agree, from not at all to exactly.
_USUAL = np.array([0, 0.06, 0.04, 0.04, 0.06, 0.15, 0.65])
_USUAL_OF_MEASURES = np.array([0, 0.03, 0.15, 0.3, 0.25, 0.22, 0.05])
# And how unrelated rows do, as counts, for a table that is too small to show it.
_CHANCE = np.array([0, 400, 40, 5, 1, 0.5, 4])
_CHANCE_OF_MEASURES = np.array([0, 90, 48, 36, 16, 8, 2])
# The belief about matches counts as so many for each row. Otherwise, in a table with few of them,
# EM takes any two columns that go together, such as town and postcode, for the sign of a match.
_BELIEF = 0.5
_STEPS = 25
_NO_MATCH = -20.0


class Levels(NamedTuple):
    """Each column's level for some pairs, and the summed rarity of the values that are equal."""

    codes: np.ndarray
    rarity: np.ndarray


class AgreementModel:
    """Log-odds of a match as a sum over columns, from how much likelier each level is in a match.

    `signs` says which way each output points, for the features that do not describe columns.
    `chance` holds the features of random pairs.
    """

    def __init__(self, features: FeatureSet, signs: np.ndarray, chance: np.ndarray) -> None:
        self._features, self._signs = features, signs
        agreements = features.agreements(chance, signs)
        believed = [_CHANCE_OF_MEASURES if each.is_measure else _CHANCE for each in agreements]
        counts = _count(self._levels(chance).codes, None) + np.reshape(believed, (-1, _N_LEVELS))
        self._by_chance = counts / counts[:, 1:].sum(axis=1, keepdims=True)
        # Where a value's own rarity is known, it takes the place of the chance of being equal.
        self._by_chance[[each.rarity is not None for each in agreements], -1] = 1
        usual = [_USUAL_OF_MEASURES if each.is_measure else _USUAL for each in agreements]
        self._usual = self._in_matches = np.reshape(usual, (-1, _N_LEVELS))
        self._prior = 0.0

    def _levels(self, values: np.ndarray) -> Levels:
        """Return the levels of pairs, given their features."""
        agreements = self._features.agreements(values, self._signs)
        codes, rarity = (
            np.empty((len(agreements), values.shape[1]), np.uint8),
            np.zeros(values.shape[1]),
        )
        for row, each in zip(codes, agreements, strict=True):
            row[:] = (1 + sum(each.likeness >= np.float32(edge) for edge in _EDGES)) * ~each.missing
            rarity += 0 if each.rarity is None else each.rarity
        return Levels(codes, rarity)

    def scores(self, values: np.ndarray) -> np.ndarray:
        """Return the log-odds that each pair is one thing, given their features."""
        return self._scores(self._levels(values))

    def _scores(self, levels: Levels) -> np.ndarray:
        evidence = np.zeros_like(self._in_matches)
        evidence[:, 1:] = np.log(self._in_matches[:, 1:] / self._by_chance[:, 1:])
        scores = self._prior + levels.rarity
        for column, codes in zip(evidence, levels.codes, strict=True):
            scores += column.take(codes)
        if len(levels.codes):
            # In a tiny table, the prior alone would join rows that have no column to compare.
            scores[~levels.codes.any(axis=0)] = _NO_MATCH
        return scores

    def fit(
        self, values: np.ndarray, shares: np.ndarray, n_rows: int, pairs_per_row: float
    ) -> None:
        """Fit to the candidates of `n_rows` rows, each of which counts for its `shares`.

        The prior is the share of matches among all pairs, not among the candidates.
        """
        levels, n_matches = self._levels(values), 0.5 * n_rows
        for _ in range(_STEPS):
            # A few rows are taken for part of a larger table, or any two would be likely to match.
            share = (n_matches + 2) / (n_rows * pairs_per_row + 100)
            self._prior = float(logit(min(share, 0.5)))
            weights = shares * expit(self._scores(levels))
            counts = _count(levels.codes, weights) + max(_BELIEF * n_rows, 10) * self._usual
            self._in_matches = counts / counts[:, 1:].sum(axis=1, keepdims=True)
            n_matches = weights.sum()


def _count(codes: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    counts = [np.bincount(row, weights, _N_LEVELS) for row in codes]
    return np.reshape(counts, (-1, _N_LEVELS))
