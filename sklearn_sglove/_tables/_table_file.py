"""A table as its file holds it: every cell's text, its type if it has one, and its place."""

import datetime as dt
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple, Self

import narwhals.stable.v2 as nw
import numpy as np

from sklearn_sglove._runtime import warn
from sklearn_sglove._tables._cells import is_null, map_cells
from sklearn_sglove._tables._column_format import Ambiguous, ColumnFormat
from sklearn_sglove._tables._header import (
    NumberedRow,
    name_key,
    only_records,
    position_of,
    tidy,
)
from sklearn_sglove._tables._ids import factorize_labels
from sklearn_sglove._tables._parsing import is_rounded

_FRACTION = re.compile(r"-?[0-9]+[.,][0-9]*[1-9][0-9]*(E[-+]0[0-9])?")
# What `ColumnFormat` takes as it is. Any other value, such as a list, is read by its text.
_SCALARS = {int, float, Decimal, dt.date, dt.datetime, dt.time, dt.timedelta}


class TypedCell(str):
    """The text of a cell whose `value` is no text. A workbook also gives it a `number_format`."""

    __slots__ = ("number_format", "value")
    value: Any
    number_format: str | None


def typed_cell(value: Any, text: str | None = None, number_format: str | None = None) -> str:
    """Return the cell that holds a value, with its usual text unless another is given."""
    if type(value) is str and text is None:
        return value
    cell = TypedCell(usual_text(value) if text is None else text)
    cell.value, cell.number_format = value, number_format
    return cell


def usual_text(value: Any) -> str:
    """Return a value as a person would write it."""
    if is_null(value):
        return ""
    if isinstance(value, np.datetime64):
        value = value.astype("M8[us]").item()
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    if isinstance(value, dt.datetime):
        return str(value).removesuffix(" 00:00:00")
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


NULL = typed_cell(None)


def cell_value(cell: str) -> Any:
    """Return the value of a `TypedCell`, and any other cell as it is. A padded code is text."""
    if type(cell) is not TypedCell:
        return cell
    return str(cell) if type(cell.value) is int and padded_width(cell.number_format) else cell.value


def padded_width(number_format: str | None) -> int:
    """Return the width of a format such as 00000, by which a sheet shows 2139 as 02139, or 0."""
    return len(number_format) if number_format and re.fullmatch("00+", number_format) else 0


def place_in(path: str, format: str, number: Any) -> str:
    """Return the start of a message about a line of a text file, or a row of another."""
    return f"{path}, {'row' if format in ('parquet', 'excel') else 'line'} {number}"


