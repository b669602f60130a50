"""Read users' names, and the mentions of them, as Slack, Discord and WhatsApp write both."""

import re
import unicodedata
from functools import lru_cache

from sklearn_sglove._tables import MISSING, key_of

WORD = re.compile(r"\w++(?:[-'|^`]\w++)*+")
ASCII_WORD = re.compile(WORD.pattern, re.ASCII)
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
cached_key = lru_cache(2**12)(key_of)


def alias_of(name: str) -> str:
    """Return the word by which others call a user: "ann" for both "_ann_" and "ann lee"."""
    words = WORD.findall(name.strip().partition(" ")[0])
    return max(words, key=len, default="").strip("_")


def visible(text: str) -> str:
    """Return a text in one form of Unicode, without the marks that apps put around names."""
    text = _INVISIBLE.sub("", _ISOLATED.sub(r"<@\1>", text))
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").replace("\u202f", " ")


@lru_cache(2**12)
def plain_name(name: str) -> str:
    """Return what all spellings of a name share: "ann 1234" for "@Ann#1234"."""
    name = visible(name).casefold().strip()
    if wrapped := _WRAPPED.fullmatch(name):
        name = wrapped[1] or wrapped[2]
    if _PHONE.fullmatch(name):
        return "".join(_DIGITS.findall(name))
    # The signs in a name of one word are all that tells "ann" from "[ann]".
    words = WORD.findall(name)
    return " ".join(words) if len(words) > 1 and (" " in name or "#" in name) else name


def is_code(word: str) -> bool:
    """Return whether a name has digits, so that a name much like it is another user's."""
    return _DIGITS.search(word) is not None


def find_mentions(text: str) -> tuple[str, bool, list[int]]:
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
        return f" @{'_'.join(WORD.findall(match['plain'] or names[0]))} "

    rewritten = _MENTION.sub(note, text)
    if starts and not text[: starts[0]].strip():
        return rewritten, True, keys
    return _with_spaced_call(rewritten, keys)


def _with_spaced_call(text: str, keys: list[int]) -> tuple[str, bool, list[int]]:
    """Do as `find_mentions`, for an opening such as "ann lee:"."""
    if call := _SPACED_CALL.match(text):
        return text, True, _keys([" ".join(WORD.findall(call[1]))], "") + keys
    return text, False, keys


def _spellings(match: re.Match[str]) -> tuple[list[str], str]:
    """Return the whole names that a mention may be, and the alias, if it may be one."""
    if match["id"]:
        return [plain_name(match["id"]), plain_name(match["label"] or "")], ""
    if match["phone"]:
        # The text may go on with another number.
        groups = _DIGITS.findall(match["phone"])
        return ["".join(groups[:end]) for end in range(len(groups), 0, -1)], ""
    if match["tag"]:
        # The last spelling is for "@ann see bug#1234".
        name = match["tagged"]
        return list(map(plain_name, [f"{name}#{match['tag']}", name, name.split(" ")[0]])), ""
    first, more = match["plain"].removesuffix("'s"), WORD.findall(match["more"])
    longer = [" ".join([first, *more[:end]]).removesuffix("'s") for end in range(len(more), 0, -1)]
    return [*longer, first], first.strip("_")


def _keys(names: list[str], alias: str) -> list[int]:
    keys = [cached_key(name) for name in names[: N_SPELLINGS - 1]]
    return [*keys, *[MISSING] * (N_SPELLINGS - 1 - len(keys)), cached_key(alias)]
