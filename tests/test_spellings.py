import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from sklearn_sglove._tables import is_day_first, one_spelling

SPELLINGS = {
    "2020-04-03": [
        *("2020-04-03", "2020/4/3", "03/04/2020", "3.4.20", "3 Apr 2020", "3rd of April, 2020"),
        *("April 3, 2020", "03APR2020", "2020-04-03T00:00:00Z", "3/4/2020 12:00 AM"),
        *(dt.date(2020, 4, 3), pd.Timestamp("2020-04-03"), np.datetime64("2020-04-03")),
    ],
    "2020-04-03 10:30:00": [
        "2020-04-03T10:30:00",
        dt.datetime(2020, 4, 3, 10, 30),
        pd.Timestamp("2020-04-03 12:30+02:00"),
    ],
    "1975-09-13": ["13/9/75", "9/13/1975", "Sept. 13 1975"],
    "2139": ["02139", " 2139 ", "2,139", "$2139.00", 2139, 2139.0, np.int16(2139), Decimal(2139)],
    "-1.5": ["-1.50", -1.5],
    "0": ["0", 0, 0.0, "0.000"],
    "999.99": ["999.99", 999.99],
    "": [
        *(None, np.nan, pd.NA, pd.NaT, np.datetime64("NaT", "s")),
        *("", " ", "N/A", "null", "Unknown"),
        *("--", "?", "000-000-0000", "(999) 999-9999", "999.999.9999", "9999-99-99", "XXX"),
    ],
}


@pytest.mark.parametrize(
    ("value", "expected"), [(value, text) for text in SPELLINGS for value in SPELLINGS[text]]
)
def test_a_value_has_one_spelling(value, expected):
    assert one_spelling(value, day_first=True) == expected


@pytest.mark.parametrize(
    "text", ["Nancy", "none such", "1.2.3", "12 Market 20", "Junior 12 34", "1,23", "999", "王伟"]
)
def test_other_text_stays_as_it_is(text):
    assert one_spelling(text, day_first=True) == text


def test_a_column_shows_whether_the_day_comes_first():
    assert is_day_first(["03/04/2020", "25/04/2020", "soon"])
    assert not is_day_first(["03/04/2020", "04/25/2020", "soon"])
    assert one_spelling("03/04/2020", day_first=False) == "2020-03-04"
