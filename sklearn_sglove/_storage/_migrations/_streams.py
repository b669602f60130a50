"""Bring the stored clusterers, streams and link states of earlier releases up to date."""

from sklearn_sglove._storage._migrations._schemas import with_date_orders
from sklearn_sglove._storage._migrations._steps import State, migration


@migration("Fitted", 1)
def _fitted(state: State) -> State:
    return with_date_orders(state)


@migration("ClusterStream", 1)
def _stream(state: State) -> State:
    return with_date_orders(state)
