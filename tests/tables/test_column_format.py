"""What a cell means is decided from its column."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from sklearn_sglove import LeftLinkClusterer, RecordLinker, pairs
from sklearn_sglove._tables import Ambiguous, ColumnFormat

SPELLINGS = {
    "2020-04-03": [
        *("2020-04-03", "2020/4/3", "03/04/2020", "3.4.20", "3 Apr 2020", "3rd of April, 2020"),
        *("April 3, 2020", "03APR2020", "2020-04-03T00:00:00Z", "3/4/2020 12:00 AM"),
        *("Fri, 3 Apr 2020", dt.date(2020, 4, 3), pd.Timestamp("2020-04-03")),
        np.datetime64("2020-04-03"),
    ],
    "2020-04-03 10:30:00": [
        *("2020-04-03T10:30:00", "3.4.2020, 10:30", "2020-04-03 05:00 -05:30"),
        *(dt.datetime(2020, 4, 3, 10, 30), pd.Timestamp("2020-04-03 12:30+02:00")),
    ],
    "1975-09-13": ["13/9/75", "9/13/1975", "Sept. 13 1975"],
    "1984-02-31": ["31/02/1984", "1984/2/31"],
    "2139": ["02139", " 2139 ", "2,139", "$2139.00", 2139, 2139.0, np.int16(2139), Decimal(2139)],
    "-1.5": ["-1.50", "-1,5", "(1.50)", "−1.5", "-150%", "-1.5e+00", -1.5],
    "0.00001": ["1e-05", ".00001", 1e-5],
    "0": ["0", 0, 0.0, "0.000", "-0", "$ -"],
    "999.99": ["999.99", 999.99],
    "": [
        *(None, np.nan, pd.NA, pd.NaT, np.datetime64("NaT", "s")),
        *("", " ", "N/A", "null", "Unknown", "#WERT!", "Err:502", "NaN", 99999),
        *("--", "?", "000-000-0000", "(999) 999-9999", "999.999.9999", "9999-99-99", "XXX"),
    ],
}


@pytest.mark.parametrize("expected", SPELLINGS)
def test_a_value_has_one_spelling(expected):
    found = list(map(ColumnFormat("date", order="dmy").spell, SPELLINGS[expected]))
    assert found == [expected] * len(found)


def test_other_text_stays_as_it_is():
    texts = ["Nancy", "none such", "1.2.3", "12 Market 20", "Junior 12 34", "999", "王伟", "12E4"]
    texts += ["3-4", "May 2024", "5 Sat 2024", "Flat 1/2/2024", "²", "$"]
    texts += ["1/2/2024 10:00 EST", "(212)", "+4930", "#wow!"]
    assert list(map(ColumnFormat(order="dmy").spell, texts)) == texts


def test_a_mixed_column_keeps_the_spellings_that_stored_streams_hold():
    """Every column of release 0.2.0 opens as a mixed one."""
    texts = ["12,5", "12.5%", "(1.50)", "5 €", "1 200", "9:30", "$1,200.50", "3.4.2020 9:30 pm"]
    expected = [*texts[:-2], "1200.5", "2020-04-03 9:30 pm"]
    assert list(map(ColumnFormat("mixed", order="dmy").spell, texts)) == expected


def test_no_date_is_made_up():
    texts = ["99/12/31", "45.11.20", "45-Jan-05", "2024-13-01", "05-20-33", "2024-01-01 25:00"]
    assert list(map(ColumnFormat("date", order="dmy").parse, texts)) == texts


def parsed(cells, **options):
    return list(map(ColumnFormat.infer(cells, **options).parse, cells))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "1.234", "NA"], [1.5, 1234, None]),
        (["1,234", "−0.5", "1e3"], [1234, -0.5, 1000]),
        (["$1,234.50", "($2.00)", "-$3", "99999"], [1234.5, -2, -3, 99999]),
        (["1.234,50 €", "2 €", "#DIV/0!"], [1234.5, 2, None]),
        (["12.5%", "50 %", ""], [0.125, 0.5, None]),
        ([".5", "+1.25", "1’000"], [0.5, 1.25, 1000]),
        (["(3)", "4-", "１２.５"], [-3, -4, 12.5]),
        (["$1", "€1"], ["$1", "€1"]),
        (["02139", "2139", "2139.0", "99999"], ["2139", "2139", "2139", None]),
        (["007", "07", "7"], ["007", "07", "7"]),
        (["1.10", "1.1", *"abcdefghijklmnopqrstu"], ["1.10", "1.1", *"abcdefghijklmnopqrstu"]),
        (["9:30", "1:15 pm"], [dt.timedelta(hours=9.5), dt.timedelta(hours=13.25)]),
        (["13.02.2024", "1.3.99"], [dt.datetime(2024, 2, 13), dt.datetime(1999, 3, 1)]),
        (["02/13/2024", "1/3/2024"], [dt.datetime(2024, 2, 13), dt.datetime(2024, 1, 3)]),
        (["13.02.1900", "1.3.90"], [dt.datetime(1900, 2, 13), dt.datetime(1990, 3, 1)]),
        (["9999-12-31 23:59:59.9999999"], [dt.datetime.max]),
        (["13/02/32", "1/3/29"], [dt.datetime(1932, 2, 13), dt.datetime(2029, 3, 1)]),
        (
            ["1/1/0001 12:00:00 AM", "5 Febr 2024 13:00 PM"],
            [dt.datetime.min, dt.datetime(2024, 2, 5, 13)],
        ),
    ],
)
def test_a_column_tells_what_its_cells_are(cells, expected):
    assert parsed(cells) == expected


@pytest.mark.parametrize(
    ("pattern", "order"),
    [
        ("%Y/%m/%d %H:%M", ""),
        ("%Y-%m-%dT%H:%M:%S.%f", ""),
        ("%d.%m.%y, %H:%M", "dmy"),
        ("%m/%d/%Y %I:%M %p", "mdy"),
        ("%a, %d %b %Y %H:%M:%S", ""),
        ("%B %d, %Y at %I:%M%p", ""),
        ("%d-%b-%y %H:%M", ""),
    ],
)
def test_written_times_read_back(pattern, order):
    minutes = np.random.default_rng(0).integers(99 * 365 * 1440, size=100).tolist()
    times = [dt.datetime(1930, 1, 1) + dt.timedelta(minutes=each) for each in minutes]
    texts = [time.strftime(pattern) for time in times]
    assert (parsed(texts), ColumnFormat.infer(texts).order) == (times, order)


@pytest.mark.parametrize(
    ("cells", "options", "readings"),
    [
        (["03/04/2020", "2020-04-03"], {}, ("2020-04-03", "2020-03-04")),
        (["03/04/2020", "13/04/2020", "04/13/2020"], {}, ("2020-04-03", "2020-03-04")),
        (["1,234", "2"], {"usual_decimal": "?"}, ("1234", "1.234")),
        (["1,234", "2,5", "2.5"], {}, ("1234", "1.234")),
    ],
)
def test_what_a_column_does_not_tell_is_not_guessed(cells, options, readings):
    first = parsed(cells, **options)[0]
    assert (type(first), first, first.readings) == (Ambiguous, cells[0], readings)


def test_the_users_word_settles_it():
    assert parsed(["03/04/2020"], order="mdy") == [dt.datetime(2020, 3, 4)]
    assert parsed(["1.234"], decimal=",") == [1234]


def test_one_cell_anywhere_in_a_long_column_tells():
    cells = [f"{1 + k % 12}/{1 + k % 11}/{1900 + k % 97}" for k in range(50_000)]
    assert ColumnFormat.infer([*cells, "1/13/2000"]).order == "mdy"


def equal_pairs(cells):
    """Return the pairs of cells that `Fields` takes for equal."""
    rows = [{"a": cell} for cell in cells]
    model = LeftLinkClusterer(pair_features=[pairs.Fields()], distance_threshold=0.5).fit(rows)
    found, values = model.pair_values(rows)
    same = values[:, list(model.pair_feature_names_).index("fields__same(a)")]
    return sorted(sorted(pair) for pair in found[same > 0].tolist())


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("mark", "-./")
def test_different_codes_in_the_shape_of_dates_stay_different(seed, mark):
    parts = np.random.default_rng(seed).integers(1, 100, size=(200, 3))
    codes = list({mark.join(f"{n:02}" for n in row) for row in [*parts, *parts[:, [1, 0, 2]]]})
    assert len(set(map(ColumnFormat.infer(codes).spell, codes))) == len(codes)


def test_sort_codes_are_no_dates():
    assert equal_pairs(["20-05-33", "05-20-33", "40-47-84", "30-94-57", "40-47-84"]) == [[2, 4]]
    assert equal_pairs(["20-05-33", "05-20-33"]) == []


def test_an_ambiguous_date_equals_only_itself_and_is_named():
    with pytest.warns(UserWarning, match="'03/04/2020' in the column 'a' may be 2020-04-03 or"):
        assert equal_pairs(["03/04/2020", "2020-04-03", "2020-03-04", "03/04/2020"]) == [[0, 3]]
    model = LeftLinkClusterer(pair_features=[pairs.Gap("a")], distance_threshold=0.5)
    with pytest.raises(ValueError, match="'03/04/2020' in the column 'a' may be"):
        model.fit([{"a": "03/04/2020"}, {"a": "05/04/2020"}])


def test_the_order_of_the_fit_holds_for_later_rows():
    rows = [{"a": cell} for cell in ["04/13/2020", "03/04/2020", "04/03/2020"]]
    model = RecordLinker().fit(rows)
    later = [{"a": "03/04/2020"}, {"a": dt.date(2020, 3, 4)}]
    _, values = model.pair_values(later)
    assert values[:, list(model.pair_feature_names_).index("fields__same(a)")].tolist() == [1]


@pytest.mark.parametrize(
    ("word", "others", "is_value"),
    [
        *((name, ["Alice", "Robert"], True) for name in ["Na", "Nan", "Nat", "Nil", "Null"]),
        *((word, ["Alice", "Robert"], False) for word in ["nan", "NaN", "NA", "NULL", "None"]),
        ("nan", ["ann", "robert"], True),
        ("NA", ["DE", "US"], True),
        ("NA", ["F", "M"], False),
        ("NA", ["12", "13"], False),
        ("nan", ["nan"] * 20 + ["ann", "robert"], False),
        ("Nan", ["Nan"] * 20 + ["Ann", "Robert"], False),
    ],
)
def test_the_column_tells_a_name_from_a_placeholder(word, others, is_value):
    assert ([0, 1] in equal_pairs([word, word, *others])) == is_value
    # It is the same for a word that first comes after the fit.
    assert ColumnFormat.infer(others).is_missing(word) != is_value


def test_a_float32_is_the_number_that_it_was_written_as():
    rows = pd.DataFrame({"a": ["19.99", "5.1", "7"]})
    model = RecordLinker().fit(rows)
    assert (
        model.predict(rows.astype(np.float32)).tolist() == model.predict(rows).tolist() == [0, 1, 2]
    )
