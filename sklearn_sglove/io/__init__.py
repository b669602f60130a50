"""Read and write the files of word2vec, fastText, GloVe and coreference; read corpora and chats.

`mentions` makes a table from a plain text.

Every reader takes gzip, bzip2 and xz files too, and names the place of an error. Every writer
compresses by the file's suffix, and replaces an old file only with a whole new one.
"""

from sklearn_sglove._storage import fix_pickled_paths
from sklearn_sglove.cooccurrence import TextCorpus
from sklearn_sglove.io._chat import ChatOptions as ChatOptions
from sklearn_sglove.io._chat import read_chat
from sklearn_sglove.io._chat import read_export as read_export
from sklearn_sglove.io._coref_files import read_conll, write_conll
from sklearn_sglove.io._fasttext import FastTextSubwords as FastTextSubwords
from sklearn_sglove.io._glove_counts import read_glove_counts, write_glove_counts
from sklearn_sglove.io._mentions import SPAN_PREFIX as SPAN_PREFIX
from sklearn_sglove.io._mentions import mention_rows as mention_rows
from sklearn_sglove.io._mentions import mentions
from sklearn_sglove.io._vector_files import FORMATS as FORMATS
from sklearn_sglove.io._vector_files import read_vectors, write_vectors

# The names that are imported "as" themselves are for the other parts, and are not public.
__all__ = [
    "TextCorpus",
    "mentions",
    "read_chat",
    "read_conll",
    "read_glove_counts",
    "read_vectors",
    "write_conll",
    "write_glove_counts",
    "write_vectors",
]

fix_pickled_paths(__name__)
