"""`WordVectors`, and all that uses vectors once they are fitted."""
