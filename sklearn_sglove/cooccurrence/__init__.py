"""From text to counts: which words there are, and how often each pair of them co-occurs."""

from sklearn_sglove._storage import fix_pickled_paths
from sklearn_sglove.cooccurrence._baskets import baskets
from sklearn_sglove.cooccurrence._cooccurrence import Cooccurrence
from sklearn_sglove.cooccurrence._cooccurrence import canonical as canonical
from sklearn_sglove.cooccurrence._cooccurrence import check_pair_counts as check_pair_counts
from sklearn_sglove.cooccurrence._cooccurrence import is_symmetric as is_symmetric
from sklearn_sglove.cooccurrence._cooccurrence import log_probabilities as log_probabilities
from sklearn_sglove.cooccurrence._cooccurrence_blocks import CooccurrenceBlocks
from sklearn_sglove.cooccurrence._cooccurrence_blocks import RowBlock as RowBlock
from sklearn_sglove.cooccurrence._cooccurrence_blocks import by_word as by_word
from sklearn_sglove.cooccurrence._corpus import TextCorpus as TextCorpus
from sklearn_sglove.cooccurrence._counting import Windowing as Windowing
from sklearn_sglove.cooccurrence._counting import count_pairs as count_pairs
from sklearn_sglove.cooccurrence._document_matrix import DocumentArray, DocumentMatrix
from sklearn_sglove.cooccurrence._document_matrix import Documents as Documents
from sklearn_sglove.cooccurrence._text._analyzer import split_tokens as split_tokens
from sklearn_sglove.cooccurrence._text._documents import Shard as Shard
from sklearn_sglove.cooccurrence._text._documents import as_documents as as_documents
from sklearn_sglove.cooccurrence._text._tokeniser import Tokeniser as Tokeniser
from sklearn_sglove.cooccurrence._text._tokens import Tokens as Tokens
from sklearn_sglove.cooccurrence._text._tokens import occurrences as occurrences
from sklearn_sglove.cooccurrence._text._vocabulary import check_saveable as check_saveable
from sklearn_sglove.cooccurrence._text._vocabulary import find_ids as find_ids
from sklearn_sglove.cooccurrence._text._vocabulary import find_words as find_words
from sklearn_sglove.cooccurrence._text._vocabulary import index_of as index_of
from sklearn_sglove.cooccurrence._text._vocabulary import word_array as word_array
from sklearn_sglove.cooccurrence._vectorizer import CooccurrenceVectorizer

# The names that are imported "as" themselves are for the other parts, and are not public.
__all__ = [
    "Cooccurrence",
    "CooccurrenceBlocks",
    "CooccurrenceVectorizer",
    "DocumentArray",
    "DocumentMatrix",
    "baskets",
]

fix_pickled_paths(__name__)
