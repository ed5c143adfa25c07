"""Where a matrix comes from: a file, a saved plan or a generator."""

import errno
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.api.plan.plan import Plan, load_plan
from tilesparse.datasets import generate
from tilesparse.datasets.catalog import check_name
from tilesparse.io import load
from tilesparse.runtime.progress import step
from tilesparse.storage.container import is_container


class Reading(TypedDict, total=False):
    """The options of `load` that were given."""

    format: str
    columns: Sequence[int | str]
    header: bool
    bipartite: bool
    one_based: bool
    symmetric: bool
    relabel: bool


NO_READING = Reading()


def flag_for(name: str, value: object) -> str:
    """An option of `load` as one argument of a command."""
    name = name.replace("_", "-")
    if isinstance(value, bool):
        return f"--{name}" if value else f"--no-{name}"
    return f"--{name}={','.join(map(str, value)) if isinstance(value, list | tuple) else value}"


@dataclass(frozen=True)
class Source:
    """A MATRIX argument, and how to read it."""

    text: str
    reading: Reading = field(default_factory=NO_READING.copy, hash=False)

    @property
    def path(self) -> Path | None:
        """The file or folder, unless the matrix is generated."""
        return None if self.text.startswith("gen:") else Path(self.text)

    @property
    def name(self) -> str:
        """A short name for a table."""
        return self.text if self.path is None else self.path.name or self.text

    @property
    def is_plan(self) -> bool:
        return self.path is not None and self.path.is_file() and is_container(self.path)

    def check(self) -> None:
        """Raise what can be known without reading the matrix."""
        if self.path is None:
            check_name(self.generator()[0])
        elif not (self.text and self.path.exists()):  # Path takes "" for the current folder.
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), self.text)
        if self.reading and (self.path is None or self.is_plan):
            kind = "a saved plan" if self.is_plan else "generated"
            raise ValueError(
                f"--{next(iter(self.reading)).replace('_', '-')} is for matrix files, and {self.text} is {kind}"
            )

    def open(self) -> SparseMatrix | Plan:
        """Generate or read it. A saved plan stays a plan."""
        self.check()
        if self.path is None:
            name, scale = self.generator()
            with step(f"Generating {self.text}"):
                return generate(name, scale=scale)
        if self.is_plan:
            with step(f"Reading {self.name}"):
                return load_plan(self.path)
        return load(self.path, **self.reading)

    def matrix(self) -> SparseMatrix:
        """Generate or read it. Of a saved plan, only the matrix is kept."""
        opened = self.open()
        return opened.matrix if isinstance(opened, Plan) else opened

    def generator(self) -> tuple[str, float]:
        """The name and the scale in `gen:NAME@SCALE`."""
        name, at, scale = self.text.removeprefix("gen:").partition("@")
        try:
            return name, float(scale) if at else 1.0
        except ValueError:
            raise ValueError(f"{self.text}: expected a number after @, as in gen:{name}@0.1") from None
