"""Load and cluster complete documents, each on its own."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from sklearn_sglove._frames import Table
from sklearn_sglove._runtime import Threads
from sklearn_sglove.linking._document import Document, Ids
from sklearn_sglove.linking._inputs import Grouping
from sklearn_sglove.linking._linker import Linker
from sklearn_sglove.pairs._union import FeatureSet

_Task = TypeVar("_Task")


def load_documents(
    features: FeatureSet, table: Table, grouping: Grouping, ids: Ids | None
) -> list[Document]:
    """Return a document for each group of `table`, whose rows are already sorted by group."""
    encoded = features.encode(table)
    documents = []
    for start, stop in grouping.spans():
        local = None
        if ids is not None:
            # Only equality matters inside a document, so the codes serve as its ids.
            codes = ids.codes[grouping.order[start:stop]]
            distinct, inverse = np.unique(codes, return_inverse=True)
            local = Ids(np.where(codes < 0, -1, inverse), list(range(len(distinct))))
        documents.append(Document(features))
        documents[-1].append(encoded, start, stop, local)
    return documents


def resolve_documents(
    linker: Linker, documents: Sequence[Document], n_jobs: int | None
) -> list[np.ndarray]:
    """Return the labels of each document, with those that were not given filled in."""
    return _spread(lambda document, jobs: document.resolve(linker, 0, jobs), documents, n_jobs)


def cluster_groups(
    linker: Linker, table: Table, grouping: Grouping, n_jobs: int | None
) -> np.ndarray:
    """Return a label for each row of `table`, holding only one document per thread."""
    encoded = linker.features.encode(table.take(grouping.order))

    def cluster(span: tuple[int, int], jobs: int | None) -> np.ndarray:
        document = Document(linker.features)
        document.append(encoded, *span)
        return document.resolve(linker, 0, jobs)

    return grouping.merge(_spread(cluster, grouping.spans(), n_jobs))


def _spread(
    function: Callable[[_Task, int | None], np.ndarray], tasks: Sequence[_Task], n_jobs: int | None
) -> list[np.ndarray]:
    """Give each document a thread, or a lone document all of them."""
    if len(tasks) == 1:
        return [function(tasks[0], n_jobs)]
    with Threads(n_jobs) as threads:
        return threads.map(lambda task: function(task, 1), tasks)
