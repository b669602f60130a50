"""`matches`, `consolidate` and `Different`."""

import datetime as dt
import pickle

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.special import expit

from sklearn_sglove import LeftLinkClusterer, RecordLinker, consolidate, pairs

from ...records import f1, people

ROWS, IDS = people(60)
FRAMES = [pd.DataFrame, pl.DataFrame, pa.Table.from_pylist]


def as_dict(frame):
    return nw.from_native(frame).to_dict(as_series=False)


@pytest.fixture(scope="module")
def model():
    return RecordLinker().fit(ROWS)


def test_the_likely_pairs_have_the_scores_and_evidence_of_the_other_methods(model):
    found, values = model.pair_values(ROWS)
    chances = expit(values @ model.coef_ + model.intercept_)
    likely = {(b, a): p for (a, b), p in zip(found.tolist(), chances, strict=True) if p > 0.4}
    table = model.matches()
    assert list(table) == ["left", "right", "probability", *ROWS[0]]
    assert dict(table.set_index(["left", "right"])["probability"]) == pytest.approx(likely)
    assert len(table) == len(likely) > 100
    pair = table.iloc[7]
    parts = model.explain(ROWS, int(pair["right"]), int(pair["left"]))
    for name in ROWS[0]:
        own = [value for key, value in parts.items() if key.endswith(f"({name})")]
        assert pair[name] == pytest.approx(sum(own), abs=1e-5)


def test_topn_lists_each_rows_best_whatever_their_probability(model):
    best, likely = model.matches(topn=2), model.matches()
    assert best["left"].tolist() == np.repeat(range(len(ROWS)), 2).tolist()
    assert best["probability"].min() < 0.01
    highest = pd.concat([likely, likely.assign(left=likely["right"])]).groupby("left").max()
    assert best.groupby("left").first()["probability"][highest.index].equals(highest["probability"])
    with pytest.raises(ValueError, match="topn"):
        model.matches(topn=0)


@pytest.mark.parametrize("frame", FRAMES)
def test_a_fuzzy_join_in_the_library_of_the_input(frame, tmp_path):
    firsts = np.unique(IDS, return_index=True)[1]
    clean, messy = frame([ROWS[k] for k in firsts]), np.delete(np.arange(len(ROWS)), firsts)
    stranger = dict.fromkeys(ROWS[0]) | {"name": "quincy wyx", "town": "york"}
    rows = [*(ROWS[k] for k in messy), stranger]
    RecordLinker().fit(clean).save(tmp_path / "m")
    model = RecordLinker.load(tmp_path / "m")
    best, likely = model.matches(frame(rows), topn=1), model.matches(rows)
    assert type(best) is type(likely) is type(model.matches()) is type(clean)
    assert as_dict(best)["left"] == list(range(len(rows)))
    assert as_dict(best)["right"][:-1] == as_dict(likely)["right"] == IDS[messy].tolist()
    assert as_dict(best)["probability"][-1] < 0.1
    assert len(model.matches()) == 0
    assert as_dict(model.matches(rows[3:4])) == as_dict(likely[3:4]) | {"left": [0]}


def test_pairs_that_the_user_keeps_apart_are_not_listed(model):
    (a, b), (c, d) = model.matches().drop_duplicates("left").iloc[[0, -1], :2].to_numpy()
    y = np.full(len(ROWS), -1)
    y[[c, d]] = 0, 1
    told = RecordLinker(cannot_link=[pairs.Different("name")]).fit(ROWS, y, [(a, b, False)])
    found = told.matches(topn=50)[["left", "right"]].to_numpy().tolist()
    assert len(found) > 50
    assert [a, b] not in found
    assert [c, d] not in found
    names = [row["name"] and row["name"].replace(" ", "") for row in ROWS]
    assert all(len({names[i], names[j]} - {None}) < 2 for i, j in found)


def test_later_rows_odd_names_and_features_of_the_users():
    table = pd.DataFrame(ROWS).set_axis(["left", "a(left)", "town", "phone", "born"], axis=1)
    features = [pairs.Fields(["left", "a(left)"]), pairs.Same("phone")]
    model = RecordLinker(pair_features=features).fit(table[:120]).partial_fit(table[120:])
    found = model.matches()
    assert list(found)[3:] == ["new_left", "a(left)", "phone"]
    assert (IDS[found["left"]] == IDS[found["right"]]).all()
    assert found["right"].max() >= 140
    assert len(model.report().html) > 10_000


