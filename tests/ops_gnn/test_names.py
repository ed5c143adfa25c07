"""What the package offers, and when it imports it."""

import ast
import importlib
import inspect
import pkgutil

import numpy as np
import pytest

from tilesparse import ops_gnn


def test_every_name_is_what_a_type_checker_takes_it_for():
    pytest.importorskip("torch")
    imports = [node for node in ast.walk(ast.parse(inspect.getsource(ops_gnn))) if isinstance(node, ast.ImportFrom)]
    declared = {
        alias.name: getattr(importlib.import_module(node.module), alias.name)
        for node in imports
        if node.module.startswith("tilesparse.")
        for alias in node.names
    }
    names = {}
    exec("from tilesparse.ops_gnn import *", names)
    del names["__builtins__"]
    assert names == declared | {"segment_max_csr_legacy": ops_gnn.segment_max_csr}
    assert [name for name, thing in names.items() if inspect.isfunction(thing) and not thing.__doc__] == []


def test_no_module_can_hide_a_function():
    assert not {module.name for module in pkgutil.iter_modules(ops_gnn.__path__)} & set(ops_gnn.__all__)


def test_the_other_names_of_torch_scatter_and_torch_cluster_are_absent():
    assert not any(hasattr(ops_gnn, name) for name in ("neighbor_sampler", "utils", "torch"))


def test_pytorch_is_imported_by_the_first_operator_that_needs_it(fresh_python):
    pytest.importorskip("torch")
    script = """
        import sys
        from tilesparse import ops_gnn
        ops_gnn.add_sample, ops_gnn.segment_max_csr_legacy, dir(ops_gnn)
        print("torch" in sys.modules, ops_gnn.native_available(), "torch" in sys.modules)
        from tilesparse.ops_gnn import scatter, torch_sparse_spmm
        print("torch_geometric" in sys.modules)
    """
    assert fresh_python(script).split() == ["False", "True", "True", "False"]


def test_without_pytorch_a_star_imports_what_works_without_it(fresh_python):
    script = """
        import sys
        sys.modules["torch"] = None
        from tilesparse.ops_gnn import *
        print(*[name for name in dir() if name[0] != "_"])
    """
    assert fresh_python(script) == "add_sample segment_max_csr segment_max_csr_legacy sys"


@pytest.mark.parametrize("index_type", ["int32", "int64"])
def test_segment_max_csr_has_one_result_for_either_type_of_pointer(index_type):
    torch = pytest.importorskip("torch")
    src, indptr = torch.tensor([4.0, 6.0]), torch.from_numpy(np.array([0, 0, 2], index_type))
    assert ops_gnn.segment_max_csr(src, indptr).tolist() == [torch.finfo(torch.float32).min, 6]
