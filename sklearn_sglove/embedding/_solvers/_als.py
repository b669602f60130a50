"""Alternating least squares.

With the other words fixed, a word's best vector solves a linear system. Every word's matrix has
nearly the shape of the second moment of all vectors, so with that as the preconditioner, one
conjugate-gradient step from the present vector comes close to the solution.

A sweep takes the words in random batches. Every word of a batch sees the vectors as they were when
the batch began, so the result does not depend on the number of threads.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sklearn_sglove._runtime import (
    LANES,
    Threads,
    fast_kernel,
    inlined,
    load,
    multiply_add,
    prefetch,
    splat,
    split_evenly,
    store,
    total,
    zeros,
)
from sklearn_sglove.embedding._linalg import (
    all_moments,
    dot64,
    moments,
    padded,
    padded_zeros,
    ridged_inverse,
)
from sklearn_sglove.embedding._solvers._objective import Loss, Objective, loss
from sklearn_sglove.embedding._solvers._training import Solver, Start

# Each word steps this far past its optimum. That saves sweeps, as its neighbours move the same way.
OVERSHOOT = 1.3
# While the other vectors are short, as at the start, a word's best vector is very long. A fit
# without a penalty recovers badly from that, so the length of a step is capped.
MAX_STEP = 1.5
# Added to the preconditioner's diagonal, as a share of the diagonal's mean.
RIDGE = 0.2
_START_SCALE = 0.05
_BATCHES = 8
# Multiplications per task and pass.
_TASK_SIZE = 1 << 24
# Neighbours that stay in the fastest cache between their dot products and their sum.
_TILE = 32
# How many neighbours ahead their vectors are fetched from memory.
_AHEAD = 12


class _Steps(NamedTuple):
    """The conjugate-gradient steps for one word."""

    number: int
    overshoot: float  # multiplies the last step
    max_length: float


_SWEEP_STEPS = _Steps(1, OVERSHOOT, MAX_STEP)


class ALS(Solver):
    """The exact solver, which holds all pairs in memory."""

    def __init__(self, objective: Objective, start: Start, threads: Threads) -> None:
        super().__init__(objective, start, threads)
        self.state["sums"] = all_moments(self.vectors, objective.unseen, threads)

    def random_vectors(self, n_words: int, n_components: int) -> np.ndarray:
        return small_random_vectors(n_words, n_components, self.rng)

    def sweeps(self) -> Iterator[Loss]:
        objective, vectors, sums = self.objective, self.vectors, self.state["sums"]
        lengths = np.diff(objective.indptr)
        active = np.flatnonzero(lengths)
        while True:
            if objective.unseen.any():
                preconditioner = _preconditioner(sums)
            else:
                weights = np.sqrt(lengths, dtype=np.float32)
                preconditioner = _preconditioner(all_moments(vectors, weights, self.threads))
            # Summed afresh in each sweep, so that rounding errors do not build up.
            fresh = np.zeros_like(sums)
            for batch in np.array_split(self.rng.permutation(active), min(_BATCHES, len(active))):
                old, new = self._update(np.sort(batch), preconditioner)
                sums += new - old
                fresh += new
            sums[:] = fresh
            yield loss(objective, vectors, self.threads, sums)

    def _update(self, words: np.ndarray, preconditioner: np.ndarray) -> np.ndarray:
        """Update one batch, and return its `moments` before and after."""
        objective, vectors, width = self.objective, self.vectors, self.vectors.shape[1]
        solutions = padded_zeros(len(words), width)
        unseen = objective.unseen[words]
        shared = objective, vectors.reshape(-1), _flat(self.state["sums"]), preconditioner

        def improve(task: slice) -> np.ndarray:
            part = solutions[task]
            vectors.take(words[task], axis=0, out=part, mode="clip")
            rows = np.flatnonzero(unseen[task])
            old = moments(part, unseen[task], rows)
            _solve(*shared, words[task], unseen[task], True, _SWEEP_STEPS, part.reshape(-1))
            return np.stack([old, moments(part, unseen[task], rows)])

        parts = self.threads.map(improve, _tasks(objective, words, width, width))
        vectors[words] = solutions
        return sum(parts[1:], parts[0])


def small_random_vectors(n_words: int, n_components: int, rng: np.random.Generator) -> np.ndarray:
    """Return uniform numbers with a mean of 0 and a standard deviation of `_START_SCALE`."""
    vectors = rng.random((n_words, n_components), np.float32)
    vectors -= np.float32(0.5)
    vectors *= np.float32(_START_SCALE * np.sqrt(12))
    return vectors


def fold_in(
    objective: Objective, unseen: np.ndarray, vectors: np.ndarray, threads: Threads
) -> np.ndarray:
    """Return the best padded vector for each new word in `objective`, with `vectors` fixed."""
    width = vectors.shape[1]
    words = np.arange(len(unseen), dtype=np.int64)
    solutions = padded_zeros(len(words), width)
    sums = all_moments(vectors, objective.unseen, threads)
    shared = objective, vectors.reshape(-1), _flat(sums), _preconditioner(sums)
    steps = _Steps(number=2 * width, overshoot=1.0, max_length=np.inf)

    def place(task: slice) -> None:
        _solve(*shared, words[task], unseen[task], False, steps, solutions[task].reshape(-1))

    threads.map(place, _tasks(objective, words, width * width, width))
    return solutions


def _tasks(objective: Objective, words: np.ndarray, pair_cost: int, width: int) -> list[slice]:
    pairs = objective.indptr[words + 1] - objective.indptr[words]
    bounds = split_evenly((pairs + 2 * width) * pair_cost, _TASK_SIZE)
    return [slice(*span) for span in pairwise(bounds)]


def _preconditioner(sums: np.ndarray) -> np.ndarray:
    """Return the flat inverse of the second moment in `sums`, scaled and with a ridge."""
    return ridged_inverse(sums[:-1], RIDGE).reshape(-1)


def _flat(matrix: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return padded(matrix).reshape(-1)


@inlined
def _dots(vectors: np.ndarray, starts: np.ndarray, n: int, x: np.ndarray, dots: np.ndarray) -> None:
    """Write the dot product of `x` with the vector at each of ``starts[:n]``; 4 divides `n`."""
    for k in range(0, n, 4):
        a, b, c, d = starts[k], starts[k + 1], starts[k + 2], starts[k + 3]
        e, f = starts[k + _AHEAD], starts[k + _AHEAD + 1]
        g, h = starts[k + _AHEAD + 2], starts[k + _AHEAD + 3]
        for at in range(0, len(x), 2 * LANES):
            prefetch(vectors, e + at)
            prefetch(vectors, f + at)
            prefetch(vectors, g + at)
            prefetch(vectors, h + at)
        sa = sb = sc = sd = splat(0)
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
    preconditioner: np.ndarray,
    words: np.ndarray,
    own_unseen: np.ndarray,
    is_column: bool,
    steps: _Steps,
    solutions: np.ndarray,
) -> None:
    """Take preconditioned conjugate-gradient steps on each word's system ``A x = b``.

    `vectors` (columns by width), `sums` (their moments), `preconditioner` (width by width) and
    `solutions` (`words` by width, updated in place) are flat. If the words are among `vectors`
    (`is_column`), each one's pair with itself is taken out of `sums`.
    """
    indptr, neighbours, pair_weight, pmi, unseen, unseen_pmi, l2, anchors = objective
    width = len(solutions) // len(words)
    target, zero = np.float32(unseen_pmi), np.float32(0)
    direction = zeros(width, np.float32)
    residual = zeros(width, np.float32)
    product = zeros(width, np.float32)
    factors = zeros(max(width, _TILE), np.float32)
    starts = zeros(_TILE + _AHEAD, np.int64)
    matrix_rows = zeros(width, np.int64)
    for c in range(width):
        matrix_rows[c] = c * width

    for position in range(len(words)):
        word, own, x = words[position], own_unseen[position], position * width
        first, stop, penalty = indptr[word], indptr[word + 1], l2[word]
        for c in range(width):
            direction[c] = solutions[x + c]
        norm = initial_norm = 0.0
        # Step 0 finds A x - b, and each later step A times the direction.
        for step in range(steps.number + 1):
            with_b, is_last = np.float32(step == 0), step == steps.number
            for c in range(width):
                product[c] = penalty * direction[c]
            if step == 0 and len(anchors):
                for c in range(width):
                    product[c] -= penalty * anchors[word * width + c]
            if own > 0:
                if is_column:
                    itself = zero
                    for c in range(width):
                        itself += vectors[np.uint64(word * width + c)] * direction[c]
                    itself = own * own * (itself - with_b * target)
                    for c in range(width):
                        product[c] -= itself * vectors[np.uint64(word * width + c)]
                for c in range(width):
                    product[c] -= with_b * own * target * sums[np.uint64(width * width + c)]
                    factors[c] = own * direction[c]
                _combine(sums, matrix_rows, width, factors, product)

            curvature = 0.0
            for tile in range(first, stop, _TILE):
                n = min(_TILE, stop - tile)
                n_padded = (n + 3) & ~3
                for k in range(n_padded + _AHEAD):
                    starts[k] = np.int64(neighbours[np.uint64(min(tile + k, stop - 1))]) * width
                _dots(vectors, starts, n_padded, direction, factors)
                for k in range(n):
                    dot, entry = factors[k], np.uint64(tile + k)
                    # The moments took this pair for an unseen one; undo that.
                    undone = own * unseen[np.uint32(neighbours[entry])] * (dot - with_b * target)
                    factors[k] = pair_weight[entry] * (dot - with_b * pmi[entry]) - undone
                    curvature += np.float64(factors[k]) * dot
                # The last step needs only the curvature along its direction.
                if not is_last:
                    for k in range(n, n_padded):
                        factors[k] = zero
                    _combine(vectors, starts, n_padded, factors, product)

            if step == 0:
                for c in range(width):
                    residual[c] = -product[c]
            else:
                curvature = dot64(direction, product) + (curvature if is_last else 0.0)
                if not curvature > 0:
                    break
                wanted = norm / curvature * (steps.overshoot if is_last else 1.0)
                allowed = steps.max_length / np.sqrt(dot64(direction, direction))
                length = np.float32(min(wanted, allowed))
                for c in range(width):
                    solutions[x + c] += length * direction[c]
                    residual[c] -= length * product[c]
                if is_last or wanted > allowed:
                    break

            for c in range(width):
                product[c] = zero
            _combine(preconditioner, matrix_rows, width, residual, product)
            previous, norm = norm, dot64(residual, product)
            initial_norm = max(initial_norm, norm)
            # Beyond this the residual is rounding error, which a singular system would amplify.
            if norm <= 1e-10 * initial_norm:
                break
            keep = np.float32(norm / previous) if step else zero
            for c in range(width):
                direction[c] = product[c] + keep * direction[c]
