import csv
import datetime as dt
import io
import json
import sys
from pathlib import Path

import numpy as np
import pytest

from sklearn_sglove._cli import _thread, main

from ..io import chats
from .common import CHAT, THREADS


def as_csv(rows, header=("user", "text", "time"), delimiter=","):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter).writerows([header, *rows])
    return buffer.getvalue()


def column(text, name="thread", delimiter=","):
    cells = [row[name] for row in csv.DictReader(io.StringIO(text), delimiter=delimiter)]
    return list(map(int, cells)) if name.endswith("thread") else cells


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(text, *options):
        (tmp_path / "chat").write_bytes(text.encode())
        return main(["thread", "chat", *options]), *capsys.readouterr()

    return run


def test_rows_come_back_with_their_threads(run, tmp_path):
    code, out, summary = run(as_csv(CHAT))
    assert (code, column(out)) == (0, THREADS)
    assert column(out, "text") == [text for _, text, _ in CHAT]
    assert "6 messages in 2 threads" in summary
    assert run(as_csv(CHAT), "-o", "out.csv", "-q") == (0, "", "")
    assert (tmp_path / "out.csv").read_bytes() == out.encode()
    assert column(run(out)[1], "new_thread") == THREADS


def test_the_order_of_an_export_does_not_matter(run):
    assert column(run(as_csv(CHAT[::-1]))[1]) == THREADS[::-1]
    assert column(run(as_csv([*CHAT[:2], CHAT[5], *CHAT[2:5]]))[1]) == [0, 1, 1, 0, 1, 0]
    untimed = as_csv([row[:2] for row in CHAT[::-1]], ["user", "text"])
    assert column(run(untimed, "--newest-first")[1]) == THREADS[::-1]


def test_columns_are_found_under_a_title_or_told(run):
    rows = [(f"person {user[1]}", user, text, *time.split()) for user, text, time in CHAT[::-1]]
    text = "Export;March\n" + as_csv(rows, ["Author", "AuthorID", "Content", "Date", "Time"], ";")
    _, out, summary = run(text)
    assert column(out, delimiter=";") == THREADS[::-1]
    assert "speaker 'AuthorID'" in summary
    text = as_csv(CHAT[::-1], ["wer", "was", "wann"])
    told = "--speaker", "wer", "--text", "was", "--time", "wann"
    assert column(run(text, *told)[1]) == THREADS[::-1]


def test_channels_are_threaded_apart(run):
    rows = [(*row, channel) for row in CHAT for channel in ("help", "")]
    found = column(run(as_csv(rows, ["user", "text", "time", "channel"]))[1])
    assert (found[::2], found[1::2]) == (THREADS, [2 + thread for thread in THREADS])


def test_json_keeps_its_form(run):
    objects = [
        {"author": {"id": user}, "content": text, "ts": f"171049680{k}.000200"}
        for k, (user, text, _) in enumerate(CHAT)
    ]
    expected = [row | {"thread": thread} for row, thread in zip(objects, THREADS, strict=True)]
    lines = "\n\n".join(map(json.dumps, objects))
    assert list(map(json.loads, run(lines)[1].splitlines())) == expected
    assert json.loads(run(json.dumps(objects, indent=1))[1]) == expected
    odd = '{"user": 7, "text": "\\ud83d", "n": 1.10'
    assert run(odd + "}\n{ }")[1] == odd + ', "thread": 0}\n{"thread": 1 }\n'


def test_a_channel_in_another_letter_case_is_the_same(run):
    rows = [(*row, "Help" if k < 2 else "help") for k, row in enumerate(CHAT)]
    out = run(as_csv(rows, ["user", "text", "time", "channel"]))[1]
    assert (column(out), column(out, "channel")) == (THREADS, [row[3] for row in rows])


@pytest.fixture
def seen(monkeypatch):
    """Put in the model's place one that notes its rows, and gives each a thread of its own."""
    seen = []

    class Model:
        def predict(self, rows, groups):
            seen.extend(row | {"channel": group} for row, group in zip(rows, groups, strict=True))
            return np.arange(len(rows))

    monkeypatch.setattr(_thread, "load_chat_model", Model)
    return seen


