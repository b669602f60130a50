"""The plain state that every pickle and saved file is made of."""

import contextlib
import copy
import datetime as dt
import io
import itertools
import pickle
import threading
import uuid
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from sklearn_sglove import LeftLinkClusterer, _storage, pairs
from sklearn_sglove._storage import _file_format, _stored
from sklearn_sglove._storage._migrations import STEPS
from sklearn_sglove.linking import ClusterStream
from tests.stored.cases import FOLDER, ROWS, build_nested, every_feature, gap_in_code
from tests.stored.kinds import describe_kinds

PLAIN_FEATURES = [f for f in every_feature(None) if not isinstance(f, pairs.Function)]


RULES = {"candidates": [pairs.Same("code")], "cannot_link": [pairs.Same("time")], "window": 3}


def fit(features, **rules):
    model = LeftLinkClusterer(pair_features=features, hidden_units=1, random_state=0, **rules)
    return model.fit(ROWS[:12], ["pets", "money"] * 6)


def stream_of(model):
    stream = model.stream()
    stream.add(ROWS[:12], labels=[70, "money"] * 6)
    return stream


@pytest.fixture(scope="module")
def model():
    return fit(PLAIN_FEATURES, **RULES)


@pytest.fixture
def stream(model):
    return stream_of(model)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved.sglove"


class Recording(pickle.Unpickler):
    def __init__(self, data):
        super().__init__(io.BytesIO(data))
        self.names = set()

    def find_class(self, module, name):
        self.names.add(f"{module}.{name}")
        return super().find_class(module, name)


def test_a_pickle_names_only_one_loader_and_no_compiled_object():
    unpickler = Recording(pickle.dumps(build_nested()))
    unpickler.load()
    ours = {name for name in unpickler.names if name.startswith(("sklearn_sglove", "numba"))}
    assert ours == {"sklearn_sglove._storage.restore"}


def test_the_stored_kinds_are_the_promised_ones():
    """A changed field needs a higher version of its kind, and a migration from the last."""
    assert describe_kinds() == (FOLDER / "kinds.txt").read_text().splitlines()


def test_estimators_and_streams_are_saved_and_loaded_without_pickle(
    model, stream, path, monkeypatch
):
    objects = build_nested()
    vectorizer, glove = objects["embedding"]
    for name in "load", "loads", "Unpickler":
        monkeypatch.setattr(pickle, name, None)
    for value in model, stream, vectorizer, glove, objects["transformer"], LeftLinkClusterer():
        value.save(path)
        assert pickle.dumps(type(value).load(path)) == pickle.dumps(value)
    with pytest.raises(ValueError, match=r"Use LeftLinkClusterer\.load"):
        ClusterStream.load(path)
    path.write_bytes(pickle.dumps(stream))
    with pytest.raises(ValueError, match=r"pickle\.load"):
        ClusterStream.load(path)


@pytest.mark.parametrize(
    "feature", [pairs.Function(gap_in_code), pairs.Similarity("text", TfidfVectorizer())]
)
def test_code_cannot_be_saved(feature, path):
    model = LeftLinkClusterer(pair_features=[feature]).fit(ROWS)
    for value in model, model.stream():
        with pytest.raises(TypeError, match="Use pickle"):
            value.save(path)
    assert not path.exists()


def test_ids_and_parameters_of_any_usual_type_are_saved(path):
    ids = [
        *("a", b"a", -1.5, 2**70, (1, ("b",)), frozenset("xy"), Decimal("0.1"), uuid.UUID(int=5)),
        *(
            dt.date(2020, 1, 2),
            dt.datetime(2020, 1, 2, 3, tzinfo=dt.UTC),
            dt.timedelta(3),
            dt.time(4),
        ),
        *(
            np.datetime64("2021-01-01T00:00:00.000000001"),
            pd.Timestamp("2022-01-01"),
            np.inf,
            "\ud800",
        ),
    ]
    columns, rng = pd.Index(["code", "text"]), np.random.RandomState(0)
    model = LeftLinkClusterer(pair_features=[pairs.Auto(columns)], random_state=rng).fit(ROWS, ids)
    model.note = {"trained": dt.date(2024, 1, 1)}
    model.save(path)
    loaded = LeftLinkClusterer.load(path)
    assert (loaded.cluster_names_, loaded.note) == (dict(enumerate(ids)), model.note)
    assert loaded.pair_features[0].columns == ["code", "text"]
    assert loaded.random_state.rand() == rng.rand()


@pytest.mark.parametrize("form", ["saved", "pickled"])
def test_cuts_and_bit_flips_give_an_error_or_the_same_labels(form, stream, path):
    stream.save(path)
    whole = path.read_bytes() if form == "saved" else pickle.dumps(stream)
    expected, rng, n_errors = stream.add(ROWS).tolist(), np.random.default_rng(0), 0
    # A damaged pickle may fail before it reaches our loader.
    errors = ValueError if form == "saved" else Exception
    for at in rng.integers(len(whole), size=1000):
        flipped = bytes([whole[at] ^ 1 << rng.integers(8)]) + whole[at + 1 :]
        damaged = whole[:at] + (flipped if at % 4 else b"")
        try:
            if form == "saved":
                path.write_bytes(damaged)
            loaded = ClusterStream.load(path) if form == "saved" else pickle.loads(damaged)
            labels = loaded.add(ROWS).tolist()
        except errors:
            n_errors += 1
        else:
            assert labels == expected
    assert n_errors > 270


