"""The columns that a model was fitted on, and how later rows are brought into line with them."""

import datetime as dt
import re
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, ClassVar, Self

import numpy as np

from sklearn_sglove._runtime import warn
from sklearn_sglove._storage import Maybe, Stored, require, stored
from sklearn_sglove._tables._cells import NUMBERS, TIMES, cells, is_blank, objects, text_of, type_of
from sklearn_sglove._tables._column_format import MOST, Ambiguous, ColumnFormat, sample_values
from sklearn_sglove._tables._parsing import parse_date
from sklearn_sglove._tables._table import Key, Table

# A matrix that is wider holds vectors, and not the fields of records.
_MAX_FIELDS = 256
_N_SAMPLED = 200
_DIGITS = "%Y%m%d"
_DAYS = [
    *(mark.join(["%Y", "%m", "%d"]) for mark in "-/."),
    *(mark.join([*two, "%Y"]) for mark in "/-." for two in (("%d", "%m"), ("%m", "%d"))),
]
_MOMENTS = [day + clock for day in _DAYS for clock in ("", " %H:%M:%S", "T%H:%M:%S", " %H:%M")]
_TRUTHS = {"True": "False", "true": "false", "TRUE": "FALSE"}
_NUMBER_PATTERN = re.compile(r"(?:0\d\d?|,)?\.\df|repr")
# The dtypes that hold nothing but one type, and the cells that are converted to it.
_TYPES: dict[str, tuple[str, Any]] = {
    "text": ("UT", (*NUMBERS, *TIMES)),
    "number": ("biuf", (str, dt.date, np.datetime64)),
    "date": ("M", (str, int, float, np.integer, np.floating)),
}


@stored("SchemaColumn")
@dataclass(frozen=True)
class SchemaColumn(Stored):
    """What one column held in the fit.

    Attributes
    ----------
    format : ColumnFormat
        What its cells mean.
    type : {"text", "number", "date", ""}
        The type of its cells, or "" if they had several or another.
    pattern : str
        How its texts spelled a number or a date, as "05.0f" or "%d/%m/%Y" do, or "?" if in no one
        way. Numbers that are dates have "%Y%m%d".
    """

    format: ColumnFormat
    type: str
    pattern: str

    _fields: ClassVar[dict[str, Any]] = {"format": ColumnFormat, "type": str, "pattern": str}

    def _complete(self) -> None:
        is_listed = self.pattern in ("", "?", _DIGITS, *_TRUTHS, *_MOMENTS)
        is_known = is_listed or _NUMBER_PATTERN.fullmatch(self.pattern)
        require(is_known and self.type in ("", *_TYPES), "a column's type or pattern is unknown")

    @classmethod
    def fit(cls, column: np.ndarray) -> Self:
        """Return the record of a column of training rows."""
        found, held = ColumnFormat.infer(column), type_of(column)
        some = [cell for cell in sample_values(column, _N_SAMPLED) if not found.is_missing(cell)]
        if held == "number":
            return cls(found, held, _DIGITS if _are_days(some) else "")
        if held == "text" and some:
            return cls(found, held, _pattern_of([text.strip() for text in some], found))
        return cls(found, "date" if held == "time" and found.kind == "date" else "", "")

    def convert(self, column: np.ndarray, key: Key) -> np.ndarray:
        """Return the column with its cells in this type, or itself if they all are."""
        if not self.type or column.dtype.kind in _TYPES[self.type][0]:
            return column
        values = cells(column)
        types = {each for each in set(map(type, values)) if issubclass(each, _TYPES[self.type][1])}
        rows = [k for k, v in enumerate(values) if type(v) in types] if types else []
        if not (rows := [row for row in rows if not is_blank(values[row])]):
            return column
        convert = {"text": self._to_text, "number": self._to_number, "date": self._to_date}
        read = self.format.settled_by(column) if str in types else self.format
        for row in rows:
            try:
                values[row] = convert[self.type](values[row], read)
            except ValueError:
                raise ValueError(
                    f"Column {key!r} held {self.type}s in training, and now holds "
                    f"{values[row]!r:.60}, which cannot be matched with them safely. Convert the "
                    f"column to {self.type}s as they were then, or read it the same way each time, "
                    "as by read_csv(dtype=str)."
                ) from None
        return objects(values)

    def _to_text(self, cell: Any, read: ColumnFormat) -> Any:
        pattern = self.pattern
        if isinstance(cell, dt.time | dt.timedelta | np.timedelta64):
            return cell
        if isinstance(cell, bool | np.bool_) and pattern in _TRUTHS:
            return pattern if cell else _TRUTHS[pattern]
        if isinstance(cell, TIMES):
            if pattern and not pattern.startswith("%"):
                raise ValueError
            text = read.spell(cell)
            return _written(dt.datetime.fromisoformat(text), pattern) if pattern else text
        # A float this large has lost its last digits.
        is_rounded = isinstance(cell, float | np.floating) and abs(float(cell)) >= 2**53
        if (pattern and is_rounded) or pattern == "?" or pattern in _MOMENTS:
            raise ValueError
        return _written(cell, pattern)

    def _to_number(self, cell: Any, read: ColumnFormat) -> Any:
        if isinstance(cell, str) and cell.lower() in ("true", "false"):
            return cell.lower() == "true"
        value = read.value_of(cell)
        if self.pattern and isinstance(value, Ambiguous):
            raise ValueError
        if self.pattern and isinstance(value, dt.date | np.datetime64):
            return int(self._to_text(value, read))
        # Any other text equals no number, and the features that need a number say so.
        return value if value is None or isinstance(value, NUMBERS) else cell

    def _to_date(self, cell: Any, read: ColumnFormat) -> Any:
        value = read.value_of(cell)
        if isinstance(value, Ambiguous):
            raise ValueError
        if isinstance(value, NUMBERS):
            # Any other number is a time in seconds.
            return _day_of_digits(value) or cell
        return value if value is None or isinstance(value, dt.date) else cell


