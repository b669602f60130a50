"""What is stored, and how it is read back."""

from sklearn_sglove._storage._container import MAGIC, VERSION, is_mapped, is_saved, load, save

__all__ = ["MAGIC", "VERSION", "is_mapped", "is_saved", "load", "save"]
