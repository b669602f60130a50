"""Read a user's answers about pairs of rows, check them, and make clusters obey them.

An answer is a *true pair*, whose rows are one thing, or a *false pair*. With the given ids, answers
say which rows must share a cluster (`required_clusters`) and which clusters `must_differ`. Clusters
that go against them are put together anew by `_rebuild`, both in a fit and in a running stream.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse.csgraph import connected_components

from sklearn_sglove._runtime import first_copies, pair_keys, warn
from sklearn_sglove._tables import Table, cells, factorize, is_dask_table
from sklearn_sglove.linking._stream._candidates import pairs_per_batch
from sklearn_sglove.linking._stream._cannot_link import forbidden_pairs
from sklearn_sglove.linking._stream._corrections import check_held, merge, relabel
from sklearn_sglove.linking._stream._decoding import LinkRecorder
from sklearn_sglove.linking._stream._engine import Engine
from sklearn_sglove.linking._stream._state import StreamState
from sklearn_sglove.pairs import FeatureSet

Pairs = tuple[np.ndarray, np.ndarray]

# True pairs join two clusters if they reach this share of their density inside clusters.
_MIN_RELATIVE_DENSITY = 0.75


class Answers(NamedTuple):
    """Pairs of rows, the later first, and whether each pair is one thing."""

    later: np.ndarray
    earlier: np.ndarray
    same: np.ndarray

    @classmethod
    def from_triples(cls, triples: Iterable[tuple[int, int, bool]] = ()) -> "Answers":
        """Return the answers ``(position, position, same)``, in the order given."""
        a, b, same = np.array(list(triples), np.int64).reshape(-1, 3).T
        return cls(np.maximum(a, b), np.minimum(a, b), same > 0)

    @classmethod
    def from_array(cls, stored: np.ndarray) -> "Answers":
        """Return the answers that ``np.array(answers)`` holds."""
        return cls(stored[0], stored[1], stored[2] > 0)

    def take(self, which: np.ndarray) -> "Answers":
        """Return the answers that a mask or some indices select."""
        return Answers(*(array[which] for array in self))

    def where(self, same: bool) -> Pairs:
        """Return the true pairs, or the false pairs."""
        return self.later[self.same == same], self.earlier[self.same == same]

    def shifted(self, offset: int) -> "Answers":
        """Return the answers with `offset` added to every position."""
        return Answers(self.later + offset, self.earlier + offset, self.same)

    def moved(self, places: np.ndarray) -> "Answers":
        """Return the answers after row ``k`` has moved to ``places[k]``, in the new order."""
        a, b = places[self.later], places[self.earlier]
        later, earlier = np.maximum(a, b), np.minimum(a, b)
        return Answers(later, earlier, self.same).take(np.lexsort((earlier, later)))

    def broken_in(self, state: StreamState) -> np.ndarray:
        """Tell which answers the labels of a stream go against."""
        labels, first = state.clusters.labels, state.first
        return (labels[self.later - first] == labels[self.earlier - first]) != self.same

    def separate(self, labels: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Tell for each pair of clusters whether a false pair has one row in each."""
        return np.isin(pair_keys(a, b), pair_keys(*(labels[rows] for rows in self.where(False))))


def read_known_pairs(known_pairs: Any, n_rows: int) -> Answers:
    """Check a user's `known_pairs`. Of two answers for one pair, the last holds."""
    found: dict[tuple[int, int], bool] = {}
    for number, entry in enumerate(_entries(known_pairs)):
        is_triple = isinstance(entry, tuple | list | np.ndarray) and len(entry) == 3
        if not (is_triple and all(map(_is_whole, entry[:2])) and _is_answer(entry[2])):
            raise ValueError(
                f"known_pairs must hold (position, position, same), such as (3, 17, True), but "
                f"entry {number} is {entry!r:.60}."
            )
        earlier, later = sorted(map(int, entry[:2]))
        if not 0 <= earlier < later < n_rows:
            raise ValueError(
                f"Entry {number} of known_pairs names rows {earlier} and {later}. It needs two "
                f"different positions in X, from 0 to {n_rows - 1}; a frame's index plays no part."
            )
        found[later, earlier] = bool(entry[2])
    return Answers.from_triples((*pair, same) for pair, same in found.items())


