"""Find the rows with the highest cosines, for any number of queries and in bounded memory.

A matrix product gives approximate cosines, from which each query keeps a shortlist. Its rounding
depends on the shapes of the matrices, so the shortlist is scored again pair by pair. A query then
has the same answer alone as among others.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, product
from numbers import Integral

import numpy as np
from sklearn.utils import check_scalar

from sklearn_sglove._runtime import full, inlined, kernel, zeros
from sklearn_sglove.embedding._linalg import unit_rows

# Cosines are computed in square tiles of this side. With few queries, a tile is flatter and wider.
_TILE_SIZE = 768
_MAX_TILE_WIDTH = 1 << 15
# Heaps beat a partition from this many cosines on, if they keep at most this share of them.
_MIN_HEAP_COSINES = 1 << 18
_MAX_HEAP_SHARE = 1 / 200
# Rows that are shortlisted beyond those needed, in case rounding has changed the order.
_SPARE = 2


def check_topn(topn: int) -> None:
    """Refuse a number of results that is no positive integer."""
    check_scalar(topn, "topn", Integral, min_val=1)


def nearest(
    vectors: np.ndarray,
    norms: np.ndarray,
    queries: np.ndarray,
    excluded: Sequence[Sequence[int]] | np.ndarray,
    topn: int,
    among: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `topn` nearest rows of each query, and their cosines. Ties go to the first row.

    `excluded` lists for each query the rows that it must not get, and `among` the only rows to
    search. An answer that is too short is padded with -1 and minus infinity. If `queries` is
    `vectors`, each cosine is computed once for both of its rows.
    """
    check_topn(topn)
    n_candidates = len(vectors if among is None else among)
    topn = min(topn, n_candidates)
    rows = np.full((len(queries), topn), -1)
    cosines = np.full(rows.shape, -np.inf, np.float32)
    rounding_error = 2 * (vectors.shape[1] + 4) * float(np.finfo(np.float32).eps)
    pending = np.arange(len(queries) if topn else 0)
    size = min(topn + max(map(len, excluded), default=0) + _SPARE, n_candidates)
    is_symmetric = queries is vectors and among is None
    while len(pending):
        tied = []
        shortlists = _shortlists(vectors, norms, among, queries, pending, size, is_symmetric)
        for batch, units, found, lowest in shortlists:
            is_zero = np.count_nonzero(units, axis=1) == 0
            scores = _exact_cosines(units, vectors, norms, found)
            scores[is_zero[:, None] | _is_in(found, [excluded[k] for k in batch])] = -np.inf
            best = np.arange(len(batch))[:, None], np.lexsort((found, -scores))[:, :topn]
            rows[batch], cosines[batch] = found[best], scores[best]
            tied.append(batch[~is_zero & (cosines[batch, -1] - lowest <= rounding_error)])
        if size == n_candidates:
            break
        # If an answer ends in a tie with the end of its shortlist, a row outside may belong in it.
        pending, size, is_symmetric = np.concatenate(tied), min(4 * size, n_candidates), False
    rows[cosines == -np.inf] = -1
    return rows, cosines


