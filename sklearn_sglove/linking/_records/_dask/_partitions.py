"""From the partitions of a user's table to shards of distinct rows, and back.

Shards are cut by the rows' content and the table's size alone. So nothing that follows depends on
the partitions or the workers, and a million copies of one row are one row.
"""

from functools import partial
from math import ceil, sqrt
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
from dask.highlevelgraph import HighLevelGraph

from sklearn_sglove._runtime import offsets_of
from sklearn_sglove._tables import Schema, Table, joint_keys, sample_rows
from sklearn_sglove.linking._records._dask._shards import (
    Batch,
    Mail,
    Shards,
    addressed,
    each,
    gather,
    join,
    send,
    take,
)
from sklearn_sglove.pairs import FeatureSet, ShardedScorer

_MAX_ROWS = 2**31 - 1
_N_SAMPLED = 10_000
_SHARD_ROWS = 20_000
# Every shard writes to every other, so their number grows only as the root of the rows.
_SHARDS_PER_ROOT = 1 / 16
_OF_KIND = "label", "confidence", "position", "size", "copies_join", "of_copies"


class Partitions:
    """A Dask table that is kept on the workers, and the position of each partition's first row."""

    def __init__(self, X: Any) -> None:
        # A full optimisation would join small partitions, and the results must have those of X.
        self._parts = each(_as_frame, X.simplify().to_delayed(optimize_graph=False))
        self._bounds = offsets_of(gather(len, self._parts))
        self.n_rows = int(self._bounds[-1])
        if not 0 < self.n_rows <= _MAX_ROWS:
            raise ValueError(f"X has {self.n_rows:,} rows, and must have 1 to {_MAX_ROWS:,}.")
        self.n_shards = ceil(min(self.n_rows / _SHARD_ROWS, sqrt(self.n_rows) * _SHARDS_PER_ROOT))

    def sample(self) -> Table:
        """Fetch some rows from all over the table, which tell what its cells mean."""
        rows = sample_rows(self.n_rows, min(self.n_rows, _N_SAMPLED))
        parts = np.split(rows, rows.searchsorted(self._bounds[1:-1]))
        places = [some - first for some, first in zip(parts, self._bounds, strict=False)]
        frames = gather(lambda frame, some: frame.iloc[some], self._parts, places)
        return Table.read(pd.concat([frame for frame in frames if len(frame)]))

    def distinct_rows(
        self, schema: Schema, scorer: Any, rules: Any, alone: np.ndarray
    ) -> tuple[Shards, np.ndarray]:
        """Return shards of the distinct rows, and the id of each shard's first.

        A row has the "position" of its first copy, and the number of "copies". The rows at the
        positions `alone` are taken for copies of no other.
        """
        encode = partial(_encode, schema, alone)
        self._encoded = each(encode, self._parts, self._bounds[:-1].tolist(), scorer, rules)
        self._parts = []
        self._received = send(self.n_shards, partial(_by_kind, self.n_shards), self._encoded)
        bounds = offsets_of(gather(_n_distinct, self._received))
        blank = next(filter(None, gather(_without_rows, self._received)))
        rows = each(partial(_distinct, blank), self._received, bounds[:-1].tolist())
        # Only the kinds are needed to send the results back.
        self._received = each(_kinds_of, self._received)
        self._encoded = each(lambda own: own | {"rows": None}, self._encoded)
        return rows, bounds

    def results(self, rows: Shards) -> tuple[Any, Any]:
        """Return each row's label and confidence, as Dask arrays with a block for each partition.

        Dask would line a Series up by its index, which repeats in a table from several files.
        """
        mail = send(len(self._encoded), _answer, rows, self._received)
        found = each(_result, self._encoded, self._bounds[:-1].tolist(), mail)
        # An error is raised by the fit, and not by whatever first uses its results.
        sizes = gather(lambda own: len(own["label"]), found)
        return _as_array(found, sizes, "label"), _as_array(found, sizes, "confidence")


class _Field:
    """Takes one field of a block, and in the caller keeps the block from being released.

    Dask drops the futures from the graph of an array that becomes a column of a table.
    """

    def __init__(self, field: str, block: Any = None) -> None:
        self._field, self._block = field, block

    def __call__(self, result: Batch) -> np.ndarray:
        return np.asarray(result[self._field])

    def __reduce__(self) -> Any:
        return _Field, (self._field,)


