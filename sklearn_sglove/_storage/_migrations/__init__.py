"""Turn the state that an earlier release stored into today's."""

from sklearn_sglove._storage._migrations import _clusterers, _vectors  # noqa: F401
from sklearn_sglove._storage._migrations._steps import STEPS

__all__ = ["STEPS"]
