"""Find a column that by the user's answers decides a match alone, though the table says otherwise.

Where rows are events, such as a firm's patents, they share the firm's name and little else. A table
cannot show that this is the wanted grouping, and a few answers can.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from sklearn_sglove.linking._link_model import LinkModel
from sklearn_sglove.pairs import FeatureSet

AGREES = 0.7
"""The likeness from which two cells agree."""
UNLIKELY = 0.1
"""The probability below which the model is sure that two rows differ."""
_LEAST_PAIRS, _LEAST_SHARE = 3, 0.3
# How many confirmed pairs one refuted pair outweighs.
_REFUTATION = 4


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
