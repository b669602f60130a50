"""Write the list of word classes that `io.mentions` reads.

    python examples/coreference_model/make_word_classes.py nltk_data/corpora/wordnet \
        sklearn_sglove/io/_mentions/word_classes.txt

It takes nouns from WordNet 3.0, and first names from Faker, which it needs.
"""

import argparse
import importlib
import pkgutil
from collections import defaultdict
from pathlib import Path

from faker.providers import person

# WordNet files its most general nouns apart, whatever they mean.
PERSONS = {"person", "individual", "someone", "somebody", "human", "mortal", "soul"}


def noun_classes(wordnet):
    """Return the class of each noun's first sense, if it is in common use or means a person."""
    names = dict(line.split()[:2] for line in (wordnet / "lexnames").read_text().splitlines())
    classes = {}
    for line in (wordnet / "index.sense").read_text().splitlines():
        key, _, rank, count = line.split()
        word, kind = key.split("%")
        if kind.startswith("1") and rank == "1" and word.isalpha():
            name = "person" if word in PERSONS else names[kind.split(":")[1]].removeprefix("noun.")
            if name != "Tops" and (int(count) or name in ("person", "group")):
                classes[word] = name
    return classes


def first_names():
    """Return the gender of each first name that is English, or known in two countries."""
    locales = defaultdict(lambda: defaultdict(set))
    for module in pkgutil.iter_modules(person.__path__):
        provider = importlib.import_module(f"{person.__name__}.{module.name}").Provider
        for gender in "male", "female":
            for name in getattr(provider, f"first_names_{gender}", ()):
                # The plain "en" has every name ever given, mostly under both genders.
                if name.isalpha() and name.istitle() and name.isascii() and module.name != "en":
                    locales[name][gender].add(module.name)
    genders = {}
    for name, found in locales.items():
        for gender, other in ("male", "female"), ("female", "male"):
            is_known = len(found[gender]) > 1 or any(x.startswith("en_") for x in found[gender])
            if is_known and len(found[gender]) > 3 * len(found[other]):
                genders[name] = gender
    return genders


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("wordnet", type=Path, help="the folder of WordNet's database")
    parser.add_argument("output", type=Path, help="the file to write")
    arguments = parser.parse_args()
    classes = noun_classes(arguments.wordnet) | first_names()
    words = defaultdict(list)
    for word, name in sorted(classes.items()):
        words[name].append(word)
    lines = (f"{name} {' '.join(words[name])}\n" for name in sorted(words))
    arguments.output.write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
