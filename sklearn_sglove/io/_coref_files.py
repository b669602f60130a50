"""Read coreference files of any format into a table of mentions, and write clusters back."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain, islice
from typing import Any

from sklearn_sglove._files import PathLike, read_lines, short_lines, write_atomically
from sklearn_sglove._tables import factorize, import_pandas
from sklearn_sglove.io._coref_conll import (
    BEGIN,
    ConlluDocument,
    conll_2012_documents,
    conllu_documents,
    looks_like_conllu,
)
from sklearn_sglove.io._coref_document import CorefDocument, Prediction, in_text_order
from sklearn_sglove.io._coref_json import json_documents

# A line of JSON holds a whole document.
_MAX_LINE = 20_000_000
_COLUMNS = ["document", "sentence", "start", "end", "text", "entity"]
_OPTIONAL_COLUMNS = ["entity_type", "speaker"]


def read_conll(
    paths: PathLike | Iterable[PathLike],
    *,
    word_column: int | None = None,
    span_end: str | None = None,
    encoding: str = "utf-8",
) -> Any:
    """Read the mentions of coreference files into a table. Needs pandas.

    The format is told from the content: CoNLL-2012, with or without types in its brackets;
    CoNLL-U with ``Entity=``, as in CorefUD and GUM; or JSON lines. See :doc:`/coreference_files`.

    Parameters
    ----------
    paths : path or iterable of paths
        The files.
    word_column : int, default=None
        For CoNLL-2012, the column of the words, counted from 0. By default it is 3, or 1 where
        there are just three columns: a number, the word and coreference.
    span_end : {"inclusive", "exclusive"}, default=None
        For JSON, whether the span ``[3, 4]`` is two tokens or one. By default it is exclusive in
        the layouts of wl-coref and PreCo, and inclusive in a file with a span such as ``[3, 3]``.
        Any other file needs it.
    encoding : str, default="utf-8"
        The encoding of the files.

    Returns
    -------
    pandas.DataFrame
        One row per mention, in text order, longest first. ``document`` is the document's name, or
        else its file's, and each part of a CoNLL-2012 document is its own; ``sentence`` is counted
        from 0; ``start`` and ``end`` are the positions in the document of the first token and of
        the one past the last; then ``text``, and ``entity``, a number within the document.
        ``entity_type`` and ``speaker`` follow if any mention has one.
    """
    pandas = import_pandas("read_conll")
    rows = []
    for document in _documents(paths, encoding, word_column, span_end, needs_mentions=True):
        tokens, mentions = document.read()
        mentions = in_text_order(mentions)
        for mention, text in zip(mentions, document.texts(tokens, mentions), strict=True):
            first = tokens[mention.span[0]]
            row = document.name, first.sentence, *mention.span, text, mention.entity
            rows.append((*row, mention.entity_type, first.speaker))
    table = pandas.DataFrame(rows, columns=_COLUMNS + _OPTIONAL_COLUMNS)
    return table.drop(columns=[name for name in _OPTIONAL_COLUMNS if table[name].isna().all()])


def write_conll(
    mentions: Any,
    labels: Any,
    path: PathLike,
    *,
    source: PathLike | Iterable[PathLike],
    span_end: str | None = None,
    encoding: str = "utf-8",
) -> None:
    """Copy coreference files into one of the same format, with predicted clusters for their own.

    Parameters
    ----------
    mentions : data frame
        Has the columns ``document``, ``start`` and ``end``, as `read_conll` returns them.
    labels : array-like of shape (n_mentions,)
        The cluster of each mention; -1 is a cluster of its own. Clusters are numbered anew.
    path : str or path-like
        The file to write, in UTF-8.
    source : path or iterable of paths
        The files that the mentions were read from, which supply everything else. They must all
        have one format.
    span_end : {"inclusive", "exclusive"}, default=None
        As in `read_conll`. Spans are written as the source has them.
    encoding : str, default="utf-8"
        The encoding of `source`.
    """
    predictions = _predictions(mentions, labels)
    with write_atomically(path, compress=True) as file:
        documents = _documents(source, encoding, None, span_end, needs_mentions=False)
        head = list(islice(documents, 2))
        # An entity's id holds for a whole CoNLL-U file, but a label only for its document.
        ids: dict[tuple[str, int], int] = {}
        for document in chain(head, documents):
            if type(document) is not type(head[0]):
                raise document.error(f"the format is not that of {head[0].path}. Write each apart")
            own = _checked(predictions.pop(document.name, []), document.name, len(document))
            if isinstance(document, ConlluDocument):
                own = [
                    p._replace(entity=ids.setdefault((document.name, p.entity), len(ids)))
                    for p in own
                ]
            # In a file of several, a document needs the name that it took from its own file.
            for line in document.rewrite(own, add_name=len(head) > 1 and not document.is_named):
                file.write(f"{line}\n".encode(errors="backslashreplace"))
        for name, left in predictions.items():
            _checked(left, name, 0)


def _predictions(mentions: Any, labels: Any) -> dict[Any, list[Prediction]]:
    """Return the mentions of each document, with a number for each cluster."""
    try:
        spans = list(zip(*(mentions[name] for name in ("document", "start", "end")), strict=True))
    except (KeyError, IndexError, TypeError) as error:
        raise ValueError("mentions needs the columns document, start and end.") from error
    codes, names = factorize(labels)
    if len(codes) != len(spans) or (codes < 0).any():
        raise ValueError(f"labels must have one cluster for each of the {len(spans)} mentions.")
    has_text = "text" in getattr(mentions, "columns", ())
    texts = list(mentions["text"]) if has_text else [None] * len(spans)
    predictions = defaultdict(list)
    for k, ((document, start, end), code) in enumerate(zip(spans, codes.tolist(), strict=True)):
        entity = len(names) + k if names[code] == -1 else code
        text = texts[k] if isinstance(texts[k], str) else None
        predictions[document].append(Prediction(start, end, entity, text))
    return predictions


def _checked(predictions: list[Prediction], name: Any, n_tokens: int) -> list[Prediction]:
    """Return the mentions of a document in text order, if it has their tokens."""
    for start, end, _, _ in predictions:
        if end <= start:
            raise ValueError(f"The mention from {start} to {end} of {name!r} is empty.")
        for position in start, end - 1:
            if not 0 <= position < n_tokens or position % 1:
                raise ValueError(f"The source has no token {position} in the document {name!r}.")
    whole = (p._replace(start=int(p.start), end=int(p.end)) for p in predictions)
    return sorted(whole, key=lambda p: (p.start, -p.end))


def _documents(
    paths: PathLike | Iterable[PathLike],
    encoding: str,
    word_column: int | None,
    span_end: str | None,
    needs_mentions: bool,
) -> Iterator[CorefDocument]:
    """Yield the documents of all files, each of which is read in the format that it has."""
    if span_end not in (None, "inclusive", "exclusive"):
        raise ValueError(f"span_end must be 'inclusive', 'exclusive' or None, got {span_end!r}.")
    seen: dict[str, PathLike] = {}
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        with closing(read_lines(path, encoding, limit=_MAX_LINE)) as pieces:
            # Files that were joined with `cat` have a byte-order mark at each seam.
            rest = (
                line.removesuffix("\n").removeprefix("\ufeff")
                for line in short_lines(pieces, str(path), _MAX_LINE)
            )
            head = []
            for text in rest:
                head.append(text)
                if BEGIN.match(text) or text.lstrip()[:1] not in ("", "#"):
                    break
            lines = enumerate(chain(head, rest), start=1)
            if head and head[-1].lstrip().startswith(("{", "[")):
                documents = json_documents(path, lines, span_end, needs_mentions)
            elif head and not BEGIN.match(head[-1]) and looks_like_conllu(head):
                documents = conllu_documents(path, lines, needs_mentions)
            else:
                documents = conll_2012_documents(path, lines, word_column)
            for document in documents:
                if (name := document.name) in seen:
                    renamed = "document" if document.is_named else "file"
                    raise document.error(
                        f"there is already a document {name!r}, in {seen[name]}. Rename one "
                        f"{renamed}, or read them apart"
                    )
                seen[name] = path
                yield document
