import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from sklearn_sglove import LeftLinkClusterer, RecordLinker, pairs
from tests.records import people

ROWS, IDS = people(20)
NAMES = [row["name"] for row in ROWS]
FORMS = {
    "list": list,
    "tuple": tuple,
    "list with NaN": lambda names: [name or np.nan for name in names],
    "objects": lambda names: np.array(names, object),
    "strings": lambda names: np.array([name or "" for name in names], str),
    "pandas": lambda names: pd.Series(names, name="other", index=np.arange(len(names))[::-1]),
    "pandas without a name": lambda names: pd.Series(names, dtype="string"),
    "categories": lambda names: pd.Series(names, dtype="category"),
    "extension array": lambda names: pd.array(names, dtype="string"),
    "polars": lambda names: pl.Series("other", names),
    "polars without a name": pl.Series,
    "arrow": pa.array,
    "chunked": lambda names: pa.chunked_array([names[:1], names[1:]], pa.string()),
}


@pytest.fixture(scope="module", params=[LeftLinkClusterer, RecordLinker])
def model(request):
    return request.param(random_state=0).fit(pd.Series(NAMES, name="name"), IDS)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_a_column_is_a_table_of_one_column(model, form):
    assert None in NAMES
    frame, X = pd.DataFrame({"name": NAMES}), form(NAMES)
    expected = type(model)(random_state=0).fit(frame, IDS)
    assert_array_equal(type(model)(random_state=0).fit(X, IDS).coef_, expected.coef_)
    assert_array_equal(model.cluster(X), expected.cluster(frame))
    assert_array_equal(model.predict(X), expected.predict(frame))
    assert_array_equal(model.stream().add(X), expected.stream().add(frame))
    assert model.explain(X, 5, 2) == expected.explain(frame, 5, 2)
    assert not len(model.stream().add(X[:0]))


def test_a_fit_on_a_series_takes_one_column_of_any_name(model):
    model = pickle.loads(pickle.dumps(model))
    assert model.feature_names_in_.tolist() == ["name"]
    for X in pl.DataFrame({"other": NAMES}), pd.DataFrame(NAMES), pd.DataFrame(ROWS):
        assert_array_equal(model.cluster(X), model.cluster(NAMES))
    assert model.predict([None]).tolist() == [-1]
    with pytest.raises(ValueError, match="lack the keys"):
        model.predict({"other": "ann"})


def test_a_fit_on_a_frame_takes_a_series_but_no_frame_of_another_column():
    model = LeftLinkClusterer(pair_features=[pairs.Same("a")]).fit(pd.DataFrame({"a": [1, 2, 1]}))
    assert model.cluster(pd.Series([5, 5, 6], name="b")).tolist() == [0, 0, 1]
    with pytest.raises(ValueError, match="no column 'a'"):
        model.cluster(pd.DataFrame({"b": [5, 5, 6]}))


def test_one_row_of_several_columns_is_not_taken_for_a_column():
    frame = pd.DataFrame(ROWS)
    model = LeftLinkClusterer().fit(frame)
    for row in frame.iloc[0], frame.iloc[0].tolist():
        with pytest.raises(ValueError, match=r"X has 1 features, but .* is expecting 5"):
            model.predict(row)


@pytest.mark.parametrize("X", [[1.0, 2.0], np.arange(3), "ann"])
def test_flat_numbers_and_a_lone_string_are_refused(model, X):
    with pytest.raises(ValueError, match="Reshape your data"):
        model.predict(X)
