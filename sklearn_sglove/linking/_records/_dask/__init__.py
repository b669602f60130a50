"""`RecordLinker` on a Dask table. Only a fit on such a table imports this, and with it Dask."""

from sklearn_sglove.linking._records._dask._linking import link
from sklearn_sglove.linking._records._dask._partitions import Partitions

__all__ = ["Partitions", "link"]
