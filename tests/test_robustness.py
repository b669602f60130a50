"""Fits in the settings of a server: threads, forks, read-only memory and disks, and Ctrl-C."""

import _thread
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sklearn_sglove
from sklearn_sglove import CooccurrenceVectorizer, LeftLinkClusterer, SimplerGloVe

from .reference import topic_texts

TEXTS, Y = topic_texts(0, n_documents=30)


def fit_all(solver):
    X = CooccurrenceVectorizer(n_jobs=2).fit_transform(TEXTS)
    X = SimplerGloVe(4, solver=solver, max_iter=3, n_jobs=2, random_state=0).fit_transform(X)
    return (
        LeftLinkClusterer(max_iter=1, n_jobs=2, random_state=0).fit(X, Y, np.arange(30) // 10).coef_
    )


def test_four_threads_fit_at_once():
    solvers = ["als", "adagrad"] * 4
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(fit_all, solvers)), list(map(fit_all, solvers)))


@pytest.mark.skipif(sys.platform != "linux", reason="forking is safe only on Linux")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_fits_after_its_parent():
    before = fit_all("als")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(fit_all, ["als"]).get(timeout=600), before)


def test_read_only_inputs(tmp_path):
    X = CooccurrenceVectorizer().fit_transform(TEXTS)
    models = SimplerGloVe(4, max_iter=2, random_state=0), LeftLinkClusterer(random_state=0)
    joblib.dump((X, X.cooccurrence, models[0].fit_transform(X), Y), tmp_path / "inputs")
    expected = models[0].components_, models[1].fit(models[0].transform(X), Y).coef_
    X, counts, rows, y = joblib.load(tmp_path / "inputs", mmap_mode="r")
    assert not any(array.flags.writeable for array in (X.data, counts.matrix.data, rows))
    for given in X, counts:
        assert_array_equal(models[0].fit(given).components_, expected[0])
    assert_array_equal(models[1].fit(rows, y).coef_, expected[1])


@pytest.mark.compiled
def test_an_install_with_no_writable_cache(tmp_path):
    package = tmp_path / "sklearn_sglove"
    source = Path(sklearn_sglove.__file__).parent
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
    # A file where each cache folder would go stops every user, even root.
    for module in package.rglob("__init__.py"):
        (module.parent / "__pycache__").touch()
    blocked = str(package / "__pycache__" / "below")
    names = "HOME", "XDG_CACHE_HOME", "LOCALAPPDATA", "NUMBA_CACHE_DIR"
    environment = {**os.environ, **dict.fromkeys(names, blocked), "PYTHONPATH": str(tmp_path)}
    # Every kernel is set up on import, so it is enough to run one.
    program = (
        "import sklearn_sglove as package\n"
        "print(package.metrics.one_to_one_score([0, 1, 1, 1], [0, 0, 1, 1]), package.__file__)"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", program], cwd=tmp_path, env=environment, text=True, timeout=600
    )
    assert output.startswith(f"0.75 {package}")
    assert not list(tmp_path.rglob("*.kernel"))


@pytest.mark.parametrize(
    "model",
    [SimplerGloVe(4, tol=0), SimplerGloVe(4, solver="adagrad", tol=0), LeftLinkClusterer()],
    ids=repr,
)
def test_ctrl_c_ends_a_fit_and_leaves_the_last_one(model, request):
    # A process that a shell starts in the background ignores the signal.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    X = CooccurrenceVectorizer().fit_transform(TEXTS)
    before = model.set_params(max_iter=2).fit(X, Y).loss_curve_
    n_threads = threading.active_count()
    timer = threading.Timer(0.15, _thread.interrupt_main)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        model.set_params(max_iter=10**9).fit(X, Y)
    timer.join()
    assert model.loss_curve_ == before
    assert threading.active_count() <= n_threads
