"""Tables, cells and ids from any frame library."""

from sklearn_sglove._tables._columns import (
    column_values,
    first_cell,
    frame_values,
    named_column,
    objects,
)
from sklearn_sglove._tables._keys import MISSING, KeyCache, joint_keys, key_of, keys
from sklearn_sglove._tables._labels import factorize, grouped_items, is_missing
from sklearn_sglove._tables._libraries import (
    LIBRARIES,
    as_frame,
    column_labels,
    make_frame,
    row_labels,
)
from sklearn_sglove._tables._numbers import number_matrix, numbers
from sklearn_sglove._tables._optional import import_pandas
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
from sklearn_sglove._tables._placeholders import without_placeholders
from sklearn_sglove._tables._scaling import center_and_scale, sample, standardize
from sklearn_sglove._tables._sparse import check_sparse
from sklearn_sglove._tables._spellings import is_day_first, is_placeholder, one_spelling
from sklearn_sglove._tables._table import Key, Table
from sklearn_sglove._tables._text import text_of
from sklearn_sglove._tables._values import (
    COLLECTIONS,
    NUMBERS,
    TIMES,
    cells,
    is_blank,
    kind_of,
    map_cells,
)

__all__ = [
    "COLLECTIONS",
    "LIBRARIES",
    "MISSING",
    "NUMBERS",
    "TIMES",
    "Key",
    "KeyCache",
    "Table",
    "as_frame",
    "cells",
    "center_and_scale",
    "check_sparse",
    "column_labels",
    "column_values",
    "factorize",
    "first_cell",
    "frame_values",
    "grouped_items",
    "import_pandas",
    "is_blank",
    "is_day_first",
    "is_missing",
    "is_parquet",
    "is_placeholder",
    "joint_keys",
    "key_of",
    "keys",
    "kind_of",
    "make_frame",
    "map_cells",
    "named_column",
    "names_parquet",
    "number_matrix",
    "numbers",
    "objects",
    "one_spelling",
    "parquet_bytes",
    "parquet_cells",
    "parquet_library",
    "parquet_names",
    "read_parquet",
    "row_labels",
    "sample",
    "stack_frames",
    "standardize",
    "text_of",
    "without_placeholders",
]
