"""Read what release 0.1.0 stored: files of format 1, and pickles of its objects' attributes.

A class that users can hold is found by its kind, and its old attributes become version 1 of its
state. Any other class is unpickled as an inert stand-in, which the object that holds it converts.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from scipy import sparse

from sklearn_sglove._storage._encoding import LaterRelease
from sklearn_sglove._storage._migrations._steps import State, make

_SIDE = "output_names_ numeric_ center_ scale_ with_gaps_ categories_ _names"
# The attributes that make up version 1 of each kind's state, once they are converted.
_FIELDS = {
    "Analysis": "_options",
    "Antecedent": _SIDE,
    "Auto": "output_names_ features_ _texts",
    "Chat": "output_names_ _speaker _text _time _addressee _reader pace_",
    "ClusterStream": "_engine _schema _n_jobs _document _names",
    "Cooccurrence": "words word_counts matrix",
    "CooccurrenceVectorizer": """_words _tables vocabulary_ word_counts_ n_features_in_
        feature_names_in_""",
    "Cross": "output_names_ f_ g_",
    "Difference": "output_names_ columns_ center_ scale_",
    "Function": "output_names_ columns_ _named _numeric",
    "Gap": "output_names_ column_ edges_ unit_",
    "Item": _SIDE,
    "Latest": "output_names_ columns_",
    "LeftLinkClusterer": """_fitted coef_ intercept_ pair_feature_names_ labels_ n_features_in_
        feature_names_in_ distance_threshold_ loss_curve_ n_iter_""",
    "Mentions": "output_names_ columns_",
    "Overlap": "output_names_ columns_",
    "Recency": "output_names_ edges_",
    "Same": "output_names_ columns_",
    "Scorer": "metric",
    "Similarity": """output_names_ columns_ transformer_ row_by_row_ _library _form _kinds _spelling
        _length _sparse _width""",
    "SimplerGloVe": """word_vectors_ context_ _calibration _idf _has_words l2_ loss_curve_ n_iter_
        n_features_in_ feature_names_in_""",
    "Spelling": "output_names_ size_ weights_",
    "TextCorpus": "files document encoding decode_error",
    "TextTransformer": "",
    "WordVectors": "words vectors word_counts",
}
_CACHES = "_stack", "_index", "_norms"


class _Old:
    """Holds the attributes of an object whose class is gone."""


class _OldTuple(tuple[Any, ...]):
    """Holds the fields of a named tuple, however many there are."""

    def __new__(cls, *fields: Any) -> "_OldTuple":
        return super().__new__(cls, fields)


def pickled_state(kind: str, attributes: State, params: Iterable[str]) -> tuple[State, State]:
    """Split an old pickle's attributes into version 1 of the state, and what a user has added."""
    old = {name: value for name, value in attributes.items() if name not in _CACHES}
    _check_version(kind, old.pop("_sglove_state_version", 1))
    if kind in _CONVERSIONS:
        old |= _CONVERSIONS[kind](old)
    state = {name.strip("_"): old.pop(name) for name in _FIELDS[kind].split() if name in old}
    if params:
        state["params"] = {name: old.pop(name) for name in params if name in old}
    return state, old


def saved_state(header: dict[str, Any]) -> Any:
    """Return the JSON that format 2 has for the same vectors or counts."""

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


# Each conversion takes out the attributes that are gone, and returns those that replace them.


def _counts(old: State) -> State:
    return {"words": list(old["words"]), "matrix": _arrays_of(sparse.csr_matrix(old["matrix"]))}


