"""Read files as bytes or as lines of text, and replace a file only with a complete new one."""

import codecs
import glob
import io
import json
import lzma
import os
import re
import secrets
import sys
import zlib
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from fsspec.compression import compr
from fsspec.core import url_to_fs
from fsspec.utils import infer_compression

if sys.platform != "win32":
    import fcntl

PathLike = str | os.PathLike[str]

_COMPRESSED = re.compile(r"\.(gz|bz2|xz)\Z", re.IGNORECASE)
# fsspec would read only the first file of a zip archive, and a tar archive as if it were text.
_ARCHIVE = re.compile(r"\.(zip|tar|tgz)\Z", re.IGNORECASE)
_MAX_SHORT_LINE = 1_000_000
_ACL = "system.posix_acl_access"
# Bytes fetched ahead. A file system's own default can be 50 MB, even to look at a first line.
_READ_AHEAD = 1 << 22


class Url(str):
    """The name of a file that fsspec opens. A plain string is always a local path."""


def file_size(path: PathLike) -> int:
    """Return the bytes in a file, or 0 for a pipe and where a server does not tell."""
    if not isinstance(path, Url):
        return os.path.getsize(path)
    system, name = url_to_fs(str(path))
    return system.size(name) or 0


@contextmanager
def open_raw(path: PathLike) -> Iterator[Any]:
    """Open a local file, a pipe or a `Url`, without decompressing it. The result has `peek`."""
    if not isinstance(path, Url):
        # `fsspec.open` cannot read a pipe, and gives * and :: in a name a meaning.
        with open(path, "rb") as file:
            yield file
        return
    system, name = url_to_fs(str(path))
    with system.open(name, "rb", block_size=_READ_AHEAD) as remote:
        # All readers of a file in memory:// get the same object, and would share its position.
        own = io.BytesIO(remote.getvalue()) if isinstance(remote, io.BytesIO) else remote
        with io.BufferedReader(own) as buffered:
            yield buffered


def is_compressed(path: PathLike) -> bool:
    """Tell whether a name ends in .gz, .bz2 or .xz."""
    return _COMPRESSED.search(os.fspath(path)) is not None


def uncompressed_name(path: PathLike) -> str:
    """Return a name without its .gz, .bz2 or .xz."""
    return _COMPRESSED.sub("", os.fspath(path))


def _compressor(file: Any, path: PathLike, mode: str) -> Any:
    return compr[infer_compression(os.fspath(path))](file, mode=mode)


@contextmanager
def open_bytes(path: PathLike) -> Iterator[Any]:
    """Like `open_raw`, but decompress a file if its name says so."""
    if _ARCHIVE.search(uncompressed_name(path)):
        raise ValueError(f"{path} is an archive. Unpack it first.")
    with open_raw(path) as file:
        if not is_compressed(path):
            yield file
            return
        try:
            with io.BufferedReader(_compressor(file, path, "rb")) as decompressed:
                yield decompressed
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            if getattr(error, "errno", None):
                raise
            raise ValueError(
                f"{path} is cut off, damaged, or not compressed as its name says ({error})."
            ) from None


def check_decoding(encoding: str, errors: str) -> str:
    """Check the options for decoding, and return the standard name of the encoding."""
    if errors not in ("strict", "ignore", "replace"):
        raise ValueError(f"decode_error must be 'strict', 'ignore' or 'replace', got {errors!r}.")
    try:
        "".encode(encoding)
        return codecs.lookup(encoding).name
    except LookupError:
        raise ValueError(f"encoding={encoding!r} is unknown. Use a name such as 'utf-8'.") from None


def file_encoding(head: bytes, encoding: str) -> str:
    """Return the codec of a file that starts with `head`. A byte-order mark beats `encoding`."""
    found = json.detect_encoding(head)
    is_marked = found in ("utf-8-sig", "utf-16", "utf-32")
    # UTF-16 without a mark would pass for UTF-8, with each letter as a word.
    return found if is_marked or encoding == "utf-8" else encoding


def read_lines(
    path: PathLike,
    encoding: str = "utf-8",
    errors: str = "strict",
    newline: str | None = None,
    limit: int | None = None,
) -> Generator[str, None, None]:
    """Yield the lines of a text file, by default each with a plain newline if it had any.

    A line of more than `limit` characters comes in pieces.
    """
    with open_bytes(path) as file:
        yield from decode_lines(file, str(path), encoding, errors, newline, limit)


