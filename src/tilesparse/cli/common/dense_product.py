"""The work of `tilesparse run` and `tilesparse spmv`."""

import math
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.api.plan.plan import Plan
from tilesparse.api.settings import get_num_threads
from tilesparse.cli.common import options, plans
from tilesparse.cli.common.bars import progress_bars
from tilesparse.cli.common.display import print_sections
from tilesparse.cli.common.features import convert, product_type, read_features
from tilesparse.cli.common.outputs import check_output
from tilesparse.cli.common.placement import Placement
from tilesparse.cli.common.products import check_section, measure_memory, product_section, seconds_at
from tilesparse.cli.common.sources import Source
from tilesparse.cli.harness.operands import numpy_type, random_array, to_framework, to_numpy
from tilesparse.cli.harness.reference import check, reference_blocks
from tilesparse.formats.csr import Array
from tilesparse.runtime.progress import step
from tilesparse.storage.atomic import atomic_write


def multiply_and_report(
    source: Source,
    placement: Placement,
    features: Path | None,
    output: Path | None,
    dtype: options.Dtype | None,
    width: int | None,
    strategy: options.Strategy | None,
    tune: bool,
    *,
    is_vector: bool,
    as_json: bool,
) -> None:
    """Load, plan, multiply, check, and print the outcome."""
    framework = placement.framework
    placement.check_type(dtype)
    source.check()
    plans.refuse_replanning(source, {"--strategy": strategy, "--tune": tune})
    if output is not None:
        check_output(output, source.path, features, suffixes=(".npy",))
    given = None if features is None else read_features(features)
    if given is not None:
        found = math.prod(given.shape[1:])
        if is_vector and found != 1:
            raise ValueError(f"{features} must hold a vector, got shape {given.shape}")
        if width not in (None, found):
            raise ValueError(f"--width is {width}, but the features in {features} have width {found}")
        width = found

    with progress_bars():
        opened = source.open()
        saved, sparse = (opened, opened.matrix) if isinstance(opened, Plan) else (None, opened)
        del opened
        described = plans.matrix_section(source, sparse)
        if width is None:
            width = options.DEFAULT_WIDTH if saved is None else saved.stats.width

        if saved is not None and given is None and dtype is None:
            dtype = _planned_type(saved, framework)
        kind = product_type([sparse], [np.dtype(np.float32) if given is None else given.dtype], dtype, framework)
        placement.check_type(kind)
        operand = _operand(sparse.shape[1], width, kind, given, features)
        operand = operand.reshape(-1) if is_vector and given is None else operand
        if not sparse.is_pattern and (sparse.values.dtype != kind):
            sparse = sparse.with_values(convert(sparse.values, kind, "the matrix's values"))
            saved = None if saved is None else saved.with_values(sparse.values)
        if (planned := saved) is None:
            planned = plans.make_plan(placement.holding(sparse), max(1, width), strategy, tune, kind)
        plan_section = plans.plan_section(planned.stats, from_file=saved is not None)

        multiply = partial(planned.__matmul__, to_framework(operand, framework, kind, placement.device))
        with step("Multiplying"):
            result = to_numpy(multiply())
        seconds, memory = seconds_at(placement, multiply), [measure_memory(placement, multiply)] if is_vector else []
        del planned, saved, multiply
        worst = _check(sparse, operand, result, kind, random_operand=given is None)
        if output is not None:
            with step(f"Writing {output.name}"), atomic_write(output) as stream:
                # Given a real file, NumPy writes it through C, and does not say why that failed.
                np.save(SimpleNamespace(write=stream.write), result)

    sizes, in_words = {"shape": result.shape, "width": width}, " x ".join(f"{length:,}" for length in result.shape)
    product = product_section(placement, kind, sizes, in_words, sparse.nnz * width, seconds)
    print_sections(described, plan_section, product, *memory, check_section(result, worst, output), as_json=as_json)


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


def _check(matrix: SparseMatrix, operand: Array, result: Array, dtype: str, *, random_operand: bool) -> float:
    indptr, indices, entry_ids = matrix.csr()
    ones = np.broadcast_to(np.ones(1, numpy_type(dtype)), matrix.nnz)
    values = ones if matrix.is_pattern else matrix.values[entry_ids]
    del entry_ids
    width = math.prod(operand.shape[1:])
    flat = operand.reshape(len(operand), width)
    blocks = reference_blocks(indptr, indices, values, flat, threads=get_num_threads())
    return check(blocks, result.reshape(matrix.shape[0], width), dtype, random_operand=random_operand)
