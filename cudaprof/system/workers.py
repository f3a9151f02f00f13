"""Does the same work for many ranks: in this process, on all local cores, or on a Dask cluster."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, wait
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from cudaprof.errors import CudaprofError
from cudaprof.system.progress import Progress

Item = TypeVar("Item")
Result = TypeVar("Result")
# Work that is below both limits is done sooner than worker processes would start.
LEAST_ITEMS = 48
LEAST_BYTES = 32 << 20
CLUSTER_WAIT_S = 15
_IDLE_WORKER_LIVES_S = 3
_CHECK_CANCELLED_EVERY_S = 0.1
# Without this variable, Python imports from the current folder first, which may be that of somebody else's project.
_SAFE_PATH = "PYTHONSAFEPATH"
_cluster: ContextVar[Executor | None] = ContextVar("cluster", default=None)


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Makes `spread` use a Dask cluster within the block. Its workers must see our files under the same paths."""
    if address is None:
        yield
        return
    try:
        import distributed
    except ImportError:
        raise CudaprofError("--scheduler needs Dask. Run `pip install 'cudaprof[cluster]'`.") from None
    try:
        _require_usable(address)
        client = distributed.Client(address, timeout=CLUSTER_WAIT_S, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise CudaprofError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, CLUSTER_WAIT_S)
            client.run(exec, "import cudaprof.system.workers")
        except TimeoutError:
            raise CudaprofError(f"The Dask cluster at {address} has no workers. Start some.") from None
        except ImportError as error:
            raise CudaprofError(f"The workers at {address} lack cudaprof ({error}). Install it there.") from error
        token = _cluster.set(client.get_executor(pure=False))
        try:
            yield
        except (distributed.KilledWorker, distributed.client.FutureCancelledError) as error:
            raise CudaprofError(f"The Dask cluster at {address} gave up: {error}") from error
        finally:
            _cluster.reset(token)


def _require_usable(address: str) -> None:
    """Raises for a bad address. A client that fails on its address cannot be closed, and holds up the exit."""
    from distributed import Security, comm

    comm.get_address_host_port(address)
    if address.startswith("tls:") and not Security().get_connection_args("client")["ssl_context"]:
        raise ValueError("Dask's configuration has no TLS certificates")


def spread(
    work: Callable[[Item, Progress], Result], items: Sequence[Item], total_bytes: int, doing: str, progress: Progress
) -> list[Result]:
    """Returns the results of `work` in the order of `items`. A cluster may call `work` twice for one item."""
    cluster = _cluster.get()
    if cluster:
        return _gathered([cluster.submit(work, item, Progress()) for item in items], doing, progress)
    is_worth_workers = len(items) > 1 and (len(items) >= LEAST_ITEMS or total_bytes >= LEAST_BYTES)
    if is_worth_workers and _usable_cores() > 1:
        return _on_local_cores(work, items, doing, progress)
    return [work(item, progress) for item in items]


def _usable_cores() -> int:
    import loky

    try:
        return int(loky.cpu_count())
    except ValueError as error:
        raise CudaprofError("LOKY_MAX_CPU_COUNT must be a whole number.") from error


def _on_local_cores(
    work: Callable[[Item, Progress], Result], items: Sequence[Item], doing: str, progress: Progress
) -> list[Result]:
    import loky

    _start_resource_trackers()
    pool = loky.get_reusable_executor(
        min(_usable_cores(), len(items)), timeout=_IDLE_WORKER_LIVES_S, env={_SAFE_PATH: "1"}
    )
    try:
        return _gathered([pool.submit(work, item, Progress()) for item in items], doing, progress)
    except loky.BrokenProcessPool as error:
        raise CudaprofError("A worker was killed, perhaps for want of memory. Set LOKY_MAX_CPU_COUNT.") from error
    except BaseException:
        pool.shutdown(kill_workers=True)
        raise


def _start_resource_trackers() -> None:
    """Starts loky's two helper processes with `_SAFE_PATH`. loky itself gives `env` only to its workers."""
    import multiprocessing.resource_tracker

    import loky.backend.resource_tracker

    # putenv leaves `os.environ` alone, from which another thread may be making a recorded program's environment.
    os.putenv(_SAFE_PATH, "1")
    try:
        loky.backend.resource_tracker.ensure_running()
        if os.name == "posix":
            multiprocessing.resource_tracker.ensure_running()
    finally:
        if _SAFE_PATH in os.environ:
            os.putenv(_SAFE_PATH, os.environ[_SAFE_PATH])
        else:
            os.unsetenv(_SAFE_PATH)


def _gathered(futures: list[Future[Result]], doing: str, progress: Progress) -> list[Result]:
    for done, future in enumerate(futures):
        progress.report(doing, done / len(futures))
        while not wait([future], _CHECK_CANCELLED_EVERY_S).done:
            progress.check()
        future.result()  # A failure is raised before the others are awaited.
    progress.report(doing, 1)
    return [future.result() for future in futures]
