"""The link model: from a pair's features to its score, and from scores to probabilities."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from sklearn_sglove._runtime import (
    LANES,
    empty,
    fast_inlined,
    fast_kernel,
    kernel,
    load,
    multiply_add,
    splat,
    store,
)
from sklearn_sglove._storage import Array, Maybe, Stored, require, stored
from sklearn_sglove._tables import Table
from sklearn_sglove.pairs import FeatureSet, Rows

# The hidden units are padded with zeros to a multiple of this: four registers.
UNIT_BLOCK = 4 * LANES
# exp(-40) is lost in a float64 sum that is compared with 1, the mass of the best link.
NEGLIGIBLE = -40.0
# Rounding in a float32 feature.
TOLERANCE = 1e-5
# The rows on which `distance_weights` tries the features.
_N_PROBES = 512


@stored("LinkModel", version=2)
@dataclass(frozen=True, eq=False)
class LinkModel(Stored):
    """Weights, and how their scores compete.

    Attributes
    ----------
    weights : float64 array of shape (n_outputs + 1,)
        The last is the intercept.
    layer : float32 array of shape (n_outputs + 1, width)
        The weights into the hidden units, and in the last row those out of them.
    gamma : float
        The temperature. At 0 only the best link counts.
    dummy : float
        The score of starting a cluster.
    sharpness : float
        The power of the clusters' masses that makes them calibrated probabilities.
    chance : float or None
        If set, the score of a typical link. A cluster's score is then that, plus the sum of what
        its links have above it, over the root of their number.
    """

    weights: np.ndarray
    layer: np.ndarray
    gamma: float = 0.0
    dummy: float = 0.0
    sharpness: float = 1.0
    chance: float | None = None

    _fields: ClassVar[dict[str, Any]] = {
        "weights": Array(np.float64, None),
        "layer": Array(np.float32, None, None),
        "gamma": float,
        "dummy": float,
        "sharpness": float,
        "chance": Maybe(float),
    }

    @classmethod
    def linear(cls, weights: np.ndarray, dummy: float = 0.0) -> "LinkModel":
        """Return a model without hidden units, in which the best link decides."""
        return cls(weights, np.empty((len(weights), 0), np.float32), 0.0, dummy)

    def _complete(self) -> None:
        fits = len(self.layer) == len(self.weights) and self.layer.shape[1] % UNIT_BLOCK == 0
        require(fits, "the hidden layer does not fit the weights")
        require(0 <= self.gamma < np.inf and np.isfinite(self.dummy), "gamma or bias is impossible")

    def __post_init__(self) -> None:
        self._complete()

    @property
    def scale(self) -> float:
        """What a difference of scores is divided by to give log-odds."""
        return self.gamma or 1.0

    def scores(self, values: np.ndarray) -> np.ndarray:
        """Return the score of each pair, given features of shape (n_outputs, n_pairs)."""
        scores = np.empty(values.shape[1])
        score_pairs(values, self.weights, self.layer, scores)
        if not np.isfinite(scores).all():
            raise ValueError("A link's score is not finite. Scale the pair features to about 1.")
        return scores

    def probabilities(
        self, offsets: np.ndarray, scores: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the probability of each link, and that of each item starting a cluster.

        The links of item ``k`` are ``scores[offsets[k]:offsets[k + 1]]``.
        """
        links, starts = np.empty(len(scores)), np.empty(len(offsets) - 1)
        _probabilities(offsets, scores, self.gamma, self.dummy, links, starts)
        return links, starts

    def parts(self, values: np.ndarray) -> np.ndarray:
        """Return what each feature of one pair adds to its score."""
        # A network of rectifiers without biases is linear around any one input.
        inputs, outputs, values = self.layer[:-1], self.layer[-1], values.astype(np.float64)
        return values * (self.weights[:-1] + inputs @ (outputs * (values @ inputs > 0)))


def shift_intercept(weights: np.ndarray, shift: float) -> np.ndarray:
    """Return the weights, intercept last, under which every score is higher by `shift`."""
    return np.append(weights[:-1], weights[-1] + shift)


def distance_weights(features: FeatureSet, table: Table) -> np.ndarray:
    """Return the weights, intercept last, under which a link's score is minus a distance.

    A difference gets -1, a similarity 1, and any other output 0. Where a feature does not say
    which an output is, as a user's function cannot, it is a difference if it only rises from its
    value for a row and its own copy, and a similarity if it only falls.
    """
    rng = np.random.default_rng(0)
    probes = rng.permutation(len(table))[:_N_PROBES]
    encoded = features.encode(table.take(np.repeat(probes, 2)))
    rows = Rows(features).extended(encoded, slice(0, 2 * len(probes)))
    copies = 2 * np.arange(len(probes), dtype=np.int64) + 1
    same = rows.compare(copies, copies - 1).astype(np.float64)
    other = same
    if len(probes) > 1:
        earlier = np.concatenate([[0], rng.integers(copies[1:] - 1)])
        other = rows.compare(copies, earlier).astype(np.float64)

    rises = (other > same + TOLERANCE).any(axis=1)
    falls = (other < same - TOLERANCE).any(axis=1)
    signs = np.where(falls, 1.0, 0.0) - np.where(rises, 1.0, 0.0)
    # An output that never moved here may still move on later rows.
    still = ~rises & ~falls & (np.ptp(same, axis=1) <= TOLERANCE)
    signs[still] = np.where(same[still, 0] > TOLERANCE, 1.0, -1.0)
    directions, closest = np.array([output[1:3] for output in features.outputs]).T
    signs = np.where(np.isnan(directions), signs, directions)
    same = np.where(np.isnan(closest)[:, None], same, closest[:, None])
    return np.append(signs, -np.median((signs[:, None] * same).sum(axis=0)))


