"""What the parameters of `RecordLinker` mean for the engine."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import logit

from sklearn_sglove._tables import MISSING, Key, Table, keys
from sklearn_sglove.linking._candidates import Candidates
from sklearn_sglove.linking._engine import Engine
from sklearn_sglove.linking._fitted import Fitted
from sklearn_sglove.linking._link_model import LinkModel
from sklearn_sglove.linking._ordering import column_order
from sklearn_sglove.pairs import Fields, Nearest, Same

MAX_COLUMNS = 200
# How many matches of a key are compared, for `Same` among the candidates.
_MAX_KEY_MATCHES = 50
# `threshold` is for the mean over a cluster's rows. A stream adds up the odds of the rows that are
# candidates, and cannot take a choice back, so it asks for more.
_STREAM_CAUTION = 2.0
# The rows of a cluster resemble each other, so the sum of their odds overstates the evidence.
_SHARPNESS = 0.6
# More candidates find more of a large cluster, and a small table can afford them.
_FEWEST_CANDIDATES, _MOST_CANDIDATES, _AFFORDABLE_PAIRS = 20, 40, 400_000


def chosen_columns(params: Any, table: Table, source: Key | None) -> list[Key]:
    """Return the columns to compare, in an order that does not depend on the table's."""
    given: Any = table.keys() if params.columns is None else params.columns
    given = [given] if isinstance(given, str | int | np.integer) else given
    columns = {table.keys()[table.position(key)] for key in given} - {source}
    if not 0 < len(columns) <= MAX_COLUMNS:
        raise ValueError(
            f"RecordLinker compares from 1 to {MAX_COLUMNS} columns beside the source_column, but "
            f"got {len(columns)} feature(s). Choose them with `columns`; to cluster vectors, use "
            "LeftLinkClusterer."
        )
    return column_order(table, list(columns))


def nearest(params: Any, columns: list[Key], source: Key | None, n_rows: int) -> Nearest:
    """Return the search that "auto" stands for, in a table of so many rows."""
    n_candidates = params.n_candidates
    if isinstance(n_candidates, str):
        n_candidates = min(max(_AFFORDABLE_PAIRS // n_rows, _FEWEST_CANDIDATES), _MOST_CANDIDATES)
    return Nearest(columns, n_candidates, source_column=source)


def pair_features(params: Any, search: Nearest) -> Any:
    """Return the list that `pair_features` stands for."""
    if not isinstance(params.pair_features, str):
        return params.pair_features
    return [Fields(search.columns), search]


def rules(params: Any, search: Nearest, source: Key | None) -> tuple[list[Any], list[Any]]:
    """Return the lists that `candidates` and `cannot_link` stand for."""
    candidates = params.candidates
    if isinstance(candidates, str):
        candidates = [search]
    elif not candidates:
        raise ValueError('The list of candidates is empty. Give at least one rule, or "auto".')
    return candidates, [*(params.cannot_link or ()), *([] if source is None else [Same(source)])]


def source_codes(table: Table, source: Key | None) -> np.ndarray | None:
    """Return a code for each row's source, or -1 where it has none."""
    if source is None:
        return None
    found = keys(table, source)
    return np.where(found == MISSING, -1, np.unique(found, return_inverse=True)[1]).astype(np.int64)


def engine(params: Any, fitted: Fitted, weights: np.ndarray) -> Engine:
    """Return the model for streams. Its scores are log-odds, as for a whole table."""
    dummy = float(logit(params.threshold)) + _STREAM_CAUTION
    model = replace(LinkModel.linear(weights), gamma=1.0, dummy=dummy, sharpness=_SHARPNESS)
    candidates = Candidates(None, fitted.keys.fitted, _MAX_KEY_MATCHES)
    return Engine(fitted.features, model, candidates, fitted.vetoes.fitted)
