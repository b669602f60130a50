"""Parse IRC logs into a table, and load the Ubuntu IRC disentanglement corpus."""

import os
import re
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.utils import Bunch

from sklearn_sglove._files import read_lines
from sklearn_sglove._sklearn import Interval, StrOptions, validate_params
from sklearn_sglove._tables import factorize, import_pandas

if TYPE_CHECKING:
    import pandas as pd

_REPOSITORY = "https://github.com/jkkummerfeld/irc-disentanglement"
_DESCRIPTION = f"""Ubuntu IRC logs, labelled with conversation threads.

Kummerfeld et al., "A Large-Scale Corpus for Conversation Disentanglement", ACL 2019.
{_REPOSITORY}, CC BY 4.0.
"""
_LOG, _LINKS = ".ascii.txt", ".annotation.txt"
_LINK = re.compile(r"(\d{1,18})\s+(\d{1,18})\s+-")

_COLUMNS = ["line", "time", "kind", "speaker", "text", "addressee"]
_TIMED = re.compile(
    r"""\[(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d))?\]\s+
    (?: <(?P<message>[^>]+)>
      | \*\s+(?P<action>\S+)
      | [-(](?P<notice>[^\s:/]+)(?:[:/]\S+)?[-)]
    )\s*(?P<text>.*)""",
    re.VERBOSE | re.DOTALL,
)
_DATED = re.compile(r"[^\s\[]\S* (\d{4}-\d\d-\d\d) ")
_ARRIVAL = re.compile(r"(\S+)\s+\[.*\]\s+has joined |\S+\s+is now known as (\S+)")
_OTHER_EVENT = re.compile(r"\S+\s+\[.*\]\s+has |\S+\s+was kicked |mode/|\.\.|Topic |Netsplit ")
_HALF_DAY = 12 * 60

_MAX_USERS = 2000
# A name may be an ordinary word, so without a colon or a comma it counts only this many messages
# after its owner was last seen.
_RECENT = 150
_NAME = re.compile(r"[\w\[\]\\`^{}|-]+")
_CALL = re.compile(rf"\s*(?:@({_NAME.pattern})|({_NAME.pattern})\s*(:(?!//)|[,;>]))")


@validate_params(
    {
        "path": [str, os.PathLike],
        "split": [StrOptions({"train", "dev", "test", "new-domains"})],
        "n_context": [Interval(Integral, 0, None, closed="left"), None],
        "return_X_y": ["boolean"],
    },
    prefer_skip_nested_validation=True,
)
def load_irc(
    path: str | os.PathLike[str],
    *,
    split: str = "train",
    n_context: int | None = 100,
    return_X_y: bool = False,
) -> Bunch | tuple[Any, Any]:
    """Load Ubuntu IRC logs with their conversation threads.

    Each log starts with unlabelled context, and labelled messages follow. A thread is a connected
    component of the annotators' reply links, including those that pass through the context.
    Needs pandas.

    Parameters
    ----------
    path : str or path-like
        A clone of https://github.com/jkkummerfeld/irc-disentanglement, or its ``data`` folder.
    split : {"train", "dev", "test", "new-domains"}, default="train"
        The part of the corpus to load. The last has logs of other channels, by Gouravajhala et al.
        (ALTA 2023), each named after its channel.
    n_context : int or None, default=100
        How many lines to keep before each log's first labelled message; None keeps them all. It
        selects rows and never changes their values.
    return_X_y : bool, default=False
        Return ``(data, target)`` instead of a Bunch.

    Returns
    -------
    Bunch
        data : DataFrame
            A row for each line, in order: the name of its ``log``, then the columns of `parse_irc`.
        target : Series of Int64
            The thread of each row, numbered from 0 in each log, and missing for context.
        links : ndarray of int64, of shape (n_links, 3)
            The reply links, as `known_pairs` takes them: the position in `data` of the earlier
            row, that of the reply, and 1. Links to context that is not kept are left out.
        DESCR : str
            The source and the licence of the corpus.

    References
    ----------
    Kummerfeld et al., "A Large-Scale Corpus for Conversation Disentanglement", ACL 2019.
    """
    pandas = import_pandas("load_irc")
    rows: list[tuple[Any, ...]] = []
    threads: list[int | None] = []
    links = []
    for log, annotation in _find_files(Path(path).expanduser(), split):
        parsed = list(_parse_rows(_read_log(log), str(log)))
        sources, replies = _read_links(annotation, len(parsed))
        labels = _threads(sources, replies, len(parsed))
        first = next(line for line, label in enumerate(labels) if label is not None)
        start = 0 if n_context is None else max(first - n_context, 0)
        name = log.name.removesuffix(_LOG)
        kept = (start <= sources) & (sources < replies)
        links.append(np.column_stack([sources, replies])[kept] + len(rows) - start)
        rows.extend((name, *row) for row in parsed[start:])
        threads.extend(labels[start:])
    data = pandas.DataFrame(rows, columns=["log", *_COLUMNS])
    target = pandas.Series(threads, dtype="Int64", name="thread")
    if return_X_y:
        return data, target
    triples = np.pad(np.concatenate(links), [(0, 0), (0, 1)], constant_values=1)
    return Bunch(data=data, target=target, links=triples, DESCR=_DESCRIPTION)


