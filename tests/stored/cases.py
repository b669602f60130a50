"""Objects that users pickle, and the questions that each must go on answering alike.

Only public names are used, so that no change to the inside of the package changes this file.

Stored answers depend on the data and the questions here, and stored pickles name functions and a
class of this module. So change no old case, and add new ones with a new release.
"""

import os
import pickle
import re
import struct
import tempfile
import warnings
from collections.abc import Callable
from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import sklearn_sglove
from sklearn_sglove import (
    Cooccurrence,
    CooccurrenceVectorizer,
    LeftLinkClusterer,
    SimplerGloVe,
    WordVectors,
    metrics,
    pairs,
)
from sklearn_sglove.io import TextCorpus, read_vectors

FOLDER = Path(__file__).parent


class Case(NamedTuple):
    """`build` makes an object. `ask` returns its answers, and may change it."""

    build: Callable[[], Any]
    ask: Callable[[Any], dict[str, Any]]


CASES: dict[str, Case] = {}


def unpickle(data):
    """Open a stored pickle. They are from NumPy 2, and NumPy 1 cannot rebuild all its objects."""
    try:
        return pickle.loads(data)
    except (ModuleNotFoundError, ValueError) as error:
        if "gensim" in str(error):
            pytest.skip("needs gensim")
        is_numpys = re.search(r"numpy\._core|BitGenerator|flags variable", str(error))
        if is_numpys and np.__version__.startswith("1."):
            pytest.skip(f"NumPy 1 cannot open this pickle of NumPy 2: {error}")
        raise


def case(name, build, ask):
    assert name not in CASES, name
    CASES[name] = Case(build, lambda stored: plain(ask(stored)))


def plain(value):
    """Return a value as JSON holds it, with floats to six digits."""
    if sparse.issparse(value):
        value = value.toarray()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [plain(part) for part in value]
    return float(f"{value:.6g}") if isinstance(value, float) else value


def params(estimator):
    """Return the parameters that are single values."""
    found = estimator.get_params(deep=False).items()
    return {key: value for key, value in found if isinstance(value, str | int | float | None)}


# What a user's own code puts into a pickle


def code_gap(items, antecedents):
    gap = np.abs(items["code"] - antecedents["code"])
    return np.column_stack([gap == 0, np.log1p(gap) / 5])


def gap_in_code(items, antecedents):
    return np.abs(items["code"] - antecedents["code"])


def first_gap(items, antecedents):
    return np.abs(items[:, 0] - antecedents[:, 0])


def frame_to_vectors(frame):
    return np.column_stack([frame["name"].str.len() - 12, (frame["code"] - 1150) / 100])


def split_on_commas(text):
    return text.split(",")


class TaggedClusterer(LeftLinkClusterer):
    def fit(self, X, y=None, groups=None):
        self.tag_ = {"owner": "ann", "rows": len(X)}
        return super().fit(X, y, groups)


# Data. NumPy promises that RandomState draws the same numbers in every release.

TOPICS = [
    ["cats", "dogs", "chase", "mice", "pets"],
    ["stocks", "bonds", "fell", "today", "money"],
    ["wifi", "router", "drops", "signal", "reboot"],
    ["disk", "full", "mount", "backup", "files"],
]
WORDS = [word for topic in TOPICS for word in topic]
USERS = ["ann", "bob", "eve", "kim", "lou", "max", "ned", "Zoë"]
NAMES = ["Ada Lovelace", "Charles Babbage", "Grace Hopper", "Alan Turing"]


class Data(NamedTuple):
    """Rows and their ids. The first `n` are for the fit, and the next ones for the questions."""

    X: Any
    y: list[int]
    n: int = 24


def make_records(n_rows):
    random = np.random.RandomState(0)
    rows, ids = [], []
    for k in range(n_rows):
        # Clusters come and go, so that a window leaves some behind.
        cluster = k // 20 + int(random.randint(3))
        topic = cluster % 4
        tokens = [TOPICS[topic][i] for i in random.randint(5, size=3)]
        speaker, other = (USERS[(2 * cluster + i) % 8] for i in random.permutation(2))
        rows.append(
            {
                "speaker": speaker,
                "to": other if k % 3 == 0 else None,
                "text": f"{other}: " * (k % 4 == 1) + " ".join(tokens) + "?" * (k % 5 == 0),
                "tokens": tokens,
                "name": NAMES[topic][: 20 if k % 3 else -2],
                "time": 10.0 * k + int(random.randint(9)),
                "date": datetime(2020, 1, 1) + timedelta(hours=30 * cluster + k),
                "tags": [cluster, 100 + k % 3],
                "wants": [cluster] if k % 4 else [],
                "vector": (np.eye(4)[topic] + random.randint(40, size=4) / 64).tolist(),
                "code": 1000 + 111 * cluster + (k % 7 == 0),
                "price": None if k % 6 == 2 else 2.5 * cluster + random.randint(64) / 32,
                "colour": None if k % 5 == 3 else ["red", "green", "blue", "grey"][topic],
                "urgent": k % 4 == 0,
                "slot": k // 2 % 4,
                "room": f"room{k // 4 % 2}",
            }
        )
        ids.append(cluster)
    return Data(rows, ids)


def make_matrix(n_columns, density=1.0):
    random = np.random.RandomState(1)
    y = random.randint(4, size=48)
    centres = random.randint(1, 9, size=(4, n_columns)) * (random.rand(4, n_columns) < density)
    X = centres[y] + (centres[y] > 0) * random.randint(16, size=(48, n_columns)) / 8
    return Data(X if density == 1 else sparse.csr_matrix(X), y.tolist())


def make_mentions():
    entities = [
        ("PER", ["Mrs. Ada Lovelace", "she", "the countess", "Ada", "her"]),
        ("PER", ["Mr. Babbage", "he", "the old man", "Charles Babbage", "I"]),
        ("GPE", ["London", "it", "the city", "London", "the great city"]),
    ]
    random = np.random.RandomState(2)
    ids = random.randint(3, size=48).tolist()
    rows = []
    for k, entity in enumerate(ids):
        form = int(random.randint(5))
        text = entities[entity][1][form]
        rows.append(
            {
                "text": text,
                "sentence": k // 3,
                "start": 5 * k,
                "end": 5 * k + len(text.split()),
                "type": entities[entity][0],
                "kind": ["PROP", "PRON", "NOM", "PROP", None][form],
                "quote": k // 8 if k % 8 > 4 else None,
                "before": ["", "said", "to", ","][k % 4],
                "after": ["said", ",", "was"][k % 3],
            }
        )
    return Data(rows, ids)


