"""Place a chat message among the ones before it, and keep what that shows in a row of integers."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sklearn_sglove._runtime import kernel
from sklearn_sglove._tables import MISSING
from sklearn_sglove.pairs._chat._names import N_SPELLINGS
from sklearn_sglove.pairs._chat._text import CALLS, CUES

MEMORY = 300
"""How many earlier rows a message's history consists of."""

# A message's fields, whose order pickles rely on. The reader gives the first ten, followed by the
# number of keys of mentions (negative if the first opens the text), those keys, and the words that
# may be names.
SPEAKER, ALIAS, PREFIX, TIME, TRAITS, TO, CALL, CALL_PREFIX, CALL_MASK, N_WORDS = range(10)
# OWN and TO_BACK count the rows back to the last one of the speaker and of the addressee, or are
# 0. SHIFT counts the detached rows before this one, which it must not see. The last three count
# the speaker's earlier messages, those of them that were directed, and the calls to the speaker.
ALSO, LAST_TO, LAST_CALLER, PARTNER, OWN, TO_BACK, SHIFT, N_OWN, N_TO, N_FROM = range(10, 20)
N_READ, N_FIELDS = 10, 20
# A call that fits no name is taken for a misspelling of one with the same first four bytes.
_FOUR_BYTES = 2**32 - 1

_N_CUES = len(CUES)
_QUESTION = 1 << CUES.index("question")

Flags = Sequence[tuple[str, bool]]


def names_of(definitions: Callable[..., Sequence[tuple[str, Any]]], *blanks: Any) -> list[str]:
    """Return the names in a kernel's ``(name, value)`` pairs, by calling it on `blanks`.

    It runs as plain Python. It must not call another kernel, which would compile at import.
    """
    plain = getattr(definitions, "py_func", definitions)
    return [name for name, _ in plain(*blanks)]


@kernel
def pack(flags: Flags) -> int:
    """Return a bit for each flag, the first one lowest."""
    bits = 0
    for bit in range(len(flags)):
        bits |= (1 if flags[bit][1] else 0) << bit
    return bits


@kernel
def _standing(
    cues: int, to: int, last_to: int, own: int, n_own: int, called: int, in_passing: bool,
    to_newcomer: bool,
) -> Flags:  # fmt: skip
    """Return the traits that history gives a message. Pickles hold their bits: add at the end."""
    return (
        ("directed", to != MISSING),
        ("names_in_passing", in_passing),
        ("new", own == 0),
        ("was_called", called > 0 and (own == 0 or called < own)),
        ("active", 0 < own <= 10),
        ("back", own > 50),
        ("has_partner", last_to != MISSING or called > 0),
        ("regular", n_own >= 10),
        ("called_newcomer", to_newcomer),
        ("open_question", to == MISSING and cues & _QUESTION != 0),
    )


TRAIT_NAMES = (*CUES, *names_of(_standing, *[0] * 8))
"""The name of each bit of the field TRAITS."""


@kernel
def _back(rows: np.ndarray, end: int, field: int, value: int, mask: int, speaker: int) -> int:
    """Return how far before `end` a user other than `speaker` last had this value, or 0."""
    if value != MISSING and mask != 0:
        for back in range(1, min(end, MEMORY) + 1):
            if rows[end - back, field] & mask == value and rows[end - back, SPEAKER] != speaker:
                return back
    return 0


@kernel
def _mentioned(rows: np.ndarray, end: int, records: np.ndarray, at: int, speaker: int) -> int:
    """Return how far before `end` the user spoke whose mention starts at `at`, or 0."""
    for k in range(N_SPELLINGS):
        field = SPEAKER if k < N_SPELLINGS - 1 else ALIAS
        back = _back(rows, end, field, records[at + k], -1, speaker)
        if back:
            return back
    return 0


