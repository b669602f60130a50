import csv
import io
import random
import runpy
import sys

import pytest

from sklearn_sglove import CooccurrenceVectorizer, SimplerGloVe, WordVectors
from sklearn_sglove._cli import main
from sklearn_sglove.cooccurrence._counting import PairPass

from ..reference import topic_texts
from .common import LABELLED, NEW, SHOPS

CORPUS = topic_texts(0)[0]


@pytest.fixture(autouse=True)
def files(run, tmp_path):
    (tmp_path / "corpus.txt").write_text("\n".join(CORPUS))
    (tmp_path / "labelled.csv").write_text(LABELLED)
    (tmp_path / "new.csv").write_text(NEW)


@pytest.mark.parametrize("output", ["v.txt", "v.bin.gz", "v.sglove", "v --format glove"])
def test_train_then_ask_and_evaluate(run, tmp_path, output):
    code, _, progress = run(f"train corpus.txt --components 4 -o {output}")
    assert code == 0
    assert "Wrote 17 vectors" in progress
    name = output.split()[0]
    code, nearest, _ = run(f"similar {name} cat -n 3")
    assert [
        line.split("\t")[0] in "dog mouse horse fur tail paw" for line in nearest.splitlines()
    ] == [True] * 3
    (tmp_path / "pairs").write_text("cat dog 9\ncat loan 1\ncat yak 5\ncat gnu 5")
    (tmp_path / "questions").write_text("cat dog bank yak")
    report = run(f"evaluate {name} --pairs pairs --analogies questions")[1].splitlines()
    assert report[1:] == ["pairs\tspearman\t1.000\t0.500", "questions\taccuracy\tnan\t0.000"]


def test_train_on_a_column(run, tmp_path):
    rows = "".join(f"label{k % 2},{text}\n" for k, text in enumerate(CORPUS))
    (tmp_path / "table.csv").write_text("label,text\n" + rows)
    code, _, err = run("train table.csv -o column.txt -q")
    assert code == 1
    assert "--column" in err
    assert "['label', 'text']" in err
    assert run("train table.csv --column text --components 4 -o column.txt -q") == (0, "", "")
    assert run("train corpus.txt --components 4 -o plain.txt -q") == (0, "", "")
    assert (tmp_path / "column.txt").read_text() == (tmp_path / "plain.txt").read_text()
    assert run("train table.csv --column= --components 4 -o all.txt -q")[0] == 0
    assert "label0" in (tmp_path / "all.txt").read_text()


@pytest.mark.parametrize(
    ("arguments", "lengths"),
    [
        ("corpus.txt", None),
        ("corpus.txt --subwords", (3, 6)),
        ("--subwords corpus.txt", (3, 6)),
        ("--subwords 2-4 corpus.txt", (2, 4)),
        ("--subwords=2,2 corpus.txt", (2, 2)),
        ("--subwords 2024-01", (3, 6)),
        ("--subwords -- corpus.txt", (3, 6)),
    ],
)
def test_subwords_takes_a_range_and_never_a_file(run, tmp_path, monkeypatch, arguments, lengths):
    def stop(model, X):
        raise ValueError(f"subwords {model.subwords}")

    (tmp_path / "2024-01").write_text("\n".join(CORPUS))
    monkeypatch.setattr(SimplerGloVe, "fit", stop)
    assert run(f"train -o v.sglove {arguments}")[2] == f"sglove: error: subwords {lengths}\n"


def test_subwords_answer_for_unknown_words_only_in_our_format(run):
    command = "train --subwords corpus.txt --components 4 -q -o"
    assert run(f"{command} v.sglove") == (0, "", "")
    assert run("similar v.sglove horses -n 1")[1].split()[0] in "cat dog mouse horse fur tail paw"
    code, _, err = run(f"{command} v.txt")
    assert (code, err.count("\n")) == (0, 1)
    assert "cannot hold subwords" in err
    assert run("similar v.txt horses")[0] == 1


def test_phrases_are_joined(run, tmp_path):
    rng = random.Random(0)
    lines = [[f"w{rng.randrange(300)}" for _ in range(20)] for _ in range(1000)]
    for line in lines[:100]:
        line.insert(rng.randrange(20), "New York")
    (tmp_path / "cities.txt").write_text("\n".join(map(" ".join, lines)))
    assert run("train cities.txt --phrases --components 4 -q -o v.txt") == (0, "", "")
    assert run("similar v.txt new_york")[0] == 0


