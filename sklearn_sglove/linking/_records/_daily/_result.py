"""The outcome of one run of link, and the tables and the page that can be made of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from sklearn_sglove._tables import (
    Added,
    Table,
    TableFile,
    factorize,
    objects,
    stack_tables,
    unused_name,
)
from sklearn_sglove.linking._records._consolidate import choose_rows
from sklearn_sglove.linking._records._daily._answer_file import AnswerFile
from sklearn_sglove.linking._records._daily._fitting import fit_records
from sklearn_sglove.linking._records._daily._inputs import Records
from sklearn_sglove.linking._records._daily._keys import NEVER, IdStyle
from sklearn_sglove.linking._records._daily._layout import LinkOptions, is_ours, origins
from sklearn_sglove.linking._records._linker import RecordLinker
from sklearn_sglove.linking._records._matches import LinkedRows
from sklearn_sglove.linking._records._report import Report, RowView, make_report
from sklearn_sglove.linking._stream._state import REMOVED

Output = tuple[list[TableFile], Added]
"""Tables to write one below the other, and the columns to add to them."""


@dataclass(frozen=True)
class LinkResult:
    """The clusters of a run's records, among all the rows that are `linked`.

    Attributes
    ----------
    cells : list of sequence of str
        The columns of all the linked rows, under `Layout.all_names`, by the user's numbers.
    numbers : int64 array
        The number of each of the run's records among those rows.
    fits : list of str or None
        For each record, the id of another cluster that it fits better since it was edited, or "".
    """

    records: Records
    linked: LinkedRows
    cells: Sequence[Sequence[str]]
    numbers: np.ndarray
    confidence: np.ndarray
    style: IdStyle
    fits: list[str] | None = None

    def _ids(self, numbers: np.ndarray) -> list[str]:
        clusters = self.linked.state.clusters
        labels = clusters.labels[np.argsort(self.linked.rows)[numbers]]
        return self.style.ids_of(labels.tolist(), clusters.names.as_dict())

    def _id_column(self, ids: list[str]) -> list[str] | np.ndarray:
        labels = self.style.labels_of(ids)
        is_numeric = self.style.first_prefixed == NEVER and all(type(k) is int for k in labels)
        return np.array(labels, np.int64) if is_numeric else ids

    def rows(self, options: LinkOptions) -> Output:
        """Return the files' rows with their clusters, and with the row of a clean list in each."""
        tables, layout, ids = self.records.tables, self.records.layout, self._ids(self.numbers)
        has_list = layout.duplicates == "against"
        shown = tables[: len(tables) - has_list]
        n_rows, added = sum(table.n_rows for table in shown), dict[str, Any]()
        if shown[1:] or (layout.by_file and not has_list):
            added["source_file"] = list(chain(*origins(tables, options)))[:n_rows]
        added["cluster"] = self._id_column(ids[:n_rows])
        added["confidence"] = self.confidence[self.numbers[:n_rows]].round(3)
        if self.fits is not None:
            added["fits_cluster"] = self.fits
        if has_list:
            listed = {each: row for row, each in reversed(list(enumerate(ids[n_rows:])))}
            for name, cells in zip(*stack_tables(tables[-1:]), strict=True):
                found = [cells[listed[each]] if each in listed else "" for each in ids[:n_rows]]
                added[f"match_{name}"] = found
        return shown, added

    def consolidated(self) -> Output:
        """Return one row for each cluster. Earlier rows that the files lack have a say too."""
        tables, layout = self.records.tables, self.records.layout
        live = self.linked.rows[self.linked.state.clusters.labels != REMOVED]
        earlier = np.setdiff1d(live, self.numbers)
        kept = [k for k, name in enumerate(layout.all_names) if name != layout.file_column]
        names = [layout.all_names[k] for k in kept]
        columns = [[self.cells[k][row] for row in earlier.tolist()] for k in kept]
        header, columns = stack_tables(
            [*tables, TableFile("", "csv", names, columns, range(len(earlier)))]
        )
        kept = [k for k, name in enumerate(header) if not any(is_ours(t, name) for t in tables)]
        # In a tie the older row wins, whichever of the two has come again today.
        numbers = np.append(self.numbers, earlier)
        order = np.argsort(numbers).tolist()
        header, columns = (
            [header[k] for k in kept],
            [[columns[k][row] for row in order] for k in kept],
        )
        clusters, ids = factorize(self._ids(numbers[order]))
        table = Table([objects(map(str, cells)) for cells in columns], len(clusters))
        for k, cells in enumerate(columns if ids else ()):
            columns[k] = [cells[row] for row in choose_rows(table, k, clusters).tolist()]
        added = {"cluster": self._id_column(ids), "size": np.bincount(clusters)}
        return [self._new_table(header, columns, len(ids))], added

    def matches(self) -> Output:
        """Return the likely pairs with a row of the run's files, if any, and both rows' cells."""
        is_today = np.isin(self.linked.rows, self.numbers) if self.records.tables else None
        found = self.linked.matches(None, is_today)
        sides = {side: found.pop(side).tolist() for side in ("left", "right")}
        names = self.records.layout.all_names
        header = [f"{side} {name}" for name in names for side in sides]
        columns = [[cells[k] for k in rows] for cells in self.cells for rows in sides.values()]
        added = {unused_name(name, header): values.round(4) for name, values in found.items()}
        return [self._new_table(header, columns, len(sides["left"]))], added

    def report(self) -> Report:
        """Return the page on which to review all the linked rows."""
        names = self.linked.state.clusters.names.as_dict()
        view = RowView(
            self.records.layout.all_names,
            lambda rows: [[str(cells[row]) for cells in self.cells] for row in rows],
            lambda label: self.style.ids_of([label], names)[0],
            self.confidence,
            is_numbered=False,
        )
        return make_report(self.linked, view)

    def _new_table(self, header: list[str], columns: list[list[str]], n_rows: int) -> TableFile:
        """Return a table that is written with the delimiter and the mark of the first file."""
        table = TableFile("", "csv", header, columns, range(n_rows))
        for first in self.records.tables[:1]:
            table = replace(table, delimiter=first.delimiter, needs_bom=first.needs_bom)
        return table


def link_first(
    records: Records, answers: AnswerFile | None, **params: Any
) -> tuple[LinkResult, RecordLinker]:
    """Cluster the files' rows as a whole."""
    given = answers.read(records) if answers else []
    model, rows = fit_records(records, given, **params), np.arange(len(records.rows))
    cells = list(zip(*map(records.shown_row, rows.tolist()), strict=True))
    linked, confidence = model._linked(), vars(model)["confidence_"]
    return LinkResult(records, linked, cells, rows, confidence, records.id_style), model
