"""Word vectors and online clustering as scikit-learn estimators."""

from .cooccurrence import Cooccurrence, CooccurrenceVectorizer, DocumentMatrix
from .embedding import SimplerGloVe, WordVectors

__version__ = "0.1.0"

__all__ = [
    "Cooccurrence",
    "CooccurrenceVectorizer",
    "DocumentMatrix",
    "SimplerGloVe",
    "WordVectors",
]
