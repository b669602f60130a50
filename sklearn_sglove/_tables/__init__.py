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
from sklearn_sglove._tables._ids import factorize, factorize_labels
from sklearn_sglove._tables._parquet import (
    is_parquet,
    names_parquet,
    parquet_bytes,
    parquet_cells,
    parquet_library,
    parquet_names,
    read_parquet,
    stack_frames,
)
from sklearn_sglove._tables._parsing import is_rounded, magnitude
from sklearn_sglove._tables._schema import Schema
from sklearn_sglove._tables._spellings import one_spelling
from sklearn_sglove._tables._table import Key, Table

__all__ = [
    "COLLECTIONS",
    "LIBRARIES",
    "MISSING",
    "NUMBERS",
    "TIMES",
    "Ambiguous",
    "ColumnFormat",
    "Key",
    "KeyCache",
    "Schema",
    "Table",
    "cells",
    "center_and_scale",
    "check_sparse",
    "column_labels",
    "column_values",
    "factorize",
    "factorize_labels",
    "first_cell",
    "frame_values",
    "grouped_items",
    "import_pandas",
    "is_blank",
    "is_null",
    "is_parquet",
    "is_placeholder",
    "is_rounded",
    "joint_keys",
    "key_of",
    "keys",
    "magnitude",
    "make_frame",
    "map_cells",
    "named_column",
    "names_parquet",
    "native",
    "number_matrix",
    "numbers",
    "objects",
    "objects_of",
    "one_spelling",
    "parquet_bytes",
    "parquet_cells",
    "parquet_library",
    "parquet_names",
    "read_parquet",
    "row_labels",
    "seconds",
    "spellings",
    "stack_frames",
    "standardize",
    "text_of",
    "texts_of",
    "type_of",
    "without_placeholders",
]

# TEMPORARY, until the callers say is_null and native.
is_missing = is_null


def as_frame(X):  # type: ignore[no-untyped-def]
    return native(X), None
