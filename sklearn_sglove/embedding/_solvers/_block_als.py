"""Alternating least squares for a large fit, on blocks in memory, on disk or on a Dask cluster.

It differs from `_als` in three ways. The batches are the same in every sweep, so that a sweep reads
each part once. Neighbours and weights are packed. And the loss comes from the steps themselves.

A word's step depends only on its own row, and all sums over words are made in this process, in an
order that depends only on the words. So the result is exactly the same wherever the blocks are.
"""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from sklearn_sglove._runtime import (
    LANES,
    WIDE,
    RemoteBlocks,
    empty,
    fast_inlined,
    fast_kernel,
    inlined,
    kernel,
    load,
    load_wide,
    low_halves,
    map_group,
    multiply,
    multiply_add,
    multiply_add_pairs,
    prefetch,
    splat,
    splat_wide,
    store,
    submit,
    totals,
    zeros,
)
from sklearn_sglove.embedding._linalg import (
    dot64,
    moments,
    n_moments_tasks,
    padded,
    padded_zeros,
    ridged_inverse,
)
from sklearn_sglove.embedding._solvers._als import MAX_STEP, OVERSHOOT, RIDGE, small_random_vectors
from sklearn_sglove.embedding._solvers._block_objective import (
    LINE,
    N_BATCHES,
    BlockObjective,
    Part,
    pack,
    pack_rows,
    packed,
    packed_zeros,
)
from sklearn_sglove.embedding._solvers._objective import Loss
from sklearn_sglove.embedding._solvers._training import Solver, relative_gain

# With fixed batches, overshooting oscillates near the minimum. So it ends for good once the
# relative gain of a sweep is below this.
_MIN_GAIN_TO_OVERSHOOT = 0.015
# Each rise of the loss, beyond what packing can explain, shortens all later steps.
_PACKING_NOISE = 1e-3
_STEP_DECAY = 0.75
# Neighbours that stay in the fastest cache between their dot products and their sum.
_TILE = 32
# How many neighbours ahead their vectors are fetched from memory.
_AHEAD = 32
# Of a longer row, about this many neighbours measure the curvature along a step.
_SAMPLE = 128
# The lines of cache that a packed vector of 97 to 128 components takes.
_DEFAULT_LINES = 4
# A start nearer to zero than that of `_als` finds the main directions a sweep sooner.
_START_SHARE = 0.25


class _BatchInputs(NamedTuple):
    """The inputs that all words of a batch share. The first three are packed and flat."""

    table: np.ndarray  # the vectors, in the order of the batches
    moment: np.ndarray
    preconditioner: np.ndarray
    unseen_linear: np.ndarray  # the last row of the moments, times the unseen PMI
    unseen_pmi: float
    overshoot: float
    scale: float  # the mean of the moment's diagonal


class _WordState(NamedTuple):
    """Arrays with a row for each word. A step writes to `vectors` and `losses`."""

    vectors: np.ndarray
    anchors: np.ndarray  # no rows where every anchor is zero
    l2: np.ndarray
    unseen: np.ndarray
    losses: np.ndarray  # twice what the word adds to the loss at zero and the moments' term


