"""A model ready to label rows: the one path from pairs to labels that every method takes."""

from dataclasses import dataclass

import numpy as np

from sklearn_sglove._threads import Threads
from sklearn_sglove.linking._batches import Batch, Reach, pairs_per_batch
from sklearn_sglove.linking._decoding import decode
from sklearn_sglove.linking._scoring import score_pairs
from sklearn_sglove.pairs._rows import Rows
from sklearn_sglove.pairs._union import FeatureSet


@dataclass(frozen=True)
class Linker:
    """Fitted features, their weights with the intercept last, and the settings of inference."""

    features: FeatureSet
    weights: np.ndarray
    gamma: float
    dummy: float
    window: int | None

    def score(self, rows: Rows, items: np.ndarray, antecedents: np.ndarray) -> np.ndarray:
        """Return the score of each link from an item to the antecedent beside it."""
        scores = np.empty(len(items))
        step = pairs_per_batch(self.features.n_outputs)
        for start in range(0, len(items), step):
            part = slice(start, start + step)
            values = self.features.compute(rows, items[part], antecedents[part])
            score_pairs(values, self.weights, scores[part])
        if not np.isfinite(scores).all():
            raise ValueError("A link's score is not finite. Scale the pair features to about 1.")
        return scores

    def label(
        self,
        rows: Rows,
        reach: Reach,
        items: np.ndarray,
        labels: np.ndarray,
        next_label: int,
        n_jobs: int | None,
    ) -> int:
        """Write the labels of `items`, and return the next unused label.

        `labels` starts at position ``reach.first``. With ``next_label=-1``, every new cluster
        is -1.
        """

        def score_run(run: np.ndarray) -> tuple[Batch, np.ndarray]:
            batch = reach.batch(run)
            return batch, self.score(rows, batch.pair_items(), batch.antecedents)

        runs = list(reach.split(items, pairs_per_batch(self.features.n_outputs)))
        # Scores do not depend on labels, so only the cheap last step has to run in order.
        with Threads(n_jobs if len(runs) > 1 else 1) as threads:
            step = 4 * threads.count
            for start in range(0, len(runs), step):
                for batch, scores in threads.map(score_run, runs[start : start + step]):
                    next_label = decode(
                        *batch, scores, self.gamma, self.dummy, labels, reach.first, next_label
                    )
        return int(next_label)
