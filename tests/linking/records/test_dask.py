"""RecordLinker on a Dask table. Dask's own threads run most of these, and a cluster the rest."""

import gc
import os
import pickle
import threading
import time

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_sglove import LeftLinkClusterer, RecordLinker, pairs
from sklearn_sglove._cli import main
from tests.records import f1, partition, people

dd = pytest.importorskip("dask.dataframe")
# Older versions of Dask warn if their threads are used while a client exists.
pytestmark = [
    pytest.mark.compiled,
    pytest.mark.filterwarnings("ignore:Running on a single-machine"),
]


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    from sklearn_sglove.linking._records._dask import _partitions

    monkeypatch.setattr(_partitions, "_SHARD_ROWS", 170)
    monkeypatch.setattr(_partitions, "_SHARDS_PER_ROOT", 1)


@pytest.fixture(autouse=True)
def on_threads(request):
    """A client that other tests of this module have started must not take these over."""
    import dask

    with dask.config.set({} if "client" in request.fixturenames else ON_THREADS):
        yield


ON_THREADS = {"scheduler": "threads", "dataframe.shuffle.method": "tasks"}
ROWS, TRUTH = people(200)
X = pd.DataFrame(ROWS)


def fit(frame=X, n_partitions=3, known_pairs=None, **options):
    model = RecordLinker(**options).fit(dd.from_pandas(frame, n_partitions), None, known_pairs)
    return model.labels_.compute(), model.confidence_.compute()


def test_the_clusters_are_those_of_one_machine_for_any_partitions():
    here, (labels, confidence) = RecordLinker().fit(X), fit()
    assert f1(here.labels_, labels) > 0.99
    assert f1(TRUTH, labels) > f1(TRUTH, here.labels_) - 0.005
    assert np.abs(confidence - here.confidence_).mean() < 0.02
    assert_array_equal(labels, [labels.tolist().index(label) for label in labels])
    for other in fit(n_partitions=1), fit(n_partitions=7):
        assert_array_equal(other, (labels, confidence))


def test_results_line_up_with_a_filtered_table_that_has_empty_partitions():
    table = dd.from_pandas(X.assign(n=range(len(X))), 5).clear_divisions()
    table = table[(table["n"] < 90) | (table["n"] > 300)]
    labels = RecordLinker(columns=list(X)).fit_predict(table)
    found = table.assign(cluster=labels).compute()
    assert f1(np.array(TRUTH)[found["n"]], found["cluster"]) > 0.95


@pytest.mark.parametrize("persist", [False, True])
def test_results_line_up_with_files_whose_rows_are_each_numbered_from_0(tmp_path, persist):
    wide = X.assign(truth=TRUTH, **{f"other{k}": k for k in range(20)})
    dd.from_pandas(wide, 4).to_parquet(tmp_path, write_index=False)
    table = dd.read_parquet(tmp_path).persist() if persist else dd.read_parquet(tmp_path)
    table["cluster"] = RecordLinker().fit_predict(table[list(X)])
    found = table.compute()
    assert_array_equal(found["truth"], TRUTH)
    assert f1(TRUTH, found["cluster"]) > 0.95


def test_each_shard_finds_the_neighbours_that_the_whole_table_has(monkeypatch):
    from sklearn_sglove.linking._records._dask import _linking, _partitions

    found, search = [], _linking.search

    def recorded(*arguments):
        best, listed = search(*arguments)
        found.append(np.concatenate([keys.compute() for keys in listed]))
        return best, listed

    monkeypatch.setattr(_linking, "search", recorded)
    frame = X.assign(source=np.arange(len(X)) % 3)
    for options in {}, {"source_column": "source"}:
        for shard_rows in 120, len(X):
            monkeypatch.setattr(_partitions, "_SHARD_ROWS", shard_rows)
            fit(frame, columns=list(X), **options)
        assert len(found[0]) > 5 * len(X)
        assert_array_equal(found[0], found[-1])
        found.clear()


