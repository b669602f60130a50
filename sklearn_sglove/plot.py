"""Pictures of fitted models, as scikit-learn's Display classes. Drawing needs matplotlib.

``from_estimator`` computes and draws. The display that it returns keeps the numbers, has ``ax_``
and ``figure_``, and can `plot` again on other axes. Given a pipeline, it draws the last step.
"""

import textwrap
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from sklearn_sglove._pipelines import transform, unwrap
from sklearn_sglove.embedding import WordVectors
from sklearn_sglove.io import SPAN_PREFIX, mention_rows

__all__ = [
    "EntityDisplay",
    "ExplanationDisplay",
    "FeatureWeightsDisplay",
    "LinkDisplay",
    "LossCurveDisplay",
    "NormFrequencyDisplay",
    "WordMapDisplay",
]

# A user's words are text, also where they hold dollar signs.
_TEXT = {"parse_math": False, "usetex": False, "fontsize": 9}


class _Display(ABC):
    def plot(self, ax: Any = None) -> Self:
        """Draw the picture.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        display
            This object, with ``ax_`` and ``figure_`` set.
        """
        if ax is None:
            try:
                from matplotlib import pyplot
            except ImportError as error:
                raise ImportError("Drawing needs matplotlib: `pip install matplotlib`.") from error
            _, ax = pyplot.subplots(layout="constrained")
        self._draw(ax)
        self.ax_, self.figure_ = ax, ax.figure
        return self

    @abstractmethod
    def _draw(self, ax: Any) -> None:
        """Draw on `ax`."""


def _fitted(estimator: Any, attribute: str) -> Any:
    """Return a fitted attribute of an estimator, or of the last step of a pipeline."""
    estimator = unwrap(estimator)[1]
    check_is_fitted(estimator)
    if not hasattr(estimator, attribute):
        raise TypeError(f"This picture needs {attribute}, which {estimator!r} does not have.")
    return getattr(estimator, attribute)


def _word_vectors(source: Any) -> WordVectors:
    return source if isinstance(source, WordVectors) else _fitted(source, "word_vectors_")


@dataclass(eq=False)
class WordMapDisplay(_Display):
    """Words on a plane, near those that are similar.

    Parameters
    ----------
    words : list
        The words.
    points : ndarray of shape (n_words, 2)
        Their places.

    Attributes
    ----------
    ax_ : matplotlib.axes.Axes
        The axes that were drawn on.
    figure_ : matplotlib.figure.Figure
        Their figure.
    """

    words: list[Any]
    points: np.ndarray

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        words: int | Iterable[Any] = 50,
        *,
        projection: Any = None,
        ax: Any = None,
    ) -> Self:
        """Project some words' vectors, scaled to length 1, and draw them.

        Parameters
        ----------
        estimator : SimplerGloVe or WordVectors
            The vectors.
        words : int or iterable, default=50
            The words, or how many of the most frequent ones.
        projection : transformer, default=None
            Reduces to two components, such as ``TSNE()``. None means PCA.
        ax : matplotlib.axes.Axes, default=None
            Where to draw.

        Returns
        -------
        WordMapDisplay
            The display.
        """
        vectors = _word_vectors(estimator)
        if isinstance(words, int | np.integer):
            words = vectors.words[vectors._most_frequent(max(int(words), 0))]
        chosen = list(words)
        if len(chosen) < 2:
            raise ValueError("A word map needs at least two words.")
        projection = PCA(2, random_state=0) if projection is None else clone(projection)
        points = np.asarray(projection.fit_transform(normalize(vectors[chosen])))
        return cls(chosen, points[:, :2]).plot(ax)

    def _draw(self, ax: Any) -> None:
        ax.scatter(*self.points.T, s=12)
        ax.margins(0.2)
        ax.set(xticks=[], yticks=[])
        ax.autoscale_view()
        names = list(map(str, self.words))
        places = ax.transData.transform(self.points) * 72 / ax.figure.dpi
        for name, point, drop in zip(names, self.points, _drops(names, places), strict=True):
            line = {"arrowstyle": "-", "linewidth": 0.4, "color": "0.6", "relpos": (0, 0.5)}
            style = {**_TEXT, "arrowprops": line if drop else None}
            ax.annotate(name, point, xytext=(5, 2 - drop), textcoords="offset points", **style)