class BlockALS(Solver):
    """The approximate solver, whose objective is a `BlockObjective`."""

    def random_vectors(self, n_words: int, n_components: int) -> np.ndarray:
        return np.float32(_START_SHARE) * small_random_vectors(n_words, n_components, self.rng)

    def sweeps(self) -> Iterator[Loss]:
        objective, vectors = self.objective, self.vectors
        unseen, target = objective.unseen, objective.unseen_pmi
        anchors = objective.anchors.reshape(-1, vectors.shape[1])
        own = _WordState(vectors, anchors, objective.l2, unseen, np.zeros(len(vectors)))
        table = packed_zeros(*vectors.shape)
        sums = [self._pack_batch(batch, table) for batch in range(N_BATCHES)]
        remote = _DaskSteps(objective, table) if isinstance(objective.parts, RemoteBlocks) else None
        weights = unseen.astype(np.float64)
        unseen_at_zero = target**2 * (weights.sum() ** 2 - np.square(weights).sum()) / 2
        penalties = np.zeros(len(vectors))
        if len(anchors):
            penalties = np.einsum("i,ij,ij->i", objective.l2, anchors, anchors, dtype=np.float64)
        # A word that co-occurs with no other stays at its anchor.
        own.losses[:] = -penalties
        at_zero = objective.at_zero + unseen_at_zero + penalties.sum()
        total = sum(sums[1:], sums[0])
        while True:
            overshoot = _overshoot(self.loss_curve, self.loss_at_zero)
            for batch in range(N_BATCHES):
                with np.errstate(over="ignore"):
                    moment = packed(padded(total[:-1])).reshape(-1)
                    unseen_linear = (target * total[-1]).astype(np.float32)
                preconditioner = packed(ridged_inverse(total[:-1], RIDGE)).reshape(-1)
                arrays = table.reshape(-1), moment, preconditioner, unseen_linear
                shared = _BatchInputs(*arrays, target, overshoot, float(total.diagonal().mean()))
                if remote is None:
                    objective.parts[batch].map(partial(_step_locally, own, shared), self.threads)
                else:
                    remote.step(batch, own, shared)
                sums[batch] = self._pack_batch(batch, table)
                total = sum(sums[1:], sums[0])
            with np.errstate(all="ignore"):
                every_pair = np.square(total[:-1]).sum() / 2 - target * np.square(total[-1]).sum()
                loss = Loss(float(at_zero + every_pair + own.losses.sum()) / 2, float(at_zero) / 2)
            yield loss

    def _pack_batch(self, batch: int, table: np.ndarray) -> np.ndarray:
        """Pack a batch's vectors into `table`, and return their moments."""
        vectors, order = self.vectors, self.objective.order
        first, stop = order.bounds[batch : batch + 2]
        n_tasks = n_moments_tasks(stop - first, vectors.shape[1])
        # An even number, which two threads can share.
        bounds = np.linspace(first, stop, n_tasks + n_tasks % 2 + 1).astype(np.int64)

        def run(span: tuple[int, int]) -> np.ndarray:
            words = order.words[slice(*span)]
            pack_rows(vectors.view(np.uint32), words, table[slice(*span)].view(np.uint32))
            return moments(vectors, self.objective.unseen, words)

        parts = self.threads.map(run, pairwise(bounds))
        return sum(parts[1:], parts[0])


def _overshoot(loss_curve: list[float], at_zero: float) -> float:
    """Return how far past its optimum each word goes in the next sweep."""
    gains = [relative_gain(before, after, at_zero) for before, after in pairwise(loss_curve)]
    n_rises = sum(gain < -_PACKING_NOISE for gain in gains)
    is_settling = n_rises > 0 or min(gains, default=1) < _MIN_GAIN_TO_OVERSHOOT
    return float((1.0 if is_settling else OVERSHOOT) * _STEP_DECAY**n_rises)


class _DaskSteps:
    """Takes a batch's steps on the workers that own its rows.

    A task gets all that it needs as arguments and changes none of them, so Dask may run it again.
    """

    def __init__(self, objective: BlockObjective, table: np.ndarray) -> None:
        self._remote: RemoteBlocks = objective.parts
        self._pieces = np.split(table, objective.order.bounds[1:-1])
        self._sent: list[Any] = [None] * N_BATCHES
        self._words = self._remote.map_groups(_words_of)

    def step(self, batch: int, own: _WordState, shared: _BatchInputs) -> None:
        for k, piece in enumerate(self._pieces):
            if self._sent[k] is None:
                self._sent[k] = submit(self._remote.client, partial(np.array, piece.copy()))

        def words_in(groups: list[int]) -> np.ndarray:
            return np.concatenate([self._words[k][batch] for k in groups])

        def make_task(groups: list[int]) -> Any:
            words = words_in(groups)
            rows = _WordState(*(array[words] if len(array) else array for array in own))
            return partial(_step_on_worker, batch, rows, shared._replace(table=shared.table[:0]))

        for groups, (vectors, losses) in self._remote.map_workers(make_task, *self._sent):
            words = words_in(groups)
            own.vectors[words], own.losses[words] = vectors, losses
        self._sent[batch] = None


def _words_of(group: list[list[Part]]) -> list[np.ndarray]:
    return [np.concatenate([part.words for part in parts]) for parts in zip(*group, strict=True)]


