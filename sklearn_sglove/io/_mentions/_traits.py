"""What a candidate mention means, by lists of words, and what it does in its sentence."""

from collections import Counter
from functools import cache
from importlib.resources import files
from itertools import islice
from typing import Any, NamedTuple

from sklearn_sglove.io._mentions._spans import MAX_WORDS, Phrase

_PRONOUNS = {
    word: (pronoun, number)
    for pronoun, number, words in [
        ("I", "one", "i me my mine myself"),
        ("you", None, "you your yours yourself yourselves"),
        ("we", "many", "we us 's ’s our ours ourselves"),
        ("he", "one", "he him his himself"),
        ("she", "one", "she her hers herself"),
        ("it", "one", "it its itself"),
        ("they", "many", "they them 'em em their theirs themselves"),
    ]
    for word in words.split()
}
_GENDERS = {
    **dict.fromkeys(["he", "mr", "sir", "lord", "king", "prince", "uncle"], "male"),
    **dict.fromkeys(["she", "mrs", "ms", "miss", "lady", "queen", "princess", "aunt"], "female"),
}
# WordNet's class for each of spaCy's types of name.
_NAME_CLASSES = {
    **{"PERSON": "person", "NORP": "person", "ORG": "group", "EVENT": "event"},
    **{"GPE": "location", "LOC": "location", "FAC": "artifact", "PRODUCT": "artifact"},
    **{"DATE": "time", "TIME": "time", "WORK_OF_ART": "communication", "LAW": "communication"},
}
_MODIFIERS = {"amod", "compound", "nummod", "nmod"}
_SUBJECTS = {"nsubj", "nsubjpass"}
_COMPLEMENTS = "xcomp", "ccomp", "advcl", "attr", "acomp", "dobj"
# Counts stop here, so that a book has no value that the short texts of training lacked.
_MAX_COUNT = 8


class Meaning(NamedTuple):
    """What a mention's own words say. None means that they do not tell."""

    entity_type: str | None
    kind: str
    lemma: str
    first_word: str | None
    modifiers: str | None
    word_class: str | None
    animacy: str | None
    gender: str | None
    number: str | None
    person: str
    pronoun: str | None
    singular_pronoun: str | None
    voice: str | None
    first_name: str | None
    surname: str | None
    n_earlier: int


class Syntax(NamedTuple):
    """Where a mention stands. `clause` and the subjects are the positions of tokens."""

    tag: str
    role: str
    tail: str | None
    depth: int
    parent: str
    complement: str | None
    verb: str
    verb_role: str
    clause: int
    subject: int | None
    outer_subject: int | None


@cache
def _word_classes() -> dict[str, str]:
    """Return the class of common nouns, and the gender of first names, which have a capital."""
    lines = (files(__package__) / "word_classes.txt").read_text(encoding="utf-8").splitlines()
    return {word: name for name, *words in map(str.split, lines) for word in words}


