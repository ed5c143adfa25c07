"""Private interfaces of llvmlite, PyTorch and MindSpore stay in their own files, under a declared version bound."""

import ast
import re
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "src" / "tilesparse"
PRIVATE_FILES = {
    "runtime/generator/llvmlite_private.py": "llvmlite",
    "frameworks/torch/private.py": "torch",
    "frameworks/torch_private_modules.py": "torch",
    "dgl/torch_private.py": "torch",
    "pyg/layers/private.py": "torch",
    "frameworks/mindspore/private.py": "mindspore",
}
PRIVATE_PATH = re.compile(r"(torch|mindspore)(\.\w+)*\._(?!_)[\w.]+")
PRIVATE_NAME = re.compile(r"_[A-Za-z]\w*")

# Names that their libraries document, despite the underscore.
DOCUMENTED = {"_asdict", "_fields", "_make", "_replace", "_exit"}  # Python's named tuples and `os`
DOCUMENTED |= {"_indices", "_values"}  # PyTorch's way to read an uncoalesced sparse tensor
DOCUMENTED |= {"torch.utils._python_dispatch.TorchDispatchMode"}  # in PyTorch's guide to extensions


def names_defined(tree):
    """The methods and attributes of the code's own classes."""
    for node in ast.walk(tree):
        match node:
            case ast.ClassDef(body=members):
                yield from (member.name for member in members if isinstance(member, ast.FunctionDef))
                yield from (member.target.id for member in members if isinstance(member, ast.AnnAssign))
                targets = (target for member in members if isinstance(member, ast.Assign) for target in member.targets)
                yield from (each.id for target in targets for each in ast.walk(target) if isinstance(each, ast.Name))
            case ast.Attribute(ast.Name("self"), name, ast.Store()):
                yield name


def private_uses(tree, ours, quoted):
    """Private modules that the code names, and underscored attributes and keywords that are not `ours`.

    A string counts if it is a private module's name, or one of `quoted`.
    """
    for node in ast.walk(tree):
        paths, name = [], ""
        match node:
            case ast.Import(aliases):
                paths = [alias.name for alias in aliases]
            case ast.ImportFrom(module, aliases):
                paths = [f"{module}.{alias.name}" for alias in aliases]
            case ast.Attribute(_, name):
                paths = [ast.unparse(node)]
            case ast.keyword(str(name)):
                pass
            case ast.Constant(str(text)):
                paths, name = [text], text if text in quoted else ""
        yield from filter(PRIVATE_PATH.fullmatch, paths)
        if PRIVATE_NAME.fullmatch(name) and name not in ours:
            yield name


@pytest.fixture(scope="module")
def sources():
    return {str(path.relative_to(PACKAGE)): ast.parse(path.read_text()) for path in PACKAGE.rglob("*.py")}


@pytest.fixture(scope="module")
def scan(sources):
    """From a syntax tree to the private names in it."""
    ours = {name for file, tree in sources.items() if file not in PRIVATE_FILES for name in names_defined(tree)}
    quoted = {name for file in PRIVATE_FILES for name in re.findall(r"\b_\w+", (PACKAGE / file).read_text())}
    return lambda tree: set(private_uses(tree, ours, quoted)) - DOCUMENTED


def test_no_other_file_uses_a_private_interface(sources, scan):
    found = {file: scan(tree) for file, tree in sources.items() if file not in PRIVATE_FILES}
    assert {file: names for file, names in found.items() if names} == {}


@pytest.mark.parametrize(
    "line",
    [
        "torch._C._is_tracing()",
        "tensor._version",
        "tensor._never_used_before()",
        "getattr(module, '_forward_hooks')",
        "'torch._dynamo' in sys.modules",
        "compiled(function, _unchecked=True)",
        "from mindspore.common import _Function",
        "from mindspore._c_expression import MSContext",
    ],
)
def test_the_scan_finds_each_kind_of_use(scan, line):
    assert scan(ast.parse(line))


@pytest.mark.parametrize(("file", "library"), PRIVATE_FILES.items())
def test_each_file_states_the_bound_that_the_project_declares(sources, file, library):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    [declared] = {each for group in groups for each in group if re.match(rf"{library}(?![\w-])", each)}
    assert ",<" in declared
    assert f"`{declared}`" in ast.get_docstring(sources[file])
