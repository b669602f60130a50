"""The script that trains the scorer uses private names, so a change to those can break it."""

import importlib
from pathlib import Path

import pytest

pytest.importorskip("faker")


@pytest.mark.compiled
def test_a_generated_table_gives_matches_and_strangers(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "examples" / "scorer")
    tasks = [importlib.import_module("_tasks").make_task(seed) for seed in range(3)]
    assert {bool(label) for task in tasks for label in task.pairs.is_match} == {False, True}
