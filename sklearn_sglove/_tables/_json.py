"""Read JSON records one at a time, and write them: one to a line, or the members of an array."""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import islice, repeat
from typing import Any, NamedTuple

from sklearn_sglove._tables._header import MAX_LISTED, position_of, positions_of
from sklearn_sglove._tables._table_file import NULL, TableFile, TypedCell, cell_value, typed_cell

_NOT_SPACE = re.compile(r"[^ \t\r\n\ufeff]")
_START = re.compile(r'\s*(\[\s*)?(\{\s*\}[\s,]*)*\{\s*"[^"\n]*"\s*:')
_ARRAY_OF_OBJECTS = re.compile(r"\[\s*[{\]]")
# Characters to read ahead, and in one record.
_CHUNK = 1 << 16
_MAX_RECORD = 100_000_000
# A value that is cut off, as in "-Infinit" or "\ud83d\ude0", fails this near to the cut.
_LONGEST_CUT = 16
_LOOK_AHEAD = 1000
# Inner objects with more names than this are keyed by ids, and not by fields.
_MAX_INNER_FIELDS = 50
# An object becomes a tuple of pairs, in which a repeated name can still be seen.
_PAIRS = json.JSONDecoder(object_pairs_hook=tuple)
_ENCODER = json.JSONEncoder(ensure_ascii=False, default=typed_cell)


class _BadRecordError(ValueError):
    """What a decoder's hook raises to refuse a record. The message is the cause alone."""


class JsonRecord(NamedTuple):
    """A record in which each number is a cell with its own digits."""

    line: int
    fields: dict[str, Any]
    text: str
    wrapper: dict[str, Any] | None = None
    """The other fields of the object in whose array the record stands."""


def json_records(
    pieces: Iterable[str], path: str, decoder: json.JSONDecoder, first_line: int = 1
) -> Iterator[tuple[int, Any]]:
    """Yield the line on which each record starts, and what `decoder` makes of the record."""
    source = _Source(pieces, path, decoder, first_line)
    while source.peek():
        for _ in source.one_or_array():
            yield source.record()


def exact_records(pieces: Iterable[str], path: str) -> Iterator[JsonRecord]:
    """Yield the records of a file, each with its text."""
    for line, found in json_records(pieces, path, _ExactDecoder()):
        yield JsonRecord(line, *found)


def wrapped_records(
    pieces: Iterable[str],
    path: str,
    routes: Collection[tuple[str, ...]],
    is_record: Callable[[dict[str, Any]], bool],
) -> list[JsonRecord] | None:
    """Return the records in the arrays that a file's objects wrap, such as the pages of an API.

    A route is the names that lead to such an array. The result is None if the first object has
    none, or if its other fields show that it `is_record` itself. The limit on a record's size does
    not hold for a wrapper.
    """
    source, records, is_first = _Source(pieces, path, _ExactDecoder(), 1), [], True

    def unwrap(routes: Collection[tuple[str, ...]]) -> tuple[dict[str, Any], bool]:
        wrapper: dict[str, Any] = {}
        has_array = False
        for name in source.names():
            rests = [route[1:] for route in routes if route[0] == name]
            if () in rests and source.has_objects():
                has_array = True
                for _ in source.one_or_array():
                    line, (fields, text) = source.record()
                    records.append(JsonRecord(line, fields, text, wrapper))
            elif any(rests) and (source.peek() == "{" or source.has_objects()):
                for _ in source.one_or_array():
                    has_array |= unwrap(list(filter(None, rests)))[1]
            else:
                wrapper[name] = source.value()[0]
        return wrapper, has_array

    while source.peek():
        for _ in source.one_or_array():
            wrapper, has_array = unwrap(routes)
            if is_first and (not has_array or is_record(wrapper)):
                return None
            if not has_array:
                raise source.error("the object holds no array of records, as the first one does")
            is_first = False
    return records


def looks_like_json(head: list[str]) -> bool:
    """Tell whether the first lines of a file start a record, or an array of records."""
    return _START.match("".join(head)) is not None


def json_names(head: list[str]) -> list[str]:
    """Return the fields of the records in the first lines of a file, as far as those are whole."""
    names: dict[str, Any] = {}
    with suppress(ValueError):
        for _, record in islice(json_records(head, "", _PAIRS), 100):
            names.update(record)
    return list(names)


