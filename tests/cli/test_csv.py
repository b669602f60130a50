"""How the commands find the records of a CSV file, and how they write them."""

import csv
import io
import json
import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.utils import Bunch

from sklearn_sglove import LeftLinkClusterer, RecordLinker


@pytest.fixture(autouse=True)
def no_model(monkeypatch):
    """Put each row in a cluster of its own, since only the files matter here."""

    def fit(model, X, *_):
        vars(model).update(labels_=np.arange(len(X)), confidence_=np.ones(len(X)))
        return model

    def linked(model):
        clusters = Bunch(labels=model.labels_, names=Bunch(as_dict=dict))
        return Bunch(state=Bunch(clusters=clusters), rows=model.labels_)

    for estimator in RecordLinker, LeftLinkClusterer:
        monkeypatch.setattr(estimator, "fit", fit)
    monkeypatch.setattr(RecordLinker, "cluster_names_", {}, raising=False)
    monkeypatch.setattr(RecordLinker, "_linked", linked)
    monkeypatch.setattr(LeftLinkClusterer, "cluster", lambda _, X: np.arange(len(X)))


@pytest.fixture(params=["link t.csv", "cluster t.csv t.csv --label id"])
def read(run, request):
    """Give the rows and messages of a command, with and without a name to look for."""

    def read(text):
        Path("t.csv").write_bytes(text.encode())
        code, _, error = run(f"{request.param} -q -o out.json")
        records = json.loads(Path("out.json").read_bytes()) if code == 0 else []
        rows = [[cell for cell in row.values() if isinstance(cell, str)] for row in records]
        return rows, error

    return read


def written(run, rows, delimiter=","):
    """Return the CSV that link makes of rows."""
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_ALL).writerows(rows)
    Path("t.csv").write_bytes(file.getvalue().encode())
    return run("link t.csv -q")[1]


@pytest.mark.parametrize(
    "text",
    [
        'id,name\n1,"a, b"\n2,',
        "\ufeffid;name\r\n1;a, b\r\n;\r\n\r\n2\r\n",
        "sep=|\nid|name\n1|a, b\n2|\n",
        'Export, May;;\nid;;\n;;\n;ID ; name;\n;="1";a, b;\n;2;;\n',
        'id,name\n1,"a, b"\nid, name\n2,\n',
        "id\tname\n1\ta, b\nid\tname\n2\t\n",
        "Export, May\nid;name\n1;a, b\n2;\n",
    ],
)
def test_spellings_of_one_table(read, text):
    assert read(text)[0] == [["1", "a, b"], ["2", ""]]


def test_decimal_commas_are_not_taken_for_the_delimiter(read):
    assert read("id;sum\n1,5;2,5\n3,5;4,5") == ([["1,5", "2,5"], ["3,5", "4,5"]], "")


def test_a_known_name_finds_the_header_under_rows_as_full(run):
    Path("t.csv").write_text("Made by,Ann\nFor,Bob\n\nid,name\n1,a\n")
    assert run("cluster t.csv t.csv --label id -q") == (0, "id,name,cluster\r\n1,a,0\r\n", "")


@pytest.mark.parametrize("last", ["c", "c, d"])
def test_a_single_column_keeps_its_commas(run, last):
    Path("t.csv").write_text(f"name\na, b\n{last}\n")
    rows = list(csv.reader(io.StringIO(run("link t.csv -q")[1])))
    assert [row[0] for row in rows] == ["name", "a, b", last]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n" * 100 + "id,name\n1,a\n", "no header in its first 100"),
        ("name,id\0\n1,a\n", "zero bytes"),
        ("id,name\n", "no rows"),
        ("id,name,Name\n1,2,3\n", "two columns are named"),
        ('id,name\n1,"a\nb"\n2,c,d\n', "line 4: there are 3 cells"),
        ('id,name\n1,"a\n2,b\n', "line 2.*quotes"),
        ('sep="\nid,name\n', "delimiter"),
    ],
)
def test_errors_name_the_line(read, text, message):
    assert re.search(f"error: t.csv.*{message}", read(text)[1])


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_written_cells_read_back_and_none_runs_under_any_delimiter(run, read, delimiter):
    rng = np.random.default_rng(0)
    pieces = ["=f(1)", "+f(1)", "-f(1)", "@f(1)", "＝f(1)", "\r\n", *'01a ,;|"\n\t']
    rows = [[str(k), "".join(rng.choice(pieces, 4))] for k in range(450)]
    text = written(run, [["id", "name"], *rows], delimiter)
    assert [row[:2] for row in read(text)[0]] == rows
    for other in ",;\t|":
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=other) for cell in row]
        assert not [cell for cell in cells if re.match(r'[\s"]*[-+=@＝]f', cell)]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        *((cell, f"'{cell}") for cell in ["=1", "+49 30", "-1+2", "@a", "＝1+1", " =1", "007"]),
        *((cell, f"'{cell}") for cell in ["1" * 12, "1" * 15, "1" * 16, "-1001234567890"]),
        *((cell, cell) for cell in ["-1,234.50", "-5%", "-$5.00", "-1.5E-05", "-1,5 €", "-.5"]),
        *((cell, cell) for cell in ["1" * 11, "0", "-", "a=b", "hi, @U1", "a; - b", "1;-2"]),
        ("x;=1+1;y", "x;'=1+1;y"),
        ("x;-cmd|y", "x;'-cmd|y"),
        ("x;-\tF(1);y", "x;'-\tF(1);y"),
        ("5+F(1)", "'5+F(1)"),
        ("a\n=1+1\n- F(1)", "a\n'=1+1\n'- F(1)"),
        *((cell, cell) for cell in ["a\n- get it (pip)\n- run!", "a\n@U1 see\n--force\n====="]),
    ],
)
def test_what_is_marked_as_text(run, cell, expected):
    text = written(run, [["id", "name"], ["a", cell]])
    assert list(csv.reader(io.StringIO(text)))[1][1] == expected


