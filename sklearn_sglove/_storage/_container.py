"""The file in which counts and vectors are saved: words, and arrays that can be memory-mapped.

In order: the magic bytes; the header's length (8 bytes) and CRC-32 (4 bytes), little-endian; the
header, which is UTF-8 JSON; and each array's bytes, starting at a multiple of 64.
"""

import json
import math
import mmap
import os
import struct
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from sklearn_sglove._files import PathLike, write_atomically

MAGIC = b"\x93SGLOVE\n"
VERSION = 1
_PREFIX = struct.Struct("<8sQI")
_DTYPES = ("<i4", "<i8", "<f4", "<f8")
# Bytes per read or write, so that Ctrl-C is prompt.
_BLOCK = 1 << 26


def save(path: PathLike, kind: str, words: np.ndarray, arrays: Mapping[str, Any]) -> None:
    """Write the words, and those of the arrays that are not None."""
    stored = {name: _portable(array) for name, array in arrays.items() if array is not None}
    header = {
        "version": VERSION,
        "kind": kind,
        "arrays": {
            name: {"dtype": array.dtype.str, "shape": array.shape, "crc32": _checksum(array)}
            for name, array in stored.items()
        },
        "words": [word if type(word) is str else _to_json(word) for word in words],
    }
    text = json.dumps(header, ensure_ascii=False).encode("utf-8", "surrogatepass")
    with write_atomically(path) as file:
        file.write(_PREFIX.pack(MAGIC, len(text), zlib.crc32(text)) + text)
        for array in stored.values():
            file.write(bytes(-file.tell() % 64))
            for block in _blocks(array):
                file.write(block)


def load(path: PathLike, kind: str, mapped: bool) -> tuple[list[Any], dict[str, np.ndarray]]:
    """Return the words and the arrays, which are read-only if `mapped`."""
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        words, layout = _read_header(file, size, kind, path)
        arrays = {}
        for name, (dtype, shape, checksum) in layout.items():
            start = file.tell() + -file.tell() % 64
            stop = start + math.prod(shape) * dtype.itemsize
            if stop > size:
                raise ValueError(f"{path} is cut off: {name} ends at byte {stop:,} of {size:,}.")
            if mapped and stop > start:
                arrays[name] = np.asarray(np.memmap(file, dtype, "r", start, shape))
            else:
                arrays[name] = np.empty(shape, dtype)
                file.seek(start)
                for block in _blocks(arrays[name]):
                    file.readinto(block)
            file.seek(stop)
            if _checksum(arrays[name]) != checksum:
                raise ValueError(f"{path} is damaged: the checksum of {name} is wrong.")
    return words, arrays


def is_saved(path: PathLike) -> bool:
    """Tell whether `path` is a file that `save` wrote."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def is_mapped(array: Any) -> bool:
    """Tell whether an array's memory is a file."""
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(array, mmap.mmap)


def _read_header(
    file: Any, size: int, kind: str, path: PathLike
) -> tuple[list[Any], dict[str, tuple[np.dtype, tuple[int, ...], int]]]:
    magic, length, checksum = _PREFIX.unpack(file.read(_PREFIX.size).ljust(_PREFIX.size))
    if magic != MAGIC:
        raise ValueError(
            f"{path} was not written by {kind}.save. The files of word2vec and GloVe have their "
            "readers in sklearn_sglove.io."
        )
    text = file.read(min(length, size))
    if len(text) < length or zlib.crc32(text) != checksum:
        raise ValueError(f"{path} is cut off or damaged: its header is not whole.")
    try:
        header = json.loads(text.decode("utf-8", "surrogatepass"))
        found = header["version"], header["kind"]
        if found == (VERSION, kind):
            layout = {name: _entry(size, **entry) for name, entry in header["arrays"].items()}
            return list(map(_from_json, header["words"])), layout
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise ValueError(f"{path} has an invalid header: {error!r}.") from None
    if found[0] != VERSION:
        raise ValueError(
            f"{path} has format version {found[0]!r}, and this release reads up to {VERSION}. "
            "Upgrade sklearn_sglove."
        )
    raise ValueError(f"{path} holds a {found[1]}, not a {kind}. Use {found[1]}.load.")


def _entry(size: int, dtype: str, shape: list[int], crc32: int) -> tuple[Any, tuple[int, ...], int]:
    is_shape = 1 <= len(shape) <= 2 and all(type(n) is int and 0 <= n < 2**56 for n in shape)
    if dtype not in _DTYPES or not is_shape or (0 in shape and max(shape) > size):
        raise ValueError(f"no array has dtype {dtype!r} and shape {shape!r}")
    return np.dtype(dtype), tuple(shape), crc32


def _portable(array: np.ndarray) -> np.ndarray:
    dtype = array.dtype.newbyteorder("<").str
    return np.ascontiguousarray(array, dtype if dtype in _DTYPES else "<f8")


def _blocks(array: np.ndarray) -> Iterator[Any]:
    flat = array.reshape(-1).view(np.uint8)
    return (flat[start : start + _BLOCK].data for start in range(0, len(flat), _BLOCK))


def _checksum(array: np.ndarray) -> int:
    checksum = 0
    for block in _blocks(array):
        checksum = zlib.crc32(block, checksum)
    return checksum


def _to_json(word: Any) -> Any:
    word = word.item() if isinstance(word, np.number | np.str_ | np.bool_) else word
    if isinstance(word, tuple):
        return list(map(_to_json, word))
    if isinstance(word, bytes):
        return {"hex": word.hex()}
    if word is None or isinstance(word, str | int | float):
        return word
    raise TypeError(
        f"The word {word!r} cannot be saved. Words in a file are strings, numbers, bytes or "
        "tuples of these: convert the tokens to str."
    )


def _from_json(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_from_json, value))
    return bytes.fromhex(value["hex"]) if isinstance(value, dict) else value
