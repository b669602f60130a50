"""Cluster rows as they arrive, by linking each to an earlier one."""

from sklearn_sglove.linking._clusterer import LeftLinkClusterer
from sklearn_sglove.linking._links import Placement
from sklearn_sglove.linking._stream import ClusterStream

__all__ = ["ClusterStream", "LeftLinkClusterer", "Placement"]
