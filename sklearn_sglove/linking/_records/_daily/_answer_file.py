"""The file of answers that the command label adds to, and link obeys."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from sklearn_sglove._files import remove_drafts, write_atomically
from sklearn_sglove._runtime import warn
from sklearn_sglove._tables import (
    TableFile,
    read_table,
    table_bytes,
)
from sklearn_sglove.linking._records._daily._inputs import Records, Row
from sklearn_sglove.linking._records._daily._keys import Erasure, KeyLookup, plain_key
from sklearn_sglove.linking._records._daily._layout import Layout

_VERDICTS: dict[str, bool | None] = {
    **dict.fromkeys(["y", "yes", "true", "1"], True),
    **dict.fromkeys(["n", "no", "false", "0"], False),
    **dict.fromkeys(["u", "unsure", "?", ""], None),
}


class FileAnswer(NamedTuple):
    """Two positions, the earlier first; whether they are one thing, or None; and who says so."""

    earlier: int
    later: int
    same: bool | None
    place: str


class Side(NamedTuple):
    """The rows that one side of a line may mean, and its key and source if it has any."""

    rows: list[int]
    key: str
    source: str


class Line(NamedTuple):
    """A line of the file, with its verdict as it is written."""

    place: str
    word: str
    sides: tuple[Side, Side]


class Revision(NamedTuple):
    """The lines to delete, counted from 0, and the key to write for some lines' sides."""

    deleted: set[int]
    keys: dict[tuple[int, int], str]


@dataclass(frozen=True)
class AnswerFile:
    """A table that has in each row a verdict, and the cells of the two rows that it is about."""

    path: str
    encoding: str
    """Its encoding if a spreadsheet has not saved it as UTF-8, which it was written in."""

    def read(self, records: Records) -> list[FileAnswer]:
        """Return the answers about the rows of a first run."""
        contents = records.contents
        lines = self.lines(records, contents, records.keys)
        return answers_of(lines, records.layout, contents, np.arange(len(contents)))

    def lines(self, records: Records, contents: Sequence[Row], keys: Sequence[str]) -> list[Line]:
        """Return the file's lines, given the `Records.contents` and keys of the rows to look among.

        A side that has a key is the row with that key, whatever its cells have become.
        """
        layout = records.layout
        if (
            not os.path.getsize(self.path)
            or not (table := self._table(_answer_columns(layout))).header
        ):
            return []
        words, n = table.texts("same"), table.n_rows
        used = [k for k, name in enumerate(layout.names) if all(map(table.has, _sides(name)))]
        has_keys = bool(layout.key) and all(map(table.has, _sides(layout.key or "")))
        rows: list[list[int]] = [[] for _ in range(2 * n)]
        if used and used[0] < len(layout.columns):
            positions = defaultdict(list)
            for position, content in enumerate(contents):
                positions[tuple(content[k] for k in used)].append(position)
            readings = records.readings(table, used, [_sides(layout.names[k]) for k in used])
            named = max(readings, key=lambda way: sum(k in positions for k in way))
            rows = [positions[content] for content in named]
        elif not has_keys:
            example = _sides(layout.columns[0])
            raise ValueError(
                f"{self.path} names rows by none of the compared columns, as in {example}."
            )

        def both_sides(name: str | None, is_there: bool) -> list[str]:
            return (
                list(chain(*map(table.texts, _sides(name)))) if name and is_there else [""] * 2 * n
            )

        lookup = KeyLookup(keys if has_keys else [], [content[-1] for content in contents])
        sources = both_sides(layout.source, len(layout.columns) in used)
        sides = [
            Side(lookup.find(key, source or None) if key else found, key, source)
            for key, source, found in zip(
                both_sides(layout.key, has_keys), sources, rows, strict=True
            )
        ]
        return [Line(table.place(k), words[k], (sides[k], sides[n + k])) for k in range(n)]

    def change(self, layout: Layout, revision: Revision) -> None:
        """Change the file, and delete its drafts, which may hold erased rows."""
        remove_drafts(self.path)
        if not (revision.deleted or revision.keys):
            return
        table = self._table(_answer_columns(layout))
        self._check_sheets(table)
        for side, name in enumerate(_sides(layout.key or "") if revision.keys else ()):
            cells = table.cells(name) if table.has(name) else [""] * table.n_rows
            keys = [revision.keys.get((line, side), cell) for line, cell in enumerate(cells)]
            table = table.with_column(name, keys)
        self._write([table.take([k for k in range(table.n_rows) if k not in revision.deleted])])

    def add(
        self, layout: Layout, answers: Sequence[tuple[str, Sequence[str], Sequence[str]]]
    ) -> None:
        """Add some verdicts with their rows, and create the file if need be.

        The file is read anew, as it may have been edited. It keeps its columns and their order.
        """
        names = _answer_columns(layout)
        is_there = os.path.exists(self.path) and os.path.getsize(self.path)
        table = self._table(names) if is_there else None
        if table is None or not table.header:
            table = TableFile(self.path, "csv", names, [[] for _ in names], [])
        elif missing := [name for name in names if not table.has(name)]:
            raise ValueError(
                f"{self.path} lacks the columns {missing}. Give the files and the options that it "
                "was begun with, or name another file after --pairs."
            )
        elif not answers:
            return self._check_sheets(table)
        rows = [[word, *chain(*zip(left, right, strict=True))] for word, left, right in answers]
        columns = [[row[k] for row in rows] for k in range(len(names))]
        new = TableFile(self.path, "csv", names, columns, range(len(rows)))
        self._write([table, new])

    def _check_sheets(self, table: TableFile) -> None:
        if table.format == "excel" and table.original[1:]:
            raise ValueError(
                f"{self.path} has several sheets, and only one can be written back. Move the "
                "others to another file."
            )

    def _write(self, tables: list[TableFile]) -> None:
        self._check_sheets(tables[0])
        data = table_bytes([replace(tables[0], needs_bom=True), *tables[1:]], {}, self.path)
        with write_atomically(self.path, compress=True) as file:
            file.write(data)

    def by_key(self, key: str) -> list[tuple[str, bool, str, str]]:
        """Return the place, the verdict and the two keys of each line that says yes or no."""
        if not os.path.getsize(self.path):
            return []
        table = self._table(["same", *_sides(key)])
        lines = enumerate(zip(*map(table.texts, ["same", *_sides(key)]), strict=True))
        return [
            (table.place(row), same, plain_key(left), plain_key(right))
            for row, (word, left, right) in lines
            if (same := _verdict(word, table.place(row))) is not None
        ]

    def _table(self, expected: list[str]) -> TableFile:
        try:
            return read_table(self.path, expected)
        except ValueError:
            return read_table(self.path, expected, self.encoding)