def _step_on_worker(
    batch: int, own: _WordState, shared: _BatchInputs, group: list[list[Part]], *pieces: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    table = padded_zeros(sum(map(len, pieces)), pieces[0].shape[1])
    np.concatenate(pieces, out=table)
    # What arrives from another process may be read-only, which a kernel would compile anew for.
    own = _WordState(*map(np.array, own))
    moment, preconditioner, unseen_linear = map(np.array, shared[1:4])
    shared = _BatchInputs(table.reshape(-1), moment, preconditioner, unseen_linear, *shared[4:])
    firsts = np.cumsum([0, *(len(parts[batch].words) for parts in group)], dtype=np.int64)

    def improve(k: int) -> None:
        part = Part(*(np.require(array, requirements="W") for array in group[k][batch]))
        _step_part(part, np.arange(firsts[k], firsts[k + 1], dtype=np.int64), own, shared)

    map_group(improve, range(len(group)))
    return own.vectors, own.losses


def _step_locally(own: _WordState, shared: _BatchInputs, part: Part) -> None:
    _step_part(part, part.words, own, shared)


def _step_part(part: Part, rows: np.ndarray, own: _WordState, shared: _BatchInputs) -> None:
    """Improve the vector of each word of `part`. Their places in `own` are `rows`."""
    # The compiler knows the length of a tuple, and so can unroll the loops over a vector. That
    # saves a tenth of the time, and is done for the default width. All others share one kernel.
    is_default = len(shared.moment) == own.vectors.shape[1] * _DEFAULT_LINES * LINE
    _step(part, rows, own, shared, (0,) * _DEFAULT_LINES * is_default)


@fast_kernel
def _step(
    part: Part, rows: np.ndarray, own: _WordState, shared: _BatchInputs, lines: tuple[int, ...]
) -> None:
    table, moment, preconditioner, unseen_linear, unseen_pmi, overshoot, scale = shared
    width = own.vectors.shape[1]
    stride = len(lines) * LINE if len(lines) else len(moment) // width
    x, gradient, direction = _aligned(2 * stride), _aligned(2 * stride), _aligned(2 * stride)
    packed_direction = _aligned(stride)
    direction_bits, cell_bits = direction.view(np.uint32), packed_direction.view(np.uint32)
    matrix_rows = zeros(width, np.int64)
    for c in range(width):
        matrix_rows[c] = c * stride
    longest = width
    # Where each entry's neighbour starts in the table, for all rows, so that prefetching runs on.
    all_starts = empty(part.indptr[-1] + _AHEAD, np.int64)
    for k in range(len(rows)):
        longest, position = max(longest, part.indptr[k + 1] - part.indptr[k]), 0
        for entry in range(part.indptr[k], part.indptr[k + 1]):
            position += part.gaps[np.uint64(entry)]
            all_starts[np.uint64(entry)] = position * stride
    for entry in range(part.indptr[-1], len(all_starts)):
        all_starts[entry] = 0
    dots, moves = empty(longest, np.float32), empty(longest, np.float32)
    quadratic, factors = empty(longest, np.float32), empty(longest, np.float32)
    target, minus, flat = np.float32(unseen_pmi), splat(-1), own.vectors.reshape(-1)

    for k in range(len(rows)):
        row, first = rows[k], part.indptr[k]
        n, unseen, l2 = part.indptr[k + 1] - first, own.unseen[row], own.l2[row]
        vector, linear, starts = own.vectors[row], part.cells[first:], all_starts[first:]
        for c in range(0, width, LINE):
            prefetch(flat, rows[min(k + 1, len(rows) - 1)] * width + c)

        # The gradient of the penalty, and of the word's pairs with all others, taken as unseen.
        for c in range(width):
            x[c] = vector[c]
        itself = unseen * unseen * (np.float32(dot64(x, x)) - target)
        for c in range(width):
            gradient[c] = (l2 - itself) * x[c] - unseen * unseen_linear[c]
            factors[c] = unseen * x[c]
        if len(own.anchors):
            for c in range(width):
                gradient[c] -= l2 * own.anchors[row, c]
        _combine(moment, matrix_rows, stride, 0, width, factors, gradient)

        for tile in range(0, n, _TILE):
            stop = min(tile + _TILE, n)
            for at in range(tile, stop, LANES):
                found, cells = _dots(table, starts, stride, at, x), load(linear, at)
                store(dots, at, found)
                store(quadratic, at, low_halves(cells))
                store(factors, at, multiply_add(low_halves(cells), found, multiply(minus, cells)))
            _combine(table, starts, stride, tile, stop, factors, gradient)

        for c in range(2 * stride):
            direction[c] = 0
        _combine(preconditioner, matrix_rows, stride, 0, width, gradient, direction)
        for c in range(stride):
            cell_bits[c] = pack(direction_bits[c], direction_bits[np.uint64(stride + c)])
        # An odd step, so that the sample keeps no time with the batches.
        skip = n // _SAMPLE | 1
        for at in range(0, n, LANES):
            store(moves, at, splat(0))
        # It starts by the word and not by `row`, which is another number on a Dask worker.
        for at in range(part.words[k] % skip * LANES, n, skip * LANES):
            store(moves, at, _rough_dots(table, starts, stride, at, packed_direction))
        squared, slope = dot64(direction, direction), dot64(gradient, direction)
        # The preconditioner is the inverse of the moment with a ridge, which saves their product.
        along_moment = scale * max(slope - RIDGE * squared, 0.0)
        curvature = l2 * squared + unseen * (along_moment - unseen * dot64(direction, x) ** 2)
        # Two words of one batch move at once, so each corrects only half of their pair's error.
        peers, after_peers = part.peers[2 * k], part.peers[2 * k + 1]
        curvature += skip * _curvature(moves, quadratic, 0, n, -np.inf)
        curvature += skip * _curvature(moves, quadratic, peers, after_peers, 0.0)
        length = np.float32(0)
        if curvature > 0:
            wanted = overshoot * slope / curvature
            length = np.float32(-min(wanted, MAX_STEP / np.sqrt(squared)))
        for c in range(width):
            x[c] += length * direction[c]
            vector[c] = x[c]

        # The earlier batches will not move again in this sweep, so those pairs' loss is final.
        loss = _losses(dots, moves, quadratic, linear, 0, peers, length, skip)
        loss += _losses(dots, moves, quadratic, linear, peers, after_peers, length, skip) / 2
        squared = dot64(x, x)
        loss += l2 * squared - unseen * unseen * squared * (squared / 2 - target)
        if len(own.anchors):
            loss -= 2 * l2 * dot64(own.anchors[row], x)
        own.losses[row] = loss


@kernel
def _aligned(n: int) -> np.ndarray:
    """Return `n` zeros that start at a line of cache."""
    buffer = zeros(n + LINE, np.float32)
    start = -np.int64(buffer.ctypes.data) % (4 * LINE) // 4
    return buffer[start : start + n]


@inlined
def _prefetch_ahead(table: np.ndarray, starts: np.ndarray, k: int, at: int) -> None:
    """Fetch one line of each of eight later rows. All lines at once would stall the processor."""
    if at % LINE == 0:
        for lane in range(8):
            prefetch(table, starts[np.uint64(k + _AHEAD + lane)] + at)


@inlined
def _eight(values: np.ndarray, k: int) -> tuple[Any, ...]:
    a, b, c, d = np.uint64(k), np.uint64(k + 1), np.uint64(k + 2), np.uint64(k + 3)
    e, f, g, h = np.uint64(k + 4), np.uint64(k + 5), np.uint64(k + 6), np.uint64(k + 7)
    return values[a], values[b], values[c], values[d], values[e], values[f], values[g], values[h]


@inlined
def _add_product(
    table: np.ndarray, at: int, x: np.ndarray, y: np.ndarray, z: np.ndarray
) -> np.ndarray:
    cells = load_wide(table, at)
    return multiply_add(low_halves(cells), y, multiply_add(cells, x, z))


@inlined
def _dots(table: np.ndarray, starts: np.ndarray, stride: int, k: int, x: np.ndarray) -> np.ndarray:
    """Return the dot products of `x` with the rows of `table` at ``starts[k : k + 8]``."""
    a, b, c, d, e, f, g, h = _eight(starts, k)
    sa = sb = sc = sd = se = sf = sg = sh = splat_wide(0)
    for at in range(0, stride, WIDE):
        _prefetch_ahead(table, starts, k, at)
        u, v = load_wide(x, at), load_wide(x, stride + at)
        sa, sb = _add_product(table, a + at, u, v, sa), _add_product(table, b + at, u, v, sb)
        sc, sd = _add_product(table, c + at, u, v, sc), _add_product(table, d + at, u, v, sd)
        se, sf = _add_product(table, e + at, u, v, se), _add_product(table, f + at, u, v, sf)
        sg, sh = _add_product(table, g + at, u, v, sg), _add_product(table, h + at, u, v, sh)
    return totals(sa, sb, sc, sd, se, sf, sg, sh)


@inlined
def _rough_dots(
    table: np.ndarray, starts: np.ndarray, stride: int, k: int, x: np.ndarray
) -> np.ndarray:
    """Like `_dots`, for a packed `x`."""
    a, b, c, d, e, f, g, h = _eight(starts, k)
    sa = sb = sc = sd = se = sf = sg = sh = splat_wide(0)
    for at in range(0, stride, WIDE):
        u = load_wide(x, at)
        sa = multiply_add_pairs(load_wide(table, a + at), u, sa)
        sb = multiply_add_pairs(load_wide(table, b + at), u, sb)
        sc = multiply_add_pairs(load_wide(table, c + at), u, sc)
        sd = multiply_add_pairs(load_wide(table, d + at), u, sd)
        se = multiply_add_pairs(load_wide(table, e + at), u, se)
        sf = multiply_add_pairs(load_wide(table, f + at), u, sf)
        sg = multiply_add_pairs(load_wide(table, g + at), u, sg)
        sh = multiply_add_pairs(load_wide(table, h + at), u, sh)
    return totals(sa, sb, sc, sd, se, sf, sg, sh)


@inlined
def _add_scaled(
    table: np.ndarray, at: int, factor: np.float32, sums: tuple[np.ndarray, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    cells, factors = load_wide(table, at), splat_wide(factor)
    return multiply_add(factors, cells, sums[0]), multiply_add(factors, low_halves(cells), sums[1])


@inlined
def _combine(
    table: np.ndarray,
    starts: np.ndarray,
    stride: int,
    first: int,
    stop: int,
    factors: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add to `out` each of some `factors` times the row of `table` at its place in `starts`."""
    for k in range(first, stop, 8):
        a, b, c, d, e, f, g, h = _eight(starts, k)
        fa, fb, fc, fd, fe, ff, fg, fh = _eight(factors, k)
        for at in range(0, stride, WIDE):
            # Two chains of sums, as each step waits for the last.
            left = _add_scaled(table, a + at, fa, (splat_wide(0), splat_wide(0)))
            left = _add_scaled(table, c + at, fc, _add_scaled(table, b + at, fb, left))
            left = _add_scaled(table, e + at, fe, _add_scaled(table, d + at, fd, left))
            right = _add_scaled(
                table, f + at, ff, (load_wide(out, at), load_wide(out, stride + at))
            )
            right = _add_scaled(table, h + at, fh, _add_scaled(table, g + at, fg, right))
            store(out, at, multiply_add(splat_wide(1), left[0], right[0]))
            store(out, stride + at, multiply_add(splat_wide(1), left[1], right[1]))


@fast_inlined
def _curvature(
    moves: np.ndarray, quadratic: np.ndarray, first: int, stop: int, floor: float
) -> float:
    """Return what some entries add to the curvature, with their coefficients at `floor` or more."""
    result, least = 0.0, np.float32(floor)
    for index in range(first, stop):
        k = np.uint64(index)
        result += (
            np.float64((quadratic[k] if quadratic[k] > least else least) * moves[k]) * moves[k]
        )
    return result


@fast_inlined
def _losses(
    dots: np.ndarray,
    moves: np.ndarray,
    quadratic: np.ndarray,
    linear: np.ndarray,
    first: int,
    stop: int,
    length: np.float32,
    skip: int,
) -> float:
    """Return what some entries add to the loss after a step. One in `skip` has its move."""
    result, factor = np.float32(0), np.float32(skip)
    for index in range(first, stop):
        k = np.uint64(index)
        move, error = length * moves[k], quadratic[k] * dots[k] - linear[k]
        result += dots[k] * (error - linear[k]) + factor * move * (
            error + error + quadratic[k] * move
        )
    return np.float64(result)
