"""The command thread."""

import re
from argparse import Namespace
from collections import defaultdict
from typing import Any

import numpy as np

from sklearn_sglove._cli import _arguments
from sklearn_sglove._cli._console import InputName, say, write_output
from sklearn_sglove._runtime import warn
from sklearn_sglove._tables import (
    TIMES,
    TableFile,
    added_name,
    cell_value,
    column_parts,
    listed,
    name_key,
    name_letters,
    read_table,
    seconds,
    table_bytes,
    tidy,
)
from sklearn_sglove.linking import load_chat_model

# The usual names of each column, the likeliest first.
_NAMES = {
    "speaker": "speaker user author sender from username nick nickname userid authorid senderid "
    "fromid authorname authorusername sendername displayname name",
    "text": "text message content body msg messagetext",
    "time": "time timestamp ts datetime createdat sentat created sent timestampms date",
    "channel": "channel channelid channelname room roomid",
}


def add_command(commands: Any) -> None:
    """Add the command."""
    parser = _arguments.add_command(
        commands,
        "thread",
        "add a column of conversation threads to a chat export, with no labels",
        "chat.csv -o threads.csv",
        "slack.jsonl --speaker user --text text --time ts --channel channel",
    )
    parser.set_defaults(run=_thread)
    add = parser.add_argument
    add("file", type=InputName, help="the messages, as CSV, JSON, Parquet or .xlsx")
    _arguments.add_table_output(parser)
    add("--speaker", metavar="COLUMN", help="who wrote (default: found by its name)")
    add("--text", metavar="COLUMN", help="the message (default: found by its name)")
    add("--channel", metavar="COLUMN", help="thread each value apart (default: found by its name)")
    times = parser.add_mutually_exclusive_group().add_argument
    times("--time", metavar="COLUMN", help="when it was sent (default: found by its name)")
    times("--no-time", action="store_true", help="go by the order of the rows alone")
    add("--newest-first", action="store_true", help="the order of rows that times leave open")
    _arguments.add_table_options(parser)
    add("-q", "--quiet", action="store_true", help="show no summary")


def _named(table: TableFile, role: str, given: str | None) -> list[str]:
    """Return the column that was given for a role, or those that have one of its usual names."""
    if given is not None:
        return [table.name_of(given)]
    present = {name_letters(name): name for name in reversed(table.header)}
    found = [present[name] for name in _NAMES[role].split() if name in present]
    if not found and role in ("speaker", "text"):
        raise ValueError(
            f"Found no {role} among the columns {listed(table.header)} of {table.path}. "
            f"Name it with --{role}."
        )
    return [name for name in found if any(table.texts(name))] or found


def _columns(table: TableFile, arguments: Namespace) -> dict[str, str]:
    """Return the column of each role that has one."""
    found = {role: _named(table, role, getattr(arguments, role)) for role in _NAMES}
    for role in "speaker", "text":
        if not any(table.texts(found[role][0])):
            raise ValueError(
                f"The column {found[role][0]!r} of {table.path} is empty. Name another with "
                f"--{role}."
            )
    # Of a user's id and name, the one that the mentions use is the better speaker.
    mentioned = set(
        re.findall(r"@!?(\w+)", " ".join(_messages(table, found["text"][0])).casefold())
    )

    def n_mentioned(name: str) -> int:
        starts = (re.split(r"\W", cell.casefold())[0] for cell in set(table.texts(name)))
        return len(mentioned.intersection(starts))

    found["speaker"].sort(key=n_mentioned, reverse=True)
    if arguments.no_time:
        del found["time"]
    return {role: names[0] for role, names in found.items() if names}


def _messages(table: TableFile, name: str) -> list[str]:
    """Return a column's texts. A list is taken for the pieces of a formatted message."""

    def text(cell: str) -> str:
        if not isinstance(value := cell_value(cell), list):
            return cell
        pieces = (each.get("text") if isinstance(each, dict) else each for each in value)
        return "".join(piece for piece in pieces if isinstance(piece, str))

    return [tidy(text(cell)) for cell in table.cells(name)]


