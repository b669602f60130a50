"""The version of what a pickle holds.

A pickle names the classes inside it, private ones too. So moving one of those, or changing its
attributes, needs a higher `STATE_VERSION`, a migration in `upgrade`, and new files in
``tests/stored``; the old files there must still pass.
"""

from typing import Any

STATE_VERSION = 1
_KEY = "_sglove_state_version"


def upgrade(version: int, name: str) -> None:
    """Refuse state from a later release. There is no earlier version to migrate from."""
    if version > STATE_VERSION:
        raise ValueError(
            f"This {name} was pickled with state version {version}, and this release reads up to "
            f"{STATE_VERSION}. Upgrade sklearn_sglove."
        )


class Versioned:
    """Puts the state version into an object's pickle, and checks it on the way back."""

    def __getstate__(self) -> dict[str, Any]:
        state: Any = super().__getstate__()
        return {**(state or {}), _KEY: STATE_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        upgrade(state.pop(_KEY), type(self).__name__)
        getattr(super(), "__setstate__", self.__dict__.update)(state)
