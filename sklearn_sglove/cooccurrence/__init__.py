"""From text to counts: which words there are, and how often each pair of them met."""

from sklearn_sglove.cooccurrence._cooccurrence import Cooccurrence
from sklearn_sglove.cooccurrence._document_matrix import DocumentMatrix
from sklearn_sglove.cooccurrence._vectorizer import CooccurrenceVectorizer

__all__ = ["Cooccurrence", "CooccurrenceVectorizer", "DocumentMatrix"]
