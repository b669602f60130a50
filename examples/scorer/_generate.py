"""Generate tables with known duplicates, and give tables the flaws that real ones have."""

import math
import random
import re
import string
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from _languages import Language, code, date, popular, reworded, typo
from _things import (
    KINDS,
    anything,
    events,
    joined,
    measurements,
    organisations,
    people,
    products,
    registers,
    titles,
    works,
)

from sklearn_sglove.pairs._records._scorer._network import MOST_ROWS

SIZES = {5: 3, 12: 4, 30: 8, 100: 14, 300: 25, 700: 23, 1500: 14, 4000: 6.3, 12_000: 2.3}
SIZES |= {40_000: 0.3, MOST_ROWS: 0.1}
"""Numbers of rows, and how many of a hundred tables have about so many."""
NAMES = ["name", "first", "last", "title", "stable 0"]
"""The columns that name a thing."""


class Focus(NamedTuple):
    """What a table is to be like. With `is_bare`, it has only the columns that it always has."""

    kinds: dict = KINDS
    sizes: dict = SIZES
    flaw: str | None = None
    is_bare: bool = False


_NAMED, _PEOPLE = {organisations: 4, products: 2, titles: 1, people: 1}, {people: 2, registers: 1}
_SMALL, _MEDIUM = {12: 1, 30: 3, 100: 2}, {100: 1, 300: 3, 700: 1}
_CODED = partial(products, shares_with_code=[1])
RARE = [
    *[Focus(_NAMED, _MEDIUM, "junk columns", is_bare=True)] * 4,
    *[Focus(_PEOPLE, _SMALL, "constant columns", is_bare=True)] * 3,
    *[Focus({measurements: 1}, {30: 2, 100: 2, 300: 1})] * 2,
    Focus({products: 1}, _MEDIUM, is_bare=True),
    Focus({registers: 1}, _MEDIUM),
    Focus({people: 2, organisations: 1}, _MEDIUM, "sparse rows"),
    Focus(_NAMED, _MEDIUM, "other names", is_bare=True),
    *[Focus({organisations: 3, products: 1}, _MEDIUM, "many junk columns", is_bare=True)] * 4,
    *[Focus({people: 2, organisations: 1, anything: 1}, _MEDIUM, "sparse rows")] * 3,
    *[Focus({works: 3, products: 1, anything: 1}, {300: 2, 700: 2, 1500: 1}, "garbled")] * 3,
    Focus({organisations: 1}, _MEDIUM, "other names", is_bare=True),
    Focus(_PEOPLE, _SMALL, "constant columns"),
    Focus({registers: 1}, _MEDIUM, is_bare=True),
    *[Focus({organisations: 4, products: 1, people: 1}, _MEDIUM, "exported", is_bare=True)] * 4,
    *[Focus({_CODED: 1}, {300: 1, 700: 2, 1500: 1}, is_bare=True)] * 3,
    Focus({events: 1}, _MEDIUM),
]
"""Small tables that are seldom drawn, and on which a mistake spoils the whole result."""


def draw(r, weights):
    return r.choices(list(weights), list(weights.values()))[0]


class Writer:
    """One source of rows, with habits that it has never, sometimes or always."""

    def __init__(self, r, untidiness):
        self.r, self.untidiness, self.rates = r, untidiness, {}

    def __call__(self, habit, most=1.0, often=False):
        if habit not in self.rates:
            has_it = self.r.random() < self.untidiness ** (0.5 if often else 1)
            self.rates[habit] = has_it * most * self.r.choice([0.1, 0.3, 0.6, 1, 1])
        return self.r.random() < self.rates[habit]


def _cluster_sizes(r, is_complete):
    """Return a function that draws a thing's number of rows, and the mean of that."""
    share = r.choice([0, 0, 0.01, 0.02, 0.05, 0.1, 0.1, 0.2, 0.3, 0.5, 0.7, 1, 1, 1])
    share, more = 1 if is_complete else share, r.choice([0, 0, 0, 0.3, 0.5, 0.7, 0.85, 0.9, None])
    if more is None:
        return (
            lambda: min(int(r.paretovariate(0.7)), 400) if r.random() < share else 1,
            1 + 15 * share,
        )

    def size():
        return 1 if r.random() >= share else 2 + int(math.log(1 - r.random(), more) if more else 0)

    return size, 1 + share / (1 - more)


