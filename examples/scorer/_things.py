"""The kinds of things that generated tables describe.

A kind is a function of a random generator, a language and a number of things. It returns:

- `family()`, which lists some different things that have much in common, such as housemates;
- `write(thing, does)`, which returns a row. ``does("habit")`` tells whether the writer of this row
  has some habit, such as leaving out a legal form. With no habits, it is the thing's plain row;
- the columns that a table always has. It may lack any other.
"""

import random

from _languages import abbreviation, code, date, nickname, popular, reworded, typo

STREETS = {"street": "st", "road": "rd", "avenue": "ave", "lane": "ln", "drive": "dr", "way": "wy"}
LEGAL_FORMS = [
    ["inc", "incorporated"],
    ["ltd", "limited"],
    ["corp", "corporation"],
    ["co", "company", "& co"],
    ["llc", "l.l.c."],
    ["plc"],
    ["gmbh", "gmbh & co kg"],
    ["s.a.", "sa"],
    ["bv", "b v"],
]
NUMERALS = ["i", "ii", "iii", "iv", "v", "vi", "vii", "viii"]


def joined(*parts):
    return " ".join(str(part) for part in parts if part)


def family_sizes(r, *shares):
    """Return a function that draws the size of a family."""
    share, most = r.choice(shares), r.choice([2, 3, 4, 6, 12])
    return lambda: r.randint(2, most) if r.random() < share else 1


