"""Read what release 0.1 stored: files of version 1, and pickles that name its classes.

This is the only module that knows where those classes were and which attributes they had. A class
that users can hold is looked up by its kind, and its old attributes become version 1 of its state.
Any other class is unpickled as an inert `_Old`, which is converted by the object that holds it.
"""

import importlib
import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
from scipy import sparse

from sklearn_sglove._storage._plain import KINDS, LaterRelease

_PACKAGE = "sklearn_sglove"
_VERSION_KEY = "_sglove_state_version"
# The names in each old module. One with a "*" is inert, and one with a "()" an inert named tuple.
_OLD_PATHS = {
    "cooccurrence._analysis": "Analysis",
    "cooccurrence._cooccurrence": "Cooccurrence",
    "cooccurrence._corpus": "TextCorpus",
    "cooccurrence._document_matrix": "DocumentMatrix _restore",
    "cooccurrence._tokenizer": "tokenize*",
    "cooccurrence._vectorizer": "CooccurrenceVectorizer",
    "embedding._objective": "Calibration() Settings()",
    "embedding._simpler_glove": "SimplerGloVe",
    "embedding._text_transformer": "TextTransformer",
    "embedding._word_vectors": "WordVectors",
    "linking._clusterer": "LeftLinkClusterer",
    "linking._document": "Document*",
    "linking._inputs": "Schema()",
    "linking._learning": "Progress()",
    "linking._linker": "Linker*",
    "linking._links": "Placement",
    "linking._members": "Members*",
    "linking._stream": "ClusterStream",
    "metrics._contingency": "PrecisionRecallFScore",
    "metrics._coreference": "b_cubed_precision_recall_fscore ceaf_e_precision_recall_fscore "
    "ceaf_m_precision_recall_fscore conll_f1_score muc_precision_recall_fscore",
    "metrics._disentanglement": "exact_match_precision_recall_fscore one_to_one_score "
    "variation_of_information_score",
    "metrics._pairwise": "blanc_precision_recall_fscore lea_precision_recall_fscore "
    "pairwise_precision_recall_fscore",
    "metrics._scorer": "_Scorer make_scorer",
    "metrics._words": "WordScore analogy_score word_similarity_score",
    "pairs._auto": "Auto",
    "pairs._base": "Stack*",
    "pairs._chat": "Chat HistoryStore* chat_features",
    "pairs._chat_text": "Reader*",
    "pairs._compose": "Cross Function",
    "pairs._matching": "Latest Overlap Same",
    "pairs._mentions": "Mentions mention_features",
    "pairs._mentions_rows": "MentionStore*",
    "pairs._numeric": "Difference Gap Recency",
    "pairs._rows": "ArrayStore* LatestStore* PositionStore* RaggedStore* Rows*",
    "pairs._sides": "Antecedent Item",
    "pairs._similarity": "Similarity",
    "pairs._spelling": "Spelling",
    "pairs._union": "FeatureSet*",
}

_Attributes = dict[str, Any]


class _Old:
    """Holds the attributes of an object whose class is gone."""


class _OldTuple(tuple[Any, ...]):
    """Holds the fields of a named tuple, however many there are."""

    def __new__(cls, *fields: Any) -> "_OldTuple":
        return super().__new__(cls, fields)


def install_old_paths() -> None:
    """Let `pickle` find the old names. Call it once all parts of the package are imported."""
    for path in _OLD_PATHS:
        name = f"{_PACKAGE}.{path}"
        module = sys.modules.setdefault(name, ModuleType(name))
        # Python asks this only for the names that the module does not have.
        vars(module)["__getattr__"] = partial(_find, path)


