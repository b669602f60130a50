"""Read a whole annotation file as lines."""

from pathlib import Path

from sklearn_sglove import _files


def read_lines(path: Path, encoding: str = "utf-8") -> list[str]:
    """Return a file's lines, without their ends or the blank lines that close the file."""
    # Chat messages hold stray carriage returns, which must not shift the line numbers.
    text = "".join(_files.read_lines(path, encoding, newline=""))
    lines = [line.rstrip("\r") for line in text.split("\n" if "\n" in text else "\r")]
    while lines and not lines[-1].strip():
        lines.pop()
    return lines
