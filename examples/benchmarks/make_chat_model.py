"""Train the model that `load_chat_model` returns.

    git clone https://github.com/jkkummerfeld/irc-disentanglement
    python examples/benchmarks/make_chat_model.py irc-disentanglement \
        sklearn_sglove/linking/_left_link/_chat_model/chat.sglove

It learns from the training logs of Kummerfeld et al. (ACL 2019, CC BY 4.0). Of the other logs it
reads only the speakers' names, to keep them out of the file. Needs pandas.
"""

import argparse
import re
from collections import Counter, defaultdict

import numpy as np
import pandas as pd
from _other_channels import renamed, with_seconds

from sklearn_sglove import LeftLinkClusterer, pairs
from sklearn_sglove.datasets import load_irc

# A word is common if so many logs have it, and so many users wrote it.
COMMON = 15
WORD = re.compile(r"\w+(?:[-'|^`]\w+)*")
CALL = re.compile(r"\s*(\w+)\s?(?::(?!//)|[,;>])")


def common_words(path):
    """Return the common words of the training logs, without any that may be a user's name."""
    logs = [load_irc(path, split=split, n_context=None).data for split in ("train", "dev", "test")]
    names = {name.casefold() for data in logs for name in data["speaker"].dropna()}
    names |= {name.strip("_-|^`[]{}\\") for name in names}
    in_logs, by_users, uses, calls = defaultdict(set), defaultdict(set), Counter(), Counter()
    for log, speaker, text in logs[0][["log", "speaker", "text"]].dropna().to_numpy():
        calls.update(CALL.findall(text.casefold())[:1] if CALL.match(text) else ())
        for word in set(WORD.findall(text.casefold())):
            in_logs[word].add(log)
            by_users[word].add(speaker)
            uses[word] += 1

    def is_shortened_name(word):
        return 3 * calls[word] > uses[word] and any(name.startswith(word) for name in names)

    return sorted(
        word
        for word in uses
        if min(len(in_logs[word]), len(by_users[word])) >= COMMON
        # The features also keep the first six letters of a word, without a last "s".
        and not {word, word.removesuffix("s")[:6]} & names
        and not is_shortened_name(word)
    )


def varied(data):
    """Return the logs, some with numbered names, some with seconds, and some with no times."""
    number = pd.factorize(data["log"])[0]
    data = data.copy()
    for rows, change in [
        (number % 3 == 0, lambda logs: renamed(logs, "Slack")),
        (number % 5 >= 3, with_seconds),
        (number % 5 == 0, lambda logs: logs.assign(time=np.nan)),
    ]:
        data[rows] = change(data[rows])
    return data[["speaker", "text", "time"]]


def train(path):
    irc = load_irc(path, split="train", n_context=300)
    model = LeftLinkClusterer(
        pair_features=pairs.chat_features(time="time", vocabulary=common_words(path)),
        window=100,
        hidden_units=64,
        random_state=0,
    )
    model.fit(varied(irc.data), irc.target, groups=irc.data["log"], known_pairs=irc.links)
    model.labels_ = model.labels_[:0]
    return model


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", help="a clone of the corpus's repository")
    parser.add_argument("output", help="the file to write")
    arguments = parser.parse_args()
    try:
        load_irc(arguments.path, split="dev")
    except (OSError, ValueError) as error:
        parser.error(str(error))
    train(arguments.path).save(arguments.output)


if __name__ == "__main__":
    main()
