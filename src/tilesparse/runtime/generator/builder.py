"""Collects the text of one LLVM module: its functions, their blocks, and the constants that they refer to."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

_LIKELY = '!prof !{!"branch_weights", i32 2000, i32 1}'


class Phi(NamedTuple):
    """A register whose value depends on the block that control came from."""

    register: str
    llvm_type: str
    sources: list[tuple[str, "Block"]]

    def __str__(self) -> str:
        sources = ", ".join(f"[{value}, %{block.label}]" for value, block in self.sources)
        return f"{self.register} = phi {self.llvm_type} {sources}"


class Block:
    """A basic block."""

    def __init__(self, label: str) -> None:
        self.label = label
        self.phis: list[Phi] = []
        self.lines: list[str] = []

    def __str__(self) -> str:
        return "\n  ".join([f"{self.label}:", *map(str, self.phis), *self.lines])


class Module:
    """What is compiled at once. If `is_checked`, every index is tested against its array's bounds.

    If `is_aligned`, every item's address is a multiple of its size, which NumPy does not promise and a GPU needs.
    """

    def __init__(self, *, is_checked: bool, is_aligned: bool = False) -> None:
        self.is_checked, self.is_aligned = is_checked, is_aligned
        self.place = ""  # the file and line being compiled, for the messages of those tests
        self.functions: list[Function] = []
        self._declarations: dict[str, None] = {}
        self._numbers = itertools.count()

    def declare(self, line: str) -> None:
        """Add a line outside any function, unless it is there already."""
        self._declarations[line] = None

    def name(self, prefix: str) -> str:
        """A name that nothing else in the module has."""
        return f"{prefix}{next(self._numbers)}"

    def c_string(self, text: str) -> str:
        """A pointer to a constant C string."""
        name, encoded = self.name("@text"), text.encode() + b"\0"
        escaped = "".join(f"\\{byte:02X}" for byte in encoded)
        self.declare(f'{name} = private constant [{len(encoded)} x i8] c"{escaped}"')
        return name

    def __str__(self) -> str:
        return "\n".join([*self._declarations, *map(str, self.functions)])


class Function:
    """A function that is being written. `block` takes the next instruction, and is None where control cannot reach."""

    def __init__(self, module: Module, header: str) -> None:
        self.module, self._header = module, header
        self._blocks: list[Block] = []
        self._first = self.new_block()
        self.block: Block | None = self._first
        self.failures: list[tuple[str, Block]] = []  # open blocks that raise, each with its `failure_record`
        self.allocations: list[str] = []  # for each place that allocates, a stack slot that holds its memory or null

    def new_block(self) -> Block:
        self._blocks.append(Block(self.module.name("b")))
        return self._blocks[-1]

    def on_stack(self, llvm_type: str, initial: str | None = None) -> str:
        """A pointer to memory in the function's stack frame, which is set to `initial` on entry."""
        slot = self.module.name("%s")
        stores = [] if initial is None else [f"store {llvm_type} {initial}, ptr {slot}"]
        self._first.lines[:0] = [f"{slot} = alloca {llvm_type}{', align 64' if initial is None else ''}", *stores]
        return slot

    def __str__(self) -> str:
        return "\n".join([f"define {self._header} nounwind {{", *map(str, self._blocks), "}"])


_current: ContextVar[Function | None] = ContextVar("function", default=None)


def is_building() -> bool:
    """Whether this thread is generating a kernel."""
    return _current.get() is not None


def current() -> Function:
    """The function that this thread is writing."""
    if (function := _current.get()) is None:
        raise RuntimeError("this operation exists only inside a kernel")
    return function


@contextmanager
def writing(module: Module, header: str) -> Iterator[Function]:
    """Add a function to the module, and direct the instructions to it."""
    function = Function(module, header)
    module.functions.append(function)
    token = _current.set(function)
    try:
        yield function
    finally:
        _current.reset(token)


def current_block() -> Block:
    block = current().block
    assert block is not None
    return block


def perform(instruction: str) -> None:
    """Write an instruction that has no result."""
    current_block().lines.append(instruction)


def emit(instruction: str) -> str:
    """Write an instruction, and return the register that has its result."""
    register = current().module.name("%v")
    perform(f"{register} = {instruction}")
    return register


def emit_call(returned: str, name: str, *arguments: tuple[str, str]) -> str:
    """Call an intrinsic or a C function. Each argument is a type and a value."""
    current().module.declare(f"declare {returned} @{name}({', '.join(kind for kind, _ in arguments)})")
    instruction = f"call {returned} @{name}({', '.join(map(' '.join, arguments))})"
    if returned != "void":
        return emit(instruction)
    perform(instruction)
    return ""


def end_block(terminator: str) -> Block:
    """End the current block, after which control is nowhere until `enter`."""
    block = current_block()
    block.lines.append(terminator)
    current().block = None
    return block


def enter(block: Block) -> None:
    current().block = block


def fork(condition: str, *, is_likely: bool = False) -> tuple[Block, Block]:
    """Branch on a bit, to two new blocks."""
    taken, other = current().new_block(), current().new_block()
    end_block(f"br i1 {condition}, label %{taken.label}, label %{other.label}{f', {_LIKELY}' if is_likely else ''}")
    return taken, other


def failure_record(error: type[Exception], message: str) -> str:
    """The address, as an integer, of a pair that describes an exception: a pointer to its class, and its message."""
    module = current().module
    name, kind = module.name("@failure"), f"@PyExc_{error.__name__}"
    module.declare(f"{kind} = external global ptr")
    module.declare(f"{name} = private constant [2 x ptr] [ptr {kind}, ptr {module.c_string(message)}]")
    return f"ptrtoint (ptr {name} to i64)"


def fail_unless(condition: str, record: str) -> None:
    """Leave the function with a failure record, unless a bit is set."""
    passed, failed = fork(condition, is_likely=True)
    current().failures.append((record, failed))
    enter(passed)
