"""The tables of the commands link and label: the role of each column, and the rows."""

import re
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, product, zip_longest
from typing import Any, ClassVar, NamedTuple, Self

from sklearn_sglove._runtime import warn
from sklearn_sglove._storage import Maybe, Stored, require, stored
from sklearn_sglove._tables import (
    Ambiguous,
    ColumnFormat,
    TableFile,
    column_parts,
    map_cells,
    name_key,
    short_float,
    table_stem,
    unused_name,
    without_apostrophes,
)
from sklearn_sglove.linking._records._linker import RecordLinker

Row = tuple[str, ...]

_ANEW = "or start anew: link the whole table under another --state, with --label to keep the ids"
# The columns that link adds, and the one in which pandas stores its index.
_ADDED = re.compile(r"(new )*(cluster|confidence|source file)")
_INDEX = re.compile(r"__index_level_\d+__|Unnamed: 0")
_LONG_FRACTION = re.compile(r"-?[0-9]{1,7}\.[0-9]{4,}")


class LinkOptions(NamedTuple):
    """The options of link and label that say how to read and compare the files."""

    ignore: list[str]
    label: str | None
    source: str | None
    names: list[str]
    duplicates_within: bool
    threshold: float | None
    decimal: str | None
    dates: str | None


@stored("LinkLayout")
@dataclass(frozen=True)
class Layout(Stored):
    """The columns to compare and to leave out, where sources and ids come from, and the model."""

    columns: list[str]
    ignored: list[str]
    label: str | None
    source: str | None
    by_file: bool
    """Whether `source` is a name of ours for the file, and not a column in it."""
    one_per_source: bool
    threshold: float

    _fields: ClassVar[dict[str, Any]] = {
        "columns": list,
        "ignored": list,
        "label": Maybe(str),
        "source": Maybe(str),
        "by_file": bool,
        "one_per_source": bool,
        "threshold": float,
    }

    def _complete(self) -> None:
        names = [*self.columns, *self.ignored]
        require(self.columns and all(type(name) is str for name in names), "a name is no text")

    @property
    def names(self) -> list[str]:
        """What tells one row from another: the compared columns, and then the source."""
        return [*self.columns, self.source] if self.source else self.columns

    @property
    def has_own_ids(self) -> bool:
        """Whether `label` holds the user's ids, and not those of an earlier output."""
        return bool(self.label) and not _is_added(self.label or "")

    @classmethod
    def of(cls, tables: list[TableFile], options: LinkOptions) -> Self:
        """Return the layout of a first run."""
        if not any(table.n_rows for table in tables):
            raise ValueError(f"{tables[0].path} has no rows under its header.")
        _check_named(tables, [*options.ignore, options.label])
        source = options.source and tables[0].name_of(options.source)
        if source and name_key(source) == name_key(options.label or ""):
            raise ValueError(f"{source!r} cannot be both the --source and the --label.")
        offered = _offered(tables, [*options.ignore, options.label, source])
        columns = [name for name in offered if all(table.has(name) for table in tables)]
        if not columns:
            raise ValueError(
                f"{tables[0].path} has no column left to compare"
                + (" that the other files have. Give them the same names." if tables[1:] else ".")
            )
        if unshared := [name for name in offered if not all(t.has(name) for t in tables)]:
            warn(f"Not every file has the columns {unshared}, so they are not compared.")
        for table in tables:
            if not all(table.header[1:]):
                warn(f"{table.path} has a column without a name, which is not compared.")
        for name in columns:
            if any(_counts_rows(table.cells(name)) for table in tables):
                warn(f"The column {name!r} looks like row numbers. Name it after --ignore.")
        by_file = not source and bool(tables[1:] or options.names or _origin_column(tables[0]))
        source = unused_name("source_file", columns) if by_file else source
        return cls(
            columns,
            [*options.ignore, *unshared],
            options.label,
            source,
            by_file,
            bool(source) and not options.duplicates_within,
            options.threshold or RecordLinker().threshold,
        )

    def continued(self, tables: list[TableFile], options: LinkOptions, state: str) -> Self:
        """Return the layout of a later run, and refuse options that could have no effect."""
        compared, label = set(map(name_key, self.columns)), options.label or self.label
        source = None if self.by_file else self.source
        for is_changed, before in [
            (options.threshold not in (None, self.threshold), f"--threshold {self.threshold}"),
            (options.duplicates_within and self.one_per_source, "no --duplicates-within"),
            (
                options.source and name_key(options.source) != name_key(source or ""),
                f"--source {source}" if source else "no --source",
            ),
            (
                (options.names or (tables[1:] and not source)) and not self.by_file,
                "one file and no --names",
            ),
            (
                compared & {name_key(name) for name in [*options.ignore, label] if name},
                f"the columns {self.columns} compared",
            ),
            # The user's numbers could not be told from those that were issued.
            (label and not self.has_own_ids and not _is_added(label), "no ids of yours"),
        ]:
            if is_changed:
                raise ValueError(f"{state} began with {before}. Keep to that, {_ANEW}.")
        if name_key(label or "") != name_key(self.label or ""):
            _check_named(tables, [label])
        known = [*self.names, *self.ignored, *options.ignore, label, self.label]
        if new := _offered(tables, known):
            warn(f"The columns {new} are new since the first run, so they are not compared.")
        return replace(self, label=label)


