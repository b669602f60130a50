import multiprocessing
import os
import signal

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sklearn_sglove import Cooccurrence, CooccurrenceVectorizer, SimplerGloVe, WordVectors, _storage

from .reference import random_documents

WORDS = ["new york", "=1+1", "3", 3, 2**70, 0.5, ("a", (1,)), b"\xff", "\ud800\n猫", ""]
VECTORS = WordVectors(WORDS, np.arange(30).reshape(10, 3), np.arange(10))


def count():
    return CooccurrenceVectorizer().fit_transform(random_documents(0)).cooccurrence


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved"


@pytest.mark.parametrize("mmap", [False, True])
def test_vectors_come_back_whole(path, mmap):
    VECTORS.save(path)
    loaded = WordVectors.load(path, mmap=mmap)
    assert list(loaded.words) == WORDS
    assert_array_equal(loaded.vectors, VECTORS.vectors)
    assert_array_equal(loaded.word_counts, VECTORS.word_counts)
    assert _storage.is_mapped(loaded.vectors) == mmap


@pytest.mark.parametrize("mmap", [False, True])
def test_counts_come_back_whole_and_train_the_same_vectors(path, mmap):
    counts = 0.9 * count()
    counts.save(path)
    loaded = Cooccurrence.load(path, mmap=mmap)
    assert_array_equal((loaded + loaded).matrix.toarray(), 2 * counts.matrix.toarray())
    assert_array_equal(loaded.word_counts, counts.word_counts)
    assert (
        _storage.is_mapped(loaded.matrix.data) == _storage.is_mapped(loaded.matrix.indices) == mmap
    )
    fits = [SimplerGloVe(4, max_iter=2, random_state=0).fit(X) for X in (loaded, counts)]
    assert_array_equal(fits[0].components_, fits[1].components_)


def test_counts_without_pairs_or_word_counts(path):
    Cooccurrence(["a", "b"], None, np.zeros((2, 2))).save(path)
    loaded = Cooccurrence.load(path, mmap=True)
    assert (loaded.matrix.nnz, loaded.word_counts) == (0, None)


def test_a_cut_or_a_changed_byte_is_never_misread(path):
    VECTORS.save(path)
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    for size in range(0, len(whole), 7):
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match=path.name):
            WordVectors.load(path)
    n_refused = 0
    for at in rng.integers(len(whole), size=100):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 16]) + whole[at + 1 :])
        try:
            loaded = WordVectors.load(path)
        except ValueError:
            n_refused += 1
        else:  # the byte was padding
            assert_array_equal(loaded.vectors, VECTORS.vectors)
            assert list(loaded.words) == WORDS
    assert n_refused > 50


@pytest.mark.parametrize(
    "change",
    [
        {"indptr": [0, 3, 2]},
        {"indices": [2, 0]},
        {"data": [1.0, np.nan]},
        {"data": [1.0, 2.0]},
        {"data": np.ones((1, 1, 2))},
    ],
    ids=str,
)
def test_arrays_that_kernels_could_not_trust_are_refused(path, change, monkeypatch):
    arrays = {"indptr": [0, 1, 2], "indices": [1, 0], "data": [1.0, 1.0], **change}
    matrix = {name: np.array(values) for name, values in arrays.items()}
    state = {"words": ["a", "b"], "word_counts": None, "matrix": matrix}
    monkeypatch.setattr(Cooccurrence, "_split_state", lambda _: (state, {}))
    count().save(path)
    with pytest.raises(ValueError, match="does not hold a valid Cooccurrence"):
        Cooccurrence.load(path)


def test_other_kinds_and_later_versions_are_named(path, monkeypatch):
    VECTORS.save(path)
    with pytest.raises(ValueError, match=r"Use WordVectors\.load"):
        Cooccurrence.load(path)
    with monkeypatch.context() as patch:
        patch.setattr(_storage._file_format, "VERSION", 99)
        VECTORS.save(path)
    with pytest.raises(ValueError, match=r"version 99.*Upgrade"):
        WordVectors.load(path)


def test_a_failed_save_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    path.write_text("old")
    with pytest.raises(TypeError, match="cannot be saved"):
        WordVectors([frozenset()], [[1]]).save(path)
    with pytest.raises(FileNotFoundError, match="does not exist"):
        VECTORS.save(path.parent / "absent" / "file")
    with pytest.raises(ValueError, match="a folder"):
        VECTORS.save(path.parent)
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        VECTORS.save(path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_process_killed_during_a_save_leaves_the_old_file(path):
    def save_and_die():
        os.fsync = lambda _: signal.raise_signal(signal.SIGKILL)
        WordVectors(["x"], [[1]]).save(path)

    VECTORS.save(path)
    process = multiprocessing.get_context("fork").Process(target=save_and_die)
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    assert list(WordVectors.load(path).words) == WORDS


def test_a_file_that_cannot_be_replaced_keeps_the_result_beside_it(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError(13, "Access is denied")

    WordVectors(["old"], [[1.0]]).save(tmp_path / "v.sglove")
    monkeypatch.setattr("os.replace", refuse)
    with pytest.raises(PermissionError, match=r"may be open.*kept as .*new-\w+-v\.sglove"):
        WordVectors(["new"], [[2.0]]).save(tmp_path / "v.sglove")
    found = [WordVectors.load(path).words.tolist() for path in sorted(tmp_path.iterdir())]
    assert found == [["new"], ["old"]]
