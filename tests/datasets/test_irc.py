import sys

import numpy as np
import pandas as pd
import pytest

from sklearn_sglove import metrics
from sklearn_sglove.datasets import load_irc, parse_irc

LOG = """\
=== user3 [~u@example.org]  has joined #help
[23:58] <user1> hi, can anyone help with a café printer?
[23:59] <user2> USER1: which model do you have?
[00:01] <user4> user1, see https://example.org\x0cuser5
=== user4 is now known as user6
[00:01] <user5> !wifi | user2
[00:02]  * user1 thanks user2 and user4
"""
LINKS = "1 2 -\n3 1 - \n4 4 -\n5 5 -\n2 6 -\n"


def write(root, log=LOG, links=LINKS, name="day1"):
    folder = root / "data" / "train"
    folder.mkdir(parents=True, exist_ok=True)
    for suffix, content in [("ascii", log), ("annotation", links)]:
        raw = content if isinstance(content, bytes) else content.encode()
        (folder / f"{name}.{suffix}.txt").write_bytes(raw)
    return root


def cells(column):
    return column.astype(object).where(column.notna(), None).tolist()


def test_columns(tmp_path):
    data = load_irc(write(tmp_path)).data
    assert cells(data["log"]) == ["day1"] * 7
    assert cells(data["time"]) == [None, 1438, 1439, 1441, 1441, 1441, 1442]
    assert cells(data["speaker"]) == [None, "user1", "user2", "user4", None, "user5", "user1"]
    # user5 is named in line 3 before being seen.
    assert cells(data["addressee"]) == [None, None, "user1", "user1", None, "user2", "user2"]
    assert cells(data["kind"])[4:] == ["system", "message", "action"]
    assert data["text"][2] == "USER1: which model do you have?"


def test_threads_pass_through_unlabelled_context(tmp_path):
    write(write(tmp_path, name="day2"), name="._day1", log=b"\xff")
    data, target = load_irc(write(tmp_path) / "data", return_X_y=True)
    assert cells(target) == [None, None, 0, 0, 1, 2, 0] * 2
    assert cells(data["log"]) == ["day1"] * 7 + ["day2"] * 7


@pytest.mark.parametrize(("n_context", "start"), [(0, 2), (1, 1), (3, 0), (None, 0)])
def test_context_only_selects_rows(tmp_path, n_context, start):
    whole = load_irc(write(tmp_path))
    part = load_irc(tmp_path, n_context=n_context)
    pd.testing.assert_frame_equal(part.data, whole.data[start:].reset_index(drop=True))
    assert cells(part.target) == cells(whole.target)[start:]


def test_no_later_line_changes_an_earlier_row():
    rng = np.random.default_rng(0)
    lines = [
        f"[{rng.integers(24):02}:00] <user{a}> user{b}{rng.choice([':', ''])} ask user{c}"
        for a, b, c in rng.integers(0, 15, (40, 3))
    ]
    whole = parse_irc(lines)
    for end in range(1, len(lines)):
        part = parse_irc(iter(lines[:end]))
        assert all(cells(part[name]) == cells(whole[name])[:end] for name in whole)


@pytest.mark.parametrize(
    ("before", "after", "minutes"),
    [
        ("23:59", "00:01", 2),
        ("12:59", "01:01", 2),
        ("11:59", "00:01", 2),
        ("12:59", "13:01", 2),
        ("14:00", "09:00", 19 * 60),
        ("10:05", "10:04", 0),
    ],
)
def test_time_never_runs_backwards(before, after, minutes):
    table = parse_irc([f"[{before}] <user1> a", f"[{after}] <user1> b"])
    assert table["time"].diff()[1] == minutes


@pytest.mark.parametrize(
    ("line", "kind", "speaker", "text"),
    [
        ("\ufeff[10:00] <user1> a > b\r\n", "message", "user1", "a > b"),
        ("[10:00] <user1>", "message", "user1", ""),
        ("[10:00] -user1:#help- back soon", "notice", "user1", "back soon"),
        ("[10:00] (user1/#help) back soon", "notice", "user1", "back soon"),
        ("=== user1 waves", "system", "user1", "waves"),
        ("=== mode/#help [+o user1]", "system", None, "mode/#help [+o user1]"),
    ],
)
def test_kinds_of_line(line, kind, speaker, text):
    assert cells(parse_irc([line]).loc[0, ["kind", "speaker", "text"]]) == [kind, speaker, text]


@pytest.mark.parametrize(
    ("text", "gap", "addressee"),
    [
        ("@user1_away hello", 0, "User1_away"),
        ("user1: hello", 0, "User1_away"),
        ("hello user1_away!", 0, "User1_away"),
        ("hello user1_away!", 200, None),
        ("user1: hello", 200, None),
        ("user1_away: hello", 200, "User1_away"),
        ("user2: that is me", 0, None),
        ("error: no such file", 0, None),
    ],
)
def test_addressee(text, gap, addressee):
    lines = ["[10:00] <User1_away> a", *["[10:00] <user3> b"] * gap, f"[10:00] <user2> {text}"]
    assert cells(parse_irc(lines)["addressee"])[-1] == addressee


