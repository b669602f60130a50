"""Let pickles find classes and functions, wherever their files have moved.

A pickle names them by module. Today's pickles name only public modules, so the table here is
complete: it lists the private modules that releases 0.1.0 and 0.2.0 named.
"""

import inspect
import sys
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

from sklearn_sglove._storage._encoding import find_kind
from sklearn_sglove._storage._migrations._first_release import STAND_INS

_PACKAGE = "sklearn_sglove"
# A package comes before the modules in it.
_OLD_MODULES = {
    "cooccurrence": """_analysis _baskets _cooccurrence _cooccurrence_blocks _corpus
        _document_matrix _tokenizer _vectorizer""",
    "datasets": "_irc _irc_log _litbank _words",
    "embedding": "_gensim _objective _simpler_glove _text_transformer _word_vectors",
    "io": "_conll _glove_counts _vector_reader _vector_writer",
    "linking": """_clusterer _document _inputs _learning _linker _links _members _ready
        _record_linker _stream""",
    "metrics": "_contingency _coreference _disentanglement _hit_rate _pairwise _scorer _words",
    "pairs": """_auto _base _chat _chat._features _chat_text _compose _generic _generic._auto
        _generic._compose _generic._matching _generic._numeric _generic._sides _generic._similarity
        _matching _mentions _mentions._features _mentions_rows _numeric _records _records._fields
        _records._nearest _rows _sides _similarity _spelling _union""",
}


def fix_pickled_paths(package: str) -> None:
    """Have pickles name a part's public names by that part, and make its old modules importable.

    Each part calls this at the end of its import, which Python finishes before it looks for a
    module inside.
    """
    module, part = sys.modules[package], package.rpartition(".")[2]
    at_top = [name for name in sys.modules[_PACKAGE].__all__ if name in vars(module)]
    for name in *module.__all__, *at_top:
        if "._" in getattr(value := getattr(module, name), "__module__", ""):
            # doctest skips a method whose module is not that of its class.
            members = (getattr(member, "__func__", member) for member in vars(value).values())
            for each in value, *filter(inspect.isfunction, members):
                if each.__module__.startswith(f"{_PACKAGE}."):
                    each.__module__ = package if name in module.__all__ else _PACKAGE
    for old in _OLD_MODULES[part].split():
        path = f"{package}.{old}"
        try:
            import_module(path)
        except ModuleNotFoundError:
            sys.modules[path] = ModuleType(path)
        # Python calls this only for the names that the module does not have.
        vars(sys.modules[path])["__getattr__"] = partial(_find, part, old)


def _find(part: str, module: str, name: str) -> Any:
    for found in (
        STAND_INS.get(f"{part}.{module}.{name}"),
        vars(sys.modules[f"{_PACKAGE}.{part}"]).get(name),
        getattr(sys.modules[_PACKAGE], name, None) if name[0] != "_" else None,
    ):
        if callable(found):
            return found
    if not name.startswith("__") and (found := find_kind(name.removeprefix("_"))):
        return found
    raise AttributeError(f"module '{_PACKAGE}.{part}.{module}' has no attribute {name!r}")
