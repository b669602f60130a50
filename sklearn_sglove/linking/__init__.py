"""Cluster rows as they arrive, by linking each to an earlier one."""

from sklearn_sglove.linking._left_link._chat_model import load_chat_model as load_chat_model
from sklearn_sglove.linking._left_link._clusterer import LeftLinkClusterer
from sklearn_sglove.linking._records._linker import RecordLinker
from sklearn_sglove.linking._stream._answers import Answers as Answers
from sklearn_sglove.linking._stream._answers import find_contradiction as find_contradiction
from sklearn_sglove.linking._stream._cluster_stream import ClusterStream
from sklearn_sglove.linking._stream._cluster_stream import obey_answers as obey_answers
from sklearn_sglove.linking._stream._decoding import Placement

__all__ = ["ClusterStream", "LeftLinkClusterer", "Placement", "RecordLinker"]
