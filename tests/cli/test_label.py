import io
import sys
from pathlib import Path

import pytest

from sklearn_sglove import RecordLinker

from .common import NAMES, ROWS, read, write


@pytest.fixture
def label(run, monkeypatch):
    def label(replies, files="all.csv", pairs="answers.csv"):
        stdin = io.StringIO(replies) if isinstance(replies, str) else replies
        monkeypatch.setattr(sys, "stdin", stdin)
        return run(f"label {files} --pairs {pairs}")

    return label


def asked():
    return [
        frozenset(tuple(row[f"{side} {name}"] for name in NAMES) for side in ("left", "right"))
        for row in read("answers.csv")
    ]


def test_answers_are_kept_and_bind_link(label, link):
    code, shown, _ = label("y\nwhat\n\nNO\nu\nf\ny\n")
    answers = read("answers.csv")
    assert (code, [row["same"] for row in answers]) == (0, ["yes", "no", "unsure"])
    (line,) = (line for line in shown.split("Question 2")[0].splitlines() if " name " in line)
    assert line.index(answers[0]["left name"]) < line.rindex(answers[0]["right name"])
    ids = link("all.csv --pairs answers.csv")
    ids = {tuple(row.values()): each for row, each in zip(ROWS, ids, strict=True)}
    assert [len({ids[row] for row in pair}) for pair in asked()[:2]] == [1, 2]


def test_it_learns_after_ten_and_asks_nothing_twice(label, monkeypatch):
    fit, n_known = RecordLinker.fit, []
    monkeypatch.setattr(RecordLinker, "fit", lambda *a: n_known.append(len(a[3])) or fit(*a))
    assert label("n\n" * 4 + "u\n" * 8)[0] == 0
    assert n_known == [0, 4]
    write("other.csv", [*ROWS[::-1], ROWS[0]])
    assert label("u\n" * 15, "other.csv")[0] == 0
    assert len(asked()) == len(set(asked())) == 27


def test_an_answer_is_on_disk_before_the_next_question_and_ctrl_c(label):
    seen = []

    class Keyboard:
        def readline(self):
            seen.append(len(read("answers.csv")))
            if len(seen) == 3:
                raise KeyboardInterrupt
            return "n\n"

    assert label(Keyboard())[0] == 130
    assert seen == [0, 1, 2]


def test_it_adds_to_a_file_that_a_spreadsheet_has_saved(label):
    label("n\nn\n")
    before = asked()
    rows = [line.split(",") for line in Path("answers.csv").read_text("utf-8-sig").splitlines()]
    Path("answers.csv").write_text("\n".join(",".join(["note", *r[::-1]]) for r in rows), "utf-16")
    assert label("y\n")[0] == 0
    assert asked()[:2] == before
    assert [(row["note"], row["same"]) for row in read("answers.csv")][1:] == [
        ("note", "no"),
        ("", "yes"),
    ]


def test_it_ends_when_no_question_is_left(label):
    write("few.csv", ROWS[:3])
    code, _, error = label("u\n" * 9, "few.csv")
    assert (code, len(asked())) == (0, 3)
    assert "No question is left" in error


def test_another_file_is_not_taken_for_answers(label):
    write("answers.csv", ROWS)
    assert label("y\n")[0] == 1
    assert read("answers.csv") == ROWS


def test_cells_cannot_steer_the_terminal(label, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    rows = [{"a\x07": "\x1b[2Jx\x9b", "b": "long " * 20}, {"a\x07": "\u202ey\r", "b": "東京"}]
    write("two.csv", [row | {"name": "Alder Books"} for row in rows])
    shown = label("f\n", "two.csv")[1]
    assert all(line.isprintable() and len(line) <= 60 for line in shown.split("\n"))
    assert r"\x1b[2Jx\x9b" in shown
    assert shown.count("long") == 20


@pytest.mark.parametrize("pairs", ["a.xlsx", "a.jsonl", "a.parquet", "a.csv.gz"])
def test_answers_are_kept_in_the_format_of_their_name(label, link, pairs):
    if library := {"a.xlsx": "openpyxl", "a.parquet": "pyarrow"}.get(pairs):
        pytest.importorskip(library)
    write("few.csv", ROWS[:3])
    for replies in "y\n", "y\n":
        assert label(replies, "few.csv", pairs)[0] == 0
    assert len(set(link("few.csv"))) > 1
    assert len(set(link(f"few.csv --pairs {pairs}"))) == 1


def test_other_sheets_beside_the_answers_are_not_overwritten(label):
    openpyxl = pytest.importorskip("openpyxl")
    label("f\n", pairs="a.xlsx")
    book = openpyxl.load_workbook("a.xlsx")
    book.create_sheet("Notes").append(["ask Ann"])
    book.save("a.xlsx")
    code, _, error = label("y\n", pairs="a.xlsx")
    assert (code, "several sheets" in error) == (1, True)
    assert openpyxl.load_workbook("a.xlsx")["Notes"]["A1"].value == "ask Ann"