RECORDS = make_records(440)
FRAME = RECORDS._replace(X=pd.DataFrame(RECORDS.X[:48]))
FEW = make_matrix(3)
MENTIONS = make_mentions()
TEXTS = [row["text"] for row in RECORDS.X[:80]]
NEW_TEXTS = ["Cats chase MICE", "the café's wifi fell today", "unheard of", "disk,full,disk"]
BASKETS = np.array([[k % 5, 10 + k % 3, np.nan if k % 4 == 0 else 20 + k % 2] for k in range(20)])


def fixed_vectors(counted=True):
    vectors = np.repeat(np.eye(4), 5, axis=0) + np.random.RandomState(3).rand(20, 4) / 2
    return WordVectors(WORDS, vectors, np.arange(40, 20, -1) if counted else None)


# Clusterers


def clusterer(features="auto", **options):
    return LeftLinkClusterer(pair_features=features, **{"random_state": 0, **options})


def fit(model, data=RECORDS):
    return model.fit(data.X[: data.n], data.y[: data.n])


def ask_weights(model):
    return {
        "coef": model.coef_,
        "intercept": model.intercept_,
        "hidden_coef": model.hidden_coef_,
        "hidden_output_coef": model.hidden_output_coef_,
        "labels": model.labels_,
        "cluster_names": {key: repr(name) for key, name in model.cluster_names_.items()},
        "distance_threshold": model.distance_threshold_,
        "loss_curve": model.loss_curve_,
        "n_iter": model.n_iter_,
    }


def ask_clusterer(model, data=RECORDS, groups=None):
    X, y = data.X[data.n : data.n + 12], data.y[data.n : data.n + 12]
    answers = {
        "params": params(clone(model)),
        "names": model.pair_feature_names_,
        "n_features_in": model.n_features_in_,
        "feature_names_in": getattr(model, "feature_names_in_", None),
        "fitted": ask_weights(model),
        "predict": model.predict(X, groups=groups),
        "cluster": model.cluster(X),
        "score": model.score(X, y, groups=groups),
        "links": model.links(X, groups=groups),
        "explain": model.explain(X, 10, 8, groups=groups),
        "stream": model.stream().add(X, return_links=True),
    }
    # A later call may write into the arrays that were just read.
    answers = plain(answers)
    answers["placed"] = plain(model.partial_fit(X, groups=groups).labels_)
    later = slice(data.n + 12, data.n + 24)
    with warnings.catch_warnings():
        # These ids are small integers, which a fit without labels has already issued.
        warnings.filterwarnings("ignore", ".*which the stream had issued")
        model.partial_fit(data.X[later], data.y[later], groups=groups)
    return answers | {"learned": ask_weights(model)}


def clusterer_case(name, features="auto", data=RECORDS, **options):
    case(name, lambda: fit(clusterer(features, **options), data), partial(ask_clusterer, data=data))


BASIC = [pairs.Same("colour"), pairs.Difference("price"), pairs.Latest("speaker"), pairs.Recency()]
CONSTRAINTS = {"window": 6, "candidates": [pairs.Same("code")], "cannot_link": [pairs.Same("time")]}
CHAT = pairs.chat_features(time="time", addressee="to")
MENTION = pairs.mention_features(
    sentence="sentence",
    start="start",
    end="end",
    entity_type="type",
    kind="kind",
    quote="quote",
    before="before",
    after="after",
    transformer=TfidfVectorizer(),
)
FEATURES = {
    "same": [pairs.Same("speaker"), pairs.Same("to", "speaker")],
    "latest": [pairs.Latest("speaker"), pairs.Latest("to", "speaker")],
    "overlap": [pairs.Overlap("tokens"), pairs.Overlap("wants", "tags")],
    "gap": [pairs.Gap("date"), pairs.Gap("price", bins=[0.5, 2])],
    "recency": [pairs.Recency(bins=[1, 3]), ("colour", pairs.Same("colour"))],
    "difference": [
        pairs.Difference(["price", "date"]),
        pairs.Difference(["code", "time"], per_column=False),
    ],
    "sides": [
        pairs.Item(["price", "colour", "urgent", "date"], max_categories=2),
        pairs.Antecedent(["price", "to"]),
        pairs.Same("code"),
    ],
    "cross": [pairs.Cross(pairs.Cross(pairs.Same("colour"), pairs.Item("urgent")), BASIC[2])],
    "function": [pairs.Function(code_gap, columns=["code"], names=["equal", "apart"])],
    "auto": [pairs.Auto(["name", "colour", "date", "tags", "vector", "code", "price", "urgent"])],
    "similarity_text": [pairs.Similarity("text"), pairs.Similarity(["name", "colour"])],
    "similarity_tokens": [
        pairs.Similarity("tokens"),
        pairs.Similarity("tokens", CooccurrenceVectorizer()),
    ],
    "similarity_vectors": [
        pairs.Similarity("vector"),
        pairs.Similarity("vector", StandardScaler(), row_by_row=True),
    ],
    "similarity_tfidf": [pairs.Similarity("text", TfidfVectorizer())],
    "similarity_word_vectors": [pairs.Similarity("text", fixed_vectors().as_transformer())],
}
for name, features in FEATURES.items():
    clusterer_case(f"feature_{name}", features)
clusterer_case("feature_function_unnamed", [pairs.Function(first_gap), pairs.Gap(1)], FEW)
clusterer_case(
    "feature_similarity_frame",
    [pairs.Similarity(["name", "code"], FunctionTransformer(frame_to_vectors))],
    FRAME,
)
clusterer_case(
    "feature_similarity_long_text",
    [pairs.Similarity("text")],
    RECORDS._replace(X=[{"text": " ".join([text] * 40)} for text in TEXTS]),
)

