"""Bring the stored counts, tokenisers and vectorizers of earlier releases up to date."""

import re
from collections.abc import Iterable
from typing import Any

from sklearn_sglove._storage._migrations._steps import State, make, migration

# The first release split text by another default rule. Today's rule finds any of its words that has
# none of these: kana, Thai and their neighbours, joiners, variation selectors, and a dot above.
_SPLIT_OTHERWISE = re.compile(
    "[\u0307\u034f\u0e00-\u1bff\u200c\u200d\u3006\u3031-\u31ff\ua000-\uabff\ufe00-\ufe0f"
    "\uff66-\uff9f\U00016000-\U0001bfff\U000e0000-\U000e0fff]"
)
_DEFAULT_OPTIONS = {
    "analyzer": "word",
    "lowercase": True,
    "preprocessor": None,
    "stop_words": None,
    "strip_accents": None,
    "token_pattern": None,
    "tokenizer": None,
    "ngram_range": (1, 1),
    "phrases": False,
    "learned_phrases": None,
    "too_common": frozenset(),
}


def _need_first_rule(words: Iterable[Any]) -> bool:
    return any(isinstance(word, str) and _SPLIT_OTHERWISE.search(word) for word in words)


@migration("WordVectors", 1)
def _word_vectors(state: State) -> State:
    """Version 1 has no tokeniser. Without one, text is split by today's default rule."""
    if not _need_first_rule(state["words"]):
        return state
    tokeniser = make("Tokeniser", 1, options=_DEFAULT_OPTIONS | {"rule": 1}, lost=[])
    return {"tokeniser": tokeniser} | state
