"""Train the model that `load_chat_model` returns.

    git clone https://github.com/jkkummerfeld/irc-disentanglement
    python examples/chat_model/make_model.py irc-disentanglement \
        sklearn_sglove/linking/_left_link/_models/chat.sglove

It learns from the Ubuntu training logs of Kummerfeld et al. (ACL 2019, CC BY 4.0), and from the
three other channels in that repository, each as it was and as a quiet channel would hold it. Of the
development and test logs it reads only the speakers' names, to keep them out of the file. Needs
pandas.
"""

import argparse
import re
from collections import Counter, defaultdict

import numpy as np
import pandas as pd
from _other_channels import EPOCH, quiet, renamed, with_seconds

from sklearn_sglove import LeftLinkClusterer, pairs
from sklearn_sglove.datasets import load_irc

# A word is common if so many logs have it, and so many users wrote it.
COMMON = 15
SPLITS = "train", "dev", "test", "new-domains"
# The other channels have few logs, so each is used so many times.
OTHER_COPIES = 4
WORD = re.compile(r"\w+(?:[-'|^`]\w+)*")
CALL = re.compile(r"\s*(\w+)\s?(?::(?!//)|[,;>])")


def common_words(path):
    """Return the common words of the training logs, without any that may be a user's name."""
    logs = [load_irc(path, split=split, n_context=None).data for split in SPLITS]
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


def load(path, split):
    """Return each log with its threads, with times in seconds, and the lines of its replies."""
    irc = load_irc(path, split=split, n_context=300)
    data, logs = irc.data.assign(thread=irc.target), []
    links = pd.DataFrame(irc.links[:, :2], columns=["earlier", "later"])
    for _, log in data.groupby("log", sort=False):
        is_exact = (log["time"] % 1 > 0).any()
        log = log.assign(time=60 * log["time"], is_exact=is_exact)
        logs.append((log, links[links["later"].isin(log.index)]))
    return logs


def as_it_was(log, rng):
    """Return a log at its own pace, perhaps with numbered names, or with other times or none."""
    log = renamed(log, "Slack") if rng.random() < 1 / 3 else log
    log = (
        with_seconds(log.assign(time=log["time"] / 60))
        if rng.random() < 0.5 and not log["is_exact"].any()
        else log
    )
    log = log.assign(time=EPOCH + log["time"] - log["time"].min())
    return with_some_times(log, rng, [0.45, 0.35, 0.2])


def quietened(log, rng):
    log = log if log["is_exact"].any() else with_seconds(log.assign(time=log["time"] / 60))
    log = renamed(log, "Slack").dropna(subset=["speaker", "thread"])
    return with_some_times(quiet(log, rng), rng, [0.7, 0.15, 0.15])


def with_some_times(log, rng, shares):
    """Keep the real times, or leave only a counter in some unit, or no times."""
    return log.assign(time=log["time"] - rng.choice([0, EPOCH, np.nan], p=shares))


def train(path, left_out=None):
    """Return the model, trained without the channel that is `left_out`."""
    others = [each for each in load(path, "new-domains") if channel_of(each[0]) != left_out]
    rng, logs, replies, n_rows = np.random.default_rng(0), [], [], 0
    for log, links in load(path, "train") + others * OTHER_COPIES:
        # Who answered which line helps at a channel's own pace. In the quiet copies it would make
        # the model worse on channels that it has not seen, so those teach only their threads.
        ends = np.array([log.index.get_indexer(links[side]) for side in links]).T
        replies.append(n_rows + ends[(ends >= 0).all(axis=1)])
        for copy in as_it_was(log, rng), quietened(log, rng):
            logs.append(copy.assign(log=len(logs)))
            n_rows += len(copy)
    data, known = pd.concat(logs), np.pad(np.vstack(replies), [(0, 0), (0, 1)], constant_values=1)
    model = LeftLinkClusterer(
        pair_features=pairs.chat_features(time="time", vocabulary=common_words(path)),
        window=100,
        hidden_units=128,
        l2=1e-4,
        random_state=0,
    )
    model.fit(data[["speaker", "text", "time"]], data["thread"], data["log"], known)
    model.labels_ = model.labels_[:0]
    return model


def channel_of(log):
    return log["log"].iloc[0].partition(".")[0]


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
