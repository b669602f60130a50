import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sklearn_sglove import CooccurrenceBlocks, CooccurrenceVectorizer
from sklearn_sglove.cooccurrence import _cooccurrence_blocks, _counting
from sklearn_sglove.cooccurrence._text import _documents

from ..reference import random_documents

DOCUMENTS = random_documents(0, n_documents=100, n_words=80)
VECTORIZER = CooccurrenceVectorizer().fit(DOCUMENTS)


@pytest.fixture(autouse=True)
def many_blocks(monkeypatch):
    monkeypatch.setattr(_counting, "_BLOCK_PAIRS", 1500)
    monkeypatch.setattr(_documents, "_BATCH_SIZE", 100)
    monkeypatch.setattr(_counting, "_CHUNK_TOKENS", 8)


@pytest.mark.parametrize("options", [{"weighting": "harmonic"}, {"window": "document"}])
@pytest.mark.parametrize("memory", [0, 10**9])
def test_a_folder_holds_the_same_counts(tmp_path, options, memory):
    vectorizer = CooccurrenceVectorizer(**options).fit(DOCUMENTS)
    vectorizer._pair_pass().to_folder(iter(DOCUMENTS), tmp_path, memory)
    found, expected = CooccurrenceBlocks.load(tmp_path).gather(), vectorizer.count(DOCUMENTS)
    assert len(list(tmp_path.iterdir())) > 3
    assert_array_equal(found.matrix.toarray(), expected.matrix.toarray())
    assert_array_equal(found.words, expected.words)
    assert_array_equal(found.word_counts, expected.word_counts)


def test_a_folder_with_files_is_left_alone(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(FileExistsError, match="not empty"):
        VECTORIZER.count(DOCUMENTS, folder=tmp_path)
    with pytest.raises(FileNotFoundError, match="has finished"):
        CooccurrenceBlocks.load(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes"]


def test_a_count_that_fails_leaves_nothing_in_the_way(tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError("No space left")

    with monkeypatch.context() as patch:
        patch.setattr(_cooccurrence_blocks._Contents, "save", full_disk)
        with pytest.raises(OSError, match="No space"):
            VECTORIZER.count(DOCUMENTS, folder=tmp_path)
    assert not list(tmp_path.glob("block*"))
    assert len(VECTORIZER.count(DOCUMENTS, folder=tmp_path).words) == len(VECTORIZER.vocabulary_)


def assert_holds_the_counts(folder):
    found, expected = CooccurrenceBlocks.load(folder).gather(), VECTORIZER.count(DOCUMENTS)
    assert_array_equal(found.matrix.toarray(), expected.matrix.toarray())


def test_finished_counts_are_not_overwritten(tmp_path):
    VECTORIZER.count(DOCUMENTS, folder=tmp_path)
    with pytest.raises(FileExistsError, match=r"CooccurrenceBlocks\.load"):
        VECTORIZER.count(DOCUMENTS[:5], folder=tmp_path)
    assert_holds_the_counts(tmp_path)


def test_a_count_that_was_killed_at_any_write_can_be_made_again(tmp_path, monkeypatch):
    """A kill leaves the folder as it was at that moment, so a copy made then stands for one."""
    copies = []

    def copy_folder(_):
        copies.append(tmp_path / f"killed-{len(copies)}")
        shutil.copytree(
            tmp_path / "counts", copies[-1], ignore=shutil.ignore_patterns("tmp*", ".lock")
        )

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", copy_folder)
        CooccurrenceVectorizer(n_jobs=1).fit(DOCUMENTS).count(DOCUMENTS, folder=tmp_path / "counts")
    assert len(copies) > 3
    names = {path.name for path in (tmp_path / "counts").iterdir()}
    for folder in copies:
        VECTORIZER.count(DOCUMENTS, folder=folder)
        assert_holds_the_counts(folder)
        assert {path.name for path in folder.iterdir()} == names


def test_the_lock_of_a_killed_process_is_released(tmp_path):
    program = "import filelock, sys\nwith filelock.FileLock(sys.argv[1]): input('locked\\n')"
    command = [sys.executable, "-c", program, tmp_path / ".lock"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        with pytest.raises(FileExistsError, match="Another count"):
            VECTORIZER.count(DOCUMENTS, folder=tmp_path)
        process.kill()
    VECTORIZER.count(DOCUMENTS, folder=tmp_path)
    assert_holds_the_counts(tmp_path)


def test_a_second_count_at_the_same_time_is_refused_and_harms_nothing(tmp_path, monkeypatch):
    refusals = []

    def count_again(_):
        with pytest.raises(FileExistsError) as refusal:
            VECTORIZER.count(DOCUMENTS[:5], folder=tmp_path)
        refusals.append(refusal)

    def documents():
        count_again(None)
        yield from DOCUMENTS

    monkeypatch.setattr(os, "fsync", count_again)
    CooccurrenceVectorizer(n_jobs=1).fit(DOCUMENTS).count(documents(), folder=tmp_path)
    assert len(refusals) > 3
    assert_holds_the_counts(tmp_path)


def test_leftovers_beside_a_file_of_the_user_are_left_alone(tmp_path):
    names = {"block-000000.sglove", "block-000000.sglove.bak"}
    for name in names:
        (tmp_path / name).touch()
    with pytest.raises(FileExistsError, match=r"\.bak\. Name a new folder\.$"):
        VECTORIZER.count(DOCUMENTS, folder=tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == names


@pytest.mark.parametrize("fault", ["missing", "cut", "flipped", "foreign", "range", "order"])
def test_a_damaged_block_is_named(tmp_path, fault):
    counts = VECTORIZER.count(DOCUMENTS, folder=tmp_path / "a")
    VECTORIZER.count(DOCUMENTS, folder=tmp_path / "b")
    path = tmp_path / "a" / "block-000001.sglove"
    content, block = path.read_bytes(), _cooccurrence_blocks._BlockFile.load(path)
    if fault == "missing":
        path.unlink()
    elif fault == "foreign":
        shutil.copy(tmp_path / "b" / path.name, path)
    elif fault in ("cut", "flipped"):
        path.write_bytes(content[:-99] + (bytes(99) if fault == "flipped" else b""))
    else:
        block.neighbours = block.neighbours + 1 if fault == "range" else np.flip(block.neighbours)
        block.neighbours[-1] += 1000 * (fault == "range")
        block.save(path)
    with pytest.raises((ValueError, FileNotFoundError), match="block-000001"):
        counts.gather()


def test_misuse_is_refused(tmp_path):
    with pytest.raises(ValueError, match="not both"):
        VECTORIZER.count(DOCUMENTS, folder=tmp_path, client=object())
    with pytest.raises(TypeError, match=r"distributed\.Client"):
        VECTORIZER.count(DOCUMENTS, client="tcp://127.0.0.1:1")
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(VECTORIZER.count(DOCUMENTS, folder=tmp_path))
