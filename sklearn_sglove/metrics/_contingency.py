"""The sparse table of overlaps between true and predicted clusters, and their best alignment."""

import heapq
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sklearn_sglove._runtime import empty, full, kernel, zeros
from sklearn_sglove._tables import factorize, factorize_labels

# Cells that one kernel call may visit before it returns, so that Ctrl-C works.
_CELLS_PER_CALL = 5_000_000


class Contingency(NamedTuple):
    """Cell ``k`` says that clusters ``true[k]`` and ``pred[k]`` share ``overlap[k] > 0`` items.

    Clusters are numbered from 0 across all groups, and cells are sorted by true cluster. An item
    that only one side has is in no cell, but counts in its cluster's size. `group_sizes` has three
    rows: each group's true items, its predicted ones, and those that are both.
    """

    true: NDArray[np.int64]
    pred: NDArray[np.int64]
    overlap: NDArray[np.int64]
    true_sizes: NDArray[np.int64]
    pred_sizes: NDArray[np.int64]
    group_sizes: NDArray[np.int64]

    @property
    def n_true(self) -> int:
        return int(self.true_sizes.sum())

    @property
    def n_pred(self) -> int:
        return int(self.pred_sizes.sum())

    @classmethod
    def from_labels(
        cls, labels_true: ArrayLike, labels_pred: ArrayLike, groups: ArrayLike | None
    ) -> Self:
        true, _ = factorize_labels(labels_true, "labels_true")
        pred, pred_ids = factorize(labels_pred, "labels_pred")
        group = np.zeros_like(true) if groups is None else factorize(groups, "groups")[0]
        labelled = true >= 0
        for name, codes in (("labels_pred", pred), ("groups", group)):
            if len(codes) != len(true):
                raise ValueError(
                    f"labels_true has {len(true)} rows but {name} has {len(codes)}. "
                    "Give one value for each row."
                )
            missing = np.flatnonzero(labelled & (codes < 0))
            if len(missing):
                raise ValueError(
                    f"{name} is missing at row {missing[0]}. Give it a value, or leave the row "
                    "out by setting its true label to None."
                )
        if not labelled.any():
            raise ValueError("labels_true has no labelled row, so there is nothing to score.")

        if -1 in pred_ids:
            alone = pred == pred_ids.index(-1)
            pred[alone] = len(pred_ids) + np.arange(alone.sum())
        return cls.from_codes(true[labelled], pred[labelled], group[labelled])

    @classmethod
    def from_codes(cls, true: np.ndarray, pred: np.ndarray, group: np.ndarray) -> Self:
        """Count items by the codes of their clusters, where -1 means that a side lacks the item."""
        true, pred = _number_across_groups(true, group), _number_across_groups(pred, group)
        true_sizes, pred_sizes = np.bincount(true[true >= 0]), np.bincount(pred[pred >= 0])
        both, width = (true >= 0) & (pred >= 0), max(len(pred_sizes), 1)
        cells, overlap = np.unique(true[both] * width + pred[both], return_counts=True)
        sizes = np.array([np.bincount(group, side) for side in (true >= 0, pred >= 0, both)])
        return cls(
            *np.divmod(cells, width), overlap, true_sizes, pred_sizes, sizes.astype(np.int64)
        )


def _number_across_groups(codes: NDArray[np.int64], group: NDArray[np.int64]) -> NDArray[np.int64]:
    numbers, keys = np.full(len(codes), -1, np.int64), group * (codes.max(initial=0) + 1) + codes
    numbers[codes >= 0] = np.unique(keys[codes >= 0], return_inverse=True)[1]
    return numbers


def best_alignment(table: Contingency, similarity: NDArray[np.float64]) -> float:
    """Return the largest sum of `similarity` over cells that share no cluster.

    SciPy's sparse solver takes time in proportion to the number of columns for each row, which is
    too slow for half a million clusters. The search here touches only the clusters that it reaches.
    """
    n_rows, n_pred = len(table.true_sizes), len(table.pred_sizes)
    # Each row gains a column of its own at no cost, which stands for leaving it unaligned.
    ends = np.cumsum(np.bincount(table.true, minlength=n_rows))
    columns = np.insert(table.pred, ends, n_pred + np.arange(n_rows))
    cost = np.insert(-similarity, ends, 0.0)
    offsets = np.concatenate([[0], ends + np.arange(1, n_rows + 1)])

    cell_of_row = np.full(n_rows, -1, dtype=np.int64)
    row_of_column = np.full(n_pred + n_rows, -1, dtype=np.int64)
    price = np.zeros(n_pred + n_rows)
    # The order cannot change the result. In their own order, the rows of a long chain of
    # overlapping clusters would each search the whole chain again.
    rows = np.random.default_rng(0).permutation(np.arange(n_rows, dtype=np.int64))
    while len(rows):
        done = _place_rows(
            rows, offsets, columns, cost, cell_of_row, row_of_column, price, _CELLS_PER_CALL
        )
        rows = rows[done:]
    return float(-cost[cell_of_row].sum())


@kernel
def _place_rows(
    rows: NDArray[np.int64],
    offsets: NDArray[np.int64],
    columns: NDArray[np.int64],
    cost: NDArray[np.float64],
    cell_of_row: NDArray[np.int64],
    row_of_column: NDArray[np.int64],
    price: NDArray[np.float64],
    budget: int,
) -> int:
    """Add rows to a least-cost assignment by shortest augmenting paths; return how many.

    `offsets`, `columns` and `cost` are a CSR matrix. `cell_of_row` (n_rows,), `row_of_column` and
    `price` (n_columns,) are updated in place. Each placed row holds the cell at which its
    ``cost + price`` is lowest, so no step of a path is negative and Dijkstra's search applies.
    """
    distance = full(len(price), np.inf, np.float64)
    via_cell = empty(len(price), np.int64)
    via_row = empty(len(price), np.int64)
    settled = zeros(len(price), np.bool_)
    reached = empty(len(price), np.int64)
    for done in range(len(rows)):
        if budget <= 0:
            return done
        # Among equals a free column comes first, since it ends the search, then the one that was
        # reached first: tables of small counts are full of ties.
        heap = [(0.0, 0, 0) for _ in range(0)]
        row, base, length, column, n_reached, n_pushed = rows[done], 0.0, 0.0, 0, 0, 0
        while row >= 0:
            for cell in range(offsets[row], offsets[row + 1]):
                column = columns[cell]
                length = base + cost[cell] + price[column]
                if length < distance[column] and not settled[column]:
                    if distance[column] == np.inf:
                        reached[n_reached] = column
                        n_reached += 1
                    distance[column], via_cell[column], via_row[column] = length, cell, row
                    n_pushed += 1
                    heapq.heappush(
                        heap, (length, n_pushed * int(row_of_column[column] >= 0), column)
                    )
            budget -= offsets[row + 1] - offsets[row]
            length, _, column = heapq.heappop(heap)
            while settled[column]:
                length, _, column = heapq.heappop(heap)
            settled[column] = True
            row = row_of_column[column]
            if row >= 0:
                base = length - cost[cell_of_row[row]] - price[column]

        for other in reached[:n_reached]:
            if settled[other]:
                price[other] += length - distance[other]
            distance[other], settled[other] = np.inf, False
        while column >= 0:
            row = via_row[column]
            released = cell_of_row[row]
            cell_of_row[row], row_of_column[column] = via_cell[column], row
            column = columns[released] if released >= 0 else -1
    return len(rows)
