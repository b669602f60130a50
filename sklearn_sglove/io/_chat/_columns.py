"""Read a plain table of messages: find its columns by their usual names, and read its times."""

import datetime as dt
import math
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from statistics import median_low
from typing import Any

from sklearn_sglove._runtime import warn
from sklearn_sglove._tables import (
    TIMES,
    Ambiguous,
    TableFile,
    cell_value,
    column_parts,
    listed,
    name_key,
    name_letters,
    seconds,
    unix_seconds,
)
from sklearn_sglove.io._chat._messages import Chat, ChatOptions, Message, distinct

# The usual names of each column, the likeliest first.
_NAMES = {
    "speaker": "speaker user author sender from username nick nickname userid authorid senderid "
    "fromid authornickname authorname authorusername sendername displayname name",
    "text": "text message content body msg messagetext",
    "time": "time timestamp ts datetime createdat sentat created sent timestampms date",
    "channel": "channel channelid channelname room roomid",
    "id": "id messageid msgid postid ts",
    "reply_to": "replyto replytoid replytomessageid replytomsgid inreplyto inreplytoid parentid "
    "parentmessageid parent referencemessageid threadts rootid",
}
_EPOCH = dt.datetime(1970, 1, 1)


def expected_names(options: ChatOptions) -> list[str]:
    """Return the names by which the header of a table of messages is found."""
    names: list[str] = []
    for role in "speaker", "text":
        names += [given] if (given := getattr(options, role)) else _NAMES[role].split()
    return names


def has_text(names: Iterable[str]) -> bool:
    """Tell whether one of an object's fields has a usual name of a message's text."""
    return not set(_NAMES["text"].split()).isdisjoint(map(name_letters, names))


def candidates(table: TableFile, role: str, options: ChatOptions) -> list[str]:
    """Return the column that was given for a role, or those that have one of its usual names."""
    if (given := getattr(options, role)) is not None:
        return [] if given is False else [table.name_of(given)]
    present = {name_letters(name): name for name in reversed(table.header)}
    found = [present[name] for name in _NAMES[role].split() if name in present]
    if not found and role in ("speaker", "text"):
        raise ValueError(
            f"Found no {role} among the columns {listed(table.header)} of {table.path}. "
            f"Name it with {options.spelled(role)}."
        )
    return [name for name in found if any(map(str.strip, table.cells(name)))] or found


def table_chat(table: TableFile, options: ChatOptions) -> Chat:
    """Return one message for each row of a table."""
    columns = _columns(table, options)
    values = {role: read_role(table, role, name, options) for role, name in columns.items()}
    user_ids = [n for n in candidates(table, "speaker", options) if name_letters(n).endswith("id")]
    if user_ids and columns["speaker"] not in user_ids:
        values["speaker"] = _without_namesakes(values["speaker"], _ids(table, user_ids[0]))
    if "reply_to" in values:
        # Databases write these for "none".
        nothing = {"0", "-1"}.difference(values["id"])
        values["reply_to"] = [None if id in nothing else id for id in values["reply_to"]]
    messages = [
        Message(**dict(zip(values, cells, strict=True)), row=row)
        for row, cells in enumerate(zip(*values.values(), strict=True))
    ]
    return Chat(", ".join(f"{role} {name!r}" for role, name in columns.items()), messages)


def read_role(table: TableFile, role: str, name: str, options: ChatOptions) -> Sequence[Any]:
    """Return a column as the values of one field of `Message`."""
    if role == "speaker":
        return [text or None for text in table.texts(name)]
    if role == "text":
        return list(map(_text, table.cells(name)))
    if role == "time":
        return _times(table, name, options)
    return table.texts(name) if role == "channel" else _ids(table, name)


def parse_times(
    messages: Sequence[Message], lines: Sequence[int], path: str, options: ChatOptions
) -> None:
    """Replace the messages' times as they were written, which stand on these lines of a file."""
    table = TableFile(path, "csv", ["time"], [[each.time for each in messages]], lines)
    times = [None] * len(lines) if options.time is False else _times(table, "time", options)
    for message, time in zip(messages, times, strict=True):
        message.time = time


