"""The arrays that kernels make are those of NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sklearn_sglove._runtime import empty, full, kernel, zeros


@kernel
def arrays(n):
    counted = empty((n, np.int32(2), 3), np.int32)
    for k in range(6 * n):
        counted[k // 6, k // 3 % 2, k % 3] = k
    return counted, zeros(n), zeros((2, n), np.bool_), full(n, -1, np.float32)


@pytest.mark.parametrize("n", [0, 1, 37])
def test_shapes_types_and_values(n):
    counted = np.arange(6 * n, dtype=np.int32).reshape(n, 2, 3)
    expected = counted, np.zeros(n), np.zeros((2, n), bool), np.full(n, -1, np.float32)
    for found, wanted in zip(arrays(n), expected, strict=True):
        assert_array_equal(found, wanted, strict=True)


@pytest.mark.parametrize(("n", "error"), [(-1, ValueError), (2**55, MemoryError)])
def test_an_impossible_size(n, error):
    with pytest.raises(error):
        arrays(n)
