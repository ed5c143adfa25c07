"""What a kernel may say, and the errors for what it may not."""

import runpy
import textwrap
import tracemalloc
from typing import NamedTuple

import numpy as np
import pytest

from tilesparse.runtime.generator import KernelError, full, inline, kernel, specialisation


@pytest.fixture
def run(tmp_path):
    """Compile and call a kernel of `x` and `n` with this body, which begins on line 4 of `program.py`."""

    def compile_and_call(body, x=None, n=3):
        header = "import numpy as np\nfrom tilesparse.runtime.generator import *\ndef main(x, n):\n"
        (file := tmp_path / "program.py").write_text(header + textwrap.indent(body, "    "))
        return kernel(runpy.run_path(str(file))["main"])(np.arange(5) if x is None else x, n)

    return compile_and_call


@pytest.mark.parametrize(
    ("body", "line", "message"),
    [
        ("try:\n    pass\nfinally:\n    pass", 4, r"cannot use this construct \(Try\)"),
        ("n += 1\nreturn {n: 1}", 5, r"cannot use this construct \(Dict\)"),
        ("for k in range(n):\n    pass\nelse:\n    pass", 4, r"cannot use this construct \(For\)"),
        ("if n:\n    x = x @ x", 5, r"cannot use this construct \(MatMult\)"),
        ("return x.sum()", 4, "has no attribute 'sum'"),
        ("return sum(x)", 4, "only a `for` statement can iterate over an array"),
        ("return [k for k in range(n)]", 4, "bounds are not constants"),
        ("return (1, 2)[n]", 4, "only an array can have an index that is known only at run time"),
        ("return sorted([n, 1])", 4, "known only at run time"),
        ("items = [1, 2]\nitems[0] = n", 5, "only an array's items can be assigned"),
        ("x[0] = n / 2", 4, "must be rounded with `int`"),
        ("x[:2] = 0", 4, "one item at a time"),
        ("return x[n / 2]", 4, "expected an integer"),
        ("return x[::2][0]", 4, "cannot have a step"),
        ("if n:\n    y = 1\nreturn y", 6, "`y` is not assigned on every path"),
        ("for k in range(n):\n    pass\nreturn k", 6, "`k` is not assigned on every path"),
        ("y = x if n else None", 4, "is a 1-D array of int64 on one path to here and None on another"),
        ("total = 0\nfor k in range(n):\n    total += k / 2", 5, "`total` is a run-time int64 before this loop"),
        ("for k in range(n):\n    x = np.zeros(k, np.int64)", 4, "`x` would outlive the iteration that allocated it"),
        ("for task, _ in parallel(Team(1), 4):\n    n += 1", 4, "cannot assign `n`"),
        ("for task, _ in parallel(Team(1), 4):\n    break", 4, "cannot `break` or `return`"),
        ("store(x, 0, load(x, 0, 4) + load(x, 0, 2))", 4, "do not match"),
        ("return x == 0", 4, "arrays cannot be compared"),
        ("return np.complex64(n) != np.complex64(n)", 4, "cannot be compared"),
        ("return (n > 0) is True", 4, "only with None"),
        ("return isinstance(n, int)", 4, "needs a constant"),
        ("table = dict()", 4, "cannot hold a dict"),
        ("if range(n):\n    pass", 4, "neither true nor false"),
        ("return n / 1 // 2", 4, "expected an integer"),
        ("if n:\n    return 1", 3, "the result is 1 on one path to here and None on another"),
        ("return missing", 4, "`missing` is not defined"),
    ],
)
def test_a_construct_outside_the_subset_is_an_error_that_names_its_line(run, body, line, message):
    with pytest.raises(KernelError, match=rf"program\.py:{line}: .*{message}"):
        run(body)


def test_a_kernel_is_compiled_from_the_source_that_was_imported(tmp_path):
    (file := tmp_path / "program.py").write_text("def main():\n    return 1\n")
    compiled = kernel(runpy.run_path(str(file))["main"])
    file.write_text("def main():\n    return 22\n")
    assert (kernel(runpy.run_path(str(file))["main"])(), compiled()) == (22, 1)


