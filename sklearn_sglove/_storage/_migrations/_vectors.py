"""Bring the corpora, vectorizers, counts and vectors of earlier releases up to date."""

import re
import sys
import unicodedata
from collections.abc import Collection, Iterable
from functools import cache
from typing import Any

import numpy as np

from sklearn_sglove._storage._migrations._steps import State, make, migration

# The two rules agree on a word that has none of these: kana, Thai and the scripts near them,
# joiners, variation selectors, and the dot that a Turkish "i" may have kept.
_SPLIT_OTHERWISE = re.compile(
    "[\u0307\u034f\u0e00-\u1bff\u200c\u200d\u3006\u3031-\u31ff\ua000-\uabff\ufe00-\ufe0f"
    "\uff66-\uff9f\U00016000-\U0001bfff\U000e0000-\U000e0fff]"
)
_HAN = "\u3005\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_SPLITTING = {
    "analyzer": "word",
    "lowercase": True,
    **dict.fromkeys(["preprocessor", "stop_words", "strip_accents", "token_pattern", "tokenizer"]),
}
# The first release joined no tokens, and had no max_df.
_JOINING = {
    "ngram_range": (1, 1),
    "phrases": False,
    "learned_phrases": None,
    "too_common": frozenset(),
}
# No earlier release took an emoji for a token.
_NO_EMOJI = {"emoji": False}


@cache
def _first_rule() -> Any:
    """Return a tokenizer for one Han character, or a letter followed by letters and marks."""
    is_mark = bytes(unicodedata.category(chr(c))[0] == "M" for c in range(sys.maxunicode + 1))
    runs = re.finditer(b"\1+", is_mark)
    marks = "".join(f"{chr(run.start())}-{chr(run.end() - 1)}" for run in runs) + "\u200c\u200d"
    letter = rf"[^\W{_HAN}]"
    return make("PatternTokenizer", 1, pattern=f"[{_HAN}]|{letter}+(?:[{marks}]+{letter}*)*")


def _need_first_rule(words: Iterable[Any]) -> bool:
    return any(isinstance(word, str) and _SPLIT_OTHERWISE.search(word) for word in words)


def _with_first_rule(options: State) -> State:
    """Return the text options with the first rule as their tokenizer, unless they have another."""
    has_own_rule = options.get("tokenizer") or options.get("token_pattern")
    if has_own_rule or options.get("analyzer") != "word":
        return options
    return options | {"tokenizer": _first_rule()}


@migration("Cooccurrence", 1)
def _counts(state: State) -> State:
    return state | {"tokeniser": None}


@migration("DocumentMatrix", 1)
def _document_matrix(state: State) -> State:
    return state | {"tokeniser": None, "unknown": None}


@migration("WordVectors", 1)
def _word_vectors_1(state: State) -> State:
    """Version 1 has no tokeniser. Without one, text is split by today's default rule."""
    if not _need_first_rule(state["words"]):
        return state
    options = _with_first_rule(_SPLITTING | _JOINING | _NO_EMOJI)
    return {"tokeniser": make("Tokeniser", 2, options=options, lost=[])} | state


@migration("Tokeniser", 1)
def _tokeniser(state: State) -> State:
    options = state["options"] | _NO_EMOJI
    if options.pop("rule") == 1 and "tokenizer" not in state["lost"]:
        options = _with_first_rule(options)
    return state | {"options": options}


@migration("Analysis", 1)
def _analyzer_1(state: State) -> State:
    return {"options": state["options"] | _JOINING | {"rule": 1}}


@migration("Analysis", 2)
def _analyzer_2(state: State) -> State:
    """Version 2 held all of the vectorizer's parameters, and not only its text options."""
    names = *_SPLITTING, *_JOINING, "input", "encoding", "decode_error", "verbose"
    options = {name: state["options"][name] for name in names} | _NO_EMOJI
    options = dict(sorted(options.items()))
    return {"options": _with_first_rule(options) if state["options"]["rule"] == 1 else options}


@migration("CooccurrenceVectorizer", 1)
def _vectorizer_1(state: State) -> State:
    return state | {"rule": 1}


@migration("CooccurrenceVectorizer", 2)
def _vectorizer_2(state: State) -> State:
    # A vectorizer that has no words yet is as good as a new one.
    params = state["params"] | (_NO_EMOJI if "words" in state else {})
    state = state | {"params": params}
    rule, tables, ticks = (state.pop(name, None) for name in ("rule", "tables", "ticks"))
    if "words" in state:
        forms = {True: "quantities" if ticks else "table", False: "texts", None: "tokens"}
        state["fitted_on"] = forms[tables]
    words = state.get("words", params.get("vocabulary"))
    if rule == 1 and isinstance(words, Collection) and _need_first_rule(words):
        state["params"] = _with_first_rule(params)
    return state


@migration("TextCorpus", 1)
def _read_as_plain_text(state: State) -> State:
    # Version 1 had no columns, and refused no table.
    return {**state, "column": ""}


def _pooling(method: str, norm: str | None, idf: np.ndarray | None) -> Any:
    return make("Pooling", 1, method=method, norm=norm, idf=idf, isolated=np.empty(0, np.int64))


@migration("Checkpoint", 1)
def _checkpoint(state: State) -> State:
    """Version 1 does not say whether its fit had a warm start."""
    return state


@migration("Subwords", 1)
def _subwords(state: State) -> State:
    return state | {"gram_rows": np.arange(len(state["grams"]), dtype=np.int32)}


@migration("WordVectors", 2)
def _word_vectors_2(state: State) -> State:
    """Two fields have new names. They and the tokeniser could be absent, and are now None."""
    renamed = {"oov_model": state.pop("speller", None), "statistics": state.pop("pairings", None)}
    return {"tokeniser": None, "pooling": _pooling("mean", "l2", None)} | state | renamed


@migration("Pairings", 1)
def _pair_statistics(state: State) -> State:
    names = {"stretch": "pmi_scale", "offset": "pmi_offset", "meetings": "row_sums"}
    return {names.get(name, name): value for name, value in state.items()}


@migration("SimplerGloVe", 1)
def _simpler_glove(state: State) -> State:
    """The vectors get the model's pooling. The first release has no checksums; NaN matches none."""
    if "calibration" not in state:
        return state
    words, params, idf = state["word_vectors"], state["params"], state.get("idf")
    idf = idf.astype(np.float64) if idf is not None and len(idf) == len(words) else None
    words._pooling = _pooling(params["pooling"], params["norm"], idf)
    checksums = state.pop("row_marks", None)
    if checksums is None and state["context"] == "precomputed":
        checksums = np.full(len(state["calibration"]["log_p"]), np.nan)
    return state | {"row_checksums": checksums}
