"""The methods of the clusterer that show why rows link."""

from abc import ABC, abstractmethod
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_scalar

from sklearn_sglove._frames import Table
from sklearn_sglove.linking._batches import check_size, pairs_per_batch
from sklearn_sglove.linking._document import Document
from sklearn_sglove.linking._inputs import Grouping, Schema, read_groups
from sklearn_sglove.linking._linker import Linker
from sklearn_sglove.linking._links import probabilities


class InspectionMixin(ABC):
    """Adds `links` and `explain` to the clusterer."""

    _schema: Schema

    @abstractmethod
    def _linker(self) -> Linker:
        """Return the fitted model."""

    def links(self, X: Any, groups: Any = None) -> sparse.csr_matrix:
        """Return the probability that each row links to each earlier row.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_columns)
            The rows. Without groups, they are one new document.
        groups : array-like of shape (n_rows,), default=None
            The document of each row.

        Returns
        -------
        links : scipy.sparse.csr_matrix of shape (n_rows, n_rows)
            Entry ``[i, j]`` is the probability that row ``i`` links to row ``j``, and ``[i, i]``
            that it starts a cluster, so each row sums to 1. It takes memory for every pair that
            is compared. `cannot_link` acts on clusters, and plays no part here.
        """
        linker = self._linker()
        table, codes = self._documents(X, groups)
        grouping = Grouping.from_codes(codes)
        check_size(np.diff(grouping.bounds).max(), linker.window, linker.features.is_indexed)
        encoded = linker.features.encode(table.take(grouping.order))
        parts = []
        for start, stop in grouping.spans():
            document = Document(linker.features)
            document.append(encoded, start, stop)
            reach, places = document.reach(linker.window), grouping.order[start:stop]
            size = pairs_per_batch(linker.features.n_outputs)
            for run in reach.split(np.arange(stop - start), size):
                batch = reach.batch(run)
                scores = linker.score(document.rows, batch.pair_items(), batch.antecedents)
                linking, starting = probabilities(batch, scores, linker.gamma, linker.dummy)
                parts.append((linking, places[batch.pair_items()], places[batch.antecedents]))
                parts.append((starting, places[run], places[run]))
        values, rows, columns = map(np.concatenate, zip(*parts, strict=True))
        result = sparse.csr_matrix((values, (rows, columns)), shape=(len(table), len(table)))
        result.eliminate_zeros()
        return result

    def explain(self, X: Any, item: int, antecedent: int, groups: Any = None) -> dict[str, float]:
        """Return the score of one link, feature by feature.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_columns)
            The rows. Without groups, they are one new document.
        item : int
            The position of a row in X.
        antecedent : int
            The position of an earlier row of the same document.
        groups : array-like of shape (n_rows,), default=None
            The document of each row.

        Returns
        -------
        parts : dict of str to float
            What each of `pair_feature_names_`, and "intercept", adds to the score, largest
            magnitude first. They sum to the score, which competes with `new_cluster_bias`. A
            feature's part includes what passes through the hidden units that this pair activates.
            Outputs that share a name are added together.
        """
        linker = self._linker()
        table, codes = self._documents(X, groups)
        check_scalar(item, "item", Integral, min_val=1, max_val=len(table) - 1)
        check_scalar(antecedent, "antecedent", Integral, min_val=0, max_val=item - 1)
        if codes[item] != codes[antecedent]:
            raise ValueError(f"Rows {item} and {antecedent} are in different groups.")
        rows = np.flatnonzero(codes[: item + 1] == codes[item])
        document = Document(linker.features)
        document.append(linker.features.encode(table.take(rows)), 0, len(rows))
        pair = rows.searchsorted([[item], [antecedent]])
        values = linker.features.compute(document.rows, *pair)[:, 0].astype(np.float64)
        # A network of rectifiers without biases is linear around any one input.
        inputs, outputs = linker.layer[:-1], linker.layer[-1]
        slopes = linker.weights[:-1] + inputs @ (outputs * (values @ inputs > 0))
        parts = dict.fromkeys(linker.features.names, 0.0)
        for name, part in zip(linker.features.names, (slopes * values).tolist(), strict=True):
            parts[name] += part
        parts["intercept"] = float(linker.weights[-1])
        return dict(sorted(parts.items(), key=lambda part: -abs(part[1])))

    def _documents(self, X: Any, groups: Any) -> tuple[Table, np.ndarray]:
        table = self._schema.read(X)
        codes = read_groups(table, groups, self._schema.group_column)
        return table, np.zeros(len(table), np.int64) if codes is None else codes
