"""Train the model that `load_coreference_model` returns.

    python examples/coreference_model/make_model.py ONTOGUM LITBANK \
        sklearn_sglove/linking/_left_link/_models/coreference.sglove

ONTOGUM has OntoGUM's CoNLL-U files, from github.com/amir-zeldes/gum, in the folders train, dev and
test. LITBANK is a clone of github.com/dbamman/litbank. Needs pandas, spaCy and en_core_web_sm.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import spacy
from _corpora import NON_COMMERCIAL, litbank, ontogum

from sklearn_sglove import LeftLinkClusterer, io, pairs


def features():
    places = ["sentence", "start", "end", "kind", "quote", "before", "after"]
    meaning = ["kind", "word_class", "animacy", "gender", "number", "first_word", "n_earlier"]
    syntax = ["tag", "role", "tail", "depth", "verb_role"]
    shared = ["lemma", "modifiers", "word_class", "entity_type", "animacy", "gender", "number"]
    shared += ["person", "pronoun", "head", "first_name", "clause", "role", "verb", "outer_subject"]
    return [
        *pairs.mention_features(**{name: name for name in places}),
        pairs.Item([*meaning, *syntax, "complement", "entity_type"], max_categories=16),
        pairs.Antecedent([*meaning, *syntax], max_categories=12),
        # Common words tell "it seems" and "you know" from mentions.
        pairs.Item(["lemma", "verb", "parent"], max_categories=40),
        *map(pairs.Same, shared),
        pairs.Cross(pairs.Item("pronoun"), pairs.Antecedent(["animacy", "kind", "number"])),
        pairs.Same("lemma", "first_name"),
        pairs.Same("subject", "head"),
        pairs.Same("outer_subject", "head"),
        pairs.Same("head", "outer_subject"),
        *map(pairs.Latest, ["lemma", "gender", ["animacy", "number"], ["animacy", "role"]]),
    ]


def training_documents(folder):
    return [d for d in ontogum(folder / "train") if d.genre not in NON_COMMERCIAL]


def ontogum_tables(nlp, folder):
    """Yield each document twice, as pipelines that are set up in different ways would parse it."""
    for number, document in enumerate(training_documents(folder)):
        yield io.mentions(nlp(document.to_doc(nlp)), document=document.name)
        doc = document.to_doc(nlp, as_in_a_corpus=True)
        doc = nlp(doc, disable=["ner", "lemmatizer"] if number % 3 == 0 else [])
        yield io.mentions(doc, document=f"{document.name}, again")


def excerpt_tables(nlp, folder):
    """Yield short texts. In a long one, nearly every pronoun has an antecedent, even "I"."""
    rng = np.random.default_rng(0)
    for document in training_documents(folder):
        for part in document.excerpts(rng):
            yield io.mentions(nlp(part.to_doc(nlp)), document=part.name)


def litbank_tables(nlp, folder):
    """Yield each document, without labels for the candidates of which LitBank says nothing."""
    for document in litbank(folder):
        doc = nlp(document.to_doc(nlp))
        table = io.mentions(doc, document=document.name)
        # LitBank and OntoGUM disagree about "a doctor" in "she is a doctor" and "Ann, a doctor".
        is_known = (table["entity"] < len(doc.spans)) & ~table["role"].isin(["attr", "appos"])
        yield table.assign(entity=table["entity"].where(is_known))


def train(table):
    model = LeftLinkClusterer(
        pair_features=features(),
        window=30,
        candidates=[pairs.Same("lemma"), pairs.Same("first_name")],
        max_candidates=8,
        cannot_link=[*map(pairs.Different, ["animacy", "singular_pronoun", "voice", "surname"])],
        hidden_units=128,
        max_iter=10,
        new_cluster_bias=-0.5,
        group_column="document",
        random_state=0,
    ).fit(table.drop(columns="entity"), table["entity"])
    model.labels_ = model.labels_[:0]
    return model


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in "ontogum", "litbank", "output":
        parser.add_argument(name, type=Path)
    arguments, nlp = parser.parse_args(), spacy.load("en_core_web_sm")
    tables = [*ontogum_tables(nlp, arguments.ontogum), *litbank_tables(nlp, arguments.litbank)]
    tables += excerpt_tables(nlp, arguments.ontogum)
    train(pd.concat(tables, ignore_index=True)).save(arguments.output)


if __name__ == "__main__":
    main()
