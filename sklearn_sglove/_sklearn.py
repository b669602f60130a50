"""Every private scikit-learn name that this package uses, so that an upgrade touches one file."""

from sklearn.base import _fit_context as fit_context
from sklearn.utils._param_validation import HasMethods, Interval, StrOptions, validate_params
from sklearn.utils._set_output import _get_output_config as get_output_config

__all__ = [
    "HasMethods",
    "Interval",
    "StrOptions",
    "fit_context",
    "get_output_config",
    "validate_params",
]
