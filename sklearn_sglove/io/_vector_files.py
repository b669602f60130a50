"""Read and write vector files: word2vec's text and binary formats, and GloVe's text."""

import codecs
import re
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from decimal import Decimal
from itertools import chain, islice, takewhile
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_scalar

from sklearn_sglove import _storage
from sklearn_sglove._files import (
    PathLike,
    check_decoding,
    decode_lines,
    open_bytes,
    short_lines,
    undecodable,
    write_atomically,
)
from sklearn_sglove._runtime import warn
from sklearn_sglove.cooccurrence import word_array
from sklearn_sglove.embedding import WordVectors
from sklearn_sglove.io._fasttext import MAX_COMPONENTS, MAX_TOKEN_BYTES, is_fasttext, read_fasttext

FORMATS = ("word2vec", "word2vec-binary", "glove")

_MAX_WORDS = 2**31 - 1
_MAX_LINE = 5_000_000
_HEADER = re.compile(r"\s*([0-9]{1,30})[ \t]+([0-9]{1,30})\s*")
_NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?|[-+]?(nan|inf)", re.I)
_FIELD = re.compile(r"[^ \t]+")
_UNWRITABLE = re.compile("[ \t\r\n\0\ud800-\udfff]|^\ufeff|^$")


class _Row(NamedTuple):
    """A word, its vector, and where the file has them."""

    place: str
    word: str
    vector: np.ndarray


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
    try:
        with open_bytes(path) as file, np.errstate(over="ignore"):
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
                    rows = _text_rows(file, path, encoding, decode_error, header)
                with closing(rows):
                    word_vectors, repeats = _collect(islice(rows, max_words), path)
    except UnicodeError as error:
        raise ValueError(
            f"{error} If word2vec has cut a long word inside a character, set "
            "decode_error='ignore' (--decode-error ignore)."
        ) from None
    if repeats:
        warn(
            f"{path} repeats a word on {len(repeats)} rows, first {repeats[0]}. Each word keeps "
            "its first vector."
        )
    return word_vectors


def write_vectors(word_vectors: WordVectors, path: PathLike, *, format: str = "word2vec") -> None:
    """Write vectors in another tool's format, most frequent word first. No digit is lost.

    These formats hold only the vocabulary's vectors. `WordVectors.save` also keeps the subwords,
    the tokeniser and the word counts.

    Parameters
    ----------
    word_vectors : WordVectors
        The vectors. Words are written as strings, and may not hold a space or a line break.
    path : str or path-like
        The file.
    format : {"word2vec", "word2vec-binary", "glove"}, default="word2vec"
        Text with a header line, binary, or text with no header.
    """
    if not isinstance(word_vectors, WordVectors):
        raise TypeError(
            f"Expected WordVectors, got {type(word_vectors).__name__}. A fitted SimplerGloVe has "
            "them in word_vectors_."
        )
    if format not in FORMATS:
        raise ValueError(f"format must be one of {FORMATS}, got {format!r}.")
    words, vectors = writable_words(word_vectors.words), word_vectors.vectors
    # Nine digits identify a float32.
    template = " ".join(["%#.9g"] * vectors.shape[1])
    with write_atomically(path, compress=True) as file:
        if format != "glove":
            file.write(b"%d %d\n" % vectors.shape)
        rows = word_vectors._most_frequent(None)
        for row in rows:
            if format == "word2vec-binary":
                values = vectors[row].astype("<f4").tobytes()
            else:
                values = (template % tuple(vectors[row].tolist())).encode()
                values = _without_last_exponent(values) if row == rows[-1] else values
            file.write(b"%s %s\n" % (words[row].encode(), values))


def writable_words(words: Iterable[Any]) -> list[str]:
    """Return the words as strings, or refuse them if a file of spaced fields cannot hold one."""
    texts = list(map(str, words))
    for text in texts:
        if _UNWRITABLE.search(text) or len(text.encode()) > MAX_TOKEN_BYTES:
            raise ValueError(
                f"This format cannot hold the word {text[:60]!r}: a word is UTF-8 with no space or "
                f"line break, of 1 to {MAX_TOKEN_BYTES:,} bytes. Use `save`, which holds any word, "
                "or replace the spaces with underscores."
            )
    return list(word_array(texts))


