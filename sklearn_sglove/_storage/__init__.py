"""How objects are saved and pickled, and how those of any release are read back."""

from sklearn_sglove._storage._encoding import KINDS
from sklearn_sglove._storage._field_checks import Array, Maybe, check_field, check_offsets, require
from sklearn_sglove._storage._file_format import MAGIC, is_mapped, saved_kind
from sklearn_sglove._storage._migrations._module_paths import fix_pickled_paths
from sklearn_sglove._storage._stored import Saveable, Stored, restore, stored

__all__ = [
    "KINDS",
    "MAGIC",
    "Array",
    "Maybe",
    "Saveable",
    "Stored",
    "check_field",
    "check_offsets",
    "fix_pickled_paths",
    "is_mapped",
    "require",
    "restore",
    "saved_kind",
    "stored",
]

# Every pickle names this function, so its path must outlive the module that defines it.
restore.__module__ = __name__
