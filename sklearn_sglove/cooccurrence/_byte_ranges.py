"""Cut a text file between its documents, and read a range of its bytes."""

import codecs
import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from sklearn_sglove._files import checked_lines, file_encoding

# In these, a line end is never part of another character, and no byte depends on an earlier line.
_PLAIN_ENCODINGS = re.compile(r"utf-8|ascii|iso8859-\d+|cp125\d")
LINE_END = re.compile(rb"\n|\r(?=[^\n])")
# Where bad bytes are ignored, a carriage return may turn out to be followed by a newline.
NEWLINE = re.compile(rb"\n")
# No string holds a line end, so only between top-level records does a brace follow another so.
RECORD_END = re.compile(rb"\}[ \t]{0,64}[\r\n]{1,64}(?=\{)")
_BLOCK = 1 << 16
_LONGEST_END = 256


class Range(NamedTuple):
    """The bytes of a file from `start` up to `stop`, which hold whole lines."""

    start: int
    stop: int


def plain_encoding(head: bytes, encoding: str) -> str | None:
    """Return the encoding of a file that starts so, if its lines can be decoded one by one."""
    encoding = file_encoding(head, encoding).removesuffix("-sig")
    return encoding if _PLAIN_ENCODINGS.fullmatch(encoding) else None


def find_cut(path: str, within: Range, end: re.Pattern[bytes]) -> int | None:
    """Return the place after the first `end` in a range, if it has one."""
    with open(path, "rb") as file:
        for at in range(within.start, within.stop, _BLOCK):
            file.seek(at)
            if found := end.search(file.read(_BLOCK + _LONGEST_END)):
                return at + found.end() if at + found.end() <= within.stop else None
    return None


class _Limited(io.RawIOBase):
    """The next `size` bytes of an open file."""

    def __init__(self, file: Any, size: int) -> None:
        self._file, self._left = file, size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size: int = self._file.readinto(memoryview(buffer)[: self._left])
        self._left -= size
        return size


@contextmanager
def open_range(path: str, part: Range, encoding: str) -> Iterator[tuple[Any, str]]:
    """Open a range to read its bytes, without a byte-order mark. Also give their encoding."""
    with open(path, "rb", buffering=0) as file:
        if os.fstat(file.fileno()).st_size < part.stop:
            raise ValueError(f"{path} has become shorter since its reading began.")
        head = file.read(4)
        start = max(part.start, len(codecs.BOM_UTF8) * head.startswith(codecs.BOM_UTF8))
        file.seek(start)
        with io.BufferedReader(_Limited(file, part.stop - start), _BLOCK) as limited:
            yield limited, file_encoding(head, encoding).removesuffix("-sig")


def range_lines(
    path: str, part: Range, encoding: str, errors: str, first_line: int, limit: int | None = None
) -> Iterator[str]:
    """Yield the lines of a range, as `read_lines` does those of a file."""
    with (
        open_range(path, part, encoding) as (file, encoding),
        io.TextIOWrapper(file, encoding, errors) as text,
    ):
        yield from checked_lines(text, path, limit, first_line)


def line_at(path: str, position: int) -> int:
    """Return the number of the line that starts at a byte."""
    number, last = 1, b""
    with open(path, "rb") as file:
        while block := file.read(min(_BLOCK, position - file.tell())):
            number += block.count(b"\n") + block.count(b"\r") - (last + block).count(b"\r\n")
            last = block[-1:] * (block[-1:] == b"\r")
    return number
