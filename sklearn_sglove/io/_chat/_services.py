"""Turn the records of Slack, Discord, Telegram and Teams into messages.

Each service is a class that tells its own records and reads them. It notes in the `Chat` the names
that go with ids, which replace those once all records are read.
"""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar

from sklearn_sglove._tables import JsonRecord, tidy
from sklearn_sglove.io._chat._columns import parse_times
from sklearn_sglove.io._chat._messages import Chat, ChatOptions, Message, mention_name

Fields = dict[str, Any]


def _value(fields: Any, path: str, type: Any, kind: str) -> Any:
    """Return a field such as "from.user.id", which is empty if it is null or absent.

    The caller adds the place to an error.
    """
    for name in path.split("."):
        if not isinstance(fields, dict):
            raise ValueError(f"the field {path!r} is not inside an object")
        if (fields := fields.get(name)) is None:
            return type()
    if not isinstance(fields, type):
        raise ValueError(f"the field {path!r} is not {kind}")
    return fields


def _text(fields: Any, *paths: str) -> str:
    """Return the first of some fields that is filled. A number gives its digits."""
    for path in paths:
        if text := _value(fields, path, str, "a text or a number"):
            return str(text)
    return ""


def _list(fields: Any, path: str) -> list[Any]:
    return list(_value(fields, path, list, "an array"))


def _cards(cards: list[Any], *paths: str) -> str:
    """Return some fields of the boxes that a bot posts in place of a text, one to a line."""
    return "\n".join(filter(None, (_text(card, path) for card in cards for path in paths)))


class Service:
    """Reads the records of one service into a `chat`."""

    name: ClassVar[str]

    def __init__(self) -> None:
        self.chat = Chat(self.name)

    @staticmethod
    def fits(fields: Fields) -> bool:
        """Tell whether a record looks like one of this service."""
        raise NotImplementedError

    def messages(self, fields: Fields, wrapper: Fields) -> Iterator[Message]:
        """Yield the message of a record, and then any that are nested in it."""
        raise NotImplementedError

    def read(self, records: Iterable[JsonRecord], path: str, options: ChatOptions) -> list[Message]:
        """Add the messages of one file to the chat, and return them."""
        messages, lines = [], []
        for row, record in enumerate(records):
            try:
                for message in self.messages(record.fields, record.wrapper or {}):
                    message.row = row
                    messages.append(message)
                    lines.append(record.line)
            except ValueError as error:
                raise ValueError(f"{path}, line {record.line}: {error}.") from None
            except RecursionError:
                raise ValueError(
                    f"{path}, line {record.line}: the text nests too deeply."
                ) from None
        parse_times(messages, lines, path, options)
        self.chat.messages += messages
        return messages


