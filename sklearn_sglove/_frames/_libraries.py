"""All that depends on which library made a frame or a column."""

from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw

LIBRARIES = ("pandas", "polars", "pyarrow")


def make_frame(library: str, columns: Mapping[str, Any]) -> Any:
    """Return a frame of one of `LIBRARIES`, from an array or a list for each name."""
    if library not in LIBRARIES:
        raise ValueError(f"library must be one of {LIBRARIES}, got {library!r}.")
    module = nw.Implementation.from_string(library).to_native_namespace()
    return (module.table if library == "pyarrow" else module.DataFrame)(dict(columns))
