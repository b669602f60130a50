"""Pair counts in blocks of rows, which need not fit in memory, and the folder that holds them."""

import re
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import filelock
import numpy as np
from scipy import sparse

from sklearn_sglove._files import PathLike
from sklearn_sglove._runtime import Blocks, RemoteBlocks, Threads, offsets_of, split_evenly
from sklearn_sglove._storage import (
    Array,
    Maybe,
    Saveable,
    check_offsets,
    is_mapped,
    require,
    stored,
)
from sklearn_sglove.cooccurrence._cooccurrence import Cooccurrence
from sklearn_sglove.cooccurrence._text._tokeniser import Tokeniser
from sklearn_sglove.cooccurrence._text._vocabulary import word_array

# Pairs in a block that is a view of a matrix.
_VIEW_PAIRS = 1 << 18
_CONTENTS, _LOCK = "contents.sglove", ".lock"
# What a count that did not finish can leave in its folder: blocks, and files that it was writing.
_LEFTOVER = re.compile(r"block-\d+\.sglove|\.(block-\d+|contents)\.sglove\.\w+\.tmp")


class RowBlock(NamedTuple):
    """The rows from word `first` on, in CSR form. A count is ``sums / unit``."""

    first: int
    n_words: int
    indptr: np.ndarray  # int64
    neighbours: np.ndarray  # int32, ascending in each row
    sums: np.ndarray
    unit: int

    @property
    def rows(self) -> slice:
        return slice(self.first, self.first + len(self.indptr) - 1)

    def counts(self) -> np.ndarray:
        """Return the count of each entry, in float64."""
        return self.sums if self.sums.dtype == np.float64 else self.sums / self.unit

    def lengths(self) -> np.ndarray:
        """Return how many other words each word co-occurs with."""
        return np.diff(self.indptr)

    def sum_rows(self, values: np.ndarray) -> np.ndarray:
        """Sum one value for each entry by row."""
        result, filled = np.zeros(len(self.indptr) - 1), np.flatnonzero(self.lengths())
        result[filled] = np.add.reduceat(values, self.indptr[filled])
        return result


def by_word(results: Iterable[tuple[int, np.ndarray]]) -> np.ndarray:
    """Join arrays with a value for each row of a block, given with the block's first word."""
    return np.concatenate([array for _, array in sorted(results, key=lambda result: result[0])])


def narrowest(sums: np.ndarray) -> np.ndarray:
    """Return a copy of positive integers in the smallest type. Most blocks need only 16 bits."""
    largest = sums.max(initial=0)
    return sums.astype(np.uint16 if largest < 2**16 else np.uint32 if largest < 2**32 else np.int64)


