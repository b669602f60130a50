"""The command line: choose a command, and turn what goes wrong into one line and an exit code."""

import argparse
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib import import_module
from typing import Any

from sklearn_sglove import __version__
from sklearn_sglove._cli._arguments import COMMANDS, Parser
from sklearn_sglove._cli._console import Copies, forgiving_stderr, say

_EPILOG = """
examples:
  sglove train texts/ -o vectors.txt
  sglove similar vectors.txt king
  sglove train orders.csv --by order --column item -o items.sglove
  sglove recommend items.sglove bread jam
  sglove evaluate vectors.txt --pairs wordsim353.tsv
  sglove link customers.csv --ignore id -o linked.csv
  sglove cluster labelled.csv new.csv --label customer -o clustered.csv
  sglove thread chat.csv -o threads.csv

A file named - is standard input, or after -o standard output.

exit codes: 0 done, 1 bad input or failed output, 2 wrong usage, 130 interrupted,
  141 the reader of the output went away, 143 terminated
"""


def _parser(argv: Sequence[str]) -> argparse.ArgumentParser:
    """Return a parser that knows the options of the command in `argv`, and only names others."""
    parser = Parser(
        "sglove",
        description="Word vectors, recommendations, duplicates in a table, and chat threads.",
        epilog=_EPILOG,
    )
    parser.add_argument("--version", action="version", version=f"sglove {__version__}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    if argv and argv[0] in COMMANDS:
        import_module(f"{__name__}.{COMMANDS[argv[0]][0]}").add_commands(commands)
    else:
        for name, (_, summary) in COMMANDS.items():
            commands.add_parser(name, help=summary)
    return parser


class _Terminated(KeyboardInterrupt):
    """A signal, whose number is the argument, has asked the process to end."""


@contextmanager
def _clean_termination() -> Iterator[None]:
    """Treat SIGTERM and SIGHUP as Ctrl-C, so that drafts and temporary files are removed."""

    def stop(number: int, _: Any) -> None:
        if not isinstance(sys.exception(), _Terminated):  # Let the cleaning finish.
            raise _Terminated(number)

    def repeat(unraisable: Any) -> None:
        # Python drops an exception in a finalizer, or in a callback of the compiler.
        if isinstance(unraisable.exc_value, _Terminated):
            threading.Timer(0.05, os.kill, [os.getpid(), *unraisable.exc_value.args]).start()
        else:
            hook(unraisable)

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            hook, sys.unraisablehook = sys.unraisablehook, repeat
            stack.callback(setattr, sys, "unraisablehook", hook)
            for number in signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM):
                if signal.getsignal(number) == signal.SIG_DFL:  # nohup has set another.
                    stack.callback(signal.signal, number, signal.signal(number, stop))
        yield


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit code. A bug of ours ends in a traceback."""
    copies = Copies()

    @cache  # A file's fault may be found each time that its column is read.
    def report(kind: str, message: str) -> None:
        say(" ".join([f"sglove: {kind}:", *copies.as_given(message).split()]))

    with forgiving_stderr(), warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        warnings.filterwarnings("ignore", ".* extension is not supported", module="openpyxl")
        warnings.showwarning = lambda message, *_, **__: report("warning", str(message))
        try:
            with _clean_termination(), copies:
                argv = sys.argv[1:] if argv is None else argv
                arguments = _parser(argv).parse_args(argv)
                copies.stand_in(arguments)
                arguments.as_given = copies.as_given
                arguments.run(arguments)
        except _Terminated as stop:
            report("error", "terminated")
            return 128 + int(stop.args[0])
        except KeyboardInterrupt:
            report("error", "interrupted")
            return 130
        except BrokenPipeError:
            # The reader, such as head, has had enough. This is how a shell reports that.
            return 141
        except (ValueError, OSError, MemoryError) as error:
            report("error", str(error) or repr(error))
            return 1
    return 0
