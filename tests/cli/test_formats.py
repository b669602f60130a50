"""Every command reads every format, and writes the one that the output's name asks for."""

import bz2
import datetime as dt
import gzip
import io
import json
import lzma
import sys
import tracemalloc
import zipfile
from decimal import Decimal
from pathlib import Path

import pytest

from sklearn_sglove import WordVectors
from sklearn_sglove._tables import _excel
from sklearn_sglove.io import TextCorpus

from ..records import partition
from .common import CHAT, LABELLED, NAMES, NEW, ROWS, THREADS, read, write

FORMATS = ["csv.gz", "tsv", "json", "jsonl", "parquet", "xlsx"]


@pytest.fixture
def openpyxl():
    return pytest.importorskip("openpyxl")


@pytest.fixture
def workbook(openpyxl, run):
    def workbook(**sheets):
        book = openpyxl.Workbook()
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save("in.xlsx")
        return book

    return workbook


@pytest.fixture(params=["pyarrow", "polars"])
def polars(request, monkeypatch):
    """polars for the test, and one or the other library for the commands."""
    polars = pytest.importorskip("polars")
    pytest.importorskip(request.param)
    if request.param == "polars":
        monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    return polars


def records(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.mark.parametrize("ending", FORMATS)
def test_every_command_reads_and_writes_every_format(run, ending):
    if library := {"xlsx": "openpyxl", "parquet": "pyarrow"}.get(ending):
        pytest.importorskip(library)
    write("chat.csv", [dict(zip(["user", "text", "time"], row, strict=True)) for row in CHAT])
    Path("new.csv").write_text(NEW)
    Path("labelled.csv").write_text(LABELLED)
    cluster = "cluster {} {} --label shop --ignore row"
    for command in [
        f"thread chat.csv -o chat.{ending}",
        f"thread chat.{ending} -o again.csv",
        f"link labelled.csv --ignore row -o labelled.{ending}",
        f"{cluster.format('labelled.csv', 'new.csv')} -o new.{ending}",
        f"{cluster.format(f'labelled.{ending}', f'new.{ending}')} cluster confidence -o out.csv",
        f"train chat.{ending} --by user --column text --components 2 -o items.sglove",
        f"train chat.{ending} --column text --min-count 1 --components 2 -o words.sglove",
    ]:
        assert run(f"{command} -q") == (0, "", ""), command
    expected = [(*row, str(k), str(k)) for row, k in zip(CHAT, THREADS, strict=True)]
    assert [tuple(row.values()) for row in read("again.csv")] == expected
    assert [(row["cluster"], row["new_cluster"]) for row in read("out.csv")] == [
        (k, k) for k in "010"
    ]
    texts = [text for _, text, _ in CHAT]
    assert list(TextCorpus(f"chat.{ending}", column="text")) == texts
    assert set(WordVectors.load("items.sglove")) == set(texts)
    assert "gparted" in WordVectors.load("words.sglove")


@pytest.mark.parametrize("name", ["out.parquet.gz", "out.xlsx.gz"])
def test_a_compressed_format_is_not_compressed_again(run, openpyxl, name):
    pytest.importorskip("pyarrow")
    assert "compressed already" in run(f"link all.csv -o {name}")[2]


NUMBERS = ["1e400", "1.10", "-0", "123456789012345678901234567890", "0.1234567890123456789", "NaN"]


@pytest.mark.parametrize("name", ["out.json", "out.jsonl", "out.csv"])
def test_json_values_are_copied_as_they_came(run, name):
    starts = [f'{{"user": "a", "text": "b", "n": {n}, "deep": [{{"m": {n}}}]' for n in NUMBERS]
    Path("in.json").write_text("[" + "},\n".join(starts) + "}]")
    assert run(f"thread in.json -q --no-escape -o {name}") == (0, "", "")
    if name == "out.csv":
        found = [(row["n"], row["deep"]) for row in read(name)]
        assert found == [(n, f'[{{"m": {n}}}]') for n in NUMBERS]
    else:
        lines = [line for line in Path(name).read_text().splitlines() if line not in "[]"]
        assert [line.rpartition(', "thread"')[0] for line in lines] == starts


@pytest.mark.parametrize("inner", [True, False])
def test_objects_keyed_by_ids_take_linear_memory(run, inner):
    def peak(n_keys):
        fields = ({f"U{k % n_keys}": "+1"} for k in range(1500))
        rows = ({"user": "a", "text": "b"} | ({"likes": f} if inner else f) for f in fields)
        Path("chat.jsonl").write_text("\n".join(map(json.dumps, rows)))
        tracemalloc.start()
        try:
            # With no such column, the command stops once it has read the file.
            assert "no column 'when'" in run("thread chat.jsonl --time when")[2]
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(1500) < 2 * peak(5)


def test_objects_keyed_by_ids_are_one_column(run):
    rows = [{"user": {"id": "a", f"U{k}": 1}, "text": "b"} for k in range(60)]
    Path("chat.json").write_text(json.dumps(rows))
    assert run("thread chat.json --speaker user.id -o out.csv")[0] == 0
    assert list(read("out.csv")[7].values())[:3] == ["a", '{"U7": 1}', "b"]


def test_parquet_keeps_types_and_means_the_same_rows(run, link, polars):
    frame = polars.read_csv("all.csv", try_parse_dates=True)
    frame.write_parquet("all.parquet")
    frame[:50].write_parquet("a.parquet")
    frame[50:].rename({"name": "Name"}).write_parquet("b.parquet")
    ids = link("all.csv --state s")
    assert "0 are new" in run("link all.parquet --state s -o out.parquet")[2].split("; ")[-1][:9]
    output = polars.read_parquet("out.parquet")
    assert output[NAMES].equals(frame)
    assert output["cluster"].to_list() == list(map(int, ids))
    assert run("link a.parquet b.parquet --duplicates-within -o out.parquet")[0] == 0
    assert polars.read_parquet("out.parquet")[NAMES].equals(frame)
    assert run("link all.csv -o out.parquet")[0] == 0
    output = polars.read_parquet("out.parquet")
    assert output["phone"].to_list() == [row["phone"] or None for row in ROWS]
    assert partition(output["cluster"]) == partition(ids)
    Path("cut.parquet").write_bytes(Path("all.parquet").read_bytes()[:-20])
    assert "cannot be read as Parquet" in run("link cut.parquet")[2]


def test_parquet_without_a_library(run, monkeypatch):
    for name in "pyarrow.parquet", "polars":
        monkeypatch.setitem(sys.modules, name, None)
    Path("in.parquet").write_bytes(b"PAR1\x15")
    for options in "in.parquet", "all.csv -o out.parquet":
        code, _, error = run(f"link {options} --state s")
        assert (code, Path("s").exists()) == (1, False)
        assert "pip install pyarrow" in error


def test_a_float32_keeps_its_own_digits(run, polars):
    types = {"name": polars.String, "price": polars.Float32, "all": polars.List(polars.Float32)}
    polars.DataFrame([("mug", 19.99, [5.1])], types, orient="row").write_parquet("in.parquet")
    assert "mug,19.99,[5.1]," in run("link in.parquet")[1]
    run("link in.parquet -o out.jsonl")
    assert '"price": 19.99, "all": [5.1]' in Path("out.jsonl").read_text()
    assert list(TextCorpus("in.parquet", column="price")) == ["19.99"]


def test_json_gives_parquet_its_types_where_they_are_exact(run, polars):
    rows = [{"a": 1, "b": 1, "c": 2**60, "d": 1}, {"a": None, "b": 0.5, "c": 0.5, "d": "x"}]
    Path("in.json").write_text(json.dumps(rows))
    assert run("link in.json -o out.parquet")[0] == 0
    found = polars.read_parquet("out.parquet")[:, :4].rows()
    assert found == [(1, 1.0, str(2**60), "1"), (None, 0.5, "0.5", "x")]


TEXTS = ["=1+1", "+49 30", "007", "'tis", "#N/A", " a ", "1" * 20, "a\r\nb", "\x1b[1m\0", "_x001B_"]


def test_text_stays_text_in_a_workbook(run, openpyxl):
    Path("in.json").write_text(json.dumps([{"=name": text} for text in TEXTS]))
    assert run("link in.json -o out.xlsx")[0] == 0
    cells = openpyxl.load_workbook("out.xlsx").active["A"]
    assert {cell.data_type for cell in cells} == {"s"}
    assert [openpyxl.utils.escape.unescape(cell.value) for cell in cells] == ["=name", *TEXTS]
    assert list(TextCorpus("out.xlsx", column="=name")) == TEXTS


def test_typed_cells_keep_their_types_and_formats(run, workbook, openpyxl):
    row = [
        "mug",
        7,
        0.125,
        True,
        dt.datetime(2020, 4, 3, 10, 30),
        dt.time(9, 5),
        2139,
        None,
        "note",
    ]
    book = workbook(Shop=[["Stock"], [], list("abcdefgh"), row, row])
    book["Shop"]["C4"].number_format, book["Shop"]["G4"].number_format = "0.0%", "00000"
    book.save("in.xlsx")
    code, out, error = run("link in.xlsx")
    assert (code, "row 3 is taken for the header" in error) == (0, True)
    assert "mug,7,0.125,True,2020-04-03 10:30:00,09:05:00,'02139,,note," in out
    run("link in.xlsx -o out.xlsx")
    cells = openpyxl.load_workbook("out.xlsx").active[2]
    assert [(cell.value, type(cell.value)) for cell in cells[:9]] == [(v, type(v)) for v in row]
    assert [cells[k].number_format for k in (2, 6)] == ["0.0%", "00000"]
    assert [cell.data_type for cell in cells[9:]] == ["n", "n"]


def test_what_a_spreadsheet_would_change_is_written_as_text(run, openpyxl, polars):
    row = {
        "id": 2**60 + 1,
        "exact": Decimal("0.12345678901234567"),
        "zoned": dt.datetime(2020, 4, 3, 10, tzinfo=dt.UTC),
        "early": dt.date(1850, 1, 2),
        "infinite": float("inf"),
    }
    columns = {name: [value] for name, value in row.items()} | {"sum": [0.1 + 0.2]}
    polars.DataFrame(columns).write_parquet("in.parquet")
    assert run("link in.parquet -o out.xlsx")[0] == 0
    found = [cell.value for cell in openpyxl.load_workbook("out.xlsx").active[2]]
    assert found[:6] == [*map(str, row.values()), 0.1 + 0.2]


def test_what_a_sheet_cannot_hold_is_refused_before_anything_is_saved(run, openpyxl, monkeypatch):
    write("long.csv", [{"name": "a"}, {"name": "😀" * 16_384}])
    assert "'name' in row 3 needs 32,768" in run("link long.csv --state s -o out.xlsx")[2]
    monkeypatch.setattr(_excel, "_MAX_ROWS", 120)
    assert "the table has 121" in run("link all.csv --state s -o out.xlsx")[2]
    assert not any(Path(name).exists() for name in ("s", "out.xlsx"))


def test_sheets_with_one_header_are_one_table_and_others_are_named(run, workbook):
    head, *rows = [["user", "text", "time"], *CHAT]
    workbook(
        Cover=[*[[]] * 150, ["Our chat"]],
        May=[head, *rows[:4]],
        June=[head, *rows[4:], ["a", "b", "soon"]],
    )
    error = run("thread in.xlsx")[2]
    assert "the sheets ['Cover'] are left out, and ['May', 'June'] read" in error
    assert "in.xlsx, row 4 of the sheet 'June': 'soon'" in error
    assert run("link in.xlsx")[1].count("\n") == 8
    with pytest.warns(UserWarning, match="left out"):
        assert len(list(TextCorpus("in.xlsx", column="text"))) == 7
    with pytest.raises(ValueError, match=r"is a workbook.*--column.*\['user', 'text', 'time'\]"):
        list(TextCorpus("in.xlsx"))


def test_a_formula_gives_its_result_and_is_named_if_it_has_none(run, workbook):
    workbook(Sums=[["name", "sum"], ["a", "=1+1"], ["b", "=2+2"]])
    with zipfile.ZipFile("in.xlsx") as old, zipfile.ZipFile("one.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"1+1</f>", b"1+1</f><v>2</v>"))
    error = run("link one.xlsx -o out.csv --no-escape")[2]
    assert "row 3: the formula '=2+2' has no saved result" in error
    assert [row["sum"] for row in read("out.csv")] == ["2", "=2+2"]


def test_times_in_a_workbook_order_the_messages(run, workbook):
    times = [dt.datetime.fromisoformat(time) for *_, time in CHAT]
    rows = [(*row[:2], at.date(), at.time()) for row, at in zip(CHAT, times, strict=True)]
    workbook(Chat=[["user", "text", "date", "time"], *rows[::-1]])
    assert run("thread in.xlsx -q -o out.jsonl") == (0, "", "")
    assert [row["thread"] for row in records(Path("out.jsonl").read_text())] == THREADS[::-1]


def test_a_workbook_that_cannot_be_read(run, workbook, monkeypatch):
    workbook(Shop=[["name"], ["a"]])
    Path("cut.xlsx").write_bytes(Path("in.xlsx").read_bytes()[:-30])
    assert "cut.xlsx cannot be read as an .xlsx workbook" in run("link cut.xlsx")[2]
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    for options in "in.xlsx", "all.csv -o out.xlsx":
        assert "pip install openpyxl" in run(f"link {options}")[2]


def test_a_padded_number_in_a_workbook_keeps_its_zeros_in_json(run, workbook):
    book = workbook(Shop=[["name", "zip"], ["Alder", 2139], ["Birch", 94110]])
    book["Shop"]["B2"].number_format = book["Shop"]["B3"].number_format = "00000"
    book.save("in.xlsx")
    run("link in.xlsx -o out.json")
    assert [row["zip"] for row in json.loads(Path("out.json").read_text())] == ["02139", "94110"]


@pytest.mark.parametrize(
    "content",
    [
        {"data": ROWS, "count": len(ROWS)},
        {"columns": NAMES, "data": [list(row.values()) for row in ROWS]},
        {name: {str(k): row[name] for k, row in enumerate(ROWS)} for name in NAMES},
    ],
    ids=["wrapped", "split", "columns"],
)
def test_an_object_around_the_rows_is_not_one_record(run, content):
    Path("in.json").write_text(json.dumps(content))
    code, _, error = run("link in.json")
    assert (code, 'orient="records"' in error) == (1, True)


def test_days_in_other_formats_find_their_rows(run, link):
    rows = [row | {"fax": "", "paid": "TRUE" if k % 2 else "FALSE"} for k, row in enumerate(ROWS)]
    rows[0]["fax"] = "0113 496 0100"
    ids = link("--state s.sglove", rows)
    later = [row | {"paid": k % 2 == 1} for k, row in enumerate(ROWS)][1:]
    for records in later, []:
        Path("day.json").write_text(json.dumps(records))
        code, _, error = run("link day.json --state s.sglove -o out.csv")
        assert (code, " 0 are new" in f" {error}") == (0, True), error
        assert [row["cluster"] for row in read("out.csv")] == ids[1 : len(records) + 1]


def test_ids_and_groups_may_look_like_placeholders(run):
    orders = "".join(f"{k},{item}\n" for k in ("TBC", "99999") for item in ("None", "XXX", "NULL"))
    Path("orders.csv").write_text(f"order,item\n{orders}")
    assert run("train orders.csv --by order --column item -o v.sglove")[0] == 0
    assert sorted(WordVectors.load("v.sglove")) == ["None", "XXX"]
    lines = LABELLED.splitlines()
    regions = ["region", *["NA"] * 20, *["unknown"] * 4]
    Path("in.csv").write_text("".join(f"{a},{b}\n" for a, b in zip(lines, regions, strict=True)))
    assert run("cluster in.csv in.csv --label shop --ignore row --group region")[0] == 0


def test_a_label_that_is_a_placeholder_is_named(run):
    write("in.csv", [row | {"own": "TBC"} for row in ROWS])
    code, out, error = run("link in.csv --label own")
    assert (code, "['TBC'] in the column 'own' count as no label" in error) == (0, True)
    assert out.count(",new-") == len(ROWS)


@pytest.mark.parametrize("module", [gzip, bz2, lzma], ids=lambda module: module.__name__)
def test_piped_input_may_be_compressed(run, monkeypatch, module):
    data = module.compress(Path("all.csv").read_bytes())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert run("link - -q") == run("link all.csv -q")