def decode_lines(
    file: Any,
    name: str,
    encoding: str,
    errors: str,
    newline: str | None = None,
    limit: int | None = None,
) -> Generator[str, None, None]:
    """Yield the lines of an open binary file. A byte-order mark overrides `encoding`."""
    buffered = file if hasattr(file, "peek") else io.BufferedReader(file)
    encoding = file_encoding(buffered.peek(4), check_decoding(encoding, errors))
    text = io.TextIOWrapper(buffered, encoding, errors, newline)
    try:
        yield from checked_lines(text, name, limit)
    finally:
        # The wrappers would close the caller's file when they are collected.
        if not text.closed:
            text.detach()
            if buffered is not file:
                buffered.detach()


def checked_lines(text: Any, name: str, limit: int | None = None, number: int = 1) -> Iterator[str]:
    """Yield the lines of an open text file, and name the line of bytes that cannot be decoded.

    `number` is that of the first line.
    """
    try:
        for line in text if limit is None else iter(partial(text.readline, limit), ""):
            yield line
            number += limit is None or line[-1] == "\n"
    except UnicodeDecodeError as error:
        raise undecodable_line(text, name, number, error) from None


def short_lines(pieces: Iterable[str], name: str, limit: int) -> Iterator[str]:
    """Yield lines that were read with a `limit`, and refuse the first that reaches it."""
    for number, line in enumerate(pieces, start=1):
        if len(line) >= limit and line[-1] not in "\r\n":
            raise ValueError(f"{name}, line {number}: the line has {limit:,} characters or more.")
        yield line


def read_short_lines(path: PathLike, encoding: str, errors: str = "strict") -> Iterator[str]:
    """Yield the lines of a file that has a few words on each, without holding a huge one."""
    with closing(read_lines(path, encoding, errors, limit=_MAX_SHORT_LINE)) as pieces:
        yield from short_lines(pieces, str(path), _MAX_SHORT_LINE)


def undecodable_line(text: Any, name: str, number: int, error: UnicodeDecodeError) -> UnicodeError:
    """Return the error for an open text file that failed when line `number` was asked of it."""
    # The file decodes ahead, so the bad bytes may be some lines further on.
    before = error.object[: error.start].decode(error.encoding, "replace")
    number += len(re.findall("\r\n?|\n", before))
    return undecodable(f"{name}, line {number}", error, text.encoding)


def undecodable(place: str, error: UnicodeDecodeError, encoding: str) -> UnicodeError:
    """Return the error for bytes that are not in an encoding."""
    return UnicodeError(
        f"{place}: the bytes {error.object[error.start : error.end]!r} are not in "
        f"encoding={encoding!r}. Name the right encoding, such as 'cp1252', or save it as UTF-8."
    )


def check_writable(path: PathLike, inputs: Iterable[PathLike] = ()) -> Path:
    """Return the file that `path` leads to, if it may be replaced and is none of `inputs`."""
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if os.path.exists(path) and not os.path.isfile(path):
        raise ValueError(f"Cannot write {path}: it is a folder or a device, not a file.")
    if str(target) in map(os.path.realpath, inputs):
        raise ValueError(f"Cannot write {path}: it is an input. Choose another name or folder.")
    return target


@contextmanager
def write_atomically(path: PathLike, *, compress: bool = False) -> Iterator[Any]:
    """Open a binary file that replaces `path` only once it is complete and on disk.

    With `compress`, a name that ends in .gz, .bz2 or .xz is compressed so.
    """
    with write_together([path], compress=compress) as (file,):
        yield file


@contextmanager
def write_together(paths: Sequence[PathLike], *, compress: bool = False) -> Iterator[list[Any]]:
    """Like `write_atomically`, for files of which an old one must never stand beside a new one."""
    targets = [check_writable(path) for path in paths]
    if len(set(targets)) < len(targets):
        raise ValueError(f"Cannot write two files to {paths[-1]}. Give each a name of its own.")
    drafts: list[Path] = []
    with ExitStack() as cleaning:
        with ExitStack() as stack:
            files = []
            for path, target in zip(paths, targets, strict=True):
                remove_drafts(target)
                draft, descriptor = cleaning.enter_context(_new_draft(target))
                drafts.append(draft)
                file = stack.enter_context(_writing(descriptor))
                if compress and is_compressed(path):
                    file = stack.enter_context(_compressor(file, path, "wb"))
                files.append(file)
            yield files
        try:
            _put_in_place(drafts, targets)
        except PermissionError as error:
            # Windows replaces no file that is open or mapped, and the work may have taken hours.
            kept = [_keep_beside(d, t) for d, t in zip(drafts, targets, strict=True) if d.exists()]
            raise PermissionError(
                f"Cannot replace {' and '.join(map(str, paths))} ({error.strerror}). It may be "
                f"open in a program, or loaded with mmap=True. The result is kept as "
                f"{' and '.join(map(str, kept))}."
            ) from None


