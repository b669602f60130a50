"""skops, which stores objects without pickle, takes every one of ours."""

import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_sglove import LeftLinkClusterer, RecordLinker
from tests.stored.cases import CASES, FEW
from tests.stored.test_releases import assert_alike

skops_io = pytest.importorskip("skops.io")

NAMES = """
    analyzer_phrases chat_model chat_model_stream clusterer_constrained clusterer_mentions
    clusterer_random_state clusterer_subclass clusterer_unfitted cooccurrence feature_function
    glove_unfitted grid_search hit_rate_scorer item_vectors linker_unfitted scorer_function
    set_output stream_every_feature subwords_phrases_init table_stream_typed_dates table_text_source
    text_corpus transformer unfitted_features vectorizer_tokenizer vectorizer_unfitted
    vectors_pipeline word_vectors_fasttext
""".split()  # noqa: SIM905


def through_skops(value):
    data = skops_io.dumps(value)
    return skops_io.loads(data, trusted=skops_io.get_untrusted_types(data=data))


@pytest.mark.parametrize("name", NAMES)
def test_an_object_answers_alike_after_skops(name):
    build, ask = CASES[name]
    value = build()
    assert_alike(ask(through_skops(value)), ask(value), name)


@pytest.mark.parametrize("model", [LeftLinkClusterer(random_state=0), RecordLinker()], ids=repr)
def test_a_pipeline_needs_trust_only_in_its_public_class(model):
    pipeline = make_pipeline(StandardScaler(), model).fit(FEW.X[:24], FEW.y[:24])
    untrusted = skops_io.get_untrusted_types(data=skops_io.dumps(pipeline))
    assert untrusted == [f"sklearn_sglove.linking.{type(model).__name__}"]
    assert through_skops(pipeline).predict(FEW.X).tolist() == pipeline.predict(FEW.X).tolist()
