"""The steps of a fit on shards: count, search, adapt, score, learn and merge.

They are those of `WholeTable`. A shard that scores some pairs first fetches their rows, each with
its plausible links, and makes of them a small table on which the usual code runs. No merge crosses
a *region*, which is the rows that likely links connect, so each region is merged by one shard.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from sklearn_sglove._runtime import pair_ends, pair_keys
from sklearn_sglove._tables import Table
from sklearn_sglove.linking._records._dask._partitions import Partitions, encode_rules
from sklearn_sglove.linking._records._dask._search import search
from sklearn_sglove.linking._records._dask._shards import (
    Batch,
    Mail,
    Shards,
    addressed,
    each,
    fetch,
    gather,
    join,
    once,
    owners,
    send,
    shared,
    take,
)
from sklearn_sglove.linking._records._learning import Certainty, Examples, usual_weights
from sklearn_sglove.linking._records._whole_table import N_TYPICAL, Links, Merger
from sklearn_sglove.linking._stream._answers import (
    Answers,
    Pairs,
    check_known_pairs,
    components,
)
from sklearn_sglove.linking._stream._candidates import Candidates
from sklearn_sglove.linking._stream._engine import Engine
from sklearn_sglove.linking._stream._fitted_features import Fitted
from sklearn_sglove.linking._stream._link_model import LinkModel
from sklearn_sglove.pairs import (
    IMPLAUSIBLE,
    FeatureSet,
    Rows,
    ScorerStore,
    ShardedScorer,
    TrainedScorer,
    Visibility,
)

_FOR_SCORING = "text", "ranks", "source", "digest", "best", "links"
# A row's link to another: for the network's passes, and for merging.
_LINK = np.dtype([("other", "i4"), ("source", "i8"), ("scores", "f4", ShardedScorer.n_passes)])
_CANDIDATE = np.dtype([("other", "i4"), ("probability", "f4")])
# How many sums are added by one task.
_FAN_IN = 4


@dataclass(frozen=True)
class _Model:
    """All that a shard needs to score and merge. The answers name rows by their ids."""

    scorer: ShardedScorer
    rules: FeatureSet
    weights: np.ndarray
    answers: Answers
    threshold: float

    @property
    def linear(self) -> LinkModel:
        return LinkModel.linear(self.weights)


def link(
    parts: Partitions, sample: Table, fitted: Fitted[Certainty], answers: Answers, threshold: float
) -> tuple[Any, Any, np.ndarray]:
    """Return the labels and the confidence as Dask arrays, and the weights."""
    (trained,), rules = fitted.features.features, fitted.cannot_link.fitted
    assert isinstance(trained, TrainedScorer)
    rule_names, by_source = (
        list(encode_rules(rules, sample)),
        trained.search.source_column is not None,
    )
    answered = np.unique([answers.later, answers.earlier])
    check_known_pairs(_renumbered(answers, answered), np.full(len(answered), -1), answers)

    scorer = shared(ShardedScorer(trained))
    rows, bounds = parts.distinct_rows(fitted.schema, scorer, shared(rules), answered)
    n_shards, n_rows = len(rows), int(bounds[-1])
    n_codes, n_with_copies = np.sum(gather(_sizes, rows), axis=0).tolist()
    ids = np.sum(gather(partial(_ids_at, answered), rows), axis=0)
    answers = _renumbered(answers, answered).moved(ids)
    scorer = once(ShardedScorer.with_counts, scorer, _counts(rows, scorer, n_codes), n_rows)

    best, pairs = search(bounds, rows, scorer, each(itemgetter("id"), rows), n_rows, by_source)
    rows = each(_with_best, rows, best)
    weights = usual_weights(fitted.features)
    model = once(_Model, scorer, shared(rules), weights, shared(answers), threshold)

    def on_rows(work: Callable[..., Any], listed: Shards, more: Any = (), *others: Any) -> Shards:
        """Run ``work(local rows, pairs)`` on each shard's listed pairs, and `more` rows."""
        fetched = fetch(bounds, rows, [*_FOR_SCORING, *rule_names], _ends, listed, more)
        return each(partial(_on_rows, work), model, fetched, listed, *others)

    # The first shard adapts the network to the first rows.
    n_first = min(ShardedScorer.n_sampled, n_rows)
    sampled = each(_pairs_in, send(n_shards, partial(_first_pairs, n_first), pairs))
    firsts = [np.arange(n_first * (k == 0)) for k in range(n_shards)]
    model = on_rows(partial(_adapted, (n_rows, n_with_copies)), sampled, firsts)[0]

    links = each(_plausible, pairs, on_rows(partial(_looks, 0), pairs))
    for step in range(ShardedScorer.n_passes):
        if step:
            scores = on_rows(partial(_looks, step), each(itemgetter("pair"), links))
            links = each(partial(_with_scores, step), links, scores)
        rows = each(_with_links, rows, send(n_shards, partial(_to_both_ends, bounds), links))
    plausible = each(itemgetter("pair"), links)

    if len(answers.same):
        typical = each(_pairs_in, send(n_shards, partial(_typical, n_shards), plausible))
        firsts[0] = np.concatenate([firsts[0], answers.later, answers.earlier])
        model = on_rows(_learned, typical, firsts)[0]
        weights = once(getattr, model, "weights").compute()

    copied = each(lambda own: own["id"][own["copies"] > 1], rows)
    scored = on_rows(_probabilities, plausible, copied, copied)
    rivals = send(n_shards, partial(_to_rivals, bounds, threshold), plausible, scored)
    rows = each(partial(_before_merging, threshold), rows, pairs, plausible, scored, rivals)
    rows = _merged(bounds, rows, model, rule_names, "candidates")

    # The rows of a large cluster find only each other, so such clusters are searched anew.
    least = max(sum(gather(len, pairs)) / n_rows, 2)
    del pairs, links, plausible, scored, rivals
    n_before = -1
    while (n_clusters := sum(gather(lambda own: int(own["is_head"].sum()), rows))) != n_before:
        heads = each(lambda own: own["id"][own["is_head"] & (own["size"] > least)], rows)
        if (n_heads := sum(gather(len, heads))) < 2:
            break
        more = search(bounds, rows, once(getattr, model, "scorer"), heads, n_heads, by_source)[1]
        scored, n_before = on_rows(_probabilities, more), n_clusters
        if not any(gather(lambda own: own is not None and (own[0] > threshold).any(), scored)):
            break
        rows = each(_with_further, rows, more, scored)
        rows = _merged(bounds, rows, model, rule_names, "further")
    return *parts.results(rows), weights