SHOPS = [
    {"name": "ALDER", "phone": "N/A", "staff": 3, "seen": dt.date(2024, 5, 1)},
    {"name": "Birch", "phone": None, "staff": None, "seen": None},
    {"name": "Alder Ltd", "phone": "0113", "staff": 2**60 + 1, "seen": dt.date(2022, 1, 1)},
    {"name": "Alder", "phone": "N/A", "staff": None, "seen": dt.date(2024, 6, 1)},
    {"name": "Alder", "phone": "", "staff": 2**60 + 1, "seen": None},
    {"name": "Alder Ltd", "phone": "0114", "staff": 5, "seen": dt.date(2023, 1, 1)},
]


@pytest.mark.parametrize("frame", FRAMES)
def test_each_cell_is_the_commonest_or_the_newest(frame):
    table = frame(SHOPS)
    if frame is pd.DataFrame:
        staff = pd.array([row["staff"] for row in SHOPS], "Int64")
        table = table.assign(staff=staff).set_axis([5, 5, 4, 3, 2, 1])
    labels = ["b", "a", "b", "b", "b", "b"]
    merged = consolidate(table, labels)
    assert type(merged) is type(table)
    assert (
        dict(nw.from_native(merged).drop("cluster", "size").schema) == nw.from_native(table).schema
    )
    first = {name: cells[0] for name, cells in as_dict(merged).items()}
    expected = {"name": "Alder", "phone": "0113", "staff": 2**60 + 1, "seen": SHOPS[0]["seen"]}
    assert first == {"cluster": "b", **expected, "size": 5}
    newest = as_dict(consolidate(table, labels, latest="seen"))
    assert [newest[name][0] for name in SHOPS[0]] == ["Alder", "0114", 3, dt.date(2024, 6, 1)]
    assert (newest["name"][1], newest["size"]) == ("Birch", [5, 1])


def test_rows_without_a_label_stay_alone_and_no_column_is_lost():
    table = pd.DataFrame({"size": ["S", "M", "L", "L"], "cluster": [4, -1, -1, 4]})
    merged = consolidate(table, table["cluster"])
    assert as_dict(merged) == {
        "size": ["S", "M", "L"],
        "cluster": [4, -1, -1],
        "new_size": [2, 1, 1],
    }
    assert list(consolidate(table, [0, 0, 1, 1])) == ["new_cluster", "size", "cluster", "new_size"]
    assert consolidate(pl.Series("a", ["x", "y", "y"]), [0, 0, 0]).rows() == [(0, "y", 3)]
    with pytest.raises(ValueError, match="inconsistent"):
        consolidate(table, [0])


def test_dates_as_texts_are_ordered_as_dates():
    rows = [{"a": "x", "on": "25/12/2020"}, {"a": "y", "on": "01/02/2021"}, {"a": "z", "on": "n/a"}]
    assert consolidate(rows, [0, 0, 0], latest="on")["a"].tolist() == ["y"]
    with pytest.raises(ValueError, match="may be"):
        consolidate(rows[1:], [0, 0], latest="on")


@pytest.mark.parametrize(
    ("cells", "groups"),
    [
        (["1980-04-03", "3 April 1980", "1980-03-04", None, "N/A"], [1, 1, 2, 0, 0]),
        (["Müller", "MULLER ", "Miller", ""], [1, 1, 2, 0]),
        (["A+", "a+", "A-", "A", "-"], [1, 1, 2, 3, 0]),
        (["0113 496 0182", "(0113) 4960182", "0113 496 0183", "000-000-0000"], [1, 1, 2, 0]),
        (["1.5 kg", "1,5kg", "15 kg", "<5 kg", ">5 kg", "ask"], [1, 1, 2, 3, 4, 5]),
        ([1.5, 15.0, -1.5, 1.5, np.nan], [1, 2, 3, 1, 0]),
    ],
)
def test_different_holds_where_two_values_differ(cells, groups):
    rows, groups = [{"v": cell} for cell in cells], np.array(groups)
    model = LeftLinkClusterer(pair_features=[pairs.Different("v")]).fit(rows, groups)
    found, values = model.pair_values(rows)
    a, b = groups[found.T]
    assert values.T.tolist() == [list((a != b) & (a * b > 0)), list(a * b == 0)]


def test_birthdays_must_agree_also_through_a_row_without_one(tmp_path):
    father = next(row for row in ROWS if all(row.values()))
    rows = [*ROWS, father | {"born": None}, father | {"born": "2001-02-03"}]
    model = RecordLinker(cannot_link=[pairs.Different("born")]).fit(rows)
    assert pd.DataFrame(rows).groupby(model.labels_)["born"].nunique().max() == 1
    assert f1(IDS, model.labels_[:-2]) > 0.97
    model.save(tmp_path / "m")
    for loaded in RecordLinker.load(tmp_path / "m"), pickle.loads(pickle.dumps(model)):
        found = loaded.predict([father, father | {"born": "1999-09-09"}])
        assert found.tolist() == [model.labels_[ROWS.index(father)], -1]
