"""The standard streams: output that is never lost unnoticed, messages, and piped input."""

import os
import re
import shutil
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr, suppress
from pathlib import Path
from typing import Any

from sklearn_sglove._files import is_compressed, write_atomically

STANDARD = "-"
# A pipe has no name to tell its compression, so its copy is named by its first bytes.
_COMPRESSED = re.compile(rb"(?P<gz>\x1f\x8b\x08)|(?P<bz2>BZh[1-9]1AY&SY)|(?P<xz>\xfd7zXZ\0)")
# What could steer a terminal, end a cell or a line, or hide or reorder text.
_CONTROL = re.compile(r"[\0-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2060-\u2069\ufeff]")


def printable(text: str, keep: str = "") -> str:
    r"""Return a text with its control characters spelled out, as \x1b, except those to `keep`."""
    return _CONTROL.sub(lambda c: c[0] if c[0] in keep else ascii(c[0])[1:-1], text)


def say(message: str) -> None:
    """Write one line to standard error."""
    print(printable(message), file=sys.stderr)


class _Stderr:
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
    """Let no failure to write a message end the command."""
    stream: Any = _Stderr(sys.stderr)
    with redirect_stderr(stream):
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
    """Write text to standard output, and spell out what is no text or not in its encoding."""
    encoding, text = _stdout().encoding or "utf-8", printable(text, keep="\t\n")
    _write_whole(text.replace("\n", os.linesep).encode(encoding, "backslashreplace"))


def show_rows(rows: Iterable[Sequence[object]], *, escape: bool) -> None:
    """Show each row as one line of cells between tabs."""
    from sklearn_sglove._tables import without_formulas

    def cell(value: object) -> str:
        text = printable(str(value))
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


class InputName(str):
    """The type of an argument that names a file to read."""


class Copies(ExitStack):
    """The temporary copies of a command's piped inputs, which last until it is closed."""

    def __init__(self) -> None:
        super().__init__()
        self._given: dict[str, str] = {}

    def stand_in(self, arguments: Namespace) -> None:
        """Replace each `InputName` among the arguments by a name that can be read again."""
        for name, value in vars(arguments).items():
            found = [*map(self._file, value)] if isinstance(value, list) else self._file(value)
            setattr(arguments, name, found)

    def as_given(self, text: str) -> str:
        """Return a text with the user's name for each copy."""
        for copy, given in self._given.items():
            text = text.replace(copy, "standard input" if given == STANDARD else given)
        return text

    def _file(self, name: Any) -> Any:
        if not isinstance(name, InputName):
            return name
        is_pipe = os.path.exists(name) and not (os.path.isfile(name) or os.path.isdir(name))
        if name != STANDARD and not is_pipe:
            return str(name)
        if name in self._given.values():
            raise ValueError(f"{name!r} is named twice, and a pipe can be read only once.")
        if name == STANDARD and sys.stdin is None:
            raise OSError("Standard input is closed. Name a file in place of '-'.")
        folder = self.enter_context(tempfile.TemporaryDirectory(prefix="sglove-"))
        copy = str(Path(folder, "stdin" if name == STANDARD else Path(name).name))
        with ExitStack() as files:
            pipe = sys.stdin.buffer if name == STANDARD else files.enter_context(open(name, "rb"))
            start = pipe.read(10)
            if (found := _COMPRESSED.match(start)) and not is_compressed(copy):
                copy += f".{found.lastgroup}"
            self._given[copy] = name
            file = files.enter_context(open(copy, "wb"))
            file.write(start)
            shutil.copyfileobj(pipe, file)
        return copy
