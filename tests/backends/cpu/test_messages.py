"""The message-passing kernels at the shapes that cut rows into vectors differently, and as large operands run them."""

import numpy as np
import pytest
import reference_messages as reference
from structures import guarded, ragged, rows_of

from tilesparse.backends.cpu import traffic
from tilesparse.backends.cpu.messages import aggregate, argmax, attention, edge_softmax, outer, sddmm, segment_mm
from tilesparse.backends.cpu.messages.bands import choose_band
from tilesparse.backends.cpu.messages.row_schedule import schedule_rows
from tilesparse.formats.row_schedule import OrderedRows
from tilesparse.formats.scoring import Scoring
from tilesparse.ops.structure import Structure
from tilesparse.runtime import memory

# One number; whole vectors; passes that overlap along the depth, along the heads, and along a row of heads.
SHAPES = pytest.mark.parametrize(("heads", "depth"), [(1, 1), (8, 8), (2, 141), (131, 2)])


@pytest.fixture(autouse=True, params=[False, True], ids=["start", "end"])
def fenced(request, monkeypatch):
    """Operands and results touch a guard page, and small operands use threads, prefetch and stream."""
    for name, value in [("WORK_PER_THREAD", 1), ("_NEAR_BYTES", 0), ("_STREAM_BYTES", 0), ("_LOADS_TO_ALIGN", 10**9)]:
        monkeypatch.setattr(traffic, name, value)
    monkeypatch.setattr(memory, "empty", lambda shape, dtype: guarded(np.ones(shape, dtype), at_end=request.param))
    return lambda array: guarded(array, at_end=request.param)


@pytest.fixture
def random(fenced, rng):
    return lambda *shape: fenced(rng.normal(size=shape).astype(np.float32))


@pytest.fixture
def graph(entries, rng, fenced, monkeypatch):
    """Entries in no order, and the walks of their rows and columns, in several tasks."""
    monkeypatch.setattr("tilesparse.backends.cpu.messages.row_schedule._TASK_WORK", 32)
    csr = ragged(rng, 17, 11, 9)
    order = rng.permutation(csr.nnz)
    shuffled = entries._make([(17, 11), rows_of(csr)[order].astype(np.int32), csr.indices[order], None])
    forms = [Structure(shuffled.shape, shuffled[1:3]).compressed(flipped) for flipped in (False, True)]
    return shuffled, *(
        schedule_rows(OrderedRows(csr._replace(indices=fenced(csr.indices)), fenced(ids), None)) for csr, ids in forms
    )


def test_a_band_fits_half_the_registers_and_lies_within_its_row():
    for heads, depth in np.ndindex(20, 300):
        band = choose_band(heads + 1, depth + 1, np.dtype(np.float32))
        assert band.vectors * band.together <= 8
        assert band.together <= heads + 1
        assert band.lanes * max(band.vectors - 1, 1) <= depth + 1


@SHAPES
def test_aggregate(graph, random, heads, depth):
    entries, schedule, _ = graph
    x, e = random(11, heads, depth), random(schedule.nnz, heads)
    found, won = aggregate.aggregate(schedule, x, e, "mul", "max", True)
    reference.assert_close(found, reference.aggregate(entries, x, e[:, :, None], reduce="max"))
    np.testing.assert_array_equal(
        argmax.gather_argmax(schedule, x, won, "col") * argmax.gather_argmax(schedule, e, won, "entry"), found
    )
    for operand, axis in [(x, "col"), (e, "entry")]:
        placed, picked = (
            argmax.scatter_argmax(schedule, found, won, axis),
            argmax.gather_argmax(schedule, operand, won, axis),
        )
        assert (placed * operand).sum() == pytest.approx((picked * found).sum(), rel=1e-4)


@SHAPES
def test_sddmm_and_softmax(graph, random, heads, depth):
    entries, schedule, _ = graph
    x, y = random(17, heads, depth), random(11, heads, depth)
    reference.assert_close(sddmm.edge_dot(schedule, x, y), reference.sddmm(entries, x, y))
    scores = random(schedule.nnz, heads)
    reference.assert_close(edge_softmax.edge_softmax(schedule, scores), reference.edge_softmax(entries, scores))


