"""Load LitBank's coreference annotations."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import Bunch

from sklearn_sglove._files import read_lines
from sklearn_sglove._sklearn import validate_params
from sklearn_sglove._tables import import_pandas

_REPOSITORY = "https://github.com/dbamman/litbank"
_DESCRIPTION = f"""Mentions in 100 works of English fiction, labelled with their entities.

Bamman, Lewke and Mansoor, "An Annotated Dataset of Coreference in English Literature", LREC 2020.
{_REPOSITORY}, CC BY 4.0.
"""
_COLUMNS = [
    "document",
    "text",
    "sentence",
    "start",
    "end",
    "entity_type",
    "kind",
    "quote",
    "before",
    "after",
]
_NUMBER = r"\t(\d{1,9})"
_MENTION = re.compile(
    rf"MENTION\t([^\t]+){_NUMBER * 4}\t([^\t]+)\t(PER|FAC|GPE|LOC|ORG|VEH)\t(PROP|NOM|PRON)"
)
_COREF = re.compile(r"COREF\t([^\t]+)\t([^\t]+)")
_OTHER_RELATION = re.compile(r"(?:COP|APPOS)\t[^\t]+\t[^\t]+")
_CONTEXT = 2
_CLOSERS = {"\u201c": "\u201d", '"': '"', "\u2018": "\u2019", "'": "'"}


class _Mention(NamedTuple):
    sentence: int
    first: int
    last_sentence: int
    last: int
    text: str
    entity_type: str
    kind: str
    line: int


@validate_params(
    {"path": [str, os.PathLike], "return_X_y": ["boolean"]}, prefer_skip_nested_validation=True
)
def load_litbank(
    path: str | os.PathLike[str], *, return_X_y: bool = False
) -> Bunch | tuple[Any, Any]:
    """Load LitBank's mentions with the entities that they refer to.

    Needs pandas.

    Parameters
    ----------
    path : str or path-like
        A clone of https://github.com/dbamman/litbank. For the folds, copy the folder
        ``data/litbank_tenfold_splits`` of https://github.com/dbamman/lrec2020-coref into it.
    return_X_y : bool, default=False
        Return ``(data, target)`` instead of a Bunch.

    Returns
    -------
    Bunch
        data : DataFrame
            A row for each mention, in text order, and before the mentions that it contains:

            - ``document``, ``text`` and ``sentence`` (a number);
            - ``start`` and ``end``: its first token and the one past its last, in the document;
            - ``entity_type`` and ``kind`` (PROP, NOM or PRON), as the annotators gave them;
            - ``quote``: the number of the quotation that it is in, or NaN. This is read from the
              quotation marks. A quotation that resumes within a sentence keeps its number;
            - ``before`` and ``after``: up to two tokens on each side, within its sentence.
        target : Series of int64
            The entity of each row, numbered from 0 in each document.
        folds : list of Bunch, or None
            For each of the ten folds, the row positions of its ``train``, ``dev`` and ``test``
            parts. None where the folder of folds is absent.
        DESCR : str
            The source and the licence of the corpus.

    References
    ----------
    Bamman, Lewke and Mansoor, "An Annotated Dataset of Coreference in English Literature",
    LREC 2020.
    """
    pandas = import_pandas("load_litbank")
    root = Path(path).expanduser()
    folder = root / "coref" / "tsv"
    names = sorted({file.stem for end in ("ann", "txt") for file in folder.glob(f"[!.]*.{end}")})
    if not names:
        raise FileNotFoundError(
            f"Found no *.ann file in {folder}. Pass the folder that `git clone {_REPOSITORY}` "
            "makes."
        )
    rows, entities = [], []
    for name in names:
        for row, entity in _read_document(folder / f"{name}.ann", folder / f"{name}.txt"):
            rows.append((name.removesuffix("_brat"), *row))
            entities.append(entity)
    data = pandas.DataFrame(rows, columns=_COLUMNS)
    target = pandas.Series(entities, dtype="int64", name="entity")
    if return_X_y:
        return data, target
    splits, folds = root / "litbank_tenfold_splits", None
    if splits.is_dir():
        folds = [_read_fold(splits / str(k), data["document"].tolist()) for k in range(10)]
    return Bunch(data=data, target=target, folds=folds, DESCR=_DESCRIPTION)


def _read_document(path: Path, text_path: Path) -> Iterator[tuple[tuple[Any, ...], int]]:
    """Yield each mention's row and entity."""
    mentions, entity_of = _read_annotations(path)
    sentences = [line.split() for line in read_lines(text_path)]
    offsets = np.cumsum([0, *map(len, sentences)]).tolist()
    tokens = [token for sentence in sentences for token in sentence]
    quotes = _number_quotes(sentences)
    numbers: dict[tuple[bool, str], int] = {}

    def text_order(name: str) -> tuple[int, ...]:
        mention = mentions[name]
        return mention.sentence, mention.first, -mention.last_sentence, -mention.last

    for name in sorted(mentions, key=text_order):
        sentence, first, last_sentence, last, text, entity_type, kind, line = mentions[name]
        start = end = 0
        if sentence <= last_sentence < len(sentences):
            start, end = offsets[sentence] + first, offsets[last_sentence] + last + 1
        if tokens[start:end] != text.split():
            raise ValueError(
                f"{path}, line {line}: {text!r} is not at token {first} of line {sentence + 1} "
                f"of {text_path}. Restore both files."
            )
        text = " ".join(tokens[start:end])
        before = " ".join(sentences[sentence][:first][-_CONTEXT:])
        after = " ".join(sentences[last_sentence][last + 1 :][:_CONTEXT])
        entity = numbers.setdefault((name in entity_of, entity_of.get(name, name)), len(numbers))
        yield (text, sentence, start, end, entity_type, kind, quotes[start], before, after), entity


