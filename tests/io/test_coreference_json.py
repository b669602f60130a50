import json
import random
from itertools import chain

import pandas as pd
import pytest

from sklearn_sglove.io import read_conll, write_conll
from tests.io.coreference import assert_round_trip, random_mentions, random_sentences, rows_of

RECORD = {
    "doc_key": "mill",
    "sentences": [["The", "cat", "ran"], ["It", "hid"]],
    "speakers": [["miller"] * 3, ["-"] * 2],
    "clusters": [[[3, 3], [0, 1]]],
}
PRECO = {"id": "barn", "sentences": [["Oh"], ["An", "owl"]], "mention_clusters": [[[1, 0, 2]]]}
JSON_LINES = f"{json.dumps(RECORD)}\n{json.dumps(PRECO)}\n"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "tale.jsonl"


def save(path, *records):
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return path


@pytest.mark.parametrize(
    "text",
    [
        JSON_LINES,
        "\ufeff\r\n" + JSON_LINES.replace("\n", "\r\n\n"),
        json.dumps([RECORD, PRECO]),
        json.dumps([RECORD, PRECO], indent=2),
        json.dumps(RECORD, indent=2) + json.dumps(PRECO, indent=2),
    ],
    ids=range(5),
)
def test_lines_arrays_and_indented_records(path, text):
    path.write_bytes(text.encode())
    assert list(read_conll(path).fillna("?").itertuples(index=False)) == [
        ("mill", 0, 0, 2, "The cat", 0, "miller"),
        ("mill", 1, 3, 4, "It", 0, "?"),
        ("barn", 1, 1, 3, "An owl", 0, "?"),
    ]


@pytest.mark.parametrize("layout", ["e2e-coref", "tokens", "exclusive", "wl-coref", "PreCo"])
@pytest.mark.parametrize("seed", range(8))
def test_random_documents(path, layout, seed):
    rng, records, expected = random.Random(seed), [], []
    for part in range(3):
        sentences, name = random_sentences(rng), f"d_{part}"
        if layout == "tokens":
            sentences = [list(chain(*sentences))]
        mentions = random_mentions(rng, sentences)
        if part == 2:
            mentions = [(0, 1, 0)]
        expected += rows_of(name, sentences, mentions)
        words = list(chain(*sentences))
        ids = [k for k, sentence in enumerate(sentences) for _ in sentence]
        clusters = [[], [], []]
        for a, b, entity in rng.sample(mentions, len(mentions)):
            first = ids.index(ids[a])
            spans = {"e2e-coref": [a, b - 1], "tokens": [a, b - 1]}
            spans["PreCo"] = [ids[a], a - first, b - first]
            clusters[entity].append(spans.get(layout, [a, b]))
        wl_coref = {"document_id": "d", "part_id": part, "cased_words": words, "sent_id": ids}
        layouts = {
            "tokens": {"doc_key": name, "tokens": words, "clusters": clusters},
            "wl-coref": {**wl_coref, rng.choice(["clusters", "span_clusters"]): clusters},
            "PreCo": {"id": name, "sentences": sentences, "mention_clusters": clusters},
        }
        plain = {"doc_key": name, "sentences": sentences, "clusters": clusters}
        records.append(layouts.get(layout, plain))
    options = {"span_end": "exclusive"} if layout == "exclusive" else {}
    assert list(read_conll(save(path, *records), **options).itertuples(index=False)) == expected
    assert_round_trip(path, **options)


def test_the_end_of_spans_is_never_guessed(path):
    unclear = {**RECORD, "doc_key": "first", "clusters": [[[0, 1]]]}
    with pytest.raises(ValueError, match=r"tale\.jsonl, line 1: .*Set span_end"):
        read_conll(save(path, unclear))
    assert read_conll(path, span_end="inclusive")["text"][0] == "The cat"
    assert read_conll(path, span_end="exclusive")["text"][0] == "The"
    assert read_conll(save(path, unclear, RECORD))["text"][0] == "The cat"
    with pytest.raises(ValueError, match=r"line 2: the span \[3, 3\] is empty"):
        read_conll(path, span_end="exclusive")
    with pytest.raises(ValueError, match="span_end must be"):
        read_conll(path, span_end="open")


@pytest.mark.parametrize("speakers", [["a ", 7], ["a", "a", "a", 7, 7], [["a"] * 3, [7] * 2]])
def test_speakers_by_sentence_or_by_word(path, speakers):
    mentions = read_conll(save(path, {**RECORD, "speakers": speakers}))
    assert mentions["speaker"].tolist() == ["a", "7"]


def test_one_speaker_for_a_document(path):
    assert read_conll(save(path, {**PRECO, "speaker": "a"}))["speaker"].tolist() == ["a"]