clusterer_case("clusterer_few_columns", data=FEW)
clusterer_case("clusterer_20_columns", data=make_matrix(20))
clusterer_case("clusterer_70_columns", data=make_matrix(70))
clusterer_case("clusterer_sparse", data=make_matrix(100, density=0.1))
clusterer_case("clusterer_sparse_narrow", data=make_matrix(8, density=0.5))
clusterer_case("clusterer_frame", FEATURES["auto"], FRAME)
clusterer_case("clusterer_hidden_units", BASIC, hidden_units=3, init="random")
clusterer_case("clusterer_options", BASIC, gamma=0, margin=0.5, new_cluster_bias=0.2, n_jobs=1)
clusterer_case("clusterer_constrained", BASIC, **CONSTRAINTS)
clusterer_case("clusterer_chat", CHAT, RECORDS._replace(n=400), window=10)
clusterer_case("clusterer_mentions", MENTION, MENTIONS, hidden_units=2)
clusterer_case("clusterer_mentions_text_only", pairs.mention_features(), MENTIONS)
case(
    "clusterer_group_column",
    lambda: fit(clusterer(BASIC, group_column="room")),
    ask_clusterer,
)
case(
    "clusterer_groups",
    lambda: clusterer().fit(FEW.X[:24], FEW.y[:24], groups=["a", "b"] * 12),
    partial(ask_clusterer, data=FEW, groups=[7, 8] * 6),
)
case(
    "clusterer_unlabelled",
    lambda: clusterer(hidden_units=2).fit(FEW.X[:24]),
    partial(ask_clusterer, data=FEW),
)
case(
    "clusterer_threshold",
    lambda: clusterer(distance_threshold=1.5).fit(FEW.X[:24]),
    partial(ask_clusterer, data=FEW),
)
NAMED = RECORDS._replace(y=[None if k % 7 == 5 else f"id{y}" for k, y in enumerate(RECORDS.y)])
clusterer_case("clusterer_named_ids", BASIC, NAMED)
case(
    "clusterer_random_state",
    lambda: fit(clusterer(BASIC, random_state=np.random.RandomState(5))),
    lambda model: ask_clusterer(model) | {"draw": model.random_state.randint(1000, size=3)},
)
case(
    "clusterer_unfitted",
    lambda: clusterer([("colour", BASIC[0]), *BASIC[1:]], gamma=0.3, **CONSTRAINTS),
    lambda model: ask_clusterer(fit(model.set_params(colour__a="speaker"))),
)


def build_subclass():
    model = fit(TaggedClusterer(pair_features=BASIC, random_state=0))
    model.note = "set after the fit"
    return model


def ask_subclass(model):
    return ask_clusterer(model) | {"own": [type(model).__name__, model.tag_, model.note]}


def build_score_request():
    with config_context(enable_metadata_routing=True):
        return fit(clusterer().set_score_request(groups="document"), FEW)


def ask_score_request(model):
    with config_context(enable_metadata_routing=True):
        requests = dict(model.get_metadata_routing().score.requests)
    return ask_clusterer(model, FEW) | {"request": requests["groups"]}


def build_search():
    grid = {"gamma": [0.1, 0.5]}
    return fit(GridSearchCV(clusterer(BASIC), grid, scoring=metrics.make_scorer("b_cubed"), cv=2))


def ask_search(search):
    return {
        "best": search.best_params_,
        "scores": search.cv_results_["mean_test_score"],
        "score": search.score(RECORDS.X[24:60], RECORDS.y[24:60]),
        "model": ask_clusterer(search.best_estimator_),
    }


def ask_features(features, data=RECORDS):
    model = fit(clusterer(features), data)
    return {"names": model.pair_feature_names_, "coef": model.coef_}


case("clusterer_subclass", build_subclass, ask_subclass)
case("clusterer_score_request", build_score_request, ask_score_request)
case("grid_search", build_search, ask_search)
case("unfitted_features", lambda: [f for some in FEATURES.values() for f in some], ask_features)
case("unfitted_chat_features", lambda: CHAT, ask_features)
case("unfitted_mention_features", lambda: MENTION, partial(ask_features, data=MENTIONS))


# Streams


def add(stream, rows, labels):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "labels holds -1")
        return stream.add(rows, labels, return_links=True)


def build_stream(features, data, n_rows, ids, options):
    stream = fit(clusterer(features, **options), data).stream()
    if ids:
        add(stream, data.X[: len(ids)], ids)
    # Rows are freed between calls.
    for start in range(len(ids), n_rows, 7):
        stream.add(data.X[start : min(start + 7, n_rows)])
    return stream


def ask_stream(stream, data, ids):
    n_rows = stream.n_rows
    X = data.X[n_rows : n_rows + 24]
    # As an id, -1 now means none. A cluster that was given this name is joined by its label.
    labels = {name: label for label, name in stream.cluster_names.items()}
    given = [*(labels.get(-1) if each == -1 else each for each in ids), "new", None, "new"]
    return {
        "n_rows": n_rows,
        "cluster_names": {key: repr(name) for key, name in stream.cluster_names.items()},
        "peek": stream.peek(X[:8], return_links=True),
        "peek_at_old_rows": stream.peek(data.X[:6], return_links=True),
        "add_one": stream.add(X[:1], return_links=True),
        "add": stream.add(X[1:], return_links=True),
        "add_given": add(stream, data.X[: len(given)], given),
        "add_old_rows": stream.add(data.X[:12], return_links=True),
        "later_names": {key: repr(name) for key, name in stream.cluster_names.items()},
        "later_n_rows": stream.n_rows,
    }


def stream_case(name, n_rows, features=BASIC, data=RECORDS, ids=(), **options):
    build = partial(build_stream, features, data, n_rows, list(ids), options)
    case(name, build, partial(ask_stream, data=data, ids=ids))


