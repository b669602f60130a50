"""Choose what the page shows, and put it into one file with its script and its style."""

import base64
import hashlib
import html
import json
from importlib.resources import files
from itertools import chain
from typing import Any

import numpy as np
from scipy.special import expit

from sklearn_sglove._files import PathLike, write_atomically
from sklearn_sglove._tables import escaped
from sklearn_sglove.linking._records._matches import LinkedRows, Scored, best_of_each
from sklearn_sglove.linking._records._report._shown_rows import RowView
from sklearn_sglove.linking._stream._state import REMOVED

# The clusters are shown until they have so many rows, cells or characters.
_MOST_ROWS, _MOST_CELLS, _MOST_CHARACTERS = 10_000, 200_000, 3_000_000
_ROWS_OF_A_CLUSTER, _N_QUESTIONS, _N_SUMMARISED = 50, 40, 2000
# A row outside a cluster is shown beside one inside it from this probability on.
_RIVAL = 0.05
_DOUBTFUL = 0.9
_SIZE_CLASSES = (1, 2, 3, 4, 5, 6, 11, 101)


class Report:
    """A page for reviewing clusters, from `~sklearn_sglove.RecordLinker.report`.

    A notebook shows it as the result of a cell.

    Attributes
    ----------
    html : str
        The page.
    """

    def __init__(self, page: str) -> None:
        self.html = page

    def save(self, path: PathLike) -> None:
        """Write the page to a file.

        Parameters
        ----------
        path : str or path-like
            The file.
        """
        with write_atomically(path) as file:
            file.write(self.html.encode())

    def __repr__(self) -> str:
        return f"<Report of {len(self.html):,} characters>"

    def _repr_html_(self) -> str:
        # In a frame, the page's style and keys stay apart from the notebook's.
        style, page = "width: 100%; height: 680px; border: 0", html.escape(self.html)
        return f'<iframe title="Review of duplicates" style="{style}" srcdoc="{page}"></iframe>'


def make_report(linked: LinkedRows, view: RowView) -> Report:
    """Return the page about some rows."""
    # No cell can end the element that holds the data, as none keeps a "<".
    data = json.dumps(_data(linked, view), separators=(",", ":")).replace("<", "\\u003c")
    page, style, script = (
        files(__package__).joinpath(f"page.{ending}").read_text("utf-8")
        for ending in ("html", "css", "js")
    )
    parts = {"style": style, "script": script, "data": data}
    return Report(page.format(**parts, **{f"{k}_hash": _digest(v) for k, v in parts.items()}))