def with_each_array_changed(path):
    """Rewrite a file with one wrong array at a time, and with checksums that agree with it."""
    changes = [
        lambda array: array[:-1],
        lambda array: np.concatenate([array, array], axis=-1),
        lambda array: np.zeros_like(array, np.int16),
        lambda array: np.full_like(array, 10**9) if array.dtype == np.int64 else array[:0],
    ]
    with open(path, "rb") as file:
        header = _file_format.read_header(file, path)
        whole = list(_file_format.read_arrays(file, header, path, False).values())
    for k, change in itertools.product(range(len(whole)), changes):
        arrays = [*whole[:k], change(whole[k]), *whole[k + 1 :]]
        with open(path, "wb") as file:
            _file_format.write_header(file, {key: header[key] for key in ("kind", "state")}, arrays)
            _file_format.write_arrays(file, arrays)
        yield path


def test_arrays_of_the_wrong_shape_or_type_are_refused_despite_their_checksums(path):
    # Several small streams are loaded faster than one with every feature.
    auto, *generic = PLAIN_FEATURES[:6]
    others = [[auto], pairs.chat_features(time="time"), pairs.mention_features()]
    n_files = n_valid = 0
    for model in fit(generic, **RULES), *map(fit, others):
        stream_of(model).save(path)
        for changed in with_each_array_changed(path):
            n_files += 1
            # Some changes leave a valid stream, such as one with other keys, and that must work.
            with contextlib.suppress(ValueError):
                loaded = ClusterStream.load(changed)
                n_valid += 1
                assert len(loaded.add(ROWS)) == len(ROWS)
    assert n_valid < 0.25 * n_files


def test_a_model_whose_weights_are_for_other_outputs_is_refused(model, monkeypatch):
    data, outputs = pickle.dumps(model), pairs.Same._outputs
    monkeypatch.setattr(pairs.Same, "_outputs", lambda self: outputs(self)[::-1])
    with pytest.raises(ValueError, match="Same was stored with other outputs"):
        pickle.loads(data)


@pytest.mark.parametrize(
    ("owner", "name"), [(_stored, "STATE_VERSION"), (_storage.KINDS["Clusters"], "_version")]
)
def test_a_later_version_asks_for_an_upgrade(owner, name, stream, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, 99)
        data = pickle.dumps(stream)
    with pytest.raises(ValueError, match=r"version 99.*Upgrade"):
        pickle.loads(data)


def test_a_later_pickle_of_the_old_form_asks_for_an_upgrade_whatever_it_holds():
    schema = b"csklearn_sglove.linking._inputs\nSchema\n(K\x01K\x02K\x03K\x04K\x05t\x81"
    state = b"}(V_schema\n" + schema + b"V_sglove_state_version\nKcu"
    with pytest.raises(ValueError, match=r"version 99.*Upgrade"):
        pickle.loads(
            b"\x80\x02csklearn_sglove.linking._stream\nClusterStream\n)\x81" + state + b"b."
        )


def test_an_earlier_version_is_upgraded_step_by_step(monkeypatch):
    data = pickle.dumps(pairs.Same("a"))

    def upgrade(state, version):
        return {"params": {"a": f"{state['params']['a']}{version}"}}

    monkeypatch.setattr(pairs.Same, "_version", 3)
    for version in 1, 2:
        monkeypatch.setitem(STEPS, ("Same", version), partial(upgrade, version=version))
    assert pickle.loads(data).get_params() == {"a": "a12", "b": None}


class CodeGap(pairs.Function):
    f, names = staticmethod(gap_in_code), None

    def __init__(self, columns="code"):
        self.columns = columns


def test_a_subclass_with_other_parameters_and_an_unfitted_model_with_labels_are_pickled():
    assert pickle.loads(pickle.dumps(CodeGap("n"))).get_params() == {"columns": "n"}
    model = LeftLinkClusterer()
    model.labels_ = [1]
    assert pickle.loads(pickle.dumps(model)).labels_ == [1]


class Locking(LeftLinkClusterer):
    def __getstate__(self):
        state = super().__getstate__() if self.calls_super else vars(self).copy()
        del state["lock"]
        return state


@pytest.mark.parametrize("calls_super", [False, True])
def test_a_subclass_may_leave_attributes_out_of_its_pickles_and_copies(calls_super):
    model = Locking(pair_features=[pairs.Same("code")]).fit(ROWS, [0, 1] * 8)
    model.lock, model.calls_super = threading.Lock(), calls_super
    for copied in pickle.loads(pickle.dumps(model)), copy.deepcopy(model):
        assert vars(model).keys() - vars(copied).keys() == {"lock"}
        assert copied.predict(ROWS[:4]).tolist() == [0, 1, 0, 1]
