"""Read the group of each row, and cluster each group on its own."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from sklearn_sglove._runtime import Threads, offsets_of
from sklearn_sglove._tables import Table, factorize, without_gaps
from sklearn_sglove.linking._stream._answers import Answers, place_with_answers
from sklearn_sglove.linking._stream._engine import Engine
from sklearn_sglove.linking._stream._state import Ids, StreamState, check_length
from sklearn_sglove.pairs import PairFeature

_Task = TypeVar("_Task")


class Grouping(NamedTuple):
    """Rows sorted by group: group ``k`` is the rows ``order[bounds[k]:bounds[k + 1]]``."""

    order: np.ndarray
    bounds: np.ndarray

    @classmethod
    def from_codes(cls, codes: np.ndarray, times: np.ndarray | None = None) -> "Grouping":
        """Sort rows by their group's code, and within a group by their `times` or as they are."""
        found = cls(np.argsort(codes, kind="stable"), offsets_of(np.bincount(codes)))
        if times is not None:
            for span in found.spans():
                found.order[span] = found.order[span][_oldest_first(times[found.order[span]])]
        return found

    @classmethod
    def of(
        cls, features: Iterable[PairFeature], table: Table, codes: np.ndarray | None
    ) -> "Grouping":
        """Return the groups, or for None one, in the order in which some features take rows."""
        times = (feature._arrival_times(table) for feature in features)
        codes = np.zeros(len(table), np.int64) if codes is None else codes
        return cls.from_codes(codes, next((each for each in times if each is not None), None))

    @property
    def longest(self) -> int:
        """The number of rows in the largest group."""
        return int(np.diff(self.bounds).max())

    def spans(self) -> list[slice]:
        """Return where each group lies among the sorted rows."""
        return list(map(slice, self.bounds[:-1].tolist(), self.bounds[1:].tolist()))

    def split(self, answers: Answers) -> list[Answers]:
        """Return each group's answers, by its own positions. Rows of two groups differ."""
        places = np.argsort(self.order)
        group = self.bounds.searchsorted(places, side="right") - 1
        is_inside = group[answers.later] == group[answers.earlier]
        for k in np.flatnonzero(answers.same & ~is_inside)[:1]:
            raise ValueError(
                f"known_pairs joins rows {answers.earlier[k]} and {answers.later[k]}, which are in "
                "different groups. Each group is clustered on its own."
            )
        later, earlier, same = answers.take(is_inside).moved(places)
        ends = later.searchsorted(self.bounds).tolist()
        return [
            Answers(later[a:b] - first, earlier[a:b] - first, same[a:b])
            for first, a, b in zip(self.bounds, ends, ends[1:], strict=False)
        ]

    def merge(self, labels: list[np.ndarray]) -> np.ndarray:
        """Return the groups' labels in the rows' own order, with none shared between two."""
        merged = np.empty(len(self.order), dtype=np.int64)
        used = 0
        for span, local in zip(self.spans(), labels, strict=True):
            codes, distinct = factorize(local)
            merged[self.order[span]] = used + codes
            used += len(distinct)
        return merged


def _oldest_first(times: np.ndarray) -> np.ndarray:
    """Return the order of some times. Ties go the way of most steps, and NaN follows its row."""
    rows = np.arange(len(times))
    # One step back among ties is a late message, and no table that runs backwards.
    if np.sign(np.diff(times[~np.isnan(times)])).sum() < -1:
        rows = rows[::-1]
    return rows[without_gaps(times[rows]).argsort(kind="stable")]


def group_states(
    engine: Engine, table: Table, grouping: Grouping, ids: Ids | None = None
) -> Iterator[StreamState]:
    """Yield a state for each group of `table`, whose rows are already sorted by group."""
    encoded = engine.encode(table)
    for span in grouping.spans():
        local = None
        if ids is not None:
            # Only equality matters inside a group, so the codes serve as its ids.
            codes = ids.codes[grouping.order[span]]
            distinct, inverse = np.unique(codes, return_inverse=True)
            local = Ids(np.where(codes < 0, -1, inverse), list(range(len(distinct))))
        yield engine.new_state().extended(encoded, span, local)


def label_groups(
    engine: Engine, states: Sequence[StreamState], answers: Sequence[Answers], n_jobs: int | None
) -> list[np.ndarray]:
    """Return the labels of each group, with those that were not given filled in."""
    tasks = list(zip(states, answers, strict=True))
    return _spread(
        lambda task, jobs: place_with_answers(engine, task[0], 0, task[1], jobs), tasks, n_jobs
    )


def cluster_groups(
    engine: Engine, table: Table, grouping: Grouping, n_jobs: int | None
) -> np.ndarray:
    """Return a label for each row of `table`, holding only one group per thread."""
    engine.check_size(grouping.longest)
    encoded = engine.encode(table.take(grouping.order))
    cuts = []

    def cluster(span: slice, jobs: int | None) -> StreamState:
        state = engine.new_state().extended(encoded, span)
        cuts.append(cut_rules(engine, state))
        return engine.place(state, 0, jobs)

    labels = _spread(cluster, grouping.spans(), n_jobs)
    engine.candidates.warn_of_cuts(cuts)
    return grouping.merge(labels)


def cut_rules(engine: Engine, state: StreamState) -> set[int]:
    """Return the numbers of the rules whose matches are cut anywhere in a complete group."""
    return engine.candidates.cut_rules(state, np.arange(len(state)))


def _spread(
    place: Callable[[_Task, int | None], StreamState], tasks: Sequence[_Task], n_jobs: int | None
) -> list[np.ndarray]:
    """Give each group a thread, or a lone group all of them, and return their labels."""
    if len(tasks) == 1:
        return [place(tasks[0], n_jobs).clusters.labels]
    with Threads(n_jobs) as threads:
        return threads.map(lambda task: place(task, 1).clusters.labels, tasks)


def read_groups(table: Table, groups: Any, column: str | int | None) -> np.ndarray | None:
    """Return each row's group as a code, or None where neither source gives groups."""
    sources = []
    if groups is not None:
        sources.append(factorize(groups, "groups")[0])
        check_length(sources[0], len(table), "groups")
    if column is not None and table.has(column):
        sources.append(factorize(table.column(column), "group_column")[0])
    if not sources:
        return None
    for codes in sources:
        if (codes < 0).any():
            raise ValueError(
                f"Row {codes.argmin()} has no group. Give every row a group, or pass the rows "
                "without one in a call of their own."
            )
    if not np.array_equal(sources[0], sources[-1]):
        raise ValueError(
            f"`groups` and the group_column {column!r} disagree, first at row "
            f"{(sources[0] != sources[-1]).argmax()}. Make them agree, or give only one."
        )
    return sources[0]
