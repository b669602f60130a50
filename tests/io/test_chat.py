import datetime as dt
import gzip
import json
import random
import sys
import zipfile

import pytest

from sklearn_sglove import load_chat_model
from sklearn_sglove._tables import _json
from sklearn_sglove.io import read_chat
from sklearn_sglove.io._chat import _folders

from . import chats

pd = pytest.importorskip("pandas")


@pytest.fixture
def read(tmp_path):
    def read(content, name="export", **options):
        text = content if isinstance(content, str) else json.dumps(content, indent=1)
        (tmp_path / name).write_bytes(text.encode())
        return read_chat(tmp_path / name, **options)

    return read


def check(found, talk, service):
    assert list(found.columns) == ["speaker", "text", "time", "channel", "id", "reply_to"]
    is_whatsapp = service.startswith("whatsapp")
    assert str(found["time"].dt.tz) == ("None" if is_whatsapp else "UTC")
    assert [time.replace(tzinfo=dt.UTC) for time in found["time"]] == [each.time for each in talk]
    assert set(found["channel"]) == {"help"}
    ids = list(found["id"])
    assert len(set(ids)) == len(talk)
    assert set(map(type, ids)) == {str}
    has_replies = not is_whatsapp and service != "discord-csv"
    parents = [ids[m.parent] if has_replies and m.parent is not None else None for m in talk]
    assert list(found["reply_to"]) == parents
    names = {}
    for each, speaker, text in zip(talk, found["speaker"], found["text"], strict=True):
        if each.is_event:
            assert speaker is None
            continue
        assert speaker.startswith(chats.NAMES[each.user])
        assert names.setdefault(each.user, speaker) == speaker
        assert text == (each.words if service == "table" else each.text(lambda k: f"<@{names[k]}>"))
    assert len({name.casefold() for name in names.values()}) == len(names)


@pytest.mark.parametrize("service", chats.WRITERS)
@pytest.mark.parametrize("seed", range(8))
def test_a_conversation_is_read_as_it_was_written(service, seed, tmp_path):
    talk = chats.conversation(seed)
    check(read_chat(chats.WRITERS[service](talk, tmp_path)), talk, service)


@pytest.mark.parametrize("service", ["slack", "telegram", "whatsapp-ios"])
@pytest.mark.parametrize("inside", ["", "My export/"])
def test_a_zip_is_read_in_place(service, inside, tmp_path):
    talk, folder = chats.conversation(0), tmp_path / "files"
    folder.mkdir()
    chats.WRITERS[service](talk, folder)
    (folder / "attached.txt").write_bytes(b"caf\xe9\xff")
    path, before = chats.pack(folder, tmp_path / "help.zip", inside), set(tmp_path.rglob("*"))
    check(read_chat(path), talk, service)
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("service", ["discord", "whatsapp-ios"])
def test_a_byte_order_mark_and_compression_change_nothing(service, tmp_path):
    path = chats.WRITERS[service](talk := chats.conversation(1), tmp_path)
    copy = tmp_path / f"{path.name}.gz"
    copy.write_bytes(gzip.compress(path.read_text("utf-8").encode("utf-16")))
    check(read_chat(copy), talk, service)


def test_the_model_finds_the_namesake_that_is_mentioned(read):
    def user(k):
        return {"id": str(k), "nickname": "Ann Lee" if k < 2 else f"Raj {k}"}

    talk = [
        (0, None, "does anyone know why my wifi keeps dropping?"),
        (1, None, "how can I resize a partition?"),
        (2, 0, "@Ann Lee which card do you have?"),
        (3, 1, "@Ann Lee use gparted, from a live disk"),
    ]
    found = read(
        [
            {"timestamp": "2024-03-15T10:00Z", "author": user(k), "content": text}
            | {"mentions": [] if to is None else [user(to)]}
            for k, to, text in talk
        ]
    )
    assert list(found["speaker"][:2]) == ["Ann Lee", "Ann Lee (2)"]
    assert list(load_chat_model().predict(found, groups=found["channel"])) == [0, 1, 0, 1]