@kernel
def recall(
    offsets: np.ndarray, records: np.ndarray, rows: np.ndarray, start: int, detached: bool
) -> None:
    """Fill `rows` from `start` on, each from its record and the `MEMORY` rows before it."""
    for k in range(len(offsets) - 1):
        row, end = rows[start + k], start if detached else start + k
        for field in range(N_READ):
            row[field] = records[offsets[k] + field]
        me, to, also = row[SPEAKER], row[TO], MISSING
        to_back = _back(rows, end, SPEAKER, to, -1, me)
        at, stop = offsets[k] + N_READ + 1, offsets[k + 1]
        n_keys = records[at - 1] if at <= stop else 0
        names = at + abs(n_keys)
        if to == MISSING and me != MISSING:
            if n_keys < 0:
                to_back = _mentioned(rows, end, records, at, me)
                row[TRAITS] |= CALLS if to_back else 0
            if not to_back:
                to_back = _back(rows, end, ALIAS, row[CALL], -1, me)
            if not to_back:
                to_back = _back(rows, end, PREFIX, row[CALL_PREFIX], row[CALL_MASK], me)
            if not to_back and row[TRAITS] & CALLS and row[CALL_MASK] >= _FOUR_BYTES:
                to_back = _back(rows, end, PREFIX, row[CALL_PREFIX] & _FOUR_BYTES, _FOUR_BYTES, me)
            if to_back:
                to = rows[end - to_back, SPEAKER]
        in_passing = False
        while at < stop and me != MISSING:
            if at < names:
                back = _mentioned(rows, end, records, at, me)
                at += N_SPELLINGS
            else:
                back = _back(rows, end, ALIAS, records[at], -1, me)
                at += 1
            if back and to == MISSING:
                to, to_back, in_passing = rows[end - back, SPEAKER], back, True
            elif back and rows[end - back, SPEAKER] != to:
                also = rows[end - back, SPEAKER]
                break

        own = n_own = called = n_to = n_from = 0
        last_to, last_caller, partner = MISSING, MISSING, to
        for back in range(1, min(end, MEMORY) + 1 if me != MISSING else 0):
            earlier, other = end - back, MISSING
            if rows[earlier, SPEAKER] == me:
                own, n_own, other = own or back, n_own + 1, rows[earlier, TO]
                n_to += 1 if other != MISSING else 0
                if last_to == MISSING:
                    last_to = other
            elif rows[earlier, TO] == me or rows[earlier, ALSO] == me:
                n_from += 1
                if not called:
                    last_caller = other = rows[earlier, SPEAKER]
                    called = back
            if partner == MISSING:
                partner = other
        row[TO], row[ALSO], row[LAST_TO], row[LAST_CALLER] = to, also, last_to, last_caller
        row[PARTNER], row[OWN], row[TO_BACK], row[SHIFT] = partner, own, to_back, start + k - end
        row[N_OWN], row[N_TO], row[N_FROM] = n_own, n_to, n_from
        to_newcomer = to_back > 0 and rows[end - to_back, OWN] == 0
        standing = _standing(row[TRAITS], to, last_to, own, n_own, called, in_passing, to_newcomer)
        row[TRAITS] |= pack(standing) << _N_CUES


def is_sound(rows: np.ndarray, lead: int) -> bool:
    """Return whether the kernels stay within bounds on `rows`, which may come from a file.

    The first `lead` rows serve only as history, and may point before the array's start. All rows
    are checked, so leave out any room that has not been written.
    """
    if rows.dtype != np.int64 or rows.shape[1:] != (N_FIELDS,) or not 0 <= lead <= len(rows):
        return False
    counts = rows[:, [OWN, TO_BACK, N_OWN, N_TO, N_FROM]]
    if (counts < 0).any() or (counts > MEMORY).any() or (rows[:, [SHIFT, N_WORDS]] < 0).any():
        return False
    live = rows[lead:]
    n_visible = np.arange(lead, len(rows)) - live[:, SHIFT]
    return bool((np.maximum(live[:, OWN], live[:, TO_BACK]) <= n_visible).all())
