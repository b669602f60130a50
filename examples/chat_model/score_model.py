"""Score `load_chat_model` on the Ubuntu IRC logs, rewritten as other services would hold them.

    git clone https://github.com/jkkummerfeld/irc-disentanglement
    python examples/chat_model/score_model.py irc-disentanglement [dev|test|channels]

`channels` trains the model anew without each of the corpus's other channels, and scores it on that
one. The scores are those of Kummerfeld et al. (ACL 2019). Needs pandas.
"""

import argparse
import sys
from pathlib import Path

import pandas as pd
from _other_channels import EPOCH, renamed, with_seconds
from make_model import train
from sklearn.utils import Bunch

from sklearn_sglove import load_chat_model
from sklearn_sglove.datasets import load_irc

sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))
from _harness import Report
from irc import CONTEXT, scores


def as_iso(data):
    moments = pd.to_datetime(EPOCH + 60 * data["time"], unit="s", utc=True).dt.tz_convert(
        "Asia/Kolkata"
    )
    return data.assign(time=moments.map(pd.Timestamp.isoformat, na_action="ignore"))


CHANGES = {
    "as they are": lambda data: data,
    "times stretched tenfold": lambda data: data.assign(time=10 * data["time"]),
    "names as <@U123>": lambda data: renamed(data, "Slack"),
    "names as phone numbers": lambda data: renamed(data, "phone"),
    "times as ISO text": as_iso,
    "times to the second": with_seconds,
    "no times": lambda data: data.drop(columns="time"),
}


def channels(path):
    irc, report = (
        load_irc(path, split="new-domains", n_context=CONTEXT),
        Report("left out", "VI", "1-1", "F", width=24),
    )
    for channel, data in irc.data.groupby(irc.data["log"].str.partition(".")[0]):
        rows = data.assign(time=60 * data["time"])
        labels = train(path, left_out=channel).predict(rows, groups=rows["log"])
        report.row(
            channel, *scores(Bunch(data=rows, target=irc.target[rows.index]), labels).values()
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", help="a clone of the corpus's repository")
    parser.add_argument("split", nargs="?", default="dev", choices=["dev", "test", "channels"])
    arguments = parser.parse_args()
    if arguments.split == "channels":
        return channels(arguments.path)
    try:
        irc = load_irc(arguments.path, split=arguments.split, n_context=CONTEXT)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    model, report = load_chat_model(), Report(arguments.split, "VI", "1-1", "F", width=24)
    for name, change in CHANGES.items():
        labels = model.predict(change(irc.data), groups=irc.data["log"])
        report.row(name, *scores(irc, labels).values())


if __name__ == "__main__":
    main()
