"""The commands link and label."""

import os
import shutil
import sys
import textwrap
import unicodedata
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from sklearn_sglove._cli import _arguments
from sklearn_sglove._cli._console import InputName, printable, say, show, verbosity, write_output
from sklearn_sglove._files import check_writable
from sklearn_sglove._tables import Added, TableFile, check_format, read_table, table_bytes
from sklearn_sglove.linking import (
    AnswerFile,
    Changes,
    FileAnswer,
    Layout,
    LinkOptions,
    LinkState,
    RecordLinker,
    Records,
    fit_records,
    link_first,
    link_later,
    link_parquet,
    open_questions,
)

_QUESTIONS_PER_FIT = 10
_MORE_OUTPUTS = "consolidated", "matches", "report"
_REPLIES = {reply: word for word in ("yes", "no", "unsure", "finish") for reply in (word, word[0])}
_NOT_ON_A_CLUSTER = (
    *("state", "full", "erase", "retrain", "against", "label", "names", "rename", *_MORE_OUTPUTS),
    *("delimiter", "decimal", "dates", "jobs"),
)


def add_commands(commands: Any) -> None:
    """Add the two commands."""
    parser = _arguments.add_command(
        commands,
        "link",
        "customers.csv --ignore id -o linked.csv",
        "ours.xlsx theirs.parquet --pairs answers.csv -o linked.xlsx",
        "orders.csv --against suppliers.csv --rename vendor=name -o joined.csv",
        "customers.csv --key id --full --state customers.sglove --report review.html -o linked.csv",
    )
    parser.set_defaults(run=_link)
    _add_shared_options(parser, n_files="*")
    _arguments.add_table_output(parser)
    add = parser.add_argument
    kept: dict[str, Any] = {"type": _arguments.file_name, "metavar": "FILE"}
    add("--pairs", type=InputName, metavar="FILE", help="answers, as 'sglove label' writes them")
    add("--consolidated", **kept, help="also write one row for each cluster")
    add("--matches", **kept, help="also write the likely pairs, with each column's evidence")
    add("--report", **kept, help="also write a web page on which to review the clusters")
    add("-q", "--quiet", action="store_true", help="show no progress")
    add("--scheduler", metavar="ADDRESS", help="link one Parquet table on this Dask cluster")
    add = parser.add_argument_group("day after day").add_argument
    add("--state", **kept, help="keeps the model and the ids from one run to the next")
    add("--full", action="store_true", help="the files are whole, so erase the rows that are gone")
    add("--erase", type=InputName, metavar="FILE", help="the keys of rows to erase")
    add("--retrain", action="store_true", help="learn a new model, and keep every id")

    parser = _arguments.add_command(
        commands,
        "label",
        "customers.csv --ignore id --pairs answers.csv",
    )
    parser.set_defaults(run=_label, state=None, full=False, erase=None, retrain=False)
    _add_shared_options(parser, n_files="+")
    parser.add_argument("--pairs", required=True, **kept, help="the answers, to add to")


def _add_shared_options(parser: ArgumentParser, n_files: str) -> None:
    add = parser.add_argument
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    add("files", nargs=n_files, type=InputName, metavar="FILE", help="tables, one for each source")
    add("--ignore", **several, metavar="COLUMN", help="columns not to compare, such as row numbers")
    add("--label", metavar="COLUMN", help="your own ids, to keep; an empty cell means unknown")
    add("--key", metavar="COLUMN", help="what names each row for good, such as its number")
    add("--rename", **several, type=_renaming, metavar="OLD=NEW", help="new names for columns")
    add("--must-agree", **several, metavar="COLUMN", help="never join rows that differ in these")
    sources = parser.add_mutually_exclusive_group().add_argument
    sources("--source", metavar="COLUMN", help="the column that says where a row came from")
    sources("--names", **several, metavar="NAME", help="each file's source (default: its name)")
    sources("--against", type=InputName, metavar="FILE", help="a clean list to look the rows up in")
    add(
        "--duplicates-within",
        action=BooleanOptionalAction,
        help="whether a source has duplicates of its own (default: found out for each file)",
    )
    default = RecordLinker().threshold
    add("--threshold", type=_probability, help=f"higher joins less (default: {default})")
    _arguments.add_table_options(parser)
    add("--jobs", type=_arguments.positive, help="threads (default: all cores)")


