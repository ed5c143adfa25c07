"""The manual is true: its examples run and print what they say, and its links, calls and commands exist.

A page's `python` blocks run in order as one program, in a folder of sample files. The comment after a `print` is what
it prints.
"""

import ast
import contextlib
import functools
import linecache
import logging
import re
import shlex
import subprocess
import sys
import tarfile
import textwrap
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import interface
import pytest
import typer
from ranks import Ranks

import tilesparse as ts
from benchmarks.command import app as benchmarks
from tilesparse.cli.app import app

ROOT = Path(__file__).parents[2]
PAGES = {
    str(path.relative_to(ROOT)): path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
FENCE = re.compile(r"^ *```([^\n]*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    page: str
    before: str  # the page up to it
    kind: str
    text: str


BLOCKS = [
    Block(page, text[: found.start(2)], found[1], textwrap.dedent(found[2]))
    for page, text in PAGES.items()
    for found in FENCE.finditer(text)
]


def program_of(page):
    """A page's examples, each on the lines where it stands."""
    program = ""
    for block in BLOCKS:
        if (block.page, block.kind) == (page, "python"):
            program += "\n" * (block.before.count("\n") - program.count("\n")) + block.text
    return program


def run(page, program):
    """Run it, hold each `print` that has a comment to that, and give the program's names."""
    lines, tree = program.splitlines(), ast.parse(program)

    def checked_print(line, *items):
        said = lines[line - 1].partition("  # ")[2]
        assert said in ("", " ".join(map(str, items))), f"{page}:{line} prints {' '.join(map(str, items))}"

    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "print":
            node.args.insert(0, ast.Constant(node.end_lineno))
    names = {"__name__": "__main__", "print": checked_print}
    name = f"<{page}>"
    linecache.cache[name] = len(program), None, program.splitlines(True), name  # A kernel is made from its source.
    exec(compile(ast.fix_missing_locations(tree), name, "exec"), names)
    return names


def needs(page):
    program = program_of(page)
    for need, word in {"mindspore": "import mindspore", "ranks": "init_process_group", "device": '"cuda"'}.items():
        if word in program:
            return need
    return "host" if program else None


def pages_that_need(need):
    return pytest.mark.parametrize("page", [page for page in PAGES if needs(page) == need])


@pytest.fixture
def samples(tmp_path, monkeypatch, make_entries):
    """The files that the examples read, in the current folder."""
    monkeypatch.chdir(tmp_path)
    A = make_entries(30, 30, 90).matrix()
    ts.save("graph.mtx", A)
    ts.distributed.partition(A, 2, "parts")
    with tarfile.open("bcsstk16.tar.gz", "w:gz") as archive:
        archive.add("graph.mtx", "bcsstk16/bcsstk16.mtx")
    Path("friends.csv").write_text("source,target\nann,bob\nbob,eve\n")
    return A


@pages_that_need("host")
def test_the_examples_run(page, samples, monkeypatch):
    if "torch" in (program := program_of(page)):
        torch = pytest.importorskip("torch")
    if "sklearn" in program:
        pytest.importorskip("sklearn")
    if "torch.compile" in program:  # The same graphs, without waiting for a C++ compiler.
        monkeypatch.setattr(torch, "compile", functools.partial(torch.compile, backend="aot_eager"))
        monkeypatch.setattr(logging.getLogger("torch.__trace"), "handlers", [])  # or it prints every graph
    run(page, program)


@pytest.mark.mindspore
@pages_that_need("mindspore")
def test_the_examples_run_in_mindspore(page, samples):
    pytest.importorskip("mindspore")
    run(page, program_of(page))


@pages_that_need("device")
def test_the_examples_run_on_a_device_or_on_the_portable_back_end_in_its_place(page, samples):
    if pytest.importorskip("torch").cuda.is_available():
        run(page, program_of(page))
    else:
        with ts.use_backend("portable"):
            run(page, program_of(page).replace('"cuda"', '"cpu"'))


def run_on_a_rank(page, folder):
    """The rank has joined its group already, as `torchrun`'s variables would have let it."""
    with contextlib.chdir(folder), mock.patch("torch.distributed.init_process_group"):
        return run(page, program_of(page))["D"].rows.tolist()


@pages_that_need("ranks")
def test_the_examples_run_on_ranks(page, samples, tmp_path):
    pytest.importorskip("torch")
    ranks = Ranks()
    try:
        first, second = ranks.run(2, run_on_a_rank, page, tmp_path)
    finally:
        ranks.stop()
    assert sorted(first + second) == list(range(samples.shape[0]))


def test_a_wrong_comment_on_a_print_fails():
    with pytest.raises(AssertionError, match="page:2 prints 1 2"):
        run("page", "print(1)  # 1\nprint(1, 2)  # 1 3\n")


def test_no_python_is_left_unchecked():
    """Every block names its language."""
    kinds = {block.kind for block in BLOCKS if not block.kind or block.kind.lower().startswith("py")}
    assert kinds <= {"python"}


def test_the_source_files_that_the_manual_names_exist():
    files = [
        path.as_posix()
        for folder in ("src", "tests", "benchmarks", "examples")
        for path in ROOT.glob(f"{folder}/**/*.py")
    ]
    named = {name for text in PAGES.values() for name in re.findall(r"`([\w/]+\.py)`", text)}
    assert named
    missing = [name for name in named if not any(file.endswith(f"/{name}") for file in files)]
    assert [name for name in missing if "edge_distance" not in name] == []  # The reader adds those.


def test_the_first_shell_commands_run(tmp_path):
    """Those of the other pages install, take minutes or need the reader's files, so they are only parsed."""
    lines = "".join(re.findall(r"```sh\n(.*?)```", PAGES["docs/getting-started.md"], re.DOTALL)).splitlines()
    script = [f'tilesparse() {{ {shlex.quote(sys.executable)} -m tilesparse "$@"; }}']
    script += [line for line in lines if not line.startswith("pip ")]
    subprocess.run(["sh", "-ec", "\n".join(script)], cwd=tmp_path, check=True)
    assert (tmp_path / "Y.npy").is_file()


def test_the_commands_parse():
    program = typer.main.get_command(app)
    lines = [line for block in BLOCKS if block.kind == "sh" for line in block.text.splitlines()]
    lines += [
        " ".join(span.split()) for text in PAGES.values() for span in re.findall(r"`(tilesparse \w+ [^`]+)`", text)
    ]
    calls = [shlex.split(found[1], comments=True) for line in lines if (found := re.search(r"\btilesparse (.+)", line))]
    assert calls
    for name, *arguments in calls:
        if not any(word.isupper() for word in (name, *arguments)):  # Those stand for others.
            program.commands[name].make_context(name, arguments)


def test_the_commands_of_the_benchmarks_parse():
    spans = [" ".join(span.split()) for text in PAGES.values() for span in re.findall(r"`(python -m [^`]+)`", text)]
    lines = [line for block in BLOCKS if block.kind == "sh" for line in block.text.splitlines()] + spans
    calls = [shlex.split(line, comments=True)[3:] for line in lines if line.startswith("python -m benchmarks ")]
    assert calls
    for arguments in calls:
        if not any(word.isupper() for word in arguments):
            typer.main.get_command(benchmarks).make_context("benchmarks", arguments)


def test_the_calls_have_the_parameters_that_the_manual_gives_them():
    """A call with a `*` among its arguments is a definition."""
    spans = [" ".join(span.split()) for text in PAGES.values() for span in re.findall(r"`(ts\.[^`]+)`", text)]
    calls = [found.groups() for span in spans if (found := re.fullmatch(r"ts\.([\w.]+)(\(.*\*, .*\))", span))]
    assert calls
    for name, documented in calls:
        actual = interface.parameters_of(functools.reduce(getattr, name.split("."), ts))
        assert interface.takes_every_call(actual, documented), f"ts.{name}{actual}"


def anchors_of(text):
    headings = re.findall(r"^#+ (.+)$", FENCE.sub("", text), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_links_lead_somewhere():
    broken = []
    for page, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", FENCE.sub("", text)):
            target = (ROOT / page).parent / file if file else ROOT / page
            if not target.exists() or (anchor and anchor not in anchors_of(target.read_text(encoding="utf-8"))):
                broken.append(f"{page}: {file}#{anchor}")
    assert not broken


def test_the_readme_lists_every_page():
    assert [page for page in PAGES if f"]({page})" not in PAGES["README.md"]] == ["README.md"]
