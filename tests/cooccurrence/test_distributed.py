import os
from functools import partial

import joblib
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV

from sklearn_sglove import CooccurrenceVectorizer
from sklearn_sglove.io import TextCorpus

from ..embedding.test_pipelines import TEXTS, Y, classifier
from ..reference import random_documents

DOCUMENTS = [" ".join(tokens) for tokens in random_documents(0, n_documents=200, n_words=100)]


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "texts").mkdir()
    for k in range(11):
        lines = DOCUMENTS[20 * k : 20 * k + 20]
        (tmp_path / "texts" / f"{k:02}.txt").write_text("".join(f"{line}\n" for line in lines))
    return TextCorpus(tmp_path / "texts")


def assert_equal_to_local(counts, **options):
    expected = CooccurrenceVectorizer(**options).fit_transform(DOCUMENTS).cooccurrence
    assert_array_equal(counts.words, expected.words)
    assert_array_equal(counts.word_counts, expected.word_counts)
    assert_array_equal(counts.matrix.toarray(), expected.matrix.toarray())


@pytest.mark.parametrize(
    "options", [{"weighting": "harmonic", "min_count": 4}, {"window": "document"}]
)
def test_counts_on_a_cluster_equal_local_ones(client, corpus, options):
    with joblib.parallel_config(backend="dask"):
        vectorizer = CooccurrenceVectorizer(**options).fit(corpus)
        for X in corpus, DOCUMENTS, (iter(text.split()) for text in DOCUMENTS):
            assert_equal_to_local(vectorizer.count(X), **options)


@pytest.mark.parametrize(("X", "message"), [([], "no documents"), ([*DOCUMENTS, None], "row 200")])
def test_errors_on_a_worker_name_the_row(client, X, message):
    with joblib.parallel_config(backend="dask"), pytest.raises(ValueError, match=message):
        CooccurrenceVectorizer().fit(X)


def test_grid_search_on_a_cluster(client):
    search = GridSearchCV(classifier(), {"cooc__window": [1, 5]}, cv=2, scoring="neg_log_loss")
    expected = search.fit(TEXTS, Y).cv_results_["mean_test_score"]
    with joblib.parallel_config(backend="dask"):
        found = search.set_params(n_jobs=-1).fit(TEXTS, Y).cv_results_["mean_test_score"]
    assert found == pytest.approx(expected)


def test_counts_survive_a_worker_that_dies_midway(client, corpus, tmp_path):
    def die_once(driver, marker, text):
        assert os.getpid() != driver, "the workers must read the files"
        if text == DOCUMENTS[130] and not marker.exists():
            marker.touch()
            os._exit(1)
        return text

    vectorizer = CooccurrenceVectorizer().fit(corpus)
    vectorizer.set_params(preprocessor=partial(die_once, os.getpid(), tmp_path / "died"))
    with joblib.parallel_config(backend="dask"):
        assert_equal_to_local(vectorizer.count(corpus))
    assert (tmp_path / "died").exists()


@pytest.mark.parametrize("backend", ["multiprocessing", "threading", "sequential"])
def test_joblibs_own_backends_give_the_local_counts(backend):
    with joblib.parallel_config(backend=backend, n_jobs=2):
        assert_equal_to_local(CooccurrenceVectorizer().fit(DOCUMENTS).count(DOCUMENTS))
