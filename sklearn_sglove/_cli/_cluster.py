"""The command cluster."""

import sys
from argparse import Namespace
from typing import Any

from sklearn_sglove import metrics, pairs
from sklearn_sglove._cli import _arguments
from sklearn_sglove._cli._cells import Column, as_labels, as_text, convert
from sklearn_sglove._cli._console import verbosity, write_output
from sklearn_sglove._cli._piped import InputName
from sklearn_sglove._cli._sheets import Sheet, copy_bytes, read_sheet
from sklearn_sglove._cli._tables import unused_name
from sklearn_sglove._files import check_writable
from sklearn_sglove._headers import key_of
from sklearn_sglove.linking import LeftLinkClusterer


def add_command(commands: Any) -> None:
    """Add the command."""
    parser = _arguments.add_command(
        commands,
        "cluster",
        "learn from a labelled CSV file, and add a column of clusters to another",
        "labelled.csv new.csv --label customer --ignore id -o clustered.csv",
        "labelled.csv new.csv --label customer --candidates phone postcode -o clustered.csv",
        "threads.csv chat.csv --label thread --group channel --window 100",
    )
    parser.set_defaults(run=_cluster)
    add = parser.add_argument
    columns: dict[str, Any] = {"nargs": "+", "default": [], "metavar": "COLUMN"}
    add("labelled", type=InputName, help="rows with known clusters; an empty label means unknown")
    add("new", type=InputName, help="the rows to cluster, with the same columns")
    add("--label", required=True, metavar="COLUMN", help="the known clusters")
    add(
        "-o",
        "--output",
        type=_arguments.output_name,
        help="the file to write (default: standard output)",
    )
    add("--group", metavar="COLUMN", help="cluster the rows of each value apart")
    add("--ignore", **columns, help="columns not to compare, such as row numbers")
    add("--text", **columns, help="columns to compare as text, whatever they look like")
    add("--candidates", **columns, help="compare only rows that agree on one of these")
    add("--window", type=_arguments.positive, help="compare with this many earlier rows")
    add("--hidden-units", type=int, default=0, help="to learn interactions (default: 0)")
    _arguments.add_delimiter(parser)
    _arguments.add_spellings(parser)
    _arguments.add_no_escape(parser)
    _arguments.add_fit_options(parser)


def _read(arguments: Namespace) -> tuple[Sheet, Sheet, list[str]]:
    """Return the two tables, and the names of the columns that the model sees."""
    options = arguments.encoding, arguments.delimiter
    labelled = read_sheet(arguments.labelled, [arguments.label], 2, *options)
    left_out = set(map(labelled.find, [arguments.label, *arguments.ignore]))
    names = [name for k, name in enumerate(labelled.header) if name and k not in left_out]
    if not set(map(key_of, names)) - {key_of(arguments.group or "")}:
        raise ValueError(f"{labelled.path} has no column left to compare.")
    return labelled, read_sheet(arguments.new, names, len(names), *options), names


def _records(sheets: list[Sheet], names: list[str], arguments: Namespace) -> list[list[Any]]:
    """Return each sheet's rows as dicts of numbers, times, strings and None."""
    textual = {sheets[0].find(name) for name in [*arguments.text, arguments.group] if name}
    converted = []
    for name in names:
        columns = [Column(s.path, name, s.cells(name), s.lines, s.delimiter) for s in sheets]
        if sheets[0].find(name) in textual:
            converted.append([as_text(column.cells) for column in columns])
        else:
            converted.append(convert(columns, arguments.decimal, arguments.dates))
    return [
        [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
        for columns in zip(*converted, strict=True)
    ]


def _cluster(arguments: Namespace) -> None:
    known: Any
    if arguments.output:
        check_writable(arguments.output, inputs=[arguments.labelled, arguments.new])
    labelled, new, names = _read(arguments)
    X, X_new = _records([labelled, new], names, arguments)
    group, *keys = (
        name and labelled.header[labelled.find(name)]
        for name in [arguments.group, *arguments.candidates]
    )
    model = LeftLinkClusterer(
        window=arguments.window,
        candidates=[pairs.Same(name) for name in keys],
        hidden_units=arguments.hidden_units,
        group_column=group,
        n_jobs=arguments.jobs,
        random_state=arguments.seed,
        verbose=verbosity(arguments),
    ).fit(X, as_labels(labelled.cells(arguments.label)))
    labels = model.predict(X_new) if group else model.cluster(X_new)

    header, path = [*new.header, unused_name("cluster", new.header)], arguments.output or None
    rows = ([*row, str(label)] for row, label in zip(new.rows, labels, strict=True))
    write_output(copy_bytes([header, *rows], new, path, not arguments.no_escape), path)
    if not arguments.quiet:
        summary = f"{len(labels):,} rows in {len(set(labels)):,} clusters"
        if new.has(arguments.label) and any(known := as_labels(new.cells(arguments.label))):
            score = metrics.conll_f1_score(known, labels, groups=group and new.cells(group))
            summary += f"; CoNLL F1 {score:.3f} against the column {arguments.label!r}"
        print(summary, file=sys.stderr)
