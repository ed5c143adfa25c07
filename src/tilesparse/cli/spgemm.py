"""`tilesparse spgemm`: multiply two sparse matrices, check and report."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.api.products import spgemm as api
from tilesparse.cli.common import options, plans
from tilesparse.cli.common.bars import progress_bars
from tilesparse.cli.common.display import Section, print_sections
from tilesparse.cli.common.features import convert, product_type
from tilesparse.cli.common.outputs import check_output
from tilesparse.cli.common.placement import Placement, find_placement
from tilesparse.cli.common.products import check_section, measure_memory, product_section, seconds_at
from tilesparse.cli.common.sources import NO_READING, Reading, Source
from tilesparse.cli.harness.operands import to_numpy
from tilesparse.cli.harness.sparse_reference import check_product, count_products, rows_of
from tilesparse.io import save
from tilesparse.io.formats import SUFFIXES
from tilesparse.runtime.progress import step


def spgemm(
    matrix: options.Matrix,
    second: Annotated[str | None, Argument(metavar="[MATRIX]", help="The right one; the first unless given.")] = None,
    transpose: Annotated[bool, Option("--transpose", help="Transpose the right one.")] = False,
    output: Annotated[Path | None, Option(metavar="FILE", help="Save the checked result: .mtx or .npz.")] = None,
    dtype: options.Rounding = None,
    device: options.Device = "cpu",
    framework: options.Framework = None,
    reading: Reading = NO_READING,
    as_json: options.Json = False,
) -> None:
    """Multiply two sparse matrices, and check the result."""
    placement = find_placement(device, framework)
    placement.check_type(dtype)
    sources = [Source(text, reading) for text in (matrix, second) if text is not None]
    if reading.get("relabel") and len(sources) > 1:
        raise ValueError("--relabel would number each file's names in its own way; it is for one matrix")
    for source in sources:
        source.check()
    if output is not None:
        check_output(output, *(source.path for source in sources), suffixes=SUFFIXES)

    with progress_bars():
        opened = [source.matrix() for source in sources]
        described = list(map(plans.matrix_section, sources, opened))
        kind = product_type(opened, [], dtype, placement.framework)
        placement.check_type(kind)
        opened = [_in_type(each, kind) for each in opened]
        left, right = opened[0], opened[-1].T if transpose else opened[-1]
        if left.shape[1] != right.shape[0]:
            advice = f"; {'drop' if transpose else 'add'} --transpose" if left.shape[1] == right.shape[1] else ""
            raise ValueError(f"a matrix of shape {left.shape} cannot be multiplied by one of {right.shape}{advice}")
        outcome = _multiply(left, right, kind, placement, output)

    facts = [fact for each in described for fact in each.facts]
    matrices = Section({"matrices": [each.fields["matrix"] for each in described]}, facts)
    print_sections(matrices, *outcome, as_json=as_json)


def _in_type(matrix: SparseMatrix, kind: str) -> SparseMatrix:
    is_ready = kind == "float32" if matrix.is_pattern else matrix.values.dtype == kind
    return matrix if is_ready else matrix.with_values(convert(matrix.values, kind, "the matrix's values"))


def _multiply(
    left: SparseMatrix, right: SparseMatrix, kind: str, placement: Placement, output: Path | None
) -> list[Section]:
    """Take the product, check and save it, and describe it. No two results are held at once."""
    a, b = (placement.holding(each) for each in (left, right))
    if kind == "bfloat16":
        a, b = a.astype(kind), b.astype(kind)

    def multiply() -> SparseMatrix:
        return api.spgemm(a, b)

    with step("Multiplying"):
        multiply()
    seconds, memory, result = seconds_at(placement, multiply), measure_memory(placement, multiply), multiply()
    operands = rows_of(left), rows_of(right)
    worst = check_product(*operands, rows_of(result), kind)
    if output is not None:
        save(output, result)
    (rows, cols), nnz, products = result.shape, result.nnz, count_products(*operands)
    sizes = {"shape": result.shape, "nnz": nnz, "products": products}
    product = product_section(placement, kind, sizes, f"{rows:,} x {cols:,}, {nnz:,} entries", products, seconds)
    return [product, memory, check_section(to_numpy(result.values), worst, output)]
