"""What the words of an English mention, and those beside it, say about it."""

import re
from typing import NamedTuple


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


PRONOUNS = {
    "I": _words("i me my mine myself"),
    "you": _words("you your yours yourself yourselves thou thee thy thine thyself ye yer"),
    "we": _words("we us our ours ourselves"),
    "he": _words("he him his himself"),
    "she": _words("she her hers herself"),
    "they": _words("they them their theirs themselves em"),
    "it": _words("it its itself there here"),
}
FORMS = (*PRONOUNS, "name", "the", "a", "possessed", "this", "bare")
GENDERS = ("unknown", "male", "female", "plural")
CASES = ("none", "subject", "possessive", "reflexive")
BEFORE = ("other", "start", "speech", "comma", "be", "preposition", "conjunction", "quote")
AFTER = ("other", "stop", "speech", "comma", "verb", "possessive")

_FORM_OF = {word: form for form, words in PRONOUNS.items() for word in words}
_POSSESSIVES = _words("my your thy our his her their its")
_SUBJECTS = _words("i we he she they thou")
_THIS = _words("this that these those")
_INDEFINITE = _words("a an some any no every each another one two three many few several all such")
_MALE_TITLES = _words("mr sir lord master monsieur herr don captain colonel major general dr")
_FEMALE_TITLES = _words("mrs miss ms lady madam madame mademoiselle dame frau")
_TITLES = _MALE_TITLES | _FEMALE_TITLES
_MALE = _MALE_TITLES | _words(
    """man boy gentleman father papa pa dad son brother husband uncle nephew grandfather grandson
    king prince duke earl count baron squire lad fellow chap bachelor widower priest monk rector
    vicar parson emperor landlord butler soldier sailor doctor john james william george charles
    henry thomas tom edward richard robert joseph joe jack jim peter paul david arthur frank harry
    philip stephen samuel sam walter dick ned bill ben michael anthony matthew daniel andrew"""
)
_FEMALE = _FEMALE_TITLES | _words(
    """woman girl mother mamma mama ma daughter sister wife aunt niece grandmother granddaughter
    queen princess duchess countess baroness maid maiden mistress widow lass nun governess nurse
    landlady hostess housekeeper bride ma'am mary elizabeth jane anne ann margaret catherine alice
    emily lucy susan helen ellen charlotte harriet sarah kate edith ruth dorothy fanny amy meg beth
    caroline eleanor isabel rachel esther agnes grace rose nancy betty sally polly molly maggie"""
)
_PLURAL = _words("men women children people folk gentlemen both two three many few several all")
_PREPOSITIONS = _words(
    """of in on at to with from for by into upon about near under over without among between
    through like after before behind towards toward"""
)
_CLAUSES = _words("who whom whose which that where when , -- ( ;")
_STOP = _words("the a an and or 's ' , . -- of") | _POSSESSIVES | _THIS
_SPEECH = _words(
    """said says say asked cried replied answered exclaimed returned added continued observed
    remarked whispered muttered murmured repeated inquired demanded shouted called began
    interrupted declared retorted resumed protested explained responded thought"""
)
_BE = _words("is was are were am be been being as became become 's 'm 're")
_VERBS = _BE | _words("had has have did do would could should might will must can went came took")
_CONJUNCTIONS = _words("and but that when if while for though because which then so ; --")
_QUOTES = _words("\" ' \u201c \u201d \u2018 \u2019")
_TOKEN = re.compile(r"ma'am|'(?:s|m|re)\b|[^\W_]+(?:-[^\W_]+)*|--|[^\w\s]")


class Parse(NamedTuple):
    """A mention's lower-case words, and its indices into `FORMS`, `GENDERS` and `CASES`."""

    text: str
    head: str
    title: str
    first_name: str
    words: list[str]
    form: int
    gender: int
    case: int
    length: int


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(re.sub(r"\u2019(?=\w)", "'", text))


