"""Text files as a corpus that can be read again and again."""

import os
import re
import shutil
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from glob import glob, has_magic
from itertools import chain, groupby, pairwise, starmap
from pathlib import Path
from typing import Any, ClassVar

from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem

from sklearn_sglove._files import (
    PathLike,
    Url,
    check_decoding,
    file_size,
    is_compressed,
    open_raw,
    read_lines,
    undecodable,
)
from sklearn_sglove._storage import Maybe, Stored, stored
from sklearn_sglove._tables import (
    PIECE,
    binary_format,
    describe_table,
    is_null,
    json_column,
    listed,
    place_in,
    read_column,
    read_head,
    text_format,
)
from sklearn_sglove.cooccurrence._byte_ranges import (
    LINE_END,
    NEWLINE,
    RECORD_END,
    Range,
    find_cut,
    has_plain_lines,
    line_at,
    range_lines,
    read_blocks,
)

# What Spark and Dask leave beside the parts of a table.
_MARKERS = ("_SUCCESS", "_metadata", "_common_metadata")
# Smaller files are read by lines, so that several share a batch.
_LARGE_FILE = 1 << 20
_URL = re.compile(r"(\w+::)*[a-zA-Z][\w+.-]+://")
# How Parquet files and workbooks start.
_BINARY_STARTS = (b"PAR1\x15", b"PK\x03\x04")


