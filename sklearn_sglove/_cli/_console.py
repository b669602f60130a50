"""Standard output, where nothing may be lost unnoticed, and standard error, where it may."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, suppress
from typing import Any

from sklearn_sglove._cli._escaping import without_formulas
from sklearn_sglove._files import write_atomically

# What could end a cell or a line, or steer a terminal.
_CONTROLS = {
    code: chr(code).encode("unicode_escape").decode() for code in [*range(32), *range(127, 160)]
}


class _Remarks:
    """Stands in for standard error, so that the work goes on when nobody reads its progress."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def isatty(self) -> bool:
        return self._stream is not None and bool(self._stream.isatty())

    def write(self, text: str) -> int:
        if self._stream is not None:
            try:
                self._stream.write(text)
                self._stream.flush()
            except OSError:
                _discard(self._stream)
        return len(text)

    def flush(self) -> None:
        """Do nothing, as each write is flushed."""


@contextmanager
def forgiving_stderr() -> Iterator[None]:
    """Let no failure to write a remark end the command."""
    remarks: Any = _Remarks(sys.stderr)
    with redirect_stderr(remarks):
        yield


def verbosity(arguments: Namespace) -> int:
    """Return an estimator's `verbose`. Progress bars would only clutter a log file."""
    return int(not arguments.quiet and sys.stderr.isatty())


def write_output(data: bytes, path: str | None) -> None:
    """Write a file's content to `path`, or with None to standard output."""
    if path is not None:
        with write_atomically(path, compress=True) as file:
            file.write(data)
    elif _stdout().isatty():
        show(data.decode(errors="backslashreplace").replace("\r\n", "\n"))
    else:
        _write_whole(data)


def show(text: str) -> None:
    """Write text to standard output, and spell out the characters that its encoding lacks."""
    encoding = _stdout().encoding or "utf-8"
    _write_whole(text.replace("\n", os.linesep).encode(encoding, "backslashreplace"))


def show_rows(rows: Iterable[Sequence[object]], *, escape: bool) -> None:
    """Show each row as one line of cells between tabs."""

    def cell(value: object) -> str:
        text = str(value).translate(_CONTROLS)
        return without_formulas(text, "\t") if escape else text

    show("".join("\t".join(map(cell, row)) + "\n" for row in rows))


def _stdout() -> Any:
    if sys.stdout is None:
        raise OSError("Standard output is closed, so the result cannot be shown.")
    return sys.stdout


def _write_whole(data: bytes) -> None:
    stream, rest = _stdout(), memoryview(data)
    if not hasattr(stream, "buffer"):  # as in a notebook
        stream.write(data.decode(stream.encoding or "utf-8", "backslashreplace"))
        return
    try:
        while rest:  # Unbuffered output may take only a part.
            rest = rest[stream.buffer.write(rest) :]
        stream.buffer.flush()
    except OSError:
        _discard(stream)
        raise


def _discard(stream: Any) -> None:
    """Send what a broken stream still holds nowhere, or Python would fail on it again at exit."""
    with suppress(OSError), open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())
