"""Cluster rows as they arrive, by linking each to an earlier one."""

from sklearn_sglove.linking._left_link._chat_model import load_chat_model as load_chat_model
from sklearn_sglove.linking._left_link._clusterer import LeftLinkClusterer
from sklearn_sglove.linking._records._daily import LinkState as LinkState
from sklearn_sglove.linking._records._daily import fit_linker as fit_linker
from sklearn_sglove.linking._records._daily import link_first as link_first
from sklearn_sglove.linking._records._daily import open_questions as open_questions
from sklearn_sglove.linking._records._link_files import AnswerFile as AnswerFile
from sklearn_sglove.linking._records._link_files import FileAnswer as FileAnswer
from sklearn_sglove.linking._records._link_files import Layout as Layout
from sklearn_sglove.linking._records._link_files import LinkOptions as LinkOptions
from sklearn_sglove.linking._records._link_files import Records as Records
from sklearn_sglove.linking._records._linker import RecordLinker
from sklearn_sglove.linking._stream._cluster_stream import ClusterStream
from sklearn_sglove.linking._stream._decoding import Placement

__all__ = ["ClusterStream", "LeftLinkClusterer", "Placement", "RecordLinker"]