def test_answers_sources_and_rules_are_obeyed():
    truth, before = np.array(TRUTH), fit()[0]
    a, b = np.flatnonzero(before == np.bincount(before).argmax())[:2]
    c, d = (np.flatnonzero(truth != truth[a])[k] for k in (0, -1))
    labels, confidence = fit(known_pairs=[(a, b, False), (c, d, True)])
    assert (labels[a] != labels[b], labels[c] == labels[d], confidence[c]) == (True, True, 1)
    assert f1(truth, labels) > 0.95

    frame = X.assign(source=np.arange(len(X)) % 3, ward=np.arange(len(X)) % 2)
    rule = [pairs.Different("ward")]
    labels = fit(frame, columns=list(X), source_column="source", cannot_link=rule)[0]
    clusters = frame.groupby(labels)
    assert (clusters["ward"].nunique().max(), clusters["source"].value_counts().max()) == (1, 1)
    assert clusters.size().max() > 1


def test_a_source_may_be_called_0():
    frame = X.assign(source=np.arange(len(X)) % 4)
    here = RecordLinker(source_column="source").fit_predict(frame)
    assert f1(here, fit(frame, source_column="source")[0]) > 0.9


def test_a_contradiction_is_named_by_its_rows():
    with pytest.warns(UserWarning, match="rows 10 and 30 differ"):
        labels = fit(X[:40], known_pairs=[(10, 20, True), (20, 30, True), (10, 30, False)])[0]
    assert labels[10] == labels[30]


def test_a_rule_may_be_a_function_that_the_workers_cannot_import():
    frame = X[:200].assign(ward=np.arange(200) % 2)
    rule = pairs.Function(lambda a, b: a["ward"] != b["ward"], columns="ward")
    clusters = frame.groupby(fit(frame, columns=list(X), cannot_link=[rule])[0])
    assert (clusters["ward"].nunique().max(), clusters.size().max() > 1) == (1, True)


def test_copies_join_unless_they_are_blank_or_of_one_source():
    blank = pd.DataFrame(None, index=range(3), columns=X.columns)
    frame = pd.concat([X, X[:1], X[:1], blank], ignore_index=True)
    labels, confidence = fit(frame)
    assert labels[-5:].tolist() == [0, 0, *range(len(frame) - 3, len(frame))]
    assert confidence[-5:].min() > 0.9
    labels = fit(frame.assign(source="ours"), source_column="source")[0]
    assert_array_equal(labels, range(len(frame)))


def test_a_very_common_value_and_a_very_common_row_burden_no_shard(monkeypatch):
    from sklearn_sglove.linking._records._dask import _partitions, _shards

    sizes, read = [], _shards._from_frame

    def measured(frame):
        sizes.append(sum(map(len, frame["parcel"])))
        return read(frame)

    monkeypatch.setattr(_shards, "_from_frame", measured)
    fit(X.assign(country="nowhere"))
    usual = max(sizes)
    larger = pd.concat([X, X.iloc[[0] * 49 * len(X)]], ignore_index=True)
    monkeypatch.setattr(_partitions, "_SHARD_ROWS", 50 * _partitions._SHARD_ROWS)
    labels = fit(larger.assign(country="nowhere"))[0]
    assert max(sizes) < 1.2 * usual
    assert set(labels[len(X) :]) == {0}


def test_a_cluster_larger_than_the_neighbours_stays_whole():
    rows, truth = people(60, copies=(1, 2, 60))
    labels = fit(pd.DataFrame(rows), n_candidates=5)[0]
    assert f1(truth, labels) > f1(truth, RecordLinker(n_candidates=5).fit_predict(rows)) - 0.02


@pytest.mark.parametrize("names", [["Alder Books"], ["Alder Books", "Birch Cafe", "ALDER BOOKS"]])
def test_a_tiny_series(names):
    labels = RecordLinker().fit_predict(dd.from_pandas(pd.Series(names), 2)).compute()
    assert partition(labels) == partition(RecordLinker().fit_predict(names))


def test_what_is_not_offered_says_so():
    table = dd.from_pandas(X[:40], 2)
    for model, more in [
        (RecordLinker(), {"y": TRUTH[:40]}),
        (RecordLinker(pair_features=[pairs.Fields()]), {}),
        (RecordLinker(candidates=[pairs.Same(X.columns[0])]), {}),
    ]:
        with pytest.raises(ValueError, match="not offered for a Dask table"):
            model.fit(table, **more)
    with pytest.raises(ValueError, match="single values"):
        RecordLinker(cannot_link=[pairs.Fields()]).fit(table)
    with pytest.raises(ValueError, match="0 rows"):
        RecordLinker().fit(table[table[X.columns[0]] == "?"])
    with pytest.raises(TypeError, match=r"known_pairs\.compute"):
        RecordLinker().fit(table, known_pairs=table)
    model = RecordLinker().fit(table)
    for call in (
        *(model.matches, model.report, model.questions, model.stream),
        *(lambda: model.predict(X), lambda: model.partial_fit(X), lambda: pickle.dumps(model)),
    ):
        with pytest.raises(ValueError, match="keeps no rows"):
            call()
    for call in model.fit(X).predict, RecordLinker().partial_fit, LeftLinkClusterer().fit:
        with pytest.raises(TypeError, match=r"X\.compute"):
            call(table)
    assert_allclose(pickle.loads(pickle.dumps(model)).labels_, model.labels_)


