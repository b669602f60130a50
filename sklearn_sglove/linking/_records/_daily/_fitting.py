"""Fit a linker to the rows of files, and find out which sources have duplicates of their own.

A linker does better on two clean sources if it knows that a cluster has one row of each. So rows
keep their source, except those that turn out to have a duplicate within it.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.special import expit, logit

from sklearn_sglove._tables import factorize
from sklearn_sglove.linking._records._daily._answer_file import FileAnswer
from sklearn_sglove.linking._records._daily._inputs import Inputs, Records
from sklearn_sglove.linking._records._daily._layout import Layout
from sklearn_sglove.linking._records._linker import RecordLinker
from sklearn_sglove.linking._records._matches import LinkedRows, best_of_each
from sklearn_sglove.linking._stream._answers import Answers, components, find_contradiction
from sklearn_sglove.pairs import IMPLAUSIBLE, Different

# A source whose rows match each other nearly as often as they match others is no constraint.
_NO_CONSTRAINT = -0.5
_N_ROUNDS = 20


def fit_linker(
    layout: Layout, inputs: Inputs, ids: Sequence[Any], answers: Answers, **params: Any
) -> RecordLinker:
    """Learn from the rows, the user's ids and the answers, and cluster the rows.

    The `inputs` of the rows that have a duplicate in their own source lose that source.
    """
    rules = [Different(name) for name in layout.must_agree] or None
    model = RecordLinker(
        columns=layout.columns, threshold=layout.threshold, cannot_link=rules, **params
    )
    known = ids, np.transpose(answers)
    if layout.duplicates != "found":
        source = None if layout.duplicates == "any" else layout.source
        return model.set_params(source_column=source).fit(inputs, *known)

    assert layout.source is not None
    sources = factorize([row[layout.source] for row in inputs])[0]
    linked = model.fit(inputs, *known)._linked()
    (within, copies), (across, partners) = _best_matches(linked, sources)
    shifts = np.zeros(len(sources))
    for _ in range(_N_ROUNDS):
        shifts = prior_shifts(sources, expit(within + shifts), expit(across))
    if shifts.min() > _NO_CONSTRAINT:
        return model
    rows = np.flatnonzero(within + shifts > logit(layout.threshold))
    groups = components(len(sources), (rows, copies[rows]))
    # Rows that look alike are several things if several things of one other source point to them.
    pointing = np.flatnonzero(partners >= 0)
    claims = np.unique([groups[partners[pointing]], sources[pointing], groups[pointing]], axis=1)
    claimed, counts = np.unique(claims[:2], axis=1, return_counts=True)
    for row in rows[~np.isin(groups[rows], claimed[0, counts > 1])]:
        inputs[row][layout.source] = None
    return model.set_params(source_column=layout.source).fit(inputs, *known)


def _best_matches(linked: LinkedRows, sources: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
    """Yield each row's highest log-odds and the row that has it: in its source, then in others."""
    pairs = linked.pairs(least=IMPLAUSIBLE)
    a, b = linked.rows[pairs.later], linked.rows[pairs.earlier]
    for kept in sources[a] == sources[b], sources[a] != sources[b]:
        rows, others = np.append(a[kept], b[kept]), np.append(b[kept], a[kept])
        scores = np.tile(pairs.scores[kept], 2)
        best = best_of_each(rows, scores, 1, ties=others)
        found = np.full(len(sources), -np.inf), np.full(len(sources), -1)
        found[0][rows[best]], found[1][rows[best]] = scores[best], others[best]
        yield found


def prior_shifts(sources: np.ndarray, within: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Return for each row what to add to the log-odds of a match within its own source.

    A linker takes a match to be as likely within a source as across two. `within` and `across` say
    how likely each row is to have either, and so how far that is from the truth.
    """
    n_within, n_across = (np.bincount(sources + 1, each) + 1 for each in (within, across))
    return np.log(np.minimum(2 * n_within / (n_within + n_across), 1))[sources + 1]


def sure_answers(answers: list[FileAnswer], ids: np.ndarray) -> Answers:
    """Return the answers but for "unsure". Name one that goes against the others and the ids."""
    sure = [answer for answer in answers if answer.same is not None]
    found = Answers.from_triples((a, b, bool(same)) for a, b, same, _ in sure)
    if (k := find_contradiction(found, ids)) is not None:
        raise ValueError(
            f"{sure[k].place} joins rows that have different ids of yours. Change it, or the ids."
            if sure[k].same
            else f"{sure[k].place} says no, but other answers or your ids join its rows. Edit one."
        )
    return found


def fit_records(records: Records, answers: list[FileAnswer], **params: Any) -> RecordLinker:
    """Do as `fit_linker`, for the rows of a first run."""
    ids = records.id_style.labels_of(records.ids)
    sure = sure_answers(answers, factorize(records.ids)[0])
    return fit_linker(records.layout, records.inputs, ids, sure, **params)


def open_questions(
    model: RecordLinker, records: Records, answers: list[FileAnswer]
) -> Iterator[tuple[int, int]]:
    """Yield the pairs that `answers`, which may grow meanwhile, neither holds nor settles."""
    # The model is not told of "unsure", nor that copies of a row make one question.
    rows, ids, n = records.contents, factorize(records.ids)[0], 10
    while True:
        pairs = model.questions(n).tolist()
        for a, b in pairs:
            if any({rows[a], rows[b]} == {rows[x], rows[y]} for x, y, _, _ in answers):
                continue
            sure = [(x, y, same) for x, y, same, _ in answers if same is not None]
            trials = (Answers.from_triples([*sure, (a, b, same)]) for same in (True, False))
            if all(find_contradiction(trial, ids) is None for trial in trials):
                yield a, b
        if len(pairs) < n:
            return
        n *= 4
