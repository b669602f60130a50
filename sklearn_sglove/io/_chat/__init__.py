"""Read the exports of chat services, and plain tables of messages."""

from sklearn_sglove.io._chat._messages import ChatOptions
from sklearn_sglove.io._chat._read import read_chat, read_export

__all__ = ["ChatOptions", "read_chat", "read_export"]
