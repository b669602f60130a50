"""What ``sglove link --scheduler`` does: Parquet in and out, read and written by the workers."""

import os
from functools import partial
from typing import Any

import dask.dataframe as dd
import fsspec
import pyarrow.dataset

from sklearn_sglove._runtime import offsets_of, warn
from sklearn_sglove._tables import Table, TableFile, position_of, table_stem, texts_of, unused_name
from sklearn_sglove.linking._records._daily._answer_file import AnswerFile
from sklearn_sglove.linking._records._daily._keys import plain_key
from sklearn_sglove.linking._records._daily._layout import LinkOptions, is_ours
from sklearn_sglove.linking._records._dask._shards import gather
from sklearn_sglove.linking._records._linker import RecordLinker
from sklearn_sglove.pairs import Different


def link_parquet(path: str, output: str, options: LinkOptions, answers: AnswerFile | None) -> int:
    """Write a table with its clusters and their confidence to a new folder. Return its rows."""
    if answers and not options.key:
        raise ValueError("With --scheduler, --pairs needs --key, which names the rows.")
    if table_stem(output) != os.path.basename(output) and not output.lower().endswith(".parquet"):
        raise ValueError(f"--scheduler writes a folder of Parquet files, and not {output}.")
    files, folder = fsspec.core.url_to_fs(output)
    if files.exists(folder) and (not files.isdir(folder) or files.ls(folder)):
        raise ValueError(f"{output} exists. With --scheduler, name a new or empty folder.")
    try:
        # Arrow's own types keep integers whole where some are missing.
        table = dd.read_parquet(path, dtype_backend="pyarrow")
        if set(table._meta.index.names) - {None}:  # As a rule, these are the user's ids.
            table = dd.read_parquet(path, dtype_backend="pyarrow", index=False)
    except (ValueError, OSError, KeyError) as error:
        raise ValueError(f"--scheduler reads a Parquet file or folder. {path}: {error}") from None
    _check_one_schema(path)
    header = list(table.columns)
    file = TableFile(path, "parquet", header, [], [])

    def name_of(name: str | None) -> Any:
        return name and header[position_of(header, name, path)]

    key, source = name_of(options.key), name_of(options.source)
    ignored = {key, source, *map(name_of, options.ignore)}
    model = RecordLinker(
        columns=[name for name in header if name not in ignored and not is_ours(file, name)],
        source_column=None if options.duplicates_within else source,
        cannot_link=[Different(name_of(name)) for name in options.must_agree] or None,
    )
    if options.threshold is not None:
        model.set_params(threshold=options.threshold)
    files.makedirs(folder, exist_ok=True)  # If that fails, no work is lost.
    model.fit(table, known_pairs=_known_pairs(table[[key]], answers) if answers else None)
    results: dict[str, Any] = {"cluster": model.labels_, "confidence": model.confidence_}
    added = {unused_name(name, header): values for name, values in results.items()}
    table.assign(**added).to_parquet(output, write_index=False)
    return len(results["cluster"])


def _check_one_schema(path: str) -> None:
    """Refuse files with different columns. Dask would drop those that the first file lacks."""
    files, _, paths = fsspec.core.get_fs_token_paths(path)
    dataset = pyarrow.dataset.dataset(paths[0] if len(paths) == 1 else paths, filesystem=files)
    first = None
    for part in dataset.get_fragments():
        first, types = first or part, {field.name: field.type for field in part.physical_schema}
        if types != {field.name: field.type for field in first.physical_schema}:
            raise ValueError(
                f"{first.path} and {part.path} differ in their columns or types. With --scheduler, "
                "all files must have the same."
            )


def _known_pairs(keys: Any, answers: AnswerFile) -> list[tuple[int, int, bool]]:
    """Return the answers about rows, which the workers find in the one column of `keys`."""
    lines = answers.by_key(keys.columns[0])
    named = frozenset(key for _, _, *pair in lines for key in pair)
    sizes, found = zip(*gather(partial(_find_keys, named), keys.to_delayed()), strict=True)
    positions: dict[str, int] = {}
    for first, rows in zip(offsets_of(sizes).tolist(), found, strict=False):
        for row, key in rows:
            if positions.setdefault(key, first + row) != first + row:
                raise ValueError(f"Several rows have the key {key!r}, which an answer names.")
    if lapsed := [place for place, _, a, b in lines if not {a, b} <= positions.keys()]:
        warn(f"{lapsed[0]}: a key is not in the table. {len(lapsed)} such answers have lapsed.")
    return [
        (positions[a], positions[b], same)
        for _, same, a, b in lines
        if {a, b} <= positions.keys() and a != b
    ]


def _find_keys(named: frozenset[str], frame: Any) -> tuple[int, list[tuple[int, str]]]:
    keys = (plain_key(key.strip()) for key in texts_of(Table.read(frame), 0)) if len(frame) else ()
    return len(frame), [(row, key) for row, key in enumerate(keys) if key in named]
