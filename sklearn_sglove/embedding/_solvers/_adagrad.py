"""Adagrad, one step per pair, as the model was published.

The words are split into a fixed number of blocks. Pairs of blocks that share no word run side by
side, so no two threads touch one vector, and the result does not depend on the number of threads.
Each sweep shuffles the rounds. Within a pair of blocks, a word's pairs stay adjacent, which keeps
its vector in cache: that is 1.6 times faster than shuffling them, for nearly the same loss.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sklearn_sglove._runtime import (
    LANES,
    Threads,
    empty,
    kernel,
    load,
    multiply,
    multiply_add,
    over_root,
    splat,
    split_evenly,
    store,
    total,
)
from sklearn_sglove.embedding._linalg import padded_zeros
from sklearn_sglove.embedding._solvers._objective import Loss, Objective, loss
from sklearn_sglove.embedding._solvers._training import Solver, Start

_BLOCKS = 32
# A small vocabulary gets fewer blocks, so that each task is still worth its overhead.
_MIN_BLOCK_SIZE = 64
# Pairs per task while they are sorted into cells.
_TASK_SIZE = 1 << 22

# One visit: the slots of two words, the pair's weight and its target.
_PAIR = np.dtype([("i", np.int32), ("j", np.int32), ("weight", np.float32), ("pmi", np.float32)])


class Adagrad(Solver):
    """Visits each pair that co-occurs once in a sweep, and about as many unseen pairs."""

    def __init__(
        self, objective: Objective, start: Start, threads: Threads, learning_rate: float
    ) -> None:
        super().__init__(objective, start, threads)
        self.learning_rate = np.float32(learning_rate)
        self.state["squares"] = padded_zeros(*self.vectors.shape)
        self.state["squares"][:] = 1

    def random_vectors(self, n_words: int, n_components: int) -> np.ndarray:
        return (self.rng.random((n_words, n_components), np.float32) - 0.5) / n_components

    def sweeps(self) -> Iterator[Loss]:
        objective, vectors, width = self.objective, self.vectors, self.vectors.shape[1]
        grid = _make_grid(objective)
        rounds = grid.rounds()
        working = padded_zeros(*vectors.shape)
        working[grid.slots] = vectors
        state = working.reshape(-1), self.state["squares"].reshape(-1), width, self.learning_rate
        # A word's penalty is spread over the visits of its pairs that co-occur.
        decay = np.empty(len(vectors), np.float32)
        decay[grid.slots] = objective.l2 / np.maximum(np.diff(objective.indptr), 1)
        anchors = objective.anchors
        if len(anchors):
            anchors = anchors.reshape(-1, width)[np.argsort(grid.slots)].reshape(-1)

        def visit(task: tuple[tuple[int, int], int]) -> None:
            cell, seed = task
            unseen = _sample_unseen(objective, grid, *cell, np.random.default_rng(seed))
            _steps(grid.cell(*cell), unseen, decay, anchors, *state)

        while True:
            for k in self.rng.permutation(len(rounds)):
                seeds = self.rng.integers(2**63, size=len(rounds[k])).tolist()
                self.threads.map(visit, zip(rounds[k], seeds, strict=True))
            working.take(grid.slots, axis=0, out=vectors, mode="clip")
            yield loss(objective, vectors, self.threads)


class _Grid(NamedTuple):
    """Word ``w`` is in block ``w % n_blocks``, and slots keep a block's words adjacent."""

    n_blocks: int
    slots: np.ndarray  # of each word
    pairs: np.ndarray  # those that co-occur, sorted by cell: a cell is a pair of blocks
    bounds: np.ndarray  # of each cell in `pairs`

    def cell(self, a: int, b: int) -> np.ndarray:
        cell = max(a, b) * self.n_blocks + min(a, b)
        return self.pairs[self.bounds[cell] : self.bounds[cell + 1]]

    def rounds(self) -> list[list[tuple[int, int]]]:
        """Return every cell once, in rounds within which no block occurs twice."""
        n = self.n_blocks
        return [[(a, (k - a) % n) for a in range(n) if a >= (k - a) % n] for k in range(n)]


