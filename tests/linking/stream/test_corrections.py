"""Merging, moving and removing rows, and asking a stream where a row would go."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_sglove import LeftLinkClusterer, RecordLinker, pairs
from sklearn_sglove._tables import key_of
from sklearn_sglove.linking import ClusterStream

KEYS = {"pair_features": [pairs.Same("a"), pairs.Same("b")]}


def by_keys(**options):
    """Return a model in which a link scores 1 for `a`, 2 for `b`, 4 for both, and else -1."""
    model = LeftLinkClusterer(**KEYS, gamma=0, **options)
    model.fit([{"a": 1, "b": 1, "source": 1}] * 2, [0, 0])
    model.coef_, model.intercept_ = np.array([2.0, 0, 3, 0]), -1.0
    return model


class Reference:
    """A stream as a list of rows and a list of labels."""

    def __init__(self, first_label, cap, has_veto):
        self.rows, self.labels, self.next = [], [], first_label
        self.cap, self.has_veto = cap, has_veto

    def new_label(self):
        self.next += 1
        return self.next - 1

    def add(self, row):
        held = [j for j, label in enumerate(self.labels) if label >= 0]
        forbidden = {self.labels[j] for j in held if self.rows[j]["source"] == row["source"]}
        scores = {}
        for key, weight in ("a", 2), ("b", 3):
            for j in [j for j in held if self.rows[j][key] == row[key]][-self.cap :]:
                both = all(self.rows[j][each] == row[each] for each in "ab")
                if not (self.has_veto and self.labels[j] in forbidden):
                    scores[j] = 5 if both else weight
        best = {self.labels[j] for j in scores if scores[j] == max(scores.values())}
        # Of equal clusters, the one with the most recent member among those compared wins.
        compared = held if self.cap > 99 else scores
        latest = max((j for j in compared if self.labels[j] in best), default=None)
        self.rows.append(row)
        self.labels.append(self.new_label() if latest is None else self.labels[latest])
        return self.labels[-1]

    def set(self, positions, label):
        for position in positions:
            self.labels[position] = label


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("has_veto", [False, True])
@pytest.mark.parametrize("cap", [2, 1000])
def test_random_changes_and_saves_agree_with_a_plain_reference(seed, has_veto, cap, tmp_path):
    options = {"cannot_link": [pairs.Same("source")]} if has_veto else {}
    if cap < 1000:
        options |= {"candidates": KEYS["pair_features"], "max_candidates": cap}
    rng, stream = np.random.default_rng(seed), by_keys(**options).stream(first_label=50)
    reference, issued = Reference(50, cap, has_veto), set()
    for _ in range(120):
        held = [j for j, label in enumerate(reference.labels) if label >= 0]
        action = rng.choice(["add", "add", "merge", "relabel", "split", "remove", "save"])
        if action == "add" or len(held) < 3:
            cells = rng.integers([14, 14, 9], size=(rng.integers(1, 4), 3)).tolist()
            rows = [dict(zip(["a", "b", "source"], each, strict=True)) for each in cells]
            assert stream.add(rows).tolist() == list(map(reference.add, rows))
            continue
        some = rng.choice(held, rng.integers(1, 3), replace=False)
        keep, other = (reference.labels[j] for j in rng.choice(held, 2))
        if action == "merge":
            stream.merge(keep, other)
            reference.set([j for j in held if reference.labels[j] == other], keep)
        elif action == "relabel":
            reference.set(some, stream.relabel(some, keep))
        elif action == "split":
            label = stream.relabel(some)
            assert label == reference.new_label()
            assert label not in issued
            reference.set(some, label)
        elif action == "remove":
            stream.remove(some)
            reference.set(some, -1)
        else:
            stream.save(tmp_path / "stream")
            stream = ClusterStream.load(tmp_path / "stream")
        issued |= set(reference.labels)
        assert stream.labels.tolist() == reference.labels


def people(seed, n=60):
    rng = np.random.default_rng(seed)
    names = ["".join(rng.choice(list("abcdefgh"), 7)) for _ in range(n // 3)]
    return [
        {
            "speaker": names[k][: rng.choice([6, 7])],
            "text": f"{names[rng.integers(len(names))]}: {names[k][::-1]} is {k % 4}",
            "code": 1000 + k % 7,
            "tags": [names[k], "x"],
        }
        for k in rng.integers(len(names), size=n).tolist()
    ]


MODELS = {
    "records": RecordLinker(n_candidates=2),
    "auto": LeftLinkClusterer(candidates=[pairs.Same("code")], max_candidates=2),
    "chat": LeftLinkClusterer(
        pair_features=[*pairs.chat_features(), pairs.Latest("code")], window=9
    ),
    "mentions": LeftLinkClusterer(pair_features=pairs.mention_features("speaker")),
}


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    rows = people(0)
    return (
        MODELS[request.param].set_params(random_state=0).fit(rows, [row["tags"][0] for row in rows])
    )


def test_a_stream_goes_on_the_same_after_a_removal_whether_or_not_it_was_saved(model):
    rows, stream, rng = people(1), model.stream(), np.random.default_rng(0)
    for part in np.array_split(rng.integers(len(rows), size=150), 10):
        saved, new = pickle.loads(pickle.dumps(stream)), [rows[k] for k in part]
        assert stream.match(new) == saved.match(new)
        assert_array_equal(stream.add(new, return_links=True), saved.add(new, return_links=True))
        stream.remove(rng.choice(stream.n_rows, 6))


def test_a_saved_stream_holds_nothing_of_a_removed_row(model, tmp_path):
    rows, files = people(1, 8), []
    for secret in "quux", "zwyzzle":
        stream = model.stream()
        stream.add(rows[:4], labels=range(4))
        row = {"speaker": secret, "text": f"{secret}ish", "code": len(secret), "tags": [secret]}
        stream.add(row, labels=[f"{secret}@example.org"])
        before = pickle.dumps(stream)
        stream.remove(4)
        stream.save(tmp_path / "stream")
        forms = [secret.encode(), secret.encode("utf-16-le"), np.int64(key_of(secret)).tobytes()]
        assert any(form in before for form in forms[1:])
        files.append((tmp_path / "stream").read_bytes())
        assert not any(form in files[-1] + pickle.dumps(stream) for form in forms)
        assert stream.cluster_names == {}
    assert files[0] == files[1]


def test_match_agrees_with_peek_and_sums_to_one(model):
    rows, stream = people(1), model.stream()
    assert stream.match(rows[:2]) == [[(-1, 1.0)]] * 2
    stream.add(rows[:30])
    found = stream.match(rows[30:], topn=100)
    assert [each[0][0] for each in found] == stream.peek(rows[30:]).tolist()
    assert_allclose([sum(p for _, p in each) for each in found], 1)
    assert stream.match(rows[30:], topn=2) == [each[:2] for each in found]
    assert (stream.n_rows, stream.match([])) == (30, [])


def row(a, b, source=None):
    return {"a": a, "b": b, "source": source}


def test_match_leaves_out_a_forbidden_cluster_and_explain_gives_the_score():
    stream = by_keys(cannot_link=[pairs.Same("source")]).stream()
    stream.add([row(1, 1, "x"), row(2, 2, "y")])
    ((first, second),) = stream.match(row(1, 2, "y"))
    assert (first[0], second[0]) == (0, -1)
    assert first[1] / second[1] == pytest.approx(np.e)
    parts = stream.explain(row(1, 2), 1)
    assert (next(iter(parts)), sum(parts.values())) == ("same-2__same(b)", 2)


def test_a_row_that_fits_two_clusters_suggests_their_merge():
    stream = by_keys(cannot_link=[pairs.Same("source")]).stream()
    stream.add([row(1, 1), row(2, 2), row(3, 3, "x"), row(4, 4, "x")])
    assert stream.suggest_merges() == []
    stream.add([row(1, 2), row(3, 4)])
    ((low, high, probability),) = pickle.loads(pickle.dumps(stream)).suggest_merges()
    assert (low, high) == (0, 1)
    assert probability == pytest.approx(1 / (1 + np.exp(-1)) / (1 + np.exp(-2)), abs=1e-6)
    for undo in lambda s: s.merge(0, 1), lambda s: s.remove(4), lambda s: s.relabel(4):
        copy = pickle.loads(pickle.dumps(stream))
        undo(copy)
        assert copy.suggest_merges() == []


def test_a_retired_label_or_its_name_means_the_cluster_that_was_kept():
    stream = by_keys().stream()
    stream.add([row(k, k) for k in range(3)], labels=["x", "y", "z"])
    stream.merge("y", "z")
    stream.merge(0, 1)
    stream = pickle.loads(pickle.dumps(stream))
    assert stream.add([row(7, 7), row(8, 8)], labels=["z", None]).tolist() == [0, 3]
    assert stream.relabel(4, 2) == 0
    assert stream.relabel([0, 1], "new") == 4
    assert stream.labels.tolist() == [4, 4, 0, 0, 0]


def test_rows_that_a_window_has_freed_have_no_label():
    stream = by_keys(window=2).stream()
    stream.add([row(k, k) for k in range(6)])
    assert stream.labels.tolist() == [-1, -1, -1, -1, 4, 5]
    stream.remove([0, 5])
    stream.merge(1, 4)
    assert stream.labels.tolist() == [-1, -1, -1, -1, 1, -1]
    with pytest.raises(ValueError, match="left the window"):
        stream.relabel(0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: s.merge(0, 9), "no cluster 9"),
        (lambda s: s.merge("x", 0), "no cluster 'x'"),
        (lambda s: s.merge(0, 2), "no cluster 2"),
        (lambda s: s.relabel([0, 3]), "no row 3"),
        (lambda s: s.relabel([0, 2]), "Row 2 has been removed"),
        (lambda s: s.relabel([]), "at least one row"),
        (lambda s: s.relabel(0, -1), "not a label"),
        (lambda s: s.remove([0, -1]), "no row -1"),
        (lambda s: s.remove([True, False, False]), "flatnonzero"),
        (lambda s: s.remove("0"), "integers"),
        (lambda s: s.explain(row(1, 1), 2), "has been removed"),
        (lambda s: s.explain([row(1, 1)] * 2, 0), "one row"),
        (lambda s: s.match(row(1, 1), topn=0), "topn"),
    ],
)
def test_a_bad_call_is_named_and_changes_nothing(call, message):
    stream = by_keys().stream()
    stream.add([row(k, k) for k in range(3)])
    stream.remove(2)
    before = pickle.dumps(stream)
    with pytest.raises((ValueError, TypeError), match=message):
        call(stream)
    assert pickle.dumps(stream) == before


@pytest.mark.parametrize("is_saved", [False, True])
@pytest.mark.parametrize("how", ["merge", "relabel"])
def test_an_id_is_erased_with_the_last_row_that_had_it(how, is_saved):
    stream = by_keys().stream()
    stream.add([{"a": k, "b": k} for k in range(3)], ["ann@x", "ann@x", "bo@x"])
    stream.merge("bo@x", "ann@x") if how == "merge" else stream.relabel([0, 1], "bo@x")
    stream = pickle.loads(pickle.dumps(stream)) if is_saved else stream
    stream.remove([0])
    assert set(stream.cluster_names.values()) == {"ann@x", "bo@x"}
    stream.remove([1])
    assert list(stream.cluster_names.values()) == ["bo@x"]
    assert b"ann@x" not in pickle.dumps(stream)


def test_an_id_lands_silently_on_an_issued_label_only_where_the_row_fits():
    stream, rows = by_keys().stream(), [{"a": k, "b": k} for k in range(5)]
    stream.add(rows[:3])
    stream.add(rows[:1], [0])
    stream.add(rows[3:4], [0])
    stream.merge(1, 2)
    with pytest.warns(UserWarning, match="had issued to a cluster that the row does not seem"):
        stream.add(rows[4:], [2])
    assert stream.labels.tolist() == [0, 1, 1, 0, 0, 1]
