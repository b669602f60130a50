import numpy as np
import pandas as pd
import polars as pl
import pytest

from sklearn_sglove import metrics
from sklearn_sglove.metrics import _contingency
from tests.metrics import reference

REFERENCES = {
    metrics.muc_precision_recall_fscore: reference.muc,
    metrics.b_cubed_precision_recall_fscore: reference.b_cubed,
    metrics.ceaf_e_precision_recall_fscore: reference.ceaf_e,
    metrics.ceaf_m_precision_recall_fscore: reference.ceaf_m,
    metrics.blanc_precision_recall_fscore: reference.blanc,
    metrics.lea_precision_recall_fscore: reference.lea,
    metrics.pairwise_precision_recall_fscore: reference.pairwise,
    metrics.exact_match_precision_recall_fscore: reference.exact_match,
    metrics.conll_f1_score: reference.conll_f1,
    metrics.one_to_one_score: reference.one_to_one,
    metrics.variation_of_information_score: reference.variation_of_information,
}
every_metric = pytest.mark.parametrize("metric", REFERENCES)


@every_metric
def test_equals_reference(metric):
    rng = np.random.default_rng(0)
    for _ in range(60):
        n = rng.integers(1, 80)
        true = rng.integers(-1, rng.integers(1, 20), n)
        pred = np.where(rng.random(n) < rng.random(), true, rng.integers(-1, 12, n))
        true = [abs(true[0]), *(None if rng.random() < 0.1 else label for label in true[1:])]
        known = [None if label == -1 else label for label in true]
        groups = rng.integers(0, rng.integers(1, 4), n)
        extra = [groups] if metric is metrics.blanc_precision_recall_fscore else []
        expected = REFERENCES[metric](*reference.clusters(known, pred, groups), *extra)
        assert metric(true, pred, groups=groups) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    "metric", [metrics.ceaf_e_precision_recall_fscore, metrics.one_to_one_score]
)
@pytest.mark.parametrize(("n_true", "n_pred"), [(150, 150), (200, 30), (30, 200), (25, 25)])
def test_alignment_of_tangled_clusters_over_many_kernel_calls(metric, n_true, n_pred, monkeypatch):
    monkeypatch.setattr(_contingency, "_CELLS_PER_CALL", 50)
    rng = np.random.default_rng(1)
    true, pred = rng.integers(0, n_true, 900), rng.integers(0, n_pred, 900)
    expected = REFERENCES[metric](*reference.clusters(true, pred, [0] * 900))
    assert metric(true, pred) == pytest.approx(expected, abs=1e-12)


def test_alignment_is_not_greedy():
    # Taking the largest overlap, 3, would forbid the two overlaps of 2.
    assert metrics.one_to_one_score(list("aaaaabb"), list("xxxyyxx")) == 4 / 7


def test_one_long_chain_of_clusters_needs_no_dense_table():
    # A dense table of 50,000 by 50,001 clusters would take 20 GB.
    rows = np.arange(100_000)
    assert metrics.one_to_one_score(rows // 2, (rows + 1) // 2) == 0.5


@every_metric
def test_return_type_follows_the_name(metric):
    result = metric([0, 0, 1], [5, 5, 6])
    if metric.__name__.endswith("_fscore"):
        assert isinstance(result, metrics.PrecisionRecallFScore)
    else:
        result = [result]
    assert {(type(value), value) for value in result} == {(float, 1.0)}


@every_metric
@pytest.mark.parametrize("column", [list, lambda ids: pd.Series(ids, dtype="Int64"), pl.Series])
def test_names_of_ids_do_not_matter(metric, column):
    true = column([2**60, 2**60, None, 2**60 + 1, 2**60 + 1, 2**60])
    pred = ["a", "a", None, ("b",), "a", "a"]
    groups = ["x", "x", None, "x", "x", "y"]
    expected = metric([0, 0, 1, 1, 2], [0, 0, 1, 0, 2], groups=[0, 0, 0, 0, 1])
    assert metric(true, pred, groups=groups) == expected


@every_metric
def test_predicted_minus_one_is_a_singleton(metric):
    pred = np.array([0, 0, -1, -1])
    assert metric([0, 0, 1, 2], pred) == metric([0, 0, 1, 2], [0, 0, 1, 2])
    assert pred.tolist() == [0, 0, -1, -1]


@every_metric
@pytest.mark.parametrize(
    ("true", "pred", "groups", "message"),
    [
        ([0, 1], [0], None, "labels_true has 2 rows but labels_pred has 1"),
        ([0, 1], [0, 1], [0], "labels_true has 2 rows but groups has 1"),
        ([0, 1], [0, np.nan], None, "labels_pred is missing at row 1"),
        ([0, 1], [0, 1], [None, 0], "groups is missing at row 0"),
        ([None], [0], None, "no labelled row"),
        ([], [], None, "no labelled row"),
    ],
)
def test_unusable_labels(metric, true, pred, groups, message):
    with pytest.raises(ValueError, match=message):
        metric(true, pred, groups=groups)
