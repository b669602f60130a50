"""From co-occurrence counts to word vectors."""

from sklearn_sglove._storage import fix_pickled_paths
from sklearn_sglove.embedding._linalg import lengths as lengths
from sklearn_sglove.embedding._simpler_glove import SimplerGloVe
from sklearn_sglove.embedding._vectors._queries import OOVModel as OOVModel
from sklearn_sglove.embedding._vectors._search import nearest as nearest
from sklearn_sglove.embedding._vectors._word_vectors import WordVectors

# The names that are imported "as" themselves are for the other parts, and are not public.
__all__ = ["SimplerGloVe", "WordVectors"]

fix_pickled_paths(__name__)
