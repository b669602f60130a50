"""`chat_features`, and the outputs by which it compares a message with an earlier one.

Each output is a ``(name, value)`` pair in one of the kernels `_numeric_outputs`, `_relations`,
`_events`, `_patterns` and `_blocks`. The list of output names is read off the same pairs.
"""

import math
from collections.abc import Collection, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from sklearn_sglove._runtime import empty, inlined, kernel, warn, zeros
from sklearn_sglove._storage import Maybe, stored
from sklearn_sglove._tables import (
    MISSING,
    ColumnFormat,
    Key,
    Table,
    factorize,
    key_of,
    numbers,
    texts_of,
)
from sklearn_sglove.pairs._base import COLUMN, FEATURE_FIELDS, Output, PairFeature, resolve_column
from sklearn_sglove.pairs._chat._history import (
    ALIAS,
    ALSO,
    HISTORY_ROWS,
    LAST_CALLER,
    LAST_TO,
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
    HistoryStore,
    Messages,
    named_outputs,
    names_of,
    pack_bits,
)
from sklearn_sglove.pairs._chat._pauses import Pause
from sklearn_sglove.pairs._chat._text import BOT, COMMAND, MessageReader
from sklearn_sglove.pairs._similarity import Similarity
from sklearn_sglove.pairs._stores import RaggedStore, Store

_QUESTION, _GREETS, _DIRECTED, _NEW = (
    1 << TRAIT_NAMES.index(name) for name in ("question", "greets", "directed", "new")
)
_LOGS = np.array([math.log(1 + count) / 4 for count in range(HISTORY_ROWS + 1)])
_SPEAKER_RELATIONS = ("stranger", "contact", "same_speaker")
_DISTANCES = (1, 2, 3, 5, 8, 12, 20, 35, 60)
_GAPS = (0.0, 0.5, 1.0, 2.0, 4.0, 8.0, 30.0)
_COSINES = (0.0, 0.04, 0.08, 0.15, 0.25, 0.4, 0.8)


def chat_features(
    speaker: Key = "speaker",
    text: Key = "text",
    *,
    time: Key | None = None,
    addressee: Key | None = None,
    id: Key | None = "id",
    reply_to: Key | None = "reply_to",
    channel: Key | None = "channel",
    transformer: Any = None,
    vocabulary: Collection[str] | None = None,
) -> list[PairFeature]:
    """Return pair features that tell apart the conversations of a chat channel.

    They work on raw messages, and describe who speaks to whom, who has talked with whom, how long
    ago, which words are shared, and cues such as questions, greetings and bot commands. A message
    addresses a user by opening with the name or its start (``ann:``), or by naming the user
    anywhere. Features look back at most 300 rows and never ahead, so memory is bounded. The cue
    words are English; the rest suits any language that puts spaces between words.

    Mentions are read as Slack (``<@U123>``, ``<@U123|ann>``), Discord (``<@123>``, ``<@!123>``,
    ``@Ann#1234``) and WhatsApp (``@447700900123`` for ``+44 7700 900123``) write them, and a name
    may have spaces (``@Ann Lee``). A mention must fit a name, or its first word, exactly. A name
    without ``@`` at the start of a message that fits no user is taken for the latest user whose
    name starts with the same four bytes, unless it has digits: ``user1`` is never ``user2``.

    Parameters
    ----------
    speaker : str or int, default="speaker"
        The column of user names, whose case is ignored. A row without one is an event of the
        server, such as a user joining.
    text : str or int, default="text"
        The column of messages.
    time : str or int, default=None
        A column of times, or of numbers in any one unit, which need not be that of training. Both
        may be written as text. A whole table is threaded in their order. A pause is measured
        relative to the time that ten messages have recently taken, and for dates and Unix times
        also in seconds. If a tenth of the training rows have no time, later tables may leave the
        column out.
    addressee : str or int, default=None
        A column that names the user whom a message is for, as `speaker` does. Where it is missing,
        the text decides.
    id, reply_to : str, int or None, default="id" and "reply_to"
        The columns, if a table has them, of each message's id and of the id that it answers. Such
        a reply always joins that earlier message's thread, however old. So once a stream has seen
        both columns, it keeps all its messages. Give each live message both, even if one is None.
    channel : str, int or None, default="channel"
        The column, if a table has it, that splits a table into channels, which are groups. Case is
        ignored.
    transformer : estimator, default=None
        Also compare the texts by `Similarity` after this transformer.
    vocabulary : list of str, default=None
        The only words whose frequency is kept. By default a fitted model holds the words of the
        training texts, with the names that people typed, so set this for a model that you share.

    Returns
    -------
    list of pair features
        For `pair_features`. Add your own to it as to any list.

    Examples
    --------
    >>> from sklearn_sglove import LeftLinkClusterer, pairs
    >>> lines = [("ann", "wifi is down"), ("bob", "disk is full"), ("eve", "ann: reboot")]
    >>> rows = [{"user": user, "says": says} for user, says in lines]
    >>> model = LeftLinkClusterer(
    ...     pair_features=pairs.chat_features("user", "says"), window=100, random_state=0
    ... )
    >>> channel = model.fit(rows, ["wifi", "disk", "wifi"]).stream()
    >>> channel.add([{"user": "kim", "says": "no sound"}, {"user": "lou", "says": "X is slow"}])
    array([0, 1])
    >>> channel.add({"user": "max", "says": "kim: unmute"})
    array([0])
    """
    columns = {"addressee": addressee, "id": id, "reply_to": reply_to, "channel": channel}
    features: list[PairFeature] = [Chat(speaker, text, time=time, **columns, vocabulary=vocabulary)]
    features += [] if transformer is None else [Similarity(text, transformer)]
    return features if time is None else [*features, Pause(time)]