def test_only_the_apostrophes_that_escape_are_removed(read):
    assert read("id,name\n1,'=5\n2,'tis\n")[0] == [["1", "=5"], ["2", "'tis"]]


def test_spaces_and_line_ends_inside_a_cell_are_kept(read):
    rows, _ = read('id,name,note\r\n1,  a,"b\r\nc"\r\n2, "d, e",f\r\n')
    assert rows == [["1", "  a", "b\r\nc"], ["2", "d, e", "f"]]


TABLE = ["id,name,sales", "1,Alder,10.5", "2,Birch,20", "3,Cedar,1"]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([TABLE[0], ",,EUR", *TABLE[1:]], "line 2 .* units"),
        ([TABLE[0], "-,(text),[kg/m2]", *TABLE[1:]], "line 2 .* units"),
        ([*TABLE, "Total,,31.5"], "line 5 .* totals"),
        ([*TABLE, ",Grand total:,=SUM(C2:C4)"], "line 5 .* totals"),
        ([*TABLE[:3], "Subtotal,,30.5", TABLE[3]], "line 4 .* totals"),
        (["Here it is:", "```csv", *TABLE, "```", 'And, "so, on, and on'], "line 7 .* fence"),
        (["Sure, here it is:", "```", *TABLE, "```"], "line 7 .* fence"),
        ([*TABLE[:3], "A Total,,30.5", TABLE[3]], "line 4 .* totals"),
        ([*TABLE, "Total (3),,7"], "line 5 .* totals"),
        ([*TABLE, "```"], "line 5 .* fence"),
        ([TABLE[0], "---,:---,---:", *TABLE[1:]], "line 2 .* Markdown header"),
    ],
)
def test_rows_that_are_no_records_are_left_out_aloud(read, lines, message):
    rows, error = read("\n".join(lines))
    assert rows == [line.split(",") for line in TABLE[1:]]
    assert re.search(message, error)


@pytest.mark.parametrize(
    "lines",
    [
        [*TABLE[:3], ",Total,7", TABLE[3]],
        [*TABLE, "Total,Paris,7"],
        [TABLE[0], "0,Dune,tbd", *TABLE[1:]],
        [TABLE[0], ",Dune,", *TABLE[1:]],
        [TABLE[0], "NA,,none", *TABLE[1:]],
        [TABLE[0], "web,,POST", *TABLE[1:]],
        ["id,zip", "Shell,75001", "Total,92400", "BP,10001", "Total,92400"],
    ],
)
def test_records_that_only_resemble_totals_or_units_stay(read, lines):
    rows, error = read("\n".join(lines))
    assert (rows, "totals" in error) == ([line.split(",") for line in lines[1:]], False)


def test_a_last_total_that_is_no_sum_is_kept_aloud(read):
    rows, error = read("id,zip\nShell,75001\nBP,10001\nTotal,92400")
    assert rows[-1] == ["Total", "92400"]
    assert re.search("line 4 looks like a row of totals.* kept", error)


def test_rounded_identifiers_are_named(read):
    error = read("id,name\n12345,a\n4.91701E+11,b\n")[1]
    assert re.search(r"line 3: 4.91701E\+11 .* spreadsheet has rounded", error)
    assert read("id,name\n0.25,a\n4.91701E+11,b\n")[1] == ""


def test_unknown_labels_are_not_one_cluster(run, monkeypatch):
    def stop(model, X, y):
        raise ValueError(y)

    monkeypatch.setattr(LeftLinkClusterer, "fit", stop)
    labels = ["A", "NA", "?", "", "-1", "4.91701E+11", "Na", "99999", *"BCDEFGHIJKLMNOPQRSTUVWXYZ"]
    Path("t.csv").write_text("id,name\n" + "".join(f"{label},x\n" for label in labels))
    assert str(["A", *[None] * 5, *labels[6:]]) in run("cluster t.csv t.csv --label id")[2]


def test_decomposed_accents_match_composed_ones(run, monkeypatch):
    def stop(model, X, y):
        raise ValueError(y)

    monkeypatch.setattr(LeftLinkClusterer, "fit", stop)
    Path("t.csv").write_text("id,cafe\u0301\n1,the\u0301\n", "utf-8")
    assert "['th\u00e9']" in run("cluster t.csv t.csv --label caf\u00e9")[2]
