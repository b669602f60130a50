"""Bring the stored clusterers, streams and link states of earlier releases up to date."""

from dataclasses import replace

import numpy as np

from sklearn_sglove._storage._migrations._schemas import with_date_orders
from sklearn_sglove._storage._migrations._steps import State, make, migration


@migration("LinkModel", 1)
def _link_model(state: State) -> State:
    """The first release did not calibrate the probabilities of clusters."""
    return {"sharpness": 1.0} | state


@migration("Training", 1)
def _training(state: State) -> State:
    """The hidden layer was in the `Fitted` around this, whose step puts it here."""
    return state | {"layer": np.zeros_like(state["layer_squares"])}


@migration("Fitted", 1)
def _fitted(state: State) -> State:
    state = with_date_orders(state)
    training, layer = state["training"], state.pop("layer")
    return state | {"training": make("Training", 2, **vars(training) | {"layer": layer})}


@migration("ClusterStream", 1)
def _stream(state: State) -> State:
    state = with_date_orders(state)
    state["state"] = state.pop("document")
    return state


@migration("LeftLinkClusterer", 1)
def _left_link_clusterer(state: State) -> State:
    """The first release did not average the weights, and kept no answers."""
    state["params"] = {"average": False} | state["params"]
    return {"answers": np.empty((3, 0), np.int64)} | state if "fitted" in state else state


@migration("RecordLinker", 1)
def _record_linker(state: State) -> State:
    """The curvature was kept in a `Training`, in the place of its sums of squared gradients."""
    if "fitted" not in state:
        return state
    fitted = state["fitted"]
    return state | {"fitted": replace(fitted, training=fitted.training.squares)}
