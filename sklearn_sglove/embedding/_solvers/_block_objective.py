"""The loss of a large fit, in 6 bytes an entry, made from each block of counts where it lies.

The moments treat every pair as unseen. A pair that does co-occur corrects that by
``quadratic * dot ** 2 - 2 * linear * dot`` and a constant, so it needs only those two coefficients.

Two numbers are packed into a 32-bit *cell*, each right to about 0.4%, which halves the memory that
a sweep reads. The first is the cell read as a float32, and the second is its low 16 bits, read as
the high bits of one. Neither needs more than a shift to unpack, on any processor.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sklearn_sglove._runtime import (
    LANES,
    Threads,
    empty,
    inlined,
    kernel,
    release_freed_memory,
    zeros,
)
from sklearn_sglove.cooccurrence import CooccurrenceBlocks, RowBlock, by_word
from sklearn_sglove.embedding._linalg import padded_zeros
from sklearn_sglove.embedding._solvers._objective import (
    Calibration,
    LossSettings,
    calibrate,
    check_row_norms,
    marginals_of,
    unseen_weights,
    weights_of,
)

# Twice as many as in `_als`: a fixed batch always overshoots together, and that builds up.
N_BATCHES = 16
# Cells in a line of cache, and in the widest register.
LINE = 16
# With more words, too many gaps between a row's neighbours exceed 16 bits.
_MAX_WORDS_FOR_SHORT_GAPS = 1 << 18
# The least normal float32, as bits. Arithmetic on smaller numbers is very slow on some processors.
_TINY = 0x00800000


class BatchOrder(NamedTuple):
    """The words, sorted by batch. A hash assigns the batches, so the words' order plays no part."""

    words: np.ndarray  # at each position
    positions: np.ndarray  # of each word
    bounds: np.ndarray  # the first position of each batch, and the end
    batches: np.ndarray  # of each word

    @classmethod
    def of(cls, n_words: int) -> "BatchOrder":
        hashes = np.arange(n_words, dtype=np.uint32) * np.uint32(0x9E3779B9)
        batches = ((hashes >> 16) * N_BATCHES >> 16).astype(np.uint8)
        words = np.argsort(batches, kind="stable").astype(np.int64)
        positions = np.empty(n_words, np.int32)
        positions[words] = np.arange(n_words)
        bounds = np.searchsorted(batches[words], np.arange(N_BATCHES + 1))
        return cls(words, positions, bounds, batches)


class Part(NamedTuple):
    """The rows of one block that are in one batch. A row's entries follow the `BatchOrder`.

    Entries with no weight fill each row up to a multiple of `LANES`, and split gaps that are too
    long for their type.
    """

    words: np.ndarray  # int64
    indptr: np.ndarray  # int64
    peers: np.ndarray  # int64, two for each row: where its entries of the same batch start and stop
    gaps: np.ndarray  # from each neighbour's position to the next
    cells: np.ndarray  # float32: each entry's linear and quadratic coefficient, packed


class BlockObjective(NamedTuple):
    """The loss, with `Part`s in place of the arrays of an `Objective`."""

    parts: Any  # `Blocks` for each batch; or `RemoteBlocks` whose blocks are a part for each batch
    order: BatchOrder
    at_zero: float  # twice what the pairs that co-occur add to the loss of all-zero vectors
    unseen: np.ndarray
    unseen_pmi: float
    l2: np.ndarray
    anchors: np.ndarray


