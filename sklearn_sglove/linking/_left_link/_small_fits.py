"""Correct the weights of a fit on few labelled rows.

Learning stops once the training rows are told apart. Among a few entities, no two different ones
are much alike, so the *cutoff*, the score above which a row links, stays too low for a larger
table. And where the labels miss true matches, the last few steps decide on which side of the cutoff
all matches fall.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sklearn_sglove._runtime import reduce_ranges
from sklearn_sglove.linking._stream._link_model import LinkModel, shift_intercept

MAX_ROWS = 2000
"""A fit on more labelled rows is left as it is."""
# The correction fades out between these numbers of rows, and of entities with several rows.
_FEW_ROWS, _FEW_ENTITIES = (300, 500), (25, 100)
# Fewer right or wrong links than this tell nothing.
_LEAST_LINKS = 8
# A fit whose links have less than this share of the best F1 has stopped at a bad moment.
_POOR = 0.85
# The share of the best F1 on the training rows that a raised cutoff must keep.
_KEPT = 0.93
# Labels under which no cutoff reaches this F1 are taken to miss matches.
_CLEAN = 0.85

Examples = Callable[[], Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]]]
"""Gives batches of pairs: their features, whether each is right, and the bounds of each row's."""


class _Best(NamedTuple):
    """Each row's best right and wrong score, or minus infinity, and its share of right links."""

    right: np.ndarray
    wrong: np.ndarray
    chance: np.ndarray

    @classmethod
    def of(cls, model: LinkModel, examples: Examples) -> "_Best":
        parts = [np.empty((3, 0))]
        for values, gold, offsets in examples():
            counts, scores = np.diff(offsets), model.scores(values)
            right, wrong = (
                reduce_ranges(np.maximum, np.where(side, scores, -np.inf), offsets)
                for side in (gold, ~gold)
            )
            chance = reduce_ranges(np.add, gold.astype(np.int64), offsets) / counts[counts > 0]
            parts.append(np.array([right, wrong, chance]))
        return cls(*np.concatenate(parts, axis=1))

    def is_telling(self) -> bool:
        """Tell whether best links are right far more often than by chance, and could be wrong."""
        n_right, n_wrong = (self.right > self.wrong).sum(), np.isfinite(self.wrong).sum()
        return bool(n_right >= 3 * self.chance.sum() and min(n_right, n_wrong) >= _LEAST_LINKS)

    def f1(self, cutoffs: np.ndarray) -> np.ndarray:
        """Return the F1 of the rows' best links, if those above each of `cutoffs` are taken."""
        tops = np.maximum(self.right, self.wrong)
        taken, right = (
            len(scores) - np.sort(scores).searchsorted(cutoffs, side="right")
            for scores in (tops, tops[self.right > self.wrong])
        )
        return 2 * right / (taken + np.isfinite(self.right).sum())

    def cutoffs(self) -> np.ndarray:
        """Return a rising score between each two best links."""
        tops = np.unique(np.maximum(self.right, self.wrong))
        return (tops[1:] + tops[:-1]) / 2

    def gap(self) -> tuple[float, float, np.ndarray]:
        """Return a typical wrong score, how far above it a right one is, and two spreads.

        They are that of the right scores, and that of both kinds added up.
        """
        right, wrong = (scores[np.isfinite(scores)] for scores in (self.right, self.wrong))
        # A wrong link that is as good as the right ones is likely a match that the labels miss.
        if (is_low := wrong < np.quantile(right, 0.25)).any():
            wrong = wrong[is_low]
        low = float(np.median(wrong))
        spreads = [np.ptp(np.quantile(scores, [0.16, 0.84])) for scores in (right, wrong)]
        return low, float(np.median(right)) - low, np.cumsum(spreads)


def corrected(
    model: LinkModel,
    examples: Examples,
    sizes: np.ndarray,
    distance: Callable[[], np.ndarray] | None,
) -> LinkModel:
    """Return the model, corrected as far as its training pairs call for.

    `sizes` are those of the labelled clusters. `distance` gives the weights of a fit without
    labels, where a model may lean on those.
    """
    best = _Best.of(model, examples)
    if not best.is_telling() or not len(cutoffs := best.cutoffs()):
        return model
    counts = (sizes.sum(), _FEW_ROWS), ((sizes > 1).sum(), _FEW_ENTITIES)
    doubt = min(float(np.interp(count, bounds, (1, 0))) for count, bounds in counts)
    if distance is None or not doubt:
        f1 = best.f1(cutoffs)
        is_poor = best.f1(np.zeros(1))[0] < _POOR * f1.max()
        return _with_cutoff(model, cutoffs[f1.argmax()]) if is_poor else model
    model = _blended(model, best, LinkModel.linear(distance()), examples, doubt)
    return _with_cutoff(model, _cautious_cutoff(_Best.of(model, examples), doubt))


def _cautious_cutoff(best: _Best, doubt: float) -> float:
    """Return a cutoff up to half way from wrong links to right ones, that loses few right ones."""
    low, gap, _ = best.gap()
    wanted = doubt * max(low + gap / 2, 0)
    cutoffs = np.append(best.cutoffs(), wanted)
    f1 = best.f1(cutoffs)
    if f1.max() < _CLEAN:
        # Such labels press all scores together, so that 0 tells nothing.
        wanted = max(wanted, cutoffs[f1.argmax()])
    good = cutoffs[f1 >= _KEPT * f1.max()]
    return float(good[np.abs(good - wanted).argmin()])


def _blended(
    model: LinkModel, best: _Best, distance: LinkModel, examples: Examples, doubt: float
) -> LinkModel:
    """Mix in the distance, the more the better it parts right links from wrong ones."""
    low, gap, spread = best.gap()
    other_low, other_gap, other_spread = _Best.of(distance, examples).gap()
    if min(gap, other_gap) <= 0:
        return model
    # Learning has pressed the model's own wrong scores together, which flatters it. So the
    # distance gets the larger of the shares that the two spreads give.
    noise, other_noise = (spread / gap) ** 4, (other_spread / other_gap) ** 4
    share = doubt * (noise / np.maximum(noise + other_noise, 1e-12)).max()
    # On the model's scale, typical right and wrong links keep their scores.
    scaled = distance.weights * (gap / other_gap)
    scaled[-1] += low - other_low * gap / other_gap
    return replace(model, weights=(1 - share) * model.weights + share * scaled)


def _with_cutoff(model: LinkModel, cutoff: float) -> LinkModel:
    """Return the model in which the score `cutoff` has become 0."""
    return replace(model, weights=shift_intercept(model.weights, -cutoff))
