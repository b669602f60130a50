"""Read the text that WhatsApp exports, whose time stamps follow the phone's system and locale.

Android writes ``15/03/2024, 10:00 - Ann: hi``, and iOS ``[15/03/2024, 10:00:05] Ann: hi``. This
module only respells a stamp. The parser for cells reads it, and finds the order of day and month.
"""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from sklearn_sglove._files import short_lines
from sklearn_sglove._runtime import warn
from sklearn_sglove._tables import PIECE, tidy
from sklearn_sglove.io._chat._columns import parse_times
from sklearn_sglove.io._chat._messages import Chat, ChatOptions, Message, mention_name

_LEFT_TO_RIGHT = "\u200e"
_MARKS = re.compile("[\u061c\u200e\u200f\u202a-\u202e\ufeff]")
_DATE = r"(?P<date>\d{1,4}(?P<mark>[-./]) ?\d\d?(?P=mark) ?\d{1,4})\.?"
_SHORT_DATE = re.compile(r"(\d\d)\D(\d\d?)\D(\d\d?) ")
_WORDS = r"[^\d\[\]:–-]{0,20}?"
_CLOCK = rf"(?P<before>{_WORDS})(?P<clock>\d\d?(?:[:.]| h )\d\d(?:[:.]\d\d)?)(?P<after>{_WORDS})"
# The last ending is that of old exports from iOS.
_STARTS = [
    re.compile(f"{start}{stamp}{end}")
    for stamp in (rf"{_DATE}[,،]?\s{_CLOCK}", rf"{_CLOCK}[,،]?\s{_DATE}")
    for start, end in ((r"\[", r"\]:?\s?"), ("", r"\s[-–](?:\s|$)"), ("", ": "))
]
# The words beside a time, without their dots and spaces.
_HALVES = {
    word: half
    for half, words in {
        "": "à às um kl klo uhr h ч น",
        " am": "am vorm morgens vormittags nachts fm ap öö πμ sa pg ص 午前 오전 "
        "上午 凌晨 清晨 早上 damanhã damadrugada delamañana delamadrugada",
        " pm": "pm nachm mittags nachmittags abends em ip ös μμ ch ptg م 午後 오후 "
        "下午 中午 傍晚 晚上 datarde danoite delatarde delanoche delmediodía",
    }.items()
    for word in words.split()
} | {"": ""}
_SPEAKER = re.compile(r"(.{1,100}?):(?:\s|$)")
# iOS marks these as it marks an event: "POLL:" and "Location: https://...", in any language.
_SHARED = re.compile(r"\w+\s?:(?: https?://|\s*$)")
_QUOTES = re.compile('["“”„«»]')
_MENTION = re.compile("@\u2068([^\u2068\u2069]{1,100})\u2069")


class _Start(NamedTuple):
    """The first line of a message."""

    time: str | None
    """None if a word in the stamp is unknown."""
    stamp: str
    rest: str


def looks_like_whatsapp(head: list[str]) -> bool:
    """Tell whether the first line of a file that is not blank starts with a time stamp."""
    return _pattern_of(next(filter(str.strip, head), "")) is not None


def read_whatsapp(pieces: Iterable[str], path: str, options: ChatOptions) -> Chat:
    """Read a file that `looks_like_whatsapp`, from lines that were read with the limit `PIECE`."""
    messages: list[Message] = []
    texts: list[list[str]] = []
    numbers: list[int] = []
    pattern, has_warned = None, False
    for number, line in enumerate(short_lines(pieces, path, PIECE), start=1):
        line = line.rstrip("\r\n")
        # A stamp in any other style than the first was pasted into a message.
        if not (pattern := pattern or _pattern_of(line)):
            continue
        start = _start(pattern, line)
        if start and start.time:
            speaker, text = _speaker_and_text(start, line)
            messages.append(Message(speaker, "", start.time))
            texts.append([text])
            numbers.append(number)
            continue
        if start and not has_warned:
            problem = f"{path}, line {number}: {start.stamp!r} has an unknown word beside its time"
            advice = "Export the chat again with the phone set to a 24-hour clock."
            if not messages:
                raise ValueError(f"{problem}. {advice}")
            warn(
                f"{problem}, so such lines continue the message above. If they should not: {advice}"
            )
            has_warned = True
        texts[-1].append(line)
    for message, lines in zip(messages, texts, strict=True):
        text = _MARKS.sub("", "\n".join(lines)).rstrip()
        message.text = _MENTION.sub(lambda found: f"<@{_name(found[1])}>", text)
    if options.dates is None and _has_short_years_first([each.time for each in messages]):
        for message in messages:
            message.time = f"20{message.time}"
    parse_times(messages, numbers, path, options)
    users = {each.speaker: each.speaker for each in messages if each.speaker}
    return Chat("a WhatsApp export", messages, users)


def _has_short_years_first(times: list[Any]) -> bool:
    """Tell whether dates such as 24-03-15 are closer together if they start with the year."""
    found = [_SHORT_DATE.match(time) for time in times]
    dates = np.array([each.groups() for each in found if each], np.int64)
    if not 0 < len(dates) == len(times) or dates[:, 1].max() > 12:
        return False
    ymd, dmy, mdy = (
        np.abs(np.diff(dates @ days)).sum() for days in ([372, 31, 1], [1, 31, 372], [31, 1, 372])
    )
    return bool(ymd < min(dmy, mdy))


def _pattern_of(line: str) -> re.Pattern[str] | None:
    plain = _MARKS.sub("", line.rstrip("\r\n"))
    return next((pattern for pattern in _STARTS if pattern.match(plain)), None)


def _start(pattern: re.Pattern[str], line: str) -> _Start | None:
    plain = _MARKS.sub("", line)
    if not (found := pattern.match(plain)):
        return None
    words = (re.sub(r"[\s.,]", "", found[name]).casefold() for name in ("before", "after"))
    halves = [_HALVES.get(word) for word in words]
    time = f"{found['date'].replace(' ', '')} {re.sub(r'[.]| h ', ':', found['clock'])}"
    if not time.isascii():
        time = "".join(str(unicodedata.decimal(character, character)) for character in time)
    time += "".join(filter(None, halves))
    return _Start(None if None in halves else time, found[0].strip(), plain[found.end() :])


def _speaker_and_text(start: _Start, line: str) -> tuple[str | None, str]:
    found = _SPEAKER.match(start.rest)
    # The colon may be inside a quotation, as in: Ann changed the subject to "Trip: day 1".
    if not found or len(_QUOTES.findall(found[1])) % 2:
        return None, start.rest
    text = start.rest[found.end() :]
    # iOS puts an event under a name too, and a mark before its text. So it does with an
    # attachment, but there the line starts with another mark.
    marked = line.partition("] ")[2].partition(": ")[2].startswith(_LEFT_TO_RIGHT)
    is_event = marked and line[0] == "[" and not _SHARED.match(text)
    return None if is_event else _name(found[1]) or tidy(found[1]) or None, text


def _name(written: str) -> str:
    """Return one spelling for a user who is no contact: "~ Ann" speaks, "~Ann" is mentioned."""
    return mention_name(re.sub(r"^~\s*", "~ ", written))
