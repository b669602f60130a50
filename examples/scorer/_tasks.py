"""Turn a table into a training task: its pairs, as the network would get them from a user's fit."""

import random
import warnings
from typing import NamedTuple

import numpy as np
from _generate import RARE, Focus, draw, generate, spoil, with_junk_words
from _public import cut

from sklearn_sglove import RecordLinker, pairs
from sklearn_sglove._runtime import pair_ends, pair_keys
from sklearn_sglove._tables import Schema, Table
from sklearn_sglove.pairs import Visibility
from sklearn_sglove.pairs._records._scorer._graph import View
from sklearn_sglove.pairs._records._scorer._summary import Sample
from sklearn_sglove.pairs._stores import NewRows

# The inputs of cells are kept in one byte, in steps of so many to the unit.
STEPS = 60
MOST_ROWS_TAUGHT, MOST_CELLS = 1500, 60_000
USES = {"fit": 68, "look-up": 9, "look-up in a clean list": 7, "more rows": 7, "new stream": 10}


class Pairs(NamedTuple):
    """Pairs of rows that see one graph. Those that only complete the graph count 0 in the loss."""

    ends: np.ndarray
    cells: np.ndarray
    rows: np.ndarray
    is_match: np.ndarray
    is_link: np.ndarray
    counts: np.ndarray
    n_rows: int
    view: View


class Task(NamedTuple):
    origin: str
    sample: Sample
    pairs: Pairs


