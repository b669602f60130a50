"""A first run, on text that is already installed: the docstrings of numpy, SciPy and scikit-learn.

It learns word vectors, classifies documents with them, and untangles interleaved documents.
"""

import importlib
import inspect
import re

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_sglove import CooccurrenceVectorizer, LeftLinkClusterer, SimplerGloVe, pairs

MODULES = """
    numpy numpy.random scipy.integrate scipy.interpolate scipy.linalg scipy.ndimage scipy.optimize
    scipy.signal scipy.special scipy.stats sklearn.cluster sklearn.datasets sklearn.linear_model
    sklearn.metrics sklearn.model_selection sklearn.preprocessing
""".split()  # noqa: SIM905


def read_docstrings():
    """Return the prose of each public docstring, and the module that it is from."""
    found = {}
    for name in MODULES:
        for attribute, value in sorted(vars(importlib.import_module(name)).items()):
            text = inspect.getdoc(value) if callable(value) and attribute[0] != "_" else None
            if text and len(text) > 300:
                # The examples import their module, which would give the label away.
                found.setdefault(text.split("\nExamples\n")[0], name)
    return list(found), list(found.values())


def interleave(texts, rng, at_once=5):
    """Shuffle the paragraphs of a few texts together, as threads mix in a chat channel."""
    rows, sources = [], []
    for first in range(0, len(texts), at_once):
        queues = [re.split(r"\n\s*\n", text)[:8] for text in texts[first : first + at_once]]
        turns = np.repeat(np.arange(len(queues)), [len(queue) for queue in queues])
        for source in rng.permutation(turns):
            rows.append({"channel": first, "text": queues[source].pop(0)})
            sources.append(source)
    return rows, sources


texts, modules = read_docstrings()
train, test, y_train, y_test = train_test_split(texts, modules, stratify=modules, random_state=0)
print(f"{len(texts):,} docstrings from {len(MODULES)} modules\n")

embedding = make_pipeline(CooccurrenceVectorizer(min_count=3), SimplerGloVe(random_state=0))
classifier = make_pipeline(embedding, StandardScaler(), LogisticRegression(max_iter=1000))
classifier.fit(train, y_train)

print("Nearest words")
words = embedding[-1].word_vectors_
for word in ["eigenvalues", "filter", "clusters", "probability"]:
    print(f"  {word}: {', '.join(other for other, _ in words.most_similar(word, topn=5))}")

print("\nWhich module is a docstring from?")
print(f"  held-out accuracy: {classifier.score(test, y_test):.2f}")

print("\nWhich paragraphs belong together, when five docstrings are interleaved?")
rng = np.random.default_rng(0)
threads = LeftLinkClusterer(
    pair_features=[
        ("words", pairs.Similarity("text", TfidfVectorizer())),
        ("meaning", pairs.Similarity("text", embedding)),
        pairs.Recency(),
    ],
    group_column="channel",
    random_state=0,
)
threads.fit(*interleave(train, rng))
rows, sources = interleave(test, rng)
print(f"  held-out CoNLL F1: {threads.score(rows, sources):.2f}")
for label, row in zip(threads.predict(rows)[:8], rows, strict=False):
    print(f"  cluster {label}: {' '.join(row['text'].split())[:70]}")
