"""The daily run with --key: edits, deletions, erasure, later answers and retraining."""

import json
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest

from sklearn_sglove.linking import ClusterStream

from ..records import f1, partition, people, typo, word
from ..stored import write as stored
from .common import ROWS, exit_code, read, rows_of, start, write, write_answers

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
KEYED = [{"id": f"key{k}", **row} for k, row in enumerate(ROWS)]


def holders(text, folder="."):
    """Return the files, hidden ones too, that have a text in any of the encodings that we write."""
    forms = [text.encode(encoding) for encoding in ("utf-8", "utf-16-le", "utf-32-le")]
    paths = [path for path in Path(folder).iterdir() if path.is_file()]
    return sorted(path.name for path in paths if any(form in path.read_bytes() for form in forms))


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_thirty_days_against_a_plain_reference(run):
    rng, (coming, persons) = np.random.default_rng(0), people(130)
    # The reference: each key's row, person and id; the answers; and what must be found nowhere.
    table, person, ids, answers, secrets, issued = {}, {}, {}, {}, [], set()
    Path("ours").mkdir()
    flags = "--state ours/s --key id --pairs ours/answers.csv --report ours/r.html -o ours/out.csv"
    Path("ours/answers.csv").touch()

    def pick(n):
        return rng.choice(sorted(ids), n, replace=False).tolist()

    for day in range(30):
        changed, command = [], f"link day.csv {flags} -q"
        for key in pick(2) if day else ():
            table[key] = table[key] | {"name": typo(rng, table[key]["name"] or "nobody")}
            changed.append(key)
        answered = {key for pair in answers for key in pair}
        gone = (
            {*pick(1), *sorted(answered & set(ids))[: day % 4 == 0]} if day % 2 == 0 < day else ()
        )
        for key in gone:
            secrets += [key, table.pop(key)["note"]]
            del ids[key]
        answers = {pair: same for pair, same in answers.items() if not set(pair) & set(gone)}
        for _ in range(5 if day else 150):
            key, row = f"k{word(rng, 5)}", {k: v or "" for k, v in coming.pop().items()}
            table[key], person[key] = {"id": key, **row, "note": word(rng, 6)}, persons[len(coming)]
            changed.append(key)

        may_change = set()
        if day % 3 == 1:
            a, b = pick(2)
            mates = [key for key in ids if ids[key] == ids[a] and key != a]
            b = mates[0] if mates else b
            if not any(ids[key] in (ids[a], ids[b]) for pair in answers for key in pair):
                answers[a, b], may_change = not mates, {ids[a], ids[b]}
                Path("ours/answers.csv").rename("old.csv")
                lines = read("old.csv")
                write_answers(("no" if mates else "yes", table[a], table[b]))
                write("ours/answers.csv", lines + read("answers.csv"))

        today = [key for key in changed if key in table]
        if day % 4 == 2:
            today, command = rng.permutation(list(table)).tolist(), f"{command} --full"
        elif gone:
            Path("gone.txt").write_text("\n".join(gone))
            command += " --erase gone.txt"
        command += " --retrain" * (day == 17)
        write("day.csv", [table[key] for key in today])
        if day % 5 in (1, 3):
            point = rng.choice(["before", "after"]), rng.choice(["s", "out.csv", "r.html"])
            assert exit_code(start(command, **dict([point]), act=kill)) == -signal.SIGKILL
        code, _, error = run(command)
        assert code == 0, error

        shown = {row["id"]: row["cluster"] for row in read("ours/out.csv")}
        assert list(shown) == today
        shutil.copy("ours/s", "copy")
        write("whole.csv", list(table.values()))
        assert " 0 are new, and copy holds" in run("link whole.csv --state copy -o now.csv")[2]
        now = {row["id"]: row["cluster"] for row in read("now.csv")}
        assert shown == {key: now[key] for key in today}
        assert {ids[key] for key in ids if now[key] != ids[key]} <= may_change
        assert not (set(now.values()) - set(ids.values())) & issued
        assert [now[a] == now[b] for a, b in answers] == list(answers.values())
        assert len(read("ours/answers.csv")) == len(answers)
        labels = ClusterStream.load("ours/s").labels
        assert sorted(map(str, labels[labels >= 0])) == sorted(now.values())
        assert [secret for secret in secrets if holders(secret, "ours")] == []
        ids, issued = now, issued | set(now.values())
    assert len(secrets) > 30
    assert "s" in holders(table[pick(1)[0]]["note"], "ours")
    assert f1([person[key] for key in ids], list(ids.values())) > 0.8