class Slack(Service):
    """The day files of an export, and the answers of conversations.history."""

    name = "a Slack export"
    # Any other subtype is an event, such as channel_join. Slack keeps adding to those.
    _SPOKEN = re.compile(
        "|bot_message|me_message|thread_broadcast|reply_broadcast|file_share|file_comment"
        "|file_mention|document_mention|slackbot_response"
    )
    _MARKUP = re.compile(r"<([^<>|]++)(?:\|([^<>]*+))?>")

    def __init__(self) -> None:
        super().__init__()
        self._channel_names: dict[str, str] = {}

    @staticmethod
    def fits(fields: Fields) -> bool:
        has_sender = isinstance(fields.get("user") or fields.get("bot_id"), str)
        return fields.get("type") == "message" and has_sender and {"ts", "text"} <= fields.keys()

    def add_names(self, records: Iterable[JsonRecord], path: str, of_users: bool) -> None:
        """Read a list of users or of channels."""
        names = self.chat.users if of_users else self._channel_names
        for line, fields, *_ in records:
            try:
                paths = "profile.display_name", "profile.real_name", "real_name", "name"
                names[_text(fields, "id")] = _text(fields, *paths)
            except ValueError as error:
                raise ValueError(f"{path}, line {line}: {error}.") from None

    def messages(self, fields: Fields, wrapper: Fields) -> Iterator[Message]:
        if not (ts := _text(fields, "ts")):
            raise ValueError("the message has no 'ts'")
        # One bot may post under many names, as a bridge from another chat does.
        user = _text(fields, "user", "comment.user", "username", "bot_id")
        paths = "user_profile.display_name", "user_profile.real_name", "user_profile.name"
        name = _text(fields, *paths, "username", "bot_profile.name")
        if name and not self.chat.users.get(user):
            self.chat.users[user] = name
        is_spoken = self._SPOKEN.fullmatch(_text(fields, "subtype"))
        attached = _list(fields, "attachments")
        text = _text(fields, "text") or _cards(attached, "pretext", "title", "text")
        text = self._MARKUP.sub(self._plain, text or _cards(attached, "fallback"))
        text = text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
        speaker = user if user and is_spoken else None
        yield Message(speaker, text, ts, id=ts, reply_to=_text(fields, "thread_ts"))

    def _plain(self, found: re.Match[str]) -> str:
        target, label = found.groups("")
        if target[0] == "@":
            if label:
                self.chat.users.setdefault(target[1:], label)
            return f"<{target}>"
        if target[0] == "#":
            return f"#{label or self._channel_names.get(target[1:]) or target[1:]}"
        if target[0] == "!":
            return label or f"@{target[1:]}"
        return target if target.endswith(label) else f"{label} ({target})"


class Discord(Service):
    """The JSON of DiscordChatExporter, and the API's own messages."""

    name = "a Discord export"
    # The exporter gives the number of a type for which it has no name.
    _EVENT = re.compile(
        "RecipientAdd|RecipientRemove|Call|Channel(NameChange|IconChange|PinnedMessage)"
        "|GuildMemberJoin|ThreadCreated|PollResult|[1-9]|1[0-8]|46"
    )
    _NAMES = "nickname", "global_name", "name", "username"
    _LONGEST_NAME = 32

    def __init__(self) -> None:
        super().__init__()
        self._accounts: dict[str, str] = {}

    @staticmethod
    def fits(fields: Fields) -> bool:
        author = fields.get("author")
        has_author = isinstance(author, dict) and bool({"nickname", "discriminator"} & set(author))
        return has_author and {"content", "timestamp"} <= fields.keys()

    def messages(self, fields: Fields, wrapper: Fields) -> Iterator[Message]:
        if channel := _text(wrapper, "channel.id"):
            self.chat.channels[channel] = _text(wrapper, "channel.name")
        kind, author = _text(fields, "type"), self._user(fields.get("author") or {})
        # A pin and a forwarded message have a reference too.
        is_reply = kind in ("Reply", "19", "")
        text = _text(fields, "content", "forwardedMessage.content")
        text = text or _cards(_list(fields, "embeds"), "title", "description")
        yield Message(
            None if self._EVENT.fullmatch(kind) else author or None,
            self._with_ids(text, _list(fields, "mentions")),
            _text(fields, "timestamp"),
            channel or _text(fields, "channel_id"),
            _text(fields, "id"),
            _text(fields, "reference.messageId", "message_reference.message_id") * is_reply,
        )

    def _user(self, user: Any) -> str:
        account, name = _text(user, "name", "username"), _text(user, *self._NAMES)
        id = _text(user, "id") or account or name
        # A webhook posts under many names with one id, as a bridge from another chat does.
        if self._accounts.setdefault(id, account) != account:
            id = f"{id} {mention_name(account)[:50]}"
        self.chat.users[id] = name
        return id

    def _with_ids(self, text: str, mentioned: list[Any]) -> str:
        """Undo the exporter's "@Ann Lee", which does not tell namesakes apart."""
        ids = {_text(user, *self._NAMES): self._user(user) for user in mentioned}
        if not ids:
            return text

        def replace(found: re.Match[str]) -> str:
            rest = found[1]
            for end in range(min(len(rest), self._LONGEST_NAME), 0, -1):
                if rest[:end] in ids and not re.match(r"\w", rest[end : end + 1], re.ASCII):
                    return f"<@{ids[rest[:end]]}>{rest[end:]}"
            return found[0]

        return re.sub(r"(?<!<)@([^@]+)", replace, text)


