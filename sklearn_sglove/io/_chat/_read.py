"""Tell which kind of chat export a path holds, and read it."""

import os
import posixpath
import re
from contextlib import closing
from pathlib import PurePosixPath
from typing import Any, Literal

from sklearn_sglove._files import PathLike, uncompressed_name
from sklearn_sglove._runtime import warn
from sklearn_sglove._tables import (
    DELIMITERS,
    JsonRecord,
    TableFile,
    binary_format,
    exact_records,
    import_pandas,
    json_table,
    listed,
    read_head,
    read_table,
    table_stem,
    text_format,
    wrapped_records,
)
from sklearn_sglove.io._chat._columns import (
    candidates,
    expected_names,
    has_text,
    read_role,
    table_chat,
)
from sklearn_sglove.io._chat._folders import TextFile, is_folder, open_folder, text_file
from sklearn_sglove.io._chat._messages import COLUMNS, Chat, ChatOptions, Message
from sklearn_sglove.io._chat._services import DiscordCsv, Service, Slack, find_service
from sklearn_sglove.io._chat._whatsapp import looks_like_whatsapp, read_whatsapp

# Where one object has its messages: most services, Teams, and a full export of Telegram.
_ROUTES = [
    ("messages",),
    ("value",),
    ("chats", "list", "messages"),
    ("left_chats", "list", "messages"),
]
_SLACK_DAY = re.compile(r"\d{4}-\d\d-\d\d\.json")
# The attachments that DiscordChatExporter saves, and what macOS adds to a zip.
_NO_EXPORT = re.compile(r"\.(json|csv|txt|html)_Files/|(^|/)\._")
_SLACK_USERS = "users.json", "org_users.json"
_SLACK_CHANNELS = "channels.json", "groups.json"


def read_chat(
    path: PathLike,
    *,
    speaker: str | None = None,
    text: str | None = None,
    time: str | Literal[False] | None = None,
    channel: str | None = None,
    id: str | None = None,
    reply_to: str | None = None,
    newest_first: bool = False,
    dates: str | None = None,
    decimal: str | None = None,
    delimiter: str | None = None,
    encoding: str = "utf-8",
) -> Any:
    """Read a chat export into the table that the chat model takes. Needs pandas.

    The format is told from the content: an export of Slack, DiscordChatExporter, Telegram,
    WhatsApp or Teams, or any table of messages. See :ref:`chat-exports`.

    Parameters
    ----------
    path : str or path-like
        A file, a folder or a zip archive.
    speaker, text, time, channel, id, reply_to : str, default=None
        The column or JSON field that holds each, where the usual names do not find it. With
        `speaker` or `text`, a service's file is read as a plain table. ``time=False`` ignores the
        times.
    newest_first : bool, default=False
        Whether the file starts with its newest message. It matters where times do not tell.
    dates : {"dmy", "mdy"}, default=None
        The order in a date such as 03/04/2024. By default the file's other dates tell, and it is
        an error if none does.
    decimal : {".", ","}, default=None
        The decimal mark of times that are numbers, where they leave it open.
    delimiter : str, default=None
        That of a CSV file. By default it is found from the file.
    encoding : str, default="utf-8"
        The encoding of the files.

    Returns
    -------
    pandas.DataFrame
        One row per message, oldest first, with these columns:

        - ``speaker``: a name that no other user has, or None for an event such as a user joining.
        - ``text``: the message. A mention that the service marks becomes ``<@speaker>``.
        - ``time``: a datetime, in UTC if the export has zones or Unix times. The numbers of a
          mere counter stay numbers.
        - ``channel``: its name or id, or else the name of the file.
        - ``id``: a text that is unique in its channel. If the export has none, the messages are
          numbered.
        - ``reply_to``: the ``id`` that the export says this message answers, or None. That message
          may be missing from the export.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> from sklearn_sglove import io
    >>> text = "15/03/2024, 09:58 - Ann added Raj\\n15/03/2024, 10:00 - Raj: who has a tent?\\n"
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "trip.txt").write_text(text)
    ...     messages = io.read_chat(Path(folder, "trip.txt"))
    >>> messages
      speaker             text                time channel id reply_to
    0    None    Ann added Raj 2024-03-15 09:58:00    trip  1     None
    1     Raj  who has a tent? 2024-03-15 10:00:00    trip  2     None
    """
    pandas = import_pandas("read_chat")
    for name, value, allowed in (
        ("dates", dates, ["dmy", "mdy"]),
        ("decimal", decimal, [".", ","]),
        ("delimiter", delimiter, list(DELIMITERS)),
    ):
        if value is not None and value not in allowed:
            raise ValueError(f"{name} must be None or one of {allowed}, got {value!r}.")
    roles = speaker, text, time, channel, id, reply_to
    options = ChatOptions(*roles, newest_first, dates, decimal, delimiter, encoding)
    messages = read_export(os.fspath(path), options).messages
    # As objects, None stays None in every version of pandas, and half an emoji is no error.
    table = pandas.DataFrame(
        {name: [getattr(message, name) for message in messages] for name in COLUMNS}, dtype=object
    )
    first = next((message.time for message in messages if message.time is not None), None)
    zone = ", UTC" if getattr(first, "tzinfo", None) else ""
    return table.astype({"time": float if isinstance(first, float) else f"datetime64[us{zone}]"})