def _seconds(table: TableFile, name: str, arguments: Namespace) -> tuple[np.ndarray, str]:
    """Return a column as numbers, with NaN for the missing ones, and the column's kind."""
    _, [(values, format)] = column_parts([table], name, arguments.decimal, arguments.dates)
    parsed = [format.value_of(value) for value in values]
    if message := table.ambiguity(name, parsed):
        raise ValueError(message)
    has_times = 2 * sum(isinstance(v, TIMES) for v in parsed) > len(parsed) - parsed.count(None)
    for row, value in enumerate(parsed):
        if value is not None and (isinstance(value, str) or isinstance(value, TIMES) != has_times):
            raise ValueError(
                f"{table.place(row)}: {table.texts(name)[row]!r} in the column {name!r} is no "
                "time, or is unlike the others. Correct it, name another column with --time, or "
                "give --no-time."
            )
    numbers = [np.nan if v is None else seconds(v) if has_times else float(v) for v in parsed]
    return np.array(numbers), format.kind


def _times(table: TableFile, name: str, arguments: Namespace) -> np.ndarray:
    """Return when each message was sent. A time of day is added to the date in another column."""
    times, kind = _seconds(table, name, arguments)
    if kind != "clock":
        return times
    if days := [n for n in table.header if name_key(n) in ("date", "day") and n != name]:
        dates, kind = _seconds(table, days[0], arguments)
        if kind == "date":
            return np.asarray(dates - dates % 86_400 + times)
    warn(f"The column {name!r} has no dates, so only the order of the rows is used.")
    return np.full(table.n_rows, np.nan)


def _oldest_first(times: np.ndarray, channels: list[str], newest_first: bool) -> list[int]:
    """Return the positions of the rows, channel by channel, in the order that they were sent."""
    members = defaultdict(list)
    for position, channel in enumerate(channels):
        members[channel].append(position)
    groups = [np.array(rows) for rows in members.values()]
    trends = [np.sign(np.diff(times[rows][~np.isnan(times[rows])])).sum() for rows in groups]
    order: list[int] = []
    for rows, trend in zip(groups, trends, strict=True):
        rows = rows[::-1] if newest_first or (trend or sum(trends)) < 0 else rows
        # A row with no time stays after the one before it.
        last = np.maximum.accumulate(np.where(np.isnan(times[rows]), 0, np.arange(len(rows))))
        order += rows[np.nan_to_num(times[rows][last], nan=-np.inf).argsort(kind="stable")].tolist()
    return order


def _thread(arguments: Namespace) -> None:
    _arguments.check_table_output(arguments, [arguments.file])
    expected: list[str] = []
    for role in "speaker", "text":
        expected += [given] if (given := getattr(arguments, role)) else _NAMES[role].split()
    table = read_table(arguments.file, expected, arguments.encoding, arguments.delimiter)
    if not table.n_rows:
        raise ValueError(f"{table.path} has no messages.")
    columns = _columns(table, arguments)
    speakers, texts = table.texts(columns["speaker"]), _messages(table, columns["text"])
    times, channels = np.full(len(texts), np.nan), [""] * len(texts)
    if "time" in columns:
        times = _times(table, columns["time"], arguments)
    if "channel" in columns:
        channels = table.texts(columns["channel"])

    order = _oldest_first(times, channels, arguments.newest_first)
    rows = [{"speaker": speakers[k], "text": texts[k], "time": times[k]} for k in order]
    threads = np.empty(len(rows), np.int64)
    threads[order] = load_chat_model().predict(rows, groups=[f"#{channels[k]}" for k in order])

    output, name = arguments.output, added_name("thread", [table])
    write_output(
        table_bytes([table], {name: threads}, output, escape=not arguments.no_escape), output
    )
    if not arguments.quiet:
        used = ", ".join(f"{role} {column!r}" for role, column in columns.items())
        counts = f"{len(rows):,} messages in {len(np.unique(threads)):,} threads"
        say(f"{counts}, in the column {name!r}; read {used}")
