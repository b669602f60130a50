"""Renew ``kinds.txt``, the list of stored kinds: ``python -m tests.stored.kinds``."""

from pathlib import Path

from sklearn_sglove._storage._encoding import KINDS, find_kind


def describe_kinds():
    """Return a line for each stored kind: its version, and the fields that it declares."""
    find_kind("")  # Looking for an unknown kind imports every part.
    return [
        " ".join([kind, str(cls._version), *(name.strip("_") for name in cls._fields)])
        for kind, cls in sorted(KINDS.items())
    ]


def write_kinds(folder):
    (folder / "kinds.txt").write_text("\n".join(describe_kinds()) + "\n")


if __name__ == "__main__":
    write_kinds(Path(__file__).parent)
