"""Read logs on every core.

A pool from the standard library needs semaphores and threads, takes long to import, and outlives a
parent that is killed. These workers end when nobody reads their pipe.
"""

import contextlib
import os
import pickle
import signal
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import IO, NoReturn, TypeVar

from roba.errors import RobaError

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_WORKERS = 16
_LEAST_ITEMS_EACH = 4


def parallel_map(
    work: Callable[[Item], Result], items: Sequence[Item]
) -> Generator[Result, None, None]:
    """Yield `work(item)` for each item in order, computed in forked processes.

    It forks, so do not call it in a program that has threads. On macOS, `work` must also keep out
    of Apple's frameworks: it may read files and compute, but not use the network.
    """
    count = min(_cores(), _MOST_WORKERS, len(items) // _LEAST_ITEMS_EACH)
    if count < 2:
        yield from map(work, items)
        return
    with contextlib.ExitStack() as stack:
        pipes: list[IO[bytes]] = []
        for number in range(count):
            pipes.append(stack.enter_context(_worker(map(work, items[number::count]), pipes)))
        for number in range(len(items)):
            try:
                result = pickle.load(pipes[number % count])
            except (EOFError, pickle.UnpicklingError):
                raise RobaError("a process that read the logs was killed; try again") from None
            if isinstance(result, Exception):
                raise result
            yield result


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextlib.contextmanager
def _worker(results: Iterator[object], others: list[IO[bytes]]) -> Iterator[IO[bytes]]:
    """Fork a process that computes `results`, and yield the pipe that it pickles them to."""
    reading, writing = os.pipe()
    with open(reading, "rb") as pipe:
        with open(writing, "wb") as to_parent:
            try:
                process = os.fork()
            except OSError as cause:
                raise RobaError(f"cannot start a process to read logs: {cause.strerror}") from None
            if not process:
                _send(results, to_parent, [pipe, *others])
        try:
            yield pipe
        finally:
            with contextlib.suppress(OSError):  # a caller that ignores SIGCHLD has reaped it
                os.kill(process, signal.SIGKILL)
                os.waitpid(process, 0)


def _send(results: Iterator[object], pipe: IO[bytes], inherited: list[IO[bytes]]) -> NoReturn:
    try:
        for each in inherited:
            each.close()
        for result in results:
            pickle.dump(result, pipe)
            pipe.flush()
    except Exception as failure:
        pickle.dump(failure, pipe)
        pipe.flush()
    finally:
        os._exit(0)
