"""Encode each mention as a record, from its own row alone."""

import numpy as np

from sklearn_sglove._tables import MISSING, Key, KeyCache, Table, cells, keys, numbers, text_of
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
