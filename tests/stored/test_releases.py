"""Whatever a release has stored opens, and answers as it did then."""

import json
import os
import pickle
import re
import subprocess
import sys

import joblib
import numpy as np
import pytest

from sklearn_sglove import __version__
from tests.records import partition
from tests.stored.cases import CASES, FOLDER, unpickle
from tests.stored.file_cases import FILE_CASES
from tests.stored.write import RELEASES, read, release_number

pytestmark = pytest.mark.filterwarnings(
    # scikit-learn warns of every pickle from another of its own releases.
    "ignore::sklearn.exceptions.InconsistentVersionWarning",
    # These dates do not tell the day from the month, on purpose.
    "ignore:.* in the column 'either_order' may be",
)

# The first release's chat features kept the pace of their training rows, and now follow the
# channel's own. That moves these probabilities a little, and no label or weight.
CHAT_PROBABILITIES = re.compile(
    r"(0\.1\.0:(nested|\w+_chat)|.*_chat-from-0_1_0)\.(links|explain|stream|peek|add)"
)
# The second release understated PMI, and served the vectors of pooling="idf" with the plain mean.
MENDED = {
    "vectors_adapted": "pmi",
    "vectors_subwords": "pmi",
    "subwords_phrases_init": "own tokeniser",
}


def stored_as(form):
    """Return the release and the name of each case that is stored in a form."""
    files = {(release, file.split("/")[0]) for release in RELEASES for file in read(release)}
    return sorted((release, file.split(".")[0]) for release, file in files if file.endswith(form))


