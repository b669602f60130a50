"""Making a running stream obey answers, and finding those that contradict each other."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sklearn_sglove import LeftLinkClusterer, pairs
from sklearn_sglove.linking._stream._answers import (
    Answers,
    find_contradiction,
    relabel_with_answers,
)

YES, NO = True, False


@pytest.fixture(scope="module")
def model():
    model = LeftLinkClusterer(pair_features=[pairs.Same("key")], cannot_link=[pairs.Same("source")])
    return model.fit([{"key": 1, "source": "a"}] * 2)


def stream_of(model, labels, sources=""):
    stream = model.stream()
    sources = sources.ljust(len(labels))
    stream.add([{"key": 1, "source": source.strip()} for source in sources], labels)
    return stream


def obey(stream, triples, pinned=(), n_new=0):
    is_pinned = np.isin(np.arange(stream.n_rows), pinned)
    stream._state = relabel_with_answers(
        stream._state,
        stream._engine.cannot_link,
        Answers.from_triples(triples),
        is_pinned,
        stream.n_rows - n_new,
    )
    return stream.labels.tolist()


@pytest.mark.parametrize(
    ("triples", "options", "expected"),
    [
        ([], {}, [0, 0, 0, 1, 1, 1]),
        ([(0, 1, YES), (0, 3, NO)], {}, [0, 0, 0, 1, 1, 1]),
        ([(1, 0, NO)], {}, [0, 2, 0, 1, 1, 1]),
        ([(0, 1, NO)], {"pinned": [1]}, [2, 0, 0, 1, 1, 1]),
        ([(0, 1, NO), (1, 2, YES)], {}, [0, 2, 2, 1, 1, 1]),
        ([(2, 5, YES)], {}, [0, 0, 0, 0, 0, 0]),
        ([(2, 5, YES)], {"pinned": [3]}, [1, 1, 1, 1, 1, 1]),
        ([(2, 5, YES)], {"n_new": 1}, [0, 0, 0, 1, 1, 0]),
        ([(2, 5, YES)], {"pinned": [0, 3]}, [0, 0, 0, 1, 1, 0]),
        ([(2, 5, YES)], {"pinned": [0, 5]}, [0, 0, 1, 1, 1, 1]),
        ([(2, 5, YES), (1, 4, NO)], {}, [0, 0, 0, 1, 1, 0]),
        ([(2, 5, YES), (0, 2, NO)], {}, [0, 0, 1, 1, 1, 1]),
    ],
)
def test_few_labels_change(model, triples, options, expected):
    assert obey(stream_of(model, [0, 0, 0, 1, 1, 1]), triples, **options) == expected


@pytest.mark.parametrize(
    ("sources", "expected"),
    [
        ("abcdef", [0, 0, 0, 0, 0, 0]),
        ("aabccd", [0, 0, 0, 0, 0, 0]),
        ("abcaef", [0, 0, 0, 1, 1, 0]),
        ("abcdea", [2, 0, 0, 0, 0, 0]),
        ("abcbea", [2, 0, 0, 1, 1, 0]),
        ("abcdec", [0, 0, 0, 0, 0, 0]),
    ],
)
def test_only_a_true_pair_brings_two_rows_of_one_source_together(model, sources, expected):
    assert obey(stream_of(model, [0, 0, 0, 1, 1, 1], sources), [(2, 5, YES)]) == expected


def test_the_label_of_a_merged_cluster_means_the_one_that_stays(model):
    stream = stream_of(model, [0, 1, 2])
    assert obey(stream, [(0, 1, YES)]) == [0, 0, 2]
    assert stream.relabel(2, 1) == 0


@pytest.mark.parametrize("seed", range(20))
def test_any_answers_that_agree_hold_and_move_no_pinned_or_other_row(model, seed):
    rng = np.random.default_rng(seed)
    before, world = rng.integers(12, size=40), rng.integers(5, size=40)
    pinned = [row for row in range(40) if before[row] == world[row]]
    stream = stream_of(model, before, "".join(rng.choice(list("abcdef  "), 40)))
    triples = [(a, b, world[a] == world[b]) for a, b in rng.choice(25, (seed + 1, 2)) if a != b]
    after = np.array(obey(stream, triples, pinned, n_new=seed))
    assert all((after[a] == after[b]) == same for a, b, same in triples)
    stays = ~np.isin(before, [before[row] for triple in triples for row in triple[:2]])
    stays[pinned] = True
    assert_array_equal(after[stays], before[stays])
    assert_array_equal(obey(stream, triples, pinned), after)


@pytest.mark.parametrize(
    ("triples", "message"),
    [([(0, 2, NO), (0, 1, YES)], "Answer 1 contradicts"), ([(0, 3, YES)], "has been removed")],
)
def test_answers_that_cannot_hold_change_nothing(model, triples, message):
    stream = stream_of(model, [0, 1, 0, 1])
    stream.remove(3)
    before = pickle.dumps(stream)
    with pytest.raises(ValueError, match=message):
        obey(stream, triples, pinned=[0, 1])
    assert pickle.dumps(stream) == before


@pytest.mark.parametrize(
    ("triples", "ids", "expected"),
    [
        ([], [0, 1, -1, -1], None),
        ([(0, 2, YES), (1, 3, YES), (2, 3, NO)], [0, 1, -1, -1], None),
        ([(0, 1, YES), (0, 2, NO), (1, 2, YES)], [-1] * 4, 1),
        ([(0, 3, NO)], [7, -1, -1, 7], 0),
        ([(0, 2, YES), (1, 2, YES), (0, 3, YES), (0, 1, NO)], [0, 1, -1, 0], 1),
    ],
)
def test_a_contradiction_is_named(triples, ids, expected):
    assert find_contradiction(Answers.from_triples(triples), np.array(ids)) == expected