stream_case("stream_empty", 0)
stream_case("stream_plain", 30)
stream_case("stream_window", 150, window=5)
stream_case("stream_candidates", 50, candidates=[pairs.Same("colour")], max_candidates=3)
stream_case(
    "stream_candidates_two_columns",
    50,
    candidates=[pairs.Same("to", "speaker"), pairs.Same("code")],
)
stream_case("stream_candidates_window", 90, candidates=[pairs.Same("code")], window=3)
stream_case("stream_cannot_link", 30, cannot_link=[pairs.Same("slot")])
stream_case("stream_cannot_link_window", 150, cannot_link=[pairs.Same("slot")], window=8)
stream_case("stream_constrained", 30, **CONSTRAINTS)
stream_case("stream_named_ids", 20, ids=["pets", ("room", 2), -1, 2**62 + 5, None, "pets"])
stream_case("stream_named_ids_window", 90, ids=["pets", ("room", 2), None], window=4)
stream_case("stream_integer_ids", 20, ids=[70, 3, None, 2**40, 70])
stream_case("stream_hidden_units", 20, hidden_units=3)
stream_case("stream_chat", 400, CHAT, window=10)
stream_case("stream_mentions", 24, MENTION, MENTIONS, window=6)
stream_case("stream_every_feature", 90, [f for some in FEATURES.values() for f in some], window=6)
stream_case("stream_sparse", 20, "auto", make_matrix(100, density=0.1))


# Records. Release 0.1.0 has none of these cases.

SHOPS = [{key: row[key] for key in ("name", "code", "price", "date", "room")} for row in RECORDS.X]


def build_linker(**options):
    linker = sklearn_sglove.RecordLinker(**options)
    return linker.fit(SHOPS[:40], ["named"] + [None] * 39, [(1, 2, False), (3, 4, True)])


def ask_linker(linker):
    answers = {
        "coef": linker.coef_,
        "labels": linker.labels_,
        "confidence": linker.confidence_,
        "names": linker.cluster_names_,
        "predict": linker.predict(SHOPS[36:48]),
        "cluster": linker.cluster(SHOPS[40:60]),
        "questions": linker.questions(3),
    }
    return plain(answers) | {"later": linker.partial_fit(SHOPS[40:50]).labels_}


def build_corrected():
    stream = build_linker().stream(first_label=500)
    stream.add(SHOPS[:4], labels=[7, 8, "a", "b"])
    stream.add(SHOPS[4:30])
    stream.merge(7, 8)
    stream.relabel([5])
    stream.remove([6, 29])
    return stream


def ask_corrected(stream):
    answers = {
        "labels": stream.labels,
        "match": stream.match(SHOPS[30:34]),
        "suggestions": stream.suggest_merges(),
    }
    return plain(answers) | {
        "retired": stream.add(SHOPS[:1], labels=[8]),
        "add": stream.add(SHOPS[100:110]),
    }


case("linker", build_linker, ask_linker)
case(
    "linker_matches",
    lambda: build_linker(cannot_link=[pairs.Different("room")]),
    lambda linker: plain(
        {"matches": linker.matches().to_numpy(), "rows": linker.report().html.count('"cells"')}
    ),
)
case("linker_sources", partial(build_linker, source_column="room"), ask_linker)
case("stream_corrected", build_corrected, ask_corrected)


# Scorers and results


def ask_scorer(scorer):
    model = fit(clusterer([pairs.Same("speaker")]))
    X, y = RECORDS.X[24:60], RECORDS.y[24:60]
    return {
        "repr": repr(scorer),
        "score": scorer(model, X, y),
        "grouped": scorer(model, X, y, groups=[0, 1] * 18),
    }


def ask_fields(result, fields):
    return {"type": type(result).__name__, "parts": tuple(result)} | {
        field: getattr(result, field) for field in fields
    }


for name, metric in {
    "name": "lea",
    "function": metrics.ceaf_e_precision_recall_fscore,
    "scikit_learn": adjusted_rand_score,
}.items():
    case(f"scorer_{name}", partial(metrics.make_scorer, metric), ask_scorer)
case(
    "metric_functions",
    lambda: [
        metrics.b_cubed_precision_recall_fscore,
        metrics.blanc_precision_recall_fscore,
        metrics.ceaf_m_precision_recall_fscore,
        metrics.conll_f1_score,
        metrics.exact_match_precision_recall_fscore,
        metrics.lea_precision_recall_fscore,
        metrics.muc_precision_recall_fscore,
        metrics.one_to_one_score,
        metrics.pairwise_precision_recall_fscore,
        metrics.variation_of_information_score,
    ],
    lambda functions: {f.__name__: f(FEW.y, RECORDS.y[:48]) for f in functions},
)
case(
    "placement",
    lambda: add(fit(clusterer(BASIC)).stream(), RECORDS.X[:6], [4, *[None] * 5]),
    partial(ask_fields, fields=["labels", "antecedents", "probabilities"]),
)
case(
    "precision_recall_fscore",
    lambda: metrics.muc_precision_recall_fscore([0, 0, 0, 1, 1], [0, 0, 1, 2, 2]),
    partial(ask_fields, fields=["precision", "recall", "fscore"]),
)
case(
    "word_score",
    lambda: metrics.WordScore(0.75, 0.5),
    partial(ask_fields, fields=["score", "coverage"]),
)


# Counts and vectors


def ask_counts(counts):
    return {
        "words": counts.words,
        "word_counts": counts.word_counts,
        "matrix": counts.matrix,
        "pmi": counts.pmi()[:2],
        "doubled": (counts + counts).matrix[:2],
    }


def ask_matrix(X):
    glove = SimplerGloVe(2, random_state=0).set_output(transform="pandas")
    return {
        "type": type(X).__name__,
        "words": X.words,
        "rows": X[:5],
        "counts": ask_counts(X.cooccurrence),
        "counts_of_some": X[2:6].cooccurrence.matrix,
        "index": glove.fit(X).transform(X[2:6]).index.tolist(),
    }


def ask_vectorizer(vectorizer, documents=NEW_TEXTS):
    return {
        "params": params(clone(vectorizer)),
        "vocabulary": vectorizer.vocabulary_,
        "word_counts": vectorizer.word_counts_,
        "names": vectorizer.get_feature_names_out(),
        "n_features_in": getattr(vectorizer, "n_features_in_", None),
        "transform": vectorizer.transform(documents),
        "count": vectorizer.count(documents).matrix,
    }


