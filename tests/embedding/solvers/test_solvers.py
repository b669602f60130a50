import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_sglove import Cooccurrence, CooccurrenceVectorizer, SimplerGloVe
from sklearn_sglove._runtime import Threads
from sklearn_sglove.embedding._solvers import _adagrad, _als
from sklearn_sglove.embedding._solvers._objective import LossSettings, make_objective
from sklearn_sglove.embedding._solvers._training import Start
from tests.reference import dense_loss, random_documents, weights_and_targets

PUBLISHED = {"x_max": 100, "marginals": "words", "unseen_weight": 0, "l2": 0}
SOLVERS = ["als", "adagrad"]


def count(**options):
    documents = random_documents(0, **options)
    return CooccurrenceVectorizer(window=2).fit_transform(documents).cooccurrence


def objective_of(counts, model):
    settings = LossSettings(*(getattr(model, name) for name in LossSettings._fields))
    with Threads(1) as threads:
        return make_objective(counts.matrix, counts.word_counts, settings, threads)[0]


def start_at(vectors):
    return Start(vectors.shape[1], np.random.default_rng(0), np.zeros(len(vectors), bool), vectors)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    "options",
    [{}, PUBLISHED, {"truncate": False, "x_max": 2, "alpha": 1}, {"unseen_weight": 50, "l2": 0.1}],
)
def test_loss_equals_the_dense_sum_over_all_pairs(solver, options):
    counts = count(n_words=100)
    model = SimplerGloVe(11, solver=solver, max_iter=2, random_state=0, **options).fit(counts)
    expected = dense_loss(counts.matrix.toarray(), model, counts.word_counts)
    assert model.loss_curve_[-1] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("truncate", "weight"), [(True, 1), (False, 3**0.75)])
def test_adagrad_steps_by_hand(truncate, weight):
    counts = Cooccurrence(["a", "b"], [100, 300], [[0, 300], [300, 0]])
    model = SimplerGloVe(10, solver="adagrad", max_iter=1, truncate=truncate, **PUBLISHED)
    v = np.random.default_rng(0).uniform(-0.5, 0.5, (2, 10))
    G = np.ones_like(v)
    with Threads(1) as threads:
        solver = _adagrad.Adagrad(objective_of(counts, model), start_at(v), threads, 0.1)
        sweeps = solver.sweeps()
        for _ in range(3):
            next(sweeps)
            g = weight * (v[0] @ v[1] - np.log(0.5 / (0.25 * 0.75))) * v[::-1]
            G += g * g
            v -= 0.1 * g / np.sqrt(G)
            assert_allclose(solver.vectors[:, :10], v, atol=1e-6)


def test_adagrad_starts_uniform_within_half_over_n_components():
    model = SimplerGloVe(10, solver="adagrad", learning_rate=1e-9, max_iter=1, random_state=0)
    start = model.fit(count(n_words=400, n_documents=80)).components_
    assert_allclose([start.min(), start.mean(), start.max()], [-0.05, 0, 0.05], atol=2e-3)


def test_adagrad_visits_each_pair_once_and_never_shares_a_word_within_a_round():
    counts = count(n_words=400, n_documents=80)
    grid = _adagrad._make_grid(objective_of(counts, SimplerGloVe()))
    words = np.argsort(grid.slots)
    assert grid.n_blocks > 2
    visited = np.zeros(counts.matrix.shape)
    for cells in grid.rounds():
        touched = [{*grid.cell(*cell)["i"], *grid.cell(*cell)["j"]} for cell in cells]
        assert sum(map(len, touched)) == len(set().union(*touched))
        for cell in cells:
            np.add.at(visited, (words[grid.cell(*cell)["i"]], words[grid.cell(*cell)["j"]]), 1)
    assert_array_equal(visited + visited.T, counts.matrix.toarray() > 0)


def test_sampled_pairs_weigh_what_the_unseen_pairs_weigh(monkeypatch):
    monkeypatch.setattr(_adagrad, "_MIN_BLOCK_SIZE", 10)
    counts, model = count(n_words=20, n_documents=10), SimplerGloVe()
    objective = objective_of(counts, model)
    grid, rng = _adagrad._make_grid(objective), np.random.default_rng(0)
    words, drawn = np.argsort(grid.slots), np.zeros(counts.matrix.shape)
    for cell in [cell for cells in grid.rounds() for cell in cells] * 500:
        pairs = _adagrad._sample_unseen(objective, grid, *cell, rng)
        np.add.at(drawn, (words[pairs["i"]], words[pairs["j"]]), pairs["weight"] / 500)
    X = counts.matrix.toarray()
    expected = weights_and_targets(X, model)[0] * (X == 0)
    assert_allclose(drawn + drawn.T, expected, rtol=0.5)
    assert 2 * drawn.sum() == pytest.approx(expected.sum(), rel=0.03)


