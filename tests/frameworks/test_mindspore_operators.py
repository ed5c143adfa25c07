"""The portable back end keeps to the operators that MindSpore documents for Ascend, and stays on the device."""

import functools
import re
import sys
from collections import Counter
from contextlib import contextmanager

import numpy as np
import pytest
from operators import every_operator, use_every_point_operator, use_every_structure_operator
from reference import assert_product

import tilesparse as ts

pytestmark = [pytest.mark.mindspore, pytest.mark.usefixtures("as_ascend")]

OPERATORS = "add sub mul truediv matmul neg pow iadd isub imul radd rsub rmul eq ne lt le gt ge getitem setitem"
FUNCTIONS = {"__rsub__": "sub", "__lt__": "less", "__truediv__": "div", "__eq__": "equal", "__ne__": "not_equal"}
FUNCTIONS |= {"__gt__": "greater", "__ge__": "greater_equal", "__radd__": "add", "__rmul__": "mul"}
HOST_READS = {"asnumpy", "numpy", "item", "tolist", "__array__", "__bool__", "__float__", "__int__", "__index__"}
# These describe a tensor, wrap host memory, lay a view out afresh or belong to autograd. None is an operator.
BOOKKEEPING = {"shape", "ndim", "dtype", "size", "itemsize", "nbytes", "has_init"}
BOOKKEEPING |= {"from_numpy", "__init__", "_init", "contiguous", "view", "_Function", "get_current_device", "device_id"}


def is_ours(frame):
    return frame is not None and frame.f_globals.get("__name__", "").startswith("tilesparse.")


@contextmanager
def recording(ms, is_caller=is_ours):
    """Count the calls into MindSpore by module and name. A profiler misses Python's operators, so they are wrapped."""
    calls = Counter()

    def profile(frame, event, called):
        module = frame.f_globals.get("__name__", "")
        if event == "call" and module.startswith("mindspore.") and is_caller(frame.f_back):
            calls[module, frame.f_code.co_qualname] += 1
        elif event == "c_call" and is_caller(frame) and isinstance(getattr(called, "__self__", None), ms.Tensor):
            calls["mindspore.common.tensor", f"Tensor.{called.__name__}"] += 1

    def counted(name, method):
        def call(*args, **kwargs):
            calls["mindspore.common.tensor", f"Tensor.{name}"] += is_caller(sys._getframe(1))
            return method(*args, **kwargs)

        return call

    names = [f"__{name}__" for name in OPERATORS.split()]
    names += [name for name in dir(ms.Tensor) if name[0] != "_" and name not in BOOKKEEPING]
    with pytest.MonkeyPatch.context() as patch:
        for name in names:
            if callable(method := getattr(ms.Tensor, name)):
                patch.setattr(ms.Tensor, name, counted(name, method))
        sys.setprofile(profile)
        try:
            yield calls
        finally:
            sys.setprofile(None)
    calls += Counter()  # This drops the zeros.


def platforms(calls, ms):
    """For each operator that was called, the platforms in its docstring. A tensor's method goes by its function's."""
    found = {}
    for module, path in calls:
        name = path.removesuffix(".__call__").rpartition(".")[2]
        if module.startswith("mindspore.train.amp") or name in HOST_READS or BOOKKEEPING & {*path.split(".")}:
            continue
        if path.startswith("Tensor."):
            function = getattr(ms.ops, FUNCTIONS.get(name, name.strip("_")), None) or getattr(ms.Tensor, name)
        else:
            function = functools.reduce(getattr, path.removesuffix(".__call__").split("."), sys.modules[module])
        line = re.search(r"Supported Platforms:\s*(.*)", getattr(function, "__doc__", None) or "")
        found[name.strip("_")] = set(re.findall(r"\w+", line[1])) if line else set()
    return found


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_products_and_their_gradients_use_operators_documented_for_ascend(ms, make_entries, dtype):
    A = make_entries().matrix()  # Its values are float64, which an NPU lacks.
    X, infinite = (ms.Tensor(np.full((9, 300), fill, np.float32)).astype(getattr(ms, dtype)) for fill in (1.0, np.inf))
    values = ms.ops.ones(A.nnz)
    P = ts.plan(A, device="ascend", strategy="tiles")
    with recording(ms) as calls:
        for side in (A, P):
            side @ infinite
            ms.grad(lambda v, x, side=side: (side.with_values(v) @ x).float(), (0, 1))(values, X)
    found = platforms(calls, ms)
    assert {"bmm", "gather", "index_add", "mul", "sum"} <= set(found)  # Only a backward pass sums rows.
    assert [name for name in found if "Ascend" not in found[name]] == []


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_message_passing_and_its_gradients_use_operators_documented_for_ascend(ms, dtype):
    operators = every_operator(lambda shape: ms.ops.ones(shape, getattr(ms, dtype)))
    for _ in range(2):  # A sparse product reads some sizes when it first meets a device.
        with recording(ms) as calls:
            for function, arrays in operators:
                ms.grad(lambda *given, function=function: function(*given).float(), tuple(range(len(arrays))))(*arrays)
    found = platforms(calls, ms)
    assert {"amax", "exp", "bmm", "bitwise_xor"} <= set(found)
    assert [name for name in found if "Ascend" not in found[name]] == []
    assert not HOST_READS & {path.rpartition(".")[2] for _, path in calls}