def ask_analyzer(analyzer):
    return {"tokens": [analyzer(document) for document in [*NEW_TEXTS, b"In bytes", ["a", "B"]]]}


def ask_vectors(words):
    return {
        "words": words.words,
        "vectors": words.vectors,
        "word_counts": words.word_counts,
        "row": words["wifi"],
        "pmi": words.pmi("cats", "mice"),
        "similarity": words.similarity("cats", "bonds", n_context=10),
        "most_similar": words.most_similar("cats", 3),
        "analogy": words.analogy("cats", "dogs", "stocks", 2),
        "importance": words.importance("disk"),
        "keywords": words.keywords(NEW_TEXTS[1], 2),
    }


def build_used_vectors():
    """Return vectors that have had reason to cache things."""
    words = fixed_vectors()
    ask_vectors(words)
    return words


def build_fasttext_vectors():
    """Return the vectors of a fastText model with `WORDS` and 30 buckets of n-grams."""
    n_words = len(WORDS)
    options = 4, 5, 5, 1, 5, 1, 2, 2, 30, 2, 4, 100, 1e-4
    parts = [
        struct.pack("<2i12id3i2q", 793712314, 12, *options, n_words, n_words, 0, 999, -1),
        *(word.encode() + struct.pack("<xqx", 40 - row) for row, word in enumerate(WORDS)),
        struct.pack("<x2q", n_words + 30, 4),
        np.random.RandomState(3).randn(n_words + 30, 4).astype("<f4").tobytes(),
        struct.pack("<x2q", n_words, 4) + bytes(16 * n_words),
    ]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.bin").write_bytes(b"".join(parts))
        return read_vectors(Path(folder, "model.bin"))


def build_adapted_pipeline():
    vectorizer = CooccurrenceVectorizer(phrases=True, ngram_range=(1, 2), min_df=3, max_df=0.9)
    init = fixed_vectors()
    glove = SimplerGloVe(
        init.vector_size, subwords=(2, 4), init=init, pooling="idf", random_state=0
    )
    return make_pipeline(vectorizer, glove).fit([*TEXTS, *(f"{word} New York" for word in WORDS)])


def ask_fasttext_vectors(words):
    return ask_vectors(words) | {"unknown": words[["kittens", "naïve", "手机"]]}


def ask_transformer(transformer):
    return {
        "params": params(transformer),
        "transform": transformer.transform(NEW_TEXTS),
        "clone": clone(transformer).fit(TEXTS).transform(NEW_TEXTS),
        "n_outputs": len(transformer.get_feature_names_out()),
    }


def glove_input(context):
    X = CooccurrenceVectorizer(window=3).fit_transform(TEXTS)
    if context == "precomputed":
        return X.cooccurrence.matrix
    return sparse.csr_matrix(X.toarray()) if context == "document" else X


def build_glove(context, options):
    return SimplerGloVe(3, context=context, random_state=0, **options).fit(glove_input(context))


def ask_glove(model):
    X = glove_input(model.context)
    answers = {
        "params": params(clone(model)),
        "words": model.word_vectors_.words,
        "components": model.components_,
        "fitted": [model.context_, model.l2_, model.n_iter_, model.n_features_in_],
        "loss_curve": model.loss_curve_,
        "names": model.get_feature_names_out(),
        "transform": model.transform(X[:4]),
        "score": model.score(X),
    }
    answers = plain(answers)
    model.set_params(warm_start=True, max_iter=2, tol=0).fit(X)
    return answers | {"warm_start": model.components_, "later_loss_curve": model.loss_curve_}


def build_pipeline():
    return make_pipeline(CooccurrenceVectorizer(), SimplerGloVe(3, random_state=0)).fit(TEXTS)


def ask_pipeline(pipeline):
    answers = plain({"transform": pipeline.transform(NEW_TEXTS), "score": pipeline.score(TEXTS)})
    pipeline.set_params(simplerglove__warm_start=True, simplerglove__max_iter=2)
    return answers | {"warm_start": pipeline.fit(TEXTS[20:] + NEW_TEXTS).transform(NEW_TEXTS)}


def ask_frame_output(pipeline):
    frame = pipeline.transform(pd.Series(NEW_TEXTS, index=list("wxyz")))
    return {"columns": list(frame), "index": list(frame.index), "values": frame.to_numpy()}


def ask_corpus(corpus):
    return {
        "files": [path.name for path in corpus.files],
        "options": [corpus.document, corpus.encoding, corpus.decode_error],
    }


TEXT_OPTIONS = {
    "default": {},
    "options": {"strip_accents": "unicode", "stop_words": ["today"], "lowercase": False},
    "pattern": {"token_pattern": r"[a-z]{4,}", "stop_words": "english", "max_features": 9},
    "tokenizer": {"tokenizer": split_on_commas, "vocabulary": ["disk", "full"]},
    "characters": {"analyzer": "char_wb", "window": "document", "min_count": 60},
}
for name, options in TEXT_OPTIONS.items():
    make = partial(CooccurrenceVectorizer, **options)
    case(f"vectorizer_{name}", lambda make=make: make().fit(TEXTS + NEW_TEXTS), ask_vectorizer)
    case(f"analyzer_{name}", lambda make=make: make().build_analyzer(), ask_analyzer)
case(
    "vectorizer_items",
    lambda: CooccurrenceVectorizer(window="document").fit(BASKETS),
    partial(ask_vectorizer, documents=BASKETS[:5]),
)
case(
    "vectorizer_unfitted",
    lambda: CooccurrenceVectorizer(window=2, weighting="harmonic", min_count=5),
    lambda vectorizer: ask_vectorizer(vectorizer.fit(TEXTS)),
)
for name, (context, options) in {
    "window": ("window", {}),
    "document": ("document", {"pooling": "idf"}),
    "precomputed": ("precomputed", {}),
    "adagrad": ("window", {"solver": "adagrad", "marginals": "words", "norm": None}),
}.items():
    case(f"glove_{name}", partial(build_glove, context, options), ask_glove)