@pytest.mark.parametrize("service", chats.WRITERS)
def test_every_export_is_threaded_without_pandas(service, seen, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    talk = chats.conversation(seed=3)
    path, output = chats.WRITERS[service](talk, tmp_path), tmp_path / "out.jsonl"
    assert main(["thread", str(path), "-q", "-o", str(output)]) == 0
    assert list(seen[0]) == ["speaker", "text", "id", "reply_to", "time", "channel"]
    assert [row["time"].replace(tzinfo=dt.UTC) for row in seen] == [each.time for each in talk]
    records = list(map(json.loads, output.read_text("utf-8").splitlines()))
    n_nested = sum(len(record.get("replies", ())) for record in records)
    assert len({record["thread"] for record in records}) == len(talk) - n_nested
    for record in records:
        assert "id" not in record or seen[record["thread"]]["id"] == str(record["id"])


@pytest.mark.parametrize(
    ("cell", "expected"),
    [("1710496800250", dt.datetime(2024, 3, 15, 10, 0, 0, 250_000, dt.UTC)), ("7", 7), ("", None)],
)
def test_the_model_is_told_real_times_from_counters(run, seen, cell, expected):
    assert run(as_csv([("ann", "hi", cell)]))[0] == 0
    assert seen[0]["time"] == expected


def test_the_messages_in_an_object_come_back_as_records(run):
    records = [
        {"id": k, "type": "message", "date": time, "from": user, "from_id": user, "text": text}
        for k, (user, text, time) in enumerate(CHAT)
    ]
    expected = [row | {"thread": thread} for row, thread in zip(records, THREADS, strict=True)]
    _, out, summary = run(json.dumps({"name": "Help", "id": 1, "messages": records}, indent=1))
    assert json.loads(out) == expected
    assert "read a Telegram export" in summary
    both = [{"name": "Help", "id": k, "messages": records} for k in range(2)]
    found = json.loads(run(json.dumps({"chats": {"list": both}}))[1])
    assert found[:6] == [row | {"channel": "Help"} for row in expected]
    assert found[6:] == [r | {"channel": "Help (2)", "thread": r["thread"] + 2} for r in expected]


def test_a_folder_a_zip_and_a_text_give_the_table_of_messages(run, tmp_path):
    lines = "".join(f"{time} - {user}: {text}\n" for user, text, time in CHAT)
    out = run(lines)[1]
    assert out.splitlines()[0] == "speaker,text,time,channel,id,reply_to,thread"
    assert (column(out), column(out, "time")[0]) == (THREADS, "2024-03-15 10:00:00")
    (tmp_path / "export").mkdir()
    (tmp_path / "export" / "_chat.txt").write_text(lines)
    # A piped zip has no ending.
    for path in "export", chats.pack(tmp_path / "export", tmp_path / "packed").name:
        assert main(["thread", path, "-q", "-o", "out.json"]) == 0
        assert [row["thread"] for row in json.loads(Path("out.json").read_text())] == THREADS


def test_text_stays_text(run):
    texts = ["=1+1", "@ann hi", "007", "null", "1,5", "two\nlines"]
    text = as_csv([("nan", each) for each in texts], ["user", "text"])
    assert column(run(text)[1], "text") == [f"'{each}" for each in texts[:3]] + texts[3:]
    assert column(run(text, "--no-escape")[1], "text") == texts


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", [], "is empty"),
        ("[]", [], "no messages"),
        ("a,text\n1,hi", [], "--speaker"),
        ("user,text\nann,", [], "--text"),
        ("user,text\nann,hi", ["--channel", "room"], "no column 'room'"),
        ("user,text\nann,hi", ["-o", "chat"], "it is an input"),
        (as_csv([*CHAT, ("U1", "hi", "soon")]), [], "line 8: 'soon'"),
        ("user,text,time\nann,hi,01/02/2024 10:00", [], "--dates"),
        ("01/02/2024, 10:00 - Ann: hi", [], "--dates dmy or --dates mdy"),
        ("13/02/2024, 10:00 - Ann: hi", ["--reply-to", "x"], "Leave out --reply-to"),
        ("user,text,re\nann,hi,1", ["--reply-to", "re"], "Name it with --id"),
        (as_csv([*CHAT, ("U1", "hi", "45366")]), [], "line 8: '45366'"),
        ('{"user": "a", "text": "b", "user": "c"}', [], "'user' is there twice"),
        ('{"user": "a", "text": "b"}\n{"user"', [], "line 2"),
        ('{"user": "a", "text": "b"}\n3', [], "line 2: expected a JSON record"),
    ],
)
def test_unusable_input(run, text, options, message):
    code, out, error = run(text, *options)
    assert (code, out) == (1, "")
    assert message in error
