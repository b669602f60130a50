"""Turn the ids in a file into those of a model, and back."""

import re
from collections.abc import Hashable, Iterable, Mapping

from sklearn_sglove._cli._layout import Layout, is_added


def prefix_for(layout: Layout) -> str:
    """Return what starts each issued id. It keeps them clear of numbers that a user gives later."""
    return "new-" if layout.label and not is_added(layout.label) else ""


def read_ids(ids: Iterable[str | None], prefix: str) -> list[int | str | None]:
    """Return the label for an id of the form that we issue, and any other id as it is."""
    issued = re.compile(re.escape(prefix) + "(0|[1-9][0-9]{0,14})")
    return [int(found[1]) if (found := issued.fullmatch(each or "")) else each for each in ids]


def format_ids(labels: Iterable[int], names: Mapping[int, Hashable], prefix: str) -> list[str]:
    """Return the id of each label."""
    return [str(names[label]) if label in names else f"{prefix}{label}" for label in labels]
