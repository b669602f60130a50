"""Check the structure of a sparse matrix, which SciPy's compiled code and ours take on trust."""

from typing import Any

import numpy as np
from scipy import sparse


def check_sparse(matrix: Any, name: str = "X") -> Any:
    """Return a sparse matrix as CSR, or refuse it if its arrays disagree or leave its shape.

    A CSR matrix is not copied, and anything that is not sparse is returned as it is.
    """
    if not sparse.issparse(matrix):
        return matrix
    if matrix.ndim != 2:
        raise ValueError(
            f"Expected 2D input, got a sparse {name} of shape {matrix.shape}. Reshape your data."
        )
    fault = _fault(matrix)
    if fault is None and matrix.format != "csr":
        matrix = matrix.tocsr()
        fault = _fault(matrix)
    if fault is not None:
        raise ValueError(
            f"{name} is not a valid sparse matrix of shape {matrix.shape}: {fault}. Check the "
            "arrays that it was built from, and any edit in place."
        )
    return matrix


def _fault(matrix: Any) -> str | None:
    if matrix.format in ("csr", "csc", "bsr"):
        return _compressed_fault(matrix)
    if matrix.format == "coo":
        if not all(_is_index(side) and side.shape == matrix.data.shape for side in matrix.coords):
            return "its rows, columns and data do not agree"
        return _outside(matrix.row, matrix.shape[0]) or _outside(matrix.col, matrix.shape[1])
    if matrix.format == "lil":
        lengths = list(map(len, matrix.rows))
        if len(lengths) != matrix.shape[0] or lengths != list(map(len, matrix.data)):
            return "its rows and data do not agree"
    if matrix.format == "dia":
        offsets, data = matrix.offsets, matrix.data
        if not (_is_index(offsets) and data.ndim == 2 and len(data) == len(np.unique(offsets))):
            return "its offsets and data do not agree"
        if len(offsets) != len(data):
            return "an offset is repeated"
    return None


def _compressed_fault(matrix: Any) -> str | None:
    indptr, indices, data = matrix.indptr, matrix.indices, matrix.data
    if not (_is_index(indptr) and _is_index(indices)):
        return "indptr and indices must be 1-D arrays of integers"
    if not isinstance(data, np.ndarray) or data.ndim != (3 if matrix.format == "bsr" else 1):
        return "data is not an array with one entry for each index"
    n_major, n_minor = matrix.shape[::-1] if matrix.format == "csc" else matrix.shape
    if matrix.format == "bsr":
        height, width = data.shape[1:]
        if not (height and width) or n_major % height or n_minor % width:
            return "its blocks do not tile it"
        n_major, n_minor = n_major // height, n_minor // width
    if len(indptr) != n_major + 1 or indptr[0] != 0 or (indptr[1:] < indptr[:-1]).any():
        return f"indptr must be {n_major + 1} numbers that start at 0 and never fall"
    if not indptr[-1] <= len(indices) == len(data):
        return f"indptr ends at {indptr[-1]}, with {len(indices)} indices and {len(data)} values"
    return _outside(indices[: indptr[-1]], n_minor)


def _is_index(array: Any) -> bool:
    return isinstance(array, np.ndarray) and array.ndim == 1 and array.dtype.kind in "iu"


def _outside(indices: np.ndarray, size: int) -> str | None:
    for index in (indices.min(), indices.max()) if len(indices) else ():
        if not 0 <= index < size:
            return f"the index {index} is not from 0 to {size - 1}"
    return None
