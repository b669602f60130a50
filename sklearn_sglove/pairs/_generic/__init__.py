"""Features that suit any table."""
