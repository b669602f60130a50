import datetime as dt
import pickle
import re
from importlib.resources import files

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_sglove import load_chat_model, metrics
from sklearn_sglove.datasets import load_irc

from ...pairs.chat.common import chat
from ...records import partition

CHAT = [
    ("U1", "does anyone know why my wifi keeps dropping?", "2024-03-15 10:00"),
    ("U2", "how can I resize a partition?", "2024-03-15 10:00"),
    ("U3", "<@U1> which card do you have?", "2024-03-15 10:01"),
    ("U4", "<@U2> use gparted, from a live disk", "2024-03-15 10:01"),
    ("U1", "<@U3> an intel one", "2024-03-15 10:01"),
    ("U2", "<@U4> thanks", "2024-03-15 10:03"),
]
THREADS = [0, 1, 0, 1, 0, 1]
FOLDER = files("sklearn_sglove.linking._left_link._models")
ROWS = [
    {"speaker": speaker, "text": text, "time": dt.datetime.fromisoformat(time)}
    for speaker, text, time in CHAT
]


@pytest.mark.parametrize("make", [list, pd.DataFrame, pl.DataFrame, pa.Table.from_pylist])
@pytest.mark.parametrize(
    "time",
    [
        lambda time: {"time": time},
        lambda time: {"time": time.replace(tzinfo=dt.UTC)},
        lambda time: {"time": f"{time.isoformat()}Z"},
        lambda time: {"time": time.minute, "other": 1},
        lambda time: {},
    ],
)
def test_any_table_and_any_time(make, time):
    rows = [{"speaker": row["speaker"], "text": row["text"], **time(row["time"])} for row in ROWS]
    assert load_chat_model().cluster(make(rows)).tolist() == THREADS


def test_speakers_may_be_large_integers():
    start = 8035111022467891
    rows = [
        {"speaker": int(user.replace("U", f"{start}0")), "text": text.replace("@U", f"@{start}0")}
        for user, text, _ in CHAT
    ]
    assert load_chat_model().cluster(pd.DataFrame(rows)).tolist() == THREADS


def test_streams_and_groups():
    model = load_chat_model()
    stream = model.stream()
    assert [stream.add(row)[0] for row in ROWS] == THREADS
    found = model.predict(ROWS * 2, groups=["a"] * 6 + ["b"] * 6)
    assert found.tolist() == THREADS + [2 + thread for thread in THREADS]


