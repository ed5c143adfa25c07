"""`tilesparse run`: load, plan, multiply, check and report."""

import math
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Argument, Option

from tilesparse.api.matrix import SparseMatrix
from tilesparse.api.plan import Plan
from tilesparse.api.settings import get_num_threads
from tilesparse.bench.operands import Array, numpy_type, random_array, to_framework, to_numpy
from tilesparse.bench.reference import check, reference_blocks
from tilesparse.bench.sources import Source
from tilesparse.bench.timing import race
from tilesparse.cli import options, plans
from tilesparse.cli.bars import progress_bars
from tilesparse.cli.display import duration, figure, print_facts, print_json
from tilesparse.cli.features import convert, product_type, read_features
from tilesparse.cli.outputs import check_output, check_suffix
from tilesparse.cli.placement import Placement, find_placement
from tilesparse.frameworks import framework_named
from tilesparse.runtime.host import describe_host
from tilesparse.runtime.progress import step
from tilesparse.storage.atomic import atomic_write

# Small enough for a second's work, and clustered enough to use both engines.
DEFAULT_MATRIX = "gen:reddit@0.02"


def run(
    matrix: Annotated[str, Argument(metavar="MATRIX", help=options.MATRIX_HELP)] = DEFAULT_MATRIX,
    features: Annotated[
        Path | None, Option(metavar="X.npy", help="The dense operand; seeded random numbers unless given.")
    ] = None,
    output: Annotated[Path | None, Option(metavar="Y.npy", help="Save the checked result.")] = None,
    dtype: Annotated[
        options.Dtype | None,
        Option(help="Round the inputs to this type; otherwise they promote as in SciPy."),
    ] = None,
    device: options.Device = "cpu",
    framework: options.Framework = None,
    width: options.Width = None,
    strategy: options.StrategyOption = None,
    tune: options.Tune = False,
    one_based: options.OneBased = False,
    symmetric: options.Symmetric = False,
    relabel: options.Relabel = False,
    as_json: options.Json = False,
) -> None:
    """Plan a matrix, multiply it, and check the result."""
    placement = find_placement(device, framework)
    framework = placement.framework
    if (framework, dtype) == ("numpy", options.Dtype.bfloat16):
        raise ValueError("NumPy has no bfloat16; add --framework torch")
    source = Source(matrix, one_based, symmetric, relabel)
    source.check()
    plans.refuse_replanning(source, {"--strategy": strategy, "--tune": tune})
    if output is not None:
        check_output(output, source.path, features)
        check_suffix(output, (".npy",))
    given = None if features is None else read_features(features)
    if given is not None:
        found = math.prod(given.shape[1:])
        if width not in (None, found):
            raise ValueError(f"--width is {width}, but the features in {features} have width {found}")
        width = found

    with progress_bars():
        opened = source.open()
        saved, sparse = (opened, opened.matrix) if isinstance(opened, Plan) else (None, opened)
        del opened
        report: dict[str, Any] = {"matrix": plans.matrix_report(source, sparse)}
        if width is None:
            width = options.DEFAULT_WIDTH if saved is None else saved.stats.width

        if saved is not None and given is None and dtype is None:
            dtype = _planned_type(saved, framework)
        kind = product_type(sparse, given, dtype, framework)
        if kind == "float64" and placement.device.startswith(("npu", "ascend")):
            raise ValueError("the product would be in float64, which Ascend lacks; add --dtype float32 or float16")
        operand = _operand(sparse.shape[1], width, kind, given, features)
        if not sparse.is_pattern and (sparse.values.dtype != kind):
            sparse = sparse.with_values(convert(sparse.values, kind, "the matrix's values"))
            saved = None if saved is None else saved.with_values(sparse.values)
        planned = saved or plans.make_plan(placement.holding(sparse), max(1, width), strategy, tune, kind)
        report["plan"] = plans.plan_report(planned, saved=saved is not None)

        result, seconds = _multiply(planned, to_framework(operand, framework, kind, placement.device), placement)
        del planned, saved
        report["product"] = _product_report(sparse.nnz, width, kind, placement, result, seconds)
        report["check"] = _check(sparse, operand, result, kind, random_operand=given is None)
        report["output"] = None if output is None else str(output)
        if output is not None:
            with step(f"Writing {output.name}"), atomic_write(output) as stream:
                np.save(stream, result)

    if as_json:
        print_json(report)
    else:
        print_facts(_facts(report))


