"""Each query's nearest points, by a descent of its cloud's tree, or by a scan of all the leaves if that is cheaper."""

import math
from typing import NamedTuple

import numpy as np

from tilesparse.backends.cpu.geometry import shortlist
from tilesparse.backends.cpu.geometry.lanes import LANES, lowest, set_lane, to_boxes, to_points
from tilesparse.backends.cpu.geometry.ordering import kd_order
from tilesparse.backends.cpu.geometry.shortlist import Shortlist
from tilesparse.backends.cpu.geometry.tree import MOST_LEVELS, Tree, build_tree, root_of
from tilesparse.backends.cpu.operands import contiguous
from tilesparse.backends.cpu.structure.rows import pointers_to
from tilesparse.formats.clouds import Clouds, Neighbourhood
from tilesparse.formats.csr import Array
from tilesparse.runtime import memory
from tilesparse.runtime.generator import (
    Team,
    Vector,
    broadcast,
    copy_items,
    count_bits,
    inline,
    kernel,
    load,
    lowest_bit,
    parallel,
    stack_array,
    store,
    where,
)
from tilesparse.runtime.launch import launch

_TASK = 32  # queries. In a scan they share each leaf while it is in the L1 cache.
_TOGETHER = 4  # queries that share each load in a scan
_FEW_DIMS = 6  # In so many, a tree prunes whatever the points are.
# Ordering a point costs about as much as scanning it for this many queries. In many dimensions the order may be of no
# use, so it is tried only where it adds little to a scan.
_QUERIES_TO_ORDER, _QUERIES_TO_TRY = 100, 1500
_PROBES = 16  # queries that try a tree out
_VISIT_COST = 3  # of a node in a descent, in leaves of a scan
_LEAVES_TO_SORT = 1 << 12  # Fewer stay in cache, whatever the order of the queries.
_MOST_UNCOUNTED = 128  # A search within a bound sets aside so many places for a query, and beyond that counts first.
_INT32 = np.dtype(np.int32)

Tasks = tuple[Array, Array, Array]  # each one's cloud, and its range of `Job.order`


class Job(NamedTuple):
    """One search. Query `i` has the places from `places[i]` to `places[i + 1]`, and fills `counts[i]` of them."""

    tree: Tree
    queries: Array
    order: Array
    wanted: Neighbourhood
    places: Array
    counts: Array


@inline
def _room(job: Job, queries: Array, found: Array | None) -> int:
    """The places that the longest of these queries' shortlists needs."""
    longest = 1
    if found is not None:
        for query in queries:
            longest = max(longest, job.places[query + 1] - job.places[query])
    return shortlist.room_for(longest)


@inline
def _shortlist(job: Job, query: int, distances: Array, ids: Array, found: Array | None) -> Shortlist:
    """A search that only counts has a list too, which stays empty and so holds the bound."""
    return Shortlist(distances, ids, 1 if found is None else max(job.places[query + 1] - job.places[query], 1))


@inline
def _meet(job: Job, query: int, leaf: int, distances: Vector, best: Shortlist, count: int, found: Array | None) -> int:
    """Offer a leaf's points to a query that has `count` neighbours so far. Returns how many it has then."""
    ids = load(job.tree.ids[leaf], 0, LANES)
    enters = shortlist.would_enter(best, distances, ids) & (ids != (query if job.wanted.exclude_self else -1))
    if found is None:
        return min(count + count_bits(enters.bits()), job.wanted.most)
    return shortlist.add(best, count, distances, job.tree.ids[leaf], enters)


@inline
def _finish(job: Job, query: int, best: Shortlist, count: int, found: Array | None) -> None:
    if found is not None:
        count = shortlist.cut_back(best, count)
        copy_items(best.ids, found[job.places[query] : job.places[query] + count])
    job.counts[query] = count


def _nearest_lane(distances: Vector, is_open: Vector) -> int:
    distances = where(is_open, distances, math.inf)
    return lowest_bit((distances == lowest(distances)).bits())


@inline
def _descend(job: Job, root: int, query: int, best: Shortlist, found: Array | None) -> int:
    """Search depth first, nearest box first. Returns the number of nodes visited."""
    tree, point, leaves = job.tree, job.queries[query], len(job.tree.leaves)
    path = stack_array(MOST_LEVELS, np.int64)
    waiting = stack_array(MOST_LEVELS * LANES, point.dtype).reshape(MOST_LEVELS, LANES)  # NaN once a child is visited
    depth = count = visits = 0
    path[0] = root
    store(waiting[0], 0, to_boxes(tree.boxes[root], point))
    while depth >= 0 and (found is not None or count < job.wanted.most):
        distances = load(waiting[depth], 0, LANES)
        is_open = shortlist.would_enter(best, distances, load(tree.ids[leaves + path[depth]], 0, LANES))
        if not is_open.bits():
            depth -= 1
            continue
        lane = _nearest_lane(distances, is_open)
        set_lane(waiting[depth], lane, distances.filled(math.nan))
        child, visits = tree.children[path[depth]] + lane, visits + 1
        if child < leaves:
            count = _meet(job, query, child, to_points(tree.leaves[child], point), best, count, found)
        else:
            depth += 1
            path[depth] = child - leaves
            store(waiting[depth], 0, to_boxes(tree.boxes[child - leaves], point))
    _finish(job, query, best, count, found)
    return visits