def _drops(names: list[str], places: np.ndarray) -> np.ndarray:
    """Return how far down to move each name to clear those above it, in typographic points."""
    height, letter_width, most = 10, 5.5, 60
    left, top = places.T.copy()
    right = left + letter_width * np.array(list(map(len, names)))
    order = np.argsort(-top, kind="stable")
    for n_placed, k in enumerate(order):
        above = order[:n_placed]
        in_the_way = top[above[(left[above] < right[k]) & (left[k] < right[above])]]
        free = top[k]
        for other in np.sort(in_the_way)[::-1]:
            if abs(other - free) < height - 1e-9:
                free = other - height
        # In a crowd, a name that overlaps is better than one far from its point.
        if top[k] - free <= most:
            top[k] = free
    return np.asarray(places[:, 1] - top)


@dataclass(eq=False)
class LossCurveDisplay(_Display):
    """The loss after each sweep of a fit.

    Parameters
    ----------
    losses : ndarray of shape (n_iter,)
        The losses.
    name : str, default=None
        The curve's name in the legend.

    Attributes
    ----------
    ax_ : matplotlib.axes.Axes
        The axes that were drawn on.
    figure_ : matplotlib.figure.Figure
        Their figure.
    """

    losses: np.ndarray
    name: str | None = None

    @classmethod
    def from_estimator(cls, estimator: Any, *, name: str | None = None, ax: Any = None) -> Self:
        """Draw an estimator's ``loss_curve_``.

        Parameters
        ----------
        estimator : SimplerGloVe or LeftLinkClusterer
            A fitted estimator.
        name : str, default=None
            The curve's name in the legend.
        ax : matplotlib.axes.Axes, default=None
            Where to draw.

        Returns
        -------
        LossCurveDisplay
            The display.
        """
        losses = np.array(_fitted(estimator, "loss_curve_"))
        if len(losses) == 0:
            raise ValueError("There is no loss to draw: a fit without labels learns nothing.")
        return cls(losses, name).plot(ax)

    def _draw(self, ax: Any) -> None:
        ax.plot(np.arange(len(self.losses)) + 1, self.losses, marker=".", label=self.name)
        ax.set(xlabel="iteration", ylabel="loss")
        ax.locator_params("x", integer=True)
        if self.name:
            ax.legend()


@dataclass(eq=False)
class NormFrequencyDisplay(_Display):
    """The length of each word's vector against how often the word occurred.

    Parameters
    ----------
    words : ndarray of shape (n_words,)
        The words.
    counts, norms : ndarray of shape (n_words,)
        Their counts, and the lengths of their vectors.
    annotate : list
        The words to name in the picture.

    Attributes
    ----------
    ax_ : matplotlib.axes.Axes
        The axes that were drawn on.
    figure_ : matplotlib.figure.Figure
        Their figure.
    """

    words: np.ndarray
    counts: np.ndarray
    norms: np.ndarray
    annotate: list[Any]

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, annotate: Iterable[Any] = (), ax: Any = None
    ) -> Self:
        """Draw a point for each word.

        Parameters
        ----------
        estimator : SimplerGloVe or WordVectors
            The vectors, with their word counts.
        annotate : iterable, default=()
            The words to name in the picture.
        ax : matplotlib.axes.Axes, default=None
            Where to draw.

        Returns
        -------
        NormFrequencyDisplay
            The display.
        """
        vectors = _word_vectors(estimator)
        if vectors.word_counts is None:
            raise ValueError("These vectors have no word_counts. Pass those to WordVectors.")
        named = list(vectors.words[vectors._rows(list(annotate))])
        return cls(
            vectors.words, vectors.word_counts, np.linalg.norm(vectors.vectors, axis=1), named
        ).plot(ax)

    def _draw(self, ax: Any) -> None:
        ax.scatter(self.counts, self.norms, s=5, alpha=0.3, linewidths=0, rasterized=True)
        for word, *point in zip(self.words, self.counts, self.norms, strict=True):
            if word in self.annotate:
                ax.plot(*point, "k.")
                ax.annotate(str(word), point, xytext=(3, 3), textcoords="offset points", **_TEXT)
        ax.set(xscale="log", xlabel="occurrences", ylabel="length of the vector")
        ax.margins(x=0.1)


