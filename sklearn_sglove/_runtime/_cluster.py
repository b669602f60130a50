"""Tasks and blocks on a Dask cluster, whose workers may join, retire or die at any time.

Nothing here waits for a worker before it submits a task: an adaptive cluster starts none till then.
"""

import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from operator import itemgetter
from typing import Any, TypeVar

from sklearn_sglove._runtime._blocks import Blocks, Splitter
from sklearn_sglove._runtime._threads import Threads

# Tasks to cut a job into at least, so that there are some for workers that have yet to join.
_MIN_TASKS = 16
# How often a step is tried while workers die with its inputs.
_ATTEMPTS = 10

_Result = TypeVar("_Result")


def submit(
    client: Any,
    function: Callable[..., Any],
    *arguments: Any,
    on: str | None = None,
    **options: Any,
) -> Any:
    """Start a task, if possible `on` a given worker."""
    import dask

    if on is not None:
        options |= {"workers": [on], "allow_other_workers": True}
    # Dask advises scattering large arguments, but those would die with their worker.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        return client.submit(function, *arguments, **{**options, "pure": False})


def running_workers(client: Any) -> list[str]:
    """Return the workers that are neither paused nor being retired."""
    return sorted(client.sync(client.scheduler.ncores_running))


def n_tasks(client: Any) -> int:
    """Return how many tasks keep the cluster busy."""
    return max(2 * int(sum(client.nthreads().values())), _MIN_TASKS)


@contextmanager
def explain_deaths() -> Iterator[None]:
    """Say what to do when Dask gives up on a task that kills its workers."""
    from distributed import KilledWorker

    try:
        yield
    except KilledWorker as error:
        raise RuntimeError(
            f"A Dask worker died each time that it ran one task, last {error.last_worker.address}. "
            "Most often it has run out of memory: give the workers more memory or fewer threads, "
            "and split very large documents and compressed files. Otherwise, see that worker's log."
        ) from error


def map_tasks(backend: Any, tasks: Iterable[Callable[[], _Result]]) -> Iterator[_Result]:
    """Yield the results of tasks in any order, from the cluster of joblib's Dask backend.

    `joblib.Parallel` would wait forever for a task that Dask has given up on.
    """
    from distributed import as_completed

    client, rest = backend.client, iter(tasks)
    finished, pending = as_completed(loop=client.loop), set[Any]()
    try:
        while True:
            for task in islice(rest, max(n_tasks(client) - len(pending), 0)):
                pending.add(future := submit(client, task, **backend.submit_kwargs))
                finished.add(future)
            if not pending:
                return
            # If this is itself a task, as in a grid search, it gives up its thread while it waits.
            with backend.retrieval_context():
                future = next(finished)
            with explain_deaths():
                result = future.result()
            pending.remove(future)
            yield result
    finally:
        client.cancel(list(pending))


