"""What the tests of link and label share."""

import csv
import io
import shlex
from pathlib import Path

import pytest

from sklearn_sglove._cli import main

from ..records import people

# With this seed no two rows are identical.
_PEOPLE, TRUTH = people(48, seed=6)
ROWS = [{name: " ".join((cell or "").split()) for name, cell in row.items()} for row in _PEOPLE]
NAMES = list(ROWS[0])


def write(path, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def read(path):
    return list(csv.DictReader(io.StringIO(Path(path).read_text("utf-8-sig"))))


def write_answers(*answers):
    write(
        "answers.csv",
        [
            {"same": word}
            | {f"left {name}": cell for name, cell in left.items()}
            | {f"right {name}": cell for name, cell in right.items()}
            for word, left, right in answers
        ],
    )


def rows_of(person):
    return [k for k, each in enumerate(TRUTH) if each == person]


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
