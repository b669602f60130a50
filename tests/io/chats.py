"""Random conversations, and each service's way of exporting them."""

import csv
import datetime as dt
import html
import json
import random
import zipfile
from collections import defaultdict
from typing import NamedTuple

NAMES = ["Ann Lee", "Ann Lee", "ann lee", "Raj", "Zoë O'Hara", "田中", "Mia (ops)", "Tom 🌱"]
WORDS = ["the", "build", "a<b", "R&D", "&lt;", "café", "null", '"so"', "note:", "1,5", "🙂", "x\ny"]
ZONE = dt.timezone(dt.timedelta(hours=5, minutes=30))


class Said(NamedTuple):
    number: int
    user: int
    is_event: bool
    words: str
    to: int | None
    """The user who is mentioned before the words."""
    time: dt.datetime
    parent: int | None

    def text(self, mention, escape=str):
        return ("" if self.to is None else f"{mention(self.to)} ") + escape(self.words)


def conversation(seed, n_messages=40):
    """Return messages in one channel. Each reply answers the first message of its thread."""
    rng, talk = random.Random(seed), []
    time = dt.datetime(2024, rng.randint(1, 12), 13, 22, tzinfo=dt.UTC)
    for number in range(n_messages):
        time += dt.timedelta(minutes=rng.choice([1, 2, 45, 700]))
        is_event = rng.random() < 0.1
        spoken = [each for each in talk if not each.is_event and not is_event]
        roots = [each.number for each in spoken if each.parent is None]
        to = rng.choice(spoken).user if spoken and rng.random() < 0.4 else None
        parent = rng.choice(roots) if roots and rng.random() < 0.4 else None
        words = " ".join(rng.choices(WORDS, k=rng.randint(1, 6)))
        talk.append(Said(number, rng.randrange(len(NAMES)), is_event, words, to, time, parent))
    return talk


def dump(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=1, ensure_ascii=False), encoding="utf-8")
    return path


def pack(folder, path, inside=""):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(each for each in folder.rglob("*") if each.is_file()):
            # With a fixed date, a seeded test sees the same bytes every time.
            member = zipfile.ZipInfo(inside + file.relative_to(folder).as_posix())
            archive.writestr(member, file.read_bytes(), zipfile.ZIP_DEFLATED)
    return path


def slack_records(talk):
    stamps = [f"{each.time.timestamp():.6f}" for each in talk]
    parents = {each.parent for each in talk}
    for each, ts in zip(talk, stamps, strict=True):
        text = each.text("<@U{}>".format, lambda words: html.escape(words, quote=False))
        record = {"type": "message", "user": f"U{each.user}", "ts": ts, "text": text}
        if each.is_event:
            record |= {"subtype": "channel_join", "text": f"<@U{each.user}> has joined the channel"}
        if each.parent is not None or each.number in parents:
            record["thread_ts"] = ts if each.parent is None else stamps[each.parent]
        yield record


def slack(talk, folder):
    users = [
        {"id": f"U{k}", "name": f"u{k}", "profile": {"display_name": n * (k % 2), "real_name": n}}
        for k, n in enumerate(NAMES)
    ]
    dump(folder / "export" / "users.json", users)
    dump(folder / "export" / "channels.json", [{"id": "C1", "name": "help"}])
    days = defaultdict(list)
    for each, record in zip(talk, slack_records(talk), strict=True):
        days[each.time.date()].append(record)
    for day, records in days.items():
        dump(folder / "export" / "help" / f"{day}.json", records)
    return folder / "export"


def slack_history(talk, folder):
    records = [
        record | {"user_profile": {"display_name": NAMES[each.user]}}
        for each, record in zip(talk, slack_records(talk), strict=True)
    ]
    return dump(folder / "help.json", {"ok": True, "messages": records[::-1], "has_more": False})


def discord(talk, folder):
    def user(k):
        return {"id": f"90{k}", "name": f"u{k}", "discriminator": "0000", "nickname": NAMES[k]}

    records = []
    for each in talk:
        record = {
            "id": str(10**18 + each.number),
            "type": "Default" if each.parent is None else "Reply",
            "timestamp": each.time.astimezone(ZONE).isoformat(timespec="milliseconds"),
            "content": each.text(lambda k: f"@{NAMES[k]}"),
            "author": user(each.user),
            "mentions": [] if each.to is None else [user(each.to)],
        }
        if each.is_event:
            record |= {"type": "ChannelPinnedMessage", "content": "Pinned a message."}
        if each.is_event or each.parent is not None:
            record["reference"] = {"messageId": str(10**18 + (each.parent or 0)), "channelId": "5"}
        records.append(record)
    head = {"guild": {"id": "4", "name": "Makers"}, "channel": {"id": "5", "name": "help"}}
    return dump(folder / "export.json", head | {"messages": records, "messageCount": len(talk)})


