"""Decide which pairs of rows are compared, and hand them out a bounded batch at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from sklearn_sglove._runtime import expand_ranges, offsets_of, warn
from sklearn_sglove._storage import Maybe, Stored, require, stored
from sklearn_sglove.linking._stream._state import REMOVED, StreamState
from sklearn_sglove.pairs import FeatureSet

# Feature values in one batch: 8 MB, which outweighs the cost of a call and still fits in cache.
BATCH_VALUES = 2**21
# All pairs among 100,000 rows, which take minutes. Ten times the rows would take most of a day.
MAX_ROWS_COMPARED = 100_000
# The default cap. A user who sets a lower one wants only the latest matches, so is not warned.
_LEAST_CAP_TO_WARN = 50


class PairBatch(NamedTuple):
    """Items, and for item ``k`` its rising ``antecedents[offsets[k]:offsets[k + 1]]``."""

    items: np.ndarray
    offsets: np.ndarray
    antecedents: np.ndarray

    def pair_items(self) -> np.ndarray:
        """Return the item of each pair."""
        return np.repeat(self.items, self.offsets[1:] - self.offsets[:-1])

    def keep(self, mask: np.ndarray) -> "PairBatch":
        """Return the same items with only the pairs that `mask` selects."""
        kept_before = offsets_of(mask)
        return PairBatch(self.items, kept_before[self.offsets], self.antecedents[mask])

    def with_only(self, antecedents: np.ndarray) -> "PairBatch":
        """Return the batch in which each item has just the antecedent beside it, if not -1."""
        is_given = antecedents >= 0
        rest = self.keep(~is_given.repeat(np.diff(self.offsets)))
        found = np.insert(rest.antecedents, rest.offsets[:-1][is_given], antecedents[is_given])
        return PairBatch(self.items, rest.offsets + offsets_of(is_given), found)


@stored("Candidates")
@dataclass(frozen=True, eq=False)
class Candidates(Stored):
    """A row is compared with the `window` rows before it, and with `cap` matches of each rule.

    Without either, it is compared with all rows before it.
    """

    window: int | None
    rules: FeatureSet
    cap: int

    _fields: ClassVar[dict[str, Any]] = {"window": Maybe(int), "rules": FeatureSet, "cap": int}

    def _complete(self) -> None:
        is_window = self.window is None or 0 < self.window <= 2**62
        require(is_window and 0 < self.cap <= MAX_ROWS_COMPARED, "the window or cap is impossible")

    @property
    def horizon(self) -> int | None:
        """How far back a row can reach, if there is a bound. A rule's match may be of any age."""
        return None if self.rules else self.window

    def lister(self, state: StreamState, n_outputs: int, end: int | None) -> "PairLister":
        """Return what the rows of a stream are compared with; see `PairLister` for `end`."""
        return PairLister(
            self.window,
            state.first,
            len(state) if end is None else end,
            [state.rows.stores_of(rule)[0] for rule in self.rules.features],
            self.cap,
            pairs_per_batch(n_outputs),
            state.clusters.labels if state.clusters.has_removed else None,
        )

    def cut_rules(self, state: StreamState, items: np.ndarray, end: int | None = None) -> set[int]:
        """Return the numbers of the rules whose matches of `items` are not all compared.

        Only rules that match on a key count, and none does under a cap that was lowered.
        """
        if not self.rules or self.cap < _LEAST_CAP_TO_WARN:
            return set()
        floors = np.minimum(items, len(state) if end is None else end) - (self.window or 0)
        indexes = (state.rows.stores_of(rule)[0] for rule in self.rules.features)
        return {
            number
            for number, index in enumerate(indexes)
            if index.is_cut(items - state.first, self.cap, floors - state.first)
        }

    def warn_of_cuts(self, cuts: Iterable[set[int]]) -> None:
        """Give one warning for all the rules in some results of `cut_rules`."""
        rules: list[Any] = [self.rules.features[k] for k in sorted(set().union(*cuts))]
        names = [f"Same({r.a!r}{'' if r.b is None else f', {r.b!r}'})" for r in rules]
        if names:
            # The text names no row, so that Python shows it once and not at each add of a stream.
            warn(
                f"max_candidates={self.cap} cuts the matches of {' and '.join(names)}: more rows "
                "share one value, and only the latest are compared, so duplicates may be missed. "
                "Use a narrower key, such as Same(['postcode', 'surname']), or add Nearest(). In "
                "LeftLinkClusterer you can also raise max_candidates. If the latest rows are "
                f"enough, set it below {_LEAST_CAP_TO_WARN}, or call "
                "warnings.filterwarnings('ignore', 'max_candidates')."
            )


