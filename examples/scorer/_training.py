"""Train the network with PyTorch.

The package's own kernels go through a task as a fit would, with the weights as they stand. That
gives each round's summary and the links around each pair. The gradient is then taken with those
held fixed, on a sample of the pairs that are wrong or in doubt.
"""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
from _tasks import STEPS
from scipy.special import expit
from torch import nn, relu

from sklearn_sglove.pairs._records._scorer import _network as shapes
from sklearn_sglove.pairs._records._scorer._alignment import CELL_INPUTS
from sklearn_sglove.pairs._records._scorer._graph import (
    IMPLAUSIBLE,
    N_GRAPH_INPUTS,
    N_PASSES,
    LinkGraph,
)
from sklearn_sglove.pairs._records._scorer._summary import N_ROUNDS, adapt

PAIRS_PER_LESSON, LESSONS_PER_STEP, LESSONS_HELD = 80, 32, 4000
# Of four lessons from a task, one is of an early round.
LESSONS, LESSONS_OF_RARE, USES_OF_A_LESSON = 12, 4, 2.3
HOPELESS, THINNING = IMPLAUSIBLE - 1, 10
LAG = shapes.ROW_INPUTS.index("least_lag")
MISSING, ONE_SIDED = CELL_INPUTS.index("missing"), CELL_INPUTS.index("one_sided")


class Lesson(NamedTuple):
    """Some pairs of a task under one round's summary, and what each counts in the loss."""

    columns: np.ndarray
    table: np.ndarray
    cells: np.ndarray
    rows: np.ndarray
    around: np.ndarray
    is_match: np.ndarray
    weights: np.ndarray
    is_live: np.ndarray


class TorchNetwork(nn.Module):
    """The same function as `AdaptedNetwork`, for several lessons at once."""

    def __init__(self, network=None):
        super().__init__()
        self.layers = nn.ModuleDict({k: nn.Linear(*shape) for k, shape in shapes.LAYERS.items()})
        for name, layer in self.layers.items() if network else ():
            layer.weight.data = torch.tensor(network[name][:-1].T).contiguous()
            layer.bias.data = torch.tensor(network[name][-1])

    def export(self):
        layers = {k: torch.vstack([v.weight.T, v.bias]) for k, v in self.layers.items()}
        return shapes.Network({k: v.detach().half().numpy() for k, v in layers.items()})

    def forward(self, lessons):
        """Return the log-odds: by the columns' evidence, at first look, and after each pass."""
        layer, sizes = self.layers, [len(lesson.columns) for lesson in lessons]
        owners = torch.repeat_interleave(torch.tensor(sizes))

        def gather(name, join=np.stack):
            return torch.from_numpy(join([getattr(lesson, name) for lesson in lessons]))

        def add_up(values):
            return values.new_zeros(len(sizes), *values.shape[1:]).index_add(0, owners, values)

        def highest(values):
            return torch.stack([each.amax(0) for each in values.split(sizes)])

        statistics = gather("table")
        columns = relu(layer["column"](gather("columns", np.concatenate)))
        pooled = [add_up(columns) / torch.tensor(sizes)[:, None], highest(columns), statistics]
        table = relu(layer["table"](torch.hstack(pooled)))
        changes = layer["to_cells"](
            relu(layer["column_in_table"](torch.hstack([columns, table[owners]])))
        )
        widths = [shapes.N_CELL_UNITS] * 2 + [shapes.N_POOLED] * 2
        gains, shifts, gates, readouts = changes[:, None].split(widths, dim=2)

        cells = gather("cells", np.concatenate) / STEPS
        is_there = 1 - cells[:, :, MISSING]
        first, second = layer["cell1"], layer["cell2"]
        units = relu(
            torch.baddbmm(first.bias * (1 + gains) + shifts, cells, first.weight.T * (1 + gains))
        )
        gates = gates.sigmoid()
        units = relu(torch.baddbmm(second.bias * gates, units, second.weight.T * gates))
        units = units * (is_there + cells[:, :, ONE_SIDED])[:, :, None]
        evidence = add_up(torch.bmm(units, readouts.transpose(1, 2)) * is_there[:, :, None])

        shifts = layer["to_pairs"](torch.hstack([table, statistics]))[:, None]
        shifts = shifts.split([shapes.N_PAIR_UNITS, *[shapes.N_GRAPH_UNITS] * N_PASSES, 16], dim=2)
        inputs = torch.cat([add_up(units) / 2, highest(units), evidence, gather("rows")], dim=2)
        messages = layer["pair3"](relu(layer["pair2"](relu(layer["pair1"](inputs) + shifts[0]))))
        messages = torch.cat([messages[:, :, :1] + evidence, messages[:, :, 1:]], dim=2)
        outputs, around = [evidence + shifts[-1][:, :, :1], messages[:, :, :1]], gather("around")
        for k in range(N_PASSES):
            inputs = torch.cat([messages, around[:, k]], dim=2)
            units = relu(layer[f"pass{k}_2"](relu(layer[f"pass{k}_1"](inputs) + shifts[k + 1])))
            outputs.append(messages[:, :, :1] + layer[f"pass{k}_3"](units)[:, :, :1])
        return 4 * torch.stack(outputs)[..., 0]