class DiscordCsv(Service):
    """The CSV of DiscordChatExporter, which has no ids of messages, no replies and no nicknames."""

    name = "a Discord export"
    HEADER = "AuthorID", "Author", "Date", "Content", "Attachments", "Reactions"
    # Only its text, which is in English whatever the locale, tells an event.
    _EVENT = re.compile(
        r"(Joined the server|Pinned a message|Started a thread|Left the group"
        r"|Changed the channel (icon|name)"
        r"|(Added|Removed) (a recipient|.{1,32} (to|from) the group)"
        r"|Started a call that lasted [\d,]+ minutes)\.|Changed the channel name: .*"
    )

    def messages(self, fields: Fields, wrapper: Fields) -> Iterator[Message]:
        id, name, time, text = (_text(fields, column) for column in self.HEADER[:4])
        id, name = tidy(id), tidy(name)
        # A webhook posts under many names with one id, and a spreadsheet rounds many ids to one.
        if self.chat.users.setdefault(id := id or name, name) != name:
            self.chat.users[id := f"{id} {name}"] = name
        yield Message(None if self._EVENT.fullmatch(text) else id or None, text, time)


class Telegram(Service):
    """The result.json of Telegram Desktop."""

    name = "a Telegram export"

    def __init__(self) -> None:
        super().__init__()
        self._topics: dict[tuple[str, str], str] = {}

    @staticmethod
    def fits(fields: Fields) -> bool:
        is_typed = fields.get("type") in ("message", "service") and "date" in fields
        has_marks = bool({"from_id", "actor_id", "text_entities"} & set(fields))
        return is_typed and (("text" in fields and has_marks) or "rich_message" in fields)

    def messages(self, fields: Fields, wrapper: Fields) -> Iterator[Message]:
        if chat := _text(wrapper, "id", "name"):
            self.chat.channels[chat] = _text(wrapper, "name", "type")
        id, action = _text(fields, "id"), _text(fields, "action")
        # A reply may be to a message of another chat.
        parent = "" if "reply_to_peer_id" in fields else _text(fields, "reply_to_message_id")
        # In a forum, a message that answers nobody names the event that created its topic. A topic
        # holds many conversations, so it is a channel.
        channel = self._topics.get((chat, parent), chat)
        if action == "topic_created":
            channel = f"{chat}/{id}"
            title = self.chat.channels.get(chat), _text(fields, "title")
            self.chat.channels[channel] = " / ".join(filter(None, title))
        if channel != chat:
            self._topics[chat, id] = channel
            parent *= channel != f"{chat}/{parent}"
        speaker = self._user_id(_text(fields, "from_id", "from")) or None
        question = _value(fields, "poll", dict, "an object").get("question")
        text = self._plain(fields.get("text") or fields.get("rich_message") or question)
        text = text or _text(fields, "sticker_emoji")
        if _text(fields, "type") == "service":
            speaker = None
            text = text or f"{_text(fields, 'actor')} {action.replace('_', ' ')}".strip()
        elif speaker and (name := _text(fields, "from")):
            self.chat.users[speaker] = name
        # The other date is in the zone of whoever made the export.
        yield Message(speaker, text, _text(fields, "date_unixtime", "date"), channel, id, parent)

    @staticmethod
    def _user_id(id: str) -> str:
        return f"user{id}" if id.isdigit() else id

    def _plain(self, piece: Any) -> str:
        """Return the text of a string, an entity, a block of a rich message, or a list of them."""
        if piece is None or isinstance(piece, str):
            return str(piece or "")
        if isinstance(piece, list):
            return "".join(map(self._plain, piece))
        kind = _text(piece, "type")
        text = self._plain(piece.get("text") or piece.get("caption"))
        if kind == "mention_name":
            if id := self._user_id(_text(piece, "user_id")):
                self.chat.users.setdefault(id, text)
            return f"<@{id or mention_name(text)}>"
        if link := _text(piece, "href"):
            return f"{text} ({link})"
        inner = (
            each for name in ("blocks", "items", "rows", "cells") for each in _list(piece, name)
        )
        return "\n".join(filter(None, [*map(self._plain, inner), text]))


