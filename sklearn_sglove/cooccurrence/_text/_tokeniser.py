"""Which parameters are text options, and the record of them that counts and vectors carry."""

import re
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from sklearn_sglove._storage import KINDS, Stored, require, stored
from sklearn_sglove.cooccurrence._text._phrases import Phrases
from sklearn_sglove.cooccurrence._text._token_rule import compose

# The vectorizer's parameters that CountVectorizer applies to one text.
SPLITTING_PARAMETERS = (
    "analyzer",
    "lowercase",
    "preprocessor",
    "strip_accents",
    "token_pattern",
    "tokenizer",
)
# All that decides the tokens of a text: parameters, and two results of a fit.
_TOKEN_PARAMETERS = (*SPLITTING_PARAMETERS, "emoji", "stop_words", "ngram_range", "phrases")
_TOKEN_OPTIONS = (*_TOKEN_PARAMETERS, "learned_phrases", "too_common")
# The parameters that an `Analyzer` needs.
TEXT_PARAMETERS = (*_TOKEN_PARAMETERS, "input", "encoding", "decode_error", "verbose")


@stored("PatternTokenizer")
@dataclass(frozen=True)
class PatternTokenizer(Stored):
    """A `tokenizer` that can be saved: the matches of a pattern, once accents are composed."""

    _fields: ClassVar[dict[str, Any]] = {"pattern": str}
    pattern: str = field(repr=False)

    def __call__(self, text: str) -> list[str]:
        return re.findall(self.pattern, compose(text))


@stored("Tokeniser", 2)
class Tokeniser(Stored):
    """Those of a vectorizer's options that decide the tokens of a text. It never changes.

    A user's functions are not stored, so that vectors can always be saved and never hold code.
    `_lost` names the options that had one.
    """

    _is_immutable = True
    _fields: ClassVar[dict[str, Any]] = {"_options": dict, "_lost": list}

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options = {name: options[name] for name in _TOKEN_OPTIONS}
        self._options |= {name: bool(options[name]) for name in ("emoji", "lowercase", "phrases")}
        self._options["ngram_range"] = tuple(map(int, options["ngram_range"]))
        if not isinstance(stop_words := options["stop_words"], str):
            self._options["stop_words"] = frozenset(stop_words) if stop_words else None
        self._lost: list[str] = []

    @property
    def too_common(self) -> frozenset[Any]:
        """The words that `max_df` removed, which are left out of a text as stop words are."""
        return frozenset(self._options["too_common"])

    def vectorizer(self) -> Any:
        """Return an unfitted CooccurrenceVectorizer that splits text so, as do its clones."""
        if self._lost:
            raise ValueError(
                f"The text was split with a function of yours ({', '.join(self._lost)}), and "
                "functions are not stored with counts or vectors. Pass "
                "vectorizer=CooccurrenceVectorizer(...) with the options that training used."
            )
        parameters = {name: self._options[name] for name in _TOKEN_PARAMETERS}
        # The vectorizer imports this module, so it is found by its stored name.
        return self.lend_to(KINDS["CooccurrenceVectorizer"](**parameters))

    def lend_to(self, vectorizer: Any) -> Any:
        """Return a copy of a vectorizer with what a user cannot pass as its parameters.

        That is the phrases, the words that were too common, and a stored tokenizer. What the
        vectorizer has of its own stays, and one that is fitted is returned as it is.
        """
        if hasattr(vectorizer, "_words"):
            return vectorizer
        vectorizer = copy(vectorizer)
        if isinstance(tokenizer := self._options["tokenizer"], PatternTokenizer):
            has_own_rule = vectorizer.tokenizer or vectorizer.token_pattern
            if vectorizer.analyzer == "word" and not has_own_rule:
                vectorizer.tokenizer = tokenizer
        vectorizer._remember(
            vectorizer._phrases or self._options["learned_phrases"],
            vectorizer._too_common or self.too_common,
        )
        return vectorizer

    def _without_functions(self) -> Self:
        functions = [
            name
            for name, value in self._options.items()
            if callable(value) and not isinstance(value, PatternTokenizer)
        ]
        bare = object.__new__(type(self))
        bare._options = self._options | dict.fromkeys(functions)
        bare._lost = self._lost + functions
        return bare

    def _to_state(self, attributes: dict[str, Any]) -> dict[str, Any]:
        attributes.update(vars(self._without_functions()))
        return super()._to_state(attributes)

    def _complete(self) -> None:
        require(self._options.keys() == set(_TOKEN_OPTIONS), "the tokeniser has other options")
        require(set(self._lost) <= set(_TOKEN_PARAMETERS), "the tokeniser has other functions")
        learned = self._options["learned_phrases"], self._options["too_common"]
        require(isinstance(learned[0], Phrases | None), "the phrases are of another type")
        require(isinstance(learned[1], frozenset), "the common words are of another type")
        if not self._lost:
            self.vectorizer()._validate_params()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Tokeniser):
            return NotImplemented
        # The words that max_df removed differ from fit to fit. They and the emoji change no word.
        alike = {"too_common": None, "emoji": None}
        return (self._options | alike, self._lost) == (other._options | alike, other._lost)

    def __hash__(self) -> int:
        return hash(self._options["ngram_range"])


def shared_tokeniser(a: Tokeniser | None, b: Tokeniser | None) -> Tokeniser | None:
    """Return the tokeniser of the sum of two counts, or None if theirs disagree."""
    if a is None or b is None:
        return a or b
    if b._options["emoji"] and not a._options["emoji"]:
        a, b = b, a
    if a == b:
        return a
    # Counts that were stored have lost their functions, and their sum must still ask for them.
    bare = a._without_functions()
    return bare if bare == b._without_functions() else None
