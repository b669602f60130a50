"""The steps of `fit` and `partial_fit`: read the rows, learn from them, and label them."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from sklearn_sglove._tables import Schema, Table
from sklearn_sglove.linking._answers import Answers, read_answers, warn_of_contradictions
from sklearn_sglove.linking._appending import append
from sklearn_sglove.linking._binding import place_bound
from sklearn_sglove.linking._candidates import Candidates, check_size
from sklearn_sglove.linking._crossed_keys import warn_of_crossed_keys
from sklearn_sglove.linking._defaults import setting
from sklearn_sglove.linking._engine import Engine
from sklearn_sglove.linking._fitted import Fitted
from sklearn_sglove.linking._forgetting import forget
from sklearn_sglove.linking._groups import Grouping, cut_rules, label_documents, load_documents
from sklearn_sglove.linking._inputs import has_column, read_given_ids, read_groups
from sklearn_sglove.linking._learning._from_answers import learn_from_answers
from sklearn_sglove.linking._learning._from_distances import (
    choose_threshold,
    distance_weights,
)
from sklearn_sglove.linking._learning._from_labels import Settings, learn, start_learning
from sklearn_sglove.linking._link_model import LinkModel
from sklearn_sglove.linking._rules import Rules
from sklearn_sglove.linking._state._clusters import Ids
from sklearn_sglove.pairs import Auto, FeatureSet, named_features


class Knowledge(NamedTuple):
    """All that one fit leaves for the next, and for inference.

    `threshold` is the distance below which rows link, or None where the weights were learned.
    """

    fitted: Fitted
    weights: np.ndarray
    threshold: float | None
    losses: list[float]

    def engine(self, params: Any) -> Engine:
        """Return the model under an estimator's parameters of inference."""
        fitted = self.fitted
        n_units = fitted.training.n_units if self.threshold is None else 0
        gamma, bias = (setting(params, name, n_units) for name in ("gamma", "new_cluster_bias"))
        if self.threshold is None:
            model = LinkModel(self.weights, fitted.layer, gamma, bias)
        else:
            # Until there are labels, the hidden layer is only its random start. And large clusters
            # attract above gamma=0, so that a threshold would not mean what it says.
            model = LinkModel.linear(self.weights, bias)
        window = None if params.window is None else min(int(params.window), 2**62)
        candidates = Candidates(window, fitted.keys.fitted, int(params.max_candidates))
        return Engine(fitted.features, model, candidates, fitted.vetoes.fitted)

    def at_threshold(self, threshold: float) -> "Knowledge":
        """Return a model without labels, with another threshold."""
        change = threshold - (self.threshold or 0.0)
        weights = np.append(self.weights[:-1], self.weights[-1] + change)
        return self._replace(weights=weights, threshold=threshold)

    def with_weights(self, weights: np.ndarray) -> "Knowledge":
        """Return the model with other weights. A threshold moves with the intercept."""
        change = float(weights[-1] - self.weights[-1])
        threshold = None if self.threshold is None else self.threshold + change
        return self._replace(weights=weights, threshold=threshold)


def update(
    params: Any,
    known: Knowledge | None,
    X: Any,
    y: Any,
    groups: Any,
    known_pairs: Any,
    n_passes: int,
) -> tuple[Knowledge, np.ndarray, np.ndarray]:
    """Return what is known after these rows, their labels, and the stream's new answers.

    Nothing that exists is changed. `params` is the estimator, of which only the parameters are
    read. The answers are three rows: later positions, earlier positions, and whether the same.
    """
    is_first, n_jobs = known is None, params.n_jobs
    schema, table, ids, grouping = _read(params, known and known.fitted.schema, X, y, groups)
    answers = _read_answers(known_pairs, len(table), ids, grouping)
    known = known or _start(params, schema, table, labelled=ids is not None)
    engine, stream = known.engine(params), known.fitted.stream
    if grouping is None:
        stream = engine.new_document() if stream is None else engine.adopt(stream)
        start = len(stream)
        encoded = engine.encode(table)
        documents = [append(engine, stream, encoded, len(table), ids, n_jobs, learning=True)]
        answers = [Answers(start + each.later, start + each.earlier, each.same) for each in answers]
    else:
        start, documents = 0, list(load_documents(engine, table, grouping, ids))
        engine.candidates.warn_of_cuts(cut_rules(engine, each) for each in documents)

    if ids is not None:
        # Only for features of our own choice is it known that their plain sum is a fair distance.
        is_auto = all(isinstance(feature, Auto) for feature in engine.features.features)
        is_records = is_auto and grouping is None and not (params.window or params.hidden_units)
        n_units = known.fitted.training.n_units
        model, training, losses = learn(
            documents,
            start,
            engine,
            LinkModel(known.weights, known.fitted.layer),
            known.fitted.training,
            Settings(*(setting(params, name, n_units) for name in Settings._fields)),
            n_passes=n_passes,
            n_jobs=n_jobs,
            verbose=params.verbose,
            answers=answers,
            average=bool(setting(params, "average", n_units)),
            distance=partial(distance_weights, engine.features, table) if is_records else None,
        )
        fitted = replace(known.fitted, layer=model.layer, training=training)
        known = Knowledge(fitted, model.weights, None, [*known.losses, *losses])
    elif is_first and isinstance(params.distance_threshold, str):
        known = known.at_threshold(choose_threshold(engine, documents, n_jobs))
    elif is_first:
        known = known.at_threshold(float(params.distance_threshold))

    # A threshold that the user set is one on the plain distance, which must then stay.
    if known.threshold is None or isinstance(params.distance_threshold, str):
        asked = list(zip(documents, answers, strict=True))
        known = known.with_weights(learn_from_answers(known.engine(params), asked, start, n_jobs))

    engine = known.engine(params)
    if grouping is not None:
        labels = grouping.merge(label_documents(engine, documents, answers, n_jobs))
        return known, labels, np.empty((3, 0), np.int64)
    stream = place_bound(engine, documents[0], start, answers[0], n_jobs)
    fitted = replace(known.fitted, stream=forget(engine, stream))
    labels = stream.clusters.labels[-len(table) :].copy()
    return known._replace(fitted=fitted), labels, np.array(answers[0], np.int64)


