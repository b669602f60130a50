"""Give the rows of files their ids, and keep the model and every row from one day to the next."""

import re
from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any, ClassVar

import numpy as np

from sklearn_sglove._runtime import warn
from sklearn_sglove._storage import Array, Saveable, require, stored
from sklearn_sglove._tables import Added, TableFile, factorize
from sklearn_sglove.linking._records._answer_file import AnswerFile, FileAnswer
from sklearn_sglove.linking._records._link_inputs import (
    Layout,
    LinkOptions,
    Records,
    Row,
    origins,
    sources_of,
)
from sklearn_sglove.linking._records._linker import RecordLinker
from sklearn_sglove.linking._stream._answers import Answers, find_contradiction
from sklearn_sglove.linking._stream._cluster_stream import ClusterStream, obey_answers

# New rows are added in so many batches, so that a row's confidence takes in those just before it.
_N_BATCHES = 100


def fit_linker(records: Records, answers: list[FileAnswer], **params: Any) -> RecordLinker:
    """Learn from the rows, the user's ids and the answers, and cluster the rows."""
    _refuse_contradiction(answers, factorize(records.ids)[0])
    layout = records.layout
    source = layout.source if layout.one_per_source else None
    model = RecordLinker(source_column=source, threshold=layout.threshold, **params)
    given = _labels_of(records.ids, _prefix(layout))
    return model.fit(records.inputs, None if set(given) == {None} else given, _triples(answers))


def open_questions(
    model: RecordLinker, records: Records, answers: list[FileAnswer]
) -> Iterator[tuple[int, int]]:
    """Yield the pairs that `answers`, which may grow meanwhile, neither holds nor settles."""
    # The model is not told of "unsure", nor that copies of a row make one question.
    keys, ids, n = records.keys, factorize(records.ids)[0], 10
    while True:
        pairs = model.questions(n).tolist()
        for a, b in pairs:
            if any({keys[a], keys[b]} == {keys[x], keys[y]} for x, y, _, _ in answers):
                continue
            trials = ([*_triples(answers), (a, b, same)] for same in (True, False))
            if all(find_contradiction(Answers.from_triples(t), ids) is None for t in trials):
                yield a, b
        if len(pairs) < n:
            return
        n *= 4


def _triples(answers: list[FileAnswer]) -> list[tuple[int, int, bool]]:
    return [(a, b, same) for a, b, same, _ in answers if same is not None]


def _refuse_contradiction(answers: list[FileAnswer], ids: np.ndarray) -> None:
    """Name an answer that cannot hold together with the others and the user's ids."""
    sure = [answer for answer in answers if answer.same is not None]
    if (k := find_contradiction(Answers.from_triples(_triples(sure)), ids)) is not None:
        raise ValueError(
            f"{sure[k].place} joins rows that have different ids of yours. Change it, or the ids."
            if sure[k].same
            else f"{sure[k].place} says no, but other answers or your ids join its rows. Edit one."
        )


def link_first(
    tables: list[TableFile],
    options: LinkOptions,
    answers: AnswerFile | None,
    *,
    keep_state: bool,
    **params: Any,
) -> tuple[Added, "LinkState | None"]:
    """Cluster the files' rows as a whole. Return the columns to add, and the state if wanted."""
    records = Records(tables, Layout.of(tables, options), options)
    model = fit_linker(records, answers.read(records, records.keys) if answers else [], **params)
    state, prefix = LinkState(records, model) if keep_state else None, _prefix(records.layout)
    ids = state.ids() if state else _ids_of(model.labels_.tolist(), model.cluster_names_, prefix)
    confidence = vars(model)["confidence_"]
    return _added(tables, options, records.layout, prefix, ids, confidence), state


def _added(
    tables: list[TableFile],
    options: LinkOptions,
    layout: Layout,
    prefix: str,
    ids: list[str],
    confidence: np.ndarray,
) -> Added:
    added: dict[str, Any] = {}
    if layout.by_file or tables[1:]:
        added["source_file"] = list(chain(*origins(tables, options)))
    labels = _labels_of(ids, "")
    is_numeric = not prefix and all(isinstance(label, int) for label in labels)
    added["cluster"] = np.array(labels, np.int64) if is_numeric else ids
    return added | {"confidence": confidence.round(3)}


def _prefix(layout: Layout) -> str:
    """Return what starts each issued id. It keeps them clear of numbers that a user gives later."""
    return "new-" if layout.has_own_ids else ""


def _labels_of(ids: Iterable[str | None], prefix: str) -> list[int | str | None]:
    """Return the label for an id of the form that we issue, and any other id as it is."""
    issued = re.compile(re.escape(prefix) + "(0|[1-9][0-9]{0,14})")
    return [int(found[1]) if (found := issued.fullmatch(each or "")) else each for each in ids]


