"""Turn a table's cells into the codes that the record kernels read.

A row is its cells one after another, each followed by `END`. Letters are in lower case and without
accents. Between two of them, white space is one `SPACE`, and punctuation alone is one `JOINER`, so
that "SLV-D380P" can be read both as one word and as two. A number keeps its sign and its point.
"""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from sklearn_sglove._runtime import kernel
from sklearn_sglove._tables import Key, Table, spellings
from sklearn_sglove.pairs._core._stores import NO_WEIGHTS, Ragged

END, SPACE, JOINER = 0, 1, 2
MAX_CELL = 1000
"""How many characters of a cell are compared."""
_CHUNK_CELLS = 2**15


class _Folding(dict[int, str]):
    """What each character of a text that is not ASCII is replaced by."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        kind = unicodedata.category(character)
        if code < 128:
            folded = character
        elif 0x300 <= code < 0x370 or kind == "Cf":
            folded = ""
        elif kind == "Nd":
            folded = str(unicodedata.digit(character))
        else:
            folded = {"Z": " ", "C": " ", "P": "-"}.get(kind[0]) or _PLAIN.get(character, character)
        self[code] = folded
        return folded


# Letters with a stroke, which Unicode does not take apart.
_PLAIN = {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"}
_FOLDING = _Folding()


def encode_rows(table: Table, columns: Sequence[Key]) -> Ragged:
    """Return the codes of each row, computed once however many features ask for them."""
    return table.derive(_RowEncoder(tuple(columns)), columns[0])


@dataclass(frozen=True)
class _RowEncoder:
    """A function of a table that equals every other one for the same columns."""

    keys: tuple[Key, ...]

    def __call__(self, table: Table, _: Key, /) -> Ragged:
        columns = [spellings(table, key) for key in self.keys]
        step = max(_CHUNK_CELLS // len(columns), 1)
        parts, ends = [np.empty(0, np.uint16)], [np.zeros(1, np.int64)]
        for start in range(0, len(table), step):
            rows = zip(*(column[start : start + step] for column in columns), strict=True)
            texts = [text[:MAX_CELL] if text.isascii() else _fold(text) for text in chain(*rows)]
            joined = "".join(texts).encode("utf-32-le", "surrogatepass")
            characters = np.frombuffer(joined, "<u4")
            stops = np.cumsum(list(map(len, texts)), dtype=np.int64)
            codes = np.empty(len(characters) + len(texts), np.uint16)
            _to_codes(characters, stops, codes)
            parts.append(codes[: stops[-1]].copy())
            ends.append(ends[-1][-1] + stops[len(columns) - 1 :: len(columns)])
        return Ragged(np.concatenate(ends), np.concatenate(parts), NO_WEIGHTS)


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKD", text[:MAX_CELL]).casefold().translate(_FOLDING)[:MAX_CELL]


@kernel
def _decimal_point(characters: np.ndarray, start: int, stop: int) -> int:
    """Return where a cell that is one number has its point, or -1."""
    point = -1
    for at in range(start, stop):
        if characters[at] == 46 and point < 0 and start < at < stop - 1:
            point = at
        elif not (48 <= characters[at] <= 57 or (characters[at] == 45 and at == start)):
            return -1
    return point


@kernel
def _to_codes(characters: np.ndarray, stops: np.ndarray, codes: np.ndarray) -> None:
    """Write the codes of the cells that end at `stops`, and change those to where the codes do."""
    n = start = 0
    for cell in range(len(stops)):
        first, gap, point = n, END, _decimal_point(characters, start, stops[cell])
        for at in range(start, stops[cell]):
            code = np.int64(characters[at])
            if 65 <= code <= 90:
                code += 32
            is_minus = (
                code == 45 and at == start < stops[cell] - 1 and 48 <= characters[at + 1] <= 57
            )
            if is_minus or at == point or code > 127 or 97 <= code <= 122 or 48 <= code <= 57:
                if gap != END and n > first:
                    codes[n] = gap
                    n += 1
                # Rare characters beyond 16 bits share the codes of the surrogates.
                codes[n], gap = code if code < 2**16 else 0xD800 + code % 2047, END
                n += 1
            else:
                # One hyphen, stop, slash or apostrophe joins. Anything more parts.
                joins = gap == END and (45 <= code <= 47 or code == 39 or code == 95)
                gap = JOINER if joins else SPACE
        codes[n] = END
        n += 1
        start, stops[cell] = stops[cell], n