def _shortlists(
    vectors: np.ndarray,
    norms: np.ndarray,
    among: np.ndarray | None,
    queries: np.ndarray,
    pending: np.ndarray,
    size: int,
    is_symmetric: bool,
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
    """Yield batches of the `pending` queries, with each query's unit vector and shortlist.

    A shortlist is the `size` rows with the highest approximate cosines. The last array has the
    lowest of those cosines.
    """
    n_candidates = len(vectors if among is None else among)
    use_heaps = (
        len(pending) > 1
        and len(pending) * n_candidates >= _MIN_HEAP_COSINES
        and size <= _MAX_HEAP_SHARE * n_candidates
    )
    is_symmetric &= use_heaps
    # Without heaps, all cosines of a batch are held at once, and partitioned.
    height = min(_TILE_SIZE if use_heaps else max(_TILE_SIZE**2 // n_candidates, 1), len(pending))
    width = height if is_symmetric else min(_TILE_SIZE**2 // height, _MAX_TILE_WIDTH)
    buffer = np.empty(height * min(width, n_candidates), np.float32)

    def tiles(units: np.ndarray, first: int) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Yield each tile's first column, its dot products, and each column's inverse norm."""
        for left in range(first, n_candidates, width):
            rows = slice(left, left + width) if among is None else among[left : left + width]
            scales = 1 / np.maximum(norms[rows], np.finfo(np.float32).tiny)
            dots = buffer[: len(units) * len(scales)].reshape(len(units), -1)
            yield left, np.matmul(units, vectors[rows].T, out=dots), scales

    def empty_heaps(n: int) -> tuple[np.ndarray, np.ndarray]:
        return np.full((n, size), -1, np.int32), np.full((n, size), -np.inf, np.float32)

    all_heaps = empty_heaps(len(pending)) if is_symmetric else None
    for first in range(0, len(pending), height):
        batch = pending[first : first + height]
        units = unit_rows(queries[batch])
        if use_heaps:
            # In a symmetric search, earlier batches have offered the tiles left of the diagonal.
            top, heaps = (first, all_heaps) if all_heaps else (0, empty_heaps(len(batch)))
            for left, dots, scales in tiles(units, top):
                _offer_tile(dots, scales, top, left, is_symmetric and left > top, *heaps)
            found, lowest = heaps[0][top : top + len(batch)], heaps[1][top : top + len(batch), 0]
        else:
            cosines = np.hstack([dots * scales for _, dots, scales in tiles(units, 0)])
            found = np.argpartition(cosines, -size)[:, -size:]
            lowest = cosines[np.arange(len(batch)), found[:, 0]]
        yield batch, units, found if among is None else among[found], lowest


def _exact_cosines(
    units: np.ndarray, vectors: np.ndarray, norms: np.ndarray, found: np.ndarray
) -> np.ndarray:
    """Return the cosine of each unit vector with each of its `found` rows, whatever the batch."""
    dots, units = np.empty(found.shape), units.astype(np.float64)
    # In chunks that stay in the processor's cache.
    width = max((1 << 16) // vectors.shape[1], 1)
    height = max(width // found.shape[1], 1)
    for top, left in product(range(0, len(found), height), range(0, found.shape[1], width)):
        chunk = slice(top, top + height), slice(left, left + width)
        others = vectors.take(found[chunk], axis=0).astype(np.float64)
        dots[chunk] = np.einsum("ij,ikj->ik", units[chunk[0]], others)
    dots /= np.where(norms[found] > 0, norms[found], 1)
    return np.clip(dots, -1, 1).astype(np.float32)


def _is_in(found: np.ndarray, lists: list[Sequence[int]]) -> np.ndarray:
    """Tell whether each entry of `found` is in the list that belongs to its row."""
    offsets = np.arange(len(found), dtype=np.int64) << 32
    listed = np.fromiter(chain.from_iterable(lists), np.int64)
    listed += np.repeat(offsets, list(map(len, lists)))
    return np.isin(found + offsets[:, None], listed, kind="sort")


@kernel
def _offer_tile(
    dots: np.ndarray,
    scales: np.ndarray,
    top: int,
    left: int,
    to_columns: bool,
    found: np.ndarray,
    cosines: np.ndarray,
) -> None:
    """Offer ``dots[i, j] * scales[j]`` to heap ``top + i``, and if `to_columns` to ``left + j``."""
    height, width = dots.shape
    floors = full(width, np.inf, np.float32)
    if to_columns:
        for j in range(width):
            floors[j] = cosines[left + j, 0]
    # Few cosines enter a heap. A loop without branches flags them, and the flags are then skipped
    # eight at a time.
    flags = zeros((width + 7) // 8 * 8, np.uint8)
    eights = flags.view(np.uint64)
    for i in range(height):
        floor = cosines[top + i, 0]
        for j in range(width):
            cosine = dots[i, j] * scales[j]
            flags[j] = (cosine > floor) | (cosine > floors[j])
        for eight in range(len(eights)):
            if eights[eight] == 0:
                continue
            for j in range(8 * eight, 8 * eight + 8):
                if not flags[j]:
                    continue
                cosine = dots[i, j] * scales[j]
                if cosine > cosines[top + i, 0]:
                    _replace_lowest(found, cosines, top + i, found.shape[1], left + j, cosine)
                if cosine > floors[j]:
                    _replace_lowest(found, cosines, left + j, found.shape[1], top + i, cosine)
                    floors[j] = cosines[left + j, 0]


@inlined
def _replace_lowest(
    ids: np.ndarray, scores: np.ndarray, heap: int, size: int, new_id: int, score: float
) -> None:
    """Replace the root of the min-heap ``scores[heap, :size]``. In a tie, the later id is lower."""
    at = 0
    while 2 * at + 1 < size:
        left, right = 2 * at + 1, min(2 * at + 2, size - 1)
        a, b = scores[heap, left], scores[heap, right]
        child = left + ((b < a) | ((b == a) & (ids[heap, right] > ids[heap, left])))
        if score < min(a, b) or (score == min(a, b) and new_id > ids[heap, child]):
            break
        ids[heap, at], scores[heap, at] = ids[heap, child], scores[heap, child]
        at = child
    ids[heap, at], scores[heap, at] = new_id, score