def remove_drafts(path: PathLike) -> None:
    """Delete what killed writers of a file have left. It may hold rows that are since erased."""
    target = Path(os.path.realpath(path))
    pattern = f".{glob.escape(target.name[:50])}.{'[0-9a-f]' * 8}.tmp"
    for name in glob.glob(pattern, root_dir=target.parent):
        # A draft that is being written is locked. On Windows it is open, which does as well.
        with suppress(OSError), ExitStack() as stack:
            if sys.platform != "win32":
                descriptor = os.open(target.parent / name, os.O_RDONLY | os.O_NONBLOCK)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
            os.unlink(target.parent / name)


def _hidden_name(target: Path, ending: str) -> Path:
    return target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.{ending}")


@contextmanager
def _new_draft(target: Path) -> Iterator[tuple[Path, int]]:
    """Create a hidden file, which is locked until the end and then gone. Yield it, opened."""
    # Whoever opens a file keeps their access, so the draft is private from its first moment.
    replaces, flags = target.exists(), os.O_WRONLY | os.O_CREAT | os.O_EXCL
    with ExitStack() as stack:
        while True:
            draft = _hidden_name(target, "tmp")
            stack.callback(draft.unlink, missing_ok=True)
            opened = os.open(
                draft, flags | getattr(os, "O_BINARY", 0), 0o600 if replaces else 0o666
            )
            if sys.platform == "win32":
                break
            stack.callback(os.close, opened)
            with suppress(OSError):  # Some file systems have no locks.
                fcntl.flock(opened, fcntl.LOCK_EX)
            # Until it was locked, another writer could take it for a leftover.
            if draft.exists():
                if replaces:
                    _copy_permissions(target, opened)
                break
        yield draft, opened


@contextmanager
def _writing(descriptor: int) -> Iterator[Any]:
    # Windows renames no open file. Elsewhere the descriptor goes on holding the lock.
    with open(descriptor, "wb", closefd=sys.platform == "win32") as file:
        yield file
        file.flush()
        os.fsync(descriptor)


def _copy_permissions(target: Path, draft: int) -> None:
    """Give an open file the owner, group, mode and access list of another, as far as allowed."""
    old = target.stat()
    for owner, group in (-1, old.st_gid), (old.st_uid, -1):
        with suppress(OSError):
            os.fchown(draft, owner, group)
    mode, keeps_group = old.st_mode & 0o777, os.fstat(draft).st_gid == old.st_gid
    if not keeps_group:
        # Other people are in the group now. Allow only what the old group and the rest both had.
        mode = mode & 0o700 | (mode >> 3 & mode & 0o7) * 0o011
    if hasattr(os, "setxattr"):
        with suppress(OSError):
            os.removexattr(draft, _ACL)  # It came from the folder.
        with suppress(OSError):
            if keeps_group:
                os.setxattr(draft, _ACL, os.getxattr(target, _ACL))
    with suppress(PermissionError):  # Some file systems have one mode for all files.
        os.fchmod(draft, mode)


def _put_in_place(drafts: list[Path], targets: list[Path]) -> None:
    """Hide the other old files, replace the last file, and then bring in the other new ones."""
    aside = {target: _hidden_name(target, "old") for target in targets[:-1] if target.exists()}
    try:
        for target, hidden in aside.items():
            os.replace(target, hidden)
        os.replace(drafts[-1], targets[-1])
    finally:
        if drafts[-1].exists():
            for target, hidden in aside.items():
                with suppress(FileNotFoundError):
                    os.replace(hidden, target)
        else:
            for draft, target in zip(drafts[:-1], targets, strict=False):
                os.replace(draft, target)
            for hidden in aside.values():
                hidden.unlink()


def _keep_beside(draft: Path, target: Path) -> Path:
    return draft.rename(target.with_name(f"new-{secrets.token_hex(2)}-{target.name[-200:]}"))
