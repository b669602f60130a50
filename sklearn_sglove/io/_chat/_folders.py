"""List the text files of a folder or a zip archive, and read them where they are."""

import os
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from sklearn_sglove._files import decode_lines, read_lines
from sklearn_sglove._tables import PIECE, binary_format

MAX_FILES = 1_000_000
MAX_UNPACKED = 4_000_000_000
"""Bytes in the text files of a zip. Pictures and other attachments are never read."""
MAX_RATIO, ANY_RATIO_BELOW = 200, 10_000_000
"""Chats shrink to a tenth or so. What shrinks far more could exhaust memory from a small file."""

_ENDINGS = ".json", ".txt"
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800


class TextFile(NamedTuple):
    """A file that can be read more than once."""

    name: PurePosixPath
    """Its path inside the folder or the archive."""
    path: str
    """What an error calls it."""
    lines: Callable[..., Generator[str, None, None]]
    """Yields its lines, the long ones in pieces. It may be given the `errors` of decoding."""


def text_file(path: str, encoding: str, name: str = "") -> TextFile:
    """Return a file on the disk."""
    lines = partial(read_lines, path, encoding, newline="", limit=PIECE)
    return TextFile(PurePosixPath(name), path, lines)


def is_folder(path: str) -> bool:
    """Tell whether a path is a folder or a zip archive, but not a workbook."""
    if os.path.isdir(path) or path.lower().endswith(".zip"):
        return True
    # A piped file has no telling name.
    if binary_format(path) == "excel" and not path.lower().endswith(".xlsx"):
        with suppress(ValueError), _naming_errors(path), zipfile.ZipFile(path) as archive:
            return "[Content_Types].xml" not in archive.namelist()
    return False


@contextmanager
def open_folder(path: str, encoding: str) -> Iterator[list[TextFile]]:
    """Yield the JSON and text files in a folder or a zip archive, in the order of their names."""
    if os.path.isdir(path):
        yield sorted(_walk(path, encoding), key=lambda file: file.name)
        return
    with open(path, "rb") as file:
        with _naming_errors(path):
            archive = zipfile.ZipFile(file)
        _check_count(len(archive.infolist()), path)
        members = [each for each in archive.infolist() if each.filename.lower().endswith(_ENDINGS)]
        # zipfile stops at the size that a member declares, so a false one does no harm.
        size = sum(member.file_size for member in members)
        limit = min(MAX_UNPACKED, max(MAX_RATIO * os.path.getsize(path), ANY_RATIO_BELOW))
        if size > limit:
            raise ValueError(
                f"The text in {path} unpacks to {size:,} bytes, and the limit for this zip is "
                f"{limit:,}. If you trust it, unpack it and name the folder."
            )
        files = (_member(archive, member, path, encoding) for member in members)
        yield sorted(files, key=lambda file: file.name)


def _walk(path: str, encoding: str) -> Iterator[TextFile]:
    def refuse(error: OSError) -> None:
        raise error

    n_files = 0
    for folder, _, names in os.walk(path, onerror=refuse):
        _check_count(n_files := n_files + len(names), path)
        for file in (Path(folder, name) for name in names if name.lower().endswith(_ENDINGS)):
            if file.is_file():
                yield text_file(str(file), encoding, file.relative_to(path).as_posix())


def _check_count(n_files: int, path: str) -> None:
    if n_files > MAX_FILES:
        raise ValueError(f"{path} has over {MAX_FILES:,} files. Export fewer channels or days.")


def _member(
    archive: zipfile.ZipFile, member: zipfile.ZipInfo, path: str, encoding: str
) -> TextFile:
    name = member.filename
    if not member.flag_bits & _UTF8_NAME:
        # Many programs write UTF-8 and do not say so.
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    place = f"{path}/{name}"

    def lines(errors: str = "strict") -> Generator[str, None, None]:
        # With the other methods, zipfile unpacks a block whole, however large it gets.
        is_usual = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        if member.flag_bits & _ENCRYPTED or not is_usual:
            raise ValueError(
                f"{place} is encrypted, or packed in an unusual way. Unpack the zip, and name the "
                "folder."
            )
        with _naming_errors(place):
            file = archive.open(member)
        with file, _naming_errors(place, reading=True):
            yield from decode_lines(file, place, encoding, errors, "", PIECE)

    return TextFile(PurePosixPath(name.replace("\\", "/").lstrip("/")), place, lines)


@contextmanager
def _naming_errors(place: str, reading: bool = False) -> Iterator[None]:
    try:
        yield
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        NotImplementedError,
        OSError,
        OverflowError,
        ValueError,
    ) as error:
        if reading and isinstance(error, ValueError):  # It is about the text, and has its place.
            raise
        raise ValueError(f"{place} is cut off, damaged, or no zip archive ({error}).") from None
