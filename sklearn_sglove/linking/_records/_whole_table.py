"""Score and cluster all rows of a table at once, and say how sure each row's cluster is.

The rows and columns are first put in an order that depends on their content alone. A table
then gives the same clusters however it was shuffled.
"""

import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from sklearn_sglove._runtime import map_in_batches, pair_ends, pair_keys
from sklearn_sglove._tables import (
    MISSING,
    Key,
    Table,
    cells,
    keys,
    spellings,
    text_of,
)
from sklearn_sglove.linking._records._learning import Examples, usual_weights
from sklearn_sglove.linking._records._merging import Forbids, OfPairs, are_together, merge_clusters
from sklearn_sglove.linking._stream._answers import (
    Answers,
    Pairs,
    components,
    must_differ,
    required_clusters,
)
from sklearn_sglove.linking._stream._candidates import pairs_per_batch
from sklearn_sglove.linking._stream._cannot_link import (
    forbidden_joins,
    forbidden_pairs,
    forbids_union,
)
from sklearn_sglove.linking._stream._decoding import NEW, Choices
from sklearn_sglove.linking._stream._engine import Engine
from sklearn_sglove.linking._stream._link_model import LinkModel
from sklearn_sglove.linking._stream._state import StreamState
from sklearn_sglove.pairs import IMPLAUSIBLE, ScorerStore

# Rows that match with this probability are joined first, whatever else their clusters hold.
_CERTAIN = 0.999
# A link this improbable changes no row's confidence, and most candidates have such links.
_NEGLIGIBLE = 1e-4
# Of more pairs among rows with ids, or more values if they are wide, a part is learned from.
_MAX_EXAMPLES, _MAX_VALUES = 120_000, 2**25
N_TYPICAL, _N_OBVIOUS = 2000, 25


class Links(NamedTuple):
    """Pairs of rows, and the probability that each is one thing."""

    later: np.ndarray
    earlier: np.ndarray
    probabilities: np.ndarray


