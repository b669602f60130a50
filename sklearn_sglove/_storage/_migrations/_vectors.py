"""Bring the stored word vectors and their models of earlier releases up to date."""