def _entries(known_pairs: Any) -> Iterable[Any]:
    if is_dask_table(known_pairs):
        raise TypeError("known_pairs must be in memory. Pass known_pairs.compute().")
    if known_pairs is None or getattr(known_pairs, "shape", (1,))[0] == 0:
        return ()
    if not hasattr(known_pairs, "columns"):
        return known_pairs if isinstance(known_pairs, Iterable) else [known_pairs]
    table = Table.read(known_pairs)
    return zip(*(cells(table.column(k)) for k in range(table.n_columns)), strict=True)


def _is_whole(value: Any) -> bool:
    is_integer = isinstance(value, Integral) and not isinstance(value, bool)
    return is_integer or (isinstance(value, float) and value.is_integer())


def _is_answer(value: Any) -> bool:
    return isinstance(value, Integral | float | np.bool_) and value in (0, 1)


def components(n_rows: int, pairs: Pairs) -> np.ndarray:
    """Return for each row the first row that the pairs connect it to."""
    graph = sparse.coo_matrix((np.ones(len(pairs[0]), bool), pairs), shape=(n_rows, n_rows))
    n_found, found = connected_components(graph, directed=False)
    firsts = np.full(n_found, n_rows, np.int64)
    np.minimum.at(firsts, found, np.arange(n_rows))
    return firsts[found]


def required_clusters(answers: Answers, ids: np.ndarray) -> np.ndarray:
    """Return for each row the first row that true pairs and equal ids join it to.

    `ids` has an integer for each row, or -1 where it has none.
    """
    labelled = np.flatnonzero(ids >= 0)
    later, earlier = answers.where(True)
    chains = np.append(labelled, later), np.append(labelled[first_copies(ids[labelled])], earlier)
    return components(len(ids), chains)


def must_differ(
    answers: Answers, has_id: np.ndarray, labels: np.ndarray, a: np.ndarray, b: np.ndarray
) -> np.ndarray:
    """Tell which pairs of clusters a false pair keeps apart, or an id in each of the two."""
    n_ids = np.bincount(labels, has_id)
    return (n_ids[a] * n_ids[b] > 0) | answers.separate(labels, a, b)


def find_contradiction(answers: Answers, ids: np.ndarray) -> int | None:
    """Return the index of an answer that cannot hold together with the others and the ids.

    It is the last true pair in a chain that joins two different ids. Without such a chain, it is
    the last false pair whose rows are joined. `ids` is as in `required_clusters`.
    """
    if not len(answers.same):
        return None
    clusters, later, earlier = required_clusters(answers, ids), answers.later, answers.earlier
    values, first = np.unique(ids, return_index=True)
    n_ids = np.bincount(clusters[first[values >= 0]], minlength=len(ids))
    repeats_ids = (ids[later] == ids[earlier]) & (ids[later] >= 0)
    joins_ids = answers.same & (n_ids[clusters[later]] > 1) & ~repeats_ids
    is_joined = ~answers.same & (clusters[later] == clusters[earlier])
    found = np.flatnonzero(joins_ids if joins_ids.any() else is_joined)
    return int(found[-1]) if len(found) else None


def check_known_pairs(answers: Answers, ids: np.ndarray, given: Answers | None = None) -> None:
    """Refuse true pairs that join two ids, and warn of a false pair that cannot be obeyed.

    If the rows have been numbered anew, the message names them as in the `given` answers.
    """
    if (k := find_contradiction(answers, ids)) is None:
        return
    given = answers if given is None else given
    rows = f"rows {given.earlier[k]} and {given.later[k]}"
    if answers.same[k]:
        raise ValueError(
            f"known_pairs joins {rows}, and with them rows that have different ids in y. Make the "
            "two agree."
        )
    warn(
        f"known_pairs says that {rows} differ, but other pairs or y join them. They stay together; "
        "check those answers."
    )


