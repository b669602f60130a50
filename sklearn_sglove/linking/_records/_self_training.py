"""Learn the link model from a whole table, and from whatever is known about it.

A first guess is clustered, the model is fitted to those clusters, and its own clusters take their
place, a few times over. Clusters teach more than pairs do: they hold the unlike rows that only a
third row ties together.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from sklearn_sglove.linking._records._answer_rules import find_decisive, lenient
from sklearn_sglove.linking._records._logistic import fit_logistic
from sklearn_sglove.linking._records._whole_table import PairModel, WholeTable
from sklearn_sglove.linking._stream._answers import Pairs
from sklearn_sglove.linking._stream._link_model import LinkModel
from sklearn_sglove.pairs import FeatureSet

N_ROUNDS = 3
# A larger table is learned from a part with about so many pairs, or so many values if it is wide.
_MAX_PAIRS, _MAX_VALUES = 120_000, 2**26
_UNSEEN_ROWS = 100
_N_RANDOM = 20_000
# The first guess is cautious, so it is clustered at a lower threshold than the fitted model.
_FIRST_THRESHOLD, _THRESHOLD = 0.2, 0.3
# Among unrelated rows, up to a quarter are by chance each other's clear best.
_PAIRED_SHARE = 0.35
_PENALTY, _INTERCEPT_PENALTY = 1.0, 0.1
# Of the pairs that are plainly no match, one in so many stands for all.
_PLAIN, _THINNING = 0.01, 8
_ANSWER_WEIGHT = 3.0
_N_PLAIN_CASES = 200

# A column's level of agreement is 0 where it is missing, and otherwise 1 and more by these edges.
_EDGES = [0.3, 0.5, 0.7, 0.85, 1.0]
_N_LEVELS = len(_EDGES) + 2
# How two rows of one thing usually agree, from not at all to exactly.
_USUAL = np.array([0, 0.06, 0.04, 0.04, 0.06, 0.15, 0.65])
_USUAL_OF_MEASURES = np.array([0, 0.03, 0.15, 0.3, 0.25, 0.22, 0.05])
# And how unrelated rows do, as counts, for a table that is too small to show it.
_CHANCE = np.array([0, 400, 40, 5, 1, 0.5, 4])
_CHANCE_OF_MEASURES = np.array([0, 90, 48, 36, 16, 8, 2])
# Without this prior, in a table with few matches, EM takes any two columns that go together, such
# as town and postcode, for the sign of a match.
_PRIOR_PSEUDOCOUNTS_PER_ROW = 0.5
_STEPS = 25
_NO_MATCH = -20.0


class Levels(NamedTuple):
    """Each column's level for some pairs, and the summed rarity of the values that are equal."""

    codes: np.ndarray
    rarity: np.ndarray


