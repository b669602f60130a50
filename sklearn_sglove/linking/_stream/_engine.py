"""The way of a row: it is encoded, paired with its candidates, scored, and given a label.

A step returns a *draft*: a new state that writes only past the end of the arrays that it shares
with the old one. So nothing changes until the caller keeps the draft.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from sklearn_sglove._runtime import map_in_batches, warn
from sklearn_sglove._storage import Stored, require, stored
from sklearn_sglove._tables import Table
from sklearn_sglove.linking._stream._candidates import (
    Candidates,
    PairBatch,
    PairLister,
    check_size,
    pairs_per_batch,
)
from sklearn_sglove.linking._stream._cannot_link import CannotLinkIndex
from sklearn_sglove.linking._stream._corrections import note_bridges
from sklearn_sglove.linking._stream._decoding import Choices, LeftToRight, LinkRecorder
from sklearn_sglove.linking._stream._link_model import LinkModel
from sklearn_sglove.linking._stream._state import Clusters, Ids, StreamState
from sklearn_sglove.pairs import FeatureSet, Rows, Visibility

# How far above a new cluster a link scores that the table itself states.
_CERTAIN = 100.0


@stored("Engine", version=2)
@dataclass(frozen=True, eq=False)
class Engine(Stored):
    """A fitted model under the settings of inference. It changes no state that it is given."""

    features: FeatureSet
    model: LinkModel
    candidates: Candidates
    cannot_link: FeatureSet

    _fields: ClassVar[dict[str, Any]] = {
        "features": FeatureSet,
        "model": LinkModel,
        "candidates": Candidates,
        "cannot_link": FeatureSet,
    }
    _derived = ("_all",)
    _all: FeatureSet = field(init=False)

    def _complete(self) -> None:
        fits = len(self.model.weights) == len(self.features.outputs) + 1
        require(fits, "the weights do not fit the pair features")
        vars(self)["_all"] = self.features.joined(self.candidates.rules, self.cannot_link)

    def __post_init__(self) -> None:
        self._complete()

    def check_size(self, n_rows: int) -> None:
        """Refuse a group whose pairs are too many to finish."""
        check_size(n_rows, self.candidates.window, bool(self.candidates.rules))

    def encode(self, table: Table) -> list[Any]:
        """Do the work that depends on each row alone."""
        return self._all.encode(table)

    def new_state(self, first_label: int = 0) -> StreamState:
        """Return a state without rows, which will issue no label below `first_label`."""
        return StreamState(Rows(self._all), Clusters(next_label=first_label))

    def adopt(self, state: StreamState) -> StreamState:
        """Return a state whose rows were encoded for these features, or for more."""
        rows = state.rows.for_features(self._all)
        if rows is None:
            raise ValueError(
                "`candidates` or `cannot_link` has a new feature, which was not computed for the "
                "rows that the estimator keeps. Fit again, or add those rows to a new `stream()`."
            )
        return replace(state, rows=rows)

    def append(
        self,
        state: StreamState,
        encoded: list[Any],
        n_rows: int,
        ids: Ids | None,
        n_jobs: int | None,
        learning: bool = False,
    ) -> StreamState:
        """Return the state with a user's rows added. Those without an id wait for a label.

        Those with an id are compared with other rows only where the caller is `learning`.
        """
        if ids is None or (ids.codes < 0).any():
            self.check_size(len(state) - state.first + n_rows)
        if ids is not None:
            self._check_issued_labels(state, encoded, ids, n_jobs)
        draft = state.extended(encoded, slice(0, n_rows), ids, n_jobs=n_jobs)
        if self.candidates.rules:
            items = np.arange(len(state), len(draft))
            items = items if ids is None or learning else items[ids.codes < 0]
            self.candidates.warn_of_cuts([self.candidates.cut_rules(draft, items)])
        return draft

    def _check_issued_labels(
        self, state: StreamState, encoded: list[Any], ids: Ids, n_jobs: int | None
    ) -> None:
        """Keep a user's integer id from landing unnoticed on a label that the stream has issued."""
        labels = state.clusters.issued_labels(ids)
        if not len(rows := np.flatnonzero(labels >= 0)):
            return
        # A label that came from `peek` or `predict` is meant as that cluster.
        is_odd = (labels != self.peek(state, encoded, len(labels), n_jobs, quiet=True))[rows]
        names = list(map(state.clusters.names.name_of, labels[rows].tolist()))
        is_named = np.array([name is not None for name in names])
        if is_named.any():
            k = int(np.argmax(is_named * (1 + is_odd)))
            message = (
                f"Row {rows[k]} has the id {labels[rows[k]]}, which is the label that was issued "
                f"for the id {names[k]!r}. To join that cluster, give {names[k]!r}; for another "
                "one, give an unused id."
            )
            if is_odd[k]:
                raise ValueError(message)
            warn(f"{message} The row fits there, and has joined it.")
        if (odd := rows[is_odd & ~is_named]).size:
            warn(
                f"Row {odd[0]} has the id {labels[odd[0]]}, which the stream had issued to a "
                "cluster that the row does not seem to fit. It has joined that cluster. If it is "
                "another thing, move it with relabel, and keep your ids apart from the stream's "
                "labels with stream(first_label=...)."
            )

    def score(self, state: StreamState, items: np.ndarray, antecedents: np.ndarray) -> np.ndarray:
        """Return the score of each link from an item to the antecedent beside it."""
        # The allocator reuses the memory of half a batch, and would map a whole one anew.
        step = max(pairs_per_batch(len(self.features.outputs)) // 2, 1)
        if len(items) <= step:
            return self.model.scores(state.rows.compare(items, antecedents, self.features))
        parts = [slice(start, start + step) for start in range(0, len(items), step)]
        return np.concatenate([self.score(state, items[at], antecedents[at]) for at in parts])

    def lister(self, state: StreamState, end: int | None = None) -> PairLister:
        """Return what the rows of a stream are compared with."""
        return self.candidates.lister(state, len(self.features.outputs), end)

    def scored(
        self, state: StreamState, items: np.ndarray, n_jobs: int | None, end: int | None = None
    ) -> Iterator[tuple[PairBatch, np.ndarray]]:
        """Yield the candidate pairs of `items` with their scores, in order. Decides nothing."""
        lister = self.lister(state, end)

        def score(run: np.ndarray) -> tuple[PairBatch, np.ndarray]:
            batch, stated = lister.batch(run), state.rows.stated_links(run, self.features)
            batch = batch if stated is None else batch.with_only(stated)
            scores = self.score(state, batch.pair_items(), batch.antecedents)
            if stated is not None:
                certain = self.model.dummy + _CERTAIN * max(self.model.gamma, 1)
                scores[batch.offsets[:-1][stated >= 0]] = certain
            return batch, scores

        return map_in_batches(score, list(lister.split(items)), n_jobs)

    def place(
        self, state: StreamState, start: int, n_jobs: int | None, links: LinkRecorder | None = None
    ) -> StreamState:
        """Return the state with labels for the waiting rows, which start at position `start`."""
        clusters = state.clusters
        items = start + np.flatnonzero(clusters.labels[start - state.first :] < 0)
        decoder = self._decide(state, items, len(state), clusters.next_label, n_jobs, links)
        if decoder.next_label != clusters.next_label:
            clusters = replace(clusters, next_label=decoder.next_label)
        cache = [decoder.index] if self.cannot_link else []
        return StreamState(state.rows, clusters, state.n_kept, cache)

    def forget(self, state: StreamState) -> StreamState:
        """Return the state without the rows that no later one can reach."""
        horizon, n_held = self.candidates.horizon, len(state) - state.first
        # Waiting until half of them may be stale keeps the cost of a row constant.
        if horizon is None or not state.rows.can_forget or n_held < 2 * max(horizon, state.n_kept):
            return state
        if self.cannot_link:
            return state.since(state.first + _oldest_member(state.clusters.labels, horizon))
        return state.since(len(state) - horizon)

    def with_each_next(
        self,
        state: StreamState,
        encoded: list[Any],
        n_rows: int,
        n_jobs: int | None,
        quiet: bool = False,
    ) -> tuple[StreamState, np.ndarray]:
        """Return a draft in which each of some rows comes next, and their positions in it."""
        end = len(state)
        self.check_size(end - state.first)
        draft = state.extended(encoded, slice(0, n_rows), None, Visibility.STORED, n_jobs)
        items = np.arange(end, end + n_rows, dtype=np.int64)
        if not quiet:
            self.candidates.warn_of_cuts([self.candidates.cut_rules(draft, items, end)])
        return draft, items

    def peek(
        self,
        state: StreamState,
        encoded: list[Any],
        n_rows: int,
        n_jobs: int | None,
        links: LinkRecorder | None = None,
        quiet: bool = False,
    ) -> np.ndarray:
        """Return the cluster that each row would join if it came next, or -1 for a new one."""
        draft, items = self.with_each_next(state, encoded, n_rows, n_jobs, quiet)
        decoder = self._decide(draft, items, len(state), -1, n_jobs, links)
        if self.cannot_link:
            state.index_cache.append(decoder.index)
        return draft.clusters.labels[-n_rows:].copy()

    def match(
        self,
        state: StreamState,
        encoded: list[Any],
        n_rows: int,
        topn: int,
        n_jobs: int | None,
    ) -> list[list[tuple[int, float]]]:
        """Return each row's likeliest clusters, if it alone came next, with their probabilities."""
        draft, items = self.with_each_next(state, encoded, n_rows, n_jobs)
        index = None
        if self.cannot_link:
            index = CannotLinkIndex.take(state, self.cannot_link, self.candidates.horizon)
            index.advance(draft, len(state))
        found: list[list[tuple[int, float]]] = []
        for batch, scores in self.scored(draft, items, n_jobs, len(state)):
            labels = draft.clusters.labels[batch.antecedents - draft.first]
            allowed = np.ones(len(labels), bool)
            if index is not None:
                for k, item in enumerate(batch.items.tolist()):
                    own = slice(batch.offsets[k], batch.offsets[k + 1])
                    clusters = labels[own].tolist()
                    forbidden = set(index.forbidden(draft, item, set(clusters)))
                    allowed[own] = [label not in forbidden for label in clusters]
            owners, n_items = (batch.pair_items() - batch.items[0])[allowed], len(batch.items)
            choices = Choices.of_links(
                owners, labels[allowed], scores[allowed], n_items, self.model
            )
            found += choices.likeliest(self.model.sharpness, topn)
        if index is not None:
            state.index_cache.append(index)
        return found

    def _decide(
        self,
        state: StreamState,
        items: np.ndarray,
        end: int,
        next_label: int,
        n_jobs: int | None,
        links: LinkRecorder | None,
    ) -> LeftToRight:
        index = (
            CannotLinkIndex.take(state, self.cannot_link, self.candidates.horizon)
            if self.cannot_link
            else None
        )
        decoder = LeftToRight(state, end, self.model, next_label, index)
        # Scores do not depend on labels, so only this cheap last step has to run in order.
        for batch, scores in self.scored(state, items, n_jobs, end):
            decoder.decide(batch, scores)
            note_bridges(state, batch, scores, self.model)
            if links is not None:
                links.record(batch, scores, state.clusters.labels, state.first)
        return decoder


def _oldest_member(labels: np.ndarray, horizon: int) -> int:
    """Return the index of the oldest row that a later one may still be checked against."""
    rows = np.argsort(labels, kind="stable")
    begins = np.append(True, (np.diff(labels[rows]) != 0) | (np.diff(rows) > horizon))
    in_reach = rows[np.append(begins[1:], True)] >= len(labels) - horizon
    return int(rows[begins][in_reach].min())