def slack_message(second, text="hi", **fields):
    return {
        "type": "message",
        "user": "U1",
        "ts": f"171049680{second}.000100",
        "text": text,
    } | fields


def test_slack_markup_becomes_text(tmp_path):
    chats.dump(tmp_path / "channels.json", [{"id": "C1", "name": "help"}])
    chats.dump(tmp_path / "users.json", [{"id": "U1", "name": "Ann | ops"}])
    text = (
        "<!here> <@U1> <@U8|raj> <@U9> <#C1> <http://a.test/?b&amp;c|this> <http://a.test|a.test>"
    )
    bot = slack_message(1, user=None, subtype="bot_message", bot_id="B1", username="Builds")
    chats.dump(tmp_path / "help" / "2024-03-15.json", [slack_message(0, text), bot])
    found = read_chat(tmp_path)
    assert list(found["speaker"]) == ["Ann ops", "Builds"]
    assert found["text"][0] == (
        "@here <@Ann ops> <@raj> <@U9> #help this (http://a.test/?b&c) http://a.test"
    )
    assert found["time"][0] == dt.datetime(2024, 3, 15, 10, 0, 0, 100, dt.UTC)
    for part in "help", "help/2024-03-15.json":
        assert list(read_chat(tmp_path / part).iloc[0, [0, 3]]) == ["U1", "help"]


def test_slack_channels_are_merged_by_time_and_workspaces_stay_apart(tmp_path):
    for name, seconds in ("a/général", [0, 2]), ("b/général", [1]):
        chats.dump(tmp_path / "x/teams" / name / "2024-03-15.json", [*map(slack_message, seconds)])
    for path in tmp_path / "x", chats.pack(tmp_path / "x", tmp_path / "x.zip"):
        assert list(read_chat(path)["channel"]) == ["a/général", "b/général", "a/général"]


def test_columns_may_be_named_in_a_file_of_a_service(read):
    records = [slack_message(k, channel=f"C{k}", team="T", at=9 - k) for k in range(2)]
    assert list(read(records)["channel"]) == ["C0", "C1"]
    assert list(read(records, channel="team")["channel"]) == ["T", "T"]
    assert list(read(records, time="at")["time"]) == [8, 9]
    assert read(records, time=False)["time"].isna().all()
    assert list(read(records, speaker="team")["speaker"]) == ["T", "T"]


@pytest.mark.parametrize("service", ["discord", "teams"])
def test_a_folder_of_overlapping_parts_is_one_channel(service, tmp_path):
    talk, folder = chats.conversation(3), tmp_path / "files"
    for name, part in ("a", talk[:25]), ("b", talk):
        chats.WRITERS[service](part, folder).rename(folder / f"{name}.json")
    chats.dump(folder / "empty.json", {"messages": []})
    chats.dump(folder / "a.json_Files/result.json", [1])
    chats.dump(folder / "__MACOSX/._a.json", 0)
    for path in folder, chats.pack(folder, tmp_path / "x.zip"):
        check(read_chat(path), talk, service)


def discord_message(user=1, text="hi", **fields):
    author = {"id": str(user), "nickname": "Ann"}
    return {"timestamp": f"2024-03-15T10:0{user}Z", "author": author, "content": text} | fields


def test_the_files_of_a_folder_share_their_users(tmp_path):
    for name, users in ("help", [1, 3]), ("news", [2, 3]):
        chats.dump(tmp_path / f"{name}.json", [*map(discord_message, users)])
    chats.dump(tmp_path / "roles.json", [{"name": "admin"}])
    with pytest.warns(UserWarning, match="left out .*roles.json"):
        found = read_chat(tmp_path)
    assert list(found["channel"]) == ["help", "news", "help", "news"]
    assert list(found["speaker"]) == ["Ann", "Ann (3)", "Ann (2)", "Ann (2)"]
    chats.teams(chats.conversation(0), tmp_path)
    with pytest.raises(ValueError, match=r"help\.json is a Discord export, and .* a Teams export"):
        read_chat(tmp_path)
    (tmp_path / "export.json").write_text('{"messages": [{')
    with pytest.raises(ValueError, match=r"export\.json, line 1"):
        read_chat(tmp_path)


