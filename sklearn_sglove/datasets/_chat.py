"""Find whom a chat message addresses, from its text and the messages before it."""

import re
from collections import OrderedDict
from dataclasses import dataclass

_MAX_USERS = 2000
# A name may be an ordinary word, so without a colon or a comma it counts only this many messages
# after its owner was last seen.
_RECENT = 150

_NAME = re.compile(r"[\w\[\]\\`^{}|-]+")
_CALL = re.compile(rf"\s*(?:@({_NAME.pattern})|({_NAME.pattern})\s*(:(?!//)|[,;>]))")


@dataclass(slots=True)
class _User:
    name: str
    seen_at: int
    has_spoken: bool = False


class ChatHistory:
    """The users of one channel, in bounded memory."""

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

    def add(self, speaker: str | None, text: str) -> str | None:
        """Remember the next message, and return the first other user whom it names."""
        self._position += 1
        if speaker is None:
            return None
        user = self.see(speaker)
        user.has_spoken = True
        called = self._opening_call(text)
        if called is not None and called is not user:
            return called.name
        for word in _NAME.findall(text.casefold()):
            other = self._users.get(word) or self._users.get(word.strip("|-"))
            if other and other is not user and other.has_spoken and self._is_recent(other):
                return other.name
        return None

    def _is_recent(self, user: _User) -> bool:
        return self._position - user.seen_at <= _RECENT

    def _opening_call(self, text: str) -> _User | None:
        """Return the user whom ``name:``, ``name,`` or ``@name`` calls."""
        call = _CALL.match(text)
        if call is None:
            return None
        key = (call[1] or call[2]).casefold()
        user = self._users.get(key)
        if user is None and call[3] in (None, ":") and len(key) >= 3:
            return self._shortened(key)
        return user

    def _shortened(self, key: str) -> _User | None:
        """Return the latest user whose name starts with `key`."""
        for name, user in reversed(self._users.items()):
            if not self._is_recent(user):
                break
            if name.startswith(key):
                return user
        return None
