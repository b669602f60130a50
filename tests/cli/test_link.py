import sys
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

from sklearn_sglove import RecordLinker
from sklearn_sglove._tables import read_table

from ..records import f1, partition
from .common import NAMES, ROWS, TRUTH, read, rows_of, write, write_answers


def test_the_output_is_the_input_with_clusters(link, monkeypatch):
    for library in "pandas", "polars", "pyarrow":
        monkeypatch.setitem(sys.modules, library, None)
    rows = [{"id": str(k), **row} for k, row in enumerate(ROWS)]
    ids = link("--ignore id", rows)
    assert f1(TRUTH, ids) > 0.97
    output = read("out.csv")
    assert list(output[0]) == ["id", *NAMES, "cluster", "confidence"]
    assert [{name: row[name] for name in rows[0]} for row in output] == rows
    assert 0.9 < sum(float(row["confidence"]) for row in output) / len(rows) <= 1
    assert len(set(link("all.csv --threshold 0.9999999999"))) > len(set(ids))


def test_files_and_a_column_are_sources(link):
    write("a.csv", ROWS[:60])
    write("b.csv", [{name.upper(): row[name] for name in NAMES[::-1]} for row in ROWS[60:]])
    ids = link("a.csv b.csv --no-duplicates-within")
    assert [row["source_file"] for row in read("out.csv")] == ["a.csv"] * 60 + ["b.csv"] * 60
    assert len(set(ids[:60])) == len(set(ids[60:])) == 60 > len(set(ids)) - 45
    assert f1(TRUTH, link("a.csv b.csv --duplicates-within")) > 0.97
    assert f1(TRUTH, link("a.csv b.csv")) > 0.97
    ids = link(
        "--source from", [row | {"from": "NA" if k < 60 else "EU"} for k, row in enumerate(ROWS)]
    )
    assert len(set(ids[:60])) == len(set(ids[60:])) == 60 > len(set(ids)) - 45


def test_own_ids_keep_their_form_and_meet_no_new_one(link):
    own = {rows_of(3)[0]: "0", rows_of(7)[0]: "A 7", rows_of(11)[0]: "new-2", rows_of(2)[0]: "1.50"}
    ids = link("--label own", [row | {"own": own.get(k, "")} for k, row in enumerate(ROWS)])
    for position, given in own.items():
        assert [k for k, each in enumerate(ids) if each == given] == rows_of(TRUTH[position])
    assert all(each.startswith("new-") for each in set(ids) - set(own.values()))


def test_answers_follow_their_rows(link):
    (a, b), (c,), (d,) = rows_of(1), rows_of(0), rows_of(4)
    write_answers(("no", ROWS[c], ROWS[d]), ("N", ROWS[a], ROWS[b]), ("Yes", ROWS[d], ROWS[c]))
    ids = link("--pairs answers.csv", ROWS[::-1])[::-1]
    assert ids[a] != ids[b]
    assert ids[c] == ids[d]


def test_an_answer_about_a_row_that_is_gone_lapses_aloud(run):
    (c,), (d,) = rows_of(0), rows_of(4)
    write_answers(("no", ROWS[0], ROWS[1] | {"name": "other"}), ("yes", ROWS[c], ROWS[d]))
    code, _, error = run("link all.csv --pairs answers.csv -o out.csv")
    assert (code, "line 2: its right row is not in" in error) == (0, True)
    assert read("out.csv")[c]["cluster"] == read("out.csv")[d]["cluster"]