def _arrays_of(matrix: Any) -> State:
    return {"data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr}


def _document_matrix(version: int, arrays: Any, shape: tuple[int, int], source: Any) -> Any:
    _check_version("DocumentMatrix", version)
    matrix = sparse.csr_matrix(arrays, shape=shape)
    if source is None:
        return matrix
    names = "words", "ids", "offsets", "window", "weighting", "n_jobs", "row_labels"
    return make(
        "DocumentMatrix", 1, matrix=_arrays_of(matrix), **dict(zip(names, source, strict=True))
    )


def _analysis(old: State) -> State:
    options = old["_options"]
    old.clear()
    return {"_options": options}


def _glove(old: State) -> State:
    if "_calibration" not in old:
        return {}
    settings, *rest = old["_calibration"]
    names = "x_max", "alpha", "truncate", "marginals", "unseen_weight", "unseen_pmi", "l2"
    calibration = dict(zip(("total", "log_p", "unseen_scale", "unseen"), rest, strict=True))
    return {"_calibration": {"settings": dict(zip(names, settings, strict=True)), **calibration}}


def _side(old: State) -> State:
    names = [name.partition("(")[2][:-1] for name in old.get("output_names_", ())]
    return {"_names": names} if "output_names_" in old else {}


def _chat(old: State) -> State:
    if "_reader" not in old:
        return {}
    del old["pace_"]
    reader = old["_reader"]
    known = {"stems": reader._stems, "ordinary": reader._ordinary, "words": list(reader._words)}
    return {"_reader": make("ChatReader", 1, n_texts=reader._n_texts, **known)}


def _clusterer(old: State) -> State:
    if "_features" not in old:
        return {}
    union, stream = old.pop("_features"), old.pop("_stream")
    features, keys, vetoes = sets = _feature_sets(union)
    _, squares, layer, layer_squares, *counts = old.pop("_progress")
    n_units, seed, n_passes = map(int, counts)
    given_keys = [make("Same", 1, params={"a": key.a, "b": key.b}) for key in union._keys]
    fitted = make(
        "Fitted",
        1,
        schema=_schema(old.pop("_schema")),
        features=features,
        names=union.names,
        keys=make("Rules", 1, name="candidates", given=given_keys, fitted=keys),
        vetoes=make("Rules", 1, name="cannot_link", given=union._vetoes, fitted=vetoes),
        layer=np.array(layer),
        training=make(
            "Training",
            1,
            squares=squares,
            layer_squares=layer_squares,
            n_units=n_units,
            seed=seed,
            n_passes=n_passes,
        ),
        stream=None if stream is None else _document(stream, sets),
    )
    return {"_fitted": fitted}


def _stream(old: State) -> State:
    linker = old.pop("_linker")
    features, keys, vetoes = sets = _feature_sets(linker.features)
    weights, layer = np.array(linker.weights), np.array(linker.layer)
    engine = make(
        "Engine",
        1,
        features=features,
        model=make(
            "LinkModel", 1, weights=weights, layer=layer, gamma=linker.gamma, dummy=linker.dummy
        ),
        candidates=make("Candidates", 1, window=linker.window, rules=keys, cap=linker.features.cap),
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
    return make("Schema", 1, n_columns=old[0], names=old[1], owner="LeftLinkClusterer")


def _feature_sets(union: Any) -> list[Any]:
    """Return the features that score, those of `candidates`, and those of `cannot_link`."""
    stacks = union._stack, union._key_stack, union._veto_stack
    return [make("FeatureSet", 1, features=[part[0] for part in stack.parts]) for stack in stacks]


def _document(old: Any, sets: list[Any]) -> Any:
    features, keys, vetoes = sets
    first, end = int(old.first), int(old.rows._end)
    # The old stores are in this order.
    joined = features.joined(vetoes, keys)
    stores = [
        _store(store, first) if end > first else empty.to_state()
        for store, empty in zip(old.rows.stores, joined.new_stores(), strict=True)
    ]
    rows = make("Rows", 1, features=joined, first=first, end=end, stores=stores)
    clusters = make(
        "Clusters",
        1,
        labels=np.array(old._labels),
        given=np.array(old._given),
        next_label=int(old.next_label),
        label_limit=2**63 - 1,
        names=list(old.named),
        bridges=np.zeros((end - first, 3), np.int32),
        retired=np.empty((0, 2), np.int64),
        named_labels=np.array(list(old.named.values()), np.int64),
    )
    return make("Document", 1, rows=rows, clusters=clusters, n_kept=int(old._n_kept))


def _store(old: Any, first: int) -> State:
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


_CONVERSIONS: dict[str, Callable[[State], State]] = {
    "Analysis": _analysis,
    "Antecedent": _side,
    "Chat": _chat,
    "ClusterStream": _stream,
    "Cooccurrence": _counts,
    "Item": _side,
    "LeftLinkClusterer": _clusterer,
    "SimplerGloVe": _glove,
}

STAND_INS: dict[str, Any] = {
    "cooccurrence._document_matrix._restore": _document_matrix,
    "embedding._objective.Calibration": _OldTuple,
    "embedding._objective.Settings": _OldTuple,
    "linking._inputs.Schema": _OldTuple,
    "linking._learning.Progress": _OldTuple,
} | {
    path: type(path.rpartition(".")[2], (_Old,), {})
    for path in [
        "cooccurrence._tokenizer.tokenize",
        "linking._document.Document",
        "linking._linker.Linker",
        "linking._members.Members",
        "pairs._base.Stack",
        "pairs._chat.HistoryStore",
        "pairs._chat_text.Reader",
        "pairs._mentions_rows.MentionStore",
        "pairs._rows.ArrayStore",
        "pairs._rows.LatestStore",
        "pairs._rows.PositionStore",
        "pairs._rows.RaggedStore",
        "pairs._rows.Rows",
        "pairs._union.FeatureSet",
    ]
}
"""What a pickle gets for each name that is gone. Today's code must define none of these paths."""
