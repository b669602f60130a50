"""Word vectors and online clustering as scikit-learn estimators."""

import sys

from sklearn_sglove import (
    _storage,
    cooccurrence,
    datasets,
    embedding,
    io,
    linking,
    metrics,
    pairs,
    plot,
)
from sklearn_sglove.cooccurrence import (
    Cooccurrence,
    CooccurrenceBlocks,
    CooccurrenceVectorizer,
    DocumentArray,
    DocumentMatrix,
    baskets,
)
from sklearn_sglove.embedding import SimplerGloVe, WordVectors
from sklearn_sglove.linking import (
    LeftLinkClusterer,
    RecordLinker,
    consolidate,
    load_chat_model,
    load_coreference_model,
)

__version__ = "0.3.0"

__all__ = [
    "Cooccurrence",
    "CooccurrenceBlocks",
    "CooccurrenceVectorizer",
    "DocumentArray",
    "DocumentMatrix",
    "LeftLinkClusterer",
    "RecordLinker",
    "SimplerGloVe",
    "WordVectors",
    "baskets",
    "consolidate",
    "datasets",
    "io",
    "load_chat_model",
    "load_coreference_model",
    "metrics",
    "pairs",
    "plot",
]

_storage.use_public_paths(
    [cooccurrence, datasets, embedding, io, linking, metrics, pairs, sys.modules[__name__]]
)
_storage.install_old_paths()
