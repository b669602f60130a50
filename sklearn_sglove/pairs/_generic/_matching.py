"""Features that ask whether values are equal."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from sklearn_sglove._storage import stored
from sklearn_sglove._tables import (
    COLLECTIONS,
    MISSING,
    Key,
    KeyCache,
    Table,
    cells,
    is_blank,
    joint_keys,
    keys,
    without_placeholders,
)
from sklearn_sglove.pairs._core._columns import (
    COLUMN,
    find_column,
    is_one_column,
    label,
)
from sklearn_sglove.pairs._core._feature import ALIKE, FITTED, UNLIKE, Output, PairFeature
from sklearn_sglove.pairs._core._key_store import KeyStore
from sklearn_sglove.pairs._core._stores import (
    NO_WEIGHTS,
    ArrayStore,
    Encoding,
    Ragged,
    RaggedStore,
    Store,
)
from sklearn_sglove.pairs._generic import _kernels


class _Matching(PairFeature):
    """Compares the item's column `a` with the antecedent's column `b`."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {"a": COLUMN, "b": [*COLUMN, None]}
    _fields: ClassVar = {**FITTED, "columns_": list}
    _needs_rows = False
    _matches: ClassVar[dict[str, float]]
    """The outputs before ``missing``, and their values for a single match."""

    def __init__(self, a: Any, b: Any = None) -> None:
        self.a = a
        self.b = b

    def _fit(self, table: Table) -> None:
        both = self.a, self.a if self.b is None else self.b
        # A column that serves both sides is listed, encoded and stored once.
        self.columns_ = list(dict.fromkeys(_find_side(table, side) for side in both))

    def _outputs(self) -> list[Output]:
        name = label(*("+".join(map(label, _parts(side))) for side in self.columns_))
        outputs = [
            *(Output(f"{key}({name})", ALIKE, value) for key, value in self._matches.items()),
            Output(f"missing({name})", UNLIKE, 0.0),
        ]
        # Across two columns, a row does not match its own copy.
        return outputs if len(self.columns_) > 1 else [Output(*each[:2]) for each in outputs]


def _parts(side: Any) -> list[Key]:
    return [side] if is_one_column(side) else list(side)


def _find_side(table: Table, side: Any) -> Any:
    """Return one column, or the tuple of those in a compound key."""
    found = tuple(find_column(table, key) for key in _parts(side))
    return found if len(found) > 1 else found[0]


