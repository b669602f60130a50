import csv
import io
import json

import pytest

from sklearn_sglove._cli import main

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