def _is_added(name: str) -> bool:
    return _ADDED.fullmatch(name_key(name)) is not None


def _is_output(table: TableFile) -> bool:
    return table.has("cluster") and table.has("confidence")


def _origin_column(table: TableFile) -> str | None:
    """Return the column in which an output of link names the file of each row, if it has one."""
    names = [name for name in table.header if _is_added(name) and "source" in name_key(name)]
    return names[-1] if names and _is_output(table) else None


def _offered(tables: list[TableFile], left_out: list[Any]) -> list[str]:
    """Return the names of the columns that describe a row in any of the files."""
    names, taken = [], {"", *(name_key(name) for name in left_out if name)}
    for table in tables:
        for name in table.header:
            is_ours = _INDEX.fullmatch(name) or (_is_added(name) and _is_output(table))
            if name_key(name) not in taken and not is_ours:
                names.append(name)
        taken.update(map(name_key, names))
    return names


def _check_named(tables: list[TableFile], names: list[Any]) -> None:
    for name in filter(None, names):
        if not any(table.has(name) for table in tables):
            tables[0].name_of(name)


def _counts_rows(cells: Sequence[str]) -> bool:
    starts = len(cells) > 4 and cells[0].strip() in ("0", "1")
    return starts and all(cell.strip() == str(k) for k, cell in enumerate(cells, int(cells[0])))


def origins(tables: list[TableFile], options: LinkOptions) -> list[list[str]]:
    """Return the file that each row of each table came from, or the name that the user gave it.

    The rows of an earlier output still come from the files that it was made of.
    """
    found = []
    for table, name in zip_longest(tables, options.names):
        column = _origin_column(table)
        own = table.texts(column) if column else [table.path] * table.n_rows
        if name and len(set(own)) > 1:
            raise ValueError(
                f"{table.path} has rows of several sources, which its column {column!r} names. "
                "Leave out --names."
            )
        found.append([name] * len(own) if name else own)
    return found


