"""What the tests of the commands share."""

import csv
import io
import os
from pathlib import Path

from sklearn_sglove._cli import main

from ..records import people

# With this seed no two rows are identical.
_PEOPLE, TRUTH = people(48, seed=6)
ROWS = [{name: " ".join((cell or "").split()) for name, cell in row.items()} for row in _PEOPLE]
NAMES = list(ROWS[0])
SHOPS = ["Alder Books", "Birch Cafe", "Cedar Tools", "Dune Sports", "Elm Dental", "Fir Motors"]
LABELLED = "row,name,sales,shop\n" + "".join(
    f"{k},{SHOPS[k % 6]}{' Ltd' * (k // 6 % 2)},{k % 6 * 10}.5,s{k % 6}\n" for k in range(24)
)
NEW = "name,sales\nGorse Toys,7.5\n=Hazel Inn,90.5\nGorse Toys Ltd,7.5\n"
CHAT = [
    ("U1", "does anyone know why my wifi keeps dropping?", "2024-03-15 10:00"),
    ("U2", "how can I resize a partition?", "2024-03-15 10:00"),
    ("U3", "<@U1> which card do you have?", "2024-03-15 10:01"),
    ("U4", "<@U2> use gparted, from a live disk", "2024-03-15 10:01"),
    ("U1", "<@U3> an intel one", "2024-03-15 10:01"),
    ("U2", "<@U4> thanks", "2024-03-15 10:03"),
]
THREADS = [0, 1, 0, 1, 0, 1]


def write(path, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def read(path):
    return list(csv.DictReader(io.StringIO(Path(path).read_text("utf-8-sig"))))


def write_answers(*answers):
    write(
        "answers.csv",
        [
            {"same": word}
            | {f"left {name}": cell for name, cell in left.items()}
            | {f"right {name}": cell for name, cell in right.items()}
            for word, left, right in answers
        ],
    )


def rows_of(person):
    return [k for k, each in enumerate(TRUTH) if each == person]


def start(command, before=None, after=None, act=None):
    """Run a command in a child, which acts before or after it replaces the file of that name."""
    if child := os.fork():
        return child
    replace = os.replace

    def replace_and_act(source, target):
        if Path(target).name == before:
            act()
        replace(source, target)
        if Path(target).name == after:
            act()

    try:
        os.replace = replace_and_act
        os._exit(main(command.split()))
    finally:
        os._exit(9)


def exit_code(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