def test_the_user_seen_longest_ago_is_forgotten():
    numbers = [0, 1, 0, *range(2, 2001)]
    lines = [f"[10:00] <user{number}x> a" for number in numbers]
    table = parse_irc([*lines, "[10:00] <user2000x> user0x: a", "[10:00] <user2000x> user1x: a"])
    assert table["addressee"][-2:].fillna("").tolist() == ["user0x", ""]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.rstrip(),
        lambda text: text + "\n \n",
    ],
)
def test_ways_of_saving_read_the_same(tmp_path, save):
    clean = load_irc(write(tmp_path / "clean"))
    other = load_irc(write(tmp_path / "other", save(LOG), save(LINKS)))
    pd.testing.assert_frame_equal(other.data, clean.data)
    pd.testing.assert_series_equal(other.target, clean.target)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"log": LOG.replace("[23:59]", "[25:59]")}, r"day1.ascii.txt, line 3: expected"),
        ({"log": "\n" + LOG}, r"day1.ascii.txt, line 1: expected"),
        ({"log": LOG.encode("latin-1")}, r"day1.ascii.txt, line 2: .*UTF-8"),
        ({"links": "1 2 -\n\n3 x -\n"}, r"day1.annotation.txt, line 3: expected"),
        ({"links": "1 2 -\n2 7 -\n"}, r"day1.annotation.txt, line 2: links to message 7"),
        ({"links": ""}, r"day1.annotation.txt holds no link"),
    ],
)
def test_malformed_files(tmp_path, files, message):
    with pytest.raises(ValueError, match=message):
        load_irc(write(tmp_path, **files))


def test_missing_files(tmp_path):
    with pytest.raises(FileNotFoundError, match="git clone"):
        load_irc(write(tmp_path), split="dev")
    (tmp_path / "data" / "train" / "day1.ascii.txt").unlink()
    with pytest.raises(FileNotFoundError, match=r"day1\.ascii\.txt"):
        load_irc(tmp_path)


def test_bad_arguments(tmp_path):
    with pytest.raises(ValueError, match="'split'"):
        load_irc(tmp_path, split="validation")
    with pytest.raises(TypeError, match="list of lines"):
        parse_irc(LOG)
    with pytest.raises(TypeError, match="line 1: expected text"):
        parse_irc([b"=== event"])


def test_without_pandas(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match="pip install pandas"):
        load_irc(tmp_path)


@pytest.mark.parametrize(
    ("split", "n_logs", "n_labelled"),
    [("train", 153, 67_463), ("dev", 10, 2500), ("test", 10, 5000)],
)
def test_corpus_size(public_data, split, n_logs, n_labelled):
    irc = load_irc(public_data("irc-disentanglement"), split=split)
    assert (irc.data["log"].nunique(), irc.target.count()) == (n_logs, n_labelled)


@pytest.mark.parametrize("split", ["dev", "test"])
def test_threads_equal_the_corpus_own(public_data, split):
    root = public_data("irc-disentanglement")
    irc = load_irc(root, split=split)
    threads = irc.data.groupby(["log", irc.target])["line"]
    expected = set()
    for line in (root / "data" / f"gold.{split}.clusters.txt").read_text().splitlines():
        log, numbers = line.split(":")
        expected.add((log, frozenset(map(int, numbers.split()))))
    assert {(log, frozenset(lines)) for (log, _), lines in threads} == expected


def test_one_thread_per_log_baseline(public_data):
    irc = load_irc(public_data("irc-disentanglement"), split="test")
    assert irc.data.groupby(["log", irc.target]).ngroups == 961
    labels = irc.target, np.where(irc.data["kind"] == "system", -1, 0)
    scores = [
        metrics.variation_of_information_score(*labels, groups=irc.data["log"]),
        metrics.one_to_one_score(*labels, groups=irc.data["log"]),
        metrics.exact_match_precision_recall_fscore(*labels, groups=irc.data["log"]).fscore,
    ]
    assert scores == pytest.approx([0.661, 0.276, 0], abs=5e-4)


@pytest.mark.parametrize(
    ("n_context", "links", "n_rows"), [(None, [(1, 2), (1, 3), (2, 6)], 7), (0, [(0, 4)], 5)]
)
def test_links_are_positions_in_the_data(tmp_path, n_context, links, n_rows):
    found = load_irc(write(write(tmp_path), name="day2"), n_context=n_context).links
    assert found.tolist() == [[a + at, b + at, 1] for at in (0, n_rows) for a, b in links]
