"""A suite is a named list of matrices, whose ratios are averaged together."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from tilesparse.cli.common.sources import Source
from tilesparse.runtime.progress import step

Case = TypeVar("Case")
Suites = dict[str, list[Source]]

# Long rows, short rows and shared columns, in well under a minute.
QUICK = {"quick": [Source("gen:reddit@0.03"), Source("gen:arxiv@0.25"), Source("gen:mycielskian12")]}
QUICK_GRIDS = {"quick": [Source("gen:stencil@0.25"), Source("gen:fem@0.25")]}  # for SpMV and SpGEMM


def gather_suites(sources: Sequence[Source]) -> Suites:
    """One suite for each folder of matrices, and one for all the other sources."""
    suites: Suites = {}
    for source in sources:
        folder = source.path
        if folder is None or not folder.is_dir() or any(folder.glob("*_csr_crow_indices.bin")):
            suites.setdefault("given", []).append(source)
            continue
        files = [file for file in sorted(folder.iterdir()) if file.name[0] != "." and file.suffix != ".md"]
        if not files:
            raise ValueError(f"the folder {folder} holds no matrices")
        suites[f"{folder}{os.sep}"] = [replace(source, text=str(file.absolute())) for file in files]
    for members in suites.values():
        for member in members:
            member.check()
    return suites


def measure_suites(suites: Suites, measure: Callable[[Source], Iterable[Case]]) -> dict[str, list[Case]]:
    """The cases that `measure` gives for each suite's matrices."""
    cases: dict[str, list[Case]] = {name: [] for name in suites}
    for name, members in suites.items():
        with step(f"Suite {name}", len(members)) as advance:
            for source in members:
                cases[name] += measure(source)
                advance(1)
    return cases
