"""Count how often each pair of words co-occurs: in memory, into a folder, or on a Dask cluster.

Each chunk of documents is indexed by word, and then counted in blocks of whole rows. Counts are
summed as integers, so they are exact, and the same however the documents or the words are split.
"""

import copy
from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from sklearn_sglove._files import PathLike
from sklearn_sglove._runtime import (
    Blocks,
    RemoteBlocks,
    Spill,
    Threads,
    explain_deaths,
    kernel,
    lowest_bit,
    map_group,
    mapped_zeros,
    offsets_of,
    prefetch,
    running_workers,
    split_evenly,
    stop_if_cancelled,
    submit,
)
from sklearn_sglove.cooccurrence._cooccurrence_blocks import (
    CooccurrenceBlocks,
    FolderWriter,
    RowBlock,
    add_blocks,
    claim_folder,
    narrowest,
)
from sklearn_sglove.cooccurrence._corpus import TextCorpus
from sklearn_sglove.cooccurrence._text._analyzer import Analyzer
from sklearn_sglove.cooccurrence._text._documents import (
    Shard,
    cluster_shards,
    is_client,
    map_shards,
)
from sklearn_sglove.cooccurrence._text._tokens import Tokens
from sklearn_sglove.cooccurrence._text._vocabulary import check_saveable, index_of

# Every distance up to 16 divides this, so harmonic weights are exact up to there, and right to
# seven digits up to a distance of 30.
_HARMONIC_UNIT = 720_720 * 256
# With weighting="size", what an item's co-occurrences in one basket add up to.
_SIZE_SCALE = 5
# The distinct items of one basket, whose pairs then take about 7 GB.
_LARGEST_BASKET = 30_000
# Tokens that are counted at a time.
_CHUNK_TOKENS = 1 << 24
# The most pairs that a block of rows is expected to have, and the most rows.
_BLOCK_PAIRS = 1 << 20
_BLOCK_ROWS = 1 << 12
# On a cluster, the groups of blocks at least, so that workers that join later can be given some.
_MIN_GROUPS = 32
# Co-occurrences per kernel call.
_TASK_SIZE = 1 << 26
# Tokens per call that builds the index.
_INDEX_TOKENS = 1 << 21
# The memory for a token while its chunk is counted, and for an entry of the finished counts.
_TOKEN_BYTES = 12
_ENTRY_BYTES = 8