class RemoteBlocks:
    """Blocks on a Dask cluster. Each of `groups` is the future of a list of blocks.

    Before each step, the groups are spread evenly over the workers that there are then. Dask makes
    a lost group again from its tasks. A group that is `detached` from those has a spare copy.
    """

    scratch = False

    def __init__(self, client: Any, groups: list[Any]) -> None:
        self.client, self.groups = client, groups
        # If the groups are detached, the spare copy of each. None until there is a second worker.
        self._spares: list[Any] = []
        # If the groups were made from others: those, and what starts the tasks for one of them.
        self._source: tuple[RemoteBlocks, Callable[[Any], Any]] | None = None

    def detached(self) -> "RemoteBlocks":
        """Return the same blocks as plain data, so that the scheduler can forget their tasks."""

        def detach(owners: list[Any]) -> RemoteBlocks:
            blocks = RemoteBlocks(self.client, self.groups.copy())
            blocks._spares = [None] * len(owners)
            blocks._copy(dict(enumerate(owners)), blocks.groups)
            blocks._spread()
            return blocks

        return self._retry(detach)

    def map(self, function: Callable[[Any], Any], threads: Threads) -> list[Any]:
        """Return the function's result for each block, in any order."""
        results = self.map_workers(lambda _: partial(map_group, function))
        return list(chain.from_iterable(result for _, result in results))

    def map_workers(
        self, make_task: Callable[[list[int]], Callable[..., Any]], *futures: Any
    ) -> list[tuple[list[int], Any]]:
        """Run ``make_task(numbers)(blocks, *futures)`` on each worker, for the groups it holds.

        Return the numbers of each worker's groups, with its result.
        """

        def run(owners: list[Any]) -> list[tuple[list[int], Any]]:
            held: dict[Any, list[int]] = {}
            for k, owner in enumerate(owners):
                held.setdefault(owner, []).append(k)
            tasks = []
            for owner, numbers in held.items():
                task = partial(_on_blocks, make_task(numbers))
                groups = [self.groups[k] for k in numbers]
                tasks.append(submit(self.client, task, groups, *futures, on=owner))
            return list(zip(held.values(), self.client.gather(tasks), strict=True))

        return self._retry(run)

    def map_groups(self, function: Callable[[list[Any]], Any]) -> list[Any]:
        """Return the function's result for each group."""
        client = self.client
        return self._retry(
            lambda _: list(client.gather([submit(client, function, g) for g in self.groups]))
        )

    def consume(self, function: Callable[[Any], Any], threads: Threads) -> list[Any]:
        """Like `map`, but the blocks are fetched, and the function runs here."""

        def fetch(k: int) -> Any:
            return self._retry(lambda _: self.client.gather(self.groups[k]))

        return [function(block) for k in range(len(self.groups)) for block in fetch(k)]

    def split(self, function: Splitter, threads: Threads) -> tuple["RemoteBlocks", list[Any]]:
        """Return the parts of each block as one block, and the summaries."""

        def start(group: Any) -> list[Any]:
            both = submit(self.client, partial(map_group, function), group)
            return [submit(self.client, partial(map_group, itemgetter(k)), both) for k in (0, 1)]

        def run(_: list[Any]) -> tuple[RemoteBlocks, list[Any]]:
            groups, summaries = map(list, zip(*map(start, self.groups), strict=True))
            parts = RemoteBlocks(self.client, groups)
            parts._source = self, lambda group: start(group)[0]
            return parts, list(chain.from_iterable(self.client.gather(summaries)))

        return self._retry(run)

    def _retry(self, step: Callable[[list[Any]], _Result]) -> _Result:
        """Call `step` with the worker of each group, and again if Dask loses one meanwhile."""
        for _ in range(_ATTEMPTS):
            try:
                with explain_deaths():
                    return step(self._spread())
            except CancelledError as error:
                reason = str(error)
        raise RuntimeError(
            "The Dask cluster has lost some of the counts: it was restarted, or the workers that "
            f"held them died. Count the corpus again. ({reason})"
        )

    def _spread(self) -> list[Any]:
        """Replace lost groups, even out the workers' loads, and return the worker of each group."""
        from distributed import wait

        groups, spares = self.groups, self._spares
        if self._source is not None:
            source, remake = self._source
            source._spread()
            for k, group in enumerate(groups):
                if group.cancelled():
                    groups[k] = remake(source.groups[k])
        if not spares:
            wait(groups)
        # `Client.who_has` refuses the future of lost data.
        keys = [future.key for future in (*groups, *spares) if future is not None]
        holders = self.client.sync(self.client.scheduler.who_has, keys=keys)
        for k, spare in enumerate(spares):
            if spare is not None and not holders.get(spare.key):
                spares[k] = None
            if not holders.get(groups[k].key):
                if spares[k] is None:
                    raise CancelledError("No worker has a copy of them.")
                groups[k], spares[k] = spares[k], None
        if not (workers := running_workers(self.client)):
            return [None] * len(groups)

        places = [holders.get(group.key, ()) for group in groups]
        owners = _assign(places, workers)
        moves = {k: owner for k, owner in enumerate(owners) if owner not in places[k]}
        if spares and len(workers) > 1:
            unsafe = [k for k, s in enumerate(spares) if s is None or owners[k] in holders[s.key]]
            self._copy({k: workers[workers.index(owners[k]) - 1] for k in unsafe}, spares)
            # Copying leaves a replica of the group beside its spare, and Dask may keep only that
            # one. So a group with replicas is replaced by a copy on its own worker.
            moves |= {k: on for k, on in enumerate(owners) if k in unsafe or len(places[k]) > 1}
        self._copy(moves, groups)
        return owners

    def _copy(self, targets: dict[int, Any], copies: list[Any]) -> None:
        """Copy each group ``k`` to the worker ``targets[k]``, and put its future in ``copies[k]``.

        A copy has a key of its own, since Dask's memory manager drops the replicas of one key.
        """
        from distributed import wait

        while targets:
            # One at a time for each worker. If they queued there, idle workers would steal them.
            turn = {worker: k for k, worker in targets.items()}
            moves = [(self.groups[k], worker) for worker, k in turn.items()]
            if self._spares:
                futures = _scatter(self.client, moves)
            else:
                wait(futures := [submit(self.client, list, group, on=on) for group, on in moves])
            for k, future in zip(turn.values(), futures, strict=True):
                copies[k] = future
                del targets[k]


def _assign(holders: Sequence[Sequence[str]], workers: list[str]) -> list[str]:
    """Return a worker for each group, so that their loads are even and few groups must move."""
    held: dict[str, list[int]] = {worker: [] for worker in workers}

    def load(worker: str) -> int:
        return len(held[worker])

    # The groups that no running worker has come last, to fill the gaps.
    choices = [sorted(held.keys() & set(places)) for places in holders]
    for k in sorted(range(len(choices)), key=lambda k: not choices[k]):
        held[min(choices[k] or workers, key=load)].append(k)
    while load(most := max(workers, key=load)) > load(least := min(workers, key=load)) + 1:
        held[least].append(held[most].pop())
    owners = {k: worker for worker, numbers in held.items() for k in numbers}
    return [owners[k] for k in range(len(holders))]


def _scatter(client: Any, moves: list[tuple[Any, str | None]]) -> list[Any]:
    """Copy groups from worker to worker, as data that depends on no task."""
    from distributed import Variable

    names = [f"sglove-{uuid.uuid4().hex}" for _ in moves]
    try:
        pairs = zip(names, moves, strict=True)
        client.gather([submit(client, _scatter_here, n, group, on=on) for n, (group, on) in pairs])
        return [Variable(name, client).get() for name in names]
    finally:
        for name in names:
            Variable(name, client).delete()


def _scatter_here(name: str, group: list[Any]) -> None:
    from distributed import Variable, get_client

    client = get_client()
    Variable(name, client).set(client.scatter([group], hash=False)[0])


def _on_blocks(task: Callable[..., Any], groups: list[list[Any]], *arguments: Any) -> Any:
    return task(list(chain.from_iterable(groups)), *arguments)


def map_group(function: Callable[[Any], Any], blocks: Iterable[Any]) -> list[Any]:
    """Map over some blocks, with this task's share of the threads of its Dask worker."""
    from distributed import get_worker

    state = get_worker().state
    with Threads(max(state.nthreads // max(state.executing_count, 1), 1)) as threads:
        return Blocks(blocks).map(function, threads)
