"""spaCy documents that are parsed by hand."""

import pytest

spacy = pytest.importorskip("spacy")

# Each token is word/tag/role/head, where the head counts from the start of the sentence.
SIBLINGS = [
    "Ann/NNP/nsubj/1 met/VBD/ROOT/1 her/PRP$/poss/3 brother/NN/dobj/1 ././punct/1",
    "She/PRP/nsubj/1 hugged/VBD/ROOT/1 him/PRP/dobj/1 ././punct/1",
]


def parsed(sentences, vocab=None):
    tokens = []
    for sentence in sentences:
        parts = [token.split("/") for token in sentence.split(" ")]
        tokens += [(*part[:3], len(tokens) + int(part[3])) for part in parts]
    words, tags, deps, heads = map(list, zip(*tokens, strict=True))
    vocab = vocab or spacy.blank("en").vocab
    return spacy.tokens.Doc(vocab, words, tags=tags, deps=deps, heads=heads)


def clusters(doc):
    return [[span.text for span in spans] for spans in doc.spans.values()]
