"""`mention_features`: how mentions are encoded, stored and compared for coreference."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from sklearn_sglove._runtime import kernel
from sklearn_sglove._storage import Array, stored
from sklearn_sglove._tables import MISSING, Key, KeyCache, Table, keys, numbers, texts_of
from sklearn_sglove.pairs._base import COLUMN, FEATURE_FIELDS, Output, PairFeature, resolve_column
from sklearn_sglove.pairs._item_antecedent import Item
from sklearn_sglove.pairs._mentions._english import (
    AFTER,
    BEFORE,
    CASES,
    FORMS,
    GENDERS,
    PRONOUNS,
    parse_mention,
    role_after,
    role_before,
)
from sklearn_sglove.pairs._similarity import Similarity
from sklearn_sglove.pairs._stores import ArrayStore, Encoding, NewRows, Store, blanked

_MAX_WORDS = 6
_NAME_KINDS = {"prop", "propn", "proper", "nam", "name"}
_RECORD = np.dtype(
    [
        *((name, np.int64) for name in ("text", "head", "title", "first_name", "type")),
        ("words", np.int64, _MAX_WORDS),
        *((name, np.float64) for name in ("sentence", "start", "end", "quote")),
        *((name, np.int8) for name in ("form", "gender", "case", "length", "before", "after")),
        # `MentionStore` fills in the rest.
        ("nested", np.int8),
        ("position", np.int64),
        ("reach", np.float64),
        ("last_quote", np.float64),
        ("turn", np.int64),
        ("forms", np.int64, len(FORMS)),
        ("genders", np.int64, len(GENDERS)),
    ],
    align=True,
)
_TOTALS = "position", "reach", "last_quote", "turn", "forms", "genders"
_OPTIONAL = "sentence", "start", "end", "entity_type", "kind", "quote", "before", "after"
_I, _YOU, _WE, _NAME = (FORMS.index(form) for form in ("I", "you", "we", "name"))
_PLURAL = GENDERS.index("plural")

_Side = Callable[[str], np.ndarray]
_Outputs = Iterator[tuple[str, np.ndarray]]


def mention_features(
    text: Key = "text",
    *,
    sentence: Key | None = None,
    start: Key | None = None,
    end: Key | None = None,
    entity_type: Key | None = None,
    kind: Key | None = None,
    quote: Key | None = None,
    before: Key | None = None,
    after: Key | None = None,
    transformer: Any = None,
) -> list[tuple[str, PairFeature]]:
    """Return pair features for coreference, given the columns of a table of English mentions.

    A mention is a phrase that refers to something, such as a name or a pronoun, and mentions of the
    same thing form a cluster. Only the text is needed. Its head word, gender, number, person and
    title come from short word lists and rules. Each further column adds features. Rows must be in
    text order, with a mention before those that it contains. A row's features depend on that row
    and earlier ones alone. They work best with ``hidden_units``.

    Parameters
    ----------
    text : str or int, default="text"
        The column of the mention's words.
    sentence : str or int, default=None
        The column of the sentence's number.
    start, end : str or int, default=None
        The columns of the position in the document of the first token, and of the one past the
        last. They give distance and nesting. Pass both or neither.
    entity_type : str or int, default=None
        The column of a category, such as person or place.
    kind : str or int, default=None
        The column that marks proper names, as "PROP", "PROPN", "proper", "NAM" or "name" in any
        case. Any other value means that the mention is not a name. Without a value, a capital
        letter decides.
    quote : str or int, default=None
        The column of a number that differs from one quotation to the next, and is missing outside
        quotations.
    before, after : str or int, default=None
        The columns of the text just before and after the mention in its sentence. One word of
        each is read, which tells subjects, speakers and appositions.
    transformer : transformer, default=None
        Turns texts into vectors, whose `Similarity` is added.

    Returns
    -------
    features : list of (str, pair feature)
        For the `pair_features` of `~sklearn_sglove.linking.LeftLinkClusterer`. You can add to it.

    Examples
    --------
    >>> from sklearn_sglove import pairs
    >>> from sklearn_sglove.linking import LeftLinkClusterer
    >>> rows = [{"text": text} for text in ["Mr. Gray", "Miss Hale", "he", "she", "his", "Hale"]]
    >>> model = LeftLinkClusterer(pair_features=pairs.mention_features(), random_state=0)
    >>> model = model.fit(rows, [0, 1, 0, 1, 0, 1])
    >>> model.cluster([{"text": text} for text in ["Mr. Shaw", "Mrs. Lee", "he", "she"]])
    array([0, 1, 0, 1])
    """
    if (start is None) != (end is None):
        raise ValueError("mention_features needs both `start` and `end`, or neither.")
    mentions = Mentions(text, sentence, start, end, entity_type, kind, quote, before, after)
    features: list[tuple[str, PairFeature]] = [("mention", mentions)]
    if entity_type is not None:
        features.append(("entity_type", Item(entity_type, max_categories=8)))
    if transformer is not None:
        features.append(("vectors", Similarity(text, transformer)))
    return features


@stored("Mentions")
class Mentions(PairFeature):
    """Compares two mentions. See `mention_features` for the parameters."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "text": COLUMN,
        **{role: [*COLUMN, None] for role in _OPTIONAL},
    }
    _fields: ClassVar = {**FEATURE_FIELDS, "columns_": dict}

    def __init__(
        self,
        text: Key = "text",
        sentence: Key | None = None,
        start: Key | None = None,
        end: Key | None = None,
        entity_type: Key | None = None,
        kind: Key | None = None,
        quote: Key | None = None,
        before: Key | None = None,
        after: Key | None = None,
    ) -> None:
        self.text = text
        self.sentence = sentence
        self.start = start
        self.end = end
        self.entity_type = entity_type
        self.kind = kind
        self.quote = quote
        self.before = before
        self.after = after

    def _fit(self, table: Table) -> None:
        given = {role: key for role, key in self.get_params().items() if key is not None}
        self.columns_ = {role: resolve_column(table, key) for role, key in given.items()}

    def _outputs(self) -> list[Output]:
        nothing = np.empty(0, dtype=np.int64)
        outputs = self._compare(np.zeros(2, _RECORD), nothing, nothing)
        return [Output(name) for name, _ in outputs]

    def _encode(self, table: Table) -> list[Encoding]:
        return [_encode_mentions(table, self.columns_)]

    def _new_stores(self) -> list[Store]:
        return [MentionStore()]

    def _compute(
        self, stores: Sequence[Any], items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
    ) -> None:
        outputs = self._compare(stores[0].values, items, antecedents)
        for row, (_, values) in zip(out, outputs, strict=True):
            row[:] = values

    def _compare(self, records: np.ndarray, items: np.ndarray, antecedents: np.ndarray) -> _Outputs:
        a, b = _side(records, items), _side(records, antecedents)
        yield from _each_side(a, b, "form", FORMS)
        yield from _each_side(a, b, "gender", GENDERS, first=1)
        yield from _each_side(a, b, "case", CASES, first=1)
        for name, side in ("item", a), ("antecedent", b):
            yield f"{name}(length)", _log(side("length") - 1)
        shared = np.empty((5, len(items)), dtype=np.int8)
        _compare_words(records["words"], items, antecedents, shared)
        yield from _wording(a, b, shared)
        yield from _agreement(a, b)
        yield from _competitors(a, b, records, items, antecedents)
        if "entity_type" in self.columns_:
            yield "other_type", _differ(a, b, "type")
        if "sentence" in self.columns_:
            yield from _sentences(a, b)
        if "start" in self.columns_:
            yield from _spans(a, b)
        if "quote" in self.columns_:
            yield from _quotations(a, b)
        for role, levels in ("before", BEFORE), ("after", AFTER):
            if role in self.columns_:
                yield from _each_side(a, b, role, levels, first=1)
        if {"quote", "before", "after"} <= self.columns_.keys():
            yield from _speakers(a, b)


