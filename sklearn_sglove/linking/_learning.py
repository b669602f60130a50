"""Passes of stochastic steps over the labelled rows of some documents."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from tqdm.auto import tqdm

from sklearn_sglove._runtime import Threads
from sklearn_sglove.linking._batches import pairs_per_batch
from sklearn_sglove.linking._document import Document
from sklearn_sglove.linking._model import UNIT_BLOCK, adagrad_steps

# Features are kept between passes up to this size. The rest are made again in each pass.
CACHE_BYTES = 2**29
_HIDDEN_START_SCALE = 0.1


class Settings(NamedTuple):
    """The loss's parameters and the length of a step, in the order that the kernel takes them."""

    gamma: float
    margin: float
    l2: float
    learning_rate: float


class Progress(NamedTuple):
    """All that learning needs in order to go on from where it stopped."""

    weights: np.ndarray
    squares: np.ndarray
    layer: np.ndarray
    layer_squares: np.ndarray
    n_units: int
    seed: int
    n_passes: int

    @classmethod
    def start(
        cls, n_outputs: int, n_units: int, init: str, random_state: np.random.RandomState
    ) -> "Progress":
        """Return the state before the first step. The intercept is the last weight."""
        seed = int(random_state.randint(np.iinfo(np.int32).max))
        weights = np.zeros(n_outputs + 1)
        if init == "random":
            weights[:-1] = random_state.standard_normal(n_outputs)
        layer = np.zeros((n_outputs + 1, -(-n_units // UNIT_BLOCK) * UNIT_BLOCK), np.float32)
        layer[:, :n_units] = random_state.normal(0, _HIDDEN_START_SCALE, (len(layer), n_units))
        return cls(weights, np.zeros_like(weights), layer, np.zeros_like(layer), n_units, seed, 0)


class _Task(NamedTuple):
    document: Document
    items: np.ndarray
    item_weight: float


class _Examples(NamedTuple):
    values: np.ndarray
    gold: np.ndarray
    offsets: np.ndarray


def learn(
    documents: Sequence[Document],
    start: int,
    progress: Progress,
    settings: Settings,
    *,
    window: int | None,
    n_passes: int,
    n_jobs: int | None,
    verbose: int,
) -> tuple[Progress, list[float]]:
    """Learn from the labelled rows from position `start` on, of which there is at least one.

    Returns the new progress, and for each pass the mean loss that its steps met.
    """
    rng = np.random.default_rng([progress.seed, progress.n_passes])
    weights, squares, layer, layer_squares = map(np.array, progress[:4])
    arrays = weights, squares, layer, layer_squares
    tasks = _plan(documents, start, window, rng)
    n_items = sum(len(task.items) for task in tasks)
    cache: dict[int, _Examples] = {}
    room = CACHE_BYTES if n_passes > 1 else 0
    losses = []

    def fetch(index: int) -> _Examples:
        return cache[index] if index in cache else _make_examples(tasks[index], window)

    with (
        Threads(n_jobs if len(tasks) > 1 else 1) as threads,
        tqdm(total=n_passes * n_items, unit="row", disable=not verbose) as bar,
    ):
        step = 4 * threads.count
        for _ in range(n_passes):
            loss = 0.0
            shuffled = rng.permutation(len(tasks)).tolist()
            for at in range(0, len(tasks), step):
                wave = shuffled[at : at + step]
                for index, examples in zip(wave, threads.map(fetch, wave), strict=True):
                    task = tasks[index]
                    order = rng.permutation(len(task.items))
                    loss += adagrad_steps(*examples, order, task.item_weight, *arrays, *settings)
                    size = sum(array.nbytes for array in examples)
                    if index not in cache and size <= room:
                        cache[index] = examples
                        room -= size
                    bar.update(len(order))
            if not (np.isfinite(loss) and all(np.isfinite(array).all() for array in arrays)):
                raise ValueError(
                    "Learning overflowed. Lower `learning_rate`, or scale the pair features down."
                )
            losses.append(float(loss / n_items))
            bar.set_postfix(loss=f"{losses[-1]:.4f}")
    done = progress.n_passes + n_passes
    return Progress(
        weights, squares, layer, layer_squares, progress.n_units, progress.seed, done
    ), losses


def _plan(
    documents: Sequence[Document], start: int, window: int | None, rng: np.random.Generator
) -> list[_Task]:
    """Deal each document's labelled rows into batches at random."""
    labelled = [
        (document, start + np.flatnonzero(document.given[start - document.first :]))
        for document in documents
    ]
    labelled = [(document, items) for document, items in labelled if len(items)]
    mean_length = np.mean([len(items) for _, items in labelled])
    max_pairs = pairs_per_batch(documents[0].features.n_outputs)
    # The weight makes every document count the same, and is 1 on average.
    return [
        _Task(document, np.sort(run), float(mean_length / len(items)))
        for document, items in labelled
        for run in document.reach(window).split(rng.permutation(items), max_pairs)
    ]


def _make_examples(task: _Task, window: int | None) -> _Examples:
    document = task.document
    batch = document.reach(window).batch(task.items)
    given = document.given[batch.antecedents - document.first]
    if not given.all():
        batch = batch.keep(given)
    items = batch.pair_items()
    values = document.features.compute(document.rows, items, batch.antecedents)
    labels = document.labels
    gold = labels[items - document.first] == labels[batch.antecedents - document.first]
    return _Examples(values, gold, batch.offsets)