def assert_alike(found, expected, where):
    if found == expected:
        return
    if isinstance(expected, dict):
        # A later release may have more parameters.
        if not where.endswith(".params"):
            assert found.keys() == expected.keys(), where
        for key, part in expected.items():
            assert_alike(found[key], part, f"{where}.{key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), where
        for index, part in enumerate(expected):
            assert_alike(found[index], part, f"{where}[{index}]")
    elif isinstance(expected, float):
        # Another processor may round differently.
        slack = 0.05 if CHAT_PROBABILITIES.match(where) else 2e-4
        assert found == pytest.approx(expected, rel=1e-3, abs=slack, nan_ok=True), where
    else:
        pytest.fail(f"{where} is {found!r}, and was {expected!r}")


def assert_answers(stored, release, name):
    case = (CASES | FILE_CASES)[name.partition("-from-")[0]]
    if release in ("0.1.0", "0.2.0") and name.startswith("unfitted_chat_features"):
        # They are fitted only now, so the first release's learn what the second's did.
        release, name = "0.2.0", "unfitted_chat_features"
    found, expected = case.ask(stored), json.loads(read(release)[f"{name}.json"])
    if release in ("0.1.0", "0.2.0"):
        # These follow from the stored vectors and counts by other rules today.
        for query in {"importance", "keywords", "recommend"} & expected.keys():
            assert np.shape(found.pop(query))[:1] == np.shape(expected.pop(query))[:1]
    if release == "0.2.0" and name in MENDED:
        assert found.pop(MENDED[name]) != expected.pop(MENDED[name])
    if release == "0.2.0" and name in ("linker", "linker_sources"):
        # Questions are not stored, and later releases choose them in another way.
        assert len(found.pop("questions")) == len(expected.pop("questions"))
    if (release, name) == ("0.2.0", "linker_rules"):
        # Two rows of one shop are copies, so it is a tie which of them gets their one partner.
        for each in found, expected:
            labels = each["cluster"]
            labels[14], labels[20] = sorted([labels[14], labels[20]], key=labels.count)
            each["cluster"] = partition(labels)
    if release == "0.2.0" and name.startswith("link_state"):
        # That release took a new row's confidence before its batch came, and now it is after.
        n_held = len(expected["old rows"]["ids"])
        now, then = (np.array(each["new rows"].pop("confidence")) for each in (found, expected))
        if name == "link_state_files":
            # It also kept the duplicates within a file apart, so only the old ids must stay.
            for each in found, expected:
                each["new rows"] = sorted(
                    set(each["old rows"]["ids"]) - set(each["new rows"]["ids"])
                )
        else:
            assert np.abs(now - then).max() < 0.05
            assert (now == then).sum() >= n_held
    assert_alike(found, expected, f"{release}:{name}")


def load(release, name, form=".pickle"):
    if "corpus" in name and os.name == "nt":
        pytest.skip("the pickle holds a POSIX path")
    return unpickle(read(release)[name + form])


def extract(release, name, folder):
    """Write a stored file, or a stored folder's files, and return the path."""
    for file, content in read(release).items():
        if file.split("/")[0] == name:
            (folder / file).parent.mkdir(exist_ok=True)
            (folder / file).write_bytes(content)
    return folder / name


@pytest.mark.parametrize(("release", "name"), stored_as(".pickle"))
def test_pickle(release, name):
    assert_answers(load(release, name), release, name)


@pytest.mark.parametrize(("release", "name"), stored_as(".pickle"))
def test_saved_file_or_else_pickle_that_is_stored_again(release, name, tmp_path):
    stored = load(release, name)
    if f"{name}.sglove" in read(release):
        stored = type(stored).load(extract(release, f"{name}.sglove", tmp_path))
    assert_answers(pickle.loads(pickle.dumps(stored)), release, name)


@pytest.mark.parametrize("protocol", [0, 2, 5])
@pytest.mark.parametrize(("release", "name"), stored_as(".pickle0"))
def test_other_protocols(release, name, protocol):
    assert_answers(load(release, name, f".pickle{protocol}"), release, name)


@pytest.mark.parametrize("mmap_mode", [None, "r"])
@pytest.mark.parametrize(("release", "name"), stored_as(".joblib"))
def test_joblib(release, name, mmap_mode, tmp_path):
    path = extract(release, f"{name}.joblib", tmp_path)
    assert_answers(joblib.load(path, mmap_mode=mmap_mode), release, name)


@pytest.mark.parametrize(("release", "name"), stored_as(".path"))
def test_link_state_checkpoint_or_folder(release, name, tmp_path):
    assert_answers(extract(release, f"{name}.path", tmp_path), release, name)


def test_a_pickle_finds_its_names_before_the_package_is_imported():
    # Python looks for each folder on the way to a module, and these may be gone too.
    first = b"csklearn_sglove.pairs._generic._sides\nItem\n."
    given = first + b"".join(read(release)["public_names.pickle"] for release in RELEASES)
    program = "import pickle, sys\nwhile sys.stdin.buffer.peek(): pickle.load(sys.stdin.buffer)"
    subprocess.run([sys.executable, "-c", program], input=given, check=True)


def test_a_new_pickle_names_no_private_module():
    data = pickle.dumps(CASES["public_names"].build(), protocol=0)
    modules = set(re.findall(rb"c(sklearn_sglove.*)\n", data))
    assert b"sklearn_sglove.metrics" in modules
    assert [module for module in modules if b"._" in module] == []


def test_what_is_stored_changes_only_with_the_version_number():
    assert release_number(__version__) >= release_number(RELEASES[-1])
    if __version__ == RELEASES[-1]:
        files = read(__version__)
        assert (FOLDER / "kinds.txt").read_bytes().split() == files["kinds.txt"].split()
        # These bytes hold the versions of the file format and of pickles, and little else.
        assert pickle.dumps(CASES["hit_rate_scorer"].build(), 4) == files["hit_rate_scorer.pickle"]


def test_every_case_is_stored():
    unstored = (CASES.keys() | FILE_CASES.keys()) - {name for _, name in stored_as(".json")}
    assert not unstored or __version__ != RELEASES[-1]
    for name in unstored & CASES.keys():
        case = CASES[name]
        assert case.ask(pickle.loads(pickle.dumps(case.build()))) == case.ask(case.build())


@pytest.mark.parametrize("release", RELEASES[1:])
def test_every_kind_of_a_release_has_an_example(release):
    lines = read(release)["kinds.txt"].splitlines()
    found = re.findall(rb'"object":\["(\w+)",(\d+)', b"".join(read(release).values()))
    assert set(found) == {tuple(line.split()[:2]) for line in lines}


def test_every_kind_of_the_first_release_has_an_example():
    # Its pickles name classes, and it has each kind of which the next has a second version.
    lines = map(bytes.split, read("0.2.0")["kinds.txt"].splitlines())
    pickles = b"".join(read("0.1.0").values())
    assert [kind for kind, version, *_ in lines if version != b"1" and kind not in pickles] == []