def make_task(seed, public=None, is_rare=False):
    """Return a task from a generated table, or from one in the folder `public`."""
    r = random.Random(f"{seed} {'rare' if is_rare else public is None}")
    focus = RARE[seed % len(RARE)] if is_rare else Focus()
    origin, X, y = (
        cut(r, public) if public else ("rare" if is_rare else "generated", *generate(r, focus))
    )
    if not public or r.random() < 0.4:
        X, y = spoil(r, X, y, focus.flaw)
    if seed % 12 == 0 and X.shape[1] > 2:
        X = with_junk_words(r, X)
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(X))
    X, y = X.iloc[order].reset_index(drop=True), y[order]
    has_master = "source" in X and (X["source"] == "master").any()
    uses = USES | {"look-up in a clean list": 70} if has_master else USES
    use = draw(r, uses) if 10 < len(X) < 20_000 else "fit"
    is_fitted = _fitted_rows(r, rng, use, X, y)
    if use.startswith("look-up") and "source" in X and r.random() < 0.6:
        X = X.drop(columns="source")
    with warnings.catch_warnings(action="ignore"):
        scorer, schema = _fit_scorer(r, X[is_fitted], len(X))
        fitted, later = X[is_fitted], X[~is_fitted] if use != "new stream" else X
        encoded = [scorer._encode(schema.read(rows))[0] for rows in (fitted, later) if len(rows)]

    new = NewRows(slice(0, len(fitted)), 0, Visibility.WHOLE_TABLE)
    store = scorer._new_stores()[0].with_rows(encoded[0], new)
    most_rows = min(MOST_ROWS_TAUGHT, MOST_CELLS // (len(scorer._columns) * scorer.search.k) + 50)
    sample = store.sample(*_between_firsts(store, store.pairs(0)), most_rows, 1)
    sample = sample._replace(own=_bytes(sample.own), cells=_bytes(sample.cells))
    if len(encoded) == 1:
        # The sample's pairs are the links that teach, so they are kept only once.
        sample = sample._replace(cells=None)
        return Task(origin, sample, _whole_pairs(rng, store, y[is_fitted], most_rows))

    if use == "new stream":
        scorer._n_fitted = store.n_fitted
        store = scorer._new_stores()[0]
    else:
        y = np.append(y[is_fitted], y[~is_fitted])
    start, sight = len(y) - len(later), "STORED" if use.startswith("look-up") else "EARLIER"
    store = store.with_rows(encoded[1], NewRows(slice(0, len(later)), start, Visibility[sight]))
    is_taught = np.zeros(len(y), bool)
    is_taught[rng.permutation(np.arange(start, len(y)))[:most_rows]] = True
    links = _between_firsts(store, store.pairs(0))
    return Task(origin, sample, _pairs(store, y, links, is_taught[links[0]], [], is_taught.sum()))


def _fitted_rows(r, rng, use, X, y):
    if use == "look-up in a clean list":
        is_master = (
            (X["source"] == "master").to_numpy() if "source" in X else np.zeros(len(X), bool)
        )
        order = np.argsort(~is_master, kind="stable")
        firsts = order[np.unique(y[order], return_index=True)[1]]
        is_fitted = np.zeros(len(X), bool)
        is_fitted[firsts] = True
        # The rows that are looked up have a match more often than not.
        strangers = (len(X) - len(firsts) + 10) * r.choice([0.02, 0.1, 0.3, 1])
        is_fitted[rng.permutation(firsts)[: int(min(strangers, len(firsts) // 2))]] = False
        return is_fitted
    shares = {"fit": [1], "look-up": [0.5, 0.8], "more rows": [0.05, 0.5, 0.8]}
    return np.arange(len(X)) < max(len(X) * r.choice(shares.get(use, [0.02, 0.3, 1, 1])), 5)


def _fit_scorer(r, X, n_rows):
    columns = [name for name in X if name != "source"]
    source = "source" if "source" in X else None
    k = r.choice([8, 10, 10, 10, 10, 10, 12, 12, 15, 20, 20, 40]) if n_rows < 20_000 else 10
    linker = RecordLinker(source_column=source, n_candidates=k, n_jobs=1)
    if r.random() < 0.06 and n_rows < 3000:
        custom = r.sample(columns, r.choice([1, len(columns), r.randint(1, len(columns))]))
        make = r.choice([pairs.Same, pairs.Auto])
        rest = [name for name in columns if name not in custom or r.random() < 0.2]
        linker.pair_features = [*map(make, custom), *([pairs.Fields(rest)] if rest else [])]
    table = Table.read(X)
    schema = Schema.fit(table, "RecordLinker")
    table, random_state = schema.read(table), np.random.RandomState(0)
    fitted = linker._fit_features(schema, table, columns, random_state, len(table))
    return fitted.features.features[0], schema


def _between_firsts(store, ends):
    """Leave out the pairs with a later copy of a row of the whole table."""
    is_first = np.ones(len(store.view.kinds), bool)
    is_first[: len(store.firsts)] = store.firsts == np.arange(len(store.firsts))
    return np.array(ends, np.int64)[:, is_first[ends[0]] & is_first[ends[1]]]


def _whole_pairs(rng, store, y, most_rows):
    """Return the pairs of a table's first rows, with some of the far ones that merging scores."""
    n, links = len(y), _between_firsts(store, store.pairs(0))
    distinct = np.unique(store.firsts)
    last = distinct[:most_rows][-1]
    some = np.sort(rng.permutation(distinct)[: min(len(distinct), most_rows) // 12 + 2])
    far = [store.neighbours.among(some, 1)]
    if links.size:
        rows, others = np.append(*links), np.append(*links[::-1])
        others, degrees = others[np.argsort(rows, kind="stable")], np.bincount(rows)
        starts = ends = np.flatnonzero(degrees[: last + 1])
        for hop in range(4):
            steps = (np.cumsum(degrees) - degrees)[ends] + rng.integers(degrees[ends])
            ends = np.where((hop < 2) | (rng.random(len(ends)) < 0.5), others[steps], ends)
        far.append(pair_keys(starts, ends))
    copies = np.flatnonzero(store.firsts != np.arange(n))[: 10 + most_rows // 20]
    far = np.setdiff1d(
        np.concatenate([*far, pair_keys(copies, store.firsts[copies])]), pair_keys(*links)
    )
    (a, b), sources = pair_ends(far), store.view.sources
    far = np.array([a, b])[:, (a != b) & ((sources[a] == 0) | (sources[a] != sources[b]))]
    return _pairs(store, y, links, links[1] <= last, far, min(len(distinct), most_rows))


def _pairs(store, y, links, teaches, far, n_rows):
    # Of the other links, those that could be the rival of one that teaches are enough.
    far = np.reshape(far, (2, -1)).astype(np.int64)
    is_near = np.zeros(len(y), bool)
    is_near[links[:, teaches]] = is_near[far] = True
    cosines, second = store.neighbours.cosines(*links), store.neighbours.best[:, 1]
    is_rival = (y[links[0]] == y[links[1]]) | (cosines >= second[links])
    kept = teaches | (is_near[links] & is_rival).any(axis=0)
    if kept.sum() > 6 * teaches.sum():
        is_near[:] = False
        is_near[links[:, teaches & is_rival.any(axis=0)]] = True
        is_best = cosines >= store.neighbours.best[links, 0]
        kept = teaches | (kept & (is_near[links] | is_best).any(axis=0))
    ends = np.ascontiguousarray(np.hstack([links[:, kept], far]))
    parts = [store.inputs(*ends[:, at : at + 4000]) for at in range(0, ends.shape[1] + 1, 4000)]
    cells = np.concatenate([_bytes(part.cells) for part in parts], axis=1)
    rows = np.concatenate([part.rows for part in parts])
    is_match, is_link = y[ends[0]] == y[ends[1]], np.arange(ends.shape[1]) < kept.sum()
    teaches = np.append(teaches[kept], np.ones(far.shape[1], bool))
    is_whole = ends < len(store.firsts)
    ends[is_whole] = store.firsts[ends[is_whole]]
    return Pairs(
        ends, cells, rows, is_match, is_link, teaches.astype(np.uint8), int(n_rows), store.view
    )


def _bytes(cells):
    return (cells * STEPS + 0.5).clip(0, 255).astype(np.uint8)
