"""Notice a rule that compares two columns with each other, where both were meant as one key."""

import numpy as np

from sklearn_sglove._runtime import warn
from sklearn_sglove._tables import MISSING, Key, Table, joint_keys, keys
from sklearn_sglove.pairs import FeatureSet

_LEAST_ROWS = 20


def warn_of_crossed_keys(rules: FeatureSet, table: Table) -> None:
    """Warn of ``Same(a, b)`` among the fitted `rules`, if `a` almost never equals `b`."""
    sides = [getattr(rule, "columns_", []) for rule in rules.features]
    compound = {frozenset(side) for each in sides for side in each if isinstance(side, tuple)}
    for rule, columns in zip(rules.features, sides, strict=True):
        is_crossed = hasattr(rule, "b") and len(columns) == 2 and isinstance(columns[0], Key)
        if is_crossed and frozenset(columns) not in compound and _are_unlike(table, *columns):
            a, b = (f'"{key}"' if isinstance(key, str) else key for key in columns)
            warn(
                f"candidates holds Same({a}, {b}), which almost never matches: it compares a "
                f"row's {a} with an earlier row's {b}. For rows that agree on both columns, use "
                f"Same([{a}, {b}])."
            )


def _are_unlike(table: Table, a: Key, b: Key) -> bool:
    """Tell whether two columns hold different things, unlike a reply's parent and an id."""
    wanted, offered = keys(table, a), keys(table, b)
    wanted, offered = wanted[wanted != MISSING], offered[offered != MISSING]
    if min(len(wanted), len(offered)) < _LEAST_ROWS:
        return False
    share = np.isin(wanted, offered).mean()
    if not 0.05 <= share < 0.9:
        return bool(share < 0.05)
    # In a large table most first names are also somebody's surname, but a rare one.
    (left, m), (right, n) = (np.unique(each, return_counts=True) for each in (wanted, offered))
    _, i, j = np.intersect1d(left, right, assume_unique=True, return_indices=True)
    cosine = (m[i] * n[j]).sum() / np.sqrt((m * m).sum()) / np.sqrt((n * n).sum())
    both = joint_keys([keys(table, a), keys(table, b)])
    both = both[both != MISSING]
    return bool(cosine < 1 / 3 and len(np.unique(both)) < 0.95 * len(both))
