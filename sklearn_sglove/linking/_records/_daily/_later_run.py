"""A later run of link: find a day's rows in the state, and erase, edit, add and correct rows."""

from collections import defaultdict, deque
from collections.abc import Sequence
from itertools import compress
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from sklearn_sglove._runtime import warn
from sklearn_sglove._tables import TableFile, factorize, table_stem
from sklearn_sglove.linking._records._daily._answer_file import (
    AnswerFile,
    FileAnswer,
    Revision,
    answers_of,
    revise,
)
from sklearn_sglove.linking._records._daily._fitting import sure_answers
from sklearn_sglove.linking._records._daily._inputs import Records, Row
from sklearn_sglove.linking._records._daily._keys import Erasure, KeyLookup, read_erasures
from sklearn_sglove.linking._records._daily._layout import LinkOptions, sources_of
from sklearn_sglove.linking._records._daily._result import LinkResult
from sklearn_sglove.linking._records._daily._state import FITS_NONE, LinkState

# --full may erase so many rows, even if they are most of their source.
_FEW_ROWS = 10


class Changes(NamedTuple):
    """How many rows a run has added, edited and erased, and what that means for the answers."""

    new: int
    edited: int
    erased: int
    revision: Revision | None


class _Plan(NamedTuple):
    """What a run will do. The edited records get the next positions, and then the new ones.

    Attributes
    ----------
    found, positions : int64 arrays
        The position of each record before the run, or -1; and after it.
    erased : int64 array
        Positions.
    edited, new : list of int
        Records.
    places : int64 array
        For each position, where that row is after the run, or -1 if it is gone.
    """

    found: np.ndarray
    erased: np.ndarray
    edited: list[int]
    new: list[int]
    positions: np.ndarray
    places: np.ndarray


def link_later(
    state: LinkState,
    tables: list[TableFile],
    options: LinkOptions,
    answers: AnswerFile | None,
    **params: Any,
) -> tuple[LinkResult, Changes]:
    """Bring the state up to date with the files, the user's ids and the answers."""
    state.use_threads(params["n_jobs"])
    state.catch_up()
    layout, tables = state.layout.continued(tables, options, state.sources)
    state.follow(layout)
    if listed := _listed_for_erasure(state, options):
        pairs = zip(tables, sources_of(tables, layout, options, state.sources), strict=True)
        tables = [_without(listed, layout.key or "", *pair) for pair in pairs]
    records = Records(tables, layout, options, state.cells)
    plan = _plan(state, records, listed, options)
    given, revision = _read_answers(state, records, plan, listed, answers)
    ids_before, stays = state.ids(), np.flatnonzero(plan.places[: state.n_rows] >= 0)

    state.take_keys(plan.found[plan.found >= 0], compress(records.keys, plan.found >= 0))
    state.remove(plan.erased)
    state.edit_rows(plan.found[plan.edited], records, plan.edited)
    ids, first_new = _follow_ids(state, records, plan.positions), state.n_rows
    # Answers about the held rows come first, so that the model places the new ones by them.
    early = [answer for answer in given if answer.later < first_new]
    _obey(state, records, plan.positions, early, first_new)
    if options.retrain:
        held = Records([], layout, options, state.cells).earlier_inputs()
        state.retrain(held, [records.inputs[k] for k in plan.new], **params)
    state.add_records(records, plan.new, [ids[k] for k in plan.new])
    state.pin(plan.positions[plan.new], records.has_own_id[plan.new])
    _obey(state, records, plan.positions, given, first_new)

    ids_after = state.ids()
    _warn_of_changes([(ids_before[k], ids_after[plan.places[k]]) for k in stays.tolist()])
    cells = layout.shown(state.cells, state.keys)
    fits = _other_fits(state, plan.positions) if layout.key else None
    result = LinkResult(
        records, state.linked(), cells, plan.positions, state.confidence, state.style, fits
    )
    return result, Changes(len(plan.new), len(plan.edited), len(plan.erased), revision)