def _renumbered(answers: Answers, ids: np.ndarray) -> Answers:
    """Return the answers about the sorted `ids`, with each row's place among those."""
    own = answers.take(np.isin(answers.later, ids) & np.isin(answers.earlier, ids))
    return Answers(ids.searchsorted(own.later), ids.searchsorted(own.earlier), own.same)


def _sizes(rows: Batch) -> tuple[int, int]:
    return len(rows["text"][1]), int(rows["copies"].clip(max=ShardedScorer.most_copies).sum())


def _ids_at(positions: np.ndarray, rows: Batch) -> np.ndarray:
    """Return the id of the row at each position, or 0 where another shard has it."""
    ids, is_named = np.zeros(len(positions), np.int64), np.isin(rows["position"], positions)
    ids[positions.searchsorted(rows["position"][is_named])] = rows["id"][is_named]
    return ids


def _counts(rows: Shards, scorer: Any, n_codes: int) -> Any:
    """Return the task that sums the scorer's counts. One shard's are large, so few are held."""

    def count(own: ShardedScorer, *shards: Batch) -> np.ndarray:
        return own.count(join({"text": shard["text"]} for shard in shards)["text"], n_codes)

    sums = [once(count, scorer, *rows[k : k + _FAN_IN]) for k in range(0, len(rows), _FAN_IN)]
    while len(sums) > 1:
        sums = [once(sum, sums[k : k + _FAN_IN]) for k in range(0, len(sums), _FAN_IN)]
    return sums[0]


def _ends(keys: np.ndarray, more: Any) -> np.ndarray:
    return np.concatenate([*pair_ends(keys), np.asarray(more, np.int64)])


def _pairs_in(mail: Mail) -> np.ndarray:
    return np.concatenate([np.empty(0, np.int64), *mail.values()])


