"""Recognise the forms that a corpus may take, and read it a batch at a time."""

import io
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
from scipy import sparse

from sklearn_sglove._files import (
    check_decoding,
    checked_lines,
    decode_lines,
    read_lines,
    undecodable,
    undecodable_line,
)
from sklearn_sglove._tables import column_values, frame_values, grouped_items, is_missing
from sklearn_sglove.cooccurrence._baskets import check_item_table, ticked_items
from sklearn_sglove.cooccurrence._corpus import TextCorpus

# Characters in a batch. A token that comes ready counts as several, as it is an object of its own.
_BATCH_SIZE = 1 << 23
_TOKEN_SIZE = 8
# Texts that are taken at a time, at most, from a list or an open file.
_SLICE = 256
# Cells that make a single column one of documents, not of item ids.
_DOCUMENTS = (str, bytes, list, tuple, set, frozenset, np.ndarray, os.PathLike, io.IOBase)


def as_documents(
    X: Any, options: Mapping[str, Any], *, tables: bool | None = None, fitting: bool = False
) -> tuple[Iterable[Any], bool]:
    """Return the documents in `X`, and whether they are the rows of a table of item ids.

    `options` are a vectorizer's. `tables` says whether 2-D input is known to be such a table, or
    known not to be one.
    """
    if isinstance(X, str | bytes | os.PathLike):
        raise ValueError(
            f"Expected an iterable of documents, got one {type(X).__name__}. Put a single text in "
            "a list, and a path in sklearn_sglove.io.TextCorpus."
        )
    if sparse.issparse(X):
        raise TypeError(
            "A sparse matrix is not supported: it has no word order. Pass texts or sequences of "
            "tokens here, or give the matrix to SimplerGloVe(context='document')."
        )
    if (groups := grouped_items(X)) is not None:
        return groups, False
    columns = frame_values(X)
    if columns is None and (documents := column_values(X)) is not None:
        return documents, False
    is_readable = columns is not None or isinstance(X, Iterable) or hasattr(X, "__array__")
    if isinstance(X, Mapping) or not is_readable:
        raise TypeError(f"Expected an iterable of documents, got {type(X).__name__}.")
    if isinstance(X, io.IOBase):
        return _lines(X, options), False
    if columns is not None:
        shape = X.shape
    elif hasattr(X, "__array__"):
        array = np.asanyarray(X)
        if array.dtype.kind == "c":
            raise ValueError("Complex data not supported: item ids are integers or strings.")
        if array.ndim == 1:
            return array, False
        if array.ndim != 2:
            raise ValueError(f"Expected a 1-D or 2-D array of documents, got {array.ndim}-D.")
        shape, columns = array.shape, array.T.tolist()
    else:
        return X, False

    if not columns:
        raise ValueError(
            f"Found array with 0 feature(s) (shape={shape}) while a minimum of 1 is required."
        )
    if tables is not False and (ticked := ticked_items(X, columns)) is not None:
        return ticked, True
    if tables is None:
        tables = len(columns) > 1 or not any(isinstance(c, _DOCUMENTS) for c in columns[0])
        is_order_lines = tables and fitting and check_item_table(X, columns)
        if tables and not is_order_lines and 0 < sum(map(_holds_sentences, columns)) < len(columns):
            warnings.warn(
                "X has several columns, so each cell is taken as one item id, but some column "
                "seems to hold texts. To split those into words, pass that column alone.",
                UserWarning,
                stacklevel=5,
            )
    if not tables:
        if len(columns) > 1:
            raise ValueError(
                f"The vectorizer was fitted on texts, and X has {len(columns)} columns. Pass the "
                "column of texts alone."
            )
        return columns[0], False
    rows = zip(*columns, strict=True)
    return ([cell for cell in row if not is_missing(cell)] for row in rows), True


class _OpenLines(Iterator[str]):
    """The lines of an open text file, to be read either one by one or in slices."""

    def __init__(self, file: Any, name: str) -> None:
        self._file, self._name, self._n_taken = file, name, 0
        self._lines = checked_lines(file, name)

    def __iter__(self) -> Iterator[str]:
        return self._lines

    def __next__(self) -> str:
        return next(self._lines)

    def take(self, n: int) -> list[str]:
        """Return the next `n` lines, or the rest."""
        lines: list[str] = []
        try:
            lines.extend(islice(self._file, n))
        except UnicodeDecodeError as error:
            number = self._n_taken + len(lines) + 1
            raise undecodable_line(self._file, self._name, number, error) from None
        self._n_taken += len(lines)
        return lines


def _lines(file: Any, options: Mapping[str, Any]) -> Iterator[str]:
    name = str(getattr(file, "name", "the open file"))
    if isinstance(file, io.TextIOBase):
        return _OpenLines(file, name)
    return decode_lines(file, name, options["encoding"], options["decode_error"])


