"""A model ready to label rows: the one path from pairs to labels that every method takes."""

from dataclasses import dataclass

import numpy as np

from sklearn_sglove._runtime import Threads
from sklearn_sglove.linking._batches import Batch, Reach, pairs_per_batch
from sklearn_sglove.linking._decoding import decode
from sklearn_sglove.linking._links import LinkRecorder
from sklearn_sglove.linking._members import Members
from sklearn_sglove.linking._model import score_pairs
from sklearn_sglove.pairs._rows import Rows
from sklearn_sglove.pairs._union import FeatureSet


@dataclass(frozen=True)
class Linker:
    """Fitted features, their weights, and the settings of inference. See `score_pairs`."""

    features: FeatureSet
    weights: np.ndarray
    layer: np.ndarray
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
            score_pairs(values, self.weights, self.layer, scores[part])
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
        members: Members | None,
        recorder: LinkRecorder | None,
        n_jobs: int | None,
    ) -> int:
        """Write the labels of `items`, and return the next unused label.

        `labels` starts at position ``reach.first``. With ``next_label=-1``, every new cluster
        is -1. `members` is needed, and kept up to date, where there is a `cannot_link`.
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
                    if members is None:
                        next_label = self._decode(batch, scores, labels, reach.first, next_label)
                    else:
                        next_label = self._decode_allowed(
                            rows, reach, batch, scores.copy(), labels, next_label, members
                        )
                    if recorder is not None:
                        recorder.record(batch, scores, labels, reach.first)
        if members is not None:
            members.extend(labels, reach.first, reach.end)
        return next_label

    def _decode(
        self, batch: Batch, scores: np.ndarray, labels: np.ndarray, first: int, next_label: int
    ) -> int:
        return int(decode(*batch, scores, self.gamma, self.dummy, labels, first, next_label))

    def _decode_allowed(
        self,
        rows: Rows,
        reach: Reach,
        batch: Batch,
        scores: np.ndarray,
        labels: np.ndarray,
        next_label: int,
        members: Members,
    ) -> int:
        """Decode row by row, and choose again whenever `cannot_link` forbids the choice."""
        first, memory = reach.first, self.window if reach.matching is None else None
        for k, item in enumerate(batch.items.tolist()):
            one = Batch(batch.items[k : k + 1], batch.offsets[k : k + 2], batch.antecedents)
            while True:
                after = self._decode(one, scores, labels, first, next_label)
                label = int(labels[item - first])
                if label == next_label:
                    break
                members.extend(labels, first, min(item, reach.end))
                if not self.features.forbids(rows, item, members.of(label, memory)):
                    break
                own = slice(*one.offsets)
                scores[own][labels[batch.antecedents[own] - first] == label] = -np.inf
            next_label = after
        return next_label