def _plan(state: LinkState, records: Records, listed: list[Erasure], options: LinkOptions) -> _Plan:
    """Compare the records with the held rows."""
    n_held, contents, lookup = state.n_rows, records.contents, KeyLookup(state.keys, state.sources)
    erased = np.unique(np.array([row for each in listed for row in lookup.find(*each)], np.int64))
    found = _locate(state, records, lookup, options.full)
    if options.full:
        erased = np.union1d(erased, _left_out(state, records, found, options))
    new = np.flatnonzero(found < 0).tolist()
    pairs = enumerate(found.tolist())
    edited = [k for k, at in pairs if at >= 0 and contents[at] != contents[n_held + k]]
    _refuse_lost_fields(state, records, found, edited)
    _warn_of_respelling(records, [k for k in new if not records.keys[k]], n_held)

    positions, places = found.copy(), np.arange(n_held + len(edited) + len(new))
    positions[edited + new] = places[n_held:]
    places[found[edited]], places[erased] = positions[edited], -1
    places[:n_held][~state.is_live] = -1
    has_no_key = (places[:n_held] >= 0) & np.array([not key for key in state.keys], bool)
    has_no_key[found[found >= 0]] = False
    if records.layout.key and has_no_key.any():
        warn(
            f"{has_no_key.sum():,} earlier row(s) have no key, so none can be edited or erased. "
            "They may be old forms of other rows. Link the whole table once with --full."
        )
    return _Plan(found, erased, edited, new, positions, places)


def _read_answers(
    state: LinkState, records: Records, plan: _Plan, listed: list[Erasure], file: AnswerFile | None
) -> tuple[list[FileAnswer], Revision | None]:
    """Return the answers by the positions after the run, and how their file must change."""
    if file is None:
        if np.isin(state.answers[:2], plan.erased).any():
            warn("Your file of answers names erased rows. Run this again with --pairs.")
        return [], None
    # A line may name a row by the cells that it had before this run, or has after it.
    n_held, added = state.n_rows, plan.edited + plan.new
    contents = [*records.contents[:n_held], *(records.contents[n_held + k] for k in added)]
    keys = [*state.keys[:n_held], *(records.keys[k] for k in added)]
    lines = file.lines(records, contents, keys)
    revision = revise(lines, keys, plan.erased, plan.found[plan.edited], listed)
    kept = [line for k, line in enumerate(lines) if k not in revision.deleted]
    is_needed = len(plan.erased) or revision.deleted or revision.keys
    return answers_of(kept, records.layout, contents, plan.places), revision if is_needed else None


def _refuse_lost_fields(
    state: LinkState, records: Records, found: np.ndarray, edited: list[int]
) -> None:
    """Refuse a JSON file that would empty a column of edited rows by leaving its field out."""
    ends = np.cumsum([table.n_rows for table in records.tables])
    for k in edited:
        table = records.tables[ends.searchsorted(k, "right")]
        for name, cells in zip(records.layout.columns, state.cells, strict=False):
            if cells[found[k]] and not table.has(name):
                raise ValueError(
                    f"{table.path} has no field {name!r}, and the row {records.keys[k]!r} had a "
                    "value there. Give whole rows, with null for a value that is gone."
                )


def _listed_for_erasure(state: LinkState, options: LinkOptions) -> list[Erasure]:
    """Return the keys that --erase names."""
    layout, sources = state.layout, state.sources
    if not options.erase:
        return []
    if not layout.key:
        raise ValueError("--erase names rows by their keys. Link the whole table with --key first.")
    known, lookup = set(sources), KeyLookup(state.keys, sources)
    listed = read_erasures(options.erase, layout.key, layout.source, options.encoding, lookup)
    # An output names a source by its file.
    listed = [(k, s if s is None or s in known else table_stem(s)) for k, s in listed]
    found = {key: {sources[row] for row in lookup.find(key, source)} for key, source in listed}
    if several := [key for key, source in listed if source is None and len(found[key]) > 1]:
        raise ValueError(
            f"{options.erase}: several sources have the key {several[0]!r}. Give the file the "
            f"columns {layout.key!r} and {layout.source!r}."
        )
    if unknown := [key for key, source in listed if not lookup.find(key, source)]:
        warn(f"{options.erase}: {len(unknown):,} key(s) name no row, the first {unknown[0]!r}.")
    return listed


