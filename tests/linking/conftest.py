import pytest

from sklearn_sglove.linking import LeftLinkClusterer
from tests.linking.reference import chat, chat_features


@pytest.fixture
def model():
    return LeftLinkClusterer(
        pair_features=chat_features(), window=20, group_column="log", random_state=0
    )


@pytest.fixture
def fitted(model):
    return model.fit(*chat())


@pytest.fixture
def small_batches(monkeypatch):
    """Make even a small table take many batches."""
    monkeypatch.setattr("sklearn_sglove.linking._stream._candidates.BATCH_VALUES", 8000)