def test_the_labels_stay_when_a_worker_is_killed(client):
    import dask

    with dask.config.set(ON_THREADS):
        expected = fit()
    victim = next(iter(client.run(os.getpid).values()))
    first = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)

    def kill():
        # Late enough that the worker holds results from which much has followed.
        while client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) < first + 300:
            time.sleep(0.05)
        os.kill(victim, 9)

    killer = threading.Thread(target=kill, daemon=True)
    killer.start()
    assert_array_equal(fit(n_partitions=4), expected)
    assert not killer.is_alive()


def test_a_table_on_a_cluster_keeps_its_labels_when_the_model_is_gone(client):
    table = dd.from_pandas(X[:60], 2)
    table["cluster"] = RecordLinker().fit_predict(table)
    gc.collect()
    client.submit(time.sleep, 0.2, pure=False).result()
    assert f1(TRUTH[:60], table.compute()["cluster"]) > 0.9


def test_the_command_on_a_cluster(client, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    ids = pd.array([2**60 + k for k in range(len(X) - 1)] + [None], "Int64")
    dd.from_pandas(X.assign(id=ids, cluster="own"), 3).to_parquet("people")
    (tmp_path / "answers.csv").write_text(f"same;left id;right id\nYes;{ids[0]};{ids[400]}\nno;1;2")
    start = ["link", "people", "--scheduler", client.scheduler.address, "--ignore", "cluster"]
    assert main([*start, "--key", "ID", "--pairs", "answers.csv", "-o", "linked"]) == 0
    assert "1 such answers have lapsed" in capsys.readouterr().err
    found = pd.read_parquet("linked", dtype_backend="numpy_nullable")
    assert found["id"].tolist() == ids.tolist()
    labels = found.iloc[:, -2].to_numpy(int)
    assert (labels[0] == labels[400], f1(TRUTH, labels) > 0.95) == (True, True)
    for more, message in [
        (["-o", "linked"], "new or empty folder"),
        (["-o", "other", "--state", "s"], "--state is not offered"),
        (["-o", "other", "--pairs", "answers.csv"], "needs --key"),
        (["-o", "other", "--pairs", ""], "--pairs is empty"),
        (["-o", "other.csv"], "a folder of Parquet files"),
        ([], "a folder after -o"),
    ]:
        assert main([*start, *more]) == 1
        assert message in capsys.readouterr().err
    X[:3].assign(note="new").to_parquet("people/later.parquet")
    assert main([*start[:4], "-o", "other"]) == 1
    assert "differ in their columns" in capsys.readouterr().err
    assert main(["link", "", *start[2:4], "-o", "other"]) == 1
    assert "takes one Parquet file" in capsys.readouterr().err
    assert main(["link", "answers.csv", *start[2:4], "-o", "other"]) == 1
    assert "reads a Parquet file" in capsys.readouterr().err


def test_the_command_keeps_a_named_index_and_compares_no_earlier_output(
    client, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    compared, fit_table = [], RecordLinker.fit

    def recorded(self, *arguments, **options):
        compared.append(self.columns)
        return fit_table(self, *arguments, **options)

    monkeypatch.setattr(RecordLinker, "fit", recorded)
    frame = X[:40].assign(id=[f"c{k}" for k in range(40)], cluster=0, confidence=1.0)
    frame.set_index("id").to_parquet("people.parquet")
    start = ["link", "people.parquet", "--scheduler", client.scheduler.address, "--key", "id"]
    assert main([*start, "-o", "people.parquet/linked"]) == 1
    assert compared == []
    assert main([*start, "-o", "linked"]) == 0
    assert compared == [list(X)]
    assert pd.read_parquet("linked")["id"].tolist() == frame["id"].tolist()
