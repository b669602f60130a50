"""The file of the fitted chat model that ships with the package."""

from importlib.resources import as_file, files
from typing import TypeVar

from sklearn_sglove._storage import Saveable

_Model = TypeVar("_Model", bound=Saveable)


def load_shipped(kind: type[_Model]) -> _Model:
    """Return a new copy of the model."""
    with as_file(files(__name__) / "chat.sglove") as path:
        return kind.load(path)