def _ids_of(labels: Iterable[int], names: Mapping[int, Hashable], prefix: str) -> list[str]:
    return [str(names[label]) if label in names else f"{prefix}{label}" for label in labels]


@stored("LinkState")
class LinkState(Saveable):
    """A stream, and for each of its rows the cells, checksum and confidence.

    Cells are kept, and not their keys, so that a later release may spell keys in another way. A
    row is `pinned` if the user has given it an id of their own.
    """

    _fields: ClassVar[dict[str, Any]] = {
        "layout": Layout,
        "prefix": str,
        "stream": ClusterStream,
        "cells": list,
        "checksums": Array(np.uint32, None),
        "confidence": Array(np.float64, None),
        "pinned": Array(bool, None),
    }

    def __init__(self, records: Records, model: RecordLinker) -> None:
        self.layout, self.prefix = records.layout, _prefix(records.layout)
        self.stream = model.stream()
        names = model.cluster_names_
        labels = [names.get(label, label) for label in model.labels_.tolist()]
        self.stream.add(records.inputs, labels)
        self.cells = [list(column) for column in zip(*records.stored_rows, strict=True)]
        self.checksums = np.array(records.checksums, np.uint32)
        self.confidence = np.array(vars(model)["confidence_"], np.float64)
        self.pinned = np.array([each is not None and bool(self.prefix) for each in records.ids])

    def _complete(self) -> None:
        require(len(self.cells) == len(self.layout.names), "the cells do not fit the columns")
        for column in self.cells:
            require(type(column) is list and set(map(type, column)) <= {str}, "a cell is no text")
        parts: list[Any] = [*self.cells, self.checksums, self.confidence, self.pinned]
        require(set(map(len, parts)) == {self.stream.n_rows}, "the rows do not fit the stream")

    def ids(self) -> list[str]:
        """Return the present id of each row."""
        return _ids_of(self.stream.labels.tolist(), self.stream.cluster_names, self.prefix)

    def link(
        self, tables: list[TableFile], options: LinkOptions, answers: AnswerFile | None, path: str
    ) -> Added:
        """Add the files' new rows, follow the user's ids and answers, and return the new columns.

        `path` is the name of the state, for messages.
        """
        layout = self.layout.continued(tables, options, path)
        if layout.by_file and not options.names:
            known = sorted(set(self.cells[-1]))
            for table, sources in zip(tables, sources_of(tables, layout, options), strict=True):
                if unknown := set(sources).difference(known):
                    raise ValueError(
                        f"{table.path}: {min(unknown)!r} is none of the sources {known} in {path}. "
                        "Say with --names which source each file is; another name there adds a "
                        "source."
                    )
        records, before = Records(tables, layout, options, self.cells), self.ids()
        positions, keys = self._locate(records)
        given = answers.read(records, keys) if answers else []
        self._warn_of_respelling(keys)
        has_id = self._update(records, positions, keys)
        if given:
            self._follow(given, has_id, len(before))
        after = self.ids()
        if changes := [(old, new) for old, new in zip(before, after, strict=False) if old != new]:
            warn(
                f"Your answers or ids changed the id of {len(changes):,} earlier row(s), the first "
                f"from {changes[0][0]!r} to {changes[0][1]!r}."
            )
        ids = [after[position] for position in positions.tolist()]
        return _added(tables, options, layout, self.prefix, ids, self.confidence[positions])

    def _locate(self, records: Records) -> tuple[np.ndarray, list[Row]]:
        """Return each record's position, past the end if it is new, and the key of each position.

        Copies of a row are counted. Their other cells, or else their ids, tell which is which.
        """
        n_rows, keys = self.stream.n_rows, records.keys
        positions, is_free = np.full(len(records.rows), -1), np.ones(n_rows, bool)
        hints: list[tuple[Sequence[Any], Sequence[Any]]] = [
            (self.checksums.tolist(), records.checksums),
            (self.ids(), records.ids),
            ([None] * n_rows, [None] * len(positions)),
        ]
        for ours, theirs in hints:
            waiting = defaultdict[Any, deque[int]](deque)
            for k in np.flatnonzero(positions < 0).tolist():
                waiting[keys[n_rows + k], theirs[k]].append(k)
            for position in np.flatnonzero(is_free).tolist():
                if found := waiting.get((keys[position], ours[position])):
                    positions[found.popleft()], is_free[position] = position, False
        new = np.flatnonzero(positions < 0)
        positions[new] = n_rows + np.arange(len(new))
        return positions, keys[:n_rows] + [keys[n_rows + k] for k in new.tolist()]

    def _warn_of_respelling(self, keys: list[Row]) -> None:
        """Name a column if most new rows differ from an earlier row in that alone."""
        old, new = keys[: self.stream.n_rows], keys[self.stream.n_rows :]
        seen = set(old)
        some = [key for key in new[:: len(new) // 100 + 1] if key not in seen]
        if len(some) < 3 or len(self.layout.columns) < 3:
            return
        for k, name in enumerate(self.layout.columns):
            rest = itemgetter(*(j for j in range(len(self.cells)) if j != k))
            found = set(map(rest, some)).intersection(map(rest, old))
            if 2 * sum(rest(key) in found for key in some) > len(some):
                warn(
                    f"Most new rows differ from an earlier row only in the column {name!r}. If it "
                    "has only been written in another way, they are now held twice."
                )

    def _update(self, records: Records, positions: np.ndarray, keys: list[Row]) -> np.ndarray:
        """Add the new records, follow the user's ids, and tell which rows have one today."""
        n_rows, before = self.stream.n_rows, self.ids()
        ids, names = _labels_of(records.ids, self.prefix), self.stream.cluster_names
        if taken := [each for each in ids if each in names]:
            raise ValueError(
                f"The id {self.prefix}{taken[0]} looks like one that was issued, and is not. "
                "Choose another."
            )
        moves = defaultdict(list)
        for position, text, given in zip(positions.tolist(), records.ids, ids, strict=True):
            if position < n_rows and text not in (None, before[position]):
                moves[given].append(position)
        new = np.flatnonzero(positions >= n_rows).tolist()
        rows = [records.stored_rows[k] for k in new]
        # Integers go first, or a name might be given the very label that one of them asks for.
        for given in sorted(moves, key=lambda each: isinstance(each, str)):
            self.stream.relabel(moves[given], given)
            self.confidence[moves[given]] = 1.0
        confidence = self._add([records.inputs[k] for k in new], [ids[k] for k in new])

        for column, cells in zip(self.cells, zip(*rows, strict=True), strict=False):
            column += cells
        checksums = np.array([records.checksums[k] for k in new], np.uint32)
        self.checksums = np.append(self.checksums, checksums)
        self.confidence = np.append(self.confidence, confidence)
        has_id = np.zeros(self.stream.n_rows, bool)
        has_id[positions] = [each is not None for each in ids]
        self.pinned = np.append(self.pinned, np.zeros(len(new), bool))
        if records.layout.has_own_ids:
            self.pinned |= has_id
        self._join_copies(keys, n_rows + np.flatnonzero(~has_id[n_rows:]))
        return has_id

    def _join_copies(self, keys: list[Row], new: np.ndarray) -> None:
        """Give a further copy of a row the first one's id, unless their source keeps them apart.

        In a file of only new rows it has passed for the first copy, and has been shown that id.
        """
        firsts = {key: position for position, key in reversed(list(enumerate(keys)))}
        labels = self.stream.labels
        for position in new.tolist():
            first = firsts[keys[position]]
            must_differ = self.layout.one_per_source and keys[position][-1]
            if labels[first] != labels[position] and not must_differ:
                self.stream.relabel(position, int(labels[first]))
                self.confidence[position] = self.confidence[first]

    def _add(self, rows: list[dict[str, Any]], ids: list[Any]) -> list[float]:
        """Add rows, and return the probability that each one's cluster had when it came."""
        # Ids must be set aside before any label is issued, which takes a single call.
        has_ids = any(each is not None for each in ids)
        size = max(len(rows) if has_ids else -(-len(rows) // _N_BATCHES), 1)
        confidence = []
        for k in range(0, len(rows), size):
            batch, given, start = rows[k : k + size], ids[k : k + size], self.stream.n_rows
            matches = map(dict, self.stream.match(batch, topn=5))
            placed = self.stream.add(batch, given if has_ids else None, return_links=True)
            for chances, each, label, antecedent, link in zip(matches, given, *placed, strict=True):
                if each is not None:
                    confidence.append(1.0)
                elif antecedent < start:
                    confidence.append(chances.get(label if antecedent >= 0 else -1, link))
                else:
                    confidence.append(max(chances.get(label, 0.0), link))
        return confidence

    def _follow(self, answers: list[FileAnswer], has_id: np.ndarray, first_new: int) -> None:
        """Make the clusters agree with the answers, or refuse them."""
        pinned = self.pinned | has_id
        _refuse_contradiction(answers, np.where(pinned, self.stream.labels, -1))
        obey_answers(self.stream, Answers.from_triples(_triples(answers)), pinned, first_new)
        self.confidence[[row for a, b, same, _ in answers if same for row in (a, b)]] = 1.0
