"""Find the rows that are most like a row, without a rule for any one table."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from sklearn_sglove._sklearn import Interval
from sklearn_sglove._storage import Array, Maybe, require, stored
from sklearn_sglove._tables import MISSING, Key, Table, keys
from sklearn_sglove.pairs._core._columns import COLUMN, COLUMNS, find_column, find_columns
from sklearn_sglove.pairs._core._feature import ALIKE, UNLIKE, Agreement, Output, PairFeature
from sklearn_sglove.pairs._core._stores import Ragged, Store
from sklearn_sglove.pairs._records._cells import CellFeature
from sklearn_sglove.pairs._records._neighbour_store import NeighbourStore
from sklearn_sglove.pairs._records._row_grams import N_GRAMS, gram_weights

MAX_NEIGHBOURS = 1000
_CLEAR_LEAD = 0.2


@dataclass(frozen=True)
class _Records:
    text: Ragged
    sources: np.ndarray

    def __len__(self) -> int:
        return len(self.text)


@stored("Nearest", version=2)
class Nearest(CellFeature):
    """The rows that are most like a row, found through an index of rare pieces of text.

    In `candidates`, it has each row compared with its `k` nearest rows. They are found by the
    values, words and runs of characters that they share with it, rarest first, and ranked by the
    cosine of the whole rows' character trigrams. The time for a row does not grow with the number
    of rows. Cells are read as in `Fields`. A stream keeps all its rows.

    In `pair_features`, it tells how a link compares with the two rows' other links. The outputs are
    that ``cosine``; ``least_lag`` and ``most_lag``, the smaller and the larger of the amounts by
    which it falls short of each row's best cosine; and ``lead``, by how much two rows that are each
    other's best are ahead of their second best.

    Parameters
    ----------
    columns : str, int or list of these, default=None
        None means all.
    k : int, default=20
        The number of neighbours, up to 1,000.
    source_column : str or int, default=None
        Two rows with the same value in this column are never neighbours.

    Examples
    --------
    >>> from sklearn_sglove import LeftLinkClusterer, pairs
    >>> model = LeftLinkClusterer(pair_features=[pairs.Fields()], candidates=[pairs.Nearest()])
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "columns": COLUMNS,
        "k": [Interval(Integral, 1, MAX_NEIGHBOURS, closed="both")],
        "source_column": [*COLUMN, None],
    }
    _fields: ClassVar[dict[str, Any]] = {
        **CellFeature._fields,
        "_source": Maybe(Key),
        "_weights": Array(np.uint8, N_GRAMS),
    }

    def __init__(
        self, columns: Any = None, k: int = 20, *, source_column: Key | None = None
    ) -> None:
        self.columns = columns
        self.k = k
        self.source_column = source_column

    def _fit(self, table: Table) -> None:
        self._source = (
            None if self.source_column is None else find_column(table, self.source_column)
        )
        columns = [key for key in find_columns(table, self.columns) if key != self._source]
        self._weights = gram_weights(self._fit_columns(table, list(find_columns(table, columns))))

    def _complete(self) -> None:
        super()._complete()
        require(0 < self.k <= MAX_NEIGHBOURS, "the number of neighbours is impossible")

    def _outputs(self) -> list[Output]:
        return [
            Output("cosine", ALIKE),
            Output("least_lag", UNLIKE),
            Output("most_lag", UNLIKE),
            Output("lead", ALIKE),
        ]

    def _encode(self, table: Table) -> list[Any]:
        sources = np.zeros(len(table), np.int64)
        if self._source is not None:
            found = keys(table, self._source)
            sources = np.where(found == MISSING, 0, found ^ MISSING)
        return [_Records(self._text(table), sources)]

    def _new_stores(self) -> list[Store]:
        return [NeighbourStore(len(self.columns_), self._weights, int(self.k))]

    def _compute(
        self, stores: Sequence[Any], items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
    ) -> None:
        out[0] = cosine = stores[0].cosines(items, antecedents)
        lags, rivals = [], []
        for rows in items, antecedents:
            best, second = stores[0].best.take(rows, axis=0).T
            lags.append(np.maximum(best - cosine, 0))
            # In a stream, an earlier row's best was found before the item came.
            rivals.append(np.where(cosine == best, second, best))
        out[1], out[2] = np.minimum(*lags), np.maximum(*lags)
        out[3] = np.maximum(cosine - np.maximum(*rivals), 0)

    def _as_candidate_rule(self) -> PairFeature:
        return self

    def _agreements(self, values: np.ndarray, signs: np.ndarray) -> list[Agreement]:
        # The whole row repeats what its columns say, so it would count them twice.
        return []

    def _clear_matches(self, values: np.ndarray) -> np.ndarray:
        cosine, lead = (values[self.output_names_.index(name)] for name in ("cosine", "lead"))
        return lead > _CLEAR_LEAD * cosine
