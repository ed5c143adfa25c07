"""A matrix whose structure is a PyTorch tensor that someone else owns: a module's buffer, or an exported constant.

The tensor is `(2, nnz)`, rows above columns. Its owner may replace or overwrite it at any time, and kernels trust their
indices. So each use looks up a private, checked copy, and makes another if the numbers have changed.
"""

import json
import weakref
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from tilesparse.api.matrix.construct import from_coo
from tilesparse.api.plan.options import check_options
from tilesparse.backends.cpu.operands import same_bits
from tilesparse.frameworks import framework_named
from tilesparse.frameworks.autodiff import OPERAND_KINDS, Traced
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.executor import forced_backend, planning_executor
from tilesparse.ops.operand import Operand
from tilesparse.ops.planned import Planned

if TYPE_CHECKING:
    from torch import Tensor, UntypedStorage


class MatrixKey(NamedTuple):
    """What the indices do not say: the matrix's shape, and the options of its plan in JSON, or "" for no plan."""

    shape: tuple[int, int]
    options: str


class CheckedIndices:
    """The operand, without values, that was made from some indices, and a copy of them to detect changes."""

    def __init__(self, key: MatrixKey, indices: "Tensor", operand: Operand) -> None:
        self.key, self.indices, self.operand = key, indices.clone(), operand

    def matches(self, key: MatrixKey, indices: "Tensor") -> bool:
        own = self.indices = self.indices.to(indices.device)
        if (key, indices.shape, indices.dtype) != (self.key, own.shape, own.dtype):
            return False
        return same_bits(own.numpy(), indices.numpy()) if indices.is_cpu else own.equal(indices)


# What each tensor's memory last held, kept for as long as that memory, with the tensor's `_stamp` at the time.
_BY_STORAGE: "weakref.WeakKeyDictionary[UntypedStorage, tuple[CheckedIndices, object]]" = weakref.WeakKeyDictionary()
# The latest of each key and size, so that a module keeps its plan when it is moved, copied or assigned a state.
_BY_KEY: weakref.WeakValueDictionary[tuple[MatrixKey, int], CheckedIndices] = weakref.WeakValueDictionary()


@untraced
def look_up(key: MatrixKey, indices: "Tensor") -> CheckedIndices:
    """The checked copy of the indices as they are now."""
    framework = framework_named("torch")
    with framework.outside_transforms():
        framework.accept(indices, "indices")
        if indices.ndim != 2 or indices.shape[0] != 2:
            raise ValueError(f"indices must have shape (2, entries), got {tuple(indices.shape)}")
        last, stamp = _BY_STORAGE.get(indices.untyped_storage(), (None, None))
        if last and stamp and (key, stamp) == (last.key, _stamp(indices)):
            return last
        for known in dict.fromkeys([last, _BY_KEY.get((key, indices.shape[1]))]):
            if known and known.matches(key, indices):
                return remember(known, indices)
        return remember(CheckedIndices(key, indices, _operand_of(key, indices)), indices)


def remember(checked: CheckedIndices, indices: "Tensor") -> CheckedIndices:
    """Note that the tensor holds what `checked` was made from."""
    _BY_STORAGE[indices.untyped_storage()] = checked, _stamp(indices)
    _BY_KEY[checked.key, indices.shape[1]] = checked
    return checked


def _stamp(indices: "Tensor") -> object:
    """A value that changes when PyTorch writes to a device tensor. It saves a comparison, which waits for the device.

    None on the host, where NumPy, `.data` and collectives can write to a tensor without PyTorch counting it.
    """
    if indices.is_cpu or indices.is_inference():
        return None
    from tilesparse.frameworks.torch.private import write_count  # It imports PyTorch.

    return write_count(indices), indices.data_ptr(), indices.shape, indices.stride(), indices.dtype


def _operand_of(key: MatrixKey, indices: "Tensor") -> Operand:
    matrix = from_coo(indices[0], indices[1], shape=key.shape)
    if not key.options:
        return matrix._operand
    options = check_options(*json.loads(key.options))
    model, on = planning_executor(framework_named("torch"), matrix._spec.device, options.tune)
    return matrix._operand.with_plan(Planned(matrix._operand.structure, options, model, on))


class _Deferred:
    """Stands for an operand's `Constants` while a compiler or a transform holds the indices, which it cannot read.

    A graph gets the tensor itself. Whatever needs more ends the graph, and looks the indices up.
    """

    values = value_type = None
    device_products = ()  # so that the fast path passes it by

    def __init__(self, key: MatrixKey, indices: "Tensor") -> None:
        self.key, self.indices = key, indices
        self.shape, self.nnz = key.shape, indices.shape[1]

    def traced(self, operand: Operand, *, is_exported: bool) -> Traced:
        return Traced("indices", self.indices, operand.is_transposed, operand.shape, self.nnz, self.key.options)

    @cached_property
    def _checked(self) -> CheckedIndices:
        return look_up(self.key, self.indices)

    def __getattr__(self, name: str) -> object:
        if name.startswith("_"):
            raise AttributeError(name)
        if framework_named("torch").is_exporting():  # The program would keep these entries, whatever its state.
            raise TypeError(
                "this call reads the entries of a module's matrix, and so cannot be exported; "
                "make its result beforehand, and hold that in the module"
            )
        return getattr(self._checked.operand.constants, name)


def deferred_operand(key: MatrixKey, indices: "Tensor") -> Operand:
    """An operand for a compiler or a transform to follow."""
    return Operand(_Deferred(key, indices), None, False, None)  # type: ignore[arg-type]


def _in_graph(traced: Traced) -> Operand:
    rows, cols = traced.shape[::-1] if traced.is_transposed else traced.shape
    operand = look_up(MatrixKey((rows, cols), traced.options), traced.array).operand
    return Operand(operand.constants, None, operand.is_transposed != traced.is_transposed, None, forced_backend())


OPERAND_KINDS["indices"] = _in_graph
