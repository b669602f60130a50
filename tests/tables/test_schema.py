"""A column that changes between text, numbers and dates after the fit."""

import pickle
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from sklearn_sglove import LeftLinkClusterer, RecordLinker
from sklearn_sglove._tables._schema import ColumnFormat, SchemaColumn
from sklearn_sglove.pairs import Same

DAYS = [date(2020, 4, 3), date(1999, 12, 25)]


def rows(cells):
    return [{"a": cell} for cell in cells]


def fitted(cells):
    model = LeftLinkClusterer(pair_features=[Same("a")], distance_threshold=0.5)
    return pickle.loads(pickle.dumps(model.fit(rows(cells))))


@pytest.mark.parametrize(
    ("training", "later"),
    [
        (["02139", "94110"], [2139.0, 94110]),
        (["007", "012"], [np.int8(7), 12.0]),
        (["7", "1200"], [7.0, 1200]),
        (["2003.0", "52.25"], [2003, 52.25]),
        (["1,200.50", "3.00"], [1200.5, 3]),
        (["0" + "1" * 19, "2" * 20], [int("1" * 19), int("2" * 20)]),
        (["False", "True"], [False, True]),
        (["2020-04-03", "1999-12-25"], pd.to_datetime(DAYS)),
        (["03/04/2020", "25/12/1999"], DAYS),
        (["04/03/2020", "12/25/1999"], np.array(DAYS, "M8[D]")),
        (["2020-04-03T09:30:00"], [datetime(2020, 4, 3, 9, 30, tzinfo=UTC)]),
        (["20200403", "19991225"], [DAYS[0], 19991225.0]),
        ([2139, 94110, 0.5, 1200, 99999], ["02139", "94110.0", " .5", "1,200", "99999"]),
        ([2**60, 2**60 + 1], [str(2**60), str(2**60 + 1)]),
        ([20200403, 19991225], [DAYS[0], "1999-12-25"]),
        (DAYS, ["3 April 2020", "12/25/1999"]),
        (DAYS, ["2020-04-03T02:00+02:00", 19991225]),
    ],
)
def test_the_same_values_in_another_type_match(training, later):
    model, expected = fitted(training), np.arange(len(training))
    assert_array_equal(model.predict(rows(later)), expected)
    assert_array_equal([model.predict(row)[0] for row in rows(later)], expected)


@pytest.mark.parametrize(
    ("training", "later"),
    [
        (["007", "01", "00012"], 7),
        (["$3", "$4.50"], 3),
        (["12345678901234567"], 12345678901234567.0),
        (["03/04/2020", "05/06/2020"], DAYS[0]),
        (["2020-04-03"], 43924),
        (["02139"], DAYS[0]),
        (DAYS, "03/04/2020"),
    ],
)
def test_what_may_be_several_values_is_refused(training, later):
    with pytest.raises(ValueError, match=r"Column 'a' held .* in training"):
        fitted(training).predict(rows([later]))


def test_a_zip_code_that_arrives_as_floats_keeps_its_candidates():
    X = pd.DataFrame({"zip": ["02139", "00501", None], "name": ["ann", "bob", "cy"]})
    stream = LeftLinkClusterer(candidates=[Same("zip")], distance_threshold=0.5).fit(X).stream()
    stream.add(X)
    assert_array_equal(stream.add(X.astype({"zip": float})), [0, 1, 3])


def test_an_array_changes_type_too():
    X = np.array([["01", "5"], ["02", "6"]])
    model = LeftLinkClusterer(distance_threshold=0.5).fit(X)
    assert_array_equal(model.predict(X.astype(float)), [0, 1])


def test_a_mixed_column_is_left_as_it_is():
    assert_array_equal(fitted([3, "3", "04"]).predict(rows(["3", 3, 4])), [1, 0, -1])


@pytest.mark.parametrize(("held", "later"), [(int, str), (str, int), (str, float), (float, str)])
def test_a_source_stays_the_same_source_in_another_type(held, later):
    X = pd.DataFrame(
        [
            ("Alder Books", "12 Mill Lane", 1),
            ("Birch Cafe", "3 Harbour Road", 1),
            ("ALDER BOOKS LTD", "12 Mill Ln", 2),
            ("Cedar Tools", "80 Station Square", 2),
        ],
        columns=["name", "street", "source"],
    )
    model = RecordLinker(source_column="source").fit(X.astype({"source": held}))
    own, other = X[1:2], X[1:2].assign(source=2)
    found = [model.predict(row.astype({"source": later}))[0] for row in (own, other)]
    assert found == [-1, model.labels_[1]]


def test_a_column_that_no_feature_reads_is_not_converted():
    X = [{"a": "x", "day": "2020-04-03"}, {"a": "y", "day": "2020-04-04"}]
    model = LeftLinkClusterer(pair_features=[Same("a")], distance_threshold=0.5).fit(X)
    assert model.predict([{"a": "y", "day": 43924}]).tolist() == [1]


def test_a_stored_pattern_is_checked():
    column = SchemaColumn(ColumnFormat(), "text", "0999999999.0f")
    with pytest.raises(ValueError, match="pattern is unknown"):
        pickle.loads(pickle.dumps(column))


@pytest.mark.parametrize("empty", [None, "N/A"])
def test_a_mostly_empty_column_is_judged_by_its_values(empty):
    cells = np.array([empty] * 20_000 + ["02139", "00501"], dtype=object)
    assert SchemaColumn.fit(cells).convert(np.array([2139]), "a").tolist() == ["02139"]
    cells[-2:] = "03/04/2020", "25/12/2020"
    assert SchemaColumn.fit(cells).format.order == "dmy"