def _digest(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _data(linked: LinkedRows, view: RowView) -> dict[str, Any]:
    """Return all that the script shows. Rows and pairs are listed once, and named by index."""
    labels, confidence = linked.state.clusters.labels, view.confidence[linked.rows]
    live = np.flatnonzero(labels != REMOVED)
    _, codes, sizes = np.unique(labels[live], return_inverse=True, return_counts=True)
    clusters = _least_certain(linked, view, live, codes, sizes)
    shown = np.fromiter(chain(*(members for _, members in clusters)), np.int64)
    # The columns are judged on rows from the whole table, since the shown ones are not typical.
    sampled = live[:: len(live) // _N_SUMMARISED + 1]
    found = linked.pairs(_mask(len(labels), np.append(shown, sampled)))
    is_inside = labels[found.later] == labels[found.earlier]
    inside, outside = found.take(is_inside), found.take(~is_inside)

    rivals = outside.take(expit(outside.scores) > _RIVAL)
    best = _best_links(inside, shown), _best_links(rivals, shown)
    asked = linked.questions(_N_QUESTIONS)
    parts = best[0][1], best[1][1], Scored(*asked, linked.engine.score(linked.state, *asked))
    pairs = Scored(*map(np.concatenate, zip(*parts, strict=True)))
    answers = linked.answers
    held = np.unique(np.concatenate([shown, *pairs[:2], *answers[:2]]))

    links: list[list[int]] = [[] for _ in held]
    for pair, owner in enumerate(held.searchsorted(np.append(best[0][0], best[1][0])).tolist()):
        links[owner].append(pair)
    numbers = linked.rows[held].tolist()
    cells = view.cells(numbers)
    ids = map(view.id_of, labels[held].tolist())
    evidence = linked.evidence(pairs.later, pairs.earlier).T
    return {
        "names": view.names,
        "compared": list(linked.outputs),
        "isNumbered": view.is_numbered,
        "summary": _summary(sizes, confidence[live]),
        "columns": _columns(linked, *(_best_links(e, sampled)[1] for e in (inside, outside))),
        "rows": _records(
            number=numbers,
            id=ids,
            confidence=_rounded(confidence[held], 3),
            cells=cells,
            links=links,
        ),
        "clusters": [
            {"size": size, "rows": held.searchsorted(members).tolist()}
            for size, members in clusters
        ],
        "pairs": _records(
            rows=held.searchsorted(np.transpose(pairs[1::-1])).tolist(),
            score=_rounded(pairs.scores, 2),
            evidence=_rounded(evidence, 2),
        ),
        "questions": list(range(len(pairs.scores) - len(asked[0]), len(pairs.scores))),
        "answers": _records(
            rows=held.searchsorted(np.transpose(answers[1::-1])).tolist(),
            same=answers.same.tolist(),
        ),
        # How the file of answers spells the cells that a spreadsheet would run or damage.
        "escapes": [[c, e] for c in sorted(set(chain(*cells))) if (e := escaped(c, ",")) != c],
    }


def _least_certain(
    linked: LinkedRows, view: RowView, live: np.ndarray, codes: np.ndarray, sizes: np.ndarray
) -> list[tuple[int, np.ndarray]]:
    """Return the size of each cluster to show, and the positions of its least certain rows."""
    numbers = linked.rows[live]
    confidence = view.confidence[numbers].round(3)
    order, starts = np.lexsort((numbers, confidence, codes)), np.cumsum(sizes) - sizes
    worst = order[starts]
    found, n_rows, n_characters = [], 0, 0
    most_rows = min(_MOST_ROWS, _MOST_CELLS // len(view.names))
    for code in np.lexsort((numbers[worst], -sizes, confidence[worst])):
        members = order[starts[code] :][: min(sizes[code], _ROWS_OF_A_CLUSTER)]
        found.append((int(sizes[code]), live[members[np.argsort(numbers[members])]]))
        n_rows += len(members)
        n_characters += sum(map(len, chain(*view.cells(numbers[members].tolist()))))
        if n_rows >= most_rows or n_characters >= _MOST_CHARACTERS:
            break
    return found


def _best_links(pairs: Scored, rows: np.ndarray) -> tuple[np.ndarray, Scored]:
    """Return those of some rows that are in one of the pairs, and the best pair of each."""
    ends, others = np.append(pairs.later, pairs.earlier), np.append(pairs.earlier, pairs.later)
    best = best_of_each(ends, np.tile(pairs.scores, 2), 1, ties=others)
    best = best[np.isin(ends[best], rows)]
    return ends[best], pairs.take(best % max(len(pairs.scores), 1))


def _summary(sizes: np.ndarray, confidence: np.ndarray) -> dict[str, Any]:
    starts = [start for start in _SIZE_CLASSES if start <= sizes.max(initial=1)]
    stops = [*starts[1:], int(sizes.max(initial=1)) + 1]
    counts = np.histogram(sizes, [*starts, stops[-1]])[0].tolist()
    return {
        "nRows": len(confidence),
        "nClusters": len(sizes),
        "nDuplicated": int(sizes[sizes > 1].sum()),
        "nDoubtful": int((confidence < _DOUBTFUL).sum()),
        "doubtful": _DOUBTFUL,
        "sizes": _records(least=starts, most=[stop - 1 for stop in stops], count=counts),
    }


def _columns(linked: LinkedRows, matches: Scored, others: Scored) -> list[dict[str, Any]]:
    """Return each column's mean evidence for rows' best matches, and for their best other rows."""
    means = [
        _rounded(linked.evidence(*pairs[:2]).mean(axis=1), 2)
        if len(pairs.scores)
        else [None] * len(linked.outputs)
        for pairs in (matches, others)
    ]
    return _records(name=list(linked.outputs), matches=means[0], others=means[1])


def _mask(size: int, indices: np.ndarray) -> np.ndarray:
    return np.bincount(indices, minlength=size) > 0


def _rounded(values: np.ndarray, decimals: int) -> list[Any]:
    return list(values.astype(np.float64).round(decimals).tolist())


def _records(**fields: Any) -> list[dict[str, Any]]:
    return [dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True)]
