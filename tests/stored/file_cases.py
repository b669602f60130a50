"""Files and folders that no `save` method writes, and what each must go on answering.

Here `build` writes to a path, and `ask` is given a copy of what it wrote.
"""

import runpy
import shlex
import sys
import tempfile
from contextlib import chdir
from functools import partial
from unittest.mock import patch

import pandas as pd

from sklearn_sglove import CooccurrenceBlocks, CooccurrenceVectorizer, SimplerGloVe
from tests.stored.cases import (
    BASKETS,
    PEOPLE,
    TABLES,
    TEXTS,
    Case,
    ask_counts,
    fixed_vectors,
    plain,
)

FILE_CASES: dict[str, Case] = {}


def file_case(name, build, ask):
    FILE_CASES[name] = Case(build, lambda path: plain(ask(path)))


# Folders of counts


def build_folder(documents, options, path):
    CooccurrenceVectorizer(**options).fit(documents).count(documents, folder=path)


def ask_folder(path):
    blocks = CooccurrenceBlocks.load(path)
    vectors = SimplerGloVe(2, max_iter=2, tol=0, random_state=0).fit(blocks).components_
    return {"n_pairs": blocks.n_pairs, "counts": ask_counts(blocks.gather()), "vectors": vectors}


file_case("folder_of_words", partial(build_folder, TEXTS, {"weighting": "harmonic"}), ask_folder)
file_case("folder_of_items", partial(build_folder, BASKETS, {"window": "document"}), ask_folder)


# Checkpoints


def fit_with_checkpoint(max_iter, options, path):
    X, iterations = CooccurrenceVectorizer().fit_transform(TEXTS), []
    model = SimplerGloVe(4, max_iter=max_iter, tol=0, random_state=0, **options)
    model.fit(X, checkpoint=path, callback=lambda n_iter, *_: iterations.append(n_iter))
    return {"iterations": iterations, "vectors": model.components_, "loss": model.loss_curve_}


for name, options in {
    "als": {},
    "adagrad": {"solver": "adagrad"},
    "init": {"init": fixed_vectors()},
}.items():
    file_case(
        f"checkpoint_{name}",
        partial(fit_with_checkpoint, 2, options),
        partial(fit_with_checkpoint, 3, options),
    )


# States of `sglove link`


def link(table, options, path):
    """Run the command on a table, or on one file for each shop, and return what it adds."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        table.to_csv("table.csv", index=False)
        for shop, rows in table.groupby(PEOPLE["shop"]):
            rows.to_csv(f"shop{shop}.csv", index=False)
        first, second, third = (
            {"name": row["name"], "street": row["street"]} for _, row in PEOPLE[:3].iterrows()
        )
        answers = [
            {"same": same}
            | {f"left {key}": cell for key, cell in first.items()}
            | {f"right {key}": cell for key, cell in other.items()}
            for same, other in (("yes", second), ("no", third))
        ]
        pd.DataFrame(answers).to_csv("answers.csv", index=False)
        command = ["sglove", "link", *shlex.split(options), "-q", "-o", "out.csv"]
        with patch.object(sys, "argv", [*command, "--state", str(path)]):
            try:
                runpy.run_module("sklearn_sglove", run_name="__main__")
            except SystemExit as stop:
                assert not stop.code  # noqa: PT017
        return pd.read_csv("out.csv", dtype=str, keep_default_na=False)


def build_state(table, options, path):
    link(table[:30], options, path)
    link(table[:40], options, path)


def ask_state(table, options, path):
    # In another order, rows keep their ids only if the state knows each of them.
    days = {"old rows": table[39::-1], "new rows": table}
    options = options.replace("--pairs answers.csv", "")
    outputs = {day: link(rows, options, path) for day, rows in days.items()}
    return {
        day: {"ids": list(out["cluster"]), "confidence": list(out["confidence"].astype(float))}
        for day, out in outputs.items()
    }


OWN_IDS = PEOPLE["person"].where(PEOPLE.index < 5).astype("Int64")
SHOPS = "shop0.csv shop1.csv shop2.csv"
for name, (table, options) in {
    "day_first": (TABLES["day_first"], "table.csv"),
    "month_first": (TABLES["month_first"], "table.csv --threshold 0.6"),
    "dates": (TABLES["text_dates"], "table.csv"),
    "numbers": (TABLES["text_numbers"], "table.csv --ignore flag"),
    "text_ids": (
        TABLES["day_first"].assign(own="C-" + OWN_IDS.astype("string")),
        "table.csv --label own",
    ),
    "numeric_ids": (TABLES["day_first"].assign(own=OWN_IDS), "table.csv --label own"),
    "numeric_source": (TABLES["numeric_source"], "table.csv --source shop"),
    "text_source": (TABLES["text_source"], "table.csv --source shop --duplicates-within"),
    "files": (TABLES["month_first"], SHOPS),
    "named_files": (TABLES["day_first"], f"{SHOPS} --names web east west --duplicates-within"),
    "answers": (TABLES["day_first"], "table.csv --pairs answers.csv"),
    "keys": (TABLES["day_first"].assign(no=PEOPLE.index), "table.csv --key no --must-agree name"),
}.items():
    file_case(
        f"link_state_{name}",
        partial(build_state, table, options),
        partial(ask_state, table, options),
    )
