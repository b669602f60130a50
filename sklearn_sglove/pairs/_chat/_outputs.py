"""Compare a chat message with earlier ones.

Each output is a ``(name, value)`` pair in one of the kernels at the top.
`OUTPUTS` is read off the same pairs, so to add an output, add a line there.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sklearn_sglove._runtime import inlined, kernel
from sklearn_sglove._tables import MISSING
from sklearn_sglove.pairs._chat._history import (
    ALIAS,
    ALSO,
    LAST_CALLER,
    LAST_TO,
    MEMORY,
    N_FROM,
    N_OWN,
    N_TO,
    N_WORDS,
    OWN,
    PARTNER,
    SHIFT,
    SPEAKER,
    TIME,
    TO,
    TO_BACK,
    TRAIT_NAMES,
    TRAITS,
    Flags,
    names_of,
    pack,
)
from sklearn_sglove.pairs._chat._text import BOT, COMMAND

_QUESTION, _GREETS, _DIRECTED, _NEW = (
    1 << TRAIT_NAMES.index(name) for name in ("question", "greets", "directed", "new")
)
_LOGS = np.array([math.log(1 + count) / 4 for count in range(MEMORY + 1)])
_TIES = ("stranger", "contact", "same_speaker")
_DISTANCES = (1, 2, 3, 5, 8, 12, 20, 35, 60)
_GAPS = (0.0, 0.5, 1.0, 2.0, 4.0, 8.0, 30.0)
_COSINES = (0.0, 0.04, 0.08, 0.15, 0.25, 0.4, 0.8)


class _Message(NamedTuple):
    """The fields of a row that outputs use."""

    speaker: int = MISSING
    alias: int = MISSING
    to: int = MISSING
    also: int = MISSING
    last_to: int = MISSING
    last_caller: int = MISSING
    partner: int = MISSING
    traits: int = 0
    n_words: int = 0
    n_own: int = 0
    n_to: int = 0
    n_from: int = 0


class _Pair(NamedTuple):
    """All that is known of an item and an antecedent. Distances are in rows, and 0 for none."""

    item: _Message = _Message()
    it: _Message = _Message()  # The antecedent.
    cosine: float = 0.0
    timed: bool = False  # Both times are known.
    gap: float = 0.0  # The time between the two, in paces.
    log_silence: float = 0.0  # Of the time since the item's speaker last spoke.
    # The distances from the item to:
    back: int = 1  # the antecedent;
    own: int = 0  # the speaker's last row;
    called: int = 0  # the last row that named the speaker;
    exchange: int = 0  # the last row between the speaker and the partner;
    command: int = 0  # the last command;
    spoke_to: int = 0  # the speaker's last call to the antecedent's speaker.
    later: int = 0  # How many rows the antecedent's speaker has written since.
    n_speakers: int = 0  # How many users have spoken since.
    is_latest: bool = False  # The antecedent is its speaker's latest row.
    answered: bool = False  # A call has pointed to the antecedent.
    heard_from: bool = False  # The antecedent's speaker has named the item's.
    mine: bool = False  # Both have the same speaker.
    to_me: bool = False  # The antecedent names the item's speaker.
    stranger: bool = False  # Two speakers, of whom neither has named the other.


@kernel
def _amounts(p: _Pair) -> Sequence[tuple[str, float]]:
    """Return the outputs that are not just 0 or 1. `compare` expects the cosine first."""
    item, it = p.item, p.it
    return (
        ("cosine", p.cosine),
        ("log_distance", _LOGS[p.back - 1]),
        ("log_gap", np.log(1 + p.gap) / 3),
        ("log_silence", p.log_silence),
        ("log_later", _LOGS[p.later]),
        ("log_speakers", _LOGS[p.n_speakers]),
        ("log_own_distance", _LOGS[p.own]),
        ("log_call_distance", _LOGS[p.called]),
        ("log_contact_distance", _LOGS[p.spoke_to]),
        ("item(log_words)", _LOGS[min(item.n_words, MEMORY)]),
        ("antecedent(log_words)", _LOGS[min(it.n_words, MEMORY)]),
        ("item(log_messages)", _LOGS[item.n_own]),
        ("antecedent(log_messages)", _LOGS[it.n_own]),
        ("item(directed_share)", item.n_to / (item.n_own + 1)),
        ("antecedent(directed_share)", it.n_to / (it.n_own + 1)),
        ("item(log_calls)", _LOGS[item.n_from]),
        ("antecedent(log_calls)", _LOGS[it.n_from]),
    )


@kernel
def _relations(p: _Pair) -> Flags:
    """Return the flags that have one output for open items and one for directed items."""
    item, it, mine, to_me, back, own = p.item, p.it, p.mine, p.to_me, p.back, p.own
    by_addressee, is_open = item.to == it.speaker, it.to == MISSING
    to_partner = (it.to == item.partner) & (not is_open)
    return (
        ("same_speaker", mine),
        ("own_latest", back == own),
        ("own_second_latest", mine & (p.later == 1)),
        ("own_open", mine & is_open),
        ("own_same_addressee", mine & to_partner),
        ("own_other_addressee", mine & (not is_open) & (not to_partner)),
        ("by_addressee", by_addressee),
        ("addressee_latest", by_addressee & p.is_latest),
        ("by_addressee_open", by_addressee & is_open),
        ("by_addressee_to_speaker", by_addressee & to_me),
        ("by_addressee_to_other", by_addressee & (not is_open) & (not to_me)),
        ("to_speaker", to_me),
        ("to_speaker_latest", back == p.called),
        ("to_speaker_unanswered", to_me & ((own == 0) | (back < own))),
        ("same_addressee", (item.to == it.to) & (not is_open) & (not mine)),
        ("by_partner", item.partner == it.speaker),
        ("speaker_is_its_partner", it.partner == item.speaker),
        ("same_partner", (item.partner == it.partner) & (it.partner != MISSING)),
        ("by_last_addressee", item.last_to == it.speaker),
        ("by_last_caller", item.last_caller == it.speaker),
        ("by_second_name", item.also == it.speaker),
        ("speaker_called_it", p.spoke_to > 0),
        ("speaker_called_it_since", (p.spoke_to > 0) & (p.spoke_to < back)),
        ("it_called_speaker", p.heard_from),
        ("its_speakers_latest", p.is_latest),
        ("was_answered", p.answered),
        ("speaker_spoke_since", (own > 0) & (own < back)),
        ("just_before_own", (own > 0) & (own < back) & (back <= own + 2)),
        ("similar_name", (item.alias == it.alias) & (it.alias != MISSING) & (not mine)),
        ("stranger", p.stranger),
        ("latest_exchange", back == p.exchange),
        ("to_partner", to_partner & (not mine)),
    )


@kernel
def _events(item: _Message, it: _Message) -> Flags:
    """Return the only flags that a pair has if one of its rows is an event of the server."""
    return (
        ("server", item.speaker == MISSING),
        ("antecedent_server", (item.speaker != MISSING) & (it.speaker == MISSING)),
    )


@kernel
def _patterns(p: _Pair) -> Flags:
    """Return the flags that have one output each."""
    item, it = p.item, p.it
    is_bot, is_open = item.traits & BOT != 0, it.to == MISSING
    open_latest, shared = is_open & p.is_latest, item.traits & it.traits
    open_stranger = p.stranger & (item.traits & _DIRECTED == 0)
    return (
        ("bot_after_command", is_bot & (it.traits & COMMAND != 0)),
        ("bot_after_latest_command", is_bot & (p.back == p.command) & (p.back <= 5)),
        ("bot_same_addressee", is_bot & (item.to == it.to) & (not is_open)),
        ("bot_to_its_speaker", is_bot & (item.to == it.speaker)),
        ("command_after_open", (item.traits & COMMAND != 0) & open_latest & (not p.mine)),
        ("new_after_new", shared & _NEW != 0),
        ("stranger_open_question", open_stranger & is_open & (it.traits & _QUESTION != 0)),
        ("stranger_unanswered", open_stranger & open_latest & (not p.answered)),
        ("stranger_adjacent", open_stranger & (p.back <= 2)),
        ("greeting_returned", shared & _GREETS != 0),
    )


class _Bits(NamedTuple):
    """A word of bits for each family of flags, which `_FAMILIES` names."""

    relation: int = 0
    pattern: int = 0
    distance: int = 0
    gap: int = 0
    cosine: int = 0


@kernel
def _blocks(p: _Pair, bits: _Bits) -> Sequence[tuple[str, int]]:
    """Return all outputs that are 0 or 1, as words of bits. A ``{family}`` names the bits."""
    is_open = p.item.to == MISSING
    return (
        ("item({trait})", p.item.traits),
        ("antecedent({trait})", p.it.traits),
        ("own_latest*item({trait})", p.item.traits * (p.back == p.own)),
        ("open*{relation}", bits.relation * is_open),
        ("directed*{relation}", bits.relation * (not is_open)),
        ("{distance}", bits.distance),
        ("{gap}", bits.gap * p.timed),
        ("{cosine}", bits.cosine),
        ("{event}", 0),
        ("{pattern}", bits.pattern),
        ("same_speaker*antecedent({trait})", p.it.traits * p.mine),
    )


def _bin_names(name: str, edges: tuple[float, ...]) -> list[str]:
    bins = [*(f"{name}<={edge:g}" for edge in edges), f"{name}>{edges[-1]:g}"]
    return [f"{tie}*{label}" for tie in _TIES for label in bins]


@kernel
def _bin(p: _Pair, value: float, edges: tuple[float, ...]) -> int:
    """Return the one bit, among `_bin_names`, for the speakers' tie and the value."""
    index = (2 if p.mine else 0 if p.stranger else 1) * (len(edges) + 1)
    for edge in edges:
        index += 1 if value > edge else 0
    return 1 << index


