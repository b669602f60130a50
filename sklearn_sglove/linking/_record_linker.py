"""The estimator that finds the duplicates in a table: parameters, and the meaning of each call."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from sklearn_sglove._sklearn import Interval, StrOptions, fit_context
from sklearn_sglove._storage import Maybe, stored
from sklearn_sglove._tables import Key, Table
from sklearn_sglove.linking import _record_setup as setup
from sklearn_sglove.linking._engine import Engine
from sklearn_sglove.linking._estimator import LinkingEstimator
from sklearn_sglove.linking._fitted import Fitted
from sklearn_sglove.linking._inputs import read_groups
from sklearn_sglove.linking._link_model import LinkModel
from sklearn_sglove.linking._record_fitting import Result, add_rows, cluster_table, fit_table
from sklearn_sglove.metrics import pairwise_precision_recall_fscore
from sklearn_sglove.pairs import Visibility


@stored("RecordLinker")
class RecordLinker(LinkingEstimator):
    """Find the rows of a table that describe the same thing, with or without known matches.

    ``RecordLinker().fit_predict(table)`` needs no training data, blocking rules or feature set-up.
    It gives each row a *label*, the number of its cluster. Each row is compared with the rows that
    are most like it, and such a pair is called a *candidate*. The model learns from the table
    itself what a match looks like, and merges clusters for as long as their rows are likely to
    match. See :doc:`/duplicates`.

    `labels_` and `cluster` see the whole table, and do not depend on the order of its rows or
    columns. `predict`, `partial_fit` and `stream` take rows one at a time, as `LeftLinkClusterer`
    does, and change no earlier label.

    Parameters
    ----------
    columns : str, int or list of these, default=None
        The columns to compare, up to 200. None means all but the `source_column`. Leave out row
        numbers and notes.
    source_column : str or int, default=None
        The column that says which table a row came from, to link tables that have no duplicates of
        their own. A cluster then holds at most one row of each source, and rows compete for their
        best match. A row whose source is missing is not restricted.
    threshold : float, default=0.4
        Two clusters are merged while the mean probability that their rows match is above this.
        Higher values give more and smaller clusters. It can be changed after `fit`.
    n_candidates : "auto" or int, default="auto"
        How many of the most alike rows each row is compared with. Higher values find a few more
        matches, and take longer. This does not limit the size of a cluster. "auto" means 40 where
        `fit` gets up to 10,000 rows, falling to 20 from 20,000 rows on.
    pair_features : "auto" or list, default="auto"
        How two rows are compared: a list of features from `sklearn_sglove.pairs`, as in
        `LeftLinkClusterer`. "auto" means `~sklearn_sglove.pairs.Fields` and
        `~sklearn_sglove.pairs.Nearest` on the `columns`.
    candidates : "auto" or list, default="auto"
        The blocking rules, which choose the pairs to compare. `~sklearn_sglove.pairs.Nearest`,
        which "auto" means, finds the most alike rows. `~sklearn_sglove.pairs.Same` finds up to 50
        rows with an equal value.
    cannot_link : list of pair features, default=None
        Two rows never share a cluster if one of these features holds for them, which means that its
        first output is not 0. For example, ``[pairs.Same("ward")]`` keeps the rows of one ward
        apart. `y` and `known_pairs` override this.
    n_jobs : int, default=None
        The number of threads. None means all cores. The result does not depend on it.
    random_state : int, RandomState instance or None, default=None
        Seeds the random pairs that show what agreement by chance looks like, and features that
        have no seed of their own. None means 0, so that every run gives the same clusters.
    verbose : int, default=0
        Above 0, show a progress bar.

    Attributes
    ----------
    labels_ : ndarray of int64, of shape (n_rows,)
        The clusters of the rows of the last `fit` or `partial_fit`. Ids in `y` that are
        non-negative integers keep their values.
    confidence_ : ndarray of shape (n_rows,)
        For the same rows, the probability of being in the right cluster, or rightly alone. It is 1
        for a row that `y` or `known_pairs` has placed. Review the lowest first.
    cluster_names_ : dict
        Any other id in `y`, such as a string, is given an integer label. This maps those labels
        back to their ids.
    coef_ : ndarray of shape (n_pair_features,)
        The weight of each pair feature in the log-odds that two rows match.
    intercept_ : float
        The constant term of those log-odds.
    pair_feature_names_ : ndarray of str, of shape (n_pair_features,)
        The name of the feature for each weight in `coef_`.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of str
        Their names, where X had any.

    See Also
    --------
    LeftLinkClusterer : Learns any clustering from examples, for rows whose order matters.

    Examples
    --------
    >>> from sklearn_sglove import RecordLinker
    >>> shops = [
    ...     {"name": "Alder Books", "street": "12 Mill Lane", "phone": "0113 496 0182"},
    ...     {"name": "Birch Cafe", "street": "3 Harbour Road", "phone": "0117 496 0555"},
    ...     {"name": "ALDER BOOKS LTD", "street": "12 Mill Ln", "phone": "0113-4960182"},
    ...     {"name": "Cedar Tools", "street": "80 Station Square", "phone": None},
    ...     {"name": "Brich Café", "street": "3 Harbour Road", "phone": "N/A"},
    ... ]
    >>> RecordLinker().fit_predict(shops)
    array([0, 1, 0, 2, 1])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "columns": [str, Integral, "array-like", None],
        "source_column": [str, Interval(Integral, 0, None, closed="left"), None],
        "threshold": [Interval(Real, 0, 1, closed="neither")],
        "n_candidates": [StrOptions({"auto"}), Interval(Integral, 1, 1000, closed="both")],
        "pair_features": [StrOptions({"auto"}), list, tuple],
        "candidates": [StrOptions({"auto"}), list, tuple],
        "cannot_link": [list, tuple, None],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    }
    _fields: ClassVar[dict[str, Any]] = {
        **LinkingEstimator._fields,
        "_columns": list,
        "confidence_": Maybe(),
    }
    _visibility = Visibility.WHOLE_TABLE
    _columns: list[Key]
    _order: np.ndarray

    # Before scikit-learn 1.10, Pipeline.score routes sample_weight=None and fails if no step
    # knows the name.
    __metadata_request__score: ClassVar = {"sample_weight": None}

    def __init__(
        self,
        *,
        columns: Any = None,
        source_column: str | int | None = None,
        threshold: float = 0.4,
        n_candidates: int | str = "auto",
        pair_features: Any = "auto",
        candidates: Any = "auto",
        cannot_link: list[Any] | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
    ) -> None:
        self.columns = columns
        self.source_column = source_column
        self.threshold = threshold
        self.n_candidates = n_candidates
        self.pair_features = pair_features
        self.candidates = candidates
        self.cannot_link = cannot_link
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @fit_context(prefer_skip_nested_validation=False)
    def fit(self, X: Any, y: Any = None, known_pairs: Any = None) -> Self:
        """Learn from the table and whatever is known about it, and cluster it.

        The estimator keeps the rows, so that `predict` can look new rows up among them.

        Parameters
        ----------
        X : data frame, array-like or list of dicts, of shape (n_rows, n_columns)
            The rows, in any order.
        y : array-like of shape (n_rows,), default=None
            Hashable ids for all rows or a few, with None or NaN for the others. Rows with one id
            share a cluster, and rows with different ids do not. The others may join them.
        known_pairs : iterable of (int, int, bool), default=None
            The positions in X of two rows, and whether they are the same thing. The model learns
            from each answer, and `labels_` obeys it. Pairs that are not listed count as unknown,
            and not as different.

        Returns
        -------
        self : RecordLinker
            This estimator.
        """
        return self._changed(lambda: self._keep(fit_table(self, X, y, known_pairs)))

    @fit_context(prefer_skip_nested_validation=False)
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add rows to those that the estimator keeps, and learn from the ones that have an id.

        The first call is a `fit`, so its rows should be many and typical. Later calls change no
        earlier label.

        Parameters
        ----------
        X : data frame, array-like or list of dicts, of shape (n_rows, n_columns)
            The new rows.
        y : array-like of shape (n_rows,), default=None
            Their ids, as in `fit`.

        Returns
        -------
        self : RecordLinker
            This estimator.
        """

        def change() -> None:
            if not hasattr(self, "_fitted"):
                return self._keep(fit_table(self, X, y, None))
            table = self._fitted.schema.read(X)
            self._keep(add_rows(self, self._engine(), self._following(self._fitted), table, y))

        return self._changed(change)

    def fit_predict(self, X: Any, y: Any = None, known_pairs: Any = None) -> np.ndarray:
        """Fit, and return `labels_`.

        Parameters
        ----------
        X : data frame, array-like or list of dicts, of shape (n_rows, n_columns)
            The rows, in any order.
        y : array-like of shape (n_rows,), default=None
            Known ids, as in `fit`.
        known_pairs : iterable of (int, int, bool), default=None
            Answers about pairs of rows, as in `fit`.

        Returns
        -------
        labels : ndarray of int64, of shape (n_rows,)
            The cluster of each row.
        """
        return self.fit(X, y, known_pairs).labels_

    def predict(self, X: Any) -> np.ndarray:
        """Look each row up among the rows that were fitted or added.

        The rows of X are not added, and are not compared with each other. To find the duplicates
        within X, use `cluster`.

        Parameters
        ----------
        X : data frame, array-like or list of dicts, of shape (n_rows, n_columns)
            The rows.

        Returns
        -------
        labels : ndarray of int64, of shape (n_rows,)
            The cluster that the row would join if it alone came next, or -1 for a new one.
        """
        return self._peek(self._read(X, None)[0])

    def cluster(self, X: Any) -> np.ndarray:
        """Find the duplicates within another table. The model is not changed.

        Parameters
        ----------
        X : data frame, array-like or list of dicts, of shape (n_rows, n_columns)
            The rows.

        Returns
        -------
        labels : ndarray of int64, of shape (n_rows,)
            Counted from 0 in order of first appearance. They are unrelated to `labels_`.
        """
        engine, schema = self._engine(), self._fitted.schema
        source = schema.key(self.source_column)
        return cluster_table(self, engine, schema.read(X), self._columns, source)

    def score(self, X: Any, y: Any) -> float:
        """Return the pairwise F1 of ``cluster(X)``.

        Parameters
        ----------
        X : data frame, array-like or list of dicts, of shape (n_rows, n_columns)
            The rows.
        y : array-like of shape (n_rows,)
            The true ids. A row with None or NaN is clustered, but not scored.

        Returns
        -------
        score : float
            From 0 to 1: the harmonic mean of precision and recall, over pairs of rows.
        """
        truth, known = self._truth(y, len(self._read(X, None)[0]))
        return float(pairwise_precision_recall_fscore(truth[known], self.cluster(X)[known]).fscore)

    def _keep(self, result: Result) -> None:
        self._commit(result.fitted, result.weights, result.labels, **result.attributes)

    def _log_odds(self, model: LinkModel) -> tuple[float, float]:
        return 0.0, 1.0

    def _following(self, fitted: Fitted) -> Fitted:
        source = fitted.schema.key(self.source_column)
        search = setup.nearest(self, self._columns, source, len(self._order))
        return fitted.following(*setup.rules(self, search, source))

    def _engine(self) -> Engine:
        check_is_fitted(self)
        self._validate_params()
        # `_commit` replaces this dict, so a fit in another thread is seen whole or not at all.
        own = vars(self)
        fitted = self._following(own["_fitted"])
        return setup.engine(self, fitted, fitted.weights(own["coef_"], own["intercept_"]))

    def _read_rows(self, X: Any, groups: Any) -> tuple[Table, np.ndarray | None]:
        check_is_fitted(self)
        table = self._fitted.schema.read(X)
        return table, read_groups(table, groups, None)

    def _read(self, X: Any, groups: Any) -> tuple[Table, None]:
        """Return the rows for `predict` or a scorer. Groups only split a search's folds."""
        return self._read_rows(X, None)[0], None
