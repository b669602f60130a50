"""Two rules by which a few answers overrule what a table suggests.

`find_decisive` finds a column that alone decides a match. Where rows are events, such as a firm's
patents, they share the firm's name and little else, and only answers can show that this is the
wanted grouping.

`lenient` learns that the user wants larger clusters. A model that is fitted to its own clusters
takes any two of them for different things, and a few answers weigh little against that. Yet if
nearly every such split that was asked about is wrong, so are most of the others.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from sklearn_sglove.linking._records._merging import Members
from sklearn_sglove.linking._records._whole_table import WholeTable
from sklearn_sglove.linking._stream._answers import Answers, required_clusters
from sklearn_sglove.linking._stream._link_model import LinkModel, shift_intercept
from sklearn_sglove.linking._stream._questions import AGREES, UNLIKELY
from sklearn_sglove.pairs import FeatureSet

_LEAST_PAIRS, _LEAST_SHARE = 3, 0.3
# How many confirmed pairs one refuted pair outweighs.
_REFUTATION = 4
_SHIFTS = np.linspace(0, 5, 21)
_N_SAMPLED, _THRESHOLD = 64, 0.4
# The share of answers that are taken to be mistakes.
_MISTAKES = 0.05
# How many splits the answers must reject at least, and what share of those that were asked about.
_LEAST_CLOSED, _LEAST_REJECTED_SHARE = 8, 0.75


@dataclass(frozen=True)
class DecisiveColumn:
    """Scores a pair as `model` does, but as a match where one column agrees."""

    features: FeatureSet
    signs: np.ndarray
    column: int
    model: LinkModel

    def scores(self, values: np.ndarray) -> np.ndarray:
        agrees = self.features.agreements(values, self.signs)[self.column].likeness >= AGREES
        return np.where(agrees, 3.0, np.minimum(self.model.scores(values), 0))


def find_decisive(
    features: FeatureSet, signs: np.ndarray, model: LinkModel, values: np.ndarray, same: np.ndarray
) -> DecisiveColumn | None:
    """Return the column that explains the matches which `model` misses, if it misses many.

    `values` holds the features of the pairs that the user knows, and `same` their answers.
    """
    is_unlikely = model.scores(values) < logit(UNLIKELY)
    missed = same & is_unlikely
    if missed.sum() < max(_LEAST_PAIRS, _LEAST_SHARE * same.sum()):
        return None
    merits = []
    for agreement in features.agreements(values, signs):
        agrees = agreement.likeness >= AGREES
        explains_most = 2 * (agrees & missed).sum() > missed.sum()
        merit = (agrees & missed).sum() - _REFUTATION * (agrees & is_unlikely & ~same).sum()
        merits.append(merit * explains_most)
    if max(merits, default=0) < _LEAST_PAIRS:
        return None
    return DecisiveColumn(features, signs, int(np.argmax(merits)), model)


def lenient(table: WholeTable, learn: Callable[[WholeTable], LinkModel]) -> LinkModel | None:
    """Return the table's own model with a higher intercept, if by the answers it splits too much.

    `learn` is given the table without its answers.
    """
    answers = table.answers
    if answers.same.sum() < _LEAST_CLOSED:
        return None
    unaided = copy(table)
    unaided.answers = Answers.from_triples()
    unaided.required = required_clusters(unaided.answers, table.ids)
    model = learn(unaided)
    probabilities = table.probabilities(table.pairs, table.scores(table.pairs, model))
    labels = unaided.cluster(table.pairs, probabilities, _THRESHOLD, model, learning=True)
    a, b = labels[answers.later], labels[answers.earlier]
    a, b, same = (each[a != b] for each in (a, b, answers.same))
    if same.sum() < _LEAST_CLOSED:
        return None
    gaps, pairs = Members(labels).across(a, b, _N_SAMPLED)
    scores = table.scores(pairs, model)

    means = np.array([np.bincount(gaps, expit(scores + shift)) for shift in _SHIFTS])
    means = means / np.bincount(gaps)
    likelihoods = _MISTAKES + (1 - 2 * _MISTAKES) * np.where(same, means, 1 - means)
    best = np.argmax(np.log(likelihoods).sum(axis=1) - _SHIFTS**2 / 2)
    # A split that would remain anyway says nothing against the shift.
    if same[same | (means[best] > UNLIKELY)].mean() < _LEAST_REJECTED_SHARE:
        return None
    return LinkModel.linear(shift_intercept(model.weights, _SHIFTS[best]))
