import copy
import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from sklearn_sglove import Cooccurrence, CooccurrenceVectorizer, SimplerGloVe, WordVectors
from sklearn_sglove._runtime import Threads
from sklearn_sglove.cooccurrence import CooccurrenceBlocks, _cooccurrence_blocks, _counting
from sklearn_sglove.embedding import _inputs, _simpler_glove
from sklearn_sglove.embedding._solvers import _als, _block_als, _block_objective
from sklearn_sglove.embedding._solvers._block_objective import packed
from sklearn_sglove.embedding._solvers._objective import LossSettings
from sklearn_sglove.io import TextCorpus
from tests.reference import dense_loss, random_documents, unseen_factors, weights_and_targets

DOCUMENTS = [" ".join(tokens) for tokens in random_documents(0, n_documents=150, n_words=120)]
VECTORIZER = CooccurrenceVectorizer(window=3).fit(DOCUMENTS)
COUNTS = VECTORIZER.count(DOCUMENTS)


@pytest.fixture(autouse=True)
def everything_is_large(monkeypatch):
    monkeypatch.setattr(_simpler_glove, "_LARGE_FIT_PAIRS", 0)
    monkeypatch.setattr(_counting, "_BLOCK_PAIRS", 1000)
    monkeypatch.setattr(_cooccurrence_blocks, "_VIEW_PAIRS", 700)


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "corpus.txt").write_text("\n".join(DOCUMENTS))
    return TextCorpus(tmp_path / "corpus.txt")


def glove(n_components=20, **options):
    """The kernel is compiled anew for every 16 components, so these tests use 17 to 32."""
    return SimplerGloVe(n_components, **{"max_iter": 4, "tol": 0, "random_state": 0, **options})


def assert_same_fit(a, b):
    assert a.components_.tobytes() == b.components_.tobytes()
    assert (a.loss_curve_, a.l2_) == (b.loss_curve_, b.l2_)


def unpacked(cells):
    return cells, (cells.view(np.uint32) << np.uint32(16)).view(np.float32)


def test_packed_numbers_are_right_to_8_bits_and_never_subnormal():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(200, 24)) * rng.choice([0, 1e-41, 1e-20, 1, 1e30], (200, 24))
    found = np.hstack(unpacked(packed(np.float32(rows))))
    assert_allclose(found, np.pad(rows, [(0, 0), (0, 8)]), rtol=2**-8, atol=3e-38)
    assert not ((found != 0) & (np.abs(found) < np.finfo(np.float32).tiny)).any()


@pytest.mark.compiled
@pytest.mark.parametrize("n_words", [200_000, 300_000])
def test_parts_hold_each_pair_once_across_any_gap(n_words):
    rng = np.random.default_rng(0)
    some = np.sort(rng.choice(n_words, 12, replace=False))
    X = np.triu(rng.integers(5, size=(12, 12)) * (rng.random((12, 12)) < 0.3), 1)
    X = sparse.coo_matrix((X + X.T).astype(float))
    matrix = sparse.csr_matrix((X.data, (some[X.row], some[X.col])), shape=(n_words, n_words))
    counts = CooccurrenceBlocks._view(Cooccurrence(range(n_words), None, matrix))
    model = SimplerGloVe()
    settings = LossSettings(*(getattr(model, name) for name in LossSettings._fields))
    found = np.zeros((2, 12, 12))
    with Threads(1) as threads:
        objective, _ = _block_objective.make_block_objective(counts, settings, threads)
        parts = [part for blocks in objective.parts for part in blocks.map(lambda p: p, threads)]
    for part in parts:
        for word, first, stop in zip(part.words, part.indptr, part.indptr[1:], strict=False):
            others = objective.order.words[np.cumsum(part.gaps[first:stop], dtype=int)]
            is_real = part.cells[first:stop] != 0
            places = np.searchsorted(some, others[is_real])
            found[:, np.searchsorted(some, word), places] += unpacked(
                part.cells[first:stop][is_real]
            )
    with np.errstate(all="ignore"):
        weights, targets = weights_and_targets(X.toarray(), model)
    charged = np.outer(*2 * [objective.unseen[some]]) * (1 - np.eye(12))
    expected = weights * targets - charged * model.unseen_pmi, weights - charged
    assert_allclose(found, expected, rtol=2**-8, atol=1e-6)


