"""Where a matrix comes from: a file, a saved plan or a generator."""

import errno
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypedDict

from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.api.plan.plan import Plan, load_plan
from tilesparse.datasets import generate, planted_communities
from tilesparse.datasets.catalog import STAND_INS, check_name
from tilesparse.formats.csr import Array
from tilesparse.io import load
from tilesparse.runtime.progress import step
from tilesparse.storage.container import is_container

SUITES = {
    "large": ("gen:reddit", "gen:products", "gen:arxiv", "gen:mycielskian15"),
    "controls": ("gen:uniform", "gen:stencil"),
}
_GRID_ENTRIES = {"stencil": 13.5e6, "fem": 8.2e6}  # at scale 1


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

    @property
    def flags(self) -> list[str]:
        """The reading options, as the command line spells them."""
        return [flag_for(name, value) for name, value in self.reading.items()]

    def check(self) -> None:
        """Raise what can be known without reading the matrix."""
        if self.path is None:
            check_name(self._generator()[0])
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
            name, scale = self._generator()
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

    def planted_communities(self) -> Array | None:
        """Each node's community, if a generator planted any."""
        if self.path is not None or self._generator()[0] not in STAND_INS:
            return None
        name, scale = self._generator()
        return planted_communities(name, scale=scale)

    def _generator(self) -> tuple[str, float]:
        name, at, scale = self.text.removeprefix("gen:").partition("@")
        try:
            return name, float(scale) if at else 1.0
        except ValueError:
            raise ValueError(f"{self.text}: expected a number after @, as in gen:{name}@0.1") from None


def grids(nnz: float) -> list[Source]:
    """A stencil and a matrix of finite elements, each of about so many entries."""
    return [Source(f"gen:{name}@{nnz / full:.2g}") for name, full in _GRID_ENTRIES.items()]


def gather_suites(sources: Sequence[Source], names: Sequence[str]) -> dict[str, list[Source]]:
    """Group matrices into suites: one for each folder and each of `names`, and one for all the others."""
    suites: dict[str, list[Source]] = {}
    for source in sources:
        folder = source.path
        if folder is None or not folder.is_dir() or any(folder.glob("*_csr_crow_indices.bin")):
            suites.setdefault("given", []).append(source)
            continue
        files = [file for file in sorted(folder.iterdir()) if file.name[0] != "." and file.suffix != ".md"]
        if not files:
            raise ValueError(f"the folder {folder} holds no matrices")
        suites[f"{folder}{os.sep}"] = [replace(source, text=str(file.absolute())) for file in files]
    for name in names:
        suites[name] = [Source(text) for text in SUITES[name]]
    for members in suites.values():
        for member in members:
            member.check()
    return suites