def test_a_message_without_a_text_gets_that_of_what_it_holds(read):
    card = {"title": "Build 7", "description": "failed", "text": "failed", "fallback": "no luck"}
    records = [
        discord_message(1, "", forwardedMessage={"content": "see this"}),
        discord_message(2, "", embeds=[card]),
        discord_message(3, "a.test", embeds=[card]),
    ]
    assert list(read(records)["text"]) == ["see this", "Build 7\nfailed", "a.test"]
    records = [
        slack_message(1, "", attachments=[{"fallback": "R&amp;D"}]),
        slack_message(2, "", attachments=[card]),
        slack_message(3, "a.test", attachments=[card]),
    ]
    assert list(read(records)["text"]) == ["R&D", "Build 7\nfailed", "a.test"]


def test_a_discord_mention_needs_no_space_before_it(read):
    users = [{"id": "1", "nickname": "Ann"}, {"id": "2", "nickname": "Raj"}]
    found = read([discord_message(1, "你好@Ann@Raj <@2> @Anna", mentions=users)])
    assert found["text"][0] == "你好<@Ann><@Raj> <@Raj> @Anna"


def test_a_webhook_with_many_names_is_many_speakers(read):
    authors = [{"id": "1", "name": name, "nickname": name} for name in ("ann", "raj", "ann")]
    found = read([{"timestamp": None, "content": "hi", "author": each} for each in authors])
    assert list(found["speaker"]) == ["ann", "raj", "ann"]


def test_stray_spaces_make_no_second_speaker(read):
    rows = "AuthorID,Author,Date,Content,Attachments,Reactions\n1,ann,,x,,\n1 ,ann\xa0,,y,,\n"
    assert list(read(rows)["speaker"]) == ["ann", "ann"]


def test_telegram_topics_are_channels_and_other_chats_are_not_answered(read):
    fields = [
        {"type": "service", "actor": "Ann", "action": "topic_created", "title": "Tents"},
        {"reply_to_message_id": 1},
        {"reply_to_message_id": 2},
        {"reply_to_message_id": 2, "reply_to_peer_id": "channel9", "from": None},
    ]
    usual = {"type": "message", "date": "2024-03-15T10:00:00", "from": "Ann", "text": "hi"}
    records = [usual | {"id": k, "from_id": f"user{k}"} | f for k, f in enumerate(fields, start=1)]
    found = read({"left_chats": {"list": [{"name": "Trip", "id": 5, "messages": records}]}})
    assert list(found["channel"]) == ["Trip / Tents"] * 3 + ["Trip"]
    assert list(found["reply_to"]) == [None, None, "2", None]
    assert list(found["speaker"]) == [None, "Ann", "Ann (2)", "user4"]


def test_telegram_rich_messages_polls_and_stickers(read, tmp_path):
    def plain(text):
        return {"type": "plain", "text": text}

    mention = {"type": "mention_name", "user_id": "1", "text": plain("A")}
    blocks = [
        {"type": "paragraph", "text": {"type": "concat", "text": [mention, plain(" bring")]}},
        {"type": "list", "items": [{"text": plain("a tent")}, {"text": plain("a cup")}]},
    ]
    fields = [
        {"rich_message": {"blocks": blocks}},
        {"text": "", "poll": {"question": "Which day?"}},
        {"text": "", "sticker_emoji": "🙂"},
    ]
    usual = {"type": "message", "date": "2024-03-15T10:00:00", "from": "Ann", "from_id": "user1"}
    records = [usual | each for each in fields]
    assert list(read(records)["text"]) == ["<@Ann> bring\na tent\na cup", "Which day?", "🙂"]
    assert read(records[:1])["speaker"][0] == "Ann"
    # Shallow enough for the JSON parser, and too deep for the text. Python 3.12 allows both more.
    n = 700 if sys.version_info < (3, 12) else 1200
    deep = json.dumps([usual | {"text": 0}]).replace(" 0}", " " + "[" * n + "]" * n + "}")
    (tmp_path / "deep.json").write_text(deep)
    with pytest.raises(ValueError, match=r"deep\.json, line 1: .* nests too deeply"):
        read_chat(tmp_path)


