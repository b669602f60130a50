"""Bring the stored counts, tokenisers and vectorizers of earlier releases up to date."""