def test_it_learns_further_and_the_next_one_is_fresh():
    model = load_chat_model()
    assert model.partial_fit(ROWS, THREADS).cluster(ROWS).tolist() == THREADS
    for _ in range(30):
        model.partial_fit(ROWS * 20, [0] * 120, groups=np.arange(120) // 6)
    assert model.cluster(ROWS).tolist() == [0] * 6
    assert load_chat_model().cluster(ROWS).tolist() == THREADS


def test_the_file_is_small_holds_no_rows_and_has_its_credit():
    assert len((FOLDER / "chat.sglove").read_bytes()) < 600_000
    model = load_chat_model()
    assert len(model.labels_) == 0
    with pytest.raises(ValueError, match="keeps none"):
        model.questions()
    assert "CC BY 4.0" in (FOLDER / "NOTICE.txt").read_text()


def test_the_file_holds_no_name_and_no_message(public_data):
    path = public_data("irc-disentanglement")
    splits = "train", "dev", "test", "new-domains"
    logs = [load_irc(path, split=split, n_context=None).data for split in splits]
    names = {name.casefold() for data in logs for name in data["speaker"].dropna()}
    feature = load_chat_model()._fitted.features.features[0]
    reader = feature._reader
    words = {*feature.vocabulary, *reader._words, *reader._stems, *reader._ordinary}
    assert len(words) > 1000
    assert not words & (names | {name.strip("_") for name in names})
    # A message of several words would show as a string with a space in it.
    assert not re.search(rb'"[a-z\']+( [a-z\']+)+[?.!]?"', (FOLDER / "chat.sglove").read_bytes())


@pytest.mark.compiled
def test_it_threads_the_development_logs(public_data):
    irc = load_irc(public_data("irc-disentanglement"), split="dev", n_context=300)
    logs = irc.data["log"]
    labels = load_chat_model().predict(irc.data, groups=logs)
    assert metrics.variation_of_information_score(irc.target, labels, groups=logs) > 0.925


TALK = [
    ("ann", "does anyone know why my export stops halfway?"),
    ("bob", "it may be the size of the file"),
    ("ann", "it is about two gigabytes"),
    ("bob", "try splitting it"),
    ("ann", "that did it, thanks"),
]


def timed(lines, start="2024-03-01 10:00", step="50s"):
    times = pd.date_range(start, periods=len(lines), freq=step)
    return [
        {"speaker": s, "text": t, "time": time} for (s, t), time in zip(lines, times, strict=True)
    ]


def test_two_people_need_not_name_each_other():
    for rows in timed(TALK), [{"speaker": speaker, "text": text} for speaker, text in TALK]:
        assert load_chat_model().cluster(rows).tolist() == [0] * 5


def test_a_prompt_reply_may_itself_be_a_question():
    talk = [TALK[0], ("bob", "how large is the file?"), ("ann", "about two gigabytes"), *TALK[3:]]
    assert load_chat_model().cluster(timed(talk)).tolist() == [0] * 5


def test_one_late_message_does_not_reverse_those_of_the_same_minute():
    rows = [{"speaker": line[0], "text": line[1], "time": 5} for line in CHAT]
    late = {"speaker": "kim", "text": "good morning", "time": 4}
    model = load_chat_model()
    expected = model.cluster([late, *rows])
    assert partition(model.cluster([*rows, late])) == partition([*expected[1:], expected[0]])


@pytest.mark.parametrize(
    "form", [lambda time: time, pd.Timestamp.timestamp, lambda t: t.value // 10**6]
)
def test_weeks_of_silence_end_a_thread(form):
    rows = timed(TALK) + timed([("ann", "the kitchen is closed on monday")], "2024-03-25")
    labels = load_chat_model().cluster([row | {"time": form(row["time"])} for row in rows])
    assert labels.tolist() == [0] * 5 + [1]


@pytest.mark.parametrize("order", [[5, 4, 3, 2, 1, 0], [2, 5, 0, 4, 1, 3]])
def test_a_table_is_threaded_in_the_order_of_its_times(order):
    rows, model = timed([line[:2] for line in CHAT]), load_chat_model()
    mixed, expected = [rows[k] for k in order], partition(np.take(THREADS, order))
    assert model.cluster(mixed).tolist() == expected
    assert partition(model.predict(mixed, groups=[0] * 6)) == expected
    assert partition(clone(model).fit_predict(mixed)) == expected
    assert (model.links(mixed) != model.links(rows)[order][:, order]).nnz == 0
    assert model.explain(mixed, *sorted(map(order.index, (2, 0)))[::-1]) == model.explain(
        rows, 2, 0
    )
    asked = model.fit(mixed).questions(3)
    assert np.sort(np.take(order, asked)).tolist() == model.fit(rows).questions(3).tolist()
    known = [(order.index(0), order.index(1), True)]
    assert len(set(model.fit_predict(mixed, known_pairs=known))) == 1


def test_times_of_day_may_pass_midnight():
    rows = [row | {"time": f"{(23 + k // 3) % 24:02}:0{k}"} for k, row in enumerate(ROWS)]
    assert load_chat_model().cluster(rows).tolist() == THREADS


def test_a_clone_a_pipeline_and_a_search_keep_the_training():
    model = load_chat_model()
    pipeline = make_pipeline(FunctionTransformer(), model)
    assert clone(pipeline).fit_predict(pd.DataFrame(ROWS)).tolist() == THREADS
    np.testing.assert_array_equal(clone(model).fit(ROWS).coef_, model.coef_)
    grid = {"new_cluster_bias": [99, 0.3]}
    search = GridSearchCV(clone(model), grid, cv=[(np.arange(6), np.arange(6))])
    search.set_params(scoring=metrics.make_scorer(metrics.one_to_one_score)).fit(ROWS, THREADS)
    assert search.best_score_ == 1
    assert np.corrcoef(search.best_estimator_.coef_, model.coef_)[0, 1] > 0.99
    with pytest.raises(ValueError, match="do not fit other"):
        model.set_params(hidden_units=0).fit(ROWS)
    assert model.fit(ROWS, THREADS).hidden_coef_.size == 0


def test_channels_are_kept_apart_whatever_their_case():
    rows = [row | {"channel": name} for k, row in enumerate(ROWS) for name in ("a", "bB"[k % 2])]
    expected = [2 * thread + k for thread in THREADS for k in range(2)]
    assert load_chat_model().cluster(rows).tolist() == expected
    assert partition(load_chat_model().fit_predict(rows)) == expected


@pytest.mark.parametrize("seed", range(2))
def test_stated_replies_are_obeyed_at_any_age_and_in_any_batches(seed):
    rng, rows = np.random.default_rng(seed), chat(500, seed)[0]
    # The message -5 is not in the table, and the first of a thread may name itself.
    parents = [rng.choice([-5, k, rng.integers(k + 1), None, None, None]) for k in range(500)]
    rows = [
        row | {"id": k, "reply_to": p} for k, (row, p) in enumerate(zip(rows, parents, strict=True))
    ]
    model = load_chat_model()
    labels = model.cluster(rows)
    assert all(labels[k] == labels[p] for k, p in enumerate(parents) if p not in (None, -5))
    assert len(set(labels[np.equal(parents, -5)])) == 1
    assert (model.cluster(pd.DataFrame(rows).astype({"id": str})) == labels).all()
    stream, found = model.stream(), []
    for part in np.split(np.arange(500), np.sort(rng.choice(range(1, 500), 8, replace=False))):
        found += stream.add([rows[k] for k in part]).tolist()
        stream = pickle.loads(pickle.dumps(stream))
    assert found == labels.tolist()
    assert stream.match(rows[0] | {"id": "x", "reply_to": 3}, 1) == [[(labels[3], 1.0)]]


def test_a_stated_reply_tells_who_talks_with_whom():
    lines = [*(line[:2] for line in CHAT[:2]), ("U3", "which one is it?"), ("U1", "the old one")]
    rows, model = [row | {"id": k} for k, row in enumerate(timed(lines))], load_chat_model()
    rows[2]["reply_to"] = 0
    parts = model.explain(rows, 3, 2)
    assert (
        parts["chat__open*to_speaker"]
        != 0
        == model.explain(timed(lines), 3, 2)["chat__open*to_speaker"]
    )


def test_ids_alone_leave_a_streams_memory_bounded():
    stream = load_chat_model().stream()
    stream.add([row | {"id": k} for k, row in enumerate(chat(500)[0])])
    assert stream.labels[0] == -1


MESSAGES = [{"speaker": speaker, "text": text} for speaker, text, _ in CHAT]


@pytest.mark.parametrize("nothing", [0, -1, False, "None", "null", "N/A", "-"])
def test_a_placeholder_is_no_reply(nothing):
    rows = [row | {"id": k + 1, "reply_to": nothing} for k, row in enumerate(MESSAGES)]
    model = load_chat_model()
    assert model.cluster(rows).tolist() == model.cluster(MESSAGES).tolist()


def test_ids_that_were_rounded_to_floats_are_refused():
    ids = [10**18 + 1000 * k + 1 for k in range(len(MESSAGES))]
    rows = pd.DataFrame(MESSAGES).assign(id=ids, reply_to=[None, *ids[:-1]])
    with pytest.raises(ValueError, match="Read the column as text"):
        load_chat_model().cluster(rows)


def test_no_method_joins_two_channels():
    rows = pd.DataFrame(timed(TALK)).assign(channel=list("xyyxx"))
    groups, channels = [0] * len(rows), rows["channel"].to_numpy()
    for labels in (
        load_chat_model().partial_fit(rows).labels_,
        load_chat_model().fit(rows).predict(rows),
        load_chat_model().fit_predict(rows, groups=groups),
        load_chat_model().predict(rows, groups=groups),
    ):
        assert not set(labels[channels == "x"]) & set(labels[channels == "y"])
    assert np.equal(*channels[load_chat_model().pair_values(rows)[0].T]).all()


def test_a_little_more_training_keeps_the_calibration():
    def chances(model):
        stream = model.stream()
        stream.add(MESSAGES[:-1])
        return stream.match(MESSAGES[-1:])[0][0][1]

    model = load_chat_model().set_params(learning_rate=1e-9, average=False)
    model.partial_fit(timed(TALK), [0] * 5)
    assert chances(model) == pytest.approx(chances(load_chat_model()), abs=1e-3)
