"""Make one vector per document out of its words' vectors."""

import numpy as np
from scipy import sparse


def inverse_frequency(frequencies: np.ndarray, total: float) -> np.ndarray:
    """Return smoothed inverse document frequencies, as `TfidfTransformer` defines them."""
    return np.log((1 + total) / (1 + frequencies)) + 1


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """Scale each row to length 1; a zero row stays zero."""
    norms = np.sqrt(np.einsum("...i,...i", vectors, vectors, dtype=np.float64))[..., None]
    return np.divide(vectors, norms, out=np.zeros_like(vectors), where=norms > 0)


def pool(
    counts: sparse.csr_matrix,
    vectors: np.ndarray,
    pooling: str,
    norm: str | None,
    idf: np.ndarray | None = None,
) -> np.ndarray:
    """Return the vector of each row of `counts`, documents by words."""
    weights = counts.astype(np.float64)
    if idf is not None and pooling == "idf":
        weights.data *= idf[weights.indices]
    # Averaging first also keeps huge counts within float32.
    if pooling != "sum" or norm:
        weights.data /= np.repeat(weights @ np.ones(len(vectors)), np.diff(weights.indptr))
    with np.errstate(over="ignore"):
        pooled = np.asarray(weights.astype(np.float32) @ vectors)
    if not np.isfinite(pooled).all():
        raise ValueError("The counts are too large to sum in float32. Use pooling='mean'.")
    return unit_rows(pooled) if norm else pooled
