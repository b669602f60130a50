"""Read what a chat message says by itself: its words, its cues, and the names that it may hold."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import ClassVar

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from sklearn_sglove._storage import Maybe, Stored, stored
from sklearn_sglove._tables import MISSING, key_of
from sklearn_sglove.pairs._chat._names import (
    ASCII_WORD,
    WORD,
    alias_of,
    cached_key,
    find_mentions,
    is_code,
    plain_name,
    visible,
)
from sklearn_sglove.pairs._core._stores import NO_WEIGHTS, Encoding, Ragged

_CALL = re.compile(r"\s*+(?:@|[^\s:,;>]++\s?(?::(?!//)|[,;>]))")
_MAX_WORDS = 50_000
_PREFIX_BYTES = 7

_ANYWHERE = {
    "asks_help": "anyone anybody someone somebody help question guys",
    "thanks": "thanks thank thanx thx thankyou ty cheers tnx",
    "you": "you your u you're ur you'll you've",
    "i": "i my i'm im i've me",
    "it": "it that it's that's they them those",
    "advises": "try sudo should use check run install type see",
}
_OPENING = {
    "greets": "hi hello hey hiya howdy greetings morning evening hallo hola yo",
    "answers": "ok okay k yes yeah yea yep yup no nope ah ahh oh hm hmm well right sure np",
    "laughs": "lol haha hehe heh rofl lmao cool nice",
    "continues": "and but or so also then because it it's its that that's thats which not like",
    "asks": "how what where which why is does can do are has who what's whats",
}
CUES = (
    *("command", "bot", "calls", "question", "link", "one_word", "short", "long", "very_long"),
    *_ANYWHERE,
    *_OPENING,
)
COMMAND, BOT, CALLS, _QUESTION, _LINK, _ONE_WORD, _SHORT, _LONG, _VERY_LONG = (
    1 << bit for bit in range(9)
)
_LENGTHS = [_ONE_WORD] * 2 + [_SHORT] * 4 + [0] * 8 + [_LONG] * 12


def _bits_by_word(cues: dict[str, str]) -> dict[str, int]:
    bits: Counter[str] = Counter()
    for cue, words in cues.items():
        bits.update(dict.fromkeys(words.split(), 1 << CUES.index(cue)))
    return dict(bits)


_ANYWHERE_BITS, _OPENING_BITS = _bits_by_word(_ANYWHERE), _bits_by_word(_OPENING)


def _prefix(word: str) -> tuple[int, int]:
    """Return a word's first bytes as an integer, and the mask that selects that many."""
    start = word.encode("utf-8", "surrogatepass")[:_PREFIX_BYTES]
    return int.from_bytes(start, "little"), (1 << 8 * len(start)) - 1


def _stem(word: str) -> str:
    """Return the start of a word, which "install" and "installing" share."""
    return word.removesuffix("s")[:6]


