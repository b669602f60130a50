"""Warn at the line of the user's own code, however deep the call has gone."""

import inspect
import warnings

# A pipeline calls its steps through joblib.
_LIBRARIES = ("sklearn_sglove", "sklearn", "joblib")


def warn(message: str) -> None:
    """Give a `UserWarning` that points to the nearest caller outside the libraries."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, UserWarning, stacklevel=level)
