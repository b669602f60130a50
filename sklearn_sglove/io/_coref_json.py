"""Coreference as JSON records, in the layouts of e2e-coref, wl-coref and PreCo."""

import json
import re
import reprlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain, pairwise
from typing import Any

from sklearn_sglove._files import PathLike
from sklearn_sglove._tables import json_records, unique_fields
from sklearn_sglove.io._coref_document import (
    CorefDocument,
    Line,
    Mention,
    Prediction,
    Span,
    Token,
    line_error,
)

Record = dict[str, Any]

_NAMES = "doc_key", "document_id", "doc_id", "id"
_WORDS = "sentences", "tokens", "cased_words"
_CLUSTERS = "clusters", "span_clusters", "mention_clusters", "clusters_token_offsets"
_TEXTS = "clusters_token_text", "clusters_text_mentions", "clusters_strings"
# These say again what the clusters say, so they are wrong once the clusters are replaced.
_DERIVED = *_TEXTS, "word_clusters", "head2span", "clusters_char_offsets", "clusters_char_text"
_NO_SPEAKER = "", "-", "_"
_SPACE = re.compile(r"[\s_]")
_DECODER = json.JSONDecoder(object_pairs_hook=unique_fields)


def _is_list(value: Any, *kinds: type) -> bool:
    return isinstance(value, list) and all(type(item) in kinds for item in value)


def _is_nested(value: Any, *kinds: type) -> bool:
    return _is_list(value, list) and all(_is_list(item, *kinds) for item in value)


def _name(record: Record) -> str:
    for key in _NAMES:
        if type(name := record.get(key)) in (str, int) and name != "":
            # wl-coref numbers the parts of a document apart from its name.
            has_part = key != "doc_key" and type(record.get("part_id")) in (str, int)
            return f"{name}_{record['part_id']}" if has_part else str(name)
    return ""