def as_text(document: Any, row: int, options: Mapping[str, Any]) -> Any:
    """Read a document that is a file or its name, and decode one that is bytes."""
    encoding, errors = options["encoding"], options["decode_error"]
    if options["input"] == "filename":
        if not isinstance(document, str | bytes | os.PathLike):
            raise TypeError(f"input='filename', but row {row} holds {document!r:.60}, not a path.")
        return "".join(read_lines(os.fsdecode(document), encoding, errors))
    if options["input"] == "file":
        if not hasattr(document, "read"):
            raise TypeError(f"input='file', but row {row} holds {document!r:.60}, not a file.")
        if isinstance(document, io.IOBase):
            return "".join(_lines(document, options))
        document = document.read()
    if not isinstance(document, bytes):
        return document
    try:
        return document.decode(check_decoding(encoding, errors), errors)
    except UnicodeDecodeError as error:
        raise undecodable(f"The document in row {row}", error, encoding) from None


def _holds_sentences(column: list[Any]) -> bool:
    cells = column[:100]
    return 2 * sum(isinstance(cell, str) and cell.count(" ") >= 2 for cell in cells) > len(cells)


def read_batches(
    documents: Iterable[Any],
    first_row: int | None,
    prepare: Callable[[Any, int], Any],
    *,
    skip_strings: bool,
    allow_bytes: bool = False,
) -> Iterator[list[Any] | bytes]:
    """Yield lists of bounded size, in which each document is a text or a list of tokens.

    `first_row` is None for a whole corpus. `prepare` turns a document and its row into a text or
    any iterable of tokens. With `skip_strings` it is not called on a string, so that strings can
    be taken many at a time. With `allow_bytes` too, a batch may be lines of ASCII as bytes.
    """
    one_by_one = partial(
        _batches, first_row=first_row or 0, prepare=prepare, skip_strings=skip_strings
    )
    batches: Iterator[list[Any] | bytes]
    if skip_strings and allow_bytes and type(documents) is TextCorpus:
        batches = chain.from_iterable(
            [block] if isinstance(block, bytes | list) else one_by_one(block)
            for block in documents._blocks(_BATCH_SIZE)
        )
    elif skip_strings and isinstance(documents, _OpenLines):
        batches = _text_batches(documents.take)
    elif skip_strings and _are_strings(documents):
        rest = iter(documents)
        batches = _text_batches(lambda n: list(islice(rest, n)))
    else:
        batches = one_by_one(documents)
    is_empty = True
    for batch in batches:
        is_empty = False
        yield batch
    if is_empty and first_row is None:
        spent = " An iterator can be read only once: this one may be used up."
        raise ValueError(
            "There are no documents (0 samples)." + spent * isinstance(documents, Iterator)
        )


def _are_strings(documents: Iterable[Any]) -> bool:
    return type(documents) in (list, tuple, np.ndarray) and set(map(type, documents)) == {str}


def _text_batches(take: Callable[[int], list[str]]) -> Iterator[list[str]]:
    batch: list[str] = []
    size, n = 0, 1
    while texts := take(n):
        batch += texts
        added = sum(map(len, texts)) + len(texts) * _TOKEN_SIZE
        size += added
        # Long texts come in short slices, so that a batch grows little beyond its size.
        n = max(1, min(2 * n, _SLICE, n * _BATCH_SIZE // (8 * added)))
        if size >= _BATCH_SIZE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _batches(
    documents: Iterable[Any], first_row: int, prepare: Callable[[Any, int], Any], skip_strings: bool
) -> Iterator[list[Any]]:
    batch: list[str | list[Any]] = []
    size = 0
    for row, document in enumerate(documents, first_row):
        if type(document) is not str or not skip_strings:
            if is_missing(document):
                raise ValueError(
                    f"The document in row {row} is missing ({document!r}). Drop that row, or put "
                    "an empty string in its place."
                )
            document = prepare(document, row)
        if isinstance(document, str):
            size += len(document) + _TOKEN_SIZE
        else:
            document = _token_list(document, row)
            size += (len(document) + 1) * _TOKEN_SIZE
        batch.append(document)
        if size >= _BATCH_SIZE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _token_list(document: Any, row: int) -> list[Any]:
    if isinstance(document, list):
        # A copy, since a reader may fill one list again and again.
        return document.copy()
    if isinstance(document, np.ndarray) and document.ndim == 1:
        return list(document.tolist())
    if isinstance(document, set | frozenset):
        # A set's own order changes from one process to the next.
        return sorted(document, key=repr)
    if not isinstance(document, tuple) and (values := column_values(document)) is not None:
        return list(values)
    if isinstance(document, Iterable) and not isinstance(document, Mapping):
        return list(document)
    raise ValueError(
        f"The document in row {row} is a {type(document).__name__}, not a text or a sequence of "
        "tokens. Reshape your data to one row of item ids per document, or convert it to str."
    )