def _pattern_of(texts: list[str], found: ColumnFormat) -> str:
    """Return the pattern that turns most of the numbers or dates in these texts back into them."""
    for true, false in _TRUTHS.items():
        if texts and set(texts) <= {true, false}:
            return true
    if found.kind == "text" and not all(map(str.isdigit, texts)):
        return ""
    read = [(text, found.value_of(text)) for text in texts]
    numbers = [pair for pair in read if isinstance(pair[1], NUMBERS)]
    dates = [pair for pair in read if isinstance(pair[1], dt.date | Ambiguous)]
    if len(dates) > len(numbers):
        read, patterns = dates, [] if found.order == "?" else _MOMENTS
    elif not numbers:
        return ""
    elif _are_days([value for _, value in numbers]):
        return _DIGITS
    else:
        width = min(int(np.median([len(text) for text, _ in numbers])), 99)
        padded, bare = f"0{width}.0f", ".0f"
        # Long codes of one width are padded, even if none of these needed it.
        read, patterns = numbers, [padded, bare] if width >= 5 else [bare, padded]
        patterns += ["repr", *(f"{comma}.{n}f" for comma in ("", ",") for n in range(10))]
    best, most_hits = "?", MOST * len(read)
    for pattern in patterns:
        hits = sum(not isinstance(v, str) and _written(v, pattern) == text for text, v in read)
        if hits == len(read):
            return pattern
        if hits > most_hits:
            best, most_hits = pattern, hits
    return best


def _are_days(numbers: list[Any]) -> bool:
    return sum(_day_of_digits(number) is not None for number in numbers) > MOST * len(numbers)


def _day_of_digits(number: Any) -> dt.datetime | None:
    """Return the date that a number such as 20200403 stands for."""
    if not 18_000_000 < number < 22_000_000 or number != int(number):
        return None
    digits = str(int(number))
    date = parse_date(f"{digits[:4]}-{digits[4:6]}-{digits[6:]}")
    return date.moment(0) if date else None