def _first_pairs(n_first: int, pairs: np.ndarray) -> Mail:
    return {0: pairs[pair_ends(pairs)[1] < n_first]}


def _typical(n_shards: int, pairs: np.ndarray) -> Mail:
    return {0: pairs[:: len(pairs) * n_shards // N_TYPICAL + 1]}


def _lists(rows: Batch, ids: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a column with a list for each row, given values in order of their rows' `ids`."""
    return np.append(ids.searchsorted(rows["id"]), len(ids)), values


def _listed(rows: Batch, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return all values in a column of lists, and before them the id of each one's row."""
    offsets, values = rows[name]
    return np.repeat(rows["id"], np.diff(offsets)), values


def _with_best(rows: Batch, best: np.ndarray) -> Batch:
    return rows | {"best": best, "links": _lists(rows, np.empty(0), np.empty(0, _LINK))}


class _LocalRows:
    """Some rows as a table of their own, numbered in the order of their ids.

    The far ends of their links are rows of it too, but of those only the source is known.
    """

    def __init__(self, model: _Model, rows: Batch) -> None:
        self.model, (near, links) = model, _listed(rows, "links")
        self.ids = np.union1d(rows["id"], links["other"])
        self.known = self.ids.searchsorted(np.asarray(rows["id"]))
        near, far = self.ids.searchsorted(near), self.ids.searchsorted(links["other"])
        names = [name for name in rows if name in _FOR_SCORING or name.startswith("rule")]
        self._rows = own = {name: rows[name] for name in names if name != "links"}
        if len(self.ids) > len(self.known):
            stand_ins = np.zeros(len(self.ids), np.int64)
            stand_ins[self.known] = np.arange(len(self.known))
            self._rows = own = take(own, stand_ins)
            own["source"][far], own["digest"] = links["source"], ~self.ids
            own["digest"][self.known] = rows["digest"]
        keys, firsts = np.unique(pair_keys(near, far), return_index=True)
        self.store: ScorerStore = model.scorer.store(
            own, (*pair_ends(keys), links["scores"][firsts])
        )

    def places(self, keys: np.ndarray) -> Pairs:
        """Return the rows of some pairs of ids."""
        later, earlier = (self.ids.searchsorted(ends) for ends in pair_ends(keys))
        return later, earlier

    def merger(self) -> Merger:
        model, n = self.model, len(self.ids)
        features = FeatureSet([model.scorer.scorer])
        engine = Engine(features, model.linear, Candidates(None, features, 0), model.rules)
        encoded = [column for name, column in self._rows.items() if name.startswith("rule")]
        rules = Rows(model.rules).extended(encoded, slice(0, n), Visibility.WHOLE_TABLE)
        held = Rows(features.joined(model.rules), [self.store, *rules.stores], 0, n)
        answers = _renumbered(model.answers, self.ids[self.known]).moved(self.known)
        return Merger(
            engine, replace(engine.new_state(), rows=held), None, np.full(n, -1), answers, 1
        )


def _on_rows(
    work: Callable[..., Any], model: _Model, fetched: Mail, pairs: np.ndarray, *others: Any
) -> Any:
    if not fetched:
        return None
    rows = _LocalRows(model, join(fetched.values()))
    return work(rows, rows.places(pairs), *others)


def _adapted(sizes: tuple[int, int], rows: _LocalRows, pairs: Pairs) -> _Model:
    return replace(rows.model, scorer=rows.model.scorer.adapted(rows.store, pairs, sizes))


def _looks(n_passes: int, rows: _LocalRows, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
    """Return the pairs' log-odds, and the sources of their two rows."""
    sources = rows.store.neighbours.sources
    return rows.store.looks(*pairs, n_passes), np.column_stack([sources[ends] for ends in pairs])


def _plausible(pairs: np.ndarray, looks: tuple[np.ndarray, np.ndarray] | None) -> Batch:
    scores, sources = looks or (np.empty(0, np.float32), np.empty((0, 2), np.int64))
    by_pass = scores[:, None].repeat(ShardedScorer.n_passes, axis=1)
    links = {"pair": pairs, "scores": by_pass, "sources": sources}
    return take(links, np.flatnonzero(scores > IMPLAUSIBLE))


def _with_scores(step: int, links: Batch, looks: tuple[np.ndarray, np.ndarray] | None) -> Batch:
    scores = links["scores"].copy()
    scores[:, step] = looks[0] if looks else 0
    return links | {"scores": scores}


def _to_both_ends(bounds: np.ndarray, links: Batch) -> Mail:
    later, earlier = pair_ends(links["pair"])
    ids, seen = np.append(later, earlier), np.empty(2 * len(later), _LINK)
    seen["other"], seen["source"] = np.append(earlier, later), links["sources"].T[::-1].ravel()
    seen["scores"] = np.tile(links["scores"], (2, 1))
    return addressed({"id": ids, "link": seen}, owners(bounds, ids))


def _with_links(rows: Batch, mail: Mail) -> Batch:
    """Give each row its latest links, as many as the network reads."""
    if not mail:
        return rows
    found = join(mail.values())
    order = np.lexsort((-found["link"]["other"], found["id"]))
    ids, links = found["id"][order], found["link"][order]
    kept = np.arange(len(ids)) - ids.searchsorted(ids) < ShardedScorer.max_links
    return rows | {"links": _lists(rows, ids[kept], links[kept])}


def _learned(rows: _LocalRows, typical: Pairs) -> _Model:
    merger, model = rows.merger(), rows.model
    features, values, answers = merger.engine.features, merger.values(typical), merger.answers
    obvious = merger.obvious_examples(rows.known)
    prior = Certainty.prior(features, values, model.linear.scores(values), obvious)
    examples = Examples(merger.values((answers.later, answers.earlier)), answers.same)
    return replace(model, weights=prior.learn(features, model.weights, examples, 1)[0])


def _probabilities(rows: _LocalRows, pairs: Pairs, copied: Any = ()) -> tuple[np.ndarray, ...]:
    """Return the pairs' probabilities, and for the `copied` rows that their copies are one."""
    merger, own = rows.merger(), rows.ids.searchsorted(copied)
    score = partial(merger.probabilities, rows.model.linear)
    return score(*pairs).astype(np.float32), score(own, own) * ~merger.forbids(own, own)


def _to_rivals(bounds: np.ndarray, threshold: float, pairs: np.ndarray, scored: Any) -> Mail:
    """Tell both rows of each link that is too weak to put them in one region."""
    if scored is None:
        return {}
    is_weak = scored[0] <= threshold
    ids = np.concatenate(pair_ends(pairs[is_weak]))
    return addressed({"id": ids, "chance": np.tile(scored[0][is_weak], 2)}, owners(bounds, ids))


def _candidates(rows: Batch, pairs: np.ndarray, probabilities: Any) -> Any:
    (later, earlier), values = pair_ends(pairs), np.empty(len(pairs), _CANDIDATE)
    values["other"], values["probability"] = earlier, probabilities
    return _lists(rows, later, values)


def _before_merging(
    threshold: float, rows: Batch, pairs: np.ndarray, plausible: np.ndarray, scored: Any, weak: Mail
) -> Batch:
    """Give the rows their candidates, and make each a cluster of its own."""
    n, probabilities = len(rows["id"]), np.zeros(len(pairs), np.float32)
    of_copies, rival = np.zeros(n), np.zeros(n)
    if scored is not None:
        probabilities[pairs.searchsorted(plausible)], of_copies[rows["copies"] > 1] = scored
    for links in weak.values():
        np.maximum.at(rival, links["id"] - rows["id"][0], links["chance"])
    return rows | {
        "candidates": _candidates(rows, pairs, probabilities),
        "of_copies": of_copies,
        "copies_join": of_copies > threshold,
        "if_alone": 1 - rival,
        "confidence": 1 - rival,
        "head": rows["id"],
        "is_head": np.ones(n, bool),
        "label": rows["position"],
        "size": np.ones(n, np.int64),
    }


def _with_further(rows: Batch, pairs: np.ndarray, scored: Any) -> Batch:
    return rows | {"further": _candidates(rows, pairs, 0 if scored is None else scored[0])}


def _merged(bounds: np.ndarray, rows: Shards, model: Any, rule_names: list[str], by: str) -> Shards:
    """Merge the present clusters by the pairs in the column `by`. A cluster has one "head"."""
    n = len(rows)
    edges = each(partial(_likely_edges, by), rows, model)
    while True:
        received = send(n, partial(_to_ends, bounds), edges)
        found = each(_stars, received)
        edges = each(itemgetter(0), found)
        if all(gather(itemgetter(1), found)):
            break
    names = {*_FOR_SCORING, *rule_names, "id", "position", "head", "if_alone", "candidates", by}
    regions = send(n, partial(_to_regions, n, names), rows, edges)
    return each(_updated, rows, send(n, partial(_merge_regions, bounds, by), model, regions))


def _likely_edges(by: str, rows: Batch, model: _Model) -> np.ndarray:
    ids, pairs = _listed(rows, by)
    likely = pairs["probability"] > model.threshold
    later, earlier = model.answers.where(True)
    is_own, is_member = np.isin(later, rows["id"]), ~rows["is_head"]
    a = np.concatenate([ids[likely], later[is_own], rows["id"][is_member]])
    b = np.concatenate([pairs["other"][likely], earlier[is_own], rows["head"][is_member]])
    return pair_keys(a, b)


def _to_ends(bounds: np.ndarray, edges: np.ndarray) -> Mail:
    return addressed({"edge": np.tile(edges, 2)}, owners(bounds, np.concatenate(pair_ends(edges))))


def _stars(mail: Mail) -> tuple[np.ndarray, bool]:
    """Link each row that some edges touch to the first that they connect it to.

    Also tell whether the edges were just those. Once they are in every shard, each row is linked to
    the first of its region.
    """
    edges = np.unique(join(mail.values())["edge"]) if mail else np.empty(0, np.int64)
    ids, places = np.unique(np.concatenate(pair_ends(edges)), return_inverse=True)
    firsts = ids[components(len(ids), (places[: len(edges)], places[len(edges) :]))]
    stars = pair_keys(ids, firsts)[ids != firsts]
    return stars, np.array_equal(stars, edges)


def _to_regions(n_shards: int, names: set[str], rows: Batch, stars: np.ndarray) -> Mail:
    members, firsts = pair_ends(stars)
    ids, at = np.unique(np.append(members, firsts), return_index=True)
    is_own = np.isin(ids, rows["id"])
    regions = np.tile(firsts, 2)[at[is_own]]
    own = take(rows, rows["id"].searchsorted(ids[is_own]), filter(names.__contains__, rows))
    return addressed(own, regions % n_shards)


def _merge_regions(bounds: np.ndarray, by: str, model: _Model, mail: Mail) -> Mail:
    if not mail:
        return {}
    rows = join(mail.values())
    local = _LocalRows(model, rows)
    merger, known = local.merger(), local.known

    def links_in(name: str) -> Links:
        ids, pairs = _listed(rows, name)
        inside = np.isin(pairs["other"], rows["id"])
        ends = local.places(ids[inside] << 32 | pairs["other"][inside])
        return Links(*ends, pairs["probability"][inside])

    links = links_in("candidates")
    if by == "candidates":
        heads = merger.first_clusters(links, model.linear, model.threshold)
    else:
        heads, (later, earlier, probabilities) = np.arange(len(local.ids)), links_in(by)
        heads[known], score = local.ids.searchsorted(rows["head"]), merger.probabilities
        score = partial(score, model.linear)
        heads = merger.merge(heads, (later, earlier), probabilities, model.threshold, score)
    confidence, sizes = merger.confidence(heads, links)[known], np.bincount(heads)[heads[known]]
    labels = np.full(len(heads), np.iinfo(np.int64).max)
    np.minimum.at(labels, heads[known], rows["position"])
    found = {
        "id": rows["id"],
        "head": local.ids[heads[known]],
        "is_head": heads[known] == known,
        "label": labels[heads[known]],
        "size": sizes,
        "confidence": np.where(sizes == 1, np.minimum(confidence, rows["if_alone"]), confidence),
    }
    return addressed(found, owners(bounds, rows["id"]))


def _updated(rows: Batch, mail: Mail) -> Batch:
    found, changed = join(mail.values()), {}
    for name, values in found.items():
        changed[name] = rows[name].copy()
        changed[name][found["id"] - rows["id"][0]] = values
    return rows | changed