class JsonDocument(CorefDocument):
    """One record. `is_inclusive` says whether a span's end is its last token, or is None."""

    def __init__(
        self, path: PathLike, line: int, record: Record, ordinal: int, is_inclusive: bool | None
    ) -> None:
        super().__init__(path, line, _name(record), ordinal)
        self.record = record
        self._words, self._sentences, self._lengths = self._text()
        self._starts = [0, *accumulate(self._lengths)]
        keys = [key for key in _CLUSTERS if record.get(key) is not None]
        if any(record[key] != record[keys[0]] for key in keys):
            raise self.error(f"the fields {' and '.join(keys)} differ. Keep one")
        self.has_clusters, self._key = bool(keys), (keys or _CLUSTERS)[0]
        self._is_by_sentence = self._key == "mention_clusters"
        self.clusters = record[self._key] if keys else []
        self._check_clusters()
        is_wl_coref = "cased_words" in record and not record.keys() & {"sentences", "tokens"}
        if is_inclusive is None and (self._is_by_sentence or is_wl_coref):
            is_inclusive = False
        self.is_inclusive = is_inclusive

    def __len__(self) -> int:
        return len(self._words)

    def _text(self) -> tuple[list[str], list[int], list[int]]:
        """Return the words, the sentence of each, and the length of each sentence."""
        record = self.record
        texts = [record[key] for key in _WORDS if _is_nested(record.get(key), str)]
        texts += ([record[key]] for key in _WORDS[1:] if _is_list(record.get(key), str))
        if not texts:
            raise self.error(
                "the record needs its words as strings: a list of lists in 'sentences', or a list "
                "in 'tokens' or 'cased_words'. Offsets into a plain text are not read"
            )
        words = list(chain(*texts[0]))
        if "subtoken_map" in record or (words[:1] == ["[CLS]"] and "[SEP]" in words):
            raise self.error(
                "the record holds subwords (it has a subtoken_map or [CLS]), from which the words "
                "cannot be restored. Read the file that it was made from"
            )
        if any(list(chain(*text)) != words for text in texts[1:]):
            raise self.error(f"the words differ between the fields {', '.join(_WORDS)}. Keep one")
        lengths = [len(sentence) for sentence in texts[0]]
        sentences = [k for k, length in enumerate(lengths) for _ in range(length)]
        if len(lengths) == 1 and (ids := record.get("sent_id")) is not None:
            is_valid = _is_list(ids, int) and len(ids) == len(words)
            if not is_valid or any(a > b for a, b in pairwise(ids)):
                raise self.error("sent_id must have a number for each word, and never fall")
            sentences = list(accumulate((a < b for a, b in pairwise(ids)), initial=0))[: len(ids)]
        return words, sentences, lengths

    def _check_clusters(self) -> None:
        form = ["sentence"] * self._is_by_sentence + ["start", "end"]
        rule = f"{self._key} must be a list of clusters, each a list of [{', '.join(form)}]"
        if not _is_list(self.clusters, list):
            raise self.error(rule)
        for span in chain(*self.clusters):
            if not _is_list(span, int) or len(span) != len(form):
                raise self.error(f"{rule} in whole numbers, and {reprlib.repr(span)} is not")

    def _speakers(self) -> list[str | None]:
        given = self.record.get("speakers") or self.record.get("speaker") or [None] * len(self)
        kinds = str, int, type(None)
        if isinstance(given, str):
            given = [given] * len(self)
        elif _is_nested(given, *kinds):
            given = list(chain(*given)) or [None] * len(self)
        elif _is_list(given, *kinds) and len(given) == len(self._lengths) != len(self):
            given = [who for who, n in zip(given, self._lengths, strict=True) for _ in range(n)]
        if not _is_list(given, *kinds) or len(given) != len(self):
            raise self.error("the speakers must be one for each word, or one for each sentence")
        names = ("" if who is None else str(who).strip() for who in given)
        return [None if name in _NO_SPEAKER else name for name in names]

    def _span(self, given: list[int]) -> Span:
        offset, size, whole = 0, len(self), "document"
        if self._is_by_sentence:
            if not 0 <= given[0] < len(self._lengths):
                raise self.error(f"the span {str(given)[:60]} is in no sentence of the document")
            offset, size, whole = self._starts[given[0]], self._lengths[given[0]], "sentence"
        start, end = given[-2], given[-1] + bool(self.is_inclusive)
        if not 0 <= start < end <= size:
            raise self.error(
                f"the span {str(given)[:60]} is empty, or outside the {size} tokens of its {whole}"
                f", with span_end={'inclusive' if self.is_inclusive else 'exclusive'!r}. Spans "
                "must count tokens from 0"
            )
        return offset + start, offset + end

    def read(self) -> tuple[list[Token], list[Mention]]:
        speakers = self._speakers()
        try:
            "".join([self.name, *self._words, *filter(None, speakers)]).encode()
        except UnicodeEncodeError as error:
            half = error.object[error.start]
            raise self.error(f"{half!r} is half of a character. Restore the file") from None
        mentions = [
            Mention([self._span(span)], entity)
            for entity, cluster in enumerate(self.clusters)
            for span in cluster
        ]
        tokens = list(map(Token, self._words, self._sentences, speakers))
        for key in _TEXTS:
            if _is_nested(self.record.get(key), str):
                self._check_texts(key, self.texts(tokens, mentions))
        return tokens, mentions

    def _check_texts(self, key: str, texts: list[str]) -> None:
        """Compare with the record's own texts, which reveal spans that count in another way."""
        for text, given in zip(texts, chain(*self.record[key]), strict=False):
            # CorefUD's JSON marks an empty node with ## among the tokens, but not in the texts.
            # And among the tokens, it writes a space within one as _.
            if "##" not in text and _SPACE.sub("", text) != _SPACE.sub("", given):
                raise self.error(
                    f"a span gives {text[:60]!r}, but {key} has {given[:60]!r}. Spans must count "
                    "tokens from 0, and end as span_end says"
                )

    def rewrite(self, predictions: list[Prediction], add_name: bool) -> Iterator[str]:
        clusters = defaultdict(list)
        for start, end, entity, _ in predictions:
            span = [start, end - bool(self.is_inclusive)]
            if self._is_by_sentence:
                sentence = self._sentences[start] if len(self._lengths) > 1 else 0
                if end > self._starts[sentence + 1]:
                    raise ValueError(
                        f"mention_clusters cannot express the mention from {start} to {end} of "
                        f"{self.name!r}: it leaves its sentence."
                    )
                span = [sentence, *(position - self._starts[sentence] for position in span)]
            clusters[entity].append(span)
        stale = {*_DERIVED, *_CLUSTERS} - {self._key}
        record = {key: value for key, value in self.record.items() if key not in stale}
        record[self._key] = list(clusters.values())
        if add_name:
            record["doc_key"] = self.name
        yield json.dumps(record, ensure_ascii=False)


def json_documents(
    path: PathLike, lines: Iterable[Line], span_end: str | None, needs_mentions: bool
) -> Iterator[CorefDocument]:
    """Yield the documents of a file, each once it is known where its spans end."""
    given = None if span_end is None else span_end == "inclusive"
    waiting: list[JsonDocument] = []
    is_proven = has_clusters = has_predictions = False
    for ordinal, (line, record) in enumerate(
        json_records((f"{text}\n" for _, text in lines), str(path), _DECODER), start=1
    ):
        document = JsonDocument(path, line, record, ordinal, given)
        if needs_mentions and not document.has_clusters:
            raise document.error(f"the record has none of the fields {', '.join(_CLUSTERS)}")
        has_clusters = has_clusters or any(document.clusters)
        has_predictions = has_predictions or bool(record.get("predicted_clusters"))
        if document.is_inclusive is None:
            # An exclusive end never equals its start, and any real text has one-word mentions.
            is_proven = is_proven or any(start == end for start, end in chain(*document.clusters))
        waiting.append(document)
        if is_proven or waiting[0].is_inclusive is not None:
            for document in waiting:
                document.is_inclusive = document.is_inclusive is not False
                yield document
            waiting = []
    if needs_mentions and has_predictions and not has_clusters:
        raise line_error(path, 1, "only predicted_clusters has mentions. Rename it to clusters")
    for document in waiting:
        if document.is_inclusive is None and (any(document.clusters) or not needs_mentions):
            raise document.error(
                "the file does not show where its spans end. Set span_end='inclusive' if [3, 4] "
                "is two tokens, as in e2e-coref, or span_end='exclusive' if it is one"
            )
        yield document
