"""`RecordLinker`: its parameters, and the steps of its fit."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from scipy.special import logit
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from sklearn_sglove._files import PathLike
from sklearn_sglove._runtime import (
    map_in_batches,
    offsets_of,
    pair_ends,
    pair_keys,
    release_freed_memory,
)
from sklearn_sglove._sklearn import Interval, StrOptions, fit_context
from sklearn_sglove._storage import Array, Maybe, check_field, require, stored
from sklearn_sglove._tables import (
    LIBRARIES,
    Key,
    Schema,
    Table,
    factorize,
    frame_library,
    is_dask_table,
    make_frame,
    reordered,
)
from sklearn_sglove.linking._records._learning import Certainty, Examples, usual_weights
from sklearn_sglove.linking._records._matches import LinkedRows
from sklearn_sglove.linking._records._report import Report, ShownRows, make_report
from sklearn_sglove.linking._records._whole_table import (
    WholeTable,
    column_order,
    confidence_in_stream,
    row_order,
    source_codes,
)
from sklearn_sglove.linking._stream._answers import (
    Answers,
    check_known_pairs,
    read_known_pairs,
)
from sklearn_sglove.linking._stream._candidates import Candidates, PairBatch
from sklearn_sglove.linking._stream._engine import Engine
from sklearn_sglove.linking._stream._estimator import LinkingEstimator
from sklearn_sglove.linking._stream._fitted_features import (
    Fitted,
    Rules,
    fit_features,
    warn_of_crossed_keys,
)
from sklearn_sglove.linking._stream._groups import Grouping, read_groups
from sklearn_sglove.linking._stream._link_model import LinkModel, distance_weights
from sklearn_sglove.linking._stream._questions import Askable
from sklearn_sglove.linking._stream._state import Ids, StreamState, read_cluster_ids
from sklearn_sglove.metrics import pairwise_precision_recall_fscore
from sklearn_sglove.pairs import (
    FeatureSet,
    Fields,
    Nearest,
    Same,
    TrainedScorer,
    Visibility,
    is_one_column,
    resolve_column,
    shipped_network,
)

_Result = TypeVar("_Result")

_MAX_COLUMNS = 200
_DASK, _ON_ONE_MACHINE = "dask", "Where the table fits in memory, pass X.compute()."
# How many matches of a key are compared, for `Same` among the candidates.
_MAX_KEY_MATCHES = 50
# The rows of a cluster resemble each other, so the sum of their odds overstates the evidence.
_SHARPNESS = 0.6
# More candidates find more of a large cluster, and a small table can afford them.
_FEWEST_CANDIDATES, _MOST_CANDIDATES, _AFFORDABLE_PAIRS = 10, 20, 400_000


@stored("RecordLinker", version=2)
class RecordLinker(LinkingEstimator):
    """Find the rows of a table that describe the same thing, with or without known matches.

    ``RecordLinker().fit_predict(table)`` needs no training data, blocking rules or feature set-up.
    It gives each row a *label*, the number of its cluster. Each row is compared with the rows that
    are most like it, and such a pair is called a *candidate*. A small network, which was trained
    on thousands of tables and adapts itself to this one, gives each candidate a probability.
    Clusters are merged for as long as their rows are likely to match. See :doc:`/duplicates`.

    X is a table, or a Series or list of strings, which is one column. `fit` and `fit_predict` also
    take a Dask DataFrame, and `labels_` and `confidence_` are then Dask arrays; see
    :doc:`/large_data`.

    `labels_` and `cluster` see the whole table, and do not depend on the order of its rows or
    columns. `predict`, `partial_fit` and `stream` take rows one at a time, as `LeftLinkClusterer`
    does, and change no earlier label.

    Parameters
    ----------
    columns : str, int or list of these, default=None
        The columns to compare, up to 200. None means all but the `source_column`.
    source_column : str or int, default=None
        The column that says which table a row came from, to link tables that have no duplicates of
        their own. A cluster then holds at most one row of each source, and rows compete for their
        best match. A row whose source is missing is not restricted.
    threshold : float, default=0.4
        Two clusters are merged while the mean probability that their rows match is above this.
        Higher values give more and smaller clusters. It can be changed after `fit`.
    n_candidates : "auto" or int, default="auto"
        How many of the most alike rows each row is compared with. Higher values find a few more
        matches, and take longer. This does not limit the size of a cluster. "auto" means 20 where
        `fit` gets up to 20,000 rows, falling to 10 from 40,000 rows on.
    pair_features : "auto" or list, default="auto"
        How two rows are compared: a list of features from `sklearn_sglove.pairs`, as in
        `LeftLinkClusterer`. "auto" means `~sklearn_sglove.pairs.Fields` and
        `~sklearn_sglove.pairs.Nearest` on the `columns`. The network reads each column of a
        ``Fields``, and takes any other feature for one more column.
    candidates : "auto" or list, default="auto"
        The blocking rules, which choose the pairs to compare. `~sklearn_sglove.pairs.Nearest`,
        which "auto" means, finds the most alike rows. `~sklearn_sglove.pairs.Same` finds up to 50
        rows with an equal value.
    cannot_link : list of pair features, default=None
        Two rows never share a cluster if one of these features holds for them, which means that its
        first output is not 0. For example, ``[pairs.Different("born")]`` says that birthdays must
        agree, and ``[pairs.Same("ward")]`` keeps the rows of one ward apart. `y` and `known_pairs`
        override this.
    n_jobs : int, default=None
        The number of threads. None means all cores. The result does not depend on it.
    random_state : int, RandomState instance or None, default=None
        Seeds those of your `pair_features` that have no seed of their own. Nothing else is random.
        None means 0, so that every run gives the same clusters.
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
        The weight of each pair feature in the log-odds that two rows match. The last features,
        ``scorer__evidence(column)`` and ``scorer__rest``, are the network's log-odds in parts,
        less 0.5 for each ``same``, which has that weight.
        Only `y` and `known_pairs` move the weights, to correct the network.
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
        "_order": Array(np.int64, None),
        "confidence_": Maybe(),
        # How much more a stream asks of a cluster's summed odds than `threshold` does of a pair's.
        "_margin": float,
        # The frame library of the fit's table, and what a report shows of the rows.
        **{"_library": Maybe(str), "_shown": Maybe(ShownRows)},
    }
    _fitted: Fitted[Certainty]
    _columns: list[Key]
    _margin = 0.0
    _library: str | None = None
    _shown: ShownRows | None = None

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
            Hashable ids for all rows or a few, with None, NaN, -1 or "" for the others. Rows with
            one id share a cluster, and rows with different ids do not. The others may join them.
        known_pairs : iterable of (int, int, bool), default=None
            The positions in X of two rows, and whether they are the same thing. The model learns
            from each answer, and `labels_` obeys it. Pairs that are not listed count as unknown,
            and not as different.

        Returns
        -------
        self : RecordLinker
            This estimator.
        """
        return self._write(lambda: self._fit(X, y, known_pairs))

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
        return self._write(
            lambda: (
                self._add(X, y) if hasattr(self, "_fitted") else self._fit(Table.read(X), y, None)
            )
        )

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
        return self._peek(self._read_rows(X, None)[0])

    def matches(self, X: Any = None, *, topn: int | None = None) -> Any:
        """Return a table of the pairs of rows that match, with each column's evidence.

        Without X, the pairs are those within the fitted table. With X, this is a *fuzzy join*: each
        row of X is looked up among the fitted rows, as in `predict`. Pairs that `cannot_link`, `y`
        or `known_pairs` keep apart are left out.

        Parameters
        ----------
        X : data frame, array-like or list of dicts, default=None
            The rows to look up.
        topn : int, default=None
            None lists each pair whose probability is above `threshold`, once. A number lists so
            many of each row's best candidates, however improbable. A row that has nothing in common
            with any other has no candidate.

        Returns
        -------
        matches : data frame
            From the library of X or of the fitted table, or else from pandas. ``left`` is a
            position in X, or without X in the fitted table, and ``right`` is one in the fitted
            table. It is sorted by ``left``, with the highest ``probability`` first.

            Each compared column has its *evidence* under its own name: what its two cells add to
            the log-odds, which is above 0 if they speak for a match. The remainder of the log-odds
            comes from the whole rows, their rivals, and the table's share of duplicates.
        """
        check_is_fitted(self)
        if topn is not None:
            check_scalar(topn, "topn", Integral, min_val=1)
        if X is None:
            library = frame_library("matches", self._library)
            return make_frame(library, self._read_linked(lambda rows: rows.matches(topn)))
        table = self._fitted.schema.read(X)
        library = frame_library("matches", table.library or self._library)
        return make_frame(library, self._read_linked(lambda rows: rows.look_up(table, topn)))

    def report(self, path: PathLike | None = None) -> Report:
        """Make a page on which to look through the clusters, and to answer questions.

        It is one HTML file that needs no server and no network. It holds the compared cells of up
        to about 10,000 rows, those of the least certain clusters, so guard it as you do the table.
        See :doc:`/reviewing`.

        Parameters
        ----------
        path : str or path-like, default=None
            The file to write. None writes nothing.

        Returns
        -------
        report : Report
            A notebook shows it, and its attribute ``html`` is the page.
        """
        check_is_fitted(self)

        def make(rows: LinkedRows) -> Report:
            if (shown := self._shown) is None:
                raise ValueError(
                    "This linker was stored by a release that did not keep the cells as they were "
                    "written. Fit it again, to get a report."
                )
            return make_report(rows, shown.view(self.cluster_names_))

        report = self._read_linked(make)
        if path is not None:
            report.save(path)
        return report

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
        table, source = schema.read(X), schema.key(self.source_column)
        order = row_order(table, self._columns, source, bool(self.cannot_link))
        table = reordered(table, order)
        encoded, sources = engine.encode(table), source_codes(table, source)
        del table
        state = self._whole_state(engine, encoded, None)
        whole = WholeTable(engine, state, sources, Answers.from_triples(), self.n_jobs)
        return factorize(whole.decode(engine.model, self.threshold)[0][np.argsort(order)])[0]

    def score(self, X: Any, y: Any) -> float:
        """Return the pairwise F1 of ``cluster(X)``.

        Parameters
        ----------
        X : data frame, array-like or list of dicts, of shape (n_rows, n_columns)
            The rows.
        y : array-like of shape (n_rows,)
            The true ids. A row with None, NaN, -1 or "" is clustered, but not scored.

        Returns
        -------
        score : float
            From 0 to 1: the harmonic mean of precision and recall, over pairs of rows.
        """
        truth, labels, _ = self._labels_to_score(X, y, None)
        return float(pairwise_precision_recall_fscore(truth, labels).fscore)

    def _complete(self) -> None:
        super()._complete()
        certainty = check_field(self._fitted.training, Certainty, "training")
        require(len(certainty.centre) == len(self._fitted.names), "the certainty does not fit")
        require(self._library in (None, *LIBRARIES), "the frame library is unknown")
        n_rows = len(self._stream or ())
        require(self._shown is None or len(self._shown) == n_rows, "the cells do not fit the rows")

    def _linked(self) -> LinkedRows:
        """Return the rows that the estimator keeps."""
        engine, fitted, answers = self._engine(), self._fitted, Answers.from_array(self._answers)
        assert fitted.stream is not None
        model, state = (fitted.schema, fitted.training, self.threshold), engine.adopt(fitted.stream)
        return LinkedRows(engine, state, *model, self._order, answers, self.n_jobs)

    def _read_linked(self, work: Callable[[LinkedRows], _Result]) -> _Result:
        """Run something on those rows, while no fit in another thread changes them."""

        def read(nested: bool) -> _Result:
            linked = self._linked()
            return work(replace(linked, state=linked.state.copy()) if nested else linked)

        return self._lock.read(read)

    def _fit(self, X: Any, y: Any, known_pairs: Any) -> None:
        """Learn from a table and cluster it. Nothing changes before the last step."""
        if is_dask_table(X):
            return self._fit_on_dask(X, y, known_pairs)
        table = Table.read(X)
        release_freed_memory()
        schema = Schema.fit(table, type(self).__name__)
        table = schema.read(table)
        source, answers = schema.key(self.source_column), read_known_pairs(known_pairs, len(table))
        ids = Ids(np.full(len(table), -1), [])
        if y is not None:
            ids = read_cluster_ids(y, len(table), "y")
        check_known_pairs(answers, ids.codes)
        columns = self._choose_columns(table, source)
        # The same table gives the same clusters on every run, unless a seed asks for others.
        random_state = check_random_state(self.random_state or 0)

        with tqdm(total=4, desc="Reading", unit="step", disable=not self.verbose) as bar:

            def step(next_task: str) -> None:
                bar.set_description(next_task, refresh=False)
                bar.update()

            shown, library = ShownRows.of(table, columns, source), table.library
            order = row_order(table, columns, source, bool(self.cannot_link))
            table, places = reordered(table, order), np.argsort(order)
            fitted = self._fit_features(schema, table, columns, random_state, len(table))
            step("Comparing")
            features = fitted.features
            engine = self._engine_for(fitted, usual_weights(features))
            ids, answers = ids._replace(codes=ids.codes[order]), answers.moved(places)
            encoded, sources = engine.encode(table), source_codes(table, source)
            # The cells, as Python objects, take as much memory as the search is about to.
            del table
            release_freed_memory()
            state = self._whole_state(engine, encoded, ids)
            del encoded
            whole = WholeTable(engine, state, sources, answers, self.n_jobs)
            (scorer,) = features.features
            assert isinstance(scorer, TrainedScorer)
            scorer.keep_summary(*whole.state.rows.stores_of(scorer))
            step("Learning")
            typical, obvious = whole.typical_values(), whole.obvious_examples(np.arange(len(order)))
            prior = Certainty.prior(features, typical, engine.model.scores(typical), obvious)
            weights, certainty = prior.learn(
                features, engine.model.weights, whole.examples(), self.n_jobs
            )
            step("Merging")
            found, confidence = whole.required, np.ones(len(order))
            if (whole.ids < 0).any():
                found, links = whole.decode(LinkModel.linear(weights), self.threshold)
                confidence = whole.confidence(found, links)
                del links
            step("Done")

        stream = whole.labelled_state(found, order)
        self._commit(
            replace(fitted, training=certainty, stream=stream),
            weights,
            stream.clusters.labels[places],
            confidence_=confidence[places],
            _library=library,
            _shown=shown.with_confidence(confidence[places]),
            _columns=columns,
            _order=order,
            _margin=float(np.log(np.bincount(found)[found].clip(max=_MOST_CANDIDATES).mean())),
            _answers=np.array(answers, np.int64),
        )

    def _fit_on_dask(self, X: Any, y: Any, known_pairs: Any) -> None:
        """Cluster a table where its partitions are. The estimator keeps none of its rows."""
        for name, is_given in (
            ("y", y is not None),
            ("pair_features", not isinstance(self.pair_features, str)),
            ("candidates", not isinstance(self.candidates, str)),
        ):
            if is_given:
                raise ValueError(f"{name} is not offered for a Dask table. {_ON_ONE_MACHINE}")
        from sklearn_sglove.linking._records._dask import Partitions, link

        parts = Partitions(X)
        answers, sample = read_known_pairs(known_pairs, parts.n_rows), parts.sample()
        schema = Schema.fit(sample, type(self).__name__)
        sample = schema.read(sample)
        columns = self._choose_columns(sample, schema.key(self.source_column))
        fitted = self._fit_features(schema, sample, columns, check_random_state(0), parts.n_rows)
        labels, confidence, weights = link(parts, sample, fitted, answers, self.threshold)
        no_rows = np.empty(0, np.int64)
        forgotten = {"_shown": None, "_order": no_rows, "_answers": no_rows}
        self._commit(fitted, weights, labels, confidence_=confidence, _library=_DASK, **forgotten)

    def _check_has_rows(self) -> None:
        check_is_fitted(self)
        if self._library == _DASK:
            raise ValueError(
                "A fit on a Dask table keeps no rows, and offers only labels_ and confidence_. "
                f"{_ON_ONE_MACHINE}"
            )

    def _to_state(self, attributes: dict[str, Any]) -> dict[str, Any]:
        if self._library == _DASK:
            self._check_has_rows()
        return super()._to_state(attributes)

    def _add(self, X: Any, y: Any) -> None:
        """Add rows to the running stream, and learn from those that have an id."""
        table, engine = self._fitted.schema.read(X), self._engine()
        ids = None if y is None else read_cluster_ids(y, len(table), "y")
        fitted, n_jobs = self._following(self._fitted), self.n_jobs
        assert fitted.stream is not None
        stream, start = engine.adopt(fitted.stream), len(fitted.stream)
        stream = engine.append(stream, engine.encode(table), len(table), ids, n_jobs)
        weights, certainty = engine.model.weights, fitted.training
        for examples in _labelled_pairs(engine, stream, start, n_jobs):
            weights, certainty = certainty.learn(engine.features, weights, examples, 1)
        engine = self._engine_for(fitted, weights)
        stream = engine.place(stream, start, n_jobs)
        confidence, shown = confidence_in_stream(engine, stream, start, n_jobs), self._shown
        self._commit(
            replace(fitted, training=certainty, stream=stream),
            weights,
            stream.clusters.labels[start:].copy(),
            confidence_=confidence,
            _shown=shown and shown.with_rows(table).with_confidence(confidence),
        )

    def _choose_columns(self, table: Table, source: Key | None) -> list[Key]:
        """Return the columns to compare, in an order that does not depend on the table's."""
        given: Any = table.keys() if self.columns is None else self.columns
        given = [given] if is_one_column(given) else given
        columns = {resolve_column(table, key) for key in given} - {source}
        if not 0 < len(columns) <= _MAX_COLUMNS:
            raise ValueError(
                f"RecordLinker compares from 1 to {_MAX_COLUMNS} columns beside the source_column, "
                f"but got {len(columns)} feature(s). Choose them with `columns`; to cluster "
                "vectors, use LeftLinkClusterer."
            )
        return column_order(table, list(columns))

    def _search(self, columns: list[Key], source: Key | None, n_rows: int) -> Nearest:
        """Return the search that "auto" stands for, in a table of so many rows."""
        n = self.n_candidates
        if isinstance(n, str):
            n = min(max(_AFFORDABLE_PAIRS // n_rows, _FEWEST_CANDIDATES), _MOST_CANDIDATES)
        return Nearest(columns, n, source_column=source, by="text")

    def _rules(self, search: Nearest, source: Key | None) -> tuple[list[Any], list[Any]]:
        """Return the lists that `candidates` and `cannot_link` stand for."""
        candidates = [search] if isinstance(self.candidates, str) else self.candidates
        if not candidates:
            raise ValueError('The list of candidates is empty. Give at least one rule, or "auto".')
        return candidates, [*(self.cannot_link or ()), *([] if source is None else [Same(source)])]

    def _fit_features(
        self,
        schema: Schema,
        table: Table,
        columns: list[Key],
        random_state: np.random.RandomState,
        n_rows: int,
    ) -> Fitted[Certainty]:
        source = schema.key(self.source_column)
        search, given = self._search(columns, source, n_rows), self.pair_features
        given = [Fields(columns), search] if isinstance(given, str) else given
        features, names = fit_features(given, table, random_state)
        signs = np.array([output.direction for output in features.outputs])
        if np.isnan(signs).any():
            signs = distance_weights(features, table)[:-1]
        auto = Rules.fit("candidates", [search], table, random_state, features)
        scorer = TrainedScorer(shipped_network(), features, auto.fitted.features[0], signs)._fitted(
            table
        )
        names += [f"scorer__{name}" for name in scorer.output_names_[len(names) :]]
        to_compare, to_part = self._rules(search, source)
        # The scorer holds the rows of the search, and lists its neighbours.
        candidates = replace(auto, fitted=FeatureSet([scorer]))
        if not isinstance(self.candidates, str):
            candidates = Rules.fit("candidates", to_compare, table, random_state)
            warn_of_crossed_keys(candidates.fitted, table)
        cannot_link = Rules.fit("cannot_link", to_part, table, random_state)
        features = FeatureSet([scorer])
        none = Examples(np.empty((len(names), 0), np.float32), np.empty(0, bool))
        certainty = Certainty.prior(features, none.values, np.empty(0), none)
        return Fitted(schema, features, names, candidates, cannot_link, certainty, None)

    def _whole_state(self, engine: Engine, encoded: list[Any], ids: Ids | None) -> StreamState:
        rows = slice(0, len(encoded[0]))
        return engine.new_state().extended(encoded, rows, ids, Visibility.WHOLE_TABLE, self.n_jobs)

    def _following(self, fitted: Fitted[Certainty]) -> Fitted[Certainty]:
        source = fitted.schema.key(self.source_column)
        search, first = self._search(self._columns, source, 1), fitted.candidates.given[0]
        if self.n_candidates == "auto" and isinstance(first, Nearest):
            search.k = first.k
        return fitted.following(*self._rules(search, source))

    def _engine(self) -> Engine:
        self._check_has_rows()
        self._validate_params()
        # `_commit` replaces this dict, so a fit in another thread is seen whole or not at all.
        own = vars(self)
        fitted = self._following(own["_fitted"])
        return self._engine_for(fitted, fitted.weights(own["coef_"], own["intercept_"]))

    def _engine_for(self, fitted: Fitted[Certainty], weights: np.ndarray) -> Engine:
        """Return the model for streams. Its scores are log-odds, as for a whole table."""
        dummy = float(logit(self.threshold)) + self._margin
        model = replace(LinkModel.linear(weights), gamma=1.0, dummy=dummy, sharpness=_SHARPNESS)
        candidates = Candidates(None, fitted.candidates.fitted, _MAX_KEY_MATCHES)
        return Engine(fitted.features, model, candidates, fitted.cannot_link.fitted)

    def _rank_questions(
        self, engine: Engine, state: StreamState, pairs: Askable, n: int, rng: np.random.Generator
    ) -> np.ndarray:
        scores = engine.model.scores(pairs.values)
        return self._fitted.training.rank_questions(
            engine.features, pairs.values, scores, pairs.is_known, n, rng
        )

    def _n_unordered(self) -> int:
        return len(self._order)

    def _group_states(
        self, engine: Engine, table: Table, codes: np.ndarray
    ) -> list[tuple[StreamState, np.ndarray]]:
        """Take each group as a whole table, so that its pairs get the scores of `cluster`."""
        source = self._fitted.schema.key(self.source_column)
        order = row_order(table, self._columns, source, bool(self.cannot_link))
        grouping = Grouping.from_codes(codes[order])
        groups = (order[grouping.order[span]] for span in grouping.spans())
        return [
            (self._whole_state(engine, engine.encode(table.take(rows)), None), rows)
            for rows in groups
        ]

    def _scored_in_order(
        self, engine: Engine, state: StreamState, places: np.ndarray
    ) -> Iterator[tuple[PairBatch, np.ndarray]]:
        batches, scores = zip(*super()._scored_in_order(engine, state, places), strict=True)
        ranks = np.argsort(np.argsort(places))
        keys = np.concatenate(
            [pair_keys(ranks[b.pair_items()], ranks[b.antecedents]) for b in batches]
        )
        order, items = np.argsort(keys), np.arange(len(state), dtype=np.int64)
        later, earlier = pair_ends(keys[order])
        offsets = offsets_of(np.bincount(later, minlength=len(items)))
        yield PairBatch(items, offsets, earlier), np.concatenate(scores)[order]

    def _read_rows(self, X: Any, groups: Any) -> tuple[Table, np.ndarray | None]:
        check_is_fitted(self)
        table = self._fitted.schema.read(X)
        return table, read_groups(table, groups, None)

    def _cluster_anew(self, X: Any, groups: Any) -> tuple[np.ndarray, None]:
        # Groups only split a search's folds.
        return self.cluster(X), None


def _labelled_pairs(
    engine: Engine, state: StreamState, start: int, n_jobs: int | None
) -> Iterator[Examples]:
    """Yield batches of the pairs of labelled rows from `start` on."""
    labels, given, lister = state.clusters.labels, state.clusters.given, engine.lister(state)

    def compare(items: np.ndarray) -> Examples:
        batch = lister.batch(items)
        batch = batch.keep(given[batch.antecedents])
        later, earlier = batch.pair_items(), batch.antecedents
        values = state.rows.compare(later, earlier, engine.features)
        return Examples(values, labels[later] == labels[earlier])

    return map_in_batches(
        compare, list(lister.split(start + np.flatnonzero(given[start:]))), n_jobs
    )
