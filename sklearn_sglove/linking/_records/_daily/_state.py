"""`LinkState`: a stream that also keeps its rows' cells and keys, to know them on a later day."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import repeat
from typing import Any, ClassVar

import numpy as np
from scipy.special import logit

from sklearn_sglove._runtime import Lock
from sklearn_sglove._storage import Array, Maybe, require, stored
from sklearn_sglove._tables import Table, cells, factorize, objects, usual_text
from sklearn_sglove.linking._records._daily._fitting import fit_linker, prior_shifts
from sklearn_sglove.linking._records._daily._inputs import Inputs, Records, source_input
from sklearn_sglove.linking._records._daily._keys import NEVER, IdStyle
from sklearn_sglove.linking._records._daily._layout import Layout
from sklearn_sglove.linking._records._learning import Certainty, Examples
from sklearn_sglove.linking._records._linker import RecordLinker
from sklearn_sglove.linking._records._matches import LinkedRows
from sklearn_sglove.linking._records._whole_table import confidence_in_stream
from sklearn_sglove.linking._stream._answers import Answers, relabel_with_answers
from sklearn_sglove.linking._stream._cannot_link import members_of
from sklearn_sglove.linking._stream._cluster_stream import ClusterStream
from sklearn_sglove.linking._stream._corrections import remove
from sklearn_sglove.linking._stream._decoding import NEW
from sklearn_sglove.linking._stream._state import REMOVED, Ids, StreamState, read_cluster_ids
from sklearn_sglove.pairs import Same

FITS_NONE = -2
# The arrays that have an entry for each row, and the entry of a row that is erased.
_BLANKS = {"checksums": 0, "confidence": 0, "fits": -1}


@stored("LinkState", version=2)
class LinkState(ClusterStream):
    """The stream of ``sglove link --state``. Its methods for Python keep it fit for that command.

    A label counts as given only if the user gave the row an id of their own.

    Attributes
    ----------
    cells : list of list of str
        The columns under `Layout.names`, as they were written, so that a later release may compare
        them in another way. Like `keys`, they may go on past the last row.
    keys : list of str
        Each row's key, or "".
    checksums, confidence, fits : arrays
        They stop short of the rows that Python has added, until `catch_up`. `fits` has the label of
        another cluster that a row has fitted better since it was edited, `FITS_NONE`, or -1.
    certainty : Certainty or None
        How sure the model is of its weights, if that is known.
    answers : int64 array of shape (3, n)
        The `Answers` that the model has learned from.
    """

    _fields: ClassVar[dict[str, Any]] = {
        **ClusterStream._fields,
        "layout": Layout,
        "first_prefixed": int,
        "cells": list,
        "keys": list,
        "checksums": Array(np.uint32, None),
        "confidence": Array(np.float64, None),
        "fits": Array(np.int64, None),
        "certainty": Maybe(Certainty),
        "answers": Array(np.int64, 3, None),
    }

    def __init__(self, records: Records, model: RecordLinker) -> None:
        self.layout, self.first_prefixed = records.layout, records.id_style.first_prefixed
        self._take_model(model)
        self._state, self._lock = self._engine.new_state(), Lock()
        names, n_rows = model.cluster_names_, len(records.rows)
        self.cells: list[list[str]] = [[] for _ in self.layout.names]
        self.keys: list[str] = []
        self.checksums, self.fits = np.empty(0, np.uint32), np.empty(0, np.int64)
        self.confidence = np.empty(0)
        ids = [names.get(label, label) for label in model.labels_.tolist()]
        self._append(records, range(n_rows), records.inputs, read_cluster_ids(ids, n_rows, "ids"))
        self.confidence[:] = vars(model)["confidence_"]
        self.pin(np.arange(n_rows), records.has_own_id)
        linked = model._linked()
        self.answers = np.array(linked.answers.moved(linked.rows), np.int64)

    def _take_model(self, model: RecordLinker) -> None:
        self._engine, self._n_jobs, fitted = model._engine(), model.n_jobs, model._fitted
        self._schema, self._names = fitted.schema, fitted.names
        self.certainty: Certainty | None = fitted.training

    def _to_state(self, attributes: dict[str, Any]) -> dict[str, Any]:
        state = super()._to_state(attributes)
        labels = state["state"].clusters.labels
        gone = np.flatnonzero(labels == REMOVED)
        *state["cells"], state["keys"] = (
            _without(texts[: len(labels)], gone) for texts in (*self.cells, self.keys)
        )
        for name, blank in _BLANKS.items():
            state[name] = state[name].copy()
            state[name][gone[gone < len(state[name])]] = blank
        return state | {"answers": self.answers[:, ~np.isin(self.answers[:2], gone).any(axis=0)]}

    def _complete(self) -> None:
        super()._complete()
        require(len(self.cells) == len(self.layout.names), "the cells do not fit the columns")
        for column in *self.cells, self.keys:
            require(type(column) is list and set(map(type, column)) <= {str}, "a cell is no text")
            require(len(column) == self.n_rows, "the rows do not fit the stream")
        lengths = {len(vars(self)[name]) for name in _BLANKS}
        require(len(lengths) == 1 and max(lengths) <= self.n_rows, "the rows do not fit the stream")
        later, earlier, _ = self.answers
        are_held = (earlier >= 0) & (earlier < later) & (later < self.n_rows)
        require(are_held.all() and not self._state.first, "an answer's rows are not held")
        n_weights = len(self._names)
        require(not self.certainty or len(self.certainty.centre) == n_weights, "a wrong certainty")

    def _table(self, X: Any) -> Table:
        table, source = self._schema.read(X), self.layout.source
        if source is None or source not in (self._schema.names or ()):
            return table
        if source not in (table.names or ()):
            return self._schema.read(table.with_blank_columns([source]))
        return table.with_columns({source: objects(map(source_input, _texts(table, source)))})

    def _keep(self, X: Any, start: int) -> None:
        table, names = Table.read(X), [*self.layout.names, self.layout.key]
        for column, name in zip([*self.cells, self.keys], names, strict=True):
            column[start:] = _texts(table, name)

    @property
    def style(self) -> IdStyle:
        """How labels are written."""
        return IdStyle(self.first_prefixed)

    @property
    def is_live(self) -> np.ndarray:
        """Which rows have not been removed."""
        return np.asarray(self._state.clusters.labels != REMOVED)

    @property
    def is_pinned(self) -> np.ndarray:
        """Which rows have an id of the user's own."""
        return self._state.clusters.given

    @property
    def sources(self) -> list[str]:
        """Each row's source, or ""."""
        return self.cells[-1] if self.layout.source else [""] * self.n_rows

    def ids(self) -> list[str]:
        """Return the present id of each row."""
        return self.style.ids_of(self.labels.tolist(), self.cluster_names)

    def linked(self) -> LinkedRows:
        """Return the rows and the model, to list matches and questions."""
        answers = Answers.from_array(self.answers[:, self.is_live[self.answers[:2]].all(axis=0)])
        model = self._schema, self._certainty(answers), self.layout.threshold
        return LinkedRows(
            self._engine, self._state, *model, answers.later[:0], answers, self._n_jobs
        )

    def use_threads(self, n_jobs: int | None) -> None:
        """Set the number of threads."""
        self._n_jobs = n_jobs

    def catch_up(self) -> None:
        """Give the last rows the entries that they lack."""
        if n := self.n_rows - (start := len(self.confidence)):
            found = confidence_in_stream(self._engine, self._state, start, self._n_jobs)
            self.confidence = np.append(self.confidence, found)
            self.checksums = np.pad(self.checksums, (0, n))
            self.fits = np.pad(self.fits, (0, n), constant_values=-1)

    def follow(self, layout: Layout) -> None:
        """Take a later run's options. Of a `label`, only a column of the user's own ids lasts."""
        self.layout = layout if layout.has_own_ids else replace(layout, label=self.layout.label)
        if layout.has_own_ids and self.first_prefixed == NEVER:
            self.first_prefixed = self._state.clusters.next_label

    def take_keys(self, positions: np.ndarray, keys: Iterable[str]) -> None:
        """Give some rows a key, if they have none."""
        for position, key in zip(positions.tolist(), keys, strict=True):
            self.keys[position] = self.keys[position] or key

    def move_rows(self, positions: np.ndarray, ids: list[Any]) -> None:
        """Move each of some rows to the cluster with an id."""
        if len(positions):
            clusters = self._state.clusters.with_ids(positions, Ids(*factorize(ids)))
            self._state = StreamState(self._state.rows, clusters)
            self.confidence[positions], self.fits[positions] = 1.0, -1

    def pin(self, positions: np.ndarray, is_pinned: Any) -> None:
        """Say which of some rows have an id of the user's own."""
        clusters = self._state.clusters.with_given(positions, is_pinned)
        self._state = replace(self._state, clusters=clusters)

    def identify(self, positions: np.ndarray) -> np.ndarray:
        """Tell which rows say so much that the model would join them with a copy."""
        return self._engine.score(self._state, positions, positions) > logit(self.layout.threshold)

    def likeliest(self, inputs: Inputs) -> np.ndarray:
        """Return the label that each of some rows would get, whatever its source, or -1."""
        table = self._schema.read(self._without_source(inputs))
        encoded = self._engine.encode(table)
        return self._engine.peek(self._state, encoded, len(table), self._n_jobs)

    def add_records(self, records: Records, new: list[int], ids: list[Any]) -> None:
        """Add some records, and place those that have no id."""
        if new:
            inputs = self._freed([records.inputs[k] for k in new])
            self._append(records, new, inputs, read_cluster_ids(ids, len(new), "ids"))

    def edit_rows(self, positions: np.ndarray, records: Records, edited: list[int]) -> None:
        """Put some records in the place of rows. They keep their labels, and get new positions."""
        if not edited:
            return
        engine, before, start = self._engine, self._state, self.n_rows
        labels, was_pinned = before.clusters.labels[positions], self.is_pinned[positions]
        self._state = remove(before, np.sort(positions))
        inputs = self._freed([records.inputs[k] for k in edited])
        encoded = engine.encode(self._schema.read(inputs))
        choices = engine.match(self._state, encoded, len(inputs), len(before), self._n_jobs)
        has_company = np.isin(labels, self._state.clusters.labels)

        # The clusters lose the old rows only now, or one that had no other would lose its name.
        self._state = StreamState(self._state.rows, before.clusters)
        self._append(records, edited, inputs, Ids(*factorize(labels)))
        clusters = self._state.clusters.without(positions, holds_all=True)
        self._state = StreamState(self._state.rows, clusters)
        self.pin(np.arange(start, self.n_rows), was_pinned)
        for k, (label, found) in enumerate(zip(labels.tolist(), choices, strict=True)):
            self.confidence[start + k] = dict(found).get(label if has_company[k] else NEW, 0.0)
            best = found[0][0]
            if best != label and (best != NEW or has_company[k]):
                self.fits[start + k] = FITS_NONE if best == NEW else best
        places = np.arange(start)
        places[positions] = np.arange(start, self.n_rows)
        self.answers = np.array(Answers.from_array(self.answers).moved(places), np.int64)

    def _append(self, records: Records, new: Sequence[int], inputs: Inputs, ids: Ids) -> None:
        engine, start = self._engine, self.n_rows
        encoded = engine.encode(self._schema.read(inputs))
        draft = self._state.extended(encoded, slice(0, len(new)), ids, n_jobs=self._n_jobs)
        self._state = engine.place(draft, start, self._n_jobs)
        rows = ((*records.stored_rows[k], records.keys[k]) for k in new)
        for column, texts in zip([*self.cells, self.keys], zip(*rows, strict=True), strict=True):
            column[start:] = texts
        self.catch_up()
        self.checksums[start:] = [records.checksums[k] for k in new]

    def _without_source(self, inputs: Inputs) -> Inputs:
        source = self.layout.source
        return [row | {source: None} for row in inputs] if source else inputs

    def _freed(self, inputs: Inputs) -> Inputs:
        """Return new rows, without the source of each that has a duplicate in its own source."""
        engine, state, source = self._engine, self._state, self.layout.source
        has_rule = any(isinstance(rule, Same) for rule in engine.cannot_link.features)
        if self.layout.duplicates != "found" or not has_rule or source is None:
            return inputs
        start, free = len(state), self._without_source(inputs)
        names = [*map(source_input, self.sources[:start]), *(row[source] for row in inputs)]
        sources, labels = factorize(names)[0], factorize(state.clusters.labels)[0]
        own = np.unique(labels << 32 | sources[:start] + 1, return_inverse=True)[1]
        n_own, n_all = np.bincount(own)[own], np.bincount(labels)[labels]
        kinds = (
            np.pad(each * self.is_live, (0, len(inputs))) for each in (n_own > 1, n_all > n_own)
        )
        least = logit(self.layout.threshold) - prior_shifts(sources, *kinds)

        encoded, is_free = engine.encode(self._schema.read(free)), np.zeros(len(names), bool)
        draft = state.extended(encoded, slice(0, len(free)), n_jobs=self._n_jobs)
        for batch, scores in engine.scored(draft, np.arange(start, len(draft)), self._n_jobs):
            items = batch.pair_items()
            is_within = sources[items] == sources[batch.antecedents]
            is_free[items[is_within & (scores > least[items])]] = True
        return [a if use else b for a, b, use in zip(free, inputs, is_free[start:], strict=True)]

    def _certainty(self, answers: Answers) -> Certainty:
        if self.certainty is not None:
            return self.certainty
        engine = self._engine
        values = self._state.rows.compare(answers.later, answers.earlier, engine.features)
        none = Examples(values[:, :0], answers.same[:0])
        return Certainty.prior(engine.features, values, engine.model.scores(values), none)

    def learn(self, answers: Answers, withdrawn: Collection[tuple[int, int]]) -> None:
        """Let the answers that are news to the model teach it, and forget some pairs' answers."""
        known = {(a, b): same for a, b, same in self.answers.T.tolist() if (a, b) not in withdrawn}
        triples = np.array(answers, np.int64).T.tolist()
        new = answers.take(np.array([known.get((a, b)) != same for a, b, same in triples], bool))
        known |= {(a, b): same for a, b, same in triples}
        self.answers = np.array(
            Answers.from_triples((*k, same) for k, same in known.items()), np.int64
        )
        if not len(new.same):
            return
        engine = self._engine
        examples = Examples(self._state.rows.compare(*new[:2], engine.features), new.same)
        weights, self.certainty = self._certainty(new).learn(
            engine.features, engine.model.weights, examples, self._n_jobs
        )
        self._engine = replace(engine, model=replace(engine.model, weights=weights))

    def obey(self, answers: Answers, is_pinned: np.ndarray, first_new: int) -> None:
        """Change few labels, and none that `is_pinned`, so that the answers hold."""
        rules, more = self._engine.cannot_link, self._followers(answers, is_pinned)
        answers = Answers(*map(np.append, answers, more))
        self._state = relabel_with_answers(self._state, rules, answers, is_pinned, first_new)

    def _followers(self, answers: Answers, is_pinned: np.ndarray) -> Answers:
        """Return true pairs that let a row which an answer splits off take its duplicates along.

        Those are the free rows of the cluster that match it, and do not match the other row.
        """
        state, least = self._state, logit(self.layout.threshold)
        ends = np.array(answers.take(answers.broken_in(state)).where(False))
        owners, members = members_of(state.clusters.labels, state.clusters.labels[ends[0]])
        is_free = ~is_pinned[members] & ~np.isin(members, answers[:2])
        members, first = np.unique(members[is_free], return_index=True)
        ends = ends[:, owners[is_free][first]]
        fit = [
            self._engine.score(state, np.maximum(rows, members), np.minimum(rows, members)) > least
            for rows in ends
        ]
        leaders, has_one = np.where(fit[0], *ends), fit[0] != fit[1]
        return Answers.from_triples(zip(leaders[has_one], members[has_one], repeat(True)))

    def retrain(self, held: Inputs, coming: Inputs, **params: Any) -> None:
        """Fit a new model, and keep every row's position and label.

        It learns from the `held` rows with their own ids and answers, and from some `coming` rows.
        """
        clusters, live = self._state.clusters, np.flatnonzero(self.is_live)
        inputs = [held[position] for position in live.tolist()] + [dict(row) for row in coming]
        if not inputs:
            raise ValueError("The state holds no rows, so there is nothing to retrain on.")
        ids = np.where(clusters.given, clusters.labels, -1)[live].tolist() + [-1] * len(coming)
        answers = self.linked().answers
        # An answer that the user has since overruled teaches nothing.
        answers = answers.take(~answers.broken_in(self._state)).moved(np.cumsum(self.is_live) - 1)
        # The fit may take the source from some of the inputs, and `held` shares those.
        self._take_model(fit_linker(self.layout, inputs, ids, answers, **params))
        gone = np.flatnonzero(~self.is_live)
        for position in gone.tolist():
            held[position] = dict.fromkeys(held[position])
        encoded = self._engine.encode(self._schema.read(held))
        rows = self._engine.new_state().extended(encoded, slice(0, len(held)), n_jobs=self._n_jobs)
        self._state = StreamState(rows.rows.without(gone) if len(gone) else rows.rows, clusters)


def _texts(table: Table, name: str | None) -> list[str]:
    if name is None or name not in (table.names or ()):
        return [""] * len(table)
    return [" ".join(usual_text(value).split()) for value in cells(table.as_given(name))]


def _without(texts: list[str], rows: np.ndarray) -> list[str]:
    for row in rows.tolist():
        texts[row] = ""
    return texts
