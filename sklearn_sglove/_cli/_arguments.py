"""What the commands' parsers share."""

import argparse
import sys
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from sklearn_sglove._cli._console import STANDARD, say, show
from sklearn_sglove._files import check_writable

# Each command's module and summary. The modules are slow to import, and a run needs only one.
COMMANDS = {
    "train": ("_train", "learn word vectors from text, or item vectors from orders"),
    "similar": ("_queries", "print the words nearest to a word, or to the sum of several"),
    "recommend": (
        "_queries",
        "print the items that go best with a basket, or with none the most popular",
    ),
    "evaluate": ("_queries", "score vectors on rated word pairs and on analogies"),
    "link": (
        "_link",
        "find the rows that describe the same thing, in one table or several, with no labels",
    ),
    "label": ("_link", "answer the questions that help 'sglove link' most"),
    "cluster": ("_cluster", "learn from a labelled table, and add a column of clusters to another"),
    "thread": ("_thread", "add a column of conversation threads to a chat export, with no labels"),
    "precompile": ("_precompile", "compile every kernel now, as for a container image"),
}


class Parser(argparse.ArgumentParser):
    """Keeps the layout of examples, takes no abbreviated flags, and reports errors on one line."""

    rewrite: Callable[[list[str]], list[str]] | None = None
    """What a command does to its arguments before they are parsed."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(*args, **{**kwargs, "formatter_class": formatter, "allow_abbrev": False})

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        return super().parse_known_args(self.rewrite(args) if self.rewrite else args, namespace)

    def _print_message(self, message: str, file: Any = None) -> None:
        # argparse would exit with 0 when the help cannot be written.
        if file is sys.stderr:
            file.write(message)
        else:
            show(message)

    def error(self, message: str) -> NoReturn:
        say(f"sglove: error: {message}. See '{self.prog} --help'.")
        self.exit(2)


def positive(text: str) -> int:
    """Convert an argument to an integer from 1 up."""
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)


def file_name(text: str) -> str:
    """Refuse standard input for a file that is both read and written."""
    if text == STANDARD:
        raise argparse.ArgumentTypeError("'-' cannot stand for this file")
    return text


def add_command(commands: Any, name: str, *examples: str) -> Parser:
    """Return the parser of a new command."""
    epilog = "examples:\n" + "\n".join(f"  sglove {name} {example}" for example in examples)
    summary = COMMANDS[name][1]
    parser: Parser
    parser = commands.add_parser(name, help=summary, description=summary, epilog=epilog)
    parser.add_argument("--encoding", default="utf-8", help="of the input files (default: utf-8)")
    return parser


def add_fit_options(parser: argparse.ArgumentParser) -> None:
    """Add the options of a command that learns."""
    parser.add_argument("--seed", type=int, default=0, help="the random seed (default: 0)")
    parser.add_argument("--jobs", type=positive, help="threads (default: all cores)")
    parser.add_argument("-q", "--quiet", action="store_true", help="show no progress")


def add_no_escape(parser: argparse.ArgumentParser) -> None:
    """Add the option that turns off the apostrophes for spreadsheets."""
    parser.add_argument(
        "--no-escape", action="store_true", help="put no ' before cells such as =1 and @shop"
    )


def add_decode_error(parser: argparse.ArgumentParser) -> None:
    """Add the option for bytes that are not in the encoding."""
    parser.add_argument(
        "--decode-error",
        choices=["strict", "ignore", "replace"],
        default="strict",
        help="what to do with bytes that are not in the encoding (default: strict)",
    )


def add_table_options(parser: argparse.ArgumentParser) -> None:
    """Add the options for what a table may leave open: its delimiter, numbers and dates."""
    from sklearn_sglove._tables import DELIMITERS

    add = parser.add_argument
    add(
        "--delimiter",
        type=lambda text: "\t" if text == "tab" else text,
        choices=list(DELIMITERS),
        metavar="MARK",
        help="',', ';', '|' or 'tab' (default: found from the file)",
    )
    add("--decimal", choices=[".", ","], help="the decimal mark, where numbers leave it open")
    add("--dates", choices=["dmy", "mdy"], help="the order in dates that leave it open")


def add_table_output(parser: argparse.ArgumentParser) -> None:
    """Add the options of a command that writes a table. Standard output is the name None."""
    parser.add_argument(
        "-o",
        "--output",
        type=lambda text: None if text == STANDARD else text,
        help="a .csv, .tsv, .xlsx, .parquet, .json or .jsonl file (default: standard output)",
    )
    add_no_escape(parser)


def check_table_output(arguments: argparse.Namespace, inputs: Iterable[Any]) -> None:
    """Refuse an output that cannot be written, before any work is done."""
    from sklearn_sglove._tables import check_format

    if arguments.output == "":  # As from a shell variable that is not set.
        raise ValueError("--output is empty. Give it a name.")
    if arguments.output is not None:
        check_writable(arguments.output, filter(None, inputs))
        check_format(arguments.output)
