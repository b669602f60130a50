"""Score the coreference model, and time it beside spaCy's own pipeline.

    python examples/coreference_model/score_model.py dev ONTOGUM
    python examples/coreference_model/score_model.py test ONTOGUM
    python examples/coreference_model/score_model.py speed ONTOGUM
    python examples/coreference_model/score_model.py passages

See make_model.py for the folder. `passages` lists the mistakes in passages.txt.
"""

import argparse
import re
import time
import tracemalloc
from collections import Counter
from itertools import combinations
from pathlib import Path

import pandas as pd
import spacy
from _corpora import NON_COMMERCIAL, ontogum
from spacy.tokens import Doc

from sklearn_sglove import io, load_coreference_model, metrics


def score(nlp, folder):
    documents = list(ontogum(folder))
    true = pd.DataFrame(
        [(d.name, *mention) for d in documents for mention in d.mentions],
        columns=["document", "start", "end", "entity"],
    )
    found = pd.concat(io.mentions(nlp(d.to_doc(nlp)), document=d.name) for d in documents)
    labels = load_coreference_model().predict(found.drop(columns="entity"))
    left_out = {d.name for d in documents if d.genre in NON_COMMERCIAL}
    names = {d.name for d in documents}
    rows = {}
    for title, chosen, table in [
        ("all", names, found.assign(entity=labels)),
        ("genres of training", names - left_out, found.assign(entity=labels)),
        ("genres left out", left_out, found.assign(entity=labels)),
        ("right clusters of the candidates", names, found),
    ]:
        sides = (side[side["document"].isin(chosen)] for side in (true, table))
        scores = metrics.coreference_scores(*sides, singletons=False)
        rows[title] = {name: 100 * each.fscore for name, each in scores.items()}
    print(pd.DataFrame(rows).T.round(1).to_string())


def speed(nlp, folder):
    documents = [*ontogum(folder / "train"), *ontogum(folder / "dev")]
    component = nlp.create_pipe("sglove_coreference")
    component(nlp("Ann met her brother."))
    for n_words in 20_000, 200_000:
        texts, left = [], n_words
        for document in documents:
            if left > 0:
                texts.append(Doc(nlp.vocab, document.words[:left], document.spaces[:left]).text)
                left -= len(document.words)
        started = time.perf_counter()
        doc = Doc.from_docs(list(nlp.pipe(texts, batch_size=8)))
        parsed = time.perf_counter()
        component(doc)
        ended = time.perf_counter()
        tracemalloc.start()
        component(doc)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        seconds = f"spaCy {parsed - started:.1f} s, the component {ended - parsed:.1f} s"
        print(f"{n_words} words: {seconds} and {peak:.0f} MB")


def passages(nlp):
    nlp.add_pipe("sglove_coreference")
    blocks = Path(__file__).with_name("passages.txt").read_text("utf-8").split("\n== ")[1:]
    counts = {}
    for style, _, marked in (block.strip().partition("\n") for block in blocks):
        parts = re.split(r"/(\d)", marked)
        doc, true, end = nlp("".join(parts[::2])), {}, 0
        for text, entity in zip(parts[::2], parts[1::2], strict=False):
            end += len(text)
            true[doc.char_span(end - 1, end, alignment_mode="expand").start] = entity
        right = {(a, b) for a, b in combinations(sorted(true), 2) if true[a] == true[b]}
        heads = (sorted(span.root.i for span in spans) for spans in doc.spans.values())
        found = {pair for cluster in heads for pair in combinations(cluster, 2)}
        counts.setdefault(style, Counter()).update(
            passages=1,
            all_right=int(found == right),
            true=len(right),
            found=len(found),
            both=len(found & right),
        )
        if found != right:
            print(f"{doc.text!r}\n   ", *(list(spans) for spans in doc.spans.values()))
    print(pd.DataFrame(counts).T)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", choices=["dev", "test", "speed", "passages"])
    parser.add_argument("ontogum", type=Path, nargs="?", default="ontogum")
    arguments, nlp = parser.parse_args(), spacy.load("en_core_web_sm")
    if arguments.run == "passages":
        passages(nlp)
    elif arguments.run == "speed":
        speed(nlp, arguments.ontogum)
    else:
        score(nlp, arguments.ontogum / arguments.run)


if __name__ == "__main__":
    main()
