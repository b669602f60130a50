"""What a user knows about a table: the ids of some rows, and whether some pairs are the same."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from sklearn_sglove._runtime import warn
from sklearn_sglove._tables import Table, cells
from sklearn_sglove.linking._merging import Pairs, components


class Answers(NamedTuple):
    """Pairs of rows, the later first, and whether each is one thing."""

    later: np.ndarray
    earlier: np.ndarray
    same: np.ndarray

    def where(self, same: bool) -> Pairs:
        """Return the pairs with one answer."""
        return self.later[self.same == same], self.earlier[self.same == same]

    def moved(self, places: np.ndarray) -> "Answers":
        """Return the answers after row ``k`` has moved to ``places[k]``, in the new order."""
        a, b = places[self.later], places[self.earlier]
        order = np.lexsort((np.minimum(a, b), np.maximum(a, b)))
        return Answers(np.maximum(a, b)[order], np.minimum(a, b)[order], self.same[order])


def read_answers(known_pairs: Any, n_rows: int) -> Answers:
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
    pairs = np.array(list(found), np.int64).reshape(-1, 2)
    return Answers(pairs[:, 0].copy(), pairs[:, 1].copy(), np.array(list(found.values()), bool))


def _entries(known_pairs: Any) -> Iterable[Any]:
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


def bound_clusters(ids: np.ndarray, answers: Answers) -> np.ndarray:
    """Return the clusters that ids (-1 for none) and answers demand, named by their first rows."""
    labelled = np.flatnonzero(ids >= 0)
    _, first, inverse = np.unique(ids[labelled], return_index=True, return_inverse=True)
    later, earlier = answers.where(True)
    chains = np.append(labelled, later), np.append(labelled[first][inverse], earlier)
    clusters = components(len(ids), chains)
    if len(np.unique(clusters[labelled])) < len(first):
        raise ValueError("known_pairs joins rows that have different ids in y. Make the two agree.")
    return clusters


def warn_of_contradictions(ids: np.ndarray, answers: Answers) -> None:
    """Warn where two rows are said to differ, and other answers or the ids join them."""
    clusters, (later, earlier) = bound_clusters(ids, answers), answers.where(False)
    for k in np.flatnonzero(clusters[later] == clusters[earlier])[:1]:
        warn(
            f"known_pairs says that rows {earlier[k]} and {later[k]} differ, but other pairs or y "
            "join them. They stay together; check those answers."
        )