@stored("ChatReader")
class Reader(Stored):
    """Knows how rare each word was in training, and which words are too ordinary to be names."""

    _fields: ClassVar = {
        "_n_texts": int,
        "_stems": dict,
        "_ordinary": frozenset,
        "_words": list,
        "_reads_mentions": Maybe(bool),
        "_filler_count": Maybe(int),
    }
    _derived = ("_described", "_describe_new", "_no_names")
    # A reader that release 0.1 stored has neither.
    _reads_mentions = False
    _filler_count = 0

    def __init__(
        self,
        speakers: Sequence[str],
        texts: Sequence[str],
        vocabulary: Collection[str] | None,
        reads_mentions: bool,
    ) -> None:
        self._reads_mentions = reads_mentions
        counts: Counter[str] = Counter()
        stems: Counter[str] = Counter()
        for text in texts:
            text = visible(text) if reads_mentions and not text.isascii() else text
            counts.update(dict.fromkeys(WORD.findall(text.casefold()), 1).keys())
        if vocabulary is not None:
            allowed = {word.casefold() for word in vocabulary}
            counts = Counter({word: count for word, count in counts.items() if word in allowed})
            # A word such as "the" is common, whether or not its count may be kept.
            self._filler_count = len(texts) // 50
        for word, count in counts.items():
            stems[_stem(word)] += count
        spoken: Counter[str] = Counter()
        for speaker, count in Counter(speakers).items():
            spoken[alias_of(_spelled(speaker, reads_mentions))] += count
        self._n_texts, self._stems = len(texts), dict(stems.most_common(_MAX_WORDS))
        self._ordinary = frozenset(
            word for word, count in counts.items() if count > 10 + 3 * spoken[word]
        )
        self._words = [word for word, _ in counts.most_common(_MAX_WORDS)]
        self._complete()

    def _complete(self) -> None:
        self._no_names = self._ordinary | ENGLISH_STOP_WORDS
        words = (*self._words, *ENGLISH_STOP_WORDS)
        self._described = {word: self._describe(word) for word in words}
        self._describe_new = lru_cache(2**12)(self._describe)

    def _describe(self, word: str) -> tuple[int, float, int, int]:
        """Return a word's key, its weight, its cues, and its key as a name if it may be one."""
        stem, is_filler = _stem(word), word in ENGLISH_STOP_WORDS
        count = self._stems.get(stem, self._filler_count * is_filler)
        rarity = math.log1p(self._n_texts / (1 + count))
        name = MISSING if word in self._no_names else cached_key(word.strip("_"))
        return (
            cached_key(stem),
            rarity * (0.3 if is_filler else 1),
            _ANYWHERE_BITS.get(word, 0),
            name,
        )

    def read(
        self,
        speakers: Sequence[str],
        addressees: Sequence[str],
        texts: Sequence[str],
        times: np.ndarray,
    ) -> list[Encoding]:
        """Return the records that `_history.recall` takes, and unit vectors of the words."""
        reads_mentions, no_names = self._reads_mentions, self._no_names
        mentions: Sequence[int]
        records: list[int] = []
        keys: list[int] = []
        weights: list[float] = []
        record_ends, word_ends, known = [0], [0], self._described.get
        for speaker, addressee, text, time in zip(
            speakers, addressees, texts, times.view(np.int64).tolist(), strict=True
        ):
            text = (visible(text) if reads_mentions and not text.isascii() else text).casefold()
            opens, mentions = False, ()
            if reads_mentions and ("@" in text or "," in text or ":" in text):
                text, opens, mentions = find_mentions(text)
            words = (ASCII_WORD if text.isascii() else WORD).findall(text)
            user, alias, prefix, cues = _user(speaker, reads_mentions)
            to = _user(addressee, reads_mentions)[0] if addressee else MISSING
            call = MISSING, 0, 0
            is_call = _CALL.match(text) is not None
            if words and (is_call or words[0] not in no_names):
                first = words[0].strip("_")
                is_ordinary = first in no_names
                may_be_short = not is_ordinary and len(first) >= (3 if is_call else 4)
                if may_be_short and reads_mentions and not first.isalpha():
                    may_be_short = not is_code(first)
                # A service completes the name after an "@", so it is neither cut nor misspelt.
                if not (opens and is_call):
                    call = cached_key(first), *(_prefix(first) if may_be_short else (0, 0))
                if is_call and not is_ordinary:
                    cues |= CALLS
                    del words[0]
            cues |= _LENGTHS[len(words)] if len(words) < len(_LENGTHS) else _VERY_LONG
            cues |= COMMAND * text.startswith("!") | _QUESTION * ("?" in text)
            cues |= _LINK * ("://" in text or "www." in text)
            cues |= _OPENING_BITS.get(words[0], 0) if words else 0
            vector, names = {}, []
            for word in words:
                key, weight, bits, name = known(word) or self._describe_new(word)
                vector[key] = weight
                cues |= bits
                if name != MISSING:
                    names.append(name)
            if mentions:
                # "@Ann Lee" does not also name the latest Ann.
                names = [name for name in names if name not in mentions and name != call[0]]
            records += user, alias, prefix, time, cues, to, *call
            records += len(words), -len(mentions) if opens else len(mentions), *mentions, *names
            record_ends.append(len(records))
            order, norm = sorted(vector), math.hypot(*vector.values())
            keys += order
            for key in order:
                weights.append(vector[key] / norm)
            word_ends.append(len(keys))
        return [
            Ragged(np.array(record_ends, np.int64), np.array(records, np.int64), NO_WEIGHTS),
            Ragged(
                np.array(word_ends, np.int64),
                np.array(keys, np.int64),
                np.array(weights, np.float32),
            ),
        ]


def _spelled(name: str, reads_mentions: bool) -> str:
    return plain_name(name) if reads_mentions else name.casefold()


@lru_cache(2**12)
def _user(name: str, reads_mentions: bool) -> tuple[int, int, int, int]:
    """Return the keys of a name and of its alias, the alias's prefix, and the name's cues."""
    name = _spelled(name, reads_mentions)
    alias = alias_of(name)
    return key_of(name), key_of(alias), _prefix(alias)[0], BOT * ("bot" in name)
