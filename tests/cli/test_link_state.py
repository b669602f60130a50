import os
import pickle
import shutil
import signal
import time
from datetime import date
from pathlib import Path

import numpy as np
import pytest

from sklearn_sglove.linking import ClusterStream

from ..records import f1
from ..stored import write as stored
from .common import NAMES, ROWS, TRUTH, exit_code, read, rows_of, start, write, write_answers

forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
STRANGER = {"name": "quincy wyx", "street": "1 jay mews", "town": "ely", "phone": "", "born": ""}
ODD_ONE = {"name": "ulf qvist", "street": "9 wick end", "town": "rye", "phone": "", "born": ""}


def n_held():
    return (ClusterStream.load("s").labels >= 0).sum()


@forks
@pytest.mark.parametrize("point", [{"before": "s"}, {"after": "s"}, {"before": "out.csv"}])
def test_ten_days_and_a_kill_change_no_earlier_id(link, point):
    rng, known = np.random.default_rng(0), {}
    for day, end in enumerate(range(66, 121, 6)):
        # On some days the whole table comes again, shuffled and numbered anew.
        today = rng.permutation(end).tolist() if day % 3 == 0 else range(end - 6, end)
        rows = [{"row": n, **ROWS[k]} for n, k in enumerate(today)]
        if day in (0, 4):
            write("day.csv", rows)
            Path("out.csv").write_text("yesterday")
            command = "link day.csv --ignore row --state s -q -o out.csv"
            child = start(command, **point, act=lambda: os.kill(os.getpid(), signal.SIGKILL))
            assert exit_code(child) == -signal.SIGKILL
            assert Path("out.csv").read_text() == "yesterday"
        for k, each in zip(today, link("--ignore row --state s", rows), strict=True):
            assert known.setdefault(k, each) == each
        assert n_held() == end
    assert f1(TRUTH, [known[k] for k in range(120)]) > 0.95


@forks
def test_two_runs_at_once_both_count(link):
    link("--state s", ROWS[:100])
    write("a.csv", ROWS[100:110])
    write("b.csv", ROWS[110:])
    children = [
        start(f"link {name}.csv --state s -q -o {name}.out", "s", act=lambda: time.sleep(0.2))
        for name in "ab"
    ]
    assert list(map(exit_code, children)) == [0, 0]
    assert n_held() == 120
    assert link("--state s", ROWS[100:]) == [r["cluster"] for r in read("a.out") + read("b.out")]


def test_copies_are_counted_and_told_apart_by_their_other_cells(link):
    rows = [{"id": f"r{k}", "from": "a", **row} for k, row in enumerate([*ROWS, ROWS[0]])]
    ids = link("--state s --source from --ignore id", rows)
    assert ids[0] != ids[-1]
    assert link("--state s", rows[::-1]) == ids[::-1]
    Path("none.csv").write_text(",".join(rows[0]))
    assert link("none.csv --state s") == []
    assert n_held() == 121
    link("--state s", [rows[0]] * 3 + [rows[1] | {"from": "b"}])
    assert n_held() == 123


@pytest.mark.parametrize("cells", [{}, {"name": "N/A"}, {"town": "york"}])
def test_rows_that_say_too_little_stay_strangers(link, cells):
    vague = [{"id": f"v{k}"} | dict.fromkeys(STRANGER, "") | cells for k in range(4)]
    rows = [{"id": f"r{k}", **row} for k, row in enumerate(ROWS)]
    ids = link("--state s --ignore id", [*rows, vague[0]])[-1:]
    ids += link("--state s", vague[1:3]) + link("--state s", vague[3:])
    assert len(set(ids)) == 4
    assert link("--state s", [*rows, *vague])[-4:] == ids
    # In the whole table they are known again, even if they were numbered anew.
    assert link("--state s", [row | {"id": "x"} for row in [*rows, *vague]])[-4:] == ids
    assert n_held() == 124


def test_a_column_that_is_written_anew_is_named(run, link):
    link("--state s", ROWS[:90])
    assert run("link all.csv --state s -q")[2] == ""
    write("day.csv", [row | {"born": row["born"].replace("-", "")} for row in ROWS])
    assert "only in the column 'born'" in run("link day.csv --state s -q")[2]


