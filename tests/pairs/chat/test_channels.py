"""The names, mentions and times of services other than IRC."""

import pickle

import numpy as np
import pandas as pd
import pytest

from sklearn_sglove import LeftLinkClusterer, pairs
from sklearn_sglove.pairs._chat._history import _in_paces
from tests.pairs.chat.common import chat, compute, fitted, last_pair, said
from tests.pairs.common import fit, short_names


@pytest.mark.parametrize(
    ("name", "rival", "text"),
    [
        ("U123", "U124", "<@U123> hi"),
        ("U123", "U1234", "thanks <@U123>!"),
        ("U123", "ann", "<@U123|ann> hi"),
        ("ann", "annabel", "<@U123|ann> hi"),
        ("<@U123>", "<@U124>", "<@U123>: hi"),
        (80351110224678912, 80351110224678913, "<@80351110224678912> hi"),
        ("123", "1234", "hi <@!123>"),
        ("Ann#1234", "Ann#5678", "@Ann#1234 hi"),
        ("Ann Lee#1234", "Ann Lee#5678", "ask @ann lee#1234"),
        ("Ann", "Annabel", "@Ann#1234 hi"),
        ("ann", "bug", "@ann see bug#1234"),
        ("+44 7700 900123", "+44 7700 900124", "@447700900123 hi"),
        ("\u202a+44\xa07700\xa0900123\u202c", "+44 7700 900124", "\u200e@447700900123 hi"),
        ("+1 (555) 010\u20110123", "+1 (555) 010-0124", "hi @\u2068+1 555-010-0123\u2069"),
        ("447700900123", "447700900124", "@+44 7700 900123 2 things"),
        ("~\u202fAnn Lee", "Ann Smith", "@\u2068~Ann Lee\u2069 hi"),
        ("Ann Lee", "Ann Smith", "@Ann Lee hi"),
        ("Ann Lee", "Ann Smith", "Ann Lee: hi"),
        ("Ann Lee", "Ann", "see @Ann Lee's note"),
        ("Mary Ann Lee", "Mary Ann", "@mary ann lee hi"),
        ("ann.lee", "ann.smith", "@ann.lee hi"),
        ("Zoe\u0308 Li", "Zoë Wu", "@Zoë Li hi"),
        ("will", "willow", "ask @will"),
    ],
)
def test_a_mention_finds_its_user_and_not_a_later_one_with_a_like_name(name, rival, text):
    rows = said((name, "a"), (rival, "b"), ("bob", text))
    assert "directed*by_addressee" in last_pair(rows, 0)
    assert not {"directed*by_addressee", "directed*by_second_name"} & set(last_pair(rows, 1))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("U1234", "<@U123> hi"),
        ("UABCDEF", "<@UABCDEG> hi"),
        ("user124", "user123: hi"),
        ("Ann#5678", "@Ann#1234 hi"),
        ("+44 7700 900124", "@447700900123 hi"),
        ("will", "write to me@will.org"),
    ],
)
def test_a_mention_of_an_absent_user_goes_to_nobody(name, text):
    assert "item(directed)" not in last_pair(said((name, "a"), ("bob", text)))


def test_a_second_mention_counts():
    rows = said(("U1", "a"), ("U2", "b"), ("U3", "<@U1><@U2> hi"))
    assert "directed*by_second_name" in last_pair(rows, 1)


def test_a_bot_is_known_by_its_answers():
    lines = [("U1", "!wifi"), ("U9", "see the wiki"), ("U2", "a"), ("U3", "b")]
    assert "item(bot)" not in last_pair(said(*lines[:2]))
    assert "item(bot)" in last_pair(said(*lines, *lines[:2]))
    assert "item(bot)" not in last_pair(said(*lines, *[("U9", "c")] * 2, *lines[:2]))


def minutes(rows):
    return pd.to_datetime(rows["time"], unit="m", utc=True)


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows["time"] * 10,
        lambda rows: rows["time"] * 60_000 + 1_700_000_000_000 * 10,
        lambda rows: rows["time"].astype(str),
        lambda rows: minutes(rows).dt.tz_convert("Asia/Kolkata"),
        lambda rows: [
            time.tz_convert(["UTC", "Etc/GMT-9"][k % 2]).isoformat()
            for k, time in enumerate(minutes(rows))
        ],
    ],
)
def test_a_fitted_feature_takes_times_in_any_form(change):
    rows, couples = pd.DataFrame(chat(60)[0]), np.tril_indices(60, -1)
    features = fitted(rows, time="time")
    np.testing.assert_array_equal(
        compute(features, rows.assign(time=change(rows)), *couples),
        compute(features, rows, *couples),
    )


def test_gaps_follow_the_pace_of_the_last_rows():
    times = np.cumsum([1] * 400 + [50] * 400)
    rows = [{"speaker": "ann", "text": "a", "time": time} for time in times]
    features = fitted(rows, time="time")
    values = compute(features, rows, [399, 400, 799], [398, 399, 798])
    gaps = np.expm1(3 * values[list(short_names(features)).index("log_gap")])
    np.testing.assert_allclose(gaps, [0.1, 5, 0.1], rtol=1e-4)


@pytest.mark.parametrize("n_rows", [2, 7, 30, 300])
def test_the_pace_equals_a_plain_reference(n_rows):
    times = -np.random.default_rng(0).exponential(size=n_rows).cumsum()
    lag = min(max(n_rows // 4, 1), 10)
    spans = np.sort(-np.diff(times[::lag]))
    pace = spans[len(spans) // 4 : len(spans) - len(spans) // 4].mean() * 10 / lag
    assert _in_paces(3.0, times, np.empty(300)) == pytest.approx(3 / pace)


def test_only_a_feature_that_has_seen_rows_without_times_does_without_the_column():
    rows = pd.DataFrame(chat(20)[0])
    with pytest.raises(ValueError, match="no column 'time'"):
        compute(fitted(rows, time="time"), rows.drop(columns="time"), [1], [0])
    features = fitted(rows.assign(time=rows["time"][:15]), time="time")
    np.testing.assert_array_equal(
        compute(features, rows.drop(columns="time"), [9], [5]),
        compute(features, rows.assign(time=np.nan), [9], [5]),
    )


def test_a_removed_row_leaves_no_time_behind():
    rows, saved = chat(20)[0], []
    model = LeftLinkClusterer(pair_features=pairs.chat_features(time="time"), window=5)
    model.fit(rows, [k % 2 for k in range(20)])
    for time in 1234.5, 6789.5:
        stream = model.stream()
        stream.add([*rows, {"speaker": "ann", "text": "a", "time": time}], labels=range(21))
        assert np.float64(time).tobytes() in pickle.dumps(stream)
        stream.remove(20)
        saved.append(pickle.dumps(stream))
    assert saved[0] == saved[1]


def test_only_the_words_of_a_vocabulary_are_kept():
    rows = said(*[("ann", "zebulon: the wifi is down")] * 20)
    assert b"zebul" in pickle.dumps(fit(pairs.chat_features(), rows))
    assert b"zebul" not in pickle.dumps(fit(pairs.chat_features(vocabulary=["wifi"]), rows))
