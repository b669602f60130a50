"""The methods of the clusterer that show why rows link."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_scalar

from sklearn_sglove._tables import Table
from sklearn_sglove.linking._engine import Engine
from sklearn_sglove.linking._fitted import Fitted
from sklearn_sglove.linking._groups import Grouping, load_documents
from sklearn_sglove.linking._state._document import Document
from sklearn_sglove.pairs import Visibility

# All pairs among 20,000 rows. As links, they take 2.4 GB.
MAX_LINKS = 200_000_000
# As many bytes of features.
MAX_VALUES = 3 * MAX_LINKS


class InspectionMixin(ABC):
    """Adds `links`, `explain` and `pair_values` to the clusterer."""

    n_jobs: int | None
    _fitted: Fitted
    _visibility = Visibility.EARLIER

    @abstractmethod
    def _engine(self) -> Engine:
        """Return the fitted model."""

    @abstractmethod
    def _read_rows(self, X: Any, groups: Any) -> tuple[Table, np.ndarray | None]:
        """Return the rows, and their group codes if they have any."""

    def links(self, X: Any, groups: Any = None) -> sparse.csr_matrix:
        """Return the probability that each row links to each earlier row.

        A row has one link, so the members of its cluster share the probability. An entry is
        therefore not the probability that two rows are in the same cluster.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_columns)
            The rows. Without `groups`, they are one new group.
        groups : array-like of shape (n_rows,), default=None
            The group of each row.

        Returns
        -------
        links : scipy.sparse.csr_matrix of shape (n_rows, n_rows)
            Entry ``[i, j]`` is the probability that row ``i`` links to row ``j``, and ``[i, i]``
            that it starts a cluster, so each row sums to 1. It takes memory for every pair that
            is compared, and more than 200 million are refused. `cannot_link` acts on clusters,
            and plays no part here.
        """
        engine = self._engine()
        table, codes = self._documents(X, groups)
        order, parts = [], []
        for document, places in _each_document(engine, table, codes, MAX_LINKS):
            order.append(places)
            items = np.arange(len(document), dtype=np.int64)
            for batch, scores in engine.scored(document, items, self.n_jobs):
                linking, starting = engine.model.probabilities(batch.offsets, scores)
                # A row's link to itself follows those to its antecedents.
                ends = batch.offsets[1:]
                values = np.insert(linking, ends, starting)
                columns = places[np.insert(batch.antecedents, ends, batch.items)]
                offsets = batch.offsets + np.arange(len(batch.offsets))
                parts.append(sparse.csr_matrix((values, columns, offsets), (len(ends), len(table))))
                parts[-1].eliminate_zeros()
        result = sparse.vstack(parts, format="csr")
        parts.clear()
        return result if len(order) == 1 else result[np.argsort(np.concatenate(order))]

    def pair_values(self, X: Any, groups: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """Return the pairs that are compared, and the values of their pair features.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_columns)
            The rows. Without `groups`, they are one new group.
        groups : array-like of shape (n_rows,), default=None
            The group of each row.

        Returns
        -------
        pairs : ndarray of int64, of shape (n_pairs, 2)
            The positions in X of a row and of an earlier row, group after group.
        values : ndarray of float32, of shape (n_pairs, n_pair_features)
            In the order of `pair_feature_names_`. More than 600 million values are refused.
        """
        engine = self._engine()
        table, codes = self._documents(X, groups)
        # A pair's positions take as much room as four values.
        limit = MAX_VALUES // (len(engine.features.outputs) + 4)
        pairs, values = [], []
        for document, places in _each_document(engine, table, codes, limit):
            reach = engine.reach(document)
            for batch in map(reach.batch, reach.split(np.arange(len(document), dtype=np.int64))):
                sides = batch.pair_items(), batch.antecedents
                pairs.append(places[np.column_stack(sides)])
                values.append(document.rows.compare(*sides, engine.features).T)
        return np.concatenate(pairs, dtype=np.int64), np.concatenate(values)

    def explain(self, X: Any, item: int, antecedent: int, groups: Any = None) -> dict[str, float]:
        """Return the score of one link, feature by feature.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_columns)
            The rows. Without `groups`, they are one new group.
        item : int
            The position of a row in X.
        antecedent : int
            The position of an earlier row of the same group.
        groups : array-like of shape (n_rows,), default=None
            The group of each row.

        Returns
        -------
        parts : dict of str to float
            What each of `pair_feature_names_`, and "intercept", adds to the score, largest
            magnitude first. They sum to the score. In `RecordLinker` that is the log-odds of a
            match. In `LeftLinkClusterer` it competes with the row's other links, and with
            `new_cluster_bias`. A feature's part includes what passes through the hidden units that
            this pair activates. Outputs that share a name are added together.
        """
        engine = self._engine()
        table, codes = self._documents(X, groups)
        check_scalar(item, "item", Integral, min_val=0, max_val=len(table) - 1)
        check_scalar(antecedent, "antecedent", Integral, min_val=0, max_val=len(table) - 1)
        if antecedent >= item:
            raise ValueError(
                f"The antecedent must be an earlier row than the item, got item={item} and "
                f"antecedent={antecedent}. Give the later row first."
            )
        if codes[item] != codes[antecedent]:
            raise ValueError(f"Rows {item} and {antecedent} are in different groups.")
        end = None if self._visibility is Visibility.WHOLE_TABLE else item + 1
        rows = np.flatnonzero(codes[:end] == codes[item])
        encoded = engine.encode(table.take(rows))
        document = engine.new_document().extended(
            encoded, slice(0, len(rows)), None, self._visibility, self.n_jobs
        )
        later, earlier = rows.searchsorted([[item], [antecedent]])
        values = document.rows.compare(later, earlier, engine.features)[:, 0]
        return explanation(engine, self._fitted.names, values)

    def _documents(self, X: Any, groups: Any) -> tuple[Table, np.ndarray]:
        table, codes = self._read_rows(X, groups)
        return table, np.zeros(len(table), np.int64) if codes is None else codes


def explanation(engine: Engine, names: list[str], values: np.ndarray) -> dict[str, float]:
    """Return what each output of one pair, and the intercept, adds to its score, largest first."""
    parts = dict.fromkeys(names, 0.0)
    for name, part in zip(names, engine.model.parts(values).tolist(), strict=True):
        parts[name] += part
    parts["intercept"] = float(engine.model.weights[-1])
    return dict(sorted(parts.items(), key=lambda part: -abs(part[1])))


def _each_document(
    engine: Engine, table: Table, codes: np.ndarray, limit: int
) -> Iterator[tuple[Document, np.ndarray]]:
    """Return each group as a document with its rows' places, unless they have too many pairs."""
    grouping = Grouping.from_codes(codes)
    engine.check_size(grouping.longest)
    documents = list(load_documents(engine, table.take(grouping.order), grouping))
    n_pairs = sum(
        int(engine.reach(each).n_pairs(np.arange(len(each), dtype=np.int64)).sum())
        for each in documents
    )
    if n_pairs > limit:
        raise ValueError(
            f"These rows have {n_pairs:,} pairs to compare, and at most {limit:,} can be "
            "returned. Pass fewer rows, or set a `window` or `candidates`."
        )
    return zip(documents, (grouping.order[span] for span in grouping.spans()), strict=True)