@stored("TextCorpus", 2)
class TextCorpus(Stored):
    """The documents in text files or tables, read anew each time that it is iterated.

    A text file may have any line ends, and is decompressed if its name ends in .gz, .bz2 or .xz. A
    byte-order mark overrides `encoding`.

    Parameters
    ----------
    paths : path or iterable of paths
        Files, folders and glob patterns: local ones, or URLs that fsspec opens, such as
        ``"s3://bucket/texts/*.txt"``. A folder stands for all the files below it, in order of their
        names, except hidden ones.
    column : str, default=None
        The column of CSV, TSV, Parquet or .xlsx files, or the field of JSON records, that holds the
        documents. Each row is one document: a text, a list of tokens, or empty where the cell is
        missing. With None, a file in such a format is refused when it is read. With ``""``, it is
        read as plain text. See :doc:`/corpora`.
    document : {"line", "file"}, default="line"
        What one document of plain text is. An empty line is an empty document.
    encoding : str, default="utf-8"
        The encoding of the files.
    decode_error : {"strict", "ignore", "replace"}, default="strict"
        What to do with bytes that are not in `encoding`. "strict" names their file and line.

    Attributes
    ----------
    files : list of pathlib.Path or str
        The local files by their absolute paths, and the others by their URLs.
    """

    _fields: ClassVar = {
        "files": list,
        "column": Maybe(str),
        "document": str,
        "encoding": str,
        "decode_error": str,
    }
    files: list[Any]
    # In a part of a corpus, what it holds of each file; None is all. A pickle keeps this.
    _ranges: list[Range | None] | None = None

    def __init__(
        self,
        paths: PathLike | Iterable[PathLike],
        *,
        column: str | None = None,
        document: str = "line",
        encoding: str = "utf-8",
        decode_error: str = "strict",
    ) -> None:
        if document not in ("line", "file"):
            raise ValueError(f"document must be 'line' or 'file', got {document!r}.")
        if not isinstance(column, str | None):
            raise TypeError(f"column must be the name of one column, got {column!r}.")
        if column and document == "file":
            raise ValueError("With a column, each row is a document. Leave out document='file'.")
        self.column, self.document, self.decode_error = column, document, decode_error
        self.encoding = check_decoding(encoding, decode_error)
        given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        self.files = [file for path in given for file in _files_at(path)]
        if column:
            self.files = [file for file in self.files if os.path.basename(file) not in _MARKERS]
        if not self.files:
            raise ValueError(f"There are no files in {list(map(str, given))}.")

    def __repr__(self) -> str:
        return f"<TextCorpus of {len(self.files):,} files>"

    def __iter__(self) -> Iterator[Any]:
        for path, part in self._sources():
            yield from self._read(path, part)

    def _sources(self) -> list[tuple[str, Range | None]]:
        ranges = self._ranges or [None] * len(self.files)
        paths = (Url(file) if _is_url(file) else str(file) for file in self.files)
        return list(zip(paths, ranges, strict=True))

    def _read(self, path: str, part: Range | None) -> Iterator[Any]:
        if part is not None:
            return self._read_range(path, part)
        if isinstance(path, Url) and _is_binary(path):
            return self._read_copy(path)
        if self.column:
            format, cells = read_column(path, self.column, self.encoding, self.decode_error)
            return cells if format in ("csv", "excel") else self._documents(cells, path, format)
        lines = self._plain_lines(path)
        if self.document == "file":
            return iter(["".join(lines)])
        return (line.removesuffix("\n") for line in lines)

    def _read_copy(self, url: Url) -> Iterator[Any]:
        """Read a Parquet file or a workbook from a temporary copy, as their readers need a path."""
        with tempfile.TemporaryDirectory() as folder:
            path = os.path.join(folder, re.sub(r"[^\w.]", "_", url)[-50:])
            with open_raw(url) as remote, open(path, "wb") as copy:
                shutil.copyfileobj(remote, copy)
            try:
                yield from self._read(path, None)
            except ValueError as error:
                error.args = (str(error).replace(path, url),)
                raise

    def _plain_lines(self, path: str) -> Iterator[str]:
        """Return the lines of a file. Refuse a table, unless it is asked for as plain text."""
        lines = read_lines(path, self.encoding, self.decode_error)
        head = None if binary_format(path) else read_head(lines)
        if (head is None or self.column is None) and (table := describe_table(path, head)):
            plain = ' To read it as plain text all the same, use column="" (--column=).'
            raise ValueError(
                f"{path} is {table[0]}. Name the column of texts with column=... (--column on the "
                f"command line). It has {listed(table[1])}.{plain * bool(head)}"
            )
        return chain(head or (), lines)

    def _read_range(self, path: str, part: Range) -> Iterator[Any]:
        decoding = self.encoding, self.decode_error

        def documents(first_line: int) -> Iterator[Any]:
            if not self.column:
                lines = range_lines(path, part, *decoding, first_line)
                return (line.removesuffix("\n") for line in lines)
            pieces = range_lines(path, part, *decoding, first_line, PIECE)
            whole = read_lines(path, *decoding, limit=PIECE)
            cells = json_column(pieces, path, self.column, first_line, whole)
            return self._documents(cells, path, "jsonl")

        if not self.column:
            self._plain_lines(path)  # It refuses a table.
        try:
            yield from documents(1)
        except ValueError as error:
            # Only an error is worth counting the earlier lines for.
            try:
                deque(documents(line_at(path, part.start)), 0)
            except ValueError as placed:
                raise placed from None
            raise error

    def _documents(self, cells: Iterable[tuple[int, Any]], path: str, format: str) -> Iterator[Any]:
        """Yield each numbered value as a text or a list of tokens."""

        def text(value: Any) -> str:
            if isinstance(value, list | tuple | dict):
                raise ValueError(
                    f"{place_in(path, format, number)}: the cell holds nested values. A document "
                    "is a text or a flat list of tokens, so put those in a column of their own."
                )
            if isinstance(value, bytes):
                try:
                    return value.decode(self.encoding, self.decode_error)
                except UnicodeDecodeError as error:
                    place = place_in(path, format, number)
                    raise undecodable(place, error, self.encoding) from None
            return str(value).removesuffix(".0") if isinstance(value, float) else str(value)

        for number, cell in cells:  # noqa: B007
            if isinstance(cell, str):
                yield cell
            elif isinstance(cell, list):
                yield [t if type(t) in (str, int) else text(t) for t in cell if not is_null(t)]
            else:
                yield "" if is_null(cell) else text(cell)

    def _blocks(self, size: int) -> Iterator[bytes | Iterable[Any]]:
        """Yield the documents as `read_blocks` does, or else as iterators of any length."""
        for in_blocks, sources in groupby(self._sources(), lambda s: self._has_blocks(s[0])):
            if not in_blocks:
                yield chain.from_iterable(starmap(self._read, list(sources)))
                continue
            for path, part in sources:
                self._plain_lines(path)  # It refuses a table.
                try:
                    yield from read_blocks(path, part, self.encoding, self.decode_error, size)
                except UnicodeDecodeError:
                    # Reading by lines names the place.
                    deque(self._read(path, part), 0)
                    raise

    def _has_blocks(self, path: str) -> bool:
        if self.column or self.document == "file":
            return False
        if not (isinstance(path, Url) or os.path.isfile(path)) or file_size(path) < _LARGE_FILE:
            return False
        return not _is_binary(path) and has_plain_lines(path, self.encoding)

    def _split(self, n_parts: int, max_bytes: int | None = None) -> list["TextCorpus"]:
        """Return corpora of like size, which hold the documents in order.

        There are at most `n_parts`, unless more are needed to keep each to about `max_bytes`.
        """
        sources = [
            (path, part, part or Range(0, file_size(path))) for path, part in self._sources()
        ]
        size = sum(stop - start + 1 for _, _, (start, stop) in sources) // n_parts + 1
        size = min(size, max_bytes or size)
        groups: dict[int, list[tuple[str, Range | None]]] = {}
        before = 0
        for path, part, (start, stop) in sources:
            marks = range(start + (-before % size or size), stop, size)
            cuts = self._cuts(path, [*marks, stop]) if marks else []
            for piece in starmap(Range, pairwise([start, *cuts, stop])):
                group = groups.setdefault((before + piece.start - start) // size, [])
                group.append((path, piece if cuts else part))
            before += stop - start + 1
        return [self._part(group) for group in groups.values()]

    def _cuts(self, path: str, marks: list[int]) -> list[int]:
        """Return a place where a document starts between each two marks that have one."""
        if not (end := self._document_end(path)):
            return []
        cuts = (find_cut(path, Range(*within), end) for within in pairwise(marks))
        return [cut for cut in cuts if cut is not None and cut < marks[-1]]

    def _document_end(self, path: str) -> re.Pattern[bytes] | None:
        """Return the bytes after which a file may be cut, or None if it must be read whole."""
        is_whole = self.document == "file" or is_compressed(path) or _is_binary(path)
        if is_whole or not has_plain_lines(path, self.encoding):
            return None
        if not self.column:
            return NEWLINE if self.decode_error == "ignore" else LINE_END
        head = read_head(read_lines(path, self.encoding, self.decode_error, limit=PIECE))
        return RECORD_END if text_format(path, head) == "jsonl" else None

    def _part(self, sources: list[tuple[str, Range | None]]) -> "TextCorpus":
        part = object.__new__(TextCorpus)
        vars(part).update({name: getattr(self, name) for name in self._fields})
        part.files = [str(path) if isinstance(path, Url) else Path(path) for path, _ in sources]
        part._ranges = [piece for _, piece in sources]
        return part


def _is_url(path: PathLike) -> bool:
    return isinstance(path, str) and _URL.match(path) is not None


def _is_binary(path: str) -> bool:
    """Tell whether a file is Parquet or a workbook."""
    if isinstance(path, Url) and not path.lower().endswith(".zip"):
        with open_raw(path) as file:
            if file.read(5).startswith(_BINARY_STARTS):
                return True
    return binary_format(path) is not None


def _files_at(path: PathLike) -> list[Path] | list[str]:
    """Return the files that a path, a URL or a pattern stands for. A name beats a pattern."""
    if _is_url(path):
        system, name = url_to_fs(url := str(path))
        if not isinstance(system, LocalFileSystem):
            return _remote_files(url, system, name)
        path = name
    path = Path(path).absolute()
    if path.exists():
        return _local_files(path)
    # The folders that exist, such as the working directory, may have brackets in their names.
    folder = next((parent for parent in path.parents if parent.exists()), path)
    pattern = path.relative_to(folder).as_posix()
    if not (matches := glob(pattern, root_dir=folder, recursive=True)):
        raise FileNotFoundError(f"There is no file or folder {path}.")
    return sorted({file for match in matches for file in _local_files(folder / match)})


def _remote_files(url: str, system: Any, name: str) -> list[str]:
    if re.search(r"://.*::\w+://", url):
        raise ValueError(f"{url} is inside an archive. Unpack it first.")
    if system.isfile(name):
        return [url]
    folder, pattern = name.rstrip("/"), ""
    if system.exists(name):
        found = system.find(name)
    elif has_magic(name) and (matches := system.glob(name, detail=True)):
        found = [m for m, info in matches.items() if info["type"] != "directory"]
        found += chain.from_iterable(map(system.find, matches.keys() - set(found)))
        folder = re.split(r"[*?[]", name)[0].rpartition("/")[0]
        pattern = name[len(folder) :].strip("/")
    else:
        raise FileNotFoundError(f"There is no file or folder {url}.")
    # The names that a file system lists lack its host and its user, so they are put after the URL.
    start = url.rstrip("/").removesuffix(pattern) if pattern else url
    start += "/" * (not start.endswith("/"))
    dotted = [part for part in pattern.split("/") if part.startswith(".")]

    def is_hidden(part: str) -> bool:
        return part.startswith(".") and not any(fnmatchcase(part, named) for named in dotted)

    # An object store may list a folder as an empty file, whose name ends in a slash.
    below = {tuple(file[len(folder) :].lstrip("/").split("/")) for file in found}
    return [start + "/".join(p) for p in sorted(below) if p[-1] and not any(map(is_hidden, p))]


def _local_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return sorted(
        file
        for file in path.rglob("*")
        if file.is_file() and not any(part[0] == "." for part in file.relative_to(path).parts)
    )
