"""Word vectors and online clustering as scikit-learn estimators."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sklearn_sglove import (
        datasets,
        io,
        metrics,
        pairs,
        plot,
    )
    from sklearn_sglove._precompile import precompile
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
    "precompile",
]

# Each name is imported on its first use, since scikit-learn and numba take seconds to load.
_PARTS = {
    "_precompile": "precompile",
    "cooccurrence": """Cooccurrence CooccurrenceBlocks CooccurrenceVectorizer DocumentArray
        DocumentMatrix baskets""",
    "embedding": "SimplerGloVe WordVectors",
    "linking": "LeftLinkClusterer RecordLinker consolidate load_chat_model load_coreference_model",
}


def __getattr__(name: str) -> Any:
    for part, names in _PARTS.items():
        if name in names.split():
            return getattr(import_module(f"{__name__}.{part}"), name)
    if name in _PARTS or name in __all__:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*globals(), *__all__]
