"""Parse the raw lines of an IRC log into a table."""

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from sklearn_sglove._tables import import_pandas
from sklearn_sglove.datasets._chat import ChatHistory

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ["line", "time", "kind", "speaker", "text", "addressee"]

_TIMED = re.compile(
    r"""\[(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)\]\s+
    (?: <(?P<message>[^>]+)>
      | \*\s+(?P<action>\S+)
      | [-(](?P<notice>[^\s:/]+)[:/]\S+[-)]
    )\s*(?P<text>.*)""",
    re.VERBOSE | re.DOTALL,
)
_ARRIVAL = re.compile(r"(\S+)\s+\[.*\]\s+has joined |\S+\s+is now known as (\S+)")
_OTHER_EVENT = re.compile(r"\S+\s+\[.*\]\s+has |\S+\s+was kicked |mode/|\.\.|Topic |Netsplit ")
_HALF_DAY = 12 * 60


def parse_irc(lines: Iterable[str]) -> "pd.DataFrame":
    """Turn the lines of one IRC log into a table with a row for each line.

    A row depends only on its line and the earlier ones, so it is what a live reader would have
    known. Needs pandas.

    Parameters
    ----------
    lines : iterable of str
        Lines as Ubuntu's IRC archive writes them: ``[10:02] <name> text``,
        ``[10:02]  * name acts``, ``[10:02] -name:#channel- notice`` or ``=== event``.

    Returns
    -------
    DataFrame
        With these columns:

        line
            The line's number, from 0.
        time
            Minutes since the clock last showed 0:00 before the log began. It keeps rising when a
            12-hour or 24-hour clock wraps. A line without a time repeats the last one, if any.
        kind
            ``"message"``, ``"action"``, ``"notice"``, or ``"system"`` for a ``===`` line.
        speaker
            Missing for the server's events, such as a user joining. Older logs write actions as
            ``===`` lines, and those have a speaker.
        text
            What follows the speaker, or the whole of an event.
        addressee
            The first other user whom the text names, spelled as in `speaker`. Only users seen
            earlier can be named.

    See Also
    --------
    sklearn_sglove.pairs.chat_features : Pair features for such a table.

    Examples
    --------
    >>> table = parse_irc(["[23:59] <user1> how do I mount it?", "[00:01] <user2> User1: as root"])
    >>> table.loc[1, ["time", "speaker", "addressee"]].to_dict()
    {'time': 1441.0, 'speaker': 'user2', 'addressee': 'user1'}
    """
    if isinstance(lines, str | bytes) or not isinstance(lines, Iterable):
        raise TypeError(
            f"lines must be a list of lines or an open text file, got {type(lines).__name__}."
        )
    pandas = import_pandas("parse_irc")
    return pandas.DataFrame(list(parse_rows(lines, "The log")), columns=COLUMNS)


def parse_rows(lines: Iterable[str], source: str) -> Iterator[tuple[Any, ...]]:
    """Yield the values of `COLUMNS` for each line. Errors call the lines `source`."""
    history = ChatHistory()
    time, shown = float("nan"), None
    for number, line in enumerate(lines):
        if not isinstance(line, str):
            raise TypeError(f"{source}, line {number + 1}: expected text, got {line!r:.60}.")
        line = line.removeprefix("\ufeff").strip()
        if timed := _TIMED.fullmatch(line):
            clock = 60 * int(timed["hour"]) + int(timed["minute"])
            time = float(clock) if shown is None else time + _elapsed(shown, clock)
            shown = clock
            kind = next(kind for kind in ("message", "action", "notice") if timed[kind])
            speaker, text = timed[kind], timed["text"]
        elif line.startswith("==="):
            kind, speaker, text = "system", None, line[3:].lstrip()
            if arrival := _ARRIVAL.match(text):
                history.see(arrival[1] or arrival[2])
            elif text and not _OTHER_EVENT.match(text):
                speaker, _, text = text.partition(" ")
        else:
            raise ValueError(
                f"{source}, line {number + 1}: expected '[hh:mm] <name> text' or '=== event', "
                f"got {line[:60]!r}."
            )
        yield number, time, kind, speaker, text, history.add(speaker, text)


def _elapsed(before: int, after: int) -> int:
    """Return the minutes between two readings of a clock that may have 12 or 24 hours."""
    step = after - before
    if -60 <= step < 0:
        # The clock was corrected, or summer time ended.
        return 0
    # On a 12-hour clock 12:59 is followed by 01:00, so only a later hour proves 24 hours.
    period = 2 * _HALF_DAY if before >= _HALF_DAY + 60 else _HALF_DAY
    return step if step >= 0 else step % period
