"""Kernels that place a chat message among the ones before it, and compare it with each."""

import numpy as np

from sklearn_sglove._frames import MISSING
from sklearn_sglove._runtime import inlined, kernel
from sklearn_sglove.pairs._chat_text import BOT, CALLS, COMMAND, CUES

MEMORY = 300
"""How many earlier rows a message's history consists of."""

# A message's fields. The reader gives the first ten, followed by the words that may be names.
SPEAKER, ALIAS, PREFIX, TIME, TRAITS, TO, CALL, CALL_PREFIX, CALL_MASK, N_WORDS = range(10)
# OWN and TO_BACK count the rows back to the last one of the speaker and of the addressee, or are
# 0. SHIFT counts the detached rows before this one, which it must not see. The last three count
# the speaker's earlier messages, those of them that were directed, and the calls to the speaker.
ALSO, LAST_TO, LAST_CALLER, PARTNER, OWN, TO_BACK, SHIFT, N_OWN, N_TO, N_FROM = range(10, 20)
N_READ, N_FIELDS = 10, 20
# A call that fits no name is taken for a misspelling of one with the same first four bytes.
_FOUR_BYTES = 2**32 - 1

_N_CUES = len(CUES)
_TRAITS = (
    *CUES,
    *("directed", "names_in_passing", "new", "was_called", "active", "back", "has_partner"),
    *("regular", "called_newcomer", "open_question"),
)
_QUESTION = 1 << CUES.index("question")
_RELATIONS = (
    *("same_speaker", "own_latest", "own_second_latest", "own_open", "own_same_addressee"),
    *("own_other_addressee", "by_addressee", "addressee_latest", "by_addressee_open"),
    *("by_addressee_to_speaker", "by_addressee_to_other", "to_speaker", "to_speaker_latest"),
    *("to_speaker_unanswered", "same_addressee", "by_partner", "speaker_is_its_partner"),
    *("same_partner", "by_last_addressee", "by_last_caller", "by_second_name", "speaker_called_it"),
    *("speaker_called_it_since", "it_called_speaker", "its_speakers_latest", "was_answered"),
    *("speaker_spoke_since", "just_before_own", "similar_name", "stranger", "latest_exchange"),
    "to_partner",
)
_OTHERS = (
    *("server", "antecedent_server", "bot_after_command", "bot_after_latest_command"),
    *("bot_same_addressee", "bot_to_its_speaker", "command_after_open", "new_after_new"),
    *("stranger_open_question", "stranger_unanswered", "stranger_adjacent", "greeting_returned"),
)
_GREETS = 1 << CUES.index("greets")
_DIRECTED, _NEW = 1 << _TRAITS.index("directed"), 1 << _TRAITS.index("new")
_DISTANCES = (1, 2, 3, 5, 8, 12, 20, 35, 60)
_GAPS = (0.0, 0.5, 1.0, 2.0, 4.0, 8.0, 30.0)
_COSINES = (0.0, 0.04, 0.08, 0.15, 0.25, 0.4, 0.8)


def _bins(name: str, edges: tuple[float, ...], *conditions: str) -> list[str]:
    bins = [*(f"{name}<={edge:g}" for edge in edges), f"{name}>{edges[-1]:g}"]
    return [condition + label for condition in conditions for label in bins]


# The outputs that are 0 or 1 come in blocks of at most 32, each of which is one word of bits.
_BLOCKS = (
    [f"item({name})" for name in _TRAITS],
    [f"antecedent({name})" for name in _TRAITS],
    [f"own_latest*item({name})" for name in _TRAITS],
    [f"open*{name}" for name in _RELATIONS],
    [f"directed*{name}" for name in _RELATIONS],
    _bins("distance", _DISTANCES, "stranger*", "contact*", "same_speaker*"),
    _bins("gap", _GAPS, "stranger*", "contact*", "same_speaker*"),
    _bins("cosine", _COSINES, "stranger*", "contact*", "same_speaker*"),
    _OTHERS,
    [f"same_speaker*antecedent({name})" for name in _TRAITS],
)
_SIZES = tuple(len(block) for block in _BLOCKS)
_AMOUNTS = (
    "cosine",
    "log_distance",
    "log_gap",
    "log_silence",
    "log_later",
    "log_speakers",
    "log_own_distance",
    "log_call_distance",
    "log_contact_distance",
    *(
        f"{side}({name})"
        for name in ("log_words", "log_messages", "directed_share", "log_calls")
        for side in ("item", "antecedent")
    ),
)
_N_AMOUNTS = len(_AMOUNTS)
OUTPUTS = (*_AMOUNTS, *(name for block in _BLOCKS for name in block))


@inlined
def _pack(flags: tuple[bool, ...]) -> int:
    bits = 0
    for bit in range(len(flags)):
        bits |= (1 if flags[bit] else 0) << bit
    return bits


@inlined
def _same(a: int, b: int) -> bool:
    return (a == b) & (a != MISSING)


