"""`LeftLinkClusterer`: its parameters, and the steps of its fit."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import expit
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from sklearn_sglove._sklearn import Interval, StrOptions, fit_context
from sklearn_sglove._storage import Array, Maybe, require, stored
from sklearn_sglove._tables import Schema, Table, factorize
from sklearn_sglove.linking._left_link._calibration import (
    temperature_from_labels,
    temperature_from_spread,
)
from sklearn_sglove.linking._left_link._from_answers import learn_from_answers
from sklearn_sglove.linking._left_link._from_distances import choose_threshold
from sklearn_sglove.linking._left_link._from_labels import Settings, Training, learn, start_learning
from sklearn_sglove.linking._left_link._models import SHIPPED, load_shipped
from sklearn_sglove.linking._left_link._questions import rank_by_gain
from sklearn_sglove.linking._left_link._warm_up import WarmUp, inherited_labels
from sklearn_sglove.linking._stream._answers import (
    Answers,
    check_known_pairs,
    place_with_answers,
    read_known_pairs,
)
from sklearn_sglove.linking._stream._candidates import Candidates, check_size
from sklearn_sglove.linking._stream._cluster_stream import is_empty
from sklearn_sglove.linking._stream._engine import Engine
from sklearn_sglove.linking._stream._estimator import LinkingEstimator
from sklearn_sglove.linking._stream._fitted_features import (
    Fitted,
    Rules,
    are_alike,
    fit_features,
    warn_of_crossed_keys,
)
from sklearn_sglove.linking._stream._groups import (
    Grouping,
    cluster_groups,
    cut_rules,
    group_states,
    label_groups,
    read_groups,
)
from sklearn_sglove.linking._stream._link_model import LinkModel, distance_weights, shift_intercept
from sklearn_sglove.linking._stream._questions import Askable
from sklearn_sglove.linking._stream._state import Ids, StreamState, read_cluster_ids
from sklearn_sglove.metrics import conll_f1_score
from sklearn_sglove.pairs import Auto, PairFeature, named_features

# What "auto" means for each parameter: without hidden units, and with them.
_AUTO: dict[str, tuple[float, float]] = {
    "gamma": (0.4, 1.0),
    "margin": (1.0, 0.0),
    "l2": (1e-5, 3e-4),
    "max_iter": (5, 8),
    "average": (False, True),
    "new_cluster_bias": (0.0, 0.3),
}


class _FitState(NamedTuple):
    """All that one fit leaves for the next, and for inference.

    `threshold` is the distance below which rows link, or None where the weights were learned.
    `typical` is as in `Threshold`, and `temperature` turns scores into the log-odds of clusters.
    """

    fitted: Fitted[Training]
    weights: np.ndarray
    threshold: float | None
    losses: list[float]
    typical: float | None = None
    temperature: float | None = None

    def at_threshold(self, threshold: float) -> "_FitState":
        """Return a model that was fitted without labels, with another threshold."""
        weights = shift_intercept(self.weights, threshold - (self.threshold or 0.0))
        return self._replace(weights=weights, threshold=threshold)

    def with_weights(self, weights: np.ndarray) -> "_FitState":
        """Return the model with other weights. A threshold moves with the intercept."""
        change = float(weights[-1] - self.weights[-1])
        threshold = None if self.threshold is None else self.threshold + change
        return self._replace(weights=weights, threshold=threshold)


@stored("LeftLinkClusterer", version=2)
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

    Wherever a method takes X, a series or a list of strings is a table of one column.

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
    init : {"zeros", "random", "chat", "coreference"}, default="zeros"
        The starting weights. "random" draws them from the standard normal distribution. The last
        two take those of `load_chat_model` or `load_coreference_model`, which a fit without `y`
        then leaves as they are. With other `pair_features` or `hidden_units` than that model's,
        they mean "zeros", and need `y`.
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
        "init": [StrOptions({"zeros", "random", *SHIPPED})],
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
        "_order": Maybe(Array(np.int64, None)),
        **dict.fromkeys(["_typical", "_temperature"], Maybe(float)),
        "_warm_up": Maybe(WarmUp),
    }

    __metadata_request__fit: ClassVar = {"groups": True}
    __metadata_request__partial_fit: ClassVar = {"groups": True}
    __metadata_request__predict: ClassVar = {"groups": True}
    # Before scikit-learn 1.10, Pipeline.score routes sample_weight=None and fails if no step
    # knows the name.
    __metadata_request__score: ClassVar = {"groups": True, "sample_weight": None}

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
            None, NaN, -1 or "" is left out of learning, and is then placed by the model.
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
        return self._write(lambda: self._fit(X, y, groups, known_pairs, resume=False))

    @fit_context(prefer_skip_nested_validation=False)
    def partial_fit(
        self, X: Any, y: Any = None, groups: Any = None, known_pairs: Any = None
    ) -> Self:
        """Make one sweep of learning if `y` is given, and cluster the rows.

        Without groups, the rows are added to those that the estimator keeps, whose labels do not
        change. The first call fits the pair features, so its rows should be typical.

        But while no call has had labels, groups or a number for `distance_threshold`, the fit is
        made anew as the rows grow to 2,000. Clusters then keep their labels, though an early row
        may move to another. Until then the estimator holds the rows as they came.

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
        return self._write(lambda: self._fit(X, y, groups, known_pairs, resume=True))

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
            return self._cluster(table, codes)
        return self._peek(table)

    def score(self, X: Any, y: Any, groups: Any = None) -> float:
        """Return the CoNLL F1 of each group's clustering, or of X as one new group.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_columns)
            The rows, in arrival order.
        y : array-like of shape (n_rows,)
            The true ids. A row with None, NaN, -1 or "" is clustered, but not scored.
        groups : array-like of shape (n_rows,), default=None
            The group of each row. The score is computed over all groups together, so a large group
            weighs more.

        Returns
        -------
        score : float
            The mean of the MUC, B-cubed and CEAF-e F1 scores, from 0 to 1.
        """
        truth, labels, codes = self._labels_to_score(X, y, groups)
        return float(conll_f1_score(truth, labels, groups=codes))

    def cluster(self, X: Any) -> np.ndarray:
        """Cluster X as one new group, whatever its group column says. The model is not changed.

        With `~sklearn_sglove.pairs.chat_features`, each channel is a group, in the order of its
        times.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_columns)
            The rows, in arrival order.

        Returns
        -------
        labels : ndarray of int64, of shape (n_rows,)
            Counted from 0 in order of first appearance. They are unrelated to `labels_`.
        """
        check_is_fitted(self)
        if is_empty(X):
            return np.empty(0, np.int64)
        table = self._fitted.schema.read(X)
        codes = _with_channels(self._fitted.features.features, table, None)
        return factorize(self._cluster(table, codes))[0]

    def _cluster(self, table: Table, codes: np.ndarray | None) -> np.ndarray:
        engine = self._engine()
        features = engine.features.features
        return cluster_groups(engine, table, Grouping.of(features, table, codes), self.n_jobs)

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
        layer = self._fitted.training.layer[:, : self._fitted.training.n_units]
        layer.flags.writeable = False
        return layer

    def _complete(self) -> None:
        super()._complete()
        training = self._fitted.training
        fits = isinstance(training, Training) and len(training.layer) == len(self._fitted.names) + 1
        require(fits, "the state of learning does not fit the pair features")

    def _setting(self, name: str, n_units: int) -> float:
        """Return the value of a parameter, for a model with so many hidden units."""
        value = getattr(self, name)
        return float(_AUTO[name][n_units > 0] if isinstance(value, str) else value)

    def _fit_state(self) -> _FitState:
        """Return what was learned, with whatever has been assigned or set since."""
        check_is_fitted(self)
        self._validate_params()
        # `_commit` replaces this dict, so a fit in another thread is seen whole or not at all.
        own = vars(self)
        fitted = own["_fitted"].following(self.candidates, self.cannot_link)
        weights = fitted.weights(own["coef_"], own["intercept_"])
        fit = _FitState(fitted, weights, own["distance_threshold_"], own.get("loss_curve_", []))
        fit = fit._replace(typical=own.get("_typical"), temperature=own.get("_temperature"))
        if fit.threshold is None or isinstance(self.distance_threshold, str):
            return fit
        return fit.at_threshold(float(self.distance_threshold))._replace(typical=None)

    def _engine(self) -> Engine:
        return self._engine_for(self._fit_state())

    def _engine_for(self, fit: _FitState) -> Engine:
        fitted = fit.fitted
        n_units = fitted.training.n_units if fit.threshold is None else 0
        gamma, bias = (self._setting(name, n_units) for name in ("gamma", "new_cluster_bias"))
        if fit.threshold is None:
            model = LinkModel(fit.weights, fitted.training.layer, gamma, bias)
        else:
            # Until there are labels, the hidden layer is only its random start. And above gamma=0
            # large clusters attract rows, so that a threshold would not mean what it says.
            chance = None if fit.typical is None else fit.threshold - fit.typical
            model = replace(LinkModel.linear(fit.weights, bias), chance=chance)
        if fit.temperature is not None:
            model = replace(model, sharpness=model.scale / fit.temperature)
        window = None if self.window is None else min(int(self.window), 2**62)
        candidates = Candidates(window, fitted.candidates.fitted, int(self.max_candidates))
        return Engine(fitted.features, model, candidates, fitted.cannot_link.fitted)

    def _fit(self, X: Any, y: Any, groups: Any, known_pairs: Any, resume: bool) -> None:
        """Read the rows, learn from them and label them. Nothing changes before the last step."""
        before = self._fit_state() if resume and hasattr(self, "_fitted") else None
        ready = None if before else self._ready_model(has_labels=y is not None)
        schema, table, ids, codes = self._read_training_rows(before, X, y, groups)
        is_unaided = ids is None and codes is None and known_pairs is None and ready is None
        is_unaided &= resume and isinstance(self.distance_threshold, str)
        warm_up, n_new = vars(self).get("_warm_up") if is_unaided else None, len(table)
        if warm_up and warm_up.needs_fit(n_new):
            before, (schema, table, *_) = (
                None,
                self._read_training_rows(None, warm_up.followed_by(table), None, None),
            )
        features = [feature for _, feature in named_features(self.pair_features)]
        codes = _with_channels(features, table, codes)
        # Rows that continue a stream are taken as they come.
        grouping = Grouping.of([] if resume and codes is None else features, table, codes)
        answers = _answers_by_group(known_pairs, len(table), ids, grouping)
        if (np.diff(grouping.order) < 0).any():
            table = table.take(grouping.order)
        fit = before or self._start(schema, table, ids is not None, ready)

        engine, stream, n_jobs = self._engine_for(fit), fit.fitted.stream, self.n_jobs
        if codes is None:
            ids = ids and ids._replace(codes=ids.codes[grouping.order])
            stream = engine.new_state() if stream is None else engine.adopt(stream)
            start, encoded = len(stream), engine.encode(table)
            states = [engine.append(stream, encoded, len(table), ids, n_jobs, learning=True)]
            answers = [answers[0].shifted(start)]
        else:
            start, states = 0, list(group_states(engine, table, grouping, ids))
            engine.candidates.warn_of_cuts(cut_rules(engine, each) for each in states)

        if ids is not None:
            fit = self._learn_from_labels(
                fit, states, start, answers, table if codes is None else None, resume
            )
        elif before is None and ready is None and isinstance(self.distance_threshold, str):
            chosen = choose_threshold(engine, table, states, n_jobs)
            fit = fit.at_threshold(chosen.distance)._replace(typical=chosen.typical)
        elif before is None and ready is None:
            fit = fit.at_threshold(float(self.distance_threshold))
        # A threshold that the user set refers to the plain distance, so those weights must stay.
        if fit.threshold is None or isinstance(self.distance_threshold, str):
            asked = list(zip(states, answers, strict=True))
            fit = fit.with_weights(learn_from_answers(self._engine_for(fit), asked, start, n_jobs))

        if before is None and (ready is None or ids is not None):
            find = temperature_from_spread if ids is None else temperature_from_labels
            temperature = find(self._engine_for(fit), states, n_jobs) or fit.temperature
            fit = fit._replace(temperature=temperature)

        engine, fitted = self._engine_for(fit), fit.fitted
        kept = self._answers if before else np.empty((3, 0), np.int64)
        order = self._order if before else np.empty(0, np.int64)
        if codes is None:
            order = grouping.order if (np.diff(grouping.order) < 0).any() else order
            stream = place_with_answers(engine, states[0], start, answers[0], n_jobs)
            if warm_up and before is None:
                stream = self._with_inherited_labels(stream, warm_up)
            labels = stream.clusters.labels[-len(table) :][np.argsort(grouping.order)]
            if is_unaided:
                warm_up = (
                    warm_up and warm_up.extended(table, labels)
                    if before
                    else WarmUp.of(table, labels)
                )
            labels = labels[-n_new:]
            stream = engine.forget(stream)
            fitted = replace(fitted, stream=stream)
            kept = np.hstack([kept, np.array(answers[0], np.int64)])
            kept = kept.compress(kept[1] >= stream.first, axis=1)
        else:
            labels = grouping.merge(label_groups(engine, states, answers, n_jobs))
        self._commit(
            fitted,
            fit.weights,
            labels,
            distance_threshold_=fit.threshold,
            loss_curve_=fit.losses,
            n_iter_=fitted.training.n_passes,
            _answers=kept,
            _order=order,
            _typical=fit.typical,
            _temperature=fit.temperature,
            _warm_up=warm_up,
        )

    def _with_inherited_labels(self, stream: StreamState, warm_up: WarmUp) -> StreamState:
        """Return a stream that was clustered anew, with the labels that were handed out before."""
        assert self._stream is not None
        first_free = self._stream.clusters.next_label
        labels = inherited_labels(stream.clusters.labels, warm_up.labels, first_free)
        stream.clusters.labels[:] = labels
        clusters = replace(stream.clusters, next_label=max(first_free, int(labels.max()) + 1))
        return StreamState(stream.rows, clusters)

    def _ready_model(self, has_labels: bool) -> "LeftLinkClusterer | None":
        """Return the model whose training a fit starts from, if any."""
        if self.init not in SHIPPED:
            return None
        ready = load_shipped(LeftLinkClusterer, self.init)
        if are_alike(
            [self.pair_features, self.hidden_units], [ready.pair_features, ready.hidden_units]
        ):
            return ready
        if not has_labels:
            raise ValueError(
                f"The ready {self.init} model's weights do not fit other pair_features or "
                "hidden_units. Give y to learn new ones, or leave these parameters as they came."
            )
        return None

    def _read_training_rows(
        self, before: _FitState | None, X: Any, y: Any, groups: Any
    ) -> tuple[Schema, Table, Ids | None, np.ndarray | None]:
        """Return the schema, the rows, and their ids and group codes if they have any."""
        table = Table.read(X)
        schema = before.fitted.schema if before else Schema.fit(table, type(self).__name__)
        column = schema.key(self.group_column)
        table = schema.read(table, column)
        codes = read_groups(table, groups, column)
        if codes is None and column is not None and before is None:
            raise ValueError(
                f"X has no column {column!r}. Add it, pass `groups`, or set group_column=None."
            )
        longest = len(table) if codes is None else np.bincount(codes).max()
        check_size(longest, self.window, bool(self.candidates))
        ids = None if y is None else read_cluster_ids(y, len(table), "y")
        if ids is not None and not ids.values:
            if before is None:
                raise ValueError(
                    "Every id in y is None, NaN or -1. Label some rows, or leave y out to cluster "
                    "by distance."
                )
            ids = None
        if column is not None and table.has(column):
            table = table.reserve(column)
        return schema, table, ids, codes

    def _start(
        self, schema: Schema, table: Table, labelled: bool, ready: "LeftLinkClusterer | None"
    ) -> _FitState:
        """Fit the features. Without labels, a link's score starts as minus a distance."""
        random_state = check_random_state(self.random_state)
        if ready is None:
            features, names = fit_features(self.pair_features, table, random_state)
        cannot_link = Rules.fit("cannot_link", self.cannot_link, table, random_state)
        candidates = Rules.fit("candidates", self.candidates, table, random_state)
        warn_of_crossed_keys(candidates.fitted, table)
        if ready is not None:
            fit = ready._fit_state()
            fitted = replace(
                fit.fitted, schema=schema, candidates=candidates, cannot_link=cannot_link
            )
            return fit._replace(fitted=fitted, losses=[])
        weights, training = start_learning(len(names), self.hidden_units, self.init, random_state)
        fitted = Fitted(schema, features, names, candidates, cannot_link, training, None)
        if labelled:
            return _FitState(fitted, weights, None, [])
        return _FitState(fitted, distance_weights(features, table), 0.0, [])

    def _learn_from_labels(
        self,
        fit: _FitState,
        states: list[StreamState],
        start: int,
        answers: list[Answers],
        ungrouped: Table | None,
        resume: bool,
    ) -> _FitState:
        """Make the passes over the labelled rows. `ungrouped` holds them if they have no groups."""
        features, n_units = fit.fitted.features, fit.fitted.training.n_units
        # Only for the features of "auto" is it known that their plain sum is a fair distance.
        is_auto = all(isinstance(feature, Auto) for feature in features.features)
        distance = None
        if is_auto and ungrouped is not None and not (self.window or self.hidden_units):
            distance = partial(distance_weights, features, ungrouped)
        weights, training, losses = learn(
            states,
            start,
            self._engine_for(fit),
            fit.weights,
            fit.fitted.training,
            Settings(*(self._setting(name, n_units) for name in Settings._fields)),
            n_passes=1 if resume else int(self._setting("max_iter", n_units)),
            n_jobs=self.n_jobs,
            verbose=self.verbose,
            answers=answers,
            average=bool(self._setting("average", n_units)),
            distance=distance,
        )
        fitted = replace(fit.fitted, training=training)
        learned = _FitState(fitted, weights, None, fit.losses + losses)
        # The temperature of a distance says nothing about learned weights.
        return learned._replace(temperature=fit.temperature if fit.threshold is None else None)

    def _rank_questions(
        self, engine: Engine, state: StreamState, pairs: Askable, n: int, rng: np.random.Generator
    ) -> np.ndarray:
        model, found = engine.model, np.flatnonzero(~pairs.is_known)
        chances = expit((model.scores(pairs.values)[found] - model.dummy) / model.scale)
        i, j = pairs.later[found] - state.first, pairs.earlier[found] - state.first
        # One link can be the best of both its rows.
        ranked = dict.fromkeys(rank_by_gain(i, j, chances, state.clusters.labels).tolist())
        return np.asarray(found[list(ranked)[:n]])

    def _read_rows(self, X: Any, groups: Any) -> tuple[Table, np.ndarray | None]:
        column = self._fitted.schema.key(self.group_column)
        table = self._fitted.schema.read(X, column)
        codes = read_groups(table, groups, column)
        return table, _with_channels(self._fitted.features.features, table, codes)

    def _cluster_anew(self, X: Any, groups: Any) -> tuple[np.ndarray, np.ndarray | None]:
        table, codes = self._read(X, groups)
        return self._cluster(table, codes), codes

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


def _with_channels(
    features: Sequence[PairFeature], table: Table, codes: np.ndarray | None
) -> np.ndarray | None:
    """Return the codes of the groups, each split by the channels that the features find."""
    for feature in features:
        if (channels := feature._channels(table)) is not None:
            both = channels if codes is None else codes * len(table) + channels
            codes = np.unique(both, return_inverse=True)[1]
    return codes


def _answers_by_group(
    known_pairs: Any, n_rows: int, ids: Ids | None, grouping: Grouping
) -> list[Answers]:
    """Check `known_pairs`, and return each group's answers, by positions within the group."""
    answers = read_known_pairs(known_pairs, n_rows)
    split = grouping.split(answers)
    if len(answers.same):
        codes = np.full(n_rows, -1) if ids is None else ids.codes
        # An id is local to its group.
        groups = grouping.bounds.searchsorted(np.argsort(grouping.order), side="right")
        check_known_pairs(answers, np.where(codes < 0, -1, codes * len(grouping.bounds) + groups))
    return split
