"""What the loaders share: reading lines, and the optional import of pandas."""

import codecs
from pathlib import Path
from types import ModuleType


def import_pandas(caller: str) -> ModuleType:
    try:
        import pandas
    except ImportError as error:
        raise ImportError(
            f"{caller} returns a pandas table. Install pandas with `pip install pandas`."
        ) from error
    return pandas


def read_lines(path: Path) -> list[str]:
    """Return a file's lines, without their ends or the blank lines that close the file."""
    raw = path.read_bytes()
    is_wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    encoding = "utf-16" if is_wide else "utf-8-sig"
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(encoding, "replace").count("\n") + 1
        raise ValueError(
            f"{path}, line {line}: the bytes are not {error.encoding}. Save the file as UTF-8."
        ) from None
    # str.splitlines would also break at the control characters that chat messages hold.
    lines = [line.rstrip("\r") for line in text.split("\n" if "\n" in text else "\r")]
    while lines and not lines[-1].strip():
        lines.pop()
    return lines