def _without_last_exponent(values: bytes) -> bytes:
    """Write the last number in full: if the file is cut off, 4.25e-07 could be read as 4.25."""
    others, space, last = values.rpartition(b" ")
    whole, _, fraction = f"{Decimal(last.decode()):f}".partition(".")
    return others + space + f"{whole}.{fraction}".encode()


def _collect(rows: Iterator[_Row], path: PathLike) -> tuple[WordVectors, list[str]]:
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
    # Text gives such values only if every eighth byte is a character such as ? or @.
    return len(sizes) >= 4 and bool(is_usual.all() and sizes.any())


def _is_binary(head: bytes, encoding: str) -> bool:
    first, _, rest = head.partition(b"\n")
    if not (sizes := _HEADER.fullmatch(first.decode("latin-1"))):
        return False
    fields = rest.partition(b"\n")[0].decode("latin-1").split()
    if len(fields) > min(max(int(sizes[2]), 1), 8) and all(map(_NUMBER.fullmatch, fields[1:])):
        return False
    try:
        codecs.getincrementaldecoder(encoding)().decode(rest)
    except UnicodeError:
        return True
    return bool(re.search(rb"[\0-\x08]", rest))


def _binary_rows(
    file: Any, path: PathLike, encoding: str, errors: str
) -> Generator[_Row, None, None]:
    n_words, n_components = _header_sizes(file.readline(100).decode("latin-1"), path)
    size, buffer, at = 4 * n_components, b"", 0
    for row in range(1, n_words + 1):
        if len(buffer) - at < MAX_TOKEN_BYTES + 2 + size:
            buffer, at = buffer[at:] + file.read(1 << 20), 0
        space = buffer.find(b" ", at, at + MAX_TOKEN_BYTES + 2)
        if space < 0 and len(buffer) - at > MAX_TOKEN_BYTES:
            raise ValueError(f"{path}, row {row}: the word has over {MAX_TOKEN_BYTES:,} bytes.")
        if space < 0 or space + 1 + size > len(buffer):
            raise _cut_off_error(path, row - 1, n_words)
        try:
            word = buffer[at:space].lstrip(b"\n").decode(encoding, errors)
        except UnicodeDecodeError as error:
            raise undecodable(f"{path}, row {row}", error, encoding) from None
        vector = np.frombuffer(buffer, "<f4", n_components, space + 1)
        yield _Row(f"row {row}", word, vector.astype(np.float32, copy=False))
        at = space + 1 + size
    if (buffer[at:] + file.read(1 << 10)).strip():
        raise ValueError(
            f"{path} goes on after the {n_words:,} rows that its header claims. If it is text, "
            "set binary=False."
        )


def _header_sizes(line: str, path: PathLike) -> tuple[int, int]:
    """Return the numbers of words and of components that a first line claims."""
    match = _HEADER.fullmatch(line)
    if not match:
        raise ValueError(f"{path}, line 1: {line[:60]!r} is not a header of two integers.")
    n_words, n_components = map(int, match.groups())
    if n_words > _MAX_WORDS or not 0 < n_components <= MAX_COMPONENTS:
        raise ValueError(
            f"{path}, line 1: the header claims {n_words:,} words of {n_components:,} components, "
            f"and the limits are {_MAX_WORDS:,} and 1 to {MAX_COMPONENTS:,}."
        )
    return n_words, n_components


def _cut_off_error(path: PathLike, n_read: int, n_words: int) -> ValueError:
    """Return the error for a file with fewer rows than its header claims."""
    return ValueError(
        f"{path} is cut off: it ends after row {n_read:,}, and the header on line 1 claims "
        f"{n_words:,}. To read just the whole rows, set max_words."
    )


def _text_rows(
    file: Any, path: PathLike, encoding: str, errors: str, header: bool | None
) -> Generator[_Row, None, None]:
    """Yield each `_Row` of an open binary file."""
    with closing(decode_lines(file, str(path), encoding, errors, limit=_MAX_LINE)) as pieces:
        numbered = enumerate(short_lines(pieces, str(path), _MAX_LINE), start=1)
        lines = (item for item in numbered if item[1].strip(" \t\n"))
        if not (first := _first_lines(lines)):
            return
        n_words, n_read, previous, has_exponents = None, 0, "", False
        if _HEADER.fullmatch(first[0][1]) if header is None else header:
            n_words, n_components = _header_sizes(first.pop(0)[1], path)
        else:
            n_components = _usual_width(line for _, line in first)
        for n_read, (number, line) in enumerate(chain(first, lines), start=1):
            try:
                word, vector = _parse_line(line.rstrip(" \t\n"), n_components)
                numbers = line[len(word) :]
                has_exponents = has_exponents or "e-" in numbers
                if line[-1] not in " \t\n":
                    place = f"{path}, line {number}"
                    _check_last_number(f"{previous} {numbers}".split(), has_exponents, place)
                # GloVe's header does not count the row for unknown words that it adds.
                if n_words is not None and n_read > n_words + (word == "<unk>"):
                    raise ValueError(f"the header claims only {n_words:,} rows.")
            except ValueError as error:
                raise ValueError(f"{path}, line {number}: {error}") from None
            yield _Row(f"line {number}", word, vector)
            previous = numbers
        if n_words is not None and n_read < n_words:
            raise _cut_off_error(path, n_read, n_words)


