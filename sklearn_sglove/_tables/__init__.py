"""Every way in for rows: frames, files, what a cell means, and the schema of a fit."""

from sklearn_sglove._tables._cells import (
    COLLECTIONS,
    MISSING,
    NUMBERS,
    TIMES,
    KeyCache,
    cells,
    is_blank,
    is_null,
    key_of,
    map_cells,
    objects,
    seconds,
    text_of,
    type_of,
)
from sklearn_sglove._tables._columns import (
    center_and_scale,
    joint_keys,
    keys,
    number_matrix,
    numbers,
    objects_of,
    spellings,
    standardize,
    texts_of,
    without_placeholders,
)
from sklearn_sglove._tables._csv import DELIMITERS, without_apostrophes, without_formulas
from sklearn_sglove._tables._formats import Ambiguous, ColumnFormat, is_placeholder
from sklearn_sglove._tables._frames import (
    LIBRARIES,
    check_sparse,
    column_labels,
    column_values,
    first_cell,
    frame_values,
    grouped_items,
    import_pandas,
    make_frame,
    named_column,
    native,
    row_labels,
)
from sklearn_sglove._tables._header import listed, name_key, name_letters, tidy, unused_name
from sklearn_sglove._tables._ids import factorize, factorize_labels
from sklearn_sglove._tables._json import json_column, json_records, unique_fields
from sklearn_sglove._tables._parsing import is_rounded, magnitude
from sklearn_sglove._tables._read_write import (
    PIECE,
    Added,
    added_name,
    binary_format,
    check_format,
    describe_table,
    read_column,
    read_head,
    read_table,
    table_bytes,
    table_stem,
    text_format,
)
from sklearn_sglove._tables._schema import Schema
from sklearn_sglove._tables._table import Key, Table
from sklearn_sglove._tables._table_file import TableFile, cell_value, place_in

__all__ = [
    "COLLECTIONS",
    "DELIMITERS",
    "LIBRARIES",
    "MISSING",
    "NUMBERS",
    "PIECE",
    "TIMES",
    "Added",
    "Ambiguous",
    "ColumnFormat",
    "Key",
    "KeyCache",
    "Schema",
    "Table",
    "TableFile",
    "added_name",
    "binary_format",
    "cell_value",
    "cells",
    "center_and_scale",
    "check_format",
    "check_sparse",
    "column_labels",
    "column_values",
    "describe_table",
    "factorize",
    "factorize_labels",
    "first_cell",
    "frame_values",
    "grouped_items",
    "import_pandas",
    "is_blank",
    "is_null",
    "is_placeholder",
    "is_rounded",
    "joint_keys",
    "json_column",
    "json_records",
    "key_of",
    "keys",
    "listed",
    "magnitude",
    "make_frame",
    "map_cells",
    "name_key",
    "name_letters",
    "named_column",
    "native",
    "number_matrix",
    "numbers",
    "objects",
    "objects_of",
    "place_in",
    "read_column",
    "read_head",
    "read_table",
    "row_labels",
    "seconds",
    "spellings",
    "standardize",
    "table_bytes",
    "table_stem",
    "text_format",
    "text_of",
    "texts_of",
    "tidy",
    "type_of",
    "unique_fields",
    "unused_name",
    "without_apostrophes",
    "without_formulas",
    "without_placeholders",
]

# TEMPORARY, until the callers say is_null and native.
is_missing = is_null


def as_frame(X):  # type: ignore[no-untyped-def]
    return native(X), None
