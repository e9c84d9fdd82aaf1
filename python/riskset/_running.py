"""How calls into the engine run: threads and the progress bar."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from . import _core
from ._arguments import check_count, check_flag

#: A bar that flashes past is noise.
_QUIET_SECONDS = 1.0
_STOP: ContextVar[threading.Event | None] = ContextVar("stop", default=None)


class ProgressBar:
    """Appears once a call has run for a second, or at once if it was asked for."""

    def __init__(self, title: str, wanted: bool | None) -> None:
        check_flag("progress", wanted, optional=True)
        self._title = title
        self._wanted = _is_watched() if wanted is None else wanted
        self._due = time.monotonic() + (0 if wanted else _QUIET_SECONDS)
        self._keep = bool(wanted)
        self._bar: Any = None

    def __call__(self, done: int, total: int) -> None:
        # The engine calls this every 50 ms, so it is also where a worker thread learns to stop.
        check_cancelled()
        if not self._wanted or total == 0 or time.monotonic() < self._due:
            return
        if self._bar is None:
            from tqdm import tqdm

            self._bar = tqdm(desc=self._title, total=total, initial=done, leave=self._keep)
        if total != self._bar.total or done < self._bar.n:
            self._bar.reset(total)
        self._bar.update(done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def check_cancelled() -> None:
    stop = _STOP.get()
    if stop is not None and stop.is_set():
        raise KeyboardInterrupt


@contextmanager
def cancellable(function: Callable[..., Any]) -> Iterator[Callable[..., Any]]:
    """Wrap a function for worker threads, which get no signals. Leaving the block stops them."""
    stop = threading.Event()

    def wrapped(*arguments: Any) -> Any:
        _STOP.set(stop)
        check_cancelled()
        return function(*arguments)

    try:
        yield wrapped
    finally:
        stop.set()


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


def thread_count(n_jobs: int | None) -> int | None:
    """None for every core, which scikit-learn's users spell -1."""
    return (
        None
        if n_jobs is None or (isinstance(n_jobs, int) and n_jobs == -1)
        else check_count("n_jobs", n_jobs)
    )


@contextmanager
def running(n_jobs: int | None, progress: bool | None = False, title: str = "") -> Iterator[None]:
    """Apply the settings to this thread. Without `n_jobs`, an enclosing call's still holds."""
    threads, bar = thread_count(n_jobs), ProgressBar(title, progress)
    outer = _core.swap_settings(threads, bar)
    if n_jobs is None:
        _core.swap_settings(outer[0], bar)
    try:
        yield
    finally:
        _core.swap_settings(*outer)
        bar.close()
