"""Work shared among the cores, for numba kernels that release the GIL."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Map in order. The environment variable NUMBA_NUM_THREADS limits the threads."""
    threads = int(os.environ.get("NUMBA_NUM_THREADS", os.cpu_count() or 1))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


def spans(count: int, size: int) -> list[slice]:
    """Cut `range(count)` into slices of at most `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
