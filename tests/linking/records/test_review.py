"""Questions, what their answers teach, and the confidence to review by."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score

from sklearn_sglove import RecordLinker, pairs
from tests.records import f1, people, typo, word

ROWS, Y = people(40)


def orders(n_firms=25, n_sites=4, n_orders=4):
    """Return rows that look like duplicates site by site, though the user wants whole firms."""
    rng, rows, firms = np.random.default_rng(0), [], []
    for firm in range(n_firms):
        name = f"{word(rng)} {word(rng)}"
        for _ in range(n_sites):
            site = {key: word(rng, 4) for key in ("street", "town", "buyer", "project", "bank")}
            for _ in range(n_orders):
                rows.append(site | {"firm": name, "buyer": typo(rng, site["buyer"])})
                firms.append(firm)
    return rows, np.array(firms)


def answer(model, X, y, n_rounds):
    known = []
    for _ in range(n_rounds):
        asked = model.fit(X, known_pairs=known).questions(10).tolist()
        known += [(i, j, y[i] == y[j]) for i, j in asked]
    return known


def test_questions_are_open_distinct_and_the_same_on_every_run():
    model = RecordLinker(cannot_link=[pairs.Same("town")])
    y = np.where(Y < 10, Y, None)
    known = [(i, j, False) for i, j in model.fit(ROWS, y).questions(5).tolist()]
    asked = model.fit(ROWS, y, known).questions(20)
    assert_array_equal(model.questions(20), asked)
    distinct = set(map(tuple, asked.tolist()))
    assert len(distinct) == 20
    assert not distinct & {(i, j) for i, j, _ in known}
    for i, j in distinct:
        assert i < j
        assert y[i] is None or y[j] is None
        assert ROWS[i]["town"] is None or ROWS[i]["town"] != ROWS[j]["town"]


def test_nothing_is_asked_where_all_is_known():
    assert RecordLinker().fit(ROWS, Y).questions().shape == (0, 2)
    assert RecordLinker().fit(ROWS).questions(0).shape == (0, 2)
    with pytest.raises(ValueError, match="n == -1"):
        RecordLinker().fit(ROWS).questions(-1)
    with pytest.raises(NotFittedError):
        RecordLinker().questions()


def test_a_few_answers_teach_which_grouping_is_wanted():
    rows, firms = orders()
    model = RecordLinker()
    assert f1(firms, model.fit_predict(rows)) < 0.6
    assert f1(firms, model.fit_predict(rows, known_pairs=answer(model, rows, firms, 2))) > 0.95


def test_answers_of_no_teach_as_answers_of_yes_do():
    rows, firms = orders(n_sites=3, n_orders=2)
    sites = np.arange(len(rows)) // 2
    rows = [{key: row[key] for key in ("firm", "buyer")} for row in rows]
    for y in firms, sites:
        known = [
            (6 * k, 6 * k + step, y[6 * k] == y[6 * k + step]) for k in range(12) for step in (1, 3)
        ]
        known += [(6 * k, 6 * k + 6, False) for k in range(11)]
        assert f1(y[72:], RecordLinker().fit_predict(rows, known_pairs=known)[72:]) > 0.95


@pytest.mark.parametrize("way", ["y", "partial_fit"])
def test_ids_teach_what_answers_do(way):
    rows, firms = orders(30)
    model = RecordLinker().fit(rows[:320], firms[:320] if way == "y" else None)
    if way == "partial_fit":
        more, y = orders(40)
        model.partial_fit(more[480:], y[480:] + 1000)
    assert model.score(rows[320:], firms[320:]) > 0.95


def test_ids_teach_as_much_row_by_row_as_together():
    (rows, _), (others, _) = people(12, [2], seed=1), people(50, [2], seed=2)
    together, singly = (RecordLinker().fit(ROWS) for _ in range(2))
    together.partial_fit(rows, range(1000, 1024))
    for k, row in enumerate(rows):
        singly.partial_fit([row], [1000 + k])
    assert_allclose(singly.coef_, together.coef_, atol=0.05)
    assert len(set(singly.cluster(others))) > 75


def test_ids_that_trust_a_phone_do_not_join_strangers_with_a_default_one():
    rows, y = people(200, [1])
    rng = np.random.default_rng(0)
    renamed = [row | {"name": f"{word(rng)} {word(rng)}"} for row in rows]
    model = RecordLinker().fit(rows + renamed, [*y, *y])
    strangers = [row | {"phone": "0113 496 0100"} for row in people(40, [1], seed=3)[0]]
    assert len(set(model.cluster(strangers))) == 40


def test_answers_that_agree_with_the_model_cost_nothing():
    model, (rows, y) = RecordLinker(), people(150)
    known = answer(model, rows, y, 3)
    assert (
        f1(y, model.fit_predict(rows, known_pairs=known)) >= f1(y, model.fit_predict(rows)) - 0.005
    )


def test_two_wrong_answers_stay_local():
    model = RecordLinker()
    known = answer(model, ROWS, Y, 3)
    known[:2] = [(i, j, not same) for i, j, same in known[:2]]
    others = ~np.isin(Y, Y[[row for entry in known[:2] for row in entry[:2]]])
    assert f1(Y[others], model.fit_predict(ROWS, known_pairs=known)[others]) > 0.98


def test_a_row_that_fits_two_people_has_low_confidence():
    rows, _ = people(60, copies=(3,))
    halves = [
        a | {key: b[key] for key in ("street", "phone")}
        for a, b in zip(rows[:6], rows[6:12], strict=True)
    ]
    confidence = RecordLinker().fit(rows + halves).confidence_
    assert ((confidence >= 0) & (confidence <= 1)).all()
    assert np.median(confidence) > 0.95
    assert roc_auc_score(np.arange(len(confidence)) < len(rows), confidence) > 0.9


def test_confidence_is_one_where_the_user_has_placed_a_row_and_follows_new_rows():
    model = RecordLinker().fit(ROWS, [7] + [None] * (len(ROWS) - 1), [(1, 2, True)])
    assert model.confidence_[:3].tolist() == [1, 1, 1]
    stranger = people(1, seed=5)[0][0]
    expected = [best[0][1] for best in _stream_of(model).match([ROWS[10], stranger], topn=1)]
    assert model.partial_fit([ROWS[10], stranger]).confidence_ == pytest.approx(expected, abs=0.02)


def _stream_of(model):
    stream = model.stream()
    stream.add(ROWS, labels=model.labels_)
    return stream


SHOPS = [
    {"name": "Alder Books", "street": "12 Mill Lane", "till": "a"},
    {"name": "Birch Cafe", "street": "3 Harbour Road", "till": "b"},
    {"name": "Alder Books", "street": "12 Mill Ln", "till": "c"},
    {"name": "Cedar Tools", "street": "80 Station Square", "till": "b"},
]


def shop_linker(**params):
    return RecordLinker(columns=["name", "street"], **params)


def test_a_cluster_that_is_ruled_out_takes_no_confidence():
    assert shop_linker().fit(SHOPS, known_pairs=[(0, 2, False)]).confidence_.min() > 0.9
    model = shop_linker(cannot_link=[pairs.Same("till")]).fit([*SHOPS, SHOPS[3]])
    assert model.confidence_[3:].min() > 0.9
    assert model.partial_fit([SHOPS[1]]).confidence_[0] > 0.9


def ward_rule(compare):
    return [pairs.Function(lambda row, other: compare(row["ward"], other["ward"]), columns="ward")]


@pytest.mark.parametrize("compare", [np.greater, np.less])
def test_a_rule_that_holds_one_way_settles_a_pair_of_a_whole_table(compare):
    wards = np.arange(len(ROWS)) % 2
    frame = pd.DataFrame(ROWS).assign(ward=wards)
    one_way, both_ways = (
        RecordLinker(columns=list(ROWS[0]), cannot_link=ward_rule(each)).fit(frame)
        for each in (compare, np.not_equal)
    )
    assert_array_equal(one_way.labels_, both_ways.labels_)
    assert_array_equal(one_way.confidence_, both_ways.confidence_)
    i, j = one_way.questions(30).T
    assert len(i) == 30
    assert_array_equal(wards[i], wards[j])


def test_a_rule_holds_one_way_for_rows_that_come_after_the_table():
    shops = [shop | {"ward": 1} for shop in SHOPS]
    model = shop_linker(cannot_link=ward_rule(np.greater)).fit(shops)
    labels = model.labels_
    lower, higher = model.partial_fit([SHOPS[1] | {"ward": 0}, SHOPS[3] | {"ward": 2}]).labels_
    assert lower == labels[1]
    assert higher not in labels
    asked = model.questions(100).tolist()
    assert [1, 4] in asked
    assert not any(5 in pair for pair in asked)


@pytest.mark.parametrize(("rules", "n_suggested"), [(None, 1), ([pairs.Same("till")], 0)])
def test_no_merge_is_suggested_that_any_two_members_forbid(rules, n_suggested):
    stream = shop_linker(cannot_link=rules).fit(SHOPS).stream()
    stream.add(SHOPS, labels=[0, 0, 1, 1])
    stream.add([SHOPS[0] | {"till": "d"}])
    assert len(stream.suggest_merges()) == n_suggested


def test_no_merge_is_suggested_that_undoes_a_split():
    stream = shop_linker().fit(SHOPS).stream()
    stream.add([SHOPS[0], SHOPS[2], SHOPS[0]], labels=[0, 1, None])
    assert len(stream.suggest_merges()) == 1
    stream.merge(0, 1)
    stream.relabel(1)
    assert stream.suggest_merges() == []


@pytest.mark.parametrize("blank", [pd.NA, pd.NaT, np.nan])
def test_a_blank_cell_is_no_label(blank):
    stream = shop_linker().fit(SHOPS).stream()
    stream.add(SHOPS)
    with pytest.raises(ValueError, match="is not a label"):
        stream.relabel(0, blank)


def test_a_removed_row_is_no_rival():
    rows = [row | {"source": k % 2} for k, row in enumerate(ROWS)]
    model = RecordLinker(source_column="source").fit(rows)
    with_removed, without = model.stream(), model.stream()
    with_removed.add([row | {"source": 2} for row in rows[:40]], labels=range(100, 140))
    for stream in with_removed, without:
        stream.add(rows[:40], labels=range(40))
    with_removed.remove(range(40))
    found, expected = (np.array(each.match(rows[40:], 1)) for each in (with_removed, without))
    # The links between the other rows keep the scores that they got beside the removed ones.
    assert np.mean(found[..., 0] == expected[..., 0]) > 0.97
    assert np.abs(found - expected)[..., 1].mean() < 0.02
