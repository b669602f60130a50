"""The commands similar, recommend and evaluate, which ask vectors that are in a file."""

from argparse import Namespace
from typing import Any

from sklearn.utils.validation import check_is_fitted

from sklearn_sglove import _storage, datasets, io, metrics
from sklearn_sglove._cli._arguments import (
    add_command,
    add_decode_error,
    add_no_escape,
    positive,
)
from sklearn_sglove._cli._console import InputName, show_rows
from sklearn_sglove._files import read_short_lines
from sklearn_sglove._runtime import warn
from sklearn_sglove.embedding import SimplerGloVe, WordVectors


def add_commands(commands: Any) -> None:
    """Add the three commands."""
    parser = add_command(
        commands,
        "similar",
        "vectors.txt king",
        "vectors.bin river bank -n 5",
    )
    parser.set_defaults(run=_similar)
    _add_vectors(parser, "a vector file in any of the formats of train")
    parser.add_argument("words", nargs="+")
    parser.add_argument("-n", type=positive, default=10, help="how many (default: 10)")

    parser = add_command(
        commands,
        "recommend",
        "items.sglove bread jam",
        "items.sglove bread --among in_stock.txt -n 5",
    )
    parser.set_defaults(run=_recommend)
    _add_vectors(parser, "a file that train --by wrote")
    parser.add_argument("items", nargs="*")
    parser.add_argument("-n", type=positive, default=10, help="how many (default: 10)")
    parser.add_argument(
        "--among", type=InputName, metavar="FILE", help="the items to choose from, one a line"
    )

    parser = add_command(
        commands,
        "evaluate",
        "vectors.txt --pairs wordsim353.tsv simlex999.txt --analogies questions-words.txt",
    )
    parser.set_defaults(run=_evaluate, parser=parser)
    _add_vectors(parser, "a vector file in any of the formats of train")
    files: dict[str, Any] = {"nargs": "+", "type": InputName, "default": []}
    parser.add_argument("--pairs", **files, help="two words and a rating a line")
    parser.add_argument("--analogies", **files, help="four words a line")


def _add_vectors(parser: Any, description: str) -> None:
    parser.add_argument("vectors", type=InputName, help=description)
    add_decode_error(parser)
    add_no_escape(parser)


def _read(arguments: Namespace) -> WordVectors:
    kind = _storage.saved_kind(arguments.vectors)
    if kind == "SimplerGloVe":
        model = SimplerGloVe.load(arguments.vectors)
        check_is_fitted(model)
        return model.word_vectors_
    if kind is not None:
        return WordVectors.load(arguments.vectors, mmap=True)
    return io.read_vectors(
        arguments.vectors, encoding=arguments.encoding, decode_error=arguments.decode_error
    )


def _similar(arguments: Namespace) -> None:
    vectors = _read(arguments)
    query = arguments.words
    for word in query:
        try:
            vectors[word]
        except KeyError as error:
            raise ValueError(error.args[0]) from None
    found = vectors.most_similar(query, arguments.n)
    show_rows([(word, f"{score:.3f}") for word, score in found], escape=not arguments.no_escape)


def _recommend(arguments: Namespace) -> None:
    vectors, among = _read(arguments), None
    basket = arguments.items
    if unknown := [item for item in basket if item not in vectors]:
        warn(f"These items are not in {arguments.vectors}, and are skipped: {unknown!r:.200}.")
    if arguments.among is not None:
        lines = read_short_lines(arguments.among, arguments.encoding, arguments.decode_error)
        among = [line.strip() for line in lines]
        if not any(item in vectors for item in among):
            raise ValueError(f"No line of {arguments.among} is an item of {arguments.vectors}.")
    found = vectors.recommend(basket, arguments.n, among=among)
    show_rows([(item, f"{score:.3g}") for item, score in found], escape=not arguments.no_escape)


def _evaluate(arguments: Namespace) -> None:
    if not arguments.pairs and not arguments.analogies:
        arguments.parser.error("give --pairs or --analogies")
    encoding = arguments.encoding
    tasks: list[tuple[str, str, Any, Any]] = [
        *(
            (
                p,
                "spearman",
                metrics.word_similarity_score,
                datasets.load_word_pairs(p, encoding=encoding),
            )
            for p in arguments.pairs
        ),
        *(
            (p, "accuracy", metrics.analogy_score, datasets.load_analogies(p, encoding=encoding))
            for p in arguments.analogies
        ),
    ]
    words = _read(arguments)
    rows = [["file", "measure", "score", "coverage"]]
    for path, measure, function, items in tasks:
        score, coverage = function(words, items)
        rows.append([arguments.as_given(path), measure, f"{score:.3f}", f"{coverage:.3f}"])
    show_rows(rows, escape=not arguments.no_escape)
