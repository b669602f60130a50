"""Score and cluster all rows of a table at once, and say how sure each row's cluster is.

The rows and columns are first put in an order that depends on their content alone. With a seeded
generator, a table then gives the same clusters however it was shuffled.
"""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

import numpy as np
from scipy.special import expit, logit

from sklearn_sglove._runtime import map_in_batches
from sklearn_sglove._tables import MISSING, Key, Table, cells, factorize, keys, map_cells, text_of
from sklearn_sglove.linking._records._merging import UNSEEN_WEIGHT, OfPairs, compete, merge_clusters
from sklearn_sglove.linking._stream._answers import (
    Answers,
    Pairs,
    components,
    must_differ,
    required_clusters,
)
from sklearn_sglove.linking._stream._candidates import pairs_per_batch
from sklearn_sglove.linking._stream._cannot_link import forbidden_joins, forbidden_pairs
from sklearn_sglove.linking._stream._decoding import NEW, Choices
from sklearn_sglove.linking._stream._engine import Engine
from sklearn_sglove.linking._stream._state import StreamState

# Up to so many rows, comparing all pairs is as quick as a search.
SMALL_TABLE = 150
# Rows that match with this probability are near copies.
_COPY = 0.9
# A link this improbable changes no row's confidence, and most candidates have such links.
_NEGLIGIBLE = 1e-4


class PairModel(Protocol):
    def scores(self, values: np.ndarray) -> np.ndarray:
        """Return the log-odds of some pairs, given their features."""


