"""Small tables of invented people, some of whom were entered more than once."""

import numpy as np

from sklearn_sglove.metrics import pairwise_precision_recall_fscore

_SYLLABLES = [a + b for a in "bdfghklmnprstvz" for b in ("a", "e", "i", "o", "u", "an", "or")]


def word(rng, n_syllables=3):
    return "".join(_SYLLABLES[k] for k in rng.integers(len(_SYLLABLES), size=n_syllables))


def typo(rng, text):
    at = rng.integers(1, len(text))
    return text[:at] + ["", "x", text[at] * 2][rng.integers(3)] + text[at + 1 :]


def people(n_people=80, copies=(1, 2, 3, 4), seed=0):
    """Return shuffled rows and their ids. Each copy has a typo, and some have a gap."""
    rng, rows, ids = np.random.default_rng(seed), [], []
    for person in range(n_people):
        row = {
            "name": f"{word(rng, 2)} {word(rng)}",
            "street": f"{rng.integers(1, 99)} {word(rng)} road",
            "town": ["leeds", "york", "bath", "derby", "truro"][rng.integers(5)],
            "phone": str(rng.integers(10**9, 10**10)),
            "born": str(np.datetime64("1940-01-01") + rng.integers(20_000)),
        }
        for copy in range(copies[person % len(copies)]):
            changed, gap = list(row)[rng.integers(2)], list(row)[rng.integers(5)]
            changes = {changed: typo(rng, row[changed])} if copy else {}
            rows.append(row | changes | ({gap: None} if copy and rng.random() < 0.3 else {}))
            ids.append(person)
    order = rng.permutation(len(rows))
    return [rows[k] for k in order], np.array(ids)[order]


def f1(truth, labels):
    return pairwise_precision_recall_fscore(truth, labels).fscore


def partition(labels):
    """Return labels that are equal for equal clusters."""
    first = {}
    return [first.setdefault(label, len(first)) for label in np.asarray(labels).tolist()]
