"""`Auto`, which chooses features by what the columns hold, and the reading of "auto" or a list."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from sklearn_sglove._storage import Maybe, stored
from sklearn_sglove._tables import (
    Key,
    Table,
    cells,
    numbers,
    text_of,
    texts_of,
    type_of,
    without_placeholders,
)
from sklearn_sglove.pairs._base import (
    COLUMNS,
    FEATURE_FIELDS,
    NEITHER,
    Agreement,
    FeatureSet,
    Output,
    PairFeature,
    resolve_columns,
)
from sklearn_sglove.pairs._common_values import CommonValues, Discount
from sklearn_sglove.pairs._matching import Overlap, Same
from sklearn_sglove.pairs._numeric import Difference, Gap
from sklearn_sglove.pairs._similarity import Similarity
from sklearn_sglove.pairs._spelling import Spelling, Words
from sklearn_sglove.pairs._stores import Encoding, Store

# Up to this many numeric columns are fields of a record, and may be identifiers.
_MAX_FIELDS = 16
# Beyond this many they are one vector, whose single coordinates say little.
_MAX_COORDINATES = 64
# A table of one column whose cells have so many words holds sentences, and not names.
_LEAST_WORDS = 4


@stored("Auto", version=2)
class Auto(PairFeature):
    """Comparisons chosen by what each column holds; ``pair_features="auto"`` means this.

    ================================== ==========================================================
    columns                            compared by
    ================================== ==========================================================
    strings and categories             `Same`, and `Similarity` of their spelling, for each column
                                       and for all of them as one text
    one column of sentences            the same, and by their words, with all numbers as one word
    times                              `Gap`
    lists, sets and tuples             `Overlap`
    vectors in cells                   `Similarity`
    up to 16 numeric ones              `Difference`; beside other kinds of column, `Gap`; for
                                       integers, `Same`, and from four digits on their spelling
    more numeric ones                  `Difference` (beyond 64, only overall) and `Similarity`
    a sparse matrix of more than 64    `Similarity`
    anything else                      `Same`
    ================================== ==========================================================

    Numbers and dates that are written as text are compared as strings; list `Gap` or `Difference`
    to compare their values. A placeholder, such as "N/A", "NULL" or "000-000-0000", counts as a
    missing value.

    A value that many different rows of a group or stream share, such as a default phone number,
    counts for little, even if the fit never saw it. Two rows that have it, and are otherwise
    unalike, are compared as if they differed there, and set the output ``common``. The many rows of
    one entity do not make a value common. :doc:`/pair_features` has the rule.

    None of these looks at the rows' positions, since a model would then learn only the order of a
    table that is sorted by cluster. Add `Recency` where order matters.

    Parameters
    ----------
    columns : str, int or list of these, default=None
        None means all.
    discount_common : bool, default=True
        Whether a value that many different rows share counts for little. False may find more
        matches in very noisy records that hold no defaults.

    Attributes
    ----------
    features_ : list
        The chosen features, fitted.

    Examples
    --------
    >>> from sklearn_sglove import pairs
    >>> features = [pairs.Auto(), pairs.Recency()]
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "columns": COLUMNS,
        "discount_common": ["boolean"],
    }
    _fields: ClassVar = {
        **FEATURE_FIELDS,
        "features_": list,
        "_texts": list,
        "_codes": list,
        "_common": Maybe(CommonValues),
    }
    _derived = ("_parts", "_discount")

    def __init__(self, columns: Any = None, *, discount_common: bool = True) -> None:
        self.columns = columns
        self.discount_common = discount_common

    def _fit(self, table: Table) -> None:
        some = table.sample(10_000)
        chosen = _choose(some, resolve_columns(table, self.columns))
        matched = [feature.a for feature in chosen if isinstance(feature, Same)]
        spelled = {key for each in chosen if isinstance(each, Spelling) for key in each.columns}
        numeric = {key for key in matched if type_of(some.column(key)) == "number"}
        # Placeholders are looked for in texts, and in numbers that are compared by spelling.
        self._texts = [key for key in matched if key not in numeric]
        self._codes = [key for key in matched if key in numeric and key in spelled]
        table = without_placeholders(table, self._texts, self._codes)
        self.features_ = [feature._fitted(table) for feature in chosen]
        self._common = None
        # Without a column to match exactly, the rows are measurements and not records.
        if self.discount_common and matched:
            fields = [*matched, *(each.column for each in chosen if isinstance(each, Gap))]
            self._common = CommonValues.fit(table.sample(10_000), list(dict.fromkeys(fields)))
        self._complete()

    def _complete(self) -> None:
        self._parts = FeatureSet(self.features_)
        self._discount = Discount(self._common, self._parts) if self._common else None

    def _outputs(self) -> list[Output]:
        # The name of the part keeps apart outputs that several parts have, such as `missing`.
        outputs = []
        for feature, _, own in self._parts.parts:
            # Without labels, sentences are compared by their words alone.
            is_muted = self._reads_sentences and not isinstance(feature, Words)
            for output in self._parts.outputs[own]:
                output = output._replace(name=f"{type(feature).__name__.lower()}__{output.name}")
                outputs.append(output._replace(direction=NEITHER) if is_muted else output)
        return outputs + (self._common.outputs() if self._common else [])

    @property
    def _reads_sentences(self) -> bool:
        return any(isinstance(feature, Words) for feature in self.features_)

    def _encode(self, table: Table) -> list[Encoding]:
        table = without_placeholders(table, self._texts, self._codes)
        return self._parts.encode(table) + (self._common.encode(table) if self._common else [])

    def _new_stores(self) -> list[Store]:
        return self._parts.new_stores() + (self._common.new_stores() if self._common else [])

    def _compute(
        self, stores: Sequence[Any], items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
    ) -> None:
        self._parts.compute(stores, items, antecedents, out)
        if self._discount:
            self._discount.apply(stores, items, antecedents, out)

    def _agreements(self, values: np.ndarray, signs: np.ndarray) -> list[Agreement]:
        return self._parts.agreements(values, signs)


