"""Make or reuse a plan, and describe it and its matrix."""

from dataclasses import asdict
from typing import Any

from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.api.plan.plan import Plan, plan
from tilesparse.cli.common.display import duration, size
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


def matrix_report(source: Source, matrix: SparseMatrix) -> dict[str, Any]:
    dtype = None if matrix.is_pattern else str(matrix.dtype)
    return {"source": source.text, "shape": matrix.shape, "nnz": matrix.nnz, "dtype": dtype}


def matrix_facts(report: dict[str, Any]) -> list[tuple[str, str]]:
    rows, cols = report["shape"]
    kind = f"of {report['dtype']}" if report["dtype"] else "without values"
    return [("matrix", report["source"]), ("size", f"{rows:,} x {cols:,}, {report['nnz']:,} entries {kind}")]


def plan_report(planned: Plan, *, saved: bool) -> dict[str, Any]:
    return {**asdict(planned.stats), "from_file": saved}


def plan_facts(report: dict[str, Any]) -> list[tuple[str, str]]:
    nnz = max(1, report["tile_nnz"] + report["row_nnz"])
    choices = [
        f"{report['strategy']} for width {report['width']}" + f" on {report['model']}" * (report["model"] != "cpu"),
        "reordered" if report["reordered"] else "not reordered",
        "tuned" if report["tuned"] else "not tuned",
    ]
    tiles = f"{report['tile_nnz']:,} entries ({report['tile_nnz'] / nnz:.1%})"
    if report["tile_nnz"]:
        tiles += f" in {report['windows']:,} windows, tile density {report['tile_density']:.2f}"
    engines = [("tile engine", tiles), ("row engine", f"{report['row_nnz']:,} entries ({report['row_nnz'] / nnz:.1%})")]
    if report["run"]:
        engines = [("format", f"runs of {report['run']} in segments of {report['segment']:,} columns")]
    planning = f"{duration(report['seconds'])}, with the loading or compiling of its kernels"
    return [
        ("plan", ", ".join(choices)),
        *engines,
        ("plan size", f"{size(report['nbytes'])}, {report['nbytes'] / nnz:.1f} bytes an entry"),
        ("planning", "none: the plan was saved" if report["from_file"] else planning),
    ]