@dataclass(eq=False)
class LinkDisplay(_Display):
    """Rows from top to bottom, coloured by cluster, each with an arc to the row it links to.

    A thicker arc is a more probable link. A square marks the first row of a cluster.

    Parameters
    ----------
    labels, antecedents, probabilities : ndarray of shape (n_rows,)
        As in a `~sklearn_sglove.linking.Placement`.
    texts : list of str
        What to write beside each row.

    Attributes
    ----------
    ax_ : matplotlib.axes.Axes
        The axes that were drawn on.
    figure_ : matplotlib.figure.Figure
        Their figure.
    """

    labels: np.ndarray
    antecedents: np.ndarray
    probabilities: np.ndarray
    texts: list[str]

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, *, texts: Iterable[Any] | None = None, ax: Any = None
    ) -> Self:
        """Cluster X as one new group, and draw its links. It suits up to some 40 rows.

        Parameters
        ----------
        estimator : LeftLinkClusterer
            A fitted clusterer. The earlier steps of a pipeline transform X.
        X : data frame, array-like or sparse matrix of shape (n_rows, n_columns)
            The rows.
        texts : iterable of shape (n_rows,), default=None
            What to write beside each row, up to 70 characters. None writes its number.
        ax : matplotlib.axes.Axes, default=None
            Where to draw.

        Returns
        -------
        LinkDisplay
            The display.
        """
        transformers, model = unwrap(estimator)
        X = transform(transformers, X)
        labels, *links = _fitted(model, "stream")().add(X, return_links=True)
        written = list(map(str, range(len(labels)) if texts is None else texts))
        if len(written) != len(labels):
            raise ValueError(f"There are {len(labels)} rows but {len(written)} texts.")
        return cls(labels, links[0], links[1], written).plot(ax)

    def _draw(self, ax: Any) -> None:
        angles = np.linspace(0, np.pi, 30)
        for row, (label, earlier) in enumerate(zip(self.labels, self.antecedents, strict=True)):
            color = f"C{label % 10}"
            ax.plot(0, row, "s" if earlier < 0 else "o", color=color)
            ax.text(0.04, row, " ".join(self.texts[row].split())[:70], va="center", **_TEXT)
            if earlier >= 0:
                span = row - earlier
                x = -0.5 * np.sqrt(span / len(self.labels)) * np.sin(angles)
                y = earlier + span * (1 + np.cos(angles)) / 2
                ax.plot(x, y, color=color, linewidth=0.5 + 2 * self.probabilities[row])
        ax.set(xlim=(-0.5, 1.3), ylim=(len(self.labels) - 0.5, -0.5))
        ax.set_axis_off()


