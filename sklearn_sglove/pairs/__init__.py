"""Features of an item and an earlier item, from which `LeftLinkClusterer` learns to link.

Each feature sees only the item and what came before it. None, NaN, NaT and the empty string are
missing values: they match nothing, and set the output named ``missing``.
"""

from ._auto import Auto
from ._compose import Cross, Function
from ._matching import Latest, Overlap, Same
from ._numeric import Difference, Gap, Recency
from ._sides import Antecedent, Item
from ._similarity import Similarity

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
]
