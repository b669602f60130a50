"""Read the vector files of word2vec, gensim, fastText and GloVe."""

import codecs
import re
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from sklearn_sglove import _storage
from sklearn_sglove._files import (
    PathLike,
    check_decoding,
    open_bytes,
    undecodable,
)
from sklearn_sglove.embedding import WordVectors
from sklearn_sglove.io._fasttext_reader import is_fasttext, read_fasttext
from sklearn_sglove.io._vector_text import HEADER, NUMBER, Row, cut_off, header_sizes, text_rows
from sklearn_sglove.io._words import MAX_TOKEN_BYTES


def read_vectors(
    path: PathLike,
    *,
    binary: bool | None = None,
    header: bool | None = None,
    max_words: int | None = None,
    encoding: str = "utf-8",
    decode_error: str = "strict",
) -> WordVectors:
    """Read word2vec's two formats, GloVe's ``vectors.txt``, or fastText's ``.vec`` and ``.bin``.

    A word on several rows keeps its first vector, with a warning. Memory follows the rows that are
    really there, whatever the header says.

    A fastText ``.bin`` also brings its word counts and its subwords, which give unknown words a
    vector. A quantised model (``.ftz``) is refused.

    Parameters
    ----------
    path : str or path-like
        The file.
    binary : bool, default=None
        Whether the numbers are binary. None tells from the first rows.
    header : bool, default=None
        Whether text starts with the numbers of words and components. None means that it does if
        the first line is two integers.
    max_words : int, default=None
        Read only this many rows. The subwords of a fastText model are still read whole.
    encoding : str, default="utf-8"
        The encoding of the words.
    decode_error : {"strict", "ignore", "replace"}, default="strict"
        What to do with bytes that are not in `encoding`. word2vec cuts long words, sometimes in
        the middle of a character.

    Returns
    -------
    WordVectors
        The words in the file's order.
    """
    if max_words is not None:
        check_scalar(max_words, "max_words", Integral, min_val=1)
    encoding = check_decoding(encoding, decode_error)
    with open_bytes(path) as file, np.errstate(over="ignore"), _explaining_cut_words():
        head = file.peek(1)
        if is_fasttext(head):
            if binary is not None and not binary:
                raise ValueError(f"{path} is a binary fastText model. Leave out binary=False.")
            word_vectors, repeats = read_fasttext(file, path, max_words, encoding, decode_error)
        else:
            _refuse_other_formats(head, path)
            if _is_binary(head, encoding) if binary is None else binary:
                rows = _binary_rows(file, path, encoding, decode_error)
            else:
                rows = text_rows(file, path, encoding, decode_error, header)
            with closing(rows):
                word_vectors, repeats = _collect(islice(rows, max_words), path)
    if repeats:
        warnings.warn(
            f"{path} repeats a word on {len(repeats)} rows, first {repeats[0]}. Each word keeps "
            "its first vector.",
            UserWarning,
            stacklevel=2,
        )
    return word_vectors


@contextmanager
def _explaining_cut_words() -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise ValueError(
            f"{error} If word2vec has cut a long word inside a character, set "
            "decode_error='ignore' (--decode-error ignore)."
        ) from None


def _collect(rows: Iterator[Row], path: PathLike) -> tuple[WordVectors, list[str]]:
    """Return the vectors, and the places where a word is repeated."""
    index: dict[str, None] = {}
    values, repeats = bytearray(), []
    for place, word, vector in rows:
        if not np.isfinite(vector).all():
            raise ValueError(f"{path}, {place}: a value is NaN or beyond float32.")
        if word in index:
            repeats.append(f"{word!r} at {place}")
        else:
            index[word] = None
            values += vector.data
    if not index:
        raise ValueError(f"{path} holds no vectors.")
    vectors = np.frombuffer(values, np.float32).reshape(len(index), -1)
    vectors.flags.writeable = False
    return WordVectors(index, vectors), repeats


def _refuse_other_formats(head: bytes, path: PathLike) -> None:
    starts: Any
    for starts, advice in [
        (_storage.MAGIC, "was written by `save`. Use WordVectors.load"),
        (b"PK\3\4", "is a zip archive. Unpack it first"),
        (
            (b"\x80\2", b"\x80\3", b"\x80\4", b"\x80\5"),
            "is a pickle, which is never opened here. If it is gensim's, load it there and call "
            "save_word2vec_format",
        ),
    ]:
        if head.startswith(starts):
            raise ValueError(f"{path} {advice}.")
    if _is_bare_numbers(head):
        raise ValueError(
            f"{path} holds numbers and no words, as GloVe's vectors.bin does. Read GloVe's "
            "vectors.txt instead, which it writes with -binary 0 or -binary 2."
        )


def _is_bare_numbers(head: bytes) -> bool:
    """Tell whether a file starts with float64 values of the size that vectors have."""
    sizes = np.abs(np.frombuffer(head, "<f8", min(len(head) // 8, 256)))
    is_usual = ((sizes > 1e-12) & (sizes < 100)) | (sizes == 0)
    # Text gives such values only if a sign, such as ? or @, is each eighth byte.
    return len(sizes) >= 4 and bool(is_usual.all() and sizes.any())


def _is_binary(head: bytes, encoding: str) -> bool:
    first, _, rest = head.partition(b"\n")
    if not (sizes := HEADER.fullmatch(first.decode("latin-1"))):
        return False
    fields = rest.partition(b"\n")[0].decode("latin-1").split()
    if len(fields) > min(max(int(sizes[2]), 1), 8) and all(map(NUMBER.fullmatch, fields[1:])):
        return False
    try:
        codecs.getincrementaldecoder(encoding)().decode(rest)
    except UnicodeError:
        return True
    return bool(re.search(rb"[\0-\x08]", rest))


def _binary_rows(file: Any, path: PathLike, encoding: str, errors: str) -> Any:
    n_words, n_components = header_sizes(file.readline(100).decode("latin-1"), path)
    size, buffer, at = 4 * n_components, b"", 0
    for row in range(1, n_words + 1):
        if len(buffer) - at < MAX_TOKEN_BYTES + 2 + size:
            buffer, at = buffer[at:] + file.read(1 << 20), 0
        space = buffer.find(b" ", at, at + MAX_TOKEN_BYTES + 2)
        if space < 0 and len(buffer) - at > MAX_TOKEN_BYTES:
            raise ValueError(f"{path}, row {row}: the word has over {MAX_TOKEN_BYTES:,} bytes.")
        if space < 0 or space + 1 + size > len(buffer):
            raise cut_off(path, row - 1, n_words)
        try:
            word = buffer[at:space].lstrip(b"\n").decode(encoding, errors)
        except UnicodeDecodeError as error:
            raise undecodable(f"{path}, row {row}", error, encoding) from None
        vector = np.frombuffer(buffer, "<f4", n_components, space + 1)
        yield Row(f"row {row}", word, vector.astype(np.float32, copy=False))
        at = space + 1 + size
    if (buffer[at:] + file.read(1 << 10)).strip():
        raise ValueError(
            f"{path} goes on after the {n_words:,} rows that its header claims. If it is text, "
            "set binary=False."
        )