def test_als_step_solves_each_words_least_squares_problem(monkeypatch):
    monkeypatch.setattr(_als, "_SWEEP_STEPS", _als._Steps(30, 1.0, np.inf))
    counts, model = count(n_words=50), SimplerGloVe(l2=0.3)
    objective = objective_of(counts, model)
    V = np.random.default_rng(0).normal(size=(len(counts.words), 10))
    batch = np.array([0, 3, 40])
    with Threads(1) as threads:
        solver = _als.ALS(objective, start_at(V), threads)
        solver._update(batch, _als._preconditioner(solver.state["sums"]))
    weights, targets = weights_and_targets(counts.matrix.toarray(), model)
    expected = V.copy()
    for i in batch:
        A = (V.T * weights[i]) @ V + 0.3 * np.eye(10)
        expected[i] = np.linalg.solve(A, V.T @ (weights[i] * targets[i]))
    assert_allclose(solver.vectors[:, :10], expected, atol=1e-4)


def test_preconditioner_inverts_the_ridged_second_moment():
    V = np.random.default_rng(0).normal(size=(30, 8))
    matrix = V.T @ V / (V**2).sum() * 8 + _als.RIDGE * np.eye(8)
    inverse = _als._preconditioner(np.vstack([V.T @ V, V.sum(axis=0)])).reshape(8, 8)
    assert_allclose(inverse @ matrix, np.eye(8), atol=1e-5)


@pytest.mark.compiled
@pytest.mark.parametrize("options", [{}, {**PUBLISHED, "x_max": 5}])
def test_both_solvers_reach_the_same_loss(options):
    counts = count(n_documents=60)
    common = {"n_components": 4, "tol": 0, "random_state": 0, **options}
    als = SimplerGloVe(max_iter=100, **common).fit(counts)
    adagrad = SimplerGloVe(solver="adagrad", max_iter=700, **common).fit(counts)
    assert adagrad.loss_curve_[-1] == pytest.approx(als.loss_curve_[-1], rel=0.02)


@pytest.mark.compiled
@pytest.mark.parametrize(("solver", "max_iter"), [("als", 50), ("adagrad", 300)])
def test_planted_vectors_are_recovered(solver, max_iter):
    planted = np.random.default_rng(0).normal(scale=0.3, size=(40, 3))
    X = np.exp(planted @ planted.T) * (1 - np.eye(40))
    # Normalising the counts adds a constant to every PMI, which a fourth component can hold.
    shift = np.log(40**2 / X.sum())
    assert shift > 0
    counts = Cooccurrence(range(40), np.ones(40), 1e3 * X)
    model = SimplerGloVe(4, solver=solver, tol=0, max_iter=max_iter, random_state=0, **PUBLISHED)
    V = model.fit(counts).components_.T
    assert_allclose((V @ V.T)[X > 0], (planted @ planted.T + shift)[X > 0], atol=0.02)


@pytest.mark.parametrize("solver", SOLVERS)
def test_same_bits_for_any_number_of_threads(solver, monkeypatch):
    monkeypatch.setattr(_als, "_TASK_SIZE", 1000)
    counts = count(n_words=400, n_documents=60)
    one, two, other = (
        SimplerGloVe(10, solver=solver, max_iter=2, n_jobs=n_jobs, random_state=seed).fit(counts)
        for n_jobs, seed in [(1, 0), (2, 0), (2, 1)]
    )
    assert one.components_.tobytes() == two.components_.tobytes() != other.components_.tobytes()
    assert one.loss_curve_ == two.loss_curve_


@pytest.mark.parametrize("solver", SOLVERS)
def test_loss_decreases_and_tol_stops_the_fit(solver):
    model = SimplerGloVe(5, solver=solver, tol=0.02, max_iter=50, random_state=0, **PUBLISHED)
    curve = np.array(model.set_params(x_max=2).fit(count()).loss_curve_)
    weights, targets = weights_and_targets(count().matrix.toarray(), model, count().word_counts)
    gains = -np.diff(curve) / ((weights * targets**2).sum() / 4 - curve[1:])
    assert model.n_iter_ == len(curve) < 50
    assert 0 <= gains[-1] < 0.02 < gains[-2]
    assert curve[-1] < curve[0]


def test_a_slow_start_is_not_taken_for_convergence():
    X = CooccurrenceVectorizer().fit_transform(["cats chase mice", "dogs chase cats", "a dog ran"])
    assert SimplerGloVe(solver="adagrad", max_iter=500, random_state=0).fit(X).score(X) > 0.5


def test_counts_that_have_decayed_for_years_weigh_nothing():
    stale, fresh = (CooccurrenceVectorizer().fit_transform([t]) for t in ("a d", "a b c"))
    model = SimplerGloVe(4, random_state=0).fit(1e-60 * stale.cooccurrence + fresh.cooccurrence)
    stale, fresh = np.linalg.norm(model.word_vectors_[["d", "b"]], axis=1)
    assert stale < 0.05 * fresh


@pytest.mark.compiled
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("scale", [1e-30, 1e9, 1e30, 1e300])
def test_extreme_settings_give_finite_vectors_or_an_error(solver, scale):
    model = SimplerGloVe(500, solver=solver, truncate=False, learning_rate=100, random_state=0)
    model.set_params(max_iter=4)
    try:
        outcome = np.isfinite(model.fit(scale * count()).components_).all()
    except ValueError as error:
        outcome = "truncate=True" in str(error) and not hasattr(model, "components_")
    assert outcome
