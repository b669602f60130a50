"""The vocabulary and co-occurrence files of Stanford's GloVe."""

import re
from itertools import pairwise

import numpy as np
from scipy import sparse

from sklearn_sglove._files import PathLike, open_bytes, read_short_lines, write_together
from sklearn_sglove._runtime import split_evenly
from sklearn_sglove.cooccurrence import Cooccurrence
from sklearn_sglove.io._vector_files import writable_words

_RECORD = np.dtype([("row", "<i4"), ("column", "<i4"), ("count", "<f8")])
_CHUNK = 1 << 20
_GLOVE_WORD_BYTES = 1000
_ENTRY = re.compile(r"(.*[^ \t])[ \t]+([0-9]{1,18})[ \t]*\n?")


def read_glove_counts(
    vocabulary: PathLike, cooccurrence: PathLike, *, symmetric: bool = True, encoding: str = "utf-8"
) -> Cooccurrence:
    """Read GloVe's ``vocab.txt`` and ``cooccurrence.bin``, shuffled or not.

    Parameters
    ----------
    vocabulary : str or path-like
        A word and its count on each line.
    cooccurrence : str or path-like
        Records of 16 bytes: two int32 line numbers in `vocabulary`, and a float64 count.
    symmetric : bool, default=True
        Whether the file holds both triangles. Set False for counts made with ``-symmetric 0``,
        to add the left and right contexts together.
    encoding : str, default="utf-8"
        The encoding of `vocabulary`.

    Returns
    -------
    Cooccurrence
        The counts, without those of a word with itself.
    """
    word_counts = _read_vocabulary(vocabulary, encoding)
    n_words, parts, n_read = len(word_counts), [], 0
    with open_bytes(cooccurrence) as file:
        while chunk := file.read(_CHUNK * _RECORD.itemsize):
            records = np.frombuffer(chunk, _RECORD, len(chunk) // _RECORD.itemsize)
            is_valid = (records["count"] >= 0) & (records["count"] < np.inf)
            for side in "row", "column":
                is_valid &= (records[side] >= 1) & (records[side] <= n_words)
            if not is_valid.all():
                raise ValueError(
                    f"{cooccurrence}, record {n_read + is_valid.argmin() + 1:,}: "
                    f"{records[is_valid.argmin()]} is not two ids from 1 to {n_words:,} and a "
                    f"count. Was the file made with {vocabulary}?"
                )
            n_read += len(records)
            if len(chunk) % _RECORD.itemsize:
                raise ValueError(f"{cooccurrence} is cut off in record {n_read + 1:,}.")
            parts.append(records)
    if not parts:
        raise ValueError(f"{cooccurrence} holds no records.")
    data, rows, columns = (
        np.concatenate([part[name] for part in parts]) for name in ("count", "row", "column")
    )
    del parts
    matrix = sparse.csr_matrix((data, (rows - 1, columns - 1)), shape=(n_words, n_words))
    del data, rows, columns
    try:
        counts = list(word_counts.values())
        return Cooccurrence(word_counts, counts, matrix if symmetric else matrix + matrix.T)
    except ValueError as error:
        cause = str(error)
        if "symmetric" in cause:
            cause = "the counts are not symmetric. It is cut off, or needs symmetric=False."
        raise ValueError(f"{cooccurrence}: {cause}") from None


def _read_vocabulary(path: PathLike, encoding: str) -> dict[str, int]:
    counts: dict[str, int] = {}
    blank = None
    for number, line in enumerate(read_short_lines(path, encoding), start=1):
        if not line.strip(" \t\n"):
            blank = blank or number
            continue
        match = _ENTRY.fullmatch(line)
        # Ids are line numbers, so no line can be passed over.
        if blank or not match:
            raise ValueError(f"{path}, line {blank or number}: expected a word and its count.")
        if match[1] in counts:
            raise ValueError(f"{path}, line {number}: {match[1]!r} is listed twice.")
        counts[match[1]] = int(match[2])
    if not counts:
        raise ValueError(f"{path} holds no words.")
    return counts


def write_glove_counts(counts: Cooccurrence, vocabulary: PathLike, cooccurrence: PathLike) -> None:
    """Write counts as GloVe's ``shuffle`` and ``glove`` programs read them.

    Both files are replaced, or neither is.

    Parameters
    ----------
    counts : Cooccurrence
        The counts. Word counts are rounded up to integers. GloVe cannot read the word ``<unk>``,
        or one with a space or of over 1,000 bytes, so these are refused.
    vocabulary : str or path-like
        Where to write ``vocab.txt``.
    cooccurrence : str or path-like
        Where to write ``cooccurrence.bin``, with both triangles.
    """
    if not isinstance(counts, Cooccurrence):
        raise TypeError(
            f"Expected a Cooccurrence, got {type(counts).__name__}. A DocumentMatrix has one in "
            "its attribute cooccurrence."
        )
    counts = counts._checked()
    words, matrix = writable_words(counts.words), counts.matrix
    lengths = np.diff(matrix.indptr)
    for word in words:
        if word == "<unk>" or len(word.encode()) > _GLOVE_WORD_BYTES or re.search("[\v\f]", word):
            raise ValueError(
                f"GloVe cannot read the word {word[:60]!r}: it keeps '<unk>' for itself, and takes "
                f"up to {_GLOVE_WORD_BYTES:,} bytes with no white space. Rename the word, or leave "
                "it out with the vectorizer's stop_words."
            )
    with write_together([vocabulary, cooccurrence], compress=True) as (word_file, pair_file):
        for word, count in zip(words, np.ceil(counts._frequencies()), strict=True):
            word_file.write(b"%s %d\n" % (word.encode(), count))
        for first, stop in pairwise(split_evenly(lengths, _CHUNK)):
            entries = slice(matrix.indptr[first], matrix.indptr[stop])
            records = np.empty(entries.stop - entries.start, _RECORD)
            records["row"] = np.repeat(np.arange(first, stop) + 1, lengths[first:stop])
            records["column"], records["count"] = matrix.indices[entries] + 1, matrix.data[entries]
            pair_file.write(records.tobytes())
