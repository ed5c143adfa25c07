"""The sparse side of an operator: a structure, perhaps a plan of it, values, and which way round it stands."""

from typing import Any

import numpy as np

from tilesparse.backends.cpu.operands import gather, same_bits
from tilesparse.formats.cpu_tiles import Layout
from tilesparse.formats.csr import Array, Compressed
from tilesparse.frameworks import convert, framework_named, framework_of
from tilesparse.frameworks.adapter import Framework
from tilesparse.frameworks.handles import Handle, resolve_handle
from tilesparse.frameworks.primitive import OPERANDS, Traced
from tilesparse.ops.executor import forced_backend
from tilesparse.ops.live import Live, current, hold
from tilesparse.ops.per_entry import check_per_entry
from tilesparse.ops.planned import Planned
from tilesparse.ops.structure import Structure


class Constants:
    """What never changes in an operand, with its values kept in each order and type that a kernel has read."""

    def __init__(self, structure: Structure, planned: Planned | None, values: Any) -> None:
        self.structure, self.planned, self.values = structure, planned, values
        self.shape, self.nnz = structure.shape, structure.nnz
        self.value_type = None if values is None else framework_of(values).type_name(values)
        self.arranged: dict[Any, tuple[Any, Array]] = {}
        self.resident: dict[Any, Any] = {}  # see `resident.py`
        self.pattern: Constants | None = None
        self.snapshot: Constants | None = None  # see `Operand.holding_snapshot`
        self.value_tensor: Any = None  # see `make_tensors`

    def operand(self, flipped: bool) -> "Operand":
        return Operand(self, Handle(self), flipped, None)

    def plan_options(self) -> str:
        """In JSON, or "" without a plan."""
        return "" if self.planned is None else self.planned.options_json

    def traced(self, operand: "Operand", *, is_exported: bool) -> Traced:
        """A compiled graph refers to the matrix in this process. An exported one carries its indices."""
        if is_exported:
            indices = operand.exported().structure.index_tensor
            return Traced("indices", indices, operand.flipped, operand.shape, operand.nnz, self.plan_options())
        return Traced("matrix", operand.handle.array, operand.flipped, operand.shape, operand.nnz)  # type: ignore[union-attr]

    def make_tensors(self) -> None:
        """What an exported program carries. They are kept, so that it carries them once however often it uses them."""
        torch = framework_named("torch")
        if self.structure.index_tensor is None:
            self.structure.index_tensor = torch.from_numpy(np.stack(self.structure.coordinates(False)))
        if self.value_tensor is None and self.values is not None:
            self.value_tensor = torch.copy(convert(self.values, torch))


