"""Learn from ids and answers, and choose the questions whose answers would teach the most.

The network stays as it is. What the user knows fits a linear correction to its log-odds, by
logistic regression under a Gaussian prior. A "no" and a "yes" act alike, and so do the pairs among
rows that have ids. How wide the prior is, the examples decide: they move the weights far only where
some of them foretell others, so a lone mistake changes little.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import expit, softmax

from sklearn_sglove._storage import Array, Stored, require, stored
from sklearn_sglove.linking._records._logistic import fit_logistic
from sklearn_sglove.pairs import IMPLAUSIBLE, FeatureSet

# The prior standard deviations of the scale of the network's log-odds, and of the intercept. A
# freer intercept takes the credit from the columns, and then lifts the strangers in another table.
_SPREAD_OF_NETWORK, _SPREAD_OF_INTERCEPT = 0.3, 1.5
# The multiples of the prior's width that cross-validation weighs, and on how many examples.
_WIDTHS, _N_FOLDS, _MOST_VALIDATED = (0.1, 0.3, 1.0, 2.0), 5, 3000
# By how much each wider prior must lower the loss, to be better by more than chance.
_CHANCE = 1.0
# How many of the examples' outputs are kept, to be fitted again.
_MOST_KEPT = 2**17
# The share of the answers that are taken to be mistakes.
_MISTAKES = 0.05
# The pairs that the questions are chosen among, and how many are chosen in view of each other.
_POOL, _MOST_PLANNED = 1500, 200
# The width of the prior that questions are chosen under. A few answers seldom earn a wider one.
_WIDTH_FOR_QUESTIONS = _WIDTHS[1]
# The log-odds below which a pair hardly counts as typical.
_IN_DOUBT = -3.0
# The evidence from which one column makes a pair worth a question.
_SAYS_MUCH = 1.5


class Examples(NamedTuple):
    """The outputs of some pairs, of shape (n_outputs, n_pairs), and which pairs match."""

    values: np.ndarray
    same: np.ndarray


def usual_weights(features: FeatureSet) -> np.ndarray:
    """Return the weights, intercept last, under which a score is the network's log-odds."""
    return np.array([*(output.usual for output in features.outputs), 0.0])


def _prior_precision(features: FeatureSet) -> np.ndarray:
    spreads = [output.spread for output in features.outputs]
    return np.array([*spreads, _SPREAD_OF_NETWORK, _SPREAD_OF_INTERCEPT]) ** -2.0