def test_similar_finds_integer_ids_and_prefers_a_word(run):
    WordVectors([1, -2, "3", 3], [[1, 0], [1, 0.1], [0, 1], [1, -1]]).save("items.sglove")
    nearest = [run(f"similar items.sglove {word} -n 1")[1].split()[0] for word in (1, -2, 3)]
    assert nearest == ["-2", "1", "-2"]
    assert run("similar items.sglove 01") == run("similar items.sglove 1")


def test_cluster_writes_text_and_keeps_the_dialect(run, tmp_path):
    (tmp_path / "new.csv").write_text("Shops\n\n" + NEW.replace(",", ";").replace(".", ","))
    command = "cluster labelled.csv new.csv --label shop --ignore row -q"
    assert run(f"{command} -o out.csv") == (0, "", "")
    written = (tmp_path / "out.csv").read_bytes().decode()
    assert written == run(command)[1]
    assert list(csv.reader(io.StringIO(written), delimiter=";")) == [
        ["name", "sales", "cluster"],
        ["Gorse Toys", "7,5", "0"],
        ["'=Hazel Inn", "90,5", "1"],
        ["Gorse Toys Ltd", "7,5", "0"],
    ]
    again = run(command.replace("new.csv", "out.csv") + " --no-escape")[1]
    assert "new_cluster\r\nGorse Toys;7,5;0;0\r\n=Hazel" in again


def test_cluster_scores_a_file_that_has_labels(run):
    command = "cluster labelled.csv labelled.csv --label Shop --ignore row --group sales"
    assert "6 clusters; CoNLL F1 1.000" in run(f"{command} --candidates sales --window 3")[2]


@pytest.mark.parametrize(
    ("command", "code", "message"),
    [
        ("", 2, "COMMAND"),
        ("train corpus.txt", 2, "--output"),
        ("train corpus.txt -o v --window 0", 2, "positive"),
        ("train corpus.txt -o v --subwords 3 6", 2, "such as 3-6"),
        ("train corpus.txt -o v --subwords 6-3", 2, "such as 3-6"),
        ("evaluate v", 2, "--pairs or --analogies"),
        ("train absent -o v", 1, "absent"),
        ("train corpus.txt -o absent/v", 1, "does not exist"),
        ("train . -o corpus.txt", 1, "is an input"),
        ("train corpus.txt -o v -q --min-count 999", 1, "removes every word"),
        ("similar corpus.txt cat", 1, "line 1"),
        ("similar absent cat", 1, "No such file"),
        ("cluster labelled.csv new.csv --label nope", 1, "no column 'nope'"),
        ("cluster labelled.csv new.csv --label shop", 1, "no column 'row'"),
        ("cluster labelled.csv new.csv --label shop --ignore nope", 1, "no column 'nope'"),
        ("cluster labelled.csv new.csv --label shop --ignore row name sales", 1, "no column left"),
    ],
)
def test_errors_are_one_line_with_an_exit_code(run, command, code, message):
    found, out, err = run(command)
    assert (found, out, err.count("\n")) == (code, "", 1)
    assert err.startswith("sglove: error: ")
    assert message in err


def test_a_warning_and_an_unknown_word(run, tmp_path):
    (tmp_path / "v").write_text("a 1 2\na 3 4\n")
    code, _, err = run("similar v b")
    assert code == 1
    assert [line.split(": ")[1] for line in err.splitlines()] == ["warning", "error"]


