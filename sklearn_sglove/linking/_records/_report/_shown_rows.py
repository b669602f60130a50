"""The rows as they were written, which a linker keeps so that it can show them to a person."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np

from sklearn_sglove._runtime import Growing, concatenated
from sklearn_sglove._storage import Array, Stored, check_field, require, stored
from sklearn_sglove._tables import Key, Table, cells, map_cells, short_float, usual_text
from sklearn_sglove.pairs import display_name

_CHUNK_ROWS = 2**14


class RowView(NamedTuple):
    """What a report shows of rows, each of which is named by the user's number for it."""

    names: list[str]
    cells: Callable[[list[int]], list[Sequence[str]]]
    """Returns the cells of some rows, under `names`."""
    id_of: Callable[[int], str]
    """Returns the id that the user knows for a label."""
    confidence: np.ndarray
    is_numbered: bool
    """Whether the numbers mean something to the user."""


@stored("ShownRows")
@dataclass(frozen=True, eq=False)
class ShownRows(Stored):
    """Some columns of each row, in UTF-8 with a zero after each cell, and each row's confidence."""

    columns: list[Key]
    text: Growing
    confidence: Growing

    @classmethod
    def of(cls, table: Table, columns: list[Key], source: Key | None) -> Self:
        """Return the compared columns and the source, in the table's order."""
        chosen = sorted([*columns, *([] if source is None else [source])], key=table.position)
        empty = Growing(np.empty(0, np.uint8)), Growing(np.empty(0, np.float32))
        return cls(chosen, *empty).with_rows(table)

    def __len__(self) -> int:
        return len(self.confidence.values)

    def with_rows(self, table: Table) -> Self:
        """Return the same with the cells of more rows."""

        def encode(start: int) -> np.ndarray:
            some = table.take(slice(start, start + _CHUNK_ROWS))
            texts = [*chain(*zip(*(_texts(some, key) for key in self.columns), strict=True)), ""]
            if (joined := "\0".join(texts)).count("\0") >= len(texts):
                joined = "\0".join(text.replace("\0", "\ufffd") for text in texts)
            return np.frombuffer(joined.encode(errors="backslashreplace"), np.uint8)

        text = concatenated(map(encode, range(0, len(table), _CHUNK_ROWS)), np.uint8)
        return replace(self, text=self.text.extended(text))

    def with_confidence(self, confidence: np.ndarray) -> Self:
        """Return the same with the confidence of the rows that lack it."""
        return replace(self, confidence=self.confidence.extended(confidence))

    def view(self, ids: Mapping[int, Hashable]) -> RowView:
        """Return what a report shows, given the id behind some labels."""
        text, width = self.text.values, len(self.columns)
        starts = np.append(0, np.flatnonzero(text == 0)[width - 1 :: width] + 1)

        def cells_of(rows: list[int]) -> list[Sequence[str]]:
            parts = (text[starts[row] : starts[row + 1] - 1].tobytes() for row in rows)
            return [part.decode(errors="replace").split("\0") for part in parts]

        names = list(map(display_name, self.columns))
        return RowView(names, cells_of, lambda k: str(ids.get(k, k)), self.confidence.values, True)

    def _to_state(self, attributes: dict[str, Any]) -> dict[str, Any]:
        arrays = {name: attributes.pop(name).values for name in ("text", "confidence")}
        return {"columns": attributes.pop("columns"), **arrays}

    def _from_state(self, state: dict[str, Any]) -> None:
        columns = check_field(state["columns"], list, "columns")
        text = Array(np.uint8, None).check(state["text"], "text")
        confidence = Array(np.float32, None).check(state["confidence"], "confidence")
        n_cells = len(text) - np.count_nonzero(text)
        require(columns and n_cells == len(confidence) * len(columns), "some cells are missing")
        vars(self).update(columns=columns, text=Growing(text), confidence=Growing(confidence))


def _texts(table: Table, key: Key) -> list[str]:
    # A feature of the user's need not read all the columns, so later rows may lack some.
    if table.names is not None and key not in table.names:
        return [""] * len(table)
    column = table.as_given(key)
    values = map_cells(short_float, cells(column)) if column.dtype == np.float32 else cells(column)
    return [value if type(value) is str else usual_text(value) for value in values]
