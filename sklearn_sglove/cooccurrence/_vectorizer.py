"""The estimator that turns documents into counts, and the passes of its fit."""

from collections.abc import Callable, Iterable, Iterator, Sized
from functools import partial, reduce
from numbers import Integral, Real
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from sklearn_sglove._files import PathLike
from sklearn_sglove._runtime import Threads, release_freed_memory
from sklearn_sglove._sklearn import Interval, StrOptions, fit_context
from sklearn_sglove._storage import Maybe, Saveable, stored
from sklearn_sglove._tables import native, row_labels, wants_sparse_arrays
from sklearn_sglove.cooccurrence._counting import PairPass, Windowing
from sklearn_sglove.cooccurrence._document_matrix import (
    DocumentArray,
    DocumentMatrix,
    Source,
)
from sklearn_sglove.cooccurrence._text._analyzer import Analyzer, SplitCorpus, unknown_tokens
from sklearn_sglove.cooccurrence._text._documents import Form, Shard, as_documents, map_shards
from sklearn_sglove.cooccurrence._text._phrases import MAX_ROUNDS, BigramCounter, Phrases
from sklearn_sglove.cooccurrence._text._tokeniser import TEXT_PARAMETERS, Tokeniser
from sklearn_sglove.cooccurrence._text._tokens import Tokens, concatenate, renumber_all
from sklearn_sglove.cooccurrence._text._vocabulary import (
    Limits,
    Unknown,
    WordCounter,
    given_words,
    index_of,
    join_unknown,
    unknown_among,
    word_array,
)

_MAX_WINDOW = 1_000_000
# Reading this many tokens leaves enough freed memory behind to be worth handing back.
_MANY_TOKENS = 1 << 20

_Counter = TypeVar("_Counter", WordCounter, BigramCounter)


