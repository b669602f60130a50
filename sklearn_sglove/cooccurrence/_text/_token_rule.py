"""The default rule for splitting text into tokens: the kinds of character, and a pattern over them.

A token is a letter, digit or underscore followed by any number of those and of combining marks. In
a script without spaces it is the smallest piece that no word boundary can cut: a character with its
marks, and in Thai and its neighbours also with its vowels and stacked consonants. An emoji is a
token by itself, without its skin tone.

With `breaks`, each punctuation mark gives a None, so that no phrase reaches over it.

`_scanner` applies the same rule in a kernel. A change to the pattern here is needed there too.
"""

import re
import sys
import unicodedata
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np

# The kinds of character. A word of letters goes on through every kind from STACKER up.
(
    GAP,  # spaces, punctuation and symbols
    ALONE,  # a token by itself
    SYLLABLE,  # a token with its marks: Han, kana, Yi
    CONSONANT,  # the core of a cluster in Thai and its neighbours
    LEADER,  # a vowel that is written before its consonant
    TRAILER,  # a vowel that is written after it
    STACKER,  # a mark that puts the next consonant under the last
    MARK,
    LETTER,
) = range(9)

_HAN = "\u3005\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
# Besides Han: kana, Bopomofo, Yi, half-width kana, Tangut, Khitan, historic kana and Nushu.
_SYLLABLES = (
    f"{_HAN}\u3006\u3031-\u3035\u303b\u303c\u3041-\u312f\u31a0-\u31bf\u31f0-\u31ff\ua000-\ua48f"
    "\uff66-\uff9f\U00017000-\U00018d7f\U0001aff0-\U0001b2ff"
)
# Thai, Lao, Myanmar, Khmer, the Tai scripts, Balinese and Javanese.
_CLUSTERS = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u1950-\u19df\u1a20-\u1aaf\u1b00-\u1b7f"
    "\ua980-\ua9ff\uaa60-\uaadf"
)
_LEADERS = "\u0e40-\u0e44\u0ec0-\u0ec4\u19b5-\u19b7\u19ba\uaab5\uaab6\uaab9\uaabb\uaabc"
_TRAILERS = "\u0e30\u0e32\u0e33\u0e45\u0eb0\u0eb2\u0eb3"
_STACKERS = "\u1039\u17d2\u1a60\u1b44\ua9c0"
# Unicode calls the half-width voicing marks letters.
_VOICING = "\uff9e\uff9f"
_JOINERS = "\u200c\u200d"
# Soft hyphens, direction marks, word joiners, variation selectors and tags change no word.
_INVISIBLE = (
    "\xad\u034f\u061c\u17b4\u17b5\u180b-\u180f\u200e\u200f\u202a-\u202e\u2060-\u206f"
    "\ufe00-\ufe0f\ufeff\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
)
# The scripts from Arabic to Sinhala spell with the joiners. Elsewhere these only steer ligatures.
_JOINING = "\u0600-\u0dff\ufb50-\ufdff\ufe70-\ufefc"
# Emoji and other pictographs. A flag is a pair of regional indicators.
_PICTOGRAPHS = (
    "\u203c\u2049\u231a\u231b\u23e9-\u23fa\u2600-\u275a\u2763-\u2767\u2795-\u27bf\u2b05-\u2b07"
    "\u2b1b\u2b1c\u2b50\u2b55\U0001f000-\U0001f0ff\U0001f170-\U0001f1e5\U0001f200-\U0001f3fa"
    "\U0001f400-\U0001faff"
)
_REGIONS = "\U0001f1e6-\U0001f1ff"

_ANY_EMOJI = re.compile(f"[{_PICTOGRAPHS}{_REGIONS}]")
_FLAG = re.compile(f"[{_REGIONS}]{{1,2}}")
_MANY_MARKS = re.compile(r"[^\w\x00-\u02ff]{64,}")
_ANY_INVISIBLE = re.compile(f"[{_INVISIBLE}]")
_NEEDLESS_JOINER = re.compile(
    f"(?<![{_JOINING}{_JOINERS}])[{_JOINERS}]+|\u200c+(?![{_JOINING}\u200d])"
)
_UNSPACED = re.compile(f"[{_SYLLABLES}{_CLUSTERS}]")
_SPACE_AFTER_UNSPACED = re.compile(rf"\s(?<=[{_SYLLABLES}{_CLUSTERS}]\s)")


def is_unspaced(word: str) -> bool:
    """Tell whether a word starts in a script that puts no spaces between words."""
    return _UNSPACED.match(word) is not None


