"""The disk cache never runs old code, and never costs more than a compile."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sklearn_sglove

KERNELS = """
from sklearn_sglove._runtime import kernel
from sklearn_sglove.constants import STEP

@kernel
def add(x):
    return x + STEP

@kernel
def read(array, index):
    return array[index]
"""
START = "import os, numpy as np\nfrom sklearn_sglove.kernels import add, read\n"
ADD = "print(add(1), len(add.stats.cache_hits))"


@pytest.fixture
def package(tmp_path):
    """Return a package that holds only the runtime, two kernels and a constant."""
    package = tmp_path / "sklearn_sglove"
    runtime = Path(sklearn_sglove.__file__).parent / "_runtime"
    shutil.copytree(runtime, package / "_runtime", ignore=shutil.ignore_patterns("__pycache__"))
    (package / "__init__.py").touch()
    (package / "kernels.py").write_text(KERNELS)
    (package / "constants.py").write_text("STEP = 1")
    return package


def run(package, program, **variables):
    environment = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    return subprocess.check_output(
        [sys.executable, "-B", "-c", START + program],
        cwd=package.parent,
        env={**environment, "PYTHONPATH": str(package.parent), **variables},
        text=True,
        timeout=120,
    ).strip()


def entries(package):
    return list((package / "__pycache__").iterdir())


def test_a_change_in_another_file_replaces_the_entries(package):
    assert [run(package, ADD), run(package, "add(1.0)\n" + ADD)] == ["2 0", "2 1"]
    assert len(entries(package)) == 2
    (package / "__pycache__" / "kernels.add-9.py311.nbi").touch()
    (package / "constants.py").write_text("STEP = 2")
    assert run(package, ADD) == "3 0"
    assert len(entries(package)) == 1


def test_a_process_from_before_an_upgrade_leaves_no_old_code(package):
    upgrade = "open('sklearn_sglove/constants.py', 'w').write('STEP = 20')\n"
    assert [run(package, upgrade + ADD), run(package, ADD)] == ["2 0", "21 0"]


def test_a_damaged_entry_is_replaced(package):
    run(package, ADD)
    (entry,) = entries(package)
    content = bytearray(entry.read_bytes())
    content[len(content) // 4] ^= 1
    for damaged in content, b"":
        entry.write_bytes(damaged)
        assert run(package, ADD) == "2 0"
    assert run(package, ADD) == "2 1"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on a file's size")
def test_a_full_disk(package):
    limit = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))\n"
    assert run(package, limit + ADD) == "2 0"
    assert entries(package) == []


def test_bounds_checks_have_entries_of_their_own(package):
    program = "try: print(read(np.arange(9)[:2], 5))\nexcept IndexError: print('checked')"
    modes = [{}, {"NUMBA_BOUNDSCHECK": "1"}, {}]
    assert [run(package, program, **mode) for mode in modes] == ["5", "checked", "5"]
    assert len(entries(package)) == 2


def test_the_compiler_can_be_off(package):
    assert run(package, "print(add(1), type(add).__name__)", NUMBA_DISABLE_JIT="1") == "2 function"


@pytest.mark.skipif(sys.platform != "linux", reason="forking is safe only on Linux")
def test_a_fork_while_another_thread_compiles(package):
    program = """
import signal, threading, time
from numba.core.compiler_lock import global_compiler_lock

def compile_slowly():
    with global_compiler_lock:
        compiling.set()
        time.sleep(0.5)
        add(1.0)

def add_on_a_new_thread():
    # Of two threads, at least one cannot have the id of the one that held the lock.
    threads = [threading.Thread(target=add, args=(x,)) for x in (1, 1j)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    print(add(np.int8(1)), flush=True)

compiling = threading.Event()
threading.Thread(target=compile_slowly).start()
compiling.wait()
if os.fork():
    os.wait()
    add_on_a_new_thread()
else:
    signal.alarm(30)
    add_on_a_new_thread()
    os._exit(0)
"""
    assert run(package, program).split() == ["2", "2"]
