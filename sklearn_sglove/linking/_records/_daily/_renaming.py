"""Give the columns of several files the same names: as the user says, or else by their content."""

from collections.abc import Collection, Mapping

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.feature_extraction.text import HashingVectorizer

from sklearn_sglove._runtime import warn
from sklearn_sglove._tables import ColumnFormat, TableFile, map_cells, name_key
from sklearn_sglove.linking._records._linker import RecordLinker

# So many rows of a file are looked up among so many of the first, and the best pairs are kept.
_N_LOOKED_UP, _N_SEARCHED, _N_PAIRS = 4000, 40_000, 200
# By how much the cosine of two columns' cells must be higher in those pairs than in others.
_LEAST_GAIN = 0.2


def renamed(tables: list[TableFile], names: Mapping[str, str]) -> list[TableFile]:
    """Return the tables with new names. One that already has the new name keeps both columns."""
    freed = set(map(name_key, names))
    return [
        table.renamed({k: v for k, v in names.items() if not table.has(v) or name_key(v) in freed})
        for table in tables
    ]


def match_columns(
    first: TableFile, other: TableFile, offered: Collection[str], n_jobs: int | None
) -> dict[str, str]:
    """Return the name in `first` of each `offered` column that `other` has under another name.

    Two columns are one if they agree in the rows that match, and not just in any rows. So first
    names are told from surnames, and birthdays from other dates.
    """
    ours = [name for name in offered if first.has(name) and not other.has(name)]
    theirs = [name for name in offered if other.has(name) and not first.has(name)]
    if not (ours and theirs and first.n_rows and other.n_rows):
        return {}
    left, right = _cells(first, offered, _N_SEARCHED), _cells(other, offered, _N_LOOKED_UP)
    held, wanted = ([" ".join(row) for row in zip(*t.values(), strict=True)] for t in (left, right))
    # One pair of rows cannot show what agrees only by chance.
    chance = np.arange(_N_PAIRS) * 7919 % len(held)
    linked = RecordLinker(n_jobs=n_jobs).fit(held)._linked()
    found = linked.look_up(linked.schema.read(wanted), 1)
    best = np.argsort(-found["probability"], kind="stable")[:_N_PAIRS]
    weights = found["probability"][best] + 1e-9
    if not len(best):
        return {}

    grams = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 3), alternate_sign=False)
    gains = np.zeros((len(ours), len(theirs)))
    wanted_cells = [grams.transform(right[name][found["left"][best]]) for name in theirs]
    for k, name in enumerate(ours):
        matched = grams.transform(left[name][found["right"][best]])
        typical = np.asarray(grams.transform(left[name][chance]).mean(axis=0)).ravel()
        for j, cells in enumerate(wanted_cells):
            are_filled = weights * (matched.getnnz(axis=1) > 0) * (cells.getnnz(axis=1) > 0)
            gain = np.asarray(matched.multiply(cells).sum(axis=1)).ravel() - cells @ typical
            # A column that is filled in a pair or two shows little.
            gains[k, j] = (gain * are_filled).sum() / (are_filled.sum() + weights.sum() / 20)
    pairs = zip(*linear_sum_assignment(gains.clip(_LEAST_GAIN), maximize=True), strict=True)
    names = {theirs[j]: ours[k] for k, j in pairs if gains[k, j] > _LEAST_GAIN}
    if names:
        listed = ", ".join(f"{old!r} for {new!r}" for old, new in names.items())
        warn(f"{other.path}: by their content, it has {listed}. To say so, give --rename OLD=NEW.")
    return names


def _cells(table: TableFile, offered: Collection[str], most: int) -> dict[str, np.ndarray]:
    """Return the offered columns of some rows, with numbers and dates in one spelling."""
    found, step = {}, table.n_rows // most + 1
    for name in filter(table.has, offered):
        values = table.values(name)[::step]
        found[name] = np.array(map_cells(ColumnFormat.infer(values).spell, values), object)
    return found
