"""Relate each chat message to those before it: whom it addresses, the pace, and who is a bot.

What that shows is kept as one row of integers for each message.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any, Self

import numpy as np

from sklearn_sglove._runtime import Growing, empty, kernel
from sklearn_sglove._storage import Array, require
from sklearn_sglove._tables import MISSING
from sklearn_sglove.pairs._chat._replies import Replies
from sklearn_sglove.pairs._chat._text import BOT, CALLS, COMMAND, CUES, N_SPELLINGS
from sklearn_sglove.pairs._stores import NewRows, Ragged, Store

HISTORY_ROWS = 300
"""How many earlier rows a message's history consists of."""

# A message's fields, in the order in which they are stored. The reader gives the first ten,
# followed by the number of keys of mentions (negative if the first opens the text), those keys, and
# the words that may be names.
SPEAKER, ALIAS, PREFIX, TIME, TRAITS, TO, CALL, CALL_PREFIX, CALL_MASK, N_WORDS = range(10)
# OWN and TO_BACK count the rows back to the last one of the speaker and of the addressee, or are
# 0. SHIFT counts the detached rows before this one, which it must not see. The last three count
# the speaker's earlier messages, those of them that were directed, and the calls to the speaker.
ALSO, LAST_TO, LAST_CALLER, PARTNER, OWN, TO_BACK, SHIFT, N_OWN, N_TO, N_FROM = range(10, 20)
# TIME is a clock that counts in paces, and GIVEN_TIME the time as it came. Both are floats.
GIVEN_TIME = 20
N_READ, N_FIELDS = 10, 21
# A call that fits no name is taken for a misspelling of one with the same first four bytes.
_FOUR_BYTES = 2**32 - 1
# A pace is the time that this many rows usually take.
_SPAN = 10
_LONGEST_STEP = 1000.0
# A bot answers within this many rows of a command.
_BOT_DELAY = 2
# The fields that are read of a message: no speaker, alias, addressee or call.
_NO_MESSAGE = np.array([MISSING, MISSING, 0, 0, 0, MISSING, MISSING, 0, 0, 0], np.int64)
_N_CUES = len(CUES)
_QUESTION = 1 << CUES.index("question")

Flags = Sequence[tuple[str, bool]]


@dataclass(frozen=True)
class Messages:
    """What the reader gives, and the keys of each message's reply and id, if the table has ids."""

    records: Ragged
    keys: np.ndarray | None
    has_replies: bool

    def __len__(self) -> int:
        return len(self.records)


class HistoryStore(Store):
    """Keeps a row of fields for each message.

    The first `n_freed` rows are of freed messages, which are still in the history of later ones.
    `replies` is None until a message has an id.
    """

    replies: Replies | None = None

    def __init__(self) -> None:
        self._rows, self.n_freed = Growing(np.empty((0, N_FIELDS), np.int64)), 0

    @property
    def rows(self) -> np.ndarray:
        return self._rows.values

    def extended(self, encoded: Any, new: NewRows) -> Self:
        offsets, records = encoded.records.offsets, encoded.records.values
        offsets, start = offsets[new.part.start : new.part.stop + 1], len(self.rows)
        n_rows, n_held, replies = len(offsets) - 1, start - self.n_freed, self.replies
        answered = np.full(n_rows, -1)
        if replies is not None or encoded.keys is not None:
            keys = np.full((new.part.stop, 2), MISSING) if encoded.keys is None else encoded.keys
            replies = Replies.blank(n_held) if replies is None else replies
            replies = replies.extended(keys, new, encoded.has_replies and encoded.keys is not None)
            answered = replies.answered(np.arange(n_held, n_held + n_rows))
            answered[answered >= 0] += self.n_freed
        grown = self._rows.extended(np.empty((n_rows, N_FIELDS), np.int64))
        _fill_history(offsets, records, answered, grown.values, start, new.detached)
        _fill_clock_and_bots(grown.values, start, new.detached)
        return self._with(_rows=grown)._with_replies(replies)

    def _with_replies(self, replies: Replies | None) -> Self:
        return self._with(replies=replies, can_forget=replies is None or not replies.are_expected)

    def since(self, start: int) -> Self:
        n_freed = min(self.n_freed + start, HISTORY_ROWS)
        store = self._with(_rows=self._rows.since(self.n_freed + start - n_freed), n_freed=n_freed)
        return store._with_replies(None if self.replies is None else self.replies.since(start))

    def without(self, indices: np.ndarray) -> Self:
        # Later messages read these rows, so they become events of the server at once.
        blank = np.zeros((1, N_FIELDS), np.int64)
        _fill_history(np.array([0, N_READ], np.int64), _NO_MESSAGE, np.array([-1]), blank, 0, False)
        blank.view(np.float64)[:, GIVEN_TIME] = np.nan
        held = indices[indices >= -self.n_freed]
        replies = None if self.replies is None else self.replies.without(indices)
        return self._with(_rows=self._rows.edited(self.n_freed + held, blank), replies=replies)

    def to_state(self) -> dict[str, Any]:
        return {"rows": self.rows} | ({} if self.replies is None else self.replies.to_state())

    def from_state(self, state: dict[str, Any], n_rows: int) -> Self:
        rows = Array(np.int64, None, N_FIELDS).check(state["rows"], "a chat's history")
        require(is_valid_history(rows, len(rows) - n_rows), "a chat's history is impossible")
        store = self._with(_rows=Growing(rows), n_freed=len(rows) - n_rows)
        return store._with_replies(Replies.from_state(state, n_rows) if "keys" in state else None)