class PairLister(NamedTuple):
    """Lists the candidates of a stream's rows, from position `first` on.

    Items at or past position `end` all stand at `end`, and so do not see each other.
    """

    window: int | None
    first: int
    end: int
    indexes: list[Any]
    cap: int
    max_pairs: int
    labels: np.ndarray | None = None
    """The rows' labels, where some rows are to be left out because they were removed."""

    def _ranges(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        stops = np.minimum(items, self.end)
        counts = stops - self.first
        if self.window is None:
            return stops, np.zeros_like(counts) if self.indexes else counts
        return stops, np.minimum(counts, self.window)

    def n_pairs(self, items: np.ndarray) -> np.ndarray:
        """Return each item's number of pairs. One that several rules find counts for each."""
        matches = (index.n_matches(items - self.first, self.cap) for index in self.indexes)
        return sum(matches, self._ranges(items)[1])

    def split(self, items: np.ndarray) -> Iterator[np.ndarray]:
        """Yield runs of `items` that have at most `max_pairs` pairs, or are a single item."""
        if len(items) == 1:
            yield items
            return
        # An item without a match costs something too.
        ends = np.cumsum(self.n_pairs(items) + bool(self.indexes))
        start = 0
        while start < len(items):
            done = ends[start - 1] if start else 0
            stop = max(int(ends.searchsorted(done + self.max_pairs, side="right")), start + 1)
            yield items[start:stop]
            start = stop

    def batch(self, items: np.ndarray) -> PairBatch:
        """List the antecedents of `items`."""
        batch = self._batch(items)
        if self.labels is None:
            return batch
        return batch.keep(self.labels[batch.antecedents - self.first] != REMOVED)

    def _batch(self, items: np.ndarray) -> PairBatch:
        stops, counts = self._ranges(items)
        antecedents = expand_ranges(stops - counts, counts)
        if not self.indexes:
            return PairBatch(items, offsets_of(counts), antecedents)
        span = self.end + 1
        bases = np.arange(len(items) + 1, dtype=np.int64) * span
        found = [index.matches(items - self.first, self.cap) for index in self.indexes]
        keys = np.concatenate(
            [np.repeat(bases[:-1], counts) + antecedents]
            + [np.repeat(bases[:-1] + self.first, n) + matches for n, matches in found]
        )
        keys.sort()
        keys = keys[np.diff(keys, prepend=-1) != 0]
        return PairBatch(items, keys.searchsorted(bases), keys % span)


def pairs_per_batch(n_outputs: int) -> int:
    """Return how many pairs make a batch, where each has `n_outputs` feature values."""
    # Positions and scores take as much room as eight more features.
    return max(BATCH_VALUES // (n_outputs + 8), 1)


def check_size(n_rows: int, window: int | None, has_rules: bool) -> None:
    """Refuse a group whose pairs are too many to finish."""
    compared = min(n_rows, window or (0 if has_rules else n_rows))
    if compared > MAX_ROWS_COMPARED:
        raise ValueError(
            f"One group has {n_rows:,} rows, and window={window} compares each with more "
            f"than {MAX_ROWS_COMPARED:,} earlier ones. Set a `window`, such as window=100; or "
            "`candidates`, such as [pairs.Same('postcode')]; or split the rows with `groups`."
        )
