"""The hops of neighbour sampling, for any back end. Node types and edge types are numbered here."""

from collections.abc import Sequence
from typing import NamedTuple

from tilesparse.backends.contract import NodeSet
from tilesparse.formats.sampling import BadRowError, Deadlines, Fanout, Graph, key_at
from tilesparse.formats.tensor import Tensor
from tilesparse.ops.executor import Executor


class Relation(NamedTuple):
    """An edge type: its graph, the node types of its rows and columns, and its rules."""

    graph: Graph
    row_type: int
    col_type: int
    fanouts: Sequence[Fanout | None]  # for each hop, with None for no draw
    deadlines: Deadlines | None


class Hops(NamedTuple):
    """A sample. Its nodes stay in their sets."""

    entries: list[Tensor | None]  # for each relation, as `NodeSet.draw` gives them
    nodes_per_hop: list[list[int]]
    entries_per_hop: list[list[int]]


def sample_hops(
    on: Executor, relations: Sequence[Relation], sets: Sequence[NodeSet[Tensor]], hops: int, induced: bool, key: int
) -> Hops:
    """Grow the sets hop by hop. Each hop draws from the rows of the nodes that the one before it found."""
    parts: list[list[Tensor]] = [[] for _ in relations]
    entries_per_hop = [[0] * hops for _ in relations]
    frontiers = [(0, nodes.keys) for nodes in sets]
    nodes_per_hop = [[keys.shape[0]] for _, keys in frontiers]
    number = 0
    try:
        for hop in range(hops):
            for number, (graph, row_type, col_type, fanouts, deadlines) in enumerate(relations):
                (offset, frontier), fanout = frontiers[row_type], fanouts[hop]
                if fanout is None or not frontier.shape[0]:
                    continue
                own_key = key_at(key, hop * len(relations) + number)
                if (found := sets[col_type].draw(graph, deadlines, frontier, offset, fanout, own_key)) is not None:
                    parts[number].append(found)
                    entries_per_hop[number][hop] = found.shape[1]
            for kind, nodes in enumerate(sets):
                offset = frontiers[kind][0] + nodes_per_hop[kind][-1]
                frontiers[kind] = offset, on.vectors.slice(nodes.keys, offset)
                nodes_per_hop[kind].append(nodes.keys.shape[0] - offset)
        for number, (graph, row_type, col_type, _, deadlines) in enumerate(relations if induced else ()):
            rows = sets[row_type].keys
            found = sets[col_type].induce(graph, deadlines, rows) if rows.shape[0] else None
            parts[number] = [] if found is None else [found]
    except BadRowError as error:
        raise BadRowError(error.row, number) from None
    concatenate = on.framework.ops.concatenate
    entries = [concatenate(each, 1) if len(each) > 1 else each[0] if each else None for each in parts]
    return Hops(entries, nodes_per_hop, entries_per_hop)