class Vocabulary:
    """Reads the mentions of one text in order, and remembers what they said of each word."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._genders: dict[str, str | None] = {}
        self._acronyms: dict[str, str] = {}

    def meaning_of(self, phrase: Phrase, is_quoted: bool) -> Meaning:
        head = phrase.head
        before = head.doc[phrase.start : head.i]
        kind, lemma = "noun", head.lemma_.lower() or head.lower_
        number: str | None = "many" if head.tag_ in ("NNS", "NNPS") else "one"
        word_class, gender, first_name, surname = _word_classes().get(lemma), None, None, None
        if phrase.is_list:
            kind, lemma, number = "list", f"{lemma}+", "many"
        elif head.lower_ in _PRONOUNS and head.tag_.startswith("PRP"):
            kind, (lemma, number) = "pronoun", _PRONOUNS[head.lower_]
            word_class, gender = None if lemma in ("it", "they") else "person", _GENDERS.get(lemma)
        elif head.tag_.startswith("NNP"):
            name = [t for t in before if t.dep_ == "compound" and t.tag_.startswith("NNP")] + [head]
            kind, lemma, first_name = "name", self._main_word(phrase), name[0].lower_
            word_class = _NAME_CLASSES.get(head.ent_type_, word_class)
            surname = lemma if len(name) > 1 and head.ent_type_ == "PERSON" else None
            # The recogniser often takes a lone first name for a place or a firm.
            if word_class in ("person", None) or len(name) == 1:
                gender = self._genders[lemma] = _gender_of(name) or self._genders.get(lemma)
        pronoun = lemma if kind == "pronoun" else None
        voice = lemma if pronoun in ("I", "we") else "other"
        self._counts[lemma] += 1
        return Meaning(
            entity_type=head.ent_type_ or None,
            kind=kind,
            lemma=lemma,
            first_word=_article(before[0]) if before else None,
            modifiers=" ".join(t.lower_ for t in before if t.dep_ in _MODIFIERS) or None,
            word_class=word_class,
            animacy="thing" if pronoun == "it" else _animacy("person" if gender else word_class),
            gender=gender,
            number=number,
            person=lemma if pronoun in ("I", "you", "we") else "third",
            pronoun=pronoun,
            singular_pronoun=pronoun if pronoun in ("he", "she", "it") else None,
            # "I" in a quotation may be anyone, and a list may include the writer.
            voice=None if is_quoted or phrase.is_list else voice,
            first_name=first_name,
            surname=surname,
            n_earlier=min(self._counts[lemma] - 1, _MAX_COUNT),
        )

    def _main_word(self, phrase: Phrase) -> str:
        """Return a name's main word, or for an acronym that of the name that it stands for."""
        head = phrase.head
        if head.is_upper:
            return self._acronyms.get(head.text.replace(".", ""), head.lower_)
        words = head.doc[phrase.start : phrase.end]
        initials = "".join(word.text[0] for word in words if word.is_title and not word.is_stop)
        if len(initials) > 1:
            self._acronyms[initials] = head.lower_
        return head.lower_


def _gender_of(name: list[Any]) -> str | None:
    """Return the gender of the first title or first name that has one."""
    hints = (_GENDERS.get(t.lower_.rstrip(".")) or _word_classes().get(t.text) for t in name)
    return next((hint for hint in hints if hint in ("male", "female")), None)


def _article(token: Any) -> str:
    return token.lower_ if token.tag_ in ("DT", "PDT", "PRP$") else token.tag_


def _animacy(word_class: str | None) -> str | None:
    if word_class in (None, "group", "animal"):
        return None
    return "person" if word_class == "person" else "thing"


class Clauses:
    """Reads the mentions of one sentence, and looks at each word's children only once.

    The parser may hang all the lines of a long list from one word.
    """

    def __init__(self) -> None:
        self._complement, self._own_subject = cache(_complement), cache(_own_subject)

    def syntax_of(self, phrase: Phrase) -> Syntax:
        head = phrase.head
        path = [head, *islice(head.ancestors, MAX_WORDS)]
        # A member of a list has the role of the list.
        first = next((token for token in path if token.dep_ != "conj"), head)
        verbs = (k for k, token in enumerate(path) if token.tag_[:2] in ("VB", "MD"))
        at = next(verbs, len(path) - 1)
        verb, parent = path[at], first.head
        # In reported speech, the outer subject is the speaker.
        inner = next((k for k in range(at, len(path)) if path[k].dep_ == "ccomp"), at)
        return Syntax(
            tag=head.tag_,
            role=first.dep_,
            tail=next((t.dep_ for t in head.rights if t.i < phrase.end and not t.is_punct), None),
            depth=min(len(path) - 1, _MAX_COUNT),
            parent=parent.lemma_.lower() or parent.lower_,
            complement=self._complement(parent) if first.dep_ in _SUBJECTS else None,
            verb=verb.lemma_.lower() or verb.lower_,
            verb_role=verb.dep_,
            clause=verb.i,
            subject=self._subject(path[at:], first),
            outer_subject=self._subject(path[inner + 1 :], first),
        )

    def _subject(self, verbs: list[Any], mention: Any) -> int | None:
        """Return the position of the first verb's subject, which it may share with those above."""
        for verb in verbs:
            if (subject := self._own_subject(verb)) is not None:
                return None if subject == mention.i else subject
            if verb.dep_ not in ("conj", "xcomp", "advcl"):
                break
        return None


def _complement(verb: Any) -> str | None:
    roles = {child.dep_ for child in verb.rights}
    return next((role for role in _COMPLEMENTS if role in roles), None)


def _own_subject(verb: Any) -> int | None:
    return next((child.i for child in verb.children if child.dep_ in _SUBJECTS), None)