def test_operators_on_a_structure_are_documented_for_ascend_and_read_only_sizes(ms):
    with recording(ms) as calls:
        use_every_structure_operator(
            lambda ids: ms.Tensor(ids, ms.int32), lambda numbers: ms.Tensor(numbers, ms.float32)
        )
    found = platforms(calls, ms)
    assert {"sort", "cumsum", "searchsorted"} <= set(found)
    assert [name for name in found if "Ascend" not in found[name]] == []
    assert HOST_READS & {path.rpartition(".")[2] for _, path in calls} == {"item"}


def test_operators_on_points_are_documented_for_ascend(ms):
    with recording(ms) as calls:
        use_every_point_operator(lambda numbers: ms.Tensor(numbers, ms.float32))
    found = platforms(calls, ms)
    assert {"amax", "sqrt"} <= set(found)
    assert [name for name in found if "Ascend" not in found[name]] == []


def test_an_operator_that_ascend_lacks_is_caught(ms):
    X = ms.Tensor([[2.0, 0.0], [0.0, 1.0]])
    with recording(ms, lambda frame: frame.f_globals is globals() and frame.f_code.co_name.startswith("test")) as calls:
        ms.ops.inverse(X * X)
        X.trace()
    found = platforms(calls, ms)
    assert (found["inverse"], "Ascend" in found["mul"], "trace" in found) == ({"GPU", "CPU"}, True, True)


@pytest.mark.parametrize(("strategy", "flags"), [("rows", 0), ("tiles", 1)])
def test_a_product_reads_at_most_one_flag_on_the_host(ms, make_entries, rng, strategy, flags):
    entries, X = make_entries(dtype=np.float32), ms.Tensor(rng.normal(size=(9, 300)), ms.float16)
    P, weight = ts.plan(entries.matrix().to("npu", framework="mindspore"), strategy=strategy), ms.Parameter(entries[3])
    assert (P.stats.model, P.matrix.device) == ("portable", "Ascend")
    for side in (P, P.with_values(weight)):
        side @ X
        with recording(ms) as calls:
            Y = side @ X
        names = Counter({path.rpartition(".")[2]: count for (_, path), count in calls.items()})
        assert (sum(names[name] for name in HOST_READS), names["item"], names["from_numpy"]) == (flags, flags, 0)
        assert_product(Y, entries, X)


def test_rows_are_added_in_place_so_that_the_others_take_no_time(ms):
    from tilesparse.frameworks.mindspore.adapter import ops

    ids, parts = ms.Tensor([1, 1], ms.int32), ms.ops.ones((2, 64))
    total = ops.zeros((3, 64), parts)
    ops.index_add(total, ids, parts).asnumpy()
    assert total.asnumpy()[:, 0].tolist() == [0, 2, 0]


def test_tiles_are_left_out_where_matmul_rounds_its_operands(ms, monkeypatch):
    from tilesparse.frameworks.mindspore import array_ops

    def rounding(left, right):
        return ms.ops.bmm(left.half().float(), right.half().float())

    monkeypatch.setattr(array_ops, "matmul", rounding)
    monkeypatch.setattr(array_ops, "_matmul_keeps", array_ops._matmul_keeps.__wrapped__)
    P = ts.plan(ts.from_coo([0], [0]), device="ascend", strategy="tiles")
    assert (P @ ms.Tensor([1 + 2**-20])).item() == 1 + 2**-20


def test_ascend_refuses_float64_operands_and_leaves_float64_values_to_the_host(ms, entries):
    A = entries.matrix().to("ascend")
    with pytest.raises(TypeError, match="on ascend, which has no float64"):
        A @ ms.Tensor(np.ones(9))
    np.testing.assert_allclose(ts.normalize(A + A).to_dense().asnumpy(), ts.normalize(entries.matrix()).to_dense())
