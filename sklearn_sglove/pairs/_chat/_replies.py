"""The replies that a table states: which earlier message each one answers."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sklearn_sglove._storage import Array
from sklearn_sglove._tables import MISSING, key_of
from sklearn_sglove.pairs._matching import KeyStore
from sklearn_sglove.pairs._stores import NewRows

# What tables hold in place of no reply. Two messages that "answer" one of these are not siblings.
_NO_REPLY = [
    key_of(spelling)
    for word in ("0", "-1", "-", "false", "none", "null", "nan", "n/a", "na", "<na>")
    for spelling in (word, word.title(), word.upper())
]


@dataclass(frozen=True)
class Replies:
    """Finds the message whose id a reply names, or else the latest other reply to that message.

    Attributes
    ----------
    are_expected : bool
        Whether some table had a column of replies. From then on any message may get one, so none
        is freed.
    """

    _parents: KeyStore = field(default_factory=KeyStore)
    _siblings: KeyStore = field(default_factory=KeyStore)
    are_expected: bool = False

    def extended(self, keys: np.ndarray, new: NewRows, are_expected: bool) -> "Replies":
        """Return the same with more messages, given the key of each one's reply and id."""
        answered = np.where(np.isin(keys[:, :1], _NO_REPLY), MISSING, keys[:, :1])
        parents = self._parents.extended(keys, new)
        siblings = self._siblings.extended(answered.repeat(2, axis=1), new)
        return Replies(parents, siblings, self.are_expected or are_expected)

    def answered(self, items: np.ndarray) -> np.ndarray:
        """Return the index of the message that each of some answers, or -1."""
        parents = self._parents.found[items]
        return np.where(parents >= 0, parents, self._siblings.found[items])

    def since(self, start: int) -> "Replies":
        """Return a copy of the messages from an index on."""
        return Replies(self._parents.since(start), self._siblings.since(start), self.are_expected)

    def without(self, indices: np.ndarray) -> "Replies":
        """Return the same with some messages removed."""
        stores = self._parents.without(indices), self._siblings.without(indices)
        return Replies(*stores, self.are_expected)

    def to_state(self) -> dict[str, Any]:
        """Return the entries that `from_state` reads."""
        return self._parents.to_state() | {"are_expected": np.array([self.are_expected])}

    @classmethod
    def from_state(cls, state: dict[str, Any], n_rows: int) -> "Replies":
        """Return what was stored."""
        keys = Array(np.int64, n_rows, 2).check(state["keys"], "the ids of messages")
        are_expected = Array(bool, 1).check(state["are_expected"], "are_expected").item()
        return cls().extended(keys, NewRows(slice(None)), are_expected)

    @classmethod
    def blank(cls, n_rows: int) -> "Replies":
        """Return so many messages that have no ids."""
        return cls().extended(np.full((n_rows, 2), MISSING), NewRows(slice(None)), False)