def _floats(cells):
    return np.multiply(cells, np.float32(1 / STEPS), dtype=np.float32)


def _rounds(task, network):
    """Return a task's sample, the network after each round on it, and the inputs of its cells."""
    sample, pairs, cells = task.sample, task.pairs, _floats(task.pairs.cells)
    if sample.cells is None:
        sample = sample._replace(cells=cells.compress((pairs.counts > 0) & pairs.is_link, axis=1))
    else:
        sample = sample._replace(cells=_floats(sample.cells))
    return sample, list(adapt(network, sample._replace(own=_floats(sample.own)))), cells


def thinned(task, network, rng):
    """Return a task with only a few of the pairs that a first network rightly finds hopeless."""
    (sample, rounds, cells), pairs = _rounds(task, network), task.pairs

    def matter(cells, rows):
        scores = [rounds[k].first_look(cells, rows).scores for k in (0, -1)]
        return (np.maximum(*scores) > HOPELESS) | (rows[:, LAG] == 0)

    is_needed = matter(cells, pairs.rows) | pairs.is_match
    kept = is_needed | (rng.random(len(is_needed)) * THINNING < 1) & (pairs.counts > 0)
    if task.sample.cells is None:
        in_sample = np.flatnonzero(kept[(pairs.counts > 0) & pairs.is_link])
        sample = sample.take(in_sample)._replace(cells=None)
    else:
        sample = task.sample.take(np.flatnonzero(matter(sample.cells, sample.rows)))
    pairs = pairs._replace(
        ends=pairs.ends.compress(kept, axis=1),
        cells=pairs.cells.compress(kept, axis=1),
        rows=pairs.rows[kept],
        is_match=pairs.is_match[kept],
        is_link=pairs.is_link[kept],
        counts=np.where(is_needed, pairs.counts, THINNING)[kept],
    )
    return task._replace(sample=sample, pairs=pairs)


