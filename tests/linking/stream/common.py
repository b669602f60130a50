"""A small table, a model fitted on it, and rules for `candidates` and `cannot_link`."""

import numpy as np
import pandas as pd

from sklearn_sglove import LeftLinkClusterer, pairs

KEYS = [pairs.Same("code"), pairs.Same("refers", "code")]
VETO = [pairs.Same("source")]


def records(seed, n=70):
    rng = np.random.default_rng(seed)
    y = rng.integers(9, size=n)
    X = pd.DataFrame(
        {
            "value": y + rng.normal(scale=0.3, size=n),
            "code": np.where(rng.random(n) < 0.2, np.nan, y // 2),
            "refers": rng.integers(9, size=n),
            "source": rng.integers(12, size=n),
        }
    )
    return X, y


def fitted(**options):
    features = [pairs.Difference(["value"]), pairs.Latest("code")]
    model = LeftLinkClusterer(pair_features=features, max_iter=2, random_state=0, **options)
    return model.fit(*records(0))


def far_apart(items, antecedents):
    return np.abs(items["refers"] - antecedents["refers"]) > 5
