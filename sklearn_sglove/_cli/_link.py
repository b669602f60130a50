"""The commands link and label."""

import os
import shutil
import sys
import textwrap
import unicodedata
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from sklearn_sglove._cli import _arguments
from sklearn_sglove._cli._console import InputName, printable, say, show, verbosity, write_output
from sklearn_sglove._files import check_writable
from sklearn_sglove._tables import TableFile, check_format, read_table, table_bytes
from sklearn_sglove.linking import (
    AnswerFile,
    FileAnswer,
    Layout,
    LinkOptions,
    LinkState,
    RecordLinker,
    Records,
    fit_linker,
    link_first,
    open_questions,
)

_QUESTIONS_PER_FIT = 10
_REPLIES = {reply: word for word in ("yes", "no", "unsure", "finish") for reply in (word, word[0])}


def add_commands(commands: Any) -> None:
    """Add the two commands."""
    parser = _arguments.add_command(
        commands,
        "link",
        "find the rows that describe the same thing, in one table or several, with no labels",
        "customers.csv --ignore id -o linked.csv",
        "ours.xlsx theirs.parquet --pairs answers.csv -o linked.xlsx",
        "today.csv --state customers.sglove -o linked.csv",
    )
    parser.set_defaults(run=_link)
    _add_shared_options(parser)
    _arguments.add_table_output(parser)
    add = parser.add_argument
    kept: dict[str, Any] = {"type": _arguments.file_name, "metavar": "FILE"}
    add("--pairs", type=InputName, metavar="FILE", help="answers, as 'sglove label' writes them")
    add("--state", **kept, help="keeps the model and the ids from one run to the next")
    add("-q", "--quiet", action="store_true", help="show no progress")

    parser = _arguments.add_command(
        commands,
        "label",
        "answer the questions that help 'sglove link' most",
        "customers.csv --ignore id --pairs answers.csv",
    )
    parser.set_defaults(run=_label)
    _add_shared_options(parser)
    parser.add_argument("--pairs", required=True, **kept, help="the answers, to add to")


def _add_shared_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    add("files", nargs="+", type=InputName, metavar="FILE", help="tables, one for each source")
    add("--ignore", **several, metavar="COLUMN", help="columns not to compare, such as row numbers")
    add("--label", metavar="COLUMN", help="your own ids, to keep; an empty cell means unknown")
    sources = parser.add_mutually_exclusive_group().add_argument
    sources("--source", metavar="COLUMN", help="the column that says where a row came from")
    sources("--names", **several, metavar="NAME", help="each file's source (default: its name)")
    add("--duplicates-within", action="store_true", help="a source may hold duplicates of its own")
    default = RecordLinker().threshold
    add("--threshold", type=_probability, help=f"higher joins less (default: {default})")
    _arguments.add_table_options(parser)
    add("--jobs", type=_arguments.positive, help="threads (default: all cores)")


