"""The coreference column of CoNLL-2012 files."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from sklearn_sglove._files import PathLike, read_lines, write_atomically
from sklearn_sglove._frames import factorize, import_pandas

_COLUMNS = ["document", "sentence", "start", "end", "text", "entity"]
_BRACKET = re.compile(r"(\(?)([0-9]{1,18})(\)?)\|?")
_BRACKETS = re.compile(r"(?:(?:\([0-9]{1,18}+\)?|[0-9]{1,18}+\))\|?)++")
_NO_MENTION = ("", "-", "_")


class _Line(NamedTuple):
    """One line. A token's has its `fields`, and its `position` in the document."""

    place: str
    text: str
    document: str | None
    sentence: int = 0
    position: int = 0
    fields: tuple[str, ...] = ()


def read_conll(
    paths: PathLike | Iterable[PathLike], *, word_column: int = 3, encoding: str = "utf-8"
) -> Any:
    """Read the mentions of CoNLL-2012 files into a table. Needs pandas.

    Parameters
    ----------
    paths : path or iterable of paths
        The files. Columns are separated by tabs or by spaces, and the last one is coreference.
    word_column : int, default=3
        The column of the words, counted from 0.
    encoding : str, default="utf-8"
        The encoding of the files.

    Returns
    -------
    pandas.DataFrame
        One row per mention, in text order, longest first. ``document`` is what follows ``#begin
        document``, so each part is its own; ``sentence`` is counted from 0; ``start`` and ``end``
        are the positions in the document of the first token and of the one past the last; then
        ``text`` and ``entity``.
    """
    pandas = import_pandas("read_conll")
    mentions: list[tuple[Any, ...]] = []
    words: list[str] = []
    opened: dict[int, list[_Line]] = defaultdict(list)
    found: list[tuple[Any, ...]] = []
    for line in _lines(paths, encoding):
        if line.document is None:
            for start in (start for starts in opened.values() for start in starts):
                raise ValueError(f"{start.place}: a mention opens here, and never closes.")
            mentions += sorted(found, key=lambda mention: (mention[2], -mention[3]))
            words, found = [], []
        if not line.fields:
            continue
        if not 0 <= word_column < len(line.fields) - 1:
            raise ValueError(
                f"{line.place}: {len(line.fields)} columns are too few for word_column="
                f"{word_column} and a last column of coreference."
            )
        words.append(line.fields[word_column])
        for opens, entity, closes in _brackets(line):
            starts = opened[int(entity)]
            if opens:
                starts.append(line)
            if closes:
                if not starts:
                    raise ValueError(f"{line.place}: entity {entity} closes, but is not open.")
                start = starts.pop()
                span = start.position, line.position + 1, " ".join(words[start.position :])
                found.append((line.document, start.sentence, *span, int(entity)))
    return pandas.DataFrame(mentions, columns=_COLUMNS)


def write_conll(
    mentions: Any,
    labels: Any,
    path: PathLike,
    *,
    source: PathLike | Iterable[PathLike],
    encoding: str = "utf-8",
) -> None:
    """Copy CoNLL-2012 files into one, with predicted clusters in the coreference column.

    Parameters
    ----------
    mentions : data frame
        Has the columns ``document``, ``start`` and ``end``, as `read_conll` returns them.
    labels : array-like of shape (n_mentions,)
        The cluster of each mention; -1 is a cluster of its own. Clusters are numbered anew.
    path : str or path-like
        The file to write, in UTF-8.
    source : path or iterable of paths
        The files that the mentions were read from, which supply all other columns.
    encoding : str, default="utf-8"
        The encoding of `source`.
    """
    cells = _cells(mentions, labels)
    with write_atomically(path, compress=True) as file:
        for line in _lines(source, encoding):
            text = line.text
            if line.fields:
                old = line.fields[-1]
                # Where there is no mention, keep the file's own sign for that.
                new = cells.pop((line.document, line.position), old if old in _NO_MENTION else "-")
                text = text.rstrip(" ").removesuffix(old) + new
            file.write(f"{text}\n".encode())
        for document, position in cells:
            raise ValueError(f"The source has no token {position} in the document {document!r}.")


def _cells(mentions: Any, labels: Any) -> dict[tuple[Any, int], str]:
    """Return the coreference column of each token at which a mention starts or ends."""
    try:
        spans = list(zip(*(mentions[name] for name in ("document", "start", "end")), strict=True))
    except (KeyError, IndexError, TypeError) as error:
        raise ValueError("mentions needs the columns document, start and end.") from error
    codes, names = factorize(labels)
    if len(codes) != len(spans) or (codes < 0).any():
        raise ValueError(f"labels must have one cluster for each of the {len(spans)} mentions.")
    entities = [len(names) + k if names[code] == -1 else code for k, code in enumerate(codes)]
    marks: dict[tuple[Any, int], list[str]] = defaultdict(list)
    ends: dict[tuple[Any, int], list[int]] = defaultdict(list)
    ordered = sorted(zip(spans, entities, strict=True), key=lambda m: (m[0][1], -m[0][2]))
    for (document, start, stop), entity in ordered:
        around, end = ends[document, entity], stop - 1
        while around and around[-1] <= start:
            around.pop()
        if end < start or (around and around[-1] < end):
            raise ValueError(
                f"Brackets cannot express the mention from {start} to {stop} of {document!r}: it "
                "is empty, or crosses another mention of its cluster."
            )
        around.append(end)
        marks[document, start].append(f"({entity})" if start == end else f"({entity}")
        if start < end:
            marks[document, end].insert(0, f"{entity})")
    return {token: "|".join(parts) for token, parts in marks.items()}


def _brackets(line: _Line) -> list[tuple[str, str, str]]:
    cell = line.fields[-1]
    if cell not in _NO_MENTION and not _BRACKETS.fullmatch(cell):
        raise ValueError(f"{line.place}: {cell[:60]!r} is not coreference, such as (3|(12) or -.")
    return _BRACKET.findall(cell)


def _lines(paths: PathLike | Iterable[PathLike], encoding: str) -> Iterator[_Line]:
    seen: set[str] = set()
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        document, n_before = None, len(seen)
        sentence = position = sentence_start = 0
        for number, raw in enumerate(read_lines(path, encoding), start=1):
            place, text = f"{path}, line {number}", raw.rstrip("\n")
            if begin := re.match(r"\s*#\s*begin document(.*)", text):
                if document is not None:
                    raise ValueError(f"{place}: the document before this one has not ended.")
                document, sentence, position, sentence_start = begin[1].strip(), 0, 0, 0
                if document in seen:
                    raise ValueError(f"{place}: there is already a document {document!r}.")
                seen.add(document)
            elif re.match(r"\s*#\s*end document", text):
                document = None
            elif not text.strip():
                sentence, sentence_start = sentence + (position > sentence_start), position
            elif not re.match(r"#(?![^\t]*\t)", text):
                if document is None:
                    raise ValueError(f"{place}: a token stands outside '#begin document'.")
                fields = tuple(map(str.strip, text.split("\t")) if "\t" in text else text.split())
                # A stray tab after the brackets must not hide them.
                if len(fields) > 5 and not fields[-1] and _BRACKETS.fullmatch(fields[-2]):
                    fields, text = fields[:-1], text.rstrip()
                yield _Line(place, text, document, sentence, position, fields)
                position += 1
                continue
            yield _Line(place, text, document)
        if document is not None:
            raise ValueError(f"{path} is cut off: {document!r} has no '#end document'.")
        if len(seen) == n_before:
            raise ValueError(f"{path} has no '#begin document'.")
