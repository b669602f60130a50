"""Tables, cells and ids from any frame library."""

from sklearn_sglove._frames._labels import factorize, is_missing
from sklearn_sglove._frames._libraries import LIBRARIES, make_frame
from sklearn_sglove._frames._optional import import_pandas
from sklearn_sglove._frames._table import Key, Table, objects
from sklearn_sglove._frames._values import (
    COLLECTIONS,
    MISSING,
    KeyCache,
    cells,
    center_and_scale,
    is_blank,
    key_of,
    keys,
    kind_of,
    number_matrix,
    numbers,
    sample,
    standardize,
    text_of,
)

__all__ = [
    "COLLECTIONS",
    "LIBRARIES",
    "MISSING",
    "Key",
    "KeyCache",
    "Table",
    "cells",
    "center_and_scale",
    "factorize",
    "import_pandas",
    "is_blank",
    "is_missing",
    "key_of",
    "keys",
    "kind_of",
    "make_frame",
    "number_matrix",
    "numbers",
    "objects",
    "sample",
    "standardize",
    "text_of",
]
