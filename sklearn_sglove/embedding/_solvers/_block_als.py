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
    RemoteBlocks,
    fast_kernel,
    inlined,
    load,
    low_halves,
    map_group,
    multiply,
    multiply_add,
    pair_sums,
    prefetch,
    splat,
    store,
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
    N_BATCHES,
    BlockObjective,
    Part,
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
# The neighbours of a shorter row are still in cache for its second pass.
_CACHED = 2000


class _BatchInputs(NamedTuple):
    """The inputs that all words of a batch share. The first three are packed and flat."""

    table: np.ndarray  # the vectors, in the order of the batches
    moment: np.ndarray
    preconditioner: np.ndarray
    unseen_linear: np.ndarray  # the last row of the moments, times the unseen PMI
    unseen_pmi: float
    overshoot: float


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
        return small_random_vectors(n_words, n_components, self.rng)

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
            preconditioner = packed(ridged_inverse(total[:-1], RIDGE)).reshape(-1)
            for batch in range(N_BATCHES):
                with np.errstate(over="ignore"):
                    moment = packed(padded(total[:-1])).reshape(-1)
                    unseen_linear = (target * total[-1]).astype(np.float32)
                shared = _BatchInputs(
                    table.reshape(-1), moment, preconditioner, unseen_linear, target, overshoot
                )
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
        remote = self._remote
        self._words = remote.client.gather([remote.submit(_words_of, g) for g in remote.groups])

    def step(self, batch: int, own: _WordState, shared: _BatchInputs) -> None:
        remote = self._remote
        for k, piece in enumerate(self._pieces):
            if self._sent[k] is None:
                self._sent[k] = remote.submit(partial(np.array, piece.copy()))
        results = []
        for group, words in zip(remote.groups, self._words, strict=True):
            rows = _WordState(*(array[words[batch]] if len(array) else array for array in own))
            task = partial(_step_on_worker, batch, rows, shared._replace(table=shared.table[:0]))
            results.append(remote.submit(task, group, *self._sent))
        for words, (vectors, losses) in zip(
            self._words, remote.client.gather(results), strict=True
        ):
            own.vectors[words[batch]], own.losses[words[batch]] = vectors, losses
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
    # The compiler knows the length of a tuple, and so can unroll the loops over a vector.
    _step(part, rows, own, shared, (0,) * -(-own.vectors.shape[1] // (2 * LANES)))


@fast_kernel
def _step(
    part: Part, rows: np.ndarray, own: _WordState, shared: _BatchInputs, runs: tuple[int, ...]
) -> None:
    table, moment, preconditioner, unseen_linear, unseen_pmi, overshoot = shared
    width = own.vectors.shape[1]
    stride = len(runs) * LANES
    x, gradient = np.zeros(2 * stride, np.float32), np.zeros(2 * stride, np.float32)
    direction, product = np.zeros(2 * stride, np.float32), np.zeros(2 * stride, np.float32)
    matrix_rows = np.arange(width) * stride
    longest = width
    for k in range(len(rows)):
        longest = max(longest, part.indptr[k + 1] - part.indptr[k])
    starts = np.zeros(longest + _AHEAD, np.int64)
    dots, moves = np.empty(longest, np.float32), np.empty(longest, np.float32)
    quadratic, factors = np.empty(longest, np.float32), np.empty(longest, np.float32)
    target, minus = np.float32(unseen_pmi), splat(-1)

    for k in range(len(rows)):
        row, first = rows[k], part.indptr[k]
        n, unseen, l2 = part.indptr[k + 1] - first, own.unseen[row], own.l2[row]
        vector, linear = own.vectors[row], part.cells[first:]
        position = np.int64(0)
        for entry in range(n):
            position += part.gaps[np.uint64(first + entry)]
            starts[entry] = position * stride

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
                _prefetch_rows(table, starts, stride, at + _AHEAD)
                found, cells = _dots(table, starts, stride, at, x), load(linear, at)
                store(dots, at, found)
                store(quadratic, at, low_halves(cells))
                store(factors, at, multiply_add(low_halves(cells), found, multiply(minus, cells)))
            _combine(table, starts, stride, tile, stop, factors, gradient)

        for c in range(2 * stride):
            direction[c] = product[c] = 0
        _combine(preconditioner, matrix_rows, stride, 0, width, gradient, direction)
        _combine(moment, matrix_rows, stride, 0, width, direction, product)
        for at in range(0, n, LANES):
            if n > _CACHED:
                _prefetch_rows(table, starts, stride, at + _AHEAD)
            store(moves, at, _dots(table, starts, stride, at, direction))
        squared = dot64(direction, direction)
        curvature = l2 * squared + unseen * (
            dot64(direction, product) - unseen * dot64(direction, x) ** 2
        )
        for entry in range(n):
            curvature += np.float64(quadratic[entry] * moves[entry]) * moves[entry]
        # Two words of one batch move at once, so each corrects only half of their pair's error.
        peers, after_peers = part.peers[2 * k], part.peers[2 * k + 1]
        for index in range(peers, after_peers):
            peer = np.uint64(index)
            curvature += np.float64(max(quadratic[peer], 0) * moves[peer]) * moves[peer]
        length = np.float32(0)
        if curvature > 0:
            wanted = overshoot * dot64(gradient, direction) / curvature
            length = np.float32(-min(wanted, MAX_STEP / np.sqrt(squared)))
        for c in range(width):
            x[c] += length * direction[c]
            vector[c] = x[c]

        # The earlier batches will not move again in this sweep, so those pairs' loss is final.
        loss = _losses(dots, moves, quadratic, linear, 0, peers, length)
        loss += _losses(dots, moves, quadratic, linear, peers, after_peers, length) / 2
        squared = dot64(x, x)
        loss += l2 * squared - unseen * unseen * squared * (squared / 2 - target)
        if len(own.anchors):
            loss -= 2 * l2 * dot64(own.anchors[row], x)
        own.losses[row] = loss


@inlined
def _add_product(
    table: np.ndarray, at: int, x: np.ndarray, y: np.ndarray, z: np.ndarray
) -> np.ndarray:
    cells = load(table, at)
    return multiply_add(low_halves(cells), y, multiply_add(cells, x, z))


@inlined
def _prefetch_rows(table: np.ndarray, starts: np.ndarray, stride: int, k: int) -> None:
    for lane in range(LANES):
        start = starts[np.uint64(k + lane)]
        for line in range(0, stride, 2 * LANES):
            prefetch(table, start + line)


@inlined
def _dots(table: np.ndarray, starts: np.ndarray, stride: int, k: int, x: np.ndarray) -> np.ndarray:
    """Return the dot products of `x` with the rows of `table` at ``starts[k : k + 8]``."""
    s = np.uint64(k)
    a, b, c, d = (
        starts[s],
        starts[s + np.uint64(1)],
        starts[s + np.uint64(2)],
        starts[s + np.uint64(3)],
    )
    e, f, g, h = (
        starts[s + np.uint64(4)],
        starts[s + np.uint64(5)],
        starts[s + np.uint64(6)],
        starts[s + np.uint64(7)],
    )
    sa = sb = sc = sd = se = sf = sg = sh = splat(0)
    for at in range(0, stride, LANES):
        u, v = load(x, 2 * at), load(x, 2 * at + LANES)
        sa, sb = _add_product(table, a + at, u, v, sa), _add_product(table, b + at, u, v, sb)
        sc, sd = _add_product(table, c + at, u, v, sc), _add_product(table, d + at, u, v, sd)
        se, sf = _add_product(table, e + at, u, v, se), _add_product(table, f + at, u, v, sf)
        sg, sh = _add_product(table, g + at, u, v, sg), _add_product(table, h + at, u, v, sh)
    left = pair_sums(pair_sums(sa, sb), pair_sums(sc, sd))
    return pair_sums(left, pair_sums(pair_sums(se, sf), pair_sums(sg, sh)))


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
    one = np.uint64(1)
    for k in range(first, stop, 4):
        p = np.uint64(k)
        q, r, s = p + one, p + one + one, p + one + one + one
        a, b, c, d = starts[p], starts[q], starts[r], starts[s]
        fa, fb, fc, fd = splat(factors[p]), splat(factors[q]), splat(factors[r]), splat(factors[s])
        for at in range(0, stride, LANES):
            va, vb = load(table, a + at), load(table, b + at)
            vc, vd = load(table, c + at), load(table, d + at)
            u = multiply_add(fb, vb, multiply_add(fa, va, load(out, 2 * at)))
            store(out, 2 * at, multiply_add(fd, vd, multiply_add(fc, vc, u)))
            v = multiply_add(fa, low_halves(va), load(out, 2 * at + LANES))
            v = multiply_add(fc, low_halves(vc), multiply_add(fb, low_halves(vb), v))
            store(out, 2 * at + LANES, multiply_add(fd, low_halves(vd), v))


@inlined
def _losses(
    dots: np.ndarray,
    moves: np.ndarray,
    quadratic: np.ndarray,
    linear: np.ndarray,
    first: int,
    stop: int,
    length: np.float32,
) -> float:
    """Return what some entries add to the loss after a step of some `length`."""
    result = np.float32(0)
    for index in range(first, stop):
        k = np.uint64(index)
        dot = dots[k] + length * moves[k]
        result += dot * (quadratic[k] * dot - linear[k] - linear[k])
    return np.float64(result)
