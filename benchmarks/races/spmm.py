"""What `--values` and `--against` add to the SpMM of `tilesparse bench`."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from benchmarks.peers.unweighted import forms_with_sums, gcn_scales, with_dgl
from benchmarks.settings import Settings
from tilesparse import Plan, SparseMatrix, get_num_threads, plan
from tilesparse.cli.bench.peers import Forms, Peers
from tilesparse.cli.bench.problem import Problem
from tilesparse.cli.bench.spmm import Workload
from tilesparse.cli.harness.operands import random_array, rounded
from tilesparse.formats.csr import Array
from tilesparse.planning.planner import Strategy


@dataclass(frozen=True)
class ExtendedWorkload(Workload):
    """A pattern and GCN's values also race the peers' unweighted sums, and our own product with random values."""

    settings: Settings

    def values(self, indptr: Array, indices: Array, cols: int) -> Array | None:
        if self.settings.values == "pattern":
            return None
        if self.settings.values == "gcn":
            by_row, by_col = gcn_scales(indptr, indices, cols)
            return rounded(np.repeat(by_row, np.diff(indptr)) * by_col[indices], self.settings.dtype)
        return super().values(indptr, indices, cols)

    def load_peers(self) -> Peers:
        peers = super().load_peers()
        return with_dgl(peers, get_num_threads()) if self._races_sums(peers) else peers

    def peer_forms(self, peers: Peers, problem: Problem) -> dict[str, Forms]:
        return forms_with_sums(peers, problem) if self._races_sums(peers) else super().peer_forms(peers, problem)

    def other_plans(self, matrix: SparseMatrix, width: int) -> dict[str, Plan]:
        def planned(name: str) -> Plan:
            if name == "unordered":
                return plan(matrix, width, dtype=self.settings.dtype, reorder=False)
            if name == "tuned":
                return plan(matrix, width, dtype=self.settings.dtype, tune=True)
            return plan(matrix, width, dtype=self.settings.dtype, strategy=cast(Strategy, name))

        return {name: planned(name) for name in self.settings.against}

    def other_values(self, planned: Plan) -> dict[str, Plan]:
        if self.settings.values == "random":
            return {}
        return {"weighted": planned.with_values(random_array((planned.nnz,), self.settings.dtype, seed=0))}

    def _races_sums(self, peers: Peers) -> bool:
        return self.settings.values != "random" and peers.has_torch