def address_book(r, language, n):
    """Return a function that makes an address, and one that writes it as columns."""
    pattern = r.choice(["#####", "####", "??# #??", "###-####"])
    states = [code(r, "??") for _ in range(r.choice([1, 3, 30]))]
    names = language.some("place", r.choice([1, 3, 30, 300, n // 3 + 1]))
    town = popular(r, [(name, r.choice(states), code(r, pattern)) for name in names])
    street = language.pool(r.choice(["last", "word"]), 15, 200, n + 10, 3 * n)
    highest, has_own_code = r.choice([30, 200, 9999]), r.random() < 0.5
    has_kind, has_number_column = r.random() < 0.8, r.random() < 0.3

    def make():
        name, state, postcode = town()
        postcode = postcode[:2] + code(r, pattern)[2:] if has_own_code else postcode
        kind = r.choice(list(STREETS)) * has_kind
        return (r.randint(1, highest), street(), kind, name, state, postcode)

    def write(address, does):
        number, name, kind, town, state, postcode = address
        name = joined(name, STREETS.get(kind) if does("short street") else kind)
        row = {"street": joined(number, name), "town": town, "state": state, "postcode": postcode}
        return row | ({"number": str(number), "street": name} if has_number_column else {})

    return make, write


def people(r, language, n):
    first = language.pool("first", 20, 100, 300, 1000, 3000)
    last = language.pool("last", 100, 500, n + 50, 3 * n + 50, 3 * n + 50)
    new_address, write_address = address_book(r, language, n)
    job, domain = language.pool("word", 10, 200), language.pool("last", 1, 5, n + 1)
    size, shares_phone = family_sizes(r, 0, 0, 0.02, 0.1, 0.3, 0.7, 1, 1), r.random()
    twins, namesakes = r.choice([0, 0, 0.03, 0.1, 0.6]), r.choice([0, 0, 0.02, 0.1, 0.4])
    users = set()
    born_from, born_to = r.choice([(1925, 2005), (1800, 1990), (2008, 2014)])
    phone, email = r.choice(["##########", "0### ### ####", "###-####"]), r.randrange(3)
    has_one_name, birth = r.random() < 0.35, r.choice(["date"] * 4 + ["parts", "parts", "year"])
    middle = r.choice([0, 1, 99])
    has_middle = r.choice([0.1, 0.6, 1, 1])

    def person(**shared):
        own = {
            "first": first(),
            "middle": first()[:middle] * (r.random() < has_middle),
            "last": last(),
            "suffix": r.choice(["jr", "sr", "iii"]) * (r.random() < 0.05),
            "born": date(r, born_from, born_to),
            "address": new_address(),
            "phone": code(r, phone),
        } | shared
        user = [f"{own['first']}.{own['last']}", own["first"][0] + own["last"], own["first"]][email]
        user += str(r.randrange(999)) * (user in users or r.random() < 0.3)
        users.add(user)
        return own | {
            "email": f"{user}@{domain()}.com",
            "id": code(r, "########"),
            "sex": "mf"[sum(map(ord, own["first"])) % 2],
            "job": job(),
        }

    def family():
        found = [person()]
        for _ in range(size() - 1):
            other = r.choice(found)
            keys = ["address"] + ["last"] * (r.random() < 0.85)
            keys += ["phone"] * (r.random() < shares_phone)
            if r.random() < twins:
                keys += ["born", "last"]
            elif r.random() < namesakes:
                keys = [*keys * r.randint(0, 1), "first", "middle", "last"]
                other["suffix"] = r.choice(["", "sr"])
            found.append(person(**{key: other[key] for key in keys}))
            if "first" in keys:
                found[-1]["suffix"] = r.choice(["", "jr", "jr"])
        return [each | {"later": person()} for each in found]

    def write(thing, does):
        own = dict(thing)
        for key in "address", "phone", "email", "job":
            own[key] = thing["later"][key] if does(f"new {key}", 0.4) else own[key]
        given, surname, born = own["first"], own["last"], own["born"]
        given = nickname(r, given) if does("nickname", 0.3) else given
        given = given[0] if does("initial", 0.2) else given
        if does("new surname", 0.08):
            surname = r.choice(["", f"{surname}-"]) + thing["later"]["last"]
        if does("swapped names", 0.1):
            given, surname = surname, given
        if does("other names", 0.25):
            others = [own["middle"] or thing["later"]["first"], surname, thing["later"]["last"]]
            given, surname = r.choice(
                [(others[0], surname), (given, r.choice(others)), (surname, "")]
            )
        born = born[:4] + "-01-01" if does("only the year", 0.1) else born
        second = own["middle"][
            : 0 if does("no middle name") else 1 if does("middle initial") else 99
        ]
        row = write_address(own["address"], does)
        row |= {key: own[key] for key in ("phone", "email", "id", "sex", "job", "suffix")}
        if has_one_name:
            parts = (
                [surname + ",", given, second]
                if does("surname first")
                else [given, second, surname]
            )
            row["name"] = joined(r.choice(["mr", "ms", "dr"]) * does("title", 0.3), *parts)
        else:
            row |= {"first": given, "last": surname} | ({"middle": second} if middle else {})
        if birth == "parts":
            return row | {k: str(int(v)) for k, v in zip("ymd", born.split("-"), strict=True)}
        return row | {"born": born if birth == "date" else born[:4]}

    return family, write, ["name", "first", "last", *"ymd", *["born"] * (r.random() < 0.5)]


def registers(r, language, n):
    """People with few cells, so that strangers agree by chance, and the odd twin or namesake."""
    first, last = language.pool("first", 15, 60, 200, 2 * n), language.pool("last", 60, 200, 3 * n)
    makers = {"first": first, "last": last, "born": lambda: date(r, 1915, 2005)}
    makers |= {
        "middle": lambda: r.choice(["", first()]) if has_gaps else first(),
        "initial": lambda: first()[0],
        "postcode": lambda: code(r, pattern),
        "place": language.pool("place", 3, 50),
        "suffix": lambda: r.choice(["jr", "sr", *[""] * 10]),
    }
    pattern, has_gaps, has_parts = (
        r.choice(["#####", "??# #??"]),
        r.random() < 0.6,
        r.random() < 0.5,
    )
    twins, namesakes = r.choice([0, 0, 0.01, 0.02, 0.05, 0.1]), r.choice([0, 0, 0.002, 0.02, 0.05])

    def family():
        own, other = ({key: make() for key, make in makers.items()} for _ in range(2))
        if r.random() < twins:
            return [own, own | {key: other[key] for key in ("first", "middle", "initial")}]
        if r.random() < namesakes:
            return [own | {"suffix": "sr"}, own | {"born": other["born"], "suffix": "jr"}]
        return [own]

    def write(thing, does):
        row = dict(thing)
        if has_parts:
            row |= zip("ymd", (str(int(part)) for part in row.pop("born").split("-")), strict=True)
        return row

    return family, write, ["first", "last", "born", *"ymd"]


def organisations(r, language, n):
    trades = language.some("word", r.choice([3, 10, 60, 400]))
    trade, place = popular(r, trades), language.pool("place", 20, 300, n + 1)
    short = {word: abbreviation(r, word) for word in trades}
    stem = language.pool("last", 3 * n + 20, 10 * min(n, 2000) + 20)
    forms = popular(r, r.sample(LEGAL_FORMS, r.choice([1, 3, 9])) + [[""]] * r.choice([0, 1, 9]))
    jargon = language.pool("word", 6, 40)
    lengths = [r.randint(1, 3), *r.choices([1, 1, 2, 2, 3, 4, 9], k=r.choice([0, 3, 14, 40]))]
    remarks = [joined(*(jargon() for _ in range(length))) for length in lengths]
    remark, unit = popular(r, remarks), language.pool("word", 2, 30)
    new_address, write_address = address_book(r, language, n)
    size, chains = family_sizes(r, 0, 0.03, 0.1, 0.3), r.choice([0, 0, 0.3])
    n_stems = r.choice([[1], [1, 1, 2], [2], [1, 2, 3]])
    n_trades = r.choice([[0, 1], [1], [0, 1, 1, 2], [1, 2, 3], [2]])

    def contact():
        return {"address": new_address(), "phone": code(r, "###-###-####"), "person": stem()}

    def family():
        stems = [stem() if r.random() < 0.9 else code(r, "???") for _ in range(r.choice(n_stems))]
        words, found = [trade() for _ in range(r.choice(n_trades))], []
        for k in range(size()):
            if k and r.random() > chains:
                kept = [word for word in words if word not in NUMERALS]
                changed = [[*kept[:-1], trade()], [trade(), *kept[1:]], [*kept, NUMERALS[k % 8]]]
                words = r.choice([*changed, [trade(), trade()]])
            own = {"stems": stems, "words": words, "form": forms(), "place": place()}
            found.append(own | contact() | {"later": contact()})
        return found

    def write(thing, does):
        own = thing | (thing["later"] if does("moved", 0.3) else {})
        stems, words, form = thing["stems"], thing["words"], thing["form"]
        words = [short.get(word, word) for word in words] if does("short words") else words
        words = words[:-1] if len(words) > 1 and does("fewer words", 0.1) else words
        form = form[-1] if does("spelled out", often=True) else form[0]
        form = "" if does("no form") else forms()[0] if does("other form", 0.2) else form
        name = joined((" and " if does("and", 0.5) else " ").join(stems), *words)
        if does("acronym", 0.05) and name.count(" ") > 1:
            name = "".join(word[0] for word in name.split())
        name = joined(
            "the" * does("article", 0.6),
            does("department", 0.4) and joined("dept of", unit(), remarks[0]),
            name,
            form,
            does("place", 0.6) and thing["place"],
            does("remark", often=True) and remark(),
        )
        return write_address(own["address"], does) | {
            "name": name,
            "phone": own["phone"],
            "contact": own["person"],
            "site": "".join([*stems, *thing["words"][:1], ".com"]),
            "sector": joined(*thing["words"][:1]),
        }

    return family, write, ["name"]


def products(r, language, n, shares_with_code=(0, 0, 0.5, 1)):
    brand, kind = language.pool("last", 3, 30, 200), language.pool("word", 5, 40, 300)
    word, fluff = language.pool("word", 100, 500, 3000), language.pool("word", 30, 300, 1500)
    options = [
        language.some("word", r.randint(4, 14)),
        language.some("word", r.randint(4, 40)),
        ["xs", "s", "m", "l", "xl", "xxl"],
        [f"{2**k}{r.choice(['gb', ' gb'])}" for k in range(3, 10)],
        [f"{k} {unit}" for unit in language.some("word", 1) for k in (2, 4, 6, 12, 24)],
        [str(year) for year in range(2004, 2011)],
    ]
    options, size = r.sample(options, r.randint(1, 6)), family_sizes(r, 0, 0.1, 0.3, 0.7)
    has_code, has_brand = r.choice(shares_with_code), r.random() < 0.7
    # Where the digits are a word of their own, two products may share them by chance.
    pattern = r.choice(["??-###", "???####", "?##??", "######", "??-####", "???-####", "?? ####"])
    n_words = r.choice([2, 3, 5])
    n_more, is_haggled, has_filler = r.choice([1, 3, 7]), r.random() < 0.4, r.random() < 0.22
    option_first, text_length = r.random() < 0.3, r.choice([6, 20, 50])
    prices = popular(r, [r.lognormvariate(2.5, 1.2) for _ in range(r.choice([40, n + 5]))])

    def family():
        line = {"brand": brand(), "words": [word() for _ in range(r.randint(1, n_words))]}
        line |= {"kind": kind(), "text": [fluff() for _ in range(r.randint(3, text_length))]}
        number, price, offered, found = code(r, pattern), prices(), r.choice(options), []
        varies_kind, k = r.random() < 0.25, size()
        for option in r.sample(offered, min(k, len(offered))):
            own = {"option": option * (k > 1 or r.random() < 0.3), "code": "", "price": price}
            if varies_kind:
                own |= {"kind": kind(), "option": "", "price": prices()}
            if r.random() < has_code:
                own["code"] = r.choice([number + code(r, "?"), number[:-2] + code(r, "##")])
            found.append(line | own)
        return found

    def write(thing, does):
        words, number = [*thing["words"]], thing["code"]
        if does("fewer words"):
            words = [each for each in words if r.random() < 0.6]
        words += [fluff() for _ in range(r.randint(1, n_more) * does("more words", often=True))]
        if has_filler and number:
            # Only the code tells the product, among words that each writer picks anew.
            words = [word() for _ in range(r.randint(2, 5))]
        number = "" if does("no code", 0.3) else number.replace("-", " " * does("spaced code"))
        number += code(r, r.choice(["?", "??", "#?"])) * (bool(number) and does("longer code", 0.4))
        words = [abbreviation(r, each) for each in words] if does("short words", 0.3) else words
        parts = [thing["brand"] * (has_brand != does("brand", 0.4)), *words, thing["kind"]]
        option = "" if number and does("no option", 0.6) else thing["option"]
        parts.insert(0 if option_first else len(parts), option)
        parts.append(number)
        if does("other order", 0.7):
            r.shuffle(parts)
        text = thing["text"]
        if does("own text", often=True):
            text = [fluff() for _ in range(r.randint(2, text_length))] + r.sample(text, 2)
        price = thing["price"] * (r.uniform(0.8, 1.25) if does("near price", often=True) else 1)
        price = price * r.choice([0.5, 0.85, 2, 2.1]) if does("other price", often=True) else price
        price = prices() if is_haggled else price
        return {
            "title": joined(*parts),
            "brand": thing["brand"],
            "kind": thing["kind"],
            "code": thing["code"],
            "price": f"{price:.2f}",
            "text": joined(*(parts if does("title in text") else []), *text),
        }

    return family, write, ["title", *["price"] * (r.random() < 0.6)]


def addresses(r, language, n):
    new_address, write_address = address_book(r, language, n)
    size, flats = family_sizes(r, 0.03, 0.1, 0.3, 0.8), r.choice([0.2, 0.6, 1])
    has_unit_column, units = r.random() < 0.6, r.choice(["123456789", "abcdefghi"])
    unit = r.choice([["apt", "apartment", "#"], ["flat", "fl"], ["suite", "ste"], ["unit", ""]])

    def family():
        (number, *rest), k = new_address(), min(size(), len(units))
        if k > 1 and r.random() < flats:
            floor = r.choice(["", "", r.randint(1, 9)])
            return [((number, *rest), f"{floor}{each}") for each in units[:k]]
        return [((number + step * r.randint(1, 2), *rest), "") for step in range(0, 2 * k, 2)]

    def write(thing, does):
        row = write_address(thing[0], does)
        flat = thing[1] and joined(r.choice(unit) if does("unit word") else unit[0], thing[1])
        return row | (
            {"unit": flat} if has_unit_column else {"street": joined(row["street"], flat)}
        )

    return family, write, ["number", "street", "unit"]


def works(r, language, n):
    """Papers, books, songs and films."""
    first, last = language.pool("first", 200, 1000), language.pool("last", 300, 2 * n + 50)
    author = popular(r, [(first(), last()) for _ in range(r.choice([n // 5, 2 * n]) + 5)])
    word, size = language.pool("word", 300, 1000, 5000), family_sizes(r, 0.02, 0.2, 0.6)
    venues = [
        [word() for _ in range(r.randint(1, 5))] for _ in range(r.choice([5, 40, n // 4 + 2]))
    ]
    venue, remark = popular(r, venues), language.pool("word", 3, 20)
    most_authors, most_words = r.choice([1, 1, 3, 5]), r.choice([3, 6, 12])
    is_album, tracks = r.random() < 0.3, r.choice([0, 0, 0, 25])

    def title():
        return [word() for _ in range(r.randint(1 + most_words // 4, most_words))]

    def family():
        own = {"authors": [author() for _ in range(r.randint(1, most_authors))], "title": title()}
        own |= {"venue": venue(), "year": r.randint(1975, 2020)}
        found, words = [], own["title"]
        for k in range(size()):
            if k:
                sequel = [*words, r.choice(["part", ""]), r.choice([NUMERALS[k % 8], str(k + 1)])]
                own = own | {
                    "title": r.choice([title(), title(), sequel, words[:-1] + title()[:2]])
                }
                own |= {} if is_album else {"venue": venue(), "year": own["year"] + r.randint(0, 2)}
            page = r.randint(1, 900)
            more = {"number": k + 1, "pages": f"{page}-{page + r.randint(3, 30)}"}
            found.append(own | more | {"text": [word() for _ in range(tracks)]})
        return found

    def write(thing, does):
        authors, words, where = thing["authors"], thing["title"], thing["venue"]
        authors = [(given[0], name) for given, name in authors] if does("initials") else authors
        authors = [each[::-1] for each in authors] if does("surname first", 0.6) else authors
        authors = r.sample(authors, len(authors)) if does("other order", 0.5) else authors
        authors = [authors[0], ("et", "al")] if len(authors) > 2 and does("et al", 0.3) else authors
        names = ", ".join(joined(*each) for each in authors)
        if does("short venue"):
            where = [abbreviation(random.Random(each), each) for each in where]
        elif does("venue acronym"):
            where = ["".join(each[0] for each in where)]
        words = words[:-2] if len(words) > 5 and does("no subtitle", 0.2) else words
        moved = does("author in title", 0.3)
        words = [moved and names, *words, does("remark", 0.4) and remark()]
        row = {
            "title": joined(*words, *(where if does("venue in title", 0.3) else [])),
            "authors": names * (not moved),
            "venue": joined("proc of the" * does("long venue", 0.6), *where),
            "year": str(thing["year"] + does("next year", 0.1))[2 * does("short year", 0.3) :],
            "number": str(thing["number"]),
            "pages": thing["pages"].split("-")[0] if does("first page", 0.3) else thing["pages"],
        }
        return row | ({"text": joined(*thing["text"])} if tracks else {})

    return family, write, ["title", *["authors"] * (r.random() < 0.8)]


def titles(r, language, n):
    """One column of names that follow a few patterns, as in a list of awards, seasons or places."""
    name, word = language.pool("last", n // 3 + 9, 2 * n + 9, 5 * n), language.pool("word", 8, 60)
    slots = [name, name, name, language.pool("place", 30, 300), language.pool("first", 50, 500)]
    slots += r.choice([[], [lambda: str(r.randint(1950, 2020))], [lambda: str(r.randint(1, 40))]])
    patterns = []
    for _ in range(r.choice([1, 3, 20])):
        parts = [name, *r.choices(slots, k=r.randint(0, 2))]
        parts += [word() for _ in range(r.choice([0, 1, 1, 2, 4]))]
        patterns.append(r.sample(parts, len(parts)))
    pattern, size = popular(r, patterns), family_sizes(r, 0, 0.1, 0.4)
    remark, synonyms = language.pool("word", 2, 10, 100), {}

    def family():
        parts = pattern()
        words, found = [part() if callable(part) else part for part in parts], []
        k = r.choice([k for k, part in enumerate(parts) if callable(part)])
        for _ in range(size()):
            found.append((parts, [*words[:k], parts[k](), *words[k + 1 :]]))
        return found

    def write(thing, does):
        parts, words = thing[0], [*thing[1]]
        if fixed := [k for k, part in enumerate(parts) if not callable(part)]:
            k = r.choice(fixed)
            if does("synonym", 0.5):
                words[k] = synonyms.setdefault(words[k], language.new("word"))
            elif does("shorter", 0.5):
                words[k] = r.choice(["", abbreviation(r, words[k])])
        if does("one more name", 0.2):
            words.insert(r.randint(0, len(words)), name())
        text = joined("the" * does("article", 0.3), *words, does("remark", often=True) and remark())
        text = reworded(r, text) if does("reworded", 0.3) else text
        return {"title": typo(r, text) if does("respelled", 0.5) else text}

    return family, write, ["title"]


def events(r, language, n):
    """Payments, orders and visits. One that recurs is another event."""
    party = popular(r, [joined(*language.some("last", 2)) for _ in range(r.choice([40, n + 5]))])
    item, size = language.pool("word", 6, 100), family_sizes(r, 0.02, 0.1, 0.5)
    clock, year = r.choice(["", "", "", " 1#:3#", " 1#:3#:2#"]), r.randint(2005, 2024)

    def family():
        own = {"party": party(), "item": item(), "account": code(r, "####")}
        amount, is_fixed = r.lognormvariate(3.5, 1.2), r.random() < 0.7
        day, found = r.randint(1, 28), []
        for month in r.sample(range(1, 13), size()):
            when = f"{year}-{month:02}-{day:02}{code(r, clock)}"
            paid = amount * (1 if is_fixed else r.uniform(0.7, 1.3))
            found.append(own | {"date": when, "amount": f"{paid:.2f}", "ref": code(r, "??######")})
        return found

    def write(thing, does):
        name = joined(
            "card" * does("prefix", 0.5), thing["party"], code(r, "####") * does("till", 0.3)
        )
        return thing | {"party": name}

    return family, write, ["party", "date", "amount"]


def measurements(r, language, n):
    """Places and readings, whose numbers differ a little each time that they are taken."""
    n_columns, digits = r.choice([2, 2, 2, 3, 4, 6]), r.choice([2, 4, 7, 15, 15])
    error = r.choice([0.02, 0.08, 0.15, 0.25]) / n ** (1 / n_columns)
    scale, offset = r.choice([1, 2, 2, 10, 300]), r.choice([0, 0, 2])

    def write(thing, does):
        values = ((offset + r.gauss(value, error)) * scale for value in thing)
        return {f"changing {k}": str(round(value, digits)) for k, value in enumerate(values)}

    def family():
        return [[r.uniform(-1, 1) for _ in range(n_columns)]]

    return family, write, [f"changing {k}" for k in range(n_columns)]


def anything(r, language, n):
    """Any mix of columns. Some name the thing, and the others change from row to row."""
    word, last = language.pool("word", 200, 2000), language.pool("last", 200, 2 * n + 9)
    first, rare = language.pool("first", 60, 500), lambda: language.new("last")
    domain = language.pool("last", 1, 3, 100)

    def phrase(make, least, most):
        return lambda: joined(*(make() for _ in range(r.randint(least, most))))

    def number(low, high):
        return lambda: str(r.randint(low, high))

    names = r.choice(
        [
            [first, last],
            [first, last],
            [phrase(word, 2, 6)],
            [phrase(rare, 1, 3)],
            [lambda: joined(rare(), word())],
            [lambda: joined(first(), last())],
            [lambda: f"{first()}.{last()}@{domain()}.org"],
            [lambda: code(r, "??#-####?")],
        ]
    )
    details = [
        [number(1925, 2005), number(1, 12), number(1, 28)],
        [lambda: date(r, 1930, 2020)],
        [lambda: date(r, 1930, 2020)],
        [language.pool("place", 40, 400)],
        [lambda: code(r, "#####")],
        [lambda: code(r, "##########")],
        [lambda: joined(r.randint(1, 200), rare(), "road")],
        [number(1, 99)],
        [language.pool("word", 2, 5)],
        [first],
        [rare],
        [phrase(word, 5, 25)],
        [lambda: f"{r.uniform(-60, 60):.4f}"] * 2,
    ]
    stable = names + [m for each in r.sample(details, r.choice([0, 1, 2, 3, 4, 9])) for m in each]
    tag = popular(r, [code(r, "?##?") for _ in range(150)])
    changing = [
        lambda: date(r, 2015, 2024),
        number(1, 120),
        number(1, 9),
        popular(r, [f"{r.lognormvariate(2, 1):.2f}" for _ in range(80)]),
        language.pool("word", 3, 5, 12),
        phrase(word, 3, 10),
        phrase(tag, 1, 6),
        phrase(lambda: joined(last(), first()), 1, 7),
    ]
    changing = r.choices(changing, k=r.choice([0, 0, 1, 1, 2, 3, 5]))
    blanks = [0] * len(names) + [r.choice([0, 0, 0, 0.2, 0.9]) for _ in stable[len(names) :]]
    # A column that changes may still come back to a few values for each thing.
    habits = [r.choice([0, 0, 0.5, 0.8]) for _ in changing]
    size, remark = family_sizes(r, 0, 0, 0.05, 0.3), language.pool("word", 3, 30)

    def family():
        shared = [make() * (r.random() >= p) for make, p in zip(stable, blanks, strict=True)]
        found = []
        for _ in range(size()):
            own = [
                make() if r.random() < 0.5 else v for make, v in zip(stable, shared, strict=True)
            ]
            own[0] = stable[0]()
            found.append((own if found else shared, [[make(), make()] for make in changing]))
        return found

    def write(thing, does):
        row = {f"stable {k}": value for k, value in enumerate(thing[0])}
        row["stable 0"] = joined(row["stable 0"], len(names) == 1 and does("remark") and remark())
        for k, (make, usual) in enumerate(zip(changing, thing[1], strict=True)):
            row[f"changing {k}"] = r.choice(usual) if r.random() < habits[k] else make()
        return row

    columns = [f"stable {k}" for k in range(len(stable))]
    return family, write, columns + [f"changing {k}" for k in range(len(changing))]


KINDS = {people: 19, organisations: 17, products: 16, anything: 11, registers: 17}
KINDS |= {works: 6, titles: 6, addresses: 3, events: 2, measurements: 3}
"""Each kind, and how many of a hundred tables it has."""
