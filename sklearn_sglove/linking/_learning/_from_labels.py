"""Passes of stochastic steps over the labelled rows of some documents."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
from tqdm.auto import tqdm

from sklearn_sglove._runtime import in_waves
from sklearn_sglove._storage import Array, Stored, require, stored
from sklearn_sglove.linking._answers import Answers
from sklearn_sglove.linking._candidates import Batch, Reach
from sklearn_sglove.linking._engine import Engine
from sklearn_sglove.linking._learning._small_fits import MAX_ROWS, corrected
from sklearn_sglove.linking._learning._steps import adagrad_steps
from sklearn_sglove.linking._link_model import UNIT_BLOCK, LinkModel
from sklearn_sglove.linking._state._document import Document

# Features are kept between passes up to this size. The rest are made again in each pass.
CACHE_BYTES = 2**29
_HIDDEN_START_SCALE = 0.1


class Settings(NamedTuple):
    """The loss's parameters and the length of a step, in the order that the kernel takes them."""

    gamma: float
    margin: float
    l2: float
    learning_rate: float


@stored("Training")
@dataclass(frozen=True, eq=False)
class Training(Stored):
    """What learning needs, beside the weights, in order to go on from where it stopped."""

    squares: np.ndarray
    layer_squares: np.ndarray
    n_units: int
    seed: int
    n_passes: int

    _fields: ClassVar[dict[str, Any]] = {
        "squares": Array(np.float64, None),
        "layer_squares": Array(np.float32, None, None),
        **dict.fromkeys(["n_units", "seed", "n_passes"], int),
    }

    def check(self, model: LinkModel) -> None:
        """Refuse a model that these sums of squared gradients do not belong to."""
        shapes = self.squares.shape, self.layer_squares.shape
        require(
            shapes == (model.weights.shape, model.layer.shape), "the weights have changed shape"
        )


