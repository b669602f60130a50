"""Decide which pairs of rows are compared, and hand them out a bounded batch at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sklearn_sglove.linking._candidates import Index

# Feature values in one batch: 8 MB, which outweighs the cost of a call and still fits in cache.
BATCH_VALUES = 2**21
# All pairs among 100,000 rows, which take minutes. Ten times the rows would take most of a day.
MAX_ROWS_COMPARED = 100_000


class Batch(NamedTuple):
    """Items, and for item ``k`` its rising ``antecedents[offsets[k]:offsets[k + 1]]``."""

    items: np.ndarray
    offsets: np.ndarray
    antecedents: np.ndarray

    def pair_items(self) -> np.ndarray:
        """Return the item of each pair."""
        return np.repeat(self.items, self.offsets[1:] - self.offsets[:-1])

    def owners(self) -> np.ndarray:
        """Return the index into `items` of each pair."""
        return np.repeat(np.arange(len(self.items)), self.offsets[1:] - self.offsets[:-1])

    def keep(self, mask: np.ndarray) -> "Batch":
        """Return the same items with only the pairs that `mask` selects."""
        kept_before = np.concatenate([[0], np.cumsum(mask)])
        return Batch(self.items, kept_before[self.offsets], self.antecedents[mask])


class Reach(NamedTuple):
    """The earlier rows that an item is compared with.

    They are the last `window` rows before it, from position `first` on, and its matches in
    the index, if there is one. Items at or past position `end` all stand at `end`, and so do not
    see each other.
    """

    window: int | None
    first: int
    end: int
    matching: Index | None = None

    def _ranges(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        stops = np.minimum(items, self.end)
        counts = stops - self.first
        if self.window is None:
            return stops, counts if self.matching is None else np.zeros_like(counts)
        return stops, np.minimum(counts, self.window)

    def split(self, items: np.ndarray, max_pairs: int) -> Iterator[np.ndarray]:
        """Yield runs of `items` that have at most `max_pairs` pairs, or are a single item."""
        counts = self._ranges(items)[1]
        if self.matching is not None:
            # An item without a match costs something too.
            counts = counts + self.matching.n_matches(items) + 1
        ends = np.cumsum(counts)
        start = 0
        while start < len(items):
            done = ends[start - 1] if start else 0
            stop = max(int(ends.searchsorted(done + max_pairs, side="right")), start + 1)
            yield items[start:stop]
            start = stop

    def batch(self, items: np.ndarray) -> Batch:
        """List the antecedents of `items`."""
        stops, counts = self._ranges(items)
        offsets = np.zeros(len(items) + 1, dtype=np.int64)
        np.cumsum(counts, out=offsets[1:])
        antecedents = np.repeat(stops - offsets[1:], counts)
        antecedents += np.arange(offsets[-1])
        batch = Batch(items, offsets, antecedents)
        if self.matching is None:
            return batch
        owners, positions = self.matching.matches(items)
        span = self.end + 1
        keys = np.concatenate([batch.owners() * span + antecedents, owners * span + positions])
        keys.sort()
        keys = keys[np.diff(keys, prepend=-1) != 0]
        return Batch(items, keys.searchsorted(np.arange(len(items) + 1) * span), keys % span)


def pairs_per_batch(n_outputs: int) -> int:
    """Return how many pairs make a batch, where each has `n_outputs` feature values."""
    # Positions and scores take as much room as eight more features.
    return max(BATCH_VALUES // (n_outputs + 8), 1)


def check_size(n_rows: int, window: int | None, is_indexed: bool) -> None:
    """Refuse a document whose pairs are too many to finish."""
    compared = min(n_rows, window or (0 if is_indexed else n_rows))
    if compared > MAX_ROWS_COMPARED:
        raise ValueError(
            f"One document has {n_rows:,} rows, and window={window} compares each with more "
            f"than {MAX_ROWS_COMPARED:,} earlier ones. Set a `window`, such as window=100; or "
            "`candidates`, such as [pairs.Same('postcode')]; or split the rows with `groups`."
        )
