import json

import numpy as np
import pandas as pd
import pytest

from sklearn_sglove import io, metrics

NAMES = {"muc": "muc", "bcub": "b_cubed", "ceafe": "ceaf_e", "ceafm": "ceaf_m", "blanc": "blanc"}


def table(entities, document="d"):
    """Make a mention of each token whose entity is not a space."""
    return [
        {"document": document, "start": k, "end": k + 1, "entity": entity}
        for k, entity in enumerate(entities)
        if entity != " "
    ]


def test_all_cases_of_the_reference_scorer(public_data):
    folder = public_data("coreference-scorer-cases")
    cases = json.loads((folder / "expected.json").read_text())["cases"]
    assert len(cases) == 36
    for case in cases:
        # Some of the files have no words.
        paths = folder / case["key_file"], folder / case["response_file"]
        sides = (io.read_conll(path, word_column=0) for path in paths)
        scores = metrics.coreference_scores(*sides)
        expected = {NAMES[name]: value for name, value in case["scorer_v8_01_run"].items()}
        for name, value in (expected | {"lea": case["published_lea_coval"]}).items():
            precision, recall, fscore = scores[name]
            if value is not None:
                assert [recall, precision, fscore] == pytest.approx(value, abs=2e-4), case["id"]


def test_the_example_of_pradhan_et_al():
    scores = metrics.coreference_scores(table("aaabbbb  "), table("xxyy zzzz"))
    assert scores["mentions"][:2] == pytest.approx((6 / 8, 6 / 7))
    assert scores["muc"] == pytest.approx((0.4, 0.4, 0.4))
    assert scores["b_cubed"][:2] == pytest.approx((0.5, 35 / 84))
    assert scores["ceaf_m"][:2] == pytest.approx((0.5, 4 / 7))
    assert scores["ceaf_e"][:2] == pytest.approx((1.3 / 3, 0.65))
    assert scores["blanc"][:2] == pytest.approx(((2 / 8 + 8 / 20) / 2, (2 / 9 + 8 / 12) / 2))
    assert scores["conll"].fscore == pytest.approx((0.4 + 5 / 11 + 0.52) / 3)


@pytest.mark.parametrize("seed", range(5))
def test_the_same_mentions_score_as_their_labels_do(seed):
    true, pred, groups = np.random.default_rng(seed).integers(0, [[6], [5], [3]], (3, 40))
    spans = pd.DataFrame({"document": groups, "start": range(40), "end": range(1, 41)})
    scores = metrics.coreference_scores(spans.assign(entity=true), spans.assign(entity=pred)[::-1])
    for name in [*NAMES.values(), "lea"]:
        metric = getattr(metrics, f"{name}_precision_recall_fscore")
        assert scores[name] == pytest.approx(metric(true, pred, groups=groups))


def test_singletons_are_dropped_from_both_sides_of_each_document():
    true = table("aab c") + table("b", "other")
    pred = table([0, 0, -1, -1, 1]) + table([1], "other")
    scores = metrics.coreference_scores(true, pred, singletons=False)
    assert scores["conll"] == scores["mentions"] == (1, 1, 1)
    assert metrics.coreference_scores(true, pred)["mentions"][:2] == (5 / 6, 1)


@pytest.mark.parametrize(("true", "pred"), [("aa", ""), ("", "aa"), ("", ""), ("aa  ", "  aa")])
def test_nothing_in_common_scores_zero(true, pred):
    assert set(metrics.coreference_scores(table(true), table(pred)).values()) == {(0, 0, 0)}


@pytest.mark.parametrize(
    ("pred", "message"),
    [
        (table("aa", "other"), "share no document"),
        (table([None, None]), "with no entity"),
        (table("aa") + table("b", None), "with no document"),
        ([*table("aa"), table("a")[0] | {"start": None}], "with no start"),
        ([table("a")[0] | {"start": "0", "end": "1"}], "must hold numbers"),
        ([{"start": 0, "end": 1}], "needs the columns"),
    ],
)
def test_tables_that_cannot_be_compared(pred, message):
    with pytest.raises(ValueError, match=message):
        metrics.coreference_scores(table("aa"), pred)