def _find(path: str, name: str) -> Any:
    names = _OLD_PATHS[path].split()
    if f"{name}()" in names:
        return _OldTuple
    if f"{name}*" in names:
        return type(name, (_Old,), {})
    if name not in names:
        raise AttributeError(f"module '{_PACKAGE}.{path}' has no attribute {name!r}")
    if name == "_restore":
        return _document_matrix
    part = importlib.import_module(f"{_PACKAGE}.{path.partition('.')[0]}")
    return KINDS.get(name.lstrip("_")) or getattr(part, name)


def version_1_attributes(kind: str, attributes: _Attributes) -> _Attributes:
    """Return an old pickle's attributes as those that version 1 of its kind stores."""
    old = dict(attributes)
    _check_version(kind, old.pop(_VERSION_KEY, 1))
    old.pop("_stack", None)
    convert = _CONVERSIONS.get(kind)
    return old if convert is None else old | convert(old)


def version_1_file(header: dict[str, Any]) -> Any:
    """Return the JSON that version 2 of the file format has for the same vectors or counts."""

    def word(value: Any) -> Any:
        return {"tuple": list(map(word, value))} if type(value) is list else value

    state: dict[str, Any] = {name: {"array": name} for name in header["arrays"]}
    if header["kind"] == "Cooccurrence":
        state["matrix"] = {"fields": {key: state.pop(key) for key in ("data", "indices", "indptr")}}
    state = {"word_counts": None, **state, "words": list(map(word, header["words"]))}
    return {"object": [header["kind"], 1, {"fields": state}, {"fields": {}}]}


def _check_version(kind: str, version: int) -> None:
    if version > 1:
        raise LaterRelease(kind, version, 1)


def _make(kind: str, /, **state: Any) -> Any:
    value = object.__new__(KINDS[kind])
    value._adopt(state, 1)
    return value


# Each conversion takes out the attributes that are gone, and returns those that replace them.


def _counts(old: _Attributes) -> _Attributes:
    return {"words": list(old["words"]), "matrix": _arrays_of(sparse.csr_matrix(old["matrix"]))}


