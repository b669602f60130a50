"""The graph of plausible links, which shows a pair its rivals and the neighbours that it shares."""

from dataclasses import dataclass, field, replace

import numpy as np

from sklearn_sglove._runtime import Growing, empty, inlined, kernel
from sklearn_sglove.pairs._key_index import (
    KeyIndex,
    as_int,
    entry,
    find_entries,
    is_among,
    mix,
    row_of,
)

IMPLAUSIBLE = -7.0
"""A pair whose first log-odds are below this is no link, and is not scored again."""
N_PASSES = 2
"""How often a pair is scored again, each time in view of the last scores of the links near it."""
N_GRAPH_INPUTS = 20
_N_SIDE = 7
# Of a row with more links than this, the latest are read.
MAX_LINKS = 128
_NO_ROWS = np.empty(0, np.int64)


@dataclass(frozen=True)
class View:
    """What pairs may see of a graph.

    Rows of one *kind* are copies of each other, and no rivals. `sources` has 0 for none. The first
    `n_whole` rows came as a whole table, and see each other. Any other item sees the links up to
    its own, but of the rows from `detached` on, none sees another.
    """

    kinds: np.ndarray
    sources: np.ndarray
    n_whole: int
    detached: int
    removed: np.ndarray = field(default_factory=lambda: _NO_ROWS)


@dataclass(frozen=True)
class LinkGraph:
    """Links in rising order of their later and earlier rows, with their log-odds at each pass."""

    later: Growing = field(default_factory=lambda: Growing(np.empty(0, np.int32)))
    earlier: Growing = field(default_factory=lambda: Growing(np.empty(0, np.int32)))
    scores: Growing = field(default_factory=lambda: Growing(np.empty((0, N_PASSES), np.float32)))
    index: KeyIndex = field(default_factory=KeyIndex)
    """From a row to its links."""

    def extended(self, later: np.ndarray, earlier: np.ndarray, scores: np.ndarray) -> "LinkGraph":
        """Return the graph with the links of later rows."""
        if not len(later):
            return self
        later, earlier = later.astype(np.int32), earlier.astype(np.int32)
        return replace(
            self,
            later=self.later.extended(later),
            earlier=self.earlier.extended(earlier),
            scores=self.scores.extended(scores),
            index=self.index.extended(_entries(later, earlier, len(self.later.values))),
        )

    def inputs(
        self, view: View, items: np.ndarray, antecedents: np.ndarray, scores: np.ndarray, step: int
    ) -> np.ndarray:
        """Return what the links around some pairs say at one pass, given the pairs' own scores."""
        later = self.later.values
        limits = later.searchsorted(np.maximum(items, view.n_whole - 1).astype(np.int32), "right")
        n_shared = int(later.searchsorted(np.int32(view.detached)))
        links = self.index, later, self.earlier.values, self.scores.values, step
        rows = view.kinds, view.sources, view.removed, view.n_whole
        out = np.empty((len(items), N_GRAPH_INPUTS), np.float32)
        _graph_inputs(*links, *rows, items, antecedents, scores, limits, n_shared, out)
        return out


@kernel
def _entries(later: np.ndarray, earlier: np.ndarray, first: int) -> np.ndarray:
    entries = empty(2 * len(later), np.uint64)
    for k in range(len(later)):
        entries[2 * k] = entry(mix(as_int(later[k])), first + k)
        entries[2 * k + 1] = entry(mix(as_int(earlier[k])), first + k)
    return entries


@kernel
def _graph_inputs(
    index: KeyIndex,
    later: np.ndarray,
    earlier: np.ndarray,
    link_scores: np.ndarray,
    step: int,
    kinds: np.ndarray,
    sources: np.ndarray,
    removed: np.ndarray,
    n_whole: int,
    items: np.ndarray,
    antecedents: np.ndarray,
    scores: np.ndarray,
    limits: np.ndarray,
    n_shared: int,
    out: np.ndarray,
) -> None:
    # Each side's neighbours in falling order, ended by -1, with the log-odds and odds of the links.
    others, links = empty((2, MAX_LINKS + 1), np.int64), empty((2, MAX_LINKS, 2))
    sides = empty((2, _N_SIDE))
    for pair in range(len(items)):
        i, j, score = items[pair], antecedents[pair], scores[pair]
        for side in range(2):
            row, n = j if side else i, 0
            limit = min(limits[pair], n_shared) if side else limits[pair]
            for run in range(index.n_runs - 1, -1, -1):
                entries = index.entries[run]
                low, high = find_entries(entries, index.starts[run], mix(row), limit)
                for at in range(high - 1, low - 1, -1):
                    link = row_of(entries[at])
                    other = later[link] + as_int(earlier[link]) - row
                    if n == MAX_LINKS:
                        break
                    is_copy = kinds[other] == kinds[i] or kinds[other] == kinds[j]
                    if not (is_copy or is_among(other, removed)):
                        others[side, n], links[side, n, 0] = other, link_scores[link, step]
                        links[side, n, 1] = np.exp(link_scores[link, step])
                        n += 1
            others[side, n] = -1

        shared, bridge = 0.0, IMPLAUSIBLE
        for side in range(2):
            rival, unshared, total, odds = IMPLAUSIBLE, IMPLAUSIBLE, 0.0, 1 + np.exp(score)
            source, k, at = sources[i if side else j], 0, 0
            while others[side, k] >= 0:
                other = others[side, k]
                own, own_odds, theirs = links[side, k, 0], links[side, k, 1], IMPLAUSIBLE
                while others[1 - side, at] > other:
                    at += 1
                if others[1 - side, at] == other:
                    theirs, their_odds = links[1 - side, at, 0], links[1 - side, at, 1]
                    shared += own_odds * their_odds / ((1 + own_odds) * (1 + their_odds)) / 2
                    bridge = max(bridge, min(own, theirs))
                rival, unshared = max(rival, own), max(unshared, min(own, -theirs))
                total += own_odds / (1 + own_odds)
                odds += own_odds * (source != 0 and sources[other] == source)
                k += 1
            sides[side, 0], sides[side, 1] = rival / 6, _squash(score - rival)
            sides[side, 2], sides[side, 3] = unshared / 6, _squash(score - unshared)
            sides[side, 4], sides[side, 5] = _squash(2 * rival), np.log1p(total)
            sides[side, 6] = (score - np.log(odds)) / 6

        # First comes the row that is being looked up, or else the one with the weaker rival.
        first = int(sides[0, 0] > sides[1, 0]) if i < n_whole else 0
        if (sources[i] == 0) != (sources[j] == 0):
            first = int(sources[j] == 0)
        for k in range(_N_SIDE):
            out[pair, k], out[pair, _N_SIDE + k] = sides[first, k], sides[1 - first, k]
        rest = out[pair, 2 * _N_SIDE :]
        rest[0], rest[1], rest[2] = score / 6, _squash(2 * score), bridge / 6
        rest[3] = np.log1p(shared)
        rest[4] = shared / (np.expm1(min(sides[0, 5], sides[1, 5])) + 0.5)
        rest[5] = shared / (np.expm1(max(sides[0, 5], sides[1, 5])) + 0.5)


@inlined
def _squash(difference: float) -> float:
    return difference / np.sqrt(9 + difference * difference)
