import shlex

import pytest

from sklearn_sglove._cli import main

from .common import ROWS, read, write


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write("all.csv", ROWS)

    def run(command):
        try:
            code = main(shlex.split(command))
        except SystemExit as stop:
            code = stop.code
        return code, *capsys.readouterr()

    return run


@pytest.fixture
def link(run):
    def link(options, rows=None):
        """Link the rows, or else the files among the options, and return the ids."""
        if rows is not None:
            write("day.csv", rows)
        code, _, error = run(f"link {'day.csv' * (rows is not None)} {options} -q -o out.csv")
        assert code == 0, error
        return [row["cluster"] for row in read("out.csv")]

    return link
