"""Find the earlier rows that share a key with an item.

For each key, every row points to the previous row with the same value. An item's matches are then
a walk down one chain, whose cost does not depend on the number of rows.
"""

from typing import NamedTuple

import numpy as np

from sklearn_sglove._runtime import kernel


class Index(NamedTuple):
    """For each key two arrays by position, negative where they point to no row; and the cap.

    The first holds the latest earlier row that matches the row as an item, and the second the
    latest earlier row that offers the same value.
    """

    chains: list[tuple[np.ndarray, np.ndarray]]
    cap: int

    def n_matches(self, items: np.ndarray) -> np.ndarray:
        """Return each item's number of matches. A row counts once for each key that it shares."""
        return np.sum([self._lengths(chain, items) for chain in self.chains], axis=0)

    def matches(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the index into `items` and the position of each match, with repeats."""
        owners, positions = [], []
        for heads, previous in self.chains:
            counts = self._lengths((heads, previous), items)
            owners.append(np.repeat(np.arange(len(items)), counts))
            positions.append(np.empty(len(owners[-1]), np.int64))
            _walk(heads[items], previous, self.cap, counts, positions[-1])
        return np.concatenate(owners), np.concatenate(positions)

    def _lengths(self, chain: tuple[np.ndarray, np.ndarray], items: np.ndarray) -> np.ndarray:
        counts = np.empty(len(items), np.int64)
        _walk(chain[0][items], chain[1], self.cap, counts, np.empty(0, np.int64))
        return counts


@kernel
def _walk(
    heads: np.ndarray, previous: np.ndarray, cap: int, counts: np.ndarray, found: np.ndarray
) -> None:
    """Count at most `cap` rows down from each head, and list them if there is room in `found`."""
    n = 0
    for k in range(len(heads)):
        position, counts[k] = heads[k], 0
        while position >= 0 and counts[k] < cap:
            if n < len(found):
                found[n] = position
            n += 1
            counts[k] += 1
            position = previous[position]
