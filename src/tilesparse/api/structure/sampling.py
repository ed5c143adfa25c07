"""Some entries of each of some rows: at random, or by weight."""

import math
from typing import Any, NamedTuple

import numpy as np

from tilesparse.api.checks.arguments import check_choice, check_count
from tilesparse.api.checks.seeds import key_of
from tilesparse.api.matrix.values import taken
from tilesparse.api.structure.query import Indexed
from tilesparse.frameworks import framework_named, framework_of
from tilesparse.frameworks.adapter import REAL_TYPES, has_float64, sum_type_name
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.per_entry import check_per_entry
from tilesparse.runtime.limits import check_fits


class Groups(NamedTuple):
    """`entry_ids[indptr[k]:indptr[k + 1]]` belongs to the `k`-th of the rows that were asked for."""

    indptr: Any
    entry_ids: Any


@untraced
def sample_rows(
    A: Any,
    rows: Any,
    fanout: int,
    *,
    weights: Any = None,
    replace: bool = False,
    exclude: Any = None,
    seed: int | None = None,
) -> Groups:
    """`(indptr, entry_ids)`: `fanout` random entries of each of `rows`, or all that it has. -1 takes all.

    `weights` has one for each entry, and need not sum to one. Entries of weight 0, or whose ids are in `exclude`, are
    never drawn. With `replace`, a row that has any entry to draw gives exactly `fanout`. `seed` fixes the draw, which
    otherwise comes from the generator of the matrix's framework.
    """
    check_choice(replace, "replace", (False, True))
    it, count, key = Indexed(A), check_count(fanout, "fanout", -1, 2**62), key_of(seed)
    site, v, given, chosen = it.site, it.vectors, it.compressed(), it.ids(rows, "rows", "rows")
    if replace:
        check_fits(8 * count * chosen.shape[0], f"drawing {count:,} entries from each of {chosen.shape[0]:,} rows")
    if key is None:
        home = framework_named(it.matrix._home.framework)
        key = int(home.random_bits(home.ones((1,), "int64", "cpu")).item())
    if weights is None and exclude is None and count >= 0:
        ranges = v.take(given.csr.indptr, chosen), site.run("selection.row_lengths", given, chosen)
        indptr, drawn = site.run("sampling.draw_evenly", *ranges, count, bool(replace), key)
        return _groups(it, indptr, v.take(given.entry_ids, drawn))
    candidates, ids, own = _eligible(it, chosen, weights, exclude)
    if count < 0:
        return _groups(it, candidates, ids)
    if own is None:
        ranges = v.part(candidates, 0, chosen.shape[0]), v.lengths(candidates)
        indptr, drawn = site.run("sampling.draw_evenly", *ranges, count, bool(replace), key)
    else:
        indptr, drawn = site.run("sampling.draw_by_weight", candidates, own, count, bool(replace), key)
    return _groups(it, indptr, v.pick(ids, drawn))


@untraced
def topk_rows(A: Any, rows: Any, k: int, weights: Any, *, largest: bool = True) -> Groups:
    """`(indptr, entry_ids)`: the `k` entries of each of `rows` with the largest weights, or the smallest. -1 takes all.

    The best comes first, and a tie goes to the lowest entry id.
    """
    check_choice(largest, "largest", (False, True))
    it, count = Indexed(A), check_count(k, "k", -1, 2**62)
    csr, ids = it.site.run("selection.take_rows", it.compressed(), it.ids(rows, "rows", "rows"))
    own = _weights_of(it, weights, ids, ranked=True)
    indptr, best = it.site.run("sampling.top", csr.indptr, own, it.matrix.nnz if count < 0 else count, bool(largest))
    return _groups(it, indptr, it.vectors.pick(ids, best))


def _groups(it: Indexed, indptr: Any, entry_ids: Any) -> Groups:
    return Groups(it.answer(indptr, entry_ids.shape[0]), it.answer(entry_ids, it.matrix.nnz))


def _eligible(it: Indexed, rows: Any, weights: Any, exclude: Any) -> tuple[Any, Any, Any]:
    """The entries of the rows that may be drawn: their pointers, their ids, and their weights if there are any."""
    v, (csr, ids) = it.vectors, it.site.run("selection.take_rows", it.compressed(), rows)
    own = None if weights is None else _weights_of(it, weights, ids, ranked=False)
    barred = v.zeros(0) if exclude is None else it.ids(exclude, "exclude", "entries")
    if not csr.nnz or (own is None and not barred.shape[0]):
        return csr.indptr, ids, own
    flags = 1 if own is None else v.wide(own > 0)
    if barred.shape[0]:
        barred, wide = v.steps.sort(barred), v.wide(ids)
        flags = flags * v.wide(v.search(barred, wide) == v.search(barred, wide, right=True))
    kept = v.places(flags)
    return v.search(kept, csr.indptr), v.pick(ids, kept), None if own is None else v.pick(own, kept)


def _weights_of(it: Indexed, weights: Any, entry_ids: Any, *, ranked: bool) -> Any:
    """Some entries' weights at the site, as int64, float32 or float64. No other weight is looked at."""
    framework, v = framework_of(weights), it.vectors
    weights = framework.accept(weights, "weights")
    element = framework.type_name(weights)
    if element not in REAL_TYPES:
        raise TypeError(f"weights must hold real numbers, got {element}")
    check_per_entry(weights, "weights", it.matrix.nnz)
    if "float" in element:
        carrier = sum_type_name(element)
    else:
        carrier = "float64" if element == "uint64" and not ranked else "int64"
    if carrier == "float64" and not has_float64(it.site.device):
        carrier = "float32"
    weights = framework.detached(weights)
    if framework.device_of(weights) != it.site.device:
        weights = it.local(framework.cast(weights, carrier), "weights")
    own = it.site.fetch(framework_of(weights).cast(taken(weights, entry_ids), carrier))
    if not entry_ids.shape[0]:
        return own
    if ranked and element == "uint64":
        return own + np.iinfo(np.int64).min  # With the highest bit turned over, signed order is unsigned order.
    faults = own != own
    if not ranked:
        faults = v.wide(faults) + v.wide(own < 0) + (0 if carrier == "int64" else v.wide(own == math.inf))
    if (at := v.first(faults)) is not None:
        expected, number = "not be NaN" if ranked else "be finite and not negative", it.site.framework.to_numpy(own)[at]
        raise ValueError(f"weights must {expected}, but weights[{v.size(entry_ids, at)}] is {number}")
    return own
