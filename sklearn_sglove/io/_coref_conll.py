"""Coreference files that mark mentions with brackets on their first and last tokens.

CoNLL-2012, and GUM's files of three columns, have the brackets in their last column. CoNLL-U, as in
CorefUD and GUM, has them in the ``Entity=`` attribute of its last column.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import NamedTuple
from urllib.parse import unquote

from sklearn_sglove._files import PathLike
from sklearn_sglove.io._coref_document import (
    CorefDocument,
    Line,
    Mention,
    Prediction,
    Span,
    Token,
    in_text_order,
    line_error,
)

_MAX_OPEN = 1000
_BRACKET = re.compile(r"(\(?)([^()|]++)(\)?)\|?")
_BRACKETS = re.compile(r"(?:(?:\([^()|]++\)?|[^()|]++\))\|?)++")


class _Bracket(NamedTuple):
    """What a bracket says. `e1[2/3]` is `part` 2 of `n_parts` 3."""

    entity: int
    entity_type: str | None = None
    head: str | None = None
    part: int = 1
    n_parts: int = 1


def _split_brackets(cell: str) -> list[tuple[str, str, str]]:
    """Return the opening sign, label and closing sign of each bracket, or none for other text."""
    return _BRACKET.findall(cell) if _BRACKETS.fullmatch(cell) else []


@dataclass(eq=False)
class _Unfinished:
    label: _Bracket
    line: int
    # The start of the part that is open, or None between two parts.
    start: int | None
    parts: list[Span] = field(default_factory=list)


class _BracketMatcher:
    """Turns the brackets of a document into mentions. The latest to open is the first to close."""

    def __init__(self, document: CorefDocument) -> None:
        self._document = document
        self._unfinished: dict[int, list[_Unfinished]] = defaultdict(list)
        self._mentions: list[Mention] = []

    def open(self, label: _Bracket, position: int, line: int) -> None:
        unfinished = self._unfinished[label.entity]
        if label.part == 1:
            if len(unfinished) == _MAX_OPEN:
                cause = f"over {_MAX_OPEN:,} mentions of one entity are open at once"
                raise self._document.error(cause, line)
            unfinished.append(_Unfinished(label, line, position))
            return
        for mention in self._expecting(label):
            if mention.start is None and mention.parts[-1][1] <= position:
                mention.start = position
                return
        cause = f"part {label.part} of {label.n_parts} of a mention follows no part before it"
        raise self._document.error(cause, line)

    def close(self, label: _Bracket, position: int, line: int, text: str) -> None:
        for mention in self._expecting(label):
            first = mention.label
            if mention.start is not None and label.entity_type in (None, first.entity_type):
                mention.parts.append((mention.start, position + 1))
                mention.start = None
                if label.part == label.n_parts:
                    self._unfinished[label.entity].remove(mention)
                    whole = Mention(mention.parts, first.entity, first.entity_type, first.head)
                    self._mentions.append(whole)
                return
        raise self._document.error(f"entity {text[:60]} closes, but is not open", line)

    def mentions(self) -> list[Mention]:
        for mention in (mention for stack in self._unfinished.values() for mention in stack):
            end = "lacks its last part" if mention.start is None else "never closes"
            raise self._document.error(f"a mention opens here, and {end}", mention.line)
        return self._mentions

    def _expecting(self, label: _Bracket) -> Iterable[_Unfinished]:
        return (
            mention
            for mention in reversed(self._unfinished[label.entity])
            if (len(mention.parts) + 1, mention.label.n_parts) == (label.part, label.n_parts)
        )


class _LabelledSpan(NamedTuple):
    """A span to write, with the labels of its two brackets."""

    start: int
    end: int
    entity: int
    opening: str
    closing: str


def _place_brackets(spans: Iterable[_LabelledSpan], document: str) -> dict[int, list[str]]:
    """Return the brackets of each token that has any: those that close, then the longest first."""
    marks: dict[int, list[str]] = defaultdict(list)
    lasts: dict[int, list[int]] = defaultdict(list)
    for start, end, entity, opening, closing in sorted(spans, key=lambda s: (s.start, -s.end)):
        around, last = lasts[entity], end - 1
        while around and around[-1] <= start:
            around.pop()
        if around and around[-1] < last:
            raise ValueError(
                f"Brackets cannot express the mention from {start} to {end} of {document!r}: it "
                "crosses another mention of its cluster. Give it the label -1."
            )
        around.append(last)
        marks[start].append(f"({opening})" if start == last else f"({opening}")
        if start < last:
            marks[last].insert(0, f"{closing})")
    return dict(marks)


# CoNLL-2012

BEGIN = re.compile(r"\s*#\s*begin document(.*)")
_END = re.compile(r"\s*#\s*end document")
_COMMENT = re.compile(r"#(?![^\t]*\t)")
# A number, or a type and a number. GUM may add a Wikipedia title: place-8-United_States.
_LABEL = re.compile(r"(?:([^\W\d].*?)-)?([0-9]{1,18})(?(1)(?:-.*)?)")
_NO_MENTION = ("", "-", "_")


class _Row(NamedTuple):
    line: int
    sentence: int
    fields: list[str]


class Conll2012Document(CorefDocument):
    """The lines from a '#begin document' to the next one."""

    def __init__(
        self, path: PathLike, line: int, name: str, ordinal: int, word_column: int | None
    ) -> None:
        super().__init__(path, line, name, ordinal)
        self.lines: dict[int, str] = {}
        self.rows: list[_Row] = []
        self._word_column = word_column

    def __len__(self) -> int:
        return len(self.rows)

    def read(self) -> tuple[list[Token], list[Mention]]:
        self._drop_stray_tabs()
        column, is_short = self._word_column, False
        if column is None:
            first = self.rows[0].fields if self.rows else []
            is_short = len(first) == 3 and first[0].isdigit()
            column = 1 if is_short else 3
        tokens, matcher = [], _BracketMatcher(self)
        for position, (line, sentence, fields) in enumerate(self.rows):
            if not 0 <= column < len(fields) - 1:
                raise self.error(
                    f"{len(fields)} columns are too few for word_column={column} and a last "
                    "column of coreference",
                    line,
                )
            if is_short and len(fields) > 3:
                raise self.error(f"{len(fields)} columns follow lines of 3. Set word_column", line)
            tokens.append(Token(fields[column], sentence))
            if fields[-1] in _NO_MENTION:
                continue
            if not (brackets := _conll_2012_brackets(fields[-1])):
                cause = f"{fields[-1][:60]!r} is not coreference, such as (3|(12), (place-4) or -"
                raise self.error(cause, line)
            for opens, found, closes in brackets:
                label = _Bracket(int(found[2]), found[1])
                if opens:
                    matcher.open(label, position, line)
                if closes:
                    matcher.close(label, position, line, found[0])
        return tokens, matcher.mentions()

    def rewrite(self, predictions: list[Prediction], add_name: bool) -> Iterator[str]:
        self._drop_stray_tabs()
        spans = (_LabelledSpan(p.start, p.end, p.entity, *[str(p.entity)] * 2) for p in predictions)
        marks, lines = _place_brackets(spans, self.name), dict(self.lines)
        for position, (line, _, fields) in enumerate(self.rows):
            old = fields[-1]
            # Where there is no mention, keep the file's own sign for that.
            new = "|".join(marks.get(position, [old if old in _NO_MENTION else "-"]))
            lines[line] = lines[line].rstrip(" ").removesuffix(old) + new
        if add_name:
            lines[self.line] = f"{lines[self.line].rstrip()} {self.name}"
        yield from lines.values()

    def _drop_stray_tabs(self) -> None:
        """Keep a tab after the brackets from hiding them. An empty last column is valid, too."""
        is_short = all(
            len(fields) > 2 and fields[0].isdigit() and _is_cell(fields[2]) and not any(fields[3:])
            for _, _, fields in self.rows
        )
        for line, _, fields in self.rows:
            if is_short and len(fields) > 3 and fields[2]:
                del fields[3:]
            elif len(fields) > 5 and not fields[-1] and _conll_2012_brackets(fields[-2]):
                del fields[-1]
            else:
                continue
            self.lines[line] = self.lines[line].rstrip()


def _conll_2012_brackets(cell: str) -> list[tuple[str, re.Match[str], str]]:
    """Return the brackets of a cell, or none if it holds anything else."""
    brackets = []
    for opens, label, closes in _split_brackets(cell):
        if not (found := _LABEL.fullmatch(label)):
            return []
        brackets.append((opens, found, closes))
    return brackets


def _is_cell(text: str) -> bool:
    return text in _NO_MENTION or bool(_conll_2012_brackets(text))


def conll_2012_documents(
    path: PathLike, lines: Iterable[Line], word_column: int | None
) -> Iterator[CorefDocument]:
    """Yield the documents of a file. Every line belongs to one, so that all can be copied."""
    document = None
    texts: dict[int, str] = {}
    is_open, ordinal, sentence = False, 0, 0
    for number, text in lines:
        if begin := BEGIN.match(text):
            if is_open:
                raise line_error(path, number, "the document before this one has not ended")
            if document is not None:
                yield document
                texts = {}
            is_open, ordinal, sentence = True, ordinal + 1, 0
            document = Conll2012Document(path, number, begin[1].strip(), ordinal, word_column)
            document.lines = texts
        elif _END.match(text):
            is_open = False
        elif not text.strip():
            if document is not None and document.rows:
                sentence = document.rows[-1].sentence + 1
        elif not _COMMENT.match(text):
            if document is None or not is_open:
                hint = "" if ordinal else f", and {text[:30]!r} starts neither CoNLL-U nor JSON"
                raise line_error(path, number, f"a token stands outside '#begin document'{hint}")
            fields = list(map(str.strip, text.split("\t"))) if "\t" in text else text.split()
            document.rows.append(_Row(number, sentence, fields))
        texts[number] = text
    if document is None:
        raise line_error(path, max(texts, default=1), "the file ends with no '#begin document'")
    if is_open:
        raise document.error(f"the file is cut off: {document.name!r} has no '#end document'")
    yield document


# CoNLL-U

_NEWDOC = re.compile(r"#\s*newdoc(?:(?:[\s_]+id)?\s*=(.*)|\s.*|)$")
_DECLARATION = re.compile(r"#\s*global\.Entity\s*=(.*)")
_SPEAKER = re.compile(r"#\s*speaker\s*=(.*)")
_OWN_COMMENT = re.compile(r"#\s*(newdoc|sent_id|global\.)")
# A word, the range of words that one token stands for, or an empty node.
_ID = re.compile(r"([0-9]{1,9})(?:([-.])[0-9]{1,9})?")
_ENTITY_ID = re.compile(r"([^\[\]\s]+)(?:\[([1-9][0-9]{0,8})/([1-9][0-9]{0,8})\])?")
# These attributes name entities, so they are wrong once the clusters are numbered anew.
_COREFERENCE = ("Entity=", "Bridge=", "SplitAnte=", "Split=")
_SYNONYMS = {"GRP": "eid", "entity": "etype"}
_WRITTEN_FIELDS = ["eid", "etype", "head", "other"]


class _Node(NamedTuple):
    line: int
    token: Token
    id: str
    parent: str
    misc: list[str]
    # The fields of a bracket, as the latest '# global.Entity' lists them.
    declared: list[str] | None


def looks_like_conllu(head: list[str]) -> bool:
    """Tell from the comments at the top of a file and the line after them."""
    fields = head[-1].rstrip().split("\t")
    is_word = len(fields) == 10 and _ID.fullmatch(fields[0])
    return bool(is_word) or any(map(_OWN_COMMENT.match, head))


class ConlluDocument(CorefDocument):
    """The sentences from a '# newdoc' to the next one."""

    def __init__(self, path: PathLike, line: int, name: str, ordinal: int) -> None:
        super().__init__(path, line, name, ordinal)
        self.lines: dict[int, str] = {}
        self.nodes: list[_Node] = []

    def __len__(self) -> int:
        return len(self.nodes)

    def read(self) -> tuple[list[Token], list[Mention]]:
        matcher = _BracketMatcher(self)
        entities: dict[str, int] = {}
        for position, node in enumerate(self.nodes):
            for cell in _entity_cells(node.misc):
                if not (brackets := _split_brackets(cell)):
                    cause = f"Entity={cell[:60]} is not brackets, such as (e1-person-1 or e1)"
                    raise self.error(cause, node.line)
                for opens, text, closes in brackets:
                    label = self._label(text, bool(opens), node, entities)
                    if opens:
                        matcher.open(label, position, node.line)
                    if closes:
                        matcher.close(label, position, node.line, text)
        return [node.token for node in self.nodes], matcher.mentions()

    def _label(self, text: str, opens: bool, node: _Node, entities: dict[str, int]) -> _Bracket:
        names = node.declared
        if not opens and "-" not in text:
            names = ["eid"]
        elif names is None:
            # Before there was a declaration, GUM put the type first.
            is_id_first = re.match(r"[^-]*[0-9]", text)
            names = ["eid", "etype", "other"] if is_id_first else ["etype", "eid", "other"]
        values = dict(zip(names, text.split("-", len(names) - 1), strict=False))
        found, entity_type = _ENTITY_ID.fullmatch(values.get("eid", "")), values.get("etype", "")
        # A number for a type and a word for an id have changed places.
        if not found or (entity_type.isdigit() and found[1].isalpha()):
            raise self.error(
                f"the bracket {text[:60]!r} has no entity id where '# global.Entity = "
                f"{'-'.join(names)[:100]}' puts it. Declare the right fields, with eid or GRP",
                node.line,
            )
        part, n_parts = int(found[2] or 1), int(found[3] or 1)
        entity = entities.setdefault(unquote(found[1]), len(entities))
        kind = None if entity_type in ("", "_") else unquote(entity_type)
        return _Bracket(entity, kind, values.get("head"), part, n_parts)

    def rewrite(self, predictions: list[Prediction], add_name: bool) -> Iterator[str]:
        mentions = list(self._completed(predictions))
        marks = _place_brackets((s for mention in mentions for s in _spans(mention)), self.name)
        nodes, lines = [], dict(self.lines)
        for position, node in enumerate(self.nodes):
            misc = [item for item in node.misc if not item.startswith(_COREFERENCE) and item != "_"]
            if position in marks:
                at = next((k for k, item in enumerate(misc) if item > "Entity="), len(misc))
                misc.insert(at, f"Entity={_entity_cell(marks[position])}")
            nodes.append(node._replace(misc=misc, declared=_WRITTEN_FIELDS))
            others = lines[node.line].rpartition("\t")[0]
            lines[node.line] = f"{others}\t{'|'.join(misc) or '_'}"
        if any(len(mention.parts) > 1 for mention in mentions):
            self._check_parts(nodes, mentions)
        if add_name:
            yield f"# newdoc id = {self.name}"
        elif _NEWDOC.match(lines[self.line]):
            yield lines[self.line]
        yield f"# global.Entity = {'-'.join(_WRITTEN_FIELDS)}"
        yield from (t for t in lines.values() if not (_NEWDOC.match(t) or _DECLARATION.match(t)))

    def _completed(self, predictions: list[Prediction]) -> Iterator[Mention]:
        """Give each prediction the parts and the head that the source has for that mention."""
        tokens, mentions = self.read()
        mentions = in_text_order(mentions)
        known: dict[Span, list[tuple[str, Mention]]] = defaultdict(list)
        for text, mention in zip(self.texts(tokens, mentions), mentions, strict=True):
            known[mention.span].append((text, mention))
        for start, end, entity, wanted in predictions:
            mention = Mention([(start, end)], entity)
            if alike := known[start, end]:
                # A discontinuous mention can start and end where another one does.
                at = next((k for k, (text, _) in enumerate(alike) if text == wanted), 0)
                mention = alike.pop(at)[1]
            yield Mention(mention.parts, entity, head=mention.head or self._head(mention.parts))

    def _head(self, parts: Sequence[Span]) -> str:
        """Count from 1 to the first word whose parent is outside the mention."""
        nodes = [node for start, end in parts for node in self.nodes[start:end]]
        inside = {(node.token.sentence, node.id) for node in nodes}
        heads = (
            k
            for k, node in enumerate(nodes, start=1)
            if not node.token.is_empty_node and (node.token.sentence, node.parent) not in inside
        )
        return str(next(heads, 1))

    def _check_parts(self, nodes: list[_Node], mentions: list[Mention]) -> None:
        """Refuse brackets whose parts a reader would put together in another way."""
        written = ConlluDocument(self.path, self.line, self.name, 1)
        written.nodes = nodes
        found = {tuple(mention.parts) for mention in written.read()[1]}
        for start, end in (m.span for m in mentions if tuple(m.parts) not in found):
            raise ValueError(
                f"Brackets cannot express the mention from {start} to {end} of {self.name!r}: its "
                "parts alternate with those of another mention of its cluster. Give it the label "
                "-1."
            )


def _entity_cells(misc: list[str]) -> list[str]:
    return [item.removeprefix("Entity=") for item in misc if item.startswith("Entity=")]


def _is_stray(item: str) -> bool:
    return "=" not in item and bool(_split_brackets(item))


def _spans(mention: Mention) -> Iterator[_LabelledSpan]:
    for k, (start, end) in enumerate(mention.parts, start=1):
        part = f"[{k}/{len(mention.parts)}]" if len(mention.parts) > 1 else ""
        name = f"e{mention.entity + 1}{part}"
        yield _LabelledSpan(start, end, mention.entity, f"{name}--{mention.head}", name)


def _entity_cell(marks: list[str]) -> str:
    """Join a token's brackets. If none stays open, CorefUD has those of one word first."""
    if all(mark.endswith(")") for mark in marks):
        marks = sorted(marks, key=lambda mark: not mark.startswith("("))
    return "".join(marks)


