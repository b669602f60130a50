"""The given ids that are not labels themselves, and the label that was issued for each."""

import sys
from bisect import bisect_left
from collections.abc import Hashable, Iterable
from typing import Any


class Names:
    """The first `count` entries of lists that later versions share and append to.

    An entry past `count` belongs to a later version, or to a change that was dropped. An entry
    whose label is in `erased` is as if it had never been.
    """

    def __init__(
        self, shared: "_Shared | None" = None, count: int = 0, erased: frozenset[int] = frozenset()
    ) -> None:
        self._shared, self.count, self._erased = shared or _Shared(), count, erased

    def label_of(self, name: Hashable) -> int | None:
        """Return the label that was issued for an id."""
        shared = self._shared
        at = shared.places.get(name, self.count)
        # A dropped change may have left a place that another id has taken since.
        is_there = at < self.count and shared.ids[at] in {name}
        return shared.labels[at] if is_there and shared.labels[at] not in self._erased else None

    def name_of(self, label: int) -> Hashable | None:
        """Return the id for which a label was issued."""
        at = bisect_left(self._shared.labels, label, 0, self.count)
        is_there = at < self.count and self._shared.labels[at] == label
        return self._shared.ids[at] if is_there and label not in self._erased else None

    def without(self, labels: Iterable[int]) -> "Names":
        """Return the names without those of some labels."""
        named = {label for label in labels if self.name_of(label) is not None}
        return Names(self._shared, self.count, self._erased | named) if named else self

    def extended(self, ids: list[Hashable], labels: Iterable[int]) -> "Names":
        """Return the names with more ids, whose labels rise and are above all earlier ones."""
        shared, count = self._shared, self.count
        shared.ids[count:], shared.labels[count:] = ids, labels
        shared.places.update(zip(ids, range(count, count + len(ids)), strict=True))
        return Names(shared, count + len(ids), self._erased)

    def entries(self, start: int = 0) -> dict[int, Hashable]:
        """Return the id behind each label."""
        labels, ids = self._shared.labels[start : self.count], self._shared.ids[start : self.count]
        found = dict(zip(labels, ids, strict=True))
        for label in self._erased.intersection(found):
            del found[label]
        return found

    def prepare(self) -> None:
        """Spare the next `as_dict` its work. Call it only on names that have been committed."""
        if self._shared.view.shows != (self.count, self._erased):
            self.as_dict()

    def as_dict(self) -> dict[int, Hashable]:
        """Return the id behind each label, in a dict that later changes leave as it is.

        One dict is handed out again, and brought up to date, while nobody else holds or has edited
        it. So a look-up does not take longer as the names grow.
        """
        shared, unheld = self._shared, _Shared()
        is_held = sys.getrefcount(shared.view) > sys.getrefcount(unheld.view)
        view, (count, erased) = shared.view, shared.view.shows
        if (
            view.is_edited
            or count > self.count
            or not (erased is self._erased or erased <= self._erased)
        ):
            view, count, erased = _View(), 0, self._erased
        elif is_held:
            view = _View(view)
        dict.update(view, self.entries(count))
        for label in () if erased is self._erased else self._erased - erased:
            dict.pop(view, label, None)
        view.shows = self.count, self._erased
        shared.view = view
        return view


class _Shared:
    def __init__(self) -> None:
        self.ids: list[Hashable] = []
        self.labels: list[int] = []
        self.places: dict[Hashable, int] = {}
        self.view = _View()


def _editing(method: Any) -> Any:
    def edit(self: "_View", *args: Any, **kwargs: Any) -> Any:
        self.is_edited = True
        return method(self, *args, **kwargs)

    return edit


class _View(dict[int, Hashable]):
    """A dict that knows whether its user has changed it."""

    is_edited = False
    shows: tuple[int, frozenset[int]] = 0, frozenset()
    __setitem__, __delitem__ = _editing(dict.__setitem__), _editing(dict.__delitem__)
    __ior__, update = _editing(dict.__ior__), _editing(dict.update)
    pop, popitem = _editing(dict.pop), _editing(dict.popitem)
    clear, setdefault = _editing(dict.clear), _editing(dict.setdefault)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)