@dataclass(eq=False)
class EntityDisplay(_Display):
    """A text in which the mentions of each entity share a colour and a number.

    It suits up to some 400 words, so draw a longer text a slice at a time.

    Parameters
    ----------
    text : str
        The text.
    clusters : list of list of (int, int)
        For each entity, the positions of each mention's first character and of the one past its
        last.

    Attributes
    ----------
    ax_ : matplotlib.axes.Axes
        The axes that were drawn on.
    figure_ : matplotlib.figure.Figure
        Their figure.
    """

    text: str
    clusters: list[list[tuple[int, int]]]

    @classmethod
    def from_doc(cls, doc: Any, *, ax: Any = None) -> Self:
        """Draw the entities that the spaCy component ``sglove_coreference`` found.

        Parameters
        ----------
        doc : spacy.tokens.Doc or spacy.tokens.Span
            A document, or a slice of one. An entity has the same number and colour in every slice.
        ax : matplotlib.axes.Axes, default=None
            Where to draw.

        Returns
        -------
        EntityDisplay
            The display.
        """
        if not hasattr(doc, "doc"):
            raise TypeError(f"doc must be a spaCy Doc or Span, not a {type(doc).__name__}.")
        groups = (spans for name, spans in doc.doc.spans.items() if name.startswith(SPAN_PREFIX))
        first, text = getattr(doc, "start_char", 0), doc.text
        places = ([(s.start_char - first, s.end_char - first) for s in spans] for spans in groups)
        inside = ([(a, b) for a, b in each if a >= 0 and b <= len(text)] for each in places)
        return cls(text, list(inside)).plot(ax)

    @classmethod
    def from_estimator(cls, estimator: Any, doc: Any, *, ax: Any = None) -> Self:
        """Cluster the mentions of a parsed text, and draw the entities that have several.

        Parameters
        ----------
        estimator : LeftLinkClusterer
            A model for the table of `~sklearn_sglove.io.mentions`.
        doc : spacy.tokens.Doc
            The text.
        ax : matplotlib.axes.Axes, default=None
            Where to draw.

        Returns
        -------
        EntityDisplay
            The display.
        """
        rows, clusters = list(mention_rows(doc)), defaultdict(list)
        for row, label in zip(rows, _fitted(estimator, "cluster")(rows), strict=True):
            span = doc[row["start"] : row["end"]]
            clusters[label].append((span.start_char, span.end_char))
        return cls(doc.text, [spans for spans in clusters.values() if len(spans) > 1]).plot(ax)

    def _draw(self, ax: Any) -> None:
        # Each character has a cell of a grid, so no text needs to be measured.
        flat = "".join(character if character.isprintable() else " " for character in self.text)
        width = max(min(len(flat), 50), int(2 * len(flat) ** 0.5), 1)
        size = min(1.6 * ax.get_window_extent().width * 72 / ax.figure.dpi / width, 12)
        if size < 2:
            raise ValueError(
                f"A text of {len(flat):,} characters is too long to be read on these axes. Draw a "
                "slice, such as doc[:400], or pass larger axes."
            )
        spans = [(*span, number) for number, each in enumerate(self.clusters) for span in each]
        for start, end, _ in spans:
            if not 0 <= start < end <= len(flat):
                raise ValueError(
                    f"({start}, {end}) is no stretch of this text of {len(flat):,} characters."
                )
        lines = textwrap.wrap(flat, width, drop_whitespace=False)
        cells = [(x, y) for y, line in enumerate(lines) for x in range(len(line))]
        style = _TEXT | {"family": "monospace", "fontsize": size, "va": "center"}
        for character, (x, y) in zip(flat, cells, strict=True):
            if character != " ":
                ax.text(x + 0.5, y, character, ha="center", **style)
        for start, end, number in spans:
            depth = sum(a <= start and end <= b for a, b, _ in spans)
            color, (last_x, last_y) = f"C{number % 10}", cells[end - 1]
            for y in range(cells[start][1], last_y + 1):
                left = cells[start][0] if y == cells[start][1] else 0
                right = last_x + 1 if y == last_y else len(lines[y])
                ax.barh(y, right - left, 0.62 * 0.75 ** (depth - 1), left, color=color, alpha=0.35)
            small = style | {"fontsize": 0.65 * size, "color": color}
            ax.text(last_x + 1 - 1.2 * (depth - 1), last_y + 0.45, number + 1, ha="right", **small)
        ax.set(xlim=(0, width), ylim=(max(len(lines), width / 6), -0.5))
        ax.set_axis_off()


@dataclass(eq=False)
class FeatureWeightsDisplay(_Display):
    """The largest weights of a clusterer's pair features. Hidden units are not shown.

    Parameters
    ----------
    names : list of str
        The features.
    weights : ndarray of shape (n_features,)
        Their weights.

    Attributes
    ----------
    ax_ : matplotlib.axes.Axes
        The axes that were drawn on.
    figure_ : matplotlib.figure.Figure
        Their figure.
    """

    names: list[str]
    weights: np.ndarray

    @classmethod
    def from_estimator(cls, estimator: Any, *, n_features: int = 15, ax: Any = None) -> Self:
        """Draw a bar for each of the weights with the largest magnitude.

        Parameters
        ----------
        estimator : RecordLinker or LeftLinkClusterer
            A fitted estimator.
        n_features : int, default=15
            How many to draw.
        ax : matplotlib.axes.Axes, default=None
            Where to draw.

        Returns
        -------
        FeatureWeightsDisplay
            The display.
        """
        check_scalar(n_features, "n_features", Integral, min_val=1)
        names, weights = _fitted(estimator, "pair_feature_names_"), _fitted(estimator, "coef_")
        largest = np.argsort(-np.abs(weights), kind="stable")[:n_features]
        largest = largest[np.argsort(weights[largest], kind="stable")]
        return cls(list(names[largest]), weights[largest]).plot(ax)

    def _draw(self, ax: Any) -> None:
        rows = np.arange(len(self.names))
        ax.barh(rows, self.weights, color=np.where(self.weights > 0, "C0", "C1"))
        ax.set_yticks(rows, self.names, **_TEXT)
        ax.axvline(0, color="black", linewidth=0.8)
        ax.set_xlabel("weight in a link's score")


