"""Fixed word vectors as a scikit-learn transformer of texts."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from sklearn_sglove._runtime import Threads
from sklearn_sglove._sklearn import StrOptions
from sklearn_sglove._storage import Saveable, stored
from sklearn_sglove.cooccurrence import CooccurrenceVectorizer, Shard, as_documents, known_tokens
from sklearn_sglove.embedding._pooling import pool


@stored("TextTransformer")
class TextTransformer(Saveable, TransformerMixin, BaseEstimator):
    """Pool fixed word vectors over each text. See `WordVectors.as_transformer`."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "word_vectors": [object],
        "vectorizer": [CooccurrenceVectorizer, None],
        "pooling": [StrOptions({"sum", "mean"})],
        "norm": [StrOptions({"l2"}), None],
    }

    def __init__(
        self,
        word_vectors: Any,
        *,
        vectorizer: CooccurrenceVectorizer | None = None,
        pooling: str = "mean",
        norm: str | None = "l2",
    ) -> None:
        self.word_vectors = word_vectors
        self.vectorizer = vectorizer
        self.pooling = pooling
        self.norm = norm

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Check the parameters; there is nothing to learn."""
        self._validate_params()
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return one vector per document, and zeros for one with no known word."""
        self._validate_params()
        vectorizer = self.vectorizer or CooccurrenceVectorizer()
        vectorizer._validate_params()
        self.word_vectors._check_sizes()
        options, vectors = vectorizer._options(), self.word_vectors.vectors
        shard, parts = Shard(as_documents(X, options)[0]), []
        with Threads(vectorizer.n_jobs) as threads:
            for tokens in known_tokens(
                options, self.word_vectors._index, len(vectors), shard, threads
            ):
                counts = tokens.to_matrix(len(vectors), threads)
                parts.append(pool(counts, vectors, self.pooling, self.norm))
        return np.concatenate(parts)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return a name for each component."""
        n_components = self.word_vectors.vectors.shape[1]
        return np.array([f"wordvectors{k}" for k in range(n_components)], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.string = True
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = []
        return tags
