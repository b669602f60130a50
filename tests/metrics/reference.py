"""Each metric on lists of sets, as its definition reads."""

import math
from itertools import combinations

import numpy as np
from scipy.optimize import linear_sum_assignment


def clusters(labels_true, labels_pred, groups):
    true, pred = {}, {}
    for row, (t, p, group) in enumerate(zip(labels_true, labels_pred, groups, strict=True)):
        if t is not None:
            true.setdefault((group, t), set()).add(row)
            pred.setdefault(row if p == -1 else (group, p), set()).add(row)
    return list(true.values()), list(pred.values())


def ratio(a, b):
    return a / b if b else 0


def both_ways(recall):
    def metric(true, pred):
        p, r = recall(pred, true), recall(true, pred)
        return p, r, ratio(2 * p * r, p + r)

    return metric


def align(true, pred, similarity):
    table = np.array([[similarity(t, p) for p in pred] for t in true])
    return table[linear_sum_assignment(table, maximize=True)].sum()


@both_ways
def muc(true, pred):
    kept = sum(len(t) - sum(1 for p in pred if t & p) for t in true)
    return ratio(kept, sum(len(t) - 1 for t in true))


@both_ways
def b_cubed(true, pred):
    return np.mean([len(t & p) / len(t) for t in true for p in pred for _ in t & p])


@both_ways
def ceaf_e(true, pred):
    return align(true, pred, lambda t, p: 2 * len(t & p) / (len(t) + len(p))) / len(true)


@both_ways
def exact_match(true, pred):
    threads = [t for t in true if len(t) > 1]
    return ratio(sum(t in pred for t in threads), len(threads))


@both_ways
def ceaf_m(true, pred):
    return one_to_one(true, pred)


def links(sets):
    return {pair for s in sets for pair in combinations(sorted(s), 2)}


@both_ways
def shared(true, pred):
    return ratio(len(true & pred), len(true))


def pairwise(true, pred):
    return shared(links(true), links(pred))


def blanc(true, pred, groups):
    rows = set().union(*true)
    every = {(a, b) for a, b in links([rows]) if groups[a] == groups[b]}
    kinds = [(links(true), links(pred)), (every - links(true), every - links(pred))]
    return tuple(np.mean([shared(t, p) for t, p in kinds if t] or [(0, 0, 0)], axis=0))


@both_ways
def lea(true, pred):
    kept = links(pred)
    shares = [len(links([t]) & kept) / len(links([t])) if len(t) > 1 else t in pred for t in true]
    return np.average(shares, weights=[len(t) for t in true])


def conll_f1(true, pred):
    return np.mean([metric(true, pred)[2] for metric in (muc, b_cubed, ceaf_e)])


def one_to_one(true, pred):
    return align(true, pred, lambda t, p: len(t & p)) / sum(map(len, true))


def variation_of_information(true, pred):
    n = sum(map(len, true))

    def entropy(sets):
        return -sum(len(s) / n * math.log2(len(s) / n) for s in sets if s)

    variation = 2 * entropy(t & p for t in true for p in pred) - entropy(true) - entropy(pred)
    return 1 - ratio(variation, math.log2(n))