def json_column(
    pieces: Iterable[str],
    path: str,
    field: str,
    first_line: int = 1,
    whole: Iterable[str] | None = None,
) -> Iterator[tuple[int, Any]]:
    """Yield each record's line and its value of a field, which some record must have.

    If `pieces` are only a part of the file, that record may be anywhere in the `whole`.
    """
    names: list[str] = []
    found: list[int] = []
    # Until the field turns up, the records are only counted: its name may be wrong.
    others: dict[str, Any] = {}
    n_waiting, is_present = 0, False
    for line, record in json_records(pieces, path, _PAIRS, first_line):
        if names != (names := [name for name, _ in record]):
            found = positions_of(names, field)
            if len(found) > 1:
                position_of(names, field, f"{path}, line {line}")
        if found and not is_present:
            is_present = True
            yield from repeat((line, None), n_waiting)
        if is_present:
            yield line, record[found[0]][1] if found else None
        else:
            n_waiting += 1
            if len(others) <= MAX_LISTED:
                others.update(dict.fromkeys(names))
    if n_waiting and not is_present:
        if whole is None:
            position_of(list(others), field, path)
        else:
            next(json_column(whole, path, field))
            yield from repeat((first_line, None), n_waiting)


def json_table(found: Sequence[JsonRecord], path: str, format: str) -> TableFile:
    """Make a table. A field of an inner object is a column too, named as "author.id"."""
    if len(found) == 1 and format != "json" and _holds_rows(found[0].fields):
        raise ValueError(
            f"{path} is one object with the rows inside it. Save them as an array of records, as "
            'to_json(orient="records") does in pandas. If it is one record, put it in [ and ].'
        )
    inner = defaultdict[str, list[dict[str, Any]]](list)
    for _, record, *_ in found:
        for name, value in record.items():
            if type(value) is dict:
                inner[name].append(value)
    fields = {name: _usual_fields(objects) for name, objects in inner.items()}
    columns = defaultdict[str, dict[int, str]](dict)
    for row, (line, record, *_) in enumerate(found):
        try:
            for name, value in _flat(record, fields):
                if row in columns[name]:
                    raise ValueError(f"{path}, line {line}: the field {name!r} is there twice.")
                columns[name][row] = _cell(value)
        except RecursionError:
            raise ValueError(f"{path}, line {line}: the record nests too deeply.") from None
    lines, texts = [each.line for each in found], [each.text for each in found]
    return TableFile(path, format, list(columns), list(columns.values()), lines, original=texts)


def _holds_rows(record: dict[str, Any]) -> bool:
    """Tell whether an object is a table by its columns, or mostly a list of rows."""
    values = list(record.values())
    if values and all(type(value) in (dict, list) for value in values):
        return True
    lists = (v for v in values if type(v) is list and v and type(v[0]) in (dict, list))
    return any(len(rows) > len(values) for rows in lists)


def json_record(names: Sequence[str], cells: Iterable[str], start: str = "{}") -> str:
    """Return the text of a record with fields added at its end. The rest stays as it came."""
    body = start[:-1].rstrip()
    pairs = zip(names, map(cell_value, cells), strict=True)
    fields = ", ".join(f"{_dumps(name)}: {_dumps(value)}" for name, value in pairs)
    return f"{body}{', ' * bool(fields and body != '{')}{fields}{start[len(body) :]}"


def json_text(records: Iterable[str], format: str) -> str:
    """Return the texts of records as one array, or for "jsonl" one to a line."""
    if format == "json":
        return "[\n" + ",\n".join(records) + "\n]\n"
    # No string holds a line end.
    return "".join(re.sub(r"[\r\n]\s*", " ", record) + "\n" for record in records)


class _ExactDecoder(json.JSONDecoder):
    """Gives a record together with its text, and each number as a cell with its own digits."""

    def __init__(self) -> None:
        hooks: Any = dict.fromkeys(["parse_int", "parse_float", "parse_constant"], _number)
        super().__init__(object_pairs_hook=unique_fields, **hooks)

    def raw_decode(self, s: str, idx: int = 0) -> tuple[Any, int]:
        record, end = super().raw_decode(s, idx)
        return (record, s[idx:end]), end


def unique_fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Make a decoded object, in which no name may come twice."""
    record = dict(pairs)
    if len(record) < len(pairs):
        name = Counter(name for name, _ in pairs).most_common(1)[0][0]
        raise _BadRecordError(f"the field {name[:60]!r} is there twice")
    return record


def _number(text: str) -> str:
    """Return a number's cell. Its value is the text, where no float or 64-bit integer is exact."""
    if len(text) < 21 and text.lstrip("-").isdigit() and abs(int(text)) < 2**63:
        return typed_cell(int(text), text)
    value = float(text)
    is_exact = math.isfinite(value) and (
        repr(value) == text or (len(text) < 20 and Decimal(repr(value)) == Decimal(text))
    )
    return typed_cell(value if is_exact else text, text)


def _usual_fields(objects: list[dict[str, Any]]) -> set[str]:
    """Return the names in a field's inner objects that are worth a column each."""
    counts = Counter(name for each in objects for name in each)
    has_ids = len(counts) > _MAX_INNER_FIELDS
    return {name for name, n in counts.items() if not has_ids or 2 * n > len(objects)}


