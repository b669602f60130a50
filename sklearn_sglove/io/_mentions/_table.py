"""`mentions`: from a text to a table of its candidate mentions."""

from collections.abc import Iterator
from functools import cache
from math import isnan, nan
from typing import Any

import numpy as np

from sklearn_sglove._tables import import_pandas
from sklearn_sglove.io._mentions._spans import phrases
from sklearn_sglove.io._mentions._traits import Clauses, Meaning, Syntax, Vocabulary

SPAN_PREFIX = "coref_clusters_"
_PIPELINE = "en_core_web_sm"
_DOWNLOAD = f"python -m spacy download {_PIPELINE}"
_PLACE = "sentence", "start", "end", "text", "head", "quote", "before", "after"
_COLUMNS = *_PLACE, *Meaning._fields, *Syntax._fields
_INTEGERS = "sentence", "start", "end", "head", "n_earlier", "depth", "clause"
_NUMBERS = dict.fromkeys(_INTEGERS, np.int64) | dict.fromkeys(("quote", "subject"), np.float64)
# Universal Dependencies has these where spaCy's English pipelines have "dobj" and "pobj".
_OTHER_SCHEME = {"obj", "obl", "root"}


def mentions(doc: Any, *, document: Any = 0) -> Any:
    """Return the phrases of an English text that may refer to something. Needs spaCy and pandas.

    These are the pronouns, each noun with the words that depend on it, and lists such as "Ann and
    Bob". `~sklearn_sglove.load_coreference_model` clusters the table. See :doc:`/coreference`.

    Parameters
    ----------
    doc : spacy.tokens.Doc or str
        A document with the tags and the parse of one of spaCy's English pipelines. A string is
        parsed with ``en_core_web_sm``.
    document : hashable, default=0
        The name in the column ``document``, which tells documents apart in a joined table.

    Returns
    -------
    pandas.DataFrame
        One row per candidate, in text order, longest first. ``document``, ``sentence``, ``start``,
        ``end``, ``text`` and ``entity`` are as in `read_conll`, and ``head`` is the position of the
        main word. The other columns are what the model reads.

        ``entity`` is missing, unless `doc` holds clusters as the span groups ``coref_clusters_1``,
        ``coref_clusters_2`` and so on. Then a candidate has the entity of the span with its words,
        or else with its main word. Any other candidate is an entity of its own.
    """
    pandas = import_pandas("mentions")
    doc = _english()(doc) if isinstance(doc, str) else doc
    rows = list(mention_rows(doc))
    table = pandas.DataFrame(rows, columns=_COLUMNS)
    if not rows:
        # An empty table must not turn the numbers of those that it is joined to into other types.
        table = table.astype(_NUMBERS)
    table.insert(0, "document", pandas.Series([document]).repeat(len(rows)).array)
    table.insert(5, "entity", _true_entities(doc, rows) or np.empty(0, np.int64))
    return table


@cache
def _english() -> Any:
    try:
        import spacy
    except ImportError as error:
        raise ImportError(f"Parsing needs spaCy: `pip install spacy && {_DOWNLOAD}`.") from error
    try:
        return spacy.load(_PIPELINE)
    except OSError as error:
        raise OSError(f"Parsing needs spaCy's English model: `{_DOWNLOAD}`.") from error


def _true_entities(doc: Any, rows: list[dict[str, Any]]) -> list[int | None]:
    groups = [spans for name, spans in doc.spans.items() if name.startswith(SPAN_PREFIX)]
    if not groups:
        return [None] * len(rows)
    true = {(span.start, span.end): k for k, spans in enumerate(groups) for span in spans}
    entities = [true.pop((row["start"], row["end"]), None) for row in rows]
    by_head = {doc[start:end].root.i: entity for (start, end), entity in true.items()}
    # Backwards, so that a noun comes before the list that it opens.
    for k in reversed(range(len(rows))):
        if entities[k] is None:
            entities[k] = by_head.pop(rows[k]["head"], len(groups) + k)
    return entities


def mention_rows(doc: Any) -> Iterator[dict[str, Any]]:
    """Yield the rows of `mentions`, a sentence at a time."""
    _check_parsed(doc)
    quotations, vocabulary = _Quotations(), Vocabulary()
    for number, sentence in enumerate(doc.sents):
        quotes, clauses = quotations.read(sentence), Clauses()
        for phrase in phrases(sentence):
            start, end, head, _ = phrase
            text = " ".join(doc[start:end].text.split())
            before = doc[start - 1].text if start > sentence.start else ""
            after = doc[end].text if end < sentence.end else ""
            quote = quotes[head.i - sentence.start]
            place = number, start, end, text, head.i, quote, before, after
            meaning = vocabulary.meaning_of(phrase, not isnan(quote))
            cells = *place, *meaning, *clauses.syntax_of(phrase)
            yield dict(zip(_COLUMNS, cells, strict=True))


def _check_parsed(doc: Any) -> None:
    if not hasattr(doc, "has_annotation"):
        raise TypeError(
            f"doc must be a spaCy Doc, as nlp(text) returns, not a {type(doc).__name__}."
        )
    if doc.lang_ not in ("en", ""):
        raise ValueError(f"Mentions are found in English only, and this text is {doc.lang_!r}.")
    roles = {doc.vocab.strings[role] for role in np.unique(doc.to_array("DEP")).tolist()}
    # White space gets its tag from a rule, also where no tagger has run.
    is_tagged = next((token.tag for token in doc if not token.is_space), True)
    if not (doc.has_annotation("DEP") and is_tagged) or roles & _OTHER_SCHEME:
        raise ValueError(
            "Finding mentions needs the tagger and the parser of an English pipeline of spaCy to "
            f"have run. Install one with `{_DOWNLOAD}`, and use spacy.load({_PIPELINE!r})."
        )


class _Quotations:
    """Numbers the quotations of a text. One that resumes within a sentence keeps its number."""

    def __init__(self) -> None:
        self.is_open, self.number = False, -1

    def read(self, sentence: Any) -> list[float]:
        """Return the quotation that each token of the next sentence is in, or NaN."""
        numbers, has_marks = [], False
        for token in sentence:
            if token.is_quote and token.tag_ != "POS":
                # The tagger tells which way a straight mark faces.
                opens = token.text in "“‘" or (token.text not in "”’" and token.tag_ == "``")
                self.number += opens and not has_marks and not self.is_open
                self.is_open, has_marks = opens, True
            elif token.is_space and token.text.count("\n") > 1:
                self.is_open = False
            numbers.append(self.number if self.is_open else nan)
        return numbers
