import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.cluster import KMeans
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_sglove import LeftLinkClusterer, metrics, pairs

rng = np.random.default_rng(0)
GROUPS = np.arange(80) % 4
Y = rng.integers(4, size=80)
# A fifth of the keys are wrong, so that the scores are not all 1.
X = pd.DataFrame({"key": np.where(rng.random(80) < 0.2, rng.integers(4, size=80), Y)})


def clusterer(**params):
    return LeftLinkClusterer(pair_features=[pairs.Same("key")], random_state=0, **params)


def rename(frame):
    return frame.rename(columns={"raw": "key"})


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize(
    ("routing", "source"),
    [(False, None), (False, "column"), (True, None), (True, "column"), (True, "groups")],
)
def test_agrees_with_score_in_searches_and_cross_validation(piped, routing, source):
    model = clusterer(group_column="log" if source == "column" else None)
    rows = X.assign(log=GROUPS) if source == "column" else X
    grid = {"gamma": [0.4]}
    if piped:
        model = make_pipeline(FunctionTransformer(rename), "passthrough", make_pipeline(model))
        rows, grid = rows.rename(columns={"key": "raw"}), {"pipeline__verbose": [False]}
    params = {"groups": GROUPS} if source == "groups" else {}
    cv = list(GroupKFold(2).split(X, groups=GROUPS))
    scorer = pickle.loads(pickle.dumps(metrics.make_scorer("conll_f1")))
    both = {"conll": scorer, "lea": metrics.make_scorer("lea")}
    with config_context(enable_metadata_routing=routing):
        expected = cross_validate(model, rows, Y, cv=cv, params=params)["test_score"]
        results = cross_validate(model, rows, Y, cv=cv, params=params, scoring=both)
        search = GridSearchCV(model, grid, cv=cv, scoring=scorer).fit(rows, Y, **params)
        assert scorer(search, rows, Y, **params) == search.score(rows, Y, **params)
    assert 0.3 < expected.mean() < 1
    assert results["test_conll"] == pytest.approx(expected)
    assert search.best_score_ == pytest.approx(expected.mean())


NAMES = "muc b_cubed ceaf_m ceaf_e blanc lea pairwise exact_match conll_f1 one_to_one"


@pytest.mark.parametrize("name", [*NAMES.split(), "variation_of_information"])
def test_a_name_stands_for_its_function(name):
    model = clusterer().fit(X, Y, GROUPS)
    y = [None, *Y[1:]]
    function = getattr(metrics, f"{name}_precision_recall_fscore", None)
    function = function or getattr(metrics, f"{name}_score")
    expected = np.atleast_1d(function(y, model.predict(X, GROUPS), groups=GROUPS))[-1]
    for metric in (name, function):
        assert metrics.make_scorer(metric)(model, X, y, groups=GROUPS) == pytest.approx(expected)


def test_a_stock_metric_sees_neither_local_ids_nor_minus_ones():
    scorer = metrics.make_scorer(adjusted_rand_score)
    model = clusterer(gamma=0).fit(X.assign(key=Y), Y)
    unseen = X.assign(key=Y + 10)
    assert set(model.predict(unseen)) == {-1}
    assert scorer(model, unseen, Y) == scorer(model, unseen, Y, groups=GROUPS) == 1
    assert repr(scorer) == "make_scorer(adjusted_rand_score)"


def test_mistakes_are_named():
    with pytest.raises(ValueError, match=r"no metric 'b3'.*b_cubed"):
        metrics.make_scorer("b3")
    with pytest.raises(TypeError, match="a name or a function"):
        metrics.make_scorer(3)
    scorer, model = metrics.make_scorer("muc"), clusterer().fit(X, Y, GROUPS)
    with pytest.raises(TypeError, match="not a KMeans"):
        scorer(KMeans(), X, Y)
    with pytest.raises(NotFittedError):
        scorer(clusterer(), X, Y)
    with pytest.raises(ValueError, match="fitted on groups"):
        scorer(model, X, Y)
    for y, message in [(None, "y is None"), (Y[1:], "80 and 79"), ([None] * 80, "labelled row")]:
        with pytest.raises(ValueError, match=message):
            scorer(model, X, y, groups=GROUPS)


def test_minus_one_is_no_label():
    y = np.where(np.arange(80) % 3, X["key"], -1)
    model = clusterer().fit(X, y)
    assert metrics.make_scorer(metrics.conll_f1_score)(model, X, y) == model.score(X, y) == 1
    assert metrics.conll_f1_score([0, 0, -1, -1], [0, 0, 1, 2]) == 1