class Teams(Service):
    """The chatMessage objects of Microsoft Graph."""

    name = "a Teams export"
    # The standard library's parser takes quadratic time on some broken HTML.
    _TOKEN = re.compile(r"<at\b([^<>]*+)>([^<>]*+)</at>|</?(\w++)([^<>]*+)>|(<|[^<]++)")
    _ATTRIBUTE = re.compile(r"""\s(id|alt|href)=["']?([^"']*+)""")
    _BLOCK = re.compile("br|p|div|li|tr|pre|codeblock|blockquote|h[1-6]")

    @staticmethod
    def fits(fields: Fields) -> bool:
        return "createdDateTime" in fields and isinstance(fields.get("body"), dict)

    def messages(self, fields: Fields, wrapper: Fields) -> Iterator[Message]:
        yield (root := self._message(fields))
        for reply in map(self._message, _list(fields, "replies")):
            reply.channel, reply.reply_to = root.channel, reply.reply_to or root.id
            yield reply

    def _message(self, fields: Any) -> Message:
        text = _text(fields, "body.content")
        if _text(fields, "body.contentType").lower() == "html":
            mentions = _list(fields, "mentions")
            text = self._plain(text, {_text(m, "id"): self._user(m, "mentioned") for m in mentions})
        # A chat has no threads. There, a reply has the quoted message as an attachment.
        attached = _list(fields, "attachments")
        quoted = (_text(a, "id") for a in attached if _text(a, "contentType") == "messageReference")
        is_spoken = _text(fields, "messageType") in ("message", "")
        return Message(
            self._user(fields, "from") or None if is_spoken else None,
            "\n".join(filter(None, [_text(fields, "subject"), text])),
            _text(fields, "createdDateTime"),
            _text(fields, "channelIdentity.channelId", "chatId"),
            _text(fields, "id"),
            _text(fields, "replyToId") or next(quoted, None),
        )

    def _user(self, fields: Any, role: str) -> str:
        name = _text(fields, f"{role}.user.displayName", f"{role}.application.displayName")
        id = _text(fields, f"{role}.user.id", f"{role}.application.id") or mention_name(name)
        # A mention may have only a part of the name.
        if name and (role == "from" or id not in self.chat.users):
            self.chat.users[id] = name
        return id

    def _plain(self, body: str, users: dict[str, str]) -> str:
        parts: list[str] = []
        last_mention = link = ""
        for at, name, tag, rest, text in self._TOKEN.findall(body):
            attributes = dict(self._ATTRIBUTE.findall(at or rest))
            if name:
                user = users.get(attributes.get("id", "")) or mention_name(html.unescape(name))
                # Teams marks each word of a name as a mention of its own.
                if user != last_mention:
                    parts.append(f"<@{user}>")
                last_mention = user
                continue
            if tag == "a":
                text = f" ({link})" if link and html.unescape(link) != parts[-1] else ""
                link = attributes.get("href", "")
            elif tag:
                text = attributes.get("alt", "") if tag == "emoji" else " " * (tag in ("td", "th"))
            parts.append("\n" if self._BLOCK.fullmatch(tag) else html.unescape(text))
            if parts[-1].strip():
                last_mention = ""
        lines = (" ".join(line.split()) for line in "".join(parts).split("\n"))
        return "\n".join(filter(None, lines))


def find_service(records: Sequence[JsonRecord]) -> Service | None:
    """Return a reader for the service that wrote most of the records, if one did."""
    for service in Slack, Discord, Telegram, Teams:
        if 2 * sum(service.fits(record.fields) for record in records) > len(records):
            return service()
    return None