case(
    "glove_unfitted",
    lambda: SimplerGloVe(2, max_iter=3, random_state=1),
    lambda model: ask_glove(model.fit(glove_input("window"))),
)
case("vectors_pipeline", build_pipeline, ask_pipeline)
case("set_output", lambda: build_pipeline().set_output(transform="pandas"), ask_frame_output)
case("word_vectors", build_used_vectors, ask_vectors)
case("word_vectors_fasttext", build_fasttext_vectors, ask_fasttext_vectors)
case(
    "subwords_phrases_init",
    build_adapted_pipeline,
    lambda pipeline: {
        "transform": pipeline.transform([*NEW_TEXTS, "stokcs rebooting 新しいiPhone"]),
        "unknown": pipeline[-1].word_vectors_[["mounted", "singal", "backup"]],
        "vocabulary": pipeline[0].vocabulary_,
        "own tokeniser": pipeline[-1].word_vectors_.as_transformer().transform(["New York mice"]),
    },
)
case(
    "corpus_column",
    lambda: TextCorpus(os.devnull, column="text"),
    lambda corpus: {"column": corpus.column},
)
case(
    "item_vectors",
    lambda: (
        make_pipeline(
            CooccurrenceVectorizer(window="document", weighting="size"),
            SimplerGloVe(3, random_state=0),
        )
        .fit([text.split() for text in TEXTS])[-1]
        .word_vectors_
    ),
    lambda items: {
        "recommend": items.recommend_many([["cats"], ["wifi", "disk"], []], 3),
        "pmi": items.pmi("cats", "dogs", unshrink=True),
    },
)
case(
    "hit_rate_scorer",
    lambda: metrics.make_hit_rate_scorer(3),
    lambda scorer: {"repr": repr(scorer)},
)
case("word_vectors_uncounted", partial(fixed_vectors, counted=False), ask_vectors)
case("transformer", lambda: fixed_vectors().as_transformer(), ask_transformer)
case(
    "transformer_options",
    lambda: fixed_vectors().as_transformer(
        vectorizer=CooccurrenceVectorizer(lowercase=False), pooling="sum", norm=None
    ),
    ask_transformer,
)
case("cooccurrence", lambda: glove_input("window").cooccurrence, ask_counts)
case(
    "cooccurrence_of_items",
    lambda: Cooccurrence([7, ("a", 1), "b"], [4, 3, 2], [[0, 2, 1], [2, 0, 0], [1, 0, 0]]),
    ask_counts,
)
case("document_matrix", lambda: CooccurrenceVectorizer().fit_transform(TEXTS[:12]), ask_matrix)
case(
    "document_matrix_of_series",
    lambda: CooccurrenceVectorizer(window=1).fit_transform(
        pd.Series(TEXTS[:12], index=[f"doc{k}" for k in range(12)])
    ),
    ask_matrix,
)
# A corpus keeps absolute paths, and this one belongs to no checkout.
case(
    "text_corpus",
    lambda: TextCorpus(os.devnull, document="file", encoding="latin-1", decode_error="replace"),
    ask_corpus,
)


# Objects that hold one another

SHORT_TEXTS = ["cats chase mice", "stocks fell today", "dogs chase cats", "stocks and bonds fell"]
ROWS = [
    {
        "speaker": f"user{k % 4}",
        "text": SHORT_TEXTS[k % 4],
        "time": 7.0 * k,
        "tags": [k % 2, 5],
        "code": 1000 + k % 2,
    }
    for k in range(16)
]


def every_feature(embedding):
    return [
        pairs.Auto(["text", "tags", "code"]),
        pairs.Latest("speaker"),
        pairs.Cross(pairs.Recency(), pairs.Same("speaker")),
        pairs.Item("speaker"),
        pairs.Antecedent("code"),
        pairs.Similarity("text", embedding),
        pairs.Function(gap_in_code, columns=["code"]),
        *pairs.chat_features(time="time"),
        *pairs.mention_features(),
    ]


def build_nested():
    embedding = make_pipeline(CooccurrenceVectorizer(), SimplerGloVe(3, random_state=0))
    X = embedding.fit(SHORT_TEXTS)[0].transform(SHORT_TEXTS)
    rules = {"window": 3, "candidates": [pairs.Same("code")], "cannot_link": [pairs.Same("time")]}
    model = clusterer(every_feature(embedding), hidden_units=1, **rules)
    stream = model.fit(ROWS[:12], ["pets", "money"] * 6).stream()
    stream.add(ROWS[:12], labels=[70, "money"] * 6)
    return {
        "embedding": embedding,
        "precomputed": SimplerGloVe(3, context="precomputed", random_state=0).fit(X.cooccurrence),
        "matrix": X,
        "counts": X.cooccurrence,
        "transformer": embedding[-1].word_vectors_.as_transformer(),
        "clusterer": model,
        "stream": stream,
    }


def ask_nested(objects):
    return {
        "embedding": objects["embedding"].transform(SHORT_TEXTS),
        "transformer": objects["transformer"].transform(SHORT_TEXTS),
        "counts": ask_counts(objects["counts"]),
        "matrix": ask_counts(objects["matrix"].cooccurrence),
        "score": objects["precomputed"].score(objects["counts"]),
        "links": objects["clusterer"].links(ROWS),
        "placed": objects["clusterer"].partial_fit(ROWS[12:]).labels_,
        "added": objects["stream"].add(ROWS[12:]),
        "cluster_names": objects["stream"].cluster_names,
    }


case("nested", build_nested, ask_nested)
case("short_counts", lambda: build_nested()["counts"], ask_counts)
case(
    "short_vectors",
    lambda: build_nested()["embedding"][-1].word_vectors_,
    lambda words: {"words": words.words, "vectors": words.vectors, "counts": words.word_counts},
)


# Cases from release 0.2.0 on: records with columns of every type, chat, and more vectors.

FIRST_NAMES = ["Ada", "Charles", "Grace", "Alan", "Edsger", "Zoë", "Niklaus"]
LAST_NAMES = ["Alder", "Birch", "Cedar", "Hazel", "Larch", "Maple", "Rowan", "Willow", "Yew"]


