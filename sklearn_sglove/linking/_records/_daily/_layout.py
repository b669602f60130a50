"""The options of link and label, and the role that they give to each column and each file."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, repeat
from operator import is_
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

from sklearn_sglove._runtime import warn
from sklearn_sglove._storage import Maybe, Stored, require, stored
from sklearn_sglove._tables import TableFile, name_key, table_stem, unused_name
from sklearn_sglove.linking._records._daily._renaming import match_columns, renamed
from sklearn_sglove.linking._records._linker import RecordLinker

_Cell = TypeVar("_Cell")

_ANEW = "or start anew: link the whole table under another --state, with --label to keep the ids"
# The columns that link adds, and the one in which pandas stores its index.
_ADDED = re.compile(r"(new )*(cluster|confidence|source file|fits cluster)")
_INDEX = re.compile(r"__index_level_\d+__|Unnamed: 0")
_DUPLICATES = {None: "found", True: "any", False: "none"}


class LinkOptions(NamedTuple):
    """The options of link and label that say how to read and compare the files."""

    ignore: list[str]
    label: str | None
    source: str | None
    names: list[str]
    key: str | None
    rename: list[tuple[str, str]]
    must_agree: list[str]
    against: str | None
    """The clean list, which is also the last of the files."""
    duplicates_within: bool | None
    threshold: float | None
    decimal: str | None
    dates: str | None
    encoding: str
    jobs: int | None
    state: str | None
    full: bool
    erase: str | None
    retrain: bool

    @property
    def renames(self) -> dict[str, str]:
        """The new name for some old ones."""
        return dict(self.rename)


@stored("LinkLayout", version=2)
@dataclass(frozen=True)
class Layout(Stored):
    """The columns to compare and to leave out, where sources and ids come from, and the model."""

    columns: list[str]
    ignored: list[str]
    label: str | None
    source: str | None
    by_file: bool
    """Whether `source` is a name of ours for the file, and not a column in it."""
    duplicates: str
    """Whether a source has duplicates of its own: "none", "any", or as is "found". With "against",
    the last file has none."""
    threshold: float
    key: str | None
    renames: dict[str, dict[str, str]]
    """The new names of some columns: under "" as the user gave them, and else as they were found
    in the file of that name."""
    must_agree: list[str]

    _fields: ClassVar[dict[str, Any]] = {
        "columns": list,
        "ignored": list,
        "label": Maybe(str),
        "source": Maybe(str),
        "by_file": bool,
        "duplicates": str,
        "threshold": float,
        "key": Maybe(str),
        "renames": dict,
        "must_agree": list,
    }

    def _complete(self) -> None:
        names = [
            *self.columns,
            *self.ignored,
            *chain(*(chain(*each.items()) for each in self.renames.values())),
        ]
        require(set(self.must_agree) <= set(self.columns), "a column to agree in is not compared")
        is_possible = self.duplicates in _DUPLICATES.values() and 0 < self.threshold < 1
        require(is_possible and (self.source or self.duplicates == "any"), "an impossible option")
        require(self.columns and all(type(name) is str for name in names), "a name is no text")

    @property
    def names(self) -> list[str]:
        """What tells one row from another: the compared columns, and then the source."""
        return [*self.columns, self.source] if self.source else self.columns

    @property
    def all_names(self) -> list[str]:
        """The key, and the `names`."""
        return self.shown(self.names, self.key or "")

    def shown(self, cells: Sequence[_Cell], key: _Cell) -> list[_Cell]:
        """Return what stands under `all_names`, given what stands under `names` and the key."""
        return [key, *cells] if self.key and self.key not in self.names else list(cells)

    @property
    def file_column(self) -> str | None:
        """The one of the `names` that no file has."""
        return self.source if self.by_file else None

    @property
    def has_own_ids(self) -> bool:
        """Whether `label` holds the user's ids, and not those of an earlier output."""
        return bool(self.label) and not _is_added(self.label or "")

    @classmethod
    def of(cls, tables: list[TableFile], options: LinkOptions) -> tuple[Self, list[TableFile]]:
        """Return the layout of a first run, and the tables with its names for their columns."""
        if not any(table.n_rows for table in tables):
            raise ValueError(f"{tables[0].path} has no rows under its header.")
        _check_named(tables, list(options.renames))
        renames, given, tables = {"": options.renames}, tables, renamed(tables, options.renames)
        if options.renames and all(map(is_, tables, given)):
            raise ValueError("--rename changes nothing, as the files have the new names already.")
        _check_named(tables, [*options.ignore, options.label])
        source, key = (name and tables[0].name_of(name) for name in (options.source, options.key))
        for flag, name in ("--label", options.label), ("--key", key):
            if source and name_key(source) == name_key(name or ""):
                raise ValueError(f"{source!r} cannot be both the --source and the {flag}.")
        left_out = [*options.ignore, options.label, source, key]
        for k, name in list(enumerate(_file_names(tables, options)))[1:]:
            offered = _offered(tables, left_out)
            renames[name] = match_columns(tables[0], tables[k], offered, options.jobs)
            tables[k] = tables[k].renamed(renames[name])
        offered = _offered(tables, left_out)
        columns = [name for name in offered if all(table.has(name) for table in tables)]
        if not columns:
            raise ValueError(
                f"{tables[0].path} has no column left to compare"
                + (
                    " that the other files have. Match them with --rename OLD=NEW."
                    if tables[1:]
                    else "."
                )
            )
        if unshared := [name for name in offered if not all(t.has(name) for t in tables)]:
            warn(f"Not every file has the columns {unshared}, so they are not compared.")
        for table in tables:
            if not all(table.header[1:]):
                warn(f"{table.path} has a column without a name, which is not compared.")
        for name in columns:
            if any(_counts_rows(table.cells(name)) for table in tables):
                warn(f"The column {name!r} looks like row numbers. Name it after --ignore.")
        by_file = not source and bool(tables[1:] or options.names or _origin_column(tables[0]))
        source = unused_name("source_file", columns) if by_file else source
        duplicates = _DUPLICATES[options.duplicates_within]
        if duplicates == "found" and not by_file:
            # A column that names the sources is the user's word that each has no duplicates.
            duplicates = "none"
        layout = cls(
            columns,
            [*options.ignore, *unshared],
            options.label,
            source,
            by_file,
            "against" if options.against else duplicates if source else "any",
            options.threshold or RecordLinker().threshold,
            key,
            renames,
            _among(columns, options.must_agree),
        )
        return layout, tables

    def continued(
        self, tables: list[TableFile], options: LinkOptions, sources: list[str]
    ) -> tuple[Self, list[TableFile]]:
        """Do as `of` for a later run, given the held rows' sources. Refuse what could not work."""
        if not tables:
            options = options._replace(key=self.key and options.key, label=None, rename=[])
        renames = self.renames | {"": self.renames.get("", {}) | options.renames}
        pairs = zip(renamed(tables, renames[""]), _file_names(tables, options), strict=True)
        tables = [renamed([table], renames.get(name, {}))[0] for table, name in pairs]
        within, state = options.duplicates_within, options.state
        rules = {
            "threshold": options.threshold or self.threshold,
            "duplicates": _DUPLICATES[within]
            if self.source and within is not None
            else self.duplicates,
            "must_agree": _among(self.columns, options.must_agree) or self.must_agree,
        }
        for name, value in rules.items():
            if value != getattr(self, name) and not options.retrain:
                flag = {"duplicates": "duplicates-within"}.get(name, name.replace("_", "-"))
                raise ValueError(
                    f"{state} began with another --{flag}. To change it, add --retrain."
                )
        compared, label = (
            set(map(name_key, self.columns)),
            options.label or (self.label if self.has_own_ids else None),
        )
        source = None if self.by_file else self.source
        for is_changed, before in [
            (
                options.key and self.key and name_key(options.key) != name_key(self.key),
                f"--key {self.key}",
            ),
            (
                options.source and name_key(options.source) != name_key(source or ""),
                f"--source {source}" if source else "no --source",
            ),
            (
                (options.names or (tables[1:] and not source)) and not self.by_file,
                "one file and no --names",
            ),
            (
                compared & {name_key(name) for name in [*options.ignore, label] if name},
                f"the columns {self.columns} compared",
            ),
        ]:
            if is_changed:
                raise ValueError(f"{state} began with {before}. Keep to that, {_ANEW}.")
        if options.label and name_key(options.label) != name_key(self.label or ""):
            _check_named(tables, [label])
        key = self.key or options.key
        # A column that was compared before it became the key goes on being compared.
        key = next((name for name in self.columns if name_key(name) == name_key(key or "")), key)
        known = [*self.names, *self.ignored, *options.ignore, label, self.label, key]
        if new := _offered(tables, known):
            warn(f"The columns {new} are new since the first run, so they are not compared.")
        known_files = sorted(set(sources) - {""}) if self.by_file and not options.names else []
        for table, own in zip(tables, sources_of(tables, self, options, sources), strict=True):
            if known_files and (unknown := set(own).difference(known_files)):
                raise ValueError(
                    f"{table.path}: {min(unknown)!r} is none of the sources {known_files} in "
                    f"{state}. Say with --names which source each file is; another name there adds "
                    "a source."
                )
        return replace(self, label=label, key=key, renames=renames, **rules), tables  # type: ignore[arg-type]


