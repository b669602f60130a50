import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import adjusted_rand_score

from sklearn_sglove import LeftLinkClusterer, pairs
from tests.linking.reference import chat, item_loss
from tests.pairs.chat.common import chat as messages


def gap(a, b):
    return np.abs(a[:, :1] - b[:, :1])


def by_threshold(threshold, **params):
    features = [pairs.Function(gap)]
    return LeftLinkClusterer(pair_features=features, distance_threshold=threshold, **params)


def draw(y, n, rng):
    """Return true answers about rows that are near each other."""
    later = rng.choice(np.arange(8, len(y)), n, replace=False)
    earlier = later - rng.integers(1, 8, n)
    return [(a, b, y[a] == y[b]) for a, b in zip(earlier, later, strict=True)]


def plain_labels(x, threshold, answers):
    """Join the true pairs, and then the nearest earlier rows, unless a false pair would join."""
    graph = np.zeros((len(x), len(x)))
    for a, b, same in answers:
        graph[a, b] = same
    nearest = [min((abs(x[i] - x[j]), i, j) for j in range(i)) for i in range(1, len(x))]
    for distance, i, j in sorted(nearest):
        more = graph.copy()
        more[i, j] = distance < threshold
        labels = connected_components(more, directed=False)[1]
        if all(same or labels[a] != labels[b] for a, b, same in answers):
            graph = more
    return connected_components(graph, directed=False)[1]


