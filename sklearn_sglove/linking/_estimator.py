"""What the estimators that link rows have in common: their fitted state, lock and streams."""

from abc import abstractmethod
from collections.abc import Callable, Hashable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sklearn_sglove._frames import Table
from sklearn_sglove._runtime import Turns
from sklearn_sglove._storage import Maybe, Saveable
from sklearn_sglove.linking._engine import Engine
from sklearn_sglove.linking._fitted import Fitted
from sklearn_sglove.linking._inputs import read_ids
from sklearn_sglove.linking._inspection import InspectionMixin
from sklearn_sglove.linking._params import PairFeatureEstimator
from sklearn_sglove.linking._state._document import Document
from sklearn_sglove.linking._stream import ClusterStream


class LinkingEstimator(Saveable, ClusterMixin, InspectionMixin, PairFeatureEstimator):
    """An estimator whose fit is committed in one step, and which has one running stream."""

    _fields: ClassVar[dict[str, Any]] = {
        "_fitted": Fitted,
        # A user may assign these, so they are checked where they are used.
        **dict.fromkeys(["coef_", "intercept_"], object),
        **dict.fromkeys(["pair_feature_names_", "labels_", "n_features_in_"], Maybe()),
        "feature_names_in_": Maybe(),
    }
    _derived = ("_turns",)
    _turns: Turns
    labels_: np.ndarray

    @abstractmethod
    def _engine(self) -> Engine:
        """Return the fitted model under the present parameters of inference."""

    def stream(self) -> ClusterStream:
        """Return a new, empty stream on the present weights.

        Returns
        -------
        stream : ClusterStream
        """
        return ClusterStream(self._engine(), self._fitted.schema, self.n_jobs)

    @property
    def cluster_names_(self) -> dict[int, Hashable]:
        """The id behind each label of the stream, for ids that are not non-negative integers."""
        check_is_fitted(self)
        return {} if self._stream is None else self._stream.clusters.names.as_dict()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.string = True
        tags.input_tags.allow_nan = True
        return tags

    @property
    def _stream(self) -> Document | None:
        return self._fitted.stream

    def _complete(self) -> None:
        self._turns = Turns()

    def _peek(self, table: Table) -> np.ndarray:
        """Return the cluster of the running stream that each row would join, or -1."""

        def look(nested: bool) -> np.ndarray:
            engine, stream = self._engine(), self._stream
            assert stream is not None
            stream = engine.adopt(stream.copy() if nested else stream)
            return engine.peek(stream, engine.encode(table), len(table), self.n_jobs)

        return self._turns.look(look)

    def _changed(self, change: Callable[[], None]) -> Self:
        """Run a fit that ends in `_commit`, while other threads wait."""
        # Threads that make the first call together must agree on one lock.
        self.__dict__.setdefault("_turns", Turns()).change(change)
        return self

    def _commit(self, fitted: Fitted, weights: np.ndarray, labels: np.ndarray, **more: Any) -> None:
        """Take over the result of a fit, in a single assignment."""
        attributes = vars(self) | {
            "_fitted": fitted,
            "coef_": weights[:-1].copy(),
            "intercept_": float(weights[-1]),
            "pair_feature_names_": np.array(fitted.names, dtype=object),
            "labels_": labels,
            "n_features_in_": fitted.schema.n_columns,
            "feature_names_in_": np.array(fitted.schema.names, dtype=object),
            **more,
        }
        if fitted.schema.names is None:
            del attributes["feature_names_in_"]
        self.__dict__ = attributes
        if fitted.stream is not None:
            fitted.stream.clusters.names.prepare()

    @staticmethod
    def _truth(y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the codes of the ids that `score` is given, and which rows have one."""
        if y is None:
            raise ValueError("score needs the true cluster ids, but y is None.")
        truth = read_ids(y, n_rows, "y").codes
        if (truth < 0).all():
            raise ValueError("score needs a labelled row, but every id in y is None or NaN.")
        return truth, truth >= 0
