"""Features that tell apart the conversations of a chat channel."""
