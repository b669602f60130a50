"""The loss of `SimplerGloVe`, and the three solvers that minimise it."""