def _without(listed: list[Erasure], key: str, table: TableFile, sources: list[str]) -> TableFile:
    """Return a table without the rows that are to be erased."""
    today = KeyLookup(table.texts(key), sources)
    if not (rows := {row for each in listed for row in today.find(*each)}):
        return table
    warn(f"{table.path} still has {len(rows):,} erased row(s), which are left out.")
    return table.take([row for row in range(table.n_rows) if row not in rows])


def _locate(state: LinkState, records: Records, lookup: KeyLookup, is_full: bool) -> np.ndarray:
    """Return the position of each record in the state, or -1 if it is new.

    A row that has a key is known by that, and any other by its cells. Copies of a row are counted.
    Their other cells, or else their ids, tell which is which.
    """
    n_held, contents = state.n_rows, records.contents
    found = map(lookup.find, records.keys, records.sources)
    positions = np.array([rows[-1] if rows else -1 for rows in found], np.int64)
    is_free = state.is_live & np.array([not key for key in state.keys], bool)

    def pair_up(ours: Sequence[Any], theirs: Sequence[Any], allowed: np.ndarray) -> None:
        waiting = defaultdict[Any, deque[int]](deque)
        for k in np.flatnonzero(positions < 0).tolist():
            waiting[contents[n_held + k], theirs[k]].append(k)
        for position in np.flatnonzero(is_free & allowed).tolist():
            if rows := waiting.get((contents[position], ours[position])):
                positions[rows.popleft()], is_free[position] = position, False

    if not is_free.any():
        return positions
    everywhere, today = np.ones(n_held, bool), set(contents[n_held:])
    is_there = np.array([content in today for content in contents[:n_held]], bool)
    pair_up(state.checksums.tolist(), records.checksums, everywhere)
    pair_up(state.ids(), records.ids, everywhere)
    # In a file of new rows, one that equals an old row in its few cells may well be a stranger.
    if not is_full and 2 * is_there.sum() <= state.is_live.sum():
        doubtful = np.flatnonzero(is_there & is_free)
        is_there[doubtful] = state.identify(doubtful)
    pair_up([None] * n_held, [None] * len(positions), is_there)
    return positions


def _left_out(
    state: LinkState, records: Records, positions: np.ndarray, options: LinkOptions
) -> np.ndarray:
    """Return the positions of the rows of the files' sources that the files no longer have."""
    if empty := [table.path for table in records.tables if not table.n_rows]:
        raise ValueError(f"{empty[0]} has no rows, so it is not the whole table that --full needs.")
    # A file is one whole source, unless a column tells the sources apart.
    codes, names = factorize(state.sources if records.layout.by_file else [""] * state.n_rows)
    is_covered = state.is_live.copy()
    if records.layout.by_file:
        is_covered &= np.isin(names, list(set(records.sources)))[codes]
    is_gone = is_covered & ~np.isin(np.arange(state.n_rows), positions)
    counts = (np.bincount(codes, each).astype(int).tolist() for each in (is_gone, is_covered))
    for n_gone, n_rows in zip(*counts, strict=True):
        if n_gone == n_rows > 0 or n_gone > max(n_rows / 2, _FEW_ROWS):
            raise ValueError(
                f"--full would erase {n_gone:,} of {n_rows:,} rows in {options.state}, so this "
                "does not look like the whole table. If they must go, use --erase."
            )
    return np.flatnonzero(is_gone)


def _follow_ids(state: LinkState, records: Records, positions: np.ndarray) -> list[Any]:
    """Move held rows to the ids that their records have, and return all records' ids as labels."""
    ids, present, n_held = state.style.labels_of(records.ids), state.ids(), state.n_rows
    names = state.cluster_names
    if taken := [text for text, each in zip(records.ids, ids, strict=True) if each in names]:
        raise ValueError(
            f"The id {taken[0]} looks like one that was issued, and is not. Change it."
        )
    moves, is_held = defaultdict(list), positions < n_held
    for k, (position, text) in enumerate(zip(positions.tolist(), records.ids, strict=True)):
        if text is not None and not (is_held[k] and text == present[position]):
            moves[ids[k]].append(k)
    if records.layout.has_own_ids:
        _refuse_issued_numbers(state, records, moves)
    moved = [k for rows in moves.values() for k in rows if is_held[k]]
    state.move_rows(positions[moved], [ids[k] for k in moved])
    state.pin(positions[is_held & records.has_own_id], True)
    return ids


