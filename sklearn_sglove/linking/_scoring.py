"""The score of a link, from the features of its pair of rows."""

import numpy as np

from sklearn_sglove._jit import kernel


@kernel
def score_pairs(values: np.ndarray, weights: np.ndarray, scores: np.ndarray) -> None:
    """Write each pair's score.

    A pair's terms are added in one fixed order, so its score has the same bits in any batch.
    BLAS does not promise that, and a stream's labels would then depend on how it was cut.

    Parameters
    ----------
    values : float32 array of shape (n_outputs, n_pairs)
    weights : float64 array of shape (n_outputs + 1,)
        The last is the intercept.
    scores : float64 array of shape (n_pairs,)
    """
    for pair in range(len(scores)):
        scores[pair] = weights[-1]
    for output in range(len(values)):
        row = values[output]
        weight = weights[output]
        for pair in range(len(scores)):
            scores[pair] += weight * row[pair]
