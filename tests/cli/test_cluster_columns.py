"""What the command cluster makes of a column: numbers, times or text."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

from sklearn_sglove import LeftLinkClusterer


@pytest.fixture
def compared(run, monkeypatch):
    """Return a function that tells what `cluster` makes of a column in each of its two files."""

    def compared(labelled, new=None, options="", delimiter=";"):
        found = []

        def keep(model, X, y=None):
            found.append([row["c"] for row in X])
            return model if y is not None else np.zeros(len(X), int)

        monkeypatch.setattr(LeftLinkClusterer, "fit", keep)
        monkeypatch.setattr(LeftLinkClusterer, "cluster", keep)
        for name, cells in ("a.csv", labelled), ("b.csv", new or labelled):
            lines = [f"id{delimiter}c", *(f'x{delimiter}"{cell}"' for cell in cells)]
            Path(name).write_text("\n".join(lines), "utf-8")
        code, _, error = run(f"cluster a.csv b.csv --label id -q {options}")
        assert code == 0, error
        return found if new else found[0], error

    return compared


@pytest.mark.parametrize(
    ("form", "order"),
    [
        ("%Y/%m/%d %H:%M", "dmy"),
        ("%Y-%m-%dT%H:%M:%S.%f", "mdy"),
        ("%d.%m.%y, %H:%M", "dmy"),
        ("%m/%d/%Y %I:%M %p", "mdy"),
        ("%a, %d %b %Y %H:%M:%S", "mdy"),
        ("%B %d, %Y at %I:%M%p", "dmy"),
        ("%d-%b-%y %H:%M", "mdy"),
    ],
)
def test_written_times_read_back(compared, form, order):
    minutes = np.random.default_rng(0).integers(99 * 365 * 1440, size=100).tolist()
    times = [datetime(1930, 1, 1) + timedelta(minutes=each) for each in minutes]
    assert compared([time.strftime(form) for time in times], options=f"--dates {order}") == (
        times,
        "",
    )


@pytest.mark.parametrize(
    "cell",
    [
        *["99/12/31", "45.11.20", "45-Jan-05", "2024-13-01", "3-4"],
        *["May 2024", "12 Mill 2024", "5 Sat 2024", "Flat 1/2/2024", "1/2/2024 10:00 EST"],
    ],
)
def test_no_date_is_made_up(compared, cell):
    assert compared([cell], options="--dates mdy")[0] == [cell]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("1/1/0001 12:00:00 AM", datetime(1, 1, 1)),
        ("01/02/2024 13:00 PM", datetime(2024, 2, 1, 13)),
        ("5 Febr 2024", datetime(2024, 2, 5)),
        ("5th of May 2024, 10:00 +02:00", datetime(2024, 5, 5, 8, tzinfo=UTC)),
    ],
)
def test_odd_spellings_of_a_date(compared, cell, expected):
    assert compared([cell], options="--dates dmy")[0] == [expected]


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1,5", "1.234,5", "NA"], {}, [1.5, 1234.5, None]),
        (["1,234", "−0.5", "1e3"], {}, [1234, -0.5, 1000]),
        (["1.234", "2", ""], {"delimiter": ","}, [1.234, 2, None]),
        (["1.234", "2", ""], {"options": "--decimal ,"}, [1234, 2, None]),
        (["$1,234.50", "($2.00)", "-$3"], {}, [1234.5, -2, -3]),
        (["1.234,50 €", "2 €", "#DIV/0!"], {}, [1234.5, 2, None]),
        (["$-", "$ -", "$2.50"], {}, [0, 0, 2.5]),
        (["#SPILL!", "#NV", "1"], {}, [None, None, 1]),
        (["#WERT!", "#######", "#wow!"], {}, [None, None, "#wow!"]),
        (
            ["9:30", "12:00:30 AM", "1:15 pm"],
            {},
            [timedelta(seconds=s) for s in (34200, 30, 47700)],
        ),
        (["12.5%", "50 %", ""], {}, [0.125, 0.5, None]),
        ([".5", "+1.25", "1’000"], {}, [0.5, 1.25, 1000]),
        (["(1,234)", "2.5", ""], {}, [-1234, 2.5, None]),
        (["$1", "€1", ""], {}, ["$1", "€1", None]),
        (["(212)", "+4930", ""], {}, ["(212)", "+4930", None]),
        (["2-Jan-24", "January 2, 2024", "2 Jan 2024, 0:00"], {}, [datetime(2024, 1, 2)] * 3),
        (["007", "12", "n/a"], {}, ["7", "12", None]),
        (["NA", "DE", "FR"], {}, ["NA", "DE", "FR"]),
        (["13.02.2024", "1.3.99", ""], {}, [datetime(2024, 2, 13), datetime(1999, 3, 1), None]),
        (
            ["1/2/2024 12:30 AM", "", ""],
            {"options": "--dates mdy"},
            [datetime(2024, 1, 2, 0, 30), None, None],
        ),
        (
            ["2024-01-02", "2024-01-02T00:00Z", ""],
            {},
            [datetime(2024, 1, 2), datetime(2024, 1, 2, tzinfo=UTC), None],
        ),
    ],
)
def test_cells_become_numbers_times_or_text(compared, cells, options, expected):
    assert compared(cells, **options)[0] == expected


@pytest.mark.parametrize(("cell", "flag"), [("1,234", "--decimal"), ("01/02/2024", "--dates")])
def test_what_is_ambiguous_stays_as_it_is_written(compared, cell, flag):
    found, error = compared(["", cell])
    assert found == [None, cell]
    assert re.search(f"warning: a.csv, line 3: '{cell}' in the column 'c' may be .* {flag}", error)


def test_each_file_has_its_own_order_of_dates(compared):
    found, error = compared(["03/04/2020", "25/12/2020"], ["04/03/2020", "12/25/2020"])
    assert (found, error) == ([[datetime(2020, 4, 3), datetime(2020, 12, 25)]] * 2, "")


def test_a_cell_that_turns_numbers_into_text_is_named(compared):
    cells = ["1.5", "2.5", "about 3", "3.5"]
    found, error = compared(cells)
    assert found == cells
    assert re.search("line 4: 'about 3' .* --text", error)
    assert compared(cells, options="--text c") == (cells, "")


def test_dates_in_one_file_and_serial_numbers_in_the_other_are_named(compared):
    assert "b.csv, line 2: '2024-01-15' is unlike" in compared(["45306"], ["2024-01-15"])[1]


def test_a_code_that_lost_its_zeros_or_became_a_float_matches_in_any_file(compared):
    (a, b, c), new = compared(["02139", "94110", "00501"], ["2139", "2139.0", "94110.0"])[0]
    assert (new, len({a, b, c})) == ([a, a, b], 3)


def test_codes_that_differ_in_their_zeros_stay_apart(compared):
    assert compared(["007", "07", "7"])[0] == ["007", "07", "7"]
