import os
from pathlib import Path

import numba
import pytest


def pytest_runtest_setup(item):
    if numba.config.DISABLE_JIT and item.get_closest_marker("compiled"):
        pytest.skip("too slow with the compiler off")


@pytest.fixture(scope="session")
def public_data():
    """Return a function that finds one public data set under SGLOVE_DATA, or skips the test."""

    def find(name):
        root = os.environ.get("SGLOVE_DATA")
        if not root or not (Path(root) / name).exists():
            pytest.skip(f"set SGLOVE_DATA to a folder that holds {name}")
        return Path(root) / name

    return find
