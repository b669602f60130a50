import datetime as dt
import re
from importlib.resources import files

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from sklearn_sglove import load_chat_model, metrics
from sklearn_sglove.datasets import load_irc

CHAT = [
    ("U1", "does anyone know why my wifi keeps dropping?", "2024-03-15 10:00"),
    ("U2", "how can I resize a partition?", "2024-03-15 10:00"),
    ("U3", "<@U1> which card do you have?", "2024-03-15 10:01"),
    ("U4", "<@U2> use gparted, from a live disk", "2024-03-15 10:01"),
    ("U1", "<@U3> an intel one", "2024-03-15 10:01"),
    ("U2", "<@U4> thanks", "2024-03-15 10:03"),
]
THREADS = [0, 1, 0, 1, 0, 1]
FOLDER = files("sklearn_sglove.linking._left_link._chat_model")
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
    assert len((FOLDER / "chat.sglove").read_bytes()) < 500_000
    model = load_chat_model()
    assert len(model.labels_) == 0
    with pytest.raises(ValueError, match="keeps none"):
        model.questions()
    assert "CC BY 4.0" in (FOLDER / "NOTICE.txt").read_text()


def test_the_file_holds_no_name_and_no_message(public_data):
    path = public_data("irc-disentanglement")
    logs = [load_irc(path, split=split, n_context=None).data for split in ("train", "dev", "test")]
    names = {name.casefold() for data in logs for name in data["speaker"].dropna()}
    (chat,) = load_chat_model()._fitted.features.features
    reader = chat._reader
    words = {*chat.vocabulary, *reader._words, *reader._stems, *reader._ordinary}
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


def test_the_two_usual_mistakes_give_a_warning():
    messages = [{"speaker": f"U{k % 3}", "text": f"line {k}", "time": 60 * k} for k in range(8)]
    model = load_chat_model()
    with pytest.warns(UserWarning, match="newest first"):
        model.cluster(messages[::-1])
    with pytest.warns(UserWarning, match="discards the training.*cluster"):
        model.fit_predict(messages)
    assert len(model.fit_predict(messages)) == 8  # The training is gone, and so is the warning.
