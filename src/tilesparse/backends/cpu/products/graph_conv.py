"""A graph convolution in one pass: a task sums its rows into scratch space, and maps them while they are in cache."""

from typing import NamedTuple

import numpy as np

from tilesparse.backends.cpu import traffic
from tilesparse.backends.cpu.dense.gradients import passed_back, weight_gradient
from tilesparse.backends.cpu.dense.linear import Linear, Output, dense_product, write_rows
from tilesparse.backends.cpu.operands import contiguous, scratch_rows
from tilesparse.backends.cpu.products.prepared import CpuMatrix
from tilesparse.backends.cpu.products.spmm import Factors, Variant, arrange, threads_for
from tilesparse.backends.cpu.simd.strips import Strip
from tilesparse.formats.cpu_tiles import CpuTiles
from tilesparse.formats.csr import Array
from tilesparse.runtime import memory
from tilesparse.runtime.generator import Team, fence, inline, kernel, parallel
from tilesparse.runtime.launch import launch

Prepared = tuple[CpuMatrix, Array]  # a matrix, and its values in its own order


class Layer(NamedTuple):
    """A layer's dense operands, all of one type."""

    x: Array  # It has no rows in a backward pass that does not read it.
    weight: Array
    root_weight: Array | None
    bias: Array | None
    divisors: Array | None  # one for each row, for a mean
    maps_first: bool  # whether `x @ weight` comes before the sparse product


@inline
def _keep(strip: Strip, rows: Array, targets: Array, kept: Array, streaming: bool) -> None:
    for row in range(len(targets)):
        for start in strip.starts():
            strip.store(kept[targets[row]], start, strip.load(rows[row], start), streaming)


@kernel
def _convolve(
    team: Team,
    factors: Factors,
    linear: Linear,
    result: Array,
    kept: Array | None,
    *,
    variant: Variant,
    output: Output,
    streams_kept: bool,
) -> None:
    """`linear` of the product's rows. `kept` takes those rows too."""
    product, strip, layout = factors.begin(team, variant), variant.strip, factors.layout
    packed, most = linear.packed(output.strip), max(layout.task_rows, 1)
    collected = scratch_rows(team.threads, most * strip.width, strip.dtype)
    arrivals = scratch_rows(team.threads, 1 + most, np.dtype(np.int32))
    # The hubs are finished in a last pass, whose tasks end as the others do.
    for number in range(len(layout.pass_ptr) - (not len(layout.hubs))):
        first, is_of_hubs = layout.pass_ptr[number], number == len(layout.pass_ptr) - 1
        tasks = -(-len(layout.hubs) // most) if is_of_hubs else layout.pass_ptr[number + 1] - first
        for task, worker in parallel(team, tasks):
            rows, own = collected[worker][: most * strip.width].reshape(-1, strip.width), arrivals[worker]
            if is_of_hubs:
                own[0] = min(most, len(layout.hubs) - task * most)
                for place in range(own[0]):
                    hub = layout.hubs[task * most + place]
                    own[1 + place] = hub[0]
                    product.finish_hub(hub, rows[place])
            else:
                product.run_task(first + task, worker, rows.reshape(-1), own)
            targets = own[1 : 1 + own[0]]
            write_rows(packed, output, rows, targets, result, 0, len(targets))
            if kept is not None:
                _keep(strip, rows, targets, kept, streams_kept)
            fence()


def _fused(
    A: Prepared, x: Array, divisors: Array | None, linear: Linear, *, has_relu: bool = False, keeps_sums: bool = False
) -> tuple[Array, Array]:
    """`linear` of the rows of `A @ x / divisors`, and those rows themselves, or none of them."""
    (matrix, values), inner = A, x.shape[1]
    layout, width = matrix.layout, inner if linear.weight is None else linear.weight.shape[1]
    assert isinstance(layout, CpuTiles)
    result, sums = memory.empty((layout.rows, width), x.dtype), memory.empty((layout.rows * keeps_sums, inner), x.dtype)
    linear = Linear(*[each if each is None else contiguous(each) for each in linear])
    terms = sum(weight.size for weight in (linear.weight, linear.root_weight) if weight is not None)
    threads = threads_for(layout, values, inner) + layout.rows * terms // traffic.WORK_PER_THREAD
    factors, variant = arrange(layout, values, x, divisors, matrix.scalings)
    output, kept = Output.of(result, has_relu=has_relu), sums if keeps_sums else None
    streams = traffic.should_stream(sums)
    launch(_convolve, threads, factors, linear, result, kept, variant=variant, output=output, streams_kept=streams)
    return result, sums


def graph_conv(A: Prepared, layer: Layer, *, has_relu: bool, keeps_sums: bool) -> tuple[Array, Array]:
    """The layer's output, and the sparse product, which has no rows unless it `keeps_sums`."""
    root = None if layer.root_weight is None else layer.x[: A[0].layout.rows]
    linear = Linear(None if layer.maps_first else layer.weight, root, layer.root_weight, layer.bias)
    x = dense_product(layer.x, layer.weight) if layer.maps_first else layer.x
    output, sums = _fused(A, x, layer.divisors, linear, has_relu=has_relu, keeps_sums=keeps_sums)
    return output, sums if keeps_sums else layer.x[:0].copy()


def gradients(
    transposed: Prepared | None,
    layer: Layer,
    output: Array | None,
    sums: Array | None,
    gradient: Array,
    wanted: tuple[bool, ...],
) -> tuple[Array | None, ...]:
    """Those of `x`, the weight, the root weight and the bias, or None for one that is not `wanted`.

    `output` is given if it came through a ReLU. The matrix is needed for `x`, and for the weight without `sums`.
    """
    of_x, of_weight, of_root_weight, of_bias = wanted
    g, for_x, for_weight, for_root_weight, for_bias = passed_back(gradient, output=output), None, None, None, None
    rows = len(g)
    if of_x:
        assert transposed is not None
        is_square = rows == transposed[0].layout.rows
        roots = Linear(None, g, layer.root_weight.T) if layer.root_weight is not None and is_square else Linear(None)
        if sums is None and (of_weight or layer.maps_first):
            divided, linear = passed_back(g, divisors=layer.divisors), roots._replace(weight=layer.weight.T)
            for_x, for_mapped = _fused(transposed, divided, None, linear, keeps_sums=of_weight)
        else:
            for_x, _ = _fused(transposed, dense_product(g, layer.weight.T, layer.divisors), None, roots)
        if layer.root_weight is not None and not is_square:
            with np.errstate(all="ignore"):
                for_x[:rows] += dense_product(g, layer.root_weight.T)
    elif of_weight and sums is None:
        assert transposed is not None
        for_mapped = transposed[0].multiply_rows(transposed[1], passed_back(g, divisors=layer.divisors))
    if of_weight and sums is None:
        for_weight, _ = weight_gradient(layer.x, for_mapped)
    elif of_weight and sums is not None:
        for_weight, for_bias = weight_gradient(sums, g)
    if of_root_weight:
        for_root_weight, for_bias = weight_gradient(layer.x[:rows], g)
    if of_bias and for_bias is None:
        _, for_bias = weight_gradient(g[:, :0], g)
    return for_x, for_weight, for_root_weight, for_bias if of_bias else None
