import gc
import multiprocessing
import os
from pathlib import Path

import numba
import pytest

# Compiling makes millions of objects, and the default would go through them again and again.
gc.set_threshold(100_000)


def pytest_collection_modifyitems(items):
    # The commands need every kernel. If first, they would compile beside the other workers.
    items.sort(key=lambda item: item.nodeid.startswith("tests/cli/"))


def pytest_configure(config):
    if numba.config.DISABLE_JIT:
        # Hashes and bit masks wrap around on purpose, of which only NumPy warns.
        config.addinivalue_line("filterwarnings", "ignore:overflow encountered in scalar")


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


@pytest.fixture(scope="session")
def distributed():
    """Dask, with workers that are forked from a process that has done the slow imports."""
    distributed = pytest.importorskip("distributed")
    import dask

    method = "forkserver" if "forkserver" in multiprocessing.get_all_start_methods() else "spawn"
    with dask.config.set({"distributed.worker.multiprocessing-method": method}):
        slow = ["distributed", "numba", "sklearn.feature_extraction.text", "sklearn.pipeline"]
        distributed.utils.get_mp_context().set_forkserver_preload(slow)
        yield distributed


@pytest.fixture(scope="module")
def client(request, tmp_path_factory, distributed):
    """A Dask client of 2 workers on loopback, or of as many as the test's parameter says."""
    n_workers = getattr(request, "param", 2)
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options["local_directory"] = str(tmp_path_factory.mktemp("dask"))
    with (
        distributed.LocalCluster(n_workers=n_workers, threads_per_worker=2, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client
