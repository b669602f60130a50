"""Cluster rows as they arrive, by linking each to an earlier one."""

from sklearn_sglove.linking._left_link._chat_model import load_chat_model as load_chat_model
from sklearn_sglove.linking._left_link._clusterer import LeftLinkClusterer
from sklearn_sglove.linking._records._answer_file import AnswerFile as AnswerFile
from sklearn_sglove.linking._records._answer_file import FileAnswer as FileAnswer
from sklearn_sglove.linking._records._link_inputs import Layout as Layout
from sklearn_sglove.linking._records._link_inputs import LinkOptions as LinkOptions
from sklearn_sglove.linking._records._link_inputs import Records as Records
from sklearn_sglove.linking._records._link_state import LinkState as LinkState
from sklearn_sglove.linking._records._link_state import fit_linker as fit_linker
from sklearn_sglove.linking._records._link_state import link_first as link_first
from sklearn_sglove.linking._records._link_state import open_questions as open_questions
from sklearn_sglove.linking._records._linker import RecordLinker
from sklearn_sglove.linking._stream._cluster_stream import ClusterStream
from sklearn_sglove.linking._stream._decoding import Placement

__all__ = ["ClusterStream", "LeftLinkClusterer", "Placement", "RecordLinker"]
