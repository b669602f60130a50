"""Read a fastText model: its options, its dictionary, and its input and output matrices.

The input matrix has a row for each word and then one for each hash bucket of n-grams. The output
matrix serves only for training. Files from before 2017 lack the magic number, the version, the
list of pruned buckets, and the flag before each matrix that says whether it is quantised.
"""

import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from sklearn_sglove._files import PathLike, undecodable
from sklearn_sglove.embedding import WordVectors
from sklearn_sglove.io._fasttext_subwords import MAX_NGRAM_LENGTH, FastTextSubwords
from sklearn_sglove.io._words import MAX_COMPONENTS, MAX_TOKEN_BYTES

_MAGIC = (793712314).to_bytes(4, "little")
_LATEST_VERSION = 12
_SUPERVISED = 3
_OPTIONS = "<i20x5i12x"
_BLOCK_BYTES = 1 << 22


class _Options(NamedTuple):
    n_components: int
    loss: int
    model: int
    n_buckets: int
    shortest: int
    longest: int


def is_fasttext(head: bytes) -> bool:
    """Tell from a file's first bytes whether it is a fastText model."""
    if head.startswith(_MAGIC):
        return True
    if len(head) < struct.calcsize(_OPTIONS):
        return False
    options = _Options(*struct.unpack_from(_OPTIONS, head))
    is_known = options.loss in (1, 2, 3) and options.model in (1, 2, 3)
    return is_known and 0 < options.n_components <= MAX_COMPONENTS


def read_fasttext(
    file: Any, path: PathLike, max_words: int | None, encoding: str, errors: str
) -> tuple[WordVectors, list[str]]:
    """Return the vectors of an open model, and the places where it repeats a word."""
    source = _Source(file, path)
    options = _read_options(source)
    n_words, entries = _read_dictionary(source, max_words)
    rows: dict[str, int] = {}
    repeats = []
    for row, (spelling, _) in enumerate(entries):
        try:
            word = spelling.decode(encoding, errors)
        except UnicodeDecodeError as error:
            raise undecodable(f"{path}, word {row + 1}", error, encoding) from None
        if rows.setdefault(word, row) != row:
            repeats.append(f"{word!r} at word {row + 1}")
    vectors, subwords = _read_input(source, options, n_words, len(entries))
    _skip_output(source)

    words, kept = list(rows), list(rows.values())
    if repeats:
        for new, old in enumerate(kept):
            vectors[new] = vectors[old]
        vectors = vectors[: len(kept)]
    if subwords is not None:
        subwords.average_into(vectors, words, own_weight=1)
    vectors.flags.writeable = False
    counts = np.array([entries[row][1] for row in kept])
    return WordVectors(words, vectors, counts)._attach(subwords), repeats


class _Source:
    """An open model. It takes memory only for bytes that have arrived, whatever a size claims."""

    def __init__(self, file: Any, path: PathLike) -> None:
        self._file, self.path = file, path
        self.has_magic = file.peek(4).startswith(_MAGIC)
        self.part = "header"

    def damaged(self, fault: str) -> ValueError:
        return ValueError(f"{self.path} is a damaged fastText model: {fault}.")

    def read(self, size: int) -> bytes:
        data: bytes = self._file.read(size)
        if len(data) < size:
            raise ValueError(
                f"{self.path} is cut off, or claims a wrong size: this fastText model ends inside "
                f"its {self.part}."
            )
        return data

    def unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.read(struct.calcsize(layout)))

    def word(self) -> bytes:
        """Read up to a zero byte."""
        word = b""
        while len(word) <= MAX_TOKEN_BYTES:
            ahead = self._file.peek(1)
            if (end := ahead.find(0)) >= 0:
                return word + self.read(end + 1)[:-1]
            word += self.read(len(ahead) or 1)
        raise self.damaged(f"a word has over {MAX_TOKEN_BYTES:,} bytes")

    def blocks(self, size: int) -> Iterator[bytes]:
        for start in range(0, size, _BLOCK_BYTES):
            yield self.read(min(_BLOCK_BYTES, size - start))

    def skip(self, size: int) -> None:
        for _ in self.blocks(size):
            pass

    def matrix(self, n_rows: int, n_components: int) -> np.ndarray:
        values = bytearray()
        for block in self.blocks(4 * n_rows * n_components):
            if not np.isfinite(np.frombuffer(block, "<f4")).all():
                raise self.damaged(f"a value in its {self.part} is NaN or infinite")
            values += block
        return np.frombuffer(values, "<f4").astype(np.float32, copy=False).reshape(n_rows, -1)

    def is_at_end(self) -> bool:
        return not self._file.read(1)