def _planned_type(saved: Plan, framework: str) -> options.Dtype:
    dtype = options.Dtype(saved.stats.dtype)
    return options.Dtype.float32 if (dtype, framework) == (options.Dtype.bfloat16, "numpy") else dtype


def _operand(cols: int, width: int, dtype: str, given: Array | None, path: Path | None) -> Array:
    if given is None:
        return random_array((cols, width), dtype, seed=0)
    if len(given) != cols:
        advice = "; transpose the features" if given.shape[1:] == (cols,) else ""
        raise ValueError(f"{path} has {len(given):,} rows, but the matrix has {cols:,} columns{advice}")
    return convert(given, dtype, f"the features in {path}")


def _multiply(planned: Plan, operand: Any, placement: Placement) -> tuple[Array, float]:
    """The first product, which may compile kernels, and the median time of later ones."""

    def finished() -> Any:
        product = planned @ operand
        framework_named(placement.framework).synchronize(placement.device)
        return product

    with step("Multiplying"):
        result = to_numpy(finished())
    return result, race({"planned": finished}, seconds=0.05, rounds=3)["planned"]


def _product_report(
    nnz: int, width: int, dtype: str, placement: Placement, result: Array, seconds: float
) -> dict[str, Any]:
    operations = (8 if result.dtype.kind == "c" else 2) * nnz * width
    return {
        "shape": result.shape,
        "width": width,
        "dtype": dtype,
        **placement._asdict(),
        "isa": describe_host().isa,
        "threads": get_num_threads(),
        "seconds": seconds,
        "gflops": operations / seconds / 1e9,
    }


def _check(matrix: SparseMatrix, operand: Array, result: Array, dtype: str, *, random_operand: bool) -> dict[str, Any]:
    indptr, indices, entry_ids = matrix.csr()
    ones = np.broadcast_to(np.ones(1, numpy_type(dtype)), matrix.nnz)
    values = ones if matrix.is_pattern else matrix.values[entry_ids]
    del entry_ids
    width = math.prod(operand.shape[1:])
    flat = operand.reshape(len(operand), width)
    blocks = reference_blocks(indptr, indices, values, flat, threads=get_num_threads())
    worst = check(blocks, result.reshape(matrix.shape[0], width), dtype, random_operand=random_operand)
    return {"passed": True, "share_of_bound": worst, "not_finite": np.count_nonzero(~np.isfinite(result))}


def _facts(report: dict[str, Any]) -> list[tuple[str, str]]:
    product, checked = report["product"], report["check"]
    verdict = f"passed against SciPy; the largest error is {checked['share_of_bound']:.1%} of its bound"
    if checked["not_finite"]:
        verdict += f"; {checked['not_finite']:,} results are infinite or NaN"
    shape = " x ".join(f"{length:,}" for length in product["shape"])
    detail = (
        f"{product['isa']}, threads: {product['threads']}" if product["backend"] == "cpu" else f"on {product['device']}"
    )
    return [
        *plans.matrix_facts(report["matrix"]),
        *plans.plan_facts(report["plan"]),
        ("back end", f"{product['backend']}, {detail}"),
        ("result", f"{shape} of {product['dtype']} ({product['framework']})"),
        ("product", f"{duration(product['seconds'])}, {figure(product['gflops'])} GFLOP/s"),
        ("check", verdict),
        *([("saved", report["output"])] if report["output"] else []),
    ]
