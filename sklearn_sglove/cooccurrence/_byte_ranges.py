"""Cut a text file between its documents, and read its bytes by lines or in large blocks."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from sklearn_sglove._files import checked_lines, file_encoding, file_size, open_bytes, open_raw

# In these, a line end is never part of another character, and no byte depends on an earlier line.
_PLAIN_ENCODINGS = re.compile(r"utf-8(-sig)?|ascii|iso8859-\d+|cp125\d")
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


def has_plain_lines(path: str, encoding: str) -> bool:
    """Tell whether a file's lines can be found in its bytes, and decoded one by one."""
    with open_bytes(path) as file:
        return _PLAIN_ENCODINGS.fullmatch(file_encoding(file.peek(4), encoding)) is not None


def find_cut(path: str, within: Range, end: re.Pattern[bytes]) -> int | None:
    """Return the place after the first `end` in a range, if it has one."""
    with open_raw(path) as file:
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
def _open(path: str, part: Range | None, encoding: str) -> Iterator[tuple[Any, str]]:
    """Open a range, or with None a whole file, after any byte-order mark. Give its encoding too."""
    with open_bytes(path) as file:
        head = file.peek(4)
        encoding = file_encoding(head, encoding).removesuffix("-sig")
        n_skipped = len(file.read(len(codecs.BOM_UTF8) * head.startswith(codecs.BOM_UTF8)))
        if part is None:
            yield file, encoding
            return
        if file_size(path) < part.stop:
            raise ValueError(f"{path} has become shorter since its reading began.")
        start = file.seek(max(part.start, n_skipped))
        with io.BufferedReader(_Limited(file, part.stop - start), _BLOCK) as limited:
            yield limited, encoding


def range_lines(
    path: str, part: Range, encoding: str, errors: str, first_line: int, limit: int | None = None
) -> Iterator[str]:
    """Yield the lines of a range, as `read_lines` does those of a file."""
    with (
        _open(path, part, encoding) as (file, encoding),
        io.TextIOWrapper(file, encoding, errors) as text,
    ):
        yield from checked_lines(text, path, limit, first_line)


def line_at(path: str, position: int) -> int:
    """Return the number of the line that starts at a byte."""
    number, last = 1, b""
    with open_raw(path) as file:
        while block := file.read(min(_BLOCK, position - file.tell())):
            number += block.count(b"\n") + block.count(b"\r") - (last + block).count(b"\r\n")
            last = block[-1:] * (block[-1:] == b"\r")
    return number


def read_blocks(
    path: str, part: Range | None, encoding: str, errors: str, size: int
) -> Iterator[bytes | list[str]]:
    """Yield about `size` bytes of lines at a time, with no step in Python for each line.

    ASCII stays bytes, in which each line ends in a newline. Other lines come without their ends.
    """
    with _open(path, part, encoding) as (file, encoding):
        for block in _whole_lines(file, size):
            if block.isascii():
                if b"\r" in block:
                    block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
                yield block if block.endswith(b"\n") else block + b"\n"
            elif text := block.decode(encoding, errors):
                if "\r" in text:
                    text = text.replace("\r\n", "\n").replace("\r", "\n")
                lines = text.split("\n")
                del block, text
                yield lines if lines[-1] else lines[:-1]


def _whole_lines(file: Any, size: int) -> Iterator[bytes]:
    waiting: list[bytes | memoryview] = []
    while block := file.read(size):
        end = block.rfind(b"\n") + 1
        if not end:
            # A carriage return is a whole line end only if no newline follows it, not even after
            # bytes that are ignored.
            end = block.rfind(b"\r", 0, -1) + 1
            while end and block[end] > 127:
                end = block.rfind(b"\r", 0, end - 1) + 1
        if end:
            lines = b"".join([*waiting, memoryview(block)[:end]])
            waiting, block = [], block[end:]
            yield lines
        waiting.append(block)
    if rest := b"".join(waiting):
        yield rest
