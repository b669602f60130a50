from datetime import UTC, datetime

import numpy as np
import pytest

from sklearn_sglove._cli._cells import Column, as_labels, convert
from sklearn_sglove._cli._sheets import format_sheet, read_sheet


@pytest.fixture
def read(tmp_path):
    def read(text, needed=("id",), min_width=2):
        (tmp_path / "sheet.csv").write_bytes(text.encode())
        return read_sheet(str(tmp_path / "sheet.csv"), needed, min_width, "utf-8", None)

    return read


@pytest.mark.parametrize(
    "text",
    [
        'id,name\n1,"a, b"\n2,',
        "\ufeffid;name\r\n1;a, b\r\n;\r\n\r\n2\r\n",
        "sep=|\nid|name\n1|a, b\n2|\n",
        'Export, May;;\nid;;\n;;\n;ID ; name;\n;="1";a, b;\n;2;;\n',
        "id\tname\n1\ta, b\nid\tname\n2\t\n",
    ],
)
def test_spellings_of_one_table(read, text):
    sheet = read(text)
    assert (sheet.cells("id"), sheet.cells("name")) == (["1", "2"], ["a, b", ""])


def test_a_single_column_keeps_its_commas(read):
    assert read("id\na, b\nc\n", min_width=1).rows == [["a, b"], ["c"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n", "no header row"),
        ("id,name\n", "no rows"),
        ("id,name,Name\n1,2,3\n", "line 1: two columns"),
        ('id,name\n1,"a\nb"\n2,c,d\n', "line 4: there are 3 cells"),
        ('id,name\n1,"a\n2,b\n', "line 2.*quotes"),
        ('sep="\nid,name\n', "delimiter"),
    ],
)
def test_errors_name_the_line(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@pytest.mark.parametrize("seed", range(5))
def test_written_cells_read_back(read, seed):
    rng = np.random.default_rng(seed)
    rows = [[str(k), "".join(rng.choice(list('=+-@01a,;"\n\t'), 3))] for k in range(100)]
    text = format_sheet([["id", "name"], *rows], ";", escape=True)
    assert read(text).rows == rows


def test_what_is_marked_as_text():
    row = ["=1", "+49 30", "-1+2", "@a", "007", "1" * 16, "-1,5", "0", "a=b"]
    expected = "'=1;'+49 30;'-1+2;'@a;'007;'1111111111111111;-1,5;0;a=b\r\n"
    assert format_sheet([row], ";", escape=True) == expected


def values(cells, delimiter=";", decimal=None, order=None):
    return convert([Column("f.csv", "c", cells, [2, 3, 4], delimiter)], decimal, order)[0]


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1,5", "1.234,5", "NA"], {}, [1.5, 1234.5, None]),
        (["1,234", "−0.5", "1e3"], {}, [1234, -0.5, 1000]),
        (["1.234", "2", ""], {"delimiter": ","}, [1.234, 2, None]),
        (["1.234", "2", ""], {"decimal": ","}, [1234, 2, None]),
        (["$1,234.50", "($2.00)", "-$3"], {}, [1234.5, -2, -3]),
        (["1.234,50 €", "2 €", "#DIV/0!"], {}, [1234.5, 2, None]),
        (["12.5%", "50 %", ""], {}, [0.125, 0.5, None]),
        ([".5", "+1.25", "1’000"], {}, [0.5, 1.25, 1000]),
        (["(1,234)", "2.5", ""], {}, [-1234, 2.5, None]),
        (["$1", "€1", ""], {}, ["$1", "€1", None]),
        (["(212)", "+4930", ""], {}, ["(212)", "+4930", None]),
        (["2-Jan-24", "January 2, 2024", "2 Jan 2024, 0:00"], {}, [datetime(2024, 1, 2)] * 3),
        (["007", "12", "n/a"], {}, ["007", "12", None]),
        (["NA", "DE", "1"], {}, ["NA", "DE", "1"]),
        (["13.02.2024", "1.3.99", ""], {}, [datetime(2024, 2, 13), datetime(1999, 3, 1), None]),
        (
            ["1/2/2024 12:30 AM", "", ""],
            {"order": "mdy"},
            [datetime(2024, 1, 2, 0, 30), None, None],
        ),
        (
            ["2024-01-02", "2024-01-02T00:00Z", ""],
            {},
            [datetime(2024, 1, 2), datetime(2024, 1, 2, tzinfo=UTC), None],
        ),
    ],
)
def test_cells_become_numbers_times_or_text(cells, options, expected):
    assert values(cells, **options) == expected


@pytest.mark.parametrize(("cell", "flag"), [("1,234", "--decimal"), ("01/02/2024", "--dates")])
def test_what_is_ambiguous_is_not_guessed(cell, flag):
    with pytest.raises(ValueError, match=f"line 3: '{cell}' in the column 'c' may be .* {flag}"):
        values(["", cell, ""])


@pytest.mark.parametrize("stray", ["tbd", "4,5"])
def test_a_cell_that_turns_numbers_into_text_is_named(stray):
    cells = ["1.5", "2.5", stray, "3.5"]
    with pytest.warns(UserWarning, match=f"line 4: '{stray}' .* --text"):
        assert convert([Column("f.csv", "c", cells, [2, 3, 4, 5], ";")], None, None) == [cells]


def test_unknown_labels_are_not_one_cluster():
    assert as_labels(["a", "NA", "?", "", "Na"]) == ["a", None, None, None, "Na"]


def test_dates_in_one_file_and_serial_numbers_in_the_other_are_named():
    columns = [Column(f"{c}.csv", "c", [c], [2], ",") for c in ("45306", "2024-01-15")]
    with pytest.warns(UserWarning, match="'2024-01-15' is unlike"):
        convert(columns, None, None)


def test_decomposed_accents_match_composed_ones(read):
    assert read("id,cafe\u0301\n1,the\u0301\n").cells("caf\u00e9") == ["th\u00e9"]


def test_a_code_that_lost_its_zeros_or_became_a_float_matches_in_any_file():
    files = ["02139", "94110", "00501"], ["2139", "2139.0", "94110.0"]
    columns = [Column("f.csv", "zip", cells, [2, 3, 4], ",") for cells in files]
    assert convert(columns, None, None) == [files[0], ["02139", "02139", "94110"]]


def test_codes_that_differ_in_their_zeros_stay_apart():
    with pytest.warns(UserWarning, match="7 in the column 'c' may be 007 or 07"):
        assert values(["007", "07", "7"]) == ["007", "07", "7"]
