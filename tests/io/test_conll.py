import gzip
import random

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from sklearn_sglove import metrics
from sklearn_sglove.io import read_conll, write_conll
from tests.io.coreference import assert_round_trip, random_mentions, random_sentences, rows_of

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
TYPED = """# begin document
0\tThe\t(animal-1
1\tmill\t(place-2-Old_Mill_%28York%29)
2\tcat\tanimal-1)
3\tlicked\t_
4\tits\t(object-3(animal-1)
5\tpaw\tobject-3)
# end document
"""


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
        (mentions.assign(end=0), [0, 1, 2], "is empty"),
        (mentions.assign(document="other"), [0, 1, 2], "no token 0 in the document 'other'"),
    ]:
        with pytest.raises(ValueError, match=message):
            write_conll(table, labels, path, source=path)
    assert path.read_text() == TEXT


def test_litbank_survives_a_round_trip(public_data, path):
    files = sorted((public_data("litbank") / "coref" / "conll").glob("*.conll"))
    mentions = read_conll(files)
    assert (len(files), len(mentions)) == (100, 29_103)
    files = files[::10]
    mentions = read_conll(files)
    write_conll(mentions, mentions["entity"], path, source=files)
    again = read_conll(path)
    assert_frame_equal(again.drop(columns="entity"), mentions.drop(columns="entity"))
    groups = mentions["document"]
    assert metrics.conll_f1_score(mentions["entity"], again["entity"], groups=groups) == 1


@pytest.mark.parametrize(
    "text", [TYPED, TYPED.replace("\t", "  "), TYPED.replace("\n", "\t\n"), TYPED.rstrip()]
)
def test_three_columns_with_types(path, text):
    path.write_text(text)
    assert list(read_conll(path).itertuples(index=False)) == [
        ("tale", 0, 0, 3, "The mill cat", 1, "animal"),
        ("tale", 0, 1, 2, "mill", 2, "place"),
        ("tale", 0, 4, 6, "its paw", 3, "object"),
        ("tale", 0, 4, 5, "its", 1, "animal"),
    ]
    assert_round_trip(path)
    assert "animal" not in path.with_suffix(".out").read_text()


def test_a_closing_type_tells_two_mentions_of_an_entity_apart(path):
    path.write_text("#begin document\n0 a (x-1\n1 b (non-ref-1\n2 c x-1)\n3 d 1)\n#end document")
    assert read_conll(path)[["text", "entity_type"]].to_numpy().tolist() == [
        ["a b c", "x"],
        ["b c d", "non-ref"],
    ]


def test_documents_with_no_name_are_named_after_their_files(path):
    other, out = path.with_name("mill.v2.conll.gz"), path.with_name("out")
    path.write_text(TYPED * 2)
    other.write_bytes(gzip.compress(TYPED.encode()))
    mentions = read_conll([path, other])
    assert mentions["document"].unique().tolist() == ["tale", "tale#2", "mill.v2"]
    write_conll(mentions, mentions["entity"], out, source=[path, other])
    assert read_conll(out)["document"].tolist() == mentions["document"].tolist()
    with pytest.raises(ValueError, match=r"line 1: there is already .*'tale'.* Rename one file"):
        read_conll([path, path])


def test_a_lone_document_with_no_name_keeps_its_first_line(path):
    path.write_text(TYPED)
    write_conll(read_conll(path), [0, 1, 2, 0], path, source=path)
    assert path.read_text().startswith("# begin document\n0\tThe\t(0\n")


@pytest.mark.parametrize("seed", range(30))
def test_random_typed_documents(path, seed):
    rng, lines, expected = random.Random(seed), [], []
    before, after = rng.choice([("", ""), ("d\t0\t", "\t*")])
    for name in "tale", "tale#2":
        sentences = random_sentences(rng)
        mentions = random_mentions(rng, sentences)
        labels = ["place-0-A_%28b%29-2", "non-ref-1", "time-2"]
        types = ["place", "non-ref", "time"]
        expected += [(*row, types[row[-1]]) for row in rows_of(name, sentences, mentions)]
        lines.append("#begin document")
        at = 0
        for sentence in sentences:
            for word in sentence:
                marks = [f"{labels[e]})" for a, b, e in mentions if a < at == b - 1]
                marks += [f"({labels[e]}" + ")" * (b == a + 1) for a, b, e in mentions if a == at]
                cell = rng.choice(["", "|"]).join(marks) or "_"
                lines.append(f"{before}{at}\t{word}{after}\t{cell}")
                at += 1
            lines.append("")
        lines.append("#end document")
    path.write_text("\n".join(lines), encoding="utf-8")
    assert list(read_conll(path).itertuples(index=False)) == expected
    assert_round_trip(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TYPED.replace("\tobject-3)", "\tplace-3)"), "line 7.*place-3 closes, but is not open"),
        (TYPED.replace("(animal-1)", "(animal)"), "line 6.*not coreference"),
        (TYPED.replace("licked", "licked\tat"), "line 5.*4 columns follow lines of 3"),
        (TYPED.replace("(animal-1\n", "(animal-1" * 1001 + "\n"), "line 2.*over 1,000 mentions"),
    ],
    ids=range(4),
)
def test_errors_in_typed_files_name_the_place(path, text, message):
    path.write_text(text)
    with pytest.raises(ValueError, match=f"tale.conll.*{message}"):
        read_conll(path)