def test_teams_pages_quotes_and_html(read):
    def message(id, kind, content, **fields):
        sender = {"application": {"id": "b", "displayName": "Builds"}}
        body = {"contentType": kind, "content": content}
        return {
            "id": id,
            "createdDateTime": "2024-03-15T10:00Z",
            "from": sender,
            "body": body,
        } | fields

    rich = '<at id="0">Raj</at> see <a href="http://a.test">this</a> <emoji alt="🙂"></emoji> 1 < 2'
    quote = [{"id": "1", "contentType": "messageReference"}]
    pages = [
        {"value": [message("1", "text", "<b> &amp;", subject="Tags")]},
        {"value": [message("2", "html", rich, attachments=quote)]},
    ]
    found = read(pages)
    assert list(found["text"]) == ["Tags\n<b> &amp;", "<@Raj> see this (http://a.test) 🙂 1 < 2"]
    assert list(found["reply_to"]) == [None, "1"]
    assert found.equals(read("\n".join(map(json.dumps, pages))))


@pytest.mark.parametrize(
    "stamp",
    [
        "{0:%d.%m.%y, %H:%M} - ",
        "{0:%d.%m.%y}, {1}:{0:%M} {2[de]} - ",
        "{0.day}/{0.month}/{0.year} {1}:{0:%M} {2[es]} - ",
        "{0.month}/{0.day}/{0:%y}, {1}:{0:%M}\u202f{2[en]} - ",
        "{0.day}.{0.month}.{0.year} klo {0.hour}.{0:%M} - ",
        "{0.year}. {0.month}. {0.day}. {2[ko]} {1}:{0:%M} - ",
        "{0:%Y-%m-%d %H h %M} - ",
        "{0:%H:%M %d/%m/%Y} - ",
        "{0:%d/%m/%Y,\xa0%H:%M}\xa0-\xa0",
        "[{0:%d-%m-%Y %H:%M:%S}] ",
        "[{0:%Y/%m/%d, %H:%M:%S}] ",
        "{0:%d/%m/%Y %H:%M:%S}: ",
    ],
)
def test_whatsapp_in_each_locale(stamp, tmp_path):
    talk = chats.conversation(2)
    check(read_chat(chats.whatsapp(talk, tmp_path, stamp)), talk, "whatsapp")


def test_whatsapp_dates_are_decided_by_the_whole_file(read):
    text = "3/4/24, 10:00 - Ann: hi\n" * 3000
    with pytest.raises(ValueError, match=r"line 1: .*2024-04-03.* or 2024-03-04.*dates='dmy' or"):
        read(text)
    assert read(text, dates="dmy")["time"][0].month == 4
    assert read(text + "3/13/24, 10:00 - Ann: hi")["time"][0].month == 3
    assert read("\u200f١٥/٣/٢٠٢٤، ٣:٠٤ م - Ann: hi")["time"][0] == dt.datetime(2024, 3, 15, 15, 4)


@pytest.mark.parametrize("spelling", ["%y-%m-%d", "%y/%m/%d", "%d-%m-%y", "%m/%d/%y"])
@pytest.mark.parametrize("n_days", [2, 40, 400])
def test_whatsapp_years_of_two_digits(read, spelling, n_days):
    times = [dt.datetime(2024, 3, 15, 10) + dt.timedelta(k) for k in range(n_days)]
    found = read("".join(f"{time:{spelling}} 10:00 - Ann: hi\n" for time in times))
    assert list(found["time"]) == times


