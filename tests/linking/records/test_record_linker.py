import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_sglove import LeftLinkClusterer, RecordLinker, pairs
from sklearn_sglove.linking._records import _whole_table
from sklearn_sglove.metrics import make_scorer
from sklearn_sglove.pairs._records._scorer import _feature
from tests.records import f1, partition, people, typo, word

ROWS, Y = people()
FRAME = pd.DataFrame(ROWS)


def link(X, y=None, known_pairs=None, **params):
    return RecordLinker(**params).fit_predict(X, y, known_pairs)


@pytest.fixture(scope="module")
def shared():
    return RecordLinker().fit(FRAME)


@pytest.fixture
def linker(shared):
    return copy.deepcopy(shared)


@parametrize_with_checks([RecordLinker()])
def test_common_checks(estimator, check):
    check(estimator)


def test_duplicates_are_found_without_labels(linker):
    assert f1(Y, linker.labels_) > 0.99
    assert linker.labels_.tolist() == partition(linker.labels_)
    assert_array_equal(linker.cluster(FRAME), linker.labels_)
    assert linker.score(*people(seed=1)) > 0.99


def test_a_large_table_is_learned_from_a_part(monkeypatch):
    monkeypatch.setattr(_whole_table, "_MAX_EXAMPLES", 500)
    monkeypatch.setattr(_feature, "SAMPLE_ROWS", 40)
    assert f1(Y, link(ROWS)) > 0.98
    assert RecordLinker().fit(ROWS, Y).score(*people(seed=1)) > 0.98


@pytest.mark.parametrize("container", [list, pl.DataFrame, pa.Table.from_pylist])
def test_containers_change_nothing(linker, container):
    assert_array_equal(RecordLinker().fit(container(ROWS)).confidence_, linker.confidence_)


@pytest.mark.parametrize("named", [True, False])
def test_the_order_of_rows_and_columns_changes_nothing(named):
    rng = np.random.default_rng(0)
    frame, order = FRAME.mask(rng.random(FRAME.shape) < 0.45), rng.permutation(len(FRAME))
    tables = frame, frame.iloc[order, [3, 0, 4, 2, 1]]
    a, b = (RecordLinker().fit(each if named else each.to_numpy()) for each in tables)
    assert partition(a.labels_[order]) == partition(b.labels_)
    assert_array_equal(np.sort(a.confidence_), np.sort(b.confidence_))


def test_threads_change_no_bit():
    rows, y = people(500)
    one, three = (
        RecordLinker(n_jobs=n_jobs).fit(rows, np.where(y < 250, y, -1)) for n_jobs in (1, 3)
    )
    assert_array_equal(one.coef_, three.coef_)
    assert_array_equal(one.confidence_, three.confidence_)
    assert_array_equal(one.labels_, three.labels_)


@pytest.mark.parametrize("n_rows", [1, 2, 5, 30, 300])
def test_a_table_without_duplicates_is_singletons(n_rows):
    assert len(set(link(people(n_rows, [1])[0]))) == n_rows


@pytest.mark.parametrize("phone", ["000-000-0000", "N/A", "0113 496 0182"])
@pytest.mark.parametrize("copies", [[1], [1, 2, 3]])
def test_strangers_who_share_a_phone_stay_apart(phone, copies):
    strangers = [row | {"phone": phone} for row in people(20, [1], seed=5)[0]]
    assert len(set(link(strangers + people(100, copies)[0])[:20])) == 20


@pytest.mark.parametrize("n_rows", [2, 5, 1000])
def test_identical_rows_are_one_cluster(n_rows):
    assert set(link(ROWS[:1] * n_rows)) == {0}


@pytest.mark.parametrize("table", [ROWS[:1], ROWS[:1] * 5, people(300, [1], seed=4)[0]])
def test_a_table_with_one_kind_of_pair_can_be_looked_up_in(table):
    model, strangers = RecordLinker().fit(table), people(10, [1], seed=1)[0]
    assert_array_equal(model.predict(table), model.labels_)
    assert set(model.predict(strangers)) == {-1}
    assert model.cluster(strangers + strangers[:1]).tolist() == [*range(10), 0]


