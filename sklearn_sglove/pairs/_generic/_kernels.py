"""Comparisons of stored rows.

`items` and `antecedents` are aligned indices of shape (n_pairs,), and `out` is float32 of shape
(n_outputs, n_pairs). No pair's result depends on another pair.
"""

import math
from typing import Any

import numpy as np

from sklearn_sglove._runtime import fast_kernel, kernel
from sklearn_sglove._tables import MISSING

N_BUCKETS = 2**16
"""How many distinct hashes a character n-gram can have."""
MAX_DIFFERENCE = 10.0
"""The most standard deviations that one column's difference counts for."""


@kernel
def equal(
    left: np.ndarray, right: np.ndarray, items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
) -> None:
    """Write whether two keys are equal, and whether one of them is missing."""
    for pair in range(len(items)):
        a, b = left[items[pair]], right[antecedents[pair]]
        missing = (a == MISSING) | (b == MISSING)
        out[0, pair] = (a == b) & (not missing)
        out[1, pair] = missing


@kernel
def gaps(
    values: np.ndarray,
    edges: np.ndarray,
    unit: float,
    items: np.ndarray,
    antecedents: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write a gap's scaled logarithm, its bin out of ``len(edges) + 1``, and if it is missing.

    The last output is left out where `out` has no row for it.
    """
    gap = np.empty(len(items))
    scale = 1.0 / math.log(1.0 + max(edges[-1] / unit, 1.0))
    for pair in range(len(items)):
        gap[pair] = abs(float(values[items[pair]]) - float(values[antecedents[pair]]))
        units = 0.0 if math.isnan(gap[pair]) else min(gap[pair] / unit, 1e30)
        out[0, pair] = min(np.log(np.float32(1.0 + units)) * scale, 4.0)
    low = -1.0
    for index in range(len(edges) + 1):
        high = edges[index] if index < len(edges) else math.inf
        for pair in range(len(items)):
            out[1 + index, pair] = (low < gap[pair]) & (gap[pair] <= high)
        low = high
    if len(out) > len(edges) + 2:
        for pair in range(len(items)):
            out[-1, pair] = math.isnan(gap[pair])


@kernel
def gather(values: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """Write ``values[rows].T``."""
    for start in range(0, len(rows), 256):
        for column in range(values.shape[1]):
            for pair in range(start, min(start + 256, len(rows))):
                out[column, pair] = values[rows[pair], column]


@fast_kernel
def differences(
    values: np.ndarray, items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
) -> None:
    """Write each column's absolute difference, their root mean square, and the missing share.

    With only two outputs, the first part is left out. A missing difference counts as 1.
    """
    width = values.shape[1]
    one, limit = np.float32(1.0), np.float32(MAX_DIFFERENCE)
    for pair in range(len(items)):
        i, j = items[pair], antecedents[pair]
        squares = missing = np.float32(0.0)
        for column in range(width):
            difference = abs(values[i, column] - values[j, column])
            absent = difference != difference
            difference = one if absent else min(difference, limit)
            squares += difference * difference
            missing += np.float32(absent)
        out[-2, pair] = math.sqrt(squares / width)
        out[-1, pair] = missing / width
    for start in range(0, len(items), 64):
        for column in range(out.shape[0] - 2):
            for pair in range(start, min(start + 64, len(items))):
                difference = abs(values[items[pair], column] - values[antecedents[pair], column])
                out[column, pair] = one if difference != difference else min(difference, limit)


@fast_kernel
def dense_dot(
    vectors: np.ndarray, items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
) -> None:
    """Write the dot product of two rows to the first output."""
    for pair in range(len(items)):
        a, b = vectors[items[pair]], vectors[antecedents[pair]]
        total = np.float32(0.0)
        for column in range(len(a)):
            total += a[column] * b[column]
        out[0, pair] = total


@kernel
def sparse_dot(
    left_offsets: np.ndarray,
    left: np.ndarray,
    right_offsets: np.ndarray,
    right: np.ndarray,
    weights: np.ndarray,
    items: np.ndarray,
    antecedents: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the number of keys that two sorted rows share to the first output.

    With `weights`, both sides are one matrix, and the result is the rows' dot product.
    """
    # Most keys are not shared, and one look at the item's marks says so without a search.
    marks = np.zeros(4096, dtype=np.uint8)
    item, first, last = -1, 0, 0
    for pair in range(len(items)):
        if items[pair] != item:
            for a in range(first, last):
                marks[left[a] & 4095] = 0
            item = items[pair]
            first, last = left_offsets[item], left_offsets[item + 1]
            for a in range(first, last):
                marks[left[a] & 4095] = 1
        total, a = 0.0, first
        for b in range(right_offsets[antecedents[pair]], right_offsets[antecedents[pair] + 1]):
            key = right[b]
            if marks[key & 4095]:
                while a < last - 1 and left[a] < key:
                    a += 1
                if left[a] == key:
                    total += weights[a] * weights[b] if len(weights) else 1.0
        out[0, pair] = total


@kernel
def hash_grams(
    characters: np.ndarray, ends: np.ndarray, size: int, offsets: np.ndarray, grams: np.ndarray
) -> None:
    """Write the distinct hashed n-grams of each text to `grams`, and their bounds to `offsets`.

    `characters` holds the code points of all texts, with one separator before and after each, and
    `ends` says where each text stops. A run of ASCII characters other than digits and lower-case
    letters counts as one space. With ``size=0`` the grams are whole words.
    """
    seen = np.zeros(N_BUCKETS, dtype=np.uint8)
    count = start = 0
    offsets[0] = 0
    for row in range(len(ends)):
        previous = before = word = 0
        for index in range(start, ends[row]):
            code = int(characters[index])
            if not (code > 127 or 97 <= code <= 122 or 48 <= code <= 57):
                code = 32
            if code == 32 and previous == 32:
                continue
            if size == 0:
                gram, complete = word, code == 32 and previous != 0
                word = 0 if code == 32 else (word * 1_000_003 + code) % 2_147_483_647
            elif size == 2:
                gram, complete = previous * 1_000_003 + code, previous != 0
            else:
                gram, complete = (before * 1_000_003 + previous) * 8_191 + code, before != 0
            before, previous = previous, code
            if complete:
                bucket = (gram % 2_147_483_647 * 1_583_458_089 % 2_147_483_647) % N_BUCKETS
                if not seen[bucket]:
                    seen[bucket] = 1
                    grams[count] = bucket
                    count += 1
        for index in range(offsets[row], count):
            seen[grams[index]] = 0
        offsets[row + 1] = count
        start = ends[row]


@kernel
def compare_grams(
    offsets: np.ndarray,
    grams: np.ndarray,
    weights: np.ndarray,
    items: np.ndarray,
    antecedents: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write two weighted sets' cosine, its square, their containment, and if one is empty.

    `weights` holds a small integer for each bucket, so that the sums are exact.
    """
    marks = np.zeros(N_BUCKETS, dtype=np.uint8)
    zero: Any = np.int64(0)
    item, first, last, own = -1, 0, 0, zero
    for pair in range(len(items)):
        if items[pair] != item:
            for a in range(first, last):
                marks[grams[a]] = 0
            item = items[pair]
            first, last, own = offsets[item], offsets[item + 1], zero
            for a in range(first, last):
                marks[grams[a]] = 1
                own += np.int64(weights[grams[a]])
        shared = other = zero
        for b in range(offsets[antecedents[pair]], offsets[antecedents[pair] + 1]):
            weight = np.int64(weights[grams[b]])
            other += weight
            shared += weight * np.int64(marks[grams[b]])
        cosine = shared / math.sqrt(max(own * other, 1))
        out[0, pair] = cosine
        out[1, pair] = cosine * cosine
        out[2, pair] = shared / max(min(own, other), 1)
        out[3, pair] = min(own, other) == 0
