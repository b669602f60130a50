"""Recognise the forms that a corpus may take, read it in batches, and shard it among workers."""

import io
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from functools import partial
from itertools import chain, islice
from typing import Any, Literal, NamedTuple, TypeVar

import joblib
import numpy as np
from joblib.parallel import get_active_backend
from scipy import sparse

from sklearn_sglove._files import (
    check_decoding,
    checked_lines,
    decode_lines,
    read_lines,
    undecodable,
    undecodable_line,
)
from sklearn_sglove._runtime import map_tasks, n_tasks
from sklearn_sglove._tables import (
    column_labels,
    column_values,
    frame_values,
    grouped_items,
    is_null,
)
from sklearn_sglove.cooccurrence._baskets import (
    as_quantities,
    check_item_table,
    holds_booleans,
    holds_quantities,
    quantity_baskets,
)
from sklearn_sglove.cooccurrence._corpus import TextCorpus
from sklearn_sglove.cooccurrence._text._token_rule import is_unspaced
from sklearn_sglove.cooccurrence._text._vocabulary import find_ids

# Characters in a batch. A token in a list counts as several, as it is an object of its own.
_BATCH_SIZE = 1 << 23
_TOKEN_SIZE = 8
# Texts that are taken at a time, at most, from a list or an open file.
_SLICE = 256
# Cells that make a single column one of documents, not of item ids.
_DOCUMENTS = (str, bytes, list, tuple, set, frozenset, np.ndarray, os.PathLike, io.IOBase)
# More shards balance the load and lose less with a worker, but each one's result must be merged.
_SHARDS_PER_WORKER = 4
# Documents per shard, at most, where they are sent to the workers.
_SHARD_DOCUMENTS = 100_000
# Bytes of files per shard, at most, on a cluster. It may grow far beyond its size at the start.
_SHARD_BYTES = 1 << 28

_Result = TypeVar("_Result")
# What a corpus was. In a "table" each cell is an item, and in "quantities" each column is.
Form = Literal["texts", "text columns", "tokens", "table", "quantities"]


class Shard(NamedTuple):
    """Some documents, and the row of the first if they are only part of the corpus."""

    documents: Iterable[Any]
    first_row: int | None = None