def add_blocks(blocks: Sequence[Any]) -> RowBlock:
    """Add integer counts of the same rows. An item is a block, or a function that reads one."""
    if len(blocks) == 1:
        return blocks[0]() if callable(blocks[0]) else blocks[0]
    a, b = add_blocks(blocks[: len(blocks) // 2]), add_blocks(blocks[len(blocks) // 2 :])
    shape = len(a.indptr) - 1, a.n_words
    left, right = (
        sparse.csr_matrix((x.sums.astype(np.int64), x.neighbours, x.indptr), shape) for x in (a, b)
    )
    total = left + right
    return a._replace(
        indptr=total.indptr.astype(np.int64),
        neighbours=total.indices.astype(np.int32),
        sums=narrowest(total.data),
    )


def _as_blocks(matrix: sparse.csr_matrix) -> Blocks:
    """Return views of a canonical float64 matrix."""

    def view(first: int, stop: int) -> RowBlock:
        indptr = matrix.indptr[first : stop + 1].astype(np.int64)
        entries = slice(indptr[0], indptr[-1])
        neighbours = matrix.indices[entries].astype(np.int32, copy=False)
        return RowBlock(
            first, matrix.shape[0], indptr - indptr[0], neighbours, matrix.data[entries], 1
        )

    bounds = split_evenly(np.diff(matrix.indptr), _VIEW_PAIRS).tolist()
    return Blocks(
        (partial(view, *span) for span in pairwise(bounds)), on_disk=is_mapped(matrix.data)
    )


def _as_matrix(
    blocks: Blocks | RemoteBlocks, lengths: np.ndarray, threads: Threads
) -> sparse.csr_matrix:
    """Return the whole float64 matrix, given the length of each row. Scratch blocks are freed."""
    indptr = offsets_of(lengths)
    indices, data = np.empty(indptr[-1], np.int32), np.empty(indptr[-1], np.float64)

    def copy(block: RowBlock) -> None:
        entries = slice(indptr[block.rows.start], indptr[block.rows.stop])
        indices[entries], data[entries] = block.neighbours, block.counts()

    blocks.consume(copy, threads)
    return sparse.csr_matrix((data, indices, indptr), shape=(len(lengths), len(lengths)))


class CooccurrenceBlocks:
    """Co-occurrence counts that stay in a folder, or on the workers of a Dask cluster.

    They are for counts that are too large for memory, and are stored in blocks of words.
    `CooccurrenceVectorizer.count` makes them, with `folder` or `client`. `SimplerGloVe` learns from
    them the same vectors as from a `Cooccurrence`, without holding the pairs in this process. Only
    ``solver="adagrad"``, ``unseen_weight=0``, ``context="precomputed"`` and `score` need them all
    in memory.

    Attributes
    ----------
    words : ndarray of shape (n_words,)
        The words, as Python objects.
    word_counts : ndarray of shape (n_words,)
        How often each word occurred.
    n_pairs : int
        The number of distinct pairs of words that co-occur.

    Examples
    --------
    >>> import tempfile
    >>> from sklearn_sglove import CooccurrenceBlocks, CooccurrenceVectorizer
    >>> vectorizer = CooccurrenceVectorizer().fit(["a b", "b c"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = vectorizer.count(["a b", "b c"], folder=folder)
    ...     CooccurrenceBlocks.load(folder)
    <CooccurrenceBlocks of 3 words and 2 pairs>
    """

    _words: np.ndarray
    _word_counts: Any
    _tokeniser: Tokeniser | None
    _blocks: Blocks | RemoteBlocks
    _lengths: np.ndarray  # of each row

    def __init__(self) -> None:
        raise TypeError(
            "Make CooccurrenceBlocks with CooccurrenceVectorizer.count or CooccurrenceBlocks.load."
        )

    @classmethod
    def _of(
        cls,
        words: np.ndarray,
        word_counts: np.ndarray | None,
        tokeniser: Tokeniser | None,
        blocks: Blocks | RemoteBlocks,
        lengths: np.ndarray | None = None,
    ) -> Self:
        counts = cls.__new__(cls)
        counts._words, counts._word_counts, counts._tokeniser = words, word_counts, tokeniser
        if lengths is None:
            with Threads(1) as threads:
                lengths = by_word(blocks.map(_lengths_of, threads))
        counts._blocks, counts._lengths = blocks, lengths
        return counts

    @classmethod
    def _view(cls, counts: Cooccurrence) -> Self:
        blocks, lengths = _as_blocks(counts.matrix), np.diff(counts.matrix.indptr)
        return cls._of(counts.words, counts.word_counts, counts._tokeniser, blocks, lengths)

    @property
    def words(self) -> np.ndarray:
        """The word of each row."""
        return self._words

    @property
    def word_counts(self) -> np.ndarray:
        """How often each word occurred."""
        return self._word_counts

    @property
    def n_pairs(self) -> int:
        """The number of distinct pairs of words that co-occur."""
        return int(self._lengths.sum(dtype=np.int64)) // 2

    def _frequencies(self) -> np.ndarray:
        """Return the word counts, or failing those each word's summed pair counts."""
        if self.word_counts is not None:
            return self.word_counts
        with Threads(1) as threads:
            return self._row_sums(threads)

    def _row_sums(self, threads: Threads) -> np.ndarray:
        return by_word(self._blocks.map(_sums_of, threads))

    def __repr__(self) -> str:
        return f"<CooccurrenceBlocks of {len(self.words):,} words and {self.n_pairs:,} pairs>"

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError(
            "CooccurrenceBlocks only point to their counts, so they cannot be pickled or copied. "
            "Use CooccurrenceBlocks.load on the folder, or gather() for counts in memory."
        )

    @classmethod
    def load(cls, folder: PathLike) -> Self:
        """Open a folder that `count` wrote, in this or any earlier release. It never unpickles.

        Parameters
        ----------
        folder : str or path-like
            The folder. Each block is checked when it is read.

        Returns
        -------
        CooccurrenceBlocks
            The counts, which stay on disk.
        """
        folder = Path(folder).absolute()
        if not (folder / _CONTENTS).is_file():
            raise FileNotFoundError(
                f"{folder} has no {_CONTENTS}, so it is not a folder that "
                "CooccurrenceVectorizer.count has finished. For a file, use Cooccurrence.load."
            )
        contents = _Contents.load(folder / _CONTENTS)
        readers = [partial(contents.read, folder, k) for k in range(len(contents.bounds) - 1)]
        blocks = Blocks(readers, on_disk=True, folder=folder)
        return cls._of(
            contents.words, contents.word_counts, contents.tokeniser, blocks, contents.lengths
        )

    def gather(self) -> Cooccurrence:
        """Return all the counts in the memory of this process, at 24 bytes a pair.

        Returns
        -------
        Cooccurrence
            Counts that can be added, scaled, pruned and saved.
        """
        with Threads(None) as threads:
            return self._gather(threads)

    def _gather(self, threads: Threads) -> Cooccurrence:
        matrix = _as_matrix(self._blocks, self._lengths, threads)
        return Cooccurrence._unchecked(self.words, self.word_counts, matrix, self._tokeniser)


def _lengths_of(block: RowBlock) -> tuple[int, np.ndarray]:
    return block.first, block.lengths()


def _sums_of(block: RowBlock) -> tuple[int, np.ndarray]:
    with np.errstate(over="ignore"):
        return block.first, block.sum_rows(block.counts())


@stored("CountsBlock")
class _BlockFile(Saveable):
    """One block of a folder. `mark` tells it from a block of other counts."""

    _fields: ClassVar[dict[str, Any]] = {
        "mark": str,
        "neighbours": Array(np.int32, None),
        "sums": np.ndarray,
    }
    mark: str
    neighbours: np.ndarray
    sums: np.ndarray

    def _complete(self) -> None:
        require(
            self.sums.dtype.kind in "iu" and self.sums.shape == self.neighbours.shape, "bad sums"
        )
        require(self.sums.min(initial=1) > 0, "a count is not positive")


@stored("CountsFolder")
class _Contents(Saveable):
    """What a folder holds. It is written last, so a folder that has it is whole."""

    _fields: ClassVar[dict[str, Any]] = {
        "mark": str,
        "unit": int,
        "bounds": Array(np.int64, None),
        "words": np.ndarray,
        "word_counts": Array(np.int64, None),
        "lengths": Array(np.int64, None),
        "tokeniser": Maybe(Tokeniser),
    }
    mark: str
    unit: int
    bounds: np.ndarray
    words: np.ndarray
    word_counts: np.ndarray
    lengths: np.ndarray
    tokeniser: Tokeniser | None

    def _complete(self) -> None:
        self.words = word_array(self.words)
        n_words = len(self.words)
        check_offsets(self.bounds, None, n_words)
        require(len(self.word_counts) == len(self.lengths) == n_words, "the sizes disagree")
        require(self.unit > 0 and self.word_counts.min() >= 0, "a count is negative")
        require(0 <= self.lengths.min() <= self.lengths.max() < n_words, "impossible row lengths")

    def read(self, folder: Path, k: int) -> RowBlock:
        path = _block_path(folder, k)
        file, (first, stop) = _BlockFile.load(path), self.bounds[k : k + 2].tolist()
        indptr, neighbours = offsets_of(self.lengths[first:stop]), file.neighbours
        if file.mark != f"{self.mark} {k}" or len(neighbours) != indptr[-1]:
            raise ValueError(f"{path} belongs to other counts, or to another place in these.")
        descents = np.flatnonzero(neighbours[1:] <= neighbours[:-1]) + 1
        in_range = neighbours.min(initial=0) >= 0 and neighbours.max(initial=0) < len(self.words)
        if not (in_range and np.isin(descents, indptr).all()):
            raise ValueError(f"{path} is damaged: its words are out of range or out of order.")
        return RowBlock(first, len(self.words), indptr, neighbours, file.sums, self.unit)


def _block_path(folder: Path, k: int) -> Path:
    return folder / f"block-{k:06}.sglove"


class FolderWriter:
    """Writes counts into a folder that `claim_folder` has emptied and locked."""

    def __init__(self, folder: Path, bounds: list[int], unit: int) -> None:
        self._folder, self._bounds, self._unit = folder, bounds, unit
        self._mark = secrets.token_hex(8)

    def write(self, k: int, block: RowBlock) -> np.ndarray:
        """Write a block, and return the lengths of its rows."""
        file = _BlockFile()
        file.mark, file.neighbours, file.sums = f"{self._mark} {k}", block.neighbours, block.sums
        file.save(_block_path(self._folder, k))
        return block.lengths()

    def finish(
        self,
        words: np.ndarray,
        word_counts: np.ndarray,
        tokeniser: Tokeniser | None,
        lengths: list[np.ndarray],
    ) -> CooccurrenceBlocks:
        """Mark the folder as whole, and open it."""
        contents = _Contents()
        contents.mark, contents.unit = self._mark, self._unit
        contents.bounds = np.array(self._bounds, np.int64)
        contents.lengths = np.concatenate(lengths)
        contents.words, contents.word_counts, contents.tokeniser = words, word_counts, tokeniser
        contents.save(self._folder / _CONTENTS)
        counts = CooccurrenceBlocks.load(self._folder)
        # In this process it still has the user's functions.
        counts._tokeniser = tokeniser
        return counts


@contextmanager
def claim_folder(path: PathLike) -> Iterator[Path]:
    """Lock a folder for one count, and clear away what an earlier count left unfinished.

    The system releases the lock of a process that is killed.
    """
    folder = Path(path).absolute()
    folder.mkdir(exist_ok=True)
    # Also before locking, so that a folder that is refused gets no lock file.
    _check_unused(folder)
    try:
        lock = filelock.FileLock(folder / _LOCK).acquire(timeout=0)
    except filelock.Timeout:
        raise FileExistsError(
            f"Another count is writing to {folder}. Wait for it to end, or name a new folder."
        ) from None
    with lock:
        _check_unused(folder)
        _remove_leftovers(folder)
        try:
            yield folder
        finally:
            if not (folder / _CONTENTS).exists():
                _remove_leftovers(folder)


def _check_unused(folder: Path) -> None:
    names = {path.name for path in folder.iterdir()} - {_LOCK}
    if _CONTENTS in names:
        raise FileExistsError(
            f"{folder} is not empty: it holds counts already. Name a new folder, or open these "
            "counts with CooccurrenceBlocks.load."
        )
    if others := [name for name in names if not _LEFTOVER.fullmatch(name)]:
        raise FileExistsError(f"{folder} is not empty: it holds {min(others)}. Name a new folder.")


def _remove_leftovers(folder: Path) -> None:
    for path in list(folder.iterdir()):
        if _LEFTOVER.fullmatch(path.name):
            path.unlink()
