"""Read a user's list of pair features, and name each of them."""

from collections import Counter
from typing import Any

from sklearn_sglove.pairs._core._feature import PairFeature
from sklearn_sglove.pairs._generic._auto import Auto


def named_features(features: Any) -> list[tuple[str, PairFeature]]:
    """Return the features themselves, with the user's names or those that `make_union` gives."""
    if isinstance(features, str) and features == "auto":
        return [("auto", Auto())]
    if not isinstance(features, list | tuple):
        raise TypeError(f'Pair features must be "auto" or a list of features, not {features!r}.')
    entries = [
        entry if isinstance(entry, tuple | list) and len(entry) == 2 else (None, entry)
        for entry in features
    ]
    totals = Counter(type(feature).__name__.lower() for name, feature in entries if name is None)
    seen: Counter[str] = Counter()
    named: dict[str, PairFeature] = {}
    for name, feature in entries:
        if not isinstance(feature, PairFeature):
            raise TypeError(
                f"{feature!r} is not a pair feature. Use instances of the classes in "
                "sklearn_sglove.pairs; a transformer goes in Similarity, a function in Function."
            )
        if name is None:
            stem = type(feature).__name__.lower()
            seen[stem] += 1
            name = stem if totals[stem] == 1 else f"{stem}-{seen[stem]}"
        if not isinstance(name, str) or "__" in name or name in named:
            raise ValueError(
                f"Names of pair features must be distinct strings without '__'; got {name!r}."
            )
        named[name] = feature
    return list(named.items())