def named_outputs(function: Callable[..., Any]) -> Any:
    """Make a kernel of a function that returns ``(name, value)`` pairs, with 0 for each name.

    Strings are slow to compile. `names_of` still finds them.
    """

    def blank(constant: Any) -> Any:
        if isinstance(constant, tuple):
            return tuple(map(blank, constant))
        return 0 if isinstance(constant, str) else constant

    code = function.__code__.replace(co_consts=blank(function.__code__.co_consts))
    compiled: Any = kernel(FunctionType(code, function.__globals__))
    compiled.with_names = function
    return compiled


def names_of(definitions: Any, *blanks: Any) -> list[str]:
    """Return the names in a kernel's ``(name, value)`` pairs, by calling it on `blanks`.

    It runs as plain Python. It must not call another kernel, which would compile at import.
    """
    return [name for name, _ in definitions.with_names(*blanks)]


@kernel
def pack_bits(flags: Flags) -> int:
    """Return a bit for each flag, the first one lowest."""
    bits = 0
    for bit in range(len(flags)):
        bits |= (1 if flags[bit][1] else 0) << bit
    return bits


@named_outputs
def _history_traits(
    cues: int, to: int, last_to: int, own: int, n_own: int, called: int, in_passing: bool,
    to_newcomer: bool,
) -> Flags:  # fmt: skip
    """Return the traits that history gives a message. Their bits are stored: add at the end."""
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


TRAIT_NAMES = (*CUES, *names_of(_history_traits, *[0] * 8))
"""The name of each bit of the field TRAITS."""


@kernel
def _rows_back(rows: np.ndarray, end: int, field: int, value: int, mask: int, speaker: int) -> int:
    """Return how far before `end` a user other than `speaker` last had this value, or 0."""
    if value != MISSING and mask != 0:
        for back in range(1, min(end, HISTORY_ROWS) + 1):
            if rows[end - back, field] & mask == value and rows[end - back, SPEAKER] != speaker:
                return back
    return 0


@kernel
def _rows_back_to_mention(
    rows: np.ndarray, end: int, records: np.ndarray, at: int, speaker: int
) -> int:
    """Return how far before `end` the user spoke whose mention starts at `at`, or 0."""
    for k in range(N_SPELLINGS):
        field = SPEAKER if k < N_SPELLINGS - 1 else ALIAS
        back = _rows_back(rows, end, field, records[at + k], -1, speaker)
        if back:
            return back
    return 0


@kernel
def _fill_history(
    offsets: np.ndarray,
    records: np.ndarray,
    answered: np.ndarray,
    rows: np.ndarray,
    start: int,
    detached: bool,
) -> None:
    """Fill `rows` from `start` on, each from its record, its history and the row it `answered`."""
    for k in range(len(offsets) - 1):
        row, end = rows[start + k], start if detached else start + k
        for field in range(N_READ):
            row[field] = records[offsets[k] + field]
        me, to, also = row[SPEAKER], row[TO], MISSING
        to_back = _rows_back(rows, end, SPEAKER, to, -1, me)
        at, stop = offsets[k] + N_READ + 1, offsets[k + 1]
        n_keys = records[at - 1] if at <= stop else 0
        names = at + abs(n_keys)
        if to == MISSING and me != MISSING:
            if n_keys < 0:
                to_back = _rows_back_to_mention(rows, end, records, at, me)
                row[TRAITS] |= CALLS if to_back else 0
            if not to_back:
                to_back = _rows_back(rows, end, ALIAS, row[CALL], -1, me)
            if not to_back:
                to_back = _rows_back(rows, end, PREFIX, row[CALL_PREFIX], row[CALL_MASK], me)
            if not to_back and row[TRAITS] & CALLS and row[CALL_MASK] >= _FOUR_BYTES:
                to_back = _rows_back(
                    rows, end, PREFIX, row[CALL_PREFIX] & _FOUR_BYTES, _FOUR_BYTES, me
                )
            if to_back:
                to = rows[end - to_back, SPEAKER]
        in_passing = False
        while at < stop and me != MISSING:
            if at < names:
                back = _rows_back_to_mention(rows, end, records, at, me)
                at += N_SPELLINGS
            else:
                back = _rows_back(rows, end, ALIAS, records[at], -1, me)
                at += 1
            if back and to == MISSING:
                to, to_back, in_passing = rows[end - back, SPEAKER], back, True
            elif back and rows[end - back, SPEAKER] != to:
                also = rows[end - back, SPEAKER]
                break
        if (
            to == MISSING
            and me != MISSING
            and answered[k] >= 0
            and rows[answered[k], SPEAKER] != me
        ):
            to = rows[answered[k], SPEAKER]
            to_back = _rows_back(rows, end, SPEAKER, to, -1, me)

        own = n_own = called = n_to = n_from = 0
        last_to, last_caller, partner = MISSING, MISSING, to
        for back in range(1, min(end, HISTORY_ROWS) + 1 if me != MISSING else 0):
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
        traits = _history_traits(
            row[TRAITS], to, last_to, own, n_own, called, in_passing, to_newcomer
        )
        row[TRAITS] |= pack_bits(traits) << _N_CUES


