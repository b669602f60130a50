"""The estimator that learns word vectors from counts."""

import os
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from sklearn_sglove._files import PathLike, check_writable
from sklearn_sglove._runtime import Threads, release_freed_memory
from sklearn_sglove._sklearn import Interval, StrOptions, fit_context, get_output_config
from sklearn_sglove._storage import Array, Maybe, Saveable, stored
from sklearn_sglove._tables import native
from sklearn_sglove.cooccurrence import Documents, is_symmetric
from sklearn_sglove.embedding._inputs import (
    Counts,
    check_counts,
    check_has_pairs,
    checked,
    choose_context,
    column_words,
    in_blocks,
    in_memory,
    inverse_frequencies,
    match_columns,
    move_columns,
    read_pairs,
    row_checksums,
    same_words,
    tokeniser_of,
    unknown_counts,
    without_diagonal,
)
from sklearn_sglove.embedding._linalg import padded
from sklearn_sglove.embedding._solvers._adagrad import Adagrad
from sklearn_sglove.embedding._solvers._als import ALS, fold_in
from sklearn_sglove.embedding._solvers._block_als import BlockALS
from sklearn_sglove.embedding._solvers._block_objective import make_block_objective
from sklearn_sglove.embedding._solvers._objective import (
    Calibration,
    LossSettings,
    Objective,
    make_objective,
    objective_of_new_words,
    seen_errors,
)
from sklearn_sglove.embedding._solvers._training import Solver, Start, fit_digest
from sklearn_sglove.embedding._vectors._pooling import POOLINGS, Pooling
from sklearn_sglove.embedding._vectors._pretrained import Pretrained
from sklearn_sglove.embedding._vectors._recommending import PairStatistics
from sklearn_sglove.embedding._vectors._subwords import (
    Subwords,
    check_has_strings,
    check_ngram_lengths,
)
from sklearn_sglove.embedding._vectors._word_vectors import WordVectors

Callback = Callable[[int, float, WordVectors], Any]

# From this many distinct pairs on, the default fit is approximate. Below, it is quick anyway.
_LARGE_FIT_PAIRS = 1_000_000
_MAX_COMPONENTS = 4096
_POSITIVE = Interval(Real, 0, None, closed="neither")
_NON_NEGATIVE = Interval(Real, 0, None, closed="left")


