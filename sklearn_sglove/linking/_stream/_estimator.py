"""What both estimators have: nested parameters, a running stream, questions and explanations."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted

from sklearn_sglove._runtime import Lock
from sklearn_sglove._storage import Array, Maybe, Saveable
from sklearn_sglove._tables import Table, factorize_labels, in_sparse_interface
from sklearn_sglove.linking._stream._answers import Answers
from sklearn_sglove.linking._stream._candidates import PairBatch
from sklearn_sglove.linking._stream._cluster_stream import ClusterStream, explanation
from sklearn_sglove.linking._stream._engine import Engine
from sklearn_sglove.linking._stream._fitted_features import Fitted
from sklearn_sglove.linking._stream._groups import Grouping, group_states
from sklearn_sglove.linking._stream._questions import Askable, list_askable
from sklearn_sglove.linking._stream._state import StreamState, check_length
from sklearn_sglove.pairs import named_features

# All pairs among 20,000 rows. As links, they take 2.4 GB.
MAX_LINKS = 200_000_000
# As many bytes of features.
MAX_VALUES = 3 * MAX_LINKS


class LinkingEstimator(Saveable, ClusterMixin, BaseEstimator, ABC):
    """An estimator whose fit is committed in one step, and which has one running stream."""

    _fields: ClassVar[dict[str, Any]] = {
        "_fitted": Fitted,
        # A user may assign these, so they are checked where they are used.
        **dict.fromkeys(["coef_", "intercept_"], object),
        # Nothing depends on these, so a user may delete them.
        **dict.fromkeys(["pair_feature_names_", "labels_", "n_features_in_"], Maybe()),
        "feature_names_in_": Maybe(),
        # The known pairs of the stream: their later positions, earlier positions and answers.
        "_answers": Array(np.int64, 3, None),
    }
    _derived = ("_lock",)
    _lock: Lock
    _fitted: Fitted[Any]
    _answers: np.ndarray
    # The row of X at each of the stream's first positions, if `fit` has sorted them.
    _order = np.empty(0, np.int64)
    labels_: np.ndarray
    pair_features: Any
    n_jobs: int | None

    @abstractmethod
    def _engine(self) -> Engine:
        """Return the fitted model under the present parameters of inference."""

    @abstractmethod
    def _read_rows(self, X: Any, groups: Any) -> tuple[Table, np.ndarray | None]:
        """Return the rows, and their group codes if they have any."""

    @abstractmethod
    def _cluster_anew(self, X: Any, groups: Any) -> tuple[np.ndarray, np.ndarray | None]:
        """Cluster X apart from the fitted rows. Return its labels, and the groups that counted."""

    @abstractmethod
    def _rank_questions(
        self, engine: Engine, state: StreamState, pairs: Askable, n: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Return the indices of up to `n` open pairs, the most useful first."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters, and with `deep` also the pair features and theirs.

        Parameters
        ----------
        deep : bool, default=True
            Whether to include the pair features and their parameters.

        Returns
        -------
        params : dict
            The value of each parameter, by name.
        """
        params = super().get_params(deep=deep)
        for name, feature in self._named_features() if deep else ():
            params.setdefault(name, feature)
            params.update({f"{name}__{key}": value for key, value in feature.get_params().items()})
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A pair feature's name replaces it, and ``name__key`` reaches into it.

        Parameters
        ----------
        **params : dict
            The new values, by name.

        Returns
        -------
        self : estimator instance
            This estimator.
        """
        if "pair_features" in params:
            self.pair_features = params.pop("pair_features")
        named = self._named_features()
        if params.keys() & dict(named).keys() - self.get_params(deep=False).keys():
            self.pair_features = [(name, params.pop(name, feature)) for name, feature in named]
        return super().set_params(**params)

    def _named_features(self) -> list[tuple[str, Any]]:
        # Invalid values are reported by fit; get_params and set_params must accept anything.
        try:
            return [] if isinstance(self.pair_features, str) else named_features(self.pair_features)
        except (TypeError, ValueError):
            return []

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
            The number of pairs. There are fewer if not so many are left to ask about.

        Returns
        -------
        pairs : ndarray of int64, of shape (n, 2)
            Positions among the rows of `fit`, followed by those of any later `partial_fit`. No
            pair is one that `y`, `known_pairs` or `cannot_link` has settled.
        """
        check_is_fitted(self)
        check_scalar(n, "n", Integral, min_val=0)

        def ask(nested: bool) -> np.ndarray:
            engine, stream = self._engine(), self._stream
            if stream is None:
                raise ValueError("questions needs the fitted rows, and a fit on groups keeps none.")
            answers = Answers.from_array(self._answers)
            rng = np.random.default_rng(len(answers.same))
            state = engine.adopt(stream)
            pairs = list_askable(engine, state, answers, self._n_unordered(), rng, self.n_jobs)
            asked = self._rank_questions(engine, state, pairs, n, rng)
            found = np.column_stack([pairs.earlier[asked], pairs.later[asked]]).astype(np.int64)
            return np.sort(self._rows_at(found), axis=1)

        return self._lock.read(ask)

    def links(self, X: Any, groups: Any = None) -> sparse.csr_matrix:
        """Return the probability that each row links to each earlier row.

        A row has one link, so the members of its cluster share the probability. An entry is
        therefore not the probability that two rows are in the same cluster.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_columns)
            The rows. Without `groups`, they are one new group.
        groups : array-like of shape (n_rows,), default=None
            The group of each row.

        Returns
        -------
        links : scipy.sparse.csr_matrix of shape (n_rows, n_rows)
            Entry ``[i, j]`` is the probability that row ``i`` links to row ``j``, and ``[i, i]``
            that it starts a cluster, so each row sums to 1. It takes memory for every pair that
            is compared, and more than 200 million are refused. `cannot_link` acts on clusters,
            and plays no part here.
        """
        engine = self._engine()
        table, codes = self._read_groups(X, groups)
        order, parts = [], []
        for state, held in self._each_group(engine, table, codes, MAX_LINKS):
            order.append(places := self._link_order(held))
            for batch, scores in self._scored_in_order(engine, state, held):
                linking, starting = engine.model.probabilities(batch.offsets, scores)
                # A row's link to itself follows those to its antecedents.
                ends = batch.offsets[1:]
                values = np.insert(linking, ends, starting)
                columns = places[np.insert(batch.antecedents, ends, batch.items)]
                offsets = batch.offsets + np.arange(len(batch.offsets))
                parts.append(sparse.csr_matrix((values, columns, offsets), (len(ends), len(table))))
                parts[-1].eliminate_zeros()
        result = in_sparse_interface(sparse.vstack(parts, format="csr"))
        parts.clear()
        rows = np.concatenate(order)
        result = result if (np.diff(rows) > 0).all() else result[np.argsort(rows)]
        result.sort_indices()
        return result

    def pair_values(self, X: Any, groups: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """Return the pairs that are compared, and the values of their pair features.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_columns)
            The rows. Without `groups`, they are one new group.
        groups : array-like of shape (n_rows,), default=None
            The group of each row.

        Returns
        -------
        pairs : ndarray of int64, of shape (n_pairs, 2)
            The positions in X of a row and of an earlier row, group after group. `RecordLinker`
            takes a group as a whole table, as `cluster` does.
        values : ndarray of float32, of shape (n_pairs, n_pair_features)
            In the order of `pair_feature_names_`. More than 600 million values are refused.
        """
        engine = self._engine()
        table, codes = self._read_groups(X, groups)
        # A pair's positions take as much room as four values.
        limit = MAX_VALUES // (len(engine.features.outputs) + 4)
        pairs, values = [], []
        for state, places in self._each_group(engine, table, codes, limit):
            lister = engine.lister(state)
            for batch in map(lister.batch, lister.split(np.arange(len(state), dtype=np.int64))):
                sides = batch.pair_items(), batch.antecedents
                pairs.append(self._later_first(places[np.column_stack(sides)]))
                values.append(state.rows.compare(*sides, engine.features).T)
        return np.concatenate(pairs, dtype=np.int64), np.concatenate(values)

    def explain(self, X: Any, item: int, antecedent: int, groups: Any = None) -> dict[str, float]:
        """Return the score of one link, feature by feature.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_columns)
            The rows. Without `groups`, they are one new group.
        item : int
            The position of a row in X.
        antecedent : int
            The position of an earlier row of the same group.
        groups : array-like of shape (n_rows,), default=None
            The group of each row.

        Returns
        -------
        parts : dict of str to float
            What each of `pair_feature_names_`, and "intercept", adds to the score, largest
            magnitude first. They sum to the score. In `RecordLinker` that is the log-odds of a
            match. In `LeftLinkClusterer` it competes with the row's other links, and with
            `new_cluster_bias`. A feature's part includes what passes through the hidden units that
            this pair activates. Outputs that share a name are added together.
        """
        engine = self._engine()
        table, codes = self._read_groups(X, groups)
        check_scalar(item, "item", Integral, min_val=0, max_val=len(table) - 1)
        check_scalar(antecedent, "antecedent", Integral, min_val=0, max_val=len(table) - 1)
        if antecedent >= item:
            raise ValueError(
                f"The antecedent must be an earlier row than the item, got item={item} and "
                f"antecedent={antecedent}. Give the later row first."
            )
        if codes[item] != codes[antecedent]:
            raise ValueError(f"Rows {item} and {antecedent} are in different groups.")
        rows = self._context(table, np.flatnonzero(codes == codes[item]), item)
        ((state, held),) = self._group_states(
            engine, table.take(rows), np.zeros(len(rows), np.int64)
        )
        earlier, later = np.flatnonzero(np.isin(rows[held], [item, antecedent]))[:, None]
        values = state.rows.compare(later, earlier, engine.features)[:, 0]
        return explanation(engine, self._fitted.names, values)

    def _read_groups(self, X: Any, groups: Any) -> tuple[Table, np.ndarray]:
        table, codes = self._read_rows(X, groups)
        return table, np.zeros(len(table), np.int64) if codes is None else codes

    def _context(self, table: Table, rows: np.ndarray, item: int) -> np.ndarray:
        """Return the rows of a group that an item's features depend on."""
        features = self._fitted.features.features
        is_sorted = all(feature._arrival_times(table) is None for feature in features)
        return rows[rows <= item] if is_sorted and not self._n_unordered() else rows

    def _link_order(self, places: np.ndarray) -> np.ndarray:
        """Return the places in X of a group's rows, in the order in which they link."""
        return np.sort(places) if self._n_unordered() else places

    def _later_first(self, pairs: np.ndarray) -> np.ndarray:
        return -np.sort(-pairs, axis=1) if self._n_unordered() else pairs

    def _group_states(
        self, engine: Engine, table: Table, codes: np.ndarray
    ) -> list[tuple[StreamState, np.ndarray]]:
        """Return each group's state, and the place in X of each row that it holds."""
        grouping = Grouping.of(engine.features.features, table, codes)
        states = group_states(engine, table.take(grouping.order), grouping)
        return list(zip(states, (grouping.order[span] for span in grouping.spans()), strict=True))

    def _each_group(
        self, engine: Engine, table: Table, codes: np.ndarray, limit: int
    ) -> list[tuple[StreamState, np.ndarray]]:
        """Return `_group_states`, unless they have more than `limit` pairs."""
        engine.check_size(int(np.bincount(codes).max()))
        groups = self._group_states(engine, table, codes)
        n_pairs = sum(
            int(engine.lister(state).n_pairs(np.arange(len(state), dtype=np.int64)).sum())
            for state, _ in groups
        )
        if n_pairs > limit:
            raise ValueError(
                f"These rows have {n_pairs:,} pairs to compare, and at most {limit:,} can be "
                "returned. Pass fewer rows, or set a `window` or `candidates`."
            )
        return groups

    def _scored_in_order(
        self, engine: Engine, state: StreamState, places: np.ndarray
    ) -> Iterator[tuple[PairBatch, np.ndarray]]:
        """Yield a group's pairs with their scores, with the rows counted in the order of X."""
        return engine.scored(state, np.arange(len(state), dtype=np.int64), self.n_jobs)

    def _rows_at(self, positions: np.ndarray) -> np.ndarray:
        """Return the user's number for some positions in the stream."""
        found, is_moved = positions.copy(), positions < len(self._order)
        found[is_moved] = self._order[positions[is_moved]]
        return found

    def _n_unordered(self) -> int:
        """Return how many rows at the start of the running stream came as a whole table."""
        return 0

    @property
    def cluster_names_(self) -> dict[int, Hashable]:
        """A new dict of the id behind each label, for ids that are not non-negative integers."""
        check_is_fitted(self)
        return {} if self._stream is None else self._stream.clusters.names.as_dict()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.string = True
        tags.input_tags.allow_nan = True
        return tags

    @property
    def _stream(self) -> StreamState | None:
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

    def _write(self, change: Callable[[], None]) -> Self:
        """Run a fit that ends in `_commit`, while other threads wait."""
        # Threads that make the first call together must agree on one lock.
        self.__dict__.setdefault("_lock", Lock()).write(change)
        return self

    def _commit(
        self, fitted: Fitted[Any], weights: np.ndarray, labels: np.ndarray, **more: Any
    ) -> None:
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

    def _labels_to_score(
        self, X: Any, y: Any, groups: Any
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """Cluster X anew, and return the id codes, labels and any groups of the rows with an id.

        `score` and the scorers of `~sklearn_sglove.metrics.make_scorer` differ only in the metric.
        """
        check_is_fitted(self)
        if y is None:
            raise ValueError("score needs the true cluster ids, but y is None.")
        truth = factorize_labels(y, "y")[0]
        if not (known := truth >= 0).any():
            raise ValueError("score needs a labelled row, but every id in y is None, NaN or -1.")
        labels, codes = self._cluster_anew(X, groups)
        check_length(truth, len(labels), "y")
        return truth[known], labels[known], None if codes is None else codes[known]
