"""The way of a row: encoded, paired with its candidates, scored, and given a label."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from sklearn_sglove._runtime import in_waves
from sklearn_sglove._storage import Stored, require, stored
from sklearn_sglove._tables import Table
from sklearn_sglove.linking._bridges import note_bridges
from sklearn_sglove.linking._candidates import Batch, Candidates, Reach, check_size, pairs_per_batch
from sklearn_sglove.linking._constraints import Constraints
from sklearn_sglove.linking._decoding import LeftToRight
from sklearn_sglove.linking._link_model import LinkModel
from sklearn_sglove.linking._placement import LinkRecorder
from sklearn_sglove.linking._state._clusters import Clusters
from sklearn_sglove.linking._state._document import Document
from sklearn_sglove.pairs import FeatureSet, Rows, Visibility


@stored("Engine")
@dataclass(frozen=True, eq=False)
class Engine(Stored):
    """A fitted model under the settings of inference. It changes no document that it is given."""

    features: FeatureSet
    model: LinkModel
    candidates: Candidates
    vetoes: FeatureSet

    _fields: ClassVar[dict[str, Any]] = {
        "features": FeatureSet,
        "model": LinkModel,
        "candidates": Candidates,
        "vetoes": FeatureSet,
    }
    _derived = ("_all",)
    _all: FeatureSet = field(init=False)

    def _complete(self) -> None:
        fits = len(self.model.weights) == len(self.features.outputs) + 1
        require(fits, "the weights do not fit the pair features")
        vars(self)["_all"] = self.features.joined(self.candidates.rules, self.vetoes)

    def __post_init__(self) -> None:
        self._complete()

    def check_size(self, n_rows: int) -> None:
        """Refuse a document whose pairs are too many to finish."""
        check_size(n_rows, self.candidates.window, bool(self.candidates.rules))

    def encode(self, table: Table) -> list[Any]:
        """Do the work that depends on each row alone."""
        return self._all.encode(table)

    def new_document(self, first_label: int = 0) -> Document:
        """Return a document without rows, which will issue no label below `first_label`."""
        return Document(Rows(self._all), Clusters(next_label=first_label))

    def adopt(self, document: Document) -> Document:
        """Return a document whose rows were encoded for these features, or for more."""
        rows = document.rows.for_features(self._all)
        if rows is None:
            raise ValueError(
                "`candidates` or `cannot_link` has a new feature, which was not computed for the "
                "rows that the estimator keeps. Fit again, or add those rows to a new `stream()`."
            )
        return replace(document, rows=rows)

    def score(self, document: Document, items: np.ndarray, antecedents: np.ndarray) -> np.ndarray:
        """Return the score of each link from an item to the antecedent beside it."""
        # Half a batch at a time is memory that the allocator keeps, and does not map anew.
        step = max(pairs_per_batch(len(self.features.outputs)) // 2, 1)
        if len(items) <= step:
            return self.model.scores(document.rows.compare(items, antecedents, self.features))
        parts = [slice(start, start + step) for start in range(0, len(items), step)]
        return np.concatenate([self.score(document, items[at], antecedents[at]) for at in parts])

    def reach(self, document: Document, end: int | None = None) -> Reach:
        """Return what the rows of a document are compared with."""
        return self.candidates.reach(document, len(self.features.outputs), end)

    def scored(
        self, document: Document, items: np.ndarray, n_jobs: int | None, end: int | None = None
    ) -> Iterator[tuple[Batch, np.ndarray]]:
        """Yield the candidate pairs of `items` with their scores, in order. Decides nothing."""
        reach = self.reach(document, end)

        def score(run: np.ndarray) -> tuple[Batch, np.ndarray]:
            batch = reach.batch(run)
            return batch, self.score(document, batch.pair_items(), batch.antecedents)

        return in_waves(score, list(reach.split(items)), n_jobs)

    def place(
        self, document: Document, start: int, n_jobs: int | None, links: LinkRecorder | None = None
    ) -> Document:
        """Return the document with labels for the waiting rows, which start at position `start`."""
        clusters = document.clusters
        items = start + np.flatnonzero(clusters.labels[start - document.first :] < 0)
        decoder = self._decide(document, items, len(document), clusters.next_label, n_jobs, links)
        if decoder.next_label != clusters.next_label:
            clusters = replace(clusters, next_label=decoder.next_label)
        members = [decoder.constraints] if self.vetoes else []
        return Document(document.rows, clusters, document.n_kept, members)

    def detached(
        self,
        document: Document,
        encoded: list[Any],
        n_rows: int,
        n_jobs: int | None,
        quiet: bool = False,
    ) -> tuple[Document, np.ndarray]:
        """Return a draft in which each of some rows comes next, and their positions in it."""
        end = len(document)
        self.check_size(end - document.first)
        draft = document.extended(encoded, slice(0, n_rows), None, Visibility.STORED, n_jobs)
        items = np.arange(end, end + n_rows, dtype=np.int64)
        if not quiet:
            self.candidates.warn_of_cuts([self.candidates.cut_rules(draft, items, end)])
        return draft, items

    def peek(
        self,
        document: Document,
        encoded: list[Any],
        n_rows: int,
        n_jobs: int | None,
        links: LinkRecorder | None = None,
        quiet: bool = False,
    ) -> np.ndarray:
        """Return the cluster that each row would join if it came next, or -1 for a new one."""
        draft, items = self.detached(document, encoded, n_rows, n_jobs, quiet)
        decoder = self._decide(draft, items, len(document), -1, n_jobs, links)
        if self.vetoes:
            document.members.append(decoder.constraints)
        return draft.clusters.labels[-n_rows:].copy()

    def _decide(
        self,
        document: Document,
        items: np.ndarray,
        end: int,
        next_label: int,
        n_jobs: int | None,
        links: LinkRecorder | None,
    ) -> LeftToRight:
        constraints = (
            Constraints.take(document, self.vetoes, self.candidates.horizon)
            if self.vetoes
            else None
        )
        decoder = LeftToRight(document, end, self.model, next_label, constraints)
        # Scores do not depend on labels, so only this cheap last step has to run in order.
        for batch, scores in self.scored(document, items, n_jobs, end):
            decoder.decide(batch, scores)
            note_bridges(document, batch, scores, self.model)
            if links is not None:
                links.record(batch, scores, document.clusters.labels, document.first)
        return decoder