class AgreementModel:
    """Fellegi and Sunter's model, fitted by EM: the first guess at which pairs match.

    The log-odds are a sum over columns, from how much likelier each level is in a match.

    `signs` says which way each output points, for the features that do not describe columns.
    `chance` holds the features of random pairs.
    """

    def __init__(self, features: FeatureSet, signs: np.ndarray, chance: np.ndarray) -> None:
        self._features, self._signs = features, signs
        agreements = features.agreements(chance, signs)
        believed = [_CHANCE_OF_MEASURES if each.is_measure else _CHANCE for each in agreements]
        counts = _count(self._levels(chance).codes, None) + np.reshape(believed, (-1, _N_LEVELS))
        self._by_chance = counts / counts[:, 1:].sum(axis=1, keepdims=True)
        # Where a value's own rarity is known, it takes the place of the chance of being equal.
        self._by_chance[[each.rarity is not None for each in agreements], -1] = 1
        usual = [_USUAL_OF_MEASURES if each.is_measure else _USUAL for each in agreements]
        self._usual = self._in_matches = np.reshape(usual, (-1, _N_LEVELS))
        self._prior = 0.0

    def _levels(self, values: np.ndarray) -> Levels:
        """Return the levels of pairs, given their features."""
        agreements = self._features.agreements(values, self._signs)
        codes, rarity = (
            np.empty((len(agreements), values.shape[1]), np.uint8),
            np.zeros(values.shape[1]),
        )
        for row, each in zip(codes, agreements, strict=True):
            row[:] = (1 + sum(each.likeness >= np.float32(edge) for edge in _EDGES)) * ~each.missing
            rarity += 0 if each.rarity is None else each.rarity
        return Levels(codes, rarity)

    def scores(self, values: np.ndarray) -> np.ndarray:
        """Return the log-odds that each pair is one thing, given their features."""
        return self._scores(self._levels(values))

    def _scores(self, levels: Levels) -> np.ndarray:
        evidence = np.zeros_like(self._in_matches)
        evidence[:, 1:] = np.log(self._in_matches[:, 1:] / self._by_chance[:, 1:])
        scores = self._prior + levels.rarity
        for column, codes in zip(evidence, levels.codes, strict=True):
            scores += column.take(codes)
        if len(levels.codes):
            # In a tiny table, the prior alone would join rows that have no column to compare.
            scores[~levels.codes.any(axis=0)] = _NO_MATCH
        return scores

    def fit(
        self, values: np.ndarray, shares: np.ndarray, n_rows: int, pairs_per_row: float
    ) -> None:
        """Fit to the candidates of `n_rows` rows, each of which counts for its `shares`.

        The prior is the share of matches among all pairs, not among the candidates.
        """
        levels, n_matches = self._levels(values), 0.5 * n_rows
        for _ in range(_STEPS):
            # A few rows are taken for part of a larger table, or any two would be likely to match.
            share = (n_matches + 2) / (n_rows * pairs_per_row + 100)
            self._prior = float(logit(min(share, 0.5)))
            weights = shares * expit(self._scores(levels))
            counts = (
                _count(levels.codes, weights)
                + max(_PRIOR_PSEUDOCOUNTS_PER_ROW * n_rows, 10) * self._usual
            )
            self._in_matches = counts / counts[:, 1:].sum(axis=1, keepdims=True)
            n_matches = weights.sum()


