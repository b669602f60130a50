"""Disentangle Ubuntu IRC logs with a linear `LeftLinkClusterer`.

    git clone https://github.com/jkkummerfeld/irc-disentanglement
    python examples/benchmarks/irc.py irc-disentanglement [dev|test]

It learns from the threads of the training logs, never from their reply links, and every feature
looks only at the past. The scores are those of Kummerfeld et al. (ACL 2019). Needs pandas.
"""

import argparse
import time

import numpy as np
from _harness import peak_memory
from sklearn.feature_extraction.text import TfidfVectorizer

from sklearn_sglove import LeftLinkClusterer, metrics, pairs
from sklearn_sglove.datasets import load_irc

WINDOW = 100
BOTS = ["ubotu", "ubottu", "ubot3"]
TRAITS = [
    "kind", "role", "status", "length", "is_question", "asks_help", "is_greeting",
    "is_thanks", "is_answer", "is_continuation", "has_you", "has_link",
]  # fmt: skip


def add_columns(messages):
    """Add each message's role, and the user whom its speaker is most likely talking to."""
    is_event = messages["speaker"].isna()
    is_bot = messages["speaker"].isin(BOTS)
    is_directed = messages["addressee"].notna()
    role = np.select(
        [is_event, is_bot, messages["is_command"], is_directed],
        ["server", "bot", "command", "directed"],
        "open",
    )
    partner = (
        messages["addressee"]
        .fillna(messages["last_caller"].where(messages["status"] == "called"))
        .fillna(messages["last_addressee"])
        .fillna(messages["last_caller"])
    )
    return messages.assign(
        role=role, partner=partner, is_bot=is_bot, is_open=~is_event & ~is_directed
    )


def chat_features():
    same_speaker = pairs.Same("speaker")
    calls_its_author = pairs.Same("addressee", "speaker")
    was_called_by_it = pairs.Same("speaker", "addressee")
    distance = pairs.Recency(bins=[1, 3, 10, 30])
    is_open = pairs.Item("is_open")
    form = ["is_open", "is_bot", "is_command"]
    return [
        # How long ago.
        pairs.Recency(),
        pairs.Gap("time", bins=[0, 1, 2, 4, 8, 16, 60]),
        # Who speaks to whom.
        same_speaker,
        calls_its_author,
        was_called_by_it,
        pairs.Same("addressee"),
        pairs.Same("partner"),
        pairs.Same("speaker", "partner"),
        *(pairs.Same(user, "speaker") for user in ["partner", "last_addressee", "last_caller"]),
        *(
            pairs.Latest(user, "speaker")
            for user in ["speaker", "addressee", "last_addressee", "last_caller"]
        ),
        pairs.Latest("speaker", "addressee"),
        pairs.Overlap("mentions", "speaker"),
        pairs.Overlap("speaker", "mentions"),
        # What is said.
        pairs.Similarity("text"),
        pairs.Similarity("text", TfidfVectorizer(sublinear_tf=True, stop_words="english")),
        pairs.Item(TRAITS),
        pairs.Antecedent(TRAITS),
        # Interactions, which a linear model cannot find for itself.
        pairs.Cross(pairs.Item("is_bot"), pairs.Antecedent("is_command")),
        pairs.Cross(pairs.Item(form), distance),
        pairs.Cross(same_speaker, distance),
        pairs.Cross(same_speaker, pairs.Item([*form, "asks_help"])),
        pairs.Cross(same_speaker, pairs.Same("addressee")),
        pairs.Cross(pairs.Latest("speaker"), pairs.Item([*form, "asks_help", "is_question"])),
        pairs.Cross(calls_its_author, was_called_by_it),
        pairs.Cross(calls_its_author, pairs.Antecedent("is_open")),
        pairs.Cross(is_open, pairs.Item("status")),
        pairs.Cross(is_open, was_called_by_it),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", help="a clone of the corpus's repository")
    parser.add_argument("split", nargs="?", default="dev", choices=["dev", "test"])
    arguments = parser.parse_args()

    started = time.perf_counter()
    try:
        train = load_irc(arguments.path, split="train", n_context=0)
        held_out = load_irc(arguments.path, split=arguments.split, n_context=WINDOW)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    loaded = time.perf_counter()
    model = LeftLinkClusterer(
        pair_features=chat_features(), window=WINDOW, max_iter=3, group_column="log", random_state=0
    ).fit(add_columns(train.data), train.target)
    fitted = time.perf_counter()
    labels = held_out.target, model.predict(add_columns(held_out.data))
    predicted = time.perf_counter()

    logs = held_out.data["log"]
    variation = metrics.variation_of_information_score(*labels, groups=logs)
    overlap = metrics.one_to_one_score(*labels, groups=logs)
    exact = metrics.exact_match_precision_recall_fscore(*labels, groups=logs)
    print(f"{arguments.split}: {held_out.target.count():,} messages in {logs.nunique()} logs")
    print(f"VI {100 * variation:.1f}   1-1 {100 * overlap:.1f}   F {100 * exact.fscore:.1f}")
    print(
        f"load {loaded - started:.1f} s   fit {fitted - loaded:.1f} s   "
        f"predict {predicted - fitted:.1f} s   peak memory {peak_memory():.2f} GB"
    )


if __name__ == "__main__":
    main()