def test_other_fields_are_copied_unless_they_repeat_the_old_clusters(path):
    save(path, {**RECORD, "genre": "é", "clusters_token_text": [["It", "The cat"]]})
    write_conll(read_conll(path), [-1, -1], path, source=path)
    expected = {**RECORD, "genre": "é", "clusters": [[[0, 1]], [[3, 3]]]}
    assert json.loads(path.read_bytes()) == expected


def test_a_marked_empty_node_need_not_match_its_text(path):
    record = {"tokens": ["##", "ran"], "clusters_token_offsets": [[[0, 0]]]}
    save(path, {**record, "clusters_text_mentions": [["_"]]})
    assert read_conll(path)["text"].tolist() == ["##"]


def test_a_space_within_a_token_may_be_written_as_an_underscore(path):
    record = {"tokens": ["10_000", "books"], "clusters_token_offsets": [[[0, 0], [0, 1]]]}
    save(path, {**record, "clusters_text_mentions": [["10 000", "10\u00a0000 books"]]})
    assert read_conll(path)["end"].tolist() == [2, 1]


def test_records_with_no_name_or_clusters_take_predictions(path):
    save(path, *[{"tokens": ["a", "b"]}] * 2)
    mentions = pd.DataFrame({"document": ["tale#2"], "start": 0, "end": 2})
    with pytest.raises(ValueError, match="Set span_end"):
        write_conll(mentions, [0], path, source=path)
    write_conll(mentions, [0], path, source=path, span_end="inclusive")
    assert [json.loads(line) for line in path.read_text().splitlines()] == [
        {"tokens": ["a", "b"], "clusters": [], "doc_key": "tale"},
        {"tokens": ["a", "b"], "clusters": [[[0, 1]]], "doc_key": "tale#2"},
    ]


def test_preco_cannot_hold_a_mention_of_two_sentences(path):
    mentions = read_conll(save(path, PRECO)).assign(start=0)
    with pytest.raises(ValueError, match="leaves its sentence"):
        write_conll(mentions, [0], path, source=path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"subtoken_map": [0, 0, 1, 2, 3]}, "subwords"),
        ({"sentences": [["[CLS]", "c", "##at", "ran", "[SEP]"]]}, "subwords"),
        ({"sentences": ["The cat ran", "It hid"]}, "needs its words"),
        ({"sentences": None, "text": "The cat ran"}, "plain text"),
        ({"tokens": ["The", "cat"]}, "words differ"),
        ({"sentences": [["\ud800"] * 5]}, "half of a character"),
        ({"sentences": [["a"] * 5], "sent_id": [0, 1, 0, 1, 1]}, "sent_id"),
        ({"speakers": ["a"] * 3}, "speakers"),
        ({"clusters": None}, "none of the fields"),
        ({"span_clusters": [[[0, 0]]]}, "differ"),
        ({"clusters": {"0": [[0, 1]]}}, "list of clusters"),
        ({"clusters": [[0, 1]]}, "list of clusters"),
        ({"clusters": [[[0, 1, 2]]]}, "list of clusters"),
        ({"clusters": [[[True, 1.0]]]}, r"whole numbers, and \[True, 1.0\] is not"),
        ({"clusters": [[[4, 5]]]}, "outside the 5 tokens of its document"),
        ({"clusters": [[[-1, -1]]]}, "outside"),
        ({"clusters": [[[2, 1]]]}, "empty"),
        ({"clusters": None, "mention_clusters": [[[0, 2, 4]]]}, "3 tokens of its sentence"),
        ({"clusters": None, "mention_clusters": [[[-1, 0, 1]]]}, "in no sentence"),
        ({"clusters_token_text": [["ran", "The"]]}, "gives 'It', but .* has 'ran'"),
        ({"doc_key": "mill"}, "already a document"),
    ],
)
def test_errors_in_a_record_name_the_place(path, change, message):
    with pytest.raises(ValueError, match=f"tale.jsonl, line 2: .*{message}"):
        read_conll(save(path, RECORD, {**RECORD, "doc_key": "other", **change}))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (JSON_LINES[:-9], "line 2: .*not valid JSON"),
        (JSON_LINES + "3", "line 3: expected a JSON record"),
        (JSON_LINES.replace('"id"', '"id": 1, "id"'), "line 2: the field 'id' is there twice"),
        (f"[\n{json.dumps(RECORD)},\n\n{{}}]", "line 4: .*needs its words"),
        ('{"a":' + "[" * 200_000, "line 1: .*(nests too deeply|not valid)"),
        ('{"tokens": ["a"], "clusters": [], "predicted_clusters": [[[0, 0]]]}', "line 1: only"),
    ],
    ids=range(6),
)
def test_errors_in_a_file_name_the_place(path, text, message):
    path.write_text(text)
    with pytest.raises(ValueError, match=f"tale.jsonl, {message}"):
        read_conll(path)