def _count(codes: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    counts = [np.bincount(row, weights, _N_LEVELS) for row in codes]
    return np.reshape(counts, (-1, _N_LEVELS))


class _Sample(NamedTuple):
    """Some rows, all their candidate pairs, and the features of those."""

    rows: np.ndarray
    pairs: Pairs
    values: np.ndarray


class _Examples(NamedTuple):
    """The features of some pairs, whether each is a match, and how much it counts."""

    values: np.ndarray
    targets: np.ndarray
    counts: np.ndarray


def learn_table(
    table: WholeTable, signs: np.ndarray, rng: np.random.Generator, step: Callable[[], object]
) -> tuple[LinkModel, np.ndarray]:
    """Return a model whose scores are log-odds, and how sure each weight is, as a curvature.

    `signs` says which way each output points. `step` is called `N_ROUNDS` times, and once more.
    """
    ends = rng.integers(table.n_rows, size=(2, min(_N_RANDOM, table.n_rows**2 // 2 + 1)))
    ends = ends[:, ends[0] != ends[1]]
    random = table.across_sources((ends.max(axis=0), ends.min(axis=0)))
    chance = table.values(random)
    if (table.ids >= 0).all():
        sample = _sample(table, _first_rows(table, _limit(table)))
        step()
        return _self_train(
            table,
            sample,
            np.ones(len(sample.pairs[0])),
            None,
            _Sample(sample.rows, random, chance),
            signs,
            step,
        )

    pairs_per_row = (table.n_rows - 1) / 2 * (len(random[0]) + 1) / (ends.shape[1] + 1)
    guess = AgreementModel(table.engine.features, signs, chance)
    sample, probabilities = _first_guess(table, guess, max(pairs_per_row, 1))
    far = _Sample(sample.rows, random, chance)
    step()

    def unaided(plain: WholeTable) -> LinkModel:
        return _self_train(plain, sample, probabilities, guess, far, signs, lambda: None)[0]

    start: PairModel = guess
    coarser = lenient(table, unaided)
    if coarser is not None:
        start, scores = coarser, coarser.scores(sample.values)
        probabilities = table.probabilities(sample.pairs, scores, sample.rows)
    model, curvature = _self_train(table, sample, probabilities, start, far, signs, step)
    decisive = find_decisive(table.engine.features, signs, model, *_known(table, sample, far))
    if decisive is None:
        return model, curvature
    probabilities = table.probabilities(sample.pairs, decisive.scores(sample.values), sample.rows)
    return _self_train(table, sample, probabilities, decisive, far, signs, lambda: None)


def _known(table: WholeTable, *samples: _Sample) -> tuple[np.ndarray, np.ndarray]:
    """Return the features of the pairs that the user has answered or labelled, and which match."""
    answers = table.answers
    values, same = [table.values((answers.later, answers.earlier))], [answers.same]
    for sample in samples:
        a, b = table.ids[sample.pairs[0]], table.ids[sample.pairs[1]]
        labelled = np.flatnonzero(np.minimum(a, b) >= 0)
        values.append(sample.values.take(labelled, 1))
        same.append(a[labelled] == b[labelled])
    return np.concatenate(values, axis=1), np.concatenate(same)


def _self_train(
    table: WholeTable,
    sample: _Sample,
    probabilities: np.ndarray,
    guess: PairModel | None,
    unrelated: _Sample,
    signs: np.ndarray,
    step: Callable[[], object],
) -> tuple[LinkModel, np.ndarray]:
    """Fit the model to the clusters of a `guess`, and then to its own; or else to the ids."""
    labels, random, chance = table.required, unrelated.pairs, unrelated.values
    if guess is not None:
        labels = table.cluster(sample.pairs, probabilities, _FIRST_THRESHOLD, guess, learning=True)
    answers = table.answers.later, table.answers.earlier
    answer_values = table.values(answers)
    stated = np.nan_to_num([*(output.direction for output in table.engine.features.outputs), 0])
    weights = usual = _usual_weights(table)
    penalty = np.append(np.full(len(signs), _PENALTY), _INTERCEPT_PENALTY)
    for done in range(1, N_ROUNDS + 1):
        same = labels[sample.pairs[0]] == labels[sample.pairs[1]]
        is_plain = ~same & (probabilities < _PLAIN)
        kept = np.flatnonzero(~is_plain | (np.arange(len(same)) % _THINNING == 0))
        # Random pairs show the model what lies beyond the candidates, which decoding asks about.
        far = np.flatnonzero(sample.rows[random[0]] | sample.rows[random[1]])[: len(kept) // 4]
        values = np.concatenate(
            [sample.values.take(kept, 1), chance.take(far, 1), answer_values], axis=1
        )
        targets = [same[kept], labels[random[0][far]] == labels[random[1][far]], table.answers.same]
        counts = [
            np.where(is_plain[kept], _THINNING, 1),
            np.ones(len(far)),
            np.full(len(answers[0]), _ANSWER_WEIGHT),
        ]
        examples = _Examples(
            values, *(np.concatenate(each, dtype=np.float64) for each in (targets, counts))
        )
        weights, curvature = fit_logistic(
            *_with_both_kinds(examples, table, signs),
            weights,
            usual,
            penalty,
            stated,
            table.n_jobs,
        )
        model = LinkModel.linear(weights)
        if done < N_ROUNDS:
            probabilities = table.probabilities(
                sample.pairs, model.scores(sample.values), sample.rows
            )
            if guess is not None:
                labels = table.cluster(
                    sample.pairs, probabilities, _THRESHOLD, model, learning=True
                )
        step()
    return model, curvature


def _with_both_kinds(examples: _Examples, table: WholeTable, signs: np.ndarray) -> _Examples:
    """Add plain cases where a table has no matches, or nothing else.

    Its model would otherwise give every later row the same answer. A row matches itself, if that
    is more alike than any of the table's pairs, and a pair that is alike in nothing is no match.
    """
    values, targets, counts = examples
    if not targets.any():
        rows = np.arange(min(table.n_rows, _N_PLAIN_CASES))
        copies = table.values((rows, rows))
        closest = values[signs > 0].sum(axis=0).max(initial=0)
        copies = copies[:, copies[signs > 0].sum(axis=0) > closest]
        values = np.concatenate([values, copies], axis=1)
        targets, counts = (np.append(each, np.ones(copies.shape[1])) for each in (targets, counts))
    if targets.all():
        values = np.concatenate([values, np.zeros((len(values), 1), np.float32)], axis=1)
        targets, counts = np.append(targets, 0), np.append(counts, _N_PLAIN_CASES)
    return _Examples(np.ascontiguousarray(values), targets, counts)


def _usual_weights(table: WholeTable) -> np.ndarray:
    """Return the model that holds where the table teaches nothing, as one without duplicates."""
    outputs = table.engine.features.outputs
    # Rows with nothing to compare are as likely to match as any two.
    all_missing = sum(output.usual for output in outputs if output.direction == 0)
    prior = -np.log(table.n_rows + _UNSEEN_ROWS) - all_missing
    return np.array([*(output.usual for output in outputs), prior], np.float64)


def _limit(table: WholeTable) -> int:
    return min(_MAX_PAIRS, _MAX_VALUES // len(table.engine.features.outputs))


def _first_rows(table: WholeTable, n_pairs: int) -> np.ndarray:
    """Return rows that have about so many pairs: first those that the user knows, then any."""
    n_candidates = len(table.pairs[0])
    if n_candidates <= n_pairs:
        return np.ones(table.n_rows, bool)
    is_known = table.is_known()
    rows = np.zeros(table.n_rows, bool)
    rows[
        np.argsort(~is_known, kind="stable")[: table.n_rows * n_pairs // (2 * n_candidates) + 1]
    ] = True
    return rows


def _sample(table: WholeTable, rows: np.ndarray) -> _Sample:
    later, earlier = table.pairs
    touches = rows[later] | rows[earlier]
    pairs = later[touches], earlier[touches]
    return _Sample(rows, pairs, table.values(pairs))


def _first_guess(
    table: WholeTable, model: AgreementModel, pairs_per_row: float
) -> tuple[_Sample, np.ndarray]:
    """Return the part of the table to learn from, and a probability for each of its pairs."""
    is_whole = len(table.pairs[0]) <= _limit(table)
    sample = _sample(table, _first_rows(table, _limit(table) // (1 if is_whole else 2)))
    shares = (1.0 * sample.rows[sample.pairs[0]] + sample.rows[sample.pairs[1]]) / 2
    model.fit(sample.values, shares, int(sample.rows.sum()), pairs_per_row)
    is_paired = _is_paired(table, sample)

    def guess(sample: _Sample) -> np.ndarray:
        scores = model.scores(sample.values)
        probabilities = table.probabilities(sample.pairs, scores, sample.rows)
        return np.maximum(
            probabilities, 0.99 * (is_paired & table.engine.features.clear_matches(sample.values))
        )

    probabilities = guess(sample)
    if is_whole:
        return sample, probabilities
    sample = _sample(table, _with_partners(table, sample, probabilities))
    return sample, guess(sample)


def _is_paired(table: WholeTable, sample: _Sample) -> bool:
    """Tell whether far more rows have one clear best partner than chance would give.

    Such partners are then matches, even where they agree on no whole column, as the titles of two
    shops do not. With sources, it is enough if that holds for the rows of one of them.
    """
    paired = np.zeros(table.n_rows, bool)
    for rows in sample.pairs:
        paired[rows[table.engine.features.clear_matches(sample.values)]] = True
    sources = np.zeros(table.n_rows, np.int64) if table.sources is None else table.sources + 1
    n_rows, n_paired = (np.bincount(sources, rows) for rows in (sample.rows, sample.rows & paired))
    # A few rows are no evidence: of two, each is the other's best.
    return bool((n_paired > _PAIRED_SHARE * n_rows + 1.5 * np.sqrt(n_rows) + 3).any())


def _with_partners(table: WholeTable, sample: _Sample, probabilities: np.ndarray) -> np.ndarray:
    """Return some of the sample's rows with their likely matches, so that clusters stay whole."""
    likely = probabilities > _FIRST_THRESHOLD / 2
    a, b = sample.pairs[0][likely], sample.pairs[1][likely]
    # Each row is wanted as early as it, or a partner, comes among the sample's rows.
    turns = np.where(sample.rows, np.arange(table.n_rows), table.n_rows)
    turns[sample.rows & (table.ids >= 0)] = -1
    own = turns.copy()
    np.minimum.at(turns, a, own[b])
    np.minimum.at(turns, b, own[a])
    n_wanted = min(
        table.n_rows * _limit(table) * 2 // (3 * len(table.pairs[0])), (turns < table.n_rows).sum()
    )
    rows = np.zeros(table.n_rows, bool)
    rows[np.argsort(turns, kind="stable")[: max(n_wanted, 1)]] = True
    return rows