def start_learning(
    n_outputs: int, n_units: int, init: str, random_state: np.random.RandomState
) -> tuple[LinkModel, Training]:
    """Return the state before the first step."""
    seed = int(random_state.randint(np.iinfo(np.int32).max))
    weights = np.zeros(n_outputs + 1)
    if init == "random":
        weights[:-1] = random_state.standard_normal(n_outputs)
    layer = np.zeros((n_outputs + 1, -(-n_units // UNIT_BLOCK) * UNIT_BLOCK), np.float32)
    layer[:, :n_units] = random_state.normal(0, _HIDDEN_START_SCALE, (len(layer), n_units))
    training = Training(np.zeros_like(weights), np.zeros_like(layer), int(n_units), seed, 0)
    return LinkModel(weights, layer), training


class _Task(NamedTuple):
    document: Document
    reach: Reach
    items: np.ndarray
    item_weight: float
    answers: Answers | None = None


class _Examples(NamedTuple):
    values: np.ndarray
    gold: np.ndarray
    offsets: np.ndarray


def learn(
    documents: Sequence[Document],
    start: int,
    engine: Engine,
    model: LinkModel,
    training: Training,
    settings: Settings,
    *,
    n_passes: int,
    n_jobs: int | None,
    verbose: int,
    answers: Sequence[Answers],
    average: bool,
    distance: Callable[[], np.ndarray] | None = None,
) -> tuple[LinkModel, Training, list[float]]:
    """Learn from the labelled rows from position `start` on, of which there is at least one.

    Returns the new model and state, and for each pass the mean loss before its steps. A small fit
    of several passes from the start is then `corrected`, for which `distance` may give the weights
    of a fit without labels. `answers` has an entry for each document. With `average`, the result is
    the mean of the weights after each batch, in which the k-th counts k times.
    """
    training.check(model)
    rng = np.random.default_rng([training.seed, training.n_passes])
    before = model.weights, training.squares, model.layer, training.layer_squares
    weights, squares, layer, layer_squares = map(np.array, before)
    arrays = weights, squares, layer, layer_squares
    tasks = _plan(documents, answers, start, engine, rng)
    n_items = sum(len(task.items) for task in tasks)
    cache: dict[int, _Examples] = {}
    room = CACHE_BYTES if n_passes > 1 else 0
    losses = []
    means, n_batches = (weights.copy(), layer.copy()), 0

    def fetch(index: int) -> _Examples:
        return cache[index] if index in cache else _make_examples(tasks[index], engine)

    with tqdm(total=n_passes * n_items, unit="row", disable=not verbose) as bar:
        for _ in range(n_passes):
            loss = 0.0
            shuffled = rng.permutation(len(tasks)).tolist()
            for index, examples in zip(shuffled, in_waves(fetch, shuffled, n_jobs), strict=True):
                task = tasks[index]
                order = rng.permutation(len(task.items))
                loss += adagrad_steps(*examples, order, task.item_weight, *arrays, *settings)
                n_batches += 1
                if average:
                    for mean, latest in zip(means, (weights, layer), strict=True):
                        mean += (latest - mean) * (2 / (n_batches + 1))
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
    model = LinkModel(*means) if average else LinkModel(weights, layer)
    if training.n_passes == 0 and n_passes > 1 and n_items <= MAX_ROWS:

        def again() -> Iterator[_Examples]:
            return in_waves(fetch, list(range(len(tasks))), n_jobs)

        clusters = [document.clusters for document in documents]
        sizes = [np.unique(each.labels[each.given], return_counts=True)[1] for each in clusters]
        model = corrected(model, again, np.concatenate(sizes), distance)
    done = training.n_passes + int(n_passes)
    training = replace(training, squares=squares, layer_squares=layer_squares, n_passes=done)
    return model, training, losses


def _plan(
    documents: Sequence[Document],
    answers: Sequence[Answers],
    start: int,
    engine: Engine,
    rng: np.random.Generator,
) -> list[_Task]:
    """Deal each document's labelled rows into batches at random."""
    labelled = [
        (document, start + np.flatnonzero(document.clusters.given[start - document.first :]), own)
        for document, own in zip(documents, answers, strict=True)
    ]
    labelled = [(document, items, own) for document, items, own in labelled if len(items)]
    mean_length = np.mean([len(items) for _, items, _ in labelled])
    tasks = []
    for document, items, own in labelled:
        # The weight makes every document count the same, and is 1 on average.
        reach, weight = engine.reach(document), float(mean_length / len(items))
        runs = reach.split(rng.permutation(items))
        tasks += [_Task(document, reach, np.sort(run), weight, own) for run in runs]
    return tasks


def _make_examples(task: _Task, engine: Engine) -> _Examples:
    batch, clusters, first = task.reach.batch(task.items), task.document.clusters, task.reach.first
    given = clusters.given[batch.antecedents - first]
    items = batch.pair_items()
    gold = clusters.labels[items - first] == clusters.labels[batch.antecedents - first]
    kept = given
    if task.answers is not None and len(task.answers.same):
        same, different = (_among(batch, *task.answers.where(side)) for side in (True, False))
        kept, gold = given | same | different, gold | same
        if engine.features.links_replies:
            # Beside a reply, the thread's other rows are neither right nor wrong.
            kept &= same | ~(gold & np.isin(items, items[same]))
    if not kept.all():
        batch, items, gold = batch.keep(kept), items[kept], gold[kept]
    return _Examples(
        task.document.rows.compare(items, batch.antecedents, engine.features), gold, batch.offsets
    )


def _among(batch: Batch, later: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """Tell which pairs of a batch are among some others."""
    own = np.isin(later, batch.items)
    span = int(batch.items[-1])
    keys = batch.pair_items() * span + batch.antecedents
    return np.isin(keys, later[own] * span + earlier[own])


def labelled_pairs(
    engine: Engine, document: Document, start: int, n_jobs: int | None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield batches of the pairs of labelled rows from `start` on: features, and which match."""
    items = start + np.flatnonzero(document.clusters.given[start - document.first :])
    reach = engine.reach(document)
    tasks = [_Task(document, reach, run, 1.0) for run in reach.split(items)]
    for examples in in_waves(lambda task: _make_examples(task, engine), tasks, n_jobs):
        yield examples.values, examples.gold
