"""Read the numbers and dates among a column's spellings, as ranks."""

import numpy as np

from sklearn_sglove._tables import magnitude, map_cells

N_QUANTILES = 257


def amounts(texts: list[str]) -> np.ndarray:
    """Return each text as a number, a date roughly in days, and NaN for anything else."""
    return np.array(map_cells(magnitude, texts), np.float64)


def fit_quantiles(texts: list[str]) -> np.ndarray:
    """Return a column's quantiles, or nothing unless it holds quantities or dates.

    Long whole numbers are identifiers, for which nearness in value means nothing.
    """
    present = [text for text in texts[:5000] if text]
    if not present:
        return np.empty(0)
    values = amounts(present)
    is_amount = ~np.isnan(values) & [not text.isdigit() or len(text) <= 4 for text in present]
    if is_amount.mean() < 0.7:
        return np.empty(0)
    return np.quantile(values[~np.isnan(values)], np.linspace(0, 1, N_QUANTILES), method="lower")


def is_measured(quantiles: np.ndarray) -> bool:
    """Tell whether most of a column's amounts have a fraction, as prices and coordinates do."""
    return bool(np.mean(quantiles % 1 != 0) > 0.5)


def ranks(texts: list[str], quantiles: np.ndarray) -> np.ndarray:
    """Return the share of the fitted column that lies below each text's amount."""
    distinct, first, counts = np.unique(quantiles, return_index=True, return_counts=True)
    shares = (first + (counts - 1) / 2) / (N_QUANTILES - 1)
    values = amounts(texts)
    return np.where(np.isnan(values), np.nan, np.interp(values, distinct, shares))


def nearness(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the rarity of lying as close as two ranks do, and 0 where one is missing."""
    return np.nan_to_num(-np.log(np.minimum(2 * np.abs(a - b) + np.float32(0.01), 1)))
