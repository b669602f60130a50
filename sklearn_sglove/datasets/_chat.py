"""Describe chat messages one by one, from their own text and the messages before them."""

import re
from collections import OrderedDict
from dataclasses import dataclass
from typing import NamedTuple

_MAX_USERS = 2000
# A name may be an ordinary word, so without a colon or a comma it counts only this many messages
# after its owner was last seen.
_RECENT = 150

_NAME = re.compile(r"[\w\[\]\\`^{}|-]+")
_CALL = re.compile(rf"\s*(?:@({_NAME.pattern})|({_NAME.pattern})\s*(:(?!//)|[,;>]))")
_WORD = re.compile(r"\w+(?:[-'./]\w+)*")
_CUES = {
    "is_command": r"^\s*!\w",
    "is_question": r"\?",
    "asks_help": r"\b(?:any ?(?:one|body)|some ?(?:one|body)|how (?:do|can|to)|is there|help)\b",
    "is_greeting": r"^\W*(?:hi+|hello+|hey+|hiya|howdy|greetings|(?:good )?(?:morning|evening))\b",
    "is_thanks": r"\b(?:thanks?|thanx|thx|thankyou|ty|cheers)\b",
    "is_answer": r"^\W*(?:ok|okay|k|yes|yeah?|y[eu]p|no(?:pe)?|ah+|oh+|hm+|lol|well|right|sure)\b",
    "is_continuation": r"^\W*(?:and|but|or|so|also|then|because|it'?s?|that'?s?)\b",
    "has_you": r"\b(?:you|your|u)\b",
    "has_link": r"https?://|www\.",
}
_CUE_PATTERNS = {name: re.compile(pattern) for name, pattern in _CUES.items()}


class Description(NamedTuple):
    """What is known of a message when it arrives. `parse_irc` documents the fields."""

    addressee: str | None
    mentions: list[str]
    last_addressee: str | None
    last_caller: str | None
    status: str
    length: str
    is_command: bool = False
    is_question: bool = False
    asks_help: bool = False
    is_greeting: bool = False
    is_thanks: bool = False
    is_answer: bool = False
    is_continuation: bool = False
    has_you: bool = False
    has_link: bool = False


@dataclass(slots=True)
class _User:
    name: str
    seen_at: int
    spoke_at: int | None = None
    called_at: int | None = None
    last_addressee: str | None = None
    last_caller: str | None = None


class ChatHistory:
    """The users of one channel and who last spoke to whom, in bounded memory."""

    def __init__(self) -> None:
        self._users: OrderedDict[str, _User] = OrderedDict()
        self._position = 0

    def see(self, name: str) -> _User:
        """Note that a user is present, so that later messages can name them."""
        key = name.casefold()
        user = self._users.setdefault(key, _User(name, self._position))
        user.name, user.seen_at = name, self._position
        self._users.move_to_end(key)
        if len(self._users) > _MAX_USERS:
            self._users.popitem(last=False)
        return user

    def add(self, speaker: str | None, text: str) -> Description:
        """Describe the next message, then remember it. A notice of the server has no speaker."""
        self._position += 1
        if speaker is None:
            return Description(None, [], None, None, "server", "server")
        user = self.see(speaker)
        called, body = self._opening_call(text)
        named = [other for other in self._named(called, body) if other is not user]
        addressee = named[0].name if named else None
        body = body.casefold()
        description = Description(
            addressee,
            [other.name for other in named],
            user.last_addressee,
            user.last_caller,
            self._status(user),
            _length(len(_WORD.findall(body))),
            **{cue: bool(pattern.search(body)) for cue, pattern in _CUE_PATTERNS.items()},
        )
        user.spoke_at = self._position
        user.last_addressee = addressee or user.last_addressee
        for other in named:
            other.called_at, other.last_caller = self._position, speaker
        return description

    def _opening_call(self, text: str) -> tuple[_User | None, str]:
        """Return the user whom ``name:``, ``name,`` or ``@name`` calls, and the remaining text."""
        call = _CALL.match(text)
        if call is None:
            return None, text
        key = (call[1] or call[2]).casefold()
        user = self._users.get(key)
        if user is None and call[3] in (None, ":") and len(key) >= 3:
            user = self._shortened(key)
        return (None, text) if user is None else (user, text[call.end() :])

    def _shortened(self, key: str) -> _User | None:
        """Return the latest user whose name starts with `key`."""
        for name, user in reversed(self._users.items()):
            if self._position - user.seen_at > _RECENT:
                break
            if name.startswith(key):
                return user
        return None

    def _named(self, called: _User | None, body: str) -> list[_User]:
        named = {} if called is None else {called.name: called}
        for word in _NAME.findall(body.casefold()):
            user = self._users.get(word) or self._users.get(word.strip("|-"))
            if user and user.spoke_at is not None and self._position - user.seen_at <= _RECENT:
                named[user.name] = user
        return list(named.values())

    def _status(self, user: _User) -> str:
        if user.spoke_at is None:
            return "new"
        if user.called_at is not None and user.called_at > user.spoke_at:
            return "called"
        silence = self._position - user.spoke_at
        return "active" if silence <= 10 else "quiet" if silence <= 100 else "back"


def _length(n_words: int) -> str:
    return (
        "word"
        if n_words <= 1
        else "short"
        if n_words <= 5
        else "medium"
        if n_words <= 14
        else "long"
    )