_FAMILIES = {
    "{trait}": TRAIT_NAMES,
    "{relation}": names_of(_relations, _Pair()),
    "{event}": names_of(_events, _Message(), _Message()),
    "{pattern}": names_of(_patterns, _Pair()),
    "{distance}": _bin_names("distance", _DISTANCES),
    "{gap}": _bin_names("gap", _GAPS),
    "{cosine}": _bin_names("cosine", _COSINES),
}


def _expand(block: str) -> list[str]:
    """Return the name of each bit of a block."""
    (family,) = (family for family in _FAMILIES if family in block)
    assert len(_FAMILIES[family]) < 64, f"{family} does not fit in a word."
    return [block.replace(family, name) for name in _FAMILIES[family]]


_AMOUNTS, _BLOCKS = names_of(_amounts, _Pair()), names_of(_blocks, _Pair(), _Bits())
OUTPUTS = (*_AMOUNTS, *(name for block in _BLOCKS for name in _expand(block)))
_N_AMOUNTS, _EVENTS = len(_AMOUNTS), _BLOCKS.index("{event}")
_SIZES = tuple(len(_expand(block)) for block in _BLOCKS)

# What `_survey` notes of each row of an item's history.
_LATER, _ANSWERED, _USER, _SPOKE_TO, _HEARD_FROM, _N_SPEAKERS = range(6)


