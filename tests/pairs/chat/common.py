import numpy as np

from sklearn_sglove import pairs
from tests.pairs.common import fit, load, short_names

WORDS = ["thanks", "wifi", "disk", "why?", "hello", "the", "you", "http://a.b", "café"]


def chat(n_rows, seed=0, n_users=12):
    """Return random messages, and for each the user that it calls."""
    rng = np.random.default_rng(seed)
    rows, called = [], []
    for time in rng.integers(0, 3, n_rows).cumsum().tolist():
        speaker, other = (f"{n:03}user" for n in rng.choice(n_users, 2, replace=False))
        calls = rng.random() < 0.5
        text = " ".join(rng.choice(WORDS, rng.integers(4)))
        text = f"{other}: {text}" if calls else rng.choice(["", "!"]) + text
        rows.append(
            {"speaker": None if rng.random() < 0.1 else speaker, "text": text, "time": time}
        )
        called.append(other if calls else None)
    return rows, called


def fitted(rows, **columns):
    return fit(pairs.chat_features(**columns), rows)


def compute(features, rows, items, antecedents):
    return load(features, rows).compare(np.asarray(items), np.asarray(antecedents))


def last_pair(rows, antecedent=0, **columns):
    """Return the outputs that are not zero, for the last row and an earlier one."""
    features = fitted(rows, **columns)
    values = compute(features, rows, [len(rows) - 1], [antecedent])[:, 0]
    names = short_names(features)
    return {name: value for name, value in zip(names, values, strict=True) if value}


def said(*lines):
    return [{"speaker": speaker, "text": text} for speaker, text in lines]
