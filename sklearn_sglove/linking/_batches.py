"""Decide which pairs of rows are compared, and hand them out a bounded batch at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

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

    def keep(self, mask: np.ndarray) -> "Batch":
        """Return the same items with only the pairs that `mask` selects."""
        kept_before = np.concatenate([[0], np.cumsum(mask)])
        return Batch(self.items, kept_before[self.offsets], self.antecedents[mask])


class Reach(NamedTuple):
    """The earlier rows that an item is compared with.

    They are the last `window` rows before it, from position `first` on. Items at or past
    position `end` all stand at `end`, and so do not see each other.
    """

    window: int | None
    first: int
    end: int

    def _ranges(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        stops = np.minimum(items, self.end)
        counts = stops - self.first
        return stops, counts if self.window is None else np.minimum(counts, self.window)

    def split(self, items: np.ndarray, max_pairs: int) -> Iterator[np.ndarray]:
        """Yield runs of `items` that have at most `max_pairs` pairs, or are a single item."""
        ends = np.cumsum(self._ranges(items)[1])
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
        return Batch(items, offsets, antecedents)


def pairs_per_batch(n_outputs: int) -> int:
    """Return how many pairs make a batch, where each has `n_outputs` feature values."""
    # Positions and scores take as much room as eight more features.
    return max(BATCH_VALUES // (n_outputs + 8), 1)


def check_size(n_rows: int, window: int | None) -> None:
    """Refuse a document whose pairs are too many to finish."""
    if n_rows > MAX_ROWS_COMPARED and (window is None or window > MAX_ROWS_COMPARED):
        raise ValueError(
            f"One document has {n_rows:,} rows, and window={window} compares each with more "
            f"than {MAX_ROWS_COMPARED:,} earlier ones. Limit the candidates for a link with a "
            "`window`, such as window=100, or split the rows into documents with `groups`."
        )