def _choose(table: Table, columns: Sequence[Key]) -> list[PairFeature]:
    if table.is_numeric_matrix:
        # Leaving all columns unlisted spares a wide matrix a look-up for each.
        listed = None if columns == table.keys() else columns
        if table.is_sparse and len(columns) > _MAX_COORDINATES:
            return [Similarity(listed)]
        if len(columns) > _MAX_FIELDS:
            return _for_vectors(listed, len(columns))

    kinds = {key: type_of(table.column(key)) for key in columns}
    numeric = [key for key in columns if kinds[key] == "number"]
    features: list[PairFeature] = []
    if len(numeric) > _MAX_FIELDS:
        features += _for_vectors(numeric, len(numeric))
    elif numeric:
        features.append(Difference(numeric))
        is_record = not set(kinds.values()) <= {"number", "empty"}
        for key in numeric:
            features += _for_field(table, key, is_record)

    spelled = []
    for key, kind in kinds.items():
        if kind == "time":
            features.append(Gap(key))
        elif kind == "list":
            features.append(Overlap(key))
        elif kind == "vector":
            features.append(Similarity(key))
        elif kind != "number":
            features.append(Same(key))
            if any(len(text_of(cell)) > 2 for cell in cells(table.column(key))):
                features.append(Spelling([key]))
                spelled.append(key)
    if len(spelled) > 1:
        # This finds a value that was entered in the wrong field.
        features.append(Spelling(spelled))
    elif spelled == list(columns):
        lengths = [len(text.split()) for text in texts_of(table, spelled[0]) if text]
        features += [Words(spelled)] * bool(np.mean(lengths) >= _LEAST_WORDS)
    return features


def _for_vectors(columns: Any, width: int) -> list[PairFeature]:
    return [Difference(columns, per_column=width <= _MAX_COORDINATES), Similarity(columns)]


def _for_field(table: Table, key: Key, is_record: bool) -> list[PairFeature]:
    values = numbers(table, key)
    values = values[~np.isnan(values)]
    features: list[PairFeature] = []
    if is_record and len(np.unique(values)) > 2:
        features.append(Gap(key, bins=6))
    if (values == np.floor(values)).all():
        features.append(Same(key))
        # A typo in a phone number or a postcode leaves most digits as they were.
        if np.median(np.abs(values)) >= 1000:
            features.append(Spelling([key]))
    return features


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