def test_an_edited_row_keeps_its_id_and_is_flagged(run, link):
    ids = link("--key id --state s", KEYED)
    (a,), (b, _), (c, *_) = rows_of(0), rows_of(1), rows_of(3)
    edits = [KEYED[c] | {"id": f"key{a}"}, KEYED[b] | {"town": "ely"}]
    for _ in range(2):
        assert link("--state s", edits) == [ids[a], ids[b]]
        output = read("out.csv")
        assert [row["fits_cluster"] for row in output] == [ids[c], ""]
        assert float(output[0]["confidence"]) < 0.1 < 0.9 < float(output[1]["confidence"])
    assert holders(ROWS[a]["name"]) == ["all.csv"]
    write_answers(("no", {"id": f"key{a}"}, {"id": f"key{c}"}))
    assert link("--state s --pairs answers.csv", edits) == [ids[a], ids[b]]
    assert read("out.csv")[0]["fits_cluster"] == ""


def test_an_edited_row_keeps_an_id_of_the_users(link):
    (a,) = rows_of(0)
    link("--key id --label own --state s", [r | {"own": "A" * (r is KEYED[a])} for r in KEYED])
    assert link("--state s", [KEYED[a] | {"town": "ely"}]) == ["A"]


def test_keys_are_those_of_one_source_and_lose_only_their_zeros(run, link):
    write("a.csv", [row | {"id": f"{k:03}"} for k, row in enumerate(ROWS[:60])])
    write("b.csv", [row | {"id": f"{k}"} for k, row in enumerate(ROWS[60:])])
    ids = link("a.csv b.csv --key id --state s")
    write("a.csv", [ROWS[100] | {"id": "7.0"}])
    assert link("a.csv --state s") == [ids[7]]
    Path("gone.csv").write_text("ID\n7")
    assert "several sources have the key '7'" in run("link --state s --erase gone.csv")[2]
    Path("gone.csv").write_text("ID;Source file\n7;b.csv\n999;a")
    error = run("link --state s --erase gone.csv")[2]
    assert "the first '999'" in error
    assert "1 erased, and s holds 119" in error
    assert ClusterStream.load("s").labels[67] == -1
    # Of the other source, --full takes nothing.
    assert "1 are new, and s holds 120" in run("link b.csv --state s --full")[2]


def test_an_erased_row_that_is_still_in_the_file_is_left_out(link):
    ids = link("--key id --state s", KEYED)
    Path("gone.txt").write_text("key0\n")
    assert link("--state s --erase gone.txt", KEYED) == ids[1:]
    assert holders("key0") == ["day.csv", "gone.txt"]


@pytest.mark.parametrize("n_rows", [0, 5])
def test_a_part_of_the_table_is_not_taken_for_the_whole(run, link, n_rows):
    link("--key id --state s", KEYED)
    state, lines = Path("s").read_bytes(), Path("day.csv").read_text().splitlines()
    Path("day.csv").write_text("\n".join(lines[: n_rows + 1]))
    code, _, error = run("link day.csv --state s --full")
    assert (code, "whole table" in error, Path("s").read_bytes()) == (1, True, state)


def test_a_state_takes_keys_later_and_then_drops_old_forms(run, link):
    ids = link("--ignore id --state s", KEYED)
    edited = [KEYED[0] | {"town": "ely"}, *KEYED[1:]]
    link("--state s", edited)
    assert "1 earlier row(s) have no key" in run("link day.csv --state s --key id")[2]
    assert link("--state s --key id --full", edited)[1:] == ids[1:]
    write("day.csv", KEYED)
    assert "0 are new, 1 edited, and s holds 120" in run("link day.csv --state s")[2]


def test_a_state_of_an_earlier_release_is_a_stream_and_can_be_retrained(run):
    Path("s").write_bytes(stored.read("0.2.0")["link_state_day_first.path"])
    labels = ClusterStream.load("s").labels
    assert run("link --state s --retrain --threshold 0.5")[0] == 0
    stream = ClusterStream.load("s")
    assert list(stream.labels) == list(labels)
    assert any(name.startswith("scorer") for name in stream.explain({"name": "a"}, 0))


def test_python_and_the_command_take_turns_on_one_state(run, link):
    ids = link("--key id --state s", KEYED[:110])
    stream = ClusterStream.load("s")
    assert list(map(str, stream.labels)) == ids
    ids += map(str, stream.add(KEYED[110:]))
    stream.remove([0])
    stream.save("s")
    assert "s" not in holders("key0")
    write("day.csv", KEYED[1:])
    assert "0 are new, and s holds 119" in run("link day.csv --state s -o out.csv")[2]
    assert [row["cluster"] for row in read("out.csv")] == ids[1:]