def _sentences(lines: Iterable[Line]) -> Iterator[list[Line]]:
    """Yield the lines of each sentence, with the comments before it."""
    sentence: list[Line] = []
    for is_blank, block in groupby(lines, key=lambda line: not line[1].strip()):
        if not is_blank:
            sentence += ((number, text.strip()) for number, text in block)
            if not sentence[-1][1].startswith("#"):
                yield sentence
                sentence = []
    if sentence:
        yield sentence


def _nodes(
    path: PathLike, lines: list[Line], sentence: int, declared: list[str] | None
) -> Iterator[_Node]:
    """Yield the words and the empty nodes of a sentence."""
    speaker, n_words = None, 0
    for number, text in lines:
        if text.startswith("#"):
            if n_words and _OWN_COMMENT.match(text):
                raise line_error(path, number, "a blank line must end the sentence before this")
            if found := _SPEAKER.match(text):
                speaker = found[1].strip() or None
            continue
        fields = text.split("\t")
        if len(fields) != 10:
            cause = f"CoNLL-U has 10 columns with tabs between them, and this has {len(fields)}"
            raise line_error(path, number, cause)
        found = _ID.fullmatch(fields[0])
        if not found or int(found[1]) != n_words + (found[2] != "."):
            raise line_error(
                path,
                number,
                f"expected word {n_words + 1} of the sentence, and found the id "
                f"{fields[0][:60]!r}. Is a line lost, or a blank line misplaced? Restore the file",
            )
        misc = [item.strip() for item in fields[9].split("|")]
        if "ClusterId" in fields[9] and "MentionSpan" in fields[9]:
            raise line_error(path, number, "this is CorefUD 0.x. Use release 1.0 or later")
        if any(a.startswith("Entity=") and _is_stray(b) for a, b in pairwise(misc)):
            raise line_error(path, number, "no '|' may stand between the brackets of Entity=")
        if found[2] != "-":
            n_words += not found[2]
            token = Token(fields[1], sentence, speaker, found[2] == ".")
            yield _Node(number, token, fields[0], fields[6], misc, declared)
        elif _entity_cells(misc):
            raise line_error(path, number, "Entity= belongs on the words of a multiword token")


