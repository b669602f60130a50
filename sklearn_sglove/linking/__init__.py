"""Cluster rows as they arrive, by linking each to an earlier one."""

from sklearn_sglove.linking._clusterer import LeftLinkClusterer
from sklearn_sglove.linking._placement import Placement
from sklearn_sglove.linking._ready import load_chat_model as load_chat_model
from sklearn_sglove.linking._record_linker import RecordLinker
from sklearn_sglove.linking._stream import ClusterStream

__all__ = ["ClusterStream", "LeftLinkClusterer", "Placement", "RecordLinker"]

# A pickle names the class, so its path must outlive the module that defines it.
Placement.__module__ = __name__