def test_rows_with_typos_are_found_in_a_table_without_duplicates():
    rows, rng = people(300, [1])[0], np.random.default_rng(0)
    found = RecordLinker().fit(rows).predict([r | {"name": typo(rng, r["name"])} for r in rows])
    assert np.mean(found == np.arange(300)) > 0.95


def test_many_copies_among_other_rows_are_one_cluster():
    labels = link(ROWS + ROWS[:1] * 300)
    assert set(labels[len(ROWS) :]) == {labels[0]}
    assert f1(Y, labels[: len(ROWS)]) > 0.98


@pytest.mark.parametrize("n_rows", [1, 2, 4, 200])
def test_empty_rows_stay_apart(n_rows):
    model = RecordLinker().fit([{"a": None, "b": "N/A"}] * n_rows)
    assert_array_equal(model.labels_, np.arange(n_rows))
    assert model.predict([{"a": None, "b": ""}]) == -1


@pytest.mark.parametrize("cell", [None, "the same"])
def test_an_empty_or_constant_column_does_no_harm(cell):
    assert f1(Y, link(FRAME.assign(note=cell))) > 0.99


def test_chinese_names():
    rng = np.random.default_rng(0)

    def text(length):
        return "".join(map(chr, 0x4E00 + rng.integers(600, size=length)))

    rows = [{"name": text(3), "street": text(8)} for _ in range(100)]
    rows += [row | {"street": row["street"][:-1] + text(1)} for row in rows[:40]]
    assert f1([*range(100), *range(40)], link(rows)) > 0.98


@pytest.mark.parametrize("container", [list, np.array, pd.DataFrame])
def test_a_list_of_names_with_typos(container):
    rng = np.random.default_rng(0)
    names = [f"{word(rng, 2)} {word(rng)}" for _ in range(120)]
    names += [typo(rng, name) for name in names[:50]]
    assert f1([*range(120), *range(50)], link(container([[name] for name in names]))) > 0.95


def with_sources(n_sources):
    rows, y = people(60, [n_sources])
    return [row | {"shop": int((y[:k] == y[k]).sum())} for k, row in enumerate(rows)], y


@pytest.mark.parametrize("n_sources", [2, 3])
def test_sources_are_linked(n_sources):
    rows, y = with_sources(n_sources)
    assert f1(y, link(rows, source_column="shop")) > 0.99


def test_the_best_match_in_a_source_wins_and_not_the_first():
    rows, _ = with_sources(2)
    best = people(1, [1], seed=7)[0][0]
    worse = best | {"phone": "5551234567", "name": best["name"][:-2]}
    rows = [worse | {"shop": 0}, best | {"shop": 1}, *rows, best | {"shop": 0}]
    labels = link(rows, source_column="shop")
    assert labels[0] != labels[1] == labels[-1]


def test_a_row_without_a_source_may_join_any_cluster():
    rows, _ = with_sources(2)
    labels = link([*rows, *[rows[0] | {"shop": None}] * 2], source_column="shop")
    assert labels[0] == labels[-1] == labels[-2]


@pytest.mark.parametrize("n_rows", [20, 200])
def test_one_source_alone_is_singletons(n_rows):
    assert len(set(link(FRAME[:n_rows].assign(shop="a"), source_column="shop"))) == n_rows


def test_cannot_link_holds_for_whole_clusters_and_changes_no_score(linker):
    frame = FRAME.assign(day=np.arange(len(FRAME)) % 3)
    model = RecordLinker(columns=list(FRAME), cannot_link=[pairs.Same("day")]).fit(frame)
    assert not frame.assign(label=model.labels_).duplicated(["label", "day"]).any()
    assert len(set(model.labels_)) < 0.7 * len(Y)
    assert_array_equal(model.pair_values(frame)[1], linker.pair_values(FRAME)[1])


def test_ids_for_all_rows_are_kept_and_teach():
    model = RecordLinker().fit(FRAME, Y + 100)
    assert_array_equal(model.labels_, Y + 100)
    assert model.score(*people(seed=1)) > 0.99


