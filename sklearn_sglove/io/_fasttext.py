"""Read a fastText model, and give unknown words the vectors that fastText gives them.

A model file has options, a dictionary, an input matrix and an output matrix. The input matrix has a
row for each word and then one for each hash bucket of n-grams. The output matrix serves only for
training. Files from before 2017 lack the magic number, the version, the list of pruned buckets, and
the flag before each matrix that says whether it is quantised.
"""

import struct
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple

import numpy as np

from sklearn_sglove._files import PathLike, undecodable
from sklearn_sglove._runtime import kernel, offsets_of, split_evenly, zeros
from sklearn_sglove._storage import Array, require, stored
from sklearn_sglove.embedding import OOVModel, WordVectors

# A vector file of any format that claims more than this is taken to be damaged.
MAX_TOKEN_BYTES = 100_000
MAX_COMPONENTS = 100_000
_MAX_NGRAM_LENGTH = 100

_MAGIC = (793712314).to_bytes(4, "little")
_LATEST_VERSION = 12
_SUPERVISED = 3
_OPTIONS = "<i20x5i12x"
_BLOCK_BYTES = 1 << 22
# Numbers that one call of the kernel adds, at most and roughly.
_TASK_SIZE = 1 << 28


@stored("FastTextSubwords")
class FastTextSubwords(OOVModel):
    """Gives a word the mean vector of its n-grams of `shortest` to `longest` characters."""

    _fields: ClassVar[dict[str, Any]] = {
        "table": Array(np.float32, None, None),
        "shortest": int,
        "longest": int,
    }
    _derived = ("n_components",)

    def __init__(self, table: np.ndarray, shortest: int, longest: int) -> None:
        self.table, self.shortest, self.longest = table, shortest, longest
        self._complete()

    def _complete(self) -> None:
        require(self.table.size, "the table of subwords is empty")
        require(np.isfinite([self.table.min(), self.table.max()]).all(), "a subword is not finite")
        require(
            0 <= self.shortest <= self.longest <= _MAX_NGRAM_LENGTH,
            f"subwords cannot have {self.shortest} to {self.longest} characters",
        )
        # One compiled kernel then serves tables in memory and mapped ones.
        self.table = self.table.view()
        self.table.flags.writeable = False
        self.n_components = self.table.shape[1]

    def vectors(self, words: Sequence[Any] | np.ndarray) -> np.ndarray:
        """Return the mean vector of each word's n-grams, or zeros if it has none."""
        vectors = np.zeros((len(words), self.n_components), np.float32)
        self.average_into(vectors, words, own_weight=0)
        return vectors

    def average_into(
        self, vectors: np.ndarray, words: Sequence[Any] | np.ndarray, own_weight: int
    ) -> None:
        """Replace each row by the mean of its word's n-grams and `own_weight` copies of itself."""
        if vectors.shape != (len(words), self.n_components):
            raise ValueError(f"There are {len(words)} words but vectors of shape {vectors.shape}.")
        if not len(words):
            return
        marked = [
            f"<{word}>".encode(errors="surrogatepass") if isinstance(word, str) else b""
            for word in words
        ]
        lengths = np.fromiter(map(len, marked), np.int64, len(marked))
        offsets = offsets_of(lengths)
        text = np.frombuffer(b"".join(marked), np.uint8)
        per_byte = (self.longest - self.shortest + 1) * self.n_components
        bounds = split_evenly(lengths + 1, max(_TASK_SIZE // per_byte, 1))
        for first, stop in pairwise(bounds):
            _average(
                *(text, offsets[first : stop + 1], self.table, self.shortest, self.longest),
                *(own_weight, vectors[first:stop]),
            )


@kernel
def _average(
    text: np.ndarray,
    offsets: np.ndarray,
    table: np.ndarray,
    shortest: int,
    longest: int,
    own_weight: int,
    vectors: np.ndarray,
) -> None:
    """Do `average_into` for words in UTF-8, each between < and >."""
    n_buckets, n_components = table.shape
    total = zeros(n_components)
    for word in range(len(vectors)):
        first, stop = offsets[word], offsets[word + 1]
        n_terms = own_weight
        for k in range(n_components):
            total[k] = own_weight * vectors[word, k]
        for start in range(first, stop):
            if text[start] & 0xC0 == 0x80:  # inside a character
                continue
            code, length = 2166136261, 0
            for at in range(start, stop):
                # The hash is 32-bit FNV-1a, except that fastText's bytes are signed.
                byte = int(text[at])
                code = (code ^ (byte | 0xFFFFFF00 if byte > 127 else byte)) * 16777619 & 0xFFFFFFFF
                if at + 1 < stop and text[at + 1] & 0xC0 == 0x80:
                    continue
                length += 1
                is_only_an_edge = length == 1 and (start == first or at + 1 == stop)
                if length >= shortest and not is_only_an_edge:
                    n_terms += 1
                    piece = table[code % n_buckets]
                    for k in range(n_components):
                        total[k] += piece[k]
                if length >= longest:
                    break
        for k in range(n_components):
            vectors[word, k] = total[k] / max(n_terms, 1)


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
    source = _ModelFile(file, path)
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


class _ModelFile:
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


def _read_options(source: _ModelFile) -> _Options:
    version = source.unpack("<4xi")[0] if source.has_magic else 0
    if version > _LATEST_VERSION:
        raise ValueError(
            f"{source.path} has version {version} of fastText's format, and the latest known one "
            f"is {_LATEST_VERSION}. Read the .vec file that comes with it."
        )
    options = _Options(*source.unpack(_OPTIONS))
    if not 0 < options.n_components <= MAX_COMPONENTS:
        raise source.damaged(f"it claims {options.n_components:,} components")
    if min(options[-3:]) < 0 or options.longest > _MAX_NGRAM_LENGTH:
        raise source.damaged(
            f"it claims {options.n_buckets:,} buckets for n-grams of {options.shortest} to "
            f"{options.longest} characters, and the limit is {_MAX_NGRAM_LENGTH} characters"
        )
    # These classifiers used no character n-grams, whatever their options say.
    if version == 11 and options.model == _SUPERVISED:
        return options._replace(longest=0)
    return options


def _read_dictionary(
    source: _ModelFile, max_words: int | None
) -> tuple[int, list[tuple[bytes, int]]]:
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
    source: _ModelFile, options: _Options, n_words: int, n_wanted: int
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


def _skip_output(source: _ModelFile) -> None:
    """Read to the end, which finds a cut there and has compressed data checked."""
    source.part = "output matrix"
    n_rows, width = source.unpack("<x2q" if source.has_magic else "<2q")
    if min(n_rows, width) < 0:
        raise source.damaged(f"its output matrix has shape {n_rows, width}")
    source.skip(4 * n_rows * width)
    if not source.is_at_end():
        raise source.damaged("it goes on after its output matrix")
