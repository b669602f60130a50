"""List the pairs of rows that match, with each one's probability and each column's evidence."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from sklearn_sglove._runtime import map_in_batches
from sklearn_sglove._tables import Schema, Table, unused_name
from sklearn_sglove.linking._records._learning import Certainty
from sklearn_sglove.linking._stream._answers import Answers, must_differ, required_clusters
from sklearn_sglove.linking._stream._candidates import pairs_per_batch
from sklearn_sglove.linking._stream._cannot_link import forbidden_pairs
from sklearn_sglove.linking._stream._engine import Engine
from sklearn_sglove.linking._stream._questions import list_askable
from sklearn_sglove.linking._stream._state import REMOVED, StreamState
from sklearn_sglove.pairs import display_name


class Scored(NamedTuple):
    """Pairs of positions in a stream, and the log-odds that each pair is one thing."""

    later: np.ndarray
    earlier: np.ndarray
    scores: np.ndarray

    def take(self, which: np.ndarray) -> "Scored":
        """Return the pairs that a mask or some indices select."""
        return Scored(*(array[which] for array in self))


@dataclass(frozen=True)
class LinkedRows:
    """The rows of a fit or of a daily run, with their labels and the model that scores them.

    Attributes
    ----------
    order : int64 array
        The user's number for each of the first positions, which came as a whole table. A later
        position is its own number.
    answers : Answers
        By position.
    """

    engine: Engine
    state: StreamState
    schema: Schema
    certainty: Certainty
    threshold: float
    order: np.ndarray
    answers: Answers
    n_jobs: int | None

    @cached_property
    def rows(self) -> np.ndarray:
        """The user's number for each position."""
        return np.append(self.order, np.arange(len(self.order), len(self.state)))

    @cached_property
    def outputs(self) -> dict[str, list[int]]:
        """For each compared column, the model's outputs that are about that column alone."""
        names = map(display_name, self.schema.blank().keys())
        found: dict[str, list[int]] = {name: [] for name in names}
        longest_first = sorted(found, key=len, reverse=True)
        for k, output in enumerate(self.engine.features.outputs):
            # The network's evidence for a feature of the user's is named as in evidence(same(id)).
            ends = (c for c in longest_first if output.name.endswith((f"({c})", f"({c}))")))
            if (column := next(ends, None)) is not None:
                found[column].append(k)
        return {column: outputs for column, outputs in found.items() if outputs}

    def pairs(self, wanted: np.ndarray | None = None, least: float = -np.inf) -> Scored:
        """Return the candidates with a score above `least`, of which at least one row is `wanted`.

        Pairs that a rule, an answer or two ids keep apart are left out.
        """
        state = self.state
        items = np.flatnonzero(state.clusters.labels != REMOVED)
        found = self._candidates(state, items, wanted, least)
        given, codes = state.clusters.given, np.unique(state.clusters.labels, return_inverse=True)
        required = required_clusters(self.answers, np.where(given, codes[1], -1))
        a, b = required[found.later], required[found.earlier]
        return found.take((a == b) | ~must_differ(self.answers, given, required, a, b))

    def _candidates(
        self, state: StreamState, items: np.ndarray, wanted: np.ndarray | None, least: float
    ) -> Scored:
        engine, lister = self.engine, self.engine.lister(state, len(self.state))

        def score(run: np.ndarray) -> Scored:
            batch = lister.batch(run)
            later, earlier = batch.pair_items(), batch.antecedents
            if wanted is not None:
                kept = wanted[later] | wanted[earlier]
                later, earlier = later[kept], earlier[kept]
            found = Scored(later, earlier, engine.score(state, later, earlier))
            found = found.take(found.scores > least)
            ends = found.later, found.earlier
            return found.take(~forbidden_pairs(state, engine.cannot_link, *ends, len(self.order)))

        parts = map_in_batches(score, list(lister.split(items)) or [items], self.n_jobs)
        return Scored(*map(np.concatenate, zip(*parts, strict=True)))

    def evidence(
        self, later: np.ndarray, earlier: np.ndarray, state: StreamState | None = None
    ) -> np.ndarray:
        """Return what each of the `outputs`' columns adds to the log-odds of some pairs."""
        rows, features = (state or self.state).rows, self.engine.features
        weights, columns = self.engine.model.weights, self.outputs.values()
        found, step = np.empty((len(columns), len(later))), pairs_per_batch(len(weights))

        def fill(start: int) -> None:
            part = slice(start, start + step)
            values = rows.compare(later[part], earlier[part], features)
            for k, own in enumerate(columns):
                found[k, part] = (values[own] * weights[own, None]).sum(axis=0)

        list(map_in_batches(fill, range(0, len(later), step), self.n_jobs))
        return found

    def matches(self, topn: int | None, wanted: np.ndarray | None = None) -> dict[str, Any]:
        """Return the columns of a table of the likely pairs, or of each row's best `topn`."""
        found = self.pairs(wanted, self._least(topn))
        left, right = np.sort(self.rows[np.array(found[:2])], axis=0)
        if topn:
            found = found.take(np.tile(np.arange(len(left)), 2))
            left, right = np.append(left, right), np.append(right, left)
        return self._table(self.state, found, left, right, topn)

    def look_up(self, table: Table, topn: int | None) -> dict[str, Any]:
        """Return the same for other rows, each of which is compared with the held ones alone."""
        engine = self.engine
        draft, items = engine.with_each_next(
            self.state, engine.encode(table), len(table), self.n_jobs
        )
        found = self._candidates(draft, items, None, self._least(topn))
        return self._table(draft, found, found.later - items[0], self.rows[found.earlier], topn)

    def _least(self, topn: int | None) -> float:
        return -np.inf if topn else float(logit(self.threshold))

    def _table(
        self,
        state: StreamState,
        found: Scored,
        left: np.ndarray,
        right: np.ndarray,
        topn: int | None,
    ) -> dict[str, Any]:
        kept = best_of_each(left, found.scores, topn or len(left), ties=right)
        found = found.take(kept)
        columns = {"left": left[kept], "right": right[kept], "probability": expit(found.scores)}
        evidence = self.evidence(found.later, found.earlier, state)
        return columns | dict(zip(_beside(columns, self.outputs), evidence, strict=True))

    def questions(self, n: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the later and earlier positions of the `n` pairs most worth an answer."""
        engine, rng = self.engine, np.random.default_rng(len(self.answers.same))
        pairs = list_askable(engine, self.state, self.answers, len(self.order), rng, self.n_jobs)
        scores = engine.model.scores(pairs.values)
        asked = self.certainty.rank_questions(
            engine.features, pairs.values, scores, pairs.is_known, n, rng
        )
        return pairs.later[asked], pairs.earlier[asked]


def best_of_each(owners: np.ndarray, scores: np.ndarray, n: int, ties: np.ndarray) -> np.ndarray:
    """Return the indices of each owner's `n` highest scores, by owner and then from the best."""
    order = np.lexsort((ties, -scores, owners))
    return order[np.arange(len(order)) - owners[order].searchsorted(owners[order]) < n]


def _beside(taken: Collection[str], names: Collection[str]) -> list[str]:
    """Return the names, with another for each that is taken."""
    return [unused_name(name, [*taken, *names]) if name in taken else name for name in names]
