"""Features of an item and an earlier item, from which `LeftLinkClusterer` learns to link.

Each feature sees only the item and what came before it. None, NaN, NaT and the empty string are
missing values: they match nothing, and set the output named ``missing``.
"""

from sklearn_sglove.pairs._auto import Auto
from sklearn_sglove.pairs._chat import chat_features
from sklearn_sglove.pairs._compose import Cross, Function
from sklearn_sglove.pairs._matching import Latest, Overlap, Same
from sklearn_sglove.pairs._mentions import mention_features
from sklearn_sglove.pairs._numeric import Difference, Gap, Recency
from sklearn_sglove.pairs._sides import Antecedent, Item
from sklearn_sglove.pairs._similarity import Similarity

__all__ = [
    "Antecedent",
    "Auto",
    "Cross",
    "Difference",
    "Function",
    "Gap",
    "Item",
    "Latest",
    "Overlap",
    "Recency",
    "Same",
    "Similarity",
    "chat_features",
    "mention_features",
]
