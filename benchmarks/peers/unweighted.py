"""Products by a sum without weights, which serves a pattern as it is and GCN's values between two scalings."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from benchmarks.settings import Settings
from tilesparse.cli.bench.dense_products import Product
from tilesparse.cli.bench.peers import Call, Forms, Peers
from tilesparse.cli.bench.peers.catalog import dense_forms
from tilesparse.cli.bench.peers.dense import csr_as_tensors
from tilesparse.cli.bench.problem import Problem
from tilesparse.cli.harness.operands import to_framework
from tilesparse.formats.csr import Array

if TYPE_CHECKING:
    from torch import Tensor


def gcn_scales(problem: Problem) -> tuple[Array, Array]:
    """One over the root of each row's and each column's count of entries."""
    by_row, by_col = np.diff(problem.indptr), np.bincount(problem.indices, minlength=problem.shape[1])
    return by_row.clip(1) ** -0.5, by_col.clip(1) ** -0.5


def with_dgl(peers: Peers, threads: int) -> Peers:
    """The peers of a product, and DGL, present or absent."""
    from benchmarks.peers.messages import load_message_peers

    found = load_message_peers(threads, ("dgl",))
    version = {"dgl": found.versions["dgl"]} if "dgl" in found.versions else {}
    return Peers(peers.versions | version, peers.absent | found.absent)


def forms_with_sums(product: Product, settings: Settings, peers: Peers) -> dict[str, Forms]:
    """The usual forms of the product, and the unweighted sums of `embedding_bag` and DGL, all on one operand."""
    import torch

    from benchmarks.peers.messages import forms_of

    problem, operand = product.problem, to_framework(product.operand, "torch", settings.dtype)
    forms = dense_forms(peers, problem, operand)
    bag = partial(torch.nn.functional.embedding_bag, mode="sum", include_last_offset=True)
    for index_type, (indptr, indices, _) in csr_as_tensors(problem).items():
        unweighted = partial(bag, indices, offsets=indptr)
        forms["embedding_bag"][f"unweighted, {index_type}"] = _as_product(problem, operand, unweighted)
    if "dgl" in peers.versions:
        sums = forms_of("dgl", "sum", problem.indptr, problem.indices, problem.shape)
        forms["dgl"] = {form: _as_product(problem, operand, each) for form, each in sums.items()}
    return forms


def _as_product(problem: Problem, operand: Tensor, unweighted: Callable[[Tensor], Tensor]) -> Call:
    if problem.is_pattern:
        return partial(unweighted, operand)
    by_row, by_col = (operand.new_tensor(scale)[:, None] for scale in gcn_scales(problem))
    return lambda: unweighted(operand * by_col).mul_(by_row)
