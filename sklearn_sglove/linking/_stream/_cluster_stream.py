"""`ClusterStream`: cluster rows as they arrive, with a fitted model."""

from collections.abc import Callable, Hashable
from numbers import Integral, Real
from typing import Any, ClassVar, TypeVar

import numpy as np
from sklearn.utils import check_scalar

from sklearn_sglove._runtime import Lock
from sklearn_sglove._storage import Maybe, Saveable, require, stored
from sklearn_sglove._tables import Schema, Table
from sklearn_sglove.linking._stream._corrections import (
    check_held,
    merge,
    read_positions,
    relabel,
    remove,
    suggest_merges,
)
from sklearn_sglove.linking._stream._decoding import LinkRecorder, Placement
from sklearn_sglove.linking._stream._engine import Engine
from sklearn_sglove.linking._stream._state import StreamState, read_cluster_ids

_Result = TypeVar("_Result")


@stored("ClusterStream", version=2)
class ClusterStream(Saveable):
    """Rows that are clustered as they arrive. Get one from a fitted estimator's `stream`.

    `add` gives each row a *label*, the number of its cluster. Only `merge`, `relabel` and `remove`
    change a label, and a label is never reused for another cluster. Methods refer to rows by their
    position in the stream, counted from 0. See :doc:`/day_after_day`.

    Adding rows one by one or in batches gives the same labels, unless a batch mixes rows whose ids
    you give with rows that the model places. A stream keeps the weights that it began with, and may
    be shared between threads.

    A call takes effect whole or not at all. So a stream can be saved or pickled at any point, also
    from a signal handler or in a forked child, and can still be used after Ctrl-C.

    If the estimator has a `window`, the stream frees old rows, and holds at most two windows of
    them. With `cannot_link` it also holds the rows since the oldest cluster in the window began.
    With `candidates`, and so for `RecordLinker`, it holds all rows. Ids that you give are
    remembered for good if they are not integers.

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
        "_state": StreamState,
        "_names": list,
    }
    _derived = ("_lock",)

    def __init__(
        self, engine: Engine, schema: Schema, names: list[str], n_jobs: int | None, first_label: int
    ) -> None:
        self._engine, self._schema, self._n_jobs = engine, schema, n_jobs
        self._state, self._names = engine.new_state(first_label), names
        self._lock = Lock()

    def _complete(self) -> None:
        require(len(self._names) == len(self._engine.features.outputs), "the names do not fit")
        self._state, self._lock = self._engine.adopt(self._state), Lock()
        self._state.rows.prepare()

    def __repr__(self) -> str:
        return f"<ClusterStream of {self.n_rows} rows>"

    @property
    def n_rows(self) -> int:
        """The number of rows ever added."""
        return len(self._state)

    @property
    def labels(self) -> np.ndarray:
        """The current label of each row; -1 if it was removed, or freed by a `window`."""
        state = self._state
        labels = np.empty(len(state), np.int64)
        labels[: state.first] = -1
        np.maximum(state.clusters.labels, -1, out=labels[state.first :])
        return labels

    @property
    def cluster_names(self) -> dict[int, Hashable]:
        """A new dict of the id behind each label, for ids that are not non-negative integers."""
        return self._state.clusters.names.as_dict()

    def add(self, X: Any, labels: Any = None, *, return_links: bool = False) -> Any:
        """Append rows and return their labels. If the input is invalid, no row is added.

        After an interrupt, `n_rows` tells whether the rows were added.

        Parameters
        ----------
        X : data frame, array-like, sparse matrix, dict or list of dicts
            The next rows, in order. A dict is one row.
        labels : array-like of shape (n_rows,), default=None
            Known cluster ids, with None, NaN, -1 or "" for rows that the model should place. A
            non-negative integer is used as the label itself, so the row joins the cluster with that
            label, if there is one. Any other id, such as a string, gets an unused label, which
            `cluster_names` maps back. To add to that cluster later, give the id again, and not its
            label.

            A call reserves all its integer ids before it labels any new cluster. In a later call,
            though, an id may equal a label that the stream has meanwhile given out, and the row
            then joins that cluster, with a warning unless it fits there. So give your ids in the
            first call, or keep them apart from the stream's labels with
            ``stream(first_label=...)``.
        return_links : bool, default=False
            Also return the earlier row that each row was linked to, and the probability of that
            link.

        Returns
        -------
        labels : ndarray of int64, of shape (n_rows,)
            Or with `return_links`, a `Placement`.
        """
        if is_empty(X) and (labels is None or is_empty(labels)):
            return self._no_rows(return_links)
        table = self._table(X)
        ids = None if labels is None else read_cluster_ids(labels, len(table), "labels")
        engine, n_rows = self._engine, len(table)
        encoded = engine.encode(table)

        def add(state: StreamState) -> tuple[StreamState, np.ndarray | Placement]:
            links = LinkRecorder(len(state), n_rows, engine.model) if return_links else None
            draft = engine.append(state, encoded, n_rows, ids, self._n_jobs)
            self._keep(X, len(state))
            draft = engine.place(draft, len(state), self._n_jobs, links)
            return engine.forget(draft), _with_links(draft.clusters.labels[-n_rows:].copy(), links)

        return self._write(add)

    def peek(self, X: Any, *, return_links: bool = False) -> Any:
        """Return the cluster that each row would join if it alone came next, without adding it.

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
        if is_empty(X):
            return self._no_rows(return_links)
        table = self._table(X)
        engine, n_rows = self._engine, len(table)
        encoded = engine.encode(table)

        def peek(state: StreamState) -> np.ndarray | Placement:
            links = LinkRecorder(len(state), n_rows, engine.model) if return_links else None
            return _with_links(engine.peek(state, encoded, n_rows, self._n_jobs, links), links)

        return self._read(peek)

    def match(self, X: Any, topn: int = 3) -> list[list[tuple[int, float]]]:
        """Return the likeliest clusters of each row, if it alone came next, without adding it.

        Parameters
        ----------
        X : data frame, array-like, sparse matrix, dict or list of dicts
            The rows.
        topn : int, default=3
            The most clusters to return for a row.

        Returns
        -------
        matches : list of list of (int, float)
            For each row, labels and their probabilities, likeliest first. -1 stands for a new
            cluster. Over all clusters a row's probabilities sum to 1. They are calibrated in the
            fit. A `LeftLinkClusterer` that had no labels can only go by how far apart its own
            clusters lie.
        """
        check_scalar(topn, "topn", Integral, min_val=1)
        if is_empty(X):
            return []
        table = self._table(X)
        engine, encoded = self._engine, self._engine.encode(table)
        return self._read(lambda held: engine.match(held, encoded, len(table), topn, self._n_jobs))

    def explain(self, row: Any, position: int) -> dict[str, float]:
        """Return the score of the link from a new row to one in the stream, feature by feature.

        Parameters
        ----------
        row : dict, or a table of one row
            The row, as if it came next.
        position : int
            The position of a row in the stream.

        Returns
        -------
        parts : dict of str to float
            What each pair feature, and "intercept", adds to the score, largest magnitude first.
        """
        table, engine = self._table(row), self._engine
        if len(table) != 1:
            raise ValueError(f"explain takes one row, but got {len(table)}.")
        check_scalar(position, "position", Integral)
        encoded = engine.encode(table)

        def explain(state: StreamState) -> dict[str, float]:
            earlier = read_positions(position, len(state))
            check_held(state, earlier)
            draft, item = engine.with_each_next(state, encoded, 1, 1, quiet=True)
            values = draft.rows.compare(item, earlier, engine.features)[:, 0]
            return explanation(engine, self._names, values)

        return self._read(explain)

    def merge(self, keep: Hashable, other: Hashable) -> None:
        """Join two clusters, whatever `cannot_link` says.

        An unknown label is an error. But once a `window` has freed rows, the stream no longer knows
        all its labels, and accepts any that is below the next new one.

        Parameters
        ----------
        keep : int or hashable
            The label, or the given id, of the cluster whose label stays.
        other : int or hashable
            The label, or the given id, of the cluster to move into `keep`. Its label is never given
            to a new cluster, and if you pass it later, it means `keep`.
        """
        self._write(lambda state: (merge(state, keep, other), None))

    def relabel(self, positions: Any, label: Hashable = None) -> int:
        """Move rows to a cluster, or split them off into a new one, whatever `cannot_link` says.

        Parameters
        ----------
        positions : int or array-like of int
            The rows.
        label : int or hashable, default=None
            A label or any other id, as in `add`. None issues a new label for these rows.

        Returns
        -------
        label : int
            The label that the rows now have.
        """
        is_negative = isinstance(label, Real) and float(label) < 0
        if is_negative or (
            label is not None and read_cluster_ids([label], 1, "label").codes[0] < 0
        ):
            raise ValueError(
                f"{label!r} is not a label. Pass None for a new cluster, or use remove."
            )

        def move(state: StreamState) -> tuple[StreamState, int]:
            rows = read_positions(positions, len(state))
            return relabel(state, rows, label)

        return self._write(move)

    def remove(self, positions: Any) -> None:
        """Erase rows: no later row is compared with them, and no later save holds their values.

        The other rows keep their positions and labels. An id that you gave is erased with the last
        row that is or was in its cluster, unless a `window` has freed rows. What the model learned
        in `fit` stays.

        Parameters
        ----------
        positions : int or array-like of int
            The rows. Rows that were already removed are skipped.
        """

        def erase(state: StreamState) -> tuple[StreamState, None]:
            rows = read_positions(positions, len(state))
            return remove(state, rows), None

        self._write(erase)

    def suggest_merges(self) -> list[tuple[int, int, float]]:
        """Return pairs of clusters that may be one, because some row matched both.

        Only rows that the model placed count, and not those that came with an id. Nothing is merged
        until you call `merge`.

        Returns
        -------
        merges : list of (int, int, float)
            Two labels, the lower first, and the probability that a row belongs with both; the
            likeliest pair comes first, and none is below 0.2.
        """
        return suggest_merges(self._state, self._engine.cannot_link)

    def _table(self, X: Any) -> Table:
        return self._schema.read(X)

    def _keep(self, X: Any, start: int) -> None:
        """Note rows that are about to be added at a position. The call may yet be dropped."""

    def _read(self, work: Callable[[StreamState], _Result]) -> _Result:
        """Run something that extends the state to a draft, and keeps nothing."""
        return self._lock.read(lambda nested: work(self._state.copy() if nested else self._state))

    def _write(self, change: Callable[[StreamState], tuple[StreamState, _Result]]) -> _Result:
        def commit() -> _Result:
            self._state, result = change(self._state)
            return result

        return self._lock.write(commit)

    def _no_rows(self, return_links: bool) -> np.ndarray | Placement:
        links = LinkRecorder(0, 0, self._engine.model) if return_links else None
        return _with_links(np.empty(0, np.int64), links)


def is_empty(rows: Any) -> bool:
    """Tell whether a batch has no rows, as when a service polls a quiet channel."""
    if hasattr(rows, "shape"):
        return bool(rows.shape[:1] == (0,))
    # An Arrow array has no shape.
    return (isinstance(rows, list | tuple) or hasattr(rows, "to_pylist")) and not len(rows)


def _with_links(labels: np.ndarray, recorder: LinkRecorder | None) -> np.ndarray | Placement:
    if recorder is None:
        return labels
    return Placement(labels, recorder.antecedents, recorder.probabilities)


def explanation(engine: Engine, names: list[str], values: np.ndarray) -> dict[str, float]:
    """Return what each output of one pair, and the intercept, adds to its score, largest first."""
    parts = dict.fromkeys(names, 0.0)
    for name, part in zip(names, engine.model.parts(values).tolist(), strict=True):
        parts[name] += part
    parts["intercept"] = float(engine.model.weights[-1])
    return dict(sorted(parts.items(), key=lambda part: -abs(part[1])))
