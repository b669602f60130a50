"""Names and words for generated tables, in real languages and invented ones, and ways to err."""

import itertools
import string
from functools import cache

from faker import Faker

LATIN = "en_GB de_DE fr_FR es_ES it_IT nl_NL pl_PL pt_BR sv_SE en_IN tr_TR fi_FI id_ID vi_VN"
OTHER_SCRIPTS = "ru_RU el_GR zh_CN ja_JP ko_KR fa_IR hi_IN th_TH"
LOCALES = ["en_US"] * 14 + LATIN.split() + OTHER_SCRIPTS.split()
N_DRAWS = 1500


@cache
def _real_words(locale):
    faker = Faker(locale)
    faker.seed_instance(0)
    makers = {"first": faker.first_name, "last": faker.last_name, "place": faker.city}
    found = {kind: {make() for _ in range(N_DRAWS)} for kind, make in makers.items()}
    return {
        kind: sorted(words) for kind, words in (found | {"word": faker.get_words_list()}).items()
    }


class Language:
    """Makes words of the kinds "first", "last", "place" and "word"."""

    def __init__(self, r):
        self.r = r
        self.real = _real_words(r.choice(LOCALES)) if r.random() < 0.8 else None
        consonants = r.sample("bcdfghjklmnprstvwz", r.randint(9, 18))
        codas = [""] * r.choice([1, 4, 99]) + r.sample("nrslmkt", 3)
        self._syllables = [c + v + r.choice(codas) for c in consonants for v in "aeiou" * 2]
        self._lengths = r.choice([[2, 3], [3], [2, 3, 4], [3, 4], [1, 2, 2, 3]])

    def new(self, kind):
        """Return a word, which is mostly one that has not been seen: two real ones spliced."""
        r = self.r
        if self.real is None:
            return "".join(r.choices(self._syllables, k=r.choice(self._lengths)))
        a, b = r.choices(self.real[kind], k=2)
        return a[: r.randint((len(a) + 1) // 2, len(a))] + b[len(b) // 2 + r.randint(0, 1) :]

    def some(self, kind, n):
        """Return `n` words, real ones first."""
        real = self.real[kind] if self.real else []
        found = self.r.sample(real, min(n, len(real)))
        return found + [self.new(kind) for _ in range(n - len(found))]

    def pool(self, kind, *sizes):
        """Return a function that draws from a vocabulary with one of some sizes."""
        return popular(self.r, self.some(kind, self.r.choice(sizes)))


def popular(r, values):
    """Return a function that draws a value, where some may be far more popular than others."""
    power = r.choice([0, 0.5, 0.8, 1.0])
    weights = list(itertools.accumulate((k + 2) ** -power for k in range(len(values))))
    return lambda: r.choices(values, cum_weights=weights)[0]


def code(r, pattern):
    """Return the pattern with a digit for each # and a letter for each ?."""
    alphabets = {"#": string.digits, "?": string.ascii_uppercase}
    return "".join(r.choice(alphabets[c]) if c in alphabets else c for c in pattern)


def date(r, first, last):
    return f"{r.randint(first, last)}-{r.randint(1, 12):02}-{r.randint(1, 28):02}"


def typo(r, text):
    """Drop, add, change, double or swap a character."""
    if not text:
        return text
    k = r.randrange(len(text))
    c = r.choice(string.digits if text[k].isdigit() else string.ascii_lowercase + "aeiou")
    c = c if text.isascii() else r.choice(text)
    before, own, after = text[:k], text[k], text[k + 1 :]
    changes = [c, c, c, "", c + own, own + r.choice([own, " ", c])]
    if own.isdigit():
        changes = [c] * 6 + changes
    if after and r.random() < 0.15:
        return before + after[0] + own + after[1:]
    return before + r.choice(changes) + after or text


def abbreviation(r, word):
    """Cut a word short, or keep its first letter and a few others."""
    if len(word) < 5 or not word.isalpha():
        return word
    if r.random() < 0.65:
        return word[: r.randint(2, 4)]
    return word[0] + "".join(
        word[k] for k in sorted(r.sample(range(1, len(word)), r.randint(1, 2)))
    )


def nickname(r, name):
    stem = name[: r.randint(2, max(len(name) - 2, 2))]
    return stem + r.choice(["", "", "y", "ie", stem[-1] + "y", "a"]) if name.isascii() else stem


def reworded(r, text):
    """Drop, move, shorten or join words. A single word is cut short."""
    words = text.split()
    if len(words) < 2:
        return text[: max(r.randint(1, len(text) or 1), 3)]
    k, how = r.randrange(len(words)), r.random()
    if how < 0.35:
        del words[r.choice([k, -1])]
    elif how < 0.55:
        words = words[k:] + words[:k]
    elif how < 0.8:
        words[k] = abbreviation(r, words[k])
    elif how < 0.9:
        words[k : k + 2] = ["".join(words[k : k + 2])]
    else:
        words = words[: max(k, len(words) // 2)]
    return " ".join(words)
