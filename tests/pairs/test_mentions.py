import pickle

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer

from sklearn_sglove import LeftLinkClusterer, pairs
from sklearn_sglove._tables import MISSING
from sklearn_sglove.pairs._mentions import _english as english
from sklearn_sglove.pairs._mentions._features import _compare_words
from tests.pairs.common import extend, fit, load, short_names

ROLES = "sentence", "start", "end", "entity_type", "kind", "quote", "before", "after"
COLUMNS = {role: role for role in ROLES}
TEXTS = ["I", "you", "he", "her", "Mr. Tom Gray", "Gray", "his old wife", "the wife", "", None, "."]


def mentions(n_rows, seed):
    rng = np.random.default_rng(seed)
    picks = rng.integers(len(TEXTS), size=n_rows)
    rows = [
        {
            "text": TEXTS[pick],
            "sentence": row // 4,
            "start": 2 * row,
            "end": 2 * row + int(rng.integers(1, 8)) if rng.random() < 0.9 else None,
            "entity_type": ["PER", "LOC", None][rng.integers(3)],
            "kind": ["PROP", "NOM", None][rng.integers(3)],
            "quote": row // 5 if rng.random() < 0.5 else None,
            "before": ["said", ",", None][rng.integers(3)],
            "after": ["cried", ".", "'s", "walked"][rng.integers(4)],
        }
        for row, pick in enumerate(picks)
    ]
    return rows, picks // 2


def fitted(rows, *text, **columns):
    return fit(pairs.mention_features(*text, **columns), rows)


@pytest.mark.parametrize(
    ("text", "head", "form", "gender"),
    [
        ("Mrs. Long", "long", "name", "female"),
        ("a young man of large fortune", "man", "a", "male"),
        ("the king\u2019s daughter", "daughter", "possessed", "female"),
        ("the girl sitting there", "girl", "the", "female"),
        ("a tall, thin policeman", "policeman", "a", "male"),
        ("these houses", "houses", "this", "plural"),
        ("Tom and Ann", "ann", "name", "plural"),
        ("Herself", "herself", "she", "female"),
        ("", "", "bare", "unknown"),
    ],
)
def test_parse(text, head, form, gender):
    found = english.parse_mention(text, None)
    assert found.head == head
    assert (english.FORMS[found.form], english.GENDERS[found.gender]) == (form, gender)


def test_values_under_the_users_column_names():
    spans = [("Mr. Gray", 0, 2), ("his wife", 3, 5), ("his", 3, 4), ("Mrs. Gray", 6, 8)]
    rows = [dict(zip("wab", span, strict=True)) for span in spans]
    features = fitted(rows, "w", start="a", end="b")
    values = load(features, rows).compare(np.array([2, 2, 3]), np.array([0, 1, 0]))
    found = dict(zip(short_names(features), values.tolist(), strict=True))
    assert found["same_gender"] == [1, 0, 0]
    assert found["inside_antecedent"] == [0, 1, 0]
    assert found["item(nested)"] == [1, 1, 0]
    assert found["same_name_head"] == found["other_title"] == [0, 0, 1]
    assert found["mentions_between"] == pytest.approx(0.4 * np.log([2, 1, 3]))


def test_compare_words_against_sets():
    rng = np.random.default_rng(0)
    lists = [rng.permutation(6)[: rng.integers(5)].tolist() for _ in range(12)]
    words = np.array([row + [MISSING] * (4 - len(row)) for row in lists])
    items, antecedents = np.tril_indices(12, -1)
    out = np.empty((5, len(items)), dtype=np.int8)
    _compare_words(words, items, antecedents, out)
    for found, i, j in zip(out.T.tolist(), items, antecedents, strict=True):
        a, b = lists[i], lists[j]
        heads = [len({*a[:1]} & {*b}), len({*b[:1]} & {*a})]
        assert found == [len({*a} & {*b}), len(a), len(b), *heads]


@pytest.mark.parametrize("seed", range(3))
def test_features_use_only_the_past_however_rows_arrive(seed):
    rows, future = mentions(30, seed)[0], mentions(10, seed + 10)[0]
    features, links = fitted(rows, **COLUMNS), np.tril_indices(30, -1)
    expected = load(features, rows).compare(*links)
    assert np.isfinite(expected).all()
    for chunks in [rows + future], [rows[:7], rows[7:], future], [[row] for row in rows]:
        assert np.array_equal(load(features, *chunks).compare(*links), expected)


def test_a_predicted_row_is_seen_as_the_very_next():
    rows, _ = mentions(30, 0)
    features, earlier = fitted(rows, **COLUMNS), np.arange(20)
    store = load(features, rows[:20])
    store = extend(store, rows[20:], detached=True)
    for item in range(20, 30):
        alone = load(features, rows[:20], [rows[item]])
        expected = alone.compare(np.full(20, 20), earlier)
        assert np.array_equal(store.compare(np.full(20, item), earlier), expected)


def test_a_pickled_stream_of_dicts_equals_cluster():
    rows, y = mentions(90, 0)
    features = pairs.mention_features(**COLUMNS, transformer=CountVectorizer())
    model = LeftLinkClusterer(pair_features=features, window=8, random_state=0).fit(rows, y)
    stream, labels = model.stream(), []
    for row in rows:
        labels.extend(stream.add([row]))
        stream = pickle.loads(pickle.dumps(stream))
    assert 1 < len(set(labels)) < len(rows)
    assert labels == model.cluster(rows).tolist()


def test_bad_columns():
    with pytest.raises(ValueError, match="both `start` and `end`"):
        pairs.mention_features(start="start")
    with pytest.raises(ValueError, match="words"):
        fitted(mentions(5, 0)[0], "words")
