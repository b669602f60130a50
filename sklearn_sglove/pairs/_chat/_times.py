"""Check the order of chat messages, and find their pace."""

import warnings

import numpy as np


def warn_if_newest_first(times: np.ndarray) -> None:
    """Warn if nearly every message is older than the one before it."""
    if len(times) > 5:
        steps = np.diff(times)
        if (steps < 0).sum() >= max(9 * (steps > 0).sum(), 5):
            message = "The messages are newest first, but must be oldest first. Sort them by time."
            warnings.warn(message, UserWarning, stacklevel=2)


def fixed_pace(times: np.ndarray) -> float:
    """Return the time that ten messages usually take."""
    times = times[~np.isnan(times)]
    lag = max(min(10, len(times) - 1), 1)
    spans = np.abs(times[lag:] - times[:-lag])
    return max(float(np.median(spans[spans > 0])), 1e-100) if spans.any() else 1.0