class WholeTable:
    """The rows of a complete table, their candidate pairs, and what the user knows about them.

    Attributes
    ----------
    pairs : two int32 arrays
        The candidates, the later row first, in rising order. None is within one source.
    sources : int64 array or None
        A code for each row's source, or -1.
    ids : int64 array
        Each row's given label, or -1.
    required : int64 array
        The clusters that ids and true pairs require, each named by its first row.
    """

    def __init__(
        self,
        engine: Engine,
        state: StreamState,
        sources: np.ndarray | None,
        answers: Answers,
        all_if_small: bool,
        n_jobs: int | None,
    ) -> None:
        self.engine, self.state, self.sources = engine, state, sources
        self.answers, self.n_jobs, self.n_rows = answers, n_jobs, len(state)
        self.ids = state.clusters.labels.copy()
        self.required = required_clusters(answers, self.ids)
        lister = engine.lister(state)
        if all_if_small and self.n_rows <= SMALL_TABLE:
            lister = lister._replace(indexes=[])
        rows = np.arange(self.n_rows, dtype=np.int64)
        engine.candidates.warn_of_cuts([engine.candidates.cut_rules(state, rows)])

        def list_pairs(items: np.ndarray) -> np.ndarray:
            batch = lister.batch(items)
            return np.array(self.across_sources((batch.pair_items(), batch.antecedents)), np.int32)

        runs = list(lister.split(rows))
        later, earlier = np.concatenate(list(map_in_batches(list_pairs, runs, n_jobs)), axis=1)
        self.pairs: Pairs = later, earlier

    def is_known(self) -> np.ndarray:
        """Tell which rows have an id, or are in an answer of either kind."""
        known = self.ids >= 0
        known[self.answers.later] = known[self.answers.earlier] = True
        return known

    def across_sources(self, pairs: Pairs) -> Pairs:
        """Return those of some pairs whose rows are not of one source."""
        if self.sources is None:
            return pairs
        across = ~self._share_a_source(*pairs)
        return pairs[0][across], pairs[1][across]

    def _share_a_source(self, later: np.ndarray, earlier: np.ndarray) -> np.ndarray:
        assert self.sources is not None
        a, b = self.sources[later], self.sources[earlier]
        return (a == b) & (a >= 0)

    def values(self, pairs: Pairs) -> np.ndarray:
        """Return the features of any pairs, of shape (n_outputs, n_pairs)."""
        features = self.engine.features
        out = np.empty((len(features.outputs), len(pairs[0])), np.float32)
        return self._fill(out, pairs, lambda a, b: self.state.rows.compare(a, b, features))

    def scores(self, pairs: Pairs, model: PairModel) -> np.ndarray:
        """Return the log-odds that each pair is one thing."""
        rows, features = self.state.rows, self.engine.features
        out = np.empty(len(pairs[0]))
        return self._fill(out, pairs, lambda a, b: model.scores(rows.compare(a, b, features)))

    def _forbids(self, later: np.ndarray, earlier: np.ndarray) -> np.ndarray:
        """Tell which pairs `cannot_link` keeps apart."""
        check = partial(
            forbidden_pairs, self.state, self.engine.cannot_link, n_unordered=self.n_rows
        )
        return self._fill(np.empty(len(later), bool), (later, earlier), check)

    def _fill(
        self,
        out: np.ndarray,
        pairs: Pairs,
        function: Callable[[np.ndarray, np.ndarray], np.ndarray],
    ) -> np.ndarray:
        def fill(part: slice) -> None:
            out[..., part] = function(pairs[0][part], pairs[1][part])

        step = max(pairs_per_batch(len(self.engine.features.outputs)) // 2, 1)
        parts = [slice(start, start + step) for start in range(0, len(pairs[0]), step)]
        list(map_in_batches(fill, parts, self.n_jobs))
        return out

    def probabilities(
        self, pairs: Pairs, scores: np.ndarray, counted: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the probabilities of all candidates, or in learning, of the `counted` rows'."""
        if self.sources is None:
            return expit(scores)
        if counted is None:
            return compete(pairs, scores, self.sources, np.ones(self.n_rows, bool), 0.97)
        # If unmatched rows were paired off in learning, each round would pair off more of them.
        return compete(pairs, scores, self.sources, counted, 0.8)

    def decode(self, model: PairModel, threshold: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the clusters, each named by a row, and the probability of each candidate pair."""
        probabilities = self.probabilities(self.pairs, self.scores(self.pairs, model))
        return self.cluster(self.pairs, probabilities, threshold, model), probabilities

    def cluster(
        self,
        pairs: Pairs,
        probabilities: np.ndarray,
        threshold: float,
        model: PairModel,
        *,
        learning: bool = False,
    ) -> np.ndarray:
        """Return the clusters, each named by a row. `model` scores pairs that are not listed.

        Clusters for `learning` ignore `cannot_link`. The rows that it parts often look just like
        matches, and would teach the model to doubt those.
        """
        forbids = self._forbids if self.engine.cannot_link else None
        if learning:
            forbids = None if self.sources is None else self._share_a_source

        def score(later: np.ndarray, earlier: np.ndarray) -> np.ndarray:
            return expit(self.scores((later, earlier), model))

        start = self.required
        if not learning and forbids is None and (start != np.arange(self.n_rows)).any():
            start = self._with_copies(pairs, probabilities, max(threshold, _COPY), score)
        return merge_clusters(
            start,
            pairs,
            probabilities,
            threshold,
            score,
            forbids=forbids,
            must_differ=partial(must_differ, self.answers, self.ids >= 0),
        )

    def _with_copies(
        self, pairs: Pairs, probabilities: np.ndarray, threshold: float, score: OfPairs
    ) -> np.ndarray:
        """Return the required clusters, after each of their rows has gathered its near copies.

        A user may join rows that look nothing alike. A copy of one of them would then be outvoted
        by the others.
        """
        rows = np.arange(self.n_rows, dtype=np.int64)
        copies = merge_clusters(
            rows,
            pairs,
            probabilities,
            threshold,
            score,
            forbids=None,
            must_differ=partial(must_differ, Answers.from_triples(), self.is_known()),
        )
        return components(self.n_rows, (np.tile(rows, 2), np.append(copies, self.required)))

    def confidence(self, labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """Return the probability that each row is in the right cluster, or rightly alone.

        A lone row gets the probability of a new cluster, as if it had arrived last. Any other row
        must also resemble its whole cluster, since one close partner may be misplaced too. A row
        that an id or a true pair has placed gets 1.
        """
        pairs, model = self.pairs, self.engine.model
        n_rows, sizes = len(labels), np.bincount(labels)[labels]
        kept = probabilities > _NEGLIGIBLE
        rows, others = (
            np.append(a[kept], b[kept]).astype(np.int64) for a, b in (pairs, pairs[::-1])
        )
        scores = np.tile(logit(np.minimum(probabilities[kept], 1 - 1e-15)), 2)
        # A cluster that a row is known not to belong to is no rival.
        a, b = self.answers.where(False)
        refused = np.isin(
            rows << 32 | labels[others], np.append(a << 32 | labels[b], b << 32 | labels[a])
        )
        allowed = _is_allowed(self.engine, self.state, labels, rows, labels[others], scores, n_rows)
        free = allowed & ~refused
        choices = Choices.of_links(rows[free], labels[others[free]], scores[free], n_rows, model)
        chosen = choices.probability_of(np.where(sizes > 1, labels, NEW), model.sharpness)
        inside = labels[pairs[0]] == labels[pairs[1]]
        ends = np.append(pairs[0][inside], pairs[1][inside])
        total = np.bincount(ends, np.tile(probabilities[inside], 2), n_rows)
        known = np.bincount(ends, minlength=n_rows)
        mean = total / np.maximum(known + UNSEEN_WEIGHT * (sizes - 1 - known), 1)
        # Rows of one thing need not all be alike, so the product alone would be too low.
        estimated = np.where(sizes > 1, 1 - (1 - mean * chosen) ** 2, chosen)
        is_settled = (self.ids >= 0) | (np.bincount(self.required)[self.required] > 1)
        return np.where(is_settled, 1.0, estimated)

    def labelled_state(self, found: np.ndarray, order: np.ndarray) -> StreamState:
        """Return the state with labels for the clusters `found`. Row ``k`` was ``order[k]`` in X.

        Given ids keep their labels, and the other clusters are numbered as they appear in X.
        """
        clusters, places = self.state.clusters, np.argsort(order)
        labels = np.full(self.n_rows, -1, np.int64)
        labels[found[self.ids >= 0]] = self.ids[self.ids >= 0]
        labels = labels[found][places]
        codes, new = factorize(found[places][labels < 0])
        labels[labels < 0] = clusters.next_label + codes
        clusters.labels[:] = labels[order]
        clusters = replace(clusters, next_label=clusters.next_label + len(new))
        return replace(self.state, clusters=clusters)


def confidence_in_stream(
    engine: Engine, state: StreamState, start: int, n_jobs: int | None
) -> np.ndarray:
    """Return for each row from `start` on the probability that its cluster had when it came."""
    labels, found = state.clusters.labels, []
    items = np.arange(start, len(state), dtype=np.int64)
    for batch, scores in engine.scored(state, items, n_jobs):
        owners, theirs = batch.pair_items() - batch.items[0], labels[batch.antecedents]
        free = _is_allowed(engine, state, labels, batch.pair_items(), theirs, scores)
        choices = Choices.of_links(
            owners[free], theirs[free], scores[free], len(batch.items), engine.model
        )
        own = labels[batch.items]
        joined = np.bincount(owners, theirs == own[owners], len(own)) > 0
        found.append(choices.probability_of(np.where(joined, own, NEW), engine.model.sharpness))
    return np.where(state.clusters.given[start:], 1.0, np.concatenate(found))


def _is_allowed(
    engine: Engine,
    state: StreamState,
    labels: np.ndarray,
    rows: np.ndarray,
    clusters: np.ndarray,
    scores: np.ndarray,
    n_unordered: int = 0,
) -> np.ndarray:
    """Tell for each link that matters whether `cannot_link` lets the row join that cluster."""
    allowed = np.ones(len(rows), bool)
    rivals = np.flatnonzero((clusters != labels[rows]) & (scores > logit(_NEGLIGIBLE)))
    if engine.cannot_link and len(rivals):
        distinct, inverse = np.unique([rows[rivals], clusters[rivals]], axis=1, return_inverse=True)
        own, theirs = distinct
        forbidden = forbidden_joins(state, engine.cannot_link, labels, own, theirs, n_unordered)
        allowed[rivals] = ~forbidden[inverse.ravel()]
    return allowed


def source_codes(table: Table, source: Key | None) -> np.ndarray | None:
    """Return a code for each row's source, or -1 where it has none."""
    if source is None:
        return None
    found = keys(table, source)
    return np.where(found == MISSING, -1, np.unique(found, return_inverse=True)[1]).astype(np.int64)


def column_order(table: Table, columns: Sequence[Key]) -> list[Key]:
    """Return the columns, sorted by a digest of their cells."""
    return sorted(columns, key=lambda key: (int(table.derive(_hashes, key).sum()), str(key)))


def row_order(table: Table, columns: Sequence[Key], source: Key | None) -> np.ndarray:
    """Return the rows, sorted by a digest of their cells. Any first few are a random sample."""
    present = [key for key in columns if table.names is None or key in table.names]
    digests = np.zeros(len(table), np.uint64)
    for key in present if source is None else [*present, source]:
        digests = _mix(digests + table.derive(_hashes, key))
    return np.argsort(digests, kind="stable").astype(np.int64)


def _hashes(table: Table, key: Key) -> np.ndarray:
    return _mix(np.array(map_cells(_checksum, cells(table.as_given(key))), np.uint64))


def _checksum(cell: Any) -> int:
    return zlib.crc32(
        (cell if type(cell) is str else text_of(cell)).encode("utf-8", "surrogatepass")
    )


def _mix(values: np.ndarray) -> np.ndarray:
    values = (values ^ values >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
    return values ^ values >> np.uint64(29)
