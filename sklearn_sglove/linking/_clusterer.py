"""The estimator: parameters, validation, and the meaning of each call."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from sklearn_sglove._runtime import warn
from sklearn_sglove._sklearn import Interval, StrOptions, fit_context
from sklearn_sglove._storage import Maybe, stored
from sklearn_sglove._tables import Table
from sklearn_sglove.linking._defaults import setting
from sklearn_sglove.linking._engine import Engine
from sklearn_sglove.linking._estimator import LinkingEstimator
from sklearn_sglove.linking._fitting import Knowledge, update
from sklearn_sglove.linking._groups import Grouping, cluster_groups
from sklearn_sglove.linking._inputs import read_groups
from sklearn_sglove.metrics import conll_f1_score


@stored("LeftLinkClusterer")
class LeftLinkClusterer(LinkingEstimator):
    """Learn from example clusterings, then cluster rows one at a time, in the order they come.

    Use it where order matters, as for the messages of a chat or the mentions in a text. For
    duplicates in a table, start with `RecordLinker`. See :doc:`/clustering`.

    Each row links to one earlier row, its *antecedent*, or starts a cluster. A link's score is a
    weighted sum of *pair features*, which compare the two rows. The weights are learned from the
    clusters alone: you need not say which member of its cluster a row links to [1]_. A row joins
    the cluster whose links have the largest summed probability, and stays there. Its *label* is the
    number of that cluster.

    A *group* is a set of rows that is clustered on its own, such as one chat log or one novel.
    Without groups, the estimator keeps the rows of `fit`: `partial_fit` adds to them, and `predict`
    looks new rows up among them.

    `gamma`, `window`, `candidates`, `max_candidates`, `cannot_link`, `new_cluster_bias`,
    `group_column` and a number for `distance_threshold` can be set after a fit, and apply from the
    next call on. If a new value needs rows that the estimator no longer has, the call raises an
    error. The exception is a wider `window`, which reaches back as far as rows were kept.

    Parameters
    ----------
    pair_features : "auto" or list, default="auto"
        Features from `sklearn_sglove.pairs`, each alone or as ``(name, feature)``. `set_params`
        reaches them as ``name__parameter``. "auto" chooses comparisons by column type.
    gamma : float or "auto", default="auto"
        The temperature of the link probabilities. At 0 only a row's best link counts. Higher values
        let several weak links to one cluster outweigh one strong link to another. "auto" is 0.4, or
        1 with hidden units.
    margin : float or "auto", default="auto"
        By how much learning tries to make right links score higher than wrong ones. "auto" is 1, or
        0 with hidden units.
    l2 : float or "auto", default="auto"
        The penalty on the squared weights. The intercept is not penalised. "auto" is 1e-5, or
        3e-4 with hidden units.
    window : int, default=None
        Compare a row only with this many rows before it in its group. Without it and without
        `candidates`, all are compared, which takes quadratic time and is refused above 100,000
        rows.
    candidates : list of pair features, default=None
        Blocking rules. A row is compared only with the earlier rows that one of these finds, and
        with those in the `window`, if one is set. `~sklearn_sglove.pairs.Same` finds the rows with
        an equal value, and `~sklearn_sglove.pairs.Nearest` the most alike rows. Both use an index.
    max_candidates : int, default=50
        The most rows that each `~sklearn_sglove.pairs.Same` in `candidates` finds for a row. If
        more have its value, only the most recent are compared.
    cannot_link : list of pair features, default=None
        A row never joins a cluster if one of these features holds between it and any member, even a
        member that it is not compared with. A feature holds when its first output is not 0. This
        restricts predictions, but not the ids in `y`, and not learning. With a `window` and no
        `candidates`, if an id that you give continues a cluster that had left the window, only its
        rows from there on are checked.
    hidden_units : int, default=0
        Add the output of this many hidden units (ReLU) to a link's score, up to 4096. They find
        interactions between features that you would otherwise have to build with
        `~sklearn_sglove.pairs.Cross`.
    learning_rate : float, default=0.3
        The length of a weight's first Adagrad step.
    max_iter : int or "auto", default="auto"
        The number of sweeps, or passes over the labelled rows, that `fit` makes. "auto" is 5, or 8
        with hidden units.
    average : bool or "auto", default="auto"
        Average the weights over the steps of each `fit` or `partial_fit`, with later steps counting
        more. The result then depends less on the last steps. "auto" does so with hidden units.
    init : {"zeros", "random"}, default="zeros"
        The starting weights. "random" draws them from the standard normal distribution.
    new_cluster_bias : float or "auto", default="auto"
        Added to the score of starting a cluster, which is otherwise 0. Higher values give more
        clusters. It plays no part in learning, so it can be changed after `fit`. "auto" is 0, or
        0.3 with learned hidden units.
    distance_threshold : float or "auto", default="auto"
        In a fit without `y`, a row joins its nearest earlier row if that is closer than this. The
        distance adds up, over the pair features, how much less alike the two rows are than a row
        and an exact copy of it. "auto" takes the threshold with the largest product of silhouette
        and explained variance, adjusted for the number of clusters.
    group_column : str or int, default=None
        The column of X that holds the groups. Unlike `groups`, it needs no metadata routing. Pair
        features that use all columns, such as "auto", leave it out.
    n_jobs : int, default=None
        The number of threads. None means all cores. The result does not depend on it.
    random_state : int, RandomState instance or None, default=None
        Seeds the order of the steps, a random start, and features that have no seed of their own.
    verbose : int, default=0
        Above 0, show a progress bar with the loss.

    Attributes
    ----------
    coef_ : ndarray of shape (n_pair_features,)
        The weight of each pair feature in a link's score.
    intercept_ : float
        The constant in a link's score.
    hidden_coef_ : ndarray of shape (hidden_units, n_pair_features)
        The weights into the hidden units. Read-only.
    hidden_output_coef_ : ndarray of shape (hidden_units,)
        The weight of each hidden unit in a link's score. Read-only.
    pair_feature_names_ : ndarray of str, of shape (n_pair_features,)
        The name of the feature for each weight in `coef_`.
    labels_ : ndarray of int64, of shape (n_rows,)
        The cluster of each row of the last `fit` or `partial_fit`. Rows with an id in `y` are
        clustered as it says. Without groups, ids that are non-negative integers keep their values.
    cluster_names_ : dict
        Without groups, any other id in `y`, such as a string, is given an integer label. This maps
        those labels back to their ids.
    distance_threshold_ : float or None
        The threshold of the last `fit` or `partial_fit`, or None where the weights were learned.
    loss_curve_ : list of float
        For each sweep, the mean of the penalised loss that each row had before its step.
    n_iter_ : int
        The number of sweeps so far.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of str
        Their names, where X had any.

    See Also
    --------
    RecordLinker : Finds the duplicates in a table, whatever the order of its rows.

    References
    ----------
    .. [1] R. Samdani, K.-W. Chang and D. Roth, "A Discriminative Latent Variable Model for
       Online Clustering", ICML 2014.

    Examples
    --------
    The first column decides the cluster, and the second is noise:

    >>> from sklearn_sglove.linking import LeftLinkClusterer
    >>> X = [[row % 3, row % 7] for row in range(60)]
    >>> y = [row % 3 for row in range(60)]
    >>> model = LeftLinkClusterer(random_state=0).fit(X, y)
    >>> model.cluster([[2, 0], [0, 0], [2, 6], [0, 5]])
    array([0, 1, 0, 1])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "pair_features": [StrOptions({"auto"}), list, tuple],
        "gamma": [StrOptions({"auto"}), Interval(Real, 0, None, closed="left")],
        "margin": [StrOptions({"auto"}), Interval(Real, 0, None, closed="left")],
        "l2": [StrOptions({"auto"}), Interval(Real, 0, None, closed="left")],
        "window": [Interval(Integral, 1, None, closed="left"), None],
        "candidates": [list, tuple, None],
        "max_candidates": [Interval(Integral, 1, 100_000, closed="both")],
        "cannot_link": [list, tuple, None],
        "hidden_units": [Interval(Integral, 0, 4096, closed="both")],
        "learning_rate": [Interval(Real, 0, None, closed="neither")],
        "max_iter": [StrOptions({"auto"}), Interval(Integral, 1, None, closed="left")],
        "average": [StrOptions({"auto"}), "boolean"],
        "init": [StrOptions({"zeros", "random"})],
        "new_cluster_bias": [StrOptions({"auto"}), Interval(Real, None, None, closed="neither")],
        "distance_threshold": [StrOptions({"auto"}), Interval(Real, 0, None, closed="neither")],
        "group_column": [str, Interval(Integral, 0, None, closed="left"), None],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    }

    _fields: ClassVar[dict[str, Any]] = {
        **LinkingEstimator._fields,
        "distance_threshold_": object,
        **dict.fromkeys(["loss_curve_", "n_iter_"], Maybe()),
    }

    __metadata_request__fit: ClassVar = {"groups": True}
    __metadata_request__partial_fit: ClassVar = {"groups": True}
    __metadata_request__predict: ClassVar = {"groups": True}
    # Before scikit-learn 1.10, Pipeline.score routes sample_weight=None and fails if no step
    # knows the name.
    __metadata_request__score: ClassVar = {"groups": True, "sample_weight": None}
    _came_trained = False  # True in a model that ships with the package, until it is fitted anew

    def __init__(
        self,
        *,
        pair_features: Any = "auto",
        gamma: float | str = "auto",
        margin: float | str = "auto",
        l2: float | str = "auto",
        window: int | None = None,
        candidates: list[Any] | None = None,
        max_candidates: int = 50,
        cannot_link: list[Any] | None = None,
        hidden_units: int = 0,
        learning_rate: float = 0.3,
        max_iter: int | str = "auto",
        average: bool | str = "auto",
        init: str = "zeros",
        new_cluster_bias: float | str = "auto",
        distance_threshold: float | str = "auto",
        group_column: str | int | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
    ) -> None:
        self.pair_features = pair_features
        self.gamma = gamma
        self.margin = margin
        self.l2 = l2
        self.window = window
        self.candidates = candidates
        self.max_candidates = max_candidates
        self.cannot_link = cannot_link
        self.hidden_units = hidden_units
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.average = average
        self.init = init
        self.new_cluster_bias = new_cluster_bias
        self.distance_threshold = distance_threshold
        self.group_column = group_column
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @fit_context(prefer_skip_nested_validation=False)
    def fit(self, X: Any, y: Any = None, groups: Any = None, known_pairs: Any = None) -> Self:
        """Learn the weights from `y`, or without it cluster the rows by distance.

        With groups, the estimator keeps no rows. Without them it keeps those of X, in place of any
        earlier ones.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_columns)
            The rows, in arrival order.
        y : array-like of shape (n_rows,), default=None
            Hashable cluster ids. The same id in two groups means two different clusters. A row with
            None or NaN is left out of learning, and is then placed by the model.
        groups : array-like of shape (n_rows,), default=None
            The group of each row. A group's rows need not be adjacent.
        known_pairs : array-like of shape (n_pairs, 3), default=None
            Answers ``(position in X, position in X, same)``. The model learns from each, and
            `labels_` obeys it. Pairs that are not listed count as unknown. With
            `~sklearn_sglove.pairs.chat_features` a true pair is a reply: the link that its later
            row should have. An answer is obeyed but not learned from if its rows are not compared,
            or if `distance_threshold` is a number.

        Returns
        -------
        self : LeftLinkClusterer
            This estimator.
        """
        return self._update(X, y, groups, known_pairs, resume=False)

    @fit_context(prefer_skip_nested_validation=False)
    def partial_fit(
        self, X: Any, y: Any = None, groups: Any = None, known_pairs: Any = None
    ) -> Self:
        """Make one sweep of learning if `y` is given, and cluster the rows.

        Without groups, the rows are added to those that the estimator keeps, whose labels do not
        change. The first call fits the pair features, so its rows should be typical.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_columns)
            The rows, in arrival order.
        y : array-like of shape (n_rows,), default=None
            Known cluster ids, as in `fit`.
        groups : array-like of shape (n_rows,), default=None
            The group of each row.
        known_pairs : array-like of shape (n_pairs, 3), default=None
            Answers about pairs of rows, as in `fit`.

        Returns
        -------
        self : LeftLinkClusterer
            This estimator.
        """
        return self._update(X, y, groups, known_pairs, resume=True)

    def fit_predict(
        self, X: Any, y: Any = None, groups: Any = None, known_pairs: Any = None
    ) -> np.ndarray:
        """Fit, and return `labels_`.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_columns)
            The rows, in arrival order.
        y : array-like of shape (n_rows,), default=None
            Known cluster ids, as in `fit`.
        groups : array-like of shape (n_rows,), default=None
            The group of each row.
        known_pairs : array-like of shape (n_pairs, 3), default=None
            Answers about pairs of rows, as in `fit`.

        Returns
        -------
        labels : ndarray of int64, of shape (n_rows,)
            The cluster of each row.
        """
        return self.fit(X, y, groups, known_pairs).labels_

    def predict(self, X: Any, groups: Any = None) -> np.ndarray:
        """Cluster each group, or without groups look each row up among the rows that were kept.

        The model is not changed. Without groups, the rows of X are not compared with each other;
        for that, use `cluster`.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_columns)
            The rows, in arrival order.
        groups : array-like of shape (n_rows,), default=None
            The group of each row.

        Returns
        -------
        labels : ndarray of int64, of shape (n_rows,)
            With groups, labels that no two groups share. Without, the cluster that the row would
            join if it alone came next, or -1 for a new one.
        """
        check_is_fitted(self)
        table, codes = self._read(X, groups)
        if codes is not None:
            return cluster_groups(self._engine(), table, Grouping.from_codes(codes), self.n_jobs)
        return self._peek(table)

    def score(self, X: Any, y: Any, groups: Any = None) -> float:
        """Return the CoNLL F1 of each group's clustering, or of X as one new group.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_columns)
            The rows, in arrival order.
        y : array-like of shape (n_rows,)
            The true ids. A row with None or NaN is clustered, but not scored.
        groups : array-like of shape (n_rows,), default=None
            The group of each row. The score is computed over all groups together, so a large group
            weighs more.

        Returns
        -------
        score : float
            The mean of the MUC, B-cubed and CEAF-e F1 scores, from 0 to 1.
        """
        engine = self._engine()
        table, codes = self._read(X, groups)
        truth, known = self._truth(y, len(table))
        grouping = Grouping.from_codes(np.zeros(len(table), np.int64) if codes is None else codes)
        labels = cluster_groups(engine, table, grouping, self.n_jobs)
        scored_groups = None if codes is None else codes[known]
        return float(conll_f1_score(truth[known], labels[known], groups=scored_groups))

    def cluster(self, X: Any) -> np.ndarray:
        """Cluster X as one new group, whatever its group column says. The model is not changed.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_columns)
            The rows, in arrival order.

        Returns
        -------
        labels : ndarray of int64, of shape (n_rows,)
            Counted from 0 in order of first appearance. They are unrelated to `labels_`.
        """
        return self.stream().add(X)

    @property
    def hidden_coef_(self) -> np.ndarray:
        """The weights into the hidden units, of shape (hidden_units, n_pair_features)."""
        return self._hidden_layer()[:-1].T

    @property
    def hidden_output_coef_(self) -> np.ndarray:
        """The weight of each hidden unit in a link's score."""
        return self._hidden_layer()[-1]

    def _hidden_layer(self) -> np.ndarray:
        check_is_fitted(self)
        layer = self._fitted.layer[:, : self._fitted.training.n_units]
        layer.flags.writeable = False
        return layer

    def _from_state(self, state: dict[str, Any]) -> None:
        # A model that was stored before `average` existed keeps its behaviour: no averaging.
        super()._from_state(state | {"params": {"average": False} | state["params"]})

    def _knowledge(self) -> Knowledge:
        """Return what was learned, with whatever has been assigned or set since."""
        check_is_fitted(self)
        self._validate_params()
        # `_commit` replaces this dict, so a fit in another thread is seen whole or not at all.
        own = vars(self)
        fitted = own["_fitted"].following(self.candidates, self.cannot_link)
        weights = fitted.weights(own["coef_"], own["intercept_"])
        known = Knowledge(fitted, weights, own["distance_threshold_"], own.get("loss_curve_", []))
        if known.threshold is None or isinstance(self.distance_threshold, str):
            return known
        return known.at_threshold(float(self.distance_threshold))

    def _engine(self) -> Engine:
        return self._knowledge().engine(self)

    def _update(self, X: Any, y: Any, groups: Any, known_pairs: Any, resume: bool) -> Self:
        if self._came_trained and not resume and y is None and known_pairs is None:
            warn(
                "fit discards the training that this model came with, and has no labels to learn "
                "from instead. To use the trained model, load it again and call cluster(X)."
            )

        def change() -> None:
            known = self._knowledge() if resume and hasattr(self, "_fitted") else None
            earlier = [vars(self)["_answers"]] if known and "_answers" in vars(self) else []
            n_passes = 1 if resume else int(setting(self, "max_iter", self.hidden_units))
            known, labels, answers = update(self, known, X, y, groups, known_pairs, n_passes)
            answers = np.hstack([*earlier, answers])
            if known.fitted.stream is not None:
                answers = answers.compress(answers[1] >= known.fitted.stream.first, axis=1)
            self._commit(
                known.fitted,
                known.weights,
                labels,
                distance_threshold_=known.threshold,
                loss_curve_=known.losses,
                n_iter_=known.fitted.training.n_passes,
                _answers=answers,
            )
            if self._came_trained and not resume:
                del self._came_trained

        return self._changed(change)

    def _read_rows(self, X: Any, groups: Any) -> tuple[Table, np.ndarray | None]:
        column = self._fitted.schema.key(self.group_column)
        table = self._fitted.schema.read(X, column)
        return table, read_groups(table, groups, column)

    def _read(self, X: Any, groups: Any) -> tuple[Table, np.ndarray | None]:
        """Return the rows and the group codes for `predict` or `score`."""
        table, codes = self._read_rows(X, groups)
        if codes is None and self._stream is None:
            column = self._fitted.schema.key(self.group_column)
            raise ValueError(
                "This model was fitted on groups, and these rows have none. Pass `groups`, or "
                + ("fit with a `group_column`" if column is None else f"add the column {column!r}")
                + ". For one new group call `cluster`, and for live rows `stream`. In a "
                "search, `groups` reaches `score` only with enable_metadata_routing=True."
            )
        return table, codes
