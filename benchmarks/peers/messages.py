"""The message-passing operators of other libraries, each in every form that is ever its quickest."""

import importlib
import importlib.metadata
import importlib.util
import warnings
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from benchmarks.dgl_release import import_dgl
from tilesparse.cli.bench.peers import Peers
from tilesparse.cli.bench.peers.dense import csr_tensor
from tilesparse.formats.csr import Array

Functions = dict[str, Callable[..., Tensor]]  # Each takes the operands. The key names the form.


def load_message_peers(threads: int, names: tuple[str, ...] = ("dgl", "torch_geometric")) -> Peers:
    """Import those that are installed. They all run on PyTorch's threads."""
    torch.set_num_threads(threads)
    versions, absent = {"torch": importlib.metadata.version("torch")}, {}
    for name in names:
        try:
            with warnings.catch_warnings(action="ignore"):  # They use parts of PyTorch that are deprecated.
                versions[name] = (import_dgl() if name == "dgl" else importlib.import_module(name)).__version__
        except (ImportError, OSError) as error:
            absent[name] = str(error)
    return Peers(versions, absent)


def forms_of(peer: str, name: str, indptr: Array, indices: Array, shape: tuple[int, int]) -> Functions:
    """A peer's ways to do the computation `name`, with each index type."""
    forms = {}
    for index_type in dict.fromkeys([indices.dtype.name, "int64"]):
        pointers, col = (torch.from_numpy(array.astype(index_type)) for array in (indptr, indices))
        row = torch.repeat_interleave(pointers.diff()).to(col.dtype)
        for form, function in _PEERS[peer](name, pointers, row, col, shape).items():
            forms[f"{form}, {index_type}"] = function
    return forms


def _csr(indptr: Tensor, col: Tensor, shape: tuple[int, int]) -> Callable[[Tensor], Tensor]:
    """A function from an operand to the matrix of ones in its type."""
    matrices = {
        dtype: csr_tensor(indptr, col, torch.ones(len(col), dtype=dtype), shape)
        for dtype in (torch.float32, torch.float64)
    }
    return lambda x: matrices[x.dtype]


def _torch(name: str, indptr: Tensor, row: Tensor, col: Tensor, shape: tuple[int, int]) -> Functions:
    matrix = _csr(indptr, col, shape)
    if name == "sddmm":
        return {"sampled_addmm": lambda x, y: torch.sparse.sampled_addmm(matrix(x), x, y.T, beta=0).values()}
    if name not in ("sum", "mean", "max"):
        return {}
    return {
        "embedding_bag": lambda x: torch.nn.functional.embedding_bag(
            col, x, indptr, mode=name, include_last_offset=True
        ),
        "sparse.mm": lambda x: torch.sparse.mm(matrix(x), x, "amax" if name == "max" else name),
    }


def _pyg(name: str, indptr: Tensor, row: Tensor, col: Tensor, shape: tuple[int, int]) -> Functions:
    utils, matrix = importlib.import_module("torch_geometric.utils"), _csr(indptr, col, shape)
    if col.dtype != torch.int64 or name in ("dot", "additive"):
        return {}
    if name == "sddmm":
        return {"gather": lambda x, y: (x.index_select(0, row) * y.index_select(0, col)).sum(1)}
    if name == "softmax":
        return {
            "index": partial(utils.softmax, index=row, num_nodes=shape[0]),
            "ptr": partial(utils.softmax, ptr=indptr),
        }
    return {"spmm": lambda x: utils.spmm(matrix(x), x, name)}


def _dgl(name: str, indptr: Tensor, row: Tensor, col: Tensor, shape: tuple[int, int]) -> Functions:
    dgl = import_dgl()
    ops, graph = dgl.ops, dgl.heterograph({("col", "to", "row"): (col, row)}, {"row": shape[0], "col": shape[1]})
    graph.create_formats_()

    def attend(along: object, scores: Tensor, value: Tensor) -> Tensor:
        return ops.u_mul_e_sum(along, value, ops.edge_softmax(along, scores))

    def dot(along: object, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        return attend(along, ops.u_dot_v(along, key, query * query.shape[2] ** -0.5), value)

    def additive(along: object, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        sums = ops.u_add_v(along, key[:, :, None], query[:, :, None])
        return attend(along, torch.nn.functional.leaky_relu(sums, 0.2), value)

    functions: Functions = {
        "sum": ops.copy_u_sum,
        "mean": ops.copy_u_mean,
        "max": ops.copy_u_max,
        "sddmm": lambda along, x, y: ops.u_dot_v(along, y, x).view(-1),
        "softmax": ops.edge_softmax,
        "dot": dot,
        "additive": additive,
    }
    graphs = {"all formats": graph} | ({"csr": graph.formats("csr")} if name == "sddmm" else {})
    return {form: partial(functions[name], along) for form, along in graphs.items()}


_PEERS = {"torch": _torch, "dgl": _dgl, "torch_geometric": _pyg}
