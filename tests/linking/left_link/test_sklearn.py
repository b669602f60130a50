import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator, parametrize_with_checks

from sklearn_sglove import CooccurrenceVectorizer, SimplerGloVe, pairs
from sklearn_sglove.linking import LeftLinkClusterer
from tests.linking.reference import chat


@parametrize_with_checks([LeftLinkClusterer()])
def test_common_checks(estimator, check):
    check(estimator)


def test_the_tags_leave_the_common_checks_on():
    assert len(list(estimator_checks_generator(LeftLinkClusterer()))) >= 40


def test_set_params_reaches_the_pair_features(model):
    assert model.get_params()["same__a"] == "speaker"
    model.set_params(same__a="log", recency=pairs.Same("topic"), gamma=0)
    params = clone(model).get_params()
    assert (params["same__a"], params["recency__a"], params["gamma"]) == ("log", "topic", 0)
    model.set_params(pair_features=[("who", pairs.Same("a"))], who__a="speaker")
    assert model.fit(*chat()).pair_feature_names_[0].startswith("who")
    with pytest.raises(ValueError, match="nobody"):
        model.set_params(nobody__a=1)


def test_fit_leaves_the_given_features_alone(model):
    before = pickle.dumps(model.pair_features)
    assert pickle.dumps(model.fit(*chat()).pair_features) == before


def test_a_search_needs_no_routing_with_a_group_column(model):
    X, y = chat()
    search = GridSearchCV(model, {"window": [1, 20]}, cv=GroupKFold(2), error_score="raise")
    search.fit(X, y, groups=X["log"])
    assert search.best_params_ == {"window": 20}
    assert_array_equal(search.predict(X), model.fit(X, y).predict(X))


def test_groups_reach_fit_and_score_through_a_pipeline_in_a_parallel_search(tmp_path):
    frame, y = chat()
    X, groups = frame[["topic", "time"]].to_numpy(), frame["log"].to_numpy()
    steps = [("scale", StandardScaler()), ("link", LeftLinkClusterer(random_state=0))]
    pipeline, cv = Pipeline(steps, memory=str(tmp_path)), GroupKFold(2)
    with config_context(enable_metadata_routing=True):
        search = GridSearchCV(pipeline, {"link__gamma": [0, 1]}, cv=cv, n_jobs=2)
        search.fit(X, y, groups=groups)
        best = pickle.loads(pickle.dumps(search.best_estimator_))
        labels = best.predict(X, groups=groups)
        assert_array_equal(clone(best).fit_predict(X, y, groups=groups), best[-1].labels_)

    scores = []
    for train, test in cv.split(X, y, groups):
        scaler = StandardScaler().fit(X[train])
        model = clone(best[-1]).fit(scaler.transform(X[train]), y[train], groups[train])
        scores.append(model.score(scaler.transform(X[test]), y[test], groups[test]))
    assert_allclose(search.best_score_, np.mean(scores))
    assert_array_equal(labels, search.best_estimator_[-1].predict(best[0].transform(X), groups))


def test_texts_are_clustered_through_word_vectors_in_a_parallel_search(tmp_path):
    rng = np.random.default_rng(0)
    topics, groups = rng.integers(3, size=120), np.arange(120) // 30
    texts = [" ".join(f"t{topic}w{word}" for word in rng.integers(8, size=6)) for topic in topics]
    # Ids are local, so a fit or a score that missed the groups would see contradictions.
    y = (topics + groups) % 3
    steps = [
        ("cooc", CooccurrenceVectorizer()),
        ("glove", SimplerGloVe(4, random_state=0)),
        ("link", LeftLinkClusterer(random_state=0)),
    ]
    with config_context(enable_metadata_routing=True):
        pipeline = Pipeline(steps, memory=str(tmp_path))
        search = GridSearchCV(pipeline, {"cooc__window": [2, 5]}, cv=GroupKFold(2), n_jobs=2)
        search.fit(texts, y, groups=groups)
        best = pickle.loads(pickle.dumps(search.best_estimator_))
        assert search.best_score_ > 0.95
        assert best.score(texts, y, groups=groups) > 0.95
        assert len(set(best.predict(texts, groups=groups))) == 12
