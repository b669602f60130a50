"""Find the phrases of a parsed text that may refer to something, with OntoNotes' boundaries."""

from collections.abc import Iterator
from typing import Any, NamedTuple

_PRONOUN_TAGS = {"PRP", "PRP$"}
_NOUN_TAGS = {"NN", "NNS", "NNP", "NNPS"}
# These words are mentions only where they stand for a noun, as in "this is new" or "the poor".
_STAND_IN_TAGS = {"DT", "CD", "JJ", "JJS", "JJR", "VBG", "FW"}
_ARGUMENTS = {"nsubj", "nsubjpass", "dobj", "pobj", "dative", "attr", "poss"}
_MODIFIERS = {"compound", "nmod", "amod", "nummod", "det", "predet", "quantmod"}
# What hangs from a noun, and yet is no part of its phrase.
_OUTSIDE = {"cc", "conj", "preconj", "intj", "parataxis", "dep", "mark", "ccomp", "advcl", "nsubj"}
_CLOSERS = {")": "(", "]": "[", "”": "“", '"': '"'}
# A longer phrase is a list or a wrong parse, and stands for itself by its head's own words.
MAX_WORDS = 80


class Phrase(NamedTuple):
    """A candidate mention: the tokens from `start` up to `end`, of which `head` is the main one."""

    start: int
    end: int
    head: Any
    is_list: bool = False


def phrases(tokens: Any) -> list[Phrase]:
    """Return the candidates among some tokens, in text order and longest first."""
    found = {phrase[:2]: phrase for token in tokens for phrase in _phrases_of(token)}
    return sorted(found.values(), key=lambda phrase: (phrase.start, -phrase.end))


def _phrases_of(head: Any) -> Iterator[Phrase]:
    tag, role = head.tag_, head.dep_
    if head.is_space or head.is_punct:
        return
    if role in _MODIFIERS:
        # A name may be mentioned inside a phrase, as in "the Paris office".
        is_part = head.i + 1 < len(head.doc) and head.nbor().ent_iob_ == "I"
        if tag not in ("NNP", "NNPS") or is_part or not head.ent_type_:
            return
    elif tag in _STAND_IN_TAGS:
        if role not in _ARGUMENTS and not (tag == "CD" and head.ent_type_ == "DATE"):
            return
    elif tag not in _NOUN_TAGS and tag not in _PRONOUN_TAGS:
        return
    children = [child for child in head.children if not child.is_punct or child.tag_ == "POS"]
    if tag not in _PRONOUN_TAGS:
        yield _phrase(head, [child for child in children if child.dep_ not in _OUTSIDE])
    else:
        yield Phrase(head.i, head.i + 1, head)
    if role != "conj" and any(child.dep_ == "conj" for child in children):
        parts = [child for child in children if child.dep_ not in _OUTSIDE - {"conj", "preconj"}]
        yield _phrase(head, parts)._replace(is_list=True)


def _phrase(head: Any, children: list[Any]) -> Phrase:
    """Return the phrase of a head and some of its children, without punctuation at its ends."""
    doc = head.doc
    start = min([head.i, *(child.left_edge.i for child in children)])
    end = max([head.i, *(child.right_edge.i for child in children)]) + 1
    if end - start > MAX_WORDS:
        start, end = max(start, head.i - MAX_WORDS + 1), head.i + 1
    while doc[start].is_punct or doc[start].is_space:
        start += 1
    while (doc[end - 1].is_punct and doc[end - 1].tag_ != "POS") or doc[end - 1].is_space:
        if doc[end - 1].text == "%":
            break
        end -= 1
    if end < len(doc) and (opener := _CLOSERS.get(closer := doc[end].text)):
        words = [token.text for token in doc[start:end]]
        n_open = words.count(opener) - (words.count(closer) if closer != opener else 0)
        end += n_open % 2
    return Phrase(start, end, head)
