"""Write word vectors for word2vec, gensim, fastText and GloVe."""

from decimal import Decimal

from sklearn_sglove._files import PathLike, write_atomically
from sklearn_sglove.embedding import WordVectors
from sklearn_sglove.io._words import writable_words

FORMATS = ("word2vec", "word2vec-binary", "glove")


def write_vectors(word_vectors: WordVectors, path: PathLike, *, format: str = "word2vec") -> None:
    """Write vectors in another tool's format, most frequent word first. No digit is lost.

    These formats hold only the vocabulary's vectors. `WordVectors.save` also keeps the subwords,
    the tokeniser and the word counts.

    Parameters
    ----------
    word_vectors : WordVectors
        The vectors. Words are written as strings, and may not hold a space or a line break.
    path : str or path-like
        The file.
    format : {"word2vec", "word2vec-binary", "glove"}, default="word2vec"
        Text with a header line, binary, or text with no header.
    """
    if not isinstance(word_vectors, WordVectors):
        raise TypeError(
            f"Expected WordVectors, got {type(word_vectors).__name__}. A fitted SimplerGloVe has "
            "them in word_vectors_."
        )
    if format not in FORMATS:
        raise ValueError(f"format must be one of {FORMATS}, got {format!r}.")
    words, vectors = writable_words(word_vectors.words), word_vectors.vectors
    # Nine digits identify a float32.
    template = " ".join(["%#.9g"] * vectors.shape[1])
    with write_atomically(path, compress=True) as file:
        if format != "glove":
            file.write(b"%d %d\n" % vectors.shape)
        rows = word_vectors._most_frequent(None)
        for row in rows:
            if format == "word2vec-binary":
                values = vectors[row].astype("<f4").tobytes()
            else:
                values = (template % tuple(vectors[row].tolist())).encode()
                values = _without_last_exponent(values) if row == rows[-1] else values
            file.write(b"%s %s\n" % (words[row].encode(), values))


def _without_last_exponent(values: bytes) -> bytes:
    """Spell out the last number. Cut before its exponent, 4.25e-07 would pass for a whole one."""
    others, space, last = values.rpartition(b" ")
    whole, _, fraction = f"{Decimal(last.decode()):f}".partition(".")
    return others + space + f"{whole}.{fraction}".encode()
