"""A table of word vectors, and the questions that it can answer."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from numbers import Integral
from types import MappingProxyType
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_array, check_scalar

from sklearn_sglove._files import PathLike
from sklearn_sglove._runtime import Threads, warn
from sklearn_sglove._storage import Maybe, Saveable, check_field, require, stored
from sklearn_sglove.cooccurrence import (
    CooccurrenceVectorizer,
    Shard,
    Tokeniser,
    check_saveable,
    find_ids,
    index_of,
    word_array,
)
from sklearn_sglove.embedding._gensim import keyed_vectors
from sklearn_sglove.embedding._linalg import lengths, unit_rows
from sklearn_sglove.embedding._vectors._pooling import (
    Pooler,
    Pooling,
    TextTransformer,
    count_batches,
)
from sklearn_sglove.embedding._vectors._queries import (
    Lookup,
    OOVModel,
    Words,
    candidate_rows,
    known_rows,
    read_arithmetic,
    read_query,
    word_list,
)
from sklearn_sglove.embedding._vectors._recommending import PairStatistics, Recommender
from sklearn_sglove.embedding._vectors._search import check_topn, nearest


@stored("WordVectors", version=3)
class WordVectors(Saveable):
    """Words and their vectors, with queries for similar words, analogies and recommendations.

    Get one from `SimplerGloVe.word_vectors_` or `~sklearn_sglove.io.read_vectors`.
    ``word_vectors[word]`` gives a word's vector, and a list of words gives one row each. ``in``,
    `len` and iteration work as on a dict of words. The object is read-only.

    Vectors with subwords (character n-grams), from `SimplerGloVe` or from a fastText model, also
    make a vector for an unknown word out of its spelling, in look-ups and in every query. ``in``,
    `len`, iteration and the results of a search still cover only the vocabulary.

    Vectors that were trained on text remember how it was split. In a query, a string that is not in
    the vocabulary but splits into several tokens, such as ``"New York"``, stands for the sum of
    those tokens. An id may be a number or its digits: ``"17"`` finds 17 and the reverse, unless
    both are words. With subwords, every unknown string is read in that way, so ``"Paris"`` finds
    ``"paris"``.

    Parameters
    ----------
    words : iterable of hashable
        The distinct words.
    vectors : array-like of shape (n_words, n_components)
        One finite vector per word. They are copied, unless the array is read-only.
    word_counts : array-like of shape (n_words,), default=None
        How frequent each word is. Without it, words are taken to be in order, most frequent first.

    Attributes
    ----------
    words : ndarray of shape (n_words,)
        The words, as Python objects.
    vectors : ndarray of shape (n_words, n_components)
        The vectors, in float32.
    word_counts : ndarray of shape (n_words,) or None
        How often each word occurred, if that is known.

    Examples
    --------
    >>> from sklearn_sglove import WordVectors
    >>> words = WordVectors(["man", "woman", "king", "queen"], [[1, 0], [-1, 0], [1, 2], [-1, 2]])
    >>> words.pmi("king", "queen")
    3.0
    >>> words.analogy("man", "woman", "king")[0][0]
    'queen'
    """

    _fields: ClassVar[dict[str, Any]] = {
        "words": list,
        "vectors": np.ndarray,
        "word_counts": Maybe(),
        "_oov_model": Maybe(OOVModel),
        "_tokeniser": Maybe(Tokeniser),
        "_statistics": Maybe(PairStatistics),
        "_pooling": Pooling,
    }
    _derived = ("_index", "_norms", "_analyzer", "_recommender", "_pooler")
    _maps_arrays = True

    words: np.ndarray
    vectors: np.ndarray
    word_counts: np.ndarray | None
    _statistics: PairStatistics | None
    _pooling: Pooling

    def __init__(self, words: Iterable[Any], vectors: Any, word_counts: Any = None) -> None:
        self.words = words  # type: ignore[assignment]
        is_frozen = isinstance(vectors, np.ndarray) and not vectors.flags.writeable
        super().__setattr__("vectors", _read_vectors(vectors, copy=not is_frozen))
        self.vectors.flags.writeable = False
        self.word_counts = word_counts
        self._check_sizes()
        self._attach()

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("words", "vectors", "word_counts", "_statistics", "_pooling"):
            self.__dict__.pop("_recommender", None)
            self.__dict__.pop("_pooler", None)
        if name == "words":
            value = word_array(value)
            self.__dict__.pop("_index", None)
        elif name == "vectors":
            value = _read_vectors(value, copy=False)
            self.__dict__.pop("_norms", None)
            self._statistics = None  # they describe the fitted vectors
            self._pooling = self._pooling.after_assignment(self.vectors, value)
        elif name == "word_counts" and value is not None:
            value = check_array(value, ensure_2d=False, input_name="word_counts")
        super().__setattr__(name, value)

    def _attach(
        self,
        oov_model: OOVModel | None = None,
        tokeniser: Tokeniser | None = None,
        statistics: PairStatistics | None = None,
        pooling: Pooling | None = None,
    ) -> Self:
        """Set what only training or a model file can supply."""
        self._oov_model, self._tokeniser, self._statistics = oov_model, tokeniser, statistics
        self._pooling = pooling or Pooling()
        require(self._pooling.fits(len(self)), "the pooling is of other words")
        self.__dict__.pop("_analyzer", None)
        self._check_oov_model()
        fits = statistics is None or len(statistics.row_sums) in (0, len(self))
        require(fits, "the companions are of other words")
        return self

    def _check_oov_model(self) -> None:
        if self._oov_model is not None and self._oov_model.n_components != self.vectors.shape[1]:
            raise ValueError(
                f"The vectors have {self.vectors.shape[1]} components, but their subwords have "
                f"{self._oov_model.n_components}. To change the width, make new "
                "WordVectors(words, vectors), which have no subwords."
            )

    def _check_sizes(self) -> None:
        """Refuse attributes of unequal length. Users assign one at a time, so uses call this."""
        for name, values, ndim in (
            ("vectors", self.vectors, 2),
            ("word counts", self.word_counts, 1),
        ):
            if values is not None and len(values) != len(self.words):
                raise ValueError(f"There are {len(self.words)} words but {len(values)} {name}.")
            if values is not None and values.ndim != ndim:
                raise ValueError(f"The {name} must be {ndim}-D, got shape {values.shape}.")

    def _most_frequent(self, n: int | None) -> np.ndarray:
        """Return the rows of the `n` most frequent words, most frequent first."""
        self._check_sizes()
        if self.word_counts is None:
            return np.arange(len(self))[:n]
        return np.argsort(-self.word_counts.astype(np.float64), kind="stable")[:n]

    @cached_property
    def _index(self) -> dict[Any, int]:
        return index_of(self.words)

    @cached_property
    def _norms(self) -> np.ndarray:
        return lengths(self.vectors)

    @cached_property
    def _recommender(self) -> Recommender:
        return Recommender(self.vectors, self._shares(), self.word_counts, self._statistics)

    @cached_property
    def _pooler(self) -> Pooler:
        return Pooler(self.words, self.vectors, self._shares(), self._pooling.isolated)

    def _shares(self) -> np.ndarray:
        """Return each word's share of all tokens, which without counts follows Zipf's law."""
        self._check_sizes()
        counts = self.word_counts
        if counts is None or not (counts > 0).any():
            counts = 1 / np.arange(1, len(self) + 1)
        counts = np.maximum(counts, 0, dtype=np.float64)
        return counts / counts.sum()

    def _vectorizer(self) -> CooccurrenceVectorizer:
        """Return a vectorizer that splits text as in training, or else in the default way."""
        return CooccurrenceVectorizer() if self._tokeniser is None else self._tokeniser.vectorizer()

    @cached_property
    def _analyzer(self) -> Callable[[str], list[Any]] | None:
        """The function that split the training text, if that is known."""
        if self._tokeniser is None:
            return None
        try:
            return self._vectorizer().build_analyzer()
        except ValueError:  # it was a function of the user's, which is not stored
            return None

    def _lookup(self) -> Lookup:
        self._check_sizes()
        self._check_oov_model()
        return Lookup(self._index, self.vectors, self._oov_model, self._tokenise)

    def _tokenise(self, text: str) -> list[Any] | None:
        if self._tokeniser is None or self._analyzer is None:
            return None
        tokens, too_common = self._analyzer(text), self._tokeniser.too_common
        present = set(tokens)
        # An n-gram that training never saw is covered by its words.
        return [t for t in tokens if t in self or not (t in too_common or _is_ngram(t, present))]

    def _to_state(self, attributes: dict[str, Any]) -> dict[str, Any]:
        self._check_sizes()
        self._check_oov_model()
        return super()._to_state(attributes) | {"words": self.words.tolist()}

    def _from_state(self, state: dict[str, Any]) -> None:
        # Read-only vectors are not copied. The view leaves a shared array as it was.
        vectors = state["vectors"].view()
        vectors.flags.writeable = False
        WordVectors.__init__(self, state["words"], vectors, state["word_counts"])
        names = "oov_model", "tokeniser", "statistics", "pooling"
        self._attach(*(check_field(state[name], self._fields[f"_{name}"], name) for name in names))

    def __sklearn_clone__(self) -> Self:
        return self

    def __repr__(self) -> str:
        return f"<WordVectors of {len(self):,} words and {self.vectors.shape[1]} components>"

    def __len__(self) -> int:
        return len(self.words)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.words)

    def __contains__(self, word: Any) -> bool:
        return word in self._index or find_ids([word], self._index)[0] >= 0

    def __getitem__(self, word: Any) -> np.ndarray:
        is_several = isinstance(word, list | np.ndarray)
        if self._oov_model is not None and (is_several or word not in self):
            vectors = self._lookup().find(list(word) if is_several else [word])[0]
            return vectors if is_several else vectors[0]
        return self.vectors[self._rows(word) if is_several else self._rows([word])[0]]

    def _rows(self, words: Words) -> list[int]:
        """Return the rows of words that must be in the vocabulary."""
        self._check_sizes()
        rows = find_ids(words, self._index)
        if (rows < 0).any():
            word = words[int(rows.argmin())]
            raise self._lookup()._replace(oov_model=None).key_error(word, word)
        return list(rows.tolist())

    @property
    def key_to_index(self) -> Mapping[Any, int]:
        """A read-only mapping from each word of the vocabulary to its row in `vectors`."""
        return MappingProxyType(self._index)

    @property
    def vector_size(self) -> int:
        """The number of components of each vector."""
        return int(self.vectors.shape[1])

    def pmi(self, a: Any, b: Any, *, unshrink: bool = True) -> float:
        """Estimate how strongly two words are associated, by the dot product of their vectors.

        For vectors from `SimplerGloVe`, this estimates the pointwise mutual information (PMI).

        Parameters
        ----------
        a, b : hashable or list of hashable
            The words. For a list, the result is the sum over its words.
        unshrink : bool, default=True
            A fit shrinks dot products towards their mean. So they are rescaled to the mean and the
            spread of the PMI that was counted, over the pairs that co-occur. False gives the plain
            dot product, and so do vectors from other tools, which record no such scale.

        Returns
        -------
        float
            The natural logarithm of how much more often they co-occur than they would by chance.
        """
        (x, rows_a), (y, rows_b) = (read_query(self._lookup(), side) for side in (a, b))
        if not unshrink or self._statistics is None:
            return float(x @ y)
        n_pairs = max(len(rows_a), 1) * max(len(rows_b), 1)
        return n_pairs * self._statistics.pmi_offset + self._statistics.pmi_scale * float(x @ y)

    def similarity(self, a: Any, b: Any, *, n_context: int | None = None) -> float:
        """Return how related, or how interchangeable, two words are.

        Parameters
        ----------
        a, b : hashable or list of hashable
            The words. A list stands for the sum of its words.
        n_context : int, default=None
            None gives the cosine, which finds related words. A number gives the correlation of the
            two words' PMI with that many of the most frequent words, which finds interchangeable
            ones: a small number favours syntax, and a large one meaning.

        Returns
        -------
        float
            Between -1 and 1, and 0 for a zero vector.
        """
        pair = np.stack([self._vector(a), self._vector(b)])
        x, y = unit_rows(self._project(pair, n_context))
        return float(np.clip(x @ y, -1, 1))

    def most_similar(
        self,
        query: Any = None,
        topn: int = 10,
        *,
        positive: Any = None,
        negative: Any = None,
        among: Iterable[Any] | None = None,
        n_context: int | None = None,
    ) -> list[tuple[Any, float]]:
        """Return the words nearest to a word, to several words, or to a vector.

        Parameters
        ----------
        query : hashable, list of hashable or ndarray of float, default=None
            A word; a list of words, which stands for their sum; a vector; or several vectors,
            which stand for their mean. Words of the query are left out of the result.
        topn : int, default=10
            The number of words to return.
        positive, negative : hashable or list, default=None
            Words to add and to subtract, each scaled to length 1 first, as in gensim. An entry may
            also be a vector or a pair ``(word, weight)``. If `query` is given together with
            `negative`, it is read as `positive`.
        among : collection of hashable, default=None
            Return only these words. Those that are not in the vocabulary are skipped.
        n_context : int, default=None
            As in `similarity`.

        Returns
        -------
        list of (word, float)
            The words and their similarities, nearest first, and ties in the order of `words`. For a
            zero vector the list is empty.
        """
        lookup = self._lookup()
        if query is not None and positive is not None:
            raise TypeError("Pass either query or positive, not both.")
        if positive is not None or negative is not None:
            vector, rows = read_arithmetic(lookup, positive if query is None else query, negative)
        elif query is None and None not in self:
            raise TypeError("most_similar needs a query, or positive or negative words.")
        else:
            vector, rows = read_query(lookup, query)
        return self._nearest(vector, rows, topn, n_context, candidate_rows(lookup, among))

    def neighbors(
        self, words: Iterable[Any] | None = None, topn: int = 10, among: Iterable[Any] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the nearest words of many words at once.

        The answers are those of `most_similar`, but come much faster than from a loop. The search
        is exact, and works in blocks, so it needs little memory beyond that of its result.

        Parameters
        ----------
        words : collection of hashable, default=None
            The words whose neighbours to find. None means the whole vocabulary, in order.
        topn : int, default=10
            The number of neighbours of each word. A word is not its own neighbour.
        among : collection of hashable, default=None
            Return only these words. Those that are not in the vocabulary are skipped.

        Returns
        -------
        neighbors : ndarray of shape (n_queries, topn)
            Each word's neighbours, nearest first. There are fewer columns if no word has `topn`
            neighbours. A row with fewer than the others, such as that of a zero vector, is padded
            with None.
        similarities : ndarray of shape (n_queries, topn)
            Their cosines in float32, with NaN where the neighbour is None.

        Examples
        --------
        >>> from sklearn_sglove import WordVectors
        >>> words = WordVectors(["cat", "dog", "tax"], [[1, 0], [1, 1], [-1, 2]])
        >>> neighbors, similarities = words.neighbors(topn=1)
        >>> neighbors.tolist()
        [['dog'], ['cat'], ['dog']]
        """
        lookup = self._lookup()
        candidates = candidate_rows(lookup, among)
        own: list[list[int]] | np.ndarray
        if words is None:
            queries, own = self.vectors, np.arange(len(self))[:, None]
        else:
            queries, own = lookup.find(word_list(words, "words"))
        rows, cosines = nearest(self.vectors, self._norms, queries, own, topn, candidates)
        width = (rows >= 0).any(axis=0).sum()
        rows, cosines = rows[:, :width], cosines[:, :width]
        found = self.words[rows]
        found[rows < 0], cosines[rows < 0] = None, np.nan
        return found, cosines

    def recommend(
        self, basket: Iterable[Any], topn: int = 10, among: Iterable[Any] | None = None
    ) -> list[tuple[Any, float]]:
        """Return the items that are most likely to be added to a basket.

        Unlike `most_similar`, this weighs how popular an item is. See :doc:`/recommendations`.

        Parameters
        ----------
        basket : collection of hashable
            The items so far, or a customer's history. Unknown items are skipped, and repeats count
            once. If none is known, the most popular items are returned.
        topn : int, default=10
            The number of items to return.
        among : collection of hashable, default=None
            Return only these items, such as those in stock. Unknown ones are skipped.

        Returns
        -------
        list of (item, float)
            Items that are not in the basket, best first. A score is from 0 to 1, but is not a
            calibrated probability.

        Examples
        --------
        >>> from sklearn_sglove import WordVectors
        >>> items = WordVectors(["tea", "jam", "saw"], [[1, 0], [1, 0], [0, 1]], [5, 5, 9])
        >>> [items.recommend(basket)[0][0] for basket in (["tea"], ["unheard of"])]
        ['jam', 'saw']
        """
        return self.recommend_many([basket], topn, among)[0]

    def recommend_many(
        self, baskets: Iterable[Iterable[Any]], topn: int = 10, among: Iterable[Any] | None = None
    ) -> list[list[tuple[Any, float]]]:
        """Return what `recommend` gives for each of many baskets.

        Parameters
        ----------
        baskets : iterable of collections of hashable
            The baskets.
        topn : int, default=10
            The number of items for each.
        among : collection of hashable, default=None
            Return only these items.

        Returns
        -------
        list of list of (item, float)
            One list for each basket.
        """
        check_topn(topn)
        lookup, results = self._lookup(), []
        candidates = candidate_rows(lookup, among)
        for basket in word_list(baskets, "baskets"):
            own = known_rows(lookup, basket, "A basket")
            rows, scores = self._recommender.best(own, topn, candidates)
            results.append(list(zip(self.words[rows], scores.tolist(), strict=True)))
        return results

    def doesnt_match(self, words: Iterable[Any]) -> Any:
        """Return the word that fits least with the others.

        Parameters
        ----------
        words : collection of hashable
            The words. Those with no vector are left out, with a warning.

        Returns
        -------
        hashable
            The word with the lowest cosine to the mean of all, each scaled to length 1.
        """
        words = word_list(words, "words")
        vectors, _, missing = self._lookup().try_find(words)
        kept = [position for position in range(len(words)) if position not in missing]
        if not kept:
            raise ValueError(f"None of the words has a vector: {words!r:.200}.")
        if missing:
            unknown = [word for word, _ in missing.values()]
            warn(f"These words have no vector, and are left out: {unknown!r:.200}.")
        units = unit_rows(vectors[kept])
        return words[kept[np.argmin((units * units.mean(axis=0)).sum(axis=1))]]

    def analogy(self, a: Any, b: Any, c: Any, topn: int = 10) -> list[tuple[Any, float]]:
        """Complete "`a` is to `b` as `c` is to ...".

        Parameters
        ----------
        a, b, c : hashable
            The words. Their vectors are scaled to length 1, as is usual for this task.
        topn : int, default=10
            The number of words to return.

        Returns
        -------
        list of (word, float)
            The words nearest to ``b - a + c``, other than those three, with their cosines.
        """
        vectors, (rows_a, rows_b, rows_c) = self._lookup().find([a, b, c])
        x, y, z = unit_rows(vectors)
        return self._nearest(y - x + z, rows_a + rows_b + rows_c, topn)

    def importance(self, word: Any = None) -> Any:
        """Return how much a word says, which is its weight in a text's vector.

        That is the root of its information, about ``-ln p`` for a word that is the share ``p`` of
        all tokens. It is less where the word's vector is shorter than most.

        Parameters
        ----------
        word : hashable or list of hashable, default=None
            A word, or several. None means every word.

        Returns
        -------
        float or ndarray
            One number per word.
        """
        if word is None:
            return self._pooler.importance(self.vectors, np.arange(len(self)))
        vectors = self[word]
        rows = find_ids(word if vectors.ndim > 1 else [word], self._index)
        weights = self._pooler.importance(vectors.reshape(-1, self.vector_size), rows)
        return weights if vectors.ndim > 1 else float(weights[0])

    def keywords(self, text: str | Iterable[Any], topn: int = 10) -> list[tuple[Any, float]]:
        """Return the words of a text that best say what it is about.

        A word's score is high if it has much `importance`, and its vector points the text's way.

        Parameters
        ----------
        text : str or iterable of hashable
            A text, which is split as in `as_transformer`, or its tokens. Words with no vector are
            left out.
        topn : int, default=10
            The number of words to return.

        Returns
        -------
        list of (word, float)
            Distinct words and their scores, best first.
        """
        check_topn(topn)
        lookup = self._lookup()
        text = text if isinstance(text, str | bytes) else list(text)
        if isinstance(text, str | bytes) or self._analyzer is not None:
            options = self._vectorizer()._options()
        else:  # ready tokens need no function of the user's
            options = CooccurrenceVectorizer()._options()
        with Threads(1) as threads:
            (counts,) = count_batches(lookup, options, Shard([text]), threads)
        words, scores = self._pooler.keywords(*counts, lookup)
        order = np.argsort(-scores, kind="stable")[:topn]
        return list(zip(words[order], scores[order].tolist(), strict=True))

    def as_transformer(
        self,
        *,
        vectorizer: CooccurrenceVectorizer | None = None,
        pooling: str = "auto",
        norm: str | None = "auto",
    ) -> TextTransformer:
        """Return a scikit-learn transformer from texts to the pooled vectors of their words.

        It needs no fitting, and `fit` and `~sklearn.base.clone` keep the vectors.

        Parameters
        ----------
        vectorizer : CooccurrenceVectorizer, default=None
            Supplies the text options. None splits text as in training. For vectors from another
            tool, or from lists of tokens, None means the default options, which lower-case the
            text; if their words have capitals, pass a vectorizer with ``lowercase=False``. A
            function of yours, such as a ``tokenizer``, is not stored, so after loading such
            vectors, pass a vectorizer that has it. It need not be fitted: it takes its phrases from
            the vectors.
        pooling : {"auto", "information", "mean", "sum", "idf"}, default="auto"
            As in `SimplerGloVe`. "auto" is the pooling of the fit that made the vectors, so that a
            text gets the vector that it had there. For vectors from another tool it is "mean".
        norm : {"auto", "l2"} or None, default="auto"
            "l2" scales each text's vector to length 1. "auto" is as in the fit, or else "l2".

        Returns
        -------
        transformer
            It takes the same documents as `CooccurrenceVectorizer`, and has the parameters above.
        """
        return TextTransformer(self, vectorizer=vectorizer, pooling=pooling, norm=norm)

    def save(self, path: PathLike) -> None:
        """Save to a file that `load` reads, in this or any later release.

        The file holds no pickle. An existing file is replaced only once the new one is complete.

        Parameters
        ----------
        path : str or path-like
            The file.
        """
        check_saveable(self.words)
        super().save(path)

    @classmethod
    def load(cls, path: PathLike, *, mmap: bool = False) -> Self:
        """Read a file that `save` wrote, in this or any earlier release.

        Parameters
        ----------
        path : str or path-like
            The file.
        mmap : bool, default=False
            Leave the vectors on disk, and map them into memory read-only.

        Returns
        -------
        WordVectors
            What was saved.
        """
        return cls._load(path, mmap)

    def to_gensim(self) -> Any:
        """Return a copy as gensim's ``KeyedVectors``. Needs gensim.

        The copy has only the vocabulary, and no subwords. gensim takes an integer for a row
        number, so vectors with integer ids give a subclass in which ``kv[3]`` means ``kv["3"]``.
        Loading a saved copy of that subclass needs this package.

        Returns
        -------
        gensim.models.KeyedVectors
            The same words, as strings, and vectors, with the attribute ``count`` where it is known.
        """
        self._check_sizes()
        return keyed_vectors(self.words, self.vectors, self.word_counts)

    def _vector(self, query: Any) -> np.ndarray:
        return read_query(self._lookup(), query)[0]

    def _project(self, vectors: np.ndarray, n_context: int | None) -> np.ndarray:
        """Map vectors to a space where the cosine is the correlation of their PMI."""
        if n_context is None:
            return vectors
        check_scalar(n_context, "n_context", Integral, min_val=2)
        context = self.vectors[self._most_frequent(n_context)].astype(np.float64)
        factor = np.linalg.qr(context - context.mean(axis=0)).R
        return vectors @ factor.T.astype(np.float32)

    def _nearest(
        self,
        vector: np.ndarray,
        excluded: list[int],
        topn: int,
        n_context: int | None = None,
        among: np.ndarray | None = None,
    ) -> list[tuple[Any, float]]:
        table, query = self._project(self.vectors, n_context), self._project(vector, n_context)
        norms = self._norms if n_context is None else lengths(table)
        (rows,), (cosines,) = nearest(table, norms, query[None], [excluded], topn, among)
        return list(zip(self.words[rows[rows >= 0]], cosines[rows >= 0].tolist(), strict=True))


def _read_vectors(vectors: Any, *, copy: bool) -> np.ndarray:
    return check_array(vectors, dtype=np.float32, order="C", copy=copy, input_name="vectors")


def _is_ngram(token: Any, tokens: set[Any]) -> bool:
    return isinstance(token, str) and " " in token and tokens.issuperset(token.split(" "))