def make_block_objective(
    counts: CooccurrenceBlocks, settings: LossSettings, threads: Threads
) -> tuple[BlockObjective, Calibration]:
    """Return the loss on the counts. Sums go by word, so the blocks' bounds play no part."""
    sums = by_word(counts._blocks.map(partial(_row_sums, settings), threads))
    row_sums, weight_sum = sums[:, 0].copy(), float(sums[:, 1].sum())
    total, log_p = marginals_of(row_sums, counts.word_counts, settings)
    unseen = unseen_weights(row_sums, weight_sum, settings)[1]
    order = BatchOrder.of(len(row_sums))
    logs = (np.log(total) + log_p).astype(np.float32), log_p.astype(np.float32)
    make_parts = partial(_parts, settings, *logs, unseen, order.positions, order.batches)
    parts, summaries = counts._blocks.split(make_parts, threads)
    release_freed_memory()
    row_norms, at_zero = by_word(summaries).T
    check_row_norms(row_norms)
    calibration = calibrate(settings, row_sums, counts.word_counts, weight_sum, row_norms)
    terms = calibration.shared_terms(len(row_sums))
    return BlockObjective(parts, order, float(at_zero.sum()) / 2, *terms), calibration


def _logs(counts: np.ndarray) -> np.ndarray:
    # A count too small for float32 has no weight to speak of.
    with np.errstate(over="ignore"):
        logs = np.maximum(counts.astype(np.float32), np.finfo(np.float32).tiny)
    np.log(logs, out=logs)
    if (huge := np.isinf(logs)).any():
        logs[huge] = np.log(counts[huge])
    return logs


def _row_sums(settings: LossSettings, block: RowBlock) -> tuple[int, np.ndarray]:
    """Return the sum of each row's counts, and of its weights."""
    counts = block.counts()
    weights = weights_of(_logs(counts), settings)
    with np.errstate(over="ignore"):
        return block.first, np.column_stack([block.sum_rows(counts), block.sum_rows(weights)])