def _refuse_issued_numbers(state: LinkState, records: Records, moves: dict[Any, list[int]]) -> None:
    """Refuse a number of the user's that was issued to strangers before the user gave any."""
    labels = state.labels
    numbers = [each for each in moves if isinstance(each, int) and each < state.first_prefixed]
    issued = np.setdiff1d(np.intersect1d(numbers, labels), labels[state.is_pinned]).astype(int)
    if rows := [(label, moves[label][0]) for label in issued.tolist()]:
        fitting = state.likeliest([records.inputs[k] for _, k in rows]).tolist()
        if odd := [label for (label, _), fit in zip(rows, fitting, strict=True) if label != fit]:
            raise ValueError(
                f"The id {odd[0]} was issued to other rows before you gave ids of your own. Give "
                "yours a letter, as in C1234."
            )


def _obey(
    state: LinkState,
    records: Records,
    positions: np.ndarray,
    answers: list[FileAnswer],
    first_new: int,
) -> None:
    """Make the clusters agree with the answers, and learn from them; or refuse them."""
    if not answers:
        return
    is_pinned = state.is_pinned.copy()
    has_id = np.array([each is not None for each in records.ids], bool)
    is_pinned[positions[has_id & (positions < state.n_rows)]] = True
    sure = sure_answers(answers, np.where(is_pinned, state.labels, -1))
    state.obey(sure, is_pinned, first_new)
    state.learn(sure, withdrawn={(b, a) for a, b, same, _ in answers if same is None})
    state.confidence[np.concatenate(sure.where(True))] = 1.0
    state.fits[np.concatenate(sure.where(True))] = -1
    # A "no" about a row of the cluster that an edited row fits settles that doubt.
    for rows, others in sure.where(False), sure.where(False)[::-1]:
        state.fits[rows[state.fits[rows] == state.labels[others]]] = -1


def _other_fits(state: LinkState, positions: np.ndarray) -> list[str]:
    """Return for some rows the id of the other cluster that each fits, if that still is one."""
    labels, fits = state.labels, state.fits[positions]
    rows = np.flatnonzero((fits >= 0) & (fits != labels[positions]) & np.isin(fits, labels))
    found = dict(
        zip(
            rows.tolist(), state.style.ids_of(fits[rows].tolist(), state.cluster_names), strict=True
        )
    )
    _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    misfits = np.flatnonzero((fits == FITS_NONE) & (sizes[codes[positions]] > 1))
    found |= dict.fromkeys(misfits.tolist(), "none")
    if found:
        warn(f"{len(found):,} edited row(s) no longer fit their cluster best; see fits_cluster.")
    return [found.get(k, "") for k in range(len(positions))]


def _warn_of_changes(ids: list[tuple[str, str]]) -> None:
    if changes := [(old, new) for old, new in ids if old != new]:
        warn(
            f"Your answers or ids changed the id of {len(changes):,} earlier row(s), the first "
            f"from {changes[0][0]!r} to {changes[0][1]!r}."
        )


def _warn_of_respelling(records: Records, new: list[int], n_held: int) -> None:
    """Name a column if most new rows differ from an earlier row in that alone."""
    old, layout = records.contents[:n_held], records.layout
    seen = set(old)
    some: list[Row] = [records.contents[n_held + k] for k in new[:: len(new) // 100 + 1]]
    some = [row for row in some if row not in seen]
    if len(some) < 3 or len(layout.columns) < 3:
        return
    for k, name in enumerate(layout.columns):
        rest = itemgetter(*(j for j in range(len(layout.names)) if j != k))
        found = set(map(rest, some)).intersection(map(rest, old))
        if 2 * sum(rest(row) in found for row in some) > len(some):
            warn(
                f"Most new rows differ from an earlier row only in the column {name!r}. If it "
                "has only been written in another way, they are now held twice."
            )
