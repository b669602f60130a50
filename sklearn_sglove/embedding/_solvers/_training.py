"""What all solvers share: the initial vectors, the loop over sweeps, and checkpoints."""

from collections.abc import Callable, Iterator
from hashlib import sha256
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from tqdm import tqdm

from sklearn_sglove._files import PathLike
from sklearn_sglove._runtime import Threads
from sklearn_sglove._storage import Array, Maybe, Saveable, require, stored
from sklearn_sglove.cooccurrence import CooccurrenceBlocks, RowBlock, by_word
from sklearn_sglove.embedding._linalg import padded_zeros
from sklearn_sglove.embedding._solvers._objective import Loss, anchored


class Start(NamedTuple):
    """What a fit starts from. The matrices have a zero row for each word that they lack."""

    n_components: int
    rng: np.random.Generator
    is_isolated: np.ndarray  # for each word, whether it co-occurs with no other
    previous: np.ndarray | None = None  # the vectors of the last fit, for a warm start
    anchors: np.ndarray | None = None  # pretrained vectors to stay near


class Solver:
    """Minimises an objective. A subclass supplies `random_vectors` and `sweeps`."""

    def __init__(self, objective: Any, start: Start, threads: Threads) -> None:
        self.objective = objective if start.anchors is None else anchored(objective, start.anchors)
        self.threads, self.rng = threads, start.rng
        self.vectors = self._initial_vectors(start)
        # The other arrays that one sweep hands to the next, which a checkpoint must hold.
        self.state: dict[str, np.ndarray] = {}
        self.loss_curve: list[float] = []
        self.loss_at_zero = 0.0
        # The hash of the vectors of a warm start, or "" for a cold one.
        self._origin = (
            "" if start.previous is None else sha256(start.previous.tobytes()).hexdigest()
        )

    def random_vectors(self, n_words: int, n_components: int) -> np.ndarray:
        """Return vectors for words that have none to start from."""
        raise NotImplementedError

    def sweeps(self) -> Iterator[Loss]:
        """Improve the padded `vectors` in place, and yield the loss after each sweep."""
        raise NotImplementedError

    def _initial_vectors(self, start: Start) -> np.ndarray:
        width, _, is_isolated, previous, anchors = start
        vectors = padded_zeros(len(is_isolated), width)
        if previous is not None:
            vectors[:, :width] = previous
            vectors[is_isolated] = 0
        if anchors is not None:
            unset = ~vectors.any(axis=1)
            vectors[unset, :width] = anchors[unset]
        # The rest start at random: words that co-occur only with each other would never leave zero.
        is_cold = previous is anchors is None
        new = np.arange(len(vectors)) if is_cold else np.flatnonzero(~vectors.any(axis=1))
        # In batches, to need no second array of all vectors.
        for rows in np.array_split(new, 1 + len(new) // 4096):
            vectors[rows, :width] = self.random_vectors(len(rows), width)
        vectors[new[is_isolated[new]]] = 0
        return vectors

    def run(
        self, max_iter: int, tol: float, verbose: int, should_stop: Callable[[Self], bool]
    ) -> None:
        """Sweep until the loss converges, or `should_stop`, which is called after each sweep."""
        curve, losses = self.loss_curve, self.sweeps()
        bar = tqdm(total=max_iter, initial=len(curve), desc="Fitting") if verbose else None
        try:
            while len(curve) < max_iter and not self._has_converged(tol):
                loss, self.loss_at_zero = next(losses)
                if not np.isfinite(loss):
                    raise ValueError(
                        f"The fit diverged in iteration {len(curve) + 1}. Set truncate=True, scale "
                        "the counts down, raise l2, or lower Adagrad's learning_rate."
                    )
                curve.append(loss)
                if bar is not None:
                    bar.set_postfix(loss=f"{loss:.6g}", refresh=False)
                    bar.update()
                if should_stop(self):
                    break
        finally:
            if bar is not None:
                bar.close()

    def _has_converged(self, tol: float) -> bool:
        last = self.loss_curve[-2:]
        return len(last) == 2 and 0 <= relative_gain(last[0], last[1], self.loss_at_zero) < tol

    def save_checkpoint(self, path: PathLike, digest: str) -> None:
        """Save all that it takes to go on from here to the same vectors."""
        saved = _Checkpoint()
        saved.digest, saved.vectors, saved.kept = digest, self.vectors, self.state
        saved.curve, saved.at_zero = np.array(self.loss_curve), self.loss_at_zero
        saved.random, saved.origin = dict(self.rng.bit_generator.state), self._origin
        saved.save(path)

    def load_checkpoint(self, path: PathLike, digest: str, last_curve: list[float]) -> None:
        """Resume from a checkpoint, which must be of the fit with this `fit_digest` and start.

        A warm start may also go on with its own last fit, which had the losses `last_curve`.
        """
        saved = _Checkpoint.load(path)
        origin = getattr(saved, "origin", self._origin)
        goes_on = bool(last_curve) and saved.curve.tolist()[: len(last_curve)] == last_curve
        if saved.digest != digest or not (origin == self._origin or goes_on):
            raise ValueError(
                f"{path} is the checkpoint of a fit with other counts, parameters or starting "
                "vectors. Remove it, or name another file."
            )
        self._origin = origin
        fits = saved.vectors.shape == self.vectors.shape and saved.kept.keys() == self.state.keys()
        require(fits, f"{path} is damaged")
        self.vectors[:], self.rng.bit_generator.state = saved.vectors, saved.random
        for name, array in self.state.items():
            array[:] = Array(array.dtype, *array.shape).check(saved.kept[name], name)
        self.loss_curve, self.loss_at_zero = saved.curve.tolist(), saved.at_zero


def relative_gain(before: float, after: float, at_zero: float) -> float:
    """Return the fall of the loss in one sweep, as a share of its fall from all-zero vectors.

    As a share of the loss itself, the slow first steps away from zero would look like convergence.
    """
    if after >= at_zero:
        return np.inf if after <= before else -np.inf
    return (before - after) / (at_zero - after)


@stored("Checkpoint", 2)
class _Checkpoint(Saveable):
    _fields: ClassVar[dict[str, Any]] = {
        "digest": str,
        "vectors": Array(np.float32, None, None),
        "curve": Array(np.float64, None),
        "at_zero": float,
        "random": dict,
        "kept": dict,
        "origin": Maybe(str),  # absent where it is not known
    }
    digest: str
    vectors: np.ndarray
    curve: np.ndarray
    at_zero: float
    random: dict[str, Any]
    kept: dict[str, np.ndarray]
    origin: str


def fit_digest(
    counts: CooccurrenceBlocks, options: list[Any], anchors: np.ndarray | None, threads: Threads
) -> str:
    """Return a hash that tells one fit from another.

    Checkpoints store it, so it must not change. It uses no logarithm, which varies by processor.
    """
    plain = [
        float(v) if isinstance(v, Real | np.bool_) else v if isinstance(v, str) else None
        for v in options
    ]
    rows = by_word(counts._blocks.map(_hash_rows, threads))
    frequencies, digest = counts._frequencies().astype(np.float64), sha256()
    for value in list(map(str, counts.words)), plain, rows, frequencies, anchors:
        is_array = isinstance(value, np.ndarray)
        digest.update(np.ascontiguousarray(value).data if is_array else ascii(value).encode())
    return digest.hexdigest()


def _hash_rows(block: RowBlock) -> tuple[int, np.ndarray]:
    """Return a number for each row that depends on its neighbours and their counts."""
    scrambled = block.neighbours.astype(np.uint32) * np.uint32(0x9E3779B9)
    scrambled = (scrambled ^ scrambled >> 15) * np.uint32(0x2C1B3C6D)
    return block.first, block.sum_rows(block.counts() * (1 + scrambled / 2**32))
