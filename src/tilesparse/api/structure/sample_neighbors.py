"""Multi-hop neighbour sampling, for one or several types of node and edge."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from tilesparse.api.checks.arguments import check_choice, random_key
from tilesparse.api.matrix.construct import MatrixLike
from tilesparse.api.structure.csr_view import CsrView, Reader
from tilesparse.api.structure.small_sample import small_sample
from tilesparse.api.structure.typed_graph import EdgeType, TypedGraph
from tilesparse.api.types import Ids, Numbers
from tilesparse.formats.sampling import BATCH_SHIFT, BadRowError, Deadlines
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.sample_neighbors import Relation, sample_hops


class Sample(NamedTuple):
    """The subgraph that `sample_neighbors` draws. For a graph with types, each field is a dictionary by type.

    Attributes
    ----------
    nodes : array or tensor
        The start nodes as they were given, and then the others in the order found.
    row, col : array or tensor
        The ends of each entry, as indices into `nodes`. `row` never falls. PyG's `edge_index` is `[col, row]`.
    entry_ids : array or tensor
        Each entry's id in the graph.
    batch : array, tensor or None
        With `disjoint`, the subgraph of each node.
    nodes_per_hop : list of int
        The number of start nodes, and then of the nodes that each hop added.
    entries_per_hop : list of int, or None
        The number of entries that each hop added. None with `induced`.

    Examples
    --------
    >>> sample = ts.sample_neighbors(ts.from_coo([2, 1], [1, 0], shape=(3, 3)), [2], [-1, -1])
    >>> sample.nodes, sample.row, sample.col, sample.nodes_per_hop
    (array([2, 1, 0]), array([0, 1]), array([1, 2]), [1, 1, 1])
    """

    nodes: Any
    row: Any
    col: Any
    entry_ids: Any
    batch: Any
    nodes_per_hop: Any
    entries_per_hop: Any


@untraced
def sample_neighbors(
    A: MatrixLike | CsrView | Mapping[EdgeType, MatrixLike | CsrView],
    start: Ids | Mapping[str, Ids],
    fanouts: Sequence[float] | Mapping[EdgeType, Sequence[float]],
    *,
    replace: bool = False,
    weights: Numbers | Mapping[EdgeType, Numbers] | None = None,
    disjoint: bool = False,
    batch: Ids | Mapping[str, Ids] | None = None,
    induced: bool = False,
    node_times: Numbers | Mapping[str, Numbers] | None = None,
    entry_times: Numbers | Mapping[EdgeType, Numbers] | None = None,
    start_times: Numbers | Mapping[str, Numbers] | None = None,
    strategy: Literal["uniform", "last"] = "uniform",
    sorted_times: bool = False,
    seed: int | None = None,
) -> Sample:
    """Sample the neighbourhood of some nodes, hop by hop, as one renumbered subgraph.

    Each hop draws entries from the rows of the nodes that the previous hop found first. The cost follows the sample,
    and not the size of the graph.

    Parameters
    ----------
    A : SparseMatrix, Plan, sparse array or CsrView of shape (n, n), or a dictionary of them
        A row holds a node's neighbours: with `from_edge_index`, the sources of its edges. A dictionary's keys are
        `(source type, name, destination type)`, where destinations are the rows. The arrays below are then
        dictionaries too, by node type or edge type, and may leave types out.
    start : list, array or tensor of integers
        A node that is listed twice is sampled twice, and entries that reach it point to its first place.
    fanouts : list of numbers, or a dictionary of them by edge type
        For each hop, the number of entries to draw from a row, -1 for all, or a float up to 1.0 for that share of
        them, rounded up. Without `replace`, a shorter row gives all it has.
    replace : bool
        Draw with replacement.
    weights : list, array or tensor of shape (nnz,), optional
        Unnormalised probabilities, in entry order. An entry of weight 0 is never taken.
    disjoint : bool
        Give each start node a subgraph of its own, numbered in the order of `start`. Times need it.
    batch : list, array or tensor of integers, optional
        With `disjoint` and without times, the subgraph of each start node, so that several can share one.
    induced : bool
        Return every entry between the sampled nodes that could have been drawn, instead of those that were.
    node_times, entry_times : list, array or tensor of real numbers, optional
        One of the two, with a time for each node or entry. Nothing later than a subgraph's start time is taken.
    start_times : list, array or tensor of real numbers, optional
        A time for each start node. By default, its `node_times`.
    strategy : {"uniform", "last"}
        With times, "last" draws only from the latest entries, as many as the fanout. The higher id wins a tie.
    sorted_times : bool
        Promises that times never fall within a row, which allows a binary search instead of a scan.
    seed : int, optional
        Fixes the sample on a back end, at any thread count. By default it comes from PyTorch's generator if the
        graph's indices are its tensors, and otherwise from NumPy's global one.

    Returns
    -------
    Sample
        `(nodes, row, col, entry_ids, batch, nodes_per_hop, entries_per_hop)`.

    Raises
    ------
    IndexError
        If a start is out of range, or a view's index that the sample meets.
    ValueError
        If the sample meets a weight that is negative, infinite or NaN, or a view's pointer that is out of place.

    Examples
    --------
    >>> A = ts.from_coo([0, 0, 0, 1], [1, 2, 3, 2], shape=(4, 4))
    >>> ts.sample_neighbors(A, [0], [2], seed=0).nodes_per_hop
    [1, 2]
    >>> times = {"entry_times": [10, 30, 20, 5], "start_times": [25], "disjoint": True}
    >>> ts.sample_neighbors(A, [0], [1], strategy="last", **times).nodes
    array([0, 3])
    >>> wrote = ts.from_coo([0, 0, 1], [4, 2, 2])  # two papers by five authors
    >>> ts.sample_neighbors({("author", "wrote", "paper"): wrote}, {"paper": [0]}, [-1]).nodes
    {'paper': array([0]), 'author': array([4, 2])}
    """
    if not type(replace) is type(disjoint) is type(induced) is type(sorted_times) is bool:
        flags = {"replace": replace, "disjoint": disjoint, "induced": induced, "sorted_times": sorted_times}
        for name, flag in flags.items():
            check_choice(flag, name, (False, True))
    check_choice(strategy, "strategy", ("uniform", "last"))
    has_times = node_times is not None or entry_times is not None
    if node_times is not None and entry_times is not None:
        raise ValueError("give node_times or entry_times, not both")
    if not has_times and (start_times is not None or strategy == "last"):
        raise ValueError('start_times and strategy="last" need node_times or entry_times')
    if (has_times or batch is not None) and not disjoint:
        raise ValueError("times and batch need disjoint=True, since they apply to each subgraph")
    if has_times and batch is not None:
        raise ValueError("batch cannot be combined with times, since each start node has a time of its own")

    is_plain = weights is None and not (disjoint or induced)
    if is_plain and type(A) is CsrView and (fields := small_sample(A, start, fanouts, bool(replace), seed)):
        return Sample(*fields)

    graph = TypedGraph(A, start, node_times)
    reader, on = graph.reader, graph.reader.on
    starts = graph.start_ids()
    deadlines = None
    if has_times:
        deadlines = Deadlines(graph.start_times(starts, start_times), strategy == "last", bool(sorted_times))
    if disjoint:
        starts = graph.start_keys(starts, batch)
    relations, hops = graph.relations(fanouts, bool(replace), weights, entry_times, deadlines)
    sets = [
        on.structure.node_set(starts[kind] if kind in starts else on.vectors.zeros(0), 2**62 if disjoint else size)
        for kind, size in graph.sizes.items()
    ]
    try:
        found = sample_hops(on, relations, sets, hops, bool(induced), random_key(seed, reader.spec.framework))
    except BadRowError as error:
        suffix = graph.name("", list(graph.graphs)[error.relation])
        raise reader.error_in(relations[error.relation].graph, error.row, suffix) from None

    nodes, batches = zip(*[_node_results(reader, each.keys, disjoint) for each in sets], strict=True)
    ends = [_entry_results(reader, *each) for each in zip(found.entries, relations, strict=True)]
    if not graph.has_types:
        per_hop = None if induced else found.entries_per_hop[0]
        return Sample(nodes[0], *ends[0], batches[0], found.nodes_per_hop[0], per_hop)
    row, col, entry_ids = ({kind: each[k] for kind, each in zip(graph.graphs, ends, strict=True)} for k in range(3))
    return Sample(
        dict(zip(graph.sizes, nodes, strict=True)),
        row,
        col,
        entry_ids,
        dict(zip(graph.sizes, batches, strict=True)) if disjoint else None,
        dict(zip(graph.sizes, found.nodes_per_hop, strict=True)),
        None if induced else dict(zip(graph.graphs, found.entries_per_hop, strict=True)),
    )


def _node_results(reader: Reader, keys: Tensor, disjoint: bool) -> tuple[Tensor, Tensor | None]:
    framework = reader.on.framework
    if not keys.shape[0]:
        return reader.result(keys), reader.result(keys) if disjoint else None
    if not disjoint:
        return reader.result(framework.copy(keys)), None  # The set's array has room to spare.
    nodes, batch = framework.ops.low_bits(keys, BATCH_SHIFT), framework.ops.shift_right(keys, BATCH_SHIFT)
    return reader.result(nodes), reader.result(batch)


def _entry_results(reader: Reader, found: Tensor | None, relation: Relation) -> tuple[Tensor, Tensor, Tensor]:
    row, col, ids = [reader.on.vectors.zeros(0) for _ in range(3)] if found is None else (found[0], found[1], found[2])
    return reader.result(row), reader.result(col), reader.result(ids, relation.graph.indices.shape[0])
