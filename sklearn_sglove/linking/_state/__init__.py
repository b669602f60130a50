"""What a document or stream holds: its rows, their clusters, and the ids behind those."""