def test_a_renamed_file_needs_the_name_of_its_source(run, link):
    write("a.csv", ROWS[:60])
    write("b.csv", ROWS[60:])
    ids = link("a.csv b.csv --state s")
    assert link("b.csv a.csv --state s") == ids[60:] + ids[:60]
    shutil.copy("b.csv", "b-tuesday.csv")
    assert "--names" in run("link b-tuesday.csv --state s")[2]
    assert link("b-tuesday.csv --names b --state s") == ids[60:]
    assert n_held() == 120


def test_the_confidence_of_a_new_row_is_about_its_cluster(link):
    link("--state s", ROWS)
    ids = link("--state s", [ROWS[rows_of(3)[0]] | {"town": "ely"}, STRANGER, STRANGER])
    assert ids[0] != ids[1] == ids[2]
    assert all(float(row["confidence"]) > 0.9 for row in read("out.csv"))


def test_later_answers_take_effect_and_move_no_other_row(run, link):
    before = link("all.csv --state s")
    (a, b), (c, *mates), (d,) = rows_of(1), rows_of(3), rows_of(0)
    twin = ROWS[a] | {"town": "ely"}
    write_answers(("no", ROWS[a], ROWS[b]), ("yes", ROWS[c], ROWS[d]), ("yes", twin, ROWS[d]))
    write("day.csv", [twin])
    assert "changed the id of" in run("link day.csv --state s --pairs answers.csv")[2]
    after = link("--state s", [*ROWS, twin])
    assert after[a] == before[a]
    assert after[b] not in before
    assert {after[k] for k in (c, d, -1, *mates)} == {before[min(c, d)]}
    assert {k for k in range(120) if before[k] != after[k]} <= {b, c, d, *mates}


@pytest.mark.parametrize("options", ["", "--source from"])
def test_any_answers_that_agree_with_each_other_hold(link, options):
    rows = [row | {"from": f"s{k % 3}"} for k, row in enumerate(ROWS)]
    link(f"--state s {options}", rows)
    rng, some = np.random.default_rng(0), np.flatnonzero(TRUTH < 8)
    for _ in range(5):
        world = rng.integers(4, size=120)
        pairs = [(a, b, world[a] == world[b]) for a, b in rng.choice(some, (25, 2)) if a != b]
        write_answers(*((same, rows[a], rows[b]) for a, b, same in pairs))
        ids = link("--state s --pairs answers.csv", rows)
        assert [ids[a] == ids[b] for a, b, _ in pairs] == [same for *_, same in pairs]
        assert link("--state s --pairs answers.csv", rows) == ids


def test_own_ids_on_later_days(run, link):
    (a,), (b,), (c,) = rows_of(0), rows_of(4), rows_of(8)
    own = {a: "1", b: "2"}
    ids = link("--label own --state s", [r | {"own": own.get(k, "")} for k, r in enumerate(ROWS)])
    later = [STRANGER | {"own": "3"}, ROWS[c] | {"own": "1"}, ROWS[b] | {"town": "", "own": ""}]
    assert link("--state s", later) == ["3", "1", "2"]
    assert "3" not in ids
    write_answers(("yes", ROWS[a], ROWS[b]))
    state = Path("s").read_bytes()
    code, _, error = run("link all.csv --state s --pairs answers.csv")
    assert (code, Path("s").read_bytes()) == (1, state)
    assert "line 2 joins rows that have different ids" in error


def test_an_edited_output_corrects_the_state(link):
    ids = link("all.csv --state s")
    rows = read("out.csv")
    ids[0] = rows[0]["cluster"] = str(max(map(int, ids)) + 5)
    link("--state s --label cluster", rows)
    assert link("all.csv --state s") == ids


def test_options_that_could_have_no_effect_are_refused(run, link):
    write("day.csv", ROWS)
    link("all.csv --state s")
    for options in "--threshold 0.5", "--ignore town", "--source town", "all.csv":
        code, _, error = run(f"link day.csv {options} --state s")
        assert code == 1
        assert "s began with" in error


