"""The options of `load`, and their validation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Options:
    """The caller's options. None means to follow what the file declares."""

    format: str | None = None
    columns: Sequence[int | str] | None = None
    header: bool | None = None
    bipartite: bool | None = None
    one_based: bool | None = None
    symmetric: bool | None = None
    relabel: bool | None = False

    def __post_init__(self) -> None:
        for name, chosen in vars(self).items():
            if name not in ("format", "columns") and not isinstance(chosen, bool | np.bool_ | None):
                raise TypeError(f"{name} must be True or False, not {chosen!r}")
        if self.columns is not None and not (
            isinstance(self.columns, tuple | list)
            and len(self.columns) in (2, 3)
            and all(isinstance(at, str) or (isinstance(at, int | np.integer) and at >= 0) for at in self.columns)
        ):
            raise TypeError(f"columns must be two or three positions from 0, or names, not {self.columns!r}")
        if self.one_based and self.relabel:
            raise ValueError("one_based and relabel exclude each other: relabel numbers the nodes itself")
        if self.symmetric and self.bipartite:
            raise ValueError("symmetric and bipartite exclude each other: a bipartite matrix has no mirror")
