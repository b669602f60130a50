"""What all chat readers produce, and the last steps that they share: names, ids and order."""

import datetime as dt
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from sklearn_sglove._tables import TableFile, seconds, tidy, typed_cell, without_gaps

COLUMNS = ("speaker", "text", "time", "channel", "id", "reply_to")
_MENTION = re.compile(r"<@!?([^<>|]{1,100})(?:\|[^<>]{0,100})?>")
# The chat features take a mention of up to 100 characters, and a number may be added to a name.
_MAX_NAME = 80


class ChatOptions(NamedTuple):
    """The arguments of `read_chat`."""

    speaker: str | None = None
    text: str | None = None
    time: str | Literal[False] | None = None
    channel: str | None = None
    id: str | None = None
    reply_to: str | None = None
    newest_first: bool = False
    dates: str | None = None
    decimal: str | None = None
    delimiter: str | None = None
    encoding: str = "utf-8"
    has_flags: bool = False
    """Whether they came from the command line."""

    def spelled(self, name: str, value: str | Literal[False] | None = None) -> str:
        """Return an option as the user would give it, for an error message."""
        if not self.has_flags:
            return f"the argument {name!r}" if value is None else f"{name}={value!r}"
        flag = name.replace("_", "-")
        return f"--no-{flag}" if value is False else f"--{flag} {value or ''}".rstrip()


@dataclass(slots=True)
class Message:
    """A message or, with no speaker, an event.

    A service's reader puts ids in `speaker`, in `channel` and in mentions such as ``<@U1>``, and
    leaves `time` as it was written.
    """

    speaker: str | None
    text: str
    time: Any = None
    channel: str = ""
    id: str | None = None
    reply_to: str | None = None
    row: int = 0
    """The record of the file that holds the message. Replies may be nested in their parent's."""


@dataclass
class Chat:
    """The messages of an export."""

    description: str = ""
    """The service, or the columns that were used."""
    messages: list[Message] = field(default_factory=list)
    users: dict[str, str] = field(default_factory=dict)
    """The name that goes with a user's id. `channels` holds the same for a channel."""
    channels: dict[str, str] = field(default_factory=dict)
    table: TableFile | None = None
    """The records, if the export is one table or one JSON file."""
    has_outer_channels: bool = False
    """Whether there are several channels, which only the objects around the records tell."""
    _positions: list[int] = field(default_factory=list)

    def finish(self, default_channel: str, newest_first: bool) -> None:
        """Put names in place of ids, make each message's id unique, and sort the messages."""
        if self.users:
            self._name_users()
        self._name_channels(default_channel)
        self._set_ids()
        order = _oldest_first(self.messages, newest_first)
        if self.table:
            firsts: dict[int, int] = {}
            for message, position in zip(self.messages, np.argsort(order).tolist(), strict=True):
                firsts.setdefault(message.row, position)
            self._positions = list(firsts.values())
        self.messages = [self.messages[k] for k in order]

    def output(self) -> tuple[TableFile, list[int]]:
        """Return the file's own table or else one of the messages, and the message of each row."""
        if self.table:
            return self.table, self._positions
        columns = [[_cell(getattr(each, name)) for each in self.messages] for name in COLUMNS]
        rows = list(range(len(self.messages)))
        return TableFile("", "csv", list(COLUMNS), columns, rows), rows

    def _name_users(self) -> None:
        # Speakers come first, so that a silent namesake takes nobody's name.
        ids = [message.speaker for message in self.messages if message.speaker]
        for message in self.messages:
            ids += filter(self.users.__contains__, _MENTION.findall(message.text))
        wanted = {id: mention_name(self.users.get(id, "")) or id for id in dict.fromkeys(ids)}
        names = dict(zip(wanted, distinct(wanted.values(), _words), strict=True))
        for message in self.messages:
            message.speaker = message.speaker and names[message.speaker]
            message.text = _MENTION.sub(
                lambda found: f"<@{names[found[1]]}>" if found[1] in names else found[0],
                message.text,
            )

    def _name_channels(self, default: str) -> None:
        ids = [message.channel for message in self.messages]
        spellings: dict[str, str] = {}
        ids = [id if id in self.channels else spellings.setdefault(id.casefold(), id) for id in ids]
        wanted = {id: tidy(self.channels.get(id) or id) for id in dict.fromkeys(ids)}
        # The default comes last, so that it takes no real channel's name.
        wanted = {id: wanted[id] or default for id in sorted(wanted, key=lambda id: not wanted[id])}
        names = dict(zip(wanted, distinct(wanted.values(), str.casefold), strict=True))
        for message, id in zip(self.messages, ids, strict=True):
            message.channel = names[id]

    def _set_ids(self) -> None:
        # Among the export's own ids, a bare number could be one that a reply names.
        prefix = "row " * any(message.id for message in self.messages)
        members = defaultdict(list)
        for number, message in enumerate(self.messages, start=1):
            if message.reply_to == message.id or not message.reply_to:
                message.reply_to = None
            members[message.channel].append((message, message.id or f"{prefix}{number}"))
        for pairs in members.values():
            for (message, _), id in zip(pairs, distinct(id for _, id in pairs), strict=True):
                message.id = id


def mention_name(name: str) -> str:
    """Return a name without the characters that cannot stand in a mention."""
    return tidy(re.sub("[<>|]", " ", name)).lstrip("! ")[:_MAX_NAME].rstrip()


def _words(name: str) -> str:
    """Return what two names share if the chat features may take them for one."""
    return " ".join(re.findall(r"\w+", name.casefold())) or name


def distinct(names: Iterable[str], key: Callable[[str], str] = str) -> list[str]:
    """Return the names, with (2), (3) and so on after each whose `key` an earlier one has."""
    result = list(names)
    taken, counts = set(map(key, result)), Counter[str]()
    for position, name in enumerate(result):
        counts[own := key(name)] += 1
        if counts[own] > 1:
            while key(numbered := f"{name} ({counts[own]})") in taken:
                counts[own] += 1
            taken.add(key(numbered))
            result[position] = numbered
    return result


def _oldest_first(messages: list[Message], newest_first: bool) -> list[int]:
    """Return the positions of the messages in the order that they were sent.

    Where times leave that open, a channel is read in the direction in which its times mostly rise.
    """
    stamps = (message.time for message in messages)
    times = np.array([seconds(t) if isinstance(t, dt.datetime) else t for t in stamps], float)
    members = defaultdict(list)
    for position, message in enumerate(messages):
        members[message.channel].append(position)
    groups = [np.array(rows) for rows in members.values()]
    known = (times[rows][~np.isnan(times[rows])] for rows in groups)
    trends = [int((t[1:] > t[:-1]).sum() - (t[1:] < t[:-1]).sum()) for t in known]
    overall, ties = sum(trends), np.arange(len(times))
    for rows, trend in zip(groups, trends, strict=True):
        if newest_first or (trend or overall) < 0:
            rows = rows[::-1]
            ties[rows] *= -1
        times[rows] = without_gaps(times[rows])
    return list(np.lexsort((ties, times)).tolist())


def _cell(value: Any) -> str:
    return typed_cell(value, str(value) if isinstance(value, dt.datetime) else None)
