"""Bring the stored word vectors and their models of earlier releases up to date."""

import numpy as np

from sklearn_sglove._storage._migrations._steps import State, migration


@migration("WordVectors", 2)
def _word_vectors(state: State) -> State:
    """Two fields have new names. They and the tokeniser could be absent, and are now None."""
    renamed = {"oov_model": state.pop("speller", None), "statistics": state.pop("pairings", None)}
    return {"tokeniser": None} | state | renamed


@migration("Pairings", 1)
def _pair_statistics(state: State) -> State:
    names = {"stretch": "pmi_scale", "offset": "pmi_offset", "meetings": "row_sums"}
    return {names.get(name, name): value for name, value in state.items()}


@migration("SimplerGloVe", 1)
def _simpler_glove(state: State) -> State:
    """A model of the first release has no checksums of its rows. NaN matches no row."""
    if "calibration" not in state:
        return state
    checksums = state.pop("row_marks", None)
    if checksums is None and state["context"] == "precomputed":
        checksums = np.full(len(state["calibration"]["log_p"]), np.nan)
    return state | {"row_checksums": checksums}
