"""Bring the stored pair features of earlier releases up to date."""

from sklearn_sglove._storage._migrations._steps import State, migration


@migration("Fields", 1)
@migration("Nearest", 1)
def _without_date_orders(state: State) -> State:
    """They are in the schema now."""
    state.pop("day_first", None)
    return state