def _find_files(root: Path, split: str) -> list[tuple[Path, Path]]:
    folder = root / "data" / split if (root / "data").is_dir() else root / split
    names = {
        file.name.removesuffix(suffix)
        for suffix in (_LOG, _LINKS)
        # Hidden files are skipped: macOS leaves a "._" twin beside each file that it copies.
        for file in folder.glob(f"[!.]*{suffix}")
    }
    if not names:
        raise FileNotFoundError(
            f"Found no *{_LOG} file in {folder}. Pass the folder that `git clone {_REPOSITORY}` "
            "makes."
        )
    return [(folder / (name + _LOG), folder / (name + _LINKS)) for name in sorted(names)]


def _read_log(path: Path) -> list[str]:
    """Return the lines of a log as its links number them."""
    # A message can hold a stray carriage return, which does not end its line.
    text = "".join(read_lines(path, newline="")).rstrip()
    return text.split("\n" if "\n" in text else "\r") if text else []


def _read_links(path: Path, n_lines: int) -> np.ndarray:
    """Return the earlier and the later line of each distinct link, in two rows."""
    links = []
    for number, line in enumerate(map(str.strip, read_lines(path)), start=1):
        if not line:
            continue
        link = _LINK.fullmatch(line)
        if link is None:
            raise ValueError(
                f"{path}, line {number}: expected a link such as '1002 1003 -', got {line[:60]!r}."
            )
        earlier, later = sorted(map(int, link.groups()))
        if later >= n_lines:
            raise ValueError(
                f"{path}, line {number}: links to message {later}, but the log has only {n_lines}, "
                "counted from 0. Check that the log is complete."
            )
        links.append((earlier, later))
    if not links:
        raise ValueError(f"{path} holds no link. Restore it, or remove it together with its log.")
    return np.unique(np.array(links, np.int64), axis=0).T


def _threads(sources: np.ndarray, replies: np.ndarray, n_lines: int) -> list[int | None]:
    """Return the thread of each line of a log, or None where it has no label."""
    graph = coo_array((np.ones(len(sources)), (sources, replies)), shape=(n_lines, n_lines))
    _, component = connected_components(graph, directed=False)
    # Every labelled message is the later end of a link, if only of one to itself.
    labelled = np.unique(replies)
    thread_of = dict(
        zip(labelled.tolist(), factorize(component[labelled])[0].tolist(), strict=True)
    )
    return [thread_of.get(line) for line in range(n_lines)]


