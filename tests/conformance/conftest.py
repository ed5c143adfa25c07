"""The rigs on which the conformance suite runs: a back end, with the framework and device of its operands."""

import importlib
from typing import NamedTuple

import numpy as np
import pytest
from reference import as_numbers
from reference_messages import assert_close, assert_gradients

import tilesparse as ts
from tilesparse.ops import executor

TYPES = ("float32", "float16", "bfloat16", "float64")


class Rig(NamedTuple):
    backend: str
    framework: str
    device: str = "cpu"
    as_ascend: bool = False  # Ascend's tiles and few looping programs, in the interpreter

    def __str__(self):
        return "-".join([*self[:3], *["as-ascend"] * self.as_ascend])

    @property
    def module(self):
        return importlib.import_module(self.framework)

    @property
    def types(self):
        if self.framework == "numpy":
            return tuple(name for name in TYPES if name != "bfloat16")
        return TYPES[:3] if self.as_ascend or self.device in ("npu", "ascend") else TYPES

    def array(self, numbers, dtype="float32"):
        """The numbers as an operand."""
        numbers = np.asarray(numbers, "float64" if dtype == "float64" else "float32")
        if self.framework == "numpy":
            return numbers.astype(dtype)
        if self.framework == "torch":
            return self.module.tensor(numbers, dtype=getattr(self.module, dtype), device=self.device)
        return self.module.Tensor.from_numpy(numbers.copy()).astype(getattr(self.module, dtype))

    def integers(self, numbers, dtype="int64"):
        numbers = np.array(numbers, dtype)
        if self.framework == "torch":
            return self.module.tensor(numbers, device=self.device)
        return numbers if self.framework == "numpy" else self.module.Tensor(numbers)

    def plan(self, A, width=16, **options):
        return ts.plan(A.to(self.device, framework=self.framework), width, **options)

    def gradients(self, function, arrays, upstream):
        """The gradients of `sum(function(*arrays) * upstream)`, as NumPy arrays."""
        if self.framework == "torch":
            arrays = [array.clone().requires_grad_() for array in arrays]
            found = self.module.autograd.grad(function(*arrays), arrays, upstream)
        else:
            places = tuple(range(len(arrays)))
            found = self.module.grad(lambda *given: function(*given).float() * upstream.float(), places)(*arrays)
            found = found if isinstance(found, tuple) else (found,)
        assert [gradient.dtype for gradient in found] == [array.dtype for array in arrays]
        return [as_numbers(gradient) for gradient in found]


HOST_RIGS = [
    Rig("cpu", "numpy"),
    Rig("cpu", "torch"),
    Rig("cpu", "mindspore"),
    Rig("triton", "torch"),
    Rig("triton", "torch", as_ascend=True),
    Rig("portable", "numpy"),
    Rig("portable", "torch"),
    Rig("portable", "mindspore"),
]


# The parameter of a test that no rig takes. With no parameters at all, pytest would report the test as skipped.
NO_RIG = object()


def rigs_for(device):
    if device == "cpu":
        return HOST_RIGS
    if device == "ascend":
        return [Rig("portable", "mindspore", device)]
    return [Rig("triton", "torch", device), Rig("portable", "torch", device)]


def pytest_generate_tests(metafunc):
    """A test takes every rig that its `rigs` mark allows, and with a `dtype` argument each type of each."""
    if "rig" not in metafunc.fixturenames:
        return
    mark, device = metafunc.definition.get_closest_marker("rigs"), metafunc.config.getoption("device")
    rigs = [rig for rig in rigs_for(device) if not mark or mark.kwargs["where"](rig)]
    typed = "dtype" in metafunc.fixturenames
    cases = []
    for rig in rigs:
        marks = [getattr(pytest.mark, name) for name in ("triton", "mindspore") if name in rig]
        for values in [(rig, dtype) for dtype in rig.types] if typed else [(rig,)]:
            slow = [pytest.mark.slow] if typed and values[1] != "float32" else []  # Each type has its own kernels.
            cases.append(pytest.param(*values, marks=marks + slow, id="-".join(map(str, values))))
    names = ["rig", "dtype"] if typed else ["rig"]
    metafunc.parametrize(names, cases or [pytest.param(*[NO_RIG] * len(names), id="no-rig")], indirect=["rig"])