def as_documents(
    X: Any,
    options: Mapping[str, Any],
    fitted_on: Form | None = None,
    *,
    fitting: bool = False,
    known: Mapping[Any, int] | None = None,
) -> tuple[Iterable[Any], Form | None]:
    """Return the documents in `X`, and their form if they are the whole rows of a table.

    `options` are a vectorizer's text options. A table may hold items, quantities or documents:
    `fitted_on` decides that where it can, and otherwise the cells do. After a fit on lists of
    tokens, the `known` words show whether the columns are named after items.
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
        return groups, None
    columns = frame_values(X)
    if columns is None and (documents := column_values(X)) is not None:
        return documents, None
    is_readable = columns is not None or isinstance(X, Iterable) or hasattr(X, "__array__")
    if isinstance(X, Mapping) or not is_readable:
        raise TypeError(f"Expected an iterable of documents, got {type(X).__name__}.")
    if isinstance(X, io.IOBase):
        return _lines(X, options), None
    if columns is not None:
        shape = X.shape
    elif hasattr(X, "__array__"):
        array = np.asanyarray(X)
        if array.dtype.kind == "c":
            raise ValueError("Complex data not supported: item ids are integers or strings.")
        if array.ndim == 1:
            return array, None
        if array.ndim != 2:
            raise ValueError(f"Expected a 1-D or 2-D array of documents, got {array.ndim}-D.")
        shape, columns = array.shape, array.T.tolist()
    else:
        return X, None

    if not columns:
        raise ValueError(
            f"Found array with 0 feature(s) (shape={shape}) while a minimum of 1 is required."
        )
    if fitted_on == "texts":
        if len(columns) > 1:
            raise ValueError(
                f"The vectorizer was fitted on texts, and X has {len(columns)} columns. Pass the "
                "column of texts alone."
            )
        return columns[0], None
    is_open = fitted_on in (None, "tokens")
    if fitted_on == "quantities" or (is_open and _columns_are_items(X, columns, known)):
        return quantity_baskets(X, columns), "quantities"
    if fitted_on != "table":
        if len(columns) == 1 and any(isinstance(cell, _DOCUMENTS) for cell in columns[0]):
            return columns[0], "text columns" if fitted_on == "text columns" else None
        if not is_open or (fitted_on is None and _holds_texts(columns)):
            cells = (
                [str(cell) for cell in row if not is_null(cell)]
                for row in zip(*columns, strict=True)
            )
            return list(map("\n".join, cells)), "text columns"
        if fitting:
            check_item_table(X, columns)
    rows = zip(*columns, strict=True)
    return ([cell for cell in row if not is_null(cell)] for row in rows), "table"


def _columns_are_items(X: Any, columns: list[list[Any]], known: Mapping[Any, int] | None) -> bool:
    """Tell a table of quantities by its labels where that works, as a few rows may not show it."""
    labels = column_labels(X)
    if known is None or all(str(label) == str(k) for k, label in enumerate(labels)):
        return holds_quantities(columns)
    if (find_ids(labels, known) >= 0).any():
        return as_quantities(columns) is not None
    return holds_booleans(columns)


def _holds_texts(columns: list[list[Any]]) -> bool:
    """Tell a table with a column of texts from one whose items have names of several words.

    Items come from one catalogue, so they turn up in the other columns too, and they repeat.
    """
    rows = zip(*columns, strict=True)
    n_rows = Counter(text for row in rows for text in set(_strings(row)))
    counts = [Counter(_strings(column)) for column in columns]
    n_filled = [own.total() for own in counts]
    n_shared = [sum(n for text, n in own.items() if n_rows[text] > n) for own in counts]
    # The last columns of baskets have a few items only, which may well be rare ones.
    fewest = max(n_filled) / 2 if 5 * sum(n_shared) >= sum(n_filled) else 0
    for column, own, filled, shared in zip(columns, counts, n_filled, n_shared, strict=True):
        if filled >= fewest and 5 * shared < filled:
            texts = islice(_strings(column), _SLICE)
            typical = np.median([len(t) // 2 if is_unspaced(t) else len(t.split()) for t in texts])
            if typical >= 3 or (typical > 1 and 2 * len(own) > filled):
                return True
    return False


def _strings(cells: Iterable[Any]) -> Iterator[str]:
    return (cell for cell in cells if isinstance(cell, str) and cell)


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


def read_batches(
    shard: Shard,
    prepare: Callable[[Any, int], Any],
    *,
    skip_strings: bool,
    allow_bytes: bool,
) -> Iterator[list[Any] | bytes]:
    """Yield lists of bounded size, in which each document is a text or a list of tokens.

    `prepare` turns a document and its row into a text or any iterable of tokens. With
    `skip_strings` it is not called on a string, so that strings can be taken many at a time. With
    `allow_bytes` too, a batch may be lines of ASCII as bytes.
    """
    documents, first_row = shard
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
            if is_null(document):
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


def map_shards(
    function: Callable[[Shard, int | None], _Result], documents: Iterable[Any], n_jobs: int | None
) -> Iterator[_Result]:
    """Yield ``function(shard, n_threads)`` for shards that cover the documents, in any order.

    Unless the user chose a backend such as loky or Dask, the corpus is one shard, run on threads.
    """
    backend, n_workers = get_active_backend(prefer="threads")
    # The "multiprocessing" backend would hold the results of all shards at once.
    if getattr(backend, "supports_sharedmem", False) or not backend.supports_return_generator:
        yield function(Shard(documents), n_jobs)
        return
    if is_client(client := getattr(backend, "client", None)):
        tasks = (partial(function, shard, 1) for shard in cluster_shards(documents, client))
        yield from map_tasks(backend, tasks)
        return
    n_workers = n_jobs or n_workers or -1
    shards = _make_shards(documents, _SHARDS_PER_WORKER * joblib.effective_n_jobs(n_workers))
    calls = (joblib.delayed(function)(shard, 1) for shard in shards)
    yield from joblib.Parallel(n_workers, batch_size=1, return_as="generator_unordered")(calls)


def is_client(client: Any) -> bool:
    """Tell a Dask client, without importing Dask."""
    return callable(getattr(client, "nthreads", None))


def cluster_shards(documents: Iterable[Any], client: Any) -> Iterator[Shard]:
    """Yield shards for the workers of a Dask cluster, and for those that may yet join it."""
    return _make_shards(documents, n_tasks(client), _SHARD_BYTES)


def _make_shards(
    documents: Iterable[Any], n_shards: int, max_bytes: int | None = None
) -> Iterator[Shard]:
    """Yield about `n_shards` shards that can be sent to other processes."""
    if isinstance(documents, TextCorpus):
        yield from (Shard(part, 0) for part in documents._split(n_shards, max_bytes))
        return
    size = _SHARD_DOCUMENTS
    if isinstance(documents, Sized):
        size = min(len(documents) // n_shards + 1, size)
    # An iterator of tokens cannot be sent to another process.
    rest = (list(item) if isinstance(item, Iterator) else item for item in documents)
    parts = iter(lambda: list(islice(rest, size)), [])
    if not (first := next(parts, [])):
        yield Shard(first)  # whose reader reports that there are no documents
    for k, part in enumerate(chain([first], parts)):
        yield Shard(part, k * size)
