import numpy as np
import pytest

from sklearn_sglove._runtime import expand_ranges, offsets_of, reduce_ranges


@pytest.mark.parametrize("lengths", [[], [0, 0], [3], [0, 2, 0, 0, 3, 1, 0]])
def test_ranges_equal_plain_loops(lengths):
    rng, lengths = np.random.default_rng(0), np.array(lengths, np.int32)
    starts, values = rng.integers(2**40, size=len(lengths)), rng.normal(size=lengths.sum())
    expected = [k for start, n in zip(starts, lengths, strict=True) for k in start + np.arange(n)]
    assert expand_ranges(starts, lengths).tolist() == expected
    assert expand_ranges(0, lengths).tolist() == [k for n in lengths for k in range(n)]
    highest = [max(part) for part in np.split(values, lengths.cumsum()) if len(part)]
    assert reduce_ranges(np.maximum, values, offsets_of(lengths)).tolist() == highest
