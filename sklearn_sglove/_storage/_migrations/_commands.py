"""Bring the stored corpora of earlier releases up to date."""

from sklearn_sglove._storage._migrations._steps import State, migration


@migration("TextCorpus", 1)
def _read_as_plain_text(state: State) -> State:
    # Version 1 had no columns, and refused no table.
    return {**state, "column": ""}