def conllu_documents(
    path: PathLike, lines: Iterable[Line], needs_mentions: bool
) -> Iterator[CorefDocument]:
    """Yield the documents of a file. With `needs_mentions`, refuse a plain treebank."""
    document, declared = None, None
    ordinal, is_annotated = 0, False
    for sentence in _sentences(lines):
        starts = [(n, found[1] or "") for n, text in sentence if (found := _NEWDOC.match(text))]
        if starts or document is None:
            if document is not None:
                yield document
            ordinal += 1
            line, name = starts[-1] if starts else (sentence[0][0], "")
            document = ConlluDocument(path, line, name.strip(), ordinal)
        for _, text in sentence:
            if found := _DECLARATION.match(text):
                declared = [_SYNONYMS.get(name, name) for name in found[1].strip().split("-")]
        count = document.nodes[-1].token.sentence + 1 if document.nodes else 0
        nodes = list(_nodes(path, sentence, count, declared))
        if not nodes and any(_OWN_COMMENT.match(text) for _, text in sentence):
            raise line_error(path, sentence[-1][0], "the file is cut off: no word follows this")
        is_annotated = is_annotated or bool(declared) or any(_entity_cells(n.misc) for n in nodes)
        document.nodes += nodes
        document.lines.update([*sentence, (sentence[-1][0] + 1, "")])
    if document is not None:
        if needs_mentions and not is_annotated:
            cause = "this CoNLL-U file has no coreference: no Entity= and no '# global.Entity'"
            raise line_error(path, 1, cause)
        yield document