@stored("Chat", version=2)
class Chat(PairFeature):
    """The comparisons of `chat_features`, which documents the parameters."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "speaker": COLUMN,
        "text": COLUMN,
        "time": [*COLUMN, None],
        **{name: [*COLUMN, None] for name in ("addressee", "id", "reply_to", "channel")},
        "vocabulary": [list, tuple, set, frozenset, np.ndarray, None],
    }
    _fields: ClassVar = {
        **FEATURE_FIELDS,
        **dict.fromkeys(["_speaker", "_text"], Key),
        **dict.fromkeys(["_time", "_addressee"], Maybe(Key)),
        "_reader": MessageReader,
        "_time_is_optional": bool,
    }
    _links_replies = True

    def __init__(
        self,
        speaker: Key,
        text: Key,
        *,
        time: Key | None = None,
        addressee: Key | None = None,
        id: Key | None = "id",
        reply_to: Key | None = "reply_to",
        channel: Key | None = "channel",
        vocabulary: Collection[str] | None = None,
    ) -> None:
        self.speaker = speaker
        self.text = text
        self.time = time
        self.addressee = addressee
        self.id = id
        self.reply_to = reply_to
        self.channel = channel
        self.vocabulary = vocabulary

    def _fit(self, table: Table) -> None:
        self._speaker, self._text = (
            resolve_column(table, self.speaker),
            resolve_column(table, self.text),
        )
        self._time, self._addressee = (
            None if key is None else resolve_column(table, key)
            for key in (self.time, self.addressee)
        )
        some = table.sample(200_000)
        speakers, texts = texts_of(some, self._speaker), texts_of(some, self._text)
        self._reader = MessageReader(speakers, texts, self.vocabulary)
        n_untimed = len(table) if self._time is None else np.isnan(numbers(table, self._time)).sum()
        self._time_is_optional = bool(10 * n_untimed >= len(table))

    def _outputs(self) -> list[Output]:
        return list(map(Output, _OUTPUTS))

    def _times(self, table: Table) -> np.ndarray:
        if self._time is None or (self._time_is_optional and not table.has(self._time)):
            return np.full(len(table), np.nan)
        # Differences of larger numbers could overflow.
        return np.maximum(np.minimum(numbers(table, self._time), 1e100), -1e100)

    def _encode(self, table: Table) -> list[Any]:
        speakers, texts = texts_of(table, self._speaker), texts_of(table, self._text)
        addressees = (
            [""] * len(table) if self._addressee is None else texts_of(table, self._addressee)
        )
        _warn_if_newest_first(times := self._times(table))
        records, words = self._reader.read(speakers, addressees, texts, times)
        replies, ids = _optional(table, self.reply_to), _optional(table, self.id)
        keys = None
        if ids is not None:
            _refuse_rounded_ids(table, self.reply_to)
            sides = replies or [""] * len(table), ids
            keys = np.array([list(map(key_of, side)) for side in sides], np.int64).T.copy()
        return [Messages(records, keys, replies is not None), words]

    def _arrival_times(self, table: Table) -> np.ndarray | None:
        if self.time is None or not table.has(self.time):
            return None
        times = numbers(table, self.time)
        if not (np.diff(times[~np.isnan(times)]) < 0).any():
            return None
        # Times of day start anew at each midnight.
        return None if ColumnFormat.infer(table.as_given(self.time)).kind == "clock" else times

    def _channels(self, table: Table) -> np.ndarray | None:
        codes, names = factorize(map(str.casefold, _optional(table, self.channel) or ()))
        return codes if len(names) > 1 else None

    def _stated_links(self, stores: Sequence[Any], items: np.ndarray) -> np.ndarray | None:
        replies = stores[0].replies
        return None if replies is None else replies.answered(items)

    def _new_stores(self) -> list[Store]:
        return [HistoryStore(), RaggedStore(np.int64, weighted=True)]

    def _compute(
        self, stores: Sequence[Any], items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
    ) -> None:
        history, words = stores[0], stores[1]
        words.dot(words, items, antecedents, out)
        rows, n_freed = history.rows, history.n_freed
        _compare(rows, rows.view(np.float64), items + n_freed, antecedents + n_freed, out)


def _optional(table: Table, key: Key | None) -> list[str] | None:
    return texts_of(table, key) if key is not None and table.has(key) else None


def _refuse_rounded_ids(table: Table, key: Key | None) -> None:
    if key is not None and table.has(key):
        ids = np.asarray(table.as_given(key))
        if ids.dtype.kind == "f" and (np.abs(ids) > 2**53).any():
            raise ValueError(
                f"The ids in the column {key!r} are floats, and too long to have kept their last "
                "digits. Read the column as text."
            )


def _warn_if_newest_first(times: np.ndarray) -> None:
    """Warn if nearly every message is older than the one before it."""
    if len(times) > 5:
        steps = np.diff(times)
        if (steps < 0).sum() >= max(9 * (steps > 0).sum(), 5):
            warn("The messages are newest first, and a stream takes them as they come. Sort them.")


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
    other: _Message = _Message()  # The antecedent.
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


@named_outputs
def _numeric_outputs(p: _Pair) -> Sequence[tuple[str, float]]:
    """Return the outputs that are not just 0 or 1. `_compare` expects the cosine first."""
    item, other = p.item, p.other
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
        ("item(log_words)", _LOGS[min(item.n_words, HISTORY_ROWS)]),
        ("antecedent(log_words)", _LOGS[min(other.n_words, HISTORY_ROWS)]),
        ("item(log_messages)", _LOGS[item.n_own]),
        ("antecedent(log_messages)", _LOGS[other.n_own]),
        ("item(directed_share)", item.n_to / (item.n_own + 1)),
        ("antecedent(directed_share)", other.n_to / (other.n_own + 1)),
        ("item(log_calls)", _LOGS[item.n_from]),
        ("antecedent(log_calls)", _LOGS[other.n_from]),
    )


@named_outputs
def _relations(p: _Pair) -> Flags:
    """Return the flags that have one output for open items and one for directed items."""
    item, other, mine, to_me, back, own = p.item, p.other, p.mine, p.to_me, p.back, p.own
    by_addressee, is_open = item.to == other.speaker, other.to == MISSING
    to_partner = (other.to == item.partner) & (not is_open)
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
        ("same_addressee", (item.to == other.to) & (not is_open) & (not mine)),
        ("by_partner", item.partner == other.speaker),
        ("speaker_is_its_partner", other.partner == item.speaker),
        ("same_partner", (item.partner == other.partner) & (other.partner != MISSING)),
        ("by_last_addressee", item.last_to == other.speaker),
        ("by_last_caller", item.last_caller == other.speaker),
        ("by_second_name", item.also == other.speaker),
        ("speaker_called_it", p.spoke_to > 0),
        ("speaker_called_it_since", (p.spoke_to > 0) & (p.spoke_to < back)),
        ("it_called_speaker", p.heard_from),
        ("its_speakers_latest", p.is_latest),
        ("was_answered", p.answered),
        ("speaker_spoke_since", (own > 0) & (own < back)),
        ("just_before_own", (own > 0) & (own < back) & (back <= own + 2)),
        ("similar_name", (item.alias == other.alias) & (other.alias != MISSING) & (not mine)),
        ("stranger", p.stranger),
        ("latest_exchange", back == p.exchange),
        ("to_partner", to_partner & (not mine)),
    )


@named_outputs
def _events(item: _Message, other: _Message) -> Flags:
    """Return the only flags that a pair has if one of its rows is an event of the server."""
    return (
        ("server", item.speaker == MISSING),
        ("antecedent_server", (item.speaker != MISSING) & (other.speaker == MISSING)),
    )


@named_outputs
def _patterns(p: _Pair) -> Flags:
    """Return the flags that have one output each."""
    item, other = p.item, p.other
    is_bot, is_open = item.traits & BOT != 0, other.to == MISSING
    open_latest, shared = is_open & p.is_latest, item.traits & other.traits
    open_stranger = p.stranger & (item.traits & _DIRECTED == 0)
    return (
        ("bot_after_command", is_bot & (other.traits & COMMAND != 0)),
        ("bot_after_latest_command", is_bot & (p.back == p.command) & (p.back <= 5)),
        ("bot_same_addressee", is_bot & (item.to == other.to) & (not is_open)),
        ("bot_to_its_speaker", is_bot & (item.to == other.speaker)),
        ("command_after_open", (item.traits & COMMAND != 0) & open_latest & (not p.mine)),
        ("new_after_new", shared & _NEW != 0),
        ("stranger_open_question", open_stranger & is_open & (other.traits & _QUESTION != 0)),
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


@named_outputs
def _blocks(p: _Pair, bits: _Bits) -> Sequence[tuple[str, int]]:
    """Return all outputs that are 0 or 1, as words of bits. A ``{family}`` names the bits."""
    is_open = p.item.to == MISSING
    return (
        ("item({trait})", p.item.traits),
        ("antecedent({trait})", p.other.traits),
        ("own_latest*item({trait})", p.item.traits * (p.back == p.own)),
        ("open*{relation}", bits.relation * is_open),
        ("directed*{relation}", bits.relation * (not is_open)),
        ("{distance}", bits.distance),
        ("{gap}", bits.gap * p.timed),
        ("{cosine}", bits.cosine),
        ("{event}", 0),
        ("{pattern}", bits.pattern),
        ("same_speaker*antecedent({trait})", p.other.traits * p.mine),
    )


def _bin_names(name: str, edges: tuple[float, ...]) -> list[str]:
    bins = [*(f"{name}<={edge:g}" for edge in edges), f"{name}>{edges[-1]:g}"]
    return [f"{relation}*{label}" for relation in _SPEAKER_RELATIONS for label in bins]


@kernel
def _bin(p: _Pair, value: float, edges: tuple[float, ...]) -> int:
    """Return the one bit, among `_bin_names`, for the speakers' relation and the value."""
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


