"""The rows of a run's files: as they were written, as the model takes them, and what they mean."""

import re
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, product
from typing import Any, NamedTuple

import numpy as np

from sklearn_sglove._runtime import warn
from sklearn_sglove._tables import (
    Ambiguous,
    ColumnFormat,
    TableFile,
    column_parts,
    map_cells,
    short_float,
    without_apostrophes,
)
from sklearn_sglove.linking._records._daily._keys import NEVER, IdStyle, read_keys
from sklearn_sglove.linking._records._daily._layout import Layout, LinkOptions, sources_of

Row = tuple[str, ...]
Inputs = list[dict[str, Any]]

_LONG_FRACTION = re.compile(r"-?[0-9]{1,7}\.[0-9]{4,}")


def source_input(source: str) -> str | None:
    """Return a source as the model takes it. A word before it keeps "NA" from meaning none."""
    return f"source {source}" if source else None


class _Part(NamedTuple):
    """One column of one file, or of the earlier rows of one source."""

    values: list[Any]
    format: ColumnFormat
    sources: set[str]


class Records:
    """The rows of a run's files, each file below the last.

    `earlier` has the cells of the rows that a state holds, column by column. They help to tell what
    today's cells mean, since a day's file may be too short for that.

    Attributes
    ----------
    rows : list of tuple
        The cells under `Layout.names`, as they were written.
    inputs : list of dict
        The rows as the model takes them, with all files' numbers and dates in one spelling.
    stored_rows : list of tuple
        The rows for a state to keep. A cell is respelled only where the earlier rows of its source
        have another order of dates or decimal mark, by which it would later be misread.
    sources, keys : list of str
        Each row's source and key, or "".
    ids : list
        The user's id for each row, or None.
    checksums : list of int
        A checksum of all the cells of each row, compared or not.
    """

    def __init__(
        self,
        tables: list[TableFile],
        layout: Layout,
        options: LinkOptions,
        earlier: Sequence[list[str]] = (),
    ) -> None:
        self.layout, self._earlier = layout, earlier or [[] for _ in layout.names]
        self.tables = tables
        tables = [table.with_fields(layout.columns) for table in tables]
        sources = sources_of(tables, layout, options, self._earlier[-1] if layout.source else ())
        self._by_source = defaultdict[str, list[int]](list)
        for row, cell in enumerate(self._earlier[-1]):
            self._by_source[cell if layout.source else ""].append(row)
        self._parts: list[list[_Part]] = []
        written, spelled, to_store = [], [], []
        for name, cells in zip(layout.columns, self._earlier, strict=False):
            parts = self._read_column(tables, name, cells, sources, options)
            self._parts.append(parts)
            old, new = parts[: len(self._by_source)], parts[len(self._by_source) :]
            texts = [table.texts(name) for table in tables]
            read = list(map(_spellings, new, texts))
            for table, each in zip(tables, read, strict=True):
                table.warn_of_ambiguity(name, each)
            is_unlike = [any(_clashes(part, other) for other in old) for part in new]
            written.append(list(chain(*texts)))
            spelled.append([str(cell) or None for cell in chain(*read)])
            kept = (b if use else a for a, b, use in zip(texts, read, is_unlike, strict=True))
            to_store.append(list(map(str, chain(*kept))))
        self.sources = list(chain(*sources))
        last = [self.sources] if layout.source else []
        self.rows: list[Row] = list(zip(*written, *last, strict=True))
        self.stored_rows: list[Row] = list(zip(*to_store, *last, strict=True))
        # Beside a clean list, only that is a source to the model, and only it may lack the key.
        has_list = layout.duplicates == "against"
        n_free = (len(self.rows) - tables[-1].n_rows) if has_list else 0
        self.inputs = self._inputs(spelled, [""] * n_free + self.sources[n_free:])
        n_keyed = len(tables) - (has_list and not tables[-1].has(layout.key or ""))
        self.keys = read_keys(tables[:n_keyed], layout.key, sources[:n_keyed]) if layout.key else []
        self.keys += [""] * (len(self.rows) - len(self.keys))
        self.ids: list[str | None] = []
        self.checksums: list[int] = []
        for table in tables:
            label = layout.label if layout.label and table.has(layout.label) else None
            self.ids += table.labels(label) if label else [None] * table.n_rows
            rows = zip(*map(table.column, range(len(table.header))), strict=True)
            whole = ("\0".join(sorted(row)).encode(errors="surrogatepass") for row in rows)
            self.checksums += map(zlib.crc32, whole)

    def _inputs(self, spelled: list[list[Any]], sources: list[str]) -> Inputs:
        names = self.layout.names
        columns = [*spelled, map_cells(source_input, sources)][: len(names)]
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]

    def earlier_inputs(self) -> Inputs:
        """Return the earlier rows as the model takes them."""
        places = np.argsort(list(chain(*self._by_source.values()))).tolist()
        spelled = []
        for parts in self._parts:
            cells = list(chain(*(_spellings(p, p.values) for p in parts[: len(self._by_source)])))
            spelled.append([str(cells[place]) or None for place in places])
        return self._inputs(spelled, self._earlier[-1])

    def shown_row(self, row: int) -> list[str]:
        """Return a row's cells under `Layout.all_names`."""
        return self.layout.shown(self.rows[row], self.keys[row])

    @cached_property
    def has_own_id(self) -> np.ndarray:
        """Which rows have an id of the user's, and not one from an earlier output."""
        return np.array([each is not None for each in self.ids], bool) & self.layout.has_own_ids

    @property
    def id_style(self) -> IdStyle:
        """How a first run writes its ids. After an output with "new-" ids, it goes on so."""
        has_prefix = any(each and each.startswith("new-") for each in self.ids)
        return IdStyle(0 if self.layout.has_own_ids or has_prefix else NEVER)

    def _read_column(
        self,
        tables: list[TableFile],
        name: str,
        earlier: list[str],
        sources: list[list[str]],
        options: LinkOptions,
    ) -> list[_Part]:
        """Return a column's earlier parts, and then one for each file."""
        shared, today = column_parts(tables, name, options.decimal, options.dates, earlier)
        if tables[1:] and shared.kind != "text":
            _warn_of_day_numbers(tables, name, [part.values for part in today])
        parts = []
        for source, rows in self._by_source.items():
            cells = [earlier[row] for row in rows]
            parts.append(_Part(cells, shared.for_part(cells, usual_decimal="?"), {source}))
        parts += [_Part(*part, set(names)) for part, names in zip(today, sources, strict=True)]
        # One source writes dates and numbers alike from day to day, unless its cells say otherwise.
        old, new = parts[: len(self._by_source)], parts[len(self._by_source) :]
        return [_settled(part, new) for part in old] + [_settled(part, old) for part in new]

    @cached_property
    def all_rows(self) -> list[Row]:
        """The earlier rows, and then today's."""
        return [*zip(*self._earlier, strict=True), *self.rows]

    @cached_property
    def contents(self) -> list[Row]:
        """For each of `all_rows`, what stays of it when a spreadsheet or format respells its cells.

        Two rows count as one and the same if they have one content.
        """
        n_earlier = len(self._earlier[0])
        columns = [chain(*(_contents(p.values, p.format) for p in parts)) for parts in self._parts]
        order = [*chain(*self._by_source.values()), *range(n_earlier, len(self.all_rows))]
        contents: list[Row] = [()] * len(order)
        for row, content in zip(order, zip(*columns, strict=True), strict=True):
            contents[row] = (*content, self.all_rows[row][-1]) if self.layout.source else content
        # A row that comes again just as it was is that row, whatever the rest of its file says.
        known = dict(zip(self.all_rows, contents[:n_earlier], strict=False))
        return [
            known.get(row, content) for row, content in zip(self.all_rows, contents, strict=True)
        ]

    def readings(
        self, table: TableFile, used: list[int], names: list[list[str]]
    ) -> list[list[Row]]:
        """Return the contents of an answers file's left and then right rows, in several ways.

        A spreadsheet may have saved its dates in either order, and with either decimal mark. `used`
        are the positions of the `Layout.names` that it has, and `names` its two columns for each.
        """
        values = [table.values(left) + table.values(right) for left, right in names]
        texts = [table.texts(left) + table.texts(right) for left, right in names]
        as_written = {
            tuple(row[k] for k in used): tuple(content[k] for k in used)
            for row, content in zip(self.all_rows, self.contents, strict=True)
        }
        found = []
        for order, decimal in product(("?", "dmy", "mdy"), ".,"):
            columns = [
                _contents(cells, replace(self._parts[k][0].format, order=order, decimal=decimal))
                if k < len(self._parts)
                else written
                for k, cells, written in zip(used, values, texts, strict=True)
            ]
            pairs = zip(zip(*texts, strict=True), zip(*columns, strict=True), strict=True)
            found.append([as_written.get(row, content) for row, content in pairs])
        return found


