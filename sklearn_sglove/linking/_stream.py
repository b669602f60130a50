"""Cluster a live sequence of rows with a fitted model."""

import warnings
from collections.abc import Hashable
from typing import Any

import numpy as np

from sklearn_sglove._state import Versioned
from sklearn_sglove.linking._batches import check_size
from sklearn_sglove.linking._document import Document
from sklearn_sglove.linking._inputs import Schema, read_ids
from sklearn_sglove.linking._linker import Linker
from sklearn_sglove.linking._links import LinkRecorder, Placement


class ClusterStream(Versioned):
    """Rows that are clustered as they arrive. Get one from `LeftLinkClusterer.stream`.

    A label is final once it is given, and is never reused for another cluster. The labels do not
    depend on how the rows are cut into calls. A stream keeps the weights that it began with,
    can be pickled at any point, and may be shared between threads. With a `window` it keeps at
    most two windows of rows; `cannot_link` adds the rows since the oldest cluster in the window
    began, and `candidates` needs them all. Given ids that are not integers are all remembered.

    Examples
    --------
    >>> from sklearn_sglove.linking import LeftLinkClusterer
    >>> stream = LeftLinkClusterer().fit([[0.0], [0.1], [5.0], [5.1]]).stream()
    >>> stream.add([[5.2], [0.2]], labels=[70, "low"])
    array([70, 71])
    >>> stream.peek([[0.1], [20.0]])
    array([71, -1])
    >>> stream.add([[5.0], [20.0]])
    array([70, 72])
    >>> stream.cluster_names
    {71: 'low'}
    """

    def __init__(self, linker: Linker, schema: Schema, n_jobs: int | None) -> None:
        self._linker = linker
        self._schema = schema
        self._n_jobs = n_jobs
        self._document = Document(linker.features)

    def __repr__(self) -> str:
        return f"<ClusterStream of {self.n_rows} rows>"

    @property
    def n_rows(self) -> int:
        """The number of rows ever added."""
        return len(self._document)

    @property
    def cluster_names(self) -> dict[int, Hashable]:
        """The id behind each label, for given ids that are not non-negative integers."""
        return self._document.names()

    def add(self, X: Any, labels: Any = None, *, return_links: bool = False) -> Any:
        """Append rows and return their labels. A call that fails changes nothing.

        Parameters
        ----------
        X : data frame, array-like, sparse matrix, dict or list of dicts
            The next rows, in order. A dict is one row.
        labels : array-like of shape (n_rows,), default=None
            Known cluster ids, with None or NaN for rows that the model should place. A
            non-negative integer is a label: it keeps its value, and means the cluster that
            already has that label, if there is one. Any other id gets an unused label.
        return_links : bool, default=False
            Also return each row's chosen antecedent and the probability of that link.

        Returns
        -------
        labels : ndarray of int64, of shape (n_rows,)
            Or with `return_links`, a `Placement`.
        """
        if _is_empty(X) and (labels is None or _is_empty(labels)):
            return self._no_rows(return_links)
        table = self._schema.read(X)
        ids = None if labels is None else read_ids(labels, len(table), "labels")
        if ids is not None and -1 in ids.values:
            warnings.warn(
                "labels holds -1, and all rows with it form one cluster. If it came from peek or "
                "predict and means a new cluster, pass None for those rows.",
                UserWarning,
                stacklevel=2,
            )
        if ids is None or (ids.codes < 0).any():
            check_size(len(table), self._linker.window, self._linker.features.is_indexed)
        encoded = self._linker.features.encode(table)
        document = self._document
        with document.transaction():
            start = len(document)
            document.append(encoded, 0, len(table), ids)
            recorder = self._recorder(len(table), start) if return_links else None
            result = document.resolve(self._linker, start, self._n_jobs, recorder)
        document.forget(self._linker.window)
        return _with_links(result, recorder)

    def peek(self, X: Any, *, return_links: bool = False) -> Any:
        """Return the cluster that each row would join if it alone came next. Changes nothing.

        Parameters
        ----------
        X : data frame, array-like, sparse matrix, dict or list of dicts
            The rows.
        return_links : bool, default=False
            As in `add`.

        Returns
        -------
        labels : ndarray of int64, of shape (n_rows,)
            -1 where the row would start a cluster. Or with `return_links`, a `Placement`.
        """
        if _is_empty(X):
            return self._no_rows(return_links)
        table = self._schema.read(X)
        encoded = self._linker.features.encode(table)
        document = self._document
        with document.locked():
            recorder = self._recorder(len(table), len(document)) if return_links else None
            result = document.peek(self._linker, encoded, len(table), self._n_jobs, recorder)
        return _with_links(result, recorder)

    def _no_rows(self, return_links: bool) -> np.ndarray | Placement:
        return _with_links(np.empty(0, np.int64), self._recorder(0, 0) if return_links else None)

    def _recorder(self, n_rows: int, start: int) -> LinkRecorder:
        return LinkRecorder(start, n_rows, self._linker.gamma, self._linker.dummy)


def _is_empty(rows: Any) -> bool:
    """Tell whether a batch has no rows, as when a service polls a quiet channel."""
    return not rows if isinstance(rows, list | tuple) else getattr(rows, "shape", ())[:1] == (0,)


def _with_links(labels: np.ndarray, recorder: LinkRecorder | None) -> np.ndarray | Placement:
    if recorder is None:
        return labels
    return Placement(labels, recorder.antecedents, recorder.probabilities)
