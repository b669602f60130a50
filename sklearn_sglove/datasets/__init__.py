"""Readers for public data sets that you have cloned. Nothing here downloads anything."""

from sklearn_sglove.datasets._irc import load_irc
from sklearn_sglove.datasets._irc_log import parse_irc

__all__ = ["load_irc", "parse_irc"]
