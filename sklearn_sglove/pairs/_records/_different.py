"""`Different`, the rule that two records must agree in a column."""

import re
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from sklearn_sglove._storage import stored
from sklearn_sglove._tables import MISSING, Key, KeyCache, Table, map_cells, spellings
from sklearn_sglove.pairs._base import (
    COLUMN,
    NEITHER,
    UNLIKE,
    Agreement,
    Output,
    display_name,
    resolve_column,
)
from sklearn_sglove.pairs._records._normalised_text import CellFeature, CellStore
from sklearn_sglove.pairs._stores import ArrayStore, Encoding, Store

_SIGNS = re.compile(r"^[<>≤≥]|(?<![-+#])[-+#]++$|(?<![\d.,])\d++[.,]\d\d?(?![\d.,])")


def _signs_of(text: str) -> str:
    return "".join(_SIGNS.findall(text)).replace(",", ".")


@stored("Different")
class Different(CellFeature):
    """Whether both rows have a value in a column, and the values differ.

    In `cannot_link`, it says that the rows of a cluster must agree in that column. A row with no
    value may still join any cluster.

    Cells are read as in `Fields`. So case, accents, spaces and punctuation make no difference, nor
    does the spelling of a number or a date, and a placeholder such as "N/A" is no value. The signs
    in "A+", "<5" and "1.5 kg" do count. The outputs are ``different`` and ``missing``.

    Parameters
    ----------
    column : str or int
        The column.

    Examples
    --------
    >>> from sklearn_sglove import RecordLinker, pairs
    >>> model = RecordLinker(cannot_link=[pairs.Different("born")])
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {"column": COLUMN}
    _needs_rows = False

    def __init__(self, column: Key) -> None:
        self.column = column

    def _fit(self, table: Table) -> None:
        self.columns_ = [resolve_column(table, self.column)]

    def _outputs(self) -> list[Output]:
        name = display_name(*self.columns_)
        return [Output(f"different({name})", UNLIKE, 0.0), Output(f"missing({name})", NEITHER)]

    def _encode(self, table: Table) -> list[Encoding]:
        """Return a hash of each value, which is 0 where there is none."""
        values = CellStore.of(self._text(table), 1).hashes[:, 0].astype(np.int64)
        signs = map_cells(_signs_of, spellings(table, *self.columns_).tolist())
        of_signs = np.array(KeyCache().keys_of(signs), np.int64)
        return [np.where(of_signs == MISSING, values, values ^ of_signs)]

    def _new_stores(self) -> list[Store]:
        return [ArrayStore(np.int64)]

    def _compute(
        self, stores: Sequence[Any], items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
    ) -> None:
        a, b = stores[0].values[items], stores[0].values[antecedents]
        is_missing = (a == 0) | (b == 0)
        out[0], out[1] = (a != b) & ~is_missing, is_missing

    def _agreements(self, values: np.ndarray, signs: np.ndarray) -> list[Agreement]:
        return [Agreement(self.output_names_[0], 1 - values[0], values[1] > 0)]