class Operand:
    """Its values are `live`, or else the constants', or else ones.

    Operators take the live values of the moment as an argument beside the operand, with None for the constants'.
    A forced `backend` travels with it, so that the backward pass has it too, on any thread and at any time.
    """

    def __init__(
        self, constants: Constants, handle: Handle | None, flipped: bool, live: Live | None, backend: str | None = None
    ) -> None:
        self.constants, self.handle, self.flipped, self.live, self.backend = constants, handle, flipped, live, backend
        rows, cols = constants.shape
        self.shape = (cols, rows) if flipped else (rows, cols)
        self.nnz = constants.nnz

    @staticmethod
    def of(structure: Structure, values: Any, flipped: bool = False) -> "Operand":
        """An unplanned operand that owns `values`, or refers to them if they are live."""
        if isinstance(values, Live):
            return Constants(structure, None, None).operand(flipped).with_live(values)
        return Constants(structure, None, values).operand(flipped)

    @property
    def is_pattern(self) -> bool:
        return self.live is None and self.constants.value_type is None

    @property
    def source(self) -> Any:
        """The values as they are held: live, an array, or None for a pattern."""
        return self.constants.values if self.live is None else self.live

    @property
    def values(self) -> Any:
        """The values of the moment, in entry order. None for a pattern."""
        return current(self.source)

    def portable_source(self) -> Any:
        """`source` for a pickle. PyTorch moves a tensor that it sends, and our views of it would dangle."""
        source = self.source
        return source if source is None or isinstance(source, Live) else framework_of(source).copy(source)

    def value_type(self, live_values: Any) -> str | None:
        """The name of the values' type, given the live ones or None. A pattern has none."""
        return self.constants.value_type if live_values is None else framework_of(live_values).type_name(live_values)

    def transposed(self) -> "Operand":
        return Operand(self.constants, self.handle, not self.flipped, self.live, self.backend)

    def traced(self, *, is_exported: bool) -> Traced:
        return self.constants.traced(self, is_exported=is_exported)

    def values_for(self, framework: Framework, live_values: Any) -> Any:
        """What an operator takes as values. An exported program carries the constants as it would live ones."""
        if live_values is not None or self.constants.value_type is None or not framework.is_exporting():
            return live_values
        return self.exported().value_tensor

    def exported(self) -> Constants:
        """The constants, with their tensors made."""
        from tilesparse.frameworks.torch.constants import prepare_for_export  # It needs the compiler.

        prepare_for_export(self.handle.number)  # type: ignore[union-attr]
        return self.constants

    def holding_snapshot(self, values: Array) -> "Operand":
        """With these values as constants, for a kernel's use at once. While they stay the same, so does their order.

        Comparing them with the last ones takes a fraction of the time that arranging them does.
        """
        constants, last = self.constants, self.constants.snapshot
        if last is None or not same_bits(last.values, values):
            last = constants.snapshot = Constants(constants.structure, constants.planned, values.copy())
        return Operand(last, None, self.flipped, None, self.backend)

    def pattern(self) -> "Operand":
        """Without values, for a kernel's use at once. What it arranges is kept."""
        constants = self.constants
        if constants.values is not None:
            constants.pattern = constants.pattern or Constants(constants.structure, constants.planned, None)
            constants = constants.pattern
        return Operand(constants, None, self.flipped, None, self.backend)

    def through(self, backend: str) -> "Operand":
        return Operand(self.constants, self.handle, self.flipped, self.live, backend)

    def with_live(self, live: Live | None) -> "Operand":
        return Operand(self.constants, self.handle, self.flipped, live)

    def with_values(self, values: Any) -> "Operand":
        if isinstance(values, Live) or (values is None and self.constants.value_type is None):
            return self.with_live(values)
        if values is not None and framework_of(values).is_live(values):
            return self.with_live(hold(values, "values"))
        return Constants(self.constants.structure, self.constants.planned, values).operand(self.flipped)

    def with_plan(self, planned: Planned | None) -> "Operand":
        constants = Constants(self.constants.structure, planned, self.constants.values)
        return constants.operand(self.flipped).with_live(self.live)

    def compressed(self) -> Compressed:
        return self.constants.structure.compressed(self.flipped)

    def coordinates(self) -> tuple[Array, Array]:
        return self.constants.structure.coordinates(self.flipped)

    def arrange(self, values: Any, dtype: np.dtype[Any], *, imaginary: bool = False) -> tuple[Layout, Array]:
        """The layout, and in its order one part of `values`. None stands for the constants', if there are any."""
        key = (self.flipped, dtype, imaginary)
        if values is None and (known := self.constants.arranged.get(key)):
            return known
        layout, positions = (self.constants.planned or self.constants.structure).layout(self.flipped)
        arranged = self.by_position(values, dtype, imaginary=imaginary)
        arranged = gather(arranged, positions) if len(arranged) else arranged
        if values is None:
            self.constants.arranged[key] = layout, arranged
        return layout, arranged

    def by_position(self, values: Any, dtype: np.dtype[Any], *, imaginary: bool = False) -> Array:
        """The same in the order of the compressed rows. A pattern gives an empty array."""
        source = self.constants.values if values is None else values
        if source is None:
            return np.empty(0, dtype)
        numbers = framework_of(source).to_numpy(source)
        check_per_entry(numbers, "values", self.nnz)  # A tensor may be resized before its backward pass.
        part = np.ascontiguousarray(numbers.imag if imaginary else numbers.real, dtype)
        return gather(part, self.compressed().entry_ids)

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the plan, which `Plan` pickles in its own way."""
        return Operand.of, (self.constants.structure, self.portable_source(), self.flipped)


OPERANDS["matrix"] = lambda traced: Operand(
    resolve_handle(int(traced.array)), None, traced.flipped, None, forced_backend()
)