class _Equality(_Matching):
    """Compares keys, each made of one column or of several."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "a": [*COLUMN, "array-like"],
        "b": [*COLUMN, "array-like", None],
    }

    def _validate_params(self) -> None:
        super()._validate_params()
        a, b = _parts(self.a), _parts(self.a if self.b is None else self.b)
        if not a or len(a) != len(b) or not all(map(is_one_column, a + b)):
            raise ValueError(
                f"{type(self).__name__} needs the name or position of a column, or a list of "
                f"these, with as many on both sides. It has a={self.a!r} and b={self.b!r}."
            )

    def _keys(self, table: Table) -> list[np.ndarray]:
        """Return the keys of each side."""
        return [joint_keys([keys(table, key) for key in _parts(side)]) for side in self.columns_]


@stored("Same")
class Same(_Equality):
    """Whether two rows have the same value: the later row in `a`, and the earlier row in `b`.

    Values of any type are compared as Python compares them, so 3 equals 3.0 but not ``"3"``. The
    outputs are ``same`` and ``missing``. In `candidates`, a placeholder such as "N/A" or
    "000-000-0000" matches nothing.

    Parameters
    ----------
    a : str, int or list of these
        The later row's column. A list is a compound key: all its columns must be equal, and it is
        missing if any of them is.
    b : str, int or list of these, default=None
        The earlier row's column, or as many as `a` has. None means `a`.

    Examples
    --------
    >>> from sklearn_sglove import pairs
    >>> speaks_to_its_author = pairs.Same("addressee", "speaker")
    >>> same_full_name = pairs.Same(["first", "last"])
    """

    _matches: ClassVar = {"same": 1.0}

    def _encode(self, table: Table) -> list[Encoding]:
        return [*self._keys(table)]

    def _new_stores(self) -> list[Store]:
        return [ArrayStore(np.int64) for _ in self.columns_]

    def _compute(
        self, stores: Sequence[Any], items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
    ) -> None:
        _kernels.equal(stores[0].values, stores[-1].values, items, antecedents, out)

    def _as_candidate_rule(self) -> PairFeature:
        self._validate_params()
        return CandidateKey(self.a, self.b)

    def _match_keys(self, stores: Sequence[Any], index: int) -> tuple[list[int], list[int]]:
        wanted, offered = stores[0].values.item(index), stores[-1].values.item(index)
        return [wanted] * (wanted != MISSING), [offered]


@stored("Latest")
class Latest(_Equality):
    """Whether the earlier row is the most recent one whose `b` equals the later row's `a`.

    The outputs are ``latest`` and ``missing``.

    Parameters
    ----------
    a : str, int or list of these
        The later row's column. A list is a compound key: all its columns must be equal, and it is
        missing if any of them is.
    b : str, int or list of these, default=None
        The earlier row's column, or as many as `a` has. None means `a`.

    Examples
    --------
    >>> from sklearn_sglove import pairs
    >>> own_last_message = pairs.Latest("speaker")
    """

    _matches: ClassVar = {"latest": 1.0}

    def _encode(self, table: Table) -> list[Encoding]:
        sides = self._keys(table)
        return [np.column_stack([sides[0], sides[-1]])]

    def _new_stores(self) -> list[Store]:
        return [KeyStore()]

    def _compute(
        self, stores: Sequence[Any], items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
    ) -> None:
        wanted, offered = stores[0].keys.T
        out[0] = stores[0].found[items] == antecedents
        out[1] = (wanted[items] == MISSING) | (offered[antecedents] == MISSING)

    def _match_keys(self, stores: Sequence[Any], index: int) -> tuple[list[int], list[int]]:
        return [stores[0].found.item(index)], [index]


@stored("CandidateKey")
class CandidateKey(Latest):
    """`Same` as one of `candidates`: indexed, and with placeholders left out."""

    def _keys(self, table: Table) -> list[np.ndarray]:
        columns = [key for side in self.columns_ for key in _parts(side)]
        return super()._keys(without_placeholders(table, columns))


@stored("Overlap")
class Overlap(_Matching):
    """The members that the later row's list `a` shares with the earlier row's list `b`.

    A cell is a list, tuple, set or array. Any other value, also a string, is a list of one. The
    outputs are ``any``, ``count`` (the logarithm of one plus the number of distinct shared
    members), ``jaccard`` and ``missing``. An empty list is not missing.

    Parameters
    ----------
    a : str or int
        The later row's column.
    b : str or int, default=None
        The earlier row's column. None means `a`.

    Examples
    --------
    >>> from sklearn_sglove import pairs
    >>> features = [pairs.Overlap("tags"), pairs.Overlap("mentioned", "speaker")]
    """

    _matches: ClassVar = {"any": 1.0, "count": float(np.log(2)), "jaccard": 1.0}

    def _encode(self, table: Table) -> list[Encoding]:
        return [part for key in self.columns_ for part in table.derive(_member_sets, key)]

    def _new_stores(self) -> list[Store]:
        return [
            store
            for _ in self.columns_
            for store in (RaggedStore(np.int64), ArrayStore(np.float32))
        ]

    def _compute(
        self, stores: Sequence[Any], items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
    ) -> None:
        a, b = stores[0], stores[-2]
        _kernels.sparse_dot(
            a.offsets, a.values, b.offsets, b.values, NO_WEIGHTS, items, antecedents, out
        )
        shared = out[0]
        sizes = stores[1].values[items] + stores[-1].values[antecedents]
        np.log1p(shared, out=out[1])
        np.divide(shared, np.fmax(sizes - shared, 1), out=out[2])
        out[3] = np.isnan(sizes)
        np.minimum(shared, 1, out=shared)

    def _match_keys(self, stores: Sequence[Any], index: int) -> tuple[list[int], list[int]]:
        return stores[0].row(index).tolist(), stores[-2].row(index).tolist()


def _member_sets(table: Table, key: Key) -> tuple[Ragged, np.ndarray]:
    """Return each cell's sorted, distinct keys, and their number, which is NaN for no cell."""
    members: list[int] = []
    cache = KeyCache()
    offsets, sizes = [0], []
    for cell in cells(table.column(key)):
        distinct = set(cache.keys_of(cell if isinstance(cell, COLLECTIONS) else [cell]))
        distinct.discard(MISSING)
        members += sorted(distinct)
        offsets.append(len(members))
        sizes.append(np.nan if not distinct and is_blank(cell) else len(distinct))
    ragged = Ragged(np.array(offsets, np.int64), np.array(members, np.int64), NO_WEIGHTS)
    return ragged, np.array(sizes, dtype=np.float32)
