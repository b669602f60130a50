"""Alternating least squares.

With the other words fixed, a word's best vector solves a linear system, and a few
conjugate-gradient steps from its present vector come close enough. A sweep takes the words in
random batches. Every word of a batch sees the vectors as they were when the batch began, so the
result does not depend on the number of threads.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from sklearn_sglove._jit import fast_kernel, inlined
from sklearn_sglove._simd import LANES, load, multiply_add, prefetch, splat, store, total
from sklearn_sglove._threads import Threads, split_evenly
from sklearn_sglove.embedding._layout import padded_zeros
from sklearn_sglove.embedding._loss import Loss, all_moments, loss, moments
from sklearn_sglove.embedding._objective import Objective

START_SCALE = 0.05
_BATCHES = 16
_STEPS = 2
# Against short vectors, as at the start, the best vector is a very long one, from which a fit
# without a penalty recovers badly. So a step is cut at this length.
_MAX_MOVE = 1.5
# Multiplications per task and pass.
_TASK_SIZE = 1 << 23
# Neighbours that stay in the fastest cache between their dot products and their sum.
_TILE = 32
_AHEAD = 16


def start(n_words: int, n_components: int, rng: np.random.Generator) -> np.ndarray:
    """Return random vectors to start from."""
    vectors = rng.standard_normal((n_words, n_components), np.float32)
    vectors *= np.float32(START_SCALE)
    return vectors


def sweeps(
    objective: Objective, vectors: np.ndarray, rng: np.random.Generator, threads: Threads
) -> Iterator[Loss]:
    """Improve padded `vectors` in place, and yield the loss after each sweep over the words."""
    sums = all_moments(vectors, objective.unseen, threads)
    active = np.flatnonzero(np.diff(objective.indptr))
    while True:
        # Summed afresh in each sweep, so that rounding errors do not build up.
        fresh = np.zeros_like(sums)
        for batch in np.array_split(rng.permutation(active), min(_BATCHES, len(active))):
            old, new = _update(objective, vectors, sums, np.sort(batch), threads)
            sums += new - old
            fresh += new
        sums = fresh
        yield loss(objective, vectors, threads, sums)


def _tasks(objective: Objective, words: np.ndarray, width: int, steps: int) -> list[slice]:
    pairs = objective.indptr[words + 1] - objective.indptr[words]
    bounds = split_evenly((pairs + width) * width * steps, _STEPS * _TASK_SIZE)
    return [slice(*span) for span in pairwise(bounds)]


def _update(
    objective: Objective, vectors: np.ndarray, sums: np.ndarray, words: np.ndarray, threads: Threads
) -> np.ndarray:
    """Update one batch, and return its `moments` before and after."""
    width = vectors.shape[1]
    solutions = padded_zeros(len(words), width)
    vectors.take(words, axis=0, out=solutions, mode="clip")
    unseen = objective.unseen[words]
    shared = objective, vectors.reshape(-1), _flat(sums)

    def solve(task: slice) -> np.ndarray:
        rows = np.flatnonzero(unseen[task])
        old = moments(solutions[task], unseen[task], rows)
        _solve(
            *shared, words[task], unseen[task], True, _STEPS, _MAX_MOVE, solutions[task].reshape(-1)
        )
        return np.stack([old, moments(solutions[task], unseen[task], rows)])

    parts = threads.map(solve, _tasks(objective, words, width, _STEPS))
    vectors[words] = solutions
    return sum(parts[1:], parts[0])


def place_new_words(
    objective: Objective, unseen: np.ndarray, vectors: np.ndarray, threads: Threads
) -> np.ndarray:
    """Return the padded vector that best fits each row of `objective`, given padded `vectors`."""
    width = vectors.shape[1]
    words = np.arange(len(unseen))
    solutions = padded_zeros(len(words), width)
    shared = objective, vectors.reshape(-1), _flat(all_moments(vectors, objective.unseen, threads))

    def solve(task: slice) -> None:
        _solve(
            *shared, words[task], unseen[task], False, width, np.inf, solutions[task].reshape(-1)
        )

    threads.map(solve, _tasks(objective, words, width, width))
    return solutions


def _flat(sums: np.ndarray) -> np.ndarray:
    flat = padded_zeros(*sums.shape)
    with np.errstate(over="ignore"):
        flat[:] = sums
    return flat.reshape(-1)


@inlined
def _dots(vectors: np.ndarray, starts: np.ndarray, n: int, x: np.ndarray, dots: np.ndarray) -> None:
    """Write the dot product of `x` with the vector at each of ``starts[:n]``; 4 divides `n`."""
    for k in range(0, n, 4):
        a, b, c, d = starts[k], starts[k + 1], starts[k + 2], starts[k + 3]
        sa = sb = sc = sd = splat(0)
        for ahead in range(k + _AHEAD, k + _AHEAD + 4):
            for at in range(0, len(x) + 15, 16):
                prefetch(vectors, starts[ahead] + at)
        for at in range(0, len(x), LANES):
            lanes = load(x, at)
            sa = multiply_add(lanes, load(vectors, a + at), sa)
            sb = multiply_add(lanes, load(vectors, b + at), sb)
            sc = multiply_add(lanes, load(vectors, c + at), sc)
            sd = multiply_add(lanes, load(vectors, d + at), sd)
        dots[k], dots[k + 1], dots[k + 2], dots[k + 3] = total(sa), total(sb), total(sc), total(sd)


@inlined
def _combine(
    vectors: np.ndarray, starts: np.ndarray, n: int, factors: np.ndarray, out: np.ndarray
) -> None:
    """Add to `out` each factor times the vector at its place in ``starts[:n]``; 4 divides `n`."""
    for k in range(0, n, 4):
        a, b, c, d = starts[k], starts[k + 1], starts[k + 2], starts[k + 3]
        fa, fb = splat(factors[k]), splat(factors[k + 1])
        fc, fd = splat(factors[k + 2]), splat(factors[k + 3])
        for at in range(0, len(out), LANES):
            lanes = multiply_add(fa, load(vectors, a + at), load(out, at))
            lanes = multiply_add(fb, load(vectors, b + at), lanes)
            lanes = multiply_add(fc, load(vectors, c + at), lanes)
            store(out, at, multiply_add(fd, load(vectors, d + at), lanes))


@fast_kernel
def _solve(
    objective: Objective,
    vectors: np.ndarray,
    sums: np.ndarray,
    words: np.ndarray,
    own_unseen: np.ndarray,
    is_column: bool,
    steps: int,
    max_move: float,
    solutions: np.ndarray,
) -> None:
    """Take conjugate-gradient steps on each word's system ``A x = b``.

    `vectors` (columns by width), `sums` (their moments) and `solutions` (`words` by width, updated
    in place) are flat. Where a word `is_column` too, its pair with itself is taken out of `sums`.
    """
    indptr, neighbours, pair_weight, pmi, unseen, unseen_pmi, l2 = objective
    width = len(solutions) // len(words)
    target, penalty, zero = np.float32(unseen_pmi), np.float32(l2), np.float32(0)
    direction = np.zeros(width, np.float32)
    residual = np.zeros(width, np.float32)
    product = np.zeros(width, np.float32)
    factors = np.zeros(max(width, _TILE), np.float32)
    starts = np.zeros(_TILE + _AHEAD, np.int64)
    sum_starts = np.zeros(width, np.int64)
    for c in range(width):
        sum_starts[c] = c * width

    for position in range(len(words)):
        word, own, x = words[position], own_unseen[position], position * width
        first, stop = indptr[word], indptr[word + 1]
        for c in range(width):
            direction[c] = solutions[x + c]
        norm = initial_norm = 0.0
        # Step 0 finds A x - b, and each later step A times the direction.
        for step in range(steps + 1):
            with_b = np.float32(step == 0)
            is_last = step == steps
            for c in range(width):
                product[c] = penalty * direction[c]
            if own > 0:
                itself = zero
                if is_column:
                    for c in range(width):
                        itself += vectors[word * width + c] * direction[c]
                    itself = own * own * (itself - with_b * target)
                    for c in range(width):
                        product[c] -= itself * vectors[word * width + c]
                for c in range(width):
                    product[c] -= with_b * own * target * sums[width * width + c]
                    factors[c] = own * direction[c]
                _combine(sums, sum_starts, width, factors, product)

            curvature = 0.0
            for tile in range(first, stop, _TILE):
                n = min(_TILE, stop - tile)
                n_padded = (n + 3) & ~3
                for k in range(n_padded + _AHEAD):
                    starts[k] = np.int64(neighbours[min(tile + k, stop - 1)]) * width
                _dots(vectors, starts, n_padded, direction, factors)
                for k in range(n):
                    dot = factors[k]
                    # The moments took this pair for one that never met; undo that.
                    factors[k] = pair_weight[tile + k] * (dot - with_b * pmi[tile + k])
                    factors[k] -= own * unseen[neighbours[tile + k]] * (dot - with_b * target)
                    curvature += factors[k] * dot
                # The last step needs only the curvature along its direction.
                if not is_last:
                    for k in range(n, n_padded):
                        factors[k] = zero
                    _combine(vectors, starts, n_padded, factors, product)

            if step == 0:
                for c in range(width):
                    residual[c] = -product[c]
            else:
                if not is_last:
                    curvature = 0.0
                for c in range(width):
                    curvature += np.float64(direction[c]) * product[c]
                if not curvature > 0:
                    break
                size = 0.0
                for c in range(width):
                    size += np.float64(direction[c]) * direction[c]
                length = np.float32(norm / curvature)
                is_cut = length * np.sqrt(size) > max_move
                if is_cut:
                    length = np.float32(max_move / np.sqrt(size))
                for c in range(width):
                    solutions[x + c] += length * direction[c]
                    residual[c] -= length * product[c]
                if is_cut:
                    break
            previous, norm = norm, 0.0
            for c in range(width):
                norm += np.float64(residual[c]) * residual[c]
            initial_norm = max(initial_norm, norm)
            # Beyond this the residual is rounding error, which a singular system would amplify.
            if norm <= 1e-10 * initial_norm:
                break
            keep = np.float32(norm / previous) if step else zero
            for c in range(width):
                direction[c] = residual[c] + keep * direction[c]
