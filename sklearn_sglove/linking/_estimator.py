"""What the estimators that link rows have in common: their fitted state, lock and streams."""

from abc import abstractmethod
from collections.abc import Callable, Hashable
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted

from sklearn_sglove._runtime import Lock
from sklearn_sglove._storage import Array, Maybe, Saveable
from sklearn_sglove._tables import Table
from sklearn_sglove.linking._answers import Answers
from sklearn_sglove.linking._engine import Engine
from sklearn_sglove.linking._fitted import Fitted
from sklearn_sglove.linking._inputs import read_ids
from sklearn_sglove.linking._inspection import InspectionMixin
from sklearn_sglove.linking._link_model import LinkModel
from sklearn_sglove.linking._params import PairFeatureEstimator
from sklearn_sglove.linking._questions import choose_questions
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
        # The row of X at each of the stream's first positions, where that is not the same.
        "_order": Maybe(Array(np.int64, None)),
        # The known pairs of the stream: their later positions, earlier positions and answers.
        "_answers": Maybe(Array(np.int64, 3, None)),
    }
    _derived = ("_lock",)
    _lock: Lock
    labels_: np.ndarray

    @abstractmethod
    def _engine(self) -> Engine:
        """Return the fitted model under the present parameters of inference."""

    def stream(self, first_label: int = 0) -> ClusterStream:
        """Return an empty `~sklearn_sglove.linking.ClusterStream`, to label rows as they arrive.

        It has the model's current weights, and none of the fitted rows.

        Parameters
        ----------
        first_label : int, default=0
            The smallest label that the stream will give to a new cluster. Set it above the ids that
            you already use.

        Returns
        -------
        stream : ClusterStream
            A new stream on each call.
        """
        check_scalar(first_label, "first_label", Integral, min_val=0, max_val=2**63 - 2**40)
        engine, fitted = self._engine(), self._fitted
        return ClusterStream(engine, fitted.schema, fitted.names, self.n_jobs, int(first_label))

    def questions(self, n: int = 10) -> np.ndarray:
        """Return the pairs of fitted rows that it would help most to check by hand.

        Decide for each whether the two rows are the same thing, and fit again with all answers so
        far as `known_pairs`. A few short rounds help more than one long one.

        Parameters
        ----------
        n : int, default=10
            The number of pairs. There are fewer if the model is not in doubt about that many.

        Returns
        -------
        pairs : ndarray of int64, of shape (n, 2)
            Positions among the rows of `fit`, followed by those of any later `partial_fit`. No
            pair is one that `y`, `known_pairs` or `cannot_link` has settled.
        """
        check_is_fitted(self)
        check_scalar(n, "n", Integral, min_val=0)

        def ask(nested: bool) -> np.ndarray:
            engine, stream, own = self._engine(), self._stream, vars(self)
            if stream is None:
                raise ValueError("questions needs the fitted rows, and a fit on groups keeps none.")
            later, earlier, same = own.get("_answers", np.empty((3, 0), np.int64))
            answers, scale = Answers(later, earlier, same > 0), self._log_odds(engine.model)
            pairs = choose_questions(engine, engine.adopt(stream), answers, n, scale, self.n_jobs)
            order = own.get("_order", np.empty(0, np.int64))
            is_moved = pairs < len(order)
            pairs[is_moved] = order[pairs[is_moved]]
            return np.sort(pairs, axis=1)

        return self._lock.read(ask)

    def _log_odds(self, model: LinkModel) -> tuple[float, float]:
        """Return what to subtract from a score, and divide it by, for the log-odds of a match."""
        return model.dummy, model.gamma or 1.0

    @property
    def cluster_names_(self) -> dict[int, Hashable]:
        """The id that each label stands for, for ids that are not non-negative integers."""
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
        self._lock = Lock()

    def _peek(self, table: Table) -> np.ndarray:
        """Return the cluster of the running stream that each row would join, or -1."""

        def look(nested: bool) -> np.ndarray:
            engine, stream = self._engine(), self._stream
            assert stream is not None
            stream = engine.adopt(stream.copy() if nested else stream)
            return engine.peek(stream, engine.encode(table), len(table), self.n_jobs)

        return self._lock.read(look)

    def _changed(self, change: Callable[[], None]) -> Self:
        """Run a fit that ends in `_commit`, while other threads wait."""
        # Threads that make the first call together must agree on one lock.
        self.__dict__.setdefault("_lock", Lock()).write(change)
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
