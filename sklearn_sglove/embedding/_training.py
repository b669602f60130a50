"""The loop that runs a solver until it has converged."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from tqdm import tqdm

from sklearn_sglove.embedding._loss import Loss


def minimise(losses: Iterator[Loss], max_iter: int, tol: float, verbose: int) -> list[float]:
    """Drive a solver, which yields the loss after each iteration, and return the losses."""
    curve: list[float] = []
    progress = tqdm(total=max_iter, desc="Fitting") if verbose else None
    try:
        for loss, at_zero in islice(losses, max_iter):
            if not np.isfinite(loss):
                raise ValueError(
                    f"The fit diverged in iteration {len(curve) + 1}. Set truncate=True, scale "
                    "the counts down, raise l2, or lower Adagrad's learning_rate."
                )
            curve.append(loss)
            if progress is not None:
                progress.set_postfix(loss=f"{loss:.6g}", refresh=False)
                progress.update()
            # Against the loss itself, the slow first steps away from zero would look like the end.
            if len(curve) > 1 and 0 <= curve[-2] - loss < tol * (at_zero - loss):
                break
    finally:
        if progress is not None:
            progress.close()
    return curve