def write_csv(path, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows(rows)
    return path


def discord_csv(talk, folder):
    rows = [["AuthorID", "Author", "Date", "Content", "Attachments", "Reactions"]]
    for each in talk:
        text = "Joined the server." if each.is_event else each.text("<@90{}>".format)
        time = f"{each.time.astimezone(ZONE):%Y-%m-%dT%H:%M:%S}.0000000+05:30"
        rows.append([f"90{each.user}", NAMES[each.user], time, text, "", ""])
    return write_csv(folder / "help.csv", rows)


def telegram_chat(talk):
    records = []
    for each in talk:
        record = {
            "id": each.number + 1,
            "type": "service" if each.is_event else "message",
            "date": f"{each.time.astimezone(ZONE):%Y-%m-%dT%H:%M:%S}",
            "date_unixtime": f"{each.time.timestamp():.0f}",
        }
        role = "actor" if each.is_event else "from"
        record |= {role: NAMES[each.user], f"{role}_id": f"user7{each.user}", "text": each.words}
        if each.is_event:
            record |= {"action": "join_group_by_link", "text": ""}
        if each.to is not None:
            mention = {"type": "mention_name", "text": NAMES[each.to][:3], "user_id": 70 + each.to}
            record["text"] = [mention, " ", {"type": "bold", "text": each.words}, ""]
        if each.parent is not None:
            record["reply_to_message_id"] = each.parent + 1
        records.append(record)
    return {"name": "help", "type": "private_supergroup", "id": 12, "messages": records}


def telegram(talk, folder):
    return dump(folder / "result.json", telegram_chat(talk))


def telegram_account(talk, folder):
    chats = {"about": "", "list": [{"type": "saved_messages", "id": 7, "messages": []}]}
    chats["list"].append(telegram_chat(talk))
    return dump(
        folder / "result.json", {"contacts": {"list": [{"first_name": "A"}]}, "chats": chats}
    )


def teams(talk, folder):
    def identity(k):
        return {"application": None, "user": {"id": f"a-{k}", "displayName": NAMES[k]}}

    def mention(k):
        return "&nbsp;".join(f'<at id="{n}">{w}</at>' for n, w in enumerate(NAMES[k].split()))

    records = []
    for each in talk:
        body = each.text(mention, lambda words: html.escape(words).replace("\n", "<br>"))
        parts = [] if each.to is None else NAMES[each.to].split()
        record = {
            "id": f"17{each.number}",
            "replyToId": None if each.parent is None else f"17{each.parent}",
            "messageType": "unknownFutureValue" if each.is_event else "message",
            "createdDateTime": f"{each.time:%Y-%m-%dT%H:%M:%S}.000Z",
            "from": None if each.is_event else identity(each.user),
            "body": {"contentType": "html", "content": f"<div><p>{body}</p></div>"},
            "channelIdentity": {"teamId": "t", "channelId": "help"},
            "mentions": [{"id": n, "mentioned": identity(each.to)} for n in range(len(parts))],
        }
        records.append(record)
        if each.parent is not None:
            records[each.parent].setdefault("replies", []).insert(0, record)
    roots = [record for record in records if record["replyToId"] is None]
    return dump(folder / "export.json", {"@odata.count": len(roots), "value": roots[::-1]})


def whatsapp(talk, folder, stamp="{0:%d/%m/%Y, %H:%M} - "):
    lines = []
    for each in talk:
        # The export has nothing but names to tell users apart.
        name, time = f"{NAMES[each.user]} {each.user}", each.time
        start = stamp.format(time, time.hour % 12 or 12, halves(time.hour >= 12))
        if not each.is_event:
            lines.append(f"{start}{name}: " + each.text(lambda k: f"@\u2068{NAMES[k]} {k}\u2069"))
        elif start[0] == "[":
            lines.append(f"{start}Help: \u200e{name} left")
        else:
            lines.append(f'{start}{name} changed the subject to "Trip: day 1"')
    (folder / "help.txt").write_bytes("".join(f"{line}\r\n" for line in lines).encode())
    return folder / "help.txt"


def halves(is_late):
    pairs = {"en": "AM PM", "es": "a.\xa0m. p.\xa0m.", "ko": "오전 오후", "de": "vorm. nachm."}
    return {language: words.split(" ")[is_late] for language, words in pairs.items()}


def whatsapp_ios(talk, folder):
    return whatsapp(talk, folder, "[{0.month}/{0.day}/{0:%y}, {1}:{0:%M:%S}\u202f{2[en]}] ")


def table(talk, folder):
    rows = [["Message ID", "Parent ID", "User", "User ID", "Message", "Sent", "Room"]]
    for each in talk[::-1]:
        user = ["", ""] if each.is_event else [NAMES[each.user], f"x{each.user}"]
        parent = 0 if each.parent is None else f"{each.parent + 1}.0"
        time = f"{each.time.timestamp() * 1000:.0f}"
        rows.append([each.number + 1, parent, *user, each.words, time, "help"])
    return write_csv(folder / "export.csv", rows)


WRITERS = {
    write.__name__.replace("_", "-"): write
    for write in (
        *(slack, slack_history, discord, discord_csv, telegram, telegram_account),
        *(teams, whatsapp, whatsapp_ios, table),
    )
}
