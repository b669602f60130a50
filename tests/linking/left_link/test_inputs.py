import joblib
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score

from sklearn_sglove import pairs
from sklearn_sglove.linking import LeftLinkClusterer
from sklearn_sglove.metrics import conll_f1_score
from tests.linking.reference import chat


@pytest.mark.parametrize("rename", [str, lambda id: (id, "a"), lambda id: 2**60 + id])
def test_the_type_of_an_id_does_not_matter(fitted, rename):
    X, y = chat()
    groups = [rename(int(log[-1])) for log in X["log"]]
    other = clone(fitted).fit(X.drop(columns="log"), [rename(int(id)) for id in y], groups)
    assert_array_equal(other.coef_, fitted.coef_)
    assert_array_equal(other.labels_, fitted.labels_)


def test_interleaved_groups_are_as_if_sorted(fitted):
    X, y = chat()
    order = np.arange(len(X)).reshape(4, -1).T.ravel()
    other = clone(fitted).fit(X.iloc[order], y[order])
    assert_array_equal(other.coef_, fitted.coef_)
    assert_array_equal(other.labels_, fitted.labels_[order])
    assert_array_equal(other.predict(X.iloc[order]), fitted.predict(X)[order])


def test_groups_share_no_label_and_no_rows_are_kept(fitted):
    X, y = chat()
    assert adjusted_rand_score(fitted.labels_, X["log"] + y.astype(str)) == 1
    assert X.groupby(fitted.predict(X))["log"].nunique().max() == 1
    assert fitted.cluster_names_ == {}
    for call in (fitted.predict, lambda X: fitted.score(X, y)):
        with pytest.raises(ValueError, match=r"fitted on groups.*'log'.*`cluster`"):
            call(X.drop(columns="log"))


def test_unlabelled_rows_are_antecedents_but_are_not_scored(fitted):
    X, y = chat(seed=1)
    known = np.arange(len(y)) % 3 > 0
    expected = conll_f1_score(y[known], fitted.predict(X)[known], groups=X["log"][known])
    assert fitted.score(X, np.where(known, y, None)) == pytest.approx(expected)
    labels = fitted.fit_predict(X, np.where(known, y, None))
    truth = X["log"] + y.astype(str)
    assert adjusted_rand_score(truth[known], labels[known]) == 1
    assert adjusted_rand_score(truth, labels) > 0.7


def test_score_without_groups_clusters_one_new_group(model):
    X, y = chat(n_logs=1, seed=1)
    model.set_params(group_column=None).fit(*chat(n_logs=1))
    assert model.score(X, y) == pytest.approx(conll_f1_score(y, model.cluster(X)))


def test_one_item():
    for y in (None, [0]):
        model = LeftLinkClusterer().fit([[1.0, 2.0]], y)
        assert np.isfinite(model.coef_).all()
        assert_array_equal(model.labels_, [0])


@pytest.mark.parametrize("y", [np.arange(60), np.zeros(60)], ids=["singletons", "one cluster"])
@pytest.mark.parametrize("identical", [False, True])
def test_degenerate_clusterings_are_learned(y, identical):
    X = np.ones((60, 2)) if identical else np.random.default_rng(0).normal(size=(60, 2))
    assert_array_equal(LeftLinkClusterer(random_state=0).fit(X, y).cluster(X), y)


def test_identical_rows_without_labels_are_one_cluster():
    assert_array_equal(LeftLinkClusterer().fit_predict(np.ones((9, 2))), 0)


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize(
    "change",
    [
        lambda X: X * [1e6, 1e-3],
        lambda X: np.column_stack([X, np.ones(len(X)), np.full(len(X), np.nan)]),
        sparse.csr_array,
    ],
    ids=["scales", "constant and missing", "sparse"],
)
def test_quality_survives(change, labelled):
    X, y = make_blobs(120, centers=[[30, 0], [0, 30], [30, 30]], random_state=0)
    model = LeftLinkClusterer(random_state=0).fit(change(X), y if labelled else None)
    assert model.score(change(X), y) > 0.97


def test_columns_are_found_by_name(fitted):
    X = chat(seed=1)[0]
    expected = fitted.predict(X)
    assert_array_equal(fitted.feature_names_in_, X.columns)
    assert_array_equal(fitted.predict(X[X.columns[::-1]].assign(extra=1)), expected)
    assert_array_equal(fitted.predict(pl.DataFrame(X.to_dict("list"))), expected)
    assert_array_equal(fitted.predict(X.assign(speaker="new " + X["speaker"])), expected)
    with pytest.raises(ValueError, match="topic"):
        fitted.predict(X.drop(columns="topic"))
    with pytest.raises(ValueError, match="no column names"):
        fitted.predict(X.to_numpy())