def _flat(record: dict[str, Any], fields: dict[str, set[str]]) -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if type(value) is not dict or not value:
            yield name, None if value == {} else value
            continue
        yield from ((f"{name}.{key}", each) for key, each in value.items() if key in fields[name])
        if rest := {key: each for key, each in value.items() if key not in fields[name]}:
            yield name, rest


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return value
    return NULL if value is None else typed_cell(value, _dumps(value))


def _dumps(value: Any) -> str:
    """Return a value as JSON. Numbers that were read keep their digits, and times become texts."""
    if type(value) in (TypedCell, int, Decimal):
        return str(value)
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_dumps, value))}]"
    if isinstance(value, dict):
        fields = (f"{_dumps(str(name))}: {_dumps(each)}" for name, each in value.items())
        return f"{{{', '.join(fields)}}}"
    if isinstance(value, float) and not math.isfinite(value):
        return "null" if math.isnan(value) else f'"{value}"'
    return _ENCODER.encode(value)


class _Source:
    """A place in a JSON text, of which only a little more than one record is held."""

    def __init__(
        self, pieces: Iterable[str], path: str, decoder: json.JSONDecoder, first_line: int
    ) -> None:
        self._pieces, self._path, self._decoder = iter(pieces), path, decoder
        self._text, self._at, self._line = "", 0, first_line

    def error(self, cause: str) -> ValueError:
        return ValueError(f"{self._path}, line {self._line}: {cause}.")

    def peek(self) -> str:
        """Move to the next character that is no space and return it, or "" at the end."""
        while not (found := _NOT_SPACE.search(self._text, self._at)):
            self._move(len(self._text))
            if not self._read_more():
                return ""
        self._move(found.start())
        return found[0]

    def skip(self, mark: str) -> bool:
        """Move past a mark if it comes next, and tell whether it did."""
        is_next = self.peek() == mark
        self._at += is_next
        return is_next

    def one_or_array(self) -> Iterator[None]:
        """Stop before the next value or, if that is an array, before each of its members."""
        return self._members("]", "array") if self.skip("[") else iter([None])

    def names(self) -> Iterator[str]:
        """Stop before each value of an object, and yield its name."""
        self._expect_object()
        self.skip("{")
        for _ in self._members("}", "object"):
            name = self.value()[0] if self.peek() == '"' else None
            if name is None or not self.skip(":"):
                raise self.error("the record is not valid JSON (expected a name and a colon)")
            yield name

    def has_objects(self) -> bool:
        """Tell whether an array comes next that is empty or starts with an object."""
        self._look_ahead()
        return _ARRAY_OF_OBJECTS.match(self._text, self._at) is not None

    def record(self) -> tuple[int, Any]:
        """Read an object. Return the line on which it starts, and the object."""
        self._expect_object()
        return self._line, self._decode()

    def value(self) -> Any:
        """Read a value of any type."""
        self._look_ahead()  # A number that is cut off would pass for a shorter one.
        return self._decode()

    def _members(self, end: str, kind: str) -> Iterator[None]:
        if not self.skip(end):
            yield
            while not self.skip(end):
                if not self.skip(","):
                    raise self.error(f"the {kind} is cut off, or a comma is missing")
                yield

    def _look_ahead(self) -> None:
        if self.peek() and len(self._text) - self._at < _LOOK_AHEAD:
            self._read_more()

    def _expect_object(self) -> None:
        if self.peek() != "{":
            found = self._text[self._at : self._at + 20].partition("\n")[0]
            raise self.error(
                "expected a JSON record in braces, and found "
                + (repr(found) if found else "the end of the file")
            )

    def _decode(self) -> Any:
        while True:
            try:
                record, end = self._decoder.raw_decode(self._text, self._at)
                break
            except json.JSONDecodeError as error:
                is_cut = (
                    error.msg.startswith("Unterm") or len(self._text) - error.pos < _LONGEST_CUT
                )
                if is_cut and len(self._text) - self._at > _MAX_RECORD:
                    raise self.error(f"the record has over {_MAX_RECORD:,} characters") from None
                if not (is_cut and self._read_more()):
                    cause = re.sub("( starting)? at$", "", error.msg)
                    raise self.error(f"the record is not valid JSON ({cause})") from None
            except _BadRecordError as error:
                raise self.error(str(error)) from None
            except (ValueError, RecursionError):
                raise self.error("the record nests too deeply, or a number is too long") from None
        self._move(end)
        return record

    def _move(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _read_more(self) -> bool:
        """Drop what was read, and at least double the rest, so that retries cost linear time."""
        parts = [self._text[self._at :]]
        wanted = max(len(parts[0]), _CHUNK)
        for piece in self._pieces:
            parts.append(piece)
            if (wanted := wanted - len(piece)) <= 0:
                break
        self._text, self._at = "".join(parts), 0
        return len(parts) > 1