def sort_marks(text: str) -> str:
    """Put long runs of combining marks in order, which takes `unicodedata` quadratic time."""

    def in_order(run: re.Match[str]) -> str:
        parts = "".join(unicodedata.normalize("NFD", character) for character in run[0])
        groups = groupby(parts, lambda character: unicodedata.combining(character) > 0)
        return "".join("".join(sorted(group, key=unicodedata.combining)) for _, group in groups)

    return _MANY_MARKS.sub(in_order, text)


def compose(text: str) -> str:
    """Return Unicode's composed form of a text, in linear time."""
    if unicodedata.is_normalized("NFC", text):
        return text
    return unicodedata.normalize("NFC", sort_marks(text))


def normalise(text: str, breaks: bool, emoji: bool) -> str:
    """Remove invisible characters and compose accents, so that texts that look alike are equal.

    With `breaks`, a space after a script that needs none becomes a full stop, to end a phrase.
    """
    if text.isascii():
        return text
    text = _ANY_INVISIBLE.sub("", text)
    if "\u200c" in text or "\u200d" in text:
        text = _NEEDLESS_JOINER.sub("", text)
    # The lower case of the Turkish dotted capital is an "i" with a second dot.
    text = text.replace("i\u0307", "i")
    text = compose(text)
    if breaks:
        text = _SPACE_AFTER_UNSPACED.sub(".", text)
    return _FLAG.sub(r" \g<0> ", text) if emoji else _ANY_EMOJI.sub(".", text)


@cache
def character_kinds(bits: int, breaks: bool = False) -> np.ndarray:
    """Classify the code points below ``2 ** bits``; most texts need few of them.

    With `breaks`, each gap that is not white space is a token.
    """
    characters = "".join(map(chr, range(min(1 << bits, sys.maxunicode + 1))))

    def among(members: str) -> np.ndarray:
        found = np.zeros(len(characters), bool)
        for run in re.finditer(f"[{members}]+", characters):
            found[run.start() : run.end()] = True
        return found

    if breaks:
        kinds = character_kinds(bits, False).copy()
        kinds[(kinds == GAP) & ~among(r"\s")] = ALONE
        return kinds
    kinds = np.full(len(characters), GAP, np.uint8)
    is_mark = np.fromiter((unicodedata.category(c)[0] == "M" for c in characters), bool)
    kinds[is_mark | among(_JOINERS)] = MARK
    kinds[is_letter := among(r"\w")] = LETTER
    kinds[is_letter & among(_SYLLABLES) | among(_HAN)] = SYLLABLE
    kinds[is_letter & among(_CLUSTERS) & ~among(r"\d")] = CONSONANT
    special = {_LEADERS: LEADER, _TRAILERS: TRAILER, _STACKERS: STACKER, _VOICING: MARK}
    special |= {_PICTOGRAPHS: ALONE, _REGIONS: LETTER}
    for members, kind in special.items():
        kinds[among(members)] = kind
    return kinds


def _code_point_bits(text: str) -> int:
    """Return the `bits` for which `character_kinds` covers all of `text`."""
    return 7 if text.isascii() else 16 if max(text) <= "\uffff" else 21


@cache
def _pattern(bits: int, breaks: bool) -> re.Pattern[str]:
    kinds = character_kinds(bits, breaks)

    def any_of(*wanted: int) -> str:
        edges = np.flatnonzero(np.diff(np.isin(kinds, wanted), prepend=False, append=False))
        ranges = "".join(rf"\U{first:08x}-\U{stop - 1:08x}" for first, stop in edges.reshape(-1, 2))
        return f"[{ranges}]" if ranges else "(?:(?!))"

    consonant, marks = any_of(CONSONANT), (STACKER, MARK)
    word = f"{any_of(LETTER)}{any_of(LETTER, *marks)}*"
    syllable = f"{any_of(SYLLABLE)}{any_of(*marks)}*"
    cluster = (
        f"(?:{any_of(LEADER)}{consonant}|{any_of(CONSONANT, LEADER, TRAILER)})"
        f"(?:{any_of(STACKER)}{consonant}|{any_of(TRAILER, *marks)})*"
    )
    return re.compile(f"{word}|{syllable}|{cluster}|{any_of(ALONE)}")


def tokenize(text: str, breaks: bool = False, emoji: bool = True) -> list[Any]:
    """Split one text by the default rule."""
    text = normalise(text, breaks, emoji)
    bits = _code_point_bits(text)
    tokens = _pattern(bits, breaks).findall(text)
    return mark_breaks(tokens) if breaks else tokens


def mark_breaks(words: list[str]) -> list[Any]:
    """Replace each punctuation mark by None."""
    kinds = character_kinds(
        _code_point_bits("".join(word for word in words if len(word) == 1)), False
    )
    return [None if len(word) == 1 and kinds[ord(word)] == GAP else word for word in words]