@dataclass
class TableFile:
    """The records of a file, with each cell as it came."""

    path: str
    format: str
    """One of "csv", "json" (an array), "jsonl", "parquet" and "excel"."""
    header: list[str]
    columns: Sequence[Sequence[str] | dict[int, str]]
    """JSON records may each have fields of their own, so there a column maps rows to cells."""
    numbers: Sequence[Any]
    """The line or row at which each record starts."""
    delimiter: str = ","
    needs_bom: bool = False
    """Whether a copy in UTF-8 needs a byte-order mark, to open where the file did."""
    original: Any = None
    """For a copy in the same format: the frame, each JSON record's text, or the sheets' names."""

    def __post_init__(self) -> None:
        counts = Counter(filter(None, map(name_key, self.header)))
        # JSON tells names apart by their case, as in ids.
        if max(counts.values(), default=1) > 1 and not self.format.startswith("json"):
            name = max(counts, key=counts.__getitem__)
            raise ValueError(f"{self.path}: two columns are named {name!r}. Rename one.")

    @classmethod
    def from_rows(
        cls, path: str, format: str, names: list[str], rows: Iterable[NumberedRow], **fields: Any
    ) -> Self:
        """Return the records among the `body_rows`, without columns that are wholly empty."""
        body = [(number, row) for number, row in rows if any(map(str.strip, row))]
        # A worksheet may have cells beyond its header.
        width = max((len(row) for _, row in body), default=len(names))
        names = [name.strip() for name in names] + [""] * (width - len(names))
        for _, row in body:
            row += [""] * (width - len(row))
        body = only_records(body, lambda number: place_in(path, format, number))
        columns = [[row[k] for _, row in body] for k in range(width)]
        kept = [k for k in range(width) if names[k] or any(map(str.strip, columns[k]))]
        numbers = [number for number, _ in body]
        header = [names[k] for k in kept]
        return cls(path, format, header, [columns[k] for k in kept], numbers, **fields)

    @property
    def n_rows(self) -> int:
        """The number of records."""
        return len(self.numbers)

    @cached_property
    def _keys(self) -> set[str]:
        return set(map(name_key, self.header))

    def place(self, row: int) -> str:
        """Return the start of a message about a record."""
        return place_in(self.path, self.format, self.numbers[row])

    def has(self, name: str) -> bool:
        """Tell whether there is a column of this name, whatever its case and spacing."""
        return name_key(name) in self._keys

    def name_of(self, name: str) -> str:
        """Return a column's name as the file spells it. It is an error if there is none."""
        return self.header[position_of(self.header, name, self.path)]

    def column(self, position: int) -> Sequence[str]:
        """Return the cells of a column as they came."""
        cells = self.columns[position]
        return (
            [cells.get(k, NULL) for k in range(self.n_rows)] if isinstance(cells, dict) else cells
        )

    def cells(self, name: str) -> Sequence[str]:
        """Return the cells of a named column as they came."""
        return self.column(position_of(self.header, name, self.path))

    def texts(self, name: str) -> list[str]:
        """Return the cells of a column as `tidy` texts."""
        texts = list(map(tidy, self.cells(name)))
        rounded = [k for k, t in enumerate(texts) if "E+" in t and is_rounded(t)]
        # A column that also has fractions holds measures, of which six digits are enough.
        if rounded and not any(map(_FRACTION.fullmatch, texts)):
            warn(
                f"{self.place(rounded[0])}: {texts[rounded[0]]} in the column {name!r} looks like "
                "a long identifier that a spreadsheet has rounded, so different ones may now be "
                f"equal ({len(rounded):,} such cells). Export the column again as text."
            )
        return texts

    def values(self, name: str) -> list[Any]:
        """Like `texts`, but the numbers and times that the file stores as such keep their type."""
        texts = self.texts(name)
        if self.format == "csv":
            return texts
        pairs = zip(map(cell_value, self.cells(name)), texts, strict=True)
        return [value if text and type(value) in _SCALARS else text for value, text in pairs]

    def ids(self, name: str) -> list[str | None]:
        """Return a column of ids, with None for what a program wrote where there was none.

        An id may be any word or number, such as TBC and 0000. The column tells whether NA is one.
        """
        texts = self.texts(name)
        format = ColumnFormat.infer(texts)
        return map_cells(lambda text: None if format.is_no_id(text) else text, texts)

    def labels(self, name: str) -> list[str | None]:
        """Return a column of known clusters, with None for each cell that means "not known".

        That is -1, NA and any placeholder, which would otherwise join unrelated rows.
        """
        ids = self.ids(name)
        labels = set(factorize_labels(ids, name)[1]) - {"NA", "nan"}
        is_missing = ColumnFormat.infer(ids).is_missing
        if words := sorted(t for t in labels if not t.isdigit() and is_missing(t)):
            warn(f"{self.path}: {words[:5]} in the column {name!r} count as no label.")
        labels.difference_update(words)
        return [text if text in labels else None for text in ids]

    def with_fields(self, names: Sequence[str]) -> Self:
        """Return the table with an empty column for each field that no JSON record has.

        Records that have none of the names are of another table, and get no column.
        """
        absent = [name for name in names if not self.has(name)]
        if not self.format.startswith("json") or (self.n_rows and len(absent) == len(names)):
            return self
        columns = [*self.columns, *({} for _ in absent)]
        return replace(self, header=self.header + absent, columns=columns)

    def take(self, rows: Sequence[int]) -> Self:
        """Return the table with only some records."""
        original = self.original
        if self.format == "parquet":
            original = nw.from_native(original)[np.array(rows, np.int64)].to_native()
        elif self.format.startswith("json"):
            original = [original[row] for row in rows]
        columns = [
            [cells[row] for row in rows] for cells in map(self.column, range(len(self.header)))
        ]
        numbers = [self.numbers[row] for row in rows]
        return replace(self, columns=columns, numbers=numbers, original=original)

    def with_column(self, name: str, cells: Sequence[str]) -> Self:
        """Return the table with other cells in a column, or with a new column."""
        at = position_of(self.header, name, self.path) if self.has(name) else len(self.header)
        header = [*self.header[:at], *(self.header[at : at + 1] or [name]), *self.header[at + 1 :]]
        columns = [*map(self.column, range(len(self.header)))]
        columns[at : at + 1] = [cells]
        # What the file itself held is out of date, so a copy is written from the cells.
        return replace(self, format="csv", header=header, columns=columns, original=None)

    def renamed(self, names: Mapping[str, str]) -> Self:
        """Return the table with new names for those of some columns that it has."""
        new = {self.name_of(old): name for old, name in names.items() if self.has(old)}
        return replace(self, header=[new.get(name, name) for name in self.header]) if new else self

    def warn_of_ambiguity(self, name: str, parsed: Iterable[Any]) -> None:
        """Name the first of a column's parsed cells that has two readings, if there is one."""
        for row, cell in enumerate(parsed):
            if isinstance(cell, Ambiguous):
                ways = (
                    "--dates dmy or --dates mdy" if cell.is_date else "--decimal . or --decimal ,"
                )
                warn(
                    f"{self.place(row)}: {cell.explain(name)} Say which with {ways}. Until then, "
                    "such cells are compared as they are written."
                )
                return


class ColumnPart(NamedTuple):
    """One file's part of a column: its `TableFile.values`, and how they are read."""

    values: list[Any]
    format: ColumnFormat


def column_parts(
    tables: Sequence[TableFile],
    name: str,
    decimal: str | None,
    order: str | None,
    earlier: Sequence[str] = (),
) -> tuple[ColumnFormat, list[ColumnPart]]:
    """Return the format of a column in all files and some `earlier` cells, and each file's part.

    The parts are of one kind, but each has its own decimal mark and order of dates, unless the
    user has given `decimal` or `order`.
    """
    columns = [table.values(name) for table in tables]
    shared = ColumnFormat.infer([*earlier, *chain(*columns)])
    parts = []
    for table, values in zip(tables, columns, strict=True):
        # Files with decimal commas have another delimiter.
        usual = "." if table.delimiter == "," else "?"
        own = shared.for_part(values, decimal=decimal, order=order, usual_decimal=usual)
        parts.append(ColumnPart(values, own))
    return shared, parts