def test_an_interrupt_exits_with_130(run, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(SimplerGloVe, "fit", interrupt)
    assert run("train corpus.txt -o v -q") == (130, "", "sglove: error: interrupted\n")


@pytest.mark.parametrize("command", ["", "train", "similar", "evaluate", "cluster"])
def test_help_has_examples(run, command):
    code, out, _ = run(f"{command} --help")
    assert code == 0
    assert f"examples:\n  sglove {command}" in out


def test_the_package_runs_as_a_module(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["", "similar", "absent", "cat"])
    monkeypatch.delitem(sys.modules, "sklearn_sglove.__main__", raising=False)
    with pytest.raises(SystemExit, match="1"):
        runpy.run_module("sklearn_sglove", run_name="__main__")
    assert capsys.readouterr().err.startswith("sglove: error: ")


@pytest.mark.parametrize("bug", [TypeError, KeyError])
def test_a_bug_is_not_reported_as_bad_input(run, monkeypatch, bug):
    def fail(*_):
        raise bug("ours")

    WordVectors(["a", "b"], [[1], [2]]).save("v.sglove")
    monkeypatch.setattr(WordVectors, "most_similar", fail)
    with pytest.raises(bug, match="ours"):
        run("similar v.sglove a")


@pytest.mark.parametrize(("name", "is_text"), [("v.bin.txt", True), ("V.BIN", False)])
def test_the_last_suffix_gives_the_format(run, tmp_path, name, is_text):
    run(f"train corpus.txt --components 4 -q -o {name}")
    assert (tmp_path / name).read_bytes().isascii() == is_text


def test_vectors_with_a_word_cut_inside_a_character(run, tmp_path):
    (tmp_path / "v").write_bytes(b"a 1 2\nb\xc3 1 2\n")
    assert run("similar v a --decode-error ignore")[:2] == (0, "b\t1.000\n")


def test_train_beyond_memory_gives_the_same_vectors_and_leaves_no_files(
    tmp_path, monkeypatch, capsys
):
    (tmp_path / "corpus.txt").write_text("cats chase mice\ndogs chase cats\n" * 9)
    before = [path.name for path in tmp_path.iterdir()]
    train = ["train", str(tmp_path / "corpus.txt"), "--seed", "0", "-o"]
    assert main([*train, str(tmp_path / "a")]) == 0
    monkeypatch.delattr(PairPass, "to_memory")
    assert main([*train, str(tmp_path / "b"), "--memory", "0.1GB"]) == 0
    assert "more than --memory" in capsys.readouterr().err
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted([*before, "a", "b"])


def test_train_on_orders_then_recommend(tmp_path, capsys):
    orders = [["007", "Tea Pot"], ["7", "saw"], ["7", "saw"], ["7", "saw", "glue"]] * 20
    lines = [f"{k};{item};1" for k, order in enumerate(orders) for item in order]
    (tmp_path / "orders.csv").write_text("\n".join(["Order;Item;n", *lines, ";saw;1", "0;;1"]))
    (tmp_path / "stock").write_text("glue\ngone\n")
    train = ["train", str(tmp_path / "orders.csv"), "--by", "order", "-q", "-o"]
    items = str(tmp_path / "items.sglove")
    assert main([*train, items, "--column", "item"]) == 0
    assert "1 of 182 rows have no 'order'" in capsys.readouterr().err

    def recommended(*arguments):
        assert main(["recommend", items, *arguments, "-n", "1"]) == 0
        return capsys.readouterr().out.split("\t")[0]

    assert recommended("007", "unheard of") == "Tea Pot"
    assert recommended("7") == "saw"
    assert recommended("7", "--among", str(tmp_path / "stock")) == "glue"
    assert recommended() in ("7", "saw")
    for options, cause in ([], "needs --column"), (["--column", "item", "--phrases"], "for text"):
        assert main([*train, items, *options]) == 1
        assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("items", "code", "message"),
    [
        (["jam", "JAM"], 0, "both 'JAM' and 'jam'"),
        (["12", "12.0"], 0, "both '12' and '12.0'"),
        (["jam", "#N/A", "tea"], 0, "['#N/A'] in the column 'item' count as missing"),
        (["", ""], 1, "'item' of"),
    ],
)
def test_items_that_are_spelt_twice_or_missing_are_named(run, tmp_path, items, code, message):
    (tmp_path / "orders.csv").write_text("order,item\n" + "".join(f"1,{each}\n" for each in items))
    found, _, err = run("train orders.csv --by order --column item -q -o v.sglove")
    assert (found, message in err) == (code, True)


def test_a_saved_model_answers_as_its_vectors_do(run):
    model = SimplerGloVe(4, random_state=0).fit(CooccurrenceVectorizer().fit_transform(SHOPS))
    model.save("model.sglove")
    model.word_vectors_.save("v.sglove")
    assert run("similar model.sglove cafe") == (0, run("similar v.sglove cafe")[1], "")