@kernel
def _search_trees(team: Team, job: Job, tasks: Tasks, found: Array | None, visits: Array) -> None:
    clouds, firsts, ends = tasks
    for task, _ in parallel(team, len(clouds)):
        queries = job.order[firsts[task] : ends[task]]
        room = _room(job, queries, found)
        distances, ids = np.empty(room, job.queries.dtype), np.empty(room, np.int32)
        for query in queries:
            best = _shortlist(job, query, distances, ids, found)
            shortlist.clear(best, job.wanted.bound)
            visits[task] = _descend(job, root_of(job.tree, clouds[task]), query, best, found)


@inline
def _to_points_of_several(leaf: Array, points: list[Array]) -> list[Vector]:
    """`to_points` for each of several queries."""
    sums = [broadcast(0, leaf.dtype, LANES) for _ in points]
    for axis in range(len(leaf)):
        gaps = [load(leaf[axis], 0, LANES) - point[axis] for point in points]
        sums = [total + gap * gap for total, gap in zip(sums, gaps, strict=True)]
    return sums


@kernel
def _scan_leaves(team: Team, job: Job, tasks: Tasks, found: Array | None) -> None:
    clouds, firsts, ends = tasks
    for task, _ in parallel(team, len(clouds)):
        queries, dtype = job.order[firsts[task] : ends[task]], job.queries.dtype
        room, counts, block = (
            _room(job, queries, found),
            stack_array(_TASK, np.int64),
            stack_array(_TASK * LANES, dtype),
        )
        distances, ids = np.empty((len(queries), room), dtype), np.empty((len(queries), room), np.int32)
        for k in range(len(queries)):
            counts[k] = 0
            shortlist.clear(_shortlist(job, queries[k], distances[k], ids[k], found), job.wanted.bound)
        for leaf in range(job.tree.leaf_ptr[clouds[task]], job.tree.leaf_ptr[clouds[task] + 1]):
            for first in range(0, len(queries), _TOGETHER):
                points = [job.queries[queries[min(first + k, len(queries) - 1)]] for k in tuple(range(_TOGETHER))]
                for k, sums in enumerate(_to_points_of_several(job.tree.leaves[leaf], points)):
                    store(block, (first + k) * LANES, sums)
            for k in range(len(queries)):
                best = _shortlist(job, queries[k], distances[k], ids[k], found)
                counts[k] = _meet(job, queries[k], leaf, load(block, k * LANES, LANES), best, counts[k], found)
        for k in range(len(queries)):
            _finish(job, queries[k], _shortlist(job, queries[k], distances[k], ids[k], found), counts[k], found)


@kernel
def _pack(places: Array, indptr: Array, found: Array, packed: Array) -> None:
    for query in range(len(places) - 1):
        copy_items(found[places[query] :], packed[indptr[query] : indptr[query + 1]])


def _run(job: Job, tasks: Tasks, found: Array | None, *, may_prune: bool) -> None:
    threads = len(job.queries) // (4 * _TASK) + len(job.tree.leaves) // _LEAVES_TO_SORT
    if may_prune and (job.queries.shape[1] <= _FEW_DIMS or _prunes(job, tasks, found)):
        launch(_search_trees, threads, job, tasks, found, np.empty(len(tasks[0]), np.int64))
    else:
        launch(_scan_leaves, threads, job, tasks, found)


def _prunes(job: Job, tasks: Tasks, found: Array | None) -> bool:
    """Whether a few queries cost less by descent than by scan, as they do if the points lie near a surface."""
    chosen = np.arange(0, len(tasks[0]), -(-len(tasks[0]) // _PROBES))
    clouds, firsts, visits = tasks[0][chosen], tasks[1][chosen], np.empty(len(chosen), np.int64)
    launch(_search_trees, len(chosen), job, (clouds, firsts, firsts + 1), found, visits)
    return bool(_VISIT_COST * visits.sum() < np.diff(job.tree.leaf_ptr)[clouds].sum())


def search(points: Clouds[Array], queries: Clouds[Array], wanted: Neighbourhood) -> tuple[Array, Array]:
    is_own = queries.points is points.points
    points, queries = (each._replace(points=contiguous(each.points)) for each in (points, queries))
    (count, dims), rows, sizes = points.points.shape, len(queries.points), points.sizes
    may_prune = int(sizes @ queries.sizes) > count * (_QUERIES_TO_ORDER if dims <= _FEW_DIMS else _QUERIES_TO_TRY)
    point_order = kd_order(points) if may_prune else None
    tree = build_tree(points, point_order)
    if point_order is not None and is_own and np.array_equal(queries.indptr, points.indptr):
        order = point_order
    else:
        is_large = may_prune and sizes.max() > _LEAVES_TO_SORT * LANES
        order = kd_order(queries) if is_large else np.arange(rows, dtype=np.int32)

    clouds, firsts, ends = queries.chunks(_TASK)
    has_points = sizes[clouds] > 0
    tasks = clouds[has_points], firsts[has_points], ends[has_points]
    places = pointers_to(np.repeat(np.minimum(sizes, wanted.most), queries.sizes))
    job = Job(tree, queries.points, order, wanted, places, np.zeros(rows, np.int64))
    if wanted.bound < math.inf and wanted.most > _MOST_UNCOUNTED:
        _run(job, tasks, None, may_prune=may_prune)
        job = job._replace(places=pointers_to(job.counts))
    found = memory.long_lived(int(job.places[-1]), _INT32)
    _run(job, tasks, found, may_prune=may_prune)

    indptr = pointers_to(job.counts)
    if indptr[-1] == len(found):
        return indptr, found
    packed = memory.long_lived(int(indptr[-1]), _INT32)
    _pack(job.places, indptr, found, packed)
    return indptr, packed
