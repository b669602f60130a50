"""The scorer's steps on a shard of a table, which sees only the rows that it needs."""

from copy import deepcopy
from typing import Any, ClassVar

import numpy as np

from sklearn_sglove._runtime import pair_ends
from sklearn_sglove._tables import Table
from sklearn_sglove.pairs._base import Rows
from sklearn_sglove.pairs._key_index import KeyIndex
from sklearn_sglove.pairs._neighbour_lists import batches, pairs_of
from sklearn_sglove.pairs._records import _nearest
from sklearn_sglove.pairs._records._normalised_text import (
    CellStore,
    rarity_table_of,
    shortened,
    term_counts,
)
from sklearn_sglove.pairs._records._scorer._feature import (
    MOST_COPIES,
    SAMPLE_ROWS,
    ScorerStore,
    TrainedScorer,
)
from sklearn_sglove.pairs._records._scorer._graph import MAX_LINKS, N_PASSES, LinkGraph
from sklearn_sglove.pairs._records._scorer._summary import adapt
from sklearn_sglove.pairs._stores import NO_WEIGHTS, NewRows, Ragged

# The offsets and the codes of some rows.
Text = tuple[np.ndarray, np.ndarray]


class ShardedScorer:
    """Wraps a scorer whose features are one `Fields` and the search, on the same columns.

    Rows are a dict of the arrays that `encode` gives, and later also their "best" two cosines. A
    method that learns something returns a new object.
    """

    n_passes: ClassVar[int] = N_PASSES
    max_links: ClassVar[int] = MAX_LINKS
    most_copies: ClassVar[int] = MOST_COPIES
    n_sampled: ClassVar[int] = SAMPLE_ROWS

    def __init__(self, scorer: TrainedScorer) -> None:
        self.scorer, self.search = scorer, scorer.search
        self.fields: Any = scorer.features.features[0]
        self.entries_read = _nearest.entries_read(self.search.k)

    def encode(self, table: Table) -> dict[str, Any]:
        """Return all that the scorer needs of some rows."""
        (text, ranks), (found,) = self.fields._encode(table), self.search._encode(table)
        own = {"ranks": ranks, "source": found.sources, "digest": found.digests}
        return {"text": (text.offsets, text.values), **own}

    def _cells(self, text: Text, *, for_search: bool = False) -> CellStore:
        rows = Ragged(*text, NO_WEIGHTS)
        rows = shortened(rows, self.search._cell_length) if for_search else rows
        return CellStore.of(rows, len(self.fields.columns_))

    def count(self, text: Text, n_codes: int) -> np.ndarray:
        """Return counts that add up over the shards of a table of `n_codes` codes."""
        rows = np.arange(len(text[0]) - 1, dtype=np.int64)
        grams = _nearest.gram_counts(self._cells(text, for_search=True), rows)
        return np.append(grams.astype(np.uint32), term_counts(self._cells(text), rows, n_codes))

    def with_counts(self, counts: np.ndarray, n_rows: int) -> "ShardedScorer":
        """Return the scorer with the rarities of a whole table of distinct rows."""
        new, n_grams = ShardedScorer(deepcopy(self.scorer)), len(self.search._weights)
        new.search._weights = _nearest.weights_of_grams(counts[:n_grams], n_rows)
        new.fields._rarities = rarity_table_of(counts[n_grams:], n_rows)
        new.fields._n_rows = new.scorer._n_fitted = n_rows
        new.scorer._most_counts = np.full_like(new.scorer._most_counts, n_rows)
        return new

    def key_entries(self, text: Text, rows: np.ndarray) -> np.ndarray:
        """Return ``key << 32 | row`` for the keys of some rows, row after row."""
        return _nearest.key_entries(self._cells(text, for_search=True), rows)

    def shortlists(
        self,
        text: Text,
        first: int,
        sources: np.ndarray,
        entries: np.ndarray,
        rows: np.ndarray,
        key_counts: np.ndarray,
        n_rows: int,
    ) -> np.ndarray:
        """Return the shortlists of some `rows`, given the `entries` that their search reads."""
        cells, k = self._cells(text, for_search=True), int(self.search.k)
        indexes = KeyIndex().extended(entries), KeyIndex(), np.empty(0, np.int64)
        limits = np.full(len(rows), n_rows, np.int64)
        return _nearest.shortlists(cells, first, sources, indexes, rows, limits, k, key_counts)

    def _neighbours(self, text: Text, sources: np.ndarray, best: np.ndarray) -> Any:
        (empty,) = self.search._new_stores()
        assert isinstance(empty, _nearest.NeighbourStore)
        return empty.holding(self._cells(text, for_search=True), sources, best)

    def nearest(self, text: Text, rows: np.ndarray, found: np.ndarray) -> tuple[Any, np.ndarray]:
        """Return the pairs of neighbours on the rows' shortlists, and their best two cosines."""
        store = self._neighbours(text, np.empty(0, np.int64), np.empty((0, 2), np.float32))
        parts = [store.nearest(rows[some], found[some]) for some in batches(np.arange(len(rows)))]
        nearest, best = map(np.concatenate, zip(*parts, strict=True))
        keys = pairs_of(rows, nearest)
        return pair_ends(keys), best

    def store(self, rows: dict[str, Any], links: tuple[np.ndarray, ...]) -> ScorerStore:
        """Return a store of some rows, and of `links`: later rows, earlier rows and scores."""
        scorer, n = self.scorer, len(rows["digest"])
        fields, ranks = self.fields._new_stores()
        stores = [
            fields.holding(self._cells(rows["text"])),
            ranks.extended(rows["ranks"], NewRows(slice(0, n))),
            self._neighbours(rows["text"], rows["source"], rows["best"]),
        ]
        held, graph = Rows(scorer._all, stores, 0, n), LinkGraph().extended(*links)
        return ScorerStore(scorer).holding(held, rows["digest"], graph)

    def adapted(
        self, store: ScorerStore, pairs: tuple[np.ndarray, np.ndarray], sizes: tuple[int, int]
    ) -> "ShardedScorer":
        """Return the scorer adapted to a table, given its first `n_sampled` rows and their pairs.

        `sizes` are the table's rows without and with the first `most_copies` of each.
        """
        sample = store.sample(*pairs, SAMPLE_ROWS, 1)._replace(n_distinct=sizes[0], n_rows=sizes[1])
        new = ShardedScorer(deepcopy(self.scorer))
        *_, new.scorer._adapted = adapt(self.scorer.network, sample)
        new.scorer._summary = list(new.scorer._adapted.summary)
        return new

    def __reduce__(self) -> tuple[Any, ...]:
        return ShardedScorer, (self.scorer,)