def _encode_mentions(table: Table, columns: dict[str, Key]) -> np.ndarray:
    """Return a record for each row, from that row alone."""

    def texts(role: str) -> list[str]:
        return texts_of(table, columns[role]) if role in columns else [""] * len(table)

    records, cache = np.zeros(len(table), _RECORD), KeyCache()
    mentions = list(zip(texts("text"), texts("kind"), strict=True))
    known = {
        (text, kind): parse_mention(text, kind.lower() in _NAME_KINDS if kind else None)
        for text, kind in set(mentions)
    }
    parses = [known[mention] for mention in mentions]
    for name in "text", "head", "title", "first_name":
        records[name] = cache.keys_of([getattr(parse, name) for parse in parses])
    for name in "form", "gender", "case", "length":
        records[name] = [min(getattr(parse, name), 127) for parse in parses]
    records["words"] = MISSING
    for words, parse in zip(records["words"], parses, strict=True):
        words[: len(parse.words)] = cache.keys_of(parse.words[:_MAX_WORDS])
    records["before"] = list(map(role_before, texts("before")))
    records["after"] = list(map(role_after, texts("after")))
    records["type"] = keys(table, columns["entity_type"]) if "entity_type" in columns else MISSING
    for name in "sentence", "start", "end", "quote":
        records[name] = numbers(table, columns[name]) if name in columns else np.nan
    return records