def test_whatsapp_lines_that_start_no_message(read):
    pasted = "see\n\n15/03/2024, 09:00 - Raj: old\n15/03/2024"
    found = read(
        f"\n[15/03/2024, 10:00:00] \u202a+44 7700 900123\u202c: {pasted}\n"
        "\u200e[15/03/2024, 10:01:00] Ann: \u200eimage omitted\n[15/03/2024, 10:02:00] Ann:"
    )
    assert list(found["speaker"]) == ["+44 7700 900123", "Ann", "Ann"]
    assert list(found["text"]) == [pasted, "image omitted", ""]
    with pytest.warns(UserWarning, match="line 2: .* unknown word"):
        assert len(read("15/03/24, 10:00 - Ann: plan\n16/03/24 9:00 lunch - bring a cup")) == 1


def test_whatsapp_polls_places_and_users_who_are_no_contacts(read):
    lines = [
        "Ann: \u200ePOLL:\nWhich day?",
        "~\u202fAnn: \u200eLocation: https://a.test/?q=1,2",
        "Raj: @\u2068~Ann\u2069 @\u2068Ann\u2069",
        "Trip: \u200eRaj changed the group name to “Trip: day 1”",
    ]
    found = read("".join(f"[15/03/2024, 10:00:00] {line}\n" for line in lines))
    assert list(found["speaker"]) == ["Ann", "~ Ann (2)", "Raj", None]
    assert found["text"][2] == "<@~ Ann (2)> <@Ann>"


def test_ids_are_unique_in_a_channel_whatever_its_case(read):
    found = read("id,user,text,room\n1,a,x,Help\n1,b,y,help\n,b,z,HELP\n1,c,w,\n", "help.csv")
    assert list(found["channel"]) == ["Help"] * 3 + ["help (2)"]
    assert list(found["id"]) == ["1", "1 (2)", "row 3", "1"]


def test_a_column_of_replies_must_name_messages(read):
    assert list(read("id,user,text,reply_to\n1,a,x,\n2,b,y,a\n")["reply_to"]) == [None, None]
    assert list(read("n,user,text,re\n5,a,x,\n6,b,y,5\n", id="n", reply_to="re")["reply_to"]) == [
        None,
        "5",
    ]
    assert read("id;user;text;parent\n1;a;x;\n2;b;y;1,0\n")["reply_to"][1] == "1"
    slack = "id,user,text,ts,thread_ts\n1,a,x,10.5,10.5\n2,b,y,11.5,10.5\n"
    assert read(slack)[["id", "reply_to"]].to_numpy().tolist() == [["10.5", None], ["11.5", "10.5"]]


@pytest.mark.parametrize("zeros", ["", "000", "000000", "000000000"])
def test_unix_times_in_any_unit(read, zeros):
    found = read(f"user,text,ts\na,x,1710496800{zeros}\n")
    assert found["time"][0] == dt.datetime(2024, 3, 15, 10, tzinfo=dt.UTC)


def test_a_message_with_an_array_is_no_wrapper(read):
    lines = [json.dumps({"user": "a", "value": [{"n": 1}], "text": "\ud83d"})] * 2
    assert list(read("\n".join(lines))["text"]) == ["\ud83d"] * 2


def test_the_limit_on_a_record_is_for_each_message(read, monkeypatch):
    monkeypatch.setattr(_json, "_MAX_RECORD", 1000)
    monkeypatch.setattr(_json, "_CHUNK", 7)
    monkeypatch.setattr(_json, "_LOOK_AHEAD", 30)
    assert len(read({"id": 123456789, "messages": [slack_message(1)] * 200})) == 200
    with pytest.raises(ValueError, match="line 3: the record has over 1,000"):
        read({"messages": [slack_message(1, blocks=[1] * 2000)]})


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ({"messages": []}, {}, "export has no messages"),
        ({"messages": [slack_message(0), 3]}, {}, "export, line 9: expected a JSON record"),
        ('{"messages": [{"user": "a", "text": "b"}]', {}, "line 1: the object is cut off"),
        ('{"messages": [], 3}', {}, "line 1: the record is not valid JSON"),
        ('{"value": []}\n{"error": 1}', {}, "line 2: the object holds no array"),
        ([slack_message(0, text=[])], {}, "line 2: the field 'text' is not a text"),
        ([slack_message(0, user_profile="x")], {}, "line 2: .* is not inside an object"),
        ([*map(slack_message, range(2)), {}], {}, "line 14: the message has no 'ts'"),
        ([slack_message(0, ts="soon")], {}, "line 2: 'soon' .* time=False"),
        ("user,text,ts\na,x,1710496800\na,y,1710496801\na,z,9e50", {}, "line 4: '9e50'"),
        (
            "15/03/24, 10:00 - A: hi\n" * 2 + "31/02/24, 10:00 - A: hi",
            {},
            "line 3: '31/02/24 10:00'",
        ),
        ("15/03/24, 3:00 xy - Ann: hi", {}, "line 1: .* unknown word"),
        ("15/03/24, 3:00 - Ann: hi", {"text": "x"}, "no columns to name"),
        ("who,text\na,x", {}, "Name it with the argument 'speaker'"),
        ("user,text\na,x", {"dates": "ymd"}, "dates must be"),
    ],
)
def test_bad_input_is_refused_with_its_place(read, content, options, message):
    with pytest.raises(ValueError, match=message):
        read(content, **options)


