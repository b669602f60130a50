"""The command thread."""

import re
import sys
import warnings
from argparse import Namespace
from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

import numpy as np

from sklearn_sglove._cli import _arguments
from sklearn_sglove._cli._cells import Column, convert
from sklearn_sglove._cli._console import write_output
from sklearn_sglove._cli._exports import read_export, squeezed
from sklearn_sglove._cli._piped import InputName
from sklearn_sglove._cli._sheets import Sheet
from sklearn_sglove._cli._tables import unused_name
from sklearn_sglove._cli._values import CLOCK
from sklearn_sglove._files import check_writable
from sklearn_sglove._headers import key_of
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
    add("file", type=InputName, help="the messages, as CSV, JSON lines or a JSON array")
    add(
        "-o",
        "--output",
        type=_arguments.output_name,
        help="the file to write, in the same format (default: standard output)",
    )
    add("--speaker", metavar="COLUMN", help="who wrote (default: found by its name)")
    add("--text", metavar="COLUMN", help="the message (default: found by its name)")
    add("--channel", metavar="COLUMN", help="thread each value apart (default: found by its name)")
    times = parser.add_mutually_exclusive_group().add_argument
    times("--time", metavar="COLUMN", help="when it was sent (default: found by its name)")
    times("--no-time", action="store_true", help="go by the order of the rows alone")
    add("--newest-first", action="store_true", help="the order of rows that times leave open")
    _arguments.add_delimiter(parser)
    _arguments.add_spellings(parser)
    _arguments.add_no_escape(parser)
    add("-q", "--quiet", action="store_true", help="show no summary")


def _named(sheet: Sheet, role: str, given: str | None) -> list[str]:
    """Return the column that was given for a role, or those that have one of its usual names."""
    if given is not None:
        return [sheet.header[sheet.find(given)]]
    present = {squeezed(name): name for name in reversed(sheet.header)}
    found = [present[name] for name in _NAMES[role].split() if name in present]
    if not found and role in ("speaker", "text"):
        raise ValueError(
            f"Found no {role} among the columns {sheet.header} of {sheet.path}. "
            f"Name it with --{role}."
        )
    return [name for name in found if any(sheet.cells(name))] or found


def _columns(sheet: Sheet, arguments: Namespace) -> dict[str, str]:
    """Return the column of each role that has one."""
    found = {role: _named(sheet, role, getattr(arguments, role)) for role in _NAMES}
    for role in "speaker", "text":
        if not any(sheet.cells(found[role][0])):
            raise ValueError(
                f"The column {found[role][0]!r} of {sheet.path} is empty. Name another with "
                f"--{role}."
            )
    # Of a user's id and name, the one that the mentions use is the better speaker.
    mentioned = set(re.findall(r"@!?(\w+)", " ".join(sheet.cells(found["text"][0])).casefold()))

    def n_mentioned(name: str) -> int:
        starts = (re.split(r"\W", cell.casefold())[0] for cell in set(sheet.cells(name)))
        return len(mentioned.intersection(starts))

    found["speaker"].sort(key=n_mentioned, reverse=True)
    if arguments.no_time:
        del found["time"]
    return {role: names[0] for role, names in found.items() if names}


def _times(sheet: Sheet, name: str, arguments: Namespace) -> np.ndarray:
    """Return a column of times as numbers, with NaN for the missing ones."""
    cells = sheet.cells(name)
    if any(cells) and all(CLOCK.fullmatch(cell) for cell in cells if cell):
        days = [other for other in sheet.header if key_of(other) in ("date", "day")]
        if not days or name in days:
            message = f"the column {name!r} has no dates, so only the order of the rows is used."
            warnings.warn(message, UserWarning, stacklevel=2)
            return np.full(len(cells), np.nan)
        pairs = zip(sheet.cells(days[0]), cells, strict=True)
        cells = [f"{day} {clock}" if day and clock else "" for day, clock in pairs]

    def read(cells: list[str], lines: list[int], decimal: str | None, order: str | None) -> Any:
        with warnings.catch_warnings(action="ignore"):
            column = Column(sheet.path, name, cells, lines, sheet.delimiter)
            return convert([column], decimal, order)[0]

    cells = [cell.removesuffix(" UTC") for cell in cells]
    values = read(cells, sheet.lines, arguments.decimal, arguments.dates)
    times = np.array([_seconds(value) for value in values])
    if unread := np.flatnonzero(np.isinf(times)).tolist():
        # One bad cell leaves the whole column as text.
        bad = (k for k in unread if np.isinf(_seconds(read([cells[k]], [0], ".", "dmy")[0])))
        k = next((k for k in bad if isinstance(read([cells[k]], [0], ",", "mdy")[0], str)), 0)
        raise ValueError(
            f"{sheet.path}, line {sheet.lines[k]}: {cells[k]!r} in the column {name!r} is no time, "
            "or is unlike the others. Correct it, name another column with --time, or give "
            "--no-time."
        )
    return times


def _seconds(value: Any) -> float:
    """Return a converted cell as a number, or infinity if it is other text."""
    if isinstance(value, datetime):
        return value.replace(tzinfo=value.tzinfo or UTC).timestamp()
    if isinstance(value, str) and not re.fullmatch(r"[0-9]{1,30}(\.[0-9]+)?", value):
        return np.inf
    return np.nan if value is None else float(value)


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
    if arguments.output is not None:
        check_writable(arguments.output, inputs=[arguments.file])
    given = {"speaker": arguments.speaker, "text": arguments.text}
    needed = [[name] if name else _NAMES[role].split() for role, name in given.items()]
    export = read_export(arguments.file, needed, arguments.encoding, arguments.delimiter)
    sheet, columns = export.sheet, _columns(export.sheet, arguments)
    speakers, texts = sheet.cells(columns["speaker"]), sheet.cells(columns["text"])
    times, channels = np.full(len(texts), np.nan), [""] * len(texts)
    if "time" in columns:
        times = _times(sheet, columns["time"], arguments)
    if "channel" in columns:
        channels = sheet.cells(columns["channel"])

    order = _oldest_first(times, channels, arguments.newest_first)
    rows = [{"speaker": speakers[k], "text": texts[k], "time": times[k]} for k in order]
    threads = np.empty(len(rows), np.int64)
    threads[order] = load_chat_model().predict(rows, groups=[f"#{channels[k]}" for k in order])

    name = unused_name("thread", (each.partition(".")[0] for each in sheet.header))
    data = export.with_column(name, threads.tolist(), arguments.output, not arguments.no_escape)
    write_output(data, arguments.output)
    if not arguments.quiet:
        used = ", ".join(f"{role} {column!r}" for role, column in columns.items())
        counts = f"{len(rows):,} messages in {len(np.unique(threads)):,} threads"
        print(f"{counts}, in the column {name!r}; read {used}", file=sys.stderr)