def _make_grid(objective: Objective) -> _Grid:
    n_words = len(objective.unseen)
    n_blocks = min(_BLOCKS, -(-n_words // _MIN_BLOCK_SIZE))
    slots = np.argsort(np.argsort(np.arange(n_words) % n_blocks, kind="stable")).astype(np.int32)
    spans = list(pairwise(split_evenly(np.diff(objective.indptr), _TASK_SIZE)))
    bounds = np.zeros(n_blocks**2 + 1, np.int64)
    for span in spans:
        _sort_into_cells(objective, *span, n_blocks, slots, bounds[1:], np.empty(0, _PAIR))
    bounds = np.cumsum(bounds)
    pairs, cursors = np.empty(bounds[-1], _PAIR), bounds.copy()
    for span in spans:
        _sort_into_cells(objective, *span, n_blocks, slots, cursors, pairs)
    return _Grid(n_blocks, slots, pairs, bounds)


def _sample_unseen(
    objective: Objective, grid: _Grid, a: int, b: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw unseen pairs of a cell, weighted so that their loss is right on average."""
    sides = [objective.unseen[block :: grid.n_blocks].astype(np.float64) for block in (a, b)]
    # Within one block, each pair can be drawn in two orders.
    weight = sides[0].sum() * sides[1].sum() / (2 if a == b else 1)
    if weight == 0:
        return np.empty(0, _PAIR)
    n = max(len(grid.cell(a, b)), len(sides[0]))
    i, j = (
        rng.permutation(np.repeat(np.arange(len(side)), rng.multinomial(n, side / side.sum())))
        * grid.n_blocks
        + block
        for side, block in zip(sides, (a, b), strict=True)
    )
    keep = _are_unseen(objective.indptr, objective.neighbours, i, j)
    pairs = np.empty(keep.sum(), _PAIR)
    pairs["i"], pairs["j"] = grid.slots[i[keep]], grid.slots[j[keep]]
    pairs["weight"], pairs["pmi"] = weight / n, objective.unseen_pmi
    return pairs


@kernel
def _sort_into_cells(
    objective: Objective,
    first: int,
    stop: int,
    n_blocks: int,
    slots: np.ndarray,
    cursors: np.ndarray,
    pairs: np.ndarray,
) -> None:
    """Write each pair of some rows at its cell's cursor. If `pairs` is empty, only count."""
    indptr, neighbours, pair_weight, pmi = objective[:4]
    for i in range(first, stop):
        for entry in range(indptr[i], indptr[i + 1]):
            j = neighbours[entry]
            if j > i:
                break
            a, b = i % n_blocks, j % n_blocks
            cell = max(a, b) * n_blocks + min(a, b)
            if len(pairs):
                pair = pairs[cursors[cell]]
                pair["i"], pair["j"] = slots[i], slots[j]
                pair["weight"], pair["pmi"] = pair_weight[entry], pmi[entry]
            cursors[cell] += 1


@kernel
def _are_unseen(
    indptr: np.ndarray, neighbours: np.ndarray, left: np.ndarray, right: np.ndarray
) -> np.ndarray:
    """Tell for each pair whether it is two different words that have no entry."""
    result = empty(len(left), np.bool_)
    for k in range(len(left)):
        # The later word is usually the rarer one, with the shorter row.
        i, j = max(left[k], right[k]), min(left[k], right[k])
        row = neighbours[indptr[i] : indptr[i + 1]]
        place = np.searchsorted(row, j)
        result[k] = i != j and (place == len(row) or row[place] != j)
    return result


@kernel
def _steps(
    seen: np.ndarray,
    unseen: np.ndarray,
    decay: np.ndarray,
    anchors: np.ndarray,
    vectors: np.ndarray,
    squares: np.ndarray,
    width: int,
    learning_rate: np.float32,
) -> None:
    """Take one step for each pair, with the `unseen` ones spread evenly among the `seen`.

    `vectors`, `anchors` (if any) and `squares`, the sums of squared gradients, are flat, slots by
    width.
    """
    rate, minus = splat(-learning_rate), splat(-1)
    n_seen = n_unseen = 0
    for _ in range(len(seen) + len(unseen)):
        if n_seen < len(seen) and n_seen * len(unseen) <= n_unseen * len(seen):
            pair = seen[n_seen]
            decay_i, decay_j = splat(decay[pair["i"]]), splat(decay[pair["j"]])
            n_seen += 1
        else:
            pair = unseen[n_unseen]
            decay_i = decay_j = splat(0)
            n_unseen += 1
        i, j = np.int64(pair["i"]) * width, np.int64(pair["j"]) * width
        products = splat(0)
        for c in range(0, width, LANES):
            products = multiply_add(load(vectors, i + c), load(vectors, j + c), products)
        error = splat(pair["weight"] * (total(products) - pair["pmi"]))
        for c in range(0, width, LANES):
            x, y = load(vectors, i + c), load(vectors, j + c)
            gap_x, gap_y = x, y
            if len(anchors):
                gap_x = multiply_add(minus, load(anchors, i + c), x)
                gap_y = multiply_add(minus, load(anchors, j + c), y)
            gx = multiply_add(error, y, multiply(decay_i, gap_x))
            gy = multiply_add(error, x, multiply(decay_j, gap_y))
            # The squares grow before the step, which bounds it by the learning rate.
            sx = multiply_add(gx, gx, load(squares, i + c))
            sy = multiply_add(gy, gy, load(squares, j + c))
            store(squares, i + c, sx)
            store(squares, j + c, sy)
            store(vectors, i + c, multiply_add(rate, over_root(gx, sx), x))
            store(vectors, j + c, multiply_add(rate, over_root(gy, sy), y))