def test_auto_does_not_compare_the_group_column():
    X, y = chat()
    named = LeftLinkClusterer(group_column="log", random_state=0).fit(X, y)
    given = LeftLinkClusterer(random_state=0).fit(X.drop(columns="log"), y, X["log"])
    by_position = LeftLinkClusterer(group_column=0, random_state=0).fit(X, y)
    assert_array_equal(named.coef_, given.coef_)
    assert_array_equal(by_position.coef_, given.coef_)


def test_an_array_can_hold_its_groups():
    X = np.array([[0, 1], [1, 1], [0, 2], [0, 1], [1, 2]])
    model = LeftLinkClusterer(pair_features=[pairs.Same(1)], group_column=0).fit(X)
    assert_array_equal(model.predict(X), [0, 2, 1, 0, 3])
    assert not hasattr(model, "feature_names_in_")


@pytest.mark.parametrize("make", [np.array, sparse.csr_array])
def test_auto_leaves_out_the_group_column_of_a_matrix(make):
    X, y = make_blobs(60, n_features=20, random_state=0)
    groups = np.arange(60) // 20 * 1000
    inside = LeftLinkClusterer(group_column=0, random_state=0).fit(make(np.c_[groups, X]), y)
    beside = LeftLinkClusterer(random_state=0).fit(make(X), y, groups)
    assert_array_equal(inside.coef_, beside.coef_)


def test_positions_count_the_group_column():
    X = pl.DataFrame({"log": [0, 0, 0], "a": [1, 2, 1], "b": [5, 5, 6]})
    model = LeftLinkClusterer(pair_features=[pairs.Same(1)], group_column="log").fit(X)
    assert model.pair_feature_names_[0] == "same__same(a)"
    assert_array_equal(model.cluster(X.drop("log")), [0, 1, 0])
    same = pairs.Function(lambda items, earlier: items[:, 1] == earlier[:, 1])
    model = LeftLinkClusterer(pair_features=[same], group_column=0).fit(X.to_numpy())
    assert_array_equal(model.labels_, [0, 1, 0])


def test_a_million_rows_need_a_window():
    X = np.zeros((1_000_000, 1))
    model = LeftLinkClusterer().fit(X[:5])
    for call in (model.fit, model.partial_fit, model.cluster, lambda X: model.predict(X, X[:, 0])):
        with pytest.raises(ValueError, match=r"1,000,000 rows.*`window`.*`candidates`"):
            call(X)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model, X, y: model.fit(X, y[1:]), "inconsistent numbers"),
        (lambda model, X, y: model.fit(X, y, groups=y[1:]), "inconsistent numbers"),
        (lambda model, X, y: model.fit(X, y, groups=y), "disagree"),
        (lambda model, X, y: model.fit(X, [None] * len(y)), "Every id"),
        (lambda model, X, y: model.fit(X[:0], y[:0]), "0 sample"),
        (lambda model, X, y: model.fit(X.drop(columns="log"), y), "no column 'log'"),
        (lambda model, X, y: model.fit(X.assign(log=X["log"].shift()), y), "Row 0 has no group"),
        (lambda model, X, y: model.partial_fit(X.drop(columns="time"), y), "time"),
        (lambda model, X, y: model.score(X, None), "y is None"),
        (lambda model, X, y: model.score(X, [None] * len(y)), "labelled row"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(fitted, call, message):
    before = joblib.hash(fitted)
    with pytest.raises(ValueError, match=message):
        call(fitted, *chat(seed=1))
    assert joblib.hash(fitted) == before


@pytest.mark.parametrize(
    ("name", "value"),
    [("gamma", -1), ("gamma", np.nan), ("window", 0), ("init", "ones"), ("pair_features", "all")],
)
def test_invalid_parameters_are_named(fitted, name, value):
    fitted.set_params(**{name: value})
    for call in (fitted.fit, fitted.predict):
        with pytest.raises(ValueError, match=name):
            call(chat()[0])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("y", [None, [0, 0, 1]])
def test_a_feature_that_overflows_is_an_error(y):
    huge = pairs.Function(lambda items, antecedents: np.full(len(items), 1e14))
    model = LeftLinkClusterer(pair_features=[pairs.Cross(huge, pairs.Cross(huge, huge))])
    with pytest.raises(ValueError, match="cale the pair features"):
        model.fit([[1], [2], [3]], y)


def test_a_stream_needs_a_fitted_model():
    with pytest.raises(NotFittedError):
        LeftLinkClusterer().stream()
