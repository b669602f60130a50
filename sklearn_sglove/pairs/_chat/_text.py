"""Read what a chat message says by itself: its words, its cues, and the names that it may hold."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import ClassVar

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from sklearn_sglove._frames import MISSING, key_of
from sklearn_sglove._storage import Stored, stored
from sklearn_sglove.pairs._core._stores import NO_WEIGHTS, Encoding, Ragged

_WORD = re.compile(r"\w+(?:[-'|^`]\w+)*")
_CALL = re.compile(r"\s*(?:@|[^\s:,;>]+\s?(?::(?!//)|[,;>]))")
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
_LENGTHS = [_ONE_WORD] * 2 + [_SHORT] * 4 + [0] * 8 + [_LONG] * 12 + [_VERY_LONG]

# A channel's own words and names, which training never saw, come up again and again.
_key_of = lru_cache(2**12)(key_of)


def _bits_by_word(cues: dict[str, str]) -> dict[str, int]:
    bits: Counter[str] = Counter()
    for cue, words in cues.items():
        bits.update(dict.fromkeys(words.split(), 1 << CUES.index(cue)))
    return dict(bits)


_ANYWHERE_BITS, _OPENING_BITS = _bits_by_word(_ANYWHERE), _bits_by_word(_OPENING)


def _alias(name: str) -> str:
    """Return the word by which others call a user: "ann" for both "_ann_" and "ann lee"."""
    words = _WORD.findall(name.strip().partition(" ")[0])
    return max(words, key=len, default="").strip("_")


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

    _fields: ClassVar = {"_n_texts": int, "_stems": dict, "_ordinary": frozenset, "_words": list}
    _derived = ("_described",)

    def __init__(self, speakers: Sequence[str], texts: Sequence[str]) -> None:
        counts: Counter[str] = Counter()
        stems: Counter[str] = Counter()
        for text in texts:
            counts.update(dict.fromkeys(_WORD.findall(text.casefold()), 1).keys())
        for word, count in counts.items():
            stems[_stem(word)] += count
        spoken: Counter[str] = Counter()
        for speaker, count in Counter(speakers).items():
            spoken[_alias(speaker.casefold())] += count
        self._n_texts, self._stems = len(texts), dict(stems.most_common(_MAX_WORDS))
        self._ordinary = ENGLISH_STOP_WORDS.union(
            word for word, count in counts.items() if count > 10 + 3 * spoken[word]
        )
        self._words = [word for word, _ in counts.most_common(_MAX_WORDS)]
        self._complete()

    def _complete(self) -> None:
        self._described = {word: self._describe(word) for word in self._words}

    def _describe(self, word: str) -> tuple[int, float, int, int]:
        """Return a word's key, its weight, its cues, and its key as a name if it may be one."""
        stem, is_filler = _stem(word), word in ENGLISH_STOP_WORDS
        rarity = math.log1p(self._n_texts / (1 + self._stems.get(stem, 0)))
        name = MISSING if word in self._ordinary else _key_of(word.strip("_"))
        return _key_of(stem), rarity * (0.3 if is_filler else 1), _ANYWHERE_BITS.get(word, 0), name

    def read(
        self,
        speakers: Sequence[str],
        addressees: Sequence[str],
        texts: Sequence[str],
        times: np.ndarray,
    ) -> list[Encoding]:
        """Return the records that `_history.recall` takes, and unit vectors of the words."""
        users = {name: _user(name.casefold()) for name in {*speakers, *addressees}}
        records: list[int] = []
        keys: list[int] = []
        weights: list[float] = []
        record_ends, word_ends, known = [0], [0], self._described.get
        for speaker, addressee, text, time in zip(
            speakers, addressees, texts, times.view(np.int64).tolist(), strict=True
        ):
            text = text.casefold()
            words = _WORD.findall(text)
            user, alias, prefix, cues = users[speaker]
            call = MISSING, 0, 0
            is_call = _CALL.match(text) is not None
            if words and (is_call or words[0] not in self._ordinary):
                first = words[0].strip("_")
                is_ordinary = first in self._ordinary
                may_be_short = not is_ordinary and len(first) >= (3 if is_call else 4)
                call = _key_of(first), *(_prefix(first) if may_be_short else (0, 0))
                if is_call and not is_ordinary:
                    cues |= CALLS
                    del words[0]
            cues |= _LENGTHS[min(len(words), len(_LENGTHS) - 1)]
            cues |= COMMAND * text.startswith("!") | _QUESTION * ("?" in text)
            cues |= _LINK * ("://" in text or "www." in text)
            cues |= _OPENING_BITS.get(words[0], 0) if words else 0
            vector, names = {}, []
            for word in words:
                key, weight, bits, name = known(word) or self._describe(word)
                vector[key] = weight
                cues |= bits
                if name != MISSING:
                    names.append(name)
            records += user, alias, prefix, time, cues, users[addressee][0], *call
            records += len(words), *names
            record_ends.append(len(records))
            order, norm = sorted(vector), math.hypot(*vector.values())
            keys += order
            weights += [vector[key] / norm for key in order]
            word_ends.append(len(keys))
        return [
            Ragged(np.array(record_ends, np.int64), np.array(records, np.int64), NO_WEIGHTS),
            Ragged(
                np.array(word_ends, np.int64),
                np.array(keys, np.int64),
                np.array(weights, np.float32),
            ),
        ]


@lru_cache(2**12)
def _user(name: str) -> tuple[int, int, int, int]:
    """Return the keys of a name and of its alias, the alias's prefix, and the name's cues."""
    alias = _alias(name)
    return key_of(name), key_of(alias), _prefix(alias)[0], BOT * ("bot" in name)