class Windowing(NamedTuple):
    """When two words co-occur, and what that adds to their count."""

    window: int | str
    weighting: str

    def check(self) -> None:
        """Refuse a weighting that does not go with the window."""
        if self.weighting == "size" and self.window != "document":
            raise ValueError("weighting='size' is for whole baskets. Set window='document'.")

    @property
    def unit(self) -> int:
        """What a count of 1 is summed as."""
        if isinstance(self.window, str):
            return _HARMONIC_UNIT if self.weighting == "size" else 1
        return {"flat": 1, "linear": int(self.window), "harmonic": _HARMONIC_UNIT}[self.weighting]

    @property
    def context_size(self) -> float:
        """How many other tokens a window holds at most, or a guess for a whole document."""
        return 50.0 if isinstance(self.window, str) else 2.0 * self.window

    def weights(self, lengths: np.ndarray) -> np.ndarray:
        """Return the units that a pair adds at each distance from 1, or in each document."""
        if isinstance(self.window, str):
            if self.weighting != "size":
                return np.ones(len(lengths), np.int64)
            others = np.maximum(lengths - 1, 1)
            return (_SIZE_SCALE * _HARMONIC_UNIT + others // 2) // others
        distances = np.arange(1, min(self.window, lengths.max(initial=0)) + 1, dtype=np.int64)
        if self.weighting == "harmonic":
            return (_HARMONIC_UNIT + distances // 2) // distances
        return self.unit + 1 - distances if self.weighting == "linear" else np.ones_like(distances)

    def block_bounds(self, word_counts: np.ndarray, n_wanted: int = 1) -> list[int]:
        """Cut the words into runs that should take about the same memory and time.

        There are about `n_wanted` or more, unless they would be tiny.
        """
        self.check()
        n_nearby = self.context_size * (word_counts + 1.0)
        costs = np.minimum(n_nearby, len(n_nearby)) + n_nearby / 16
        costs = np.clip(costs, _BLOCK_PAIRS / _BLOCK_ROWS, _BLOCK_PAIRS)
        size = np.clip(np.ceil(costs.sum() / n_wanted) + 1, _BLOCK_PAIRS / 16, _BLOCK_PAIRS)
        return split_evenly(costs, int(size)).tolist()


class PairCounter:
    """Running pair counts, in memory that follows the distinct pairs, or with a `spill` on disk."""

    def __init__(
        self,
        bounds: Sequence[int],
        windowing: Windowing,
        spill: Spill | None = None,
        chunk_tokens: int | None = None,
        first_row: int | None = None,
    ) -> None:
        self._spans, self._n_words = list(pairwise(bounds)), bounds[-1]
        self._windowing, self._spill = windowing, spill
        self._chunk_tokens = chunk_tokens or _CHUNK_TOKENS
        # For each block, its counts in the chunks so far: summed, or as functions that read them.
        self._earlier: list[list[Any]] = [[] for _ in self._spans]
        self._waiting: list[Tokens] = []
        self._n_waiting, self._row = 0, first_row or 0
        self.word_counts = np.zeros(self._n_words, np.int64)

    def add(self, tokens: Tokens, threads: Threads) -> None:
        """Add the co-occurrences in some documents."""
        self.word_counts += tokens.word_counts(self._n_words)
        if isinstance(self._windowing.window, str):
            bags = tokens.to_matrix(self._n_words, threads)
            tokens = Tokens(bags.indices.astype(np.int32), bags.indptr.astype(np.int64))
            _check_baskets(np.diff(tokens.offsets), self._row)
        self._row += tokens.n_documents
        if self._n_waiting + len(tokens.ids) > self._chunk_tokens and self._waiting:
            self._count(self._keep, threads)
            if self._spill is None:
                # Each chunk rewrites all counts so far. Growing with them keeps the time linear.
                n_pairs = sum(len(blocks[0].sums) for blocks in self._earlier)
                self._chunk_tokens = max(self._chunk_tokens, min(n_pairs // 2, 1 << 30))
        self._waiting.append(tokens)
        self._n_waiting += len(tokens.ids)

    def finish(
        self, threads: Threads, keep: Callable[[int, RowBlock], Any] | None = None
    ) -> list[Any]:
        """Count what is left, and return each block, or ``keep(number, block)``. Call it once."""

        def total(k: int, block: RowBlock) -> Any:
            earlier, self._earlier[k] = self._earlier[k], []
            block = add_blocks([block, *earlier])
            return block if keep is None else keep(k, block)

        return self._count(total, threads)

    def _keep(self, k: int, block: RowBlock) -> None:
        if self._spill is None:
            self._earlier[k] = [add_blocks([block, *self._earlier[k]])]
        else:
            self._earlier[k].append(self._spill.write(block))

    def _count(self, use: Callable[[int, RowBlock], Any], threads: Threads) -> list[Any]:
        """Count the documents that are waiting, and hand each block and its number to `use`."""
        nothing = Tokens(np.empty(0, np.int32), np.zeros(1, np.int64))
        index = _make_index(self._waiting or [nothing], self._n_words, self._windowing, threads)
        self._waiting, self._n_waiting = [], 0
        idle: list[_RowBuffer] = []

        def count(k: int) -> Any:
            try:
                row = idle.pop()
            except IndexError:
                row = _RowBuffer.empty(self._n_words)
            indptr, neighbours, sums = _count_block(index, *self._spans[k], row)
            idle.append(row)
            first, unit = self._spans[k][0], self._windowing.unit
            return use(k, RowBlock(first, self._n_words, indptr, neighbours, sums, unit))

        # Frequent words have most of the places and few of the pairs. Once they are done, their
        # places make room for the other words' pairs.
        ends = index.starts[[stop for _, stop in self._spans]]
        n_early = int(np.searchsorted(ends, 0.8 * len(index.places)))
        results = Blocks(range(n_early)).map(count, threads)
        done = index.starts[self._spans[n_early][0]]
        index = index._replace(starts=index.starts - done, places=index.places[done:].copy())
        return results + Blocks(range(n_early, len(self._spans))).map(count, threads)


def count_pairs(
    tokens: Tokens, word_counts: np.ndarray, windowing: Windowing, threads: Threads
) -> Blocks:
    """Return the counts of documents that are all in memory."""
    bounds = windowing.block_bounds(word_counts)
    # The tokens are held anyway, so the chunks may be large.
    counter = PairCounter(bounds, windowing, chunk_tokens=8 * _CHUNK_TOKENS)
    for chunk in tokens.chunks(_CHUNK_TOKENS):
        counter.add(chunk, threads)
    return Blocks(counter.finish(threads), scratch=True)


class _Counted(NamedTuple):
    """The counts of some documents."""

    blocks: list[Any]
    word_counts: np.ndarray
    saw_text: bool

    def merge(self, other: "_Counted") -> "_Counted":
        for k, block in enumerate(other.blocks):
            self.blocks[k] = add_blocks([self.blocks[k], block])
        word_counts = self.word_counts + other.word_counts
        return _Counted(self.blocks, word_counts, self.saw_text or other.saw_text)


class PairPass:
    """Reads a corpus and counts the pairs of `words`: into memory, a folder or a cluster.

    `word_counts` are the expected frequencies, from which the blocks are planned.
    """

    def __init__(
        self,
        analyzer: Analyzer,
        windowing: Windowing,
        words: np.ndarray,
        word_counts: np.ndarray,
        n_jobs: int | None,
    ) -> None:
        self._analyzer, self._windowing = analyzer, windowing
        self._words, self._n_jobs = words, n_jobs
        # A user may have assigned anything to the word counts, and no result depends on them.
        is_usable = np.shape(word_counts) == words.shape and np.isfinite(word_counts).all()
        self._word_counts = word_counts = np.abs(word_counts) if is_usable else np.ones(len(words))
        self._bounds = self._windowing.block_bounds(word_counts)

    def most_bytes(self) -> float:
        """Return a bound on the memory that counting the fitted corpus takes."""
        n_entries = np.minimum(
            self._windowing.context_size * self._word_counts, len(self._words)
        ).sum()
        return float(_ENTRY_BYTES * n_entries + _TOKEN_BYTES * self._word_counts.sum())

    def to_memory(self, documents: Iterable[Any]) -> CooccurrenceBlocks:
        """Return counts that can be used once. A joblib backend of processes shares the work."""
        parts = map_shards(self._count, documents, self._n_jobs)
        counted = reduce(_Counted.merge, parts)
        return self._result(counted, Blocks(counted.blocks, scratch=True))

    def to_folder(
        self, documents: Iterable[Any], folder: PathLike, memory: int = 10**9
    ) -> CooccurrenceBlocks:
        """Count a chunk at a time into a temporary file, then add the chunks up block by block."""
        check_saveable(self._words)
        # A chunk takes up to half of the memory.
        chunk_tokens = min(max(memory // (2 * _TOKEN_BYTES), _CHUNK_TOKENS // 8), 1 << 30)
        with claim_folder(folder) as claimed:
            writer, spill = (
                FolderWriter(claimed, self._bounds, self._windowing.unit),
                Spill(claimed),
            )
            counter = PairCounter(self._bounds, self._windowing, spill, chunk_tokens)
            try:
                with Threads(self._n_jobs) as threads:
                    saw_text = self._read(Shard(documents), counter, threads)
                    lengths = counter.finish(threads, writer.write)
            finally:
                spill.close()
            tokeniser = self._analyzer.tokeniser(saw_text)
            return writer.finish(self._words, counter.word_counts, tokeniser, lengths)

    def to_cluster(self, documents: Iterable[Any], client: Any) -> CooccurrenceBlocks:
        """Count shards on the workers, which then send each other the rows that each will own."""
        if not is_client(client):
            raise TypeError(f"client must be a distributed.Client, got {type(client).__name__}.")
        finer = copy.copy(self)
        finer._bounds = self._windowing.block_bounds(self._word_counts, _MIN_GROUPS)
        return self._result(*finer._count_remotely(documents, client))

    def _count_remotely(
        self, documents: Iterable[Any], client: Any
    ) -> tuple[_Counted, RemoteBlocks]:
        counted, totals, groups = [], [], []
        try:
            for shard in cluster_shards(documents, client):
                counted.append(submit(client, partial(self._count, shard, 1)))
                totals.append(submit(client, _without_blocks, counted[-1]))
            with explain_deaths():
                total = reduce(_Counted.merge, (future.result() for future in totals))
            groups += _exchange(client, counted, len(self._bounds) - 1)
            remote = RemoteBlocks(client, groups)
            # The scheduler keeps the tasks behind a result, and these hold the documents.
            return total, remote if isinstance(documents, TextCorpus) else remote.detached()
        except BaseException:
            # A traceback would keep the futures, and so the tasks.
            client.cancel(counted + totals + groups)
            raise

    def _result(self, counted: _Counted, blocks: Blocks | RemoteBlocks) -> CooccurrenceBlocks:
        tokeniser = self._analyzer.tokeniser(counted.saw_text)
        return CooccurrenceBlocks._of(self._words, counted.word_counts, tokeniser, blocks)

    def _count(self, shard: Shard, n_jobs: int | None) -> _Counted:
        counter = PairCounter(self._bounds, self._windowing, first_row=shard.first_row)
        with Threads(n_jobs) as threads:
            saw_text = self._read(shard, counter, threads)
            return _Counted(counter.finish(threads), counter.word_counts, saw_text)

    def _read(self, shard: Shard, counter: PairCounter, threads: Threads) -> bool:
        """Feed a shard to `counter`, and tell whether it held text."""
        index, saw_text = index_of(self._words), False
        for batch, columns in self._analyzer.look_up(index, len(index), shard, threads):
            counter.add(batch.tokens.renumber(columns), threads)
            saw_text = batch.saw_text
        return saw_text


def _exchange(client: Any, counted: list[Any], n_blocks: int) -> list[Any]:
    """Start to add up the shards' counts in groups of blocks, on the workers that there are now."""
    workers: list[Any] = running_workers(client) or [None]
    n_groups = min(-(-_MIN_GROUPS // len(workers)) * len(workers), n_blocks)
    # Round-robin, so that each group has both frequent and rare words.
    shares = [
        [submit(client, partial(_share, k, n_groups), shard) for k in range(n_groups)]
        for shard in counted
    ]
    # Once released, a shard's counts are freed as their shares are added up.
    counted.clear()
    return [
        submit(client, _add_shares, *share, on=workers[k % len(workers)])
        for k, share in enumerate(zip(*shares, strict=True))
    ]


def _without_blocks(counted: _Counted) -> _Counted:
    return counted._replace(blocks=[])


def _share(k: int, n_groups: int, counted: _Counted) -> list[RowBlock]:
    return counted.blocks[k::n_groups]


def _add_shares(*shares: list[RowBlock]) -> list[RowBlock]:
    return map_group(add_blocks, zip(*shares, strict=True))


def _check_baskets(sizes: np.ndarray, first_row: int) -> None:
    if sizes.max(initial=0) > _LARGEST_BASKET:
        row = int(np.argmax(sizes > _LARGEST_BASKET))
        size = int(sizes[row])
        raise ValueError(
            f"Row {first_row + row} has {size:,} different items, which make "
            f"{size * (size - 1) // 2:,} pairs; a basket may have {_LARGEST_BASKET:,}. Drop it "
            "if it is a shared or guest account, split it, or count with a window of some length."
        )


class _Index(NamedTuple):
    """An inverted index: word ``w`` occurs at ``places[starts[w]:starts[w + 1]]``.

    With a window of some length, a place is a position in `text`, which has -1 around each
    document, and `offsets` is empty. With whole documents, a place is a document, whose words
    `offsets` finds in `text`.
    """

    text: np.ndarray
    offsets: np.ndarray
    starts: np.ndarray
    places: np.ndarray
    weights: np.ndarray
    max_pairs: np.ndarray  # a bound on each word's co-occurrences


def _make_index(
    parts: list[Tokens], n_words: int, windowing: Windowing, threads: Threads
) -> _Index:
    by_document = isinstance(windowing.window, str)
    lengths = np.concatenate([np.diff(part.offsets) for part in parts])
    weights = windowing.weights(lengths)
    n_tokens = int(lengths.sum())
    text = mapped_zeros(n_tokens + (0 if by_document else len(lengths) + 1), np.int32)
    text[:1] = -1
    places = mapped_zeros(n_tokens, np.uint32 if n_tokens + len(lengths) < 2**32 else np.int64)
    pieces = [piece for part in parts for piece in part.chunks(_INDEX_TOKENS)]
    firsts = offsets_of([piece.n_documents for piece in pieces])
    offsets = offsets_of(lengths)
    # Each thread has cursors of its own. The order of a word's places does not change its sums.
    groups = np.array_split(np.arange(len(pieces)), max(min(threads.count, len(pieces), 8), 1))
    counts = threads.map(
        lambda group: sum(
            (pieces[k].word_counts(n_words) for k in group), np.zeros(n_words, np.int64)
        ),
        groups,
    )
    starts = offsets_of(np.sum(counts, axis=0))
    cursors = starts[:-1] + np.cumsum(counts, axis=0) - counts

    def invert(group: int) -> np.ndarray:
        max_pairs = np.zeros(n_words, np.int64)
        for k in groups[group]:
            stop_if_cancelled()
            at = firsts[k], offsets[firsts[k]]
            window = -1 if by_document else len(weights)
            _invert(
                pieces[k].ids,
                pieces[k].offsets,
                *at,
                window,
                cursors[group],
                text,
                places,
                max_pairs,
            )
        return max_pairs

    max_pairs = np.sum(threads.map(invert, range(len(groups))), axis=0)
    return _Index(text, offsets if by_document else offsets[:0], starts, places, weights, max_pairs)


class _RowBuffer(NamedTuple):
    """Scratch space to sum one row in. All but `touched` is zero between rows."""

    sums: np.ndarray
    touched: np.ndarray
    used: np.ndarray  # a bit for each word
    used_groups: np.ndarray  # a bit for each cell of `used`

    @classmethod
    def empty(cls, n_words: int) -> "_RowBuffer":
        bitmaps = (np.zeros((n_words >> shift) + 1, np.int64) for shift in (6, 12))
        return cls(np.zeros(n_words, np.int64), np.empty(n_words + 1, np.uint32), *bitmaps)


def _count_block(index: _Index, first: int, stop: int, row: _RowBuffer) -> tuple[np.ndarray, ...]:
    room = int(np.minimum(index.max_pairs[first:stop], len(row.sums)).sum())
    out = np.zeros(stop - first + 1, np.int64), np.empty(room, np.int32), np.empty(room, np.int64)
    progress = np.array([first, index.starts[first], 0], np.int64)
    while progress[0] < stop:
        stop_if_cancelled()
        _count_rows(index, first, progress, _TASK_SIZE, row, out)
    indptr, neighbours, sums = out
    return indptr, neighbours[: indptr[-1]].copy(), narrowest(sums[: indptr[-1]])


@kernel
def _invert(
    ids: np.ndarray,
    offsets: np.ndarray,
    first_document: int,
    first_token: int,
    window: int,
    cursors: np.ndarray,
    text: np.ndarray,
    places: np.ndarray,
    max_pairs: np.ndarray,
) -> None:
    """Enter some documents in an `_Index`, each word's places from ``cursors[word]`` on."""
    for k in range(len(offsets) - 1):
        start, stop, document = offsets[k], offsets[k + 1], first_document + k
        n_nearby = stop - start - 1 if window < 0 else min(2 * window, stop - start - 1)
        shift = first_token + (0 if window < 0 else document + 1)
        for position in range(start, stop):
            word = np.uint32(ids[position])
            text[position + shift] = word
            places[cursors[word]] = document if window < 0 else position + shift
            cursors[word] += 1
            max_pairs[word] += n_nearby
        if window >= 0:
            text[stop + shift] = -1


@kernel
def _count_rows(
    index: _Index,
    first: int,
    progress: np.ndarray,
    budget: int,
    row: _RowBuffer,
    out: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:
    """Go on writing the rows from word `first` on to `out`, for about `budget` pairs.

    `progress` holds the word, its next occurrence, and how many other words its row has so far.
    """
    text, offsets, starts, places, weights, _ = index
    sums, touched, used, used_groups = row
    indptr, neighbours, out_sums = out
    word, occurrence, n_touched = progress[0], progress[1], np.uint64(progress[2])
    while word < first + len(indptr) - 1 and budget > 0:
        while occurrence < starts[word + 1] and budget > 0:
            place = np.int64(places[occurrence])
            if len(offsets):
                budget -= offsets[place + 1] - offsets[place]
                for position in range(offsets[place], offsets[place + 1]):
                    other = np.uint32(text[position])
                    touched[n_touched] = other
                    n_touched += np.uint64(sums[other] == 0)
                    sums[other] += weights[place]
            else:
                budget -= 2 * len(weights)
                ahead = np.int64(places[min(occurrence + 8, len(places) - 1)])
                prefetch(text, ahead - 8)
                prefetch(text, ahead + 8)
                for step in (-1, 1):
                    at = place
                    for distance in range(len(weights)):
                        at += step
                        if text[np.uint64(at)] < 0:
                            break
                        # Without a branch, which would often be mispredicted.
                        other = np.uint32(text[np.uint64(at)])
                        touched[n_touched] = other
                        n_touched += np.uint64(sums[other] == 0)
                        sums[other] += weights[distance]
            occurrence += 1
        if occurrence < starts[word + 1]:
            break

        # Two levels of bitmaps give the words back in order, without a sort.
        for k in range(np.int64(n_touched)):
            neighbour = np.int64(touched[k])
            used[np.uint64(neighbour >> 6)] |= np.int64(1) << (neighbour & 63)
            used_groups[np.uint64(neighbour >> 12)] |= np.int64(1) << ((neighbour >> 6) & 63)
        used[word >> 6] &= ~(np.int64(1) << (word & 63))
        sums[word] = 0
        n = np.uint64(indptr[word - first])
        for group in range(len(used_groups)):
            cells, used_groups[group] = used_groups[group], 0
            while cells:
                cell = (group << 6) + lowest_bit(cells)
                cells &= cells - 1
                bits, used[np.uint64(cell)] = used[np.uint64(cell)], 0
                while bits:
                    other = np.uint32((cell << 6) + lowest_bit(bits))
                    bits &= bits - 1
                    neighbours[n], out_sums[n], sums[other] = other, sums[other], 0
                    n += np.uint64(1)
        word += 1
        indptr[word - first] = n
        n_touched = np.uint64(0)
    progress[0], progress[1], progress[2] = word, occurrence, n_touched