def _columns(table: TableFile, options: ChatOptions) -> dict[str, str]:
    """Return the column of each role that has one."""
    found = {role: candidates(table, role, options) for role in _NAMES}
    for role in "speaker", "text":
        if not any(table.texts(found[role][0])):
            raise ValueError(
                f"The column {found[role][0]!r} of {table.path} is empty. Name another with "
                f"{options.spelled(role)}."
            )
    # Of a user's id and name, the one that the mentions use is the better speaker.
    texts = " ".join(map(_text, table.cells(found["text"][0])))
    mentioned = set(re.findall(r"@!?(\w+)", texts.casefold()))

    def n_mentioned(name: str) -> int:
        starts = (re.split(r"\W", cell.casefold())[0] for cell in set(table.texts(name)))
        return len(mentioned.intersection(starts))

    found["speaker"].sort(key=n_mentioned, reverse=True)

    # A column such as reply_to may also hold users, so it counts only if it names some message.
    ids = {name: set(_ids(table, name)) - {None} for name in found["id"]}
    answered = {name: set(_ids(table, name)) for name in found["reply_to"]}
    pairs = [(id, reply) for reply in answered for id in ids]
    pairs = [(id, reply) for id, reply in pairs if options.reply_to or ids[id] & answered[reply]]
    if pairs:
        id, reply = max(pairs, key=lambda pair: len(ids[pair[0]] & answered[pair[1]]))
        found |= {"id": [id], "reply_to": [reply]}
    elif options.reply_to:
        raise ValueError(
            f"Found no id for the replies among the columns {listed(table.header)} of "
            f"{table.path}. Name it with {options.spelled('id')}."
        )
    else:
        del found["reply_to"]
    return {role: names[0] for role, names in found.items() if names}


def _without_namesakes(names: Sequence[str | None], ids: list[str | None]) -> list[str | None]:
    """Return the speakers, with a number after a name that an earlier user has too."""
    keys = [(name and name.casefold(), id) for name, id in zip(names, ids, strict=True)]
    users = {key: name for key, name in zip(keys, names, strict=True) if name and key[1]}
    users = dict(zip(users, distinct(users.values(), str.casefold), strict=True))
    return [users.get(key, name) for key, name in zip(keys, names, strict=True)]


def _text(cell: str) -> str:
    """Return a message's text. A list is taken for the pieces of a formatted message."""
    if not isinstance(value := cell_value(cell), list):
        return str(cell)
    pieces = (each.get("text") if isinstance(each, dict) else each for each in value)
    return "".join(piece for piece in pieces if isinstance(piece, str))


def _ids(table: TableFile, name: str) -> list[str | None]:
    # pandas writes 7 as 7.0 in a column that has gaps, and a spreadsheet may make that 7,0.
    return [id and re.sub("[.,]0$", "", id) for id in table.ids(name)]


def _times(table: TableFile, name: str, options: ChatOptions) -> list[Any]:
    """Return when each message was sent: a datetime, the number of a counter, or None."""
    values, kind = _parsed(table, name, options)
    if kind == "clock":
        days = [n for n in table.header if name_key(n) in ("date", "day") and n != name]
        dates, kind = _parsed(table, days[0], options) if days else ([], "")
        if kind != "date":
            warn(
                f"{table.path}: the column {name!r} has no dates, so only the order of the rows is "
                "used."
            )
            return [None] * table.n_rows
        numbers = [
            None
            if day is None or clock is None
            else _number(day) // 86_400 * 86_400 + _number(clock)
            for day, clock in zip(dates, values, strict=True)
        ]
    else:
        numbers = [None if value is None else _number(value) for value in values]
    unit, has_zone = 1, any(getattr(value, "tzinfo", None) for value in values)
    if not any(isinstance(value, TIMES) for value in values):
        middle = median_low([number for number in numbers if number is not None] or [0])
        if math.isnan(in_seconds := float(unix_seconds(middle))):
            return numbers
        unit, has_zone = 10 ** round(math.log10(middle / in_seconds)), True
    epoch, times = _EPOCH.replace(tzinfo=dt.UTC if has_zone else None), list[Any]()
    for row, number in enumerate(numbers):
        try:
            times.append(None if number is None else epoch + dt.timedelta(seconds=number / unit))
        except OverflowError:
            raise _no_time(table, name, row, options) from None
    return times


def _number(value: Any) -> float:
    return seconds(value) if isinstance(value, TIMES) else float(value)


def _parsed(table: TableFile, name: str, options: ChatOptions) -> tuple[list[Any], str]:
    """Return a column as times or as numbers, with None for the missing ones, and its kind."""
    _, [(cells, format)] = column_parts([table], name, options.decimal, options.dates)
    values = [format.value_of(cell) for cell in cells]
    for row, value in enumerate(values):
        if isinstance(value, Ambiguous):
            option, ways = ("dates", ["dmy", "mdy"]) if value.is_date else ("decimal", [".", ","])
            choice = " or ".join(options.spelled(option, way) for way in ways)
            raise ValueError(f"{table.place(row)}: {value.explain(name)} Say which with {choice}")
    are_times = [isinstance(value, TIMES) for value in values]
    are_numbers = [isinstance(v, int | float | Decimal) and math.isfinite(v) for v in values]
    for row, is_usual in enumerate(max(are_numbers, are_times, key=sum)):
        if not is_usual and values[row] is not None:
            raise _no_time(table, name, row, options)
    return values, format.kind


def _no_time(table: TableFile, name: str, row: int, options: ChatOptions) -> ValueError:
    other = f"name another column with {options.spelled('time')}, " * (len(table.header) > 1)
    return ValueError(
        f"{table.place(row)}: {table.texts(name)[row][:100]!r} in the column {name!r} is no time, "
        f"or is unlike the others. Correct it, {other}or give {options.spelled('time', False)}."
    )