def test_ids_for_a_few_rows_bind_and_spread():
    a, b = np.flatnonzero(Y == 1)
    y = np.full(len(Y), None)
    y[[a, b, np.argmax(Y == 3), np.argmax(Y == 7)]] = "a", "b", "c", "c"
    model = RecordLinker().fit(FRAME, y)
    names = np.array([model.cluster_names_.get(label) for label in model.labels_])
    assert names[[a, b]].tolist() == ["a", "b"]
    assert_array_equal(names == "c", np.isin(Y, [3, 7]))


@pytest.mark.parametrize("container", [list, np.array, pd.DataFrame, iter])
def test_known_pairs_bind(container):
    (a, b), c, d = np.flatnonzero(Y == 1), np.argmax(Y == 0), np.argmax(Y == 4)
    labels = link(FRAME, known_pairs=container([(a, b, False), (c, d, True)]))
    assert labels[a] != labels[b]
    assert labels[c] == labels[d]
    assert f1(Y, labels) > 0.97


def test_contradictions_are_pointed_out():
    with pytest.warns(UserWarning, match="rows 0 and 2 differ") as caught:
        labels = link(ROWS[:9], known_pairs=[(0, 1, True), (1, 2, True), (0, 2, False)])
    assert caught[0].filename == __file__
    assert labels[0] == labels[2]
    with pytest.raises(ValueError, match="different ids"):
        link(ROWS[:2], [0, 1], [(0, 1, True)])


def test_a_key_that_is_cut_or_crossed_warns():
    with pytest.warns(UserWarning, match=r"cuts the matches of Same\('all'\)"):
        link(FRAME.assign(all=1), candidates=[pairs.Same("all")])
    with pytest.warns(UserWarning, match="almost never matches"):
        link(FRAME, candidates=[pairs.Same("name", "phone")])


def test_the_threshold_needs_no_new_fit(linker):
    frame = FRAME.mask(np.random.default_rng(0).random(FRAME.shape) < 0.5)
    low, high = (len(set(linker.set_params(threshold=t).cluster(frame))) for t in (0.01, 0.99))
    assert low < high


def test_custom_features_and_candidates():
    features = [pairs.Fields(["name", "street"]), pairs.Same("born")]
    assert f1(Y, link(FRAME, pair_features=features)) > 0.98
    assert f1(Y, link(FRAME, pair_features=[pairs.Auto()])) > 0.9
    labels = link(FRAME, candidates=[pairs.Same("phone")])
    assert f1(Y, labels) > 0.85
    assert (np.bincount(labels)[labels[FRAME["phone"].isna()]] == 1).all()


def test_predict_looks_rows_up_and_changes_nothing(linker):
    before = pickle.dumps(linker)
    assert_array_equal(linker.predict(FRAME.iloc[:, ::-1]), linker.labels_)
    assert set(linker.predict(people(10, seed=1)[0])) == {-1}
    assert pickle.dumps(linker) == before


def test_columns_may_change_type(linker):
    frame = FRAME.assign(phone=pd.to_numeric(FRAME["phone"]), born=pd.to_datetime(FRAME["born"]))
    typed = RecordLinker().fit(frame)
    spelled = FRAME.assign(born=frame["born"].dt.strftime("%d %b %Y").fillna("unknown"))
    for model, X in (linker, frame), (linker, spelled), (typed, spelled):
        assert_array_equal(model.pair_values(X)[1], model.pair_values(FRAME)[1])
    for odd in {"phone": "ask Ann"}, {"born": 7}:
        assert typed.predict([ROWS[0] | odd]) == typed.labels_[0]


def test_partial_fit_adds_rows_and_learns_from_ids(linker):
    old, weights, (rows, y) = linker.labels_, linker.coef_, people(20, seed=1)
    labels = linker.partial_fit(rows + ROWS[:5]).labels_
    assert partition(labels[:-5]) == partition(y)
    assert labels[:-5].min() > old.max()
    assert_array_equal(labels[-5:], old[:5])
    assert_array_equal(linker.coef_, weights)
    rows, y = people(20, seed=2)
    assert_array_equal(linker.partial_fit(rows, y + 500).labels_, y + 500)
    assert linker.score(*people(seed=3)) > 0.99
    linker.partial_fit(rows[:4], [900, 901, 902, 903])
    assert (linker.coef_ != weights).any()


