"""The network, which reads a summary of a table and then scores that table's pairs.

One small network reads each column's two cells, with weights that the summary has adapted to that
column. The sum and the maximum over the columns go to a second one, so any number of columns will
do. Two more read the links around the pair.
"""

from functools import cache
from importlib.resources import as_file, files
from typing import ClassVar, NamedTuple

import numpy as np

from sklearn_sglove._runtime import (
    LANES,
    WIDE,
    kernel,
    load,
    load_wide,
    maximum,
    multiply_add,
    splat,
    splat_wide,
    store,
    total,
)
from sklearn_sglove._storage import Array, Saveable, require, stored
from sklearn_sglove.pairs._records._scorer._alignment import CELL_INPUTS
from sklearn_sglove.pairs._records._scorer._graph import N_GRAPH_INPUTS, N_PASSES

ROW_INPUTS = (
    *("words", "rarest_word", "rarest_code", "other_code", "identical"),
    *("cosine", "least_lag", "most_lag", "lead", "least_second", "most_second"),
    *("both_sources", "one_source", "is_later", "growth"),
)
"""What the network reads of two whole rows."""
N_COLUMN_STATISTICS, N_TABLE_STATISTICS = 5 * (len(CELL_INPUTS) + 1) + 4, 54
N_CELL_UNITS, N_POOLED, N_PAIR_UNITS, N_GRAPH_UNITS, N_MESSAGE = 48, 32, 64, 48, 16
LAYERS = {
    "column": (N_COLUMN_STATISTICS, 64),
    "table": (2 * 64 + N_TABLE_STATISTICS, 64),
    "column_in_table": (2 * 64, 96),
    "to_cells": (96, 2 * N_CELL_UNITS + 2 * N_POOLED),
    "to_pairs": (64 + N_TABLE_STATISTICS, N_PAIR_UNITS + N_PASSES * N_GRAPH_UNITS + 16),
    "cell1": (len(CELL_INPUTS), N_CELL_UNITS),
    "cell2": (N_CELL_UNITS, N_POOLED),
    "pair1": (2 * N_POOLED + 1 + len(ROW_INPUTS), N_PAIR_UNITS),
    "pair2": (N_PAIR_UNITS, 32),
    "pair3": (32, N_MESSAGE),
    **{f"pass{k}_1": (N_MESSAGE + N_GRAPH_INPUTS, N_GRAPH_UNITS) for k in range(N_PASSES)},
    **{f"pass{k}_2": (N_GRAPH_UNITS, 32) for k in range(N_PASSES)},
    **{f"pass{k}_3": (32, 16) for k in range(N_PASSES)},
}
"""Each layer's numbers of inputs and outputs. Outputs come in multiples of 16, the widest lanes."""
MOST_ROWS = 100_000
"""The size of the largest table in training. The network is shown a larger one on that scale."""
MOST_CERTAIN = 16.0
"""The bound on the log-odds."""
_MISSING, _ONE_SIDED = CELL_INPUTS.index("missing"), CELL_INPUTS.index("one_sided")


class Summary(NamedTuple):
    """What the network knows of a table: statistics of each column, and of the whole."""

    columns: np.ndarray
    table: np.ndarray


class FirstLook(NamedTuple):
    """What the network makes of some pairs from their two rows alone."""

    scores: np.ndarray
    evidence: np.ndarray
    """Of shape (n_columns, n_pairs): what each column adds to the log-odds."""
    messages: np.ndarray
    """Of shape (n_pairs, N_MESSAGE): what the later passes get to know of the two rows."""


@stored("Network")
class Network(Saveable):
    """The weights of each of the `LAYERS`, with the biases in the last row."""

    _fields: ClassVar = {"layers": dict}
    _derived = ("_wide",)
    _is_immutable = True

    def __init__(self, layers: dict[str, np.ndarray]) -> None:
        self.layers = layers
        self._complete()

    def _complete(self) -> None:
        self._wide = {}
        for name, (n_in, n_out) in LAYERS.items():
            weights = Array(np.float16, n_in + 1, n_out).check(self.layers[name], name)
            require(np.isfinite(weights).all(), "a weight of the network is not finite")
            self._wide[name] = weights.astype(np.float32)

    def __getitem__(self, name: str) -> np.ndarray:
        return self._wide[name]


@cache
def shipped_network() -> Network:
    """Return the network that comes with the package."""
    with as_file(files(__package__) / "network.sglove") as path:
        return Network.load(path)