def _written(value: Any, pattern: str) -> str:
    """Return a number or a date in a pattern. A number loses no digit to it."""
    if isinstance(value, dt.datetime):
        # strftime pads early years on some systems only.
        return value.strftime(pattern.replace("%Y", f"{value.year:04}"))
    if abs(value) >= 2**53:
        return str(value).zfill(int(pattern[:-3]) if pattern.startswith("0") else 0)
    if pattern == "repr":
        return repr(float(value))
    text = format(float(value), pattern) if pattern.endswith("f") else ""
    return text if text and float(text.replace(",", "")) == float(value) else text_of(value)


@stored("Schema", version=2)
@dataclass(frozen=True)
class Schema(Stored):
    """The columns of a fit, and the name of the estimator, for messages.

    `columns` is None for vectors, whose cells are numbers and need no reading. `from_column` tells
    that the fit had a series or flat strings.
    """

    n_columns: int
    names: list[str] | None
    owner: str
    columns: list[SchemaColumn] | None
    from_column: bool = False

    _fields: ClassVar[dict[str, Any]] = {
        "n_columns": int,
        "names": Maybe(list),
        "owner": str,
        "columns": Maybe(list),
        "from_column": bool,
    }

    @classmethod
    def fit(cls, table: Table, owner: str) -> Self:
        """Return the schema of the training rows."""
        if table.is_sparse or (table.is_numeric_matrix and table.n_columns > _MAX_FIELDS):
            return cls(table.n_columns, table.names, owner, None)
        columns = [SchemaColumn.fit(table.as_given(k)) for k in range(table.n_columns)]
        return cls(table.n_columns, table.names, owner, columns, table.from_column)

    def _complete(self) -> None:
        require(self.names is None or len(self.names) == self.n_columns, "names do not fit")
        if self.columns is not None:
            fits = [type(each) for each in self.columns] == [SchemaColumn] * self.n_columns
            require(fits, "the schema does not fit its columns")

    def blank(self) -> Table:
        """Return a table of these columns, without rows."""
        return Table.blank(self.n_columns, self.names)

    def key(self, column: Key | None) -> Key | None:
        """Return a column's name where it has one, so that later tables may have another order."""
        if column is None or isinstance(column, str) or self.names is None:
            return column
        return self.names[self.blank().position(column)]

    def read(self, X: Any, group_column: Key | None = None) -> Table:
        """Return `X` as a table. With names, any order will do, and unused columns may go."""
        table = self._checked(Table.read(X), group_column)
        if self.columns is None:
            return table
        known: dict[Any, SchemaColumn]
        known = dict(zip(self.names or range(self.n_columns), self.columns, strict=True))
        # Groups are only ever compared within one call, so they need no converting.
        known.pop(group_column, None)
        keys = table.keys() if self.names else range(table.n_columns)
        return table.with_fitted([known.get(key) for key in keys])

    def _checked(self, table: Table, group_column: Key | None) -> Table:
        # The name of a series is often an accident, unlike a key or the name of a frame's column.
        is_bare = table.from_column or (self.from_column and not table.from_dicts)
        if is_bare and self.names is not None and table.n_columns == self.n_columns == 1:
            return table.with_name(self.names[0])
        if self.names is not None and table.names is not None:
            return self._completed(table, group_column) if table.from_dicts else table
        if table.n_columns != self.n_columns:
            raise ValueError(
                f"X has {table.n_columns} features, but {self.owner} is expecting "
                f"{self.n_columns} features as input."
            )
        if self.names is not None:
            raise ValueError(
                f"X has no column names, but the model was fitted on the columns {self.names}. "
                "Pass a data frame or dicts."
            )
        return table

    def _completed(self, table: Table, group_column: Key | None) -> Table:
        """Take a key that no dict has for a missing value, as one is that only some dicts lack."""
        known, present = self.names or [], table.names or []
        absent = [name for name in known if name not in present and name != group_column]
        if not absent:
            return table
        unknown = [name for name in present if name not in known]
        message = f"The rows lack the keys {absent[:10]}, and have the new keys {unknown[:10]}."
        if len(unknown) == len(present):
            raise ValueError(f"{message} Use the keys that the model was fitted on.")
        lacking = [name.casefold() for name in absent]
        if any(get_close_matches(name.casefold(), lacking, 1, 0.7) for name in unknown):
            warn(f"{message} Check their spelling, or give None for a missing value.")
        return table.with_blank_columns(absent)