class MentionStore(ArrayStore):
    """Keeps records, each with running totals that go on from the record before it.

    These are its `position`; the furthest end so far (`reach`), which tells whether the next is
    `nested`; the `turn`, which counts quotations; and the counts of `forms` and `genders`.
    """

    def __init__(self) -> None:
        super().__init__(_RECORD)

    def extended(self, encoded: Any, new: NewRows) -> Self:
        rows, at = encoded[new.part].copy(), len(self.values)
        last = self.values[at - 1] if at else np.zeros(1, _RECORD)[0]
        reach, quote = (last["reach"], last["last_quote"]) if at else (np.nan, np.nan)

        def total(steps: np.ndarray) -> np.ndarray:
            return steps if new.detached else steps.cumsum(axis=0)

        rows["position"] = new.position - 1 + total(np.ones(len(rows), np.int64))
        for name, counts in ("form", "forms"), ("gender", "genders"):
            rows[counts] = last[counts] + total(rows[name][:, None] == np.arange(len(last[counts])))
        reaches = np.fmax.accumulate(np.append(reach, rows["end"]))
        rows["nested"] = rows["end"] <= (reach if new.detached else reaches[:-1])
        rows["reach"] = reaches[1:]
        quotes, quoted = np.append(quote, rows["quote"]), ~np.isnan(rows["quote"])
        quotes = quotes[np.maximum.accumulate(np.append(0, quoted) * np.arange(len(quotes)))]
        opens = quoted & (rows["quote"] != (quote if new.detached else quotes[:-1]))
        rows["turn"], rows["last_quote"] = last["turn"] + total(opens), quotes[1:]
        return self._with(_values=self._values.extended(rows))

    def to_state(self) -> dict[str, Any]:
        # The running totals go on from the last record, so a removed one keeps those.
        return {
            name: self.values[name]
            if name in _TOTALS
            else blanked(self.values[name], self.removed, 0)
            for name in _RECORD.names or ()
        }

    def from_state(self, state: dict[str, Any], n_rows: int) -> Self:
        fields = {
            name: Array(_RECORD[name].base, n_rows, *_RECORD[name].shape).check(state[name], name)
            for name in _RECORD.names or ()
        }
        records = np.zeros(n_rows, _RECORD)
        for name, values in fields.items():
            records[name] = values
        return super().from_state({"values": records}, n_rows)


