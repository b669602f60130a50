"""The command train."""

import os
import re
import tempfile
import unicodedata
from argparse import ArgumentTypeError, Namespace
from contextlib import suppress
from pathlib import Path
from typing import Any

from sklearn_sglove import io
from sklearn_sglove._cli import _arguments
from sklearn_sglove._cli._arguments import (
    add_decode_error,
    add_fit_options,
    positive,
)
from sklearn_sglove._cli._console import STANDARD, InputName, say, verbosity, write_output
from sklearn_sglove._files import check_writable, uncompressed_name
from sklearn_sglove._runtime import warn
from sklearn_sglove._tables import ColumnFormat, read_table
from sklearn_sglove.cooccurrence import CooccurrenceVectorizer, baskets
from sklearn_sglove.embedding import SimplerGloVe, WordVectors
from sklearn_sglove.io import FORMATS

_SUFFIXES = {".bin": "word2vec-binary", ".sglove": "sglove"}
_SUBWORDS = "3-6"
# GloVe splits bytes, so a no-break space is part of a word.
_GLOVE_TOKEN = r"[^ \t\r\n]+"
# The options that have no meaning for baskets, with the value that means "not given".
_FOR_TEXT = {
    "window": None,
    "document": "line",
    "subwords": None,
    "phrases": False,
    "pretokenized": False,
    "memory": None,
    "decode_error": "strict",
}


def add_commands(commands: Any) -> None:
    """Add the command."""
    parser = _arguments.add_command(
        commands,
        "train",
        "corpus.txt.gz -o vectors.txt",
        "reviews.csv --column text -o vectors.txt",
        "orders.csv --by order --column item -o items.sglove",
        "corpus.txt --subwords --phrases -o vectors.sglove",
        "books/ --document file --window 5 --components 300 -o vectors.bin",
    )
    parser.set_defaults(run=_train)
    parser.rewrite = _with_subword_lengths
    add = parser.add_argument
    add("corpus", nargs="+", type=InputName, help="text files, tables, or folders of them")
    add("--column", metavar="NAME", help="the column or field that holds the texts, or the items")
    add("--by", metavar="NAME", help="for a table of order lines: the column that makes a basket")
    add("-o", "--output", required=True, help="the file to write")
    add(
        "--format",
        choices=[*FORMATS, "sglove"],
        help="default: word2vec-binary for .bin, sglove for .sglove, otherwise word2vec",
    )
    add("--document", choices=["line", "file"], default="line", help="default: line")
    add("--components", type=positive, default=100, help="the length of a vector (default: 100)")
    add("--window", type=positive, help="count words up to this many tokens apart (default: 10)")
    add("--min-count", type=positive, help="drop rarer words (default: 5; with --by, 1)")
    add("--max-words", type=positive, help="keep only the most frequent words")
    add("--keep-case", action="store_true", help="do not convert to lower case")
    add("--pretokenized", action="store_true", help="split at spaces and tabs only, as GloVe does")
    add("--phrases", action="store_true", help="join words that belong together, as in new_york")
    add(
        "--subwords",
        nargs="?",
        const=_SUBWORDS,
        type=_lengths,
        metavar="MIN-MAX",
        help=f"give unknown words vectors, from pieces of so many characters (alone: {_SUBWORDS})",
    )
    add(
        "--memory",
        type=_size,
        metavar="SIZE",
        help="such as 2G: keep counts that may need more on disk (default: half of the machine's)",
    )
    add_decode_error(parser)
    add_fit_options(parser)


