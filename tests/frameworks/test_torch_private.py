"""Each private interface of PyTorch still does what we rely on."""

import ctypes
import sys

import pytest

import tilesparse as ts
from tilesparse.frameworks import torch_private_modules
from tilesparse.runtime.openmp import borrowed_entry

torch = pytest.importorskip("torch")
private = pytest.importorskip("tilesparse.frameworks.torch.private", exc_type=ModuleNotFoundError)
pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")

QUESTIONS = "is_forward_mode", "is_transforming", "is_jit_tracing", "is_proxied", "is_intercepted"


def eagerly(function, x):
    function(x)


def in_forward_mode(function, x):
    with torch.autograd.forward_ad.dual_level():
        function(x)


def in_vmap(function, x):
    torch.func.vmap(function)(x)


def in_jit_trace(function, x):
    torch.jit.trace(function, x, check_trace=False)


def in_make_fx(function, x):
    from torch.fx.experimental.proxy_tensor import make_fx

    make_fx(function)(x)


def in_another_dispatch_mode(function, x):
    from torch.utils.flop_counter import FlopCounterMode

    with FlopCounterMode(display=False):
        function(x)


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        (eagerly, set()),
        (in_forward_mode, {"is_forward_mode", "is_intercepted"}),
        (in_vmap, {"is_transforming", "is_intercepted"}),
        (in_jit_trace, {"is_jit_tracing", "is_intercepted"}),
        (in_make_fx, {"is_proxied", "is_intercepted"}),
        (in_another_dispatch_mode, {"is_intercepted"}),
    ],
)
def test_each_mode_is_told_from_the_others(run, expected):
    answers = []

    def function(x):
        answers.append({name for name in QUESTIONS if getattr(private, name)()})
        return x + 1

    run(function, torch.ones(2))
    assert answers == [expected]


def test_nested_jvps_are_counted_and_other_transforms_are_not():
    depths, x = [], torch.ones(())

    def function(x):
        depths.append(private.jvp_depth())
        return x * x

    def with_jvp(inner):
        return lambda x: torch.func.jvp(inner, (x,), (x,))[1]

    for transformed in (function, torch.func.grad(function), with_jvp(function), with_jvp(with_jvp(function))):
        transformed(x)
    assert depths == [0, 0, 1, 2]


def test_the_wrappers_of_transforms_come_off_one_at_a_time():
    batch, found = torch.arange(6.0).reshape(2, 3), []

    def function(item):
        batched, no_axis = private.unwrap_once(item)
        plain, axis = private.unwrap_once(batched)
        with private.outside_transforms():
            found.append((no_axis, plain.movedim(axis, 1).tolist(), private.unwrap_once(plain + 1)))
        return item.sum()

    torch.func.vmap(torch.func.grad(function), in_dims=1)(batch)
    assert found == [(None, batch.tolist(), None)]


def test_views_are_told_from_detached_aliases():
    from tilesparse.dgl import torch_private

    x = torch.ones(4)
    for is_view in (private.is_view, torch_private.is_view):
        assert [is_view(each) for each in (x, x.reshape(2, 2), x[1:].detach())] == [False, True, False]


@pytest.mark.parametrize("kind", ["forward", "forward_pre", "full_backward", "full_backward_pre"])
def test_every_kind_of_hook_on_a_module_is_seen(kind):
    from tilesparse.dgl.torch_private import has_hooks

    module = torch.nn.Identity()
    with getattr(module, f"register_{kind}_hook")(lambda *_: None):
        assert has_hooks(module)
    assert not has_hooks(module)


def test_autograds_zeros_without_memory_are_told_from_real_ones():
    x = torch.ones(2, requires_grad=True)
    [symbolic] = torch.autograd.grad(x.sgn().sum(), x)
    assert (private.is_symbolic_zero(symbolic), symbolic.data_ptr()) == (True, 0)
    assert not private.is_symbolic_zero(torch.zeros_like(symbolic))


def test_writes_are_counted_through_views_and_reads_are_not():
    x = torch.ones(4)
    before = private.write_count(x)
    x.sum()
    assert private.write_count(x) == before
    x[2:].zero_()
    assert private.write_count(x) > before
    with torch.inference_mode():
        assert private.write_count(torch.ones(4)) is None


@pytest.mark.parametrize("is_compiled", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_an_assertion_raises_with_its_message(is_compiled):
    def function(x):
        private.assert_on_device((x > 0).all(), "x must be positive")
        return x + 1

    function = torch.compile(function, fullgraph=True, backend="aot_eager") if is_compiled else function
    assert function(torch.ones(2)).tolist() == [2, 2]
    with pytest.raises(RuntimeError, match="x must be positive"):
        function(torch.zeros(2))


@pytest.mark.slow
def test_the_compilers_frames_say_on_which_side_a_matrix_stood():
    A, X = ts.from_coo([0], [1], [1.0], shape=(2, 2)), torch.tensor([[1.0, 2], [3, 4]])
    left, right = torch.compile(lambda X: (A @ X, X @ A), fullgraph=True, backend="eager")(X)
    assert (left.tolist(), right.tolist()) == ([[3, 4], [0, 0]], [[0, 1], [0, 3]])
    assert private.matrix_side_in_dynamo() == "unknown"


def test_compiling_and_loading_import_the_modules_that_we_watch_for(fresh_python, tmp_path):
    torch.export.save(torch.export.export(torch.nn.ReLU(), (torch.ones(2),)), tmp_path / "relu.pt2")
    script = """
        import sys, torch
        print({module!r} in sys.modules)
        {step}
        print({module!r} in sys.modules)
    """
    steps = {
        torch_private_modules.COMPILER: "torch.compile(lambda x: x, backend='eager')",
        torch_private_modules.EXPORT_LOADER: f"torch.export.load({str(tmp_path / 'relu.pt2')!r})",
    }
    if torch.__version__ < "2.8":
        del steps[torch_private_modules.EXPORT_LOADER]
    for module, step in steps.items():
        assert fresh_python(script.format(module=module, step=step)).split() == ["False", "True"]


@pytest.mark.skipif(sys.platform != "linux", reason="PyTorch's threads are used on Linux alone")
def test_the_openmp_that_we_find_is_the_one_that_pytorch_uses():
    library = ctypes.CDLL(torch._C.__file__)
    assert borrowed_entry().parallel == ctypes.cast(library.GOMP_parallel, ctypes.c_void_p).value


def test_an_operator_that_makes_new_memory_is_told_from_one_that_does_not():
    aten = torch.ops.aten
    assert [*map(private.is_aliasing, (aten.add.Tensor, aten.add_.Tensor, aten.t.default))] == [False, True, True]