def read_export(path: str, options: ChatOptions) -> Chat:
    """Return the messages of any export, oldest first."""
    folder, name = os.path.split(os.path.abspath(path))
    if is_folder(path):
        _refuse_columns(path, options)
        with open_folder(path, options.encoding) as files:
            chat = _read_folder(files, path, options)
    else:
        chat = _read_file(path, options)
    if not chat.messages:
        raise ValueError(f"{path} has no messages.")
    stem = os.path.basename(folder) if _SLACK_DAY.fullmatch(name) else table_stem(name)
    chat.finish(re.sub(r"(?i)\.zip$", "", stem).strip() or "chat", options.newest_first)
    return chat


def _read_file(path: str, options: ChatOptions) -> Chat:
    if not binary_format(path):
        head = _head(file := text_file(path, options.encoding))
        if (format := text_format(path, head)) != "csv":
            return _read_json(file, format, options)
        # The title above a table may start with a time too.
        is_table = uncompressed_name(path).lower().endswith((".csv", ".tsv"))
        if not is_table and looks_like_whatsapp(head):
            _refuse_columns(path, options)
            return read_whatsapp(file.lines(), path, options)
    table = read_table(path, expected_names(options), options.encoding, options.delimiter)
    if not all(map(table.has, DiscordCsv.HEADER)):
        return _read_records(table, None, [], options)
    rows = zip(table.numbers, *map(table.cells, DiscordCsv.HEADER), strict=True)
    records = [
        JsonRecord(n, dict(zip(DiscordCsv.HEADER, row, strict=True)), "") for n, *row in rows
    ]
    return _read_records(table, DiscordCsv(), records, options)


def _json_records(file: TextFile, options: ChatOptions) -> list[JsonRecord]:
    def is_message(fields: dict[str, Any]) -> bool:
        return has_text(fields) or options.text in fields

    with closing(file.lines()) as lines:
        wrapped = wrapped_records(lines, file.path, _ROUTES, is_message)
    return list(exact_records(file.lines(), file.path)) if wrapped is None else wrapped


def _read_json(file: TextFile, format: str, options: ChatOptions) -> Chat:
    records = _json_records(file, options)
    is_wrapped = records and records[0].wrapper is not None
    table = json_table(records, file.path, "json" if is_wrapped else format)
    return _read_records(table, find_service(records), records, options)


def _read_records(
    table: TableFile, service: Service | None, records: list[JsonRecord], options: ChatOptions
) -> Chat:
    """Read a table as a service's records, or else by the names of its columns."""
    if not table.n_rows:
        return Chat()
    if service is None or options.speaker is not None or options.text is not None:
        chat = table_chat(table, options)
    else:
        chat = service.chat
        service.read(records, table.path, options._replace(time=False) if options.time else options)
        # Whoever joins the files of several channels adds a column to tell them apart.
        roles = [role for role in COLUMNS if getattr(options, role)]
        if not options.channel and not any(message.channel for message in chat.messages):
            roles.append("channel")
        for role in roles:
            for name in candidates(table, role, options)[:1]:
                values = read_role(table, role, name, options)
                chat.description += f", {role} {name!r}"
                for message in chat.messages:
                    setattr(message, role, values[message.row])
    if records and records[0].wrapper is not None and not candidates(table, "channel", options):
        _add_outer_channels(chat, records)
    chat.table = table
    return chat