def _side(records: np.ndarray, rows: np.ndarray) -> _Side:
    """Return a function that gathers a field of these rows, once."""
    gathered: dict[str, np.ndarray] = {}

    def field(name: str) -> np.ndarray:
        if name not in gathered:
            gathered[name] = records[name][rows]
        return gathered[name]

    return field


@kernel
def _compare_words(
    words: np.ndarray, items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
) -> None:
    """Write the number of shared words, each side's number, and whether each's head is shared.

    A row of `words` starts with the head, and is padded with `MISSING`.
    """
    out[:] = 0
    for pair in range(len(items)):
        item, antecedent = items[pair], antecedents[pair]
        for i in range(words.shape[1]):
            out[2, pair] += words[antecedent, i] != MISSING
            if words[item, i] == MISSING:
                continue
            out[1, pair] += 1
            for j in range(words.shape[1]):
                if words[item, i] == words[antecedent, j]:
                    out[0, pair] += 1
                    out[3, pair] += i == 0
                    out[4, pair] += j == 0


def _log(distance: np.ndarray) -> np.ndarray:
    """Return a distance on a scale of about 1, and 0 for a missing one."""
    return np.log1p(np.fmin(np.fmax(distance, 0), 1e6).astype(np.float32)) * np.float32(0.4)


def _same(a: _Side, b: _Side, field: str) -> np.ndarray:
    return (a(field) == b(field)) & (a(field) != MISSING)


def _differ(a: _Side, b: _Side, field: str) -> np.ndarray:
    return (a(field) != b(field)) & (a(field) != MISSING) & (b(field) != MISSING)


def _each_side(a: _Side, b: _Side, field: str, levels: Sequence[str], first: int = 0) -> _Outputs:
    for name, side in ("item", a), ("antecedent", b):
        for code in range(first, len(levels)):
            yield f"{name}({field}={levels[code]})", side(field) == code


def _wording(a: _Side, b: _Side, shared: np.ndarray) -> _Outputs:
    phrases = (a("form") >= len(PRONOUNS)) & (b("form") >= len(PRONOUNS))
    names = (a("form") == _NAME) & (b("form") == _NAME)
    text, head, overlap = _same(a, b, "text"), _same(a, b, "head"), phrases & (shared[0] > 0)
    yield "same_name", text & names
    yield "same_phrase", text & phrases & ~names
    yield "same_name_head", head & names
    yield "same_phrase_head", head & phrases & ~names
    yield "names_share_a_word", overlap & names
    yield "shared_words", overlap * shared[0].astype(np.float32) / np.maximum(shared[1], 1)
    yield "no_new_word", overlap & (shared[0] == shared[1])
    yield "no_word_lost", overlap & (shared[0] == shared[2])
    yield "head_in_antecedent", overlap & (shared[3] > 0)
    yield "head_in_item", overlap & (shared[4] > 0)
    yield "unrelated_names", names & ~overlap
    yield "unrelated_phrases", phrases & ~overlap
    yield "other_title", names & _differ(a, b, "title")
    yield "other_modifier", overlap & _differ(a, b, "first_name")


def _agreement(a: _Side, b: _Side) -> _Outputs:
    known = (a("gender") > 0) & (b("gender") > 0)
    same_pronoun = (a("form") == b("form")) & (a("form") < len(PRONOUNS))
    yield "same_gender", known & (a("gender") == b("gender"))
    yield "other_gender", known & (a("gender") != b("gender"))
    yield "other_number", (a("gender") == _PLURAL) != (b("gender") == _PLURAL)
    yield "same_pronoun", same_pronoun
    yield "both_I", same_pronoun & (a("form") == _I)
    yield "other_person", (a("form") <= _WE) != (b("form") <= _WE)