def place_with_answers(
    engine: Engine, draft: StreamState, start: int, answers: Answers, n_jobs: int | None
) -> StreamState:
    """Label the waiting rows from position `start` on, so that the answers about them hold.

    The clusters are rebuilt from the links that the model chose, the best first, so a false pair
    cuts the weakest link between its rows. A true pair joins two clusters, or replaces one row's
    link: in a chat that of the reply, and elsewhere that of a row that `_misplaced` finds.
    """
    if not len(answers.same):
        return engine.place(draft, start, n_jobs)
    recorder = LinkRecorder(draft.first, len(draft) - draft.first, engine.model)
    placed = engine.place(draft, start, n_jobs, recorder)
    if not answers.broken_in(placed).any():
        return placed
    first, labels = placed.first, placed.clusters.labels
    answers, antecedents = answers.shifted(-first), recorder.antecedents - first
    rows, later, earlier = _affected_rows(labels, answers), *answers.where(True)
    if not engine.features.links_replies:
        later = _misplaced(labels, antecedents, later, earlier)
    items = np.setdiff1d(rows[antecedents[rows] >= 0], later)
    if len(items):
        scores = engine.score(placed, first + items, first + antecedents[items])
        items = items[np.argsort(-scores, kind="stable")]
    is_fixed = placed.clusters.given | (np.arange(first, len(placed)) < start)
    # The rows that the model put together obey `cannot_link`, but a row with an id need not.
    checked = np.where(is_fixed, -1 - np.arange(len(labels)), labels)
    links = items, antecedents[items]
    clusters = _rebuild(placed, rows, is_fixed, answers, links, engine.cannot_link, checked)

    # A negative number stands for a cluster that needs a label.
    leaders = rows[_first_in_each(clusters, ~is_fixed[rows])]
    found, issued = labels.copy(), draft.clusters.next_label
    found[rows] = np.where(is_fixed[leaders], labels[leaders], -1 - leaders)
    is_new = ~is_fixed & ((found < 0) | (found >= issued) & (found < placed.clusters.next_label))
    codes, distinct = factorize(found[is_new])
    found[is_new] = issued + codes
    labels[start - first :] = found[start - first :]
    next_label = issued + len(distinct)
    return StreamState(placed.rows, replace(placed.clusters, next_label=next_label), placed.n_kept)


def _misplaced(
    labels: np.ndarray, antecedents: np.ndarray, a: np.ndarray, b: np.ndarray
) -> np.ndarray:
    """Return the rows that the true pairs of `a` and `b` take out of their clusters.

    If two clusters were one, true pairs would be as dense between them as inside clusters. Where
    they are far rarer, one row is misplaced: the one from which fewer rows descend by their links.
    """
    _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    across = codes[a] != codes[b]
    density = (~across).sum() / max((sizes * (sizes - 1)).sum() / 2, 1)
    a, b = a[across], b[across]
    _, which, counts = np.unique(
        pair_keys(codes[a], codes[b]), return_inverse=True, return_counts=True
    )
    is_rare = counts[which] < _MIN_RELATIVE_DENSITY * density * sizes[codes[a]] * sizes[codes[b]]
    descendants = np.ones(len(labels), np.int64)
    for row in np.flatnonzero((antecedents >= 0) & np.isin(codes, codes[np.append(a, b)]))[::-1]:
        descendants[antecedents[row]] += descendants[row]
    return np.where(descendants[a] <= descendants[b], a, b)[is_rare]


def relabel_with_answers(
    state: StreamState,
    cannot_link: FeatureSet,
    answers: Answers,
    pinned: np.ndarray,
    first_new: int,
) -> StreamState:
    """Return the state in which the answers hold, with few labels changed and no `pinned` row's.

    Each cluster has one row, its *anchor*, that keeps the label. The clusters are rebuilt from a
    link between each row and its anchor. The links of rows that a true pair moves to another
    cluster come last, so that two clusters merge only if they can as a whole. Rows from position
    `first_new` on move alone: a new row in the wrong cluster is no reason to merge two old ones.
    """
    check_held(state, np.union1d(answers.later, answers.earlier))
    if not (is_broken := answers.broken_in(state)).any():
        return state
    first, labels = state.first, state.clusters.labels
    answers, pinned = answers.shifted(-first), pinned[first:]
    ids = np.where(pinned, labels, -1)
    if (k := find_contradiction(answers, ids)) is not None:
        raise ValueError(f"Answer {k} contradicts other answers, or the labels of pinned rows.")

    rows, required = _affected_rows(labels, answers), required_clusters(answers, ids)
    before, is_free, is_new = labels[rows], ~pinned[rows], first + rows >= first_new
    oldest = _first_in_each(before)
    # Where clusters merge, the label with the lowest rank stays: a pinned one, or the oldest.
    rank = oldest + len(rows) * is_free[_first_in_each(before, is_free)]
    destinations = _first_in_each(required[rows], is_free, is_new, rank)
    is_moved = before[destinations] != before
    receives = np.isin(destinations, destinations[is_moved])
    # Of a false pair, the later row leaves. And a row that receives others stays.
    leaves = np.isin(required[rows], required[answers.later[is_broken & ~answers.same]])
    anchors = _first_in_each(before, is_moved, is_free, leaves, ~receives)
    order = np.argsort(is_moved, kind="stable")
    order = order[~(is_moved & is_new & ~is_new[oldest])[order]]
    links = rows[order], rows[anchors[order]]
    after = _rebuild(state, rows, pinned, answers, links, cannot_link, labels)

    is_anchor = anchors == np.arange(len(rows))
    leaders = _first_in_each(after, ~is_anchor, rank)
    has_left = after != after[anchors]
    for leader in np.unique(leaders[has_left]).tolist():
        label = int(before[leader]) if is_anchor[leader] else None
        state = relabel(state, first + rows[has_left & (leaders == leader)], label)[0]
    for anchor in np.flatnonzero(is_anchor & (before[leaders] != before)).tolist():
        state = merge(state, int(before[leaders[anchor]]), int(before[anchor]))
    return state


