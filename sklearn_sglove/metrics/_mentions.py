"""Coreference scores for a system that finds its own mentions."""

from collections import Counter
from collections.abc import Hashable
from numbers import Real
from typing import Any

import numpy as np

from sklearn_sglove._tables import Table, factorize, factorize_labels
from sklearn_sglove.metrics._clustering import COREFERENCE_METRICS, PrecisionRecallFScore
from sklearn_sglove.metrics._contingency import Contingency


def coreference_scores(
    mentions_true: Any, mentions_pred: Any, *, singletons: bool = True
) -> dict[str, PrecisionRecallFScore]:
    """Score predicted mentions and their clusters, as the CoNLL reference scorer does.

    Two mentions are the same only if they have exactly the same tokens. A mention that only one
    side has counts against precision or recall. One that a side lists twice counts where it stands
    first.

    Parameters
    ----------
    mentions_true, mentions_pred : data frame or list of dicts
        A row for each mention, with its ``start``, ``end`` and ``entity``, as
        `~sklearn_sglove.io.read_conll` returns them. An entity of -1 is a cluster of its own. With
        several documents, both need the column ``document``.
    singletons : bool, default=True
        Whether an entity with one mention counts. Set it to False for a corpus that marks none,
        such as OntoNotes or OntoGUM: they are then dropped from both sides.

    Returns
    -------
    dict of PrecisionRecallFScore
        Under ``"mentions"``, how well the mentions were found. Then ``"muc"``, ``"b_cubed"``,
        ``"ceaf_e"``, ``"ceaf_m"``, ``"blanc"`` and ``"lea"``, and ``"conll"``, which has the means
        of the first three.

    References
    ----------
    Pradhan et al., "Scoring Coreference Partitions of Predicted Mentions: A Reference
    Implementation", ACL 2014.

    Examples
    --------
    >>> true = [{"start": k, "end": k + 1, "entity": "Ann"} for k in (0, 2, 5)]
    >>> found = [{"start": k, "end": k + 1, "entity": 0} for k in (0, 2, 7)]
    >>> coreference_scores(true, found)["muc"]
    PrecisionRecallFScore(precision=0.5, recall=0.5, fscore=0.5)
    """
    true = _entities(mentions_true, "mentions_true")
    pred = _entities(mentions_pred, "mentions_pred")
    documents = {document for document, _, _ in true}
    if true and pred and documents.isdisjoint(document for document, _, _ in pred):
        raise ValueError("The two tables share no document. Give each the same name in both.")
    if not singletons:
        true, pred = _without_singletons(true), _without_singletons(pred)
    spans = list(true | pred)
    a, b = (np.array([side.get(span, -1) for span in spans], np.int64) for side in (true, pred))
    table = Contingency.from_codes(a, b, factorize([span[0] for span in spans])[0])
    scores = {name: metric(table) for name, metric in COREFERENCE_METRICS.items()}
    means = np.mean([scores["muc"], scores["b_cubed"], scores["ceaf_e"]], axis=0)
    return scores | {"conll": PrecisionRecallFScore(*means.tolist())}


def _entities(mentions: Any, name: str) -> dict[tuple[Hashable, int, int], int]:
    """Return the number of each distinct mention's entity."""
    if len(mentions) == 0:
        return {}
    table = Table.read(mentions)
    if not all(map(table.has, ("start", "end", "entity"))):
        raise ValueError(f"{name} needs the columns start, end and entity.")
    for column in filter(table.has, ("document", "start", "end", "entity")):
        if (factorize(table.column(column))[0] < 0).any():
            raise ValueError(f"{name} has a mention with no {column}. Fill in that column.")
    starts, ends = table.column("start").tolist(), table.column("end").tolist()
    if not all(isinstance(position, Real) for position in starts + ends):
        raise ValueError(f"The columns start and end of {name} must hold numbers.")
    documents = table.column("document").tolist() if table.has("document") else [0] * len(table)
    spans = zip(documents, starts, ends, strict=True)
    codes = factorize_labels(table.column("entity"), name)[0]
    codes = np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)
    return dict(reversed(list(zip(spans, codes.tolist(), strict=True))))


def _without_singletons(entities: dict[Any, int]) -> dict[Any, int]:
    sizes = Counter((span[0], entity) for span, entity in entities.items())
    return {span: entity for span, entity in entities.items() if sizes[span[0], entity] > 1}
