"""Read the test sets on which word vectors are scored."""

import csv
import os
import re
from collections.abc import Iterator

from sklearn_sglove._files import read_short_lines
from sklearn_sglove._tables import ColumnFormat

_NUMBER_LIKE = re.compile(r"[-+.]*([0-9]|(nan|inf)$)", re.IGNORECASE)


def load_word_pairs(
    path: str | os.PathLike[str], *, encoding: str = "utf-8"
) -> list[tuple[str, str, float]]:
    """Read pairs of words with a rating of their similarity, such as WordSim-353 or SimLex-999.

    Parameters
    ----------
    path : str or path-like
        A file with two words and a rating on each line, separated by tabs, semicolons, commas
        or spaces. A header, blank lines and lines that start with ``#`` are skipped. Of more
        columns, the header must name one ``SimLex999``, as that set's own file does.
    encoding : str, default="utf-8"
        The file's encoding.

    Returns
    -------
    list of (str, str, float)
        Input for `~sklearn_sglove.metrics.word_similarity_score`.
    """
    pairs, column = [], None
    for position, (number, line) in enumerate(_content_lines(path, "#", encoding)):
        fields = _split_fields(line.rstrip(",;"))
        if position == 0 and "SimLex999" in fields[2:]:
            column = fields.index("SimLex999", 2)
        if column:
            fields = [*fields[:2], *fields[column : column + 1]]
        rating = _rating(fields[2]) if len(fields) == 3 else None
        if rating is not None and fields[0] and fields[1]:
            pairs.append((fields[0], fields[1], rating))
            continue
        is_header = position == 0 and len(fields) == 3 and not _NUMBER_LIKE.match(fields[2])
        if not is_header:
            raise ValueError(f"{path}, line {number}: {line[:80]!r} is not two words and a number.")
    if not pairs:
        raise ValueError(f"{path} holds no word pairs.")
    return pairs


def _split_fields(line: str) -> list[str]:
    """Split a line at its tabs, semicolons, commas or spaces. A lone comma may be a decimal one."""
    delimiter = next((mark for mark in "\t;" if mark in line), ",")
    if delimiter == "," and line.count(",") < 2 and len(line.split()) == 3:
        delimiter = " "
    try:
        fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:  # a field is far too long for a word
        return []
    return [field.strip() for field in fields]


def _rating(text: str) -> float | None:
    """Return a finite number, or None. No rating is in the thousands, so a comma is decimal."""
    value = ColumnFormat("number", "," if "," in text else ".").value_of(text.removeprefix("+"))
    return float(value) if isinstance(value, int | float) else None


def load_analogies(
    path: str | os.PathLike[str], *, encoding: str = "utf-8"
) -> list[tuple[str, ...]]:
    """Read analogy questions in the format of word2vec's ``questions-words.txt``.

    Parameters
    ----------
    path : str or path-like
        A file with four words on each line. Blank lines, and lines that start with ``:`` or
        ``#``, are skipped.
    encoding : str, default="utf-8"
        The file's encoding.

    Returns
    -------
    list of (str, str, str, str)
        Input for `~sklearn_sglove.metrics.analogy_score`.
    """
    questions = []
    for number, line in _content_lines(path, ":#", encoding):
        questions.append(tuple(line.split()))
        if len(questions[-1]) != 4:
            raise ValueError(f"{path}, line {number}: {line[:80]!r} is not four words.")
    if not questions:
        raise ValueError(f"{path} holds no questions.")
    return questions


def _content_lines(
    path: str | os.PathLike[str], comment_marks: str, encoding: str
) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(read_short_lines(path, encoding), start=1):
        line = line.strip()
        if line.strip(",;") and line[0] not in comment_marks:
            yield number, line
