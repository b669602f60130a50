"""Rewrite IRC logs as if another chat service had held the same conversations."""

import re

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

# How the user with some number is written as a speaker, and in a text.
STYLES = {
    "Slack": ("U{:03}", "<@U{:03}>"),
    "phone": ("+44 7700 900{:03}", "@447700900{:03}"),
}
_NAME = re.compile(r"@?([\w\[\]\\`^{}|-]+?)(?=->|[^\w\[\]\\`^{}|-]|$)")
_CALL = re.compile(rf"\s*{_NAME.pattern}\s*(?::(?!//)|[,;]|-?>)")
_MENTION = re.compile(r"<@(U\d+)>")
_OPENING = re.compile(r"\s*<@U\d+>\s*")
HOUR = 3600
# A moment in 2020, as a Unix time.
EPOCH = 1.6e9


def renamed(data, style):
    """Return the logs with a numbered name for each user, bots included.

    In a text, the name of anyone who has spoken becomes a mention, unless it is a stop word. So
    does an opening call by a name's start, which such a service would have completed.
    """
    as_speaker, as_mention = STYLES[style]
    speakers, texts, numbers, last_log = [], [], {}, None

    def mention(match):
        name = match[1].casefold()
        is_user = name in numbers and name not in ENGLISH_STOP_WORDS
        return as_mention.format(numbers[name]) if is_user else match[0]

    for log, speaker, text, to in data[["log", "speaker", "text", "addressee"]].to_numpy():
        if log != last_log:
            numbers, last_log = {}, log
        if isinstance(speaker, str):
            speaker = as_speaker.format(numbers.setdefault(speaker.casefold(), len(numbers)))
            call, to = _CALL.match(text), to.casefold() if isinstance(to, str) else ""
            if call and to in numbers and to.startswith(call[1].casefold()):
                text = as_mention.format(numbers[to]) + _NAME.sub(mention, text[call.end() :])
            else:
                text = _NAME.sub(mention, text)
        speakers.append(speaker)
        texts.append(text)
    return data.assign(speaker=speakers, text=texts)


def with_seconds(data):
    """Return the logs with each minute's messages at random seconds of it, in their order."""
    shares = data.assign(share=np.random.default_rng(0).random(len(data)))
    ordered = shares.groupby(["log", "time"], dropna=False)["share"].transform(np.sort)
    return data.assign(time=60 * data["time"] + np.floor(60 * ordered))


def without_names(texts, share, rng):
    """Return `renamed` texts, a share of which have lost the mention that they open with."""
    return [
        text[found.end() :] or text if (found := _OPENING.match(text)) and chance < share else text
        for text, chance in zip(texts, rng.random(len(texts)), strict=True)
    ]


def quiet(log, rng):
    """Return the threads of one `renamed` log as a quieter channel would hold them.

    Each row has a speaker, a thread and a time in seconds. The threads are slowed down and moved
    apart, so that few run at once. Their users come from a small team, who ask and answer in turn.
    """
    slowness, lateness = np.exp(rng.uniform(-0.5, 1.5)), rng.choice([0, 0.03, 0.1])
    usual_pause, team_size = np.exp(rng.uniform(5.5, 9)), rng.choice([8, 30, 100, 1000])
    start, threads = 0, []
    busy_until = np.zeros(team_size + log["speaker"].nunique())
    for _, thread in log.groupby("thread", sort=False):
        # Threads start at random moments, whatever else goes on, with some nights and holidays.
        start += rng.exponential(usual_pause)
        start += (rng.random() < 0.1) * HOUR * np.exp(rng.uniform(2, 7.5))
        steps = thread["time"].diff().fillna(0) * slowness
        # The one whose turn it is may be away, and most of all before the first answer.
        is_turn = (thread["speaker"] != thread["speaker"].shift()).to_numpy(copy=True)
        is_turn[0] = False
        chances = lateness * is_turn * np.where(is_turn.cumsum() == 1, 6, 1)
        steps += (rng.random(len(thread)) < chances) * rng.lognormal(6.5, 1.5, len(thread))
        times = start + steps.cumsum()

        mentioned = _MENTION.findall(" ".join(thread["text"]))
        users = list(dict.fromkeys([*thread["speaker"], *mentioned]))
        is_outside = np.arange(len(busy_until)) >= team_size
        chosen = np.lexsort((rng.random(len(busy_until)), is_outside, busy_until > start))
        busy_until[chosen[: len(users)]] = times.iloc[-1] + 1
        names = {user: f"U{k:03}" for user, k in zip(users, chosen, strict=False)}
        texts = [_MENTION.sub(lambda m, n=names: f"<@{n[m[1]]}>", text) for text in thread["text"]]
        threads.append(thread.assign(time=times, speaker=thread["speaker"].map(names), text=texts))
    log = pd.concat(threads).sort_values("time", kind="stable")
    texts = without_names(log["text"], rng.uniform(0.5, 0.97), rng)
    return log.assign(text=texts, time=EPOCH + log["time"].round())