def sources_of(tables: list[TableFile], layout: Layout, options: LinkOptions) -> list[list[str]]:
    """Return each row's source. A file's folder and format count only where names would clash."""
    if not layout.by_file:
        return [t.texts(layout.source) if layout.source else [""] * t.n_rows for t in tables]
    files = origins(tables, options)
    names = {path: table_stem(path) for path in set().union(*files)}
    if options.names or len(set(names.values())) < len(names):
        names = {path: path for path in names}
    names = {path: " ".join(name.split()) for path, name in names.items()}
    return [[names[path] for path in paths] for paths in files]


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
        tables = [table.with_fields(layout.columns) for table in tables]
        sources = sources_of(tables, layout, options)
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
        last = [list(chain(*sources))] if layout.source else []
        self.rows: list[Row] = list(zip(*written, *last, strict=True))
        self.stored_rows: list[Row] = list(zip(*to_store, *last, strict=True))
        self.inputs = [
            dict(zip(layout.columns, r, strict=True)) for r in zip(*spelled, strict=True)
        ]
        if layout.source and layout.one_per_source:
            # The model would take a source such as "NA" or "unknown" for none.
            for cells_by_name, source in zip(self.inputs, last[0], strict=True):
                cells_by_name[layout.source] = f"source {source}" if source else None
        self.ids: list[str | None] = []
        self.checksums: list[int] = []
        for table in tables:
            label = layout.label if layout.label and table.has(layout.label) else None
            self.ids += table.labels(label) if label else [None] * table.n_rows
            rows = zip(*map(table.column, range(len(table.header))), strict=True)
            whole = ("\0".join(sorted(row)).encode(errors="surrogatepass") for row in rows)
            self.checksums += map(zlib.crc32, whole)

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
    def keys(self) -> list[Row]:
        """For each of `all_rows`, what stays of it when a spreadsheet or format respells its cells.

        Two rows count as one and the same if they have one key.
        """
        n_earlier = len(self._earlier[0])
        columns = [chain(*(_keys(p.values, p.format) for p in parts)) for parts in self._parts]
        order = [*chain(*self._by_source.values()), *range(n_earlier, len(self.all_rows))]
        keys: list[Row] = [()] * len(order)
        for row, key in zip(order, zip(*columns, strict=True), strict=True):
            keys[row] = (*key, self.all_rows[row][-1]) if self.layout.source else key
        # A row that comes again just as it was is that row, whatever the rest of its file says.
        known = dict(zip(self.all_rows, keys[:n_earlier], strict=False))
        return [known.get(row, key) for row, key in zip(self.all_rows, keys, strict=True)]

    def readings(
        self, table: TableFile, used: list[int], names: list[list[str]]
    ) -> list[list[Row]]:
        """Return the keys of an answers file's left rows and then its right ones, in several ways.

        A spreadsheet may have saved its dates in either order, and with either decimal mark. `used`
        are the positions of the `Layout.names` that it has, and `names` its two columns for each.
        """
        values = [table.values(left) + table.values(right) for left, right in names]
        texts = [table.texts(left) + table.texts(right) for left, right in names]
        as_written = {
            tuple(row[k] for k in used): tuple(key[k] for k in used)
            for row, key in zip(self.all_rows, self.keys, strict=True)
        }
        found = []
        for order, decimal in product(("?", "dmy", "mdy"), ".,"):
            columns = [
                _keys(cells, replace(self._parts[k][0].format, order=order, decimal=decimal))
                if k < len(self._parts)
                else written
                for k, cells, written in zip(used, values, texts, strict=True)
            ]
            pairs = zip(zip(*texts, strict=True), zip(*columns, strict=True), strict=True)
            found.append([as_written.get(row, key) for row, key in pairs])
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


def _keys(values: list[Any], format: ColumnFormat) -> list[str]:
    # A spreadsheet also respells the odd number or date in a column of texts.
    format = replace(format, kind="number") if format.kind in ("text", "mixed") else format

    def key(value: Any) -> str:
        text = format.spell(without_apostrophes(value) if isinstance(value, str) else value)
        if isinstance(text, Ambiguous):
            return " or ".join(text.readings) if text.is_date else text.readings[0]
        # Programs that widen a float32 write 19.99 as 19.989999771118164.
        if _LONG_FRACTION.fullmatch(text) and (short := short_float(float(text))) != float(text):
            return format.spell(short)
        # Each format has its own case for these.
        return text.lower() if text in ("True", "TRUE", "False", "FALSE") else text

    return map_cells(key, values)
