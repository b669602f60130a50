import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from sklearn_sglove import LeftLinkClusterer, pairs
from tests.pairs.chat.common import chat, compute, fitted, last_pair, said
from tests.pairs.common import short_names

HISTORY_ROWS = 300


def test_relations_equal_a_plain_reference():
    rows, called = chat(70)
    who = [row["speaker"] for row in rows]
    to = [user if user in who[:i] and who[i] else None for i, user in enumerate(called)]
    reference = {
        "same_speaker": lambda i, j: who[i] == who[j],
        "own_latest": lambda i, j: who[i] == who[j] and who[i] not in who[j + 1 : i],
        "own_second_latest": lambda i, j: who[i] == who[j] and who[j + 1 : i].count(who[i]) == 1,
        "by_addressee": lambda i, j: to[i] == who[j],
        "to_speaker": lambda i, j: to[j] == who[i],
        "to_speaker_latest": lambda i, j: to[j] == who[i] and who[i] not in to[j + 1 : i],
        "its_speakers_latest": lambda i, j: who[j] not in who[j + 1 : i],
        "speaker_spoke_since": lambda i, j: who[i] in who[j + 1 : i],
        "speaker_called_it": lambda i, j: (who[i], who[j]) in zip(who[:i], to, strict=False),
        "it_called_speaker": lambda i, j: (who[j], who[i]) in zip(who[:i], to, strict=False),
        "was_answered": lambda i, j: any(
            to[k] == who[j] and who[j] not in who[j + 1 : k] for k in range(j + 1, i)
        ),
    }
    couples = [(i, j) for i in range(len(rows)) for j in range(i) if who[i] and who[j]]
    features = fitted(rows)
    found = dict(
        zip(short_names(features), compute(features, rows, *np.array(couples).T), strict=True)
    )
    for name, holds in reference.items():
        expected = [holds(i, j) for i, j in couples]
        assert any(expected)
        values = found[f"open*{name}"] + found[f"directed*{name}"]
        np.testing.assert_array_equal(values, expected, err_msg=name)


@pytest.mark.parametrize(
    ("name", "text", "is_addressed"),
    [
        ("Annabel", "ANNABEL: hi", True),
        ("Annabel", "@annabel hi", True),
        ("Annabel", "ann, hi", True),
        ("Annabel", "annable: hi", True),
        ("Annabel", "thanks, annabel!", True),
        ("_ann_", "!wifi | ann", True),
        ("Ann Lee", "@Ann hi", True),
        ("Жанна", "жанна: да", True),
        ("Annabel", "an: hi", False),
        ("Annabel", "error: no such file", False),
        ("the", "where is the file", False),
        ("the", "the: hi", True),
        ("Annabel", None, False),
    ],
)
def test_addressing(name, text, is_addressed):
    assert ("directed*by_addressee" in last_pair(said((name, "a"), ("bob", text)))) == is_addressed


def test_a_given_addressee_wins_and_the_text_fills_in():
    rows = said(("ann", "a"), ("eve", "b"), ("bob", "eve: c"))
    for given, antecedent in [("Ann", 0), (None, 1)]:
        rows = [row | {"to": given} for row in rows]
        assert "directed*by_addressee" in last_pair(rows, antecedent, addressee="to")


def test_history_has_a_limit():
    for gap, is_addressed in [(HISTORY_ROWS - 1, True), (HISTORY_ROWS, False)]:
        rows = said(("ann", "a"), *[(None, "joined")] * gap, ("bob", "ann: b"))
        assert ("directed*by_addressee" in last_pair(rows)) == is_addressed


def test_cues_words_and_events():
    found = last_pair(said(("ann", "!wifi drivers"), ("helpbot", "Drivers? Wifi")))
    assert {"bot_after_latest_command", "item(question)", "antecedent(command)"} <= set(found)
    assert found["cosine"] == pytest.approx(1)
    assert last_pair(said(("ann", "a"), (None, "a"))) == {"server": 1}
    assert last_pair(said((None, "a"), ("ann", "a"))) == {"antecedent_server": 1}


def test_the_unit_of_time_does_not_matter():
    rows = pd.DataFrame(chat(40)[0])
    dated = rows.assign(time=pd.to_datetime(rows["time"], unit="m"))
    couples = np.tril_indices(40, -1)
    a, b = (compute(fitted(table, time="time"), table, *couples) for table in (rows, dated))
    np.testing.assert_allclose(a, b, rtol=1e-6)
    untimed = compute(fitted(rows), rows, *couples)
    assert not np.allclose(a[: len(untimed)], untimed)


