"""Leave out the rows of a table that are no records: units, totals and Markdown's marks."""

import math
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from sklearn_sglove._cli._values import is_missing, read_number
from sklearn_sglove._headers import tidy
from sklearn_sglove._tables import is_placeholder

# The line on which a row starts, and its cells.
Numbered = tuple[int, list[str]]
# A column, and a decimal mark.
_Place = tuple[int, str]

_FENCE = re.compile(r"\s*+(?:```|~~~)[`~]*+\s*+\w*+\s*+")
_RULE = re.compile(r"\s*+(?::?-{3,}:?|:-+:?|-+:)\s*")
_SURE_TOTAL = r"(?:grand|sub|overall)[- ]?totals?|total g[ée]n[ée]ral|(?:gesamt|zwischen)summe"
_TOTAL = re.compile(
    rf"(?P<sure>{_SURE_TOTAL}|gesamtergebnis|итого|合計|合计|总计)"
    r"|(?P<total>totals?|summe|gesamt)(?: \([0-9]+\))?|sum|totale|totaal|suma|.{1,100} total",
    re.IGNORECASE,
)
_BRACKETED = re.compile(r"[(\[（][^0-9].{0,20}[)\]）]")
_ONE_UNIT = (
    r"(?:[$€£¥₹%‰]|°[CF]?|[kmcµnMG]?(?:g|m|l|L|s|W|Wh|V|Hz|Pa|J|B)[23²³]?|h|min|mi|ft|in|lbs?|oz"
    r"|(?i:usd|eur|gbp|jpy|chf|cny|inr|cad|aud|sek|pln|pcs|qty|count|percent|kcal|ppm"
    r"|(?:year|month|week|day|hour|minute|second|unit|euro|dollar|metre|meter)s?"
    r"|[ymd]{2,4}(?:[-./][ymd]{2,4}){2}|hh:mm(?::ss)?))"
)
_UNIT = re.compile(rf"(?:in )?{_ONE_UNIT}(?: ?/ ?{_ONE_UNIT}){{0,2}}")
_KINDS = {"text", "string", "id", "name", "date", "unit", "units"}


def is_fence(line: str) -> bool:
    """Tell whether a line opens or closes a block of code in Markdown."""
    return _FENCE.fullmatch(line) is not None


def opening_fence(lines: list[str]) -> int:
    """Return the position of a fence that opens a table after a few lines of talk, or 0."""
    for k, line in enumerate(lines[:10]):
        if '"' in line:  # The fence may be inside a cell.
            break
        if is_fence(line):
            follows_talk = "".join(lines[:k]).rstrip().endswith((":", ".", "!"))
            return k if follows_talk and any(map(is_fence, lines[k + 1 :])) else 0
    return 0


def without_markdown(rows: Iterable[Numbered], path: str, is_fenced: bool) -> Iterator[Numbered]:
    """Yield the rows up to the fence that closes them, if one has opened them."""
    for number, row in rows:
        filled = [cell for cell in row if cell.strip()]
        if len(filled) == 1 and is_fence(row[0]):
            _warn(path, number, "a Markdown fence" + ", with all that follows it" * is_fenced)
            if is_fenced:
                return
        elif len(filled) > 1 and all(map(_RULE.fullmatch, filled)):
            _warn(path, number, "the rule under a Markdown header")
        else:
            yield number, row


def only_records(rows: list[Numbered], path: str) -> list[Numbered]:
    """Return rows of one width without a first row of units, and without totals."""
    if len(rows) > 2 and _holds_units(rows[0][1], [row for _, row in rows[1:101]]):
        _warn(path, rows[0][0], "a row of units")
        rows = rows[1:]
    labels = [_total_label(row) for _, row in rows]
    if not any(labels):
        return rows
    columns = {
        k for (_, row), label in zip(rows, labels, strict=True) if label for k in _numeric(row)
    }
    records: list[Numbered] = []
    # The sums of each column under each decimal mark: of all records, and since the last total.
    overall, recent = defaultdict[_Place, float](float), defaultdict[_Place, float](float)
    names = set[str | None]()
    for (number, row), label in zip(rows, labels, strict=True):
        values = {(k, mark): v for k in columns for mark, v in _values(tidy(row[k])).items()}
        # Total is also a company, so the word alone proves nothing.
        if label and records and label[0] not in names:
            is_last = number == rows[-1][0]
            adds_up = any(_adds_up(values, sums) for sums in (recent, overall))
            if (adds_up and len(records) > 1) or (is_last and _is_evident(label, row, records)):
                _warn(path, number, "a row of totals")
                recent.clear()
                continue
            if is_last:
                warnings.warn(
                    f"{path}, line {number} looks like a row of totals, but does not hold the sum "
                    "of the rows above it, so it is kept. Delete it if it is no record.",
                    UserWarning,
                    stacklevel=2,
                )
        names.add(label[0] if label else None)
        records.append((number, row))
        for place, value in values.items():
            overall[place] += value
            recent[place] += value
    return records


def _holds_units(row: list[str], below: list[list[str]]) -> bool:
    n_units = 0
    for cell, *column in zip(map(tidy, row), *below, strict=True):
        values = [value for value in map(tidy, column) if not is_missing(value)]
        is_measured = 2 * sum(bool(re.match(r"\W{0,3}[0-9]", v)) for v in values) > len(values)
        is_note = _BRACKETED.fullmatch(cell) and not is_placeholder(cell[1:-1])
        if is_measured and (cell == "-" or is_note or _UNIT.fullmatch(cell)):
            n_units += 1
        elif not (is_missing(cell) or is_note or cell.casefold() in _KINDS):
            return False
    return n_units > 0 and len(row) > 1


def _total_label(row: list[str]) -> re.Match[str] | None:
    """Match the first cell of a row if it names a total, and only numbers follow it."""
    first = next(filter(str.strip, row))
    if len(row) < 2 or not (label := _TOTAL.fullmatch(first.strip(" :*"))):
        return None
    others = map(tidy, row[row.index(first) + 1 :])
    return label if all(is_missing(c) or c[0] == "=" or _values(c) for c in others) else None


def _numeric(row: list[str]) -> list[int]:
    return [k for k, cell in enumerate(row) if _values(tidy(cell))]


def _adds_up(values: Mapping[_Place, float], sums: Mapping[_Place, float]) -> bool:
    return any(
        v and math.isclose(sums[place], v, rel_tol=1e-6, abs_tol=0.011)
        for place, v in values.items()
    )


def _is_evident(label: re.Match[str], row: list[str], records: list[Numbered]) -> bool:
    """Tell whether a last row is a total, though none of its numbers is a sum."""
    if label["sure"] or any(cell.startswith("=") for cell in row):
        return True
    blank = [k for k, cell in enumerate(row) if not cell.strip()]
    return bool(label["total"]) and any(
        all(other[k].strip() for _, other in records) for k in blank
    )


def _values(cell: str) -> dict[str, float]:
    """Return the number in a cell, for each decimal mark under which it is one."""
    values = {}
    for mark in ".,":
        with suppress(ValueError):
            values[mark] = read_number(cell, mark)
    return values


def _warn(path: str, number: int, kind: str) -> None:
    warnings.warn(f"{path}, line {number} is left out as {kind}.", UserWarning, stacklevel=2)