class AdaptedNetwork:
    """The network after it has read the summary of one table."""

    def __init__(self, network: Network, summary: Summary) -> None:
        self._network, self.summary = network, summary
        columns = dense(summary.columns, network["column"])
        pooled = np.concatenate([columns.mean(axis=0), columns.max(axis=0), summary.table])
        table = dense(pooled[None], network["table"])
        both = np.hstack([columns, table.repeat(len(columns), axis=0)])
        changes = dense(dense(both, network["column_in_table"]), network["to_cells"], -np.inf)
        gains, shifts, gates, self._readouts = np.split(
            changes, np.cumsum([N_CELL_UNITS, N_CELL_UNITS, N_POOLED]), axis=1
        )
        self._cell1 = network["cell1"] * (1 + gains[:, None])
        self._cell1[:, -1] += shifts
        self._cell2 = network["cell2"] / (1 + np.exp(-gates[:, None].clip(-30, 30)))

        shifts = dense(np.append(table, summary.table)[None], network["to_pairs"], -np.inf)[0]
        self._shifted, start = {}, 0
        for name in "pair1", *(f"pass{k}_1" for k in range(N_PASSES)):
            self._shifted[name] = layer = network[name].copy()
            layer[-1] += shifts[start : start + layer.shape[1]]
            start += layer.shape[1]
        self.prior = float(4 * shifts[start])
        """With the sum of the columns' evidence, this gives rough log-odds."""

    def first_look(self, cells: np.ndarray, rows: np.ndarray) -> FirstLook:
        """Score pairs by their `CELL_INPUTS` for each column, and their `ROW_INPUTS`."""
        inputs = np.zeros((len(rows), LAYERS["pair1"][0]), np.float32)
        inputs[:, -len(ROW_INPUTS) :] = rows
        evidence = np.empty(cells.shape[:2], np.float32)
        for k, own in enumerate(cells):
            units = dense(dense(own, self._cell1[k]), self._cell2[k])
            _pool(own, units, np.ascontiguousarray(self._readouts[k]), inputs, evidence[k])
        units = dense(dense(inputs, self._shifted["pair1"]), self._network["pair2"])
        messages = dense(units, self._network["pair3"], -np.inf)
        messages[:, 0] += inputs[:, 2 * N_POOLED]
        return FirstLook(_log_odds(messages[:, 0]), evidence, messages)

    def next_look(self, messages: np.ndarray, graph_inputs: np.ndarray, step: int) -> np.ndarray:
        """Return the log-odds of some pairs after one more pass."""
        units = dense(np.hstack([messages, graph_inputs]), self._shifted[f"pass{step}_1"])
        units = dense(units, self._network[f"pass{step}_2"])
        change = dense(units, self._network[f"pass{step}_3"], -np.inf)[:, 0]
        return _log_odds(messages[:, 0] + change)


def _log_odds(outputs: np.ndarray) -> np.ndarray:
    return (4 * outputs).clip(-MOST_CERTAIN, MOST_CERTAIN)


def dense(inputs: np.ndarray, layer: np.ndarray, floor: float = 0.0) -> np.ndarray:
    """Return ``maximum(inputs @ layer[:-1] + layer[-1], floor)``, the same bits in any batch."""
    inputs = np.ascontiguousarray(inputs, np.float32)
    if inputs.shape[1] + 1 != len(layer):
        raise ValueError(f"A layer of {len(layer) - 1} inputs was given {inputs.shape[1]}.")
    out = np.empty((len(inputs), layer.shape[1]), np.float32)
    _dense(inputs, layer.reshape(-1), np.float32(floor), out)
    return out


@kernel
def _dense(inputs: np.ndarray, layer: np.ndarray, floor: np.float32, out: np.ndarray) -> None:
    """Work on eight rows and one register of outputs at a time. The last row may be repeated."""
    n_in, width, flat, last = inputs.shape[1], out.shape[1], out.reshape(-1), len(inputs) - 1
    least = splat(floor)
    for a in range(0, len(inputs), 8):
        b, c, d, e = min(a + 1, last), min(a + 2, last), min(a + 3, last), min(a + 4, last)
        f, g, h = min(a + 5, last), min(a + 6, last), min(a + 7, last)
        for at in range(0, width, WIDE):
            ya = yb = yc = yd = ye = yf = yg = yh = load_wide(layer, n_in * width + at)
            for k in range(n_in):
                weights = load_wide(layer, k * width + at)
                ya = multiply_add(splat_wide(inputs[np.uint64(a), np.uint64(k)]), weights, ya)
                yb = multiply_add(splat_wide(inputs[np.uint64(b), np.uint64(k)]), weights, yb)
                yc = multiply_add(splat_wide(inputs[np.uint64(c), np.uint64(k)]), weights, yc)
                yd = multiply_add(splat_wide(inputs[np.uint64(d), np.uint64(k)]), weights, yd)
                ye = multiply_add(splat_wide(inputs[np.uint64(e), np.uint64(k)]), weights, ye)
                yf = multiply_add(splat_wide(inputs[np.uint64(f), np.uint64(k)]), weights, yf)
                yg = multiply_add(splat_wide(inputs[np.uint64(g), np.uint64(k)]), weights, yg)
                yh = multiply_add(splat_wide(inputs[np.uint64(h), np.uint64(k)]), weights, yh)
            store(flat, a * width + at, ya)
            store(flat, b * width + at, yb)
            store(flat, c * width + at, yc)
            store(flat, d * width + at, yd)
            store(flat, e * width + at, ye)
            store(flat, f * width + at, yf)
            store(flat, g * width + at, yg)
            store(flat, h * width + at, yh)
        for at in range(a * width, (h + 1) * width, LANES):
            store(flat, at, maximum(load(flat, at), least))


@kernel
def _pool(
    cells: np.ndarray,
    units: np.ndarray,
    readout: np.ndarray,
    pooled: np.ndarray,
    evidence: np.ndarray,
) -> None:
    """Add one column to the sums, the maxima and the summed evidence of some pairs."""
    flat_units, flat, half = units.reshape(-1), pooled.reshape(-1), splat(0.5)
    for pair in range(len(units)):
        products = splat(0)
        # Two empty cells say nothing.
        if cells[pair, _MISSING] == 0 or cells[pair, _ONE_SIDED] != 0:
            for k in range(0, N_POOLED, LANES):
                own, at = load(flat_units, pair * N_POOLED + k), pair * pooled.shape[1] + k
                store(flat, at, multiply_add(own, half, load(flat, at)))
                store(flat, at + N_POOLED, maximum(own, load(flat, at + N_POOLED)))
                products = multiply_add(own, load(readout, k), products)
        own_evidence = total(products) * (np.float32(1) - cells[pair, _MISSING])
        pooled[pair, 2 * N_POOLED] += own_evidence
        evidence[pair] = 4 * own_evidence