def _affected_rows(labels: np.ndarray, answers: Answers) -> np.ndarray:
    """Return the rows of all clusters with an answer, since mending one can break another."""
    return np.flatnonzero(np.isin(labels, labels[np.append(answers.later, answers.earlier)]))


def _first_in_each(keys: np.ndarray, *ranks: np.ndarray) -> np.ndarray:
    """Return for each entry the index of the first with its key, if they are sorted by `ranks`."""
    order = np.lexsort((*ranks[::-1], keys))
    return order[keys[order].searchsorted(keys)]


def _rebuild(
    state: StreamState,
    rows: np.ndarray,
    is_fixed: np.ndarray,
    answers: Answers,
    links: Pairs,
    cannot_link: FeatureSet,
    checked: np.ndarray,
) -> np.ndarray:
    """Cluster some rows anew, and return for each a row that stands for its cluster.

    Fixed rows with one label are joined first, then the true pairs, and then each of the `links`
    in turn, unless that would join two fixed labels, a false pair, or two rows that `cannot_link`
    keeps apart. Rows with equal values in `checked` are exempt from `cannot_link`. All rows are
    counted from ``state.first``.
    """
    labels, sets = state.clusters.labels, DisjointSet(rows.tolist())
    fixed = rows[is_fixed[rows]]
    # What is known of each set, under its root. A mixed set has several values of `checked`.
    fixed_roots, mixed_roots, differs_from = set(fixed.tolist()), set(), defaultdict(list)
    for later, earlier in np.transpose(answers.where(False)).tolist():
        differs_from[later].append(earlier)
        differs_from[earlier].append(later)

    def is_mixed(a: int, b: int) -> bool:
        return a in mixed_roots or b in mixed_roots or checked.item(a) != checked.item(b)

    def join(a: int, b: int) -> None:
        if sets.merge(a, b):
            root, other = (a, b) if sets[a] == a else (b, a)
            differs_from[root] += differs_from.pop(other, ())
            if other in fixed_roots:
                fixed_roots.add(root)
            if is_mixed(a, b):
                mixed_roots.add(root)

    def is_allowed(a: int, b: int) -> bool:
        a, b = (a, b) if len(differs_from[a]) <= len(differs_from[b]) else (b, a)
        if {a, b} <= fixed_roots or any(sets[row] == b for row in differs_from[a]):
            return False
        if not (cannot_link and is_mixed(a, b)):
            return True
        return not _any_forbidden(
            state, cannot_link, checked, list(sets.subset(a)), list(sets.subset(b))
        )

    required = np.hstack([(fixed, fixed[_first_in_each(labels[fixed])]), answers.where(True)])
    for a, b in required.T.tolist():
        join(sets[a], sets[b])
    for a, b in np.transpose(links).tolist():
        a, b = sets[a], sets[b]
        if a != b and is_allowed(a, b):
            join(a, b)
    return np.array([sets[row] for row in rows.tolist()])


def _any_forbidden(
    state: StreamState,
    cannot_link: FeatureSet,
    checked: np.ndarray,
    left: list[int],
    right: list[int],
) -> bool:
    """Tell whether a rule holds between two sets of rows, for a pair that differs in `checked`."""
    step = max(pairs_per_batch(len(cannot_link.outputs)) // len(right), 1)
    for start in range(0, len(left), step):
        ends = np.reshape(np.meshgrid(left[start : start + step], right), (2, -1))
        ends = state.first + ends[:, checked[ends[0]] != checked[ends[1]]]
        if forbidden_pairs(state, cannot_link, ends[0], ends[1]).any():
            return True
    return False
