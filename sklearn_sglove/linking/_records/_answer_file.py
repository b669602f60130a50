"""The file of answers that the command label adds to, and link obeys."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

from sklearn_sglove._files import write_atomically
from sklearn_sglove._runtime import warn
from sklearn_sglove._tables import (
    TableFile,
    read_table,
    table_bytes,
)
from sklearn_sglove.linking._records._link_inputs import Layout, Records, Row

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


@dataclass(frozen=True)
class AnswerFile:
    """A table that has in each row a verdict, and the cells of the two rows that it is about."""

    path: str
    encoding: str
    """Its encoding if a spreadsheet has not saved it as UTF-8, which it was written in."""

    def read(
        self, records: Records, keys: Sequence[Row], *, strict: bool = True
    ) -> list[FileAnswer]:
        """Return the answers about the rows with these keys. Of two for one pair, the last holds.

        An answer about a row that is not there is an error, or without `strict` a warning.
        """
        layout = records.layout
        if (not strict and self._is_empty()) or not (table := self._table(layout)).header:
            return []
        words = table.texts("same")
        used = [k for k, name in enumerate(layout.names) if all(map(table.has, _sides(name)))]
        if not used or used[0] >= len(layout.columns):
            example = _sides(layout.columns[0])
            raise ValueError(
                f"{self.path} names rows by none of the compared columns, as in {example}."
            )
        positions = defaultdict(list)
        for position, key in enumerate(keys):
            positions[tuple(key[k] for k in used)].append(position)
        readings = records.readings(table, used, [_sides(layout.names[k]) for k in used])
        named = max(
            readings,
            key=lambda way: sum(k in positions for k in way),
        )
        answers, lost = {}, []
        for row, word in enumerate(words):
            place = table.place(row)
            if word.casefold() not in _VERDICTS:
                raise ValueError(f"{place}: {word!r} is no answer. Write yes, no or unsure.")
            same = _VERDICTS[word.casefold()]
            left, right = positions[named[row]], positions[named[len(words) + row]]
            if same is not None and any(len({keys[k] for k in side}) > 1 for side in (left, right)):
                raise ValueError(
                    f"{place} fits several different rows. Add their other columns, or delete the "
                    "line."
                )
            if not left or not right or (left is right and len(left) == 1):
                if same is not None:
                    side = "right" if left else "left"
                    lost.append(f"{place}: its {side} row is not in the table, or has changed")
                continue
            # An answer holds for every copy of a row, unless copies in one source must stay apart.
            pairs = [(left[0], k) for k in right if k != left[0]]
            pairs += [(k, right[0]) for k in left[1:]]
            for a, b in map(sorted, pairs[:1] if same and layout.one_per_source else pairs):
                answers[a, b] = FileAnswer(a, b, same, place)
        if lost:
            more = f", and so it is on {len(lost) - 1} more lines" if lost[1:] else ""
            if strict:
                raise ValueError(f"{lost[0]}{more}. Correct the cells there, or delete the line.")
            warn(f"{lost[0]}{more}. Such answers teach nothing now.")
        return list(answers.values())

    def add(self, layout: Layout, answers: Sequence[tuple[str, Row, Row]]) -> None:
        """Add some verdicts with their rows, and create the file if need be.

        The file is read anew, as it may have been edited. It keeps its columns and their order.
        """
        names = _answer_columns(layout)
        table = None if self._is_empty() else self._table(layout)
        if table is None or not table.header:
            table = TableFile(self.path, "csv", names, [[] for _ in names], [])
        elif missing := [name for name in names if not table.has(name)]:
            raise ValueError(
                f"{self.path} lacks the columns {missing}. Give the files and the options that it "
                "was begun with, or name another file after --pairs."
            )
        elif table.format == "excel" and table.original[1:]:
            raise ValueError(
                f"{self.path} has several sheets, and only one can be written back. Move the "
                "others to another file."
            )
        elif not answers:
            return
        rows = [[word, *chain(*zip(left, right, strict=True))] for word, left, right in answers]
        columns = [[row[k] for row in rows] for k in range(len(names))]
        new = TableFile(self.path, "csv", names, columns, range(len(rows)))
        data = table_bytes([replace(table, needs_bom=True), new], {}, self.path)
        with write_atomically(self.path, compress=True) as file:
            file.write(data)

    def _is_empty(self) -> bool:
        return not os.path.exists(self.path) or not os.path.getsize(self.path)

    def _table(self, layout: Layout) -> TableFile:
        try:
            return read_table(self.path, _answer_columns(layout))
        except ValueError:
            return read_table(self.path, _answer_columns(layout), self.encoding)


def _sides(name: str) -> list[str]:
    return [f"left {name}", f"right {name}"]


def _answer_columns(layout: Layout) -> list[str]:
    return ["same", *chain(*map(_sides, layout.names))]
