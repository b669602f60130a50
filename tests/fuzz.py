"""Feed each parser damaged files. It must return, or raise a ValueError that names the file.

`test_fuzz.py` makes a short seeded run. A long one is guided by coverage, and has a cap on memory:

    pip install atheris
    python -m tests.fuzz SECONDS PARSER
"""

import inspect
import random
import re
import shutil
import struct
import sys
import tempfile
import warnings
import zipfile
import zlib
from io import BytesIO
from pathlib import Path

import numpy as np

from sklearn_sglove import Cooccurrence, CooccurrenceVectorizer, WordVectors, datasets, io
from sklearn_sglove._tables import ColumnFormat, TableFile, read_table, table_bytes
from tests.datasets import test_irc, test_litbank
from tests.io import chats, test_conll, test_conllu, test_coreference_json, test_fasttext

VECTORS = WordVectors(["the", "3", "café"], np.arange(9).reshape(3, 3) / 7, [3, 2, 1])
PIECES = [
    *(bytes([byte]) for byte in b" \t\n\r\0\xff\"'(),;|.-#_0:[]{}=e"),
    *(text.encode() for text in ["9" * 12, "9" * 5000, "-1", "nan", "1e999", "null", "٣", "²"]),
    *("\ufeff".encode(encoding) for encoding in ["utf-8", "utf-16-le", "utf-32-be"]),
    *(struct.pack(*item) for item in [("<i", -1), ("<i", 2**31 - 1), ("<d", 1e308), ("<q", 2**62)]),
]
SHEET = 'Title;;\n\nid;amount;day\n1;"1.234,5";13.02.2024\n;;\n2;-0,5;2024-02-01T10:00Z\n'
REPORT = (
    "```csv\nshop,sales,opens,since\n,EUR,,\n'=a, $-  ,9:30,2 Jan 2024\n"
    '"b;\'=1",2,10:00 PM,"Mon, 15 Jan 2024 10:00 +01:00"\nTotal,2,,\n```\n'
)
RECORDS = r'{"id": 1, "text": "caf\u00e9"}|{"text": ["a", 2]}|{"id": {"a": null}}'
SMALL = TableFile("", "csv", ["text"], [["café au lait", "=1"]], [1, 2])
EXPECTED_WARNINGS = (
    "repeats a word|count as empty|as one row|is left out as|it is kept|Overlapped entries|"
    "has rounded|lost an exponent|taken for the header|no saved result|has no dates|unknown word"
)
READERS = r"sklearn_sglove\.(io|datasets|cooccurrence|_files|_tables|_storage)"
HEX = "\\x{:02x}".format


