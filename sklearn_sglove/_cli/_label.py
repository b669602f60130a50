"""The command label."""

import shutil
import sys
import textwrap
import unicodedata
from argparse import Namespace
from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import Any

from sklearn_sglove._cli import _arguments, _layout
from sklearn_sglove._cli._answers import (
    Answer,
    AnswerWriter,
    contradiction,
    known_pairs,
    read_answers,
)
from sklearn_sglove._cli._console import show
from sklearn_sglove._cli._layout import Layout
from sklearn_sglove._cli._records import (
    Row,
    fit_model,
    read_inputs,
    read_records,
    row_keys,
    source_names,
)
from sklearn_sglove._files import check_writable
from sklearn_sglove.linking import RecordLinker

_ROUND = 10
_REPLIES = {reply: word for word in ("yes", "no", "unsure", "finish") for reply in (word, word[0])}


def add_command(commands: Any) -> None:
    """Add the command."""
    parser = _arguments.add_command(
        commands,
        "label",
        "answer the questions that help 'sglove link' most",
        "customers.csv --ignore id --pairs answers.csv",
    )
    parser.set_defaults(run=_label)
    _layout.add_options(parser)
    parser.add_argument(
        "--pairs",
        required=True,
        type=_arguments.file_name,
        metavar="FILE",
        help="the answers, to add to",
    )


def _label(arguments: Namespace) -> None:
    path = arguments.pairs
    check_writable(path, arguments.files)
    if "standard input" in map(arguments.as_given, arguments.files):
        raise ValueError("Your answers come from standard input, so the table must be a file.")
    sheets = [sheet for sheet, _ in read_inputs(arguments)]
    layout = Layout.of(sheets, arguments)
    rows, ids, _ = read_records(sheets, layout, source_names(sheets, arguments))
    keys = row_keys(rows, with_source=bool(layout.source))
    writer, n_given = AnswerWriter(path, arguments.encoding, layout), 0
    try:
        while True:
            answers = read_answers(path, arguments.encoding, layout, keys, strict=False)
            if fault := contradiction(answers, ids):
                raise ValueError(fault)
            print("Learning...", file=sys.stderr)
            model = fit_model(rows, ids, known_pairs(answers), layout, n_jobs=arguments.jobs)
            n_before = n_given
            for a, b in islice(_open_questions(model, answers, keys, ids), _ROUND):
                show(f"\nQuestion {n_given + 1}\n{side_by_side(layout.names, rows[a], rows[b])}\n")
                if (word := _ask()) == "finish":
                    return
                writer.append(word, rows[a], rows[b])
                answers.append(Answer(a, b, {"yes": True, "no": False}.get(word), path))
                n_given += 1
            if n_given == n_before:
                print("No question is left.", file=sys.stderr)
                return
    finally:
        print(f"\nAdded {n_given} answer(s) to {path}.", file=sys.stderr)


def _open_questions(
    model: RecordLinker, answers: list[Answer], keys: list[Row], ids: list[str | None]
) -> Iterator[tuple[int, int]]:
    """Yield the pairs that `answers`, which grows meanwhile, neither holds nor settles."""
    # The model is not told of "unsure", nor that copies of a row make one question.
    n = _ROUND
    while True:
        pairs = model.questions(n).tolist()
        for a, b in pairs:
            if any({keys[a], keys[b]} == {keys[x], keys[y]} for x, y, _, _ in answers):
                continue
            trials = ([*answers, Answer(a, b, same, "")] for same in (True, False))
            if not any(contradiction(trial, ids) for trial in trials):
                yield a, b
        if len(pairs) < n:
            return
        n *= 4


def _ask() -> str:
    while True:
        show("The same? (y)es, (n)o, (u)nsure, (f)inish: ")
        line = sys.stdin.readline() if sys.stdin else ""
        if word := _REPLIES.get(line.strip().lower() if line else "f"):
            return word


def side_by_side(names: list[str], left: Row, right: Row) -> str:
    """Return two rows as columns that fit the terminal. A star marks the cells that differ."""
    names, first, second = (list(map(_harmless, cells)) for cells in (names, left, right))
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


def _harmless(cell: str) -> str:
    """Spell out the characters that could move the cursor, or hide or reorder text."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in cell)


def _wrapped(cell: str, room: int) -> list[str]:
    width = room * len(cell) // _width(cell) if cell else room
    return textwrap.wrap(cell, width, max_lines=12, placeholder="...")


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)
