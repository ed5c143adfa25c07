"""The sparse side of an operator: a structure, perhaps a plan of it, values, and whether it is transposed."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import cast

import numpy as np

from tilesparse.backends.cpu.operands import same_bits
from tilesparse.backends.cpu.products.prepared import CpuMatrix
from tilesparse.formats.csr import Array, Compressed
from tilesparse.formats.row_schedule import OrderedRows
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import convert, framework_named, framework_of
from tilesparse.frameworks.adapter import Framework
from tilesparse.frameworks.autodiff import OPERAND_KINDS, Traced
from tilesparse.frameworks.handles import Handle, resolve_handle
from tilesparse.ops.device_cache import DeviceCache
from tilesparse.ops.executor import HOST, Executor, Rows, forced_backend
from tilesparse.ops.live import Live, Values, current, hold
from tilesparse.ops.planned import Planned
from tilesparse.ops.structure import Structure
from tilesparse.planning.ordering.whole_rows import rows_in_order
from tilesparse.runtime.host import describe_host

_CACHED_BYTES = describe_host().l3_bytes


class Constants:
    """What never changes in an operand, with its values cached in each order and type that a kernel has read."""

    def __init__(self, structure: Structure, planned: Planned | None, values: Tensor | None) -> None:
        self.structure, self.planned, self.values = structure, planned, values
        self.shape, self.nnz = structure.shape, structure.nnz
        self.value_type = None if values is None else framework_of(values).type_name(values)
        self.may_be_scalings = planned is not None and values is not None  # see `prepared.prepare_constants`
        self.on_cpu: dict[Hashable, tuple[CpuMatrix, Array]] = {}  # see `prepared.prepare_on_cpu`
        self.products: dict[Hashable, Callable[[Array], Array]] = {}  # see `fast_path`
        self.device_products: dict[Hashable, Callable[[Tensor], Tensor]] = {}  # see `prepared.known_product`
        # For `reuse`, by whether it is transposed: the sum of its operands' widths, and what any search has found.
        self.columns_seen = {False: 0, True: 0}
        self.reordered: dict[bool, CpuMatrix | None] = {}
        self.cache = DeviceCache()  # the values on any other back end
        self.pattern: Constants | None = None
        self.snapshot: Constants | None = None  # see `Operand.with_snapshot`
        self.value_tensor: Tensor | None = None  # see `make_tensors`

    def operand(self, transposed: bool) -> "Operand":
        return Operand(self, Handle(self), transposed, None)

    def plan_options(self) -> str:
        """In JSON, or "" without a plan."""
        return "" if self.planned is None else self.planned.options_json

    def traced(self, operand: "Operand", *, is_exported: bool) -> Traced:
        """A compiled graph refers to the matrix in this process. An exported one carries its indices."""
        if is_exported:
            indices = operand.exported().structure.index_tensor
            return Traced("indices", indices, operand.is_transposed, operand.shape, operand.nnz, self.plan_options())
        assert operand.handle is not None
        return Traced("matrix", operand.handle.array, operand.is_transposed, operand.shape, operand.nnz)

    def make_tensors(self) -> None:
        """What an exported program carries. They are cached, so it carries them once, however often it uses them."""
        torch = framework_named("torch")
        if self.structure.index_tensor is None:
            self.structure.index_tensor = torch.from_numpy(np.stack(self.structure.coordinates(False)))
        if self.value_tensor is None and self.values is not None:
            self.value_tensor = torch.copy(convert(self.values, torch))


class Operand:
    """Its values are `live`, or else the constants', or else ones.

    Operators take the current live values as an argument beside the operand, with None for the constants'. A forced
    `backend` travels with it, so that the backward pass has it too, on any thread and at any time. An operand without
    a `handle` cannot enter a compiled graph, and is for kernels to use at once.
    """

    def __init__(
        self,
        constants: Constants,
        handle: Handle | None,
        transposed: bool,
        live: Live | None,
        backend: str | None = None,
    ) -> None:
        self.constants, self.handle, self.live, self.backend = constants, handle, live, backend
        rows, cols = constants.shape
        self.is_transposed, self.shape = transposed, (cols, rows) if transposed else (rows, cols)
        self.nnz = constants.nnz

    @staticmethod
    def of(structure: Structure, values: Values | None, transposed: bool = False) -> "Operand":
        """An unplanned operand that owns `values`, or refers to them if they are live."""
        if isinstance(values, Live):
            return Constants(structure, None, None).operand(transposed).with_live(values)
        return Constants(structure, None, values).operand(transposed)

    @property
    def structure(self) -> Structure:
        return self.constants.structure

    @property
    def is_pattern(self) -> bool:
        return self.live is None and self.constants.value_type is None

    @property
    def source(self) -> Values | None:
        """The values as they are held: live, an array, or None for a pattern."""
        return self.constants.values if self.live is None else self.live

    @property
    def values(self) -> Tensor | None:
        """The current values, in entry order. None for a pattern."""
        return current(self.source)

    def picklable_source(self) -> Values | None:
        """A copy of `source`. PyTorch moves a tensor that it sends to a process, and our views of it would dangle."""
        source = self.source
        return source if source is None or isinstance(source, Live) else framework_of(source).copy(source)

    def value_type(self, live_values: Tensor | None) -> str | None:
        """The name of the values' type, given the live ones or None. A pattern has none."""
        return self.constants.value_type if live_values is None else framework_of(live_values).type_name(live_values)

    def transposed(self) -> "Operand":
        return Operand(self.constants, self.handle, not self.is_transposed, self.live, self.backend)

    def traced(self, *, is_exported: bool) -> Traced:
        return self.constants.traced(self, is_exported=is_exported)

    def values_for(self, framework: Framework, live_values: Tensor | None) -> Tensor | None:
        """What an operator takes as values. An exported program carries the constants as it would live ones."""
        if live_values is not None or self.constants.value_type is None or not framework.is_exporting():
            return live_values
        return self.exported().value_tensor

    def exported(self) -> Constants:
        """The constants, with their tensors made."""
        from tilesparse.frameworks.torch.constants import prepare_for_export  # It needs the compiler.

        assert self.handle is not None
        prepare_for_export(self.handle.number)
        return self.constants

    def with_snapshot(self, values: Array) -> "Operand":
        """With a copy of these values as constants. While they stay the same, they are not arranged again.

        Comparing them with the last ones takes a fraction of the time that arranging them does.
        """
        constants, last = self.constants, self.constants.snapshot
        if last is None or not same_bits(np.asarray(last.values), values):
            last = Constants(constants.structure, constants.planned, values.copy())
            last.may_be_scalings = False  # Live values give the same bits whether or not they record a gradient.
            constants.snapshot = last
        return Operand(last, None, self.is_transposed, None, self.backend)

    def pattern(self) -> "Operand":
        """Without values."""
        constants = self.constants
        if constants.values is not None:
            constants.pattern = constants.pattern or Constants(constants.structure, constants.planned, None)
            constants = constants.pattern
        return Operand(constants, None, self.is_transposed, None, self.backend)

    def with_forced_backend(self, framework: Framework) -> "Operand":
        """With any back end that is forced now. A compiled graph asks again each time it runs."""
        backend = None if framework.is_tracing() else forced_backend()
        return self if backend is None else Operand(self.constants, self.handle, self.is_transposed, self.live, backend)

    def with_live(self, live: Live | None) -> "Operand":
        return Operand(self.constants, self.handle, self.is_transposed, live)

    def with_values(self, values: Values | None) -> "Operand":
        if isinstance(values, Live) or (values is None and self.constants.value_type is None):
            return self.with_live(values)
        if values is not None and framework_of(values).is_live(values):
            return self.with_live(hold(values, "values"))
        return Constants(self.structure, self.constants.planned, values).operand(self.is_transposed)

    def with_plan(self, planned: Planned | None) -> "Operand":
        constants = Constants(self.structure, planned, self.constants.values)
        return constants.operand(self.is_transposed).with_live(self.live)

    def compressed(self) -> Compressed:
        return self.structure.compressed(self.is_transposed)

    def compressed_for(self, on: Executor) -> Compressed:
        """On the device if the indices are there and its kernels can be prepared there, and otherwise on the host."""
        if on.backend == "triton" and self.structure.cache.has(on.portable, "indices"):
            return self.structure.indices(on.portable).compressed(self.is_transposed)
        return self.compressed()

    def coordinates(self) -> tuple[Array, Array]:
        return self.structure.coordinates(self.is_transposed)

    def unsorted_rows(self) -> Array | None:
        """Each entry's row, if the entries were not given by row. Using it saves sorting them."""
        given = self.structure.indices(HOST).given
        if not isinstance(given, Compressed):
            return cast(Array, given[self.is_transposed])
        return given.csr.indices if self.is_transposed and given.entry_ids is None else None

    def rows(self, *gathered: Tensor | None) -> Rows:
        """The argument for a message-passing kernel, which will read the `gathered` arrays by column."""
        return Rows(partial(self._schedule, sum(array.nbytes for array in gathered if array is not None)))

    def _schedule(self, gathered_bytes: int, on: Executor) -> object:
        """A plan's order keeps the gathered rows in cache but scatters all other access, so it must be worth that."""
        planned, order, cache = self.constants.planned, None, self.structure.cache
        if planned and gathered_bytes and on.backend != "portable":
            fits_cache = on is HOST and gathered_bytes <= _CACHED_BYTES and planned.options.reorder is not True
            if not fits_cache and (analysis := planned.analysis(self.is_transposed, on)).reordered:
                order, cache = analysis.program.order, planned.cache

        def make() -> object:
            if order is None:
                return on.messages.row_schedule(OrderedRows(*self.compressed_for(on), None))
            return on.messages.row_schedule(rows_in_order(*self.compressed(), order))

        return cache.get(on, ("schedule", self.is_transposed), make)

    def __reduce__(self) -> tuple[object, ...]:
        """Without the plan, which `Plan` pickles in its own way."""
        return Operand.of, (self.structure, self.picklable_source(), self.is_transposed)


OPERAND_KINDS["matrix"] = lambda traced: Operand(
    resolve_handle(int(traced.array)), None, traced.is_transposed, None, forced_backend()
)