def test_answers_that_a_spreadsheet_has_respelled(link):
    left = ROWS[0] | {"born": "1950-04-03", "phone": "0123", "town": "2.5"}
    saved = left | {"born": "4/3/1950", "phone": "123", "town": "2,50"}
    write_answers(("TRUE", saved, ROWS[1]))
    ids = link("--pairs answers.csv", [left, *ROWS[1:]])
    assert ids[0] == ids[1]
    assert TRUTH[0] != TRUTH[1]


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ([("maybe", ROWS[0], ROWS[1])], "line 2: 'maybe' is no answer"),
        ([("yes", {"town": "york"}, {"town": "bath"})], "line 2 fits several different rows"),
        ([("yes", {"row": 1}, {"row": 2})], "none of the compared columns"),
        (
            [("yes", ROWS[0], ROWS[1]), ("no", ROWS[0], ROWS[2]), ("yes", ROWS[1], ROWS[2])],
            "line 3 says no, but other answers",
        ),
    ],
)
def test_unusable_answers(run, answers, message):
    write_answers(*answers)
    code, output, error = run("link all.csv --pairs answers.csv")
    assert (code, output) == (1, "")
    assert message in error


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("all.csv -o all.csv", "it is an input"),
        ("all.csv --state s -o s", "it is an input"),
        ("all.csv --state ''", "--state is empty"),
        ("all.csv ./all.csv", "named twice"),
        ("all.csv --ignore nmae", "no column 'nmae'"),
        ("all.csv --pairs absent.csv", "absent.csv"),
        ("", "Name a file"),
        ("all.csv --full", "needs --state"),
        ("all.csv --erase all.csv --state s", "no state s"),
        ("all.csv --matches m --report m", "Two outputs"),
        ("all.csv --consolidated all.csv", "it is an input"),
        ("all.csv --must-agree birthday", "none of the compared columns"),
        ("all.csv --rename nmae=name", "no column 'nmae'"),
        ("all.csv --rename name=town", "changes nothing"),
        ("all.csv --key town", "A key names one row"),
        ("all.csv --against b.csv --state s", "goes with neither"),
        ("all.csv --names a b", "one name for each"),
        (f"all.csv --ignore {' '.join(NAMES)}", "no column left"),
    ],
)
def test_refusals(run, options, message):
    code, output, error = run(f"link {options}")
    assert (code, output) == (1, "")
    assert message in error


@pytest.mark.parametrize(
    ("start", "warning"),
    [("Customers\n\n", "line 3 is taken for the header"), ("Made on,Monday,,,\n", "line 2 is")],
)
def test_a_title_is_skipped_aloud(run, start, warning):
    Path("titled.csv").write_text(start + Path("all.csv").read_text())
    _, output, error = run("link titled.csv -q")
    assert output == run("link all.csv -q")[1]
    assert warning in error


def test_each_file_has_its_own_order_of_dates_and_decimal_mark(run, monkeypatch):
    def stop(model, X, *_):
        raise ValueError([(row["day"], row["sum"]) for row in X])

    monkeypatch.setattr(RecordLinker, "fit", stop)
    Path("us.csv").write_text('day,sum\n04/03/2020,"1,234"\n12/25/2020,0.5')
    Path("de.csv").write_text("day;sum\n03.04.2020;1.234\n25.12.2020;0,5")
    Path("open.csv").write_text("day;sum\n03/04/2020;1,234")
    assert str([("2020-04-03", "1234"), ("2020-12-25", "0.5")] * 2) in run("link us.csv de.csv")[2]
    error = run("link us.csv open.csv")[2]
    assert "('03/04/2020', '1,234')]" in error
    assert "open.csv, line 2: '03/04/2020' in the column 'day' may be" in error
    assert ("--dates" in error, "--decimal" in error) == (True, True)
    error = run("link open.csv --dates mdy --decimal ,")[2]
    assert error == "sglove: error: [('2020-03-04', '1.234')]\n"


def test_dates_in_one_file_and_day_numbers_in_the_other_are_named(run):
    Path("a.csv").write_text("name,born\nAnn Lee,2024-01-15")
    Path("b.csv").write_text("name,born\nAnn Lee,45306")
    assert "'born' has dates in a.csv and numbers in b.csv" in run("link a.csv b.csv")[2]


def one_of_each(copy):
    """Return a row of each person who has several, and those persons."""
    persons = [person for person in range(48) if len(rows_of(person)) > 2]
    return [ROWS[rows_of(person)[copy]] for person in persons], persons


def test_clean_files_link_one_to_one_and_a_lone_duplicate_is_joined(link):
    (ours, persons), theirs, more = one_of_each(0), one_of_each(1)[0], one_of_each(2)[0]
    write("a.csv", ours)
    write("b.csv", theirs)
    assert partition(link("a.csv b.csv")) == partition(persons * 2)
    write("a.csv", [*ours, more[0]])
    assert partition(link("a.csv b.csv --state s")) == partition([*persons, persons[0], *persons])
    write("a.csv", [*ours, more[1]])
    assert partition(link("a.csv --state s")) == partition([*persons, persons[1]])


GERMAN = {"born": "geboren", "phone": "telefon", "town": "ort", "name": "kunde", "street": "weg"}


