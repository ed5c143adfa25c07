"""Make or reuse a plan, and describe it and its matrix."""

from dataclasses import asdict

from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.api.plan.plan import Plan, PlanStats, plan
from tilesparse.cli.common.display import Section, duration, size
from tilesparse.cli.common.options import Strategy
from tilesparse.cli.common.sources import Source
from tilesparse.runtime.progress import step


def refuse_replanning(source: Source, options: dict[str, object]) -> None:
    """A saved plan is used as it is, so an option that only planning would read is an error."""
    given = [name for name, value in options.items() if value]
    if given and source.is_plan:
        raise ValueError(
            f"{given[0]} is for planning, and {source.text} is a saved plan; "
            "give it to `tilesparse prepare` to plan its matrix again"
        )


def make_plan(
    matrix: SparseMatrix,
    width: int,
    strategy: Strategy | None,
    tune: bool,
    dtype: str | None = None,
    device: str | None = None,
) -> Plan:
    with step("Planning"):
        return plan(matrix, width, dtype=dtype, device=device, strategy=(strategy or Strategy.auto).value, tune=tune)


def matrix_section(source: Source, matrix: SparseMatrix) -> Section:
    (rows, cols), dtype = matrix.shape, None if matrix.is_pattern else str(matrix.dtype)
    kind = f"of {dtype}" if dtype else "without values"
    return Section(
        {"matrix": {"source": source.text, "shape": matrix.shape, "nnz": matrix.nnz, "dtype": dtype}},
        [("matrix", source.text), ("size", f"{rows:,} x {cols:,}, {matrix.nnz:,} entries {kind}")],
    )


def plan_section(stats: PlanStats, *, from_file: bool) -> Section:
    nnz = max(1, stats.tile_nnz + stats.row_nnz)
    choices = [
        f"{stats.strategy} for width {stats.width}" + f" on {stats.model}" * (stats.model != "cpu"),
        "reordered" if stats.reordered else "not reordered",
        "tuned" if stats.tuned else "not tuned",
    ]
    tiles = f"{stats.tile_nnz:,} entries ({stats.tile_nnz / nnz:.1%})"
    if stats.tile_nnz:
        tiles += f" in {stats.windows:,} windows, tile density {stats.tile_density:.2f}"
    engines = [("tile engine", tiles), ("row engine", f"{stats.row_nnz:,} entries ({stats.row_nnz / nnz:.1%})")]
    if stats.run:
        engines = [("format", f"runs of {stats.run} in segments of {stats.segment:,} columns")]
    planning = f"{duration(stats.seconds)}, with the loading or compiling of its kernels"
    facts = [
        ("plan", ", ".join(choices)),
        *engines,
        ("plan size", f"{size(stats.nbytes)}, {stats.nbytes / nnz:.1f} bytes an entry"),
        ("planning", "none: the plan was saved" if from_file else planning),
    ]
    return Section({"plan": {**asdict(stats), "from_file": from_file}}, facts)
