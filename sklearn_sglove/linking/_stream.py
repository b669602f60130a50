"""Cluster a live sequence of rows with a fitted model."""

from collections.abc import Hashable
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from sklearn_sglove._runtime import Turns
from sklearn_sglove._storage import Maybe, Saveable, stored
from sklearn_sglove.linking._appending import append
from sklearn_sglove.linking._engine import Engine
from sklearn_sglove.linking._forgetting import forget
from sklearn_sglove.linking._inputs import read_given_ids
from sklearn_sglove.linking._placement import LinkRecorder, Placement
from sklearn_sglove.linking._schema import Schema
from sklearn_sglove.linking._state._document import Document


@stored("ClusterStream")
class ClusterStream(Saveable):
    """Rows that are clustered as they arrive. Get one from `LeftLinkClusterer.stream`.

    A label is final once it is given, and is never reused for another cluster. The labels do not
    depend on how the rows are cut into calls, unless a call mixes given ids with rows to place. A
    stream keeps the weights that it began with, and may be shared between threads.

    A call takes effect whole or not at all. So a stream can be saved or pickled at any point, also
    from a signal handler or in a forked child, and goes on after an interrupt.

    With a `window` it keeps at most two windows of rows; `cannot_link` adds the rows since the
    oldest cluster in the window began, and `candidates` needs them all. Given ids that are not
    integers are all remembered.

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

    _fields: ClassVar[dict[str, Any]] = {
        "_engine": Engine,
        "_schema": Schema,
        "_n_jobs": Maybe(Integral),
        "_document": Document,
    }
    _derived = ("_turns",)

    def __init__(self, engine: Engine, schema: Schema, n_jobs: int | None) -> None:
        self._engine, self._schema, self._n_jobs = engine, schema, n_jobs
        self._document = engine.new_document()
        self._turns = Turns()

    def _complete(self) -> None:
        self._document, self._turns = self._engine.adopt(self._document), Turns()

    def __repr__(self) -> str:
        return f"<ClusterStream of {self.n_rows} rows>"

    @property
    def n_rows(self) -> int:
        """The number of rows ever added."""
        return len(self._document)

    @property
    def cluster_names(self) -> dict[int, Hashable]:
        """The id behind each label, for given ids that are not non-negative integers."""
        return self._document.clusters.names.as_dict()

    def add(self, X: Any, labels: Any = None, *, return_links: bool = False) -> Any:
        """Append rows and return their labels. A call that is refused changes nothing.

        After an interrupt, `n_rows` tells whether the rows were added.

        Parameters
        ----------
        X : data frame, array-like, sparse matrix, dict or list of dicts
            The next rows, in order. A dict is one row.
        labels : array-like of shape (n_rows,), default=None
            Known cluster ids, with None or NaN for rows that the model should place. A
            non-negative integer is a label: it keeps its value, and means the cluster that
            already has that label, if there is one. Any other id gets an unused label, and
            its cluster is from then on joined by that id, not by the label.

            All integer ids of a call are set aside before any label is issued. So give them in
            the first call, or keep them apart from the issued labels: in a later call, an id may
            meet a cluster that has meanwhile got that label.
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
        ids = None if labels is None else read_given_ids(labels, len(table), "labels")
        engine, n_rows = self._engine, len(table)
        encoded = engine.encode(table)

        def change() -> np.ndarray | Placement:
            start = len(self._document)
            links = LinkRecorder(start, n_rows, engine.model) if return_links else None
            draft = append(engine, self._document, encoded, n_rows, ids, self._n_jobs)
            draft = engine.place(draft, start, self._n_jobs, links)
            result = _with_links(draft.clusters.labels[-n_rows:].copy(), links)
            self._document = forget(engine, draft)
            self._document.clusters.names.prepare()
            return result

        return self._turns.change(change)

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
        engine, n_rows = self._engine, len(table)
        encoded = engine.encode(table)

        def look(nested: bool) -> np.ndarray | Placement:
            document = self._document.copy() if nested else self._document
            links = LinkRecorder(len(document), n_rows, engine.model) if return_links else None
            return _with_links(engine.peek(document, encoded, n_rows, self._n_jobs, links), links)

        return self._turns.look(look)

    def _no_rows(self, return_links: bool) -> np.ndarray | Placement:
        links = LinkRecorder(0, 0, self._engine.model) if return_links else None
        return _with_links(np.empty(0, np.int64), links)


def _is_empty(rows: Any) -> bool:
    """Tell whether a batch has no rows, as when a service polls a quiet channel."""
    return not rows if isinstance(rows, list | tuple) else getattr(rows, "shape", ())[:1] == (0,)


def _with_links(labels: np.ndarray, recorder: LinkRecorder | None) -> np.ndarray | Placement:
    if recorder is None:
        return labels
    return Placement(labels, recorder.antecedents, recorder.probabilities)
