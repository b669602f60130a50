"""Read OntoGUM and LitBank as spaCy documents that hold their true clusters."""

import gzip
import re
from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

from spacy.tokens import Doc

from sklearn_sglove import io

# OntoGUM's licence allows no commercial use of these genres' texts.
NON_COMMERCIAL = {"essay", "fiction", "letter", "podcast", "whow"}


class Document(NamedTuple):
    """A corpus's tokens, and its mentions as ``(start, end, entity)``."""

    name: str
    words: list
    spaces: list
    sentence_starts: list
    mentions: list

    @property
    def genre(self):
        return self.name.split("_")[1]

    def excerpts(self, rng):
        """Yield the document in parts of 3 to 13 sentences."""
        starts = [k for k, is_start in enumerate(self.sentence_starts) if is_start]
        cuts = [k for k in rng.integers(3, 14, len(starts)).cumsum() if k < len(starts) - 2]
        for a, b in pairwise([0, *(starts[k] for k in cuts), len(self.words)]):
            inside = [(s - a, e - a, entity) for s, e, entity in self.mentions if a <= s < e <= b]
            tokens = self.words[a:b], self.spaces[a:b], self.sentence_starts[a:b]
            yield Document(f"{self.name} from {a}", *tokens, inside)

    def to_doc(self, nlp, as_in_a_corpus=False):
        """Return the unparsed document, with each cluster as a group of spans.

        A corpus marks its sentences, and has a space after every token.
        """
        known = {"sent_starts": list(self.sentence_starts)} if as_in_a_corpus else {}
        doc = Doc(nlp.vocab, self.words, None if as_in_a_corpus else self.spaces, **known)
        clusters = defaultdict(list)
        for start, end, entity in self.mentions:
            clusters[entity].append(doc[start:end])
        for number, spans in enumerate(clusters.values(), start=1):
            doc.spans[f"coref_clusters_{number}"] = spans
        return doc


def ontogum(folder):
    """Yield the documents of one split, without their empty nodes."""
    for path in sorted(folder.glob("*.conllu*")):
        # `positions` maps those of `read_conll`, where an empty node counts, to those of words.
        words, spaces, starts, positions, last_part = [], [], [], [], 0
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
            rows = [line.split("\t") for line in lines if line[0].isdigit()]
        for number, word, *_, misc in rows:
            if "-" in number:
                last_part, space = int(number.split("-")[1]), "SpaceAfter=No" not in misc
                continue
            positions.append(len(words))
            if "." not in number:
                words.append(word)
                starts.append(number == "1")
                is_last = int(number) == last_part
                spaces.append(space and is_last if last_part else "SpaceAfter=No" not in misc)
                last_part *= not is_last
        positions.append(len(words))
        table = io.read_conll(path)
        mentions = [(positions[m.start], positions[m.end], m.entity) for m in table.itertuples()]
        mentions = [mention for mention in mentions if mention[0] < mention[1]]
        yield Document(table["document"][0], words, spaces, starts, mentions)


def litbank(folder):
    """Yield the documents, in which only people, places, organisations and vehicles are marked."""
    for path in sorted((folder / "coref" / "conll").glob("*.conll")):
        rows = [line.split("\t") for line in path.read_text("utf-8").splitlines() if "\t" in line]
        words, starts = [row[3] for row in rows], [row[2] == "0" for row in rows]
        spaces = [not re.fullmatch(r"[.,;:!?]|['’]s|n['’]t", word) for word in [*words[1:], ""]]
        mentions = io.read_conll(path)[["start", "end", "entity"]].to_numpy().tolist()
        yield Document(path.stem, words, spaces, starts, mentions)
