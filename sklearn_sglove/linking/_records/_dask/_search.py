"""Find each row's neighbours through an index that is spread over the shards by key.

A shard first learns how many rows have each of its keys, and then fetches only those entries that
the search would read. It shortlists rows by them, and fetches the texts on its shortlists.
"""

from functools import partial
from typing import Any

import numpy as np

from sklearn_sglove._runtime import expand_ranges, offsets_of, pair_keys
from sklearn_sglove.linking._records._dask._shards import (
    Batch,
    Mail,
    Shards,
    addressed,
    each,
    fetch,
    join,
    owners,
    send,
)
from sklearn_sglove.pairs import ShardedScorer

_ROW_BITS, _ROW_MASK = np.uint64(32), np.uint64(2**32 - 1)


def search(
    bounds: np.ndarray, rows: Shards, scorer: Any, chosen: Shards, n_chosen: int, by_source: bool
) -> tuple[Shards, Shards]:
    """Search among the rows whose ids are `chosen` in each shard.

    Returns the best two cosines of those rows, and for each shard its pairs of neighbours, as
    ``later << 32 | earlier`` in rising order. A pair is kept with its later row.
    """
    n = len(rows)
    own = each(_own_keys, rows, scorer, chosen)
    listed = send(n, partial(_list_keys, n, by_source), own, rows, scorer)
    own = each(_choose_keys, own, send(n, _count_keys, listed), scorer)
    asked = send(n, partial(_ask_for_keys, n), own)
    entries = send(n, partial(_find_entries, bounds), listed, asked, scorer)
    del listed, asked
    shortlist = partial(_shortlist, max(n_chosen, 1), by_source)
    found = each(shortlist, rows, scorer, chosen, own, entries)
    del own, entries
    texts = fetch(bounds, rows, ["text"], lambda a, b: np.append(a, b[b >= 0]), chosen, found)
    nearest = each(_nearest, scorer, chosen, found, texts)
    pairs = send(n, lambda own: addressed(own[0], owners(bounds, own[0]["pair"] >> 32)), nearest)
    return each(lambda own: own[1], nearest), each(_distinct_pairs, pairs)


def _shard_of(n_shards: int, keys: np.ndarray) -> np.ndarray:
    return keys.astype(np.int64) * n_shards >> 32


def _own_keys(rows: Batch, scorer: ShardedScorer, chosen: np.ndarray) -> Batch:
    """Return a shard's entries, row after row; its distinct keys; and the key of each entry."""
    first = rows["id"][0] if len(chosen) else 0
    entries = scorer.key_entries(rows["text"], chosen - first) + np.uint64(first)
    keys, places, counts = np.unique(
        (entries >> _ROW_BITS).astype(np.uint32), return_inverse=True, return_counts=True
    )
    return {"entries": entries, "keys": keys, "places": places.astype(np.int32), "counts": counts}


def _list_keys(
    n_shards: int, by_source: bool, own: Batch, rows: Batch, scorer: ShardedScorer
) -> Mail:
    # A key of which the shard alone has more than a search reads is only counted. So a very common
    # value sends a few bytes from each shard.
    is_sent = own["counts"] <= scorer.entries_read
    ids = (np.sort(own["entries"][is_sent[own["places"]]]) & _ROW_MASK).astype(np.int32)
    offsets = offsets_of(own["counts"] * is_sent)
    keys = {"key": own["keys"], "count": own["counts"].astype(np.int32), "ids": (offsets, ids)}
    if by_source and len(own["keys"]):
        keys["sources"] = offsets, rows["source"][ids - rows["id"][0]]
    return addressed(keys, _shard_of(n_shards, own["keys"]))


def _count_keys(listed: Mail) -> Mail:
    if not listed:
        return {}
    keys = join({name: own[name] for name in ("key", "count")} for own in listed.values())
    inverse = np.unique(keys["key"], return_inverse=True)[1]
    totals = np.bincount(inverse, keys["count"]).astype(np.int32)[inverse]
    cuts = offsets_of([len(own["key"]) for own in listed.values()])[1:-1]
    return dict(zip(listed, np.split(totals, cuts), strict=True))