_NUMERIC, _BLOCKS = names_of(_numeric_outputs, _Pair()), names_of(_blocks, _Pair(), _Bits())
_OUTPUTS = (*_NUMERIC, *(name for block in _BLOCKS for name in _expand(block)))
_N_NUMERIC, _EVENTS = len(_NUMERIC), _BLOCKS.index("{event}")
_SIZES = tuple(len(_expand(block)) for block in _BLOCKS)

# What `_scan_history` notes of each row of an item's history.
_LATER, _ANSWERED, _USER, _SPOKE_TO, _HEARD_FROM, _N_SPEAKERS = range(6)


@inlined
def _same(a: int, b: int) -> bool:
    return (a == b) & (a != MISSING)


@kernel
def _scan_history(rows: np.ndarray, item: int, notes: np.ndarray) -> tuple[int, int, int]:
    """Fill `notes` for each row of an item's history, indexed by its distance back.

    _USER is the distance to the latest row of a row's speaker, and _SPOKE_TO and _HEARD_FROM are
    kept there. Returns the distances to the last row that named the item's speaker, to the last
    between the speaker and the partner, and to the last command.
    """
    end, me, partner = item - rows[item, SHIFT], rows[item, SPEAKER], rows[item, PARTNER]
    depth = min(end, HISTORY_ROWS)
    notes.fill(0)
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
def _time_gap(a: float, b: float) -> float:
    """Return the paces between two times, up to a limit, or 0 if it is not known."""
    gap = abs(a - b)
    return 0.0 if np.isnan(gap) else min(gap, 1000.0)


