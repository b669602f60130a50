import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, normalize

from sklearn_sglove import (
    CooccurrenceVectorizer,
    LeftLinkClusterer,
    SimplerGloVe,
    WordVectors,
    load_coreference_model,
    plot,
)

from .reference import topic_texts

pyplot = pytest.importorskip("matplotlib.pyplot")
pyplot.switch_backend("agg")
TEXTS, Y = topic_texts(0, n_documents=20)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def model():
    steps = CooccurrenceVectorizer(), SimplerGloVe(3, random_state=0), LeftLinkClusterer()
    return make_pipeline(*steps).fit(TEXTS, Y)


def written(display):
    display.figure_.canvas.draw()
    return [text.get_text() for text in display.ax_.texts]


def test_word_map_writes_words_as_they_are(model):
    words = WordVectors([r"$\broken{$", 7, "c"], [[1, 0], [1, 1], [0, 2]], [1, 9, 5])
    display = plot.WordMapDisplay.from_estimator(words, 3, projection=FunctionTransformer())
    assert written(display) == ["7", "c", r"$\broken{$"]
    assert_allclose(display.ax_.collections[0].get_offsets(), normalize(words.vectors[[1, 2, 0]]))
    cat, dog, loan = plot.WordMapDisplay.from_estimator(model[:2], ["cat", "dog", "loan"]).points
    assert np.linalg.norm(cat - dog) < np.linalg.norm(cat - loan)


def test_loss_curves_share_axes(model):
    first = plot.LossCurveDisplay.from_estimator(model[:2], name="vectors")
    plot.LossCurveDisplay.from_estimator(model, name="links", ax=first.ax_)
    assert [list(line.get_ydata()) for line in first.ax_.lines] == [
        s.loss_curve_ for s in model[1:]
    ]
    assert [text.get_text() for text in first.ax_.get_legend().texts] == ["vectors", "links"]


def test_norm_against_frequency(model):
    display = plot.NormFrequencyDisplay.from_estimator(model[1], annotate=["the"])
    expected = np.c_[model[0].word_counts_, np.linalg.norm(model[1].components_, axis=0)]
    assert_allclose(display.ax_.collections[0].get_offsets(), expected, rtol=1e-5)
    assert written(display) == ["the"]


def test_link_diagram_has_an_arc_from_each_joining_row(model):
    display = plot.LinkDisplay.from_estimator(model, TEXTS[:6], texts="abcdef")
    assert_array_equal(display.labels, Y[:6])
    arcs = [line.get_ydata()[[0, -1]] for line in display.ax_.lines if line.get_marker() == "None"]
    assert_allclose(arcs, np.c_[2:6, display.antecedents[2:]], atol=1e-9)
    assert written(display) == list("abcdef")


def test_feature_weights_are_the_largest(model):
    display = plot.FeatureWeightsDisplay.from_estimator(model, n_features=2)
    weights = dict(zip(model[-1].pair_feature_names_, model[-1].coef_, strict=True))
    names = [label.get_text() for label in display.ax_.get_yticklabels()]
    assert set(names) == set(sorted(weights, key=lambda name: abs(weights[name]))[-2:])
    assert [bar.get_width() for bar in display.ax_.patches] == [weights[name] for name in names]


def test_errors(model, monkeypatch):
    for display, arguments, error, message in [
        (plot.WordMapDisplay, [SimplerGloVe()], NotFittedError, "not fitted"),
        (plot.WordMapDisplay, [model], TypeError, "needs word_vectors_"),
        (plot.WordMapDisplay, [model[1], 1], ValueError, "two words"),
        (plot.NormFrequencyDisplay, [WordVectors(["a"], [[1]])], ValueError, "no word_counts"),
        (plot.LossCurveDisplay, [LeftLinkClusterer().fit([[0], [1]])], ValueError, "no loss"),
    ]:
        with pytest.raises(error, match=message):
            display.from_estimator(*arguments)
    with pytest.raises(ValueError, match="20 rows but 1 texts"):
        plot.LinkDisplay.from_estimator(model, TEXTS, texts=["one"])
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        plot.LossCurveDisplay.from_estimator(model)


