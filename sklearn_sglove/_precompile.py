"""Compile every kernel ahead of its first use, by doing each job once on made-up data.

A kernel is compiled for the types of its arguments, and an array from a file that is mapped into
memory has another type than a new one. So each job is also done on what it has stored.
"""

import pickle
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import joblib
import numpy as np

from sklearn_sglove import io, metrics, pairs
from sklearn_sglove._runtime import cache_folder, thread_count
from sklearn_sglove.cooccurrence import CooccurrenceVectorizer
from sklearn_sglove.embedding import SimplerGloVe, WordVectors
from sklearn_sglove.linking import (
    LeftLinkClusterer,
    RecordLinker,
    load_chat_model,
)


def precompile(n_jobs: int | None = None) -> Path:
    """Compile every kernel into the cache on disk, so that no later process has to.

    Call it while a container image is built. The cache is read also where it cannot be written.
    See :doc:`/serving`.

    Parameters
    ----------
    n_jobs : int, default=None
        The number of processes. None means all cores.

    Returns
    -------
    pathlib.Path
        The folder of the cache.
    """
    if (folder := cache_folder()) is None:
        raise OSError("No folder for the cache can be written. Set NUMBA_CACHE_DIR to one.")
    # In processes of their own, which have not yet compiled anything without storing it.
    parallel = joblib.Parallel(min(thread_count(n_jobs), len(JOBS)), backend="loky", batch_size=1)
    parallel(joblib.delayed(run_job)(job) for job in JOBS)
    return folder


# A pickle names it by its public path.
precompile.__module__ = "sklearn_sglove"


def run_job(job: Callable[[Path], None]) -> None:
    """Do one of `JOBS` in a temporary folder."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        job(Path(folder))


def _with_copies(value: Any, folder: Path) -> Iterator[Any]:
    """Yield an object, and then the copies that each way of storing it gives."""
    yield value
    yield pickle.loads(pickle.dumps(value))
    path = folder / str(len(list(folder.iterdir())))
    value.save(path)
    yield type(value).load(path)
    joblib.dump(value, path.with_suffix(".joblib"))
    yield joblib.load(path.with_suffix(".joblib"), mmap_mode="r")


def _texts(n: int, n_words: int = 8) -> list[str]:
    letters = np.random.default_rng(0).choice(list("abcde"), (n, n_words, 3))
    return [" ".join(map("".join, text)) for text in letters]


def _rows(n: int) -> list[dict[str, Any]]:
    """Return `n` rows, in which each thing has two."""
    return [
        {"name": name + "s" * k, "kind": name[0], "size": 0.5 * (number + k), "day": number % 9}
        for number, name in enumerate(_texts(n // 2, 3))
        for k in range(2)
    ]


def _text(folder: Path) -> None:
    texts = [*_texts(40), "new york é"] * 2
    CooccurrenceVectorizer().fit_transform(texts)
    X = CooccurrenceVectorizer(phrases=True, ngram_range=(1, 2), min_df=2).fit_transform(texts)
    CooccurrenceVectorizer(window="document", weighting="size").fit_transform(texts).cooccurrence  # noqa: B018
    for solver in "als", "adagrad":
        model = SimplerGloVe(8, subwords=(2, 3), solver=solver, max_iter=1).fit(X)
    model.score(X)
    for copy in _with_copies(X.cooccurrence, folder):
        SimplerGloVe(8, max_iter=1).fit(copy)
    model.word_vectors_.save(folder / "words")
    copies = (copy.word_vectors_ for copy in _with_copies(model, folder))
    for words in *copies, WordVectors.load(folder / "words", mmap=True):
        words.most_similar("abcd"), words.neighbors(), words.as_transformer().transform(["abcd é"])
    # Only a search for many words keeps heaps.
    WordVectors(range(3000), np.random.default_rng(0).normal(size=(3000, 8))).neighbors()
    counts = X.cooccurrence.matrix
    SimplerGloVe(8, context="precomputed", max_iter=1).fit(counts).transform(counts)
    io.FastTextSubwords(np.ones((9, 8), np.float32), 2, 3).vectors(["abc"])


def _large_fit(folder: Path) -> None:
    # Just over a million pairs.
    counts = CooccurrenceVectorizer(window=1500).fit_transform([range(1500)]).cooccurrence
    for copy in _with_copies(counts, folder):
        for n_components in 8, 100:
            SimplerGloVe(n_components, max_iter=1).fit(copy)


def _use(model: Any, rows: Any, folder: Path) -> None:
    """Call what a fitted clusterer and its stream offer."""
    for copy in _with_copies(model, folder):
        copy.cluster(rows), copy.links(rows), copy.explain(rows, 1, 0)
        stream = copy.stream()
        stream.add(rows[:1]), stream.add(rows[1:2]), stream.add(rows[2:])
    for copy in _with_copies(stream, folder):
        copy.peek(rows[:2]), copy.match(rows[:2]), copy.add(rows[:2])
        copy.remove([0]), copy.add(rows[:1])


def _records(folder: Path) -> None:
    rows = _rows(120)
    model = RecordLinker(cannot_link=[pairs.Different("kind")]).fit(rows)
    model.matches(), model.matches(rows[:3], topn=1), model.questions(), model.predict(rows[:3])
    _use(model, rows, folder)
    model = RecordLinker().fit(rows, np.arange(len(rows)) // 2)
    metrics.pairwise_precision_recall_fscore(model.labels_, model.labels_)


def _chat_and_mentions(folder: Path) -> None:
    messages = [{"speaker": text[0], "text": text, "time": k} for k, text in enumerate(_texts(20))]
    _use(load_chat_model(), messages, folder)
    texts = "Ann Lee", "her brother", "she", "him", "Ann"
    mentions = [{"text": text} for text in texts]
    model = LeftLinkClusterer(pair_features=[*pairs.mention_features(), pairs.Latest("text")])
    _use(model.fit(mentions, [0, 1, 0, 1, 0]), mentions, folder)


def _clustering(folder: Path) -> None:
    rows, labels = _rows(60), np.arange(60) // 2
    features = [pairs.Auto(), pairs.Gap("size"), pairs.Item("size"), pairs.Overlap("name")]
    candidates = [pairs.Same("kind"), pairs.Nearest("name")]
    hidden = LeftLinkClusterer(pair_features=features, candidates=candidates, hidden_units=8)
    for model in LeftLinkClusterer(), hidden:
        _use(model.set_params(max_iter=1).fit(rows, labels), rows, folder)
    vectors = np.random.default_rng(0).normal(size=(60, 20))
    for X in rows, vectors, _texts(60):
        _use(LeftLinkClusterer().fit(X), X, folder)
    _use(LeftLinkClusterer(candidates=[pairs.Nearest()]).fit(vectors, labels), vectors, folder)
    metrics.ceaf_e_precision_recall_fscore(labels, labels // 2)


# The slowest come first.
JOBS = _records, _clustering, _text, _chat_and_mentions, _large_fit
