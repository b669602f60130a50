"""What the formats of coreference files have in common: documents, tokens and mentions."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from sklearn_sglove._files import PathLike, uncompressed_name

# Mentions overlap, so their texts can be far larger than the file that describes them.
_MAX_OVERLAP = 100
_SMALL_TEXT = 1_000_000

Line = tuple[int, str]
# The position of a first token, and of the one past the last.
Span = tuple[int, int]


class Mention(NamedTuple):
    """A mention in a file. It has several `parts` if it is discontinuous."""

    parts: Sequence[Span]
    entity: int
    entity_type: str | None = None
    head: str | None = None

    @property
    def span(self) -> Span:
        return self.parts[0][0], self.parts[-1][1]


class Prediction(NamedTuple):
    """A mention to write, with its cluster, and its text if the table has that column."""

    start: int
    end: int
    entity: int
    text: str | None = None


class Token(NamedTuple):
    """A word. An empty node stands for one that was left out, such as a dropped pronoun."""

    word: str
    sentence: int
    speaker: str | None = None
    is_empty_node: bool = False


class CorefDocument(ABC):
    """One document of a file. `ordinal` counts them from 1, and names those that have no name."""

    def __init__(self, path: PathLike, line: int, name: str, ordinal: int) -> None:
        self.path, self.line, self.is_named = path, line, bool(name)
        stem = Path(uncompressed_name(path)).stem
        self.name = name or (stem if ordinal == 1 else f"{stem}#{ordinal}")

    @abstractmethod
    def __len__(self) -> int:
        """Return the number of tokens."""

    @abstractmethod
    def read(self) -> tuple[list[Token], list[Mention]]:
        """Return the tokens and the mentions."""

    @abstractmethod
    def rewrite(self, predictions: list[Prediction], add_name: bool) -> Iterator[str]:
        """Yield the document's lines with other mentions, which are given in text order."""

    def error(self, cause: str, line: int | None = None) -> ValueError:
        return line_error(self.path, line or self.line, cause)

    def texts(self, tokens: list[Token], mentions: list[Mention]) -> list[str]:
        """Return the words of each mention. Empty nodes show only where there is nothing else."""
        offsets = [0, *accumulate(len(token.word) + 1 for token in tokens)]
        size = sum(offsets[end] - offsets[start] for m in mentions for start, end in m.parts)
        if size > max(_MAX_OVERLAP * offsets[-1], _SMALL_TEXT):
            raise self.error(
                f"the mentions of this document are over {_MAX_OVERLAP} times as long as its text"
            )
        texts = []
        for mention in mentions:
            inside = [token for start, end in mention.parts for token in tokens[start:end]]
            spoken = [token for token in inside if not token.is_empty_node]
            texts.append(" ".join(token.word for token in spoken or inside))
        return texts


def line_error(path: PathLike, line: int, cause: str) -> ValueError:
    return ValueError(f"{path}, line {line}: {cause}.")


def in_text_order(mentions: list[Mention]) -> list[Mention]:
    """Sort mentions by their start, each before those that it contains."""
    return sorted(mentions, key=lambda m: (m.span[0], -m.span[1], m.entity))
