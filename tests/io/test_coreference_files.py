"""What holds for all formats of coreference."""

import gzip
import json
import tracemalloc

import pytest

from sklearn_sglove import LeftLinkClusterer, pairs
from sklearn_sglove.io import read_conll, write_conll
from tests.io.test_conll import TYPED
from tests.io.test_conllu import CONLLU
from tests.io.test_coreference_json import JSON_LINES

SAMPLES = {"typed": TYPED, "conllu": CONLLU, "json": JSON_LINES}


@pytest.mark.parametrize("name", SAMPLES)
def test_mentions_go_to_the_clusterer_and_its_labels_to_a_file(tmp_path, name):
    source, out = tmp_path / "source.txt.gz", tmp_path / "out.gz"
    source.write_bytes(gzip.compress(SAMPLES[name].encode("utf-16")))
    mentions = read_conll(source)
    roles = {role: role for role in ("sentence", "start", "end", "entity_type") if role in mentions}
    features = pairs.mention_features(**roles)
    if "speaker" in mentions:
        features.append(("speaker", pairs.Same("speaker")))
    model = LeftLinkClusterer(pair_features=features, group_column="document", random_state=0)
    labels = model.fit(mentions, mentions["entity"]).predict(mentions)
    write_conll(mentions, labels, out, source=source)
    again = read_conll(out)
    assert again["text"].tolist() == mentions["text"].tolist()
    assert model.score(mentions, again["entity"]) == 1


def test_formats_are_read_together_but_not_written_into_one_file(tmp_path):
    paths = [tmp_path / "a", tmp_path / "b"]
    paths[0].write_text(TYPED)
    paths[1].write_text(JSON_LINES)
    mentions = read_conll(paths)
    assert mentions["entity_type"].notna().tolist() == [True] * 4 + [False] * 3
    with pytest.raises(ValueError, match="b, line 1: the format is not that of"):
        write_conll(mentions, mentions["entity"], tmp_path / "out", source=paths)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("start", "megabyte", "message", "most_bytes"),
    [
        (b"#begin document\n", b"a" * 10**6, "line 2: the line has 20,000,000 characters", 50e6),
        (b"[\n", b" " * 10**6 + b"\n", "line 62: expected a JSON record", 10e6),
    ],
    ids=["line", "array"],
)
def test_an_endless_line_or_array_is_refused_in_little_memory(
    tmp_path, start, megabyte, message, most_bytes
):
    (tmp_path / "huge.gz").write_bytes(gzip.compress(start) + gzip.compress(megabyte) * 60)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=f"huge.gz, {message}"):
            read_conll(tmp_path / "huge.gz")
        assert tracemalloc.get_traced_memory()[1] < most_bytes
    finally:
        tracemalloc.stop()


def test_a_small_file_cannot_describe_huge_texts(tmp_path):
    clusters = [[[0, end] for end in range(30_000)]]
    (tmp_path / "wide").write_text(json.dumps({"tokens": ["a"] * 30_000, "clusters": clusters}))
    with pytest.raises(ValueError, match=r"wide, line 1: .*over 100 times as long"):
        read_conll(tmp_path / "wide")
