"""Bring the stored pair features of earlier releases up to date."""
