"""Standard input, output and error, as pipes, terminals and broken things."""

import io
import os
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path

import pytest

from sklearn_sglove import WordVectors

from .common import LABELLED, NEW

COMMANDS = [
    "--help",
    "--version",
    "similar v.txt a",
    "recommend v.txt a",
    "evaluate v.txt --pairs pairs",
    "train corpus.txt --min-count 1 --components 2 -q -o -",
    "cluster labelled.csv new.csv --label shop --ignore row -q",
    "link all.csv -q -o -",
    "thread chat.csv -q",
]
CLUSTER = "cluster labelled.csv new.csv --label shop --ignore row -q -o out.csv"


@pytest.fixture(autouse=True)
def files(run):
    for name, text in {
        "v.txt": "a 1 2\n猫 1 3\n=1+1 3 1\n",
        "pairs": "a 猫 1\na =1+1 2\n",
        "corpus.txt": "cats chase mice\ndogs chase cats\n",
        "labelled.csv": LABELLED,
        "new.csv": NEW,
        "chat.csv": "user,text\nU1,hello\nU2,what now?\n",
    }.items():
        Path(name).write_text(text, encoding="utf-8")


class SmallDisk(io.RawIOBase):
    """Takes three bytes at a time, and then no more."""

    def __init__(self, room):
        self.room, self.data = room, b""

    def writable(self):
        return True

    def write(self, data):
        if len(self.data) >= self.room:
            raise OSError("No space left on device")
        self.data += bytes(data[:3])
        return len(data[:3])


class Terminal(io.TextIOWrapper):
    def isatty(self):
        return True


def broken_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    return open(writer, "w")


@pytest.mark.parametrize("command", COMMANDS)
def test_output_is_whole_or_the_exit_code_says_so(run, monkeypatch, command):
    code, expected, _ = run(command)
    assert code == 0
    for disk, code in (SmallDisk(10**6), 0), (SmallDisk(6), 1), (None, 1):
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", disk and io.TextIOWrapper(disk, "utf-8"))
            assert run(command)[0] == code
        assert code or disk.data.decode() == expected


@pytest.mark.skipif(os.name == "nt", reason="a closed pipe gives another error")
@pytest.mark.parametrize("command", COMMANDS)
def test_a_reader_that_goes_away_is_no_success(run, monkeypatch, command):
    with broken_pipe() as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        assert run(command) == (141, "", "")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a full device")
def test_a_full_device_gives_an_error_and_no_summary(run, monkeypatch):
    # Closing the stream would fail, as Python's own exit would, if it still held the output.
    with open("/dev/full", "w") as full, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", full)
        code, _, error = run("thread chat.csv")
    assert (code, error.startswith("sglove: error"), "threads" in error) == (1, True, False)


@pytest.mark.parametrize(
    "command",
    [
        "thread odd.csv",
        "thread odd.json",
        "link odd.csv",
        "cluster odd.csv odd.csv --label user",
        "link odd.csv --state 'a\x1b[2J'",
        "link 'a\x1b[2J/b'",
        "link odd.csv '--\x1b[2J'",
        "train odd.csv --column text --pretokenized --keep-case --min-count 1 -q -o -",
    ],
)
def test_nothing_steers_the_terminal(run, monkeypatch, command):
    odd = "\x1b[2J\x07\x9b\u202e"
    Path("odd.csv").write_text(f'user,text\nann,"{odd} hi\rho"\nann,hi\nbob,so\n', "utf-8")
    Path("odd.json").write_text('{"user": "a", "text": "\\u001b[2J\x9b\u202e"}', "utf-8")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", terminal := Terminal(io.BytesIO(), "utf-8"))
        error = run(command)[2]
    shown = terminal.buffer.getvalue().decode().replace(os.linesep, "") + error.replace("\n", "")
    assert shown.isprintable()
    assert "1b[2J" in shown


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
@pytest.mark.parametrize("in_finalizer", [False, True])
def test_a_signal_leaves_no_copy_and_no_draft(run, monkeypatch, tmp_path, name, in_finalizer):
    number, held = getattr(signal, name), []

    class Finalizer:
        def __del__(self):
            signal.raise_signal(number)

    def send(_):
        held.extend(path for path in tmp_path.rglob("*") if path.is_file())
        Finalizer() if in_finalizer else signal.raise_signal(number)
        time.sleep(10)

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(os, "fsync", send)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("chat.csv").read_bytes())))
    before, handler = set(tmp_path.rglob("*")), signal.signal(number, signal.SIG_DFL)
    try:
        assert run("thread - -o out.csv") == (128 + number, "", "sglove: error: terminated\n")
        assert signal.getsignal(number) == signal.SIG_DFL
    finally:
        signal.signal(number, handler)
    assert len(set(held) - before) == 2
    assert set(tmp_path.rglob("*")) == before


