"""What "auto" means for the parameters of `LeftLinkClusterer`."""

from typing import Any

# Without hidden units, and with them.
_AUTO: dict[str, tuple[float, float]] = {
    "gamma": (0.4, 1.0),
    "margin": (1.0, 0.0),
    "l2": (1e-5, 3e-4),
    "max_iter": (5, 8),
    "average": (False, True),
    "new_cluster_bias": (0.0, 0.3),
}


def setting(params: Any, name: str, n_units: int) -> float:
    """Return the value of an estimator's parameter, for a model with so many hidden units."""
    value = getattr(params, name)
    return float(_AUTO[name][n_units > 0] if isinstance(value, str) else value)
