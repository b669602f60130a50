"""Run the code in the README and the manual that is not written as a doctest."""

import io
import re
import runpy
import shlex
from pathlib import Path

import pytest

from sklearn_sglove._cli import main

from .cli.test_commands import LABELLED, NEW

ROOT = Path(__file__).parents[1]
SHOPS = """name,street,phone,shop
Alder Books,12 Mill Lane,0113 496 0182,A-1
Birch Cafe,3 Harbour Road,0117 496 0555,
ALDER BOOKS LTD,12 Mill Ln,0113-4960182,
Cedar Tools,80 Station Square,,
"""


@pytest.mark.parametrize("number", range(6))
def test_python_in_the_readme_prints_what_its_comments_say(number, capsys):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)
    assert len(blocks) == 6
    if "spacy" in blocks[number]:
        pytest.importorskip("en_core_web_sm")
    exec(blocks[number], {})
    promised = re.findall(r"print\(.*  # (.*)", blocks[number])
    assert promised
    assert capsys.readouterr().out.splitlines() == promised


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "doc/word_vectors.rst",
        "doc/recommendations.rst",
        "doc/duplicates.rst",
        "doc/reviewing.rst",
        "doc/chat.rst",
    ],
)
def test_commands_beside_the_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {
        "corpus.txt": "cats chase mice\ndogs chase cats\n" * 5,
        "orders.csv": "order,sku\n" + "".join(f"{k},bread\n{k},jam\n{k},tea\n" for k in range(5)),
        "in_stock.txt": "tea\n",
        "shops.csv": SHOPS,
        "people.csv": "id,name,gender\n1,Ann Lee,f\n2,Bo Tran,m\n3,Ann Lee,\n",
        "answers.csv": "same,left id,right id\nno,1,3\n",
        "leavers.txt": "3\n",
        "chat.csv": "user,message,sent\nU1,my wifi is down,2024-03-15T10:00:05Z\n",
    }.items():
        Path(name).write_text(text, encoding="utf-8")
    start = "`" if page.endswith(".md") else "^   "
    text = (ROOT / page).read_text(encoding="utf-8")
    commands = re.findall(start + r"sglove ([^`\n]*)", text, re.MULTILINE)
    assert {main(shlex.split(command)) for command in commands} == {0}


@pytest.mark.compiled
def test_quickstart_shows_five_jobs(capsys):
    runpy.run_path(str(ROOT / "examples" / "quickstart.py"), run_name="__main__")
    output = capsys.readouterr().out
    assert re.findall(r"^(\d)\. ", output, re.MULTILINE) == list("12345")
    assert re.findall(r"shop (\d)", output) == list("010213")
    assert re.findall(r"thread (\d)", output) == list("010101")


def test_commands_in_the_manual(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("texts").mkdir()
    lines = (line.rpartition(",")[0] for line in SHOPS.splitlines())
    keyed = "".join(f"{k or 'id'},{line}\n" for k, line in enumerate(lines))
    for name, text in {
        "texts/tales.txt": "the king and the queen\nthe man and the woman\n" * 5,
        "wordsim353.tsv": "king\tqueen\t8\nking\tthe\t1\n",
        "questions-words.txt": "man woman king queen\n",
        "labelled.csv": LABELLED.replace("row,name,sales,shop", "id,name,sales,customer"),
        "new.csv": NEW,
        "customers.csv": keyed,
        "suppliers.csv": keyed,
        "today.csv": "id,name,street,phone\n9,Dune Sports,7 King Row,\n",
        "leavers.txt": "2\n",
    }.items():
        Path(name).write_text(text)
    monkeypatch.setattr("sys.stdin", io.StringIO("y\nf\n"))
    manual = (ROOT / "doc" / "command_line.rst").read_text(encoding="utf-8")
    commands = re.findall(r"^   sglove (.*)", manual, re.MULTILINE)
    assert {main(shlex.split(command)) for command in commands} == {0}