def _verdict(word: str, place: str) -> bool | None:
    if word.casefold() not in _VERDICTS:
        raise ValueError(f"{place}: {word!r} is no answer. Write yes, no or unsure.")
    return _VERDICTS[word.casefold()]


def answers_of(
    lines: list[Line], layout: Layout, contents: Sequence[Row], places: np.ndarray
) -> list[FileAnswer]:
    """Return what some lines say of the rows, each of which is at its place, or with -1 nowhere.

    Of two answers for one pair, the last holds. One about a row that is not there lapses.
    """
    answers, lost = {}, []
    for place, word, sides in lines:
        same = _verdict(word, place)
        left, right = (sorted(set(places[side.rows].tolist()) - {-1}) for side in sides)
        if same is not None and any(len({contents[k] for k in each}) > 1 for each in (left, right)):
            raise ValueError(
                f"{place} fits several different rows. Add their other columns, or delete the line."
            )
        if not left or not right or (left == right and len(left) == 1):
            if same is not None:
                side = "right" if left else "left"
                lost.append(f"{place}: its {side} row is not in the table, or has changed")
            continue
        # An answer holds for every copy of a row, unless copies in one source must stay apart.
        pairs = [(left[0], k) for k in right] + [(k, right[0]) for k in left[1:]]
        pairs = [(min(pair), max(pair)) for pair in pairs if pair[0] != pair[1]]
        for a, b in pairs[:1] if same and layout.duplicates == "none" else pairs:
            answers[a, b] = FileAnswer(a, b, same, place)
    if lost:
        more = f", and so it is on {len(lost) - 1} more lines" if lost[1:] else ""
        warn(f"{lost[0]}{more}. Such an answer has lapsed. Correct its cells, or delete it.")
    return list(answers.values())


def revise(
    lines: list[Line],
    keys: Sequence[str],
    erased: np.ndarray,
    edited: np.ndarray,
    listed: list[Erasure],
) -> Revision:
    """Drop the lines about erased rows, and name edited rows by their keys from now on."""
    gone, changed, found = set(erased.tolist()), set(edited.tolist()), Revision(set(), {})
    unwanted = {(plain_key(key), source) for key, source in listed}
    for k, line in enumerate(lines):
        for j, (rows, key, source) in enumerate(line.sides):
            # An earlier run may have erased the row already.
            is_listed = {(plain_key(key), None), (plain_key(key), source)} & unwanted
            if gone.issuperset(rows) and (rows or is_listed):
                found.deleted.add(k)
            elif not key and rows and changed.issuperset(rows):
                found.keys[k, j] = keys[rows[0]]
    return found


def _sides(name: str) -> list[str]:
    return [f"left {name}", f"right {name}"]


def _answer_columns(layout: Layout) -> list[str]:
    return ["same", *chain(*map(_sides, layout.all_names))]