def parse_mention(text: str, is_name: bool | None) -> Parse:
    """Describe a mention. If `is_name` is None, a capital on the head word decides."""
    cased = [token for token in _tokens(text) if token != "." and token not in _QUOTES] or [""]
    lower = [token.lower() for token in cased]
    stop = next(
        (k for k in range(1, len(lower)) if _ends_phrase(lower[k], lower[k - 1], k)), len(lower)
    )
    stop -= stop > 1 and lower[stop - 1] == "'s"
    phrase, head = lower[:stop], lower[stop - 1]
    owned = "'s" in phrase
    own = phrase[phrase.index("'s") + 1 :] if owned else phrase
    is_name = cased[stop - 1][:1].isupper() if is_name is None else is_name
    form = _form(phrase, is_name, owned)
    case = "none"
    if form in PRONOUNS:
        case = "subject" if head in _SUBJECTS else "possessive" if head in _POSSESSIVES else case
        case = "reflexive" if head.endswith(("self", "selves")) else case
    names = [word for word in own if word not in _TITLES and word not in _STOP]
    return Parse(
        " ".join(lower),
        head,
        next((word for word in own if word in _TITLES), ""),
        names[0] if len(names) > 1 else "",
        list(dict.fromkeys(word for word in [head, *lower] if word and word not in _STOP)),
        FORMS.index(form),
        GENDERS.index(_gender(own or phrase, form)),
        CASES.index(case),
        len(lower),
    )


def _ends_phrase(word: str, previous: str, index: int) -> bool:
    """Return whether the words from this one on only modify the head before it."""
    if word == ",":
        # Early commas mostly part adjectives, as in "a tall, thin man".
        return index > 2 or previous in _MALE or previous in _FEMALE
    is_participle = index > 1 and word.endswith(("ing", "ed")) and previous in _MALE | _FEMALE
    return word in _PREPOSITIONS or word in _CLAUSES or is_participle


def _form(phrase: list[str], is_name: bool, owned: bool) -> str:
    first = phrase[0]
    if first in _FORM_OF and len(phrase) == 1:
        return _FORM_OF[first]
    if is_name:
        return "name"
    if owned or first in _POSSESSIVES:
        return "possessed"
    if first in _INDEFINITE:
        return "a"
    return "the" if first == "the" else "this" if first in _THIS else "bare"


def _gender(phrase: list[str], form: str) -> str:
    if form in PRONOUNS:
        return {"he": "male", "she": "female", "we": "plural", "they": "plural"}.get(
            form, "unknown"
        )
    head = phrase[-1]
    has_s = head.endswith("s") and not head.endswith(("ss", "us"))
    if "and" in phrase[1:2] or head in _PLURAL or head.endswith("men"):
        return "plural"
    if has_s and head not in _TITLES and (form != "name" or phrase[0] == "the"):
        return "plural"
    for word in phrase if form == "name" else [head]:
        if word in _FEMALE or word.endswith("woman"):
            return "female"
        if word in _MALE or (form != "name" and word.endswith("man")):
            return "male"
    return "female" if form == "name" and phrase[0].endswith("a") else "unknown"


def role_before(text: str) -> int:
    """Return the index into `BEFORE` of the word that ends `text`."""
    word = ["", *_tokens(text.lower())][-1]
    roles = [{""}, _SPEECH, {","}, _BE, _PREPOSITIONS, _CONJUNCTIONS, _QUOTES]
    return next((index for index, words in enumerate(roles, start=1) if word in words), 0)


def role_after(text: str) -> int:
    """Return the index into `AFTER` of the word that starts `text`."""
    word = [*_tokens(text.lower()), ""][0]
    if word == "'s":
        return AFTER.index("possessive")
    roles = [{"", ".", "!", "?", ";"}, _SPEECH, {","}, _VERBS]
    default = AFTER.index("verb") if word.endswith("ed") else 0
    return next((index for index, words in enumerate(roles, start=1) if word in words), default)
