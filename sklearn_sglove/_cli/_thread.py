"""The command thread."""

from argparse import Namespace
from typing import Any

import numpy as np

from sklearn_sglove._cli import _arguments
from sklearn_sglove._cli._console import InputName, say, write_output
from sklearn_sglove._tables import added_name, table_bytes, tidy
from sklearn_sglove.io import ChatOptions, read_export
from sklearn_sglove.linking import load_chat_model


def add_commands(commands: Any) -> None:
    """Add the command."""
    parser = _arguments.add_command(
        commands,
        "thread",
        "chat.csv -o threads.csv",
        "slack-export.zip -o threads.xlsx",
        "whatsapp.txt --dates dmy",
        "slack.jsonl --speaker user --text text --time ts --channel channel",
    )
    parser.set_defaults(run=_thread)
    add = parser.add_argument
    add(
        "file",
        type=InputName,
        help="an export of Slack, Discord, Telegram, WhatsApp or Teams, or a table of messages",
    )
    _arguments.add_table_output(parser)
    add("--speaker", metavar="COLUMN", help="who wrote (default: found by its name)")
    add("--text", metavar="COLUMN", help="the message (default: found by its name)")
    add("--channel", metavar="COLUMN", help="thread each value apart (default: found by its name)")
    add("--id", metavar="COLUMN", help="the message's id (default: found by its name)")
    add("--reply-to", metavar="COLUMN", help="the id that it answers (default: found by its name)")
    times = parser.add_mutually_exclusive_group().add_argument
    times("--time", metavar="COLUMN", help="when it was sent (default: found by its name)")
    times("--no-time", action="store_true", help="go by the order of the rows alone")
    add("--newest-first", action="store_true", help="the order of rows that times leave open")
    _arguments.add_table_options(parser)
    add("-q", "--quiet", action="store_true", help="show no summary")


def _thread(arguments: Namespace) -> None:
    _arguments.check_table_output(arguments, [arguments.file])
    given = {name: value for name, value in vars(arguments).items() if name in ChatOptions._fields}
    options = ChatOptions(**given, has_flags=True)
    chat = read_export(
        arguments.file, options._replace(time=False) if arguments.no_time else options
    )

    rows = [
        {
            "speaker": m.speaker,
            "text": tidy(m.text),
            "id": m.id,
            "reply_to": m.reply_to,
            "time": m.time,
        }
        for m in chat.messages
    ]
    threads = load_chat_model().predict(rows, groups=[m.channel for m in chat.messages])

    table, positions = chat.output()
    added: dict[str, Any] = {}
    if chat.has_outer_channels:
        added["channel"] = [chat.messages[k].channel for k in positions]
    output, name = arguments.output, added_name("thread", [table])
    added[name] = threads[positions]
    write_output(table_bytes([table], added, output, escape=not arguments.no_escape), output)
    if not arguments.quiet:
        counts = f"{len(rows):,} messages in {len(np.unique(threads)):,} threads"
        say(f"{counts}, in the column {name!r}; read {chat.description}")
