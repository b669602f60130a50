import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from sklearn_sglove import LeftLinkClusterer, pairs
from tests.linking.reference import chat


@pytest.mark.parametrize("hidden_units", [0, 6])
def test_links_are_the_softmax_of_the_explained_scores(model, hidden_units):
    X, y = chat(n_logs=2, n_rows=12)
    X, y = X.sample(frac=1, random_state=0), y[X.sample(frac=1, random_state=0).index]
    model.set_params(window=4, hidden_units=hidden_units, new_cluster_bias=0.3).fit(X, y)
    links, logs = model.links(X).toarray(), X["log"].to_numpy()
    for item in 0, 9, 23:
        reach = np.flatnonzero(logs[:item] == logs[item])[-4:]
        scores = [sum(model.explain(X, item, j).values()) for j in reach]
        expected = np.zeros(len(X))
        expected[[*reach, item]] = softmax(
            np.array([*scores, 0.3]) / (1.0 if hidden_units else 0.4)
        )
        assert_allclose(links[item], expected, atol=1e-5)


def test_explain_names_each_part_largest_first(fitted):
    X, _ = chat()
    j = np.flatnonzero(X["speaker"][:30] == X["speaker"][30])[-1]
    parts = fitted.explain(X, 30, j)
    assert parts.keys() == {*fitted.pair_feature_names_, "intercept"}
    assert parts["same__same(speaker)"] == fitted.coef_[0]
    assert parts["intercept"] == fitted.intercept_
    assert (np.diff(np.abs(list(parts.values()))) <= 0).all()


@pytest.mark.parametrize(
    ("item", "antecedent", "message"),
    [
        (5, 5, "antecedent"),
        (0, 2, "later row first"),
        (999, 0, "item"),
        (70, 3, "different groups"),
    ],
)
def test_explain_refuses_a_link_that_cannot_be(fitted, item, antecedent, message):
    with pytest.raises(ValueError, match=message):
        fitted.explain(chat()[0], item, antecedent)


@pytest.mark.parametrize("gamma", [0, 0.4])
def test_a_stream_reports_its_best_link_into_the_chosen_cluster(fitted, gamma):
    X, _ = chat(n_logs=1, seed=1)
    links = fitted.set_params(gamma=gamma).links(X).toarray()
    labels, antecedents, probabilities = fitted.stream().add(X, return_links=True)
    assert_array_equal(labels, fitted.cluster(X))
    assert_allclose(links.sum(axis=1), 1)
    for item, label in enumerate(labels):
        members = np.flatnonzero(labels[:item] == label)[::-1]
        best = members[links[item, members].argmax()] if len(members) else -1
        assert antecedents[item] == best
        assert probabilities[item] == pytest.approx(links[item, item if best < 0 else best])


def test_explain_adds_up_outputs_that_share_a_name():
    X = [[row % 3, row % 2] for row in range(24)]
    feature = pairs.Function(np.equal, names=["equal", "equal"])
    model = LeftLinkClusterer(pair_features=[feature], random_state=0)
    model.fit(X, [row % 6 for row in range(24)])
    assert sum(model.explain(X, 6, 0).values()) == pytest.approx(
        model.coef_.sum() + model.intercept_
    )


def test_a_batch_of_no_rows_is_no_error(fitted):
    stream, nothing = fitted.stream(), chat()[0][:0]
    assert stream.add([], labels=[]).shape == stream.peek(nothing).shape == (0,)
    assert np.shape(stream.add(nothing, return_links=True)) == (3, 0)
    assert stream.n_rows == 0
    with pytest.raises(ValueError, match="0 sample"):
        stream.add([], labels=[1])