def make_people():
    """Return 60 rows on 24 people. The first 20 rows are on different people."""
    random = np.random.RandomState(4)
    rows = []
    for k in range(60):
        person = k if k < 20 else int(random.randint(24))
        name = f"{FIRST_NAMES[person % 7]} {LAST_NAMES[person % 9]}"
        rows.append(
            {
                "person": person,
                "name": name[:-1] if k % 4 == 3 else name,
                "street": f"{3 + 7 * person} {LAST_NAMES[person % 5]} {'Road' if k % 3 else 'Rd'}",
                "born": datetime(1950 + 2 * person, 1 + person % 12, 1 + 5 * person % 28),
                "code": 1000 + 377 * person,
                "amount": 950.25 + 83.5 * person + (k % 5 == 0),
                "shop": 0 if k < 20 else 1 + k % 2,
            }
        )
    return pd.DataFrame(rows)


PEOPLE = make_people()
BORN, CODE, AMOUNT = PEOPLE["born"], PEOPLE["code"], PEOPLE["amount"]
IS_GIVEN = PEOPLE.index % 7 != 6


def people(**columns):
    return PEOPLE[["name", "street"]].assign(**columns)


TABLES = {
    "day_first": people(born=BORN.dt.strftime("%d/%m/%Y")),
    "month_first": people(born=BORN.dt.strftime("%m/%d/%Y")),
    "text_dates": people(
        iso=BORN.dt.strftime("%Y-%m-%d"),
        moment=BORN.dt.strftime("%d.%m.%Y 09:30"),
        digits=BORN.dt.strftime("%Y%m%d"),
        short_year=BORN.dt.strftime("%d/%m/%y"),
        either_order=BORN.dt.strftime("03/%m/%Y"),
        month_name=BORN.dt.strftime("%d %b %Y").where(IS_GIVEN, "N/A"),
    ),
    "typed_dates": people(
        moment=BORN.where(IS_GIVEN),
        day=BORN.dt.date,
        zoned=BORN.dt.tz_localize("UTC"),
        digits=BORN.dt.strftime("%Y%m%d").astype(int),
    ),
    "text_numbers": people(
        padded=CODE.map("{:06}".format),
        bare=CODE.astype(str).where(IS_GIVEN, ""),
        sort_code=CODE.map(lambda code: f"{code % 89 + 10}-{code % 83 + 10}-{code % 79 + 10}"),
        grouped=AMOUNT.map("{:,.2f}".format),
        shortest=AMOUNT.map(repr),
        flag=(CODE % 2).map(["false", "true"].__getitem__),
    ),
    "typed_numbers": people(
        code=CODE,
        long_code=CODE * 10**14 + 1,
        with_gaps=CODE.where(IS_GIVEN),
        nullable=CODE.astype("Int64").where(IS_GIVEN),
        amount=AMOUNT.astype(np.float32),
        decimal=AMOUNT.map(Decimal),
        flag=CODE % 2 == 1,
    ),
    "numeric_source": people(shop=PEOPLE["shop"]),
    "text_source": people(shop=PEOPLE["shop"].map(["web", "007", "7"].__getitem__)),
    "array": people(born=BORN.dt.strftime("%m/%d/%Y")).to_numpy(object),
}


def fit_table(X):
    source = "shop" if "shop" in getattr(X, "columns", ()) else None
    ids = ["own", 90, *[None] * 38]
    return sklearn_sglove.RecordLinker(source_column=source).fit(X[:40], ids, [(2, 3, False)])


def fit_fields(X):
    """Fit the record features and the generic ones that read cells, on known ids."""
    columns = list(X)[2:]
    features = [pairs.Fields(), pairs.Auto(columns), *map(pairs.Same, columns)]
    model = clusterer(features, candidates=[pairs.Nearest(k=5), pairs.Same(columns[0])])
    return model.fit(X[:40], PEOPLE["person"][:40])


def ask_table(model, X):
    answers = {
        "params": params(model),
        "names": model.pair_feature_names_,
        "coef": model.coef_,
        "intercept": model.intercept_,
        "labels": model.labels_,
        "confidence": getattr(model, "confidence_", None),
        "cluster_names": model.cluster_names_,
        "predict_old_rows": model.predict(X[:40]),
        "predict": model.predict(X[40:]),
        "cluster": model.cluster(X[30:]),
    }
    return plain(answers) | {"later": model.partial_fit(X[40:]).labels_}


def build_table_stream(X):
    stream = fit_table(X).stream(first_label=100)
    stream.add(X[:4], labels=[7, 8, "a", ("b", 2)])
    stream.add(X[4:40])
    stream.merge(7, 8)
    stream.merge("a", int(stream.labels[9]))
    stream.relabel([25])
    stream.relabel([26], "moved")
    stream.remove([3, 6, 39])
    return stream


def ask_table_stream(stream, X):
    answers = {
        "n_rows": stream.n_rows,
        "labels": stream.labels,
        "cluster_names": stream.cluster_names,
        "peek_at_old_rows": stream.peek(X[:40]),
        "match": stream.match(X[40:46], topn=1),
        "explain": stream.explain(X[10:11], 10),
        "suggestions": stream.suggest_merges(),
    }
    return plain(answers) | {
        "retired": stream.add(X[1:2], labels=[8]),
        "add": stream.add(X[40:]),
    }


for name, X in TABLES.items():
    case(f"table_{name}", partial(fit_table, X), partial(ask_table, X=X))
    case(f"table_stream_{name}", partial(build_table_stream, X), partial(ask_table_stream, X=X))
for name in "month_first", "text_dates", "text_numbers", "typed_numbers":
    case(f"fields_{name}", partial(fit_fields, TABLES[name]), partial(ask_table, X=TABLES[name]))
