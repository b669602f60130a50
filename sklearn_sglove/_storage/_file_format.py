"""The file format: a JSON header and arrays that can be memory-mapped, each with a checksum.

In order: the magic bytes; the header's length (8 bytes) and CRC-32 (4 bytes), little-endian; the
header, which is UTF-8 JSON; and each array's bytes, starting at a multiple of 64.
"""

import json
import math
import mmap
import os
import re
import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from sklearn_sglove._files import PathLike

MAGIC = b"\x93SGLOVE\n"
VERSION = 2
_PREFIX = struct.Struct("<8sQI")
# Numbers, times and strings. Never objects, whose bytes are addresses.
DTYPE = re.compile(r"\|[biu]1|<[iuf][248]|<[mM]8(\[\w+\])?|(<U|\|S)[1-9]\d{0,6}")
# Bytes per read or write, so that Ctrl-C is prompt.
_BLOCK = 1 << 26

Header = dict[str, Any]


def write_header(file: Any, header: Header, arrays: Sequence[np.ndarray]) -> None:
    """Start a file, whose header gains the version and a description of each array."""
    layout = {
        str(k): {"dtype": array.dtype.str, "shape": array.shape, "crc32": f"{_checksum(array):08x}"}
        for k, array in enumerate(arrays)
    }
    whole = {"version": VERSION, **header, "arrays": layout}
    text = json.dumps(whole, ensure_ascii=False, separators=(",", ":"))
    data = text.encode("utf-8", "surrogatepass")
    file.write(_PREFIX.pack(MAGIC, len(data), zlib.crc32(data)) + data)


def write_arrays(file: Any, arrays: Sequence[np.ndarray]) -> None:
    """Finish a file with its arrays, which are little-endian and in C order."""
    for array in arrays:
        file.write(bytes(-file.tell() % 64))
        for block in _blocks(array):
            file.write(block)


def read_header(file: Any, name: object) -> Header:
    """Return the header of a file of this or an earlier version."""
    size = _size(file)
    magic, length, checksum = _PREFIX.unpack(file.read(_PREFIX.size).ljust(_PREFIX.size))
    if magic != MAGIC:
        raise ValueError(
            f"{name} was not written by a `save` method. Open a pickle with pickle.load; the "
            "files of word2vec and GloVe have their readers in sklearn_sglove.io."
        )
    text = file.read(min(length, size))
    if len(text) < length or zlib.crc32(text) != checksum:
        raise ValueError(f"{name} is cut off or damaged: its header is not whole.")
    try:
        header = json.loads(text.decode("utf-8", "surrogatepass"))
        if header["version"] in range(1, VERSION + 1):
            layout = {key: _entry(**entry) for key, entry in header["arrays"].items()}
            return {**header, "kind": str(header["kind"]), "arrays": layout}
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise ValueError(f"{name} has an invalid header: {error!r}.") from None
    raise ValueError(
        f"{name} has format version {header['version']!r}, and this release reads up to "
        f"{VERSION}. Upgrade sklearn_sglove."
    )


def read_arrays(file: Any, header: Header, name: object, mapped: bool) -> dict[str, np.ndarray]:
    """Return the arrays that follow the header. They are read-only if `mapped`."""
    size, arrays = _size(file), {}
    for key, (dtype, shape, _) in header["arrays"].items():
        start = file.tell() + -file.tell() % 64
        stop = start + math.prod(shape) * dtype.itemsize
        if stop > size:
            raise ValueError(f"{name} is cut off: array {key} ends at byte {stop:,} of {size:,}.")
        if mapped and stop > start:
            arrays[key] = np.asarray(np.memmap(file, dtype, "r", start, shape))
        else:
            arrays[key] = np.empty(shape, dtype)
            file.seek(start)
            for block in _blocks(arrays[key]):
                file.readinto(block)
        file.seek(stop)
    check_arrays(arrays, header, name)
    return arrays


def check_arrays(arrays: Mapping[str, np.ndarray], header: Header, name: object) -> None:
    """Refuse arrays that are not those which the header describes."""
    for key, entry in header["arrays"].items():
        array = arrays[key]
        if (array.dtype, array.shape) != entry[:2] or _checksum(array) != entry[2]:
            raise ValueError(f"{name} is damaged: the checksum of array {key} is wrong.")


def saved_kind(path: PathLike) -> str | None:
    """Return the kind of object in a file, or None if the file is not in this format."""
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        if file.read(len(MAGIC)) != MAGIC:
            return None
        file.seek(0)
        return str(read_header(file, path)["kind"])


def is_mapped(array: Any) -> bool:
    """Tell whether an array's memory is a file."""
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(array, mmap.mmap)


def _size(file: Any) -> int:
    here, size = file.tell(), file.seek(0, os.SEEK_END)
    file.seek(here)
    return int(size)


def _entry(dtype: str, shape: list[int], crc32: Any) -> tuple[np.dtype, tuple[int, ...], int]:
    is_shape = 1 <= len(shape) <= 4 and all(type(n) is int and n >= 0 for n in shape)
    # An empty array takes no bytes, so the file's size does not bound its other dimensions.
    if not (DTYPE.fullmatch(dtype) and is_shape and math.prod(n or 1 for n in shape) < 2**40):
        raise ValueError(f"no array has dtype {dtype!r} and shape {shape!r}")
    # Version 1 has the checksum as a number.
    return np.dtype(dtype), tuple(shape), int(crc32, 16) if isinstance(crc32, str) else crc32


def _blocks(array: np.ndarray) -> Iterator[Any]:
    flat = array.reshape(-1).view(np.uint8)
    return (flat[start : start + _BLOCK].data for start in range(0, len(flat), _BLOCK))


def _checksum(array: np.ndarray) -> int:
    checksum = 0
    for block in _blocks(array):
        checksum = zlib.crc32(block, checksum)
    return checksum
