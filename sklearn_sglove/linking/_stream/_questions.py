"""Choose the pairs of rows whose answers would help a clustering most."""

from collections import Counter
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from sklearn_sglove._runtime import map_in_batches
from sklearn_sglove.linking._stream._answers import (
    Answers,
    must_differ,
    pair_keys,
    required_clusters,
)
from sklearn_sglove.linking._stream._cannot_link import forbidden_pairs
from sklearn_sglove.linking._stream._engine import Engine
from sklearn_sglove.linking._stream._state import StreamState

AGREES = 0.7
"""The likeness from which two cells agree."""
UNLIKELY = 0.1
"""The probability below which the model is sure that two rows differ."""

# A larger stream is asked about in a random part with about so many pairs.
_MAX_PAIRS = 300_000
# The share of the questions that test whether one column decides, and the most columns tested.
_PROBE_SHARE, _N_PROBED = 0.4, 4
# A column is no longer tested once so many false pairs agree on it.
_REFUTATIONS = 2


class _Pairs(NamedTuple):
    later: np.ndarray
    earlier: np.ndarray
    probabilities: np.ndarray
    agrees: np.ndarray
    """Of shape (n_columns, n_pairs)."""

    def take(self, which: np.ndarray) -> "_Pairs":
        return _Pairs(*(array[..., which] for array in self))


def choose_questions(
    engine: Engine,
    state: StreamState,
    answers: Answers,
    n: int,
    log_odds: tuple[float, float],
    n_unordered: int,
    n_jobs: int | None,
) -> np.ndarray:
    """Return up to `n` pairs of positions, the earlier first, that have no answer yet.

    Most are those where the other answer would change the most pairs, times its probability. The
    rest agree on one column and are thought to differ: only an answer shows if that column decides.
    A score becomes log-odds by subtracting the first of `log_odds` and dividing by the second.
    For `n_unordered`, see `forbidden_pairs`.
    """
    rng = np.random.default_rng(len(answers.same))
    lister, first = engine.lister(state), state.first
    items = rng.permutation(np.arange(first, len(state), dtype=np.int64))
    items = np.sort(items[: np.cumsum(lister.n_pairs(items)).searchsorted(_MAX_PAIRS) + 1])

    def describe(later: np.ndarray, earlier: np.ndarray) -> _Pairs:
        values = state.rows.compare(later, earlier, engine.features)
        signs = np.nan_to_num([output.direction for output in engine.features.outputs])
        agrees = [each.likeness >= AGREES for each in engine.features.agreements(values, signs)]
        odds = (engine.model.scores(values) - log_odds[0]) / log_odds[1]
        return _Pairs(
            later, earlier, expit(odds), np.reshape(agrees, (len(agrees), len(later))) > 0
        )

    def of_run(run: np.ndarray) -> _Pairs:
        batch = lister.batch(run)
        return describe(batch.pair_items(), batch.antecedents)

    parts = map_in_batches(of_run, list(lister.split(items)), n_jobs)
    pairs = _Pairs(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))
    labels = np.unique(state.clusters.labels, return_inverse=True)[1]
    forbidden = forbidden_pairs(state, engine.cannot_link, pairs.later, pairs.earlier, n_unordered)
    pairs = pairs.take(_are_open(state, labels, pairs, answers) & ~forbidden)
    held = answers.earlier >= first
    refuted = describe(answers.later[held], answers.earlier[held]).take(~answers.same[held])
    probes = _probes(
        pairs,
        labels[pairs.later - first],
        labels[pairs.earlier - first],
        refuted,
        int(n * _PROBE_SHARE),
        rng,
    )
    chosen = list(dict.fromkeys([*probes, *_by_gain(pairs, labels, first).tolist()]))[:n]
    # The most useful come first, for a user who stops early.
    others = chosen[len(probes) :]
    asked = np.array(others[: n // 4] + probes + others[n // 4 :], np.int64)
    return np.column_stack([pairs.earlier[asked], pairs.later[asked]]).astype(np.int64)


def _are_open(
    state: StreamState, labels: np.ndarray, pairs: _Pairs, answers: Answers
) -> np.ndarray:
    """Tell which pairs no id or answer has settled."""
    first, given = state.first, state.clusters.given
    answers = answers.take(answers.earlier >= first).shifted(-first)
    required = required_clusters(answers, np.where(given, labels, -1))
    i, j = pairs.later - first, pairs.earlier - first
    is_open = required[i] != required[j]
    is_open &= ~must_differ(answers, given, required, required[i], required[j])
    is_open &= (labels[i] == labels[j]) | ~answers.separate(labels, labels[i], labels[j])
    return is_open


def _by_gain(pairs: _Pairs, labels: np.ndarray, first: int) -> np.ndarray:
    """Return one pair for each merge and each split that may be right, the most promising first."""
    i, j, chance = pairs.later - first, pairs.earlier - first, pairs.probabilities
    sizes, inside = np.bincount(labels).astype(np.float64), labels[i] == labels[j]
    # Two clusters are asked about by their best link, which is the easiest to judge.
    across = np.flatnonzero(~inside)
    across = across[np.argsort(-chance[across], kind="stable")]
    _, best, edges = np.unique(
        pair_keys(labels[i[across]], labels[j[across]]), return_index=True, return_inverse=True
    )
    means = np.bincount(edges, chance[across]) / np.bincount(edges)
    merges = across[best]
    merge_gains = means * np.sqrt(sizes[labels[i[merges]]] * sizes[labels[j[merges]]])
    # A row is asked about by its best link in its cluster, if even that is weak.
    links = np.tile(np.flatnonzero(inside), 2)
    rows = np.concatenate([i[inside], j[inside]])
    order = np.argsort(-chance[links], kind="stable")
    splits = links[order[np.unique(rows[order], return_index=True)[1]]]
    split_gains = (1 - chance[splits]) * np.sqrt(sizes[labels[i[splits]]] - 1)

    ranked = np.append(merges, splits)[
        np.argsort(-np.append(merge_gains, split_gains), kind="stable")
    ]
    # Questions about one cluster mostly have one answer, so each comes up once before any twice.
    seen, turns = Counter[int](), []
    for pair in ranked[:10_000].tolist():
        own = {labels.item(i[pair]), labels.item(j[pair])}
        turns.append(max(seen[label] for label in own))
        seen.update(own)
    return ranked[:10_000][np.argsort(np.arange(len(turns)) * (1 + np.array(turns)), kind="stable")]


def _probes(
    pairs: _Pairs, a: np.ndarray, b: np.ndarray, refuted: _Pairs, n: int, rng: np.random.Generator
) -> list[int]:
    """Return up to `n` random pairs that agree on a column, and are thought to differ."""
    eligible = pairs.agrees & (a != b) & (pairs.probabilities < UNLIKELY)
    is_settled = (refuted.agrees & (refuted.probabilities < UNLIKELY)).sum(axis=1) >= _REFUTATIONS
    # A column that decides must agree in nearly all the pairs that are thought to match.
    likely = pairs.probabilities > 0.5
    support = (pairs.agrees & likely).sum(axis=1) * (eligible.any(axis=1) & ~is_settled)
    columns = [
        c for c in np.argsort(-support, kind="stable")[:_N_PROBED] if 2 * support[c] > likely.sum()
    ]
    draws = [rng.permutation(np.flatnonzero(eligible[c]))[:n].tolist() for c in columns]
    in_turn = (pair for each in zip_longest(*draws) for pair in each if pair is not None)
    return list(dict.fromkeys(in_turn))[:n]
