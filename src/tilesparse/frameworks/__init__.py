"""Array frameworks behind one adapter. A framework's adapter is imported when it is first needed."""

import functools
import sys
from typing import Any, Literal, get_args

import numpy as np

from tilesparse.formats.csr import Array
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import torch as torch_package
from tilesparse.frameworks.adapter import Framework
from tilesparse.frameworks.numpy import adapter as numpy_adapter

FrameworkName = Literal["numpy", "torch", "mindspore"]
NAMES = get_args(FrameworkName)
NUMPY: Framework = numpy_adapter


def framework_of(array: object) -> Framework:
    """The adapter for an array. Lists, and whatever else NumPy can read, count as NumPy's."""
    if isinstance(array, np.ndarray):
        return NUMPY
    if hasattr(type(array), "__torch_dispatch__"):
        return framework_named("torch")
    if hasattr(type(array), "asnumpy") and isinstance(array, getattr(sys.modules.get("mindspore"), "Tensor", ())):
        return framework_named("mindspore")
    return NUMPY


def is_sparse(x: Any) -> bool:
    """Whether an operand is a sparse matrix, of ours or of another library. Every `@` asks, so it loads no adapter."""
    if isinstance(x, np.ndarray):
        return False
    if hasattr(type(x), "__torch_dispatch__"):
        return x.layout != sys.modules["torch"].strided and not x.is_nested
    return hasattr(x, "nnz") or (hasattr(x, "indices") and framework_of(x) is NUMPY)


def is_scipy_sparse(x: object) -> bool:
    """`scipy.sparse.issparse`, without importing SciPy, which takes longer than many whole programs."""
    issparse = getattr(sys.modules.get("scipy.sparse"), "issparse", None)
    return issparse is not None and bool(issparse(x))


def framework_named(name: str) -> Framework:
    """The adapter with one of `NAMES`."""
    if name == "numpy":
        return NUMPY
    if name == "mindspore":
        return _load_mindspore()
    # An import statement takes a microsecond, so it is skipped once the adapter is loaded. Under `torch.compile` it
    # always runs, so that every trace takes the same path.
    torch = sys.modules.get("torch")
    if torch is not None and not torch.compiler.is_dynamo_compiling() and hasattr(torch_package, "adapter"):
        return torch_package.adapter
    import tilesparse.frameworks.torch.adapter as torch_adapter

    return torch_adapter


@functools.cache
def _load_mindspore() -> Framework:
    from tilesparse.frameworks.mindspore import adapter, compiler, private

    private.defer_matmul_to_our_types()
    compiler.refuse_when_parsed(framework_of, framework_named)
    return adapter


def convert(array: Tensor, target: Framework, device: str | None = None) -> Tensor:
    """The array in another framework, and on `device` if that is given. It may share memory with the original.

    NumPy gets bfloat16 as float32.
    """
    source = framework_of(array)
    if source is not target:
        element, array = source.type_name(array), target.from_numpy(source.to_numpy(array))
        if target is not NUMPY:
            array = target.cast(array, element)
    return array if device is None else target.move(array, device)


def convert_like(array: Tensor, model: Tensor) -> Tensor:
    """The array in the framework and on the device of `model`."""
    target = framework_of(model)
    return convert(array, target, target.device_of(model))


def upload(framework: Framework, device: str, array: Array) -> Tensor:
    """A NumPy array as a tensor on a device. It may share the array's memory, so neither may be written to."""
    return framework.move(framework.from_numpy(array), device)