@inlined
def _bin(value: float, edges: tuple[float, ...]) -> int:
    index = 0
    for edge in edges:
        index += 1 if value > edge else 0
    return index


@kernel
def _back(rows: np.ndarray, end: int, field: int, value: int, mask: int, speaker: int) -> int:
    """Return how far before `end` a user other than `speaker` last had this value, or 0."""
    if value != MISSING and mask != 0:
        for back in range(1, min(end, MEMORY) + 1):
            if rows[end - back, field] & mask == value and rows[end - back, SPEAKER] != speaker:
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
        if to == MISSING and me != MISSING:
            to_back = _back(rows, end, ALIAS, row[CALL], -1, me)
            if not to_back:
                to_back = _back(rows, end, PREFIX, row[CALL_PREFIX], row[CALL_MASK], me)
            if not to_back and row[TRAITS] & CALLS and row[CALL_MASK] >= _FOUR_BYTES:
                to_back = _back(rows, end, PREFIX, row[CALL_PREFIX] & _FOUR_BYTES, _FOUR_BYTES, me)
            if to_back:
                to = rows[end - to_back, SPEAKER]
        in_passing = False
        for at in range(offsets[k] + N_READ, offsets[k + 1] if me != MISSING else 0):
            back = _back(rows, end, ALIAS, records[at], -1, me)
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
        standing = (
            to != MISSING,
            in_passing,
            own == 0,
            called > 0 and (own == 0 or called < own),
            0 < own <= 10,
            own > 50,
            last_to != MISSING or called > 0,
            n_own >= 10,
            to_back > 0 and rows[end - to_back, OWN] == 0,
            to == MISSING and row[TRAITS] & _QUESTION != 0,
        )
        row[TRAITS] |= _pack(standing) << _N_CUES


# What `_survey` notes of each row of an item's history.
_LATER, _ANSWERED, _USER, _SPOKE_TO, _HEARD_FROM, _N_SPEAKERS = range(6)


@kernel
def _survey(rows: np.ndarray, item: int, notes: np.ndarray) -> tuple[int, int, int]:
    """Note what has become of each earlier row by the time of `item`, by distance back.

    _USER is the distance to the latest row of a row's speaker, and _SPOKE_TO and _HEARD_FROM are
    kept there. Returns the distances to the last row that named the item's speaker, to the last
    between the speaker and the partner, and to the last command.
    """
    end, me, partner = item - rows[item, SHIFT], rows[item, SPEAKER], rows[item, PARTNER]
    depth = min(end, MEMORY)
    notes.reshape(-1)[:] = 0
    called = exchange = command = n_speakers = 0
    for back in range(1, depth + 1):
        row = end - back
        speaker, to = rows[row, SPEAKER], rows[row, TO]
        notes[back, _N_SPEAKERS] = n_speakers
        if not notes[back, _USER]:
            notes[back, _USER] = back
            n_speakers += 1
        user = notes[back, _USER]
        before, target = back + rows[row, OWN], back + rows[row, TO_BACK]
        if back < before <= depth:
            notes[before, _USER], notes[before, _LATER] = user, notes[back, _LATER] + 1
        if back < target <= depth:
            notes[target, _ANSWERED] = 1
            if speaker == me and not notes[target, _SPOKE_TO]:
                notes[target, _SPOKE_TO] = back
        if notes[back, _SPOKE_TO] and not notes[user, _SPOKE_TO]:
            notes[user, _SPOKE_TO] = notes[back, _SPOKE_TO]
        if to == me or rows[row, ALSO] == me:
            called = called or back
            notes[user, _HEARD_FROM] = 1
        if (speaker == me and _same(to, partner)) or (to == me and _same(speaker, partner)):
            exchange = exchange or back
        if rows[row, TRAITS] & COMMAND:
            command = command or back
    return called, exchange, command


