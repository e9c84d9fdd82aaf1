"""Chunks of work on this machine's threads, or on the caller's executor."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from itertools import islice
from typing import Any, TypeVar

from ._errors import DataError
from ._running import ProgressBar, cancellable, running, thread_count

Chunk = TypeVar("Chunk")
Result = TypeVar("Result")

#: How many chunks an executor's work is cut into, unless that would make them too large.
CHUNKS = 32


def local_threads(n_jobs: int | None) -> int:
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    return min(thread_count(n_jobs) or cores, cores)


def split(count: int, parts: int) -> list[range]:
    parts = max(min(parts, count), 1)
    return [range(count * k // parts, count * (k + 1) // parts) for k in range(parts)]


def _on_worker(work: Callable[[Chunk], Result], chunk: Chunk, n_jobs: int | None) -> Result:
    with running(n_jobs):
        return work(chunk)


def map_chunks(
    work: Callable[[Chunk], Result],
    chunks: Iterable[Chunk],
    count: int,
    executor: Executor | None,
    n_jobs: int | None,
    bar: ProgressBar,
    in_threads: bool = True,
) -> list[Result]:
    """The results of `count` chunks, in order.

    An executor already runs a task on each of its cores, so there a chunk gets one thread unless
    `n_jobs` says otherwise. Without `in_threads`, local chunks run one after another.
    """
    if executor is not None and not callable(getattr(executor, "submit", None)):
        raise DataError(
            f"executor must be a concurrent.futures.Executor, not {type(executor).__name__}."
        )
    if (
        executor is not None
        and not isinstance(executor, Executor)
        and hasattr(executor, "get_executor")
    ):
        raise DataError("Pass client.get_executor() as the executor, not the Dask client itself.")
    results: dict[int, Result] = {}
    threads = local_threads(n_jobs)
    with ExitStack() as stack:
        stack.enter_context(closing(bar))
        finished: Iterator[tuple[int, Result]]
        if executor is not None:
            finished = _as_finished(executor, _on_worker, work, chunks, n_jobs or 1)
        elif in_threads and 1 < threads <= count:
            pool = stack.enter_context(ThreadPoolExecutor(threads))
            # Left before the pool is, so that Ctrl-C stops the chunks that the pool waits for.
            finished = _as_finished(
                pool, stack.enter_context(cancellable(_on_worker)), work, chunks, 1
            )
        else:
            finished = ((k, _on_worker(work, chunk, n_jobs)) for k, chunk in enumerate(chunks))
        for k, result in finished:
            results[k] = result
            bar(len(results), count)
    return [results[k] for k in range(count)]


def _as_finished(
    executor: Executor, runner: Any, work: Any, chunks: Iterable[Any], n_jobs: int
) -> Iterator[tuple[int, Any]]:
    waiting = enumerate(chunks)
    pending: dict[Future[Any], int] = {}
    try:
        while True:
            # A bounded number in flight, so that data larger than memory is never all copied.
            for k, chunk in islice(waiting, CHUNKS - len(pending)):
                pending[executor.submit(runner, work, chunk, n_jobs)] = k
            if not pending:
                return
            # An executor that shuts down cancels its queue without waking those who wait for it.
            if any(future.cancelled() for future in pending):
                raise RuntimeError("The executor was shut down before the work was done.")
            for future in wait(pending, 0.2, FIRST_COMPLETED).done:
                yield pending.pop(future), future.result()
    finally:
        for future in pending:
            future.cancel()
