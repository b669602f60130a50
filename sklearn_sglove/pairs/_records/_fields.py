"""Compare two records field by field."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from sklearn_sglove._storage import Array, require, stored
from sklearn_sglove._tables import Table, spellings
from sklearn_sglove.pairs._core._columns import COLUMNS, find_columns, label
from sklearn_sglove.pairs._core._feature import ALIKE, NEITHER, UNLIKE, Agreement, Output
from sklearn_sglove.pairs._core._stores import ArrayStore, Encoding, Store
from sklearn_sglove.pairs._records._amounts import fit_quantiles, is_measured, nearness, ranks
from sklearn_sglove.pairs._records._cells import CellFeature
from sklearn_sglove.pairs._records._comparing import CELL_OUTPUTS, NATS, ROW_OUTPUTS, compare_cells
from sklearn_sglove.pairs._records._field_store import FieldStore
from sklearn_sglove.pairs._records._rarity import count_rarities

_DIRECTIONS = {"missing": NEITHER, "other_code": UNLIKE}
# Unlike cells count for about -2.5 against missing ones, and equal ones for their rarity.
_USUAL = {
    "missing": 2.5,
    "same": 0.5,
    "same*rarity": 0.3 * NATS,
    "typo*rarity": 0.7 * NATS,
    "edit": 0.8,
    "cosine": 0.7,
    "words": 0.3,
}


@stored("Fields", version=2)
class Fields(CellFeature):
    """Compare two records field by field, and count agreement on a rare value for more.

    Every cell is read as text, without regard to case, accents and punctuation. Numbers and dates
    get one spelling, so ``"02139"`` equals 2139, and ``"3 Apr 2020"`` equals that date in any type.
    Placeholders such as ``"N/A"`` and ``"000-000-0000"`` are missing. The first 1,000 characters
    of a cell count.

    A value's *rarity* is minus the logarithm of the share of the rows that have it, divided by 5. A
    value that becomes common after the fit loses its rarity too. To track that, a stream with this
    feature keeps all its rows.

    ================== ==========================================================================
    output, per column what it says of the two cells
    ================== ==========================================================================
    ``missing``        One is empty.
    ``same``           They are equal. ``same*rarity`` weighs that by the value's rarity.
    ``edit``           1 minus the edit distance over the length, on the first 63 characters.
    ``typo``           They are one edit apart, or nearly as alike. Also times the rarity.
    ``prefix``         How much of the shorter one starts the other, as an initial does.
    ``cosine``         The cosine of their character trigrams, weighted by rarity. Also
                       the shorter's ``containment`` in the longer; ``overlap`` is unweighted.
    ``words``          The weighted share of the shorter one's words that the other has.
    ``rarest_word``    The rarity of their rarest shared word.
    ``other_code``     Each has a code, such as a model number, and they share none.
    ``near``           For quantities and dates, how rare it is to lie as close as they do.
    ================== ==========================================================================

    The whole rows are compared by ``words``, ``rarest_word``, ``rarest_code``, ``other_code`` and
    ``identical``, which finds a value that was entered in another column.

    Parameters
    ----------
    columns : str, int or list of these, default=None
        None means all.

    Examples
    --------
    >>> from sklearn_sglove import pairs
    >>> features = [pairs.Fields(["name", "street", "born"])]
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {"columns": COLUMNS}
    _fields: ClassVar[dict[str, Any]] = {
        **CellFeature._fields,
        "_rarities": Array(np.uint8, None),
        "_n_rows": int,
        "_digest": int,
        "_quantiles": dict,
    }

    def __init__(self, columns: Any = None) -> None:
        self.columns = columns

    def _fit(self, table: Table) -> None:
        cells = self._fit_columns(table, list(find_columns(table, self.columns)))
        self._rarities, self._n_rows = count_rarities(cells)
        self._digest = cells.digest()
        found = (fit_quantiles(spellings(table, key)) for key in self.columns_)
        self._quantiles = {k: quantiles for k, quantiles in enumerate(found) if len(quantiles)}

    def _complete(self) -> None:
        super()._complete()
        require(len(self._rarities).bit_count() == 1, "the table of rarities has a wrong size")

    def _outputs(self) -> list[Output]:
        def outputs(names: Sequence[str], column: str, usual: dict[str, float]) -> list[Output]:
            return [
                Output(f"{name}({column})", _DIRECTIONS.get(name, ALIKE), usual=usual.get(name, 0))
                for name in names
            ]

        columns = list(map(label, self.columns_))
        return [
            *(output for column in columns for output in outputs(CELL_OUTPUTS, column, _USUAL)),
            *outputs(ROW_OUTPUTS, "whole row", {}),
            *(output for k in self._quantiles for output in outputs(["near"], columns[k], {})),
        ]

    def _encode(self, table: Table) -> list[Encoding]:
        amounts = np.empty((len(table), len(self._quantiles)), np.float32)
        for place, (k, quantiles) in enumerate(self._quantiles.items()):
            amounts[:, place] = ranks(spellings(table, self.columns_[k]), quantiles)
        return [self._text(table), amounts]

    def _new_stores(self) -> list[Store]:
        fields = FieldStore(len(self.columns_), self._rarities, self._n_rows, self._digest)
        return [fields, ArrayStore(np.float32, len(self._quantiles))]

    def _compute(
        self, stores: Sequence[Any], items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
    ) -> None:
        out[:] = 0
        compare_cells(*stores[0].arrays(), items, antecedents, out)  # type: ignore[call-arg]
        if self._quantiles:
            amounts = stores[1].values
            out[-len(self._quantiles) :] = nearness(amounts[items], amounts[antecedents]).T / NATS

    def _agreements(self, values: np.ndarray, signs: np.ndarray) -> list[Agreement]:
        outputs = dict(zip(self.output_names_, values, strict=True))
        return [self._agreement(outputs, k) for k in range(len(self.columns_))]

    def _agreement(self, outputs: dict[str, np.ndarray], k: int) -> Agreement:
        def of(name: str) -> np.ndarray:
            return outputs[f"{name}({label(self.columns_[k])})"]

        is_measure = k in self._quantiles and is_measured(self._quantiles[k])
        if is_measure:
            likeness = np.interp(of("near") * NATS, [0, 0.4, 1, 2, 3], [0, 0.3, 0.5, 0.7, 0.86])
        else:
            likeness = np.maximum.reduce([of("edit"), of("cosine"), np.float32(0.7) * of("words")])
            likeness = np.where(of("typo") >= 0.6, 0.9, np.minimum(likeness, 0.8))
        likeness = np.maximum(likeness, of("same"))
        return Agreement(likeness, of("missing") > 0, of("same*rarity") * NATS, is_measure)