def _among(columns: list[str], names: list[str]) -> list[str]:
    """Return the compared columns that some names stand for."""
    wanted = set(map(name_key, names))
    if unknown := [name for name in names if name_key(name) not in map(name_key, columns)]:
        raise ValueError(f"--must-agree {unknown[0]} is none of the compared columns {columns}.")
    return [name for name in columns if name_key(name) in wanted]


def _is_added(name: str) -> bool:
    return _ADDED.fullmatch(name_key(name)) is not None


def _is_output(table: TableFile) -> bool:
    return table.has("cluster") and table.has("confidence")


def _origin_column(table: TableFile) -> str | None:
    """Return the column in which an output of link names the file of each row, if it has one."""
    names = [name for name in table.header if _is_added(name) and "source" in name_key(name)]
    return names[-1] if names and _is_output(table) else None


def is_ours(table: TableFile, name: str) -> bool:
    """Tell whether link has added a column to a table."""
    return _is_added(name) and _is_output(table)


def _offered(tables: list[TableFile], left_out: list[Any]) -> list[str]:
    """Return the names of the columns that describe a row in any of the files."""
    names, taken = [], {"", *(name_key(name) for name in left_out if name)}
    for table in tables:
        for name in table.header:
            if name_key(name) not in taken and not (_INDEX.fullmatch(name) or is_ours(table, name)):
                names.append(name)
        taken.update(map(name_key, names))
    return names


