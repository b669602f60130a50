"""Pair features, which compare two rows for `LeftLinkClusterer` and `RecordLinker`.

A feature compares a row, the *item*, with an earlier row, its possible *antecedent*. It gives one
or more numbers, its *outputs*, and the estimator learns a weight for each. The estimator fits
copies of the features, and lists their outputs in ``pair_feature_names_``. A feature sees only the
item and what came before it, except where `RecordLinker` clusters a whole table. See
:doc:`/pair_features`.

None, NaN, NaT and the empty string are missing values: they match nothing, and set the output named
``missing``. What else a cell means is decided from its whole column in the fit.
"""

from sklearn_sglove._storage import fix_pickled_paths
from sklearn_sglove.pairs._auto import Auto
from sklearn_sglove.pairs._auto import named_features as named_features
from sklearn_sglove.pairs._base import FeatureSet as FeatureSet
from sklearn_sglove.pairs._base import PairFeature as PairFeature
from sklearn_sglove.pairs._base import Rows as Rows
from sklearn_sglove.pairs._base import display_name as display_name
from sklearn_sglove.pairs._base import is_one_column as is_one_column
from sklearn_sglove.pairs._base import resolve_column as resolve_column
from sklearn_sglove.pairs._chat._features import chat_features
from sklearn_sglove.pairs._compose import Cross, Function
from sklearn_sglove.pairs._item_antecedent import Antecedent, Item
from sklearn_sglove.pairs._matching import Latest, Overlap, Same
from sklearn_sglove.pairs._mentions._features import mention_features
from sklearn_sglove.pairs._numeric import Difference, Gap, Recency
from sklearn_sglove.pairs._records._different import Different
from sklearn_sglove.pairs._records._fields import Fields
from sklearn_sglove.pairs._records._nearest import Nearest
from sklearn_sglove.pairs._records._scorer._feature import ScorerStore as ScorerStore
from sklearn_sglove.pairs._records._scorer._feature import TrainedScorer as TrainedScorer
from sklearn_sglove.pairs._records._scorer._graph import IMPLAUSIBLE as IMPLAUSIBLE
from sklearn_sglove.pairs._records._scorer._network import shipped_network as shipped_network
from sklearn_sglove.pairs._records._scorer._sharded import ShardedScorer as ShardedScorer
from sklearn_sglove.pairs._similarity import Similarity
from sklearn_sglove.pairs._stores import Visibility as Visibility

# The other names are for the other parts of this package.
__all__ = [
    "Antecedent",
    "Auto",
    "Cross",
    "Difference",
    "Different",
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

fix_pickled_paths(__name__)
