"""From counts to vectors whose dot products are mutual information."""

from ._simpler_glove import SimplerGloVe
from ._word_vectors import WordVectors

__all__ = ["SimplerGloVe", "WordVectors"]