def _read_annotations(path: Path) -> tuple[dict[str, _Mention], dict[str, str]]:
    mentions: dict[str, _Mention] = {}
    entity_of: dict[str, str] = {}
    lines: dict[str, int] = {}
    for number, line in enumerate(map(str.strip, read_lines(path)), start=1):
        if (found := _MENTION.fullmatch(line)) and found[6].strip():
            if found[1] in mentions:
                raise ValueError(f"{path}, line {number}: {found[1]} is defined twice. Keep one.")
            span = int(found[2]), int(found[3]), int(found[4]), int(found[5])
            mentions[found[1]] = _Mention(*span, found[6], found[7], found[8], number)
        elif found := _COREF.fullmatch(line):
            if entity_of.setdefault(found[1], found[2]) != found[2]:
                raise ValueError(f"{path}, line {number}: {found[1]} has two entities. Keep one.")
            lines[found[1]] = number
        elif line and not _OTHER_RELATION.fullmatch(line):
            raise ValueError(
                f"{path}, line {number}: expected a tab-separated MENTION, COREF, COP or APPOS "
                f"record, got {line[:60]!r}. Restore the file."
            )
    for name, number in lines.items():
        if name not in mentions:
            raise ValueError(f"{path}, line {number}: no MENTION defines {name}. Restore the file.")
    if not mentions:
        raise ValueError(f"{path} holds no mention. Restore it, or remove it with its text.")
    return mentions, entity_of


def _number_quotes(sentences: list[list[str]]) -> list[float]:
    """Return the number of the quotation that each token is in, or NaN."""
    quotes: list[float] = []
    closer, number = None, -1
    for sentence in sentences:
        spoke = False
        for index, token in enumerate(sentence):
            previous, is_last = sentence[index - 1] if index else "", index == len(sentence) - 1
            if closer is None:
                is_apostrophe = token == "'" and previous[-1:].isalnum()
                if token[0] in _CLOSERS and not (token[-1].isalnum() or is_apostrophe or is_last):
                    closer, number = _CLOSERS[token[0]], number + (not spoke)
            elif token.endswith(closer) and not token[0].isalnum():
                # A speech of several paragraphs opens each of them, and closes only the last.
                reopens = index == 0 and not is_last and token in _CLOSERS
                is_apostrophe = closer in "'\u2019" and previous.endswith("s")
                if not (reopens or is_apostrophe):
                    closer, spoke = None, True
            quotes.append(np.nan if closer is None else float(number))
    return quotes


def _read_fold(folder: Path, documents: list[str]) -> Bunch:
    known, part_of = set(documents), {}
    parts = "train", "dev", "test"
    for part in parts:
        path = folder / f"{part}.ids"
        for number, line in enumerate(map(str.strip, read_lines(path)), start=1):
            name = line.removesuffix("_brat.tsv")
            if line and (name not in known or name in part_of):
                problem = "is twice in this fold" if name in known else "is not in coref/tsv"
                raise ValueError(
                    f"{path}, line {number}: {line[:60]!r} {problem}. Restore the corpus and the "
                    "folds, or remove the folder of folds."
                )
            part_of[name] = part
    found = np.array([part_of.get(name, "") for name in documents])
    return Bunch(**{part: np.flatnonzero(found == part) for part in parts})
