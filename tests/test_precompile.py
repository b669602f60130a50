"""After `precompile`, nothing is left to compile."""

import contextlib
import importlib.util
import io
import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import sklearn_sglove
from sklearn_sglove import _precompile
from sklearn_sglove._cli import main
from sklearn_sglove._runtime._jit import Kernel

ROOT = Path(__file__).parents[1]


def all_kernels():
    modules = [module for name, module in sys.modules.items() if name.startswith("sklearn_sglove.")]
    return {value for m in modules for value in vars(m).values() if isinstance(value, Kernel)}


def signatures():
    return {f"{k.__module__}.{k.__name__}{s}" for k in all_kernels() for s in k.signatures}


def report():
    """Return the kernels that the jobs miss, and the signatures that the examples need besides."""
    for job in _precompile.JOBS:
        _precompile.run_job(job)
    reached, waiting = set(), [kernel for kernel in all_kernels() if kernel.signatures]
    while waiting:
        reached.add(kernel := waiting.pop())
        called = map(kernel.py_func.__globals__.get, kernel.py_func.__code__.co_names)
        waiting += [each for each in called if isinstance(each, Kernel) and each not in reached]
    compiled, readme = signatures(), (ROOT / "README.md").read_text(encoding="utf-8")
    with contextlib.redirect_stdout(io.StringIO()):
        runpy.run_path(str(ROOT / "examples" / "quickstart.py"), run_name="__main__")
        for block in re.findall(r"```python\n(.*?)```", readme, re.DOTALL):
            if "spacy" not in block or importlib.util.find_spec("en_core_web_sm"):
                exec(block, {})
    missed = sorted(f"{k.__module__}.{k.__name__}" for k in all_kernels() - reached)
    return {"kernels": missed, "signatures": sorted(signatures() - compiled), "n": len(compiled)}


@pytest.mark.compiled
def test_no_kernel_is_missed():
    # In a new process, in which no other test has compiled anything.
    program = "import json, tests.test_precompile as t; print(json.dumps(t.report()))"
    found = json.loads(subprocess.check_output([sys.executable, "-c", program], cwd=ROOT))
    assert found.pop("n") > 50
    assert found == {"kernels": [], "signatures": []}


def leave_a_file(folder):
    Path("done").write_text(str(folder.is_dir()))


def test_the_command_runs_the_jobs_and_names_the_folder(monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(_precompile, "JOBS", [leave_a_file])
    assert main(["precompile", "--jobs", "1"]) == 0
    assert Path("done").read_text() == "True"
    assert str(sklearn_sglove.precompile(1)) in capsys.readouterr().err
    monkeypatch.setattr(_precompile, "cache_folder", lambda: None)
    assert main(["precompile"]) == 1
    assert "NUMBA_CACHE_DIR" in capsys.readouterr().err
