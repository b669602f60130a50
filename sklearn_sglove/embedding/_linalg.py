"""Dense linear algebra on the padded vectors that kernels use.

BLAS rounds differently for each number of threads. These do not, so a fit is reproducible.
"""

import numpy as np

from sklearn_sglove._runtime import (
    LANES,
    WIDE,
    Threads,
    fast_inlined,
    fast_kernel,
    inlined,
    kernel,
    load,
    load_wide,
    multiply,
    multiply_add,
    prefetch,
    splat,
    splat_wide,
    store,
    zeros,
)

# Multiplications per kernel call, for products and inverses and for moments.
_TASK_SIZE = 1 << 26
_MOMENTS_TASK_SIZE = 1 << 24
_MAX_MOMENTS_TASKS = 64
# Words whose outer products are summed in float32 before they join the float64 sum.
_TILE = 128


def padded_zeros(n_rows: int, n_components: int) -> np.ndarray:
    """Return float32 zeros in rows that are a whole number of lanes wide, and aligned.

    The padding stays zero under both solvers. Alignment keeps a load within one cache line.
    """
    width = -(-n_components // LANES) * LANES
    buffer = np.zeros(n_rows * width + 16, np.float32)
    start = -buffer.ctypes.data % 64 // buffer.itemsize
    return buffer[start : start + n_rows * width].reshape(n_rows, width)


def padded(vectors: np.ndarray) -> np.ndarray:
    """Return a copy of `vectors` in the layout of `padded_zeros`."""
    result = padded_zeros(*vectors.shape)
    result[:, : vectors.shape[1]] = vectors
    return result


def lengths(vectors: np.ndarray) -> np.ndarray:
    """Return the length of each row."""
    return np.sqrt(np.einsum("...i,...i", vectors, vectors, dtype=np.float64)).astype(np.float32)


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """Scale each row to length 1; a zero row stays zero."""
    norms = np.sqrt(np.einsum("...i,...i", vectors, vectors, dtype=np.float64))[..., None]
    return np.divide(vectors, norms, out=np.zeros_like(vectors), where=norms > 0)


def moments(vectors: np.ndarray, unseen: np.ndarray, words: np.ndarray) -> np.ndarray:
    """Sum ``unseen[j] * outer(v[j], v[j])`` over `words`; a last row sums ``unseen[j] * v[j]``.

    The loss over all unseen pairs follows from these sums, so no solver has to list those pairs.
    """
    width = vectors.shape[1]
    sums = np.zeros((width + 1, width))
    _add_moments(vectors.reshape(-1), width, unseen, words, sums)
    return sums


def n_moments_tasks(n_words: int, width: int) -> int:
    """Return the number of tasks in which to sum the `moments` of `n_words` words."""
    return min(1 + n_words * width**2 // _MOMENTS_TASK_SIZE, _MAX_MOMENTS_TASKS)


def all_moments(vectors: np.ndarray, unseen: np.ndarray, threads: Threads) -> np.ndarray:
    """Return the `moments` of every word."""
    words = np.flatnonzero(unseen)
    n_tasks = n_moments_tasks(len(words), vectors.shape[1])
    parts = threads.map(lambda part: moments(vectors, unseen, part), np.array_split(words, n_tasks))
    return sum(parts[1:], parts[0])


@kernel
def _add_moments(
    vectors: np.ndarray, width: int, unseen: np.ndarray, words: np.ndarray, sums: np.ndarray
) -> None:
    """Add the moments of `words` to `sums`, of shape (width + 1, width). `vectors` is flat."""
    stride = -(-width // WIDE) * WIDE
    plain = zeros(_TILE * stride, np.float32)
    scaled = zeros(_TILE * stride, np.float32)
    block = zeros(width * stride, np.float32)
    for first in range(0, len(words), _TILE):
        n = min(_TILE, len(words) - first)
        for k in range(n):
            word = words[first + k]
            weight = splat(unseen[word])
            for c in range(0, width, LANES):
                prefetch(vectors, words[min(first + k + 8, len(words) - 1)] * width + c)
                x = load(vectors, word * width + c)
                store(plain, k * stride + c, x)
                store(scaled, k * stride + c, multiply(weight, x))
            _add_row(scaled, k * stride, sums[width], width)
        # The lower triangle, in blocks of 8 rows by one register.
        for r in range(0, width, 8):
            for c in range(0, r + 1, WIDE):
                s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat_wide(0)
                for at in range(0, n * stride, stride):
                    y, row = load_wide(plain, at + c), at + r
                    s0, s1 = _add_term(scaled, row, y, s0), _add_term(scaled, row + 1, y, s1)
                    s2, s3 = _add_term(scaled, row + 2, y, s2), _add_term(scaled, row + 3, y, s3)
                    s4, s5 = _add_term(scaled, row + 4, y, s4), _add_term(scaled, row + 5, y, s5)
                    s6, s7 = _add_term(scaled, row + 6, y, s6), _add_term(scaled, row + 7, y, s7)
                for k, lanes in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
                    store(block, (r + k) * stride + c, lanes)
        for r in range(width):
            _add_row(block, r * stride, sums[r], r // 8 * 8 + 8)
    for r in range(width):
        for c in range(r):
            sums[c, r] = sums[r, c]


@inlined
def _add_term(factors: np.ndarray, at: int, x: np.ndarray, total: np.ndarray) -> np.ndarray:
    return multiply_add(splat_wide(factors[np.uint64(at)]), x, total)


@inlined
def _add_row(values: np.ndarray, start: int, out: np.ndarray, n: int) -> None:
    for c in range(n):
        out[c] += values[np.uint64(start + c)]


def ridged_inverse(moment: np.ndarray, ridge: float) -> np.ndarray:
    """Scale a second moment to a mean diagonal of 1, add `ridge`, and return the padded inverse."""
    size, mean = len(moment), moment.diagonal().mean()
    if not 0 < mean < np.inf:
        return padded(np.eye(size))
    lower, root = moment / mean + ridge * np.eye(size), np.zeros((size, size))
    step = max(_TASK_SIZE // size**2, 1)
    for first in range(0, size, step):
        _cholesky(lower, root, first, min(first + step, size))
    root = padded(root)
    with Threads(1) as threads:
        return matmul(padded(root[:, :size].T), root, threads)


def matmul(rows: np.ndarray, matrix: np.ndarray, threads: Threads) -> np.ndarray:
    """Return the product of two padded matrices."""
    out = padded_zeros(len(rows), matrix.shape[1])
    step = max(_TASK_SIZE // matrix.size, 4)

    def multiply(first: int) -> None:
        part = slice(first, first + step)
        _matmul(rows[part], matrix.reshape(-1), len(matrix), out[part].reshape(-1))

    threads.map(multiply, range(0, len(rows), step))
    return out


@fast_inlined
def dot64(x: np.ndarray, y: np.ndarray) -> float:
    """Return a dot product in float64, where squares of large weights do not overflow."""
    result = 0.0
    for c in range(len(x)):
        result += np.float64(x[c]) * y[c]
    return result


@fast_kernel
def _cholesky(lower: np.ndarray, root: np.ndarray, first: int, stop: int) -> None:
    """Turn some rows of `lower` into its Cholesky factor, and fill those of its inverse, `root`."""
    # Each earlier row is fetched once for all of these rows, as a large matrix outgrows the cache.
    for j in range(stop):
        other = lower[j]
        for i in range(max(j, first), stop):
            row = lower[i]
            rest = row[j]
            for k in range(j):
                rest -= row[k] * other[k]
            row[j] = rest / other[j] if j < i else np.sqrt(rest)
    for j in range(stop):
        other = root[j]
        if j >= first:
            other[j] = 1 / lower[j, j]
        for i in range(max(j + 1, first), stop):
            factor, inverse = lower[i, j] / lower[i, i], root[i]
            for k in range(j + 1):
                inverse[k] -= factor * other[k]


@kernel
def _matmul(rows: np.ndarray, matrix: np.ndarray, depth: int, out: np.ndarray) -> None:
    """Add `rows` times the flat `matrix`, of `depth` rows, to the flat `out`."""
    width, last = len(matrix) // depth, depth - 1
    for i in range(len(rows)):
        row = rows[i]
        for k in range(0, depth, 4):
            if row[k] == row[k + 1] == row[k + 2] == row[k + 3] == 0:  # as in half of a triangle
                continue
            # Past the last row of the matrix, the padding of `rows` is zero.
            fa, fb, fc, fd = splat(row[k]), splat(row[k + 1]), splat(row[k + 2]), splat(row[k + 3])
            a, b = k * width, min(k + 1, last) * width
            c, d = min(k + 2, last) * width, min(k + 3, last) * width
            for at in range(0, width, LANES):
                lanes = multiply_add(fa, load(matrix, a + at), load(out, i * width + at))
                lanes = multiply_add(fb, load(matrix, b + at), lanes)
                lanes = multiply_add(fc, load(matrix, c + at), lanes)
                store(out, i * width + at, multiply_add(fd, load(matrix, d + at), lanes))
