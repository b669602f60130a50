"""Turn documents into tokens by a vectorizer's text options, and look the tokens up."""

from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, count
from numbers import Integral
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import (
    CountVectorizer,
    strip_accents_ascii,
    strip_accents_unicode,
)
from tqdm import tqdm

from sklearn_sglove._runtime import Threads, offsets_of, warn
from sklearn_sglove._storage import Stored, stored
from sklearn_sglove.cooccurrence._text._documents import Shard, as_text, read_batches
from sklearn_sglove.cooccurrence._text._phrases import Phrases, with_ngrams
from sklearn_sglove.cooccurrence._text._scanner import Scanner, cached_lookup
from sklearn_sglove.cooccurrence._text._token_rule import sort_marks, tokenize
from sklearn_sglove.cooccurrence._text._tokeniser import SPLITTING_PARAMETERS, Tokeniser
from sklearn_sglove.cooccurrence._text._tokens import Tokens
from sklearn_sglove.cooccurrence._text._vocabulary import (
    Unknown,
    find_ids,
    number_words,
    select_unknown,
)

# In place of a column: a word that subwords may stand in for, and one that is left out on purpose.
_UNKNOWN, _IGNORED = -1, -2


class TokenBatch(NamedTuple):
    """Some documents, as ids into a list of words that may repeat."""

    words: list[Any]
    tokens: Tokens
    is_single: np.ndarray  # for each word, whether it is neither a phrase nor an n-gram
    saw_text: bool  # whether any document of the pass so far was a text, and not ready tokens


class SplitCorpus(list[TokenBatch]):
    """A corpus that is already split into single tokens, and stands in for it in later passes."""


