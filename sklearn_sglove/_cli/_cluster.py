"""The command cluster."""

from argparse import Namespace
from itertools import chain
from typing import Any

from sklearn_sglove import metrics, pairs
from sklearn_sglove._cli import _arguments
from sklearn_sglove._cli._console import InputName, say, verbosity, write_output
from sklearn_sglove._runtime import warn
from sklearn_sglove._tables import (
    Ambiguous,
    ColumnFormat,
    TableFile,
    column_parts,
    map_cells,
    read_table,
    table_bytes,
)
from sklearn_sglove.linking import LeftLinkClusterer

# The kinds of column that the model compares as quantities.
_MEASURED = {"integer": "numbers", "number": "numbers", "date": "dates", "clock": "times"}


def add_commands(commands: Any) -> None:
    """Add the command."""
    parser = _arguments.add_command(
        commands,
        "cluster",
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
    _arguments.add_table_output(parser)
    add("--group", metavar="COLUMN", help="cluster the rows of each value apart")
    add("--ignore", **columns, help="columns not to compare, such as row numbers")
    add("--text", **columns, help="columns to compare as text, whatever they look like")
    add("--candidates", **columns, help="compare only rows that agree on one of these")
    add("--window", type=_arguments.positive, help="compare with this many earlier rows")
    add("--hidden-units", type=int, default=0, help="to learn interactions (default: 0)")
    _arguments.add_table_options(parser)
    _arguments.add_fit_options(parser)


def _read(path: str, expected: list[str], arguments: Namespace) -> TableFile:
    table = read_table(path, expected, arguments.encoding, arguments.delimiter)
    if not table.n_rows:
        raise ValueError(f"{path} has no rows under its header.")
    return table


def _column(tables: list[TableFile], name: str, arguments: Namespace) -> list[list[Any]]:
    """Return one column of each file: as numbers or times if all cells are such, or as text."""
    shared, parts = column_parts(tables, name, arguments.decimal, arguments.dates)
    parsed = [map_cells(part.format.parse, part.values) for part in parts]
    if shared.kind in _MEASURED and not any(isinstance(cell, str) for cell in chain(*parsed)):
        return parsed
    for table, cells in zip(tables, parsed, strict=True):
        table.warn_of_ambiguity(name, cells)
    own = [_MEASURED.get(ColumnFormat.infer(part.values).kind) for part in parts]
    if usual := _MEASURED.get(shared.kind) or (shared.kind == "mixed" and (own[0] or own[1])):
        _warn_of_strays(tables, name, parsed, usual)
    spelled = (map_cells(part.format.spell, part.values) for part in parts)
    return [[str(text) or None for text in texts] for texts in spelled]


def _warn_of_strays(
    tables: list[TableFile], name: str, parsed: list[list[Any]], usual: str
) -> None:
    """Name the first cell that keeps a column from being compared as numbers or times."""
    for table, cells in zip(tables, parsed, strict=True):
        for row, cell in enumerate(cells):
            is_odd = isinstance(cell, str) or isinstance(cell, int | float) != (usual == "numbers")
            if is_odd and cell is not None and not isinstance(cell, Ambiguous):
                warn(
                    f"{table.place(row)}: {table.texts(name)[row]!r} is unlike the {usual} in the "
                    f"column {name!r}, so all of it is compared as text. Correct the cell, or name "
                    "the column after --text."
                )
                return


def _cluster(arguments: Namespace) -> None:
    _arguments.check_table_output(arguments, [arguments.labelled, arguments.new])
    label = arguments.label
    expected = [label, *arguments.ignore, *arguments.text, *arguments.candidates]
    labelled = _read(arguments.labelled, expected, arguments)
    left_out = set(map(labelled.name_of, [label, *arguments.ignore]))
    names = [name for name in labelled.header if name and name not in left_out]
    group = arguments.group and labelled.name_of(arguments.group)
    if not set(names) - {group}:
        raise ValueError(f"{labelled.path} has no column left to compare.")
    new = _read(arguments.new, names, arguments)
    tables, textual = [labelled, new], {group, *map(labelled.name_of, arguments.text)}
    columns = [
        [table.texts(name) if name == group else table.ids(name) for table in tables]
        if name in textual
        else _column(tables, name, arguments)
        for name in names
    ]
    X, X_new = (
        [dict(zip(names, row, strict=True)) for row in zip(*of_file, strict=True)]
        for of_file in zip(*columns, strict=True)
    )
    model = LeftLinkClusterer(
        window=arguments.window,
        candidates=[pairs.Same(labelled.name_of(name)) for name in arguments.candidates],
        hidden_units=arguments.hidden_units,
        group_column=group,
        n_jobs=arguments.jobs,
        random_state=arguments.seed,
        verbose=verbosity(arguments),
    ).fit(X, labelled.labels(label))
    labels = model.predict(X_new) if group else model.cluster(X_new)

    data = table_bytes([new], {"cluster": labels}, arguments.output, escape=not arguments.no_escape)
    write_output(data, arguments.output)
    if not arguments.quiet:
        summary = f"{len(labels):,} rows in {len(set(labels)):,} clusters"
        known: Any = new.labels(label) if new.has(label) else []
        if any(known):
            score = metrics.conll_f1_score(known, labels, groups=group and new.texts(group))
            summary += f"; CoNLL F1 {score:.3f} against the column {label!r}"
        say(summary)
