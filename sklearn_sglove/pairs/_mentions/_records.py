"""Encode mentions as records, and add what the mentions before them tell."""

from typing import Any, Self

import numpy as np

from sklearn_sglove._frames import MISSING, Key, KeyCache, Table, cells, keys, numbers, text_of
from sklearn_sglove._storage import Array
from sklearn_sglove.pairs._core._stores import ArrayStore, Sight
from sklearn_sglove.pairs._mentions import _english as english

MAX_WORDS = 6
_NAME_KINDS = {"prop", "propn", "proper", "nam", "name"}
RECORD = np.dtype(
    [
        *((name, np.int64) for name in ("text", "head", "title", "first_name", "type")),
        ("words", np.int64, MAX_WORDS),
        *((name, np.float64) for name in ("sentence", "start", "end", "quote")),
        *((name, np.int8) for name in ("form", "gender", "case", "length", "before", "after")),
        # `MentionStore` fills in the rest.
        ("nested", np.int8),
        ("position", np.int64),
        ("reach", np.float64),
        ("last_quote", np.float64),
        ("turn", np.int64),
        ("forms", np.int64, len(english.FORMS)),
        ("genders", np.int64, len(english.GENDERS)),
    ],
    align=True,
)


def encode_mentions(table: Table, columns: dict[str, Key]) -> np.ndarray:
    """Return a record for each row, from that row alone."""

    def texts(role: str) -> list[str]:
        if role not in columns:
            return [""] * len(table)
        return [text_of(cell) for cell in cells(table.column(columns[role]))]

    records, cache = np.zeros(len(table), RECORD), KeyCache()
    mentions = list(zip(texts("text"), texts("kind"), strict=True))
    known = {
        (text, kind): english.parse(text, kind.lower() in _NAME_KINDS if kind else None)
        for text, kind in set(mentions)
    }
    parses = [known[mention] for mention in mentions]
    for name in "text", "head", "title", "first_name":
        records[name] = cache.keys_of([getattr(parse, name) for parse in parses])
    for name in "form", "gender", "case", "length":
        records[name] = [min(getattr(parse, name), 127) for parse in parses]
    records["words"] = MISSING
    for words, parse in zip(records["words"], parses, strict=True):
        words[: len(parse.words)] = cache.keys_of(parse.words[:MAX_WORDS])
    records["before"] = list(map(english.role_before, texts("before")))
    records["after"] = list(map(english.role_after, texts("after")))
    records["type"] = keys(table, columns["entity_type"]) if "entity_type" in columns else MISSING
    for name in "sentence", "start", "end", "quote":
        records[name] = numbers(table, columns[name]) if name in columns else np.nan
    return records


class MentionStore(ArrayStore):
    """Keeps records, each with running totals that go on from the record before it.

    These are its `position`; the furthest end so far (`reach`), which tells whether the next is
    `nested`; the `turn`, which counts quotations; and the counts of `forms` and `genders`.
    """

    def __init__(self) -> None:
        super().__init__(RECORD)

    def extended(self, rows: Any, part: slice, position: int, sight: Sight) -> Self:
        new, at = rows[part].copy(), len(self.values)
        last = self.values[at - 1] if at else np.zeros(1, RECORD)[0]
        reach, quote = (last["reach"], last["last_quote"]) if at else (np.nan, np.nan)

        def total(steps: np.ndarray) -> np.ndarray:
            return steps if sight.detached else steps.cumsum(axis=0)

        new["position"] = position - 1 + total(np.ones(len(new), np.int64))
        for name, counts in ("form", "forms"), ("gender", "genders"):
            new[counts] = last[counts] + total(new[name][:, None] == np.arange(len(last[counts])))
        reaches = np.fmax.accumulate(np.append(reach, new["end"]))
        new["nested"] = new["end"] <= (reach if sight.detached else reaches[:-1])
        new["reach"] = reaches[1:]
        quotes, quoted = np.append(quote, new["quote"]), ~np.isnan(new["quote"])
        quotes = quotes[np.maximum.accumulate(np.append(0, quoted) * np.arange(len(quotes)))]
        opens = quoted & (new["quote"] != (quote if sight.detached else quotes[:-1]))
        new["turn"], new["last_quote"] = last["turn"] + total(opens), quotes[1:]
        return self._with(_values=self._values.extended(new))

    def to_state(self) -> dict[str, Any]:
        return {name: self.values[name] for name in RECORD.names or ()}

    def from_state(self, state: dict[str, Any], n_rows: int) -> Self:
        fields = {
            name: Array(RECORD[name].base, n_rows, *RECORD[name].shape).check(state[name], name)
            for name in RECORD.names or ()
        }
        records = np.zeros(n_rows, RECORD)
        for name, values in fields.items():
            records[name] = values
        return super().from_state({"values": records}, n_rows)