def _slips(r, columns, main):
    """Return for each column the rates of typos, rewordings, wrong values and gaps."""
    level, rates = r.choice([0, 0, 0, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5]), {}
    rewords, wrong, gaps = (
        r.choice([0, 0.2, 0.6]),
        r.choice([0, 0, 0.1, 0.4, 0.8]),
        r.choice([0, 0.5, 1]),
    )
    for name in columns:
        is_main = name in main
        rates[name] = (
            level * r.uniform(0.2, 1.6),
            level * rewords * r.random(),
            level * wrong * r.random() * (0.4 * (len(columns) > 4) if is_main else 1),
            gaps * r.choice([0, 0, 0.05, 0.2, 0.6]) * (0.5 * (len(columns) > 3) if is_main else 1),
        )
    return rates


def _mistyped(r, value, rates, others):
    typos, rewordings, wrong, _ = rates
    if not value:
        return value
    if r.random() < wrong:
        return r.choice(others)
    if r.random() < typos / 2 and value[0].isdigit():
        return re.sub(r"\d\b", lambda _: code(r, "#"), value, count=r.randint(1, 3))
    while r.random() < typos:
        value = r.choice(others) if len(value) < 3 and r.random() < 0.7 else typo(r, value)
    return reworded(r, value) if r.random() < rewordings and not value.isdigit() else value


