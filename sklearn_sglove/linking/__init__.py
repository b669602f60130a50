"""Cluster rows as they arrive, by linking each to an earlier one."""

from sklearn_sglove._storage import fix_pickled_paths
from sklearn_sglove.linking._left_link._clusterer import LeftLinkClusterer
from sklearn_sglove.linking._left_link._ready import load_chat_model as load_chat_model
from sklearn_sglove.linking._left_link._ready import (
    load_coreference_model as load_coreference_model,
)
from sklearn_sglove.linking._records._consolidate import consolidate
from sklearn_sglove.linking._records._daily._answer_file import AnswerFile as AnswerFile
from sklearn_sglove.linking._records._daily._answer_file import FileAnswer as FileAnswer
from sklearn_sglove.linking._records._daily._fitting import fit_records as fit_records
from sklearn_sglove.linking._records._daily._fitting import open_questions as open_questions
from sklearn_sglove.linking._records._daily._inputs import Records as Records
from sklearn_sglove.linking._records._daily._later_run import Changes as Changes
from sklearn_sglove.linking._records._daily._later_run import link_later as link_later
from sklearn_sglove.linking._records._daily._layout import Layout as Layout
from sklearn_sglove.linking._records._daily._layout import LinkOptions as LinkOptions
from sklearn_sglove.linking._records._daily._result import link_first as link_first
from sklearn_sglove.linking._records._daily._state import LinkState as LinkState
from sklearn_sglove.linking._records._linker import RecordLinker
from sklearn_sglove.linking._records._report import Report
from sklearn_sglove.linking._stream._cluster_stream import ClusterStream
from sklearn_sglove.linking._stream._decoding import Placement

__all__ = [
    "ClusterStream",
    "LeftLinkClusterer",
    "Placement",
    "RecordLinker",
    "Report",
    "consolidate",
]


def link_parquet(path: str, output: str, options: LinkOptions, answers: AnswerFile | None) -> int:
    """Link a Parquet table on Dask, which is imported only now."""
    from sklearn_sglove.linking._records._dask import _files

    return _files.link_parquet(path, output, options, answers)


fix_pickled_paths(__name__)