@SHAPES
def test_attention(graph, random, heads, depth):
    entries, schedule, transposed = graph
    arrays = [random(17, heads), random(11, heads), random(11, heads, depth), random(schedule.nnz, heads)]
    operands, scoring = (
        (arrays[0][:, :, None], arrays[1][:, :, None], *arrays[2:], None),
        Scoring("additive", 1.0, 0.2, 0.0),
    )

    def expected(*given):
        return reference.attention(entries, *given, score="additive")

    results, upstream = attention.attention(schedule, *operands, scoring), random(17, heads, depth)
    reference.assert_close(results[0], expected(*arrays))
    found = attention.attention_backward(schedule, transposed, *operands, *results, upstream, scoring)
    found = [gradient.reshape(array.shape) for gradient, array in zip(found, arrays, strict=True)]
    reference.assert_gradients(found, expected, [array.astype(float) for array in arrays], upstream)


@SHAPES
def test_heads_that_share_a_vector(graph, random, heads, depth):
    entries, schedule, transposed = graph
    x, y, e = random(11, depth), random(17, heads, depth), random(schedule.nnz, heads)
    reference.assert_close(outer.outer_sum(schedule, x, e), reference.aggregate(entries, x[:, None], e[:, :, None]))
    reference.assert_close(
        outer.sum_of_heads(transposed, y, e), reference.aggregate(entries.T, y, e[:, :, None]).sum(1)
    )
    reference.assert_close(outer.shared_dot(schedule, y, x), reference.sddmm(entries, y, x[:, None]))


@pytest.mark.parametrize(("heads", "inner", "width"), [((), 1, 1), ((), 6, 70), ((3,), 5, 5), ((2,), 2, 70)])
def test_rows_times_matrices(graph, random, heads, inner, width):
    entries, schedule, _ = graph
    x, w, g = random(schedule.nnz, *heads, inner), random(17, *heads, inner, width), random(schedule.nnz, *heads, width)
    reference.assert_close(segment_mm.segment_mm(schedule, x, w), reference.gather_mm(x, w, entries.row))
    reference.assert_close(
        segment_mm.segment_outer(schedule, x, g), reference.aggregate(entries, None, x[..., None] * g[..., None, :])
    )


@pytest.mark.parametrize(("dtype", "lowest"), [(np.float32, -86), (np.float64, -707)])
def test_the_exponential_is_within_a_few_roundings(dtype, lowest):
    powers = np.linspace(lowest, 0, 4001, dtype=dtype)
    schedule = schedule_rows(OrderedRows(*Structure((1, 1), (np.zeros(2, np.int32),) * 2).compressed(False), None))
    low, high = edge_softmax.edge_softmax(schedule, np.stack([powers, 0 * powers]))
    np.testing.assert_allclose(low / high, np.exp(powers.astype(np.longdouble)), rtol=3 * np.finfo(dtype).eps)


def test_the_thread_count_changes_no_bit(graph, random, threads):
    _, schedule, transposed = graph
    operands, scoring = (
        (random(17, 8, 1), random(11, 8, 1), random(11, 8, 8), None, np.array(5)),
        Scoring("additive", 1.0, 0.2, 0.5),
    )
    runs = []
    for count in (1, 2, 7):
        threads(count)
        results = attention.attention(schedule, *operands, scoring)
        best, won = aggregate.aggregate(
            schedule, operands[2], results[0][:1, :, 0].repeat(schedule.nnz, 0), "mul", "max", True
        )
        found = (
            *results,
            *attention.attention_backward(schedule, transposed, *operands, *results, best, scoring),
            argmax.scatter_argmax(schedule, best, won, "col"),
        )
        runs.append(b"".join(each.tobytes() for each in found))
    assert runs[0] == runs[1] == runs[2]
