"""Every method gives a pair the score that the fit gave it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from sklearn_sglove import RecordLinker, pairs
from tests.records import f1, people

ROWS, Y = people(60)
FRAME = pd.DataFrame(ROWS).mask(np.random.default_rng(0).random((len(ROWS), 5)) < 0.4)
CUSTOM = {"pair_features": [pairs.Fields(["name", "street"]), pairs.Same("born")]}


@pytest.fixture(scope="module", params=["plain", "taught", "custom"])
def model(request):
    known = [(k, k + 1, Y[k] == Y[k + 1]) for k in range(20)] if request.param == "taught" else None
    return RecordLinker(**CUSTOM if request.param == "custom" else {}).fit(FRAME, None, known)


def scores_of(model, X):
    found, values = model.pair_values(X)
    return found, values @ model.coef_ + model.intercept_


def test_explain_sums_to_the_score_of_pair_values(model):
    found, scores = scores_of(model, FRAME)
    assert (found[:, 0] > found[:, 1]).all()
    for k in np.argsort(-scores)[:400:50]:
        assert sum(model.explain(FRAME, *found[k]).values()) == pytest.approx(scores[k], abs=1e-4)


def test_links_compete_by_the_scores_of_pair_values(model):
    (found, scores), links = scores_of(model, FRAME), model.links(FRAME).toarray()
    odds = links[tuple(found.T)] / links.diagonal()[found[:, 0]]
    assert np.ptp(np.log(odds) - scores) < 1e-3


def test_the_confidence_of_the_fit_is_from_the_scores_of_pair_values(model):
    found, scores = scores_of(model, FRAME)
    labels = model.labels_[found]
    is_couple = (labels[:, 0] == labels[:, 1]) & (np.bincount(model.labels_)[labels[:, 0]] == 2)
    assert is_couple.sum() > 5
    assert_allclose(model.confidence_[found[is_couple, 0]], expit(scores[is_couple]), atol=1e-4)


def test_the_order_of_the_rows_changes_no_score(model):
    distinct = FRAME.drop_duplicates().reset_index(drop=True)
    (a, forwards), (b, backwards) = scores_of(model, distinct), scores_of(model, distinct[::-1])
    b = len(distinct) - 1 - b[:, ::-1]
    assert_array_equal(forwards[np.lexsort(a.T)], backwards[np.lexsort(b.T)])


def test_a_stream_decides_by_the_score_that_it_explains(model):
    stream = model.stream()
    stream.add(FRAME[:100], labels=range(100))
    placed = stream.peek(FRAME[100:], return_links=True)
    for k in np.flatnonzero(placed.labels >= 0)[:8]:
        parts = stream.explain(FRAME[100 + k : 101 + k], placed.antecedents[k])
        assert expit(sum(parts.values())) > model.threshold


def test_a_stream_is_nearly_as_good_as_the_fit():
    rows, y = people(300)
    model = RecordLinker().fit(rows)
    assert f1(y, model.stream().add(rows)) > f1(y, model.labels_) - 0.02