def _probability(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < 1:
            return float(text)
    raise ArgumentTypeError(f"{text!r} is not a number between 0 and 1")


def _renaming(text: str) -> tuple[str, str]:
    old, _, new = map(str.strip, text.partition("="))
    if not old or not new:
        raise ArgumentTypeError(f"{text!r} is not of the form OLD=NEW")
    return old, new


def _read(arguments: Namespace, known: Sequence[str] = ()) -> tuple[list[TableFile], LinkOptions]:
    """Read the files, whose `known` columns help to find their headers."""
    files = [*arguments.files, *filter(None, [arguments.against])]
    if len(set(map(os.path.realpath, files))) < len(files):
        raise ValueError("A file is named twice. Name each once.")
    if arguments.names and len(arguments.names) != len(files):
        raise ValueError(f"--names needs one name for each of the {len(files)} files.")
    expected = known or ([arguments.source] if arguments.source else [])
    tables = [read_table(file, expected, arguments.encoding, arguments.delimiter) for file in files]
    for table in tables:
        table.path = arguments.as_given(table.path)
    return tables, _options(arguments)


def _options(arguments: Namespace) -> LinkOptions:
    return LinkOptions(*(getattr(arguments, name) for name in LinkOptions._fields))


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


def _check_link_options(arguments: Namespace) -> None:
    """Refuse what cannot work, before any work is done."""
    state = arguments.state
    if arguments.against and (state or arguments.duplicates_within is not None):
        raise ValueError("--against goes with neither --state nor --duplicates-within.")
    for option in "full", "erase", "retrain":
        if getattr(arguments, option) and not state:
            raise ValueError(f"--{option} changes a state, so it needs --state.")
    has_state = state and os.path.exists(state)
    if arguments.erase and not has_state:
        raise ValueError(f"There is no state {state} to erase rows from.")
    if not arguments.files and (arguments.full or not has_state):
        raise ValueError("Name a file to link.")
    if arguments.output and not arguments.files:
        raise ValueError("No file is named, so there are no rows for --output.")
    taken = [*arguments.files, arguments.against, arguments.pairs, arguments.erase]
    taken = list(filter(None, taken))
    if state:
        check_writable(state, taken)
        taken.append(state)
    _arguments.check_table_output(arguments, taken)
    outputs = [path for name in ("output", *_MORE_OUTPUTS) if (path := getattr(arguments, name))]
    if len(set(map(os.path.realpath, outputs))) < len(outputs):
        raise ValueError("Two outputs have one name. Give each its own.")
    for path in outputs:
        check_writable(path, taken)
        check_format(path)


def _link_on_cluster(arguments: Namespace) -> None:
    for option in _NOT_ON_A_CLUSTER:
        if getattr(arguments, option):
            raise ValueError(f"--{option} is not offered with --scheduler.")
    if not arguments.scheduler:  # As from a shell variable that is not set.
        raise ValueError("--scheduler is empty. Give it an address.")
    if len(arguments.files) != 1 or not (arguments.files[0] and arguments.output):
        raise ValueError("--scheduler takes one Parquet file or folder, and a folder after -o.")
    try:
        import dask.dataframe  # noqa: F401
        from distributed import Client
    except ImportError:
        raise ValueError(
            '--scheduler needs Dask: pip install "dask[dataframe,distributed]"'
        ) from None
    answers = AnswerFile(arguments.pairs, arguments.encoding) if arguments.pairs else None
    # The workers have working folders of their own.
    path, output = (
        name if "://" in name else os.path.abspath(name)
        for name in (*arguments.files, arguments.output)
    )
    with Client(arguments.scheduler):
        n_rows = link_parquet(path, output, _options(arguments), answers)
    if not arguments.quiet:
        say(f"{n_rows:,} rows in {arguments.output}")


def _link(arguments: Namespace) -> None:
    for option in "pairs", "state", "label", "source", "key", "erase", "against", *_MORE_OUTPUTS:
        if getattr(arguments, option) == "":  # As from a shell variable that is not set.
            raise ValueError(f"--{option} is empty. Give it a name.")
    if arguments.scheduler is not None:
        return _link_on_cluster(arguments)
    _check_link_options(arguments)
    path, params = arguments.state, {"n_jobs": arguments.jobs, "verbose": verbosity(arguments)}
    answers = AnswerFile(arguments.pairs, arguments.encoding) if arguments.pairs else None
    with _locked(check_writable(path)) if path else nullcontext():
        state = LinkState.load(path) if path and os.path.exists(path) else None
        tables, options = _read(arguments, state.layout.columns if state else ())
        if state:
            result, changes = link_later(state, tables, options, answers, **params)
        else:
            layout, tables = Layout.of(tables, options)
            records = Records(tables, layout, options)
            result, model = link_first(records, answers, **params)
            state, changes = LinkState(records, model) if path else None, None

        def as_bytes(output: tuple[list[TableFile], Added], path: str | None) -> bytes:
            return table_bytes(*output, path, escape=not arguments.no_escape)

        rows, files = result.rows(options), {}
        if arguments.consolidated:
            files[arguments.consolidated] = as_bytes(result.consolidated(), arguments.consolidated)
        if arguments.matches:
            files[arguments.matches] = as_bytes(result.matches(), arguments.matches)
        if arguments.report:
            files[arguments.report] = result.report().html.encode()
        if arguments.files:
            files[arguments.output] = as_bytes(rows, arguments.output)
        # Only the old state knows which rows some answers are about, so it must outlast them.
        if answers and changes and changes.revision:
            answers.change(result.records.layout, changes.revision)
        # The state goes before the outputs, so that no id is shown and then forgotten.
        if state:
            state.save(path)
        for name, data in files.items():
            write_output(data, name)
    if not arguments.quiet:
        say(_summary(rows[1]["cluster"], state, changes, path))


def _summary(clusters: Any, state: LinkState | None, changes: Changes | None, path: str) -> str:
    parts = [f"{len(clusters):,} rows in {len(set(clusters)):,} clusters"] * bool(len(clusters))
    if state:
        new, edited, erased = changes[:3] if changes else (len(clusters), 0, 0)
        counts = f"{new:,} are new" + f", {edited:,} edited" * bool(edited)
        counts += f", {erased:,} erased" * bool(erased)
        parts.append(f"{counts}, and {path} holds {state.is_live.sum():,}")
    return "; ".join(parts)


def _label(arguments: Namespace) -> None:
    path = arguments.pairs
    check_writable(path, filter(None, [*arguments.files, arguments.against]))
    check_format(path)
    if "standard input" in map(arguments.as_given, arguments.files):
        raise ValueError("Your answers come from standard input, so the table must be a file.")
    tables, options = _read(arguments)
    layout, tables = Layout.of(tables, options)
    records = Records(tables, layout, options)
    file, n_given = AnswerFile(path, arguments.encoding), 0
    file.add(layout, [])
    try:
        while True:
            answers, n_before = file.read(records), n_given
            say("Learning...")
            model = fit_records(records, answers, n_jobs=arguments.jobs)
            for a, b in islice(open_questions(model, records, answers), _QUESTIONS_PER_FIT):
                rows = records.shown_row(a), records.shown_row(b)
                show(f"\nQuestion {n_given + 1}\n{_side_by_side(layout.all_names, *rows)}\n")
                if (word := _ask()) == "finish":
                    return
                file.add(layout, [(word, *rows)])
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