@stored("Analysis", 3)
class Analyzer(Stored):
    """Turns documents into tokens. It never changes, so threads and workers can share it.

    `options` are a vectorizer's `TEXT_PARAMETERS`, which mean what they mean in `CountVectorizer`,
    and two results of its fit: "learned_phrases", and the words that were "too_common" for max_df.
    """

    _fields: ClassVar[dict[str, Any]] = {"_options": dict}
    _derived = (
        "phrases",
        "stop_words",
        "_lengths",
        "_by_words",
        "_default_rule",
        "_splitter",
        "_split",
    )

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options = dict(sorted(options.items()))
        self._complete()

    def _complete(self) -> None:
        options = self._options
        lengths = _check_joining(options)
        self.phrases: Phrases | None = options["learned_phrases"]
        self._by_words = options["analyzer"] == "word"
        # The n-grams that are made here. Those of "char_wb" are CountVectorizer's.
        self._lengths = lengths if options["analyzer"] in ("word", "char") else (1, 1)
        splitter = CountVectorizer(**{name: options[name] for name in SPLITTING_PARAMETERS})
        if options["analyzer"] == "char_wb":
            splitter.ngram_range = lengths
        self._default_rule = self._by_words and splitter.tokenizer is splitter.token_pattern is None
        if self._default_rule:
            splitter.tokenizer = partial(
                tokenize, breaks=self.phrases is not None, emoji=options["emoji"]
            )
        if isinstance(splitter.strip_accents, str):
            splitter.strip_accents = partial(_strip_accents, splitter.strip_accents)
        self._splitter, self._split = splitter, splitter.build_analyzer()
        stop_words = CountVectorizer(stop_words=options["stop_words"]).get_stop_words()
        self.stop_words: Collection[Any] = stop_words if self._by_words and stop_words else ()

    def with_phrases(self, phrases: Phrases) -> "Analyzer":
        """Return an analyzer that joins other phrases."""
        return Analyzer(self._options | {"learned_phrases": phrases})

    def tokeniser(self, saw_text: bool) -> Tokeniser | None:
        """Return the record of a pass's options, or None if it took ready tokens as they were."""
        joins = self._options["phrases"] or self._options["ngram_range"][1] > 1
        return Tokeniser(self._options) if saw_text or joins else None

    def __call__(self, document: Any) -> list[Any]:
        """Return the tokens of one document."""
        tokens = self._tokens(self._prepare(as_text(document, 0, self._options)))
        if self._joins:
            words, joined, _ = self._join(*_number_tokens([list(tokens)]), None)
            tokens = [words[word] for word in joined.ids.tolist()]
        return [token for token in tokens if token not in self.stop_words]

    def look_up(
        self, vocabulary: Mapping[Any, int], n_words: int, shard: Shard, threads: Threads
    ) -> Iterator[tuple[TokenBatch, np.ndarray]]:
        """Yield each batch, with the column of each of its words, or a negative number."""
        for batch in self.batches(shard, threads, vocabulary):
            columns = cached_lookup(batch.words, vocabulary, partial(self._columns, vocabulary))
            if columns.max(initial=-1) >= n_words:
                raise ValueError(
                    f"The vocabulary gives {batch.words[columns.argmax()]!r} the column "
                    f"{columns.max()}, but there are {n_words} columns. To change the words, fit "
                    "with vocabulary=..."
                )
            yield batch, columns

    def batches(
        self, shard: Shard, threads: Threads, vocabulary: Container[Any] | None = None
    ) -> Iterator[TokenBatch]:
        """Yield the documents with their phrases and n-grams, a batch at a time.

        Stop words may still be there: dropping a word is cheaper than dropping its tokens. A
        phrase that is not in `vocabulary` falls back on its words.
        """
        for batch in self.single_tokens(shard, threads):
            if self._joins:
                yield TokenBatch(*self._join(batch.words, batch.tokens, vocabulary), batch.saw_text)
            else:
                yield batch

    def single_tokens(self, shard: Shard, threads: Threads) -> Iterator[TokenBatch]:
        """Yield the documents before any tokens are joined, a batch at a time."""
        if isinstance(shard.documents, SplitCorpus):
            return iter(shard.documents)
        batches = self._read(shard, threads)
        return _with_progress(batches) if self._options["verbose"] else batches

    def warn_of_unreachable(self, name: str, words: Iterable[Any]) -> None:
        """Warn if a user's list has words that the text options can never produce."""
        if not self._by_words:
            return
        joined = self._joins and name == "vocabulary"
        if never := [w for w in words if isinstance(w, str) and not self._can_match(w, joined)]:
            read = [token for token in self._split(min(never)) if token is not None]
            warn(
                f"{name} has {len(never)} entries that no text can match, such as {min(never)!r}, "
                f"which is read as {read}. Change them, or the text options."
            )

    def _can_match(self, word: str, may_be_joined: bool) -> bool:
        tokens = list(self._split(word))
        separators = [" "] * (self._lengths[1] >= len(tokens)) + [""] * (self.phrases is not None)
        if may_be_joined and None not in tokens and word in (s.join(tokens) for s in separators):
            return True
        return tokens == [word]

    def _read(self, shard: Shard, threads: Threads) -> Iterator[TokenBatch]:
        options, saw_text = self._options, False
        # The scanner changes the case and skips a byte-order mark by itself, and does no more.
        is_plain = options["preprocessor"] is None and not options["strip_accents"]
        preprocess = self._splitter.build_preprocessor()
        lower = options["lowercase"] and is_plain
        scanner = Scanner(threads, self.phrases is not None, lower, options["emoji"])
        skip_strings = self._default_rule and options["input"] == "content"
        # The n-grams of "char_wb" do not show which of them are single characters.
        are_single = options["analyzer"] != "char_wb" or options["ngram_range"][1] == 1

        def prepare(document: Any, row: int) -> Any:
            nonlocal saw_text
            document = as_text(document, row, options)
            saw_text |= isinstance(document, str)
            return self._prepare(document)

        def finish(wait: Callable[[], tuple[list[Any], Tokens]]) -> TokenBatch:
            words, tokens = wait()
            return TokenBatch(words, tokens, np.full(len(words), are_single), saw_text)

        waiting = []
        for batch in read_batches(shard, prepare, skip_strings=skip_strings, allow_bytes=is_plain):
            kinds = {str} if isinstance(batch, bytes) else set(map(type, batch))
            saw_text |= kinds != {list}
            if self._default_rule and list not in kinds:
                waiting.append(scanner.start(batch if is_plain else list(map(preprocess, batch))))
            else:
                waiting.append(partial(_number_tokens, [list(self._tokens(d)) for d in batch]))
            # One batch behind, so that the caller's work and the reading overlap the kernels.
            if len(waiting) > 1:
                yield finish(waiting.pop(0))
        if waiting:
            yield finish(waiting.pop())

    def _prepare(self, document: Any) -> Any:
        """Drop a byte-order mark, and apply a user's analyzer, which takes any kind of document."""
        if isinstance(document, str):
            document = document.removeprefix("\ufeff")
        return list(self._split(document)) if callable(self._options["analyzer"]) else document

    def _tokens(self, document: Any) -> Any:
        return self._split(document) if isinstance(document, str) else document

    @property
    def _joins(self) -> bool:
        return self.phrases is not None or self._lengths != (1, 1)

    def _join(
        self, words: list[Any], tokens: Tokens, vocabulary: Container[Any] | None
    ) -> tuple[list[Any], Tokens, np.ndarray]:
        """Join phrases, drop stop words and add n-grams. Also tell which words are still single."""
        n_single = len(words)
        if self.phrases is not None:
            words, tokens = self.phrases.join(words, tokens, vocabulary)
        words, new_ids = number_words(words, self.stop_words)
        tokens, n_single = tokens.renumber(new_ids), new_ids[:n_single].max(initial=-1) + 1
        if self._lengths != (1, 1):
            words, tokens = with_ngrams(words, tokens, self._lengths, " " if self._by_words else "")
        # Keep the words that occur, in the order in which they do, as any other batch has them.
        firsts = np.full(len(words), len(tokens.ids))
        np.minimum.at(firsts, tokens.ids, np.arange(len(tokens.ids)))
        used = tokens.ids[np.sort(firsts[firsts < len(tokens.ids)])]
        new_ids = np.zeros(len(words), np.int32)
        new_ids[used] = np.arange(len(used))
        return [words[word] for word in used.tolist()], tokens.renumber(new_ids), used < n_single

    def _columns(self, vocabulary: Mapping[Any, int], words: list[Any]) -> np.ndarray:
        columns = find_ids(words, vocabulary)
        if self.stop_words:
            columns[np.array([word in self.stop_words for word in words], bool)] = _IGNORED
        if too_common := self._options["too_common"]:
            is_common = np.array([word in too_common for word in words], bool)
            columns[is_common & (columns < 0)] = _IGNORED
        return columns