def _warn_of_day_numbers(tables: list[TableFile], name: str, columns: list[list[Any]]) -> None:
    """Name a file that has numbers, as a spreadsheet counts days, where another has dates."""
    kinds = {ColumnFormat.infer(v).kind: t.path for t, v in zip(tables, columns, strict=True)}
    if "date" in kinds and (path := kinds.get("integer") or kinds.get("number")):
        warn(
            f"The column {name!r} has dates in {kinds['date']} and numbers in {path}, so none of "
            "them match. Format the numbers as dates, or name the column after --ignore."
        )


def _told(format: ColumnFormat) -> dict[str, Any]:
    """Return the order of dates and the decimal mark, as far as they are known."""
    both = {"order": format.order, "decimal": format.decimal}
    return {name: value for name, value in both.items() if value not in ("", "?")}


def _settled(part: _Part, others: list[_Part]) -> _Part:
    """Take what a part leaves open from the others that share a source with it."""
    told = [_told(each.format) for each in (*others, part) if each.sources & part.sources]
    return part._replace(format=replace(part.format, **dict(chain(*map(dict.items, told)))))


def _clashes(part: _Part, other: _Part) -> bool:
    ours, theirs = _told(part.format), _told(other.format)
    return bool(part.sources & other.sources) and ours | theirs != theirs | ours


def _spellings(part: _Part, texts: list[str]) -> list[str]:
    """Spell a part's numbers and dates. Padding zeros and placeholders are left to the model."""
    if part.format.kind == "text":
        return texts
    pairs = zip(map_cells(part.format.spell, part.values), texts, strict=True)
    return [spelled if spelled and not text.isdigit() else text for spelled, text in pairs]


def _contents(values: list[Any], format: ColumnFormat) -> list[str]:
    # A spreadsheet also respells the odd number or date in a column of texts.
    format = replace(format, kind="number") if format.kind in ("text", "mixed") else format

    def content(value: Any) -> str:
        text = format.spell(without_apostrophes(value) if isinstance(value, str) else value)
        if isinstance(text, Ambiguous):
            return " or ".join(text.readings) if text.is_date else text.readings[0]
        # Programs that widen a float32 write 19.99 as 19.989999771118164.
        if _LONG_FRACTION.fullmatch(text) and (short := short_float(float(text))) != float(text):
            return format.spell(short)
        # Each format has its own case for these.
        return text.lower() if text in ("True", "TRUE", "False", "FALSE") else text

    return map_cells(content, values)
