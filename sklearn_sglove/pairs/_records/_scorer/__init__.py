"""The trained scorer of `RecordLinker`: one small network that scores the pairs of any table."""
