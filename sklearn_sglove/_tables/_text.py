"""Read a cell as text."""

from typing import Any

from sklearn_sglove._tables._values import COLLECTIONS, NUMBERS, TIMES, is_blank, seconds


def text_of(value: Any) -> str:
    """Return a cell as text: nothing where it is missing, and "3" for both 3 and 3.0."""
    if isinstance(value, str):
        return str(value)
    if is_blank(value):
        return ""
    if isinstance(value, TIMES):
        value = seconds(value)
    if isinstance(value, NUMBERS):
        return str(int(value) if float(value).is_integer() else float(value))
    if isinstance(value, COLLECTIONS):
        members = [text_of(member) for member in value]
        return " ".join(sorted(members) if isinstance(value, set | frozenset) else members)
    return str(value)
