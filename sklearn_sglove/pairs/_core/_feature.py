"""The contract of a pair feature."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import nan
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator

from sklearn_sglove._storage import Stored
from sklearn_sglove._tables import Table
from sklearn_sglove.pairs._core._stores import Encoding, Store

ALIKE, UNLIKE, NEITHER = 1.0, -1.0, 0.0
FITTED: dict[str, Any] = {"output_names_": list}
"""The stored fields of every feature."""


class Output(NamedTuple):
    """One number that a feature gives for a pair."""

    name: str
    direction: float = nan
    """What a higher value means: `ALIKE`, `UNLIKE` or `NEITHER`. NaN if only data can tell."""
    closest: float = nan
    """The value for the closest possible pair. NaN if that is a row and its own copy."""
    usual: float = 0.0
    """Its usual weight in the log-odds of a match, which holds where a table teaches no other."""


class Agreement(NamedTuple):
    """How far some pairs agree on one column, for learning without labels."""

    likeness: np.ndarray
    """From 0 to 1, which means equal."""
    missing: np.ndarray
    rarity: np.ndarray | None = None
    """Minus the logarithm of the share of rows that have the value, where it is equal; else 0."""
    is_measure: bool = False
    """Whether two rows of one thing are close in it, and seldom equal."""


class PairFeature(Stored, BaseEstimator, ABC):
    """A function of an item and an earlier item.

    The work on a row is done once, by `_encode`, and kept in stores. `_compute` then only
    compares what is stored.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {}
    _needs_rows: ClassVar[bool] = True
    """Whether fitting reads rows, and not just the names of the columns."""
    _links_replies: ClassVar[bool] = False
    """Whether a link joins a reply to the row that it answers, not two rows of one entity."""

    output_names_: list[str]
    """The outputs when the feature was fitted. A later release may compute more."""

    def _fitted(self, table: Table) -> Self:
        """Fit in place."""
        self._validate_params()
        self._fit(table)
        self.output_names_ = [output.name for output in self._outputs()]
        return self

    @abstractmethod
    def _fit(self, table: Table) -> None:
        """Learn what encoding needs."""

    @abstractmethod
    def _outputs(self) -> list[Output]:
        """Describe each row of what `_compute` writes."""

    @abstractmethod
    def _encode(self, table: Table) -> list[Encoding]:
        """Return encodings in which each row depends on that row of the table alone."""

    @abstractmethod
    def _new_stores(self) -> list[Store]:
        """Return an empty store for each encoding."""

    @abstractmethod
    def _compute(
        self, stores: Sequence[Any], items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
    ) -> None:
        """Fill `out`, of shape (n_outputs, n_pairs), for pairs of indices into the stores."""

    def _as_candidate_rule(self) -> "PairFeature":
        """Return a feature whose first store can list the matches of a row."""
        raise TypeError(
            f"candidates holds {self!r}, but only Same and Nearest can be indexed. Add a column "
            "with the key to match on, such as a name's first letters, and pass Same(that column)."
        )

    def _match_keys(self, stores: Sequence[Any], index: int) -> tuple[list[int], list[int]] | None:
        """Return the keys that a row wants as an item, and those that it offers to later rows.

        The first output must be non-zero just where the two share a key. None means there are none.
        """
        return None

    def _agreements(self, values: np.ndarray, signs: np.ndarray) -> list[Agreement]:
        """Sum up some pairs' `output_names_` by column. `signs` says which way each points.

        Unless a feature knows better, it is one column, and its first output says it all.
        """
        missing = (values[-1] > 0) & ("missing(" in self.output_names_[-1])
        if signs[0] == NEITHER:
            return []
        if signs[0] == ALIKE:
            return [Agreement(np.minimum(values[0] * np.float32(1.0001), 1), missing)]
        return [Agreement(np.exp(-3 * np.abs(values[0])), missing, is_measure=True)]

    def _clear_matches(self, values: np.ndarray) -> np.ndarray:
        """Tell which pairs are each other's best by far, if the feature can know that."""
        return np.zeros(values.shape[1], bool)