def is_valid_history(rows: np.ndarray, n_freed: int) -> bool:
    """Return whether the kernels stay within bounds on `rows`, which may come from a file.

    The first `n_freed` rows serve only as history, and may point before the array's start.
    """
    if rows.dtype != np.int64 or rows.shape[1:] != (N_FIELDS,) or not 0 <= n_freed <= len(rows):
        return False
    counts = rows[:, [OWN, TO_BACK, N_OWN, N_TO, N_FROM]]
    if (counts < 0).any() or (counts > HISTORY_ROWS).any() or (rows[:, [SHIFT, N_WORDS]] < 0).any():
        return False
    live = rows[n_freed:]
    n_visible = np.arange(n_freed, len(rows)) - live[:, SHIFT]
    return bool((np.maximum(live[:, OWN], live[:, TO_BACK]) <= n_visible).all())


@kernel
def _in_paces(step: float, times: np.ndarray, spans: np.ndarray) -> float:
    """Return a step of time in the pace of `times`. `spans` is a buffer.

    The longest and the shortest quarter of the spans are left out, and with them the nights.
    """
    lag, n = min(max(len(times) // 4, 1), _SPAN), 0
    for k in range(0, len(times) - lag, lag):
        span = abs(times[k] - times[k + lag])
        if span > 0:
            at = n
            while at and spans[at - 1] > span:
                spans[at] = spans[at - 1]
                at -= 1
            spans[at] = span
            n += 1
    if n == 0:
        return np.sign(step) / _SPAN
    total = 0.0
    for k in range(n // 4, n - n // 4):
        total += spans[k]
    # With a single division, whole numbers give exactly the same result in any unit.
    paces = step * (lag * (n - 2 * (n // 4))) / (total * _SPAN)
    return min(max(paces, -_LONGEST_STEP), _LONGEST_STEP)


@kernel
def _answers_commands(rows: np.ndarray, row: int, end: int) -> bool:
    """Return whether a row's speaker has mostly spoken right after others' commands."""
    me, oldest = rows[row, SPEAKER], max(end - HISTORY_ROWS, 0)
    n_answers = n_others = 0
    while n_others <= n_answers + 1:
        answers = False
        for earlier in range(max(end - _BOT_DELAY, oldest), end):
            answers |= rows[earlier, TRAITS] & COMMAND != 0 and rows[earlier, SPEAKER] != me
        n_answers, n_others = n_answers + int(answers), n_others + int(not answers)
        own = rows[row, OWN]
        row = end = end - own
        if own == 0 or row < oldest:
            break
    return n_answers >= 2 and n_answers >= 2 * n_others


@kernel
def _fill_clock_and_bots(rows: np.ndarray, start: int, detached: bool) -> None:
    """Convert the times of the rows from `start` on to paces, and flag the bots among them."""
    times = rows.view(np.float64)
    recent, spans = empty(HISTORY_ROWS), empty(HISTORY_ROWS)
    for row in range(start, len(rows)):
        end = start if detached else row
        if rows[row, SPEAKER] != MISSING and _answers_commands(rows, row, end):
            rows[row, TRAITS] |= BOT
        now = times[row, GIVEN_TIME] = times[row, TIME]
        if np.isnan(now):
            continue
        clock, n = 0.0, 0
        for earlier in range(end - 1, max(end - HISTORY_ROWS, 0) - 1, -1):
            if not np.isnan(times[earlier, GIVEN_TIME]):
                recent[n] = times[earlier, GIVEN_TIME]
                n += 1
                if n == 1:
                    clock = times[earlier, TIME]
                    if recent[0] == now:
                        break
        times[row, TIME] = clock + _in_paces(now - recent[0], recent[:n], spans) if n else 0.0
