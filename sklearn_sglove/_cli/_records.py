"""The rows that link and label work on, and when two of them count as one and the same row."""

import os
import re
import zlib
from argparse import Namespace
from collections.abc import Sequence
from functools import cache
from itertools import zip_longest
from typing import Any, NamedTuple

from sklearn_sglove._cli._cells import as_labels, as_text
from sklearn_sglove._cli._escaping import without_marks
from sklearn_sglove._cli._layout import Layout, origin_column
from sklearn_sglove._cli._sheets import Sheet
from sklearn_sglove._cli._tables import Input, read_input
from sklearn_sglove._cli._values import is_accounting_zero
from sklearn_sglove._tables import one_spelling
from sklearn_sglove.linking import RecordLinker

Row = tuple[str, ...]

_SUFFIX = re.compile(r"\.(csv|tsv|txt|parquet|pq)(\.(gz|bz2|xz))?$", re.IGNORECASE)
# Before three digits, a comma may as well separate thousands.
_DECIMAL_COMMA = re.compile(r"-?([0-9]+|[0-9]{1,3}(\.[0-9]{3})+),(?![0-9]{3}$)[0-9]+")


class Records(NamedTuple):
    """Each row's cells under `Layout.names`, the user's id for it, and a checksum of all of it."""

    rows: list[Row]
    ids: list[str | None]
    checksums: list[int]


def read_inputs(arguments: Namespace, earlier: Layout | None = None) -> list[Input]:
    """Read the files that the command names."""
    files = arguments.files
    if len(set(map(os.path.realpath, files))) < len(files):
        raise ValueError("A file is named twice. Name each once.")
    if arguments.names and len(arguments.names) != len(files):
        raise ValueError(f"--names needs one name for each of the {len(files)} files.")
    needed = earlier.columns if earlier else [arguments.source] if arguments.source else []
    inputs = [read_input(path, needed, arguments.encoding, arguments.delimiter) for path in files]
    if not earlier and not any(sheet.rows for sheet, _ in inputs):
        raise ValueError(f"{files[0]} has no rows under its header.")
    return inputs


def origins(sheets: list[Sheet], arguments: Namespace) -> list[list[str]]:
    """Return the file that each row of each sheet came from, or the name that the user gave it.

    The rows of an earlier output still come from the files that it was made of.
    """
    found = []
    for sheet, name in zip_longest(sheets, arguments.names):
        column = origin_column(sheet)
        own = sheet.cells(column) if column else [arguments.as_given(sheet.path)] * len(sheet.rows)
        if name and len(set(own)) > 1:
            raise ValueError(
                f"{sheet.path} has rows of several sources, which its column {column!r} names. "
                "Leave out --names."
            )
        found.append([name] * len(own) if name else own)
    return found


def source_names(sheets: list[Sheet], arguments: Namespace) -> list[list[str]]:
    """Return each row's source. Folders and formats play a part only where names would clash."""
    files = origins(sheets, arguments)
    names = {path: _SUFFIX.sub("", os.path.basename(path)) for path in set().union(*files)}
    if arguments.names or len(set(names.values())) < len(names):
        names = {path: path for path in names}
    names = {path: " ".join(name.split()) for path, name in names.items()}
    return [[names[path] for path in paths] for paths in files]


def read_records(sheets: list[Sheet], layout: Layout, sources: list[list[str]]) -> Records:
    """Return the rows of all files, each below the last."""
    records = Records([], [], [])
    for sheet, source in zip(sheets, sources, strict=True):
        blank = [""] * len(sheet.rows)
        columns = [sheet.cells(name) for name in layout.columns]
        if layout.source:
            columns.append(source if layout.by_file else sheet.cells(layout.source))
        records.rows.extend(zip(*columns, strict=True))
        ids = sheet.cells(layout.label) if layout.label and sheet.has(layout.label) else blank
        records.ids.extend(as_labels(ids))
        records.checksums.extend(zlib.crc32("\0".join(sorted(row)).encode()) for row in sheet.rows)
    return records


def row_keys(rows: Sequence[Row], *, with_source: bool, day_first: bool = True) -> list[Row]:
    """Return what stays of each row when a spreadsheet or another format respells its cells.

    A key depends on its own row alone. The source, which is the last cell, is kept as it is.
    """

    @cache
    def plain(cell: str) -> str:
        return one_spelling(_value(without_marks(cell)) or "", day_first)

    if with_source:
        return [(*map(plain, row[:-1]), row[-1]) for row in rows]
    return [tuple(map(plain, row)) for row in rows]


def _value(cell: str) -> str | None:
    if _DECIMAL_COMMA.fullmatch(cell):
        return cell.replace(".", "").replace(",", ".")
    return "0" if is_accounting_zero(cell) else as_text([cell])[0]


def as_dicts(rows: Sequence[Row], layout: Layout) -> list[dict[str, str | None]]:
    """Return the rows as the model takes them."""
    dicts = [dict(zip(layout.columns, map(_value, row), strict=False)) for row in rows]
    if layout.source and layout.one_per_source:
        # The model would take a source such as "NA" or "unknown" for none.
        for each, row in zip(dicts, rows, strict=True):
            each[layout.source] = f"source {row[-1]}" if row[-1] else None
    return dicts


def fit_model(
    rows: Sequence[Row], ids: list[Any], known_pairs: Any, layout: Layout, **params: Any
) -> RecordLinker:
    """Learn from the rows, and cluster them."""
    source = layout.source if layout.one_per_source else None
    model = RecordLinker(source_column=source, threshold=layout.threshold, **params)
    has_ids = any(each is not None for each in ids)
    return model.fit(as_dicts(rows, layout), ids if has_ids else None, known_pairs)
