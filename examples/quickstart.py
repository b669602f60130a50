"""A first run of the five jobs, with no data to download.

Word vectors and the text classifier learn from text that is already installed: the docstrings of
numpy, SciPy and scikit-learn. The orders, the shops and the chat are made up.
"""

import importlib
import inspect

import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from sklearn_sglove import (
    CooccurrenceVectorizer,
    RecordLinker,
    SimplerGloVe,
    baskets,
    load_chat_model,
)

MODULES = """
    numpy numpy.random scipy.integrate scipy.interpolate scipy.linalg scipy.ndimage scipy.optimize
    scipy.signal scipy.special scipy.stats sklearn.cluster sklearn.datasets sklearn.linear_model
    sklearn.metrics sklearn.model_selection sklearn.preprocessing
""".split()  # noqa: SIM905

SHELVES = [
    ["flour", "sugar", "eggs", "butter", "yeast"],
    ["pasta", "tomatoes", "basil", "parmesan", "garlic"],
    ["nails", "hammer", "glue", "saw", "paint"],
    ["soap", "shampoo", "towel", "razor", "comb"],
]

SHOPS = [
    ("Alder Books", "12 Mill Lane", "0113 496 0182"),
    ("Birch Cafe", "3 Harbour Road", "0117 496 0555"),
    ("ALDER BOOKS LTD", "12 Mill Ln", "0113-4960182"),
    ("Cedar Tools", "80 Station Square", "N/A"),
    ("Brich Café", "3 Harbour Road", "N/A"),
    ("Dune Sports", "7 King Row", "0121 496 0777"),
]

CHAT = [
    ("U1", "does anyone know why my wifi keeps dropping?"),
    ("U2", "how can I resize a partition?"),
    ("U3", "<@U1> which card do you have?"),
    ("U4", "<@U2> use gparted, from a live disk"),
    ("U1", "an intel one"),
    ("U2", "thanks, I will try gparted"),
]


def read_docstrings():
    """Return the prose of each public docstring, and the module that it is from."""
    found = {}
    for name in MODULES:
        for attribute, value in sorted(vars(importlib.import_module(name)).items()):
            text = inspect.getdoc(value) if callable(value) and attribute[0] != "_" else None
            if text and len(text) > 300:
                # The examples import their module, which would give the class away.
                found.setdefault(text.split("\nExamples\n")[0], name)
    return list(found), list(found.values())


def generate_order_lines(n_orders=500):
    """Return one row for each item bought. An order has three items of one shelf, and any other."""
    rng = np.random.default_rng(0)
    return [
        {"order": order, "item": str(item)}
        for order, shelf in enumerate(rng.choice(SHELVES, n_orders))
        for item in [*rng.choice(shelf, 3, replace=False), rng.choice(np.ravel(SHELVES))]
    ]


def names(answers):
    return ", ".join(name for name, _score in answers)


def word_vectors(texts):
    print(f"\n1. Word vectors: the nearest words, learned from {len(texts):,} docstrings")
    model = make_pipeline(CooccurrenceVectorizer(min_count=3), SimplerGloVe(random_state=0))
    words = model.fit(texts)[-1].word_vectors_
    for word in ["eigenvalues", "filter", "clusters", "probability"]:
        print(f"   {word}: {names(words.most_similar(word, topn=5))}")


def text_classification(texts, modules):
    print(f"\n2. Text classification: which of {len(MODULES)} modules is a docstring from?")
    train, test, y_train, y_test = train_test_split(
        texts, modules, stratify=modules, random_state=0
    )
    vectors = SimplerGloVe(pooling="idf", random_state=0)
    model = make_pipeline(CooccurrenceVectorizer(min_count=3), vectors, LinearSVC(C=2))
    model.fit(train, y_train)
    print(f"   accuracy on {len(test)} held-out docstrings: {model.score(test, y_test):.2f}")
    for text in ["design a lowpass filter", "split the data into folds for cross-validation"]:
        print(f"   {text}: {model.predict([text])[0]}")


def recommendations():
    orders = baskets(generate_order_lines(), by="order", item="item")
    print(f"\n3. Recommendations: what goes with a basket, learned from {len(orders)} orders")
    vectorizer = CooccurrenceVectorizer(window="document", weighting="size")
    items = make_pipeline(vectorizer, SimplerGloVe(random_state=0)).fit(orders)[-1].word_vectors_
    for basket in [["flour", "eggs"], ["hammer"]]:
        print(f"   {' and '.join(basket)}: {names(items.recommend(basket, topn=3))}")


def duplicates():
    print("\n4. Duplicates in a table: rows about the same shop get the same label")
    rows = [{"name": name, "street": street, "phone": phone} for name, street, phone in SHOPS]
    for label, row in zip(RecordLinker().fit_predict(rows), rows, strict=True):
        print(f"   shop {label}   {row['name']:17} {row['street']:19} {row['phone']}")


def chat_threads():
    print("\n5. Chat threads: messages of the same conversation get the same label")
    rows = [{"speaker": speaker, "text": text} for speaker, text in CHAT]
    for label, row in zip(load_chat_model().cluster(rows), rows, strict=True):
        print(f"   thread {label}   {row['speaker']}: {row['text']}")


if __name__ == "__main__":
    print("The first run compiles the library, for half a minute. Later runs take seconds.")
    texts, modules = read_docstrings()
    word_vectors(texts)
    text_classification(texts, modules)
    recommendations()
    duplicates()
    chat_threads()
    print("\nREADME.md shows how to run each job on your own data.")