def test_a_damaged_or_foreign_state_is_left_alone(run, link):
    link("all.csv --state s")
    foreign = stored.read("0.2.0")["stream_plain.sglove"]
    for data in Path("s").read_bytes()[:-9], b"", pickle.dumps({}), foreign:
        Path("s").write_bytes(data)
        assert run("link all.csv --state s")[:2] == (1, "")
        assert Path("s").read_bytes() == data


def test_a_new_state_takes_over_the_ids_of_an_output(run, link):
    ids = link("--state old", ROWS[::-1])[::-1]
    assert link("--state s --label cluster", read("out.csv")[::-1]) == ids
    write("day.csv", [STRANGER | {"own": ids[0]}])
    assert "was issued to other rows" in run("link day.csv --state s --label own")[2]
    own = [ROWS[0] | {"own": ids[0]}, STRANGER | {"own": "48"}, ODD_ONE | {"own": ""}]
    assert link("--state s --label own", own) == [ids[0], "48", "new-49"]


@pytest.mark.parametrize("names", ["", "--names ours theirs"])
def test_the_output_of_several_files_is_the_same_rows_again(link, run, names):
    write("a.csv", ROWS[:24])
    write("b.csv", ROWS[24:])
    ids = link(f"a.csv b.csv {names} --state s")
    Path("out.csv").rename("both.csv")
    code, _, summary = run("link both.csv --state s --label cluster -o out.csv")
    assert (code, "0 are new" in summary) == (0, True)
    assert [row["new_cluster"] for row in read("out.csv")] == ids
    assert "Leave out --names" in run("link both.csv --state s --names a")[2]
    assert run("link both.csv --state anew --label cluster -q")[0] == 0
    assert link(f"a.csv b.csv {names} --state anew") == ids


def test_a_row_is_known_again_whatever_escaping_did_to_it(link, run):
    rows = [row | {NAMES[0]: cell} for row, cell in zip(ROWS, ["x;=1+1;y", "a,@b"], strict=False)]
    link("--state s", [*rows, *ROWS[2:]])
    marked = [
        row | {NAMES[0]: cell} for row, cell in zip(rows, ["x;'=1+1;y", "a,'@b"], strict=True)
    ]
    write("day.csv", marked)
    assert "0 are new" in run("link day.csv --state s")[2]


def born(pattern, rows=ROWS):
    """Return the rows with their dates of birth in another pattern."""
    days = (row["born"] and f"{date.fromisoformat(row['born']):{pattern}}" for row in rows)
    return [row | {"born": day} for row, day in zip(rows, days, strict=True)]


APRIL, MARCH = (STRANGER | {"born": day} for day in ("1950-04-03", "1950-03-04"))


@pytest.mark.parametrize("first", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y"])
def test_a_row_is_known_again_whichever_way_its_date_is_written(link, first):
    ids = link("--state s", born(first, [*ROWS, APRIL]))
    for later in "%d.%m.%Y", "%m/%d/%Y", "%d %b %y":
        assert link("--state s", born(later, [*ROWS, APRIL])) == ids
    assert link("--state s --dates mdy", born("%m/%d/%Y", [APRIL])) == ids[-1:]
    # A short file that does not tell is read as the earlier rows were.
    assert link("--state s", born(first.replace("/", "-"), [APRIL])) == ids[-1:]
    assert n_held() == 121
    link("--state s", born(first, [MARCH]))
    assert n_held() == 122


def test_a_day_in_the_other_order_is_not_misread_later(link):
    link("--state s", born("%d/%m/%Y"))
    link("--state s --dates mdy", born("%m/%d/%Y", [APRIL]))
    link("--state s", [APRIL])
    assert n_held() == 121
    link("--state s", [MARCH])
    assert n_held() == 122


def test_dates_that_were_open_are_known_again_in_a_file_that_tells(link):
    link("--state s", born("%m/%d/%Y", [APRIL, MARCH]))
    link("--state s", born("%m.%d.%Y", [APRIL, MARCH, *ROWS]))
    assert n_held() == 122


def test_a_float32_is_known_again_with_its_own_digits(link):
    link("--state s", [row | {"price": float(np.float32(19.99))} for row in ROWS[:9]])
    link("--state s", [row | {"price": 19.99} for row in ROWS[:9]])
    assert n_held() == 9