def _with_subword_lengths(arguments: list[str]) -> list[str]:
    """Spell out what a lone --subwords means, or argparse would take a file for its value."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    spelled = list(arguments)
    for k, after in enumerate([*arguments[1:], ""][:end]):
        is_range = re.fullmatch(r"[0-9][-0-9,:]*", after) and not os.path.exists(after)
        if arguments[k] == "--subwords" and not is_range:
            spelled[k] = f"--subwords={_SUBWORDS}"
    return spelled


def _lengths(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]+)[-,:]([0-9]+)", text)
    if not found or not 0 < int(found[1]) <= int(found[2]):
        raise ArgumentTypeError(f"{text!r} is not a range of lengths, such as {_SUBWORDS}")
    return int(found[1]), int(found[2])


def _size(text: str) -> int:
    found = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]*)?) ?([MGT])(?:i?B)?", text, re.IGNORECASE)
    if not found or not float(found[1]):
        raise ArgumentTypeError(f"{text!r} is not a size, such as 500M or 2G")
    return int(float(found[1]) * 1000 ** (2 + "MGT".index(found[2].upper())))


def _machine_memory() -> int:
    """Return the bytes that this machine, or the container that this process is in, may use."""
    limits = []
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    with suppress(ValueError, OSError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits, default=8 * 10**9)


def _fit(
    model: SimplerGloVe,
    vectorizer: CooccurrenceVectorizer,
    corpus: io.TextCorpus,
    memory: int | None,
    output: str,
) -> WordVectors:
    memory = memory or _machine_memory() // 2
    counting = vectorizer.fit(corpus)._pair_pass()
    # Python and the libraries; then each word's text, its vector and the copies of that.
    fixed = 250_000_000 + len(vectorizer.vocabulary_) * (500 + 12 * model.n_components)
    if fixed + counting.most_bytes() <= memory:
        return model.fit(counting.to_memory(corpus)).word_vectors_
    if fixed > memory:
        warn(
            f"The words and their vectors alone need about {fixed / 1e9:.1f}G, which is more than "
            "--memory. Raise --min-count, or lower --max-words or --components."
        )
    # Beside the output, since the system's temporary folder may itself be in memory.
    with tempfile.TemporaryDirectory(prefix=".sglove-", dir=Path(output).parent) as folder:
        return model.fit(counting.to_folder(corpus, folder, memory - fixed)).word_vectors_


def _train(arguments: Namespace) -> None:
    if arguments.output != STANDARD:
        n_words = _train_to(arguments.output, arguments)
    else:
        with tempfile.TemporaryDirectory(prefix="sglove-") as folder:
            n_words = _train_to(os.path.join(folder, "vectors"), arguments)
            write_output(Path(folder, "vectors").read_bytes(), None)
    if not arguments.quiet:
        say(f"Wrote {n_words:,} vectors to {arguments.output}")


def _train_to(path: str, arguments: Namespace) -> int:
    corpus = io.TextCorpus(
        arguments.corpus,
        column=arguments.column,
        document=arguments.document,
        encoding=arguments.encoding,
        decode_error=arguments.decode_error,
    )
    check_writable(path, inputs=corpus.files)
    name = uncompressed_name(arguments.output).lower()
    format = arguments.format or _SUFFIXES.get(Path(name).suffix, "word2vec")
    if arguments.subwords and format != "sglove":
        warn(
            f"The {format} format cannot hold subwords, so {arguments.output} will have no vectors "
            "for unknown words. To keep them, write a .sglove file."
        )
    if arguments.by is not None and format != "sglove":
        warn(
            f"The {format} format cannot hold how popular the items are, so recommendations from "
            f"{arguments.output} will be worse. To keep that, write a .sglove file."
        )
    common = {"n_jobs": arguments.jobs, "verbose": verbosity(arguments)}
    vectorizer = CooccurrenceVectorizer(
        window=arguments.window or 10,
        min_count=arguments.min_count or 5,
        max_features=arguments.max_words,
        lowercase=not arguments.keep_case,
        token_pattern=_GLOVE_TOKEN if arguments.pretokenized else None,
        phrases=arguments.phrases,
        **common,
    )
    model = SimplerGloVe(
        arguments.components, subwords=arguments.subwords, random_state=arguments.seed, **common
    )
    model._validate_params()
    if arguments.by is None:
        words = _fit(model, vectorizer, corpus, arguments.memory, path)
    else:
        vectorizer.set_params(
            window="document", weighting="size", min_count=1, min_df=arguments.min_count or 1
        )
        words = model.fit(
            vectorizer.fit_transform(_read_baskets(corpus.files, arguments))
        ).word_vectors_
    if format == "sglove":
        words.save(path)
    else:
        io.write_vectors(words, path, format=format)
    return len(words)


def _read_baskets(files: list[Path], arguments: Namespace) -> list[list[Any]]:
    """Return the items of each group, as text. A group may go on in another file."""
    if not arguments.column:
        raise ValueError("--by needs --column, which names the column of items.")
    for name, default in _FOR_TEXT.items():
        if getattr(arguments, name) != default:
            raise ValueError(f"--{name.replace('_', '-')} is for text, and does not go with --by.")
    by, column, lines = arguments.by, arguments.column, []
    for file in files:
        table = read_table(str(file), [by, column], arguments.encoding)
        if table.name_of(by) == table.name_of(column):
            raise ValueError("--by and --column must name two different columns.")
        items = table.ids(column)
        pairs = zip(table.texts(column), items, strict=True)
        if skipped := sorted({text for text, item in pairs if text and item is None}):
            warn(f"{file}: {skipped[:5]} in the column {column!r} count as missing items.")
        lines += [{by: a, column: b} for a, b in zip(table.ids(by), items, strict=True)]
    if not lines:
        raise ValueError(f"There are no order lines in {', '.join(map(str, files))}.")
    if not any(line[column] for line in lines):
        raise ValueError(f"The column {column!r} of {files[0]} is empty.")
    for name in by, column:
        _warn_of_spellings({line[name] for line in lines}, name)
    return baskets(lines, by, column)


def _warn_of_spellings(ids: set[str | None], column: str) -> None:
    """Name two ids that differ only in their case, or in how a number is written."""
    first: dict[str, str] = {}
    for text in sorted(filter(None, ids)):
        key = unicodedata.normalize("NFKC", text).casefold().rstrip(".")
        if first.setdefault(key := ColumnFormat().spell(key) or key, text) != text:
            warn(
                f"The column {column!r} has both {first[key]!r} and {text!r}, which count as two. "
                "If they are one, spell them alike."
            )
            return