def pytest_collection_modifyitems(config, items):
    """A test that no rig of this device takes is counted as deselected. It is no skip, so --no-skips allows it."""

    def has_no_rig(item):
        return hasattr(item, "callspec") and item.callspec.params.get("rig") is NO_RIG

    config.hook.pytest_deselected(items=[item for item in items if has_no_rig(item)])
    items[:] = [item for item in items if not has_no_rig(item)]


@pytest.fixture
def rig(request, monkeypatch):
    rig = request.param
    pytest.importorskip(rig.framework)
    if rig.backend == "triton":
        pytest.importorskip("triton")
    if rig.as_ascend:
        from tilesparse.backends.triton import targets
        from tilesparse.backends.triton.geometry import farthest_points, search
        from tilesparse.backends.triton.messages import add_sample, groups, row_schedule
        from tilesparse.backends.triton.products import spmm, spmv

        monkeypatch.setitem(executor._TRITONS, "cpu", ("triton", "triton", "ascend"))
        monkeypatch.setattr("tilesparse.frameworks.torch.array_ops.SORT_FLOATS_ONLY", ("cpu",))
        for module in (add_sample, groups, spmm, spmv, row_schedule, farthest_points, search):
            monkeypatch.setattr(module, "target_of", lambda device: targets.ascend("Ascend910B3", 2, 3))
    if rig.device == "ascend":
        ts.from_coo([0], [0]).to("ascend")  # This selects the device, or says why it cannot.
    with ts.use_backend(rig.backend):
        yield rig


@pytest.fixture
def hash_kernels(rig, monkeypatch):
    """SpGEMM on a triton rig must run on them, and not fall back. On the host they are simulated."""
    if (rig.backend, rig.device) == ("triton", "cpu"):
        importlib.import_module("gpu_simulator").simulate(monkeypatch)
    elif (rig.backend, rig.device) == ("triton", "cuda"):
        assert executor._runs_ptx("cuda:0")


@pytest.fixture(params=["unplanned", "tiles", "hybrid"])
def prepare(request, rig):
    """From a matrix to what is multiplied."""
    return lambda A: A if request.param == "unplanned" else rig.plan(A, strategy=request.param)


@pytest.fixture
def check(rig, rng):
    """Hold `ours(*operands)` to `theirs`, with its gradients where the framework has them. Returns the result.

    An operand is an array, or the shape of a random one that has no zero.
    """

    def run(ours, theirs, *operands, dtype="float32", gradients=True):
        def random(shape):
            return rng.uniform(0.5, 2, shape) * rng.choice([-1, 1], shape)

        arrays = [rig.array(random(each) if isinstance(each, tuple) else each, dtype) for each in operands]
        numbers, found = [as_numbers(array).astype(float) for array in arrays], ours(*arrays)
        assert (type(found), found.dtype) == (type(arrays[0]), arrays[0].dtype)
        with np.errstate(all="ignore"):
            assert_close(found, theirs(*numbers), dtype)
        if gradients and rig.framework != "numpy":
            upstream = rig.array(random(tuple(found.shape)), dtype)
            assert_gradients(rig.gradients(ours, arrays, upstream), theirs, numbers, as_numbers(upstream), dtype)
        return found

    return run


@pytest.fixture
def hubs(rig, entries, rng, monkeypatch):
    """A matrix whose row 2 and column 1 are each cut into pieces on this back end."""
    length = 8300 if rig.backend == "cpu" else 300
    if (rig.backend, rig.device) == ("triton", "cpu"):  # The interpreter takes milliseconds for each entry of a piece.
        monkeypatch.setattr("tilesparse.backends.triton.messages.row_schedule._SEGMENT", 16)
        length = 45
    row, col = np.r_[[2] * length, 0, 0, 3], np.r_[[1] * (length - 9), rng.integers(0, 4, 9), 1, 3, 1]
    order = rng.permutation(len(row))
    return entries._make([(5, 5), row[order], col[order], None])