@stored("SimplerGloVe", version=2)
class SimplerGloVe(Saveable, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Learn word vectors from how often words occur near each other.

    The input comes from `CooccurrenceVectorizer`, and the result is in `word_vectors_`. `transform`
    returns one vector per document, so any estimator can follow in a pipeline.

    The dot product of two vectors is fitted to the words' pointwise mutual information (PMI): the
    logarithm of how much more often they co-occur than they would by chance. Each word gets one
    vector and no bias, as in Su's simpler GloVe [1]_. By default the loss also pushes apart the
    *unseen pairs*, which are words that never co-occur, and penalises long vectors. For the model
    as published, set ``solver="adagrad", x_max=100, marginals="words", unseen_weight=0, l2=0``, and
    count with ``weighting="flat"``.

    Parameters
    ----------
    n_components : int, default=100
        The number of dimensions of each vector, up to 4096.
    subwords : tuple (min_n, max_n), default=None
        Also learn from spelling, through character n-grams of these lengths; ``(3, 6)`` suits most
        alphabets. Unknown words, such as typos and new inflections, then have vectors too, in
        `transform` and in `word_vectors_`. The vectors of known words also move towards those of
        words that are spelled alike, and keep their lengths. Rare words move most.
    init : WordVectors, default=None
        Pretrained vectors to start from and stay near, matched by word. A higher `l2` keeps them
        nearer. Pretrained words that are not in X keep their vectors, in `transform` and in
        look-ups.
    solver : {"als", "adagrad"}, default="als"
        Both minimise the same loss. Alternating least squares (ALS) is faster, and takes all unseen
        pairs into account; Adagrad samples them.
    x_max : float, default=2.0
        In the loss, a pair with the co-occurrence count ``x`` has the weight
        ``(x / x_max) ** alpha``, so rare pairs count for less.
    alpha : float, default=0.75
        The exponent of that weight. It is not a learning rate or a penalty.
    truncate : bool, default=True
        Cap that weight at 1, so that all pairs with a count above `x_max` weigh the same.
    marginals : {"pairs", "words"}, default="pairs"
        Whether a word's probability in the PMI is its share of all co-occurrences, or of all
        tokens. The latter needs input from `CooccurrenceVectorizer`.
    unseen_weight : float, default=5.0
        The total weight of the unseen pairs, relative to that of the pairs that co-occur. 0 leaves
        them out of the loss.
    unseen_pmi : float, default=-0.75
        The target for the dot product of an unseen pair.
    l2 : float or "auto", default="auto"
        The penalty on squared vector lengths. "auto" chooses it from the counts; see `l2_`.
    learning_rate : float, default=0.1
        Adagrad's step size.
    max_iter : int, default=15
        The maximum number of sweeps. A sweep is one pass of the solver over all words (ALS) or all
        pairs (Adagrad). Reaching it gives no warning, because vectors are good long before the loss
        stops falling.
    tol : float, default=5e-3
        Stop when a sweep lowers the loss by less than this share of its whole fall so far, measured
        from the loss of all-zero vectors.
    context : {"auto", "window", "document", "precomputed"}, default="auto"
        Where the co-occurrence counts come from.

        - "window": X is a `DocumentMatrix` or a `Cooccurrence`, and brings its own counts.
        - "document": X is documents by words, and two words co-occur if they share a row.
        - "precomputed": X is a symmetric matrix of counts, words by words. `transform` then takes
          rows of counts against those words, and fits a vector to each, also for new words.
        - "auto": "window" where X has such counts, and otherwise "document", with a warning.
    pooling : {"information", "mean", "sum", "idf"}, default="information"
        How a document's vector is made from those of its words. With "information", a word weighs
        by its `~WordVectors.importance`, a repeat adds less than the first occurrence, and the
        directions that most texts share are weakened. "idf" is the mean weighted by inverse
        document frequency; after a fit on a `Cooccurrence`, by inverse word frequency.
    norm : "l2" or None, default="l2"
        Scale each document's vector to length 1. A document with no known word is a zero row.
    warm_start : bool, default=False
        Start from the vectors of the last fit, matched by word. New words start from their
        spelling if that fit had `subwords`, and otherwise near zero.
    n_jobs : int, default=None
        The number of threads. None means all cores, unless `joblib.parallel_config` or
        ``OMP_NUM_THREADS`` sets a limit. The result does not depend on it.
    random_state : int, RandomState instance or None, default=None
        Seeds the initial vectors and the order of updates. Pass an int for reproducible results,
        whatever the number of threads.
    verbose : int, default=0
        Show a progress bar with the loss.

    Attributes
    ----------
    word_vectors_ : WordVectors
        The vectors, by word. If X has no names for its columns, the words are the column numbers. A
        word that co-occurs with no other has a zero vector here, but a direction of its own in
        `transform`.
    components_ : ndarray of shape (n_components, n_words)
        The same vectors, one per column.
    context_ : str
        The context that was used.
    l2_ : float
        The penalty that was used.
    loss_curve_ : list of float
        The loss after each sweep.
    n_iter_ : int
        The number of sweeps that were made.
    n_features_in_ : int
        The number of words.
    feature_names_in_ : ndarray of str
        Defined only when X is a data frame with string column names.

    See Also
    --------
    CooccurrenceVectorizer : Makes the input from text.

    References
    ----------
    .. [1] Jianlin Su, "A More Elegant Word Embedding Model", parts I to VI, 2017.

    Examples
    --------
    >>> from sklearn_sglove import CooccurrenceVectorizer, SimplerGloVe
    >>> texts = ["cats chase mice", "dogs chase mice", "stocks fell today", "bonds fell today"]
    >>> X = CooccurrenceVectorizer().fit_transform(texts)
    >>> model = SimplerGloVe(n_components=4, random_state=0).fit(X)
    >>> words = model.word_vectors_
    >>> words.similarity("cats", "mice") > words.similarity("cats", "bonds")
    True
    >>> model.transform(X).shape
    (4, 4)
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_components": [Interval(Integral, 1, _MAX_COMPONENTS, closed="both")],
        "subwords": [tuple, list, None],
        "init": [WordVectors, None],
        "solver": [StrOptions({"als", "adagrad"})],
        "x_max": [_POSITIVE],
        "alpha": [_NON_NEGATIVE],
        "truncate": ["boolean"],
        "marginals": [StrOptions({"pairs", "words"})],
        "unseen_weight": [_NON_NEGATIVE],
        "unseen_pmi": [Interval(Real, -np.inf, np.inf, closed="neither")],
        "l2": [_NON_NEGATIVE, StrOptions({"auto"})],
        "learning_rate": [_POSITIVE],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "tol": [_NON_NEGATIVE],
        "context": [StrOptions({"auto", "window", "document", "precomputed"})],
        "pooling": [StrOptions(POOLINGS)],
        "norm": [StrOptions({"l2"}), None],
        "warm_start": ["boolean"],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    }
    _fields: ClassVar[dict[str, Any]] = {
        "word_vectors_": WordVectors,
        "context_": str,
        "_calibration": dict,
        "_idf": Maybe(np.ndarray),  # None for context="precomputed"
        "_has_words": bool,
        "_row_checksums": Maybe(Array(np.float64, None)),  # None for the other contexts
        "l2_": float,
        "loss_curve_": list,
        "n_iter_": int,
        "n_features_in_": int,
        "feature_names_in_": Maybe(np.ndarray),
    }
    _maps_arrays = True

    def __init__(
        self,
        n_components: int = 100,
        *,
        subwords: tuple[int, int] | None = None,
        init: WordVectors | None = None,
        solver: str = "als",
        x_max: float = 2.0,
        alpha: float = 0.75,
        truncate: bool = True,
        marginals: str = "pairs",
        unseen_weight: float = 5.0,
        unseen_pmi: float = -0.75,
        l2: float | str = "auto",
        learning_rate: float = 0.1,
        max_iter: int = 15,
        tol: float = 5e-3,
        context: str = "auto",
        pooling: str = "information",
        norm: str | None = "l2",
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_components = n_components
        self.subwords = subwords
        self.init = init
        self.solver = solver
        self.x_max = x_max
        self.alpha = alpha
        self.truncate = truncate
        self.marginals = marginals
        self.unseen_weight = unseen_weight
        self.unseen_pmi = unseen_pmi
        self.l2 = l2
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.tol = tol
        self.context = context
        self.pooling = pooling
        self.norm = norm
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @fit_context(prefer_skip_nested_validation=True)
    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        callback: Callback | None = None,
        checkpoint: PathLike | None = None,
    ) -> Self:
        """Learn a vector for each word.

        Parameters
        ----------
        X : DocumentMatrix, Cooccurrence, CooccurrenceBlocks or {array-like, sparse matrix}
            Non-negative counts with one column per word; see `context`.
        y : None
            Ignored.
        callback : callable, default=None
            Called after each sweep as ``callback(n_iter, loss, word_vectors)``, with a copy of the
            vectors so far, without subwords. If it returns a true value, the fit ends there.
        checkpoint : str or path-like, default=None
            A file to save the state to after each sweep. If it exists, the fit resumes from it, and
            reaches the same vectors as if it had never stopped. You may change `max_iter` and `tol`
            in between, but a file from other counts, another loss, another integer seed or another
            warm start is refused. It is not deleted at the end.

        Returns
        -------
        SimplerGloVe
            This estimator.
        """
        X = checked(X)
        check_ngram_lengths(self.subwords)
        if not (callback is None or callable(callback)):
            raise TypeError(f"callback must be a function, got {callback!r}.")
        context = choose_context(X, self.context)
        with Threads(self.n_jobs) as threads:
            counts = read_pairs(X, context, threads)
            check_has_pairs(counts, X, allow_categories=True)
            words, frequencies = counts.words, counts._frequencies()
            if self.subwords is not None:
                check_has_strings(words)
            checksums = pretrained = anchors = subwords = None
            if context == "precomputed":
                counts = in_memory(counts, threads, "context='precomputed'")
                checksums = row_checksums(counts.matrix)
            if self.init is not None:
                pretrained = Pretrained.for_words(self.init, words, self.n_components)
                anchors = pretrained.vectors(words)
            statistics = PairStatistics(in_blocks(counts), tokeniser_of(X) is not None, threads)
            vectors, curve, calibration = self._fit_vectors(
                counts, self._previous_vectors(X, words), anchors, threads, callback, checkpoint
            )
            is_isolated = (frequencies > 0) & ~vectors.any(axis=1) & (statistics.row_sums == 0)
            del counts, anchors
            if self.subwords is not None:
                subwords = Subwords(words, vectors, frequencies, self.subwords, threads)
                vectors = subwords.blended
        oov_model = subwords if pretrained is None else pretrained.with_subwords(subwords)
        statistics.fit_pmi_scale(vectors, calibration.total, calibration.log_p)
        idf = None if context == "precomputed" else inverse_frequencies(X, context, frequencies)
        pooling = Pooling(self.pooling, self.norm, idf, np.flatnonzero(is_isolated))
        word_vectors = WordVectors(words, vectors, frequencies)
        word_vectors._attach(oov_model, tokeniser_of(X), statistics, pooling)

        matrix = sparse.csr_matrix((1, len(words))) if isinstance(X, Counts) else native(X)
        validate_data(self, matrix, skip_check_array=True)
        self.word_vectors_, self.context_ = word_vectors, context
        self.loss_curve_, self.n_iter_ = curve, len(curve)
        self.l2_ = float(calibration.settings.l2)
        self._calibration, self._idf, self._row_checksums = calibration, idf, checksums
        self._has_words = column_words(X) is not None
        return self

    def _fit_vectors(
        self,
        counts: Counts,
        previous: np.ndarray | None,
        anchors: np.ndarray | None,
        threads: Threads,
        callback: Callback | None,
        checkpoint: PathLike | None,
    ) -> tuple[np.ndarray, list[float], Calibration]:
        """Minimise the loss, and return the vectors and the loss after each sweep."""
        blocks, digest = in_blocks(counts), ""
        settings = LossSettings(*(getattr(self, name) for name in LossSettings._fields))
        if not blocks.n_pairs:
            zeros = np.zeros((len(counts.words), self.n_components), np.float32)
            return (
                zeros if anchors is None else anchors,
                [],
                Calibration.empty(settings, len(zeros)),
            )
        if checkpoint is not None:
            check_writable(checkpoint)
            names = *LossSettings._fields, "solver", "n_components", "learning_rate", "random_state"
            # Before the objective is made, which may use the counts up.
            digest = fit_digest(blocks, [getattr(self, name) for name in names], anchors, threads)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31, size=4))
        start = Start(self.n_components, rng, blocks._lengths == 0, previous, anchors)
        solver, calibration = self._make_solver(counts, settings, start, threads)
        if checkpoint is not None and os.path.exists(checkpoint):
            last_curve = getattr(self, "loss_curve_", []) if self.warm_start else []
            solver.load_checkpoint(checkpoint, digest, last_curve)
        vectors, curve = solver.vectors[:, : self.n_components], solver.loss_curve

        def should_stop(solver: Solver) -> bool:
            if checkpoint is not None:
                solver.save_checkpoint(checkpoint, digest)
            if callback is None:
                return False
            so_far = WordVectors(counts.words, vectors, counts.word_counts)
            return bool(callback(len(curve), curve[-1], so_far))

        solver.run(self.max_iter, self.tol, self.verbose, should_stop)
        if isinstance(solver, BlockALS):
            del solver
            release_freed_memory()
        return vectors, curve, calibration

    def _make_solver(
        self, counts: Counts, settings: LossSettings, start: Start, threads: Threads
    ) -> tuple[Solver, Calibration]:
        blocks = in_blocks(counts)
        if self.solver == "als" and self.unseen_weight > 0 and blocks.n_pairs >= _LARGE_FIT_PAIRS:
            in_parts, calibration = make_block_objective(blocks, settings, threads)
            return BlockALS(in_parts, start, threads), calibration
        whole = in_memory(counts, threads, "a fit with solver='adagrad' or unseen_weight=0")
        # If the counts are a copy, the targets overwrite them. That saves 40% of the memory.
        objective, calibration = make_objective(
            whole.matrix, whole.word_counts, settings, threads, overwrite=whole is not counts
        )
        if self.solver == "als":
            return ALS(objective, start, threads), calibration
        return Adagrad(objective, start, threads, self.learning_rate), calibration

    def _previous_vectors(self, X: Any, words: np.ndarray) -> np.ndarray | None:
        if not (self.warm_start and hasattr(self, "word_vectors_")):
            return None
        if self.n_components != self._checked_vectors().vectors.shape[1]:
            raise ValueError(
                f"warm_start cannot change n_components from {len(self.components_)} to "
                f"{self.n_components}. Set warm_start=False for one fit."
            )
        return self._vectors_of(X, words)

    def _checked_vectors(self, n_words: int | None = None) -> WordVectors:
        """Return `word_vectors_` after checking it, since a user can assign to it."""
        learned = self.word_vectors_
        if not isinstance(learned, WordVectors):
            raise TypeError(f"word_vectors_ must be WordVectors, got {type(learned).__name__}.")
        learned._check_sizes()
        if n_words is not None and len(learned) != n_words:
            raise ValueError(
                f"word_vectors_ has {len(learned)} words, but the model was fitted on {n_words}. "
                "Fit it again, or use word_vectors_.as_transformer()."
            )
        return learned

    def _vectors_of(self, X: Any, words: np.ndarray) -> np.ndarray:
        """Return a vector for each column of `X`: the fitted one, one from subwords, or zeros."""
        learned = self._checked_vectors()
        if self._has_words and column_words(X) is not None:
            rows = match_columns(X, learned._index)
            vectors = learned.vectors.take(rows, axis=0)
            oov_model = learned._oov_model
            vectors[rows < 0] = 0 if oov_model is None else oov_model.vectors(words[rows < 0])
            return vectors
        self._check_width(len(words))
        return self._checked_vectors(len(words)).vectors

    def _check_width(self, n_columns: int) -> None:
        if n_columns != self.n_features_in_:
            raise ValueError(
                f"X has {n_columns} features, but SimplerGloVe is expecting "
                f"{self.n_features_in_} features as input. Columns are matched by word only when "
                "both inputs name their words."
            )

    def _in_training_columns(self, X: Any) -> sparse.csr_matrix:
        counts, words = check_counts(X), column_words(X)
        learned = self._checked_vectors()
        if words is None or not self._has_words:
            self._check_width(counts.shape[1])
            self._checked_vectors(counts.shape[1])
        elif not same_words(words, learned.words):
            counts = move_columns(counts, match_columns(X, learned._index), len(learned))
        return counts

    def _fold_in(self, counts: sparse.csr_matrix, threads: Threads) -> tuple[Objective, np.ndarray]:
        """Fit a padded vector to each row of counts against the training words."""
        vectors = padded(self._checked_vectors(len(self._calibration.unseen)).vectors)
        assert self._row_checksums is not None
        counts = without_diagonal(counts, self._row_checksums)
        objective, unseen = objective_of_new_words(counts, self._calibration, threads)
        return objective, fold_in(objective, unseen, vectors, threads)

    def transform(self, X: Any) -> np.ndarray:
        """Return one vector per document, pooled from the vectors of its words.

        Parameters
        ----------
        X : {DocumentMatrix, array-like, sparse matrix} of shape (n_samples, n_words)
            The word counts of documents. With ``context="precomputed"``, each row is a word, and
            says how often it co-occurs with each training word. If both X and the training input
            name their words, columns are matched by word, and unknown words are left out unless
            `subwords` or `init` gives them a vector.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            The vectors, in float32.
        """
        check_is_fitted(self)
        self._validate_params()
        if self.context_ == "precomputed":
            with Threads(self.n_jobs) as threads:
                rows = self._in_training_columns(checked(X))
                placed = self._fold_in(rows, threads)[1]
            return placed[:, : len(self.components_)].copy()
        if isinstance(X, Counts):
            raise TypeError(
                "transform takes documents by words, and a Cooccurrence holds no documents. The "
                "words' own vectors are in word_vectors_."
            )
        counts = self._in_training_columns(X)
        idf = self._idf if self.pooling == "idf" else None
        learned = self._checked_vectors(None if idf is None else len(idf))
        lookup, unknown = learned._lookup(), None
        if learned._oov_model is not None and self._has_words:
            unknown = unknown_counts(X, learned.words, learned._index)
        how = Pooling(self.pooling, self.norm, idf)
        pooled = learned._pooler.pool(counts, unknown, lookup, how)
        index = X._source.row_labels if isinstance(X, Documents) else None
        if index is not None and get_output_config("transform", self)["dense"] == "pandas":
            import pandas

            # scikit-learn looks for the index on X, and a ColumnTransformer aligns rows by it.
            return pandas.DataFrame(pooled, index=pandas.Index(index.tolist()))
        return pooled

    def score(self, X: Any, y: Any = None) -> float:
        """Return the share of the PMI in held-out input that the vectors explain.

        This is 1 minus the weighted squared error over the pairs that co-occur in X, divided by
        that of all-zero vectors, much like R². A word with no vector counts as zero.

        It can compare values of `n_components`, `max_iter` or the window. It cannot tune the
        parameters of the loss: `x_max`, `alpha`, `truncate` and `marginals` define this error too,
        and it ignores the unseen pairs, which `unseen_weight`, `unseen_pmi` and `l2` are there for.
        Tune those on your own task, such as a classifier's accuracy.

        Parameters
        ----------
        X : DocumentMatrix, Cooccurrence or {array-like, sparse matrix}
            Input as for `fit`. With ``context="precomputed"`` it may also be rows of other words,
            as cross-validation gives them, which first get vectors as in `transform`.
        y : None
            Ignored.

        Returns
        -------
        float
            At most 1, and 0 for vectors that explain nothing.
        """
        check_is_fitted(self)
        X = checked(X)
        with Threads(self.n_jobs) as threads:
            if self.context_ == "precomputed" and not is_symmetric(check_counts(X)):
                objective, rows = self._fold_in(self._in_training_columns(X), threads)
                columns = padded(self.word_vectors_.vectors)
                errors = seen_errors(objective, rows, columns, threads, symmetric=False)
            else:
                counts = in_memory(
                    read_pairs(X, choose_context(X, self.context_), threads), threads, "score"
                )
                vectors = padded(self._vectors_of(X, counts.words))
                check_has_pairs(counts, X)
                settings = self._calibration.settings
                objective, _ = make_objective(counts.matrix, counts.word_counts, settings, threads)
                errors = seen_errors(objective, vectors, vectors, threads)
        error, _, at_zero, _ = errors
        return float(1 - error / at_zero) if at_zero else float(error == 0)

    @property
    def components_(self) -> np.ndarray:
        """The word vectors, of shape (n_components, n_words)."""
        return self.word_vectors_.vectors.T

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _to_state(self, attributes: dict[str, Any]) -> dict[str, Any]:
        if "_calibration" in attributes:
            attributes["_calibration"] = self._calibration.to_state()
        return super()._to_state(attributes)

    def _complete(self) -> None:
        self._calibration = Calibration.from_state(vars(self)["_calibration"])
        if self.context_ == "precomputed":
            Array(np.float64, len(self._calibration.log_p)).check(
                self._row_checksums, "row_checksums"
            )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.positive_only = True
        tags.input_tags.pairwise = self.context == "precomputed"
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
