"""`TrainedScorer`, the pair feature that adds the network's log-odds to other features' outputs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from sklearn_sglove._runtime import Growing, first_copies, map_in_batches, offsets_of, pair_ends
from sklearn_sglove._storage import Array, require, stored
from sklearn_sglove._tables import Table
from sklearn_sglove.pairs._base import (
    ALIKE,
    FEATURE_FIELDS,
    FeatureSet,
    Output,
    PairFeature,
    Rows,
    display_name,
)
from sklearn_sglove.pairs._records._fields import CELL_OUTPUTS, RARITY_SCALE, Fields
from sklearn_sglove.pairs._records._nearest import Nearest, NeighbourStore
from sklearn_sglove.pairs._records._normalised_text import rarities
from sklearn_sglove.pairs._records._scorer._alignment import CELL_INPUTS, align_cells
from sklearn_sglove.pairs._records._scorer._graph import IMPLAUSIBLE, N_PASSES, LinkGraph, View
from sklearn_sglove.pairs._records._scorer._network import (
    MOST_CERTAIN,
    MOST_ROWS,
    N_COLUMN_STATISTICS,
    N_TABLE_STATISTICS,
    ROW_INPUTS,
    AdaptedNetwork,
    Network,
    Summary,
)
from sklearn_sglove.pairs._records._scorer._summary import Sample, adapt
from sklearn_sglove.pairs._stores import NewRows, Store, Visibility, blanked

_CELL = {name: k for k, name in enumerate(CELL_INPUTS)}
_ROW = {name: k for k, name in enumerate(ROW_INPUTS)}
# The outputs of `Fields` for whole rows come first among the `ROW_INPUTS`.
_N_OF_ROWS = _ROW["cosine"]
_CELL_RARITIES = [_CELL[name] for name in ("same*rarity", "typo*rarity", "rarest_word")]
_ROW_RARITIES = [_ROW["rarest_word"], _ROW["rarest_code"]]
# How many inputs are held at a time: for scoring, and for the summary of a table.
_BATCH_INPUTS, _SAMPLE_INPUTS = 2**19, 2**25
SAMPLE_ROWS, _ROWS_DESCRIBED = 4000, 500
# Identical rows are one thing if no more than about so many rows would have their values by chance.
_MOST_LOOKALIKES = 4
# More copies of one row say no more about how the table's duplicates look.
MOST_COPIES = 5
_SPREAD_OF_PART, _FAR_COMMONER = 0.3, 2


@dataclass(frozen=True)
class _Encoded:
    features: list[Any]
    digests: np.ndarray

    def __len__(self) -> int:
        return len(self.digests)


class Inputs(NamedTuple):
    """The outputs of the features for some pairs, and what the network reads of those pairs."""

    values: np.ndarray
    cells: np.ndarray
    rows: np.ndarray


@stored("TrainedScorer")
class TrainedScorer(PairFeature):
    """The outputs of some fitted `features`, followed by the network's log-odds in parts.

    The network reads each column of a `Fields`, and takes any other feature for one more column.
    It gives each of them an ``evidence``, and ``rest`` is the remainder: the table's share of
    duplicates, the whole rows, and their other links. Under the outputs' usual weights, the score
    is the network's log-odds. `signs` says which way each output of the features points.

    The network adapts itself to a whole table, and a stream goes on from the fitted one. As a rule
    for candidates, the scorer lists the neighbours that `search` finds.
    """

    _fields: ClassVar[dict[str, Any]] = {
        **FEATURE_FIELDS,
        "_summary": list,
        "_n_fitted": int,
        "_most_counts": Array(np.float32, None),
    }
    _derived = ("_all", "_columns", "_usual", "_adapted")

    def __init__(
        self, network: Network, features: FeatureSet, search: Nearest, signs: np.ndarray
    ) -> None:
        self.network = network
        self.features = features
        self.search = search
        self.signs = signs

    def _fit(self, table: Table) -> None:
        self._n_fitted = len(table)
        shapes = (len(self._column_names()), N_COLUMN_STATISTICS), N_TABLE_STATISTICS
        self._summary = [np.zeros(shape, np.float32) for shape in shapes]
        self._most_counts = np.full(len(self._summary[0]), len(table), np.float32)
        self._complete()

    def _complete(self) -> None:
        Array(np.float64, len(self.features.outputs)).check(self.signs, "signs")
        require(isinstance(self.search, Nearest) and self._n_fitted > 0, "the search is impossible")
        require(self.search._scales is None, "the search is not one of texts")
        self._all = self.features.joined(FeatureSet([self.search]))
        self._columns = self._column_names()
        self._usual = np.array([output.usual for output in self._outputs()], np.float32)
        require(len(self._most_counts) == len(self._columns), "the counts do not fit the columns")
        columns, table = self._summary
        summary = Summary(
            Array(np.float32, len(self._columns), N_COLUMN_STATISTICS).check(columns, "columns"),
            Array(np.float32, N_TABLE_STATISTICS).check(table, "table"),
        )
        require(all(np.isfinite(each).all() for each in summary), "a statistic is not finite")
        self._adapted = AdaptedNetwork(self.network, summary)

    def keep_summary(self, store: "ScorerStore") -> None:
        """End the fit: later streams go on from the whole table that a store holds."""
        self._adapted, self._summary = store.network, list(store.network.summary)
        self._n_fitted = store.n_fitted
        for feature, _, columns in self._fields_parts():
            self._most_counts[columns] = store.rows.stores_of(feature)[0].most_counts()

    def _fields_parts(self) -> Iterator[tuple[Fields, int, slice]]:
        """Yield each `Fields` with its first output, and its columns among those of the network."""
        start = 0
        for feature, _, outputs in self.features.parts:
            stop = start + len(self._names_of(feature, outputs))
            if isinstance(feature, Fields):
                yield feature, outputs.start, slice(start, stop)
            start = stop

    def _names_of(self, feature: PairFeature, outputs: slice) -> list[str]:
        if isinstance(feature, Fields):
            return list(map(display_name, feature.columns_))
        no_pairs = np.empty((outputs.stop - outputs.start, 0), np.float32)
        return [each.name for each in feature._agreements(no_pairs, self.signs[outputs])]

    def _column_names(self) -> list[str]:
        names = [self._names_of(feature, outputs) for feature, _, outputs in self.features.parts]
        # The network needs a column, if only an empty one.
        return list(chain(*names)) or ["none"]

    def _outputs(self) -> list[Output]:
        own = [*(f"evidence({name})" for name in self._columns), "rest"]
        parts = (Output(name, ALIKE, usual=1.0, spread=_SPREAD_OF_PART) for name in own)
        return [*self.features.outputs, *parts]

    def _encode(self, table: Table) -> list[Any]:
        encoded: list[Any] = self._all.encode(table)
        return [_Encoded(encoded, encoded[self._all.store_slices[self.search].start].digests)]

    def _new_stores(self) -> list[Store]:
        return [ScorerStore(self)]

    def _compute(
        self, stores: Sequence[Any], items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
    ) -> None:
        for part in _batches(len(items), len(self._columns)):
            stores[0].compare(items[part], antecedents[part], out[:, part])


class ScorerStore(Store):
    """Keeps the rows of a scorer's features, and the graph of their plausible links.

    Attributes
    ----------
    network : AdaptedNetwork
    n_fitted : int
        The number of distinct rows of the table that it is adapted to.
    is_plausible : bool array or None
        Just after a whole table was added: which pairs of neighbours may be matches.
    """

    can_forget = False

    def __init__(self, scorer: TrainedScorer) -> None:
        self._scorer, self.rows, self._graph = scorer, Rows(scorer._all), LinkGraph()
        self.network, self.n_fitted = scorer._adapted, scorer._n_fitted
        self.is_plausible: np.ndarray | None = None
        self._digests, self._kinds = (Growing(np.empty(0, np.int64)) for _ in range(2))
        # The first copy of each row of the whole table, which stands for it in the graph.
        self.firsts = np.empty(0, np.int64)
        self._detached = 0

    @property
    def neighbours(self) -> NeighbourStore:
        store: NeighbourStore = self.rows.stores_of(self._scorer.search)[0]
        return store

    @property
    def _shrinkage(self) -> float:
        """What keeps rarities within those of training. Beyond, chance would pass for proof."""
        return min(math.log(MOST_ROWS) / math.log(self.n_fitted + 2), 1)

    @property
    def view(self) -> View:
        kinds, sources = self._kinds.values, self.neighbours.sources
        return View(kinds, sources, len(self.firsts), self._detached, self.removed)

    def n_matches(self, items: np.ndarray, cap: int) -> np.ndarray:
        return self.neighbours.n_matches(items, cap)

    def matches(self, items: np.ndarray, cap: int) -> tuple[np.ndarray, np.ndarray]:
        return self.neighbours.matches(items, cap)

    def among(self, rows: np.ndarray, n_jobs: int | None) -> np.ndarray:
        return self.neighbours.among(rows, n_jobs)

    def is_cut(self, items: np.ndarray, cap: int, floors: np.ndarray) -> bool:
        return False

    def prepare(self) -> None:
        self.rows.prepare()

    def inputs(self, items: np.ndarray, antecedents: np.ndarray) -> Inputs:
        """Compare some pairs with the features, and turn the result into the network's inputs."""
        scorer, values = self._scorer, self.rows.compare(items, antecedents)
        cells = np.zeros((len(scorer._columns), len(items), len(CELL_INPUTS)), np.float32)
        rows, column = np.zeros((len(items), len(ROW_INPUTS)), np.float32), 0
        cells[:, :, _CELL["missing"]] = 1
        for feature, stores, outputs in scorer._all.parts:
            own = values[outputs]
            if isinstance(feature, Fields):
                n = len(feature.columns_)
                store, found = self.rows.stores[stores][0], cells[column : column + n]
                align_cells(store, items, antecedents, own, found)
                rest = own[n * len(CELL_OUTPUTS) :]
                rows[:, :_N_OF_ROWS] = np.maximum(rows[:, :_N_OF_ROWS], rest[:_N_OF_ROWS].T)
                found[list(feature._quantiles), :, _CELL["near"]] = rest[_N_OF_ROWS:]
                column += n
            elif feature is scorer.search:
                rows[:, _ROW["cosine"] : _ROW["lead"] + 1] = own.T
            else:
                for each in feature._agreements(own, scorer.signs[outputs]):
                    found, likeness = cells[column].T, each.likeness * ~each.missing
                    found[_CELL["missing"]], found[_CELL["is_custom"]] = each.missing, 1
                    found[_CELL["near" if each.is_measure else "cosine"]] = likeness
                    found[_CELL["same"]] = likeness >= 1
                    column += 1

        if (shrinkage := self._shrinkage) < 1:
            for k in _CELL_RARITIES:
                cells[:, :, k] *= shrinkage
            rows[:, _ROW_RARITIES] *= shrinkage
        ends, neighbours = np.array([items, antecedents]), self.neighbours
        second, has_source = neighbours.best[ends, 1], neighbours.sources[ends] != 0
        is_later = items >= len(self.firsts)
        growth = np.log((np.minimum(items, self._detached) + 10) / (self.n_fitted + 10))
        rows[:, _ROW["least_second"] :] = np.transpose(
            [
                *(second.min(axis=0), second.max(axis=0)),
                *(has_source[0] & has_source[1], has_source[0] ^ has_source[1]),
                *(is_later, is_later * growth.clip(-2, 4) / 2),
            ]
        )
        return Inputs(values[: len(scorer.features.outputs)], cells, rows)

    def compare(self, items: np.ndarray, antecedents: np.ndarray, out: np.ndarray) -> None:
        """Write the scorer's outputs for some pairs."""
        inputs = self.inputs(items, antecedents)
        scores, evidence, messages = self.network.first_look(inputs.cells, inputs.rows)
        live = np.flatnonzero(scores > IMPLAUSIBLE)
        ends = self._first_copies(np.array([items[live], antecedents[live]]))
        for step in range(N_PASSES):
            around = self._graph.inputs(self.view, ends[0], ends[1], scores[live], step)
            scores[live] = self.network.next_look(messages[live], around, step)
        # Rows with no cell to compare and no text in common are never one, whatever the table.
        is_void = inputs.cells[:, :, _CELL["missing"]].all(axis=0)
        scores[is_void & (inputs.rows[:, _ROW["cosine"]] == 0)] = -MOST_CERTAIN
        scores[self._are_one(items, antecedents, inputs.cells)] = MOST_CERTAIN

        n = len(inputs.values)
        out[:n], out[n:-1] = inputs.values, evidence
        self._discount(inputs.cells, out)
        for k in np.flatnonzero(self._scorer._usual[:-1]):
            scores -= self._scorer._usual[k] * out[k]
        out[-1] = scores

    def _first_copies(self, rows: np.ndarray) -> np.ndarray:
        found, is_whole = rows.astype(np.int64), rows < len(self.firsts)
        found[is_whole] = self.firsts[rows[is_whole]]
        return found

    def _discount(self, cells: np.ndarray, out: np.ndarray) -> None:
        """Scale down the comparisons of values that are far commoner than any that the fit saw.

        The network knows what to make of such a value, but a correction that was learned does not.
        """
        scorer = self._scorer
        most = _FAR_COMMONER * max(self.n_fitted / scorer._n_fitted, 1) * scorer._most_counts
        shares = np.minimum(most[:, None] / np.exp(3 * cells[:, :, _CELL["least_count"]]), 1)
        for feature, first, columns in scorer._fields_parts():
            own, n = shares[columns], len(CELL_OUTPUTS)
            for k, share in enumerate(own):
                # The first output says that a cell is missing, and the last that codes differ.
                out[first + k * n + 1 : first + (k + 1) * n - 1] *= share
            of_rows = out[first + len(own) * n : first + len(feature.output_names_)]
            of_rows[:_N_OF_ROWS] *= own.min(axis=0)
            of_rows[_N_OF_ROWS:] *= own[list(feature._quantiles)]

    def identical_pairs(self, n_jobs: int | None) -> tuple[np.ndarray, np.ndarray]:
        """Return pairs that connect the identical rows of the whole table which are one thing."""
        later, earlier = self.pairs(0)
        same = self._digests.values[later] == self._digests.values[earlier]
        ends = np.array([later[same], earlier[same]], np.int64)

        def check(part: slice) -> np.ndarray:
            a, b = ends[:, part]
            return part.start + self._are_one(a, b, self.inputs(a, b).cells)

        found = map_in_batches(check, _batches(ends.shape[1], len(self._scorer._columns)), n_jobs)
        later, earlier = ends[:, np.concatenate([np.empty(0, np.int64), *found])]
        return later, earlier

    def _are_one(self, items: np.ndarray, antecedents: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Return those of some pairs whose rows are identical, and say enough to be one thing."""
        same = np.flatnonzero(self._digests.values[items] == self._digests.values[antecedents])
        cells = cells[:, same]
        # The digests are of the search's columns, and the features may read others too.
        agree = (
            cells[:, :, _CELL["same"]] + cells[:, :, _CELL["missing"]]
            > cells[:, :, _CELL["one_sided"]]
        )
        rarity = cells[:, :, _CELL["same*rarity"]].sum(axis=0) * RARITY_SCALE * agree.all(axis=0)
        least = rarities(np.array(_MOST_LOOKALIKES), self.n_fitted) * self._shrinkage
        return np.asarray(same[rarity > least])

    def extended(self, encoded: Any, new: NewRows) -> Self:
        start = self.rows.end
        store = self.with_rows(encoded, new)
        later, earlier = store.pairs(start)
        if new.visibility is not Visibility.WHOLE_TABLE:
            # In the graph, the first copy of a row of the whole table stands for all.
            keys = np.unique(later.astype(np.int64) << 32 | store._first_copies(earlier))
            store._link(*pair_ends(keys), new.n_jobs)
            return store
        is_first = store.firsts == np.arange(len(store.firsts))
        is_distinct = is_first[later] & is_first[earlier]
        later, earlier = later[is_distinct], earlier[is_distinct]
        sample = store.sample(later, earlier, SAMPLE_ROWS, new.n_jobs)
        *_, store.network = adapt(self._scorer.network, sample)
        del sample
        store.is_plausible = ~is_distinct
        store.is_plausible[is_distinct] = store._link(later, earlier, new.n_jobs)
        return store

    def with_rows(self, encoded: Any, new: NewRows) -> Self:
        """Return the store with more rows, whose links are not yet scored."""
        rows, scorer = self.rows, self._scorer
        if new.visibility is Visibility.WHOLE_TABLE and scorer._summary[1].any():
            # The network expects a whole table's cosines to discount what is common in that table.
            at, stores = rows.features.store_slices[scorer.search].start, list(rows.stores)
            stores[at] = self.neighbours.weighted_for(encoded.features[at], new)
            rows = Rows(rows.features, stores)
        rows = rows.extended(encoded.features, new.part, new.visibility, new.n_jobs)
        store = self._with(
            rows=rows, _detached=self.rows.end if new.detached else rows.end, is_plausible=None
        )
        digests = encoded.digests[new.part]
        store._digests = self._digests.extended(digests)
        store._kinds = self._kinds.extended(digests ^ store.neighbours.sources[self.rows.end :])
        if new.visibility is Visibility.WHOLE_TABLE:
            store.firsts = first_copies(store._kinds.values)
            store.n_fitted = int((store.firsts == np.arange(rows.end)).sum())
        return store

    def holding(self, rows: Rows, digests: np.ndarray, graph: LinkGraph) -> Self:
        """Return this empty store with some distinct rows of the fitted table, and their links."""
        store = self._with(rows=rows, _graph=graph, _digests=Growing(digests), _detached=rows.end)
        store._kinds = Growing(digests ^ store.neighbours.sources)
        store.firsts = np.arange(rows.end, dtype=np.int64)
        return store

    def looks(self, later: np.ndarray, earlier: np.ndarray, n_passes: int) -> np.ndarray:
        """Return the network's log-odds for some pairs after so many passes over the graph."""
        found = np.empty(len(later), np.float32)
        for part in _batches(len(later), len(self._scorer._columns)):
            inputs = self.inputs(later[part], earlier[part])
            scores, _, messages = self.network.first_look(inputs.cells, inputs.rows)
            for step in range(n_passes):
                around = self._graph.inputs(self.view, later[part], earlier[part], scores, step)
                scores = self.network.next_look(messages, around, step)
            found[part] = scores
        return found

    def pairs(self, start: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows from `start` on, each beside each of its earlier neighbours."""
        return self.neighbours.pairs(start)

    def sample(
        self, later: np.ndarray, earlier: np.ndarray, most_rows: int, n_jobs: int | None
    ) -> Sample:
        """Return the first distinct rows of the whole table, with their pairs among those given."""
        distinct = np.flatnonzero(self.firsts == np.arange(len(self.firsts)))
        n_columns = len(self._scorer._columns)
        some = distinct[:most_rows]
        n_pairs = np.bincount(earlier[earlier <= some[-1]], minlength=some[-1] + 1)[some].cumsum()
        affordable = n_pairs.searchsorted(_SAMPLE_INPUTS // (n_columns * len(CELL_INPUTS)))
        rows = some[: max(affordable, 1)]
        kept = earlier <= rows[-1]
        ends = np.array([later[kept], earlier[kept]], np.int64)
        cells = np.empty((n_columns, ends.shape[1], len(CELL_INPUTS)), np.float32)
        whole_rows = np.empty((ends.shape[1], len(ROW_INPUTS)), np.float32)

        def fill(part: slice) -> None:
            _, cells[:, part], whole_rows[part] = self.inputs(ends[0, part], ends[1, part])

        list(map_in_batches(fill, _batches(ends.shape[1], n_columns), n_jobs))
        own = self.inputs(*[distinct[:_ROWS_DESCRIBED]] * 2).cells
        sources = np.unique(self.neighbours.sources[rows], return_inverse=True)[1]
        sizes = len(distinct), int(np.bincount(self.firsts).clip(max=MOST_COPIES).sum())
        return Sample(own, cells, whole_rows, rows.searchsorted(ends), sources, *sizes)

    def _link(self, later: np.ndarray, earlier: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """Put the plausible ones of the new rows' pairs into the graph, and tell which they are."""
        is_link = np.empty(len(later), bool)

        def look(part: slice) -> tuple[np.ndarray, np.ndarray]:
            inputs = self.inputs(later[part].astype(np.int64), earlier[part].astype(np.int64))
            scores, _, messages = self.network.first_look(inputs.cells, inputs.rows)
            is_link[part] = scores > IMPLAUSIBLE
            return scores[is_link[part]], messages[is_link[part]]

        looks = list(map_in_batches(look, _batches(len(later), len(self._scorer._columns)), n_jobs))
        if not is_link.any():
            return is_link
        later, earlier, view = later[is_link], earlier[is_link], self.view
        first = np.concatenate([scores for scores, _ in looks])
        self._graph = self._graph.extended(later, earlier, first[:, None].repeat(N_PASSES, axis=1))
        scores = self._graph.scores.values[-len(later) :]
        bounds = offsets_of([len(own) for own, _ in looks])

        def look_again(step: int, k: int) -> None:
            part = slice(bounds[k], bounds[k + 1])
            ends = later[part].astype(np.int64), earlier[part].astype(np.int64)
            around = self._graph.inputs(view, *ends, scores[part, step].copy(), step)
            scores[part, step + 1] = self.network.next_look(looks[k][1], around, step)

        for step in range(N_PASSES - 1):
            list(map_in_batches(partial(look_again, step), range(len(looks)), n_jobs))
        return is_link

    def without(self, indices: np.ndarray) -> Self:
        return super().without(indices)._with(rows=self.rows.without(indices))

    def since(self, start: int) -> Self:
        graph, names = self._graph, ("later", "earlier", "scores")
        return self._with(
            rows=self.rows.since(start),
            _graph=replace(graph, **{name: getattr(graph, name).since(0) for name in names}),
            _digests=self._digests.since(start),
            _kinds=self._kinds.since(start),
        )

    def to_state(self) -> dict[str, Any]:
        graph = self._graph
        links = np.array([graph.later.values, graph.earlier.values])
        kept = ~np.isin(links, self.removed).any(axis=0)
        return {
            "stores": [store.to_state() for store in self.rows.stores],
            "digests": blanked(self._digests.values, self.removed, 0),
            "firsts": self.firsts,
            "links": links[:, kept],
            "scores": graph.scores.values[kept],
        }

    def from_state(self, state: dict[str, Any], n_rows: int) -> Self:
        pairs = zip(self.rows.stores, state["stores"], strict=True)
        stores = [store.from_state(arrays, n_rows) for store, arrays in pairs]
        digests = Array(np.int64, n_rows).check(state["digests"], "digests")
        firsts = Array(np.int64, None).check(state["firsts"], "firsts")
        are_earlier = (firsts >= 0) & (firsts <= np.arange(len(firsts)))
        require(len(firsts) <= n_rows and are_earlier.all(), "a first copy is not earlier")
        later, earlier = Array(np.int32, 2, None).check(state["links"], "links")
        scores = Array(np.float32, len(later), N_PASSES).check(state["scores"], "scores")
        are_held = (earlier >= 0) & (earlier < later) & (later < n_rows)
        require(are_held.all() and (np.diff(later) >= 0).all(), "a link is impossible")
        require((np.abs(scores) <= MOST_CERTAIN).all(), "a link's score is impossible")
        store = self._with(
            rows=Rows(self.rows.features, stores, 0, n_rows),
            _graph=LinkGraph().extended(later, earlier, scores),
            _digests=Growing(digests),
            _detached=n_rows,
            firsts=firsts,
        )
        store._kinds = Growing(digests ^ store.neighbours.sources)
        return store


def _batches(n_pairs: int, n_columns: int) -> list[slice]:
    step = max(_BATCH_INPUTS // (n_columns * len(CELL_INPUTS)), 64)
    return [slice(start, start + step) for start in range(0, n_pairs, step)]
