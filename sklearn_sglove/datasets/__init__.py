"""Readers for public data sets that you have cloned. Nothing here downloads anything."""

from sklearn_sglove._storage import fix_pickled_paths
from sklearn_sglove.datasets._irc import load_irc, parse_irc
from sklearn_sglove.datasets._litbank import load_litbank
from sklearn_sglove.datasets._words import load_analogies, load_word_pairs

__all__ = ["load_analogies", "load_irc", "load_litbank", "load_word_pairs", "parse_irc"]

fix_pickled_paths(__name__)
