"""Store every case for the present release: ``python -m tests.stored.write``.

Each release has one archive, which is never changed. For each case it holds the answers, as
``NAME.json``, and each form in which a user could have stored the object, as ``NAME.FORM``.
"""

import json
import pickle
import shutil
import tarfile
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import joblib

import sklearn_sglove
from tests.stored import cases
from tests.stored.cases import CASES, FOLDER
from tests.stored.file_cases import FILE_CASES
from tests.stored.kinds import write_kinds

# A pickle of release 0.1.0 names this function here.
gap_in_code = cases.gap_in_code

JOBLIB_CASES = ["clusterer_constrained", "stream_constrained", "vectors_pipeline"]
PROTOCOL_CASES = [*JOBLIB_CASES, "document_matrix", "word_vectors", "scorer_name", "placement"]
# An earlier release's object may differ from a new one even after it is stored again.
REOPENED_CASES = """
    analyzer_default clusterer_chat clusterer_frame clusterer_mentions clusterer_named_ids
    clusterer_sparse cooccurrence document_matrix feature_sides feature_similarity_text
    glove_document glove_window stream_candidates stream_cannot_link_window stream_chat
    stream_every_feature stream_named_ids text_corpus transformer transformer_options
    unfitted_chat_features vectorizer_default vectorizer_options vectorizer_unfitted
    vectors_pipeline word_vectors chat_model_stream subwords_phrases_init table_month_first
    table_stream_text_dates table_stream_text_source table_text_numbers vectors_of_numbered_items
""".split()  # noqa: SIM905


def release_number(version):
    return [int(part) for part in version.split(".")]


RELEASES = sorted(
    (path.name.removesuffix(".tar.xz") for path in FOLDER.glob("*.tar.xz")), key=release_number
)


@cache
def read(release):
    """Return the content of each file in a release's archive."""
    with tarfile.open(FOLDER / f"{release}.tar.xz") as archive:
        return {file.name: archive.extractfile(file).read() for file in archive if file.isfile()}


def store(value, name, folder):
    """Write an object in each of its forms, and then its answers, since asking may change it."""
    case = name.partition("-from-")[0]
    (folder / f"{name}.pickle").write_bytes(pickle.dumps(value, protocol=4))
    if hasattr(value, "save"):
        # An object that holds a user's code cannot be saved.
        with suppress(TypeError):
            value.save(folder / f"{name}.sglove")
    if name in JOBLIB_CASES:
        joblib.dump(value, folder / f"{name}.joblib")
    if name in PROTOCOL_CASES:
        for protocol in 0, 2, 5:
            (folder / f"{name}.pickle{protocol}").write_bytes(pickle.dumps(value, protocol))
    (folder / f"{name}.json").write_text(json.dumps(CASES[case].ask(value)))


def write(release):
    """Write a release's archive. The answers come from objects as built, not from their pickles."""
    target = FOLDER / f"{release}.tar.xz"
    if target.exists():
        raise FileExistsError(f"{target} is never replaced. Raise __version__.")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_kinds(folder)
        for name, case in CASES.items():
            store(case.build(), name, folder)
        for earlier in RELEASES:
            for name in REOPENED_CASES:
                if data := read(earlier).get(f"{name}.pickle"):
                    store(pickle.loads(data), f"{name}-from-{earlier.replace('.', '_')}", folder)
        for name, case in FILE_CASES.items():
            with tempfile.TemporaryDirectory() as scratch:
                case.build(path := Path(scratch, "stored"))
                (shutil.copytree if path.is_dir() else shutil.copy)(path, folder / f"{name}.path")
                (folder / f"{name}.json").write_text(json.dumps(case.ask(path)))
        pack(folder, target)


def pack(folder, target):
    """Write an archive of a folder's files, without their owners and times."""
    with tarfile.open(target, "x:xz") as archive:
        for path in sorted(filter(Path.is_file, folder.rglob("*"))):
            file = tarfile.TarInfo(path.relative_to(folder).as_posix())
            file.size = path.stat().st_size
            with path.open("rb") as content:
                archive.addfile(file, content)


if __name__ == "__main__":
    write(sklearn_sglove.__version__)
