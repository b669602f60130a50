"""Import an optional dependency, or say how to get it."""

from types import ModuleType


def import_pandas(caller: str) -> ModuleType:
    """Return pandas, which `caller` needs for the table that it returns."""
    try:
        import pandas
    except ImportError as error:
        raise ImportError(
            f"{caller} returns a pandas table. Install pandas with `pip install pandas`."
        ) from error
    return pandas
