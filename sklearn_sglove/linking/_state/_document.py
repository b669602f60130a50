"""Everything that one document or stream holds, as a value that never changes."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from sklearn_sglove._storage import Stored, require, stored
from sklearn_sglove.linking._state._clusters import Clusters, Ids
from sklearn_sglove.pairs import Rows


class Encoded(NamedTuple):
    """A table's encodings for the features that score, that find candidates and that forbid."""

    rows: list[Any]
    keys: list[Any]
    vetoes: list[Any]


@stored("Document")
@dataclass(frozen=True, eq=False)
class Document(Stored):
    """Rows in arrival order, from position `first` on, and their clusters.

    A change returns a new document. Its owner commits the change by keeping that one, in a single
    assignment; until then, everybody sees the old one whole. Of two documents that were extended
    from the same one, only the later may be used.

    Attributes
    ----------
    rows, keys, vetoes : Rows
        The same rows for the three lists of features in `Encoded`.
    clusters : Clusters
    n_kept : int
        How many rows were kept when older ones were last freed.
    members : list
        Empty, or holds an index of these clusters that `Constraints` made and may take out again.
    """

    rows: Rows
    keys: Rows
    vetoes: Rows
    clusters: Clusters = field(default_factory=Clusters)
    n_kept: int = 0
    members: list[Any] = field(default_factory=list)

    _fields: ClassVar = {
        **dict.fromkeys(Encoded._fields, Rows),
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
        self, encoded: Encoded, part: slice, ids: Ids | None = None, detached: bool = False
    ) -> "Document":
        """Return the document with more rows. Those without an id wait for a label."""
        return Document(
            self.rows.extended(encoded.rows, part, detached),
            self.keys.extended(encoded.keys, part, detached),
            self.vetoes.extended(encoded.vetoes, part, detached),
            self.clusters.extended(part.stop - part.start, ids),
            self.n_kept,
            self.members,
        )

    def since(self, first: int) -> "Document":
        """Return a copy without the rows before position `first`."""
        rows, keys, vetoes = (each.since(first) for each in (self.rows, self.keys, self.vetoes))
        clusters = self.clusters.since(first - self.first)
        return Document(rows, keys, vetoes, clusters, len(self) - first)

    def copy(self) -> "Document":
        """Return a copy that can be extended while a change to this document is under way."""
        return self.since(self.first)

    def _complete(self) -> None:
        spans = {(each.first, each.end) for each in (self.rows, self.keys, self.vetoes)}
        spans.add((len(self) - len(self.clusters.labels), len(self)))
        require(len(spans) == 1, "the parts of a document hold different rows")
        vars(self)["members"] = []
