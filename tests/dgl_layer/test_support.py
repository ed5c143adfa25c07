"""DGL's module paths, and its modules that are not about graphs."""

import functools
import importlib
import types
from pathlib import Path

import dgl_names
import pytest
import torch

import tilesparse.dgl as dgl
from tilesparse.dgl.alias import modules_by_path


@pytest.mark.parametrize("path", modules_by_path())
def test_a_path_imports_and_is_an_attribute(path):
    module = importlib.import_module(f"tilesparse.dgl.{path}")
    found = functools.reduce(getattr, path.split("."), dgl)
    if isinstance(found, types.ModuleType):
        assert found is module or set(found.__all__) <= set(module.__all__)
    else:  # A function has the name of its module, as in DGL.
        assert found is getattr(module, path.rpartition(".")[2])


def test_deep_paths_lead_to_the_public_names():
    from tilesparse.dgl.nn.pytorch.conv.cfconv import CFConv, ShiftedSoftplus

    assert CFConv is dgl.nn.CFConv
    assert ShiftedSoftplus()(torch.zeros(1)).item() == pytest.approx(0, abs=1e-7)
    assert dgl.convert.graph is dgl.graph
    assert dgl.subgraph.node_subgraph is dgl.node_subgraph
    assert dgl.frame.zero_initializer is dgl.init.zero_initializer


def test_the_backend():
    F = dgl.backend
    x = F.tensor([[1, 5], [4, 2], [3, 3]], F.float32)
    assert F.tensor(3).tolist() == [3]
    assert F.asnumpy(F.sum(x.requires_grad_(), 1, keepdims=True)).tolist() == [[6], [6], [6]]
    assert (F.max(x, 0).tolist(), F.argtopk(x, 1, 1).tolist()) == ([4, 5], [[1], [0], [0]])
    assert F.nonzero_1d(F.tensor([0, 7])).tolist() == [1]
    padded = F.pad_packed_tensor(x, [1, 0, 2], -1)
    assert padded[:, :, 0].tolist() == [[1, -1], [-1, -1], [4, 3]]
    assert F.pack_padded_tensor(padded, [1, 0, 2]).equal(x)
    with pytest.raises(dgl.DGLError, match="only backend"):
        F.load_backend("mxnet")


def test_applying_a_function_to_containers():
    assert dgl.apply_each({"a": 1, "b": 2}, pow, 3) == {"a": 1, "b": 8}
    assert dgl.utils.recursive_apply({"a": (1, [2]), "b": "x"}, lambda each: each * 2) == {"a": (2, [4]), "b": "xx"}
    known, asked = dgl.utils.Filter(torch.tensor([4, 1])), torch.tensor([1, 2, 4, 4])
    assert known.find_included_indices(asked).tolist() == [0, 2, 3]
    assert known.find_excluded_indices(asked).tolist() == [1]


def test_forked_ranks_share_a_tensor_after_openmp_has_run(fresh_python, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    script = f"""
        import torch, torch.distributed as dist, tilesparse.dgl.multiprocessing as mp

        def work(rank, results):
            dist.init_process_group("gloo", "file://{tmp_path}/store", rank=rank, world_size=2)
            shared = mp.call_once_and_share(lambda: torch.full((2,), 10 + rank), (2,), torch.int64, rank=1)
            shared[rank] += int(torch.ones(1 << 20).sum()) >> 20 << rank
            dist.barrier()
            results.put(shared.tolist())

        torch.set_num_threads(2)
        torch.ones(1 << 20).sum()
        results = mp.Queue()
        ranks = [mp.Process(target=work, args=(rank, results), daemon=True) for rank in range(2)]
        for each in ranks:
            each.start()
        print([results.get(timeout=100) for _ in ranks])
    """
    assert fresh_python(script).strip() == "[[12, 13], [12, 13]]"


def test_the_manuals_list_of_names_is_the_codes():
    assert (Path(__file__).parents[2] / "docs/dgl-names.md").read_text(encoding="utf-8") == dgl_names.page()
