import numpy as np
import pytest

from sklearn_sglove._tables import MISSING
from sklearn_sglove.pairs._chat import _history as history
from sklearn_sglove.pairs._chat import _outputs as outputs
from sklearn_sglove.pairs._chat._history import MEMORY, N_FIELDS, N_READ, is_sound, recall


def append(rows, n_rows, detached=False):
    """Return `rows` followed by random messages among a few users and the server."""
    rng = np.random.default_rng(len(rows))
    records = np.zeros((n_rows, N_READ), np.int64)
    for field in (history.SPEAKER, history.TO, history.CALL):
        records[:, field] = rng.choice([MISSING, *range(1, 20)], n_rows)
    records[:, history.ALIAS] = records[:, history.SPEAKER]
    grown = np.vstack([rows, np.zeros((n_rows, N_FIELDS), np.int64)])
    recall(np.arange(n_rows + 1) * N_READ, records.ravel(), grown, len(rows), detached)
    return grown


def messages(n_rows):
    return append(np.empty((0, N_FIELDS), np.int64), n_rows)


@pytest.mark.parametrize("n_rows", [0, 1, MEMORY + 50])
def test_what_recall_writes_is_sound(n_rows):
    assert is_sound(messages(n_rows), 0) is True
    assert is_sound(append(messages(n_rows), MEMORY + 50, detached=True), 0)


def test_only_freed_rows_may_point_before_the_start():
    rows = messages(MEMORY + 100)[50:]
    assert is_sound(rows, MEMORY)
    assert is_sound(rows, len(rows))
    assert is_sound(rows, 0) is False


def test_the_shape_the_type_and_the_lead_must_fit():
    rows = messages(5)
    for wrong in (rows[:, 1:], rows[0], rows[None], rows.astype(np.int32), rows.astype(float)):
        assert not is_sound(wrong, 0)
    assert not is_sound(rows, -1)
    assert not is_sound(rows, 6)


@pytest.mark.parametrize("name", ["OWN", "TO_BACK", "N_OWN", "N_TO", "N_FROM"])
def test_distances_and_counts_lie_within_the_memory(name):
    rows = messages(MEMORY + 50)
    for value in (MISSING, -1, 0, MEMORY, MEMORY + 1, 2**63 - 1):
        rows[-1, getattr(history, name)] = value
        assert is_sound(rows, 0) == (0 <= value <= MEMORY)


@pytest.mark.parametrize(
    ("shift", "own", "expected"),
    [(0, 9, True), (0, 10, False), (9, 0, True), (10, 0, False), (5, 5, False), (-1, 0, False)],
)
def test_a_row_sees_back_to_the_first_row_at_most(shift, own, expected):
    rows = messages(10)
    rows[9, [history.SHIFT, history.OWN, history.TO_BACK]] = shift, own, 0
    assert is_sound(rows, 0) == expected


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("field", range(N_FIELDS))
def test_damaged_rows_that_pass_stay_within_bounds(field, monkeypatch):
    # As plain Python, the kernels raise IndexError where compiled ones would read on.
    for name in ("_survey", "_message", "_amounts", "compare"):
        function = getattr(outputs, name)
        monkeypatch.setattr(outputs, name, getattr(function, "py_func", function))
    items, antecedents = np.array([(i, j) for i in range(3, 6) for j in range(3, i)]).T
    out = np.zeros((len(outputs.OUTPUTS), len(items)), np.float32)
    for row in (1, 4, 5):
        for value in (MISSING, -1000, -1, 3, MEMORY, 1000, 2**63 - 1):
            rows = messages(6)
            rows[row, field] = value
            if is_sound(rows, 3):
                outputs.compare(rows, rows.view(float), 1.0, items.copy(), antecedents.copy(), out)
