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
from tilesparse.frameworks.primitive import OPERANDS, Traced
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.executor import forced_backend, planning_place
from tilesparse.ops.operand import Operand
from tilesparse.ops.planned import Planned

if TYPE_CHECKING:
    from torch import Tensor, UntypedStorage


class Outline(NamedTuple):
    """What the indices do not say: the matrix's shape, and the options of its plan in JSON, or "" for no plan."""

    shape: tuple[int, int]
    options: str


class Checked:
    """The operand, without values, that was made from some indices, and a copy of those to know them by."""

    def __init__(self, outline: Outline, indices: "Tensor", operand: Operand) -> None:
        self.outline, self.indices, self.operand = outline, indices.clone(), operand

    def matches(self, outline: Outline, indices: "Tensor") -> bool:
        own = self.indices = self.indices.to(indices.device)
        if (outline, indices.shape, indices.dtype) != (self.outline, own.shape, own.dtype):
            return False
        return same_bits(own.numpy(), indices.numpy()) if indices.is_cpu else own.equal(indices)


# What each tensor's memory last held, kept for as long as that memory, with the tensor's `_stamp` at the time.
_BY_STORAGE: "weakref.WeakKeyDictionary[UntypedStorage, tuple[Checked, object]]" = weakref.WeakKeyDictionary()
# The latest of each outline and size, so that a module keeps its plan when it is moved, copied or assigned a state.
_BY_OUTLINE: weakref.WeakValueDictionary[tuple[Outline, int], Checked] = weakref.WeakValueDictionary()


@untraced
def look_up(outline: Outline, indices: "Tensor") -> Checked:
    """The checked copy of the indices as they are now."""
    framework = framework_named("torch")
    with framework.xp._C._DisableFuncTorch():
        indices = framework.accept(indices, "indices")
        if indices.ndim != 2 or indices.shape[0] != 2:
            raise ValueError(f"indices must have shape (2, entries), got {tuple(indices.shape)}")
        last, stamp = _BY_STORAGE.get(indices.untyped_storage(), (None, None))
        if last and stamp and (outline, stamp) == (last.outline, _stamp(indices)):
            return last
        for known in dict.fromkeys([last, _BY_OUTLINE.get((outline, indices.shape[1]))]):
            if known and known.matches(outline, indices):
                return remember(known, indices)
        return remember(Checked(outline, indices, _operand_of(outline, indices)), indices)


def remember(checked: Checked, indices: "Tensor") -> Checked:
    """Note that the tensor holds what `checked` was made from."""
    _BY_STORAGE[indices.untyped_storage()] = checked, _stamp(indices)
    _BY_OUTLINE[checked.outline, indices.shape[1]] = checked
    return checked


def _stamp(indices: "Tensor") -> object:
    """What stays the same until PyTorch writes to a tensor on a device, where a comparison would have to wait.

    On the host there is none, since NumPy, `.data` and collectives write without PyTorch's counting it.
    """
    if indices.is_cpu or indices.is_inference():
        return None
    return indices._version, indices.data_ptr(), indices.shape, indices.stride(), indices.dtype


def _operand_of(outline: Outline, indices: "Tensor") -> Operand:
    matrix = from_coo(indices[0], indices[1], shape=outline.shape)
    if not outline.options:
        return matrix._operand
    options = check_options(*json.loads(outline.options))
    model, place = planning_place(framework_named("torch"), matrix._home.device, options.tune)
    return matrix._operand.with_plan(Planned(matrix._operand.constants.structure, options, model, place))


class _Deferred:
    """Stands for an operand's `Constants` while a compiler or a transform holds the indices, which it cannot read.

    A graph gets the tensor itself. Whatever needs more ends the graph, and looks the indices up.
    """

    values = value_type = None

    def __init__(self, outline: Outline, indices: "Tensor") -> None:
        self.outline, self.indices = outline, indices
        self.shape, self.nnz = outline.shape, indices.shape[1]

    def traced(self, operand: Operand, *, is_exported: bool) -> Traced:
        return Traced("indices", self.indices, operand.flipped, operand.shape, self.nnz, self.outline.options)

    @cached_property
    def _checked(self) -> Checked:
        return look_up(self.outline, self.indices)

    def __getattr__(self, name: str) -> object:
        if name.startswith("_"):
            raise AttributeError(name)
        if framework_named("torch").is_exporting():  # The program would keep these entries, whatever its state.
            raise TypeError(
                "this call reads the entries of a module's matrix, and so cannot be exported; "
                "make its result beforehand, and hold that in the module"
            )
        return getattr(self._checked.operand.constants, name)


def deferred_operand(outline: Outline, indices: "Tensor") -> Operand:
    """An operand for a compiler or a transform to follow."""
    return Operand(_Deferred(outline, indices), None, False, None)  # type: ignore[arg-type]


def _in_graph(traced: Traced) -> Operand:
    rows, cols = traced.shape[::-1] if traced.flipped else traced.shape
    operand = look_up(Outline((rows, cols), traced.options), traced.array).operand
    return Operand(operand.constants, None, operand.flipped != traced.flipped, None, forced_backend())


OPERANDS["indices"] = _in_graph