def _check_named(tables: list[TableFile], names: list[Any]) -> None:
    for name in filter(None, names):
        if not any(table.has(name) for table in tables):
            tables[0].name_of(name)


def _counts_rows(cells: Sequence[str]) -> bool:
    starts = len(cells) > 4 and cells[0].strip() in ("0", "1")
    return starts and all(cell.strip() == str(k) for k, cell in enumerate(cells, int(cells[0])))


def origins(tables: list[TableFile], options: LinkOptions) -> list[list[str]]:
    """Return the file that each row of each table came from, or the name that the user gave it.

    The rows of an earlier output still come from the files that it was made of.
    """
    found = []
    for table, name in zip(tables, options.names or repeat(""), strict=False):
        column = _origin_column(table)
        own = table.texts(column) if column else [table.path] * table.n_rows
        if name and len(set(own)) > 1:
            raise ValueError(
                f"{table.path} has rows of several sources, which its column {column!r} names. "
                "Leave out --names."
            )
        found.append([name] * len(own) if name else own)
    return found


def _file_names(tables: list[TableFile], options: LinkOptions) -> list[str]:
    given = options.names or [table.path for table in tables]
    return list(map(_short_names(given, options).__getitem__, given))[: len(tables)]


def _short_names(paths: Iterable[str], options: LinkOptions) -> dict[str, str]:
    """Return each file's name. Its folder and format count only where names would clash."""
    names = {path: table_stem(path) for path in paths}
    if options.names or len(set(names.values())) < len(names):
        names = {path: path for path in names}
    return {path: " ".join(name.split()) for path, name in names.items()}


def sources_of(
    tables: list[TableFile], layout: Layout, options: LinkOptions, earlier: Iterable[str]
) -> list[list[str]]:
    """Return each row's source. One that is an `earlier` one in another case is spelled as that."""
    if not layout.source:
        return [[""] * table.n_rows for table in tables]
    found = origins(tables, options) if layout.by_file else [t.texts(layout.source) for t in tables]
    today, known = set().union(*found), set(earlier)
    names = _short_names(today, options) if layout.by_file else dict(zip(today, today, strict=True))
    folded = {name.casefold(): name for name in sorted(known)}
    names = {
        k: name if name in known else folded.get(name.casefold(), name) for k, name in names.items()
    }
    return [[names[each] for each in own] for own in found]
