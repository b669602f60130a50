import numpy as np


def as_lists(tokens):
    return [ids.tolist() for ids in np.split(tokens.ids, tokens.offsets[1:-1])]


def spelled(words, tokens):
    return [[words[k] for k in ids] for ids in as_lists(tokens)]