def _choose_keys(own: Batch, counted: Mail, scorer: ShardedScorer) -> Batch:
    """Add each entry's count in the whole table, and the keys whose other entries are read."""
    totals = np.concatenate([np.empty(0, np.int32), *counted.values()])
    counts, ids = totals[own["places"]].astype(np.int64), own["entries"] & _ROW_MASK
    order = np.argsort(ids.astype(np.int64) << 32 | counts, kind="stable")
    before = np.cumsum(counts[order]) - counts[order]
    is_read = before - before[ids.searchsorted(ids)] < scorer.entries_read
    is_wanted = np.zeros(len(totals), bool)
    is_wanted[own["places"][order[is_read]]] = True
    is_wanted &= (totals > own["counts"]) & (own["counts"] <= scorer.entries_read)
    return {"entries": own["entries"], "counts": counts, "wanted": own["keys"][is_wanted]}


def _ask_for_keys(n_shards: int, own: Batch) -> Mail:
    return addressed({"key": own["wanted"]}, _shard_of(n_shards, own["wanted"]))


def _find_entries(bounds: np.ndarray, listed: Mail, asked: Mail, scorer: ShardedScorer) -> Mail:
    """Return for each key that a shard asks for the rows just before and after its own."""
    if not asked:
        return {}
    index = join(listed.values())
    entries = _entries_of(index)
    order = np.argsort(entries)
    entries, mail = entries[order], {}
    for shard, request in asked.items():
        start, own_start, own_stop, stop = (
            entries.searchsorted((request["key"].astype(np.uint64) << _ROW_BITS) + np.uint64(row))
            for row in (0, bounds[shard], bounds[shard + 1], 2**32 - 1)
        )
        reach = np.where(stop - start > scorer.entries_read, scorer.entries_read // 2, stop - start)
        start, stop = np.maximum(start, own_start - reach), np.minimum(stop, own_stop + reach)
        starts = np.column_stack([start, own_stop]).ravel()
        sizes = np.column_stack([own_start - start, stop - own_stop])
        offsets, at = offsets_of(sizes.sum(axis=1)), order[expand_ranges(starts, sizes.ravel())]
        lists = {
            name: (offsets, index[name][1][at]) for name in ("ids", "sources") if name in index
        }
        mail[shard] = request | lists
    return mail


def _entries_of(keys: Batch) -> np.ndarray:
    offsets, ids = keys["ids"]
    high = np.repeat(keys["key"].astype(np.uint64) << _ROW_BITS, np.diff(offsets))
    return np.bitwise_or(high, ids.view(np.uint32), out=high)


def _shortlist(
    n_rows: int,
    by_source: bool,
    rows: Batch,
    scorer: ShardedScorer,
    chosen: np.ndarray,
    own: Batch,
    fetched: Mail,
) -> np.ndarray:
    """Return the ids on the shortlist of each chosen row, padded with -1."""
    if not len(chosen):
        return np.empty((0, 0), np.int64)
    entries = np.concatenate([own["entries"], *map(_entries_of, fetched.values())])
    first, sources, ids = int(rows["id"][0]), np.empty(0, np.int64), None
    if by_source:
        # The kernel finds a row's source by its number, so the rows at hand are numbered anew.
        ids = np.union1d(rows["id"], (entries & _ROW_MASK).astype(np.int64))
        sources = np.zeros(len(ids), np.int64)
        sources[ids.searchsorted(rows["id"])] = rows["source"]
        for keys in fetched.values():
            sources[ids.searchsorted(keys["ids"][1])] = keys["sources"][1]
        numbers = ids.searchsorted((entries & _ROW_MASK).astype(np.int64))
        entries = entries & ~_ROW_MASK | numbers.astype(np.uint64)
        first, chosen = int(ids.searchsorted(first)), ids.searchsorted(chosen)
    found = scorer.shortlists(rows["text"], first, sources, entries, chosen, own["counts"], n_rows)
    return found if ids is None else np.where(found < 0, -1, ids[found])


def _nearest(
    scorer: ShardedScorer, chosen: np.ndarray, found: np.ndarray, fetched: Mail
) -> tuple[Batch, np.ndarray]:
    if not len(chosen):
        return {"pair": np.empty(0, np.int64)}, np.empty((0, 2), np.float32)
    rows = join(fetched.values())
    ids = rows["id"]
    places = np.where(found < 0, -1, ids.searchsorted(found))
    (later, earlier), best = scorer.nearest(rows["text"], ids.searchsorted(chosen), places)
    return {"pair": pair_keys(ids[later], ids[earlier])}, best


def _distinct_pairs(mail: Mail) -> np.ndarray:
    return np.unique(join(mail.values())["pair"]) if mail else np.empty(0, np.int64)
