"""Parse one chat message: its words, its cues, and the users that it may mention.

A *cue* is a flag such as "is a question" or "greets". A *call* is an opening that addresses a user,
as "ann:" does. Names and mentions are read as IRC, Slack, Discord and WhatsApp write them.
"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import ClassVar

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from sklearn_sglove._storage import Stored, stored
from sklearn_sglove._tables import MISSING, key_of
from sklearn_sglove.pairs._stores import NO_WEIGHTS, Ragged

_WORD = re.compile(r"\w++(?:[-'|^`]\w++)*+")
_ASCII_WORD = re.compile(_WORD.pattern, re.ASCII)
"""Finds the same words in an ASCII text, in less time."""
N_SPELLINGS = 4
"""A mention is this many keys: whole names, the likeliest first, and last an alias."""

# Marks of direction and zero-width spaces. The joiners stay, as they are part of some words.
_INVISIBLE = re.compile("[\u061c\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
_ISOLATED = re.compile("@\u2068([^\u2068\u2069<>|]{1,100})\u2069")
_PHONE = re.compile(r"\+?\(?\d[\d\s().\u2010-\u2015-]{5,}\d")
_WRAPPED = re.compile(r"<@!?([^<>|]+)(?:\|[^<>]*)?>|[@~]\s*(.+)")
_MENTION = re.compile(
    r"""<@!?(?P<id>[^<>|]{1,100})(?:\|(?P<label>[^<>]{0,100}))?>
    | (?<!\w)@(?: (?P<phone>\+\d{1,15}(?:[ .\u2010-\u2015-]{0,2}\(?\d{1,15}\)?){0,6})
                | (?P<tagged>[^@#:,\n]{1,32}?)(?<!\s)\#(?P<tag>\d{4})\b
                | (?P<plain>\w+(?:[-'|^`.]\w+)*) (?=(?P<more>(?:\.?[ ]\w+(?:[-']\w+)*){0,2})) )""",
    re.VERBOSE,
)
_SPACED_CALL = re.compile(r"\s*+(\w[\w'.-]*+(?: \w[\w'.-]*+){1,2}+) ?(?::(?!//)|,)")
_DIGITS = re.compile(r"\d+")

# A channel's own words and names, which training never saw, come up again and again.
_cached_key = lru_cache(2**12)(key_of)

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


@stored("ChatReader", version=2)
class MessageReader(Stored):
    """Parses messages, given the words' counts in training and those too common to be names."""

    _fields: ClassVar = {
        "_n_texts": int,
        "_stems": dict,
        "_ordinary": frozenset,
        "_words": list,
        "_filler_count": int,
    }
    _derived = ("_word_cache", "_describe_new", "_non_names")

    def __init__(
        self, speakers: Sequence[str], texts: Sequence[str], vocabulary: Collection[str] | None
    ) -> None:
        counts: Counter[str] = Counter()
        stems: Counter[str] = Counter()
        for text in texts:
            text = text if text.isascii() else _normalize(text)
            counts.update(dict.fromkeys(_WORD.findall(text.casefold()), 1).keys())
        if vocabulary is not None:
            allowed = {word.casefold() for word in vocabulary}
            counts = Counter({word: count for word, count in counts.items() if word in allowed})
        # The count of a stop word that is not in the vocabulary, since "the" is common anyway.
        self._filler_count = 0 if vocabulary is None else len(texts) // 50
        for word, count in counts.items():
            stems[_stem(word)] += count
        spoken: Counter[str] = Counter()
        for speaker, count in Counter(speakers).items():
            spoken[_alias_of(_plain_name(speaker))] += count
        self._n_texts, self._stems = len(texts), dict(stems.most_common(_MAX_WORDS))
        self._ordinary = frozenset(
            word for word, count in counts.items() if count > 10 + 3 * spoken[word]
        )
        self._words = [word for word, _ in counts.most_common(_MAX_WORDS)]
        self._complete()

    def _complete(self) -> None:
        self._non_names = self._ordinary | ENGLISH_STOP_WORDS
        words = (*self._words, *ENGLISH_STOP_WORDS)
        self._word_cache = {word: self._describe(word) for word in words}
        self._describe_new = lru_cache(2**12)(self._describe)

    def _describe(self, word: str) -> tuple[int, float, int, int]:
        """Return a word's key, its weight, its cues, and its key as a name if it may be one."""
        stem, is_stop_word = _stem(word), word in ENGLISH_STOP_WORDS
        count = self._stems.get(stem, self._filler_count * is_stop_word)
        rarity = math.log1p(self._n_texts / (1 + count))
        name = MISSING if word in self._non_names else _cached_key(word.strip("_"))
        weight = rarity * (0.3 if is_stop_word else 1)
        return _cached_key(stem), weight, _ANYWHERE_BITS.get(word, 0), name

    def read(
        self,
        speakers: Sequence[str],
        addressees: Sequence[str],
        texts: Sequence[str],
        times: np.ndarray,
    ) -> list[Ragged]:
        """Return the records that `HistoryStore` takes, and unit vectors of the words."""
        non_names = self._non_names
        mentions: Sequence[int]
        records: list[int] = []
        keys: list[int] = []
        weights: list[float] = []
        record_ends, word_ends, known = [0], [0], self._word_cache.get
        for speaker, addressee, text, time in zip(
            speakers, addressees, texts, times.view(np.int64).tolist(), strict=True
        ):
            text = (text if text.isascii() else _normalize(text)).casefold()
            opens, mentions = False, ()
            if "@" in text or "," in text or ":" in text:
                text, opens, mentions = _find_mentions(text)
            words = (_ASCII_WORD if text.isascii() else _WORD).findall(text)
            user, alias, prefix, cues = _user(speaker)
            to = _user(addressee)[0] if addressee else MISSING
            call = MISSING, 0, 0
            is_call = _CALL.match(text) is not None
            if words and (is_call or words[0] not in non_names):
                first = words[0].strip("_")
                is_ordinary = first in non_names
                may_be_short = not is_ordinary and len(first) >= (3 if is_call else 4)
                if may_be_short and not first.isalpha():
                    may_be_short = not _has_digits(first)
                # A service completes the name after an "@", so it is neither cut nor misspelt.
                if not (opens and is_call):
                    call = _cached_key(first), *(_prefix(first) if may_be_short else (0, 0))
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
                taken = {*mentions, call[0]}
                names = [name for name in names if name not in taken]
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