def test_columns_are_matched_by_their_content_or_as_told(run, link):
    (ours, persons), theirs = one_of_each(0), one_of_each(1)[0]
    write("a.csv", [row | {"seen": f"2020-01-{k + 1:02}"} for k, row in enumerate(ours)])
    extra = [{"bestellt": f"2020-02-{28 - k:02}"} for k in range(len(ours))]
    write(
        "b.csv",
        [
            more | {GERMAN[k]: row[k] for k in GERMAN}
            for row, more in zip(theirs, extra, strict=True)
        ],
    )
    error = run("link a.csv b.csv --state s -o out.csv")[2]
    assert all(f"{new!r} for {old!r}" in error for old, new in GERMAN.items())
    assert "['seen', 'bestellt'], so they are not compared" in error
    ids = [row["cluster"] for row in read("out.csv")]
    assert partition(ids) == partition(persons * 2)
    assert link("b.csv --state s") == ids[len(ours) :]

    told = " ".join(f"{new.upper()}={old}" for old, new in GERMAN.items())
    assert "by their content" not in run(f"link a.csv b.csv --rename {told} -o out.csv")[2]
    assert [row["cluster"] for row in read("out.csv")] == ids


def test_rows_are_looked_up_in_a_clean_list(link):
    listed, persons = one_of_each(0)
    write(
        "list.csv",
        [{"no": f"L{person}", **row} for person, row in zip(persons, listed, strict=True)],
    )
    link("all.csv --against list.csv")
    output = read("out.csv")
    assert [row["match_no"] for row in output] == [f"L{k}" * (k in persons) for k in TRUTH]
    assert list(output[0])[:7] == [*NAMES, "cluster", "confidence"]


def test_a_column_that_must_agree_holds_on_later_days_too(link):
    row = next(row for row in ROWS if all(row.values()))
    son, later = row | {"born": "1999-01-02"}, row | {"born": "2001-03-04"}
    assert link("--state s --must-agree Born", [*ROWS, son]).count(link("--state s", [son])[0]) == 1
    assert len(set(link("--state s", [row, son, later]))) == 3


@pytest.mark.parametrize("ending", ["csv", "parquet", "xlsx", "jsonl"])
def test_one_row_for_each_cluster_and_the_pairs(link, ending):
    rows = [{"id": f"r{k}", **row} for k, row in enumerate(ROWS)]
    ids = link(f"--key id --consolidated c.{ending} --matches m.{ending} --state s", rows)
    merged, found = (read_table(f"{name}.{ending}") for name in "cm")
    assert merged.header == ["id", *NAMES, "cluster", "size"]
    sizes = dict(zip(merged.cells("cluster"), map(int, merged.cells("size")), strict=True))
    assert sizes == Counter(ids)
    assert all(merged.cells("town"))
    assert found.header[:2] == ["left id", "right id"]
    assert found.header[-6:] == ["probability", *NAMES]
    ends = [[int(key[1:]) for key in found.cells(side)] for side in found.header[:2]]
    assert found.n_rows > 100
    assert list(TRUTH[ends[0]]) == list(TRUTH[ends[1]])

    # A file of new rows is merged with the earlier ones.
    (a,) = rows_of(0)
    link("--consolidated c.csv --matches m.csv --state s", [rows[a] | {"id": "x", "town": ""}])
    assert len(read("c.csv")) == len(sizes)
    (merged,) = (row for row in read("c.csv") if row["cluster"] == ids[a])
    assert [merged[name] for name in ("id", "town", "size")] == [f"r{a}", ROWS[a]["town"], "2"]
    assert [(row["left id"], row["right id"]) for row in read("m.csv")] == [(f"r{a}", "x")]


@pytest.mark.compiled
def test_two_shops_files_score_as_two_sources_do(link, public_data):
    table = pd.read_csv(public_data("records") / "abt-buy.csv.gz").sort_values("source")
    (_, ours), (_, theirs) = table.drop(columns="entity").groupby("source")
    ours.drop(columns="source").to_csv("a.csv", index=False)
    theirs.drop(columns="source").add_prefix("their ").to_csv("b.csv", index=False)
    truth = table["entity"][[*ours.index, *theirs.index]]
    assert (
        f1(truth, link("a.csv b.csv"))
        > f1(truth, link("a.csv b.csv --no-duplicates-within")) - 0.005
        > 0.965
    )
