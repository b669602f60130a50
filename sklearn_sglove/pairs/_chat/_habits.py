"""Learn from a channel's last rows how fast it moves, and which of its users are bots."""

import numpy as np

from sklearn_sglove._runtime import kernel
from sklearn_sglove._tables import MISSING
from sklearn_sglove.pairs._chat._history import MEMORY, N_FIELDS, OWN, SPEAKER, TIME, TRAITS, recall
from sklearn_sglove.pairs._chat._text import BOT, COMMAND

GIVEN_TIME = N_FIELDS
"""One more field, for the time as it came. TIME is then a clock that counts in paces."""

# A pace is the time that this many rows usually take.
_SPAN = 10
_LONGEST_STEP = 1000.0
# A bot answers within this many rows of a command.
_PROMPTLY = 2


@kernel
def _in_paces(step: float, times: np.ndarray, spans: np.ndarray) -> float:
    """Return a step of time in the pace of `times`. `spans` is room to work in.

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
    me, oldest = rows[row, SPEAKER], max(end - MEMORY, 0)
    n_answers = n_others = 0
    while n_others <= n_answers + 1:
        answers = False
        for earlier in range(max(end - _PROMPTLY, oldest), end):
            answers |= rows[earlier, TRAITS] & COMMAND != 0 and rows[earlier, SPEAKER] != me
        n_answers, n_others = n_answers + int(answers), n_others + int(not answers)
        own = rows[row, OWN]
        row = end = end - own
        if own == 0 or row < oldest:
            break
    return n_answers >= 2 and n_answers >= 2 * n_others


@kernel
def recall_and_adapt(
    offsets: np.ndarray, records: np.ndarray, rows: np.ndarray, start: int, detached: bool
) -> None:
    """Do as `recall`, then set the clock of those rows and mark the bots."""
    recall(offsets, records, rows, start, detached)
    times = rows.view(np.float64)
    recent, spans = np.empty(MEMORY), np.empty(MEMORY)
    for row in range(start, len(rows)):
        end = start if detached else row
        if rows[row, SPEAKER] != MISSING and _answers_commands(rows, row, end):
            rows[row, TRAITS] |= BOT
        now = times[row, GIVEN_TIME] = times[row, TIME]
        if np.isnan(now):
            continue
        clock, n = 0.0, 0
        for earlier in range(end - 1, max(end - MEMORY, 0) - 1, -1):
            if not np.isnan(times[earlier, GIVEN_TIME]):
                recent[n] = times[earlier, GIVEN_TIME]
                n += 1
                if n == 1:
                    clock = times[earlier, TIME]
                    if recent[0] == now:
                        break
        times[row, TIME] = clock + _in_paces(now - recent[0], recent[:n], spans) if n else 0.0