def lessons_of(task, network, rng):
    """Score a task as a fit would, and draw lessons from it."""
    (_, rounds, cells), pairs = _rounds(task, network), task.pairs
    first, _, messages = rounds[-1].first_look(cells, pairs.rows)
    live = np.flatnonzero(first > IMPLAUSIBLE)
    is_link, scores, ends = pairs.is_link[live], first[live], pairs.ends.take(live, axis=1)
    graph = LinkGraph().extended(*ends[:, is_link], scores[is_link, None].repeat(N_PASSES, axis=1))
    around = np.zeros((N_PASSES, len(live) + 1, N_GRAPH_INPUTS), np.float32)
    for step in range(N_PASSES):
        graph.scores.values[:, step] = scores[is_link]
        around[step, :-1] = graph.inputs(pairs.view, ends[0], ends[1], scores, step)
        scores = rounds[-1].next_look(messages[live], around[step, :-1], step)

    places, doubt = np.full(len(first), -1), np.abs(expit(first) - pairs.is_match)
    places[live] = np.arange(len(live))
    doubt[live] += np.abs(expit(scores) - pairs.is_match[live])
    chances = (np.sqrt(doubt.astype(float)) + 0.05 * pairs.is_match + 0.005) * pairs.counts
    chances /= chances.sum()
    # A table with few duplicates counts as much as one with many, as it does in a mean of F1.
    size = pairs.counts[pairs.is_match].sum() + 0.08 * pairs.n_rows + 10
    # What a rare task teaches is mostly about the whole table, so many tasks beat many pairs.
    n_lessons = LESSONS_OF_RARE if task.origin == "rare" else LESSONS
    for k, some in enumerate(rng.choice(len(chances), (n_lessons, PAIRS_PER_LESSON), p=chances)):
        is_last = k % 4 > 0
        yield Lesson(
            *rounds[-1 if is_last else rng.integers(N_ROUNDS - 1)].summary,
            pairs.cells[:, some],
            pairs.rows[some],
            around[:, places[some]],
            pairs.is_match[some],
            (pairs.counts[some] / (chances[some] * size * PAIRS_PER_LESSON)).astype(np.float32),
            is_last & (places[some] >= 0),
        )


def _losses(model, lessons):
    is_match, weights, is_live = (
        torch.from_numpy(np.stack([getattr(lesson, name) for lesson in lessons])).float()
        for name in ("is_match", "weights", "is_live")
    )
    scores = model(lessons)
    losses = nn.functional.softplus(scores * (1 - 2 * is_match)) * weights
    return torch.cat([losses[:2], losses[2:] * is_live]).sum(dim=2).mean(dim=1)


def _draw_lessons(draw_task, network, n_lessons, rng):
    found = []
    while len(found) < n_lessons:
        found += lessons_of(draw_task(rng), network, rng)
    return found


def train(draw_task, n_steps, rate, network=None, seed=0):
    """Return the network after some steps. ``draw_task(rng)`` gives the next task."""
    torch.manual_seed(seed)
    torch.set_num_threads(1)
    model, rng = TorchNetwork(network), np.random.default_rng(seed)
    matrices = [p for p in model.parameters() if p.ndim == 2]
    optimisers = [
        torch.optim.Muon(matrices, rate, weight_decay=0.03, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW([p for p in model.parameters() if p.ndim == 1], rate, weight_decay=0),
    ]
    shares = torch.tensor([0.1, 0.7, *[0.5] * (N_PASSES - 1), 1.0])

    held = _draw_lessons(draw_task, model.export(), 600, *rng.spawn(1))
    seen, started, steps_per_draw = [], time.perf_counter(), 20
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        for start in range(0, n_steps, steps_per_draw):
            # New lessons are drawn on one core while the other learns.
            n_lessons = steps_per_draw * LESSONS_PER_STEP / USES_OF_A_LESSON
            coming = pool.submit(_draw_lessons, draw_task, model.export(), n_lessons, *rng.spawn(1))
            for step in range(start, start + steps_per_draw):
                chosen = rng.integers(len(held), size=LESSONS_PER_STEP)
                losses = _losses(model, [held[k] for k in chosen])
                model.zero_grad()
                (losses @ shares).backward()
                nn.utils.clip_grad_norm_(model.parameters(), 1, error_if_nonfinite=True)
                for optimiser in optimisers:
                    optimiser.param_groups[0]["lr"] = rate * min(step / 200, 1.01 - step / n_steps)
                    optimiser.step()
                seen.append(losses.detach().numpy())
            held = (held + coming.result())[-LESSONS_HELD:]
            if len(seen) >= 500:
                seconds = time.perf_counter() - started
                print(
                    f"step {step + 1}, {seconds:.0f} s:", np.mean(seen, axis=0).round(4), flush=True
                )
                seen.clear()
    return model.export()
