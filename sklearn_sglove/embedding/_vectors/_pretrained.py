"""The vectors of `init`: the anchors of a fit, and the vectors of words that its corpus lacks."""

from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from sklearn_sglove._storage import Maybe, require, stored
from sklearn_sglove.cooccurrence import find_ids
from sklearn_sglove.embedding._vectors._queries import OOVModel, Words
from sklearn_sglove.embedding._vectors._word_vectors import WordVectors

# The median length of vectors whose dot products are PMI lies between these. Vectors from other
# tools are scaled into this range.
_PMI_LENGTHS = 1.5, 3.0


@stored("Pretrained")
class Pretrained(OOVModel):
    """The vectors of `init`, scaled. Other words go to the fit's subwords, or else to `init`'s."""

    _fields: ClassVar[dict[str, Any]] = {
        "_init": WordVectors,
        "_scale": float,
        "_subwords": Maybe(OOVModel),
    }
    _derived = ("n_components",)
    _maps_arrays = True

    def __init__(self, init: WordVectors, scale: float, subwords: OOVModel | None = None) -> None:
        self._init, self._scale, self._subwords = init, scale, subwords
        self._complete()

    @classmethod
    def for_words(cls, init: WordVectors, words: np.ndarray, n_components: int) -> "Pretrained":
        """Check that `init` suits a fit of `words`, and choose its scale."""
        init._check_sizes()
        if (width := init.vectors.shape[1]) != n_components:
            raise ValueError(
                f"init has {width} components, but n_components={n_components}. Set "
                f"n_components={width}."
            )
        lengths = np.linalg.norm(cls(init, 1.0).vectors(words).astype(np.float64), axis=1)
        if not lengths.any():
            raise ValueError(
                f"init has a vector for none of the words, such as {words[0]!r}; its own are like "
                f"{init.words[0]!r}. Check their case and type."
            )
        median = np.median(lengths[lengths > 0])
        return cls(init, float(np.clip(median, *_PMI_LENGTHS) / median))

    def _complete(self) -> None:
        self.n_components = self._init.vectors.shape[1]
        fits = self._subwords is None or self._subwords.n_components == self.n_components
        require(fits and 0 < self._scale < np.inf, "the pretrained vectors do not fit")

    def with_subwords(self, subwords: OOVModel | None) -> "Pretrained":
        return Pretrained(self._init, self._scale, subwords)

    def vectors(self, words: Words) -> np.ndarray:
        """Return each word's pretrained vector, or what its spelling suggests."""
        self._init._check_sizes()
        rows = find_ids(words, self._init._index)
        result = self._init.vectors[rows] * np.float32(self._scale)
        missing = np.flatnonzero(rows < 0)
        others = [words[k] for k in missing.tolist()]
        result[missing] = 0 if self._subwords is None else self._subwords.vectors(others)
        if (oov_model := self._init._oov_model) is not None:
            if self._subwords is not None:
                missing = missing[np.fromiter(map(oov_model.is_pretrained, others), bool)]
                others = [words[k] for k in missing.tolist()]
            result[missing] = oov_model.vectors(others) * np.float32(self._scale)
        return result

    def is_pretrained(self, word: Any) -> bool:
        """Tell whether a word is in `init`, or in the vectors that `init` itself started from."""
        oov_model = self._init._oov_model
        return word in self._init or (oov_model is not None and oov_model.is_pretrained(word))

    def typo_probabilities(self, words: Words) -> sparse.csr_matrix | None:
        """Do as the fit's subwords do, but never take a pretrained word for a typo."""
        if self._subwords is None:
            return None
        return self._subwords.typo_probabilities(
            [None if self.is_pretrained(word) else word for word in words]
        )
