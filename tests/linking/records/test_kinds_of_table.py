"""With its defaults, `RecordLinker` is right on unlike tables, and small changes move it little."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from sklearn_sglove import RecordLinker, pairs
from sklearn_sglove.metrics import pairwise_precision_recall_fscore
from tests.records import f1, people, typo, word


def link(X, **params):
    return RecordLinker(**params).fit_predict(X)


def firms(n, seed=0):
    rng, trades = np.random.default_rng(seed), ["Foods", "Motors", "Dental", "Steel", "Media"]
    return [f"{word(rng, 2)} {word(rng, 2)} {trades[rng.integers(5)]}" for _ in range(n)]


def two_spellings(kind, n):
    """Return two rows for each of `n` things."""
    rng = np.random.default_rng(1)
    if kind == "firms":
        endings = " Limited", ", Ltd.", " Ltd (UK branch)"
        names = firms(n)
        return [[{"name": f"{x} Ltd"}, {"name": x + endings[k % 3]}] for k, x in enumerate(names)]
    if kind == "people":
        rows, y = people(n, [2])
        return [[rows[k] for k in np.flatnonzero(y == person)] for person in range(n)]
    words, found = [word(rng, 2) for _ in range(200)], []
    for _ in range(n):
        own, price = (
            [*rng.choice(words, 3), f"{word(rng, 1)}-{rng.integers(1000, 9999)}"],
            rng.random(),
        )
        titles = " ".join(own), " ".join([*own[::-1], rng.choice(words)])
        found.append(
            [{"title": t, "price": round(price * rng.uniform(90, 110), 2)} for t in titles]
        )
    return found


KINDS = ["firms", "people", "products"]


def recall(things, n_twice, more=(), **params):
    rows = [own[0] for own in things] + [own[1] for own in things[:n_twice]]
    y = [*range(len(things)), *range(n_twice)]
    if "source_column" in params:
        rows = [row | {"shop": k < len(things)} for k, row in enumerate(rows)]
    found = pairwise_precision_recall_fscore(y, link([*rows, *more], **params)[: len(rows)])
    assert found.precision > 0.85
    return found.recall


@pytest.mark.parametrize("params", [{}, {"source_column": "shop"}])
@pytest.mark.parametrize("kind", KINDS)
def test_recall_does_not_jump_with_the_share_of_duplicates(kind, params):
    things = two_spellings(kind, 800)
    recalls = [recall(things, n_twice, **params) for n_twice in (20, 80, 280, 800)]
    assert np.abs(np.diff(recalls)).max() <= 0.15
    assert min(recalls) > 0.8


@pytest.mark.parametrize("kind", KINDS)
def test_recall_does_not_jump_with_the_number_of_rows(kind):
    recalls = [recall(two_spellings(kind, n), n // 2) for n in (20, 60, 200, 600)]
    assert np.abs(np.diff(recalls)).max() <= 0.15


@pytest.mark.parametrize("params", [{}, {"source_column": "shop"}])
@pytest.mark.parametrize("kind", KINDS)
def test_empty_rows_and_copies_of_one_row_change_little(kind, params):
    things = two_spellings(kind, 201)
    (extra, _), expected = things.pop(), recall(things, 100, **params)
    for row in dict.fromkeys(extra), extra:
        more = [row | ({"shop": k % 2 == 0} if params else {}) for k in range(1000)]
        assert recall(things, 100, more, **params) >= expected - 0.05


@pytest.mark.parametrize("kind", KINDS)
def test_row_numbers_times_and_notes_may_be_left_in(kind):
    things, rng = two_spellings(kind, 300), np.random.default_rng(0)
    notes = [" ".join(word(rng, 2) for _ in range(10)) for _ in range(30)]
    useless = {
        "row": iter(rng.permutation(600).tolist()).__next__,
        "created": lambda: str(np.datetime64("2023-01-01T00:00") + rng.integers(10**6)),
        "token": lambda: rng.bytes(10).hex(),
        "note": lambda: notes[rng.integers(30)],
    }
    recalls = [recall(things, 100)]
    for name, make in useless.items():
        things = [[row | {name: make()} for row in own] for own in things]
        recalls.append(recall(things, 100))
    assert min(recalls) >= recalls[0] - 0.2


@pytest.mark.parametrize("kind", KINDS)
def test_a_table_without_duplicates_stays_apart(kind):
    assert len(set(link([own[0] for own in two_spellings(kind, 1000)]))) >= 995


@pytest.mark.parametrize("kind", KINDS)
def test_a_clean_list_can_be_looked_up_in(kind):
    things = two_spellings(kind, 600)
    model = RecordLinker().fit([own[0] for own in things[:500]])
    found = model.predict([own[1] for own in things])
    assert np.mean(found[:500] == model.labels_) >= 0.95
    assert np.mean(found[500:] == -1) >= 0.95


@pytest.mark.parametrize("most_copies", [2, 4, 60])
def test_identical_names_share_a_cluster_and_find_their_other_spellings(most_copies):
    names, rng = firms(60), np.random.default_rng(0)
    spellings = names + [typo(rng, name) for name in names[:30]]
    rows = np.repeat(np.arange(90), rng.integers(1, most_copies + 1, 90))
    labels = pd.Series(link(pd.Series(spellings).iloc[rows]))
    assert (labels.groupby(rows).nunique() == 1).all()
    assert f1(rows % 60, labels) > 0.95


def test_identical_rows_that_say_little_stay_apart():
    rows = people(300, [1])[0]
    assert len(set(link(rows + [{"town": "york"}] * 5)[300:])) == 5


def test_many_spellings_of_one_row_are_one_cluster():
    rng, (rows, y) = np.random.default_rng(0), people(150, [1, 2])
    keys = rng.choice(["name", "street", "phone"], 1500)
    big = people(1, [1], seed=3)[0][0]
    labels = link(rows + [big | {key: typo(rng, big[key])} for key in keys])
    assert f1([*y, *[999] * 1500], labels) > 0.99
    assert f1(y, labels[: len(y)]) > 0.98


@pytest.mark.parametrize("copy_has_typo", [False, True])
def test_housemates_are_different_people(copy_has_typo):
    rng, rows, y = np.random.default_rng(0), [], []
    given = [word(rng, 2) for _ in range(200)]
    for _ in range(120):
        home = {"surname": word(rng), "street": f"{rng.integers(1, 99)} {word(rng)} road"}
        for name in rng.choice(given, rng.integers(1, 5), replace=False).tolist():
            names = [name, typo(rng, name) if copy_has_typo else name][: rng.integers(1, 3)]
            y += [len(rows)] * len(names)
            rows += [home | {"given": each} for each in names]
    assert f1(y, link(rows)) > 0.9


@pytest.mark.parametrize("kin", ["twins", "sons"])
def test_most_twins_and_namesakes_stay_apart(kin):
    rng = np.random.default_rng(0)
    given, days = [word(rng, 2) for _ in range(60)], np.datetime64("1930-01-01") + np.arange(25_000)
    rows = [
        {"given": rng.choice(given), "surname": word(rng), "born": str(rng.choice(days))}
        | {"postcode": str(rng.integers(10_000, 99_999))}
        for _ in range(600)
    ]
    twins = [row | {"given": given[given.index(row["given"]) - 1]} for row in rows[:10]]
    sons = [row | {"born": str(rng.choice(days))} for row in rows[:10]]
    keys = ["given", "surname"] * 30
    copies = [row | {key: typo(rng, row[key])} for row, key in zip(rows[20:80], keys, strict=True)]
    labels = link(rows + (twins if kin == "twins" else sons) + copies)
    assert (labels[:10] == labels[600:610]).sum() < 5
    assert (labels[20:80] == labels[610:]).sum() >= 58


def test_the_flats_of_a_building_are_different_addresses():
    rng, rows = np.random.default_rng(0), []
    for k in range(150):
        house = {"street": f"{rng.integers(1, 300)} {word(rng)} Avenue", "town": word(rng, 2)}
        rows += [house | {"flat": f"Flat {n}"} for n in range(1, 5)] if k < 25 else [house]
    again = [row | {"street": row["street"][:-3]} for row in rows[::7]]
    assert f1([*range(len(rows)), *range(0, len(rows), 7)], link(rows + again)) > 0.9


def test_rows_of_garbled_text_stay_apart():
    rng = np.random.default_rng(0)

    def row(words):
        return {key: " ".join(rng.choice(words, n)) for key, n in (("by", 3), ("text", 25))}

    words = [word(rng) for _ in range(3000)]
    rows = [row(words) for _ in range(500)] + [row(["ð", "ñ", "ð¾", "ñ€", "ð½"]) for _ in range(20)]
    assert len(set(link(rows)[500:])) >= 17


def test_a_row_with_only_an_address_of_its_own_finds_its_owner():
    rows = [row | {"mail": row["name"].replace(" ", "@") + ".org"} for row in people(300, [1])[0]]
    labels = link(rows + [{"mail": row["mail"]} for row in rows[:15]])
    assert_array_equal(labels[300:], labels[:15])


def test_a_master_row_takes_several_rows_without_a_source():
    names = firms(500)
    rows = [{"name": name, "list": "master"} for name in names]
    rows += [{"name": f"{name} - shop"} for name in names[:200]]
    rows += [
        {"name": f"{name} - {site}"} for site in ("depot", "head office") for name in names[:40]
    ]
    labels = link(rows, source_column="list")
    assert np.mean(labels[500:] == labels[[*range(200), *range(40), *range(40)]]) > 0.95


def test_two_sources_may_call_a_column_differently():
    names = firms(500)
    rows = [{"firm": name, "shop": 1} for name in names[:300]]
    labels = link(rows + [{"name": name, "shop": 2} for name in names[200:]], source_column="shop")
    assert f1([*range(300), *range(200, 500)], labels) > 0.95


@pytest.mark.parametrize("n_others", [0, 200])
def test_strangers_with_the_same_defaults_stay_apart_in_another_table(n_others):
    model = RecordLinker().fit(*people(200))
    defaults = {"phone": "0113 496 0100", "born": "1970-01-01"}
    strangers = [row | defaults for row in people(30, [1], seed=1)[0]]
    others = people(n_others, seed=2)[0] if n_others else []
    assert len(set(model.cluster(strangers + others)[:30])) >= 28


def test_copies_that_a_rule_may_part_are_checked_by_their_values(monkeypatch):
    n_pairs, compute = [], pairs.Same._compute

    def counted(self, stores, items, antecedents, out):
        n_pairs.append(len(items))
        compute(self, stores, items, antecedents, out)

    monkeypatch.setattr(pairs.Same, "_compute", counted)
    totals = []
    for n_rows in 1000, 4000:
        rows = [{"name": "Walk-in", "day": day} for day in [*range(n_rows), 7]]
        labels = link(rows, columns="name", cannot_link=[pairs.Same("day")])
        assert labels[7] != labels[-1]
        assert len(set(labels)) == 2
        totals.append(sum(n_pairs))
        n_pairs.clear()
    assert totals[1] < 6 * totals[0]


@pytest.mark.parametrize("wards", [[0, 0, 0, 1, 1, 1], [0, 1, 0, 1, 0, 1]])
def test_copies_that_a_constraint_parts_are_paired_off(wards):
    rows = people(30, [1])[0]
    rows = [rows[0] | {"ward": ward} for ward in wards] + [row | {"ward": 0} for row in rows[1:]]
    for params in {"cannot_link": [pairs.Same("ward")]}, {"source_column": "ward"}:
        assert len(set(link(rows, columns=["name", "street"], **params)[:6])) == 3


@pytest.mark.parametrize("params", [{}, {"candidates": [pairs.Same("unused")]}])
def test_identical_rows_share_a_cluster_whatever_was_taught_or_is_compared(params):
    rows, y = people(100, [2])
    copies = people(10, [1], seed=1)[0] * 2
    X = pd.DataFrame(rows + copies).assign(unused=range(220))
    labels = RecordLinker(columns=list(rows[0]), **params).fit_predict(
        X, [*range(len(y)), *[-1] * 20]
    )
    assert_array_equal(labels[200:210], labels[210:])


def test_rows_are_identical_only_if_all_that_is_compared_is():
    rows = people(100, [1])[0]
    rows[1]["name"] = rows[0]["name"]
    assert len(set(link(rows, columns="name", pair_features=[pairs.Fields()]))) == 100
