"""Text files as a corpus that can be read again and again."""

import os
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import ClassVar

import numpy as np

from sklearn_sglove._files import PathLike, check_decoding, read_lines
from sklearn_sglove._runtime import split_evenly
from sklearn_sglove._storage import Stored, stored


@stored("TextCorpus")
class TextCorpus(Stored):
    """The documents in some text files, read from disk each time that it is iterated.

    Files may be compressed with gzip, bzip2 or xz, and have any line ends. A byte-order mark
    overrides `encoding`.

    Parameters
    ----------
    paths : path or iterable of paths
        Files and folders. A folder stands for all the files below it, in order of their names,
        except hidden ones.
    document : {"line", "file"}, default="line"
        What one document is. An empty line is an empty document.
    encoding : str, default="utf-8"
        The encoding of the files.
    decode_error : {"strict", "ignore", "replace"}, default="strict"
        What to do with bytes that are not in `encoding`. "strict" names their file and line.

    Attributes
    ----------
    files : list of pathlib.Path
        The files, by their absolute paths.
    """

    _fields: ClassVar = {"files": list, "document": str, "encoding": str, "decode_error": str}

    def __init__(
        self,
        paths: PathLike | Iterable[PathLike],
        *,
        document: str = "line",
        encoding: str = "utf-8",
        decode_error: str = "strict",
    ) -> None:
        if document not in ("line", "file"):
            raise ValueError(f"document must be 'line' or 'file', got {document!r}.")
        self.document, self.decode_error = document, decode_error
        self.encoding = check_decoding(encoding, decode_error)
        given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        self.files = [file for path in given for file in _files_at(Path(path).absolute())]
        if not self.files:
            raise ValueError(f"There are no files in {list(map(str, given))}.")

    def __repr__(self) -> str:
        return f"<TextCorpus of {len(self.files):,} files>"

    def __iter__(self) -> Iterator[str]:
        for path in self.files:
            lines = read_lines(path, self.encoding, self.decode_error)
            if self.document == "file":
                yield "".join(lines)
            else:
                for line in lines:
                    yield line.removesuffix("\n")

    def _split(self, n_parts: int) -> list["TextCorpus"]:
        """Return about `n_parts` corpora of whole files and like size."""
        sizes = np.array([path.stat().st_size + 1 for path in self.files], np.int64)
        bounds = split_evenly(sizes, sizes.sum() / n_parts)
        options = {name: getattr(self, name) for name in ("document", "encoding", "decode_error")}
        return [TextCorpus(self.files[a:b], **options) for a, b in pairwise(bounds)]


def _files_at(path: Path) -> list[Path]:
    if not path.exists():
        raise FileNotFoundError(f"There is no file or folder {path}.")
    if not path.is_dir():
        return [path]
    return sorted(
        file
        for file in path.rglob("*")
        if file.is_file() and not any(part[0] == "." for part in file.relative_to(path).parts)
    )
