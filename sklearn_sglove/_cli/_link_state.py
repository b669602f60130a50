"""What link keeps from one day to the next: the model, and every row with its id."""

import warnings
from collections import defaultdict, deque
from collections.abc import Sequence
from operator import itemgetter
from typing import Any, ClassVar

import numpy as np

from sklearn_sglove._cli._answers import Answer, contradiction
from sklearn_sglove._cli._corrections import Corrections
from sklearn_sglove._cli._ids import format_ids, prefix_for, read_ids
from sklearn_sglove._cli._layout import Layout, is_added
from sklearn_sglove._cli._records import Records, Row, as_dicts, row_keys
from sklearn_sglove._storage import Array, Saveable, require, stored
from sklearn_sglove.linking import ClusterStream, RecordLinker

# New rows are added in so many batches, so that a row's confidence takes in those just before it.
_N_BATCHES = 100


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

    def __init__(self, layout: Layout, records: Records, model: RecordLinker) -> None:
        self.layout, self.prefix, self.stream = layout, prefix_for(layout), model.stream()
        names = model.cluster_names_
        labels = [names.get(label, label) for label in model.labels_.tolist()]
        self.stream.add(as_dicts(records.rows, layout), labels)
        self.cells = [list(column) for column in zip(*records.rows, strict=True)]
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
        return format_ids(self.stream.labels.tolist(), self.stream.cluster_names, self.prefix)

    def locate(self, records: Records) -> tuple[np.ndarray, list[Row]]:
        """Return each record's position, past the end if it is new, and the key of each position.

        Copies of a row are counted. Their other cells, or else their ids, tell which is which.
        """
        n_rows = self.stream.n_rows
        rows = [*zip(*self.cells, strict=True), *records.rows]
        keys = row_keys(rows, with_source=bool(self.layout.source))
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

    def warn_of_respelling(self, keys: list[Row]) -> None:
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
                message = (
                    f"Most new rows differ from an earlier row only in the column {name!r}. If it "
                    "has only been written in another way, they are now held twice."
                )
                warnings.warn(message, UserWarning, stacklevel=2)

    def update(
        self, records: Records, positions: np.ndarray, keys: list[Row], label: str | None
    ) -> np.ndarray:
        """Add the new records, follow the user's ids, and tell which rows have one today."""
        n_rows, before = self.stream.n_rows, self.ids()
        ids, names = read_ids(records.ids, self.prefix), self.stream.cluster_names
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
        rows = [records.rows[k] for k in new]
        # Integers go first, or a name might be given the very label that one of them asks for.
        for given in sorted(moves, key=lambda each: isinstance(each, str)):
            self.stream.relabel(moves[given], given)
            self.confidence[moves[given]] = 1.0
        confidence = self._add(as_dicts(rows, self.layout), [ids[k] for k in new])

        for column, cells in zip(self.cells, zip(*rows, strict=True), strict=False):
            column += cells
        checksums = np.array([records.checksums[k] for k in new], np.uint32)
        self.checksums = np.append(self.checksums, checksums)
        self.confidence = np.append(self.confidence, confidence)
        has_id = np.zeros(self.stream.n_rows, bool)
        has_id[positions] = [each is not None for each in ids]
        self.pinned = np.append(self.pinned, np.zeros(len(new), bool))
        if label and not is_added(label):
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

    def follow(self, answers: list[Answer], has_id: np.ndarray, first_new: int) -> None:
        """Make the clusters agree with the answers, or refuse them."""
        pinned = self.pinned | has_id
        ids = [each if is_own else None for each, is_own in zip(self.ids(), pinned, strict=True)]
        if fault := contradiction(answers, ids):
            raise ValueError(fault)
        sources = self.cells[-1] if self.layout.one_per_source else [""] * len(ids)
        Corrections(self.stream, answers, pinned, np.array(sources, object), first_new).apply()
        self.confidence[[row for a, b, same, _ in answers if same for row in (a, b)]] = 1.0

    def warn_of_changes(self, before: list[str]) -> None:
        """Say how many earlier rows have another id now."""
        changes = [(old, new) for old, new in zip(before, self.ids(), strict=False) if old != new]
        if changes:
            message = (
                f"Your answers or ids changed the id of {len(changes):,} earlier row(s), the first "
                f"from {changes[0][0]!r} to {changes[0][1]!r}."
            )
            warnings.warn(message, UserWarning, stacklevel=2)