@pytest.mark.parametrize("seed", range(8))
def test_obeying_answers_equals_a_plain_reference(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.random((40, 1)) * 10, rng.integers(4, size=40)
    model = by_threshold(0.6)
    free = model.fit_predict(X)
    # With no true pair inside a cluster, every true pair joins two.
    answers = [(a, b, same) for a, b, same in draw(y, 14, rng) if not same or free[a] != free[b]]
    labels = model.fit_predict(X, known_pairs=answers)
    assert_array_equal(labels, plain_labels(X[:, 0], 0.6, answers))
    assert not np.array_equal(labels, free)
    assert model.partial_fit([[99.0]]).labels_ == [labels.max() + 1]


@pytest.mark.parametrize("group_column", ["log", None])
@pytest.mark.parametrize("labelled", [0, 0.5, 1])
def test_answers_and_ids_hold(model, group_column, labelled):
    X, y = chat(n_logs=2)
    # The rows of the two logs alternate.
    order = np.arange(120).reshape(2, 60).T.ravel()
    X, y, rng = X.iloc[order], (y + 100 * (np.arange(120) // 60))[order], np.random.default_rng(0)
    answers, given = draw(y, 60, rng), rng.random(120) < labelled
    ids = np.where(given, y, np.nan) if labelled else None
    labels = model.set_params(group_column=group_column).fit_predict(X, ids, known_pairs=answers)
    assert all((labels[a] == labels[b]) == same for a, b, same in answers)
    assert_array_equal(labels[given, None] == labels[given], y[given, None] == y[given])


def test_earlier_labels_of_the_stream_stay_and_cannot_link_holds():
    model = by_threshold(1.0).fit([[0.0], [5.0]])
    labels = model.partial_fit([[0.1], [5.3], [9.0]], known_pairs=[(0, 1, True)]).labels_
    assert_array_equal(labels, [0, 0, 2])
    assert_array_equal(model.predict([[-0.1], [4.9]]), [0, 1])
    model = by_threshold(1.0, cannot_link=[pairs.Same(1)])
    X = [[0.0, 1], [0.1, 2], [5.0, 3], [5.3, 1]]
    assert_array_equal(model.fit_predict(X, known_pairs=[(1, 2, True)]), [0, 0, 0, 1])


def test_one_true_pair_among_many_inside_clusters_moves_a_row_and_joins_no_clusters():
    X = [[0.0], [9.0], [0.1], [9.1], [0.2], [9.2], [0.9]]
    inside = [(0, 2, True), (2, 4, True), (1, 3, True), (3, 5, True)]
    labels = by_threshold(1.0).fit_predict(X, known_pairs=[*inside, (1, 6, True)])
    assert_array_equal(labels, [0, 1, 0, 1, 0, 1, 1])


def test_bad_answers():
    model, X = by_threshold(1.0), [[0.0], [1.0], [2.0]]
    with pytest.raises(ValueError, match="two different positions"):
        model.fit(X, known_pairs=[(1, 1, True)])
    with pytest.raises(ValueError, match="rows 0 and 1, which are in different groups"):
        model.fit(X, groups=[0, 1, 0], known_pairs=[(0, 1, True)])
    with pytest.raises(ValueError, match="different ids"):
        model.fit(X, [0, 1, 0], known_pairs=[(0, 1, True)])
    with pytest.warns(UserWarning, match="rows 0 and 2 differ"):
        model.fit(X, [0, 0, 0], groups=[0, 1, 0], known_pairs=[(0, 1, False), (0, 2, False)])


def test_questions_skip_the_answers_until_a_new_fit():
    model, X = by_threshold(1.0), [[0.0], [0.9]]
    assert model.fit(X).questions().tolist() == [[0, 1]]
    assert not len(model.fit(X, known_pairs=[(0, 1, False)]).questions())
    model.partial_fit([[7.0], [7.9]], known_pairs=[(1, 0, True)])
    asked = pickle.loads(pickle.dumps(model)).questions().tolist()
    assert asked
    assert [0, 1] not in asked
    assert [2, 3] not in asked
    assert model.fit(X).questions().tolist() == [[0, 1]]


def test_in_a_chat_a_reply_is_the_gold_link():
    rows, y = messages(12)[0], np.array([np.nan, *np.arange(11) % 2])
    model = LeftLinkClusterer(
        pair_features=pairs.chat_features(), init="random", learning_rate=1e-12, l2=0, max_iter=1
    )
    replies = {7: 3, 8: 6, 1: 0}
    model.fit(rows, y, known_pairs=[(a, b, True) for b, a in replies.items()])
    losses = []
    for item in range(1, 12):
        seen = np.arange(replies.get(item) != 0, item)
        if item in replies:
            seen = seen[(seen == replies[item]) | (y[seen] != y[item])]
        gold = (seen == replies.get(item)) | (y[seen] == y[item])
        scores = [sum(model.explain(rows, item, earlier).values()) for earlier in seen]
        losses.append(item_loss(scores, gold, 0.4, 1.0))
    assert_allclose(model.loss_curve_, [np.mean(losses)], rtol=1e-5)


def test_a_reply_moves_its_row_and_joins_no_threads():
    lines = [("ann", "wifi down"), ("bob", "disk full"), ("eve", "ann: reboot")]
    rows = [{"speaker": speaker, "text": text} for speaker, text in lines]
    model = LeftLinkClusterer(pair_features=pairs.chat_features(), random_state=0)
    model.fit(rows * 8, [0, 1, 0] * 8, np.arange(24) // 3)
    assert_array_equal(model.cluster(rows), [0, 1, 0])
    assert_array_equal(model.partial_fit(rows, known_pairs=[(1, 2, True)]).labels_, [0, 1, 1])


@pytest.mark.parametrize("grouped", [False, True])
def test_answers_alone_teach_which_column_is_noise(grouped):
    def table(seed):
        rng = np.random.default_rng(seed)
        y = np.arange(300) // 10 + rng.integers(3, size=300)
        return np.c_[y, rng.integers(3, size=(300, 3))], y

    (X, y), (X_new, y_new) = table(0), table(1)
    model = LeftLinkClusterer(pair_features=[pairs.Same(k) for k in range(4)], window=20)
    groups = np.zeros(300) if grouped else None
    scores = []
    for n in (0, 3, 280):
        model.fit(X, groups=groups, known_pairs=draw(y, n, np.random.default_rng(0)))
        scores.append(adjusted_rand_score(y_new, model.cluster(X_new)))
    assert scores[0] - 0.01 < scores[1]
    assert scores[0] + 0.1 < scores[2]
