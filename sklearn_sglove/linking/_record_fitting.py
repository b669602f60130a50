"""The steps of `RecordLinker`'s fits and of its `cluster`. Nothing that exists is changed."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state
from tqdm.auto import tqdm

from sklearn_sglove._tables import Key, Schema, Table, factorize
from sklearn_sglove.linking import _record_setup as setup
from sklearn_sglove.linking._answers import Answers, read_answers, warn_of_contradictions
from sklearn_sglove.linking._appending import append
from sklearn_sglove.linking._confidence import confidence_in_stream, confidence_in_table
from sklearn_sglove.linking._crossed_keys import warn_of_crossed_keys
from sklearn_sglove.linking._engine import Engine
from sklearn_sglove.linking._fitted import Fitted
from sklearn_sglove.linking._fitting import fit_features
from sklearn_sglove.linking._inputs import read_given_ids
from sklearn_sglove.linking._learning._from_distances import distance_weights
from sklearn_sglove.linking._learning._from_labels import Training, labelled_pairs
from sklearn_sglove.linking._learning._from_table import N_ROUNDS, learn_table
from sklearn_sglove.linking._learning._logistic import fit_logistic
from sklearn_sglove.linking._link_model import LinkModel
from sklearn_sglove.linking._ordering import row_order
from sklearn_sglove.linking._rules import Rules
from sklearn_sglove.linking._state._clusters import Ids
from sklearn_sglove.linking._whole_table import WholeTable
from sklearn_sglove.pairs import Visibility


class Result(NamedTuple):
    """What a fit leaves."""

    fitted: Fitted
    weights: np.ndarray
    labels: np.ndarray
    attributes: dict[str, Any]


def fit_table(params: Any, X: Any, y: Any, known_pairs: Any) -> Result:
    """Learn from a table and cluster it.

    `params` is the estimator, of which only the parameters are read.
    """
    table = Table.read(X)
    schema = Schema.fit(table, type(params).__name__)
    table = schema.read(table)
    source, answers = schema.key(params.source_column), read_answers(known_pairs, len(table))
    ids = Ids(np.full(len(table), -1), []) if y is None else read_given_ids(y, len(table), "y")
    warn_of_contradictions(ids.codes, answers)
    columns = setup.chosen_columns(params, table, source)
    # The same table gives the same clusters on every run, unless a seed asks for others.
    random_state = check_random_state(params.random_state or 0)

    with tqdm(total=N_ROUNDS + 4, desc="Reading", unit="step", disable=not params.verbose) as bar:

        def step(next_task: str = "Learning") -> None:
            bar.set_description(next_task, refresh=False)
            bar.update()

        order = _order(table, columns, source)
        table = table.take(order)
        fitted = _fit_features(params, schema, table, columns, random_state)
        step("Searching")
        engine = setup.engine(params, fitted, np.zeros(len(fitted.names) + 1))
        ids, answers = ids._replace(codes=ids.codes[order]), answers.moved(np.argsort(order))
        whole = _whole_table(params, engine, table, source, ids, answers)
        signs = np.array([output.direction for output in fitted.features.outputs])
        if np.isnan(signs).any():
            signs = distance_weights(fitted.features, table)[:-1]
        del table
        step()
        rng = np.random.default_rng(random_state.randint(2**31 - 1))
        model, curvature = learn_table(whole, signs, rng, step)
        bar.set_description("Merging")
        found, confidence = whole.bound, np.ones(len(order))
        if (whole.ids < 0).any():
            found, probabilities = _cluster(whole, model, params.threshold)
            guessed = confidence_in_table(whole, found, probabilities)
            confidence = np.where(whole.is_settled(), 1.0, guessed)
        step("Done")

    # Given ids keep their labels, and the other clusters are numbered as they appear in X.
    document, labels = whole.document, np.full(len(order), -1, np.int64)
    labels[found[whole.ids >= 0]] = whole.ids[whole.ids >= 0]
    places = np.argsort(order)
    labels = labels[found][places]
    codes, new = factorize(found[places][labels < 0])
    labels[labels < 0] = document.clusters.next_label + codes
    document.clusters.labels[:] = labels[order]
    clusters = replace(document.clusters, next_label=document.clusters.next_label + len(new))
    training = replace(fitted.training, squares=curvature)
    fitted = replace(fitted, training=training, stream=replace(document, clusters=clusters))
    attributes = {"_columns": columns, "_order": order, "_answers": np.array(answers, np.int64)}
    return Result(fitted, model.weights, labels, attributes | {"confidence_": confidence[places]})


def cluster_table(
    params: Any, engine: Engine, table: Table, columns: list[Key], source: Key | None
) -> np.ndarray:
    """Return the clusters of a new table, counted from 0 in order of first appearance."""
    order = _order(table, columns, source)
    whole = _whole_table(params, engine, table.take(order), source, None, read_answers(None, 0))
    return factorize(_cluster(whole, engine.model, params.threshold)[0][np.argsort(order)])[0]


def add_rows(params: Any, engine: Engine, fitted: Fitted, table: Table, y: Any) -> Result:
    """Add rows to the running stream, and learn from those that have an id."""
    assert fitted.stream is not None
    ids = None if y is None else read_given_ids(y, len(table), "y")
    stream, weights = engine.adopt(fitted.stream), engine.model.weights
    start = len(stream)
    stream = append(engine, stream, engine.encode(table), len(table), ids, params.n_jobs)
    for values, same in labelled_pairs(engine, stream, start, params.n_jobs):
        # What was learned so far holds each weight as firmly as its data did.
        signs = np.nan_to_num([*(output.direction for output in engine.features.outputs), 0])
        weights, curvature = fit_logistic(
            values,
            1.0 * same,
            np.ones(len(same)),
            weights,
            weights,
            fitted.training.squares,
            signs,
            1,
        )
        fitted = replace(fitted, training=replace(fitted.training, squares=curvature))
    engine = setup.engine(params, fitted, weights)
    stream = engine.place(stream, start, params.n_jobs)
    attributes = {"confidence_": confidence_in_stream(engine, stream, start, params.n_jobs)}
    labels = stream.clusters.labels[start:].copy()
    return Result(replace(fitted, stream=stream), weights, labels, attributes)


def _order(table: Table, columns: list[Key], source: Key | None) -> np.ndarray:
    present = [key for key in columns if table.names is None or key in table.names]
    return row_order(table, present if source is None else [*present, source])


def _fit_features(
    params: Any,
    schema: Schema,
    table: Table,
    columns: list[Key],
    random_state: np.random.RandomState,
) -> Fitted:
    source = schema.key(params.source_column)
    search = setup.nearest(params, columns, source, len(table))
    given = setup.pair_features(params, search)
    features, names = fit_features(given, table, random_state)
    candidates, cannot_link = setup.rules(params, search, source)
    keys = Rules.fit("candidates", candidates, table, random_state, features)
    warn_of_crossed_keys(keys.fitted, table)
    vetoes = Rules.fit("cannot_link", cannot_link, table, random_state)
    layer = LinkModel.linear(np.zeros(len(names) + 1)).layer
    training = Training(np.ones(len(layer)), layer, 0, 0, 0)
    return Fitted(schema, features, names, keys, vetoes, layer, training, None)


def _whole_table(
    params: Any, engine: Engine, table: Table, source: Key | None, ids: Ids | None, answers: Answers
) -> WholeTable:
    document = engine.new_document().extended(
        engine.encode(table), slice(0, len(table)), ids, Visibility.WHOLE_TABLE, params.n_jobs
    )
    sources, is_auto = setup.source_codes(table, source), isinstance(params.candidates, str)
    return WholeTable(engine, document, sources, answers, is_auto, params.n_jobs)


def _cluster(
    whole: WholeTable, model: LinkModel, threshold: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the clusters, and the probability of each candidate pair."""
    probabilities = whole.probabilities(whole.pairs, whole.scores(whole.pairs, model))
    return whole.cluster(whole.pairs, probabilities, threshold, model), probabilities
