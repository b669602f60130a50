"""From counts to vectors whose dot products are mutual information."""

from sklearn_sglove.embedding._simpler_glove import SimplerGloVe
from sklearn_sglove.embedding._word_vectors import WordVectors

__all__ = ["SimplerGloVe", "WordVectors"]