def parse_irc(lines: Iterable[str]) -> "pd.DataFrame":
    """Turn the lines of one IRC log into a table with a row for each line.

    A row depends only on its line and the earlier ones, so it is what a live reader would have
    known. Needs pandas.

    Parameters
    ----------
    lines : iterable of str
        Lines as Ubuntu's IRC archive writes them: ``[10:02] <name> text``,
        ``[10:02]  * name acts``, ``[10:02] -name:#channel- notice`` or ``=== event``. A line
        may start with a channel and a date, and its time may have seconds.

    Returns
    -------
    DataFrame
        With these columns:

        line
            The line's number, from 0.
        time
            Minutes since the clock last showed 0:00 before the log began. It keeps rising when a
            12-hour or 24-hour clock wraps. A line without a time repeats the last one, if any.
            Where the lines have dates, it counts from 1970.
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
    return pandas.DataFrame(list(_parse_rows(lines, "The log")), columns=_COLUMNS)


def _parse_rows(lines: Iterable[str], source: str) -> Iterator[tuple[Any, ...]]:
    """Yield the values of `_COLUMNS` for each line. Errors call the lines `source`."""
    addressees = _AddresseeFinder()
    time, shown = float("nan"), None
    for number, line in enumerate(lines):
        if not isinstance(line, str):
            raise TypeError(f"{source}, line {number + 1}: expected text, got {line!r:.60}.")
        line = line.removeprefix("\ufeff").strip()
        if dated := _DATED.match(line):
            line = line[dated.end() :]
        if timed := _TIMED.fullmatch(line):
            clock = 60 * int(timed["hour"]) + int(timed["minute"])
            time = float(clock) if shown is None else time + _elapsed(shown, clock)
            if dated:
                day = np.datetime64(dated[1]).astype(np.int64)
                time = float(2 * _HALF_DAY * day + clock + int(timed["second"] or 0) / 60)
            shown = clock
            kind = next(kind for kind in ("message", "action", "notice") if timed[kind])
            speaker, text = timed[kind], timed["text"]
        elif line.startswith("==="):
            kind, speaker, text = "system", None, line[3:].lstrip()
            if arrival := _ARRIVAL.match(text):
                addressees.see(arrival[1] or arrival[2])
            elif text and not _OTHER_EVENT.match(text):
                speaker, _, text = text.partition(" ")
        else:
            raise ValueError(
                f"{source}, line {number + 1}: expected '[hh:mm] <name> text' or '=== event', "
                f"got {line[:60]!r}."
            )
        yield number, time, kind, speaker, text, addressees.add(speaker, text)


def _elapsed(before: int, after: int) -> int:
    """Return the minutes between two readings of a clock that may have 12 or 24 hours."""
    step = after - before
    if -60 <= step < 0:
        # The clock was corrected, or summer time ended.
        return 0
    # On a 12-hour clock 12:59 is followed by 01:00, so only a later hour proves 24 hours.
    period = 2 * _HALF_DAY if before >= _HALF_DAY + 60 else _HALF_DAY
    return step if step >= 0 else step % period


@dataclass(slots=True)
class _User:
    name: str
    seen_at: int
    has_spoken: bool = False


class _AddresseeFinder:
    """Finds whom a message addresses, among a bounded number of the channel's recent users."""

    def __init__(self) -> None:
        self._users: OrderedDict[str, _User] = OrderedDict()
        self._position = 0

    def see(self, name: str) -> _User:
        """Note that a user is present, so that later messages can name them."""
        key = name.casefold()
        user = self._users.setdefault(key, _User(name, self._position))
        user.name, user.seen_at = name, self._position
        self._users.move_to_end(key)
        if len(self._users) > _MAX_USERS:
            self._users.popitem(last=False)
        return user

    def add(self, speaker: str | None, text: str) -> str | None:
        """Remember the next message, and return the first other user whom it names."""
        self._position += 1
        if speaker is None:
            return None
        user = self.see(speaker)
        user.has_spoken = True
        called = self._opening_call(text)
        if called is not None and called is not user:
            return called.name
        for word in _NAME.findall(text.casefold()):
            other = self._users.get(word) or self._users.get(word.strip("|-"))
            if other and other is not user and other.has_spoken and self._is_recent(other):
                return other.name
        return None

    def _is_recent(self, user: _User) -> bool:
        return self._position - user.seen_at <= _RECENT

    def _opening_call(self, text: str) -> _User | None:
        """Return the user whom ``name:``, ``name,`` or ``@name`` calls."""
        call = _CALL.match(text)
        if call is None:
            return None
        key = (call[1] or call[2]).casefold()
        user = self._users.get(key)
        if user is None and call[3] in (None, ":") and len(key) >= 3:
            return self._shortened(key)
        return user

    def _shortened(self, key: str) -> _User | None:
        """Return the latest user whose name starts with `key`."""
        for name, user in reversed(self._users.items()):
            if not self._is_recent(user):
                break
            if name.startswith(key):
                return user
        return None
