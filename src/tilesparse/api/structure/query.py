"""A matrix at the site where operators on its structure run: the ids that they are given, and what they return."""

import operator
from typing import Any

import numpy as np

from tilesparse.api.checks.arguments import integers
from tilesparse.api.matrix.construct import asmatrix
from tilesparse.api.matrix.labels import NO_LABELS, Labels
from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.api.matrix.values import for_recipe, taken
from tilesparse.formats.csr import Compressed
from tilesparse.frameworks import framework_of
from tilesparse.ops.live import derive
from tilesparse.ops.operand import Operand
from tilesparse.ops.sites import HOST
from tilesparse.ops.structure import Given, Structure
from tilesparse.runtime.limits import check_fits

_OUTSIDE = "which is out of range: ids start at 0 and the matrix has"


class Indexed:
    def __init__(self, A: Any) -> None:
        self.matrix = matrix = asmatrix(A)
        self.site, self.flipped, (self.rows, self.cols) = matrix._home.site(), matrix._operand.flipped, matrix.shape
        self.forms, self.vectors = matrix._operand.constants.structure.at(self.site), self.site.vectors

    def compressed(self) -> Compressed:
        return self.forms.compressed(self.flipped)

    def ids(self, given: Any, name: str, axis: str, *, distinct: bool = False) -> Any:
        """Ids of "rows", "columns" or "entries", as int64 at the site. They may be one integer or a slice too."""
        bound = {"rows": self.rows, "columns": self.cols, "entries": self.matrix.nnz}[axis]
        if isinstance(given, slice):
            first, end, step = given.indices(bound)
            count = len(range(first, end, step))
            check_fits(24 * count, f"{name}, with {count:,} ids,")
            return self.vectors.arange(count) * (step if count > 1 else 1) + first if count else self.vectors.zeros(0)
        if is_scalar(given):
            if not 0 <= (number := operator.index(given)) < bound:
                raise IndexError(f"{name} is {number}, {_OUTSIDE} {bound:,} {axis}")
            given = [number]
        elif isinstance(given, float):
            raise TypeError(f"{name} must be an integer or hold integers, got {given!r}")
        # An unsigned id that is too large for int64 becomes negative.
        given, framework = integers(given, name), framework_of(given)
        if self.site is HOST and framework.device_of(given) == "cpu":
            ids = framework.to_numpy(given).astype(np.int64)  # A copy is of one kind, for which kernels compile once.
        else:
            ids = self.vectors.wide(self.local(given, name)) if given.shape[0] else self.vectors.zeros(0)
        if (at := self.site.run("lookup.first_fault", ids, bound, distinct)) is None:
            return ids
        if 0 <= (number := framework.to_numpy(given)[at]) < bound:
            raise ValueError(f"{name} must not repeat an id, but {name}[{at}] is {number} again")
        raise IndexError(f"{name}[{at}] is {number}, {_OUTSIDE} {bound:,} {axis}")

    def local(self, array: Any, name: str) -> Any:
        """An argument at the site. It may come from the host, but never goes back there unasked."""
        device = framework_of(array).device_of(array)
        if device not in ("cpu", self.matrix._home.device):
            raise ValueError(
                f"{name} must be on the host or on {self.matrix._home.device}, as the matrix is, got {device}"
            )
        return self.site.fetch(array)

    def answer(self, ids: Any, bound: int = 0) -> Any:
        """Ids up to `bound` that nothing else refers to, as the caller gets them."""
        return self.matrix._home.indices(ids, bound, is_fresh=True)

    def part(self, shape: tuple[int, int], given: Given, entry_ids: Any, *, labels: Labels = NO_LABELS) -> SparseMatrix:
        """A matrix of some of these entries, with their values."""
        values = self.matrix._operand.source
        if values is not None:
            values = derive(taken, values, for_recipe(entry_ids, values))
        return self.made(shape, given, values, labels)

    def made(self, shape: tuple[int, int], given: Given, values: Any, labels: Labels = NO_LABELS) -> SparseMatrix:
        """A matrix of arrays that nothing else can write to, which answers as this one does."""
        return SparseMatrix(Operand.of(Structure(shape, given, self.site), values), self.matrix._home, labels)


def is_scalar(given: Any) -> bool:
    """Whether this is one integer, of Python or of a framework."""
    if hasattr(given, "ndim"):
        return not given.ndim and framework_of(given).type_name(given).startswith(("int", "uint"))
    return isinstance(given, int) and not isinstance(given, bool)
