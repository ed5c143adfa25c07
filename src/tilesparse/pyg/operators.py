"""PyTorch operators with Python kernels, which let TorchScript call the extensions' functions."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import torch

from tilesparse.frameworks.torch.private import refuse_fake_tensors, script_as
from tilesparse.frameworks.untraced import untraced

F = TypeVar("F", bound=Callable[..., object])


class _Operator(NamedTuple):
    schema: str  # without the namespace
    kernel: Callable[..., object]


_OURS = torch.library.Library("tilesparse", "FRAGMENT")  # type: ignore[no-untyped-call]
_BY_NAMESPACE: dict[str, list[_Operator]] = {}
_PUBLISHED: list[torch.library.Library] = []  # A library's operators go when it does.


def operator(schema: str) -> Callable[[F], F]:
    """Turn a function into the operator of an extension, given its schema, such as "pyg::knn(Tensor x) -> Tensor".

    Python calls the function as it is, and TorchScript calls it as `torch.ops.tilesparse.pyg_knn`, since the real
    extension may own the name. `publish` adds `torch.ops.pyg.knn`. Autograd sees through both to what the function
    calls. PyTorch leaves out trailing arguments that equal the schema's defaults, so the function needs the same ones.
    """
    namespace, _, signature = schema.partition("::")

    def define(kernel: F) -> F:
        _BY_NAMESPACE.setdefault(namespace, []).append(_Operator(signature, kernel))
        script_as(kernel, "tilesparse::" + _define(_OURS, f"{namespace}_{signature}", kernel))
        return kernel

    return define


def publish(namespaces: Sequence[str]) -> None:
    """Define the operators of these namespaces under their own names too, each once and for the life of the process."""
    for namespace in namespaces:
        library = torch.library.Library(namespace, "FRAGMENT")  # type: ignore[no-untyped-call]
        _PUBLISHED.append(library)
        for schema, kernel in _BY_NAMESPACE.pop(namespace, []):
            _define(library, schema, _outside_graphs(kernel))


def _define(library: torch.library.Library, schema: str, kernel: Callable[..., object]) -> str:
    """Conservative analysis stops TorchScript from dropping a call that only writes to an argument, or is random."""
    name: str = library.define(schema, alias_analysis="CONSERVATIVE")  # type: ignore[no-untyped-call]
    library.impl(name, kernel, "CompositeImplicitAutograd")  # type: ignore[no-untyped-call]
    return name


def _outside_graphs(kernel: Callable[..., object]) -> Callable[..., object]:
    """The kernel reads its indices, so `torch.compile` must end its graph at the operator."""
    plain = untraced(kernel)

    def call(*args: object, **kwargs: object) -> object:
        refuse_fake_tensors(args, kernel)
        return plain(*args, **kwargs)

    return call
