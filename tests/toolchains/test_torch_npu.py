"""The portable back end keeps to the operators that torch-npu runs natively.

torch-npu cannot be imported without CANN, so its list is read from its wheel.
"""

import os
import re
import zipfile

import numpy as np
import pytest
from operators import every_operator, use_every_point_operator, use_every_structure_operator

import tilesparse as ts
from tilesparse.backends.portable.vector_ops import VectorOps
from tilesparse.backends.triton.products.tasks import cut_tasks, interleave
from tilesparse.formats.csr import Csr
from tilesparse.frameworks import framework_named

pytestmark = pytest.mark.toolchain
torch = pytest.importorskip("torch")

from dgl_programs import LAYERS, looped  # noqa: E402

import tilesparse.dgl as dgl  # noqa: E402
from tilesparse.dgl.graph_parts import batch_rows  # noqa: E402
from tilesparse.frameworks.torch import array_ops  # noqa: E402

# In the list, but documented as unsupported or as copied to the CPU.
LISTED_IN_VAIN = ("scatter_reduce", "embedding_bag", "_embedding_bag")
# PyTorch defines these for every device: a view in all but name, and `empty` followed by `fill_` or `random_`.
WITHOUT_KERNELS = ("aten::_unsafe_view", "aten::scalar_tensor", "aten::randint", "aten::new_zeros")
# And these: a rule for types, and zeros followed by `copy_` into a view.
WITHOUT_KERNELS += ("aten::promote_types", "aten::slice_backward", "aten::select_backward")


@pytest.fixture(scope="module")
def native():
    wheel = os.environ.get("TILESPARSE_TORCH_NPU_WHEEL")
    if not wheel:
        pytest.skip("TILESPARSE_TORCH_NPU_WHEEL does not name a wheel from `pip download --no-deps torch-npu`")
    listing = zipfile.Path(wheel, "torch_npu/csrc/aten/npu_native_functions_by_codegen.yaml").read_text()
    names = re.findall(r"^- (?:func: )?([\w.]+)", listing, re.MULTILINE)
    return {name for name in names if not name.startswith(LISTED_IN_VAIN)}


class Recorder(torch.utils._python_dispatch.TorchDispatchMode):
    """The operators that need a kernel, which views do not, and the types that they make."""

    def __init__(self):
        super().__init__()
        self.names, self.types, self.sorted_types = set(), set(), set()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **kwargs or {})
        if not func.is_view and func.name() not in WITHOUT_KERNELS:
            self.names.add(func.name().removeprefix("aten::"))
            self.types.add(getattr(result, "dtype", None))
        if func.name().startswith("aten::sort"):
            self.sorted_types.add(args[0].dtype)
        return result


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_products_and_their_gradients_use_native_operators_only(native, make_entries, dtype):
    A = make_entries().matrix()  # Its values are float64, which an NPU lacks.
    X, values = torch.ones(9, 300, dtype=dtype, requires_grad=True), torch.ones(A.nnz, requires_grad=True)
    upstream, infinite = torch.ones(13, 300, dtype=dtype), torch.full((9, 2), np.inf, dtype=dtype)
    with ts.use_backend("portable"), Recorder() as recorder:
        for side in (A, ts.plan(A, strategy="tiles"), ts.plan(A.with_values(None), strategy="hybrid", tune=True)):
            side @ infinite
            torch.autograd.grad(side.with_values(values) @ X, (values, X), upstream)
    assert {"bmm.out", "index_select", "index_add.out"} <= recorder.names
    assert torch.float64 not in recorder.types
    assert recorder.names - native == set()


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
def test_message_passing_and_its_gradients_use_native_operators_only(native, dtype):
    with ts.use_backend("portable"):
        calls = every_operator(lambda shape: torch.ones(shape, dtype=dtype, requires_grad=True))
        with Recorder() as recorder:
            for function, arrays in calls:
                result = function(*arrays)
                torch.autograd.grad(result, arrays, result.detach())
            ts.segment_reduce(torch.ones(3, dtype=torch.int32), [0, 3], reduce="min")
    assert {"amax", "exp", "bmm.out", "index_add.out"} <= recorder.names
    assert torch.float64 not in recorder.types
    assert recorder.names - native == set()


@pytest.mark.parametrize("name", [name for name in LAYERS if "lstm" not in name])
def test_dgls_layers_use_native_operators_only(native, name, monkeypatch):
    for limit in ("_FEW_TO_ADD", "_FEW_TO_COMPARE"):  # Only a CPU pools small batches in another way.
        monkeypatch.setattr(batch_rows, limit, 0)
    (make, call), x = LAYERS[name], torch.ones(6, 4, requires_grad=True)
    layer, g = make(dgl.nn), looped(dgl)
    with ts.use_backend("portable"), Recorder() as recorder:
        found = call(layer, g, x)
        found = found[0] if isinstance(found, tuple) else found
        dgl.nn.MaxPooling()(g, found).sum().backward()
    assert torch.float64 not in recorder.types
    assert recorder.names - native == set()


def test_operators_on_a_structure_use_native_operators_only(native, monkeypatch):
    monkeypatch.setattr(array_ops, "SORT_FLOATS_ONLY", ("cpu",))
    with ts.use_backend("portable"), Recorder() as recorder:
        use_every_structure_operator(
            lambda ids: torch.from_numpy(np.int32(ids)), lambda numbers: torch.from_numpy(np.float32(numbers))
        )
    assert "random_.from" in native
    assert recorder.sorted_types == {torch.float32}
    assert {"sort.stable", "cumsum", "searchsorted.Tensor"} <= recorder.names
    assert torch.float64 not in recorder.types
    assert recorder.names - native == set()


def test_tasks_are_cut_with_native_operators_only(native, monkeypatch):
    monkeypatch.setattr(array_ops, "SORT_FLOATS_ONLY", ("cpu",))
    v, rows = VectorOps(framework_named("torch"), "cpu"), Csr(torch.tensor([0, 600, 601]), torch.zeros(601).int(), 1)
    with Recorder() as recorder:
        tasks = cut_tasks(v, 2, rows, v.arange(2), None)
        interleave(v, tasks.merges[0])
    assert recorder.sorted_types == {torch.float32}
    assert recorder.names - native == set()


def test_operators_on_points_use_native_operators_only(native):
    with ts.use_backend("portable"), Recorder() as recorder:
        use_every_point_operator(lambda numbers: torch.from_numpy(np.float32(numbers)))
    assert {"amax", "sqrt"} <= recorder.names
    assert torch.float64 not in recorder.types
    assert recorder.names - native == set()


def test_an_operator_that_an_npu_lacks_is_caught(native):
    with Recorder() as recorder:
        torch.segment_reduce(torch.ones(2), "sum", lengths=torch.tensor([2]))
    assert "segment_reduce" in recorder.names - native