def _competitors(
    a: _Side, b: _Side, records: np.ndarray, items: np.ndarray, antecedents: np.ndarray
) -> _Outputs:
    """Count the mentions between the two, which compete with the antecedent."""

    def between(counts: str, code: Any, own: np.ndarray) -> np.ndarray:
        totals = records[counts]
        return totals[items, code] - totals[antecedents, code] - (own == code)

    gap = a("position") - b("position") - 1
    yield "mentions_between", _log(gap)
    yield "mentions_between*pronoun", _log(gap) * (a("form") < len(PRONOUNS))
    yield "previous_mention", gap == 0
    yield "names_between", _log(between("forms", _NAME, a("form")))
    yield "same_gender_between", _log(between("genders", a("gender"), a("gender")))
    yield "item_form_between", _log(between("forms", a("form"), a("form")))
    yield "antecedent_form_between", _log(between("forms", b("form"), a("form")))


def _sentences(a: _Side, b: _Side) -> _Outputs:
    gap = a("sentence") - b("sentence")
    yield "same_sentence", gap == 0
    yield "previous_sentence", gap == 1
    yield "sentences_between", _log(gap)


def _spans(a: _Side, b: _Side) -> _Outputs:
    gap = a("start") - b("end")
    yield "tokens_between", _log(gap)
    yield "adjacent", (gap >= 0) & (gap <= 1)
    yield "near", (gap > 1) & (gap <= 4)
    yield "inside_antecedent", (gap < 0) & (a("end") <= b("end"))
    yield "item(nested)", a("nested")
    yield "antecedent(nested)", b("nested")


def _quotations(a: _Side, b: _Side) -> _Outputs:
    item, antecedent = ~np.isnan(a("quote")), ~np.isnan(b("quote"))
    both, turns = item & antecedent, a("turn") - b("turn")
    speakers = (a("form") <= _YOU) & (b("form") <= _YOU)
    yield "only_item_quoted", item & ~antecedent
    yield "only_antecedent_quoted", antecedent & ~item
    yield "both_quoted", both
    for count in range(3):
        yield f"quotations_between={count}", (item | antecedent) & (turns == count)
    yield "quotations_between", _log(turns)
    # Where two people take turns, "I" and "you" swap at each turn.
    fits = (a("form") == b("form")) == (turns & 1 == 0)
    yield "fits_turn_taking", both & speakers & fits & (turns < 5)
    yield "breaks_turn_taking", both & speakers & ~fits & (turns < 5)
    yield "narrator", ~item & ~antecedent & (a("form") == _I) & (b("form") == _I)


def _speakers(a: _Side, b: _Side) -> _Outputs:
    """Tie "I" and "you" to the subjects of verbs of speech, and to those who are called by name."""

    def roles(side: _Side) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        quoted, form = ~np.isnan(side("quote")), side("form")
        before, after = side("before"), side("after")
        speaks = (before == BEFORE.index("speech")) | (after == AFTER.index("speech"))
        opens = (before == BEFORE.index("comma")) | (before == BEFORE.index("quote"))
        closes = (after == AFTER.index("comma")) | (after == AFTER.index("stop"))
        called = quoted & opens & closes & (form >= len(PRONOUNS))
        return speaks & ~quoted, quoted & (form == _I), quoted & (form == _YOU), called

    turns = a("turn") - b("turn")
    (a_speaks, a_I, a_you, a_called), (b_speaks, b_I, b_you, b_called) = roles(a), roles(b)
    # A verb of speech mostly follows its quotation's start, and so has that quotation's turn.
    a_talks, a_hears = a_speaks | a_I, a_you | a_called
    b_talks, b_hears = b_speaks | b_I, b_you | b_called
    alike = (a_talks & b_talks) | (a_hears & b_hears)
    opposite = (a_talks & b_hears) | (a_hears & b_talks)
    for count in range(3):
        yield f"same_role*quotations_between={count}", alike & (turns == count)
        yield f"other_role*quotations_between={count}", opposite & (turns == count)
    yield "item(called)", a_called
    yield "antecedent(called)", b_called
