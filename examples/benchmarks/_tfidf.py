"""A simple peer for `linkage.py`: the TF-IDF cosine of whole rows, at its best threshold."""

import numpy as np
from _tables import pairwise_f1
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.feature_extraction.text import TfidfVectorizer

N_NEAREST, BATCH = 20, 1000


def best_f1(X, y):
    """Join each row to its 20 nearest, or with sources to its best match, above a threshold."""
    cells = X.drop(columns="source", errors="ignore").astype("string").fillna("")
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3), dtype=np.float32)
    vectors = vectorizer.fit_transform([" ".join(row) for row in cells.to_numpy()])
    rows, targets, k = np.arange(len(X)), np.arange(len(X)), N_NEAREST + 1
    if "source" in X:
        is_target = (X["source"] == X["source"].mode()[0]).to_numpy()
        rows, targets, k = np.flatnonzero(~is_target), np.flatnonzero(is_target), 1
    others, cosines, columns = [], [], vectors[targets].T.tocsr()
    for start in range(0, len(rows), BATCH):
        products = (vectors[rows[start : start + BATCH]] @ columns).toarray()
        nearest = np.argpartition(products, -k, axis=1)[:, -k:]
        others.append(targets[nearest].ravel())
        cosines.append(np.take_along_axis(products, nearest, axis=1).ravel())
    rows, others, cosines = rows.repeat(k), np.concatenate(others), np.concatenate(cosines)
    if "source" in X and X["source"].notna().all():
        # Each target takes only the row that is most like it.
        order = np.argsort(-cosines)
        best = order[np.unique(others[order], return_index=True)[1]]
        rows, others, cosines = rows[best], others[best], cosines[best]

    def f1(threshold):
        kept = cosines >= threshold
        graph = coo_array((np.ones(kept.sum()), (rows[kept], others[kept])), shape=(len(X),) * 2)
        return pairwise_f1(y, connected_components(graph, directed=False)[1])

    return max(map(f1, np.arange(0.05, 1, 0.02)))
