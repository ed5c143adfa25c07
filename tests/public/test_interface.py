"""Programs that were written against `interface.txt` go on working. An addition passes, and a break fails."""

import importlib
from pathlib import Path

import interface
import pytest

_LINES = Path(__file__).with_name("interface.txt").read_text(encoding="utf-8").splitlines()
PINNED = dict(interface.split(line) for line in _LINES if line and not line.startswith("#"))
NEED_TORCH = ("tilesparse.dgl.", "tilesparse.nn.", "tilesparse.ops_gnn.", "tilesparse.pyg.")


def assert_honoured(current, is_wanted):
    pinned = {name: promise for name, promise in PINNED.items() if is_wanted(name)}
    assert pinned
    breaks = [
        f"{name}{promise} is {f'now {name}{current[name]}' if name in current else 'gone'}"
        for name, promise in pinned.items()
        if name not in current or not interface.honours(name, current[name], promise)
    ]
    assert not breaks, "\n".join(breaks)


def test_the_library_honours_its_pinned_signatures():
    assert_honoured(interface.python_interface(interface.CORE), lambda name: not name.startswith(("$", *NEED_TORCH)))


def test_the_modules_for_pytorch_honour_their_pinned_signatures():
    pytest.importorskip("torch")
    assert_honoured(
        interface.python_interface([*interface.FOR_PYTORCH, "tilesparse.ops_gnn", *interface.dgl_modules()]),
        lambda name: name.startswith(NEED_TORCH),
    )


def test_the_command_line_honours_its_pinned_commands_and_options():
    assert_honoured(interface.command_interface(), lambda name: name.startswith("$"))


@pytest.mark.parametrize("name", interface.CORE)
def test_a_module_shows_its_public_names_alone(name):
    module = importlib.import_module(name)
    assert {each for each in dir(module) if not each.startswith("_")} == set(module.__all__)


@pytest.mark.parametrize(
    ("old", "new", "is_honoured"),
    [
        ("f(a, *, b=1)", "f(a, c=0, *, d=2, b=1)", True),
        ("f(a, *, b=1)", "f(a=0, b=1)", True),
        ("f(a, b)", "f(b, a)", False),
        ("f(a, b)", "f(a, c)", False),
        ("f(a, b=1)", "f(a)", False),
        ("f(a, b=1)", "f(a, b)", False),
        ("f(a, b=1)", "f(a, b=2)", False),
        ("f(a, b=1)", "f(a, *, b=1)", False),
        ("f(a, b=1)", "f(a, c=0, b=1)", False),
        ("f(a)", "f(a, *, b)", False),
        ("f(a)", "f(a, /)", False),
        ("f(a, *rest)", "f(a, b=0, *rest)", False),
        ("f(a, **more)", "f(a)", False),
        ("f(a)", "f(a) -> x, y", True),
        ("f(a) -> x, y", "f(a) -> x, y, z", False),
        ("C.size", "C.size()", False),
        ("C(a) < Module", "C(a)", False),
        ("K = 'a'", "K = 'b'", False),
        ("$ t run: A", "$ t run: [A] [B]", True),
        ("$ t run: --output A", "$ t run: A", True),
        ("$ t run: [A]", "$ t run: A", False),
        ("$ t run: A B", "$ t run: B A", False),
        ("$ t run: A", "$ t run: --output A", False),
        ("$ t run --op: a|b = a", "$ t run --op: a|c|b = a", True),
        ("$ t run --op: a|b = a", "$ t run --op: a = a", False),
        ("$ t run --op: a|b = a", "$ t run --op: a|b = b", False),
        ("$ t run --width: VALUE ...", "$ t run --width: VALUE", False),
        ("$ t run --tune", "$ t run --tune: VALUE", False),
    ],
)
def test_an_addition_is_told_from_a_break(old, new, is_honoured):
    name, promise = interface.split(old)
    assert interface.honours(name, interface.split(new)[1], promise) == is_honoured
