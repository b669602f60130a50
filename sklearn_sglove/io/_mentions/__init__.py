"""The candidate mentions of a text that spaCy has parsed. Nothing here imports spaCy."""

from sklearn_sglove.io._mentions._table import SPAN_PREFIX, mention_rows, mentions

__all__ = ["SPAN_PREFIX", "mention_rows", "mentions"]