def _arrays_of(matrix: Any) -> _Attributes:
    return {"data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr}


def _document_matrix(version: int, arrays: Any, shape: tuple[int, int], source: Any) -> Any:
    _check_version("DocumentMatrix", version)
    matrix = sparse.csr_matrix(arrays, shape=shape)
    if source is None:
        return matrix
    names = "words", "ids", "offsets", "window", "weighting", "n_jobs", "row_labels"
    return _make(
        "DocumentMatrix", matrix=_arrays_of(matrix), **dict(zip(names, source, strict=True))
    )


def _analysis(old: _Attributes) -> _Attributes:
    options = old["_options"]
    old.clear()
    return {"_options": options}


def _glove(old: _Attributes) -> _Attributes:
    if "_calibration" not in old:
        return {}
    settings, *rest = old["_calibration"]
    names = "x_max", "alpha", "truncate", "marginals", "unseen_weight", "unseen_pmi", "l2"
    calibration = dict(zip(("total", "log_p", "unseen_scale", "unseen"), rest, strict=True))
    return {"_calibration": {"settings": dict(zip(names, settings, strict=True)), **calibration}}


def _side(old: _Attributes) -> _Attributes:
    names = [name.partition("(")[2][:-1] for name in old.get("output_names_", ())]
    return {"_names": names} if "output_names_" in old else {}


def _chat(old: _Attributes) -> _Attributes:
    if "_reader" not in old:
        return {}
    reader = old["_reader"]
    known = {"stems": reader._stems, "ordinary": reader._ordinary, "words": list(reader._words)}
    return {"_reader": _make("ChatReader", n_texts=reader._n_texts, **known)}


def _clusterer(old: _Attributes) -> _Attributes:
    if "_features" not in old:
        return {}
    union, stream = old.pop("_features"), old.pop("_stream")
    features, keys, vetoes = sets = _feature_sets(union)
    _, squares, layer, layer_squares, *counts = old.pop("_progress")
    n_units, seed, n_passes = map(int, counts)
    given_keys = [KINDS["Same"](key.a, key.b) for key in union._keys]
    fitted = _make(
        "Fitted",
        schema=_schema(old.pop("_schema")),
        features=features,
        names=union.names,
        keys=_make("Rules", name="candidates", given=given_keys, fitted=keys),
        vetoes=_make("Rules", name="cannot_link", given=union._vetoes, fitted=vetoes),
        layer=np.array(layer),
        training=_make(
            "Training",
            squares=squares,
            layer_squares=layer_squares,
            n_units=n_units,
            seed=seed,
            n_passes=n_passes,
        ),
        stream=None if stream is None else _document(stream, sets),
    )
    return {"_fitted": fitted}


def _stream(old: _Attributes) -> _Attributes:
    linker = old.pop("_linker")
    features, keys, vetoes = sets = _feature_sets(linker.features)
    weights, layer = np.array(linker.weights), np.array(linker.layer)
    engine = _make(
        "Engine",
        features=features,
        model=_make(
            "LinkModel", weights=weights, layer=layer, gamma=linker.gamma, dummy=linker.dummy
        ),
        candidates=_make("Candidates", window=linker.window, rules=keys, cap=linker.features.cap),
        vetoes=vetoes,
    )
    document = _document(old["_document"], sets)
    return {
        "_engine": engine,
        "_schema": _schema(old["_schema"]),
        "_document": document,
        "_names": linker.features.names,
    }


def _schema(old: Any) -> Any:
    return _make("Schema", n_columns=old[0], names=old[1], owner="LeftLinkClusterer")


def _feature_sets(union: Any) -> list[Any]:
    """Return the features that score, those of `candidates`, and those of `cannot_link`."""
    stacks = union._stack, union._key_stack, union._veto_stack
    return [_make("FeatureSet", features=[part[0] for part in stack.parts]) for stack in stacks]


def _document(old: Any, sets: list[Any]) -> Any:
    features, keys, vetoes = sets
    first, end = int(old.first), int(old.rows._end)
    # The old stores are in this order.
    joined = features.joined(vetoes, keys)
    stores = [
        _store(store, first) if end > first else empty.to_state()
        for store, empty in zip(old.rows.stores, joined.new_stores(), strict=True)
    ]
    rows = _make("Rows", features=joined, first=first, end=end, stores=stores)
    clusters = _make(
        "Clusters",
        labels=np.array(old._labels),
        given=np.array(old._given),
        next_label=int(old.next_label),
        label_limit=2**63 - 1,
        names=list(old.named),
        bridges=np.zeros((end - first, 3), np.int32),
        retired=np.empty((0, 2), np.int64),
        named_labels=np.array(list(old.named.values()), np.int64),
    )
    return _make("Document", rows=rows, clusters=clusters, n_kept=int(old._n_kept))


def _store(old: Any, first: int) -> _Attributes:
    """Return a store's arrays as copies, since joblib may have mapped them read-only."""
    match type(old).__name__:
        case "RaggedStore":
            return {name: np.array(getattr(old, name)) for name in ("offsets", "values", "weights")}
        case "HistoryStore":
            return {"rows": np.array(old.rows)}
        case "MentionStore":
            return {name: old.values[name] for name in old.values.dtype.names}
        case "LatestStore":
            # What a row wanted was not kept, but its match offers just that.
            offered, is_held = old._offers[:, 0], old.found >= first
            wanted = np.where(
                is_held, offered[np.where(is_held, old.found, first) - first], -(2**63)
            )
            return {"keys": np.column_stack([wanted, offered])}
    return {"values": np.array(old.values)}


_CONVERSIONS: dict[str, Callable[[_Attributes], _Attributes]] = {
    "Analysis": _analysis,
    "Antecedent": _side,
    "Chat": _chat,
    "ClusterStream": _stream,
    "Cooccurrence": _counts,
    "Item": _side,
    "LeftLinkClusterer": _clusterer,
    "SimplerGloVe": _glove,
}
