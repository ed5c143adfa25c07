"""The methods that add and remove nodes and edges in place, made from the functions that give a new graph."""

import functools
import inspect
from collections.abc import Callable

from tilesparse.dgl.frames import Frame
from tilesparse.dgl.graphs import DGLGraph


def in_place(edit: Callable[..., DGLGraph]) -> Callable[..., None]:
    """The method of one of `add_nodes`, `add_edges`, `remove_nodes` and `remove_edges`.

    A change of structure outlasts `local_scope`, so the features that each open scope will restore are edited too.
    """
    signature = inspect.signature(edit)

    @functools.wraps(edit)
    def method(*args: object, **kwargs: object) -> None:
        bound = signature.bind(*args, **kwargs)
        given = bound.arguments
        graph = given.pop("g")
        changes = [(graph, edit(graph, **given))]
        while (graph := graph._outer) is not None:
            changes.append((graph, edit(graph, **_outside(graph, bound))))
        for graph, edited in changes:
            edited._node_frames = _unless_changed(graph._node_frames, edited._node_frames)
            edited._edge_frames = _unless_changed(graph._edge_frames, edited._edge_frames)
            vars(graph).update(vars(edited))

    return method


def _outside(outer: DGLGraph, bound: inspect.BoundArguments) -> dict[str, object]:
    """An edit's arguments without the features that are the scope's own: stored ids, and those that `outer` lacks."""
    given = bound.arguments
    arguments = {name: value for name, value in given.items() if name != "store_ids"}
    if given.get("data"):
        frame = outer._nodes(given.get("ntype")) if "num" in given else outer._edges(given.get("etype"))
        schemes = frame.schemes()
        arguments["data"] = {
            name: rows for name, rows in given["data"].items() if schemes.get(name) == (rows.shape[1:], rows.dtype)
        }
    return arguments


def _unless_changed(before: list[Frame], after: list[Frame]) -> list[Frame]:
    """A frame that the edit left alone stays shared with `g[etype]` and its like."""
    return [old if old.is_like(new) else new for old, new in zip(before, after, strict=True)]
