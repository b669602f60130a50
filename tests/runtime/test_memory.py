import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sklearn_sglove._runtime import concatenated


@pytest.mark.parametrize("sizes", [[], [0], [3, 0, 2], [2**21], [5, 2**21, 2**20, 2**20, 7]])
def test_parts_are_joined_into_an_array_that_can_be_written(sizes):
    expected = np.arange(sum(sizes), dtype=np.int32)
    parts = np.split(expected, np.cumsum(sizes, dtype=int))[:-1]
    found = concatenated(iter(parts), np.int32)
    assert_array_equal(found, expected, strict=True)
    assert found.flags.writeable