def slots(value):
    """Yield each object or array in a JSON value, with each of its keys."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


@pytest.mark.parametrize("service", ["slack-history", "discord", "telegram-account", "teams"])
def test_a_field_of_any_other_type_is_read_or_refused_by_name(service, tmp_path):
    """Damaged bytes are seldom valid JSON, so the fuzzer gets no further than the syntax."""
    path = chats.WRITERS[service](chats.conversation(seed=1, n_messages=6), tmp_path)
    text, rng, errors = path.read_text("utf-8"), random.Random(0), []
    for _ in range(200):
        parent, key = rng.choice(list(slots(export := json.loads(text))))
        parent[key] = rng.choice([None, True, 1e308, "", "<a></a>", [], [[]], [1], {}, {"id": {}}])
        try:
            read_chat(chats.dump(path, export))
        except ValueError as error:
            errors.append(str(error))
    assert 0 < len(errors) < 200
    assert all(error.startswith(str(path)) or f"of {path}" in error for error in errors)


LINE = "15/03/24, 10:00 - Ann: hi\n"


@pytest.mark.parametrize(
    ("files", "method", "message"),
    [
        ({"a.png": ""}, zipfile.ZIP_STORED, "x.zip holds no chat"),
        ({"a.txt": LINE, "b.txt": LINE}, zipfile.ZIP_STORED, "several chats"),
        ({"a/2024-03-15.json": "[\n{"}, zipfile.ZIP_STORED, "x.zip/a/2024-03-15.json, line 2"),
        ({"a.txt": LINE}, zipfile.ZIP_BZIP2, "x.zip/a.txt is encrypted, or packed"),
        ({"a.txt": LINE + "x" * 2**20}, zipfile.ZIP_DEFLATED, "line 2: the line has 1,048,576"),
        ({"a.txt": LINE + "\n" * 10**7}, zipfile.ZIP_DEFLATED, "the limit .* is 10,000,000"),
    ],
)
def test_a_zip_that_is_refused(files, method, message, tmp_path):
    with zipfile.ZipFile(tmp_path / "x.zip", "w", method) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    with pytest.raises(ValueError, match=message):
        read_chat(tmp_path / "x.zip")


def test_the_limits_on_files_and_bytes(tmp_path, monkeypatch):
    folder = chats.slack(chats.conversation(0), tmp_path)
    archive, files = chats.pack(folder, tmp_path / "x.zip"), list(folder.rglob("*.json"))
    size = sum(file.stat().st_size for file in files)
    for name, limit, paths, message in (
        ("MAX_FILES", len(files), [folder, archive], r"has over \d+ files"),
        ("MAX_UNPACKED", size, [archive], f"unpacks to {size:,} bytes"),
    ):
        for path in paths:
            monkeypatch.setattr(_folders, name, limit - 1)
            with pytest.raises(ValueError, match=message):
                read_chat(path)
            monkeypatch.setattr(_folders, name, limit)
            assert len(read_chat(path)) == 40
