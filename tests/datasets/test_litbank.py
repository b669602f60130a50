import numpy as np
import pytest

from sklearn_sglove.datasets import load_litbank

pytest.importorskip("pandas")

TEXT = """Ann met her brother .
“ I know , ” said he , “ you see . ”
' We saw the boys ' dog , ' I said .
"""
ANNOTATIONS = """MENTION\tT1\t0\t2\t0\t2\ther\tPER\tPRON
MENTION\tT2\t0\t2\t0\t3\ther brother\tPER\tNOM
MENTION\tT3\t0\t0\t0\t0\tAnn\tPER\tPROP
MENTION\tT4\t1\t1\t1\t1\tI\tPER\tPRON
MENTION\tT5\t1\t6\t1\t6\the\tPER\tPRON
MENTION\tT6\t1\t9\t1\t9\tyou\tPER\tPRON
MENTION\tT7\t2\t6\t2\t6\tdog\tPER\tNOM
MENTION\tT8\t2\t9\t2\t9\tI\tPER\tPRON
COREF\tT1\tAnn-0
COREF\tT3\tAnn-0
COREF\tT6\tAnn-0
COREF\tT2\tbrother-1
COREF\tT4\tbrother-1
COREF\tT5\tbrother-1
COP\tT7\tT8
"""


def write(root, name="a", annotations=ANNOTATIONS, **how):
    folder = root / "coref" / "tsv"
    folder.mkdir(parents=True, exist_ok=True)
    for suffix, text in ("ann", annotations), ("txt", TEXT):
        (folder / f"{name}_brat.{suffix}").write_text(text, **{"encoding": "utf-8"} | how)


def write_folds(root, **parts):
    for fold in range(10):
        folder = root / "litbank_tenfold_splits" / str(fold)
        folder.mkdir(parents=True)
        for part, name in parts.items():
            (folder / f"{part}.ids").write_text(f"{name}_brat.tsv\n")


@pytest.mark.parametrize("how", [{}, {"newline": "\r\n"}, {"encoding": "utf-16"}])
def test_rows_and_entities(tmp_path, how):
    write(tmp_path, **how)
    X, y = load_litbank(tmp_path, return_X_y=True)
    assert X["text"].tolist() == ["Ann", "her brother", "her", "I", "he", "you", "dog", "I"]
    assert y.tolist() == [0, 1, 0, 1, 1, 0, 2, 3]
    assert X["quote"].fillna(-1).tolist() == [-1, -1, -1, 0, -1, 0, 1, -1]
    row = X.drop(columns="quote").iloc[4].tolist()
    assert row == ["a", "he", 1, 11, 12, "PER", "PRON", "” said", ", “"]


def test_a_no_break_space_is_a_space(tmp_path):
    write(tmp_path, annotations=ANNOTATIONS.replace(" ", "\u00a0"))
    assert load_litbank(tmp_path).data["text"][1] == "her brother"


def test_folds(tmp_path):
    for name in "abc":
        write(tmp_path, name)
    assert load_litbank(tmp_path).folds is None
    write_folds(tmp_path, train="c", dev="a", test="b")
    fold = load_litbank(tmp_path).folds[9]
    assert [*fold.dev, *fold.test, *fold.train] == list(range(24))


@pytest.mark.parametrize(("dev", "message"), [("a", "is twice"), ("z", "is not in coref")])
def test_bad_folds(tmp_path, dev, message):
    write(tmp_path)
    write_folds(tmp_path, train="a", dev=dev)
    with pytest.raises(ValueError, match=rf"dev\.ids, line 1: .* {message}"):
        load_litbank(tmp_path)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("MENTION\tT9\t0\t0", "expected a tab-separated"),
        ("MENTION\tT1\t0\t0\t0\t0\tAnn\tPER\tPROP", "T1 is defined twice"),
        ("MENTION\tT9\t0\t1\t0\t1\tAnn\tPER\tPROP", "'Ann' is not at token 1"),
        ("MENTION\tT9\t7\t0\t7\t0\tAnn\tPER\tPROP", "'Ann' is not at token 0"),
        ("COREF\tT1\tbrother-1", "T1 has two entities"),
        ("COREF\tT9\tAnn-0", "no MENTION defines T9"),
    ],
)
def test_errors_name_file_and_line(tmp_path, line, message):
    write(tmp_path, annotations=ANNOTATIONS + line)
    with pytest.raises(ValueError, match=rf"a_brat\.ann, line 16: {message}"):
        load_litbank(tmp_path)


def test_nothing_to_read(tmp_path):
    with pytest.raises(FileNotFoundError, match="git clone"):
        load_litbank(tmp_path)
    write(tmp_path, annotations="")
    with pytest.raises(ValueError, match="holds no mention"):
        load_litbank(tmp_path)


def test_published_counts(public_data):
    corpus = load_litbank(public_data("litbank"))
    entities = corpus.target.groupby(corpus.data["document"]).nunique()
    assert (len(entities), len(corpus.data), entities.sum()) == (100, 29_103, 7_927)
    tested = np.concatenate([fold.test for fold in corpus.folds])
    assert np.array_equal(np.sort(tested), np.arange(29_103))
