"""The sparse side of an operator: a structure, perhaps a plan of it, values, and which way round it stands."""

from typing import Any

import numpy as np

from tilesparse.backends.cpu.operands import gather
from tilesparse.formats.csr import Array
from tilesparse.formats.layout import Layout
from tilesparse.frameworks import framework_of
from tilesparse.frameworks.handles import make_handle
from tilesparse.ops.planned import Planned
from tilesparse.ops.structure import Compressed, Structure


class Constants:
    """What never changes in an operand, with its values kept in each order and type that a kernel has read."""

    def __init__(self, structure: Structure, planned: Planned | None, values: Any) -> None:
        self.structure, self.planned, self.values = structure, planned, values
        self.arranged: dict[tuple[bool, np.dtype[Any], bool], tuple[Layout, Array]] = {}

    def operand(self, flipped: bool) -> "Operand":
        return Operand(self, make_handle(self), flipped, None)


class Operand:
    """Its values are `live`, an array read afresh by every product, or else the constants', or else ones."""

    def __init__(self, constants: Constants, handle: Array, flipped: bool, live: Any) -> None:
        self.constants, self.handle, self.flipped, self.live = constants, handle, flipped, live
        rows, cols = constants.structure.shape
        self.shape = (cols, rows) if flipped else (rows, cols)
        self.nnz = constants.structure.nnz

    @staticmethod
    def of(structure: Structure, values: Any, planned: Planned | None = None, flipped: bool = False) -> "Operand":
        """An operand that owns `values`, or refers to them if they are live."""
        if values is not None and framework_of(values).is_live(values):
            return Constants(structure, planned, None).operand(flipped).with_values(values)
        return Constants(structure, planned, values).operand(flipped)

    @property
    def values(self) -> Any:
        """In entry order. None for a pattern."""
        return self.constants.values if self.live is None else self.live

    def transposed(self) -> "Operand":
        return Operand(self.constants, self.handle, not self.flipped, self.live)

    def with_values(self, values: Any) -> "Operand":
        if values is not None and framework_of(values).is_live(values):
            return Operand(self.constants, self.handle, self.flipped, values)
        return Operand.of(self.constants.structure, values, self.constants.planned, self.flipped)

    def with_plan(self, planned: Planned | None) -> "Operand":
        constants = Constants(self.constants.structure, planned, self.constants.values)
        return Operand(constants, make_handle(constants), self.flipped, self.live)

    def compressed(self) -> Compressed:
        return self.constants.structure.compressed(self.flipped)

    def coordinates(self) -> tuple[Array, Array]:
        return self.constants.structure.coordinates(self.flipped)

    def arrange(self, values: Any, dtype: np.dtype[Any], *, imaginary: bool = False) -> tuple[Layout, Array]:
        """The layout, and in its order one part of `values`. None stands for the constants' values."""
        key = (self.flipped, dtype, imaginary)
        if values is None and key in self.constants.arranged:
            return self.constants.arranged[key]
        layout, positions = (self.constants.planned or self.constants.structure).layout(self.flipped)
        source = self.constants.values if values is None else values
        if source is None:
            arranged = np.ones(self.nnz, dtype)
        else:
            numbers = framework_of(source).to_numpy(source)
            part = np.ascontiguousarray(numbers.imag if imaginary else numbers.real, dtype)
            arranged = gather(gather(part, self.compressed().entry_ids), positions)
        if values is None:
            self.constants.arranged[key] = layout, arranged
        return layout, arranged
