"""Bring the stored clusterers, streams and link states of earlier releases up to date."""
