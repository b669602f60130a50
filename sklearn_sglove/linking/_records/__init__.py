"""`RecordLinker`, its learning, and its clustering of a whole table."""
