"""Everything that one document or stream holds, as a value that never changes."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

from sklearn_sglove._storage import Stored, require, stored
from sklearn_sglove.linking._state._clusters import Clusters, Ids
from sklearn_sglove.pairs import Rows, Visibility


@stored("Document")
@dataclass(frozen=True, eq=False)
class Document(Stored):
    """Rows in arrival order, from position `first` on, and their clusters.

    A change returns a new document. Its owner commits the change by keeping that one, in a single
    assignment; until then, everybody sees the old one whole. Of two documents that were extended
    from the same one, only the later may be used.

    Attributes
    ----------
    rows : Rows
        Encoded once for each feature, whether it scores, finds candidates or forbids.
    clusters : Clusters
    n_kept : int
        How many rows were kept when older ones were last freed.
    members : list
        Empty, or holds an index of these clusters that `Constraints` made and may take out again.
    """

    rows: Rows
    clusters: Clusters = field(default_factory=Clusters)
    n_kept: int = 0
    members: list[Any] = field(default_factory=list)

    _fields: ClassVar = {
        "rows": Rows,
        "clusters": Clusters,
        "n_kept": int,
    }
    _derived = ("members",)

    def __len__(self) -> int:
        return self.rows.end

    @property
    def first(self) -> int:
        """The position of the oldest row that is held."""
        return self.rows.first

    def extended(
        self,
        encoded: list[Any],
        part: slice,
        ids: Ids | None = None,
        visibility: Visibility = Visibility.EARLIER,
        n_jobs: int | None = 1,
    ) -> "Document":
        """Return the document with more rows. Those without an id wait for a label."""
        return Document(
            self.rows.extended(encoded, part, visibility, n_jobs),
            self.clusters.extended(part.stop - part.start, ids),
            self.n_kept,
            self.members,
        )

    def since(self, first: int) -> "Document":
        """Return a copy without the rows before position `first`."""
        clusters = self.clusters.since(first - self.first)
        return Document(self.rows.since(first), clusters, len(self) - first)

    def copy(self) -> "Document":
        """Return a copy that can be extended while a change to this document is under way."""
        return self.since(self.first)

    def _complete(self) -> None:
        fits = len(self.clusters.labels) == len(self) - self.first
        require(fits, "the rows and their labels differ in number")
        vars(self)["members"] = []