def _as_array(blocks: Shards, sizes: list[int], field: str) -> Any:
    # da.concatenate would drop the blocks of empty partitions.
    name = f"{field}-{blocks[0].key}"
    tasks: Any = {(name, k): (_Field(field, block), block.key) for k, block in enumerate(blocks)}
    graph = HighLevelGraph.from_collections(name, tasks, blocks)
    return da.Array(graph, name, (tuple(sizes),), _result({}, 0, {})[field].dtype)


def _as_frame(part: Any) -> Any:
    return part.to_frame() if isinstance(part, pd.Series) else part


def encode_rules(rules: FeatureSet, table: Table) -> Batch:
    """Return what `cannot_link` reads of some rows, as columns of a batch."""
    encoded = rules.encode(table)
    if not all(isinstance(array, np.ndarray) and not array.dtype.names for array in encoded):
        raise ValueError(
            "For a Dask table, cannot_link takes only features that compare single values, such "
            "as Different, Same and Function."
        )
    return {f"rule{k}": array for k, array in enumerate(encoded)}


def _encode(
    schema: Schema,
    alone: np.ndarray,
    frame: Any,
    first: int,
    scorer: ShardedScorer,
    rules: FeatureSet,
) -> dict[str, Any]:
    """Return a partition's distinct rows in order of their "kind", and which one each row is."""
    if not len(frame):
        return {"rows": None}
    table, positions = schema.read(frame), first + np.arange(len(frame), dtype=np.int64)
    rows, read = scorer.encode(table), encode_rules(rules, table)
    parts = [rows["digest"], np.where(np.isin(positions, alone), positions, -1)]
    # These are hashed, as `joint_keys` would take the code of the source 0 for a missing key.
    for array in rows["source"], *read.values():
        cells = pd.DataFrame(array.reshape(len(frame), -1))
        cells = cells.map(repr) if array.dtype == object else cells
        parts.append(pd.util.hash_pandas_object(cells, index=False).to_numpy().view(np.int64))
    kinds, firsts, inverse, copies = np.unique(
        joint_keys(parts).view(np.uint64),
        return_index=True,
        return_inverse=True,
        return_counts=True,
    )
    own = {"kind": kinds, "position": positions[firsts], "copies": copies}
    return {"inverse": inverse, "rows": take(rows | read, firsts) | own}


def _by_kind(n_shards: int, encoded: dict[str, Any]) -> Mail:
    if (rows := encoded["rows"]) is None:
        return {}
    return addressed(rows, (rows["kind"] >> np.uint64(32)) * np.uint64(n_shards) >> np.uint64(32))


def _kinds_of(mail: Mail) -> Mail:
    return {sender: rows["kind"] for sender, rows in mail.items()}


def _n_distinct(mail: Mail) -> int:
    return len(np.unique(np.concatenate(list(_kinds_of(mail).values())))) if mail else 0


def _without_rows(mail: Mail) -> Batch:
    return next((take(rows, np.empty(0, np.int64)) for rows in mail.values()), {})


def _distinct(blank: Batch, mail: Mail, first: int) -> Batch:
    rows = join([blank, *mail.values()])
    # The partitions come in order, so the first of a kind has its lowest position.
    _, firsts, inverse = np.unique(rows["kind"], return_index=True, return_inverse=True)
    copies = np.bincount(inverse, rows["copies"], len(firsts)).astype(np.int64)
    return take(rows, firsts) | {"copies": copies, "id": first + np.arange(len(firsts))}


def _answer(rows: Batch, kinds: Mail) -> Mail:
    return {k: take(rows, rows["kind"].searchsorted(own), _OF_KIND) for k, own in kinds.items()}


def _result(encoded: dict[str, Any], first: int, mail: Mail) -> Batch:
    labels, confidence = np.empty(0, np.int64), np.empty(0)
    if mail:
        found = take(join(mail.values()), encoded["inverse"])
        positions = first + np.arange(len(encoded["inverse"]), dtype=np.int64)
        is_apart = ~found["copies_join"] & (positions != found["position"])
        labels = np.where(is_apart, positions, found["label"])
        is_own = is_apart | ((found["size"] == 1) & found["copies_join"])
        of_copies = np.where(found["copies_join"], found["of_copies"], 1 - found["of_copies"])
        confidence = np.where(is_own, of_copies, found["confidence"]).astype(np.float64)
    return {"label": labels, "confidence": confidence}
