"""What names a row or a cluster from day to day: a row's key, and a cluster's id."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from sklearn_sglove._files import read_lines
from sklearn_sglove._tables import (
    TableFile,
    binary_format,
    name_key,
    read_table,
    tidy,
    without_apostrophes,
)

_PADDED = re.compile(r"0*([0-9]+)(?:\.0+)?")
_ISSUED = re.compile(r"(new-)?(0|[1-9][0-9]{0,14})")
NEVER = 2**62
Erasure = tuple[str, str | None]
"""A key, and its source if that is known."""


def plain_key(key: str) -> str:
    """Return what stays of a key when a spreadsheet drops its zeros. Its case does count."""
    key = without_apostrophes(key) if key.startswith(("'", "=")) else key
    return found[1] if (found := _PADDED.fullmatch(key)) else key


def read_keys(tables: list[TableFile], name: str, sources: list[list[str]]) -> list[str]:
    """Return the keys of the tables' rows. Each must have one, and its own within its source."""
    keys, seen = [], dict[tuple[str, str], tuple[TableFile, int]]()
    for table, of_rows in zip(tables, sources, strict=True):
        for row, (key, source) in enumerate(zip(table.ids(name), of_rows, strict=True)):
            if key is None:
                raise ValueError(f"{table.place(row)} has no key in the column {name!r}.")
            other, first = seen.setdefault((plain_key(key), source), (table, row))
            if first != row or other is not table:
                raise ValueError(
                    f"{table.place(row)} has the key {key!r}, and so has {other.place(first)}. "
                    "A key names one row."
                )
            keys.append(key)
    return keys


class KeyLookup:
    """Finds rows by their keys. An empty key is none."""

    def __init__(self, keys: Sequence[str], sources: Sequence[str]) -> None:
        self._rows, self._sources = defaultdict[str, list[int]](list), sources
        for row, key in enumerate(keys):
            if key:
                self._rows[plain_key(key)].append(row)

    def find(self, key: str, source: str | None) -> list[int]:
        """Return the rows with a key, in one source, or with None in any."""
        rows = self._rows.get(plain_key(key), ())
        return [row for row in rows if source is None or self._sources[row] == source]


def read_erasures(
    path: str, key: str, source: str | None, encoding: str, held: KeyLookup
) -> list[Erasure]:
    """Return the keys in a table or in a plain list."""
    if not binary_format(path):
        lines = list(filter(None, map(tidy, read_lines(path, encoding))))
        # A key may have a comma in it, and only the keys that are held tell that from a table.
        if not lines or (name_key(lines[0]) != name_key(key) and held.find(lines[0], None)):
            return [(line, None) for line in lines]
    table = read_table(path, [key], encoding)
    if table.has(key):
        keys = table.texts(key)
    elif len(table.header) == 1:
        keys = list(map(tidy, [*table.header, *table.column(0)]))
    else:
        raise ValueError(f"{path} needs a column {key!r}, or else one key on each line.")
    sources = table.texts(source) if source and table.has(source) else [""] * len(keys)
    return [(each, where or None) for each, where in zip(keys, sources, strict=True) if each]


@dataclass(frozen=True)
class IdStyle:
    """How labels are written as ids.

    Those from `first_prefixed` on start with "new-", which keeps them clear of the user's numbers.
    """

    first_prefixed: int

    def labels_of(self, ids: Iterable[str | None]) -> list[int | str | None]:
        """Return the label for an id of the form that we issue, and any other id as it is."""

        def label_of(each: str | None) -> int | str | None:
            found = _ISSUED.fullmatch(each or "")
            is_ours = found and bool(found[1]) == (int(found[2]) >= self.first_prefixed)
            return int(found[2]) if found and is_ours else each

        return list(map(label_of, ids))

    def ids_of(self, labels: Iterable[int], names: Mapping[int, Hashable]) -> list[str]:
        """Return the id of each label, given the user's ids for some."""
        first = self.first_prefixed
        return [
            str(names[k]) if k in names else f"new-{k}" if k >= first else str(k) for k in labels
        ]