def _probability(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < 1:
            return float(text)
    raise ArgumentTypeError(f"{text!r} is not a number between 0 and 1")


def _read(arguments: Namespace, known: Sequence[str] = ()) -> tuple[list[TableFile], LinkOptions]:
    """Read the files, whose `known` columns help to find their headers."""
    files = arguments.files
    if len(set(map(os.path.realpath, files))) < len(files):
        raise ValueError("A file is named twice. Name each once.")
    if arguments.names and len(arguments.names) != len(files):
        raise ValueError(f"--names needs one name for each of the {len(files)} files.")
    expected = known or ([arguments.source] if arguments.source else [])
    tables = [read_table(file, expected, arguments.encoding, arguments.delimiter) for file in files]
    for table in tables:
        table.path = arguments.as_given(table.path)
    return tables, LinkOptions(*(getattr(arguments, name) for name in LinkOptions._fields))


@contextmanager
def _locked(state: Path) -> Iterator[None]:
    # The state itself gets replaced, so the lock is on a file beside it.
    lock = FileLock(state.with_name(f".{state.name[:200]}.lock"))
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        say(f"sglove: waiting for another run on {state.name}")
        held = lock.acquire()
    with held:
        yield


def _link(arguments: Namespace) -> None:
    for option in "pairs", "state", "label", "source":
        if getattr(arguments, option) == "":  # As from a shell variable that is not set.
            raise ValueError(f"--{option} is empty. Give it a name.")
    path, inputs = arguments.state, [*arguments.files, arguments.pairs]
    _arguments.check_table_output(arguments, [*inputs, path])
    answers = AnswerFile(arguments.pairs, arguments.encoding) if arguments.pairs else None
    with _locked(check_writable(path, filter(None, inputs))) if path else nullcontext():
        state = LinkState.load(path) if path and os.path.exists(path) else None
        n_before = state.stream.n_rows if state else 0
        tables, options = _read(arguments, state.layout.columns if state else ())
        if state:
            added = state.link(tables, options, answers, path)
        else:
            params = {"n_jobs": arguments.jobs, "verbose": verbosity(arguments)}
            added, state = link_first(tables, options, answers, keep_state=bool(path), **params)
        data = table_bytes(tables, added, arguments.output, escape=not arguments.no_escape)
        # The state goes first, so that no id is shown and then forgotten. A repeat finds the rows.
        if state:
            state.save(path)
        write_output(data, arguments.output)
    if not arguments.quiet:
        summary = f"{len(added['cluster']):,} rows in {len(set(added['cluster'])):,} clusters"
        if state:
            n_rows = state.stream.n_rows
            summary += f"; {n_rows - n_before:,} are new, and {path} holds {n_rows:,}"
        say(summary)


def _label(arguments: Namespace) -> None:
    path = arguments.pairs
    check_writable(path, arguments.files)
    check_format(path)
    if "standard input" in map(arguments.as_given, arguments.files):
        raise ValueError("Your answers come from standard input, so the table must be a file.")
    tables, options = _read(arguments)
    records = Records(tables, Layout.of(tables, options), options)
    layout, rows = records.layout, records.rows
    file, n_given = AnswerFile(path, arguments.encoding), 0
    file.add(layout, [])
    try:
        while True:
            answers, n_before = file.read(records, records.keys, strict=False), n_given
            say("Learning...")
            model = fit_linker(records, answers, n_jobs=arguments.jobs)
            for a, b in islice(open_questions(model, records, answers), _QUESTIONS_PER_FIT):
                show(f"\nQuestion {n_given + 1}\n{_side_by_side(layout.names, rows[a], rows[b])}\n")
                if (word := _ask()) == "finish":
                    return
                file.add(layout, [(word, rows[a], rows[b])])
                answers.append(FileAnswer(a, b, {"yes": True, "no": False}.get(word), path))
                n_given += 1
            if n_given == n_before:
                say("No question is left.")
                return
    finally:
        say("")
        say(f"Added {n_given} answer(s) to {path}.")


def _ask() -> str:
    while True:
        show("The same? (y)es, (n)o, (u)nsure, (f)inish: ")
        line = sys.stdin.readline() if sys.stdin else ""
        if word := _REPLIES.get(line.strip().lower() if line else "f"):
            return word


def _side_by_side(names: list[str], left: Sequence[str], right: Sequence[str]) -> str:
    """Return two rows as columns that fit the terminal. A star marks the cells that differ."""
    names, first, second = (list(map(printable, cells)) for cells in (names, left, right))
    margin = min(max(map(len, names)), 24)
    room = max((shutil.get_terminal_size().columns - margin - 8) // 2, 10)
    width = min(max(map(_width, first)), room)
    lines = []
    for name, a, b in zip(names, first, second, strict=True):
        mark = " " if a == b else "*"
        parts = textwrap.wrap(name, margin), _wrapped(a, room), _wrapped(b, room)
        for title, x, y in zip_longest(*parts, fillvalue=""):
            lines.append(f"{mark} {title:{margin}}  {x}{' ' * (width - _width(x))} | {y}".rstrip())
            mark = " "
    return "\n".join(lines)


def _wrapped(cell: str, room: int) -> list[str]:
    width = room * len(cell) // _width(cell) if cell else room
    return textwrap.wrap(cell, width, max_lines=12, placeholder="...")


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)
