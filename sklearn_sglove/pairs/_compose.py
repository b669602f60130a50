"""`Cross` and `Function`, which are made of other features or of a user's function."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from sklearn_sglove._storage import stored
from sklearn_sglove._tables import Table, number_matrix, numbers, objects_of, type_of
from sklearn_sglove.pairs._base import (
    ALIKE,
    COLUMNS,
    FEATURE_FIELDS,
    FeatureSet,
    Output,
    PairFeature,
    resolve_columns,
)
from sklearn_sglove.pairs._stores import ArrayStore, Encoding, Store


@stored("Cross")
class Cross(PairFeature):
    """The product of each output of one feature with each output of another.

    A linear model can then learn that, say, a pause matters less for the same speaker.

    Parameters
    ----------
    f, g : pair feature
        The two features to multiply.

    Examples
    --------
    >>> from sklearn_sglove import pairs
    >>> own_pause = pairs.Cross(pairs.Same("speaker"), pairs.Gap("time"))
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {"f": [PairFeature], "g": [PairFeature]}
    _fields: ClassVar = {**FEATURE_FIELDS, "f_": PairFeature, "g_": PairFeature}
    _derived = ("_parts",)

    def __init__(self, f: PairFeature, g: PairFeature) -> None:
        self.f = f
        self.g = g

    def _fit(self, table: Table) -> None:
        self.f_, self.g_ = FeatureSet.fit([self.f, self.g], table).features
        self._complete()

    def _complete(self) -> None:
        self._parts = FeatureSet([self.f_, self.g_])

    def _outputs(self) -> list[Output]:
        left, right = (self._parts.outputs[part.outputs] for part in self._parts.parts)
        return [
            Output(f"{a.name}*{b.name}", ALIKE, a.closest * b.closest)
            if a.direction == b.direction == ALIKE
            else Output(f"{a.name}*{b.name}")
            for a in left
            for b in right
        ]

    def _encode(self, table: Table) -> list[Encoding]:
        return self._parts.encode(table)

    def _new_stores(self) -> list[Store]:
        return self._parts.new_stores()

    def _compute(
        self, stores: Sequence[Any], items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
    ) -> None:
        factors = np.empty((len(self._parts.outputs), len(items)), dtype=np.float32)
        self._parts.compute(stores, items, antecedents, factors)
        split = len(self.f_.output_names_)
        np.multiply(factors[:split, None], factors[split:], out=out.reshape(split, -1, len(items)))


@stored("Function")
class Function(PairFeature):
    """A comparison of your own: a function of the later and the earlier rows of many pairs.

    Parameters
    ----------
    f : callable
        ``f(items, antecedents)`` gets the later and the earlier row of each pair, and returns an
        array of shape (n_pairs,) or (n_pairs, n_outputs), best on a scale of about 1. NaN counts as
        0. A pair's result must depend on that pair alone, and `f` may be called from several
        threads. A model can be pickled only if `f` can.

        Where X has column names, each argument is a dict from name to array; otherwise it is a 2-D
        array. Numbers come as float64 with NaN for a missing value, and times likewise, in
        seconds. Other columns, and those with integers beyond 2**53, come as objects, with None.
    columns : str, int or list of these, default=None
        The columns that `f` needs. None means all, which is slower.
    names : list of str, default=None
        The names of the outputs.

    Examples
    --------
    >>> from sklearn_sglove import pairs
    >>> def is_longer(items, antecedents):
    ...     return items["length"] > antecedents["length"]
    >>> longer = pairs.Function(is_longer, columns="length")
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "f": [callable],
        "columns": COLUMNS,
        "names": ["array-like", None],
    }
    _fields: ClassVar = {**FEATURE_FIELDS, "columns_": Sequence, "_named": bool, "_numeric": list}

    def __init__(
        self, f: Callable[[Any, Any], Any], *, columns: Any = None, names: Any = None
    ) -> None:
        self.f = f
        self.columns = columns
        self.names = names

    def _fit(self, table: Table) -> None:
        self._named = table.names is not None
        # Without names `f` reads by position, so a reserved column has to keep its place.
        whole = self.columns is None and not self._named
        self.columns_ = table.keys() if whole else resolve_columns(table, self.columns)
        table = table.sample(10_000)
        self._numeric = [
            type_of(table.column(key)) in ("number", "time")
            and not (np.abs(numbers(table, key)) >= 2**53).any()
            for key in self.columns_
        ]
        # The number of outputs shows only in a call.
        encoded = self._encode(table.take([0, min(1, len(table) - 1)]))
        width = self._call(encoded, np.array([1]), np.array([0])).shape[1]
        stem = getattr(self.f, "__name__", "function")
        default = [stem] if width == 1 else [f"{stem}[{k}]" for k in range(width)]
        self.output_names_ = default if self.names is None else [str(name) for name in self.names]
        if len(self.output_names_) != width:
            raise ValueError(f"Function has {len(self.names)} names, but f has {width} outputs.")

    def _outputs(self) -> list[Output]:
        return list(map(Output, self.output_names_))

    def _encode(self, table: Table) -> list[Encoding]:
        if not self._named and all(self._numeric):
            return [number_matrix(table, self.columns_)]
        columns: list[Any] = [
            numbers(table, key) if numeric else objects_of(table, key)
            for key, numeric in zip(self.columns_, self._numeric, strict=True)
        ]
        return columns if self._named else [np.column_stack(columns)]

    def _new_stores(self) -> list[Store]:
        if self._named:
            return [ArrayStore(np.float64 if numeric else object) for numeric in self._numeric]
        return [ArrayStore(np.float64 if all(self._numeric) else object, len(self.columns_))]

    def _call(self, arrays: list[Any], items: np.ndarray, antecedents: np.ndarray) -> np.ndarray:
        sides = [
            {key: array[rows] for key, array in zip(self.columns_, arrays, strict=True)}
            if self._named
            else arrays[0][rows]
            for rows in (items, antecedents)
        ]
        result = np.asarray(self.f(*sides), dtype=np.float64)
        if result.ndim not in (1, 2) or len(result) != len(items) or not result.size:
            raise ValueError(
                f"The f of Function returned shape {result.shape} for {len(items)} pairs. "
                "It must return shape (n_pairs,) or (n_pairs, n_outputs)."
            )
        if (np.abs(result) > 1e15).any():
            raise ValueError(
                "The f of Function returned infinity or a huge value. Scale it to about 1."
            )
        return result.reshape(len(items), -1)

    def _compute(
        self, stores: Sequence[Any], items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
    ) -> None:
        result = self._call([store.values for store in stores], items, antecedents)
        if result.shape[1] != len(out):
            raise ValueError(
                f"The f of Function returned {result.shape[1]} outputs, but {len(out)} before."
            )
        out[:] = result.T
        out[np.isnan(out)] = 0.0