def test_a_waterfall_runs_from_the_intercept_to_the_score():
    X = [{"a": k % 3, "b": k % 2, "c": k % 5} for k in range(30)]
    model = LeftLinkClusterer(random_state=0).fit(X, [row["a"] for row in X])
    stream = model.stream()
    stream.add(X[:3])
    score = sum(model.explain(X, 3, 0).values())
    for display in (
        plot.ExplanationDisplay.from_estimator(model, X, 3, 0, n_features=2),
        plot.ExplanationDisplay.from_stream(stream, X[3], 0, n_features=2),
    ):
        *steps, total = display.ax_.patches
        names = [label.get_text() for label in display.ax_.get_yticklabels()]
        assert (names[0], names[-2].split()[1], len(names)) == ("intercept", "others", 5)
        ends = [bar.get_x() + bar.get_width() for bar in steps]
        assert_allclose([bar.get_x() for bar in steps], [0, *ends[:-1]])
        assert_allclose([ends[-1], total.get_width()], score)


def test_the_names_of_close_words_do_not_cover_each_other():
    points = np.array([[0, 0], [0.001, 0], [0, 0.001], [1, 1]])
    display = plot.WordMapDisplay(["cat", "dog", "mouse", "loan"], points).plot()
    lines = sorted(text.xyann[1] for text in display.ax_.texts[:3])
    assert np.diff(lines).min() > 9
    assert display.ax_.texts[3].xyann[1] == lines[-1]


def test_entities_are_coloured_where_their_words_stand():
    from .parses import SIBLINGS, parsed

    doc = parsed(SIBLINGS)
    display = plot.EntityDisplay.from_estimator(load_coreference_model(), doc)
    assert display.clusters == [[(0, 3), (8, 11), (22, 25)], [(8, 19), (33, 36)]]
    bars = display.ax_.patches
    assert [(bar.get_x(), bar.get_width()) for bar in bars[:4]] == [
        (0, 3),
        (8, 3),
        (22, 3),
        (8, 11),
    ]
    assert len({bar.get_facecolor() for bar in bars}) == 2
    doc.spans["coref_clusters_1"], doc.spans["coref_clusters_2"] = [doc[:1]], [doc[2:4], doc[7:8]]
    assert plot.EntityDisplay.from_doc(doc[5:]).clusters == [[], [(11, 14)]]
    assert len(plot.EntityDisplay.from_doc(doc).clusters) == 2


@pytest.mark.parametrize("text", ["$x^$ \\frac\tand\n\nmore " * 9, "x" * 200])
def test_a_mention_may_span_lines_of_any_text(text):
    display = plot.EntityDisplay(text, [[(0, len(text))]]).plot()
    display.figure_.canvas.draw()
    assert sum(bar.get_width() for bar in display.ax_.patches) == len(text)


@pytest.mark.parametrize(
    ("text", "span", "message"),
    [
        ("Ann left. " * 20_000, (0, 3), "Draw a slice"),
        ("Ann left.", (4, 99), "no stretch"),
        ("Ann left.", (-3, 2), "no stretch"),
        ("Ann left.", (3, 3), "no stretch"),
    ],
    ids=["a book", "past the end", "negative", "empty"],
)
def test_entities_that_cannot_be_drawn(text, span, message):
    with pytest.raises(ValueError, match=message):
        plot.EntityDisplay(text, [[span]]).plot()


def test_entities_need_a_parsed_text():
    with pytest.raises(TypeError, match="Doc or Span, not a str"):
        plot.EntityDisplay.from_doc("Ann left.")
    with pytest.raises(TypeError, match="returns, not a str"):
        plot.EntityDisplay.from_estimator(load_coreference_model(), "Ann left.")