@pytest.mark.parametrize("n_components", [20, 32, 100])
def test_a_sweep_against_plain_matrices(n_components):
    V = np.random.default_rng(0).normal(scale=0.3, size=(len(COUNTS.words), n_components))
    init = WordVectors(COUNTS.words, V * 2 / np.median(np.linalg.norm(V, axis=1)))
    model = glove(n_components, max_iter=1, init=init).fit(COUNTS)
    weights, targets = weights_and_targets(COUNTS.matrix.toarray(), model)
    V, unseen = init.vectors.astype(float), unseen_factors(COUNTS.matrix.toarray(), model)
    batches = _block_objective.BatchOrder.of(len(V)).batches
    for batch in range(_block_objective.N_BATCHES):
        old, moment = V.copy(), (V.T * unseen) @ V
        scale = np.trace(moment) / (-(-n_components // 8) * 8)
        ridged = moment / scale + _als.RIDGE * np.eye(n_components)
        for i in np.flatnonzero((batches == batch) & (unseen > 0)):
            gradient = old.T @ (weights[i] * (old @ old[i] - targets[i]))
            direction = np.linalg.solve(ridged, gradient)
            shared = np.maximum(weights[i] - unseen[i] * unseen, 0) * (batches == batch)
            curvature = (weights[i] + shared) @ (old @ direction) ** 2
            curvature += 2 * model.l2_ * direction @ direction
            length = min(1.3 * gradient @ direction / curvature, 1.5 / np.linalg.norm(direction))
            V[i] -= length * direction
    assert_allclose(model.components_.T, V, atol=0.015)


def test_a_sample_of_a_long_row_finds_nearly_the_exact_loss(monkeypatch):
    documents = np.random.default_rng(0).zipf(1.2, (300, 60)) % 900
    counts = CooccurrenceVectorizer(window="document").fit_transform(documents).cooccurrence
    assert np.diff(counts.matrix.indptr).max() > 5 * _block_als._SAMPLE
    found = glove(max_iter=30).fit(counts).loss_curve_[-1]
    monkeypatch.setattr(_simpler_glove, "_LARGE_FIT_PAIRS", 10**9)
    assert found == pytest.approx(glove(max_iter=30).fit(counts).loss_curve_[-1], rel=0.01)


@pytest.mark.compiled
def test_a_processor_without_wide_registers_takes_the_same_steps():
    tests = f"{__file__}::test_a_sweep_against_plain_matrices[20]"
    command = [sys.executable, "-m", "pytest", "-n0", "-q", "-p", "no:cacheprovider", tests]
    subprocess.run(command, env=os.environ | {"NUMBA_CPU_NAME": "generic"}, check=True)


@pytest.mark.parametrize("options", [{}, {"marginals": "words", "truncate": False, "l2": 0.5}])
def test_the_loss_is_that_of_the_vectors_and_as_low_as_the_exact_solvers(options, monkeypatch):
    model = glove(max_iter=30, **options).fit(COUNTS)
    exact_loss = dense_loss(COUNTS.matrix.toarray(), model, COUNTS.word_counts)
    assert model.loss_curve_[-1] == pytest.approx(exact_loss, rel=2e-3)
    monkeypatch.setattr(_simpler_glove, "_LARGE_FIT_PAIRS", 10**9)
    exact = glove(max_iter=30, **options).fit(COUNTS)
    assert exact_loss == pytest.approx(exact.loss_curve_[-1], rel=0.01)
    assert model.l2_ == pytest.approx(exact.l2_, rel=1e-5)


def test_the_loss_counts_the_distance_from_pretrained_vectors(monkeypatch):
    counts = COUNTS + Cooccurrence(["alone"], [1], [[0]])
    init = WordVectors(
        counts.words[5:], np.random.default_rng(0).normal(size=(len(counts.words) - 5, 20))
    )
    model = glove(init=init, max_iter=40).fit(counts)
    monkeypatch.setattr(_simpler_glove, "_LARGE_FIT_PAIRS", 10**9)
    exact = glove(init=init, max_iter=40).fit(counts)
    assert model.loss_curve_[-1] == pytest.approx(exact.loss_curve_[-1], rel=5e-3)
    scale = 3 / np.median(np.linalg.norm(init.vectors, axis=1))
    assert_allclose(model.word_vectors_["alone"], scale * init["alone"], rtol=1e-6)


def test_two_words_of_one_batch_that_met_only_each_other_settle():
    counts = (
        CooccurrenceVectorizer().fit_transform([[k, k + 13] for k in range(13)] * 9).cooccurrence
    )
    batches = _block_objective.BatchOrder.of(26).batches
    assert (batches[:13] == batches[13:]).any()
    words = glove(30, max_iter=40, l2=1e-3, unseen_weight=0.01).fit(counts).word_vectors_
    assert_allclose([words.pmi(k, k + 13) for k in range(13)], np.log(26), atol=0.05)


@pytest.mark.parametrize("options", [{"solver": "adagrad"}, {"unseen_weight": 0}])
def test_the_published_loss_is_never_approximated(options, corpus, tmp_path):
    model = glove(**options).fit(VECTORIZER.count(corpus, folder=tmp_path / "counts"))
    assert model.loss_curve_[-1] == pytest.approx(dense_loss(COUNTS.matrix.toarray(), model), 1e-4)


@pytest.mark.parametrize("large", [0, 10**9])
def test_same_bits_from_tokens_a_matrix_a_map_and_a_folder(corpus, tmp_path, monkeypatch, large):
    monkeypatch.setattr(_simpler_glove, "_LARGE_FIT_PAIRS", large)
    expected = glove(n_jobs=1).fit(COUNTS)
    COUNTS.save(tmp_path / "file")
    VECTORIZER.count(corpus, folder=tmp_path / "counts")
    folder = CooccurrenceBlocks.load(tmp_path / "counts")
    mapped = Cooccurrence.load(tmp_path / "file", mmap=True)
    for X in VECTORIZER.transform(DOCUMENTS), mapped, folder, folder:
        assert_same_fit(glove(n_jobs=2).fit(X), expected)
    assert expected.score(folder) == expected.score(COUNTS)


@pytest.mark.compiled
@pytest.mark.parametrize("client", [3], indirect=True)
def test_same_bits_on_a_cluster(client, corpus):
    counts = VECTORIZER.count(corpus, client=client)
    assert_array_equal(counts.gather().matrix.toarray(), COUNTS.matrix.toarray())
    assert_array_equal(counts.word_counts, COUNTS.word_counts)
    init = WordVectors(["w3", "w9"], np.eye(2, 20))
    for options in {}, {"init": init}:
        here = glove(max_iter=2, **options).fit(COUNTS)
        assert_same_fit(glove(max_iter=2, **options).fit(counts), here)


@pytest.mark.compiled
@pytest.mark.parametrize("client", [3], indirect=True)
def test_same_bits_on_a_cluster_where_long_rows_are_sampled(client, monkeypatch):
    monkeypatch.setattr(_counting, "_BLOCK_PAIRS", 50_000)
    documents = np.random.default_rng(0).integers(400, size=(4, 5000)).tolist()
    vectorizer = CooccurrenceVectorizer().fit(documents)
    here, there = vectorizer.count(documents), vectorizer.count(documents, client=client)
    assert np.diff(here.matrix.indptr).min() > 256
    assert_same_fit(glove(max_iter=1).fit(there), glove(max_iter=1).fit(here))


@pytest.mark.parametrize("client", [3], indirect=True)
def test_an_error_on_a_worker_names_the_row(client):
    with pytest.raises(ValueError, match="row 150"):
        VECTORIZER.count([*DOCUMENTS, None], client=client)


@pytest.mark.compiled
@pytest.mark.parametrize("client", [3], indirect=True)
def test_same_bits_when_a_worker_is_killed_during_the_fit(client, corpus):
    import psutil

    counts, killed = VECTORIZER.count(corpus, client=client), []

    def kill_an_owner(n_iter, loss, words):
        if n_iter == 1:
            group = counts._blocks.groups[0]
            owner = client.who_has([group])[group.key][0]
            killed.append(psutil.Process(client.run(os.getpid, workers=[owner])[owner]))
            killed[0].kill()

    assert_same_fit(
        glove(max_iter=2).fit(counts, callback=kill_an_owner), glove(max_iter=2).fit(COUNTS)
    )
    assert not killed[0].is_running()


@pytest.mark.parametrize(("solver", "large"), [("als", 0), ("als", 10**9), ("adagrad", 0)])
def test_an_interrupted_fit_resumes_to_the_same_bits(solver, large, tmp_path, monkeypatch):
    monkeypatch.setattr(_simpler_glove, "_LARGE_FIT_PAIRS", large)
    path, seen = tmp_path / "checkpoint", []

    def interrupt(n_iter, loss, words):
        seen.append(n_iter)
        if n_iter == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        glove(solver=solver, max_iter=3).fit(COUNTS, callback=interrupt, checkpoint=path)
    for X in VECTORIZER.transform(DOCUMENTS), COUNTS:
        resumed = glove(solver=solver).fit(X, callback=interrupt, checkpoint=path)
        assert_same_fit(resumed, glove(solver=solver).fit(COUNTS))
    assert seen == [1, 2, 3, 4]


def test_a_warm_start_resumes_only_from_its_own_checkpoints(tmp_path):
    cold, own = tmp_path / "cold", tmp_path / "own"
    glove(max_iter=2).fit(COUNTS, checkpoint=cold)
    warm = glove(warm_start=True, max_iter=2, tol=0).fit(0.5 * COUNTS)
    with pytest.raises(ValueError, match="starting vectors"):
        warm.fit(COUNTS, checkpoint=cold)
    expected = copy.deepcopy(warm).set_params(max_iter=4).fit(COUNTS).components_
    restarted = copy.deepcopy(warm)
    warm.fit(COUNTS, checkpoint=own)
    with pytest.raises(ValueError, match="starting vectors"):
        glove().fit(COUNTS, checkpoint=own)
    for model in warm, restarted:
        model.set_params(max_iter=4).fit(COUNTS, checkpoint=own)
        assert np.array_equal(model.components_, expected)


def test_the_checkpoint_of_another_fit_is_refused_and_kept(tmp_path):
    path = tmp_path / "checkpoint"
    glove().fit(COUNTS, checkpoint=path)
    content = path.read_bytes()
    for model, X in [
        (glove(), 2 * COUNTS),
        (glove(21), COUNTS),
        (glove(x_max=3), COUNTS),
        (glove(truncate=False), COUNTS),
        (glove(random_state=1), COUNTS),
    ]:
        with pytest.raises(ValueError, match="other counts, parameters"):
            model.fit(X, checkpoint=path)
    assert path.read_bytes() == content
    path.write_text("notes")
    with pytest.raises(ValueError, match="checkpoint"):
        glove().fit(COUNTS, checkpoint=path)
    assert path.read_text() == "notes"


def test_a_callback_sees_each_sweep_and_can_end_the_fit():
    seen = []
    model = glove().fit(COUNTS, callback=lambda *what: seen.append(what) or what[0] == 3)
    assert [(n, loss) for n, loss, _ in seen] == list(enumerate(model.loss_curve_, 1))
    assert_same_fit(model, glove(max_iter=3).fit(COUNTS))
    assert_array_equal(seen[0][2].vectors, glove(max_iter=1).fit(COUNTS).word_vectors_.vectors)


def test_a_checkpoint_knows_which_words_met(tmp_path):
    vectorizer = CooccurrenceVectorizer(vocabulary=["a", "b", "c", "d"])
    glove().fit(vectorizer.fit_transform(["a b", "c d"]), checkpoint=tmp_path / "file")
    with pytest.raises(ValueError, match="other counts"):
        glove().fit(vectorizer.fit_transform(["a c", "b d"]), checkpoint=tmp_path / "file")


def test_gathering_many_pairs_is_warned_of(tmp_path, monkeypatch):
    monkeypatch.setattr(_inputs, "_MANY_PAIRS", 10)
    glove(solver="adagrad").fit(VECTORIZER.transform(DOCUMENTS))
    with pytest.warns(UserWarning, match="brought into this process"):
        glove(solver="adagrad").fit(VECTORIZER.count(DOCUMENTS, folder=tmp_path))


def test_steps_shorten_as_the_loss_settles_or_rises():
    curves = [[90, 50], [90, 50, 49.9], [90, 50, 60, 20], [120, 130, 140]]
    found = [_block_als._overshoot(curve, 100) for curve in curves]
    assert found == [1.3, 1, 0.75, 0.75**2]
