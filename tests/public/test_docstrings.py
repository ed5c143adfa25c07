"""Everything public has a reference docstring, whose examples run and print what they show, and a place in the site."""

import doctest
import importlib
import inspect
import re
import typing
from collections.abc import Iterator
from pathlib import Path

import interface
import numpy as np
import pytest

import tilesparse as ts

OPERATORS = {
    *(f"__{side}{name}__" for side in ("", "r") for name in ("add", "sub", "mul", "truediv", "pow", "matmul")),
    *(f"__{name}__" for name in ("neg", "eq", "ne", "lt", "le", "gt", "ge", "bool", "abs")),
}
STAND_INS = ("tilesparse.ops_gnn.", "tilesparse.pyg.", "tilesparse.scipy.classes", "torch")  # Others document them.


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("tilesparse.")


def named_tuples_in(annotation):
    if hasattr(annotation, "_fields"):
        return [annotation]
    return [found for part in typing.get_args(annotation) for found in named_tuples_in(part)]


def members_of(cls):
    """The public methods, properties and operators that our own code gives a class."""
    return {
        name: member
        for base in filter(is_ours, reversed(cls.__mro__))
        for name, member in vars(base).items()
        if (not name.startswith("_") or name in OPERATORS or name == "__call__")
        and (isinstance(member, property) or (inspect.isfunction(member) and is_ours(member)))
        and inspect.unwrap(getattr(member, "fget", member)).__code__.co_filename.endswith(".py")  # not a dataclass's
    }


def public_objects():
    """Public functions and classes by name, with the classes' members and the named tuples that they all return."""
    found = {}
    for module in map(importlib.import_module, interface.CORE):
        for name in module.__all__:
            if callable(thing := getattr(module, name)) and not thing.__module__.startswith(STAND_INS):
                found[path := f"{module.__name__}.{name}"] = thing
                if inspect.isclass(thing):
                    found |= {f"{path}.{member}": each for member, each in members_of(thing).items()}
    functions = list(filter(inspect.isfunction, found.values()))
    for function in [*functions, *(variant for each in functions for variant in typing.get_overloads(each))]:
        for result in named_tuples_in(inspect.signature(function).return_annotation):
            if result not in found.values():
                found[f"{result.__module__}.{result.__name__}"] = result
    return found


PUBLIC = public_objects()
SPARSE_MODULE = "tilesparse.nn.Sparse"  # It is looked up inside the tests, since it imports PyTorch.


def look_up(name):
    if name == SPARSE_MODULE:
        pytest.importorskip("torch")
        return ts.nn.Sparse
    return PUBLIC[name]


def names_in_section(docstring, title):
    """The names that a section such as Parameters lists."""
    section = re.search(rf"^{title}\n-+\n(.*?)(?=^\w+\n-+$|\Z)", docstring, re.MULTILINE | re.DOTALL)
    lines = re.findall(r"^\S.*", section[1], re.MULTILINE) if section else []
    return [name.lstrip("*") for line in lines for name in line.partition(" : ")[0].split(", ")]


def faults_of(thing):
    """What a docstring lacks. A property or an operator needs only a summary."""
    docstring = inspect.cleandoc(thing.__doc__ or "")
    if not re.match(r".+\.(\n\n|\Z)", docstring):
        return ["a one-line summary"]
    if isinstance(thing, property) or thing.__name__ in OPERATORS:
        return []
    faults = [] if re.search(r"^Examples\n-+\n.*^>>> ", docstring, re.MULTILINE | re.DOTALL) else ["an example"]
    if inspect.isclass(thing):
        fields = [name for name in inspect.get_annotations(thing) if not name.startswith("_")]
        faults += [f"the attribute {name}" for name in fields if name not in names_in_section(docstring, "Attributes")]
    elif inspect.signature(thing).return_annotation not in (None, Iterator[None]) and "\nReturns\n" not in docstring:
        faults.append("its result")
    if inspect.isfunction(thing) or "\nParameters\n" in docstring:
        parameters = [name for name in inspect.signature(thing).parameters if name != "self"]
        if names_in_section(docstring, "Parameters") != parameters:
            faults.append(f"the parameters {', '.join(parameters)}")
    return faults


def test_everything_public_has_a_complete_docstring():
    assert {"tilesparse.SparseMatrix.nnz", "tilesparse.api.structure.traversal.Level"} <= set(PUBLIC)
    assert not {name: faults for name, thing in PUBLIC.items() if (faults := faults_of(thing))}


def test_the_module_for_pytorch_has_a_complete_docstring():
    module = look_up(SPARSE_MODULE)
    assert not faults_of(module)
    assert module.forward.__doc__
    assert module.matrix.__doc__


def test_an_incomplete_docstring_is_found():
    def scale(A, factor=2) -> float:
        """Scale a matrix.

        Parameters
        ----------
        A : SparseMatrix
        """

    assert faults_of(scale) == ["an example", "its result", "the parameters A, factor"]
    assert faults_of(lambda: None) == ["a one-line summary"]


def cases():
    for name, thing in PUBLIC.items():
        if ">>> " in (thing.__doc__ or ""):
            yield pytest.param(name, marks=[pytest.mark.mindspore] if "mindspore" in name else [])
    yield SPARSE_MODULE


@pytest.mark.filterwarnings("ignore:Sparse CSR tensor support is in beta")
@pytest.mark.parametrize("name", list(cases()))
def test_the_examples_print_what_they_show(name, tmp_path, monkeypatch):
    test = doctest.DocTestParser().get_doctest(look_up(name).__doc__, {"np": np, "ts": ts}, name, None, None)
    source = "".join(example.source for example in test.examples)
    test.globs |= {each: pytest.importorskip(each) for each in ("torch", "mindspore") if each in source}
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    report = []
    failed, attempted = doctest.DocTestRunner(verbose=False).run(test, out=report.append)
    assert attempted
    assert not failed, "".join(report)


def test_the_reference_pages_list_everything_public():
    pages = Path(__file__).parents[2].glob("docs/reference/*.md")
    listed = [
        name for page in pages for name in re.findall(r"^::: (\S+)", page.read_text(encoding="utf-8"), re.MULTILINE)
    ]
    wanted = [name for name in PUBLIC if name.rpartition(".")[0] not in PUBLIC]  # A class brings its members.
    assert sorted(listed) == sorted([*wanted, SPARSE_MODULE, "tilesparse.datasets.NAMES"])
