"""What a fitted estimator knows, beside its public attributes."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from sklearn_sglove._storage import Array, Maybe, Stored, require, stored
from sklearn_sglove._tables import Schema
from sklearn_sglove.linking._learning._from_labels import Training
from sklearn_sglove.linking._rules import Rules
from sklearn_sglove.linking._state._document import Document
from sklearn_sglove.pairs import FeatureSet


@stored("Fitted", version=2)
@dataclass(frozen=True, eq=False)
class Fitted(Stored):
    """The fitted features, the hidden layer, the state of learning and the running stream.

    The linear weights are not here: they are `coef_` and `intercept_`, which a user may assign.
    """

    schema: Schema
    features: FeatureSet
    names: list[str]
    keys: Rules
    vetoes: Rules
    layer: np.ndarray
    training: Training
    stream: Document | None

    _fields: ClassVar[dict[str, Any]] = {
        "schema": Schema,
        "features": FeatureSet,
        "names": list,
        "keys": Rules,
        "vetoes": Rules,
        "layer": Array(np.float32, None, None),
        "training": Training,
        "stream": Maybe(Document),
    }

    def _complete(self) -> None:
        fits = len(self.names) == len(self.features.outputs) == len(self.layer) - 1
        require(fits, "the names or the hidden layer do not fit the pair features")

    def following(self, candidates: Any, cannot_link: Any) -> "Fitted":
        """Return the same, with the rules that these parameters now ask for."""
        keys = self.keys.following(candidates, self.schema.blank)
        return replace(
            self, keys=keys, vetoes=self.vetoes.following(cannot_link, self.schema.blank)
        )

    def weights(self, coef: Any, intercept: Any) -> np.ndarray:
        """Return a copy of `coef_` with `intercept_` last, if they fit the features."""
        coef, intercept = np.asarray(coef, np.float64), np.asarray(intercept, np.float64)
        weights = np.append(coef, intercept)
        if coef.size != len(self.names) or intercept.size != 1 or not np.isfinite(weights).all():
            raise ValueError(
                f"coef_ must hold {len(self.names)} finite numbers, one for each pair feature, and "
                f"intercept_ one. They have the shapes {coef.shape} and {intercept.shape}."
            )
        return weights