@lru_cache(2**12)
def _user(name: str) -> tuple[int, int, int, int]:
    """Return the keys of a name and of its alias, the alias's prefix, and the name's cues."""
    name = _plain_name(name)
    alias = _alias_of(name)
    return key_of(name), key_of(alias), _prefix(alias)[0], BOT * ("bot" in name)


def _alias_of(name: str) -> str:
    """Return the word by which others call a user: "ann" for both "_ann_" and "ann lee"."""
    words = _WORD.findall(name.strip().partition(" ")[0])
    return max(words, key=len, default="").strip("_")


def _normalize(text: str) -> str:
    """Return a text in one form of Unicode, without the marks that apps put around names."""
    text = _INVISIBLE.sub("", _ISOLATED.sub(r"<@\1>", text))
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").replace("\u202f", " ")


@lru_cache(2**12)
def _plain_name(name: str) -> str:
    """Return what all spellings of a name share: "ann 1234" for "@Ann#1234"."""
    name = _normalize(name).casefold().strip()
    if wrapped := _WRAPPED.fullmatch(name):
        name = wrapped[1] or wrapped[2]
    if _PHONE.fullmatch(name):
        return "".join(_DIGITS.findall(name))
    # The signs in a name of one word are all that tells "ann" from "[ann]".
    words = _WORD.findall(name)
    return " ".join(words) if len(words) > 1 and (" " in name or "#" in name) else name


def _has_digits(word: str) -> bool:
    """Tell whether a name has digits. Then a similar name is another user, and not a typo."""
    return _DIGITS.search(word) is not None


def _find_mentions(text: str) -> tuple[str, bool, list[int]]:
    """Return the text with a word for each mention, whether one opens it, and their keys.

    The text is in lower case. Only history can tell where a name with spaces ends, so a mention
    lists each name that it may be.
    """
    if "@" not in text:
        return _with_spaced_call(text, [])
    keys: list[int] = []
    starts: list[int] = []

    def note(match: re.Match[str]) -> str:
        names, alias = _spellings(match)
        keys.extend(_keys(names, alias))
        starts.append(match.start())
        return f" @{'_'.join(_WORD.findall(match['plain'] or names[0]))} "

    rewritten = _MENTION.sub(note, text)
    if starts and not text[: starts[0]].strip():
        return rewritten, True, keys
    return _with_spaced_call(rewritten, keys)


def _with_spaced_call(text: str, keys: list[int]) -> tuple[str, bool, list[int]]:
    """Like `_find_mentions`, for an opening such as "ann lee:"."""
    if call := _SPACED_CALL.match(text):
        return text, True, _keys([" ".join(_WORD.findall(call[1]))], "") + keys
    return text, False, keys


def _spellings(match: re.Match[str]) -> tuple[list[str], str]:
    """Return the whole names that a mention may be, and the alias, if it may be one."""
    if match["id"]:
        return [_plain_name(match["id"]), _plain_name(match["label"] or "")], ""
    if match["phone"]:
        # The text may go on with another number.
        groups = _DIGITS.findall(match["phone"])
        return ["".join(groups[:end]) for end in range(len(groups), 0, -1)], ""
    if match["tag"]:
        # The last spelling is for "@ann see bug#1234".
        name = match["tagged"]
        return list(map(_plain_name, [f"{name}#{match['tag']}", name, name.split(" ")[0]])), ""
    first, more = match["plain"].removesuffix("'s"), _WORD.findall(match["more"])
    longer = [" ".join([first, *more[:end]]).removesuffix("'s") for end in range(len(more), 0, -1)]
    return [*longer, first], first.strip("_")


def _keys(names: list[str], alias: str) -> list[int]:
    keys = [_cached_key(name) for name in names[: N_SPELLINGS - 1]]
    return [*keys, *[MISSING] * (N_SPELLINGS - 1 - len(keys)), _cached_key(alias)]