case(
    "linker_after_partial_fit",
    lambda: fit_table(TABLES["day_first"]).partial_fit(TABLES["day_first"][50:], [90, None] * 5),
    partial(ask_table, X=TABLES["day_first"]),
)
case(
    "linker_rules",
    lambda: sklearn_sglove.RecordLinker(
        columns=["name", "street"],
        candidates=[pairs.Same("code"), pairs.Nearest("name", 3, source_column="shop")],
        cannot_link=[pairs.Same("shop")],
        threshold=0.6,
    ).fit(PEOPLE[:40]),
    partial(ask_table, X=PEOPLE),
)
case(
    "linker_unfitted",
    lambda: sklearn_sglove.RecordLinker(columns=["name", "code"], source_column="shop"),
    lambda linker: {"params": params(linker), "columns": linker.columns},
)
case(
    "clusterer_known_pairs",
    lambda: clusterer(BASIC).fit(RECORDS.X[:24], known_pairs=[(0, 2, True), (1, 2, False)]),
    lambda model: plain({"questions": model.questions(3)}) | ask_clusterer(model),
)

MESSAGES = [{key: row[key] for key in ("speaker", "text", "time")} for row in RECORDS.X]


def ask_chat_model(model):
    answers = {
        "names": model.pair_feature_names_,
        "coef": model.coef_,
        "hidden_output_coef": model.hidden_output_coef_,
        "cluster": model.cluster(MESSAGES[:30]),
        "links": model.links(MESSAGES[:8]),
    }
    return plain(answers) | {"learned": model.partial_fit(MESSAGES[60:80], RECORDS.y[60:80]).coef_}


def build_chat_stream():
    stream = sklearn_sglove.load_chat_model().stream()
    stream.add(MESSAGES[:2], labels=["ticket", 40])
    stream.add(MESSAGES[2:60])
    stream.merge("ticket", 40)
    stream.remove([57])
    return stream


case("chat_model", lambda: sklearn_sglove.load_chat_model(), ask_chat_model)
case(
    "chat_model_taught",
    lambda: sklearn_sglove.load_chat_model().partial_fit(MESSAGES[:40], RECORDS.y[:40]),
    ask_chat_model,
)
case(
    "chat_model_stream",
    build_chat_stream,
    lambda stream: (
        plain({"labels": stream.labels, "cluster_names": stream.cluster_names})
        | {"add": stream.add(MESSAGES[60:80], return_links=True)}
    ),
)
case(
    "stream_plain_features",
    partial(
        build_stream,
        [
            f
            for name in FEATURES
            if name not in ("function", "similarity_tfidf", "similarity_vectors")
            for f in FEATURES[name]
        ],
        RECORDS,
        30,
        [],
        {},
    ),
    partial(ask_stream, data=RECORDS, ids=[]),
)
stream_case("stream_mentions_text_only", 24, pairs.mention_features(), MENTIONS)

PARTS = ["datasets", "io", "linking", "metrics", "pairs", "plot"]


def ask_spelled(words):
    return ask_vectors(words) | {
        "unknown": words[["mounted", "singal"]],
        "transform": words.as_transformer().transform(["New York mice", "stokcs rebooting"]),
    }


def ask_items(items):
    return {
        "words": items.words,
        "vectors": items.vectors,
        "recommend": items.recommend_many([[0], [1, 11], []], 3),
    }


def build_subwords():
    model = SimplerGloVe(3, subwords=(2, 4), random_state=0)
    return model.fit(CooccurrenceVectorizer().fit_transform(TEXTS)).word_vectors_


def build_items():
    X = CooccurrenceVectorizer(window="document").fit_transform(BASKETS)
    return SimplerGloVe(2, random_state=0).fit(X).word_vectors_


case("vectors_subwords", build_subwords, ask_spelled)
case("vectors_adapted", lambda: build_adapted_pipeline()[-1].word_vectors_, ask_spelled)
case("vectors_of_numbered_items", build_items, ask_items)
case(
    "glove_adapted",
    lambda: build_adapted_pipeline()[-1],
    lambda model: {"components": model.components_, "init": model.init.vectors},
)
case(
    "vectorizer_phrases",
    lambda: build_adapted_pipeline()[0],
    partial(ask_vectorizer, documents=["mice in New York", *NEW_TEXTS]),
)
case(
    "analyzer_phrases",
    lambda: build_adapted_pipeline()[0].build_analyzer(),
    lambda analyzer: {"tokens": analyzer("Mice in New York")},
)
case(
    "document_matrix_unknown_words",
    lambda: CooccurrenceVectorizer().fit(TEXTS[:12]).transform([*NEW_TEXTS, *TEXTS[:8]]),
    ask_matrix,
)
case(
    "gensim_vectors",
    lambda: [build_items().to_gensim()],
    lambda keyed: {"keys": keyed[0].index_to_key, "by_id": keyed[0][11]},
)
case(
    "public_names",
    lambda: [
        getattr(part, name)
        for part in (sklearn_sglove, *(getattr(sklearn_sglove, name) for name in PARTS))
        for name in part.__all__
        if callable(getattr(part, name))
    ],
    lambda found: {
        "names": [each.__name__ for each in found],
        "are public": all(
            any(
                getattr(getattr(sklearn_sglove, name, sklearn_sglove), each.__name__, None) is each
                for name in ["", *PARTS]
            )
            for each in found
        ),
    },
)


# Cases from release 0.3.0 on

LOG = [
    line.format(k * 37 % 101)
    for k in range(20)
    for line in ("job {} ran out of memory", "user {} has logged in", "the disk {} is nearly full")
]
POINTS = np.random.RandomState(0).normal(size=(90, 8)) + 9 * np.eye(8)[np.arange(90) % 3]


def build_document_array():
    with config_context(sparse_interface="sparray"):
        return CooccurrenceVectorizer().fit_transform(TEXTS[:12])


def ask_unlabelled(model, later):
    answers = plain({"labels": model.labels_, "predict": model.predict(later)})
    return answers | {"later": model.partial_fit(later).labels_}


case("document_array", build_document_array, ask_matrix)
case(
    "unlabelled_texts",
    lambda: LeftLinkClusterer().partial_fit(LOG[:15]),
    partial(ask_unlabelled, later=LOG[15:]),
)
case(
    "unlabelled_nearest_vectors",
    lambda: LeftLinkClusterer(candidates=[pairs.Nearest(k=5)]).partial_fit(POINTS[:60]),
    partial(ask_unlabelled, later=POINTS[60:]),
)