def _best_width(
    design: np.ndarray, same: np.ndarray, prior: np.ndarray, precision: np.ndarray
) -> float:
    """Return the width of the prior under which the examples best foretell each other."""
    some = np.arange(0, len(same), len(same) // _MOST_VALIDATED + 1)
    some = some[np.argsort(same[some], kind="stable")]
    losses = _CHANCE * np.arange(len(_WIDTHS))
    for fold in range(min(_N_FOLDS, len(some))):
        held, rest = some[fold::_N_FOLDS], np.delete(some, slice(fold, None, _N_FOLDS))
        for k, width in enumerate(_WIDTHS):
            found = fit_logistic(
                design.take(rest, axis=1), same[rest], prior, precision / width**2, 1
            )
            scores = (design[:, held] * found[:-1, None]).sum(axis=0) + found[-1]
            losses[k] -= np.log(_MISTAKES + expit(np.where(same[held], scores, -scores))).sum()
    # A mean, since a few examples seldom single out one width.
    return float(np.exp((softmax(-losses) * np.log(_WIDTHS)).sum()))


def _fit(
    design: np.ndarray,
    same: np.ndarray,
    prior: np.ndarray,
    precision: np.ndarray,
    n_jobs: int | None,
) -> np.ndarray:
    """Return the likeliest weights under the best width of the prior."""
    if len(same) >= len(design):
        width = _best_width(design, same, prior, precision)
        return fit_logistic(design, same, prior, precision / width**2, n_jobs)
    # A few examples move the weights only within their span, so a wide table is fitted there.
    spreads = precision[:-1] ** -0.5
    basis = design.T * spreads
    for k, own in enumerate(basis):
        own /= np.sqrt((own * own).sum()) + 1e-6
        basis[k + 1 :] -= np.einsum("ij,j->i", basis[k + 1 :], own)[:, None] * own
    coordinates = np.einsum("ij,jk->ik", basis * spreads, design)
    # The prior's own scores are one more output, whose weight is held at 1.
    small = np.vstack([coordinates, np.einsum("j,jk->k", prior[:-1], design)], dtype=np.float32)
    start = np.array([*np.zeros(len(same)), 1, prior[-1]])
    own_precision = np.array([*np.ones(len(same)), 1e9, precision[-1]])
    width = _best_width(small, same, start, own_precision)
    found = fit_logistic(small, same, start, own_precision / width**2, n_jobs)
    return np.append(prior[:-1] + np.einsum("i,ij->j", found[:-2], basis) * spreads, found[-1])


@stored("Certainty")
@dataclass(frozen=True, eq=False)
class Certainty(Stored):
    """How sure a fit is of its weights.

    Attributes
    ----------
    centre : array of shape (n_outputs,)
        The outputs of a typical pair in doubt. A weight acts on the distance from these, so that
        moving it does not also move the intercept.
    precision : array of shape (n_outputs + 2,)
        One over the variance: of each weight, of the scale of the network, and of the intercept.
    values, same : arrays
        The latest `Examples`, which are not yet in `precision`. They are fitted again with the
        next, so that examples teach as much one by one as together.
    change : array of shape (n_outputs + 1,)
        What they have added to the weights.
    """

    centre: np.ndarray
    precision: np.ndarray
    values: np.ndarray
    same: np.ndarray
    change: np.ndarray

    _fields: ClassVar[dict[str, Any]] = {
        **dict.fromkeys(["centre", "precision", "change"], Array(np.float64, None)),
        "values": Array(np.float32, None, None),
        "same": Array(bool, None),
    }

    def _complete(self) -> None:
        n, arrays = len(self.centre), (self.centre, self.values, self.change)
        fits = (len(self.precision), len(self.change)) == (n + 2, n + 1)
        fits &= self.values.shape == (n, len(self.same)) and bool((self.precision > 0).all())
        require(
            fits and all(np.isfinite(each).all() for each in arrays), "the certainty is impossible"
        )

    @classmethod
    def prior(
        cls, features: FeatureSet, values: np.ndarray, scores: np.ndarray, obvious: Examples
    ) -> Self:
        """Return the certainty before any answer, given some pairs' outputs and log-odds.

        The `obvious` examples keep a few mistakes from turning the model upside down.
        """
        weights = expit(scores - _IN_DOUBT)
        centre = (values * weights).sum(axis=1) / max(weights.sum(), 1e-300)
        return cls(centre, _prior_precision(features), *obvious, np.zeros(len(centre) + 1))

    def _design(self, features: FeatureSet, values: np.ndarray) -> np.ndarray:
        """Return the centred outputs, and one more: the network's log-odds."""
        centred = values - self.centre[:, None].astype(np.float32)
        usual = usual_weights(features)[:-1]
        network = (centred[usual != 0] * usual[usual != 0, None]).sum(axis=0)
        return np.vstack([centred, network], dtype=np.float32)

    def learn(
        self, features: FeatureSet, weights: np.ndarray, examples: Examples, n_jobs: int | None
    ) -> tuple[np.ndarray, "Certainty"]:
        """Return the weights after some examples, and the new certainty. The old are the prior."""
        if not len(examples.same):
            return weights, self
        values, same = (
            np.hstack([self.values, examples.values]),
            np.append(self.same, examples.same),
        )
        before, design = weights - self.change, self._design(features, values)
        prior = np.array([*before[:-1], 0, before[-1] + (before[:-1] * self.centre).sum()])
        found = _fit(design, same, prior, self.precision, n_jobs)
        slopes = found[:-2] + found[-2] * usual_weights(features)[:-1]
        weights = np.append(slopes, found[-1] - (slopes * self.centre).sum())
        if values.size <= _MOST_KEPT:
            return weights, Certainty(self.centre, self.precision, values, same, weights - before)
        chances = expit(np.einsum("j,jk->k", found[:-1], design) + found[-1])
        curves = chances * (1 - chances)
        curvature = np.append(np.einsum("jk,jk,k->j", design, design, curves), curves.sum())
        none = values[:, :0].copy(), same[:0]
        return weights, Certainty(self.centre, self.precision + curvature, *none, 0 * weights)

    def rank_questions(
        self,
        features: FeatureSet,
        values: np.ndarray,
        scores: np.ndarray,
        is_known: np.ndarray,
        n: int,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Return up to `n` of the pairs that are not known, the most useful first.

        Each is the pair whose answer would most reduce the doubt about all others, once those
        before it have been answered.
        """
        design = np.vstack([self._design(features, values), np.ones(len(scores), np.float32)]).T
        known, chances = design[is_known], expit(scores[is_known])
        precision = np.diag(_prior_precision(features)) / _WIDTH_FOR_QUESTIONS**2
        precision += known.T @ (known * (chances * (1 - chances) + 0.01)[:, None])
        pairs = np.flatnonzero(~is_known)
        whitening = np.linalg.cholesky(np.linalg.inv(precision)).astype(np.float32)
        design = design[pairs] @ whitening
        chances = expit(scores[pairs] / np.sqrt(1 + np.pi / 8 * (design**2).sum(axis=1)))
        doubts = chances * (1 - chances)
        # Rows that the network rules out, and for which no column says much, are asked about last.
        evidence = values[np.flatnonzero(usual_weights(features) == 1)[:-1]]
        if len(evidence):
            doubts[((scores < IMPLAUSIBLE) & (evidence.max(axis=0) < _SAYS_MUCH))[pairs]] *= 1e-6
        doubts += 1e-15

        # A pool that is drawn by doubt stands for all pairs.
        keys, size = rng.exponential(size=len(pairs)) / doubts, max(_POOL, n)
        pool = np.argsort(keys, kind="stable")[:size]
        drawn = -np.expm1(-doubts[pool] * keys[pool[-1]]) if len(pairs) > size else 1
        design, doubts, shares = design[pool].astype(np.float64), doubts[pool], doubts[pool] / drawn
        chosen: list[int] = []
        # With fewer pairs than weights, the pairs' own span is the smaller space to work in.
        design = np.linalg.qr(design.T)[1].T if len(pool) < design.shape[1] else design
        while len(chosen) < min(n, len(pool)):
            variances = (design**2).sum(axis=1)
            effects = (design @ (design.T @ (design * shares[:, None])) * design).sum(axis=1)
            gains = doubts * effects / (1 + doubts * variances)
            gains[chosen] = -1
            # Rounding keeps a tie from being settled by the last bits of a product.
            ranked = np.argsort(-gains.astype(np.float32), kind="stable")
            k = ranked[0]
            chosen += ranked[
                : 1 if len(chosen) < _MOST_PLANNED else len(pool) - len(chosen)
            ].tolist()
            shrinking = (1 - (1 + doubts[k] * variances[k]) ** -0.5) / max(variances[k], 1e-300)
            design = design - np.outer(design @ design[k], design[k] * shrinking)
        return np.asarray(pairs[pool[chosen[:n]]])
