"""The steps from each stored version of a kind to the next."""

from collections.abc import Callable
from typing import Any

from sklearn_sglove._storage._encoding import find_kind

State = dict[str, Any]
Step = Callable[[State], State]

STEPS: dict[tuple[str, int], Step] = {}


def migration(kind: str, version: int) -> Callable[[Step], Step]:
    """Register the function that turns the state of `version` into that of the next."""

    def register(step: Step) -> Step:
        STEPS[kind, version] = step
        return step

    return register


def make(kind: str, version: int, /, **state: Any) -> Any:
    """Return today's object for a state of some version."""
    value = object.__new__(find_kind(kind))
    value._adopt(state, version)
    return value