@pytest.mark.parametrize("flag", ["", "--retrain"])
def test_later_answers_teach_the_model_once(link, flag):
    # Here a row in another town is another branch, however alike the rest is.
    rows = [row | {"town": row["town"] or "york"} for row in people_with_one_row()]
    branches = [row | {"town": "ely"} for row in rows]
    link("--state s", [*ROWS, *rows])
    shutil.copy("s", "untaught")
    pairs = zip(rows[:20], branches[:20], strict=True)
    write_answers(*(("no", *pair) for pair in pairs))
    link(f"--state s --pairs answers.csv {flag}", branches[:20])
    link(f"--state s --pairs answers.csv {flag}", branches[:20])
    before = ClusterStream.load("s").explain(branches[-1], 0)
    link("--state s --pairs answers.csv", branches[:20])
    assert ClusterStream.load("s").explain(branches[-1], 0) == before
    assert (ClusterStream.load("untaught").peek(branches[20:]) >= 0).all()
    assert (ClusterStream.load("s").peek(branches[20:]) == -1).mean() > 0.8


def people_with_one_row():
    return people(40, copies=(1,), seed=9)[0]


def test_each_file_keeps_the_names_that_were_found_for_its_columns(run):
    write("a.csv", KEYED[:40])
    for name, rows, new in ("b", KEYED[40:80], ("f1", "f2")), ("c", KEYED[80:], ("f2", "f1")):
        names = dict(zip(["name", "street"], new, strict=True))
        write(f"{name}.csv", [{names.get(k, k): cell for k, cell in row.items()} for row in rows])
    first = run("link a.csv b.csv c.csv --names x y z --key id --state s")[1]
    _, again, summary = run("link a.csv b.csv c.csv --names x y z --state s --retrain")
    assert "0 are new, and" in summary
    assert [line.rstrip(",") for line in again.splitlines()[1:]] == first.splitlines()[1:]


def test_a_mistaken_yes_can_be_taken_back(link):
    ids, a, b = link("--key id --state s", KEYED), rows_of(3)[0], rows_of(7)[0]
    write_answers(("yes", KEYED[a], KEYED[b]))
    assert len(set(link("--state s --pairs answers.csv", KEYED))) == len(set(ids)) - 1
    write_answers(("no", KEYED[a], KEYED[b]))
    assert partition(link("--state s --pairs answers.csv", KEYED)) == partition(ids)
    write_answers(("unsure", KEYED[a], KEYED[b]))
    link("--state s --pairs answers.csv --report r.html", KEYED)
    assert '"answers":[]' in Path("r.html").read_text("utf-8")


def test_an_answer_by_cells_follows_an_edit_and_goes_with_its_row(run, link):
    link("--key id --state s", KEYED)
    write_answers(("no", ROWS[0], ROWS[1]), ("no", ROWS[2], ROWS[3]))
    link("--state s --pairs answers.csv", [KEYED[0] | {"town": "ely"}])
    Path("gone.txt").write_text("key0")
    assert "again with --pairs" in run("link --state s --erase gone.txt")[2]
    assert "lapsed" not in run("link --state s --erase gone.txt --pairs answers.csv")[2]
    assert [row["left name"] for row in read("answers.csv")] == [ROWS[2]["name"]]


def test_a_whole_table_has_all_its_sources_in_any_case(run, link):
    rows = [row | {"from": "abc"[k % 3]} for k, row in enumerate(KEYED)]
    link("--key id --source from --state s", rows)
    write("day.csv", [row | {"from": row["from"].upper()} for row in rows if row["from"] != "c"])
    assert "0 are new, 40 erased" in run("link day.csv --state s --full")[2]


def test_an_edit_loses_no_field_and_breaks_no_rule_silently(run, link):
    ids, row = link("--key id --must-agree born --state s", KEYED), KEYED[rows_of(3)[0]]
    Path("day.json").write_text(json.dumps([{"id": row["id"], "town": "ely"}]))
    assert "has no field" in run("link day.json --state s")[2]
    assert link("--state s", [row | {"born": "1901-01-01"}]) == [ids[rows_of(3)[0]]]
    assert read("out.csv")[0]["fits_cluster"] == "none"


def test_options_about_files_do_not_outlast_their_run(run, link):
    ids = link("--label own --state s", [row | {"own": ""} for row in ROWS])
    link("--state s --label cluster", read("out.csv"))
    assert run("link --state s --key idd --label cluster")[0] == 0
    assert link("--state s", [ROWS[0] | {"own": ""}, ROWS[1] | {"own": "C7"}]) == [ids[0], "C7"]