def generate(r, focus):
    """Return a table and the thing of each row. It may have a column "source"."""
    kind, language, n_rows = draw(r, focus.kinds), Language(r), draw(r, focus.sizes)
    # Chance agreement needs many rows to show.
    is_sparse = kind is registers and n_rows < 4000 and not focus.is_bare
    n_rows = int(n_rows * r.uniform(0.6, 1.4) * (r.choice([1, 4]) if is_sparse else 1))
    layout = draw(r, {"one table": 65, "sources": 21, "master list": 14})
    size, mean = _cluster_sizes(r, layout == "sources" and r.random() < 0.25)
    if kind is measurements and r.random() < 0.6:
        # A few things, each of which was measured many times.
        layout, n_rows, mean = "one table", min(n_rows, r.randint(20, 200)), r.randint(4, 25)
        size = partial(r.randint, mean // 2, 3 * mean // 2)
    n_sources = r.choice([2, 2, 2, 2, 3, 5]) if layout == "sources" else r.choice([1, 2, 2, 3, 6])
    mean = min(mean, n_sources) if layout == "sources" else mean
    n_things = int(n_rows / mean) + 2
    family, write, main = kind(r, language, n_things)
    things = []
    while len(things) < n_things:
        things += [(len(things), thing) for thing in family()]

    plain = [write(thing, lambda *_, **__: False) for _, thing in things]
    share = r.choice([0, 0, 0.3, 0.6, 0.9]) if len(main) < 3 else r.choice([0.1, 0.3, 0.6, 0.9])
    columns = [
        name for name in plain[0] if name in main or r.random() < share * (not focus.is_bare)
    ]
    stable = [name for name in columns if not name.startswith("changing")]
    others = {name: [row[name] for row in plain] for name in columns}
    untidiness = r.choice(
        [0, 0.05, 0.1, 0.25, 0.25, 0.5] + [0.5, 0.8, 1] * (1 + (layout == "sources"))
    )
    writers = [Writer(r, untidiness) for _ in range(n_sources)]
    if r.random() < (0.8 if layout == "master list" else 0.4) and n_sources > 1:
        writers[0].untidiness = 0
    rates = _slips(r, columns, main)
    first_is_clean, copies_copies = r.random() < 0.6, r.random() < 0.2
    # A family's copies may have been typed in together, with the same slips.
    errs_together, has_one_slip = (
        r.random() < 0.2,
        r.random() < (0.6 if kind is registers else 0.15),
    )
    # Where one source is much the larger, its rows are the ones without a match.
    lopsided, giant = r.choice([0, 0, 0.8, 1]), r.random() < 0.03

    rows, y, seen, sizes = [], [], {}, {}
    for k, ((group, thing), key) in enumerate(zip(things, plain, strict=True)):
        key = tuple(key[name] for name in stable)
        if stable and key in seen:
            continue
        seen[key] = k
        n = sizes.setdefault(group, size()) if errs_together else size()
        n = int(n_rows * r.uniform(0.1, 3)) % 5000 + 1 if giant and not k else n
        order = r.sample(range(n_sources), n_sources)
        if layout == "master list":
            order = [0] * (r.random() < 0.93) + [r.randrange(n_sources) for _ in range(n)]
        elif r.random() < lopsided:
            order.sort()
        own = []
        for copy in range(min(n, n_sources) if layout == "sources" else n):
            source = order[copy] if copy < len(order) else r.randrange(n_sources)
            row = write(thing, writers[source])
            row = {name: row[name] for name in columns}
            if copies_copies and own and r.random() < 0.6:
                row |= {name: r.choice(own)[name] or row[name] for name in stable}
            if copy and has_one_slip and stable:
                name = r.choice(stable)
                row[name] = _mistyped(r, typo(r, row[name]), (0.05, 0, 0, 0), others[name])
            elif copy or not first_is_clean:
                for name in stable:
                    typist = random.Random(f"{group}{copy}{row[name]}") if errs_together else r
                    row[name] = _mistyped(typist, row[name], rates[name], others[name])
            own.append(dict(row))
            row |= {name: "" for name in columns if r.random() < rates[name][3]}
            if layout == "sources":
                row["source"] = str(source)
            elif layout == "master list":
                row["source"] = "" if copy or source else "master"
            rows.append(row)
            y.append(k)
    X = pd.DataFrame(rows)
    if layout == "sources" and r.random() < 0.3:
        for name in columns:
            if name not in main and r.random() < 0.4:
                X.loc[X["source"] == str(r.randrange(2)), name] = ""
    return X, np.array(y)


def spoil(r, X, y, flaw):
    """Return a table of texts with some of the flaws that exports have, and surely with `flaw`."""
    fields, language = [name for name in X if name != "source"], Language(r)
    if len(fields) > 1 and r.random() < 0.12:
        some = fields if r.random() < 0.5 else r.sample(fields, 2)
        X = X.drop(columns=some).assign(joined=[joined(*row) for row in X[some].to_numpy()])
        fields = [name for name in X if name != "source"]
    X = X.copy()

    def has(name, chance):
        return r.random() < chance or name == flaw

    def some_rows(*shares):
        return np.array(r.choices([True, False], [p := r.choice(shares), 1 - p], k=len(X)))

    if len(fields) > 2 and r.random() < 0.15:  # A default value stands for an unknown one.
        rows = some_rows(0.02, 0.1, 0.3, 1)
        others = [name for name in fields if name not in NAMES] or fields
        for name in r.sample(others, r.randint(1, min(len(others), len(fields) // 2))):
            X.loc[rows, name] = r.choice(X[name].tolist())
    if has("constant columns", 0.2 if len(X) < 150 else 0.04):
        defaults = [code(r, "0### ### ####"), date(r, 1900, 2000), language.new("place")]
        X = X.assign(
            **{f"default {k}": v for k, v in enumerate(r.sample(defaults, r.randint(1, 3)))}
        )
    if len(fields) > 2 and has("sparse rows", 0.15):
        telling = max(fields, key=lambda name: X[name].nunique() * r.uniform(0.8, 1))
        rows = some_rows(0.02, 0.1, 0.3) & (
            pd.Series(y).duplicated().to_numpy() | some_rows(0, 0.3)
        )
        for name in fields:
            X.loc[rows & some_rows(0.7, 1) & (name != telling), name] = ""
    if has("other names", 0.12 if "source" in X else 0.02):
        is_other = X["source"] != X["source"].iloc[0] if "source" in X else some_rows(0.5)
        for name in r.sample(fields, r.choice([1, len(fields)])):
            X[f"other {name}"], X[name] = X[name].where(is_other, ""), X[name].mask(is_other, "")
    X, y = _with_junk_rows(r, X, y, fields, has)
    if flaw == "many junk columns":
        return _with_junk_columns(r, language, X, r.randint(3, 6)), y
    if flaw == "exported":
        always = ["note", r.choice(["created", "created", "number", "day"])]
        return _with_junk_columns(r, language, X, 1, always), y
    return (_with_junk_columns(r, language, X) if has("junk columns", 0.36) else X), y


def _with_junk_rows(r, X, y, fields, has):
    rows, ids = [], []
    if r.random() < 0.12:
        n = int(len(X) * r.choice([0.01, 0.1, 1])) % 1000 + 2
        rows, ids = [{}] * n, list(range(-n, 0))
    if has("garbled", 0.05):
        signs = r.sample("ãâÐÑ¿½åæçéïš¼þ", r.randint(3, 7))
        words = [r.choice(signs) + r.choice(["", "", *signs]) for _ in range(r.randint(4, 12))]
        lengths = {name: X[name].iloc[:200].str.count(" ").mean() for name in fields}
        fixed = X.iloc[0].to_dict()
        for _ in range(min(len(X) // 20, 40) + 2):
            row = {
                name: joined(*r.choices(words, k=int((1 + n) * r.uniform(1.5, 5))))
                for name, n in lengths.items()
                if n > 0.3
            }
            rows.append(fixed | row if row else {})
            ids.append(-len(ids) - 2000)
    if "source" not in X and r.random() < 0.08:
        k, n = r.randrange(len(X)), int(len(X) * r.choice([0.03, 0.3, 1])) % 1000 + 2
        rows, ids = rows + [X.iloc[k].to_dict()] * n, ids + [y[k]] * n
    if not rows:
        return X, y
    more = pd.DataFrame(rows, columns=X.columns).fillna("")
    if "source" in X:
        more["source"] = r.choices(X["source"].tolist(), k=len(more))
    return pd.concat([X, more], ignore_index=True), np.append(y, ids)


def _with_junk_columns(r, language, X, n_columns=None, always=()):
    """Add columns that say nothing of what a row is."""
    n, word = len(X), language.pool("word", 100, 900)
    numbers = iter(r.sample(range(start := r.choice([0, 1000, 10**6]), start + n), n))

    def sentence():
        return joined(*(word() for _ in range(r.randint(3, 16))))

    notes, has_note = (
        [sentence() for _ in range(r.choice([8, 30, 100, 300]))],
        r.choice([0.1, 0.5, 1, *[1] * len(always)]),
    )
    alphabet = r.choice(
        [string.hexdigits[:16]] * 2 + [string.digits, string.digits + string.ascii_letters]
    )
    length = r.choice([6, 8, 10, 12, 16, 20, 24, 32, 40, 64])
    prefix = r.choice(["", "", "", "id_", "C-", "https://example.org/r/"])
    owners = [joined(*language.some("last", 2)) for _ in range(r.choice([4, 12, 40]))]
    since, seconds = r.choice([2015, 2020, 2023, 2024]), r.choice(["", "", ":2#"])
    makers = {
        "number": lambda: str(next(numbers)),
        "uuid": lambda: f"{r.getrandbits(32):08x}-{r.getrandbits(16):04x}-{r.getrandbits(48):012x}",
        "created": lambda: (
            f"{date(r, since, 2024)} {r.randint(10, 23)}:{r.randint(10, 59)}{code(r, seconds)}"
        ),
        "token": lambda: prefix + "".join(r.choices(alphabet, k=length)),
        "reading": lambda: str(round(r.random() * 100, length)),
        "day": lambda: date(r, 2023, 2024),
        "status": popular(r, language.some("word", r.choice([1, 2, 3, 6]))),
        "amount": lambda: f"{r.lognormvariate(4, 1):.2f}",
        "score": lambda: str(r.randint(0, 100)),
        "note": lambda: r.choice(notes) * (r.random() < has_note),
        "text": lambda: sentence() * (r.random() < has_note),
        "owner": lambda: r.choice(owners),
    }
    chosen = [*always, *r.sample(list(makers), n_columns or r.choice([1, 1, 2, 3, 4, 7]))]
    chosen = dict.fromkeys(chosen + [name for name in ("number", "token") if r.random() < 0.3])
    return X.assign(**{f"junk {name}": [makers[name]() for _ in range(n)] for name in chosen})


def with_junk_words(r, X):
    """Add a column that looks like a name, and yet is another in every row of a thing."""
    language, length = Language(r), r.choice([5, 8, 12, 20])
    syllables = [a + b for a in "bdfghklmnprstvz" for b in ("a", "e", "i", "o", "u", "en", "ar")]
    make = r.choice(
        [
            lambda: "".join(r.choices(string.ascii_lowercase, k=length)),
            lambda: "".join(r.choices(syllables, k=length // 2)),
            lambda: language.new("last"),
            lambda: joined(language.new("first"), language.new("last")),
        ]
    )
    return X.assign(**{"junk word": [make() for _ in range(len(X))]})
