"""A ready feature set for telling apart the conversations of a chat channel."""

from collections.abc import Collection, Sequence
from typing import Any, ClassVar

import numpy as np

from sklearn_sglove._storage import Maybe, require, stored
from sklearn_sglove._tables import Key, Table, cells, numbers, text_of
from sklearn_sglove.pairs._chat._outputs import OUTPUTS, compare
from sklearn_sglove.pairs._chat._store import HistoryStore
from sklearn_sglove.pairs._chat._text import Reader
from sklearn_sglove.pairs._chat._times import fixed_pace, warn_if_newest_first
from sklearn_sglove.pairs._core._columns import (
    COLUMN,
    find_column,
)
from sklearn_sglove.pairs._core._feature import FITTED, Output, PairFeature
from sklearn_sglove.pairs._core._stores import (
    Encoding,
    RaggedStore,
    Store,
)
from sklearn_sglove.pairs._generic import _kernels
from sklearn_sglove.pairs._generic._similarity import Similarity


def chat_features(
    speaker: Key = "speaker",
    text: Key = "text",
    *,
    time: Key | None = None,
    addressee: Key | None = None,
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
        A column of times, of ISO 8601 texts, or of numbers in any one unit, which need not be that
        of training. A pause is measured relative to the time that ten messages have recently taken,
        so a quiet channel is read like a busy one. If a tenth of the training rows have no time,
        later tables may leave the column out.
    addressee : str or int, default=None
        A column that names the user whom a message is for, as `speaker` does. Where it is missing,
        the text decides.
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
    chat = Chat(speaker, text, time=time, addressee=addressee, vocabulary=vocabulary, adapts=True)
    return [chat] if transformer is None else [chat, Similarity(text, transformer)]


@stored("Chat")
class Chat(PairFeature):
    """The comparisons of `chat_features`, which documents the parameters.

    Unless it `adapts`, it is the feature of release 0.1: it reads names as IRC has them, and
    keeps the pace of its training rows.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "speaker": COLUMN,
        "text": COLUMN,
        "time": [*COLUMN, None],
        "addressee": [*COLUMN, None],
        "vocabulary": [list, tuple, set, frozenset, np.ndarray, None],
        "adapts": ["boolean"],
    }
    _fields: ClassVar = {
        **FITTED,
        **dict.fromkeys(["_speaker", "_text"], Key),
        **dict.fromkeys(["_time", "_addressee"], Maybe(Key)),
        "_reader": Reader,
        "pace_": Maybe(float),
        "_time_is_optional": Maybe(bool),
    }
    _links_replies = True
    pace_: float | None = None
    """The pace of the training rows, or None where it follows the channel's own."""
    _time_is_optional = False

    def __init__(
        self,
        speaker: Key,
        text: Key,
        *,
        time: Key | None = None,
        addressee: Key | None = None,
        vocabulary: Collection[str] | None = None,
        adapts: bool = False,
    ) -> None:
        self.speaker = speaker
        self.text = text
        self.time = time
        self.addressee = addressee
        self.vocabulary = vocabulary
        self.adapts = adapts

    def _fit(self, table: Table) -> None:
        self._speaker, self._text = find_column(table, self.speaker), find_column(table, self.text)
        self._time, self._addressee = (
            None if key is None else find_column(table, key) for key in (self.time, self.addressee)
        )
        some = table.sample(200_000)
        speakers, texts = _texts(some, self._speaker), _texts(some, self._text)
        self._reader = Reader(speakers, texts, self.vocabulary, bool(self.adapts))
        times = self._times(table)
        self.pace_ = None if self.adapts else fixed_pace(times)
        self._time_is_optional = bool(10 * np.isnan(times).sum() >= len(table))

    def _complete(self) -> None:
        require(self.pace_ is None or 0 < self.pace_ < np.inf, "the pace of a chat is impossible")

    def _outputs(self) -> list[Output]:
        return list(map(Output, OUTPUTS))

    def _times(self, table: Table) -> np.ndarray:
        if self._time is None or (self._time_is_optional and self._time not in table.keys()):  # noqa: SIM118
            return np.full(len(table), np.nan)
        # Differences of larger numbers could overflow.
        return np.maximum(np.minimum(numbers(table, self._time), 1e100), -1e100)

    def _encode(self, table: Table) -> list[Encoding]:
        columns = (_texts(table, key) for key in (self._speaker, self._addressee, self._text))
        speakers, addressees, texts = columns
        warn_if_newest_first(times := self._times(table))
        return self._reader.read(speakers, addressees, texts, times)

    def _new_stores(self) -> list[Store]:
        return [HistoryStore(adapts=self.pace_ is None), RaggedStore(np.int64, weighted=True)]

    def _compute(
        self, stores: Sequence[Any], items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
    ) -> None:
        history, words = stores[0], stores[1]
        side = words.offsets, words.values
        _kernels.sparse_dot(*side, *side, words.weights, items, antecedents, out)
        rows, lead = history.rows, history.lead
        compare(
            rows, rows.view(np.float64), self.pace_ or 1.0, items + lead, antecedents + lead, out
        )


def _texts(table: Table, key: Key | None) -> list[str]:
    if key is None:
        return [""] * len(table)
    return [cell if type(cell) is str else text_of(cell) for cell in cells(table.column(key))]
