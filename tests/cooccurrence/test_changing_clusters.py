"""Clusters whose workers join, retire and die. But for one test, the workers are threads."""

import os
import pickle
from functools import cache

import fsspec
import joblib
import pytest
from numpy.testing import assert_array_equal

from sklearn_sglove import CooccurrenceVectorizer, SimplerGloVe
from sklearn_sglove.cooccurrence import _counting
from sklearn_sglove.embedding import _inputs, _simpler_glove
from sklearn_sglove.embedding._solvers import _block_als
from sklearn_sglove.io import TextCorpus

from ..reference import random_documents

pytestmark = pytest.mark.compiled

DOCUMENTS = [" ".join(tokens) for tokens in random_documents(0, n_documents=200, n_words=100)]
OPTIONS = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
OPTIONS["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}


@pytest.fixture
def client(distributed, tmp_path, monkeypatch):
    """A client of a cluster that has no workers yet."""
    monkeypatch.setattr(_counting, "_BLOCK_PAIRS", 1000)
    monkeypatch.setattr(_counting, "_MIN_GROUPS", 6)
    monkeypatch.setattr(_inputs, "_MANY_PAIRS", 0)
    monkeypatch.setattr(_simpler_glove, "_LARGE_FIT_PAIRS", 0)
    options = {"processes": False, "protocol": "tcp", "local_directory": str(tmp_path), **OPTIONS}
    with (
        distributed.LocalCluster(n_workers=0, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture(params=["sent", "read"])
def corpus(request):
    if request.param == "sent":
        yield DOCUMENTS
        return
    fsspec.filesystem("memory").pipe("cluster/a.txt", "\n".join(DOCUMENTS).encode())
    yield TextCorpus("memory://cluster/*.txt")
    fsspec.filesystem("memory").rm("cluster", recursive=True)


@cache
def vectorizer():
    return CooccurrenceVectorizer().fit(DOCUMENTS)


def scale(client, n_workers):
    client.cluster.scale(n_workers)
    client.wait_for_workers(n_workers, timeout=30)


def owners(client, counts):
    return sorted({w for held in client.who_has(counts._blocks.groups).values() for w in held})


def kill(client, worker):
    """Drop a worker without saving its data."""
    client.sync(client.cluster.scheduler.remove_worker, worker, stimulus_id="test")


def assert_same_vectors(counts, after_first_sweep=lambda: None):
    def fit(X, **options):
        return SimplerGloVe(8, max_iter=2, tol=0, random_state=0).fit(X, **options).components_

    def callback(n_iter, loss, words):
        if n_iter == 1:
            after_first_sweep()

    assert_array_equal(fit(counts, callback=callback), fit(vectorizer().count(DOCUMENTS)))


def test_an_adaptive_cluster_starts_from_no_workers(client, corpus):
    client.cluster.adapt(minimum=0, maximum=2, interval="50ms", wait_count=1)
    assert_same_vectors(vectorizer().count(corpus, client=client))


def test_joblibs_backend_starts_an_adaptive_cluster(client, corpus):
    client.cluster.adapt(minimum=0, maximum=2, interval="50ms")
    with joblib.parallel_config(backend="dask"):
        assert CooccurrenceVectorizer().fit(corpus).vocabulary_ == vectorizer().vocabulary_


def test_workers_that_join_during_a_fit_share_the_counts_and_the_solving(
    client, corpus, distributed, monkeypatch
):
    def record(function, blocks):
        solvers.add(distributed.get_worker().address)
        return map_group(function, blocks)

    solvers, map_group = set(), _block_als.map_group
    monkeypatch.setattr(_block_als, "map_group", record)
    scale(client, 1)
    counts = vectorizer().count(corpus, client=client)
    assert_same_vectors(counts, lambda: scale(client, 3))
    assert len(solvers) == len(owners(client, counts)) == 3


def test_workers_may_retire_and_die_one_after_another(client, corpus):
    scale(client, 4)
    counts = vectorizer().count(corpus, client=client)
    client.retire_workers(owners(client, counts)[:1])
    counts.gather()
    client.amm.run_once()  # It drops replicas.
    kill(client, owners(client, counts)[0])
    assert_same_vectors(counts, lambda: kill(client, owners(client, counts)[0]))


def test_a_worker_may_die_in_the_middle_of_a_step(client, corpus, distributed, monkeypatch):
    def die_once(function, blocks):
        if next(calls) == 5:
            kill(client, distributed.get_worker().address)
        return map_group(function, blocks)

    calls, map_group = iter(range(1000)), _block_als.map_group
    monkeypatch.setattr(_block_als, "map_group", die_once)
    scale(client, 2)
    assert_same_vectors(vectorizer().count(corpus, client=client))
    assert len(client.nthreads()) == 1


def test_when_all_workers_die_files_are_read_again_and_a_sent_corpus_is_an_error(client, corpus):
    scale(client, 1)
    counts = vectorizer().count(corpus, client=client)
    kill(client, *owners(client, counts))
    client.cluster.scale(len(client.cluster.worker_spec) + 1)
    if corpus is DOCUMENTS:
        with pytest.raises(RuntimeError, match="Count the corpus again"):
            counts.gather()
    else:
        expected = vectorizer().count(DOCUMENTS).matrix.toarray()
        assert_array_equal(counts.gather().matrix.toarray(), expected)


def test_the_scheduler_forgets_a_sent_corpus(client):
    def holds_corpus():
        client.submit(abs, 1, pure=False).result()  # It comes after the releases.
        tasks = list(client.cluster.scheduler.tasks.values())
        return any(b"...marker..." in pickle.dumps(task.run_spec) for task in tasks)

    scale(client, 2)
    documents = [f"{text} ...marker..." for text in DOCUMENTS]
    counts = vectorizer().count(documents, client=client)
    assert not holds_corpus()
    with pytest.raises(ValueError, match="row 200") as caught:
        vectorizer().count([*documents, None], client=client)
    assert not holds_corpus(), caught
    assert counts.n_pairs == counts.gather().matrix.nnz // 2


def test_a_shard_that_always_kills_its_worker_is_an_error(distributed, tmp_path):
    import dask

    deadly = CooccurrenceVectorizer().fit(["red fox"])
    deadly.set_params(preprocessor=lambda text: os._exit(1))
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        distributed.LocalCluster(n_workers=1, local_directory=str(tmp_path), **OPTIONS) as cluster,
        distributed.Client(cluster) as client,
    ):
        with pytest.raises(RuntimeError, match="died each time"):
            deadly.count(["red fox"], client=client)
        with joblib.parallel_config(backend="dask"), pytest.raises(RuntimeError, match="died each"):
            deadly.fit(["red fox"])
        client.wait_for_workers(1, timeout=30)
