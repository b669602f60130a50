"""Write the corpora that the word-vector benchmarks read.

    apt-get install dict-gcide dict-wn
    python examples/benchmarks/corpora.py FOLDER --nltk-data NLTK_DATA

Each corpus has one document a line, in lower-case ASCII words, so that every system sees the same
tokens. It is written whole, and as every tenth and every hundredth line.
"""

import argparse
import gzip
import re
from pathlib import Path

# gensim ignores the end of a line that has over 10,000 tokens.
LONGEST_LINE = 1000
PRONUNCIATION = re.compile(r"\\[^\\\n]*\\")
SOURCE_NOTE = re.compile(r"\[(?:PJC|1913 Webster|(?:WordNet|Webster 1913)[^\]]*)\]")


def dictionary_entries(folder):
    """The entries of GCIDE and WordNet: each starts at a line with no indent."""
    for name in "gcide.dict.dz", "wn.dict.dz":
        text = gzip.decompress((folder / name).read_bytes()).decode(errors="replace")
        yield from re.split(r"\n(?=\S)", SOURCE_NOTE.sub(" ", PRONUNCIATION.sub(" ", text)))


def prose_paragraphs(nltk_data):
    """The sentences of the Brown corpus, without their tags, and paragraphs of Gutenberg books."""
    for pattern in "brown/c[a-r][0-9][0-9]", "gutenberg/*.txt":
        for path in sorted((nltk_data / "corpora").glob(pattern)):
            text = path.read_text(encoding="latin-1")
            yield from re.split(r"\n\s*\n", text if path.suffix else re.sub(r"/\S+", "", text))


def words_of(text):
    return re.findall("[a-z]+", text.lower())


def write(documents, folder, name):
    chunks = (
        words[start : start + LONGEST_LINE]
        for words in map(words_of, documents)
        for start in range(0, len(words), LONGEST_LINE)
    )
    lines = [" ".join(chunk) + "\n" for chunk in chunks if len(chunk) > 1]
    for step, suffix in (1, ""), (10, "-tenth"), (100, "-hundredth"):
        path = folder / f"{name}{suffix}.txt"
        path.write_text("".join(lines[::step]))
        print(f"{path}: {sum(line.count(' ') + 1 for line in lines[::step]):,} tokens")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="where to write")
    parser.add_argument("--dictd", type=Path, default=Path("/usr/share/dictd"))
    parser.add_argument("--nltk-data", type=Path, help="for prose: NLTK's data, unzipped")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    write(dictionary_entries(arguments.dictd), arguments.folder, "dictionary")
    if arguments.nltk_data:
        write(prose_paragraphs(arguments.nltk_data), arguments.folder, "prose")


if __name__ == "__main__":
    main()
