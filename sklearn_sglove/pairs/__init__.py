"""Pair features, which compare two rows for `LeftLinkClusterer` and `RecordLinker`.

A feature compares a row, the *item*, with an earlier row, its possible *antecedent*. It gives one
or more numbers, its *outputs*, and the estimator learns a weight for each. The estimator fits
copies of the features, and lists their outputs in ``pair_feature_names_``. A feature sees only the
item and what came before it, except where `RecordLinker` clusters a whole table. See
:doc:`/pair_features`.

None, NaN, NaT and the empty string are missing values: they match nothing, and set the output named
``missing``.
"""

from sklearn_sglove.pairs._chat._features import chat_features
from sklearn_sglove.pairs._core._feature import Agreement as Agreement
from sklearn_sglove.pairs._core._feature import PairFeature as PairFeature
from sklearn_sglove.pairs._core._feature_set import FeatureSet as FeatureSet
from sklearn_sglove.pairs._core._rows import Rows as Rows
from sklearn_sglove.pairs._core._stores import Visibility as Visibility
from sklearn_sglove.pairs._generic._auto import Auto
from sklearn_sglove.pairs._generic._compose import Cross, Function
from sklearn_sglove.pairs._generic._matching import Latest, Overlap, Same
from sklearn_sglove.pairs._generic._numeric import Difference, Gap, Recency
from sklearn_sglove.pairs._generic._sides import Antecedent, Item
from sklearn_sglove.pairs._generic._similarity import Similarity
from sklearn_sglove.pairs._mentions._features import mention_features
from sklearn_sglove.pairs._naming import named_features as named_features
from sklearn_sglove.pairs._records._fields import Fields
from sklearn_sglove.pairs._records._nearest import Nearest

# The other names are for the other parts of this package.
__all__ = [
    "Antecedent",
    "Auto",
    "Cross",
    "Difference",
    "Fields",
    "Function",
    "Gap",
    "Item",
    "Latest",
    "Nearest",
    "Overlap",
    "Recency",
    "Same",
    "Similarity",
    "chat_features",
    "mention_features",
]
