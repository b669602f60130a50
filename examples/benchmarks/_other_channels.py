"""Rewrite IRC logs as if another chat service had held the same conversations."""

import re

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

# How the user with some number is written as a speaker, and in a text.
STYLES = {
    "Slack": ("U{:03}", "<@U{:03}>"),
    "phone": ("+44 7700 900{:03}", "@447700900{:03}"),
}
_NAME = re.compile(r"@?([\w\[\]\\`^{}|-]+?)(?=->|[^\w\[\]\\`^{}|-]|$)")
_CALL = re.compile(rf"\s*{_NAME.pattern}\s*(?::(?!//)|[,;]|-?>)")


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


def with_seconds(data, seed=0):
    """Return the logs with each minute's messages at random seconds of it, in their order."""
    shares = data.assign(share=np.random.default_rng(seed).random(len(data)))
    ordered = shares.groupby(["log", "time"], dropna=False)["share"].transform(np.sort)
    return data.assign(time=60 * data["time"] + np.floor(60 * ordered))