@inlined
def _same(a: int, b: int) -> bool:
    return (a == b) & (a != MISSING)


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


@inlined
def _message(rows: np.ndarray, k: int) -> _Message:
    return _Message(
        speaker=rows[k, SPEAKER],
        alias=rows[k, ALIAS],
        to=rows[k, TO],
        also=rows[k, ALSO],
        last_to=rows[k, LAST_TO],
        last_caller=rows[k, LAST_CALLER],
        partner=rows[k, PARTNER],
        traits=rows[k, TRAITS],
        n_words=rows[k, N_WORDS],
        n_own=rows[k, N_OWN],
        n_to=rows[k, N_TO],
        n_from=rows[k, N_FROM],
    )


@kernel
def _in_paces(a: float, b: float, pace: float) -> float:
    """Return the time between two rows, up to a limit, or 0 if it is not known."""
    gap = abs(a - b) / pace
    return 0.0 if np.isnan(gap) else min(gap, 1000.0)


@kernel
def _unpack(words: np.ndarray, out: np.ndarray) -> None:
    """Write bit `k` of each word to ``out[k]``."""
    # The loop runs twice as wide on halves of words.
    halves = np.empty(len(words), np.uint32)
    for bit in range(len(out)):
        if bit % 32 == 0:
            for pair in range(len(words)):
                halves[pair] = (words[pair] >> bit) & 0xFFFFFFFF
        values, mask = out[bit], np.uint32(1 << bit % 32)
        for pair in range(len(words)):
            values[pair] = np.float32(1) if np.uint32(halves[pair] & mask) else np.float32(0)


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
    words = np.zeros((len(_SIZES), len(items)), np.int64)
    # The last row stays zero, for antecedents beyond the history.
    notes = np.zeros((MEMORY + 2, 6), np.int64)
    surveyed, called, exchange, command, log_silence = -1, 0, 0, 0, 0.0
    for pair in range(len(items)):
        i, j = items[pair], antecedents[pair]
        item, it = _message(rows, i), _message(rows, j)
        if item.speaker == MISSING or it.speaker == MISSING:
            for amount in range(_N_AMOUNTS):
                out[amount, pair] = 0
            words[_EVENTS, pair] = pack(_events(item, it))
            continue
        end, own = i - rows[i, SHIFT], rows[i, OWN]
        if i != surveyed:
            called, exchange, command = _survey(rows, i, notes)
            surveyed = i
            # A detached row's history may have been cut off.
            last = times[max(end - own, 0), TIME]
            log_silence = np.log1p(_in_paces(times[i, TIME], last, pace)) / 3 if own else 0.0
        back = min(max(end - j, 1), MEMORY + 1)
        user = notes[back, _USER]
        spoke_to, heard_from = notes[user, _SPOKE_TO], notes[user, _HEARD_FROM] > 0
        mine = item.speaker == it.speaker
        to_me = (it.to == item.speaker) | (it.also == item.speaker)
        to_it = (item.to == it.speaker) | (item.also == it.speaker)
        p = _Pair(
            item=item,
            it=it,
            cosine=np.float64(out[0, pair]),
            timed=not np.isnan(times[i, TIME] - times[j, TIME]),
            gap=_in_paces(times[i, TIME], times[j, TIME], pace),
            log_silence=log_silence,
            back=back,
            own=own,
            called=called,
            exchange=exchange,
            command=command,
            spoke_to=spoke_to,
            later=notes[back, _LATER],
            n_speakers=notes[back, _N_SPEAKERS],
            is_latest=user == back,
            answered=notes[back, _ANSWERED] > 0,
            heard_from=heard_from,
            mine=mine,
            to_me=to_me,
            stranger=not (mine | to_it | to_me | heard_from | (spoke_to > 0)),
        )
        bits = _Bits(
            relation=pack(_relations(p)),
            pattern=pack(_patterns(p)),
            distance=_bin(p, p.back, _DISTANCES),
            gap=_bin(p, p.gap, _GAPS),
            cosine=_bin(p, p.cosine, _COSINES),
        )
        amounts, blocks = _amounts(p), _blocks(p, bits)
        for amount in range(len(amounts)):
            out[amount, pair] = amounts[amount][1]
        for block in range(len(blocks)):
            words[block, pair] = blocks[block][1]

    output = _N_AMOUNTS
    for block in range(len(_SIZES)):
        _unpack(words[block], out[output : output + _SIZES[block]])
        output += _SIZES[block]
