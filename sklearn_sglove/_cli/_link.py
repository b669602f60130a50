"""The command link."""

import os
import sys
from argparse import Namespace
from contextlib import nullcontext
from itertools import chain
from typing import Any

import numpy as np

from sklearn_sglove._cli import _arguments, _layout
from sklearn_sglove._cli._answers import contradiction, known_pairs, read_answers
from sklearn_sglove._cli._console import verbosity, write_output
from sklearn_sglove._cli._ids import format_ids, prefix_for, read_ids
from sklearn_sglove._cli._layout import Layout
from sklearn_sglove._cli._link_state import LinkState
from sklearn_sglove._cli._lock import locked
from sklearn_sglove._cli._piped import InputName
from sklearn_sglove._cli._records import (
    Records,
    fit_model,
    origins,
    read_inputs,
    read_records,
    row_keys,
    source_names,
)
from sklearn_sglove._cli._sheets import Sheet
from sklearn_sglove._cli._tables import Added, format_output, names_parquet
from sklearn_sglove._files import check_writable
from sklearn_sglove._tables import parquet_library


def add_command(commands: Any) -> None:
    """Add the command."""
    parser = _arguments.add_command(
        commands,
        "link",
        "find the rows that describe the same thing, in one table or several, with no labels",
        "customers.csv --ignore id -o linked.csv",
        "ours.csv theirs.parquet --pairs answers.csv -o linked.parquet",
        "today.csv --state customers.sglove -o linked.csv",
    )
    parser.set_defaults(run=_run)
    _layout.add_options(parser)
    add = parser.add_argument
    add(
        "-o",
        "--output",
        type=_arguments.output_name,
        help="CSV, or Parquet for .parquet (default: standard output)",
    )
    add("--pairs", type=InputName, metavar="FILE", help="answers, as 'sglove label' writes them")
    add(
        "--state",
        type=_arguments.file_name,
        metavar="FILE",
        help="keeps the model and the ids from one run to the next",
    )
    _arguments.add_no_escape(parser)
    add("-q", "--quiet", action="store_true", help="show no progress")


def _run(arguments: Namespace) -> None:
    for option in "output", "pairs", "state", "label", "source":
        if getattr(arguments, option) == "":  # As from a shell variable that is not set.
            raise ValueError(f"--{option} is empty. Give it a name.")
    inputs = list(filter(None, [*arguments.files, arguments.pairs]))
    state = arguments.state and check_writable(arguments.state, inputs)
    if arguments.output:
        check_writable(arguments.output, [*inputs, state] if state else inputs)
    if names_parquet(arguments.output):
        parquet_library(arguments.output)
    with locked(state) if state else nullcontext():
        _link(arguments)


def _link(arguments: Namespace) -> None:
    path = arguments.state
    state = LinkState.load(path) if path and os.path.exists(path) else None
    inputs = read_inputs(arguments, state.layout if state else None)
    sheets = [sheet for sheet, _ in inputs]
    if state:
        n_before = state.stream.n_rows
        ids, confidence = _go_on(state, sheets, arguments)
        layout, prefix = state.layout, state.prefix
    else:
        n_before, layout = 0, Layout.of(sheets, arguments)
        records = read_records(sheets, layout, source_names(sheets, arguments))
        prefix = prefix_for(layout)
        state, ids, confidence = _begin(layout, records, arguments)

    added: Added = {}
    if layout.by_file or sheets[1:]:
        added["source_file"] = str, list(chain.from_iterable(origins(sheets, arguments)))
    labels = read_ids(ids, "")
    is_numeric = not prefix and all(isinstance(label, int) for label in labels)
    added["cluster"] = (int, labels) if is_numeric else (str, ids)
    added["confidence"] = float, confidence.round(3).tolist()
    data = format_output(inputs, added, arguments.output, escape=not arguments.no_escape)
    # The state goes first, so that no id is shown and then forgotten. A repeat finds the rows.
    if state:
        state.save(path)
    write_output(data, arguments.output or None)
    if not arguments.quiet:
        summary = f"{len(ids):,} rows in {len(set(ids)):,} clusters"
        if state:
            n_rows = state.stream.n_rows
            summary += f"; {n_rows - n_before:,} are new, and {path} holds {n_rows:,}"
        print(summary, file=sys.stderr)


def _begin(
    layout: Layout, records: Records, arguments: Namespace
) -> tuple[LinkState | None, list[str], np.ndarray]:
    """Cluster the rows as a whole. Return the state if one is wanted, the ids and confidences."""
    prefix, answers = prefix_for(layout), []
    if arguments.pairs:
        keys = row_keys(records.rows, with_source=bool(layout.source))
        answers = read_answers(arguments.pairs, arguments.encoding, layout, keys)
        if fault := contradiction(answers, records.ids):
            raise ValueError(fault)
    params = {"n_jobs": arguments.jobs, "verbose": verbosity(arguments)}
    given = read_ids(records.ids, prefix)
    model = fit_model(records.rows, given, known_pairs(answers), layout, **params)
    if not arguments.state:
        ids = format_ids(model.labels_.tolist(), model.cluster_names_, prefix)
        return None, ids, vars(model)["confidence_"]
    state = LinkState(layout, records, model)
    return state, state.ids(), state.confidence


def _go_on(
    state: LinkState, sheets: list[Sheet], arguments: Namespace
) -> tuple[list[str], np.ndarray]:
    """Bring the state up to date, and return the ids and confidences of the files' rows."""
    layout, sources = state.layout.continued(sheets, arguments), source_names(sheets, arguments)
    if layout.by_file and not arguments.names:
        known = sorted(set(state.cells[-1]))
        for sheet, source in zip(sheets, sources, strict=True):
            if unknown := set(source).difference(known):
                raise ValueError(
                    f"{sheet.path}: {min(unknown)!r} is none of the sources {known} in "
                    f"{arguments.state}. Say with --names which source each file is; another name "
                    "there adds a source."
                )
    records, before = read_records(sheets, layout, sources), state.ids()
    positions, keys = state.locate(records)
    answers = arguments.pairs and read_answers(arguments.pairs, arguments.encoding, layout, keys)
    state.warn_of_respelling(keys)
    has_id = state.update(records, positions, keys, layout.label)
    if answers:
        state.follow(answers, has_id, len(before))
    state.warn_of_changes(before)
    ids = state.ids()
    return [ids[position] for position in positions.tolist()], state.confidence[positions]
