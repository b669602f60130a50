"""Load the Ubuntu IRC disentanglement corpus."""

import os
import re
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.utils import Bunch

from sklearn_sglove._sklearn import Interval, StrOptions, validate_params
from sklearn_sglove._tables import factorize, import_pandas
from sklearn_sglove.datasets._files import read_lines
from sklearn_sglove.datasets._irc_log import COLUMNS, parse_rows

_REPOSITORY = "https://github.com/jkkummerfeld/irc-disentanglement"
_DESCRIPTION = f"""Ubuntu IRC logs, labelled with conversation threads.

Kummerfeld et al., "A Large-Scale Corpus for Conversation Disentanglement", ACL 2019.
{_REPOSITORY}, CC BY 4.0.
"""
_LOG, _LINKS = ".ascii.txt", ".annotation.txt"
_LINK = re.compile(r"\s*(\d{1,18})\s+(\d{1,18})\s+-\s*")


@validate_params(
    {
        "path": [str, os.PathLike],
        "split": [StrOptions({"train", "dev", "test"})],
        "n_context": [Interval(Integral, 0, None, closed="left"), None],
        "return_X_y": ["boolean"],
    },
    prefer_skip_nested_validation=True,
)
def load_irc(
    path: str | os.PathLike[str],
    *,
    split: str = "train",
    n_context: int | None = 100,
    return_X_y: bool = False,
) -> Bunch | tuple[Any, Any]:
    """Load Ubuntu IRC logs with their conversation threads.

    Each log starts with unlabelled context, and labelled messages follow. A thread is a connected
    component of the annotators' reply links, including those that pass through the context.
    Needs pandas.

    Parameters
    ----------
    path : str or path-like
        A clone of https://github.com/jkkummerfeld/irc-disentanglement, or its ``data`` folder.
    split : {"train", "dev", "test"}, default="train"
        The part of the corpus to load.
    n_context : int or None, default=100
        How many lines to keep before each log's first labelled message; None keeps them all. It
        selects rows and never changes their values.
    return_X_y : bool, default=False
        Return ``(data, target)`` instead of a Bunch.

    Returns
    -------
    Bunch
        data : DataFrame
            A row for each line, in order: the name of its ``log``, then the columns of `parse_irc`.
        target : Series of Int64
            The thread of each row, numbered from 0 in each log, and missing for context.
        links : ndarray of int64, of shape (n_links, 3)
            The reply links, as `known_pairs` takes them: the position in `data` of the earlier
            row, that of the reply, and 1. Links to context that is not kept are left out.
        DESCR : str
            The source and the licence of the corpus.

    References
    ----------
    Kummerfeld et al., "A Large-Scale Corpus for Conversation Disentanglement", ACL 2019.
    """
    pandas = import_pandas("load_irc")
    rows: list[tuple[Any, ...]] = []
    threads: list[int | None] = []
    links = []
    for log, annotation in _find_files(Path(path).expanduser(), split):
        parsed = list(parse_rows(read_lines(log), str(log)))
        sources, replies = _read_links(annotation, len(parsed))
        labels = _threads(sources, replies, len(parsed))
        first = next(line for line, label in enumerate(labels) if label is not None)
        start = 0 if n_context is None else max(first - n_context, 0)
        name = log.name.removesuffix(_LOG)
        kept = (start <= sources) & (sources < replies)
        links.append(np.column_stack([sources, replies])[kept] + len(rows) - start)
        rows.extend((name, *row) for row in parsed[start:])
        threads.extend(labels[start:])
    data = pandas.DataFrame(rows, columns=["log", *COLUMNS])
    target = pandas.Series(threads, dtype="Int64", name="thread")
    if return_X_y:
        return data, target
    triples = np.pad(np.concatenate(links), [(0, 0), (0, 1)], constant_values=1)
    return Bunch(data=data, target=target, links=triples, DESCR=_DESCRIPTION)


def _find_files(root: Path, split: str) -> list[tuple[Path, Path]]:
    folder = root / "data" / split if (root / "data").is_dir() else root / split
    names = {
        file.name.removesuffix(suffix)
        for suffix in (_LOG, _LINKS)
        # Hidden files are skipped: macOS leaves a "._" twin beside each file that it copies.
        for file in folder.glob(f"[!.]*{suffix}")
    }
    if not names:
        raise FileNotFoundError(
            f"Found no *{_LOG} file in {folder}. Pass the folder that `git clone {_REPOSITORY}` "
            "makes."
        )
    return [(folder / (name + _LOG), folder / (name + _LINKS)) for name in sorted(names)]


def _read_links(path: Path, n_lines: int) -> np.ndarray:
    """Return the earlier and the later line of each distinct link, in two rows."""
    links = []
    for number, line in enumerate(read_lines(path), start=1):
        if not line.strip():
            continue
        link = _LINK.fullmatch(line)
        if link is None:
            raise ValueError(
                f"{path}, line {number}: expected a link such as '1002 1003 -', got {line[:60]!r}."
            )
        earlier, later = sorted(map(int, link.groups()))
        if later >= n_lines:
            raise ValueError(
                f"{path}, line {number}: links to message {later}, but the log has only {n_lines}, "
                "counted from 0. Check that the log is complete."
            )
        links.append((earlier, later))
    if not links:
        raise ValueError(f"{path} holds no link. Restore it, or remove it together with its log.")
    return np.unique(np.array(links, np.int64), axis=0).T


def _threads(sources: np.ndarray, replies: np.ndarray, n_lines: int) -> list[int | None]:
    """Return the thread of each line of a log, or None where it has no label."""
    graph = coo_array((np.ones(len(sources)), (sources, replies)), shape=(n_lines, n_lines))
    _, component = connected_components(graph, directed=False)
    # Every labelled message is the later end of a link, if only of one to itself.
    labelled = np.unique(replies)
    thread_of = dict(
        zip(labelled.tolist(), factorize(component[labelled])[0].tolist(), strict=True)
    )
    return [thread_of.get(line) for line in range(n_lines)]
