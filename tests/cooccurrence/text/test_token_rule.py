import sys
import unicodedata

import numpy as np
import pytest

from sklearn_sglove import CooccurrenceVectorizer
from sklearn_sglove._runtime import Threads
from sklearn_sglove.cooccurrence._text import _scanner
from sklearn_sglove.cooccurrence._text._token_rule import compose, sort_marks, tokenize

from .common import spelled


def fast_tokens(texts, breaks=False):
    with Threads(2) as threads:
        return spelled(*_scanner.Scanner(threads, breaks).start(texts)())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I'm a snake_case x2", ["I", "m", "a", "snake_case", "x2"]),
        ("café " + unicodedata.normalize("NFD", "café"), ["café", "café"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("我喜欢猫cat", ["我", "喜", "欢", "猫", "cat"]),
        ("می\u200cخواهم", ["می\u200cخواهم"]),
        ("ok ❤\ufe0f \ud800!", ["ok", "\u2764"]),
        ("", []),
        ("新しいiPhoneを買う", ["新", "し", "い", "iPhone", "を", "買", "う"]),
        ("แมวกินปลาที่บ้าน๒๕", ["แม", "ว", "กิ", "น", "ป", "ลา", "ที่", "บ้า", "น", "๒๕"]),
        ("ខ្មែរ", ["ខ្មែ", "រ"]),
        ("한국어 단어", ["한국어", "단어"]),
        ("İzmir İZMİR".lower(), ["izmir", "izmir"]),
        ("a\xadb\u2060c\u200ed\ufe0fe\u200cf\u200bg", ["abcdef", "g"]),
        ("e\xad\u0301 葛\U000e0100", ["é", "葛"]),
        ("ශ්\u200dරී می\u200c ", ["ශ්\u200dරී", "می"]),
    ],
)
def test_default_rule(text, expected):
    assert CooccurrenceVectorizer(lowercase=False).build_analyzer()(text) == expected
    assert fast_tokens([text]) == [expected]


@pytest.mark.parametrize("breaks", [False, True])
@pytest.mark.parametrize("piece", [3, 50, 10_000])
@pytest.mark.parametrize("seed", range(4))
def test_kernel_equals_regular_expression_on_random_unicode(seed, piece, breaks, monkeypatch):
    monkeypatch.setattr(_scanner, "_PIECE", piece)
    monkeypatch.setattr(_scanner, "_TABLE_SIZE", 8)
    rng = np.random.default_rng(seed)
    alphabet = list("aab  _1\n\0.\u0301\u093f\u200d猫々\U00020000\U000e0100\ud800\u00a0\u2000İ")
    alphabet += "กกเาิខ\u17d2かｶ\uff9e\xad\u200cی"
    alphabet += map(chr, rng.integers(0x3100, size=10))
    alphabet += map(chr, rng.integers(sys.maxunicode + 1, size=3))
    texts = [
        "".join(alphabet[k] for k in rng.integers(len(alphabet), size=rng.integers(30)))
        for _ in range(100)
    ]
    assert fast_tokens(texts, breaks) == [tokenize(text, breaks) for text in texts]


@pytest.mark.compiled
def test_kernel_equals_regular_expression_on_every_character():
    text = "".join(f"{c}x{c} " for c in map(chr, range(sys.maxunicode + 1)))
    assert fast_tokens([text]) == [tokenize(text)]


@pytest.mark.parametrize(
    ("text", "tokens", "words"),
    [
        ("great😍😍job", "great 😍 😍 job", "great job"),
        ("ok 👍🏽 ❤️", "ok 👍 ❤", "ok"),
        ("go🇩🇪🇫🇷!", "go 🇩🇪 🇫🇷", "go"),
        ("👩\u200d🚀 a → b © c", "👩 🚀 a b c", "a b c"),
    ],
)
def test_an_emoji_is_a_token(text, tokens, words):
    for emoji, expected in (True, tokens.split()), (False, words.split()):
        vectorizer = CooccurrenceVectorizer(emoji=emoji)
        assert vectorizer.build_analyzer()(text) == expected
        assert vectorizer.fit([text]).vocabulary_.keys() == set(expected)


@pytest.mark.parametrize("seed", range(5))
def test_long_runs_of_marks_are_composed_as_unicode_says(seed):
    marks = np.random.default_rng(seed).choice(list("\u0301\u0323\u0344\u0f73\u0903\u20ac"), 300)
    text = "a" + "".join(marks) + " e\u0301"
    assert compose(text) == unicodedata.normalize("NFC", text)
    in_order = sort_marks("a" + "\u0301\u0323" * 100)
    assert in_order == "a" + "\u0323" * 100 + "\u0301" * 100