def mutate(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, other = (rng.randrange(len(content) + 1) for _ in range(2))
        copied = content[other : other + rng.randrange(40)]
        piece = rng.choice([rng.choice(PIECES), rng.randbytes(1), copied, b""])
        content[at : at + rng.choice([0, 1, len(piece), len(piece), 10, 10**6])] = piece
    return bytes(content)


def reseal(content, size_change):
    """Mend a saved file's checksum, so that the damage reaches the code behind it."""
    if len(content) < 20:
        return content
    size = max(struct.unpack_from("<Q", content, 8)[0] + size_change, 0) % 2**63
    return (
        content[:8] + struct.pack("<QI", size, zlib.crc32(content[20 : 20 + size])) + content[20:]
    )


def text_file(text, read):
    def prepare(folder):
        (folder / "file").write_text(text, encoding="utf-8")
        return lambda: read(folder / "file")

    return prepare


def column(path):
    return list(io.TextCorpus(path, column="text"))


def parquet_column(folder):
    (folder / "file").write_bytes(table_bytes([SMALL], {"id": np.arange(2)}, "a.parquet"))
    return lambda: column(folder / "file")


def vector_file(format):
    def prepare(folder):
        io.write_vectors(VECTORS, folder / "file", format=format)
        return lambda: io.read_vectors(folder / "file")

    return prepare


def fasttext(has_magic):
    def prepare(folder):
        (folder / "file").write_bytes(test_fasttext.model(has_magic=has_magic))
        return lambda: io.read_vectors(folder / "file")

    return prepare


def count():
    return CooccurrenceVectorizer().fit_transform(["a b a c", "c d"]).cooccurrence


def glove_counts(folder):
    io.write_glove_counts(count(), folder / "words", folder / "pairs")
    return lambda: io.read_glove_counts(folder / "words", folder / "pairs")


def saved(folder):
    count().save(folder / "counts.sglove")
    VECTORS.save(folder / "vectors.sglove")
    return lambda: (
        Cooccurrence.load(folder / "counts.sglove"),
        WordVectors.load(folder / "vectors.sglove", mmap=True),
    )


def table(*expected):
    def read(path):
        found = read_table(str(path), expected)
        for name in filter(None, found.header):
            values = found.values(name)
            list(map(ColumnFormat.infer(values).parse, values))
        for name in "out.csv", "out.json":
            table_bytes([found], {"added": np.arange(found.n_rows)}, name)

    return read


def workbook(folder):
    # The sheet is damaged before it is packed, or the archive's checksum would stop every trial.
    with zipfile.ZipFile(BytesIO(table_bytes([SMALL], {}, "a.xlsx"))) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    (folder / "sheet").write_bytes(parts.pop("xl/worksheets/sheet1.xml"))

    def read():
        with zipfile.ZipFile(path := folder / "book.xlsx", "w") as book:
            book.write(folder / "sheet", "xl/worksheets/sheet1.xml")
            for name, content in parts.items():
                book.writestr(name, content)
        table()(path)

    return read


def coreference(path):
    mentions = io.read_conll(path)
    # Each mention alone: brackets cannot hold every clustering.
    io.write_conll(mentions, range(len(mentions)), path.with_name("copy"), source=path)


def chat_export(write, packed=False):
    def prepare(folder):
        path = write(chats.conversation(seed=1, n_messages=6), folder)
        if packed:
            archive = chats.pack(path, folder / "export.zip")
            shutil.rmtree(path)
            path = archive
        return lambda: io.read_chat(path)

    return prepare


def irc(folder):
    test_irc.write(folder)
    return lambda: datasets.load_irc(folder)


def litbank(folder):
    test_litbank.write(folder)
    return lambda: datasets.load_litbank(folder)


PARSERS = {
    "corpus": text_file("café au lait\r\n\nthe end", lambda path: list(io.TextCorpus(path))),
    "corpus-csv": text_file('sep=;\nTitle\nid;text\n1;"a ""b""\nc"\n;\n2;café\n', column),
    "corpus-tsv": text_file('id\ttext\n1\t"a\nb"\n2\t"c" d\n3\te\n', column),
    "corpus-json-lines": text_file(RECORDS.replace("|", "\n"), column),
    "corpus-json-array": text_file(f"[{RECORDS.replace('|', ',')}]", column),
    "corpus-parquet": parquet_column,
    "corpus-unnamed": text_file(
        "id,text\n1,a b c\n2,d e f\n", lambda path: list(io.TextCorpus(path))
    ),
    "word2vec": vector_file("word2vec"),
    "word2vec-binary": vector_file("word2vec-binary"),
    "glove": vector_file("glove"),
    "fasttext": fasttext(has_magic=True),
    "fasttext-old": fasttext(has_magic=False),
    "glove-counts": glove_counts,
    "saved": saved,
    "conll": text_file(test_conll.TEXT, io.read_conll),
    "conll-typed": text_file(test_conll.TYPED, coreference),
    "conllu": text_file(test_conllu.CONLLU, coreference),
    "coreference-json": text_file(test_coreference_json.JSON_LINES, coreference),
    "csv": text_file(SHEET, table("id")),
    "csv-unknown": text_file(REPORT, table()),
    "workbook": workbook,
    "chat": text_file(
        '{"user": {"id": 1}, "text": ["a", {"text": "b"}]}\n{"text": "c"}\n', table()
    ),
    **{f"chat-{name}": chat_export(write) for name, write in chats.WRITERS.items()},
    "chat-zip": chat_export(chats.slack, packed=True),
    "word-pairs": text_file("# c\nw1,w2,score\ncat,dog,7.5\na\tb\t1\n", datasets.load_word_pairs),
    "analogies": text_file(": part\na b c d\ne f g h\n", datasets.load_analogies),
    "irc": irc,
    "litbank": litbank,
}


def attempt(read, path, content, folder):
    """Put `content` in place of one of a parser's files, and tell whether it was read."""
    original = path.read_bytes()
    path.write_bytes(content)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            warnings.filterwarnings("ignore", f".*({EXPECTED_WARNINGS})")
            read()
        message = None
    except ValueError as error:
        message = str(error)
    except BaseException as error:
        error.add_note(f"{path.name} held {content[:2000]!r}")
        raise
    assert message is None or str(folder) in message, (message, content[:2000])
    path.write_bytes(original)
    return message is None


def files_in(folder):
    return {path: path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file()}


def trials(name, folder, seed):
    """Yield, for one damaged file after another, whether it was read."""
    rng, read = random.Random(seed), PARSERS[name](folder)
    originals = files_in(folder)
    while True:
        path = rng.choice(list(originals))
        content = mutate(originals[path], rng)
        if path.suffix == ".sglove" and rng.random() < 0.8:
            content = reseal(content, len(content) - len(originals[path]))
        yield attempt(read, path, content, folder)


def plain_functions():
    """Return the readers' functions and methods, without the kernels, whose code numba reads."""
    modules = [module for name, module in sys.modules.items() if re.match(READERS, name)]
    values = [value for module in modules for value in vars(module).values()]
    values += [each for value in values if inspect.isclass(value) for each in vars(value).values()]
    functions = filter(inspect.isfunction, values)
    return {inspect.unwrap(each) for each in functions if re.match(READERS, each.__module__)}


def main(seconds, name):
    import atheris

    for function in plain_functions():
        atheris.instrument_func(function)
    folder, seeds = Path(tempfile.mkdtemp()), Path(tempfile.mkdtemp())
    read = PARSERS[name](folder)
    originals = files_in(folder)
    # An input's first byte says which of the parser's files the rest of it replaces.
    for k, content in enumerate(originals.values()):
        (seeds / str(k)).write_bytes(bytes([k]) + content)
    words = seeds.with_suffix(".dict")
    words.write_text("".join(f'"{"".join(map(HEX, piece[:60]))}"\n' for piece in PIECES))

    def run(data):
        path = list(originals)[sum(data[:1]) % len(originals)]
        content = data[1:]
        if path.suffix == ".sglove":
            content = reseal(content, len(content) - len(originals[path]))
        attempt(read, path, content, folder)

    options = f"-max_total_time={seconds} -timeout=30 -rss_limit_mb=1500 -dict={words}".split()
    atheris.Setup([name, *options, f"-artifact_prefix={folder}/", str(seeds)], run)
    atheris.Fuzz()


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
