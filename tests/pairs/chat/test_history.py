from itertools import product

import numpy as np
import pytest

from sklearn_sglove._tables import MISSING
from sklearn_sglove.pairs._chat import _features as features
from sklearn_sglove.pairs._chat import _history as history
from sklearn_sglove.pairs._chat._history import (
    HISTORY_ROWS,
    N_FIELDS,
    N_READ,
    _fill_history,
    is_valid_history,
)


def append(rows, n_rows, detached=False):
    """Return `rows` followed by random messages among a few users and the server."""
    rng = np.random.default_rng(len(rows))
    records = np.zeros((n_rows, N_READ), np.int64)
    for field in (history.SPEAKER, history.TO, history.CALL):
        records[:, field] = rng.choice([MISSING, *range(1, 20)], n_rows)
    records[:, history.ALIAS] = records[:, history.SPEAKER]
    grown = np.vstack([rows, np.zeros((n_rows, N_FIELDS), np.int64)])
    _fill_history(
        np.arange(n_rows + 1) * N_READ,
        records.ravel(),
        np.full(n_rows, -1),
        grown,
        len(rows),
        detached,
    )
    return grown


def messages(n_rows):
    return append(np.empty((0, N_FIELDS), np.int64), n_rows)


@pytest.mark.parametrize("n_rows", [0, 1, HISTORY_ROWS + 50])
def test_a_computed_history_is_valid(n_rows):
    assert is_valid_history(messages(n_rows), 0) is True
    assert is_valid_history(append(messages(n_rows), HISTORY_ROWS + 50, detached=True), 0)


def test_only_freed_rows_may_point_before_the_start():
    rows = messages(HISTORY_ROWS + 100)[50:]
    assert is_valid_history(rows, HISTORY_ROWS)
    assert is_valid_history(rows, len(rows))
    assert is_valid_history(rows, 0) is False


def test_the_shape_the_type_and_the_lead_must_fit():
    rows = messages(5)
    for wrong in (rows[:, 1:], rows[0], rows[None], rows.astype(np.int32), rows.astype(float)):
        assert not is_valid_history(wrong, 0)
    assert not is_valid_history(rows, -1)
    assert not is_valid_history(rows, 6)


@pytest.mark.parametrize("name", ["OWN", "TO_BACK", "N_OWN", "N_TO", "N_FROM"])
def test_distances_and_counts_lie_within_the_memory(name):
    rows = messages(HISTORY_ROWS + 50)
    for value in (MISSING, -1, 0, HISTORY_ROWS, HISTORY_ROWS + 1, 2**63 - 1):
        rows[-1, getattr(history, name)] = value
        assert is_valid_history(rows, 0) == (0 <= value <= HISTORY_ROWS)


@pytest.mark.parametrize(
    ("shift", "own", "expected"),
    [(0, 9, True), (0, 10, False), (9, 0, True), (10, 0, False), (5, 5, False), (-1, 0, False)],
)
def test_a_row_sees_back_to_the_first_row_at_most(shift, own, expected):
    rows = messages(10)
    rows[9, [history.SHIFT, history.OWN, history.TO_BACK]] = shift, own, 0
    assert is_valid_history(rows, 0) == expected


def six_messages():
    """Return no event of the server, for which the kernels read hardly any field."""
    rows = messages(6)
    rows[:, history.SPEAKER] = [1, 2, 3, 1, 2, 1]
    return rows


class Strict(np.ndarray):
    """Refuses a negative index too, which a compiled kernel would follow out of the array."""

    def __getitem__(self, index):
        if np.min(index) < 0:
            raise IndexError(index)
        return np.asarray(self)[index]


@pytest.fixture
def checked_outputs(monkeypatch):
    """Return a function that compares the last three of six rows in Python, checking indices."""
    for name, value in list(vars(features).items()):
        if hasattr(value, "py_func") and name != "_unpack":
            monkeypatch.setattr(features, name, value.py_func)
    monkeypatch.setattr(features, "_LOGS", features._LOGS.view(Strict))

    def compare(rows):
        out = np.zeros((len(features._OUTPUTS), 3), np.float32)
        times = rows.view(float).view(Strict)
        features._compare(rows.view(Strict), times, [4, 5, 5], [3, 3, 4], out)
        return out

    return compare


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_damaged_rows_are_refused_or_stay_within_bounds(checked_outputs):
    whole, refused = six_messages(), set()
    values = MISSING, -1000, -1, 3, HISTORY_ROWS, 1000, 2**63 - 1
    for row, field, value in product((1, 4, 5), range(N_FIELDS), values):
        rows = whole.copy()
        rows[row, field] = value
        if is_valid_history(rows, 3):
            out = checked_outputs(rows)
            assert ((out >= 0) & (out <= HISTORY_ROWS)).all(), (row, field, value)
        else:
            refused.add(field)
    names = "N_WORDS", "OWN", "TO_BACK", "SHIFT", "N_OWN", "N_TO", "N_FROM"
    assert refused == {getattr(history, name) for name in names}


@pytest.mark.parametrize(("name", "value"), [("N_OWN", -1), ("N_WORDS", -1), ("SHIFT", -1000)])
def test_refused_rows_would_leave_the_bounds(checked_outputs, name, value):
    rows = six_messages()
    rows[5, getattr(history, name)] = value
    assert not is_valid_history(rows, 3)
    with pytest.raises(IndexError):
        checked_outputs(rows)