@kernel
def _unpack(words: np.ndarray, out: np.ndarray) -> None:
    """Write bit `k` of each word to ``out[k]``."""
    # The loop runs twice as wide on halves of words.
    halves = empty(len(words), np.uint32)
    for bit in range(len(out)):
        if bit % 32 == 0:
            for pair in range(len(words)):
                halves[pair] = (words[pair] >> bit) & 0xFFFFFFFF
        values, mask = out[bit], np.uint32(1 << bit % 32)
        for pair in range(len(words)):
            values[pair] = np.float32(1) if np.uint32(halves[pair] & mask) else np.float32(0)


@kernel
def _compare(
    rows: np.ndarray, times: np.ndarray, items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
) -> None:
    """Write `_OUTPUTS` for each pair. The first, the cosine, is there already.

    `times` is `rows` seen as floats.
    """
    words = zeros((len(_SIZES), len(items)), np.int64)
    # The last row stays zero, for antecedents beyond the history.
    notes = zeros((HISTORY_ROWS + 2, 6), np.int64)
    scanned, called, exchange, command, log_silence = -1, 0, 0, 0, 0.0
    for pair in range(len(items)):
        i, j = items[pair], antecedents[pair]
        item, other = _message(rows, i), _message(rows, j)
        if item.speaker == MISSING or other.speaker == MISSING:
            for output in range(_N_NUMERIC):
                out[output, pair] = 0
            words[_EVENTS, pair] = pack_bits(_events(item, other))
            continue
        end, own = i - rows[i, SHIFT], rows[i, OWN]
        if i != scanned:
            called, exchange, command = _scan_history(rows, i, notes)
            scanned = i
            # A detached row's history may have been cut off.
            last = times[max(end - own, 0), TIME]
            log_silence = np.log1p(_time_gap(times[i, TIME], last)) / 3 if own else 0.0
        back = min(max(end - j, 1), HISTORY_ROWS + 1)
        user = notes[back, _USER]
        spoke_to, heard_from = notes[user, _SPOKE_TO], notes[user, _HEARD_FROM] > 0
        mine = item.speaker == other.speaker
        to_me = (other.to == item.speaker) | (other.also == item.speaker)
        to_other = (item.to == other.speaker) | (item.also == other.speaker)
        p = _Pair(
            item=item,
            other=other,
            cosine=np.float64(out[0, pair]),
            timed=not np.isnan(times[i, TIME] - times[j, TIME]),
            gap=_time_gap(times[i, TIME], times[j, TIME]),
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
            stranger=not (mine | to_other | to_me | heard_from | (spoke_to > 0)),
        )
        bits = _Bits(
            relation=pack_bits(_relations(p)),
            pattern=pack_bits(_patterns(p)),
            distance=_bin(p, p.back, _DISTANCES),
            gap=_bin(p, p.gap, _GAPS),
            cosine=_bin(p, p.cosine, _COSINES),
        )
        numeric, blocks = _numeric_outputs(p), _blocks(p, bits)
        for output in range(len(numeric)):
            out[output, pair] = numeric[output][1]
        for block in range(len(blocks)):
            words[block, pair] = blocks[block][1]

    output = _N_NUMERIC
    for block in range(len(_SIZES)):
        _unpack(words[block], out[output : output + _SIZES[block]])
        output += _SIZES[block]