# The output is sparse whatever `transform_output` says, so set_output must not wrap it.
@stored("CooccurrenceVectorizer", 3)
class CooccurrenceVectorizer(Saveable, TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Count the words of each document, and how often two words occur near each other.

    The output has one row per document, like that of
    `~sklearn.feature_extraction.text.CountVectorizer`, and also keeps the order of the words.
    `SimplerGloVe` gets the co-occurrence counts from that, so it must be the next step of a
    pipeline.

    A document is a string, which is split into tokens; a sequence of tokens, which are taken as
    they are; or a row of a 2-D array of item ids, in which None, NaN and ``""`` are padding. A
    table of texts is read as one text per row, which joins its columns. In a table of booleans or
    quantities, a row is a basket of the columns that are above zero. See :doc:`/tokens`.

    Parameters
    ----------
    window : int or "document", default=10
        Two words co-occur when they are at most this many tokens apart in one document, up to
        1,000,000. Tokens outside the vocabulary take no place in the window. With "document", two
        words co-occur once in each document that holds both, which suits shopping baskets.
    weighting : {"linear", "harmonic", "flat", "size"}, default="linear"
        What two words at distance ``d`` add to their count: ``(window + 1 - d) / window`` if
        "linear", ``1 / d`` if "harmonic", and 1 if "flat". With ``window="document"`` these all add
        1, and "size" adds ``5 / (n - 1)`` in a document of ``n`` different words, so that one large
        basket does not outweigh many small ones.
    min_count : int, default=1
        Keep the words that occur at least this often. The others are removed before windows are
        taken, so the words around them move closer. On a large corpus, 5 is usual.
    max_features : int, default=None
        Keep at most this many of the most frequent words.
    vocabulary : iterable or mapping, default=None
        The words to keep, in the order of the columns, or a mapping from word to column. It
        overrides `min_count`, `min_df`, `max_df` and `max_features`.
    min_df : int or float, default=1
        Keep the words that are in at least this many documents, or this share of them if it is a
        float.
    max_df : int or float, default=1.0
        Keep the words that are in at most this many documents, or this share of them if it is a
        float.
    phrases : bool, default=False
        Join tokens that stand side by side far more often than by chance into one token, such as
        ``new_york``. In Chinese, Japanese and Thai this builds words out of characters. A phrase
        that is not in the vocabulary, for example because of `min_count`, is split into its words
        again.
    ngram_range : (int, int), default=(1, 1)
        The shortest and the longest n-grams to count, such as ``(1, 2)`` for single words and two
        adjacent words. Each n-gram takes one place in the window, where it starts. Ignored if
        `analyzer` is a callable.
    lowercase : bool, default=True
        Convert texts to lower case.
    emoji : bool, default=True
        Whether the default token rule takes each emoji for a token, or leaves emoji out.
    strip_accents : {"ascii", "unicode"} or callable, default=None
        Remove accents from texts.
    token_pattern : str, default=None
        A regular expression that matches one token. The default is a rule that is several times
        faster: a token is a run of letters, digits, underscores and combining marks, or in a script
        without spaces one character with its marks. See :doc:`/tokens`.
    tokenizer : callable, default=None
        Splits a text into tokens, in place of `token_pattern`. A word segmenter goes here.
    preprocessor : callable, default=None
        Changes a text before it is split, in place of `lowercase` and `strip_accents`.
    analyzer : {"word", "char", "char_wb"} or callable, default="word"
        Whether tokens are words or characters. A callable turns a raw document into tokens, in
        place of all the text options.
    stop_words : "english" or list, default=None
        Tokens to remove, where ``analyzer="word"``.
    input : {"content", "filename", "file"}, default="content"
        Whether each document is given as it is, as the path of a file, or as an open file.
    encoding : str, default="utf-8"
        The encoding of bytes and files.
    decode_error : {"strict", "ignore", "replace"}, default="strict"
        What to do with bytes that are not in `encoding`.
    n_jobs : int, default=None
        The number of threads. None means all cores, unless `joblib.parallel_config` or
        ``OMP_NUM_THREADS`` sets a limit. The result does not depend on it.
    verbose : int, default=0
        Show a progress bar.

    Attributes
    ----------
    vocabulary_ : dict
        The column of each word. The most frequent word comes first, and words that are equally
        frequent are sorted.
    word_counts_ : ndarray of shape (n_words,)
        How often each word occurred in `fit`.
    n_features_in_ : int
        The width of the input. Defined only for a 2-D array of items, or of several texts a row.
    feature_names_in_ : ndarray of str
        The column names of the input. Defined only where that input is a data frame.

    See Also
    --------
    SimplerGloVe : Learns vectors from the output.

    Examples
    --------
    >>> from sklearn_sglove import CooccurrenceVectorizer
    >>> vectorizer = CooccurrenceVectorizer(window=1)
    >>> X = vectorizer.fit_transform(["The cat sat.", "The dog sat."])
    >>> vectorizer.vocabulary_
    {'sat': 0, 'the': 1, 'cat': 2, 'dog': 3}
    >>> X.cooccurrence
    <Cooccurrence of 4 words and 4 pairs>
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "window": [Interval(Integral, 1, _MAX_WINDOW, closed="both"), StrOptions({"document"})],
        "weighting": [StrOptions({"flat", "harmonic", "linear", "size"})],
        "min_count": [Interval(Integral, 1, None, closed="left")],
        "max_features": [Interval(Integral, 1, None, closed="left"), None],
        "vocabulary": [Iterable, None],
        "min_df": [Interval(Integral, 1, None, closed="left"), Interval(Real, 0, 1, closed="both")],
        "max_df": [Interval(Integral, 1, None, closed="left"), Interval(Real, 0, 1, closed="both")],
        "phrases": ["boolean"],
        "ngram_range": [tuple, list],
        "lowercase": ["boolean"],
        "emoji": ["boolean"],
        "strip_accents": [StrOptions({"ascii", "unicode"}), callable, None],
        "token_pattern": [str, None],
        "tokenizer": [callable, None],
        "preprocessor": [callable, None],
        "analyzer": [StrOptions({"word", "char", "char_wb"}), callable],
        "stop_words": [StrOptions({"english"}), list, tuple, set, frozenset, None],
        "input": [StrOptions({"content", "filename", "file"})],
        "encoding": [str],
        "decode_error": [StrOptions({"strict", "ignore", "replace"})],
        "n_jobs": [Integral, None],
        "verbose": ["verbose"],
    }
    _fields: ClassVar[dict[str, Any]] = {
        "_words": np.ndarray,
        "_fitted_on": str,
        "_phrases": Maybe(Phrases),
        "_too_common": Maybe(frozenset),
        **dict.fromkeys(
            ["vocabulary_", "word_counts_", "n_features_in_", "feature_names_in_"], Maybe()
        ),
    }
    _fitted_on: Form
    # A fit sets these, or a `Tokeniser` gives them to a vectorizer that is not fitted.
    _phrases: Phrases | None = None
    _too_common: frozenset[Any] = frozenset()

    def __init__(
        self,
        *,
        window: int | str = 10,
        weighting: str = "linear",
        min_count: int = 1,
        max_features: int | None = None,
        vocabulary: Iterable[Any] | None = None,
        min_df: float = 1,
        max_df: float = 1.0,
        phrases: bool = False,
        ngram_range: tuple[int, int] = (1, 1),
        lowercase: bool = True,
        emoji: bool = True,
        strip_accents: str | Callable[[str], str] | None = None,
        token_pattern: str | None = None,
        tokenizer: Callable[[str], Iterable[Any]] | None = None,
        preprocessor: Callable[[str], str] | None = None,
        analyzer: str | Callable[[Any], Iterable[Any]] = "word",
        stop_words: str | list[Any] | None = None,
        input: str = "content",
        encoding: str = "utf-8",
        decode_error: str = "strict",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.window = window
        self.weighting = weighting
        self.min_count = min_count
        self.max_features = max_features
        self.vocabulary = vocabulary
        self.min_df = min_df
        self.max_df = max_df
        self.phrases = phrases
        self.ngram_range = ngram_range
        self.lowercase = lowercase
        self.emoji = emoji
        self.strip_accents = strip_accents
        self.token_pattern = token_pattern
        self.tokenizer = tokenizer
        self.preprocessor = preprocessor
        self.analyzer = analyzer
        self.stop_words = stop_words
        self.input = input
        self.encoding = encoding
        self.decode_error = decode_error
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the vocabulary. Memory grows with the distinct words, and not with the corpus.

        Parameters
        ----------
        X : iterable of documents
            The corpus. It is read once. With `phrases`, a corpus on disk is read several times,
            and any other is held in memory as token ids.
        y : None
            Ignored.

        Returns
        -------
        CooccurrenceVectorizer
            This estimator.
        """
        self._fit(X, keep_tokens=False)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> DocumentMatrix:
        """Learn the vocabulary, and return the word counts of each document.

        Parameters
        ----------
        X : iterable of documents
            The corpus. It is read once, so a generator works.
        y : None
            Ignored.

        Returns
        -------
        DocumentMatrix of shape (n_documents, n_words)
            The counts.
        """
        return self._matrix(X, *self._fit(X, keep_tokens=True))

    def transform(self, X: Any) -> DocumentMatrix:
        """Return the word counts of each document. Unknown words are left out.

        Parameters
        ----------
        X : iterable of documents
            The documents.

        Returns
        -------
        DocumentMatrix of shape (n_documents, n_words)
            The counts.
        """
        check_is_fitted(self)
        self._validate_params()
        documents, analyzer = self._documents(X), self._analyzer()
        known, unknown = [], []
        with Threads(self.n_jobs) as threads:
            n_words, shard = len(self._words), Shard(documents)
            for batch, columns in analyzer.look_up(self.vocabulary_, n_words, shard, threads):
                known.append(batch.tokens.renumber(columns))
                unknown.append(unknown_tokens(batch, columns))
        tokeniser, joined = analyzer.tokeniser(batch.saw_text), join_unknown(unknown)
        # The matrix needs the memory.
        del batch, unknown
        return self._matrix(X, known, joined, tokeniser)

    def count(self, documents: Any, *, folder: PathLike | None = None, client: Any = None) -> Any:
        """Count how often the words of the vocabulary co-occur, without holding the documents.

        Call `fit` first, and pass the result to `SimplerGloVe.fit`. This suits a corpus that is too
        large for `fit_transform`. See :doc:`/large_data`.

        Parameters
        ----------
        documents : iterable of documents
            The corpus. It is read once, a chunk at a time.
        folder : str or path-like, default=None
            A new or empty folder to write the counts to. They then never need to fit in memory.
            If a count is killed, the same call can be made again.
        client : distributed.Client, default=None
            Count on its workers, and leave the counts there, where `SimplerGloVe` then works on
            them. The workers read a `~sklearn_sglove.io.TextCorpus` themselves.

        Returns
        -------
        Cooccurrence or CooccurrenceBlocks
            The same counts as ``transform(documents).cooccurrence``. With `folder` or `client` they
            are `CooccurrenceBlocks`. Otherwise they take memory for each distinct pair of words,
            and if a process-based joblib backend is set, its processes share the counting.
        """
        if folder is not None and client is not None:
            raise ValueError("Pass either folder or client, not both.")
        counting = self._pair_pass()
        if folder is not None:
            return counting.to_folder(self._documents(documents), folder)
        if client is not None:
            return counting.to_cluster(self._documents(documents), client)
        with Threads(self.n_jobs) as threads:
            return counting.to_memory(self._documents(documents))._gather(threads)

    def build_analyzer(self) -> Callable[[Any], list[Any]]:
        """Return the function that splits one document into tokens.

        Returns
        -------
        callable
            Applies the text options, and keeps words that are outside the vocabulary. With
            `phrases`, the vectorizer must be fitted.
        """
        return self._analyzer()

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the word of each column, as a string.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Ignored.

        Returns
        -------
        ndarray of shape (n_words,)
            The names.
        """
        check_is_fitted(self)
        return np.array([str(word) for word in self._words], dtype=object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Do nothing, so that ``set_output`` works on a whole pipeline. The output stays sparse.

        Parameters
        ----------
        transform : {"default", "pandas", "polars"}, default=None
            Ignored.

        Returns
        -------
        CooccurrenceVectorizer
            This estimator.
        """
        return self

    @fit_context(prefer_skip_nested_validation=True)
    def _fit(
        self, X: Any, *, keep_tokens: bool
    ) -> tuple[list[Tokens], Unknown | None, Tokeniser | None]:
        given = None if self.vocabulary is None else given_words(self.vocabulary)
        Windowing(self.window, self.weighting).check()
        documents, table_form = as_documents(X, self._options(), fitting=True)
        phrases = Phrases() if self.phrases else None
        analyzer = Analyzer(self._options() | {"learned_phrases": phrases})
        if self.phrases:
            # A list is in memory anyway, and its tokens as ids are small beside it.
            if keep_tokens or not self._is_on_disk(documents):
                with Threads(self.n_jobs) as threads:
                    documents = SplitCorpus(analyzer.single_tokens(Shard(documents), threads))
            analyzer = self._find_phrases(analyzer, documents)

        limits = Limits(self.min_count, self.max_features, self.min_df, self.max_df)
        while True:
            parts: list[Tokens] = []
            count = partial(_count_words, analyzer, limits, parts if keep_tokens else None)
            counter = self._merged(count, documents, in_process=keep_tokens)
            words, too_common = counter.choose(limits) if given is None else (given, frozenset())
            phrases = analyzer.phrases
            if phrases is None or (kept := phrases.kept.intersection(words)) == phrases.kept:
                break
            # A phrase without a column falls back on its words, which changes their counts.
            analyzer = analyzer.with_phrases(Phrases(phrases.rounds, kept))
        del documents

        vocabulary = index_of(words)
        columns, word_counts = counter.columns(vocabulary)
        if counter.saw_text and self.vocabulary is not None:
            analyzer.warn_of_unreachable("vocabulary", words[word_counts == 0])
        if counter.saw_text and self.stop_words != "english":
            analyzer.warn_of_unreachable("stop_words", analyzer.stop_words)

        if table_form:
            validate_data(self, native(X), skip_check_array=True)
        else:
            self.__dict__.pop("n_features_in_", None)
            self.__dict__.pop("feature_names_in_", None)
        self._fitted_on = table_form or ("texts" if counter.saw_text else "tokens")
        self._remember(phrases, too_common)
        self._words, self.vocabulary_, self.word_counts_ = words, vocabulary, word_counts
        is_unknown = (columns < 0) & counter.is_single
        if too_common:
            is_unknown &= [word not in too_common for word in counter.words]
        with Threads(self.n_jobs) as threads:
            unknown = unknown_among(counter.words, parts, is_unknown, threads)
            known = [renumber_all(parts, columns, threads)] if keep_tokens else []
        return known, unknown, self._analyzer().tokeniser(counter.saw_text)

    def _is_on_disk(self, documents: Iterable[Any]) -> bool:
        """Tell whether the documents come from files that can be read again."""
        if isinstance(documents, Iterator) or self.input == "file":
            return False
        return self.input == "filename" or not isinstance(documents, Sized)

    def _find_phrases(self, analyzer: Analyzer, documents: Iterable[Any]) -> Analyzer:
        """Return an analyzer that joins the phrases of the documents."""
        rounds = []
        for _ in range(MAX_ROUNDS):
            pairs = self._merged(partial(_count_bigrams, analyzer), documents).strong_pairs()
            if not pairs[0]:
                break
            rounds.append(pairs)
            analyzer = analyzer.with_phrases(Phrases(rounds))
        return analyzer

    def _merged(
        self,
        count: Callable[[Shard, int | None], _Counter],
        documents: Iterable[Any],
        *,
        in_process: bool = False,
    ) -> _Counter:
        """Count the documents, in shards if joblib has a backend of processes, and add those up."""
        if in_process or isinstance(documents, SplitCorpus):
            return count(Shard(documents), self.n_jobs)
        return reduce(lambda a, b: a.merge(b), map_shards(count, documents, self.n_jobs))

    def _remember(self, phrases: Phrases | None, too_common: frozenset[Any]) -> None:
        """Keep what a fit has learned about tokens, apart from the vocabulary."""
        for name, value in ("_phrases", phrases), ("_too_common", too_common):
            self.__dict__.pop(name, None)
            if value:
                setattr(self, name, value)

    def __sklearn_clone__(self) -> Self:
        cloned: Self = super().__sklearn_clone__()
        if not hasattr(self, "_words"):
            # These came from a `Tokeniser`, and not from a fit.
            cloned._remember(self._phrases, self._too_common)
        return cloned

    def _to_state(self, attributes: dict[str, Any]) -> dict[str, Any]:
        state = super()._to_state(attributes)
        # The words say the same, unless a user has assigned another vocabulary.
        if "words" in state and state.get("vocabulary") == index_of(state["words"]):
            del state["vocabulary"]
        return state

    def _complete(self) -> None:
        self._words = word_array(self._words)
        if not hasattr(self, "vocabulary_"):
            self.vocabulary_ = index_of(self._words)

    def _options(self) -> dict[str, Any]:
        """Return the text options, with what the fit has learned about tokens."""
        return {name: getattr(self, name) for name in TEXT_PARAMETERS} | {
            "learned_phrases": self._phrases if self.phrases else None,
            "too_common": self._too_common,
        }

    def _analyzer(self) -> Analyzer:
        return Analyzer(self._options())

    def _pair_pass(self) -> PairPass:
        check_is_fitted(self)
        self._validate_params()
        windowing = Windowing(self.window, self.weighting)
        return PairPass(self._analyzer(), windowing, self._words, self.word_counts_, self.n_jobs)

    def _documents(self, X: Any) -> Iterable[Any]:
        documents, table_form = as_documents(
            X, self._options(), self._fitted_on, known=self.vocabulary_
        )
        if table_form and self._fitted_on in ("table", "quantities", "text columns"):
            validate_data(self, native(X), skip_check_array=True, reset=False)
        return documents

    def _matrix(
        self, X: Any, parts: list[Tokens], unknown: Unknown | None, tokeniser: Tokeniser | None
    ) -> DocumentMatrix:
        tokens = parts[0] if len(parts) == 1 else concatenate(parts)
        parts.clear()
        counting = self.window, self.weighting, self.n_jobs
        source = Source(self._words, tokens, *counting, row_labels(X), tokeniser, unknown)
        kind: Any = DocumentArray if wants_sparse_arrays() else DocumentMatrix
        if len(tokens.ids) >= _MANY_TOKENS:
            release_freed_memory()
            return kind._deferred(source)
        with Threads(self.n_jobs) as threads:
            return kind._of(tokens.to_matrix(len(self._words), threads), source)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = []
        return tags


def _count_bigrams(analyzer: Analyzer, shard: Shard, n_jobs: int | None) -> BigramCounter:
    assert analyzer.phrases is not None
    counter = BigramCounter(analyzer.stop_words)
    with Threads(n_jobs) as threads:
        for batch in analyzer.single_tokens(shard, threads):
            counter.add(*analyzer.phrases.join(batch.words, batch.tokens))
    return counter


def _count_words(
    analyzer: Analyzer, limits: Limits, kept: list[Tokens] | None, shard: Shard, n_jobs: int | None
) -> WordCounter:
    """Count the words of a shard, and append its documents to `kept`, as ids of the counter."""
    counter = WordCounter(analyzer.stop_words, count_documents=limits.need_document_counts)
    with Threads(n_jobs) as threads:
        for batch in analyzer.batches(shard, threads):
            tokens = counter.add(batch.words, batch.tokens, batch.is_single)
            counter.saw_text = batch.saw_text
            if kept is not None:
                kept.append(tokens)
    return counter
