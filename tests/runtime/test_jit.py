"""The disk cache never runs old code, and never costs more than a compile."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

import sklearn_sglove

KERNELS = """
from sklearn_sglove.constants import STEP
from sklearn_sglove._runtime._jit import kernel

@kernel
def add(x):
    return x + STEP

@kernel
def add_twice():
    return add(1) + add(2)

@kernel
def read(array, index):
    return array[index]
"""


@pytest.fixture
def package(tmp_path):
    """Return a package that holds only the decorators, two kernels and a constant."""
    package = tmp_path / "sklearn_sglove"
    (package / "_runtime").mkdir(parents=True)
    for name in "_jit.py", "_kernel_cache.py":
        shutil.copy(Path(sklearn_sglove.__file__).parent / "_runtime" / name, package / "_runtime")
    (package / "__init__.py").touch()
    (package / "kernels.py").write_text(KERNELS)
    (package / "constants.py").write_text("STEP = 1")
    return package


@pytest.fixture
def start(package, monkeypatch):
    """Return a function that imports the kernels anew, as a new process would."""
    if numba.config.DISABLE_JIT:
        pytest.skip("nothing is cached with the compiler off")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(os, "register_at_fork", lambda **hooks: None, raising=False)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")

    def import_kernels():
        for file in "_runtime/_kernel_cache", "_runtime/_jit", "constants", "kernels":
            name = f"sklearn_sglove.{file.replace('/', '.')}"
            spec = importlib.util.spec_from_file_location(name, package / f"{file}.py")
            module = importlib.util.module_from_spec(spec)
            monkeypatch.setitem(sys.modules, name, module)
            spec.loader.exec_module(module)
        return module

    return import_kernels


def add_one(kernels):
    """Return the result of a kernel, and whether it came from the cache."""
    return kernels.add(1), bool(kernels.add.stats.cache_hits)


def entries(package):
    return list((package / "__pycache__").iterdir())


def test_a_change_in_another_file_replaces_the_entries(package, start):
    assert add_one(start()) == (2, False)
    start().add(1.0)
    assert add_one(start()) == (2, True)
    assert len(entries(package)) == 2
    (package / "constants.py").write_text("STEP = 2")
    assert add_one(start()) == (3, False)
    assert len(entries(package)) == 1


def test_a_process_from_before_an_upgrade_leaves_no_old_code(package, start):
    old = start()
    (package / "constants.py").write_text("STEP = 20")
    assert [add_one(old), add_one(start())] == [(2, False), (21, False)]


def test_a_process_from_before_an_upgrade_removes_no_new_code(package, start):
    old = start()
    old.add(1)
    (package / "constants.py").write_text("STEP = 20")
    start().add(1)
    old.add(1.0)
    assert add_one(start()) == (21, True)


def test_a_damaged_entry_is_replaced(package, start):
    start().add(1)
    (entry,) = entries(package)
    content = bytearray(entry.read_bytes())
    content[len(content) // 4] ^= 1
    for damaged in content, b"":
        entry.write_bytes(damaged)
        assert add_one(start()) == (2, False)
    assert add_one(start()) == (2, True)


def test_a_full_disk(package, start, monkeypatch):
    write = Path.write_bytes

    def write_some(path, content):
        write(path, content[:100])
        raise OSError("No space left")

    monkeypatch.setattr(Path, "write_bytes", write_some)
    assert add_one(start()) == (2, False)
    assert entries(package) == []


def test_a_cache_is_read_where_it_cannot_be_written(package, start, monkeypatch, tmp_path):
    start().add(1)
    # Modes do not bind root.
    monkeypatch.setattr(os, "access", lambda path, mode: Path(path).parent != package)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    assert add_one(start()) == (2, True)
    monkeypatch.setattr(os, "access", lambda path, mode: False)
    assert add_one(start()) == (2, True)
    assert (start().add(1.0), len(entries(package))) == (2, 1)


def test_a_kernel_that_others_call_is_compiled_once_for_all_constants(start):
    kernels = start()
    assert kernels.add_twice() == 5
    assert (len(kernels.add.callee.signatures), kernels.add.signatures) == (1, [])


def test_bounds_checks_have_entries_of_their_own(package, start, monkeypatch):
    def read_past_the_end(checked):
        monkeypatch.setattr(numba.config, "BOUNDSCHECK", checked)
        return start().read(np.arange(9)[:2], 5)

    assert read_past_the_end(False) == 5
    with pytest.raises(IndexError):
        read_past_the_end(True)
    assert read_past_the_end(False) == 5
    assert len(entries(package)) == 2


def test_the_compiler_can_be_off(start, monkeypatch):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", True)
    add = start().add
    assert (add(1), type(add).__name__) == (2, "function")


@pytest.mark.skipif(sys.platform != "linux", reason="forking is safe only on Linux")
def test_a_fork_while_another_thread_compiles(package):
    program = """
import os, signal, threading, time
import numpy as np
from numba.core.compiler_lock import global_compiler_lock
from sklearn_sglove.kernels import add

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
    environment = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    output = subprocess.check_output(
        [sys.executable, "-B", "-c", program],
        cwd=package.parent,
        env=environment | {"PYTHONPATH": str(package.parent)},
        timeout=120,
    )
    assert output.split() == [b"2", b"2"]
