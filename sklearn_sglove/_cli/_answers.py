"""The file of answers: on each line a verdict, and the cells of the two rows that it is about."""

import os
import warnings
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from sklearn_sglove._cli._layout import Layout
from sklearn_sglove._cli._records import Row, row_keys
from sklearn_sglove._cli._sheets import Sheet, format_sheet, read_sheet
from sklearn_sglove._files import open_bytes, write_atomically
from sklearn_sglove._headers import key_of

VERDICTS: dict[str, bool | None] = {
    **dict.fromkeys(["y", "yes", "true", "1"], True),
    **dict.fromkeys(["n", "no", "false", "0"], False),
    **dict.fromkeys(["u", "unsure", "?", ""], None),
}
_SIDES = "left", "right"


class Answer(NamedTuple):
    """Two positions, the earlier first; whether they are one thing, or None; and who says so."""

    earlier: int
    later: int
    same: bool | None
    place: str


def read_answers(
    path: str, encoding: str, layout: Layout, keys: Sequence[Row], *, strict: bool = True
) -> list[Answer]:
    """Return the answers about the rows with these keys. Of two for one pair, the last holds.

    An answer about a row that is not there is an error, or without `strict` a warning.
    """
    sheet = _read(path, encoding)
    used = [k for k, name in enumerate(layout.names) if all(map(sheet.has, _pair(name)))]
    if not used or used[0] >= len(layout.columns):
        example = _pair(layout.columns[0])
        raise ValueError(f"{path} names rows by none of the compared columns, as in {example}.")
    positions = defaultdict(list)
    for position, key in enumerate(keys):
        positions[tuple(key[k] for k in used)].append(position)
    cells = [
        list(zip(*(sheet.cells(f"{side} {layout.names[k]}") for k in used), strict=True))
        for side in _SIDES
    ]
    with_source = used[-1] == len(layout.columns)
    # A spreadsheet may have saved the dates in either order. The right one finds more rows.
    sides = max(
        (
            [row_keys(rows, with_source=with_source, day_first=first) for rows in cells]
            for first in (True, False)
        ),
        key=lambda both: sum(key in positions for side in both for key in side),
    )
    answers, lost = {}, []
    for line, word, *pair in zip(sheet.lines, sheet.cells("same"), *sides, strict=True):
        place = f"{path}, line {line}"
        if word.casefold() not in VERDICTS:
            raise ValueError(f"{place}: {word!r} is no answer. Write yes, no or unsure.")
        same, (left, right) = VERDICTS[word.casefold()], (positions[key] for key in pair)
        if same is not None and any(len({keys[k] for k in side}) > 1 for side in (left, right)):
            raise ValueError(
                f"{place} fits several different rows. Add their other columns, or delete the line."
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
            answers[a, b] = Answer(a, b, same, place)
    if lost:
        message = lost[0] + (f", and so it is on {len(lost) - 1} more lines." if lost[1:] else ".")
        if strict:
            raise ValueError(f"{message} Correct the cells there, or delete the line.")
        warnings.warn(f"{message} Such answers teach nothing now.", UserWarning, stacklevel=2)
    return list(answers.values())


def known_pairs(answers: list[Answer]) -> list[tuple[int, int, bool]]:
    """Return the answers as the model takes them."""
    return [(a, b, same) for a, b, same, _ in answers if same is not None]


def joined(n_rows: int, pairs: Sequence[tuple[int, int]]) -> np.ndarray:
    """Return a number for each row, which is the same for rows that a chain of pairs connects."""
    ends = np.array(pairs, np.int32).reshape(-1, 2).T
    graph = coo_array((np.ones(len(pairs)), tuple(ends)), shape=(n_rows, n_rows))
    return np.asarray(connected_components(graph, directed=False)[1])


def contradiction(answers: list[Answer], ids: Sequence[Any]) -> str | None:
    """Name an answer that cannot hold together with the others and the user's ids."""
    first: dict[Any, int] = {}
    chains = [(first.setdefault(each, k), k) for k, each in enumerate(ids) if each is not None]
    groups = joined(len(ids), chains + [(a, b) for a, b, same, _ in answers if same])
    n_ids = np.bincount(groups[list(first.values())], minlength=len(ids))
    for a, b, same, place in reversed(answers):
        if same and n_ids[groups[a]] > 1:
            return f"{place} joins rows that have different ids of yours. Change it, or the ids."
        if same is False and groups[a] == groups[b]:
            return f"{place} says no, but other answers or your ids join its rows. Change one."
    return None


class AnswerWriter:
    """Appends to a file of answers in its own order of columns, and creates it if need be."""

    def __init__(self, path: str, encoding: str, layout: Layout) -> None:
        self._path = path
        self._names = ["same", *(each for name in layout.names for each in _pair(name))]
        if not os.path.exists(path) or not os.path.getsize(path):
            self._replace([self._names], ",")
        self._encoding = encoding
        self._appendable()

    def append(self, word: str, left: Row, right: Row) -> None:
        """Put one answer on the disk. The file is read anew, as it may have been edited."""
        sheet = self._appendable()
        cells = [word, *(cell for pair in zip(left, right, strict=True) for cell in pair)]
        by_key = dict(zip(map(key_of, self._names), cells, strict=True))
        row = [by_key.get(key_of(name), "") for name in sheet.header]
        with open(self._path, "ab") as file:
            file.write(format_sheet([row], sheet.delimiter, escape=True).encode())
            file.flush()
            os.fsync(file.fileno())

    def _appendable(self) -> Sheet:
        """Read the file, and write it again in our own form unless a line can follow it."""
        sheet = _read(self._path, self._encoding)
        if missing := [name for name in self._names if not sheet.has(name)]:
            raise ValueError(
                f"{self._path} lacks the columns {missing}. Give the files and the options that it "
                "was begun with, or name another file after --pairs."
            )
        data = Path(self._path).read_bytes()
        start = self._formatted([sheet.header], sheet.delimiter)
        if not (data.startswith(start) and data.endswith(b"\n") and _is_utf8(data)):
            self._replace([sheet.header, *sheet.rows], sheet.delimiter)
        return sheet

    def _replace(self, rows: list[list[str]], delimiter: str) -> None:
        with write_atomically(self._path) as file:
            file.write(self._formatted(rows, delimiter))

    @staticmethod
    def _formatted(rows: list[list[str]], delimiter: str) -> bytes:
        return format_sheet(rows, delimiter, escape=True).encode("utf-8-sig")


def _pair(name: str) -> list[str]:
    return [f"{side} {name}" for side in _SIDES]


def _is_utf8(data: bytes) -> bool:
    return data.decode(errors="ignore").encode() == data


def _read(path: str, encoding: str) -> Sheet:
    """Read the file as UTF-8, which it was written in, unless it has been saved otherwise."""
    if os.path.isfile(path):
        with open_bytes(path) as file:
            data = file.read()
        encoding = "utf-8" if _is_utf8(data) and b"\0" not in data[:8] else encoding
    return read_sheet(path, ["same"], 3, encoding, None, may_be_empty=True)