def _read_answers(
    known_pairs: Any, n_rows: int, ids: Ids | None, grouping: Grouping | None
) -> list[Answers]:
    """Check `known_pairs`, and return each document's, by the positions of its rows in X."""
    answers = read_answers(known_pairs, n_rows)
    split = [answers] if grouping is None else grouping.split(answers)
    if len(answers.same):
        codes = np.full(n_rows, -1) if ids is None else ids.codes
        if grouping is not None:
            # An id is local to its group.
            groups = grouping.bounds.searchsorted(np.argsort(grouping.order), side="right")
            codes = np.where(codes < 0, -1, codes * len(grouping.bounds) + groups)
        warn_of_contradictions(codes, answers)
    return split


def _start(params: Any, schema: Schema, table: Table, labelled: bool) -> Knowledge:
    """Fit the features. Without labels, a link's score starts as minus a distance."""
    random_state = check_random_state(params.random_state)
    features, names = fit_features(params.pair_features, table, random_state)
    vetoes = Rules.fit("cannot_link", params.cannot_link, table, random_state)
    keys = Rules.fit("candidates", params.candidates, table, random_state)
    warn_of_crossed_keys(keys.fitted, table)
    model, training = start_learning(len(names), params.hidden_units, params.init, random_state)
    fitted = Fitted(schema, features, names, keys, vetoes, model.layer, training, None)
    if labelled:
        return Knowledge(fitted, model.weights, None, [])
    return Knowledge(fitted, distance_weights(features, table), 0.0, [])


def fit_features(
    pair_features: Any, table: Table, random_state: np.random.RandomState
) -> tuple[FeatureSet, list[str]]:
    """Return a user's pair features, fitted, and the full names of their outputs."""
    named = dict(named_features(pair_features))
    if not named:
        raise ValueError('The list of pair features is empty. Give at least one, or "auto".')
    features = FeatureSet.fit(named.values(), table, random_state)
    fitted = zip(named, features.features, strict=True)
    return features, [f"{name}__{out}" for name, feature in fitted for out in feature.output_names_]


def _read(
    params: Any, schema: Schema | None, X: Any, y: Any, groups: Any
) -> tuple[Schema, Table, Ids | None, Grouping | None]:
    """Return the columns, the rows sorted by group, their ids in X's order, and the groups."""
    is_first = schema is None
    if schema is None:
        X = Table.read(X)
        schema = Schema.fit(X, type(params).__name__)
    column = schema.key(params.group_column)
    table = schema.read(X, column)
    codes = read_groups(table, groups, column)
    if codes is None and column is not None and is_first:
        raise ValueError(
            f"X has no column {column!r}. Add it, pass `groups`, or set group_column=None."
        )
    longest = len(table) if codes is None else np.bincount(codes).max()
    check_size(longest, params.window, bool(params.candidates))
    ids = None if y is None else read_given_ids(y, len(table), "y")
    if ids is not None and not ids.values:
        if is_first:
            raise ValueError(
                "Every id in y is None or NaN. Label some rows, or leave y out to cluster "
                "by distance."
            )
        ids = None
    if column is not None and has_column(table, column):
        table = table.reserve(column)
    if codes is None:
        return schema, table, ids, None
    grouping = Grouping.from_codes(codes)
    return schema, table.take(grouping.order), ids, grouping