def _first_lines(lines: Iterator[tuple[int, str]]) -> list[tuple[int, str]]:
    first, size = [], 0
    for item in lines:
        first.append(item)
        size += len(item[1])
        if len(first) == 100 or size >= _MAX_LINE:
            break
    return first


def _usual_width(lines: Iterator[str]) -> int:
    """Return how many numbers most lines end with; a word may be a number too."""
    widths = Counter(
        len(list(takewhile(_NUMBER.fullmatch, _FIELD.findall(line.rstrip("\n"))[:0:-1])))
        for line in lines
    )
    return min(max(widths.most_common(1)[0][0], 1), MAX_COMPONENTS)


def _parse_line(line: str, n_components: int) -> tuple[str, np.ndarray]:
    if "\t" in line or "  " in line:
        fields = list(_FIELD.finditer(line))[-n_components:]
        word, numbers = line[: fields[0].start()].rstrip(" \t"), [field[0] for field in fields]
        is_short = len(fields) < n_components or fields[0].start() == 0
    else:
        word, *numbers = line.rsplit(" ", n_components)
        is_short = len(numbers) < n_components
    # A number at the end of the word is one value too many, unless it is written unlike them.
    *before, last = _FIELD.findall(word) or [""]
    is_long = bool(before and _NUMBER.fullmatch(last))
    if is_long and last.isdigit() and all("." in number for number in numbers):
        is_long = False
    # A whole vector inside the word is two rows that have lost the line break between them.
    if len(before) >= n_components > 1:
        is_long = is_long or all(map(_NUMBER.match, [*before, last][1 : n_components + 1]))
    if len(word) > MAX_TOKEN_BYTES:
        raise ValueError(f"the word has over {MAX_TOKEN_BYTES:,} bytes.")
    try:
        if not (is_short or is_long or "_" in line[len(word) :]):
            return word, np.array(numbers, np.float32)
    except ValueError:
        pass
    raise ValueError(f"{line[:60]!r} is not a word and {n_components} numbers.")


def _check_last_number(numbers: list[str], has_exponents: bool, place: str) -> None:
    """Refuse a last number that is cut off, and warn of one that may be."""
    *others, last = numbers
    if _looks_cut(last.lower(), [number.lower() for number in others if "." in number]):
        raise ValueError("the last number seems cut off. If it is whole, end the line.")
    if has_exponents and re.fullmatch(r"-?[1-9](\.[0-9]*)?", last):
        warn(
            f"{place}: the file ends inside the line, so {last} may have lost an exponent such as "
            "e-05. If it is whole, end the line."
        )


def _looks_cut(last: str, others: list[str]) -> bool:
    """Tell whether a number is shorter than the format of the others would make it."""
    text, decimals = " ".join(others), set(map(_n_decimals, others))
    if "e" in last:
        is_padded = re.search("e[-+]0[0-9]", text)
        return bool(re.search("e[-+][0-9]$" if is_padded else "e-0$", last))
    if "e+00" in text:  # Only a format that always has an exponent writes this one.
        return True
    has_nine_digits = {_n_digits(number) for number in others if float(number)} == {9}
    if has_nine_digits and decimals != {_n_decimals(last)}:
        return "." not in last or (_n_digits(last) < 9 and last.lstrip("-") != "0.00000000")
    return len(others) >= 3 and min(decimals) >= 4 and _n_decimals(last) < min(decimals)


def _n_digits(number: str) -> int:
    return len(re.sub("[eE].*|[-+.]", "", number).lstrip("0"))


def _n_decimals(number: str) -> int:
    return len(re.sub("[eE].*", "", number).partition(".")[2])