def _parts(
    settings: LossSettings,
    log_rows: np.ndarray,
    log_columns: np.ndarray,
    unseen: np.ndarray,
    positions: np.ndarray,
    batches: np.ndarray,
    block: RowBlock,
) -> tuple[list[Part], tuple[int, np.ndarray]]:
    """Return a block's part for each batch; and each row's norm and its loss at zero."""
    linear = _logs(block.counts())
    quadratic = weights_of(linear, settings)
    summary = np.zeros((len(block.indptr) - 1, 2))
    rows = block.first, block.indptr, block.neighbours
    target = np.float32(settings.unseen_pmi)
    _make_coefficients(*rows, log_rows, log_columns, unseen, target, linear, quadratic, summary)

    gap_type = np.uint16 if len(positions) <= _MAX_WORDS_FOR_SHORT_GAPS else np.uint32
    longest_gap = int(np.iinfo(gap_type).max)
    bits, lengths, parts = (linear.view(np.uint32), quadratic.view(np.uint32)), block.lengths(), []
    for batch in range(N_BATCHES):
        own = np.flatnonzero((batches[block.rows] == batch) & (lengths > 0)).astype(np.int64)
        capacity = int(lengths[own].sum()) + len(own) * (LANES + len(positions) // longest_gap)
        indptr, peers = np.zeros(len(own) + 1, np.int64), np.empty(2 * len(own), np.int64)
        gaps, cells = np.empty(capacity, gap_type), np.empty(capacity, np.uint32)
        part = Part(block.first + own, indptr, peers, gaps, cells)
        _fill_part(*rows, *bits, positions, batches, longest_gap, part)
        n = indptr[-1]
        parts.append(part._replace(gaps=gaps[:n], cells=cells[:n].view(np.float32)))
    return parts, (block.first, summary)


@kernel
def _make_coefficients(
    first: int,
    indptr: np.ndarray,
    neighbours: np.ndarray,
    log_rows: np.ndarray,
    log_columns: np.ndarray,
    unseen: np.ndarray,
    target: np.float32,
    linear: np.ndarray,
    quadratic: np.ndarray,
    summary: np.ndarray,
) -> None:
    """Turn the log counts in `linear` and the weights in `quadratic` into coefficients."""
    for row in range(len(indptr) - 1):
        squares = at_zero = 0.0
        for at in range(indptr[row], indptr[row + 1]):
            entry = np.uint64(at)
            other, weight = np.uint32(neighbours[entry]), quadratic[entry]
            pmi = linear[entry] - log_rows[first + row] - log_columns[other]
            as_unseen = unseen[first + row] * unseen[other]
            linear[entry], quadratic[entry] = weight * pmi - as_unseen * target, weight - as_unseen
            squares += np.float64(weight * pmi) * (weight * pmi)
            at_zero += np.float64(weight * pmi) * pmi - as_unseen * target * target
        summary[row, 0], summary[row, 1] = np.sqrt(squares), at_zero


@kernel
def _fill_part(
    first: int,
    indptr: np.ndarray,
    neighbours: np.ndarray,
    linear: np.ndarray,
    quadratic: np.ndarray,
    positions: np.ndarray,
    batches: np.ndarray,
    longest_gap: int,
    part: Part,
) -> None:
    """Fill in the rows of ``part.words``. `linear` and `quadratic` are given as bits."""
    longest = 0
    for word in part.words:
        longest = max(longest, indptr[word - first + 1] - indptr[word - first])
    sorted_positions = empty((N_BATCHES, longest), np.int32)
    sorted_cells = empty((N_BATCHES, longest), np.uint32)
    sizes = zeros(N_BATCHES, np.uint64)
    gaps, cells, n = part.gaps, part.cells, 0
    for k, word in enumerate(part.words):
        for at in range(indptr[word - first], indptr[word - first + 1]):
            entry = np.uint64(at)
            other = np.uint32(neighbours[entry])
            batch = batches[other]
            sorted_positions[batch, sizes[batch]] = positions[other]
            sorted_cells[batch, sizes[batch]] = pack(linear[entry], quadratic[entry])
            sizes[batch] += np.uint64(1)
        previous = 0
        for group in range(N_BATCHES):
            start = n
            for place in range(np.int64(sizes[group])):
                gap = sorted_positions[group, place] - previous
                previous += gap
                while gap > longest_gap:
                    gaps[n], cells[n] = longest_gap, 0
                    gap -= longest_gap
                    n += 1
                gaps[np.uint64(n)], cells[np.uint64(n)] = gap, sorted_cells[group, place]
                n += 1
            sizes[group] = 0
            if group == batches[word]:
                part.peers[2 * k], part.peers[2 * k + 1] = (
                    start - part.indptr[k],
                    n - part.indptr[k],
                )
        while n % LANES:
            gaps[n], cells[n] = 0, 0
            n += 1
        part.indptr[k + 1] = n


@inlined
def pack(first: np.uint32, second: np.uint32) -> int | np.int64:
    """Return the cell for two float32, given as bits."""
    low = (np.int64(second) + 0x8000) >> 16 if second & 0x7FFFFFFF >= _TINY else 0
    # The high bits are rounded with the low ones in place.
    high = ((np.int64(first) & 0x7FFFFFFF) - low + 0x8000) >> 16 << 16
    if high < _TINY:
        return _TINY | low if low else 0
    return (np.int64(first) & 0x80000000) | high | low


def packed_zeros(n_rows: int, width: int) -> np.ndarray:
    """Return zeros for packed rows of `width` numbers, each a whole number of cache lines."""
    return padded_zeros(n_rows, -(-width // (2 * LINE)) * LINE)


def packed(rows: np.ndarray) -> np.ndarray:
    """Return padded rows in packed form."""
    out = packed_zeros(*rows.shape)
    pack_rows(rows.view(np.uint32), np.arange(len(rows), dtype=np.int64), out.view(np.uint32))
    return out


@kernel
def pack_rows(bits: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """Pack some rows into `out`: a cell has one number from each half of a row."""
    stride = out.shape[1]
    numbers = zeros(2 * stride, np.uint32)
    for k in range(len(rows)):
        row, cells = bits[rows[k]], out[k]
        for c in range(len(row)):
            numbers[c] = row[c]
        for c in range(stride):
            cells[c] = pack(numbers[c], numbers[np.uint64(stride + c)])