@kernel
def to_masses(scores: np.ndarray, n: int, gamma: float, floor: float) -> tuple[float, float]:
    """Turn ``scores[:n]`` into ``exp((score - top) / gamma)``, and return the top and their sum.

    An exponent below `floor` gives 0. At ``gamma=0`` the result is the limit: 1 for the best
    scores, and 0 for the others.
    """
    top = -np.inf
    for link in range(n):
        top = max(top, scores[link])
    total = 0.0
    for link in range(n):
        below = scores[link] - top
        if below == 0:
            scores[link] = 1.0
        elif below > floor * gamma:
            scores[link] = np.exp(below / gamma)
        else:
            scores[link] = 0.0
        total += scores[link]
    return top, total


@kernel
def _probabilities(
    offsets: np.ndarray,
    scores: np.ndarray,
    gamma: float,
    dummy: float,
    links: np.ndarray,
    starts: np.ndarray,
) -> None:
    masses = empty(len(scores) + 1)
    for k in range(len(starts)):
        start, n = offsets[k], offsets[k + 1] - offsets[k]
        for link in range(n):
            masses[link] = scores[start + link]
        masses[n] = dummy
        # Below this, exp gives 0 by itself.
        total = to_masses(masses, n + 1, gamma, -750.0)[1]
        for link in range(n):
            links[start + link] = masses[link] / total
        starts[k] = masses[n] / total


@fast_inlined
def activate(
    values: np.ndarray,
    pair: int,
    layer: np.ndarray,
    active: np.ndarray,
    amounts: np.ndarray,
    units: np.ndarray,
) -> int:
    """Write the input of each hidden unit to `units`, and return the number of non-zero features.

    Most features of a pair are zero. The others go to `amounts`, and their rows' starts in the
    flat `layer` to `active`.
    """
    n = 0
    for output in range(len(values)):
        value = values[output, np.uint64(pair)]
        active[np.uint64(n)], amounts[np.uint64(n)] = output * len(units), value
        n += value != 0
    for c in range(0, len(units), UNIT_BLOCK):
        s0 = s1 = s2 = s3 = splat(0)
        for k in range(n):
            amount, at = splat(amounts[k]), active[k] + c
            s0 = multiply_add(amount, load(layer, at), s0)
            s1 = multiply_add(amount, load(layer, at + LANES), s1)
            s2 = multiply_add(amount, load(layer, at + 2 * LANES), s2)
            s3 = multiply_add(amount, load(layer, at + 3 * LANES), s3)
        store(units, c, s0)
        store(units, c + LANES, s1)
        store(units, c + 2 * LANES, s2)
        store(units, c + 3 * LANES, s3)
    return n


@fast_kernel
def add_hidden_scores(
    values: np.ndarray, start: int, stop: int, layer: np.ndarray, scores: np.ndarray
) -> None:
    """Add the hidden layer's output for the pairs ``start:stop`` to `scores`, from its start."""
    active, amounts = empty(len(values), np.int64), empty(len(values), np.float32)
    units, flat, outputs = empty(layer.shape[1], np.float32), layer.reshape(-1), layer[-1]
    for pair in range(start, stop):
        activate(values, pair, flat, active, amounts, units)
        score = np.float32(0)
        for unit in range(len(units)):
            score += outputs[unit] * (units[unit] if units[unit] > 0 else np.float32(0))
        scores[pair - start] += score


@kernel
def score_pairs(
    values: np.ndarray, weights: np.ndarray, layer: np.ndarray, scores: np.ndarray
) -> None:
    """Write each pair's score.

    A pair's terms are added in one fixed order, so its score is exactly the same in any batch.
    BLAS does not promise that, and a stream's labels would then depend on how it was cut.

    Parameters
    ----------
    values : float32 array of shape (n_outputs, n_pairs)
    weights : float64 array of shape (n_outputs + 1,)
        The last is the intercept.
    layer : float32 array of shape (n_outputs + 1, width)
        The weights into the hidden units, and in the last row those out of them.
    scores : float64 array of shape (n_pairs,)
    """
    for pair in range(len(scores)):
        scores[pair] = weights[-1]
    for output in range(len(values)):
        row = values[output]
        weight = weights[output]
        for pair in range(len(scores)):
            scores[pair] += weight * row[pair]
    if layer.size:
        add_hidden_scores(values, 0, len(scores), layer, scores)
