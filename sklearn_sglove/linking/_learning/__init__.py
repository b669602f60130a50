"""Ways to find the weights of the link model."""