def test_an_error_in_a_helper_names_its_caller_too(run):
    with pytest.raises(KernelError, match=r"bulk\.py:\d+: expected a number") as caught:
        run("n += 1\nfill(x, None)")
    assert caught.value.__notes__[0].endswith("program.py:5")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("return n * 0x7FFF_FFFF_FFFF_FFFF", 2**63 - 3),  # Integers wrap.
        ("return np.float32(n) / 7", float(np.float32(3) / np.float32(7))),
        ("return np.float32(n) * 0.1", float(np.float32(3) * np.float32(0.1))),
        ("return np.float32(n) * (n / 30)", 3 * (3 / 30)),
        ("return n > 2, (None, n / 2), x[-1]", (True, (None, 1.5), 4)),
        ("return len(x[4:2]), len(x[2:99]), x[-2:][0], x[1:].reshape(-1, 2)[1, 0]", (0, 3, 3, 3)),
        ("return count_bits(n - 4), lowest_bit(n - 3), lowest_bit(n * 8)", (64, 64, 3)),
        ("return len(x[-9:]), x[-9:][0], len(x[:-9])", (5, 0, 0)),
        ("return (n << 63) // (2 - n), (n << 63) % (2 - n), 7 // (2 - n)", (-(2**63), 0, -7)),
        ("pairs = zip((1, 2), (3, 4))\nfor _ in (0, 1):\n    for a, b in pairs:\n        n += a * b\nreturn n", 25),
        ("for k in range(n) if n < 0 else range(1, 2 * n):\n    x[0] += k\nreturn x[0]", 15),
        ("ks = range(n)\nfor _ in parallel(Team(1), 2):\n    for k in ks:\n        x[0] += k\nreturn x[0]", 6),
        ("while True:\n    n *= 2\n    if n > 40:\n        return n", 48),
    ],
)
def test_hand_worked_cases(run, body, expected):
    assert repr(run(body)) == repr(expected)


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "f4", "f8", "c8", "c16"])
def test_items_of_every_type_are_computed_wide_and_stored_as_numpy_would(run, dtype):
    x = np.array([-3, 100, 0]).astype(dtype) * (1 + 2j if dtype[0] == "c" else True)
    expected = [*(x[:2] * x[:2] + x[1:]), 1]
    run("x[0], x[1], x[2] = x[0] * x[0] + x[1], x[1] * x[1], 1", x)
    assert x.tolist() == np.array(expected, dtype).tolist()


@pytest.mark.parametrize("dtype", [">i4", "O", "U3", np.longdouble])
def test_an_array_that_would_be_misread_is_refused(run, dtype):
    with pytest.raises(TypeError, match="cannot use the type"):
        run("return x[0]", np.ones(3, dtype))


def test_run_time_failures_are_exceptions(run):
    with pytest.raises(ZeroDivisionError):
        run("return 1 // (n - 3)")
    for shape in ("n << 61", "(n << 32, n << 32)", "(-n, -n)"):
        with pytest.raises(MemoryError):
            run(f"return len(np.zeros({shape}, np.int64))")
    with pytest.raises(OverflowError):
        run("return n", n=2**63)


@pytest.mark.parametrize(
    "access", ["x[n + 2]", "x[n - 4]", "x[1:][n + 1]", "x[:n][n]", "x[n - 4 :][0]", "load(x, n, 4).lane(0)"]
)
def test_the_checked_mode_names_the_line_of_an_index_out_of_bounds(run, monkeypatch, access):
    monkeypatch.setattr(specialisation, "IS_CHECKED", True)
    with pytest.raises(IndexError, match=r"program\.py:5"):
        run(f"prefetch(x, n + 99)\nreturn {access}")


class Pair(NamedTuple):
    items: np.ndarray
    scale: float | None

    @inline
    def total(self):
        total = 0.0
        for row in self.items:
            for item in row:
                total += item
        return total if self.scale is None else total * self.scale


@kernel
def total_of(pair, *, less=0):
    return pair.total() - less


def test_each_kind_of_argument_and_each_constant_gets_its_own_kernel():
    grid = np.arange(12).reshape(3, 4)
    views = [
        grid,
        grid.T,
        grid[::-1, 1::2],
        grid.astype(np.float32),
        np.ma.array(grid),
        np.broadcast_to(grid[1], (2, 4)),
    ]
    for _ in range(2):
        assert [total_of(Pair(view, None)) for view in views] == [66, 66, 36, 66, 66, 44]
        assert [total_of(Pair(grid, scale)) for scale in (2, 0.5, np.float32(3), np.int8(4), False)] == [
            132,
            33,
            198,
            264,
            0,
        ]
        assert [total_of(Pair(grid, None), less=less) for less in (1, 2)] == [65, 64]
    assert Pair(grid, 2).total() == 132  # as plain Python


def test_too_many_arguments_are_refused():
    with pytest.raises(TypeError, match="at most 256 values"):
        total_of(tuple(range(300)))


@kernel
def allocate_often(times, size):
    total = 0
    for k in range(times):
        total += full(size, k, np.int64)[size - 1]
    return total // (times - 7)


def test_a_loop_holds_one_allocation_at_a_time_and_none_outlives_the_call():
    allocate_often(1, 1)
    tracemalloc.start()
    try:
        assert allocate_often(8, 1 << 17) == 28
        with pytest.raises(ZeroDivisionError):
            allocate_often(7, 1 << 17)
        held, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < 1 << 16
    assert 1 << 20 <= peak < 3 << 19