@dataclass(eq=False)
class ExplanationDisplay(_Display):
    """A waterfall of one link: how each pair feature moves its score up or down.

    Parameters
    ----------
    parts : dict of str to float
        What each feature and "intercept" adds to the score, as an ``explain`` method returns it.
    n_features : int, default=12
        How many of the largest parts get a bar of their own. The others share one.

    Attributes
    ----------
    ax_ : matplotlib.axes.Axes
        The axes that were drawn on.
    figure_ : matplotlib.figure.Figure
        Their figure.
    """

    parts: dict[str, float]
    n_features: int = 12

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        item: int,
        antecedent: int,
        *,
        n_features: int = 12,
        ax: Any = None,
    ) -> Self:
        """Draw the link between two rows of a table.

        Parameters
        ----------
        estimator : RecordLinker or LeftLinkClusterer
            A fitted estimator.
        X : data frame, array-like or list of dicts
            The rows.
        item, antecedent : int
            The positions in X of a row, and of an earlier one.
        n_features : int, default=12
            How many features get a bar of their own.
        ax : matplotlib.axes.Axes, default=None
            Where to draw.

        Returns
        -------
        ExplanationDisplay
            The display.
        """
        return cls(_fitted(estimator, "explain")(X, item, antecedent), n_features).plot(ax)

    @classmethod
    def from_stream(
        cls, stream: Any, row: Any, position: int, *, n_features: int = 12, ax: Any = None
    ) -> Self:
        """Draw the link from a new row to one in a stream.

        Parameters
        ----------
        stream : ClusterStream
            The stream.
        row : dict, or a table of one row
            The new row.
        position : int
            The position of a row in the stream.
        n_features : int, default=12
            How many features get a bar of their own.
        ax : matplotlib.axes.Axes, default=None
            Where to draw.

        Returns
        -------
        ExplanationDisplay
            The display.
        """
        return cls(stream.explain(row, position), n_features).plot(ax)

    def _draw(self, ax: Any) -> None:
        check_scalar(self.n_features, "n_features", Integral, min_val=1)
        parts = {name: part for name, part in self.parts.items() if part and name != "intercept"}
        ranked = sorted(parts, key=lambda name: -abs(parts[name]))
        shown, others = ranked[: self.n_features], ranked[self.n_features :]
        steps = [("intercept", self.parts.get("intercept", 0.0))]
        steps += [(name, parts[name]) for name in sorted(shown, key=lambda name: -parts[name])]
        if others:
            steps.append((f"{len(others)} others", sum(parts[name] for name in others)))
        widths = np.array([width for _, width in steps])
        ends, rows = np.cumsum(widths), np.arange(len(steps) + 1)
        colours = [*np.where(widths > 0, "C0", "C1"), "0.4"]
        bars = ax.barh(rows, [*widths, ends[-1]], left=[*(ends - widths), 0], color=colours)
        ax.bar_label(bars, labels=[f"{x:+.1f}" for x in (*widths, ends[-1])], padding=2, fontsize=8)
        ax.set_yticks(rows, [*(name for name, _ in steps), "score"], **_TEXT)
        ax.axvline(0, color="black", linewidth=0.8)
        ax.use_sticky_edges = False
        ax.margins(x=0.1)
        ax.invert_yaxis()
        ax.set_xlabel("score of the link")
