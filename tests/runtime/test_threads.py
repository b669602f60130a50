import threading
import time

import joblib
import numpy as np
import pytest

from sklearn_sglove._runtime import Blocks, Threads, split_evenly, thread_count


def test_default_is_all_cores_unless_limited(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 16)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert [thread_count(n) for n in (None, -1, -2, -99, 3)] == [16, 16, 15, 1, 3]
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    assert thread_count(None) == 4
    with joblib.parallel_config(n_jobs=5):
        assert (thread_count(None), thread_count(2)) == (5, 2)


def test_results_keep_their_order_and_errors_surface():
    with Threads(2) as threads:
        assert threads.map(str, range(50)) == [str(k) for k in range(50)]
        with pytest.raises(ZeroDivisionError):
            threads.map(lambda k: 1 / k, [1, 0])


def test_a_long_task_stops_at_its_next_step_once_the_caller_has_failed():
    started, steps = threading.Event(), []

    def task(is_long):
        if not is_long:
            started.wait()
            raise KeyError
        with Threads(1) as inner:
            for step in range(2000):
                steps.extend(inner.map(str, [step]))
                started.set()
                time.sleep(0.01)

    with pytest.raises(KeyError), Threads(2) as threads:
        threads.map(task, [False, True])
    assert 0 < len(steps) < 2000


def test_split_evenly_covers_everything():
    assert split_evenly(np.array([1, 1, 9, 0, 1, 1, 1]), 2).tolist() == [0, 2, 3, 5, 7]
    assert split_evenly(np.array([], int), 2).tolist() == [0]


def test_no_wait_for_a_busy_thread_is_without_a_timeout(monkeypatch):
    """On Windows, Ctrl-C cannot end such a wait."""
    timeouts = {"wait": [], "join": []}

    def record(owner, name):
        original = getattr(owner, name)

        def recording(self, timeout=None):
            if threading.current_thread() is threading.main_thread() and busy:
                timeouts[name].append(timeout)
            return original(self, timeout)

        monkeypatch.setattr(owner, name, recording)

    def task(seconds):
        time.sleep(seconds)
        busy.remove(seconds)
        return seconds

    busy = [0.2, 0.6]
    with Threads(2) as threads:
        results = threads.start(task, busy)
        record(threading.Condition, "wait")
        record(threading.Thread, "join")
        assert next(results) == 0.2
    assert not busy
    for waits in timeouts.values():
        assert waits
        assert None not in waits


def test_a_timeout_inside_a_task_surfaces():
    def task(seconds):
        time.sleep(seconds)
        raise TimeoutError("of the task")

    with Threads(2) as threads, pytest.raises(TimeoutError, match="of the task"):
        threads.map(task, [0.05, 0])


def test_each_block_is_worked_on_once_and_keeps_its_place():
    seen = []

    def work(block):
        seen.append(block)
        time.sleep(0)
        return -block

    with Threads(4) as threads:
        assert Blocks(range(2000)).map(work, threads) == [-k for k in range(2000)]
    assert sorted(seen) == list(range(2000))


def test_the_other_threads_stop_once_a_block_has_failed():
    seen = []

    def work(block):
        seen.append(1 / (block - 1))
        time.sleep(0.01)

    with Threads(2) as threads, pytest.raises(ZeroDivisionError):
        Blocks(range(500)).map(work, threads)
    assert len(seen) < 400
