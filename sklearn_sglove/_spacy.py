"""The spaCy component ``sglove_coreference``, which spaCy finds through an entry point."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from spacy.language import Language

# spaCy imports this module for every pipeline, so the parts load only once they are used.
import sklearn_sglove

# A long text is clustered in sections of so many mentions, which is about 25,000 words. Each
# section follows the last mentions before it, and the latest mention of the latest names.
SECTION, CARRIED = 8_000, 1_000
_FILE = "clusterer.sglove"

_Row = dict[str, Any]


@Language.factory(
    "sglove_coreference", requires=["token.tag", "token.dep", "token.head"], assigns=["doc.spans"]
)
class Coreference:
    """Writes each entity with two or more mentions to ``doc.spans["coref_clusters_N"]``.

    Its model is `clusterer`, which can be trained further or replaced, and is saved with the
    pipeline.
    """

    def __init__(self, nlp: Language, name: str) -> None:
        self.name = name
        self.clusterer = sklearn_sglove.load_coreference_model()

    def __call__(self, doc: Any) -> Any:
        from sklearn_sglove.io import SPAN_PREFIX, mention_rows

        clusters = defaultdict(list)
        for row, label in _cluster(self.clusterer, mention_rows(doc)):
            clusters[label].append((row["start"], row["end"]))
        for name in [name for name in doc.spans if name.startswith(SPAN_PREFIX)]:
            del doc.spans[name]
        shared = (spans for spans in clusters.values() if len(spans) > 1)
        for number, spans in enumerate(shared, start=1):
            doc.spans[f"{SPAN_PREFIX}{number}"] = [doc[start:end] for start, end in spans]
        return doc

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        Path(path).mkdir(exist_ok=True)
        self.clusterer.save(Path(path, _FILE))

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        self.clusterer = sklearn_sglove.LeftLinkClusterer.load(Path(path, _FILE))
        return self

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        with TemporaryDirectory() as folder:
            self.to_disk(folder)
            return Path(folder, _FILE).read_bytes()

    def from_bytes(self, data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        with TemporaryDirectory() as folder:
            Path(folder, _FILE).write_bytes(data)
            return self.from_disk(folder)


def _cluster(model: Any, rows: Iterator[_Row]) -> Iterator[tuple[_Row, int]]:
    """Yield each row with its label, and hold only one section of them at a time."""
    carried: list[tuple[_Row, int]] = []
    for first_label in count(0, SECTION):
        section = list(islice(rows, SECTION))
        if not section:
            return
        stream = model.stream(first_label=first_label)
        if carried:
            stream.add([row for row, _ in carried], labels=[label for _, label in carried])
        labelled = list(zip(section, stream.add(section).tolist(), strict=True))
        yield from labelled
        carried = _to_carry(carried + labelled, model.window or 0)


def _to_carry(labelled: list[tuple[_Row, int]], window: int) -> list[tuple[_Row, int]]:
    latest = {row["lemma"]: k for k, (row, _) in enumerate(labelled) if row["kind"] == "name"}
    kept = {*latest.values(), *range(len(labelled))[len(labelled) - window :]}
    return [labelled[k] for k in sorted(kept)[-CARRIED:]]