def _add_outer_channels(chat: Chat, records: list[JsonRecord]) -> None:
    """Keep the chats of one file apart, also where no service's reader has named them."""
    for message in chat.messages:
        wrapper = records[message.row].wrapper or {}
        id, name = (str(v) if isinstance(v := wrapper.get(k), str) else "" for k in ("id", "name"))
        if not message.channel and (id or name):
            message.channel = id or name
            chat.channels[message.channel] = name
    chat.has_outer_channels = len(chat.channels) > 1


def _read_folder(files: list[TextFile], path: str, options: ChatOptions) -> Chat:
    files = [file for file in files if not _NO_EXPORT.search(str(file.name))]
    if days := [file for file in files if _SLACK_DAY.fullmatch(file.name.name)]:
        return _read_slack(files, days, options)
    found = [file for file in files if file.name.name == "result.json"] or [
        file
        for file in files
        # An attached text may be in any encoding.
        if file.name.suffix.lower() == ".txt" and looks_like_whatsapp(_head(file, "replace"))
    ]
    # Another chat may be among the attachments.
    found = [file for file in found if file.name.name == "_chat.txt"] or found
    if not found:
        return _read_channels(files, path, options)
    if len(found) > 1:
        raise ValueError(
            f"{path} holds several chats, such as {found[0].name} and {found[1].name}. Name one "
            "of those files, unpacked."
        )
    if found[0].name.suffix == ".json":
        return _read_json(found[0], "jsonl", options)
    return read_whatsapp(found[0].lines(), found[0].path, options)


def _read_channels(files: list[TextFile], path: str, options: ChatOptions) -> Chat:
    """Read the JSON files of one service, each of which holds a channel or a part of one."""
    service: Service | None = None
    messages: dict[object, Message] = {}
    others = []
    for file in (file for file in files if file.name.suffix.lower() == ".json"):
        if not (records := _json_records(file, options)):
            continue
        if not (own := find_service(records)):
            others.append(str(file.name))
            continue
        if (service := service or own).name != own.name:
            raise ValueError(
                f"{file.path} is {own.name}, and an earlier file is {service.name}. Give each "
                "service a folder of its own."
            )
        for message in service.read(records, file.path, options):
            message.channel = message.channel or str(file.name.with_suffix(""))
            # Exports of one channel may overlap.
            messages[message.channel, message.id or object()] = message
    if not service:
        raise ValueError(
            f"{path} holds no chat: no JSON of Slack, Discord, Telegram or Teams, and no .txt of "
            "WhatsApp. Name the file of messages itself."
        )
    if others:
        warn(f"{path}: left out {listed(others)}, in which no messages of a service were found.")
    service.chat.messages = list(messages.values())
    return service.chat


def _read_slack(files: list[TextFile], days: list[TextFile], options: ChatOptions) -> Chat:
    slack = Slack()
    for file in files:
        if (name := file.name.name) in _SLACK_USERS + _SLACK_CHANNELS:
            slack.add_names(exact_records(file.lines(), file.path), file.path, name in _SLACK_USERS)
    # A channel is named by its folder. Two workspaces of one organisation may each have a general.
    n_shared = len(PurePosixPath(posixpath.commonpath([f.name.parent.parent for f in days])).parts)
    for file in days:
        channel = "/".join(file.name.parts[n_shared:-1])
        for message in slack.read(exact_records(file.lines(), file.path), file.path, options):
            message.channel = channel
    return slack.chat


def _head(file: TextFile, errors: str = "strict") -> list[str]:
    with closing(file.lines(errors=errors)) as lines:
        return read_head(lines)


def _refuse_columns(path: str, options: ChatOptions) -> None:
    for role in COLUMNS:
        if getattr(options, role):
            flag = options.spelled(role)
            raise ValueError(f"{path} is no table, so it has no columns to name. Leave out {flag}.")