def refuse_negative_times(items, antecedents):
    if (items["time"] < 0).any():
        raise RuntimeError("negative")
    return np.zeros(len(items["time"]))


@pytest.fixture(scope="module")
def model():
    rows, called = chat(60, seed=1)
    threads = [user or row["speaker"] for row, user in zip(rows, called, strict=True)]
    features = [
        *pairs.chat_features(time="time"),
        pairs.Function(refuse_negative_times, columns="time"),
    ]
    return LeftLinkClusterer(pair_features=features, window=4, max_iter=2, random_state=0).fit(
        rows, threads
    )


@pytest.mark.parametrize("seed", range(3))
def test_no_later_row_changes_an_earlier_one(model, seed):
    rows, end = chat(40, seed, n_users=20)[0], 10 * seed + 5
    changed = rows[:end] + chat(20, seed + 10, n_users=20)[0]
    features, couples = fitted(rows, time="time"), np.tril_indices(end, -1)
    for other in changed, rows[:end]:
        np.testing.assert_array_equal(
            compute(features, other, *couples), compute(features, rows, *couples)
        )
        np.testing.assert_array_equal(model.cluster(other)[:end], model.cluster(rows)[:end])


@pytest.mark.parametrize("largest", [1, 90])
def test_a_stream_does_not_depend_on_how_it_is_fed(model, largest):
    # With many users, some are last seen near the end of the history.
    rows = chat(HISTORY_ROWS + 150, n_users=150)[0]
    whole = model.stream().add(rows, return_links=True)
    np.testing.assert_array_equal(whole.labels, model.cluster(rows))
    rng, stream, parts = np.random.default_rng(0), model.stream(), []
    while stream.n_rows < len(rows):
        if rng.random() < 0.03 * largest:
            stream.peek(rows[:3])
            # This fails after the rows have been written to the stores.
            with pytest.raises(RuntimeError, match="negative"):
                stream.add([row | {"time": -1} for row in rows[:3]])
            stream = pickle.loads(pickle.dumps(stream))
        chunk = rows[stream.n_rows :][: rng.integers(largest) + 1]
        parts.append(stream.add(chunk, return_links=True))
    for expected, found in zip(whole, zip(*parts, strict=True), strict=True):
        np.testing.assert_array_equal(np.concatenate(found), expected)


def test_peeked_rows_do_not_see_each_other(model):
    rows, stream = chat(40)[0], model.stream()
    stream.add(rows[:25])
    peeked = stream.peek(rows[25:], return_links=True)
    for row, probability in zip(rows[25:], peeked[2], strict=True):
        assert pickle.loads(pickle.dumps(stream)).add(row, return_links=True)[2] == probability


def test_memory_is_bounded(model):
    stream, sizes = model.stream(), []
    for start in range(0, 3 * HISTORY_ROWS, HISTORY_ROWS):
        stream.add(
            [{"speaker": f"u{start + n}", "text": "a", "time": n} for n in range(HISTORY_ROWS)]
        )
        sizes.append(len(pickle.dumps(stream)))
    assert sizes[2] <= sizes[1] + 16


def test_transformer_adds_a_similarity():
    found = last_pair(said(("ann", "wifi"), ("bob", "wifi")), transformer=TfidfVectorizer())
    assert found["cosine(text)"] == pytest.approx(1)


def test_bad_columns():
    with pytest.raises(ValueError, match="nick"):
        fitted(said(("ann", "a")), speaker="nick")
    with pytest.raises(ValueError, match="numbers or times"):
        fitted(said(("ann", "a")), time="text")


def test_messages_that_are_newest_first_warn_at_the_line_of_the_call(model):
    with pytest.warns(UserWarning, match="newest first") as caught:
        model.stream().add(chat(20)[0][::-1])
    assert {warning.filename for warning in caught} == {__file__}


@pytest.mark.parametrize("unit", [1, 1000, 10**9])
def test_real_times_tell_seconds_from_days(unit):
    rows = said(("ann", "a"), ("bob", "b"), ("ann", "c"))
    times = [1_700_000_000, 1_700_090_000, 1_700_090_130]
    found = last_pair(
        [r | {"time": t * unit} for r, t in zip(rows, times, strict=True)], time="time"
    )
    longer = [name for name in found if name.startswith(("apart", "silence"))]
    assert longer[5:] == ["apart>1d", "silence>20s", "silence>2min"]
    assert "real_times" not in last_pair([row | {"time": 5} for row in rows], time="time")
