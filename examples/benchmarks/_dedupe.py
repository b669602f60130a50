"""Run dedupe 3 as its manual does: it asks for pairs, learns, and partitions the table."""

import dedupe
import numpy as np


def cluster(X, y, n_answers):
    """Return dedupe's clusters after `n_answers` true answers to its own questions."""
    records = dict(enumerate(X.astype(object).where(X.notna(), None).to_dict("records")))
    entity = {tuple(record.values()): y[row] for row, record in records.items()}
    variables = [dedupe.variables.String(column, has_missing=True) for column in X]
    deduper = dedupe.Dedupe(variables, num_cores=0)
    deduper.prepare_training(records)
    for _ in range(n_answers):
        a, b = pair = deduper.uncertain_pairs()[0]
        same = entity[tuple(a.values())] == entity[tuple(b.values())]
        deduper.mark_pairs({"match": [pair] if same else [], "distinct": [] if same else [pair]})
    deduper.train()
    labels = np.empty(len(X), int)
    for label, (rows, _) in enumerate(deduper.partition(records, 0.5)):
        labels[list(rows)] = label
    return labels
