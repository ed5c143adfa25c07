"""Threads, memory and the choice of back end."""

from collections.abc import Iterator
from contextlib import contextmanager

from tilesparse.api.checks.arguments import check_choice, check_count
from tilesparse.ops.executor import BACKENDS, FORCED, BackendName
from tilesparse.runtime import launch, memory


def set_num_threads(n: int) -> None:
    """Set the largest number of threads that a CPU kernel may use.

    The setting is for the whole process, and is independent of `torch.set_num_threads`. Results do not depend on it.

    Parameters
    ----------
    n : int
        From 1 to 1,024.

    Examples
    --------
    >>> before = ts.get_num_threads()
    >>> ts.set_num_threads(1)
    >>> ts.get_num_threads()
    1
    >>> ts.set_num_threads(before)
    """
    launch.set_thread_count(check_count(n, "n", 1, launch.MAX_THREADS))


def get_num_threads() -> int:
    """The largest number of threads that a CPU kernel may use.

    Returns
    -------
    int
        Until `set_num_threads` is called, `TILESPARSE_NUM_THREADS`, or else the number of cores that the process may
        use, capped by `OMP_NUM_THREADS`.

    Examples
    --------
    >>> ts.get_num_threads() >= 1
    True
    """
    return launch.thread_count()


def release_memory() -> None:
    """Free the host buffers that are pooled for reuse.

    The memory of a large result goes to a pool when the result is deleted, because fresh pages from the operating
    system can take as long as a product. Arrays that are still in use are not affected.

    Examples
    --------
    >>> Y = ts.from_coo([99_999], [0], [2.0]) @ np.ones(1)
    >>> del Y
    >>> ts.release_memory()
    """
    memory.release_idle()


@contextmanager
def use_backend(name: BackendName) -> Iterator[None]:
    """Context manager that forces one back end for the operators called inside it.

    It overrides `TILESPARSE_BACKEND` and the default choice by the operands' device, in this thread only.

    Parameters
    ----------
    name : str
        "cpu" for the generated kernels, "triton" for the Triton kernels, or "portable" for the framework's own array
        operations.

    Examples
    --------
    >>> with ts.use_backend("portable"):
    ...     ts.from_coo([0, 0], [0, 1], [2.0, 3.0]) @ np.ones(2)
    array([5.])
    """
    check_choice(name, "the back end", BACKENDS)
    token = FORCED.set(name)
    try:
        yield
    finally:
        FORCED.reset(token)
