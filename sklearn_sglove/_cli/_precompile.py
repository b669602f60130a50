"""The command precompile, which fills the cache of kernels."""

from argparse import Namespace
from typing import Any

from sklearn_sglove._cli._arguments import COMMANDS, positive
from sklearn_sglove._cli._console import say
from sklearn_sglove._precompile import precompile


def add_commands(commands: Any) -> None:
    """Add the command."""
    parser = commands.add_parser("precompile", description=COMMANDS["precompile"][1])
    parser.add_argument("--jobs", type=positive, help="processes (default: all cores)")
    parser.set_defaults(run=_run)


def _run(arguments: Namespace) -> None:
    say(f"The kernels are in {precompile(arguments.jobs)}.")