def _read_options(source: _Source) -> _Options:
    version = source.unpack("<4xi")[0] if source.has_magic else 0
    if version > _LATEST_VERSION:
        raise ValueError(
            f"{source.path} has version {version} of fastText's format, and the latest known one "
            f"is {_LATEST_VERSION}. Read the .vec file that comes with it."
        )
    options = _Options(*source.unpack(_OPTIONS))
    if not 0 < options.n_components <= MAX_COMPONENTS:
        raise source.damaged(f"it claims {options.n_components:,} components")
    if min(options[-3:]) < 0 or options.longest > MAX_NGRAM_LENGTH:
        raise source.damaged(
            f"it claims {options.n_buckets:,} buckets for n-grams of {options.shortest} to "
            f"{options.longest} characters, and the limit is {MAX_NGRAM_LENGTH} characters"
        )
    # These classifiers used no character n-grams, whatever their options say.
    if version == 11 and options.model == _SUPERVISED:
        return options._replace(longest=0)
    return options


def _read_dictionary(source: _Source, max_words: int | None) -> tuple[int, list[tuple[bytes, int]]]:
    """Return the number of words, and the spelling and count of the first `max_words`."""
    source.part = "dictionary"
    n_entries, n_words, n_labels = source.unpack("<3i8x")
    n_pruned = source.unpack("<q")[0] if source.has_magic else -1
    if n_words < 1 or n_labels < 0 or n_entries != n_words + n_labels:
        raise source.damaged(
            f"it claims {n_words:,} words and {n_labels:,} labels in {n_entries:,} entries"
        )
    entries, n_wanted = [], min(n_words, max_words or n_words)
    for row in range(n_entries):
        spelling = source.word()
        count, is_label = source.unpack("<qB")
        if count < 0 or is_label != (row >= n_words):
            raise source.damaged(f"entry {row + 1:,} of its dictionary has a wrong count or type")
        if row < n_wanted:
            entries.append((spelling, count))
    source.skip(8 * n_pruned)
    return n_words, entries


def _read_input(
    source: _Source, options: _Options, n_words: int, n_wanted: int
) -> tuple[np.ndarray, FastTextSubwords | None]:
    """Return the rows of the first `n_wanted` words, and the subwords if there are any."""
    source.part = "input matrix"
    if source.has_magic and source.unpack("<?")[0]:
        raise ValueError(
            f"{source.path} is a quantised fastText model (.ftz), which cannot be read. Use the "
            ".bin or .vec file that it was made from."
        )
    width, n_buckets = options.n_components, options.n_buckets
    if (shape := source.unpack("<2q")) != (n_words + n_buckets, width):
        raise source.damaged(
            f"its input matrix has shape {shape}, for {n_words:,} words and {n_buckets:,} buckets "
            f"of {width} components"
        )
    vectors = source.matrix(n_wanted, width)
    source.skip(4 * width * (n_words - n_wanted))
    if n_buckets == 0 or options.longest < max(options.shortest, 1):
        source.skip(4 * width * n_buckets)
        return vectors, None
    table = source.matrix(n_buckets, width)
    return vectors, FastTextSubwords(table, options.shortest, options.longest)


def _skip_output(source: _Source) -> None:
    """Read to the end, which finds a cut there and has compressed data checked."""
    source.part = "output matrix"
    n_rows, width = source.unpack("<x2q" if source.has_magic else "<2q")
    if min(n_rows, width) < 0:
        raise source.damaged(f"its output matrix has shape {n_rows, width}")
    source.skip(4 * n_rows * width)
    if not source.is_at_end():
        raise source.damaged("it goes on after its output matrix")