def test_the_work_goes_on_without_standard_error(run, monkeypatch):
    with broken_pipe() as pipe, monkeypatch.context() as patch:
        for stream, name in (pipe, "a.sglove"), (None, "b.sglove"):
            patch.setattr(sys, "stderr", stream)
            assert run(f"train corpus.txt --min-count 1 -o {name}")[:2] == (0, "")
            assert len(WordVectors.load(name)) == 4


def test_progress_bars_are_only_for_a_terminal(run, monkeypatch):
    command = "train corpus.txt --min-count 1 -o v.sglove"
    assert run(command)[2] == "Wrote 4 vectors to v.sglove\n"
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", terminal := Terminal(io.BytesIO(), "utf-8"))
        run(command)
    assert b"Fitting" in terminal.buffer.getvalue()


@pytest.mark.parametrize(
    ("command", "name"),
    [(c, n) for c in COMMANDS for n in c.split() if "." in n or n == "pairs"],
)
def test_a_dash_is_standard_input(run, monkeypatch, command, name):
    expected = run(command)[1].replace("pairs", "standard input" if name == "pairs" else "pairs")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path(name).read_bytes())))
    assert run(command.replace(f" {name}", " -")) == (0, expected, "")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("similar - a", "standard input, line 1"),
        ("link - -", "named twice"),
        ("link all.csv --state -", "cannot stand for"),
        ("label - --pairs answers.csv", "must be a file"),
    ],
)
def test_errors_about_standard_input(run, monkeypatch, command, message):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a\n")))
    code, _, error = run(command)
    assert code
    assert message in error


@pytest.mark.skipif(os.name == "nt", reason="needs a named pipe")
def test_a_named_pipe_is_read_like_a_file(run):
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_text, args=[Path("chat.csv").read_text()]).start()
    assert run("thread pipe -q") == run("thread chat.csv -q")


def test_a_console_that_lacks_a_character_gets_its_code(run, monkeypatch):
    Path("new.csv").write_text("name,sales\n猫 café,1\n", encoding="utf-8")
    for command, line in [
        ("similar v.txt a -n 1", b"\\u732b\t0.990"),
        (CLUSTER.replace("out.csv", "-"), b"\\u732b caf\xe9,1,0"),
    ]:
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", console := Terminal(io.BytesIO(), "cp1252"))
            assert run(command)[0] == 0
        assert console.buffer.getvalue().splitlines()[-1] == line


def test_a_listed_word_stays_one_cell_of_text(run):
    WordVectors(["a", "=1+1", "b\tc\n", "007"], [[1, 0], [1, 1], [1, 2], [0, 1]]).save("v.sglove")
    for options, formula in ("", "'=1+1"), ("--no-escape", "=1+1"):
        lines = run(f"similar v.sglove a {options}")[1].splitlines()
        assert [line.split("\t")[0] for line in lines] == [formula, "b\\tc\\n", "007"]


@pytest.mark.parametrize(
    ("encoding", "options", "has_mark"),
    [
        ("utf-8", "", False),
        ("utf-8-sig", "", True),
        ("utf-16", "", True),
        ("cp1252", "--encoding cp1252", True),
    ],
)
def test_a_copy_has_a_byte_order_mark_only_if_its_source_needs_one(
    run, encoding, options, has_mark
):
    Path("new.csv").write_bytes('name,sales\n" café\r\nbar", 1\n'.encode(encoding))
    assert run(f"{CLUSTER} {options}")[0] == 0
    expected = "\ufeff" * has_mark + 'name,sales,cluster\r\n" café\r\nbar", 1,0\r\n'
    assert Path("out.csv").read_bytes() == expected.encode()


def test_pretokenized_text_is_split_as_glove_splits_it(run):
    Path("corpus.txt").write_text("New\xa0York is\tbig\u3000city\n", encoding="utf-8")
    run("train corpus.txt --pretokenized --keep-case --min-count 1 -o v.sglove")
    assert set(WordVectors.load("v.sglove").words) == {"New\xa0York", "is", "big\u3000city"}
