"""Features for records that describe one thing in different spellings."""