def unknown_tokens(batch: TokenBatch, columns: np.ndarray) -> Unknown:
    """Return a batch's tokens that have no column, except stop words, phrases and n-grams."""
    return select_unknown(batch.words, batch.tokens, (columns == _UNKNOWN) & batch.is_single)


def split_tokens(
    options: Mapping[str, Any],
    vocabulary: Mapping[Any, int],
    n_words: int,
    shard: Shard,
    threads: Threads,
) -> Iterator[tuple[Tokens, Callable[[], Unknown]]]:
    """Yield the documents as columns of `vocabulary`, each below `n_words`, a batch at a time.

    With each batch comes a function that finds its unknown tokens, which takes another pass.
    """
    for batch, columns in Analyzer(options).look_up(vocabulary, n_words, shard, threads):
        yield batch.tokens.renumber(columns), partial(unknown_tokens, batch, columns)


def _strip_accents(kind: str, text: str) -> str:
    strip = strip_accents_ascii if kind == "ascii" else strip_accents_unicode
    return str(strip(sort_marks(text)))


def _with_progress(batches: Iterable[TokenBatch]) -> Iterator[TokenBatch]:
    with tqdm(desc="Reading", unit=" tokens", unit_scale=True) as progress:
        for batch in batches:
            yield batch
            progress.update(len(batch.tokens.ids))


def _check_joining(options: Mapping[str, Any]) -> tuple[int, int]:
    """Check the options for n-grams and phrases together, and return the n-grams' lengths."""
    lengths = options["ngram_range"]
    are_two = len(lengths) == 2 and all(isinstance(n, Integral) for n in lengths)
    if not (are_two and 1 <= lengths[0] <= lengths[1]):
        raise ValueError(
            f"ngram_range must be two integers with 1 <= shortest <= longest, got {lengths!r}."
        )
    if options["phrases"] and (lengths[0] > 1 or options["analyzer"] in ("char", "char_wb")):
        raise ValueError(
            "phrases=True joins words into single tokens, so it needs an ngram_range that starts "
            "at 1, and an analyzer that gives words."
        )
    if options["phrases"] and options["learned_phrases"] is None:
        raise NotFittedError(
            "This CooccurrenceVectorizer has phrases=True, but has not learned its phrases: fit it "
            "first. Vectors remember their phrases, and need no vectorizer=."
        )
    return int(lengths[0]), int(lengths[1])


def _number_tokens(documents: list[list[Any]]) -> tuple[list[Any], Tokens]:
    index: dict[Any, int] = defaultdict(count().__next__)
    offsets = offsets_of(list(map(len, documents)))
    numbers = map(index.__getitem__, chain.from_iterable(documents))
    try:
        ids = np.fromiter(numbers, np.int32, offsets[-1])
    except TypeError:
        # As in scikit-learn's other estimators of strings, a cell may hold any object. One that
        # cannot be hashed is known by its text; a nested sequence, though, is a mistake.
        return _number_tokens([[_hashable(token) for token in tokens] for tokens in documents])
    # An empty string is padding, as None is.
    words = list(index)
    if "" in index:
        words[index[""]] = None
    return words, Tokens(ids, offsets)


def _hashable(token: Any) -> Any:
    if isinstance(token, list | np.ndarray):
        raise TypeError(
            f"A token is itself a {type(token).__name__}. A document is a flat sequence of "
            "tokens: join its sentences, or pass each as a document."
        )
    try:
        hash(token)
    except TypeError:
        warn(
            f"A token is a {type(token).__name__}, so its whole text counts as one word. Pass the "
            "field that holds the word or the item."
        )
        return repr(token)
    return token
