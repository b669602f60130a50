import pickle
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline

from sklearn_sglove import CooccurrenceVectorizer, SimplerGloVe
from sklearn_sglove.cooccurrence._document_matrix import Source
from tests.reference import topic_texts

TEXTS, Y = topic_texts(0)
NEW_TEXTS, NEW_Y = topic_texts(1)


def classifier(**options):
    glove = SimplerGloVe(4, max_iter=3, random_state=0)
    steps = [("cooc", CooccurrenceVectorizer()), ("glove", glove), ("clf", LogisticRegression())]
    return Pipeline(steps, **options)


def test_parallel_grid_search_then_pickling():
    grid = {"cooc__window": [2, 10], "glove__n_components": [2, 4]}
    search = GridSearchCV(classifier(), grid, cv=2, n_jobs=2, error_score="raise").fit(TEXTS, Y)
    assert search.score(NEW_TEXTS, NEW_Y) == 1
    restored = pickle.loads(pickle.dumps(search))
    assert_array_equal(restored.predict_proba(NEW_TEXTS), search.predict_proba(NEW_TEXTS))


def test_the_window_reaches_the_vectors_also_through_a_cache(tmp_path):
    def vectors(window, memory):
        pipeline = classifier(memory=memory).set_params(cooc__window=window).fit(TEXTS, Y)
        assert pipeline["glove"].context_ == "window"
        return pipeline["glove"].components_

    for window in 2, 10, 2, 10:
        assert_array_equal(vectors(window, str(tmp_path)), vectors(window, None))
    assert len(list(tmp_path.rglob("output.pkl"))) == 4
    assert not np.allclose(vectors(2, None), vectors(10, None), atol=0.01)


@pytest.mark.parametrize("columns", ["text", ["text"]])
@pytest.mark.parametrize("output", ["default", "pandas"])
def test_inside_a_column_transformer(columns, output):
    frame = pd.DataFrame({"text": TEXTS, "size": 1.0}, index=np.arange(60)[::-1] + 100)
    features = make_column_transformer((classifier()[:-1], columns), remainder="passthrough")
    with config_context(transform_output=output):
        pipeline = make_pipeline(features, LogisticRegression()).fit(frame, Y)
        assert pipeline.score(frame.assign(text=NEW_TEXTS), NEW_Y) == 1
    assert features.get_feature_names_out()[0] == "pipeline__simplerglove0"


def test_predicting_counts_no_pairs(monkeypatch):
    pipeline = classifier().fit(TEXTS, Y)
    monkeypatch.delattr(Source, "count_pairs")
    assert_array_equal(pipeline.predict(NEW_TEXTS), NEW_Y)


def test_a_copy_of_a_model_keeps_a_users_tokenizer():
    vectorizer = CooccurrenceVectorizer(tokenizer=lambda text: text.split(","))
    model = SimplerGloVe(2).fit(vectorizer.fit_transform(["a b,c", "c,d"]))
    assert deepcopy(model).word_vectors_.keywords("a b")[0][0] == "a b"
