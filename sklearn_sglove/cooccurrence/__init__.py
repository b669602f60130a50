"""From text to counts: which words there are, and how often each pair of them met."""

from ._cooccurrence import Cooccurrence
from ._document_matrix import DocumentMatrix
from ._vectorizer import CooccurrenceVectorizer

__all__ = ["Cooccurrence", "CooccurrenceVectorizer", "DocumentMatrix"]
