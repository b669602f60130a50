import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from sklearn_sglove import metrics
from sklearn_sglove.io import read_conll, write_conll

TEXT = """#begin document (tale); part 000
tale   0   0   Her   *   (1|(0)
tale   0   1   cat   *   1)
tale   0   2   ran   *   -

tale   0   0   It    *   (1)

#end document
"""
MENTIONS = [(0, 0, 2, "Her cat", 1), (0, 0, 1, "Her", 0), (1, 3, 4, "It", 1)]
TABBED = "\n".join(
    line if line[:1] in "#" else "\t".join(line.split()).rstrip("-") for line in TEXT.split("\n")
)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "tale.conll").write_text(TEXT)
    return tmp_path / "tale.conll"


@pytest.mark.parametrize(
    "text", [TEXT, TABBED, TABBED.replace(")\n", ")\t\n"), "\ufeff" + TEXT.replace("\n", " \r\n")]
)
def test_mentions_in_text_order_and_predictions_written_back(path, text):
    path.write_bytes(text.encode())
    mentions = read_conll(path)
    assert list(mentions.itertuples(index=False)) == [("(tale); part 000", *m) for m in MENTIONS]
    write_conll(mentions, ["x", "x", -1], path, source=path)
    assert_frame_equal(read_conll(path), mentions.assign(entity=[0, 0, 4]))


def test_other_columns_are_copied_as_they_are(path):
    write_conll(read_conll(path)[2:], [7], path, source=path)
    expected = TEXT.replace("(1|(0)", "-").replace("   1)", "   -").replace("(1)", "(0)")
    assert path.read_text() == expected


@pytest.mark.parametrize("seed", range(20))
def test_random_mentions_survive_a_round_trip_or_are_refused_for_crossing(path, seed):
    rng = np.random.default_rng(seed)
    spans = sorted(
        {tuple(np.sort(rng.integers(4, size=2))) for _ in range(5)}, key=lambda s: (s[0], -s[1])
    )
    labels = rng.integers(2, size=len(spans))
    mentions = pd.DataFrame(spans, columns=["start", "end"]).assign(document="(tale); part 000")
    mentions["end"] += 1
    both = list(zip(spans, labels, strict=True))
    if any(a < c < b < d and x == y for (a, b), x in both for (c, d), y in both):
        with pytest.raises(ValueError, match="crosses"):
            write_conll(mentions, labels, path, source=path)
    else:
        write_conll(mentions, labels, path, source=path)
        again = read_conll(path)
        assert list(zip(again["start"], again["end"] - 1, strict=True)) == spans
        assert again["entity"].tolist() == pd.factorize(labels)[0].tolist()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT.replace("   1)", "   -"), "line 2.*never closes"),
        (TEXT.replace("(1|", ""), "line 3.*not open"),
        (TEXT.replace("(1)", "(x)"), "line 6.*not coreference"),
        (TEXT.replace("0   2   ran   *", ""), "line 4.*too few"),
        (TEXT.removesuffix("#end document\n"), "cut off"),
        (TEXT.replace("#end", "#begin"), "line 8.*not ended"),
        (TEXT + TEXT, "line 9.*already"),
        (TEXT.partition("\n")[2], "line 1.*outside"),
        ("", "no '#begin"),
    ],
)
def test_errors_name_the_place(path, text, message):
    path.write_text(text)
    with pytest.raises(ValueError, match=f"tale.conll.*{message}"):
        read_conll(path)


def test_predictions_that_do_not_fit_leave_the_file_alone(path):
    mentions = read_conll(path)
    for table, labels, message in [
        (mentions, [0], "each of the 3"),
        (mentions.drop(columns="end"), [0, 1, 2], "needs the columns"),
        (mentions.assign(end=10), [0, 1, 2], "no token 9"),
    ]:
        with pytest.raises(ValueError, match=message):
            write_conll(table, labels, path, source=path)
    assert path.read_text() == TEXT


def test_litbank_survives_a_round_trip(public_data, path):
    files = sorted((public_data("litbank") / "coref" / "conll").glob("*.conll"))
    mentions = read_conll(files)
    assert (len(files), len(mentions)) == (100, 29_103)
    write_conll(mentions, mentions["entity"], path, source=files)
    again = read_conll(path)
    assert_frame_equal(again.drop(columns="entity"), mentions.drop(columns="entity"))
    groups = mentions["document"]
    assert metrics.conll_f1_score(mentions["entity"], again["entity"], groups=groups) == 1
