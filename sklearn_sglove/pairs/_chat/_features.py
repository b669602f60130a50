"""A ready feature set for telling apart the conversations of a chat channel."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from sklearn_sglove._frames import Key, Table, cells, numbers, sample, text_of
from sklearn_sglove._storage import Maybe, require, stored
from sklearn_sglove.pairs._chat._outputs import OUTPUTS, compare
from sklearn_sglove.pairs._chat._store import HistoryStore
from sklearn_sglove.pairs._chat._text import Reader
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
) -> list[PairFeature]:
    """Return pair features that tell apart the conversations of a chat channel.

    They work on raw messages, and describe who speaks to whom, who has talked with whom, how long
    ago, which words are shared, and cues such as questions, greetings and bot commands. A message
    addresses a user by opening with the name or its start (``ann:``, ``@ann``), or by naming the
    user anywhere. Its history is the 300 rows before it, so memory is bounded and no later row
    matters. The cue words are English; the rest suits any language that puts spaces between words.

    An opening call that fits no name goes to the latest user whose name starts with the same four
    bytes. Where names share a start, as in ``user1`` and ``user2``, prefer to pass `addressee`.

    Parameters
    ----------
    speaker : str or int, default="speaker"
        The column of user names, whose case is ignored. A row without one is an event of the
        server, such as a user joining.
    text : str or int, default="text"
        The column of messages.
    time : str or int, default=None
        A column of times, or of numbers in any one unit. Gaps are counted in the time that ten
        messages usually took in training.
    addressee : str or int, default=None
        A column that names the user whom a message is for, as `speaker` does. Where it is missing,
        the text decides.
    transformer : estimator, default=None
        Also compare the texts by `Similarity` after this transformer.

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
    features: list[PairFeature] = [Chat(speaker, text, time=time, addressee=addressee)]
    return features if transformer is None else [*features, Similarity(text, transformer)]


@stored("Chat")
class Chat(PairFeature):
    """The comparisons of `chat_features`, which documents the parameters."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "speaker": COLUMN,
        "text": COLUMN,
        "time": [*COLUMN, None],
        "addressee": [*COLUMN, None],
    }
    _fields: ClassVar = {
        **FITTED,
        **dict.fromkeys(["_speaker", "_text"], Key),
        **dict.fromkeys(["_time", "_addressee"], Maybe(Key)),
        "_reader": Reader,
        "pace_": float,
    }

    def __init__(
        self, speaker: Key, text: Key, *, time: Key | None = None, addressee: Key | None = None
    ) -> None:
        self.speaker = speaker
        self.text = text
        self.time = time
        self.addressee = addressee

    def _fit(self, table: Table) -> None:
        self._speaker, self._text = find_column(table, self.speaker), find_column(table, self.text)
        self._time, self._addressee = (
            None if key is None else find_column(table, key) for key in (self.time, self.addressee)
        )
        some = sample(table, 200_000)
        self._reader = Reader(_texts(some, self._speaker), _texts(some, self._text))
        self.pace_ = _pace(self._times(table))

    def _complete(self) -> None:
        require(0 < self.pace_ < np.inf, "the pace of a chat is impossible")

    def _outputs(self) -> list[Output]:
        return list(map(Output, OUTPUTS))

    def _times(self, table: Table) -> np.ndarray:
        if self._time is None:
            return np.full(len(table), np.nan)
        # Differences of larger numbers could overflow.
        return numbers(table, self._time).clip(-1e100, 1e100)

    def _encode(self, table: Table) -> list[Encoding]:
        columns = (_texts(table, key) for key in (self._speaker, self._addressee, self._text))
        speakers, addressees, texts = columns
        return self._reader.read(speakers, addressees, texts, self._times(table))

    def _new_stores(self) -> list[Store]:
        return [HistoryStore(), RaggedStore(np.int64, weighted=True)]

    def _compute(
        self, stores: Sequence[Any], items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
    ) -> None:
        history, words = stores[0], stores[1]
        side = words.offsets, words.values
        _kernels.sparse_dot(*side, *side, words.weights, items, antecedents, out)
        rows, lead = history.rows, history.lead
        compare(rows, rows.view(np.float64), self.pace_, items + lead, antecedents + lead, out)


def _texts(table: Table, key: Key | None) -> list[str]:
    if key is None:
        return [""] * len(table)
    return [cell if type(cell) is str else text_of(cell) for cell in cells(table.column(key))]


def _pace(times: np.ndarray) -> float:
    """Return the time that ten messages usually take."""
    times = times[~np.isnan(times)]
    lag = max(min(10, len(times) - 1), 1)
    spans = np.abs(times[lag:] - times[:-lag])
    return max(float(np.median(spans[spans > 0])), 1e-100) if spans.any() else 1.0