@kernel
def compare(
    rows: np.ndarray,
    times: np.ndarray,
    pace: float,
    items: np.ndarray,
    antecedents: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write `OUTPUTS` for each pair. The first, the cosine, is there already.

    `times` is `rows` seen as floats, and gaps are counted in units of `pace`.
    """
    bits = np.zeros((len(_SIZES), len(items)), np.uint32)
    # The last row stays zero, for antecedents beyond the history.
    notes = np.zeros((MEMORY + 2, 6), np.int64)
    logs = np.log(np.arange(1, MEMORY + 3)) / 4
    surveyed, called, exchange, command, silence = -1, 0, 0, 0, 0.0
    for pair in range(len(items)):
        i, j = items[pair], antecedents[pair]
        me, it = rows[i, SPEAKER], rows[j, SPEAKER]
        if me == MISSING or it == MISSING:
            for amount in range(_N_AMOUNTS):
                out[amount, pair] = 0
            bits[8, pair] = 1 if me == MISSING else 2
            continue
        end, own = i - rows[i, SHIFT], rows[i, OWN]
        if i != surveyed:
            called, exchange, command = _survey(rows, i, notes)
            surveyed = i
            silence = _in_paces(times[i, TIME], times[end - own, TIME], pace) if own else 0.0
            silence = np.log1p(silence) / 3
        back = min(max(end - j, 1), MEMORY + 1)
        traits, its_traits = rows[i, TRAITS], rows[j, TRAITS]
        to, its_to, partner = rows[i, TO], rows[j, TO], rows[i, PARTNER]
        later, user = notes[back, _LATER], notes[back, _USER]
        spoke_to, heard_from = notes[user, _SPOKE_TO], notes[user, _HEARD_FROM] > 0
        mine, by_addressee, is_open = me == it, to == it, its_to == MISSING
        to_me = (its_to == me) | (rows[j, ALSO] == me)
        is_latest, answered = user == back, notes[back, _ANSWERED] > 0
        by_second = rows[i, ALSO] == it
        stranger = not (mine | by_addressee | by_second | to_me | heard_from | (spoke_to > 0))
        relations = (
            mine,
            back == own,
            mine & (later == 1),
            mine & is_open,
            mine & _same(its_to, partner),
            mine & (not is_open) & (its_to != partner),
            by_addressee,
            by_addressee & is_latest,
            by_addressee & is_open,
            by_addressee & to_me,
            by_addressee & (not is_open) & (not to_me),
            to_me,
            back == called,
            to_me & ((own == 0) | (back < own)),
            _same(to, its_to) & (not mine),
            partner == it,
            rows[j, PARTNER] == me,
            _same(partner, rows[j, PARTNER]),
            rows[i, LAST_TO] == it,
            rows[i, LAST_CALLER] == it,
            by_second,
            spoke_to > 0,
            (spoke_to > 0) & (spoke_to < back),
            heard_from,
            is_latest,
            answered,
            (own > 0) & (own < back),
            (own > 0) & (own < back) & (back <= own + 2),
            _same(rows[i, ALIAS], rows[j, ALIAS]) & (not mine),
            stranger,
            back == exchange,
            _same(its_to, partner) & (not mine),
        )
        is_bot = traits & BOT != 0
        others = (
            False,
            False,
            is_bot & (its_traits & COMMAND != 0),
            is_bot & (back == command) & (back <= 5),
            is_bot & _same(to, its_to),
            is_bot & by_addressee,
            (traits & COMMAND != 0) & is_open & is_latest & (not mine),
            traits & its_traits & _NEW != 0,
            stranger & (traits & _DIRECTED == 0) & is_open & (its_traits & _QUESTION != 0),
            stranger & (traits & _DIRECTED == 0) & is_open & is_latest & (not answered),
            stranger & (traits & _DIRECTED == 0) & (back <= 2),
            traits & its_traits & _GREETS != 0,
        )
        tie = 2 if mine else 0 if stranger else 1
        gap = _in_paces(times[i, TIME], times[j, TIME], pace)
        bits[0, pair], bits[1, pair] = traits, its_traits
        bits[2, pair] = traits if back == own else 0
        bits[3 if to == MISSING else 4, pair] = _pack(relations)
        bits[5, pair] = 1 << (tie * (len(_DISTANCES) + 1) + _bin(back, _DISTANCES))
        if not np.isnan(times[i, TIME] - times[j, TIME]):
            bits[6, pair] = 1 << (tie * (len(_GAPS) + 1) + _bin(gap, _GAPS))
        bits[7, pair] = 1 << (tie * (len(_COSINES) + 1) + _bin(out[0, pair], _COSINES))
        bits[8, pair], bits[9, pair] = _pack(others), its_traits if mine else 0
        out[1, pair], out[2, pair], out[3, pair] = logs[back - 1], np.log(1 + gap) / 3, silence
        out[4, pair], out[5, pair] = logs[later], logs[notes[back, _N_SPEAKERS]]
        out[6, pair], out[7, pair], out[8, pair] = logs[own], logs[called], logs[spoke_to]
        for side, row in enumerate((i, j)):
            out[9 + side, pair] = logs[min(rows[row, N_WORDS], MEMORY)]
            out[11 + side, pair] = logs[rows[row, N_OWN]]
            out[13 + side, pair] = rows[row, N_TO] / (rows[row, N_OWN] + 1)
            out[15 + side, pair] = logs[rows[row, N_FROM]]

    output = _N_AMOUNTS
    for block in range(len(_SIZES)):
        words = bits[block]
        for bit in range(_SIZES[block]):
            values, mask = out[output], np.uint32(1 << bit)
            for pair in range(len(words)):
                values[pair] = np.float32(1) if np.uint32(words[pair] & mask) else np.float32(0)
            output += 1


@inlined
def _in_paces(a: float, b: float, pace: float) -> float:
    """Return the time between two rows, up to a limit, or 0 if it is not known."""
    gap = abs(a - b) / pace
    return 0.0 if np.isnan(gap) else min(gap, 1000.0)