def left_link():
    features = {"pair_features": [pairs.Fields(), pairs.Nearest()], "candidates": [pairs.Nearest()]}
    return LeftLinkClusterer(**features, random_state=0).fit(FRAME, Y)


@pytest.mark.parametrize("make", [lambda: RecordLinker().fit(FRAME), left_link])
def test_a_stream_gives_the_same_labels_however_it_is_fed(make, tmp_path):
    model, (rows, y) = make(), people(25, seed=1)
    expected, stream = model.stream().add(rows), model.stream()
    assert f1(y, expected) > 0.97
    assert_array_equal(stream.add(rows[:20]), expected[:20])
    for k in range(20, len(rows)):
        if k == 30:
            stream = pickle.loads(pickle.dumps(stream))
        if k == 40:
            stream.save(tmp_path / "stream")
            stream = type(stream).load(tmp_path / "stream")
        assert stream.peek([rows[k]]) == (expected[k] if expected[k] in expected[:k] else -1)
        assert stream.add([rows[k]]) == expected[k]


def test_links_and_explain(linker):
    links = linker.links(FRAME)
    assert_allclose(links.sum(axis=1), 1, rtol=1e-5)
    assert_array_equal(Y[links.toarray().argmax(axis=1)], Y)
    (earlier, later), stranger = np.flatnonzero(Y == 1), np.argmax(Y != 1)
    parts = linker.explain(FRAME, later, earlier)
    assert parts.keys() == {*linker.pair_feature_names_, "intercept"}
    assert sum(parts.values()) > 0 > sum(linker.explain(FRAME, later, stranger).values())


def test_a_saved_model_goes_on_as_before(tmp_path):
    rows, _ = with_sources(2)
    model = RecordLinker(source_column="shop").fit(rows[:80])
    model.save(tmp_path / "model")
    loaded = RecordLinker.load(tmp_path / "model")
    assert_array_equal(loaded.cluster(rows), model.cluster(rows))
    assert_array_equal(loaded.partial_fit(rows[80:]).labels_, model.partial_fit(rows[80:]).labels_)


@pytest.mark.parametrize("scoring", [None, make_scorer(adjusted_rand_score)])
def test_a_search_over_a_pipeline(scoring):
    pipeline = make_pipeline(FunctionTransformer(), RecordLinker())
    name = "recordlinker__columns"
    grid = {name: [["town"], None]}
    search = GridSearchCV(pipeline, grid, scoring=scoring, cv=GroupKFold(2), error_score="raise")
    assert search.fit(FRAME, Y, groups=Y).best_params_ == {name: None}
    assert search.best_score_ > 0.97


def test_only_verbose_shows_progress(capsys):
    link(ROWS[:9])
    assert capsys.readouterr() == ("", "")
    link(ROWS[:9], verbose=1)
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"columns": ["nmae"]}, "nmae"),
        ({"columns": []}, "from 1 to 200"),
        ({"source_column": "shop"}, "shop"),
        ({"source_column": 9}, "9"),
        ({"threshold": 1}, "threshold"),
        ({"candidates": []}, "empty"),
        ({"pair_features": []}, "pair features"),
        ({"y": [1, 2]}, "inconsistent"),
        ({"known_pairs": [(0, 1)]}, "entry 0"),
        ({"known_pairs": [(0, 1, "no")]}, "entry 0"),
        ({"known_pairs": 3}, "known_pairs"),
        ({"known_pairs": [(0, 9, True)]}, "from 0 to 8"),
        ({"known_pairs": [(1, 1, True)]}, "different positions"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        link(ROWS[:9], **arguments)


def test_bad_calls_are_refused(linker):
    with pytest.raises(NotFittedError):
        RecordLinker().cluster(FRAME)
    for method in linker.predict, linker.cluster, linker.partial_fit:
        with pytest.raises(ValueError, match="phone"):
            method(FRAME.drop(columns="phone"))
    for method in linker.fit, linker.cluster:
        with pytest.raises(ValueError, match="0 sample"):
            method(FRAME[:0])
