"""Rows in shards on Dask's workers, and how shards send each other what they need.

A *batch* is a dict of columns. A column is an array, or a pair of offsets and values that holds a
list for each row. `Shards` are one Dask task for each shard.
"""

import pickle
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import cloudpickle
import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

from sklearn_sglove._runtime import expand_ranges, offsets_of

Batch = dict[str, Any]
Shards = list[Any]
# What one shard sends, by receiver; or what one receives, by sender and in their order.
Mail = dict[int, Any]


def take(batch: Batch, rows: np.ndarray, names: Iterable[str] | None = None) -> Batch:
    """Return some rows of a batch, with all columns or the named ones."""

    def of(column: Any) -> Any:
        if not isinstance(column, tuple):
            return column[rows]
        offsets, values = column
        lengths = offsets[rows + 1] - offsets[rows]
        return offsets_of(lengths), values[expand_ranges(offsets[rows], lengths)]

    return {name: of(batch[name]) for name in (batch if names is None else names)}


def join(batches: Iterable[Batch]) -> Batch:
    """Put batches below each other. No batches give one without columns."""

    def of(parts: list[Any]) -> Any:
        if not isinstance(parts[0], tuple):
            return np.concatenate(parts)
        lengths = np.concatenate([np.diff(offsets) for offsets, _ in parts])
        return offsets_of(lengths), np.concatenate([values for _, values in parts])

    listed = list(batches)
    return {name: of([batch[name] for batch in listed]) for name in (listed[0] if listed else ())}


def addressed(batch: Batch, receivers: np.ndarray) -> Mail:
    """Split a batch by the shard that each row goes to."""
    order = np.argsort(receivers, kind="stable")
    shards, starts = np.unique(receivers[order], return_index=True)
    spans = pairwise([*starts, len(order)])
    return {int(k): take(batch, order[a:b]) for k, (a, b) in zip(shards, spans, strict=True)}


def each(function: Callable[..., Any], *arguments: Any) -> Shards:
    """Start a function on each shard. An argument is a list by shard, or one value for all."""
    n = max(len(argument) for argument in arguments if isinstance(argument, list))
    columns = [argument if isinstance(argument, list) else [argument] * n for argument in arguments]
    task = dask.delayed(function, pure=False)
    return list(dask.persist(*(task(*own) for own in zip(*columns, strict=True))))


def once(function: Callable[..., Any], *arguments: Any) -> Any:
    """Start one task, whose result stays on a worker."""
    return dask.delayed(function, pure=False)(*arguments).persist()


def shared(value: Any) -> Any:
    """Return a task for a value that many tasks need, so that it is sent only once."""
    return once(pickle.loads, cloudpickle.dumps(value))


def gather(function: Callable[..., Any], shards: Shards, *others: Any) -> list[Any]:
    """Return a small result of each shard to the caller."""
    return list(dask.compute(*each(function, shards, *others)))


def send(n_receivers: int, write: Callable[..., Mail], *arguments: Any) -> Shards:
    """Have each shard write its mail, and return what each receives. Dask's shuffle carries it."""
    n = max(len(argument) for argument in arguments if isinstance(argument, list))
    columns = [argument if isinstance(argument, list) else [argument] * n for argument in arguments]
    task = dask.delayed(partial(_as_frame, write), pure=False)
    frames = [task(*own) for own in zip(range(n), *columns, strict=True)]
    with dask.config.set({"dataframe.convert-string": False}):
        mail = dd.from_delayed(frames, meta=_as_frame(dict, 0), verify_meta=False)
        if n_receivers > 1:
            mail = mail.set_index("receiver", divisions=list(range(n_receivers + 1)))
        else:
            mail = mail.repartition(npartitions=1)
        return each(_from_frame, mail.to_delayed())


def _as_frame(write: Callable[..., Mail], sender: int, *arguments: Any) -> Any:
    mail = write(*arguments)
    parcels = pd.Series([pickle.dumps(parcel, 4) for parcel in mail.values()], dtype=object)
    ends = {"receiver": list(mail), "sender": [sender] * len(mail)}
    return pd.DataFrame(ends, dtype=np.int64).assign(parcel=parcels)


def _from_frame(frame: Any) -> Mail:
    parcels = sorted(zip(frame["sender"].tolist(), frame["parcel"], strict=True))
    return {sender: pickle.loads(parcel) for sender, parcel in parcels}


def owners(bounds: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Return the shard of each row, where shard ``k`` has the rows from ``bounds[k]`` on."""
    return bounds.searchsorted(ids, "right") - 1


def fetch(
    bounds: np.ndarray, rows: Shards, names: Sequence[str], wanted: Callable[..., Any], *of: Any
) -> Shards:
    """Return to each shard the mail that has some columns of the rows ``wanted(*of)``.

    Joined, it is one batch in rising order of "id".
    """

    def ask(*arguments: Any) -> Mail:
        ids = np.unique(wanted(*arguments)).astype(np.int32)
        return addressed({"id": ids}, owners(bounds, ids))

    def answer(own: Batch, asked: Mail) -> Mail:
        places = {k: request["id"] - own["id"][0] for k, request in asked.items()}
        return {k: take(own, some, ["id", *names]) for k, some in places.items()}

    return send(len(rows), answer, rows, send(len(rows), ask, *of))
