"""The files of the fitted models that ship with the package."""

from importlib.resources import as_file, files
from typing import TypeVar

from sklearn_sglove._storage import Saveable

SHIPPED = "chat", "coreference"
_Model = TypeVar("_Model", bound=Saveable)


def load_shipped(kind: type[_Model], name: str) -> _Model:
    """Return a new copy of a model."""
    with as_file(files(__name__) / f"{name}.sglove") as path:
        return kind.load(path)