class Merger:
    """Scores and merges rows that all see each other, under what the user knows about them.

    Attributes
    ----------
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
        ids: np.ndarray,
        answers: Answers,
        n_jobs: int | None,
    ) -> None:
        self.engine, self.state, self.sources, self.ids = engine, state, sources, ids
        self.answers, self.n_jobs, self.n_rows = answers, n_jobs, len(ids)
        self.required = required_clusters(answers, ids)

    def obvious_examples(self, rows: np.ndarray) -> Examples:
        """Return a few of some rows beside themselves, and the least alike of a few pairs."""
        rows = rows[:: len(rows) // (4 * _N_OBVIOUS) + 1]
        model, copies = self.engine.model, self.values((rows[:_N_OBVIOUS], rows[:_N_OBVIOUS]))
        copies = copies.compress(model.scores(copies) > -IMPLAUSIBLE, axis=1)
        others = self.values((rows[1:], rows[:-1]))
        scores = model.scores(others)
        least = np.argsort(scores, kind="stable")[: min(_N_OBVIOUS, (scores < IMPLAUSIBLE).sum())]
        values = np.hstack([copies, others.take(least, axis=1)])
        return Examples(values, np.arange(values.shape[1]) < copies.shape[1])

    def across_sources(self, pairs: Pairs) -> Pairs:
        """Return those of some pairs whose rows are not of one source."""
        if self.sources is None:
            return pairs
        a, b = self.sources[pairs[0]], self.sources[pairs[1]]
        across = (a != b) | (a < 0)
        return pairs[0][across], pairs[1][across]

    def values(self, pairs: Pairs) -> np.ndarray:
        """Return the features of any pairs, of shape (n_outputs, n_pairs)."""
        features = self.engine.features
        out = np.empty((len(features.outputs), len(pairs[0])), np.float32)
        return self._fill(out, pairs, lambda a, b: self.state.rows.compare(a, b, features))

    def scores(self, pairs: Pairs, model: LinkModel) -> np.ndarray:
        """Return the log-odds that each pair is one thing."""
        rows, features = self.state.rows, self.engine.features
        out = np.empty(len(pairs[0]))
        return self._fill(out, pairs, lambda a, b: model.scores(rows.compare(a, b, features)))

    def forbids(self, later: np.ndarray, earlier: np.ndarray) -> np.ndarray:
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

    def probabilities(self, model: LinkModel, later: np.ndarray, earlier: np.ndarray) -> np.ndarray:
        """Return the probability that each pair is one thing."""
        return np.asarray(expit(self.scores((later, earlier), model)))

    def first_clusters(
        self, links: Links, model: LinkModel, threshold: float, sure: Sequence[Pairs] = ()
    ) -> np.ndarray:
        """Return the clusters that some links give, where the `sure` pairs are joined first."""
        pairs = links.later, links.earlier
        # Otherwise the copy of a row could be outvoted by the unlike rows of that row's cluster.
        certain = links.probabilities > max(_CERTAIN, threshold)
        keys = pair_keys(pairs[0][certain], pairs[1][certain])
        for more in sure:
            keys = np.union1d(keys, pair_keys(*more))
        labels = self._follow(self.across_sources(pair_ends(keys)), model)
        score = partial(self.probabilities, model)
        return self.merge(labels, pairs, links.probabilities, threshold, score)

    def _follow(self, pairs: Pairs, model: LinkModel) -> np.ndarray:
        """Return the required clusters, joined by all those links that no constraint forbids."""
        labels, n_rows = self.required, self.n_rows
        if not self.engine.cannot_link:
            # Only where the links would break an id or an answer does their order matter.
            joined = components(n_rows, (labels[pairs[0]], labels[pairs[1]]))[labels]
            is_broken = np.bincount(joined[np.unique(labels[self.ids >= 0])], minlength=n_rows) > 1
            a, b = (joined[ends] for ends in self.answers.where(False))
            is_broken[a[a == b]] = True
            labels, is_open = (
                np.where(is_broken[joined], labels, joined),
                is_broken[joined[pairs[0]]],
            )
            pairs = pairs[0][is_open], pairs[1][is_open]
        # Log-odds tell the better of two links where probabilities are both nearly 1.
        return self.merge(labels, pairs, self.scores(pairs, model).clip(1), 0, None)

    def merge(
        self,
        labels: np.ndarray,
        pairs: Pairs,
        probabilities: np.ndarray,
        threshold: float,
        score: OfPairs | None,
    ) -> np.ndarray:
        rules = self.engine.cannot_link
        return merge_clusters(
            labels,
            pairs,
            probabilities,
            threshold,
            score,
            forbids=Forbids(self.forbids, partial(forbids_union, self.state, rules))
            if rules
            else None,
            must_differ=partial(must_differ, self.answers, self.ids >= 0),
        )

    def confidence(self, labels: np.ndarray, links: Links) -> np.ndarray:
        """Return the probability that each row is in the right cluster, or rightly alone.

        A lone row gets the probability that its best link is false. Any other gets the mean
        probability of its links within its cluster. A row that an id or a true pair has placed
        gets 1.
        """
        later, earlier, probabilities = links
        n_rows, inside = len(labels), are_together(labels, (later, earlier))
        ends = np.append(later[inside], earlier[inside])
        total = np.bincount(ends, np.tile(probabilities[inside], 2), n_rows)
        mean = total / np.maximum(np.bincount(ends, minlength=n_rows), 1)

        is_alone, kept = np.bincount(labels)[labels] == 1, probabilities > _NEGLIGIBLE
        rows, others = (
            np.append(a[kept], b[kept]).astype(np.int64) for a, b in (links[:2], links[1::-1])
        )
        chances = np.tile(probabilities[kept], 2)
        rows, others, chances = (each[is_alone[rows]] for each in (rows, others, chances))
        # A cluster that a row is known not to belong to is no rival.
        free = ~self.answers.separate(labels, labels[rows], labels[others])
        free &= _is_allowed(
            self.engine, self.state, labels, rows, labels[others], logit(chances), n_rows
        )
        rival = np.zeros(n_rows)
        np.maximum.at(rival, rows[free], chances[free])
        is_settled = (self.ids >= 0) | (np.bincount(self.required)[self.required] > 1)
        return np.where(is_settled, 1.0, np.where(is_alone, 1 - rival, mean))


class WholeTable(Merger):
    """The rows of a complete table, with their candidate `pairs`.

    Those are two int32 arrays, the later row first, in rising order. None is within one source.
    """

    def __init__(
        self,
        engine: Engine,
        state: StreamState,
        sources: np.ndarray | None,
        answers: Answers,
        n_jobs: int | None,
    ) -> None:
        super().__init__(engine, state, sources, state.clusters.labels.copy(), answers, n_jobs)
        lister, rows = engine.lister(state), np.arange(self.n_rows, dtype=np.int64)
        self._searches = [index for index in lister.indexes if hasattr(index, "among")]
        engine.candidates.warn_of_cuts([engine.candidates.cut_rules(state, rows)])

        def list_pairs(items: np.ndarray) -> np.ndarray:
            batch = lister.batch(items)
            return np.array(self.across_sources((batch.pair_items(), batch.antecedents)), np.int32)

        self._scorers = [store for store in state.rows.stores if isinstance(store, ScorerStore)]
        self._is_plausible = None
        if isinstance(scorer := lister.indexes[0], ScorerStore):
            self.pairs, self._is_plausible = scorer.pairs(0), scorer.is_plausible
        else:
            parts = map_in_batches(list_pairs, list(lister.split(rows)), n_jobs)
            later, earlier = np.concatenate(list(parts), axis=1)
            self.pairs = later, earlier

    def _neighbours_among(self, rows: np.ndarray) -> Pairs:
        """Return the candidates that there would be if the table had only some rows."""
        found = [search.among(rows, self.n_jobs) for search in self._searches]
        keys = np.unique(np.concatenate([np.empty(0, np.int64), *found]))
        return self.across_sources(pair_ends(keys))

    def typical_values(self) -> np.ndarray:
        """Return the features of some candidates that are not plainly different."""
        if self._is_plausible is not None and self._is_plausible.any():
            found = np.flatnonzero(self._is_plausible)
        else:
            found = np.arange(len(self.pairs[0]))
        found = found[:: len(found) // N_TYPICAL + 1]
        return self.values((self.pairs[0][found], self.pairs[1][found]))

    def examples(self) -> Examples:
        """Return the answers, and pairs of rows that both have an id.

        Those are the candidates, and the neighbours among a few of the rows, which are as far
        apart as the rows that merging compares.
        """
        has_id, (later, earlier) = self.ids >= 0, self.pairs
        labelled = has_id[later] & has_id[earlier]
        rows = np.flatnonzero(has_id)
        far = self._neighbours_among(rows[: len(rows) // 10 + 50][:N_TYPICAL])
        keys = np.union1d(pair_keys(later[labelled], earlier[labelled]), pair_keys(*far))
        most = min(_MAX_EXAMPLES, _MAX_VALUES // len(self.engine.features.outputs))
        keys = keys[:: len(keys) // most + 1]
        later, earlier = pair_ends(keys)
        same = np.append(self.ids[later] == self.ids[earlier], self.answers.same)
        pairs = np.append(later, self.answers.later), np.append(earlier, self.answers.earlier)
        return Examples(self.values(pairs), same)

    def decode(self, model: LinkModel, threshold: float) -> tuple[np.ndarray, Links]:
        """Return the clusters, each named by a row, and the links that they were made from."""
        score = partial(self.probabilities, model)
        pairs, is_usual = self.pairs, (model.weights == usual_weights(self.engine.features)).all()
        if self._is_plausible is not None and is_usual and logit(threshold) > IMPLAUSIBLE:
            # The network has ruled the others out already.
            probabilities, some = np.zeros(len(pairs[0]), np.float32), self._is_plausible
            probabilities[some] = score(pairs[0][some], pairs[1][some])
        else:
            probabilities = score(*pairs).astype(np.float32)

        scorers = self._scorers if not is_usual or self._is_plausible is None else ()
        links = Links(*pairs, probabilities)
        sure = [scorer.identical_pairs(self.n_jobs) for scorer in scorers]
        labels = self.first_clusters(links, model, threshold, sure)

        # The rows of a large cluster find only each other, so such clusters are searched anew.
        n_neighbours = len(self.pairs[0]) / self.n_rows
        while len(large := np.flatnonzero(np.bincount(labels) > max(n_neighbours, 2))) > 1:
            more, before = self._neighbours_among(large), labels
            labels = self.merge(labels, more, score(*more), threshold, score)
            if (labels == before).all():
                break
        return labels, links

    def labelled_state(self, found: np.ndarray, order: np.ndarray) -> StreamState:
        """Return the state with labels for the clusters `found`. Row ``k`` was ``order[k]`` in X.

        Given ids keep their labels, and the other clusters are numbered as they appear in X.
        """
        clusters, n_rows = self.state.clusters, self.n_rows
        labels, first_seen = np.full(n_rows, -1, np.int64), np.full(n_rows, n_rows, np.int64)
        labels[found[self.ids >= 0]] = self.ids[self.ids >= 0]
        np.minimum.at(first_seen, found, order)
        new = np.flatnonzero((labels < 0) & (first_seen < n_rows))
        new = new[np.argsort(first_seen[new])]
        labels[new] = clusters.next_label + np.arange(len(new))
        clusters.labels[:] = labels[found]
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


def row_order(table: Table, columns: Sequence[Key], source: Key | None, by_all: bool) -> np.ndarray:
    """Return the rows, sorted by a digest of their cells. Any first few are a random sample.

    With `by_all`, ties are settled by the other columns, which a rule may read.
    """
    present = [key for key in columns if table.names is None or key in table.names]
    digests = np.zeros(len(table), np.uint64)
    for key in present if source is None else [*present, source]:
        digests = _mix(digests + table.derive(_hashes, key))
    others = [
        _checksums(map(text_of, cells(table.as_given(key))))
        for key in (table.keys() if by_all else ())
    ]
    return np.lexsort([sum(others, np.zeros_like(digests)), digests]).astype(np.int64)


def _hashes(table: Table, key: Key) -> np.ndarray:
    return _checksums(spellings(table, key))


def _checksums(texts: Iterable[str]) -> np.ndarray:
    encoded = (text.lower().encode("utf-8", "surrogatepass") for text in texts)
    return _mix(np.fromiter(map(zlib.crc32, encoded), np.uint64))


def _mix(values: np.ndarray) -> np.ndarray:
    values = (values ^ values >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
    return values ^ values >> np.uint64(29)
